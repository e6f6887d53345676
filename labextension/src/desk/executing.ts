/** Hands code to a notebook's kernel. */
import type { Cell } from '@jupyterlab/cells';
import { NotebookActions, type NotebookPanel } from '@jupyterlab/notebook';
import { KernelMessage, type Kernel } from '@jupyterlab/services';

const MAX_OUTPUTS = 50;
const MAX_STREAM_CHARACTERS = 40_000;
const BETWEEN_CELLS_MS = 200; // Run All leaves the kernel idle for less than this.

export type Output = Record<string, unknown>;

/**
 * False if a cell fails first, or the kernel restarts or goes: the kernel would have dropped its queue too.
 *
 * What is in the kernel's own queue cannot be withdrawn, so a run waits here.
 */
export function whenFree(kernel: Kernel.IKernelConnection): Promise<boolean> {
  if (kernel.status !== 'busy') {
    // Later, so that our answer is ahead of the code in a kernel that has only one queue.
    return new Promise(resolve => setTimeout(resolve, 0, true));
  }
  return new Promise(resolve => {
    let timer = 0;
    const end = (isFree: boolean) => {
      clearTimeout(timer);
      kernel.statusChanged.disconnect(onStatus);
      kernel.iopubMessage.disconnect(onMessage);
      kernel.disposed.disconnect(drop);
      resolve(isFree);
    };
    const drop = () => end(false);
    const onStatus = (_: unknown, status: Kernel.Status) => {
      clearTimeout(timer);
      if (status === 'idle') {
        timer = window.setTimeout(() => end(true), BETWEEN_CELLS_MS);
      } else if (status !== 'busy' && status !== 'unknown') {
        drop();
      }
    };
    const onMessage = (_: unknown, message: KernelMessage.IIOPubMessage) => KernelMessage.isErrorMsg(message) && drop();
    kernel.statusChanged.connect(onStatus);
    kernel.iopubMessage.connect(onMessage);
    kernel.disposed.connect(drop);
  });
}

/** Whether it ran to its end without an error. */
export function runCell(panel: NotebookPanel, cell: Cell): Promise<boolean> {
  const { mode } = panel.content;
  const running = NotebookActions.runCells(panel.content, [cell], panel.sessionContext);
  panel.content.mode = mode; // Or what the user is typing would turn into shortcuts.
  return running;
}

/** The same for code that is not kept. It fills `outputs`. */
export async function runCode(kernel: Kernel.IKernelConnection, code: string, outputs: Output[]): Promise<boolean> {
  // Without history, IPython would hide the result if the cell before ended in a semicolon.
  const future = kernel.requestExecute({ code, store_history: true, allow_stdin: false, stop_on_error: false });
  future.onIOPub = ({ header: { msg_type: kind }, content }) => {
    const last = outputs.at(-1);
    if (kind === 'stream' && last?.output_type === kind) {
      const [text, half] = [`${String(last.text)}${(content as { text: string }).text}`, MAX_STREAM_CHARACTERS / 2];
      last.text = text.length > MAX_STREAM_CHARACTERS ? text.slice(0, half) + text.slice(-half) : text;
    } else if (['stream', 'display_data', 'execute_result', 'error'].includes(kind)) {
      outputs.splice(0, outputs.length + 1 - MAX_OUTPUTS);
      outputs.push({ output_type: kind, ...content });
    }
  };
  return (await future.done).content.status === 'ok';
}
