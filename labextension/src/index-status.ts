/** The status bar's item. Asking for a workspace's status is also what makes the server index it. */
import type { ServerConnection } from '@jupyterlab/services';
import { Poll } from '@lumino/polling';
import { Widget } from '@lumino/widgets';
import { messageOf, requestApi } from './api';

const WHILE_INDEXING_MS = 400;
const WHILE_READY_MS = 3000;

type Status = { workspace: string } & (
  | { state: 'indexing'; done: number; total: number }
  | { state: 'ready'; files: number; symbols: number; skipped: number }
  | { state: 'error' | 'unwatched'; message: string }
);

function describe(status: Status): [text: string, title: string] {
  switch (status.state) {
    case 'indexing':
      return [
        status.total ? `indexing ${Math.floor((100 * status.done) / status.total)}%` : 'indexing',
        status.workspace
      ];
    case 'ready': {
      const skipped = status.skipped ? `; ${status.skipped} skipped (wes index says why)` : '';
      return ['ready', `${status.workspace}: ${status.files} files, ${status.symbols} symbols${skipped}`];
    }
    case 'unwatched':
      return ['indexed when you ask', status.message];
    case 'error':
      return ['not indexed', status.message];
  }
}

export class IndexStatus extends Widget {
  private readonly poll: Poll;

  /** `path` is null while there is nothing to index. */
  constructor(
    private readonly settings: ServerConnection.ISettings,
    private readonly path: () => string | null
  ) {
    super();
    this.addClass('wes-index-status');
    this.poll = new Poll({ factory: () => this.look(), frequency: { interval: WHILE_READY_MS, backoff: false } });
  }

  refresh(): void {
    void this.poll.refresh();
  }

  private async look(): Promise<void> {
    const path = this.path();
    let [text, title] = ['', ''];
    if (path !== null) {
      try {
        // Polling must not keep an idle server from being culled.
        const query = `status?path=${encodeURIComponent(path)}&no_track_activity=1`;
        [text, title] = describe(await requestApi<Status>(this.settings, query));
      } catch (error) {
        [text, title] = ['not indexed', messageOf(error)];
      }
    }
    if (path === this.path()) {
      this.node.textContent = text && `Wes: ${text}`;
      this.node.title = title;
      const interval = text.startsWith('indexing') ? WHILE_INDEXING_MS : WHILE_READY_MS;
      this.poll.frequency = { ...this.poll.frequency, interval };
    }
  }
}
