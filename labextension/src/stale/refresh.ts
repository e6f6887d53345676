/** Runs the cells of a plan through the notebook, one at a time, and asks after each which is next. */
import { CodeCell } from '@jupyterlab/cells';
import { NotebookActions, type Notebook, type NotebookPanel } from '@jupyterlab/notebook';
import type { Kernel } from '@jupyterlab/services';
import { messageOf } from '../helpers';
import type { Output } from '../kernel/protocol';
import { confirmActs, confirmReload } from './dialogs';
import type { Adviser, Goal, Rerun, Step } from './protocol';

const GONE = 'The kernel has restarted or gone.';

export class Refresh {
  /** The ids of the cells that have run. One may come twice. */
  readonly ran: string[] = [];
  /** Whether one of its own cells is in the kernel. */
  isInCell = false;
  /** The number of the kernel's last run before these. */
  since: number | null = null;
  private isStopped = false;
  private readonly outputsBefore = new Map<CodeCell, Output[]>();
  /** Each cell's code when the user said yes, by its id. */
  private readonly approved: Map<string, string>;

  /** `allowed` have had their own yes, for that code and those acts. */
  constructor(
    private readonly panel: NotebookPanel,
    private readonly kernel: Kernel.IKernelConnection,
    private readonly adviser: Adviser,
    private readonly goal: Goal,
    private readonly allowed: Step[]
  ) {
    this.approved = new Map(panel.content.widgets.map(({ model }) => [model.id, model.sharedModel.getSource()]));
  }

  get reruns(): Rerun[] {
    const kept = [...this.outputsBefore].filter(([cell]) => !cell.isDisposed);
    return kept.map(([{ model }, before]) => ({ id: model.id, before, after: model.outputs.toJSON() }));
  }

  /** No further cell begins. */
  stop(): void {
    this.isStopped = true;
  }

  /** Says why it ended early, or nothing. */
  async run(planned: number, tell: (progress: string) => void): Promise<string> {
    tell('Waiting for the kernel');
    try {
      for (;;) {
        const step = await this.next();
        if (this.isStopped || !step) {
          return this.isStopped ? 'Stopped.' : '';
        }
        // Code that is half typed may be valid, and do harm.
        if (this.approved.get(step.id) !== step.code) {
          return `Stopped before cell ${step.position}, which was edited meanwhile.`;
        }
        if (step.acts && !this.isAllowed(step)) {
          tell(`Cell ${step.position} waits for your answer`);
          if (!(await confirmActs(step))) {
            return `Stopped before cell ${step.position}, which ${step.acts}.`;
          }
        }
        const cell = this.panel.content.widgets.find(each => each.model.id === step.id);
        // If it has been edited meanwhile, it may now do something else.
        if (this.isStopped || !(cell instanceof CodeCell) || cell.model.sharedModel.getSource() !== step.code) {
          continue;
        }
        const count = this.ran.length + 1;
        tell(`Running cell ${step.position} (${count} of up to ${Math.max(count, planned)})`);
        if (!(await this.runCell(cell))) {
          return this.endAt(cell, step);
        }
      }
    } catch (error) {
      return this.isStopped ? 'Stopped.' : `Stopped. ${messageOf(error)}`;
    }
  }

  private async next(): Promise<Step | null> {
    // What the user has queued runs first, and may change what is needed.
    await this.kernel.requestKernelInfo().catch(() => Promise.reject(new Error(GONE)));
    const ask = () => this.adviser.ask('next', { ...this.goal, ran: this.ran });
    const { step, reload, acting_reload, last_run } = await ask();
    this.since ??= last_run;
    if (!reload || !step || this.isStopped) {
      return step;
    }
    if (acting_reload && !(await confirmReload(acting_reload))) {
      throw new Error('The changed modules were not reloaded.');
    }
    await this.runSilently(reload);
    return (await ask()).step;
  }

  private isAllowed({ id, code, acts }: Step): boolean {
    const index = this.allowed.findIndex(step => step.id === id && step.code === code && step.acts === acts);
    return index >= 0 && this.allowed.splice(index, 1).length > 0; // A yes is for one run.
  }

  private async runCell(cell: CodeCell): Promise<boolean> {
    const { content, sessionContext } = this.panel;
    if (!this.outputsBefore.has(cell)) {
      this.outputsBefore.set(cell, cell.model.outputs.toJSON());
    }
    this.ran.push(cell.model.id);
    const { mode } = content;
    const running = NotebookActions.runCells(content, [cell], sessionContext);
    content.mode = mode; // Or what the user is typing would turn into shortcuts.
    this.isInCell = true;
    return running.finally(() => (this.isInCell = false));
  }

  private endAt(cell: CodeCell, { position }: Step): string {
    this.outputsBefore.delete(cell);
    const error = cell.isDisposed ? undefined : cell.model.outputs.toJSON().find(each => each.output_type === 'error');
    if (this.isStopped || !error || error.ename === 'KeyboardInterrupt') {
      return `Stopped in cell ${position}.`;
    }
    goTo(this.panel.content, this.panel.content.widgets.indexOf(cell));
    return `Cell ${position} failed with ${error.ename as string}.`;
  }

  private async runSilently(code: string): Promise<void> {
    const request = { code, silent: true, store_history: false, allow_stdin: false, stop_on_error: false };
    const reply = await this.kernel.requestExecute(request).done.catch(() => null);
    if (!reply) {
      throw new Error(GONE);
    }
    const { content } = reply;
    if (content.status === 'error') {
      throw new Error(content.evalue);
    }
    if (content.status !== 'ok') {
      throw new Error('A cell that was ahead in the queue has failed.');
    }
  }
}

export function goTo(notebook: Notebook, index: number): void {
  notebook.deselectAll();
  notebook.activeCellIndex = index;
  notebook.scrollToItem(index, 'smart').catch(() => undefined); // A later scroll cancels this one.
}
