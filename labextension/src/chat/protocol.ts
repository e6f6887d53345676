/** What the chat widget exchanges with its Python half, `jupyter_wes/widgets/chat_widget.py`, and with its host. */

/** The host sends this event to the widget's element, with an `Action` as its detail. */
export const PERFORM = 'wes:perform';

/** Bubbles up to the host, with a `SourcePlace` as its detail. */
export const OPEN_SOURCE = 'wes:open-source';

/** The host adds a `NotebookContext` to these actions, unless they bring their own. */
export const NEEDS_NOTEBOOK: Action['action'][] = ['ask', 'rename', 'retry', 'preview', 'undo', 'graph'];

export type ApprovalMode = 'read-only' | 'ask' | 'auto-edit' | 'auto';

/** From the strictest to the freest, each with its name and what it lets Wes do. */
export const MODES: Record<ApprovalMode, [name: string, meaning: string]> = {
  'read-only': ['Read-only', 'makes no edits and runs nothing'],
  ask: ['Ask', 'asks before each edit and each run'],
  'auto-edit': ['Auto-edit', 'edits freely, asks before a run'],
  auto: ['Auto', 'edits and runs without asking']
};

/** A newer kernel may know of further modes. */
export function describeMode(mode: ApprovalMode): string {
  return MODES[mode]?.join(': ') ?? mode;
}

// Between the widget and its host.

/** The part of anywidget's model that the chat uses. */
export interface WidgetModel {
  get(key: 'draft_key'): string;
  send(content: Action & { id?: string }): void;
  on(event: 'msg:custom', listener: (message: ChatMessage) => void): void;
  off(event: 'msg:custom', listener: (message: ChatMessage) => void): void;
}

export interface WidgetModule {
  render(context: { model: WidgetModel; el: HTMLElement; lab?: Lab }): () => void;
}

/** What the lab extension offers beyond anywidget. */
export interface Lab {
  preferences(): ChatPreferences;
  /** Null where there is no notebook. */
  outline(): Outline | null;
  /** Throws if there is no place for the code. */
  insert(code: string, language: string): void;
  announce(text: string): void;
  setWaiting(isWaiting: boolean): void;
}

export interface ChatPreferences {
  completion: boolean;
  sendKey: 'Enter' | 'Ctrl+Enter';
}

/** `active` counts from 1. */
export interface Outline {
  name: string;
  active: number;
  cells: { source: string; isCode: boolean; hasFailed: boolean }[];
}

/** Cells and lines count from 1. `cell` is null in a text file. */
export interface Position {
  cell: number | null;
  line: number;
  /** Where it is known, it counts before `cell`. */
  cellId?: string;
}

/** The path is relative to the workspace. */
export interface SourcePlace extends Position {
  path: string;
}

// From the kernel.

export type ChatMessage = Frame | Reply;

export type Outcome = 'answered' | 'stopped' | 'paused' | 'failed' | 'no_model';

export interface Completion {
  text: string;
  label: string;
  kind: string;
  detail: string;
}

/** `keys` orders a turn's blocks; `html` has only those that changed. */
export interface TurnChange {
  index: number;
  keys: string[];
  html: Record<string, string | undefined>;
}

export interface Setup {
  model: string;
  models: string[];
  effort: string;
  efforts: string[];
  mode: ApprovalMode;
  modes: ApprovalMode[];
  commands: Record<string, string>;
  budget: number;
  connected: boolean;
}

/** `total`, `intro` and `setup` are null where they are as before. */
export interface Frame {
  type: 'frame';
  conversation: string | null;
  title: string;
  subtitle: string;
  running: boolean;
  /** How the last turn ended, if it has. */
  outcome: Outcome | null;
  count: number;
  replaced: number[];
  turns: TurnChange[];
  total: string | null;
  intro: string | null;
  outro: string;
  setup: Setup | null;
}

/** The reply to an action. `page` takes the transcript's place; an empty one gives it back. */
export interface Reply {
  type: 'done';
  id: string | null;
  error?: string;
  notice?: string;
  page?: string;
  tab?: string;
  download?: { name: string; text: string };
  modes?: string;
  items?: string;
  completions?: Completion[];
}

// To the kernel.

/**
 * `action` names a method in the kernel, and the rest is that method's message.
 *
 * The buttons and forms that the kernel draws name further actions, whose data is passed on unread.
 */
export type Action =
  | ({ action: 'ask'; text: string; steering?: Steering; about_selection?: boolean } & Replacing & NotebookContext)
  | ({ action: 'preview'; text: string; steering: Steering } & Replacing)
  | { action: 'complete'; text: string }
  | { action: 'choose'; mode?: ApprovalMode; model?: string; effort?: string }
  | { action: 'itemise'; index: number }
  | { action: 'graph'; at?: WordAt }
  | { action: 'rename'; at: WordAt; column: number; name: string }
  | { action: 'sync' | 'warm_up' | 'new' | 'stop' | 'retry' | 'undo' | 'connect_form' }
  // These two never leave the page.
  | { action: 'chat' | 'notebook_changed' };

export type Request = (content: Action) => Promise<Reply>;

/** The data attributes of a button or a form, and a form's fields. */
export type ControlData = Record<string, string | null | undefined>;

/** Makes a question replace an earlier one, whose number counts from 1. */
export interface Replacing {
  replaces?: number;
  conversation?: string | null;
}

/** What the user has chosen in the preview. */
export interface Steering {
  mode: 'graph' | 'related' | 'files';
  budget: number | null;
  pinned: string[];
  dropped: string[];
}

export interface NotebookContext {
  notebook?: NotebookSnapshot | null;
  selection?: Excerpt | null;
}

/** `active` counts from 1. `answers` are those that the asking `%wes` cell has stored. */
export interface NotebookSnapshot {
  path: string;
  active: number;
  cells: { id: string; cell_type: string; source: string; outputs?: PlainOutput[] }[];
  metadata: { language_info: { name: string } };
  answers?: unknown[];
}

/** An error has `ename` and `traceback`, a stream has `text`, and any other output has `data`. */
export interface PlainOutput {
  ename?: string;
  traceback?: string[];
  text?: string;
  data?: Record<string, string>;
}

/** The path is the server's. */
export interface Excerpt {
  path: string;
  cell: number | null;
  start_line: number;
  end_line: number;
  text: string;
}

/** The path is the server's. */
export interface WordAt extends Position {
  path: string;
  word: string;
}
