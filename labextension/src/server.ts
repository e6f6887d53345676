/** Requests to the server extension (`jupyter_wes/server/extension.py`), and the status of the index that it keeps. */
import { URLExt } from '@jupyterlab/coreutils';
import { ServerConnection } from '@jupyterlab/services';
import { Poll } from '@lumino/polling';
import { Widget } from '@lumino/widgets';
import { messageOf } from './helpers';

const WHILE_INDEXING_MS = 400;
const WHILE_READY_MS = 3000;

type Status = { workspace: string } & (
  | { state: 'indexing'; done: number; total: number }
  | { state: 'ready'; files: number; symbols: number; skipped: number }
  | { state: 'error' | 'unwatched'; message: string }
);

type Label = [text: string, title: string];

export async function requestApi<T>(
  settings: ServerConnection.ISettings,
  route: string,
  method: 'GET' | 'POST' | 'PUT' = 'GET',
  body?: object
): Promise<T> {
  const url = `${URLExt.join(settings.baseUrl, 'wes/api')}/${route}`;
  const response = await ServerConnection.makeRequest(url, { method, body: body && JSON.stringify(body) }, settings);
  if (response.status === 404 && !response.headers.get('content-type')?.includes('json')) {
    throw new Error('The Wes server extension is off. `wes doctor` says how to turn it on.');
  }
  if (!response.ok) {
    throw await ServerConnection.ResponseError.create(response);
  }
  return (await response.json()) as T;
}

/** The status bar's item. Asking for a workspace's status is also what makes the server index it. */
export class IndexStatus extends Widget {
  private readonly poll: Poll;

  /** `path` is null while there is nothing to index. */
  constructor(
    private readonly settings: ServerConnection.ISettings,
    private readonly path: () => string | null
  ) {
    super();
    this.addClass('wes-index-status');
    this.poll = new Poll({ factory: () => this.check(), frequency: { interval: WHILE_READY_MS, backoff: false } });
  }

  refresh(): void {
    void this.poll.refresh();
  }

  private async check(): Promise<void> {
    const path = this.path();
    const [text, title] = path === null ? ['', ''] : await this.fetchLabel(path);
    if (path === this.path()) {
      this.node.textContent = text ? `Wes: ${text}` : '';
      this.node.title = title;
      const interval = text.startsWith('indexing') ? WHILE_INDEXING_MS : WHILE_READY_MS;
      this.poll.frequency = { ...this.poll.frequency, interval };
    }
  }

  private async fetchLabel(path: string): Promise<Label> {
    // Polling must not keep an idle server from being culled.
    const route = `status?path=${encodeURIComponent(path)}&no_track_activity=1`;
    try {
      return labelOf(await requestApi<Status>(this.settings, route));
    } catch (error) {
      return ['not indexed', messageOf(error)];
    }
  }
}

function labelOf(status: Status): Label {
  switch (status.state) {
    case 'indexing': {
      const progress = status.total ? ` ${Math.floor((100 * status.done) / status.total)}%` : '';
      return [`indexing${progress}`, status.workspace];
    }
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
