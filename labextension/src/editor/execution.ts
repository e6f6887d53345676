/** Takes one run through a notebook's kernel: waits until that is free, sends the code, and notes its progress. */
import type { Cell } from '@jupyterlab/cells';
import { NotebookActions, type NotebookPanel } from '@jupyterlab/notebook';
import { KernelMessage, type Kernel } from '@jupyterlab/services';
import { Signal } from '@lumino/signaling';
import type { Output } from '../kernel/protocol';

const MAX_OUTPUTS = 50;
const MAX_STREAM_CHARACTERS = 40_000;
const BETWEEN_CELLS_MS = 200; // Run All leaves the kernel idle for less than this.

export interface Run {
  /** When it was asked for. */
  since: number;
  /** To the kernel. Until then it can be withdrawn. */
  isSent?: boolean;
  /** Stopped after it was sent, so it is interrupted as soon as it begins. */
  isUnwanted?: boolean;
  hasBegun: boolean;
  isOver: boolean;
  hasFailed?: boolean;
  /** If undefined, the run's outputs are those of its cell. */
  outputs?: Output[];
  kernel: string;
  /** The cell's execution count. */
  countBefore: number | null;
  /** Begun before the page was reloaded, so its output goes nowhere. */
  isAdopted?: boolean;
  /** For code in a kernel that has jupyter_wes, which knows it by this id and keeps none of its names. */
  scratchId?: string;
}

/** Sends the run once the kernel is free, unless it was withdrawn or edited meanwhile. True if it succeeds. */
export async function execute(
  run: Run,
  panel: NotebookPanel,
  kernel: Kernel.IKernelConnection,
  cell: Cell | null,
  code: string
): Promise<boolean> {
  const currentSource = () => cell?.model.sharedModel.getSource() ?? code;
  const source = currentSource();
  const isFree = await whenFree(kernel);
  if (!isFree || run.isOver || cell?.isDisposed || currentSource() !== source) {
    run.outputs = [];
    return false;
  }
  const watchForStart = (_: unknown, message: KernelMessage.IIOPubMessage) => {
    if (!run.hasBegun && KernelMessage.isExecuteInputMsg(message) && message.content.code === source) {
      run.hasBegun = true;
      if (run.isUnwanted) {
        void kernel.interrupt();
      }
    }
  };
  run.isSent = true;
  kernel.iopubMessage.connect(watchForStart);
  try {
    return await (cell ? runCell(panel, cell) : runCode(kernel, code, run.outputs!, run.scratchId));
  } finally {
    kernel.iopubMessage.disconnect(watchForStart);
  }
}

/**
 * False if a cell fails first, or the kernel restarts or goes: the kernel would have dropped its queue too.
 *
 * What is in the kernel's own queue cannot be withdrawn, so a run waits here.
 */
function whenFree(kernel: Kernel.IKernelConnection): Promise<boolean> {
  if (kernel.status !== 'busy') {
    // Later, so that our answer is ahead of the code in a kernel that has only one queue.
    return new Promise(resolve => setTimeout(resolve, 0, true));
  }
  return new Promise(resolve => {
    const receiver = {};
    let timer = 0;
    const end = (isFree: boolean) => {
      clearTimeout(timer);
      Signal.disconnectReceiver(receiver);
      resolve(isFree);
    };
    kernel.statusChanged.connect((_, status) => {
      clearTimeout(timer);
      if (status === 'idle') {
        timer = window.setTimeout(() => end(true), BETWEEN_CELLS_MS);
      } else if (status !== 'busy' && status !== 'unknown') {
        end(false);
      }
    }, receiver);
    kernel.iopubMessage.connect((_, message) => {
      if (KernelMessage.isErrorMsg(message)) {
        end(false);
      }
    }, receiver);
    kernel.disposed.connect(() => end(false), receiver);
  });
}

/** Whether it ran to its end without an error. */
function runCell(panel: NotebookPanel, cell: Cell): Promise<boolean> {
  const { mode } = panel.content;
  const running = NotebookActions.runCells(panel.content, [cell], panel.sessionContext);
  panel.content.mode = mode; // Or what the user is typing would turn into shortcuts.
  return running;
}

/** The same for code that is not kept. It fills `outputs`. */
async function runCode(
  kernel: Kernel.IKernelConnection,
  code: string,
  outputs: Output[],
  cellId?: string
): Promise<boolean> {
  // Without history, IPython by itself would hide the result if the cell before ended in a semicolon.
  const content = { code, store_history: !cellId, allow_stdin: false, stop_on_error: false };
  const future = kernel.requestExecute(content, true, cellId ? { cellId } : {});
  future.onIOPub = ({ header: { msg_type: kind }, content }) => {
    const last = outputs.at(-1);
    if (kind === 'stream' && last?.output_type === kind) {
      const text = String(last.text) + (content as { text: string }).text;
      const half = MAX_STREAM_CHARACTERS / 2;
      last.text = text.length > MAX_STREAM_CHARACTERS ? text.slice(0, half) + text.slice(-half) : text;
    } else if (['stream', 'display_data', 'execute_result', 'error'].includes(kind)) {
      outputs.push({ output_type: kind, ...content });
      if (outputs.length > MAX_OUTPUTS) {
        outputs.shift();
      }
    }
  };
  return (await future.done).content.status === 'ok';
}
