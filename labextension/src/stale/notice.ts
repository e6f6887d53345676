/** The quiet line at the foot of a notebook: how a refresh stands, and afterwards what it did to the results. */
import { closeIcon } from '@jupyterlab/ui-components';
import { element } from '../helpers';
import { button, words } from './text';

const BRIEF_MS = 4000;

export class Notice {
  private readonly node = element('div', { className: 'wes-foot' });
  private readonly text = element('span', { role: 'status' });
  private readonly buttons = element('span', { className: 'wes-stale-links' });
  private readonly details = element('div', { className: 'wes-foot-details', tabIndex: 0, hidden: true });
  private timer = 0;

  /** It floats over the notebook, so nothing moves when it comes. */
  constructor(host: HTMLElement, goTo: (position: number) => void) {
    const line = element('div', { className: 'wes-foot-line' });
    line.append(this.text, this.buttons);
    this.node.append(line, this.details);
    this.details.onclick = ({ target }) => {
      const position = (target as Element).closest<HTMLElement>('[data-cell]')?.dataset.cell;
      if (position) {
        goTo(Number(position));
      }
    };
    host.append(this.node);
  }

  brief(text: string): void {
    this.show(text);
    this.timer = window.setTimeout(() => this.clear(), BRIEF_MS);
  }

  progress(text: string, stop: () => void): void {
    this.show(text);
    this.buttons.append(button('Stop', stop));
  }

  /** It stays until it is closed or outdated. `html` is from `widgets/results_view.py`, which lets in no output's own. */
  outcome(text: string, html = ''): void {
    this.show(text);
    if (html) {
      this.details.innerHTML = html;
      const toggle = button('Details', () => {
        this.details.hidden = !this.details.hidden;
        toggle.ariaExpanded = String(!this.details.hidden);
      });
      toggle.ariaExpanded = 'false';
      this.buttons.append(toggle);
    }
    const close = Object.assign(
      button('', () => this.clear()),
      { ariaLabel: 'Close', title: 'Close' }
    );
    close.append(closeIcon.element({ tag: 'span' }));
    this.buttons.append(close);
  }

  /** Later runs make an outcome untrue. It stays for one who is reading the details. */
  outdate(): void {
    if (this.details.hidden) {
      this.clear();
    }
  }

  clear(): void {
    this.show('');
  }

  private show(text: string): void {
    clearTimeout(this.timer);
    this.text.replaceChildren(...words('span', text).childNodes);
    this.buttons.replaceChildren();
    this.details.replaceChildren();
    this.details.hidden = true;
    this.node.classList.toggle('wes-foot-shown', text !== '');
  }
}
