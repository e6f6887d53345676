/** Runs cells, and code that is not kept, in a notebook's kernel. A run is named by its cell's id, or `code:…`. */
import type { Cell, ICodeCellModel } from '@jupyterlab/cells';
import { PageConfig } from '@jupyterlab/coreutils';
import type { NotebookPanel } from '@jupyterlab/notebook';
import { KernelAPI, KernelMessage, type Kernel } from '@jupyterlab/services';
import { UUID } from '@lumino/coreutils';
import type { PlainOutput } from '../chat/protocol';
import { plainOutputs } from '../content';
import { keepNewest } from '../helpers';
import type { Output, PollResult } from '../kernel/protocol';
import { execute, type Run } from './execution';

const QUEUED_AFTER_MS = 1500;
const SLOW_KERNEL_MS = 10_000; // One that seemed idle may only be slow to begin.
// Then the page hears nothing of a cell's start.
const RUNS_ON_SERVER = PageConfig.getOption('serverSideExecution') === 'true';
const CODE_PREFIX = 'code:';
const STORAGE_KEY = 'jupyter-wes:runs';
const NOT_RUN = 'It did not run: it was withdrawn or edited, an earlier cell failed, or the kernel restarted.';
const CUT_OFF = 'It did not reach its end: it was interrupted, or the kernel restarted or was changed.';
const RUNS_KEPT = 20;
const MAX_IMAGE_CHARACTERS = 6_000_000; // In all. A larger answer would close the websocket.

export class Runs {
  private readonly runs = new Map<string, Run>();

  constructor() {
    this.adoptStored();
    window.addEventListener('pagehide', () => this.storeUnfinished());
  }

  /** An adopted run is over once its kernel is idle, or has begun anything else. */
  follow(kernel: Kernel.IKernelConnection): void {
    const adopted = [...this.runs.values()].filter(run => run.isAdopted && run.kernel === kernel.id);
    if (!adopted.length) {
      return;
    }
    const end = () => adopted.forEach(run => (run.isOver = true));
    kernel.iopubMessage.connect((_, message) => {
      if (endsEarlierRuns(message)) {
        end();
      }
    });
    void KernelAPI.getKernelModel(kernel.id, kernel.serverSettings).then(model => {
      if (model?.execution_state !== 'busy') {
        end();
      }
    }, end);
  }

  /** Runs that cell, or else `code`. Returns the run's id at once. */
  start(panel: NotebookPanel, cellId: string | null, code: string, hasWes = false): string {
    const kernel = panel.sessionContext.session?.kernel;
    if (!kernel || kernel.status === 'dead') {
      throw new Error('The notebook has no running kernel.');
    }
    const cell = cellId ? cellOf(panel, cellId) : null;
    const id = cellId ?? `${CODE_PREFIX}${UUID.uuid4()}`;
    const run: Run = {
      since: Date.now(),
      hasBegun: false,
      isOver: false,
      kernel: kernel.id,
      countBefore: cell && modelOf(panel, id).executionCount,
      outputs: cell ? undefined : [],
      scratchId: !cell && hasWes ? id : undefined
    };
    this.runs.delete(id);
    this.runs.set(id, run);
    keepNewest(this.runs, RUNS_KEPT);
    void execute(run, panel, kernel, cell, code)
      .catch(() => false)
      .then(hasSucceeded => {
        run.isOver = true;
        run.hasFailed = !hasSucceeded;
        if (cell) {
          this.forgetOnRerun(cell, id, run);
        }
      });
    return id;
  }

  poll(panel: NotebookPanel, id: string): PollResult {
    const run = this.runOf(panel, id);
    const outputs = this.rawOutputs(panel, id);
    if (run && !run.isOver) {
      if (run.hasBegun) {
        return { state: 'running', outputs: plainOutputs(outputs) };
      }
      const patience = run.isSent ? SLOW_KERNEL_MS : QUEUED_AFTER_MS;
      return { state: Date.now() - run.since > patience ? 'queued' : 'running', outputs: [] };
    }
    if (isOfCell(id) && modelOf(panel, id).executionState === 'running') {
      return { state: 'running', outputs: plainOutputs(outputs) }; // The user began it.
    }
    const neverBegan = run && !run.hasBegun && !outputs.length && !RUNS_ON_SERVER;
    const hasFailed = neverBegan || run?.hasFailed || outputs.some(isError);
    return { state: hasFailed ? 'failed' : 'finished', outputs: plainOutputs(outputs) };
  }

  /** As capped text, with the images that fit. */
  outputs(panel: NotebookPanel, id: string): PlainOutput[] {
    const run = this.runOf(panel, id);
    const raw = this.rawOutputs(panel, id);
    if (run?.isOver && !run.hasBegun && !raw.length && !(run.isSent && RUNS_ON_SERVER)) {
      return [{ text: NOT_RUN }];
    }
    const plain = withImages(raw);
    // An R kernel reports no error for an interrupt, and no kernel does for its own end.
    return run?.hasFailed && !raw.some(isError) ? [...plain, { text: CUT_OFF }] : plain;
  }

  /** Puts under a cell the outputs of a run that this page took no part in. */
  show(panel: NotebookPanel, id: string, outputs: Output[]): void {
    const model = modelOf(panel, id);
    this.runs.delete(id);
    model.trusted = true;
    model.executionCount = null;
    model.outputs.fromJSON(outputs as Parameters<typeof model.outputs.fromJSON>[0]);
  }

  async interrupt(panel: NotebookPanel, id: string): Promise<boolean> {
    const run = this.runs.get(id);
    if (!run || run.isOver) {
      return false;
    }
    if (!run.isSent) {
      withdraw(run);
      return true;
    }
    run.isUnwanted = true;
    // The kernel drops its own queue at an interrupt.
    [...this.runs.values()].filter(each => each.kernel === run.kernel && !each.isSent).forEach(withdraw);
    if (run.hasBegun) {
      await panel.sessionContext.session?.kernel?.interrupt();
    }
    return true;
  }

  /** An adopted run says nothing of a cell that has run since. */
  private runOf(panel: NotebookPanel, id: string): Run | undefined {
    const run = this.runs.get(id);
    if (run?.isAdopted && run.isOver && isOfCell(id)) {
      const count = modelOf(panel, id).executionCount;
      if (count && count !== run.countBefore) {
        return undefined;
      }
    }
    return run;
  }

  private rawOutputs(panel: NotebookPanel, id: string): Output[] {
    // A cell that is not code has no outputs.
    return this.runOf(panel, id)?.outputs ?? modelOf(panel, id).outputs?.toJSON() ?? [];
  }

  /** Once the cell runs again, what it shows is no longer this run's. */
  private forgetOnRerun(cell: Cell, id: string, run: Run): void {
    const onChange = (_: unknown, { newValue }: { newValue: unknown }) => {
      if (newValue === 'running') {
        cell.model.stateChanged.disconnect(onChange);
        if (this.runs.get(id) === run) {
          this.runs.delete(id);
        }
      }
    };
    cell.model.stateChanged.connect(onChange);
  }

  /** For the page that a reload brings. What has not been sent never will be. */
  private storeUnfinished(): void {
    const unfinished = [...this.runs].filter(([, run]) => !run.isOver && (run.hasBegun || !run.isSent));
    unfinished.filter(([, run]) => !run.isSent).forEach(([, run]) => withdraw(run));
    sessionStorage.setItem(STORAGE_KEY, JSON.stringify(unfinished.map(([id, run]) => [id, { ...run, outputs: [] }])));
  }

  private adoptStored(): void {
    const stored = JSON.parse(sessionStorage.getItem(STORAGE_KEY) ?? '[]') as [string, Run][];
    for (const [id, run] of stored) {
      this.runs.set(id, { ...run, isAdopted: true });
    }
  }
}

function withdraw(run: Run): void {
  run.isOver = true;
  run.hasFailed = true;
  run.outputs = [];
}

/** Whether the kernel has begun or ended some code, or has restarted or died. */
function endsEarlierRuns(message: KernelMessage.IIOPubMessage): boolean {
  if (!KernelMessage.isStatusMsg(message)) {
    return false;
  }
  const isAboutCode = (message.parent_header as KernelMessage.IHeader).msg_type === 'execute_request';
  return isAboutCode || /start|dead/.test(message.content.execution_state);
}

function withImages(raw: Output[]): PlainOutput[] {
  const plain = plainOutputs(raw);
  let charactersLeft = MAX_IMAGE_CHARACTERS;
  raw.slice(-plain.length).forEach((output, index) => {
    for (const [mimeType, image] of Object.entries(output.data ?? {})) {
      if (/^image\/(png|jpeg)$/.test(mimeType) && typeof image === 'string' && image.length < charactersLeft) {
        charactersLeft -= image.length;
        plain[index].data![mimeType] = image;
      }
    }
  });
  return plain;
}

function isOfCell(runId: string): boolean {
  return !runId.startsWith(CODE_PREFIX);
}

function isError(output: Output): boolean {
  return output.output_type === 'error';
}

function cellOf(panel: NotebookPanel, id: string): Cell {
  const cell = panel.content.widgets.find(each => each.model.id === id);
  if (!cell) {
    throw new Error('That cell is no longer in the notebook.');
  }
  return cell;
}

function modelOf(panel: NotebookPanel, id: string): ICodeCellModel {
  return cellOf(panel, id).model as ICodeCellModel;
}
