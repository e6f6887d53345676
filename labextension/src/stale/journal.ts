/** Asks a kernel that keeps a journal of its runs. `jupyter_wes/kernel/marks.py` is the other end. */
import type { NotebookPanel } from '@jupyterlab/notebook';
import { UUID } from '@lumino/coreutils';
import { Signal } from '@lumino/signaling';
import type { KernelLink } from '../kernel/link';
import type { Answer } from '../kernel/protocol';
import type { Adviser, Mark, Questions, StaleRequest } from './protocol';

export class JournalAdviser implements Adviser {
  /** Each panel has its own, since two tabs may hold different text. */
  private readonly view = UUID.uuid4();
  private sent = { order: '', sources: new Map<string, string>() };

  constructor(
    private readonly panel: NotebookPanel,
    private readonly link: KernelLink,
    private readonly isWatched: () => boolean,
    onMarks: (answer: Answer<Mark[]>) => void
  ) {
    link.marksChanged.connect((_, pushed) => pushed.view === this.view && onMarks(pushed), this);
  }

  async ask<Ask extends keyof Questions>(ask: Ask, fields: Questions[Ask][0]): Promise<Questions[Ask][1]> {
    for (;;) {
      const request = {
        view: this.view,
        question: { ask, ...fields },
        is_watched: this.isWatched(),
        ...this.changes()
      };
      const reply = await this.link.askAboutCells(request);
      if ('error' in reply) {
        throw new Error(reply.error);
      }
      if ('result' in reply) {
        return reply.result as Questions[Ask][1];
      }
      this.forgetSent();
    }
  }

  rest(): void {
    if (this.sent.order && this.link.state === 'ready' && this.link.kernel.status !== 'dead') {
      void this.link.askAboutCells({ view: this.view, question: { ask: 'close' } });
    }
    this.forgetSent();
  }

  dispose(): void {
    Signal.disconnectReceiver(this);
    this.rest();
  }

  private changes(): Pick<StaleRequest, 'order' | 'sources'> {
    const cells = [...(this.panel.model?.cells ?? [])];
    const order = cells.map(cell => (cell.type === 'code' ? cell.id : null));
    const code = cells.filter(cell => cell.type === 'code');
    const before = this.sent;
    this.sent = { order: JSON.stringify(order), sources: new Map(code.map(c => [c.id, c.sharedModel.getSource()])) };
    return {
      order: this.sent.order === before.order ? undefined : order,
      sources: Object.fromEntries([...this.sent.sources].filter(([id, source]) => before.sources.get(id) !== source))
    };
  }

  private forgetSent(): void {
    this.sent = { order: '', sources: new Map() };
  }
}
