/** Runs cells, and code that is not kept, in a notebook's kernel. A run is named by its cell's id, or `code:…`. */
import { PageConfig } from '@jupyterlab/coreutils';
import type { NotebookPanel } from '@jupyterlab/notebook';
import { KernelAPI, KernelMessage, type Kernel } from '@jupyterlab/services';
import { UUID, type JSONObject } from '@lumino/coreutils';
import { plainOutputs } from '../notebook';
import { runCell, runCode, whenFree, type Output } from './executing';

const QUEUED_AFTER_MS = 1500;
const SLOW_KERNEL_MS = 10_000; // One that seemed idle may only be slow to begin.
// Then the page hears nothing of a cell's start.
const RUNS_ON_SERVER = PageConfig.getOption('serverSideExecution') === 'true';
const STORAGE_KEY = 'jupyter-wes:runs';
const LOST = 'The page was reloaded during this run, so its output and outcome are not known.';
const NOT_RUN = 'It did not run: it was withdrawn or edited, an earlier cell failed, or the kernel restarted.';
const CUT_OFF = 'It did not reach its end: it was interrupted, or the kernel restarted or was changed.';
const RUNS_KEPT = 20;
const MAX_IMAGE_CHARACTERS = 6_000_000; // In all. A larger answer would close the websocket.

interface Run {
  since: number;
  /** To the kernel. Until then it can be withdrawn. */
  isSent?: boolean;
  /** Stopped after it was sent, so it is interrupted as soon as it begins. */
  isUnwanted?: boolean;
  hasBegun: boolean;
  isOver: boolean;
  hasFailed?: boolean;
  outputs?: Output[];
  kernel: string;
  countBefore: number | null;
  /** Begun before the page was reloaded, so its output goes nowhere. */
  isAdopted?: boolean;
}

interface CodeModel {
  executionState: string;
  trusted: boolean;
  executionCount: number | null;
  outputs: { fromJSON(outputs: unknown[]): void; toJSON(): Output[] };
}

export class Runs {
  private readonly runs = new Map<string, Run>();

  constructor() {
    const left = JSON.parse(sessionStorage.getItem(STORAGE_KEY) ?? '[]') as [string, Run][];
    left.forEach(([id, run]) =>
      this.runs.set(id, { ...run, outputs: run.isOver ? [] : [{ output_type: 'stream', text: LOST }], isAdopted: true })
    );
    window.addEventListener('pagehide', () => {
      const going = [...this.runs].filter(([, run]) => !run.isOver && (run.hasBegun || !run.isSent));
      going.forEach(([, run]) => run.isSent || withdraw(run));
      sessionStorage.setItem(STORAGE_KEY, JSON.stringify(going.map(([id, run]) => [id, { ...run, outputs: [] }])));
    });
  }

  /** An adopted run is over once its kernel is idle, or has begun anything else. */
  follow(kernel: Kernel.IKernelConnection): void {
    const adopted = [...this.runs.values()].filter(run => run.isAdopted && run.kernel === kernel.id);
    const end = () => adopted.forEach(run => (run.isOver = true));
    if (adopted.length) {
      kernel.iopubMessage.connect((_, message) => {
        const isOfCell = (message.parent_header as KernelMessage.IHeader).msg_type === 'execute_request';
        return (
          KernelMessage.isStatusMsg(message) &&
          (isOfCell || /start|dead/.test(message.content.execution_state)) &&
          end()
        );
      });
      void KernelAPI.getKernelModel(kernel.id, kernel.serverSettings).then(
        model => model?.execution_state === 'busy' || end(),
        end
      );
    }
  }

  start(panel: NotebookPanel, cellId: string | null, code: string): string {
    const kernel = panel.sessionContext.session?.kernel;
    if (!kernel || kernel.status === 'dead') {
      throw new Error('The notebook has no running kernel.');
    }
    const cell = cellId ? cellOf(panel, cellId) : null;
    const id = cellId ?? `code:${UUID.uuid4()}`;
    const run: Run = {
      since: Date.now(),
      hasBegun: false,
      isOver: false,
      kernel: kernel.id,
      countBefore: cell && modelOf(panel, id).executionCount,
      outputs: cell ? undefined : []
    };
    this.runs.delete(id);
    this.runs.set(id, run);
    [...this.runs.keys()].slice(0, -RUNS_KEPT).forEach(old => this.runs.delete(old));
    const source = cell?.model.sharedModel.getSource() ?? code;
    const watch = (_: unknown, message: KernelMessage.IIOPubMessage) => {
      if (!run.hasBegun && KernelMessage.isExecuteInputMsg(message) && message.content.code === source) {
        run.hasBegun = true;
        void (run.isUnwanted && kernel.interrupt());
      }
    };
    // Once the cell runs again, what it shows is no longer this run's.
    const forget = (_: unknown, { newValue }: { newValue: unknown }) => {
      if (newValue === 'running') {
        cell?.model.stateChanged.disconnect(forget);
        void (this.runs.get(id) === run && this.runs.delete(id));
      }
    };
    const carryOut = async () => {
      const isFree = await whenFree(kernel);
      if (!isFree || run.isOver || cell?.isDisposed || (cell && cell.model.sharedModel.getSource() !== source)) {
        run.outputs = [];
        return false;
      }
      run.isSent = true;
      kernel.iopubMessage.connect(watch);
      return cell ? runCell(panel, cell) : runCode(kernel, code, run.outputs!);
    };
    void carryOut()
      .catch(() => false)
      .then(hasSucceeded => {
        [run.isOver, run.hasFailed] = [true, !hasSucceeded];
        kernel.iopubMessage.disconnect(watch);
        cell?.model.stateChanged.connect(forget);
      });
    return id;
  }

  poll(panel: NotebookPanel, id: string): JSONObject {
    const run = this.runOf(panel, id);
    const outputs = this.rawOutputs(panel, id);
    let state = run?.hasFailed || outputs.some(isError) ? 'failed' : 'finished';
    if (run && !run.isOver) {
      const patience = run.isSent ? SLOW_KERNEL_MS : QUEUED_AFTER_MS;
      state = !run.hasBegun && Date.now() - run.since > patience ? 'queued' : 'running';
      return { state, outputs: run.hasBegun ? plainOutputs(outputs) : [] };
    }
    if (!id.startsWith('code:') && modelOf(panel, id).executionState === 'running') {
      state = 'running'; // The user began it.
    } else if (run && !run.hasBegun && !outputs.length && !RUNS_ON_SERVER) {
      return { state: 'failed', outputs: [] };
    }
    return { state, outputs: plainOutputs(outputs) };
  }

  /** As capped text, with the images that fit. */
  outputs(panel: NotebookPanel, id: string): JSONObject[] {
    const run = this.runOf(panel, id);
    const raw = this.rawOutputs(panel, id);
    if (run?.isOver && !run.hasBegun && !raw.length && !(run.isSent && RUNS_ON_SERVER)) {
      return [{ text: NOT_RUN }];
    }
    const plain = plainOutputs(raw) as JSONObject[];
    let room = MAX_IMAGE_CHARACTERS;
    raw.slice(-plain.length).forEach((output, index) => {
      for (const [kind, image] of Object.entries(output.data ?? {})) {
        if (/^image\/(png|jpeg)$/.test(kind) && typeof image === 'string' && image.length < room) {
          room -= image.length;
          (plain[index].data as JSONObject)[kind] = image;
        }
      }
    });
    // An R kernel reports no error for an interrupt, and no kernel does for its own end.
    return run?.hasFailed && !raw.some(isError) ? [...plain, { text: CUT_OFF }] : plain;
  }

  show(panel: NotebookPanel, id: string, outputs: JSONObject[]): void {
    const model = modelOf(panel, id);
    this.runs.delete(id);
    Object.assign(model, { trusted: true, executionCount: null });
    model.outputs.fromJSON(outputs);
  }

  async interrupt(panel: NotebookPanel, id: string): Promise<boolean> {
    const run = this.runs.get(id);
    if (!run || run.isOver) {
      return false;
    }
    if (!run.isSent) {
      return withdraw(run);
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
    const count = run?.isAdopted && run.isOver && !id.startsWith('code:') && modelOf(panel, id).executionCount;
    return count && count !== run.countBefore ? undefined : run;
  }

  private rawOutputs(panel: NotebookPanel, id: string): Output[] {
    return this.runOf(panel, id)?.outputs ?? modelOf(panel, id).outputs?.toJSON() ?? [];
  }
}

function withdraw(run: Run): true {
  Object.assign(run, { isOver: true, hasFailed: true, outputs: [] });
  return true;
}

function isError(output: Output): boolean {
  return output.output_type === 'error';
}

function cellOf(panel: NotebookPanel, id: string) {
  const cell = panel.content.widgets.find(each => each.model.id === id);
  if (!cell) {
    throw new Error('That cell is no longer in the notebook.');
  }
  return cell;
}

function modelOf(panel: NotebookPanel, id: string): CodeModel {
  return cellOf(panel, id).model as unknown as CodeModel;
}
