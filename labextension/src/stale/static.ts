/**
 * For a kernel that keeps no journal, such as R's. The page notes which code each cell ran, and the server reads it.
 *
 * The notes are in local storage, so that a reloaded page and other tabs have them. They go with their kernel.
 */
import type { NotebookPanel } from '@jupyterlab/notebook';
import { KernelMessage, type Kernel } from '@jupyterlab/services';
import { Signal } from '@lumino/signaling';
import { languageOf } from '../content';
import { requestApi } from '../server';
import type { Adviser, Questions } from './protocol';

const PREFIX = 'jupyter-wes:cells-run:';
const EARLIER_RUNS_KEPT = 200; // Besides each cell's last.

interface NotedRun {
  number: number;
  cell_id: string;
  code: string;
  has_failed: boolean;
  seconds: number;
  /** The kernel's execution count. */
  count: number;
}

export class StaticAdviser implements Adviser {
  private readonly notes: RunNotes;

  constructor(
    private readonly panel: NotebookPanel,
    private readonly kernel: Kernel.IKernelConnection,
    onChange: () => void
  ) {
    this.notes = RunNotes.of(kernel);
    this.notes.changed.connect(onChange, this);
  }

  async ask<Ask extends keyof Questions>(ask: Ask, fields: Questions[Ask][0]): Promise<Questions[Ask][1]> {
    const { runs } = this.notes;
    if (ask === 'marks' && !runs.length) {
      return [];
    }
    const cells = [...(this.panel.model?.cells ?? [])].flatMap((cell, index) =>
      cell.type === 'code' ? [{ position: index + 1, id: cell.id, code: cell.sharedModel.getSource() }] : []
    );
    const body = { language: languageOf(this.panel), cells, runs, question: { ask, ...fields } };
    return (await requestApi<{ result: Questions[Ask][1] }>(this.kernel.serverSettings, 'stale', 'POST', body)).result;
  }

  rest(): void {
    // It is only ever asked.
  }

  dispose(): void {
    Signal.disconnectReceiver(this);
  }
}

export class RunNotes {
  private static readonly all = new WeakMap<Kernel.IKernelConnection, RunNotes>();
  readonly changed = new Signal<this, void>(this);
  runs: NotedRun[] = [];
  private readonly key: string;
  /** By the id of the request. */
  private readonly sent = new Map<string, { cell_id: string; code: string; at: number }>();
  private lastEnded = 0;

  static of(kernel: Kernel.IKernelConnection): RunNotes {
    const notes = RunNotes.all.get(kernel) ?? new RunNotes(kernel);
    RunNotes.all.set(kernel, notes);
    return notes;
  }

  /** Drops the notes of this server's other kernels. */
  static keepOnly(baseUrl: string, kernelIds: string[]): void {
    const kept = kernelIds.map(id => PREFIX + baseUrl + id);
    const isGone = (key: string) => key.slice(0, key.lastIndexOf('/') + 1) === PREFIX + baseUrl && !kept.includes(key);
    Object.keys(localStorage)
      .filter(isGone)
      .forEach(key => localStorage.removeItem(key));
  }

  private constructor(kernel: Kernel.IKernelConnection) {
    this.key = PREFIX + kernel.serverSettings.baseUrl + kernel.id;
    const load = () => {
      this.runs = JSON.parse(localStorage.getItem(this.key) ?? '[]') as NotedRun[];
      this.changed.emit();
    };
    const onStorage = ({ key }: StorageEvent) => key === this.key && load();
    window.addEventListener('storage', onStorage);
    kernel.disposed.connect(() => window.removeEventListener('storage', onStorage));
    kernel.anyMessage.connect((_, { msg }) => this.hear(msg));
    kernel.statusChanged.connect((_, status) => {
      if (status === 'restarting' || status === 'autorestarting') {
        this.store([]);
      }
    });
    load();
  }

  private hear(message: KernelMessage.IMessage): void {
    const { header, parent_header, metadata } = message;
    if (header.msg_type === 'execute_request' && typeof metadata.cellId === 'string') {
      const { code } = (message as KernelMessage.IExecuteRequestMsg).content;
      this.sent.set(header.msg_id, { cell_id: metadata.cellId, code, at: Date.now() });
    } else if (KernelMessage.isExecuteReplyMsg(message)) {
      const { msg_id } = parent_header as KernelMessage.IHeader;
      const request = this.sent.get(msg_id);
      const { status, execution_count: count } = message.content;
      this.sent.delete(msg_id);
      if (request && (status === 'ok' || status === 'error')) {
        const seconds = (Date.now() - Math.max(request.at, this.lastEnded)) / 1000;
        this.add({
          cell_id: request.cell_id,
          code: request.code,
          has_failed: status !== 'ok',
          seconds,
          count: count ?? 0
        });
      }
      this.lastEnded = Date.now();
    }
  }

  private add(run: Omit<NotedRun, 'number'>): void {
    const last = this.runs.at(-1);
    // A count that has fallen shows a restart that no page saw.
    const earlier = last && run.count && run.count < last.count ? [] : this.runs;
    const runs = [...earlier, { ...run, number: (last?.number ?? 0) + 1 }];
    const latest = new Map(runs.map(each => [each.cell_id, each]));
    this.store(runs.filter((each, at) => at >= runs.length - EARLIER_RUNS_KEPT || latest.get(each.cell_id) === each));
  }

  private store(runs: NotedRun[]): void {
    this.runs = runs;
    try {
      localStorage.setItem(this.key, JSON.stringify(runs));
    } catch {
      localStorage.removeItem(this.key); // It is full. This page still knows, and others should not trust a part.
    }
    this.changed.emit();
  }
}
