/** Elements for the kernel's sentences. These quote the user's names and paths, so they only ever become text. */
import { element } from '../helpers';

/** What is between backticks is set as code. */
export function words<Tag extends keyof HTMLElementTagNameMap>(tag: Tag, text: string, className = '') {
  const made = element(tag);
  made.className = className;
  made.append(...text.split(/`([^`]+)`/).map((part, at) => (at % 2 ? element('code', { textContent: part }) : part)));
  return made;
}

export function button(label: string, onClick: () => void): HTMLButtonElement {
  const made = Object.assign(words('button', label), { type: 'button', onclick: onClick });
  made.dataset.lmSuppressShortcuts = 'true'; // Or the notebook would take Enter for itself.
  return made;
}

export function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? '' : 's'}`;
}
