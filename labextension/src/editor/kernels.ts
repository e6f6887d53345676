/** Opens a notebook so that it gets its kernel, and restarts a kernel. `jupyter_wes/kernel/kernels.py` asks for that. */
import type { JupyterFrontEnd } from '@jupyterlab/application';
import { NotebookPanel } from '@jupyterlab/notebook';
import { Signal } from '@lumino/signaling';

export class Kernels {
  /** The kernel that held a turn has been restarted for it, and the turn waits to go on. */
  readonly restartedForTurn = new Signal<this, NotebookPanel>(this);
  private readonly tickets = new Set<string>();

  constructor(private readonly app: JupyterFrontEnd) {}

  /** Behind the notebook that asks, whose chat stays in the sidebar. */
  async open(asking: NotebookPanel, path: string): Promise<void> {
    const { shell, commands } = this.app;
    // JupyterLab makes a new notebook the current one, unless it takes another to have the focus. The real one stays.
    const front = shell.currentWidget instanceof NotebookPanel ? shell.currentWidget : asking;
    front.node.dispatchEvent(new FocusEvent('focus'));
    await commands.execute('docmanager:open', { path, factory: 'Notebook', options: { activate: false } });
  }

  /** With a `ticket`, the kernel that asks is the one that goes, so it does not wait. */
  async restart(panel: NotebookPanel, ticket: string | null): Promise<void> {
    if (!panel.sessionContext.session?.kernel) {
      throw new Error('The notebook has no running kernel.');
    }
    const restarting = panel.sessionContext.restartKernel();
    if (ticket === null) {
      return restarting;
    }
    void restarting.then(() => {
      this.tickets.add(ticket);
      this.restartedForTurn.emit(panel);
    });
  }

  /** True once: a turn that is taken up later finds a kernel that may have been used since. */
  hasRestarted(ticket: string): boolean {
    return this.tickets.delete(ticket);
  }
}
