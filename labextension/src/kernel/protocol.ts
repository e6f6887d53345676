/**
 * The messages between a page and a kernel.
 *
 * `jupyter_wes/kernel/link.py` is the other end, and `jupyter_wes/kernel/editor.py` asks the questions about documents.
 * Their type on the wire is `desk`.
 */
import type { Action, ChatMessage, ControlData, NotebookSnapshot, PlainOutput } from '../chat/protocol';
import type { PushedMarks, StaleReply } from '../stale/protocol';

export const PROTOCOL_VERSION = 3;

// The ids of the two comms.
export const TO_KERNEL = 'jupyter-wes-to-kernel';
export const FROM_KERNEL = 'jupyter-wes-from-kernel';

/** Metadata that marks a message for which the kernel publishes no status. */
export const QUIET = { jupyter_wes: true };

/** A reply has the `request` of the message that it answers. */
export type ToKernel =
  | (KernelRequest & { request: string })
  | { type: 'stale'; request: string; text: string; index: number; pieces: number }
  | { type: 'widget'; model_id: string; content: Action }
  | ({ type: 'desk'; request: string } & Answer)
  | { type: 'notebook'; request: string; notebook: NotebookSnapshot };

export type FromKernel =
  | ({ type: 'opened'; request: string } & OpenReply)
  | ({ type: 'acted'; request: string } & ActReply)
  | ({ type: 'assessed'; request: string } & StaleReply)
  | ({ type: 'marks' } & PushedMarks)
  | ({ type: 'desk' } & Question)
  | ({ type: 'notebook' } & NotebookRequest);

/** What a widget sends on a comm of its own. */
export interface WidgetMessage {
  modelId: string;
  content: ChatMessage;
}

export type KernelRequest =
  { type: 'open'; path: string; previous: string | null } | { type: 'act'; path: string; fields: ControlData };

export type OpenReply = OpenedChat | { error: string };

export interface OpenedChat {
  model_id: string;
  /** The widget's traits. */
  state: { _esm: string; _css: string; draft_key: string };
  root_from_folder: string;
  is_running?: boolean;
  is_busy_elsewhere?: boolean;
  install_command?: string;
}

/** `outcome` says what an Undo did, and `label` is for the turn's diffs. */
export interface ActReply {
  error?: string;
  outcome?: string;
  label?: string;
}

/** A `%wes` cell asks for the notebook that it is in. `session` is the client that ran it. */
export interface NotebookRequest {
  request: string;
  cell_id: string;
  session: string | null;
}

/** Every page hears it. With `page`, it is for that one alone. It is never for the page that it was caused `by`. */
export type Question = Operation & { request: string; page?: string; by?: string };

export type Operation = { op: 'list' } | DocumentOperation;

/** An `id` is that of a cell or of a run. */
export type DocumentOperation = { path: string } & (
  | { op: 'read'; catch_up?: boolean }
  | { op: 'stored'; ids: string[] | null; parcel: string; index: number }
  | ({ op: 'hold' | 'change' } & Piece)
  | { op: 'written' | 'deleted' }
  | { op: 'kernel' }
  | { op: 'open'; other: string }
  | { op: 'restart'; ticket: string | null }
  | { op: 'restarted'; ticket: string }
  | { op: 'start'; id: string | null; code: string; has_wes?: boolean }
  | { op: 'poll' | 'outputs' | 'interrupt'; id: string }
  | { op: 'show'; id: string; outputs: Output[] }
);

/** Part of an `Edit`'s JSON. The last piece comes with `change`. */
export interface Piece {
  parcel: string;
  index: number;
  text: string;
}

/** `exact` is a text file's result with its own line ends, if those are or were of several kinds. */
export interface Edit {
  steps: TextStep[] | CellStep[];
  exact?: string;
  /** It was moved behind JupyterLab's back, and a save would leave a copy under the old name. */
  has_no_file: boolean;
}

export type Answer<Result = unknown> = { result: Result } | { error: string };

/** An item in the result of `list`. */
export interface ListedDocument {
  path: string;
  unsaved: boolean;
}

export type ReadResult =
  { text: string } | { notebook: Pick<NotebookSnapshot, 'cells' | 'metadata'> } | { has_diverged: true };

export interface TextStep {
  action: 'replace';
  before: string;
  after: string;
}

/** `cells` is how many the notebook has beforehand. */
export type CellStep = { index: number; cells: number } & (
  | { action: 'replace'; before: string; after: string; results?: Results; keeps_results?: boolean }
  | { action: 'create'; after: string; cell: { cell_type: string } }
  | { action: 'delete'; before: string }
  | { action: 'move'; before: string; to: number }
  | { action: 'retype'; before: string; cell: { cell_type: string; outputs?: Output[] }; trusted: boolean }
);

/** What a cell showed before the edit that is being undone. */
export interface Results {
  outputs: Output[];
  execution_count: number | null;
  trusted: boolean;
}

export interface ChangeResult {
  /** Why the changed document could not be saved. */
  unsaved?: string;
}

export interface PollResult {
  state: 'queued' | 'running' | 'finished' | 'failed';
  outputs: PlainOutput[];
}

/** As a notebook stores it. */
export type Output = Record<string, unknown>;
