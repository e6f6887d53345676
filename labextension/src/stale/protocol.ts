/**
 * What the page asks about cells that are out of date. `jupyter_wes/widgets/page_answers.py` answers.
 *
 * Cells are named by id, and a sentence has its names between backticks.
 */
import type { Answer, Output } from '../kernel/protocol';

/** By default, all that is out of date. Or else what one cell needs and that cell, or else one variable. */
export interface Goal {
  cell?: string;
  name?: string;
}

export interface Questions {
  marks: [object, Mark[]];
  plan: [Goal, Plan];
  /** `reload` is code that has to run first, silently, as a module has changed. It needs a yes for `acting_reload`. */
  next: [Goal & { ran: string[] }, { step: Step | null; reload: string; acting_reload: string; last_run: number }];
  history: [{ name: string }, History | null];
  compare: [{ reruns: Rerun[]; since: number }, ResultsDiff];
}

/** The kernel, if it keeps a journal, and otherwise the server. */
export interface Adviser {
  ask<Ask extends keyof Questions>(ask: Ask, fields: Questions[Ask][0]): Promise<Questions[Ask][1]>;
  /** The marks are off, so nothing is to be watched. */
  rest(): void;
  dispose(): void;
}

/** `names` are the variables that the causes speak of. */
export interface Mark {
  id: string;
  /** One that is `waiting` may turn out to be up to date. Running does not mend one that is `undefined`. */
  kind: 'stale' | 'waiting' | 'undefined';
  causes: string[];
  names: string[];
}

/** `acts` goes on from "It", and is empty for a cell that needs no yes of its own. */
export interface Step {
  id: string;
  position: number;
  code: string;
  acts: string;
}

export interface Plan {
  summary: string;
  steps: (Step & { why: string; took: string })[];
}

export interface History {
  changes: string[];
  standing: string;
  can_rebuild: boolean;
}

export interface Rerun {
  id: string;
  before: Output[];
  after: Output[];
  is_cut?: boolean;
}

export interface ResultsDiff {
  summary: string;
  html: string;
}

/**
 * A question to the kernel, with what has changed in a view of a notebook since the last one.
 *
 * `order` has null for a cell that is not code. While a view `is_watched`, the kernel tells of changes to its marks.
 */
export interface StaleRequest {
  view: string;
  question: { ask: keyof Questions | 'close' };
  order?: (string | null)[];
  sources?: Record<string, string>;
  is_watched?: boolean;
}

/** The kernel `lacks_cells` after a restart, or if a message was lost. */
export type StaleReply = Answer | { lacks_cells: true };

export type PushedMarks = { view: string } & Answer<Mark[]>;
