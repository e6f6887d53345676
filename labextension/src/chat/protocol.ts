/** What the chat widget exchanges with its Python half and with its host. */

/** The part of anywidget's model that the chat uses. */
export interface WidgetModel {
  get(key: string): unknown;
  send(content: Record<string, unknown>): void;
  on(event: 'msg:custom', listener: (message: unknown) => void): void;
  off(event: 'msg:custom', listener: (message: unknown) => void): void;
}

export interface WidgetModule {
  render(context: { model: WidgetModel; el: HTMLElement }): () => void;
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
  budget: number;
  connected: boolean;
}

/** `total`, `intro` and `setup` are null where they are as before. */
export interface Frame {
  type: 'frame';
  title: string;
  subtitle: string;
  running: boolean;
  count: number;
  turns: TurnChange[];
  total: string | null;
  intro: string | null;
  outro: string;
  setup: Setup | null;
}

/** The reply to an action. `page` takes the transcript's place; an empty one gives it back. */
export interface Done {
  type: 'done';
  id: string | null;
  error?: string;
  notice?: string;
  page?: string;
  tab?: string;
  download?: { name: string; text: string };
  modes?: string;
  items?: string;
}

export type Request = (content: Record<string, unknown>) => Promise<Done>;

/** The host adds the notebook and the selection to these actions. */
export const NEEDS_NOTEBOOK = ['ask', 'retry', 'preview'];

/** Bubbles up to the host. The path is relative to the workspace. */
export const OPEN_SOURCE = 'wes:open-source';

export interface SourcePlace {
  path: string;
  cell: number | null;
  line: number;
}
