/** Keeps one notebook panel's marks up to date, and carries out its commands. */
import { CodeCell, type Cell, type ICellModel } from '@jupyterlab/cells';
import type { NotebookPanel } from '@jupyterlab/notebook';
import type { Kernel } from '@jupyterlab/services';
import { Signal } from '@lumino/signaling';
import { messageOf } from '../helpers';
import { isPackageProblem } from '../kernel/attach';
import type { Links } from '../kernel/links';
import type { Answer } from '../kernel/protocol';
import type { Preferences } from '../settings';
import { confirmPlan, showHistory } from './dialogs';
import { JournalAdviser } from './journal';
import { Marks } from './marks';
import { Notice } from './notice';
import type { Adviser, Goal, Mark } from './protocol';
import { goTo, Refresh } from './refresh';
import { describeResults } from './results';
import { StaticAdviser } from './static';
import { counted } from './text';

const PAUSE_MS = 100; // In typing, or between two runs.

export class StaleNotebook {
  readonly changed = new Signal<this, void>(this);
  readonly marks: Marks;
  private readonly notice: Notice;
  private adviser: Adviser | null = null;
  /** What the adviser was made for. */
  private basis: unknown[] = [];
  private refresh: Refresh | null = null;
  private isAsking = false;
  private afterEdit = 0;
  private afterRun = 0;
  private updates = 0;
  private hasToldOfFault = false;

  constructor(
    private readonly panel: NotebookPanel,
    private readonly links: Links,
    private readonly preferences: Preferences
  ) {
    this.notice = new Notice(panel.node, position => goTo(panel.content, position - 1));
    this.marks = new Marks(panel.content, {
      run: cell => void this.run({ cell }),
      history: name => void this.showHistory(name),
      goTo: position => goTo(panel.content, position - 1)
    });
    links.changed.connect(() => this.chooseAdviser(), this);
    preferences.changed.connect(() => this.chooseAdviser(), this);
    panel.model?.cells.changed.connect((_, { newValues }) => {
      newValues.forEach(cell => this.follow(cell));
      this.updateSoon();
    }, this);
    [...(panel.model?.cells ?? [])].forEach(cell => this.follow(cell));
    panel.sessionContext.connectionStatusChanged.connect(() => this.updateSoon(), this);
    const release = () => this.setAdviser(null, []);
    const resume = () => this.chooseAdviser();
    window.addEventListener('pagehide', release);
    window.addEventListener('pageshow', resume);
    panel.disposed.connect(() => {
      window.removeEventListener('pagehide', release);
      window.removeEventListener('pageshow', resume);
      Signal.disconnectReceiver(this);
      release();
    });
    void panel.context.ready.then(resume);
  }

  /** Shows the plan, and runs it after a yes. */
  run(goal: Goal): Promise<void> {
    return this.exclusively(adviser => this.offer(adviser, goal));
  }

  showHistory(name: string): Promise<void> {
    return this.exclusively(async adviser => {
      const history = await adviser.ask('history', { name });
      if (!history) {
        this.notice.brief(`No cell has made \`${name}\` in this kernel.`);
      } else if (await showHistory(name, history)) {
        await this.offer(adviser, { name });
      }
    });
  }

  /** The kernel is being interrupted, perhaps between two cells. */
  stop(): void {
    this.refresh?.stop();
  }

  private async exclusively(work: (adviser: Adviser) => Promise<void>): Promise<void> {
    if (this.isAsking) {
      return;
    }
    if (!this.adviser) {
      this.notice.brief(this.kernel ? 'The kernel is not ready yet.' : 'The notebook has no running kernel.');
      return;
    }
    this.isAsking = true;
    try {
      await work(this.adviser);
    } catch (error) {
      this.notice.outcome(messageOf(error));
    } finally {
      this.isAsking = false;
    }
  }

  private async offer(adviser: Adviser, goal: Goal): Promise<void> {
    const plan = await adviser.ask('plan', goal);
    if (!plan.steps.length) {
      this.notice.brief(plan.summary);
      return;
    }
    const title = goal.name ? `Rebuild ${goal.name}` : goal.cell ? 'Run what this needs' : 'Run stale';
    const allowed = await confirmPlan(title, plan);
    const { kernel } = this;
    if (!allowed || !kernel) {
      return;
    }
    if (adviser !== this.adviser) {
      throw new Error('Nothing has run, since the kernel has restarted or changed.');
    }
    const refresh = (this.refresh = new Refresh(this.panel, kernel, adviser, goal, allowed));
    const stop = () => {
      refresh.stop();
      void (refresh.isInCell && kernel.interrupt());
    };
    const ending = await refresh.run(plan.steps.length, text => this.notice.progress(`${text}…`, stop));
    this.refresh = null;
    const { reruns } = refresh;
    const results =
      adviser === this.adviser && reruns.length ? await describeResults(adviser, reruns, refresh.since ?? 0) : null;
    const ran = reruns.length || !ending ? `Ran ${counted(reruns.length, 'cell')}.` : '';
    this.notice.outcome([ending, ran, results?.summary].filter(Boolean).join(' '), results?.html);
  }

  private get kernel(): Kernel.IKernelConnection | null {
    return this.panel.sessionContext.session?.kernel ?? null;
  }

  private chooseAdviser(): void {
    const { panel, kernel } = this;
    if (panel.isDisposed || !panel.context.isReady) {
      return;
    }
    const link = this.links.of(panel);
    const basis = [kernel, link?.state];
    if (basis.some((part, index) => part !== this.basis[index])) {
      const isWatched = () => this.preferences.values.staleMarks;
      if (link?.state === 'ready') {
        this.setAdviser(new JournalAdviser(panel, link, isWatched, answer => this.receive(answer)), basis);
      } else if (kernel && (!link || isPackageProblem(link.state))) {
        this.setAdviser(new StaticAdviser(panel, kernel, () => this.updateSoon()), basis);
      } else {
        this.setAdviser(null, basis);
      }
    }
    void this.update();
  }

  private setAdviser(adviser: Adviser | null, basis: unknown[]): void {
    this.stop();
    this.notice.clear(); // It told of another kernel.
    this.adviser?.dispose();
    this.adviser = adviser;
    this.basis = basis;
    this.show([]);
  }

  private follow(cell: ICellModel): void {
    cell.sharedModel.changed.connect((_, { sourceChange, executionStateChange }) => {
      if (sourceChange) {
        this.updateSoon();
      }
      if (executionStateChange?.newValue === 'running' && !this.refresh) {
        this.notice.outdate();
      }
      if (executionStateChange) {
        this.marks.forget(cell.id);
        this.changed.emit();
        clearTimeout(this.afterRun);
        this.afterRun = window.setTimeout(() => this.updateUnlessRunning(), PAUSE_MS);
      }
    }, this);
  }

  /** While cells are queued, the kernel tells of changes at a pace that does not slow them. */
  private updateUnlessRunning(): void {
    if (this.kernel?.status !== 'busy' || !this.panel.content.widgets.some(isRunning)) {
      void this.update();
    }
  }

  private updateSoon(): void {
    clearTimeout(this.afterEdit);
    this.afterEdit = window.setTimeout(() => void this.update(), PAUSE_MS);
  }

  private async update(): Promise<void> {
    const { adviser } = this;
    if (!this.preferences.values.staleMarks) {
      adviser?.rest();
      this.show([]);
      return;
    }
    const turn = ++this.updates;
    const answer = await adviser?.ask('marks', {}).then(
      result => ({ result }),
      (error: unknown) => ({ error: messageOf(error) })
    );
    if (answer && adviser === this.adviser && turn === this.updates) {
      this.receive(answer);
    }
  }

  private receive(answer: Answer<Mark[]>): void {
    this.show('result' in answer ? answer.result : []);
    if ('error' in answer && !this.hasToldOfFault) {
      this.hasToldOfFault = true;
      this.notice.outcome(`Cells that are out of date cannot be marked. ${answer.error}`);
    }
  }

  private show(marks: Mark[]): void {
    this.marks.set(this.preferences.values.staleMarks ? marks : []);
    this.changed.emit();
  }
}

function isRunning(cell: Cell): boolean {
  return cell instanceof CodeCell && cell.model.executionState === 'running';
}
