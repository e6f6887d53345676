/** The list that opens on `@` and `/`. Focus stays in the composer, which is its combobox meanwhile. */
import { element, hasModifier } from '../helpers';
import type { Completion, Lab, Request } from './protocol';

const MAX_CELLS = 20;
// After a letter, an @ is an e-mail address or a matrix product. Chinese and Japanese put no space before it.
const MENTION =
  /(?<=^|[^\p{L}\p{N}_@.+/)\]-]|[\u3040-\u30ff\u3400-\u9fff])@(?:"([^"\n]{0,300})|(cell \d{0,6}|[\p{L}\p{M}\p{N}_./\\:~+#-]{0,300}))$/u;
const COMMAND = /^\s*\/(\w*)$/;
const REST_OF_NAME = /^[\w./:-]*\w/;
const ACTIVE_CELL: Completion = { text: '@cell', label: 'cell', kind: 'cell', detail: 'the active cell' };
const CLOSING_KEY = /^(Arrow|Home|End|Page|Enter|Escape)/;

/** The mention or command that the cursor is in. `text` is what follows its sign. */
interface Typed {
  start: number;
  sign: '@' | '/';
  text: string;
}

export class Completer {
  commands: Record<string, string> = {};
  private typed: Typed | null = null;
  private items: Completion[] = [];
  private fromKernel: Completion[] = [];
  private active = 0;
  private dismissedAt = -1;
  private isAsking = false;

  constructor(
    private readonly field: HTMLTextAreaElement,
    private readonly list: HTMLElement,
    private readonly request: Request,
    private readonly lab: Lab | undefined,
    signal: AbortSignal
  ) {
    list.id = `wes-completions-${Math.random().toString(36).slice(2)}`;
    const onInput = (event: Event) => ((event as InputEvent).isComposing ? this.close() : this.update());
    for (const type of ['input', 'compositionend']) {
      field.addEventListener(type, onInput, { signal });
    }
    for (const type of ['blur', 'compositionstart', 'click']) {
      field.addEventListener(type, () => this.close(), { signal });
    }
    list.addEventListener('mousedown', event => event.preventDefault(), { signal });
    list.addEventListener('click', event => this.accept(this.rowOf(event)), { signal });
    list.addEventListener('mousemove', event => this.activate(this.rowOf(event)), { signal });
  }

  /** True if the key was the list's. */
  handleKey(event: KeyboardEvent): boolean {
    const { key } = event;
    const count = this.items.length;
    const isForList = count > 0 && !hasModifier(event);
    if (isForList && (key === 'ArrowDown' || key === 'ArrowUp')) {
      const step = key === 'ArrowDown' ? 1 : -1;
      this.activate((this.active + step + count) % count);
      this.list.children[this.active].scrollIntoView({ block: 'nearest' });
    } else if (isForList && (key === 'Tab' || (key === 'Enter' && !this.isTypedOut))) {
      this.accept(this.active);
    } else if (isForList && key === 'Escape') {
      this.dismiss(this.typed);
    } else {
      if (CLOSING_KEY.test(key)) {
        this.close();
      }
      return false;
    }
    return true;
  }

  close(): void {
    this.typed = null;
    this.fromKernel = [];
    this.dismissedAt = -1;
    this.show([]);
  }

  /** The list stays closed for the rest of this word. */
  private dismiss(typed: Typed | null): void {
    this.close();
    this.dismissedAt = typed?.start ?? -1;
  }

  /** With nothing left to complete, Enter sends. */
  private get isTypedOut(): boolean {
    return this.field.value.slice(this.typed?.start, this.field.selectionEnd) === this.items[this.active].text;
  }

  private update(): void {
    const typed = this.lab?.preferences().completion === false ? null : typedAtCursor(this.field);
    if (!typed || typed.start === this.dismissedAt || document.activeElement !== this.field) {
      this.dismiss(typed);
      return;
    }
    // Until the kernel answers, those of its last matches that still fit stay on show.
    this.typed = typed;
    this.fromKernel = this.fromKernel.filter(item => item.text.toLowerCase().includes(typed.text.toLowerCase()));
    this.active = 0;
    this.show(this.matches(typed));
    void this.askKernel();
  }

  /** One request at a time, and always one after the last key. */
  private async askKernel(): Promise<void> {
    const { typed } = this;
    if (typed?.sign !== '@' || this.isAsking) {
      return;
    }
    this.isAsking = true;
    const { completions = [] } = await this.request({ action: 'complete', text: typed.text });
    this.isAsking = false;
    if (this.typed !== typed) {
      await this.askKernel();
      return;
    }
    const chosen = this.active ? this.items[this.active].text : null;
    this.fromKernel = completions;
    const items = this.matches(typed);
    const chosenIndex = items.findIndex(item => item.text === chosen);
    this.active = Math.max(chosenIndex, 0);
    this.show(items);
  }

  private matches({ sign, text }: Typed): Completion[] {
    if (sign === '/') {
      return Object.entries(this.commands)
        .filter(([name]) => name.startsWith(text))
        .map(([name, detail]) => ({ text: `/${name}`, label: `/${name}`, kind: '', detail }));
    }
    const digits = /^cell ?(\d*)$/.exec(text)?.[1];
    if (digits !== undefined) {
      const cells = this.cells(position => String(position).startsWith(digits));
      // A bare "@cell" is the active one, and "@cell " may be the start of a sentence about it.
      const bare = text === 'cell' && cells.length ? [ACTIVE_CELL] : [];
      return [...bare, ...cells, ...this.fromKernel];
    }
    if (!text) {
      return [...this.cells((position, active) => position === active), ...this.fromKernel];
    }
    if ('cell'.startsWith(text)) {
      return [...this.fromKernel, ...this.cells(() => true)];
    }
    return this.fromKernel;
  }

  /** Those of the notebook's cells that are wanted and not empty. */
  private cells(isWanted: (position: number, active: number) => boolean): Completion[] {
    const { cells = [], active = 0 } = this.lab?.outline() ?? {};
    return cells
      .map(({ source }, index) => ({ position: index + 1, detail: source.trimStart().split('\n', 1)[0].slice(0, 80) }))
      .filter(({ position, detail }) => detail && isWanted(position, active))
      .slice(0, MAX_CELLS)
      .map(({ position, detail }) => ({ text: `@cell ${position}`, label: `cell ${position}`, kind: 'cell', detail }));
  }

  private show(items: Completion[]): void {
    if (!items.length && !this.items.length) {
      return;
    }
    this.items = items;
    this.list.replaceChildren(...items.map((item, index) => row(item, `${this.list.id}-${index}`)));
    this.list.hidden = !items.length;
    this.list.scrollTop = 0;
    const attributes = {
      role: 'combobox',
      'aria-expanded': 'true',
      'aria-controls': this.list.id,
      'aria-activedescendant': ''
    };
    for (const [name, value] of Object.entries(attributes)) {
      if (items.length) {
        this.field.setAttribute(name, value);
      } else {
        this.field.removeAttribute(name);
      }
    }
    this.activate(this.active);
  }

  private activate(index: number): void {
    if (this.items[index]) {
      this.active = index;
      [...this.list.children].forEach((option, i) => (option.ariaSelected = String(i === index)));
      this.field.setAttribute('aria-activedescendant', this.list.children[index].id);
    }
  }

  private rowOf(event: Event): number {
    return [...this.list.children].findIndex(option => option.contains(event.target as Node));
  }

  private accept(index: number): void {
    const { field, typed } = this;
    if (typed && this.items[index]) {
      const restOfName = REST_OF_NAME.exec(field.value.slice(field.selectionEnd))?.[0] ?? '';
      const end = field.selectionEnd + restOfName.length;
      const text = `${this.items[index].text} `;
      field.setSelectionRange(typed.start, field.value[end] === ' ' ? end + 1 : end);
      // Unlike setting the value, this can be undone with Ctrl+Z.
      if (!document.execCommand('insertText', false, text)) {
        field.setRangeText(text, field.selectionStart, field.selectionEnd, 'end');
        field.dispatchEvent(new Event('input'));
      }
      this.close();
    }
  }
}

function typedAtCursor({ value, selectionStart, selectionEnd }: HTMLTextAreaElement): Typed | null {
  const before = value.slice(0, selectionStart);
  const isInCode = before.split('```').length % 2 === 0;
  if (selectionStart !== selectionEnd || isInCode) {
    return null;
  }
  const match = COMMAND.exec(before) ?? MENTION.exec(before);
  if (!match) {
    return null;
  }
  const written = match[0].trimStart();
  return { start: before.length - written.length, sign: written[0] as Typed['sign'], text: match[1] ?? match[2] };
}

function row({ label, kind, detail }: Completion, id: string): HTMLElement {
  const option = element('div', { id, role: 'option', title: detail });
  for (const [name, textContent] of Object.entries({ label, detail, kind })) {
    option.append(element('span', { className: `wes-option-${name}`, textContent }), ' ');
  }
  return option;
}
