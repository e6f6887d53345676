/** The page's part in the buttons, forms and code blocks that the kernel draws. */
import { element } from '../helpers';
import type { ControlData, Lab } from './protocol';

const MAX_FILE_BYTES = 7_000_000; // In base64, just under what a Jupyter server lets through a websocket.
const FEEDBACK_MS = 1500;
const READING_MS = 600;
const CODE_BAR = `<span></span>
<button type="button" class="wes-small" data-do="copy" aria-label="Copy code">Copy</button>
<button type="button" class="wes-small" data-do="insert" aria-label="Insert code" title="Insert below the active cell, or at the editor’s cursor">Insert</button>`;

/** A control's own data, over that of the page that it is on. */
export function dataOf(control: HTMLElement): DOMStringMap {
  return { ...control.closest<HTMLElement>('.wes-page > *')?.dataset, ...control.dataset };
}

/** A button that asks first acts on its second click, once there has been time to read the question. */
export function isConfirmed(button: HTMLButtonElement): boolean {
  const { confirm } = button.dataset;
  if (!confirm || button.textContent === confirm) {
    return button.ariaDisabled !== 'true';
  }
  const { textContent, ariaLabel } = button;
  Object.assign(button, { textContent: confirm, ariaLabel: confirm, ariaDisabled: 'true' });
  setTimeout(() => (button.ariaDisabled = null), READING_MS);
  button.addEventListener('blur', () => Object.assign(button, { textContent, ariaLabel }), { once: true });
  return false;
}

/** A file becomes its bytes in base64. */
export async function fieldsOf(form: HTMLFormElement, submitter: HTMLElement | null): Promise<ControlData> {
  const fields: ControlData = { ...dataOf(form), ...submitter?.dataset };
  for (const [name, value] of new FormData(form, submitter)) {
    if (value instanceof File && value.size > MAX_FILE_BYTES) {
      throw new Error(`${value.name} is over 7 MB. Import it with the command: wes memory import FILE`);
    }
    fields[name] = value instanceof File ? await base64(value) : value;
  }
  return fields;
}

export function download(name: string, text: string): void {
  const href = URL.createObjectURL(new Blob([text]));
  element('a', { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

async function base64(file: File): Promise<string> {
  const bytes = new Uint8Array(await file.arrayBuffer());
  return btoa(Array.from(bytes, byte => String.fromCharCode(byte)).join(''));
}

/** In the connect form, each provider brings its saved endpoint. */
export function followProvider(event: Event): void {
  const select = event.target;
  if (select instanceof HTMLSelectElement && select.name === 'provider') {
    const endpoint = select.form?.elements.namedItem('base_url');
    if (endpoint instanceof HTMLInputElement) {
      endpoint.value = select.selectedOptions[0].dataset.url ?? '';
    }
  }
}

/** Copy and Insert on the code in an answer. They are added here, because a cell's output has no script. */
export function addCodeButtons(root: HTMLElement): void {
  for (const pre of root.querySelectorAll<HTMLElement>('.wes-answer pre')) {
    const block = element('div', { className: 'wes-snippet' });
    const bar = element('div', { className: 'wes-snippet-bar', innerHTML: CODE_BAR });
    bar.children[0].textContent = pre.firstElementChild?.className.replace(/^language-/, '') ?? '';
    pre.replaceWith(block);
    block.append(bar, pre);
  }
  // So that the keyboard can scroll them.
  for (const block of root.querySelectorAll<HTMLElement>('pre, .wes-answer table')) {
    block.tabIndex = 0;
  }
}

/** Returns what to announce, and throws what went wrong. */
export async function copyOrInsert(button: HTMLElement, lab: Lab | undefined): Promise<string> {
  const block = button.closest('.wes-snippet')!;
  const code = block.querySelector('pre')!.textContent.replace(/\n$/, '');
  const isCopy = button.dataset.do === 'copy';
  if (isCopy) {
    await copy(code);
  } else if (lab) {
    lab.insert(code, block.querySelector('.wes-snippet-bar > span')!.textContent);
  } else {
    throw new Error('Insert needs the Wes extension of JupyterLab.');
  }
  button.textContent = isCopy ? 'Copied' : 'Inserted';
  setTimeout(() => (button.textContent = isCopy ? 'Copy' : 'Insert'), FEEDBACK_MS);
  return `${button.textContent}.`;
}

async function copy(text: string): Promise<void> {
  try {
    await navigator.clipboard.writeText(text);
  } catch {
    // A page that is served over plain HTTP has no `navigator.clipboard`.
    const focused = document.activeElement as HTMLElement | null;
    const field = element('textarea', { value: text, className: 'wes-unseen' });
    document.body.appendChild(field).select();
    const isCopied = document.execCommand('copy');
    field.remove();
    focused?.focus();
    if (!isCopied) {
      throw new Error('The browser refused to copy. Select the code and copy it by hand.');
    }
  }
}
