/** The text field: its draft, its keys, and an earlier question while that is edited. */
import type { Completer } from './completion';
import type { Find } from './layout';
import type { Lab, Replacing } from './protocol';
import type { Transcript } from './transcript';

// Safari ends a composition before the Enter that confirms it, and marks that key with this code.
const COMPOSING_KEY_CODE = 229;

/** `draft` is what the field held before. */
interface Editing {
  conversation: string | null;
  index: number;
  draft: string;
}

interface ComposerOptions {
  find: Find;
  transcript: Transcript;
  completer: Completer;
  lab: Lab | undefined;
  storageKey: (what: 'draft' | 'editing') => string;
  send: () => void;
  stop: () => void;
  isRunning: () => boolean;
  signal: AbortSignal;
}

export class Composer {
  readonly field: HTMLTextAreaElement;
  private editing: Editing | null;

  constructor(private readonly options: ComposerOptions) {
    const { find, storageKey, signal } = options;
    this.field = find('.wes-composer textarea');
    this.field.value = sessionStorage.getItem(storageKey('draft')) ?? '';
    this.editing = JSON.parse(sessionStorage.getItem(storageKey('editing')) ?? 'null') as Editing | null;
    this.field.addEventListener('input', () => this.save(), { signal });
    this.field.addEventListener('keydown', event => this.onKey(event), { signal });
    this.field.addEventListener('focus', () => this.describeKeys(), { signal });
    this.describeKeys();
  }

  /** As it is both previewed and sent. */
  get question(): { text: string } & Replacing {
    const { editing, field } = this;
    return { text: field.value, ...(editing && { replaces: editing.index + 1, conversation: editing.conversation }) };
  }

  /** Puts `text` after whatever is typed. */
  offer(text: string): void {
    this.setText([this.field.value.trimEnd(), text].filter(Boolean).join('\n'));
    this.field.focus();
  }

  edit(index: number): void {
    const { conversation } = this.options.transcript;
    this.editing = { conversation, index, draft: this.editing?.draft ?? this.field.value };
    this.setText(this.options.transcript.question(index) ?? '');
    this.field.focus();
    this.drawEditing();
  }

  cancelEdit(): void {
    if (this.editing) {
      this.endEdit('');
      this.field.focus();
    }
  }

  /** The text leaves the field only once the kernel has stored it. */
  sent(text: string): void {
    const { value } = this.field;
    this.endEdit(value.startsWith(text) ? value.slice(text.length) : value);
  }

  /** The question may have been replaced from another tab, or the conversation left. Nothing typed is lost. */
  followTranscript(): void {
    const { editing } = this;
    if (!editing) {
      return;
    }
    const { conversation, currentTurns } = this.options.transcript;
    if (editing.conversation === conversation && currentTurns.includes(editing.index)) {
      this.drawEditing();
    } else {
      this.endEdit(this.field.value);
    }
  }

  private endEdit(kept: string): void {
    const draft = this.editing?.draft;
    this.editing = null;
    this.setText([kept, draft].filter(Boolean).join('\n'));
    this.drawEditing();
  }

  private drawEditing(): void {
    const { editing } = this;
    const { find, transcript } = this.options;
    const text = editing ? editingWarning(editing.index, transcript.currentTurns) : '';
    if (find('.wes-editing span').textContent !== text) {
      find('.wes-editing span').textContent = text;
    }
    find('.wes-editing').hidden = !editing;
    transcript.markFrom(editing?.index ?? null);
  }

  private setText(text: string): void {
    if (text !== this.field.value) {
      this.field.value = text;
    }
    this.options.completer.close();
    this.save();
  }

  private save(): void {
    sessionStorage.setItem(this.options.storageKey('draft'), this.field.value);
    sessionStorage.setItem(this.options.storageKey('editing'), JSON.stringify(this.editing));
  }

  private get enterSends(): boolean {
    return this.options.lab?.preferences().sendKey !== 'Ctrl+Enter';
  }

  private describeKeys(): void {
    const sending = this.enterSends ? 'Enter sends; Shift+Enter starts a new line.' : 'Ctrl+Enter sends.';
    this.field.title = `${sending} Escape stops a turn, and Up edits the last question.`;
  }

  private onKey(event: KeyboardEvent): void {
    if (!event.isComposing && event.keyCode !== COMPOSING_KEY_CODE && this.handleKey(event)) {
      event.preventDefault();
      event.stopPropagation();
    }
  }

  /** True if the key was the composer's. */
  private handleKey(event: KeyboardEvent): boolean {
    const { completer, transcript, send } = this.options;
    if (completer.handleKey(event)) {
      return true;
    }
    if (event.key === 'Enter' && !event.shiftKey && (this.enterSends || event.ctrlKey || event.metaKey)) {
      send();
      return true;
    }
    if (event.key === 'Escape') {
      // A key that is held down to close the list must not go on to stop the turn.
      if (!event.repeat) {
        this.escape();
      }
      return true;
    }
    const last = transcript.currentTurns.at(-1);
    if (event.key === 'ArrowUp' && !this.field.value && !this.editing && last !== undefined) {
      this.edit(last);
      return true;
    }
    return false;
  }

  private escape(): void {
    if (this.options.isRunning()) {
      this.options.stop();
    } else {
      this.cancelEdit();
    }
  }
}

function editingWarning(edited: number, turns: number[]): string {
  const later = turns.filter(index => index > edited).length;
  const count = later === 1 ? 'one' : String(later);
  const others = later ? ` and the ${count} after it` : '';
  return `Sending replaces that turn${others}. File and cell edits stay unless you undo them.`;
}
