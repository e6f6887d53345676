/** The link to jupyter_wes inside one kernel. `jupyter_wes/kernel/link.py` is its other end. */
import type { NotebookPanel } from '@jupyterlab/notebook';
import { Kernel, KernelMessage } from '@jupyterlab/services';
import { UUID, type JSONObject } from '@lumino/coreutils';
import { Signal } from '@lumino/signaling';
import { attach, isLack, type Attached, type Lack, type Way } from './attach';
import { PAGE, type Desk, type Question } from './desk';
import { KernelMemory } from './kernel-memory';
import { keepInCell, snapshotAbove } from './notebook';
import { createSubshell, findSubshell, hadSubshell, QUIET } from './subshell';

const ONLOOKER_MS = 700;
const TO_KERNEL = 'jupyter-wes-to-kernel';
const FROM_KERNEL = 'jupyter-wes-from-kernel';

/** What a turn under way needs. Without subshells, all else waits for the running cell. */
const URGENT = ['desk', 'notebook', 'act', 'decide', 'stop', 'interrupt'];
const lastFound = new KernelMemory<Way | Lack>('jupyter-wes:kernels');

export type LinkState = 'connecting' | 'ready' | 'closed' | Lack;

export interface OpenedChat {
  model_id: string;
  state: JSONObject;
  root_from_folder: string;
  is_running?: boolean;
  is_busy_elsewhere?: boolean;
  install_command?: string;
}

export class KernelLink {
  state: LinkState;
  /** Why it is broken. */
  fault = '';
  readonly stateChanged = new Signal<this, void>(this);
  readonly widgetMessage = new Signal<this, { modelId: string; content: unknown }>(this);
  /** Messages may have been lost while the websocket was down. */
  readonly reconnected = new Signal<this, void>(this);
  private found: Way | Lack | null;
  private subshell: string | null = null;
  private attempt = 0;
  private readonly waiting = new Map<string, (reply: JSONObject) => void>();

  constructor(
    readonly kernel: Kernel.IKernelConnection,
    private readonly desk: Desk,
    private readonly notebookPath: () => string,
    private readonly panel: NotebookPanel | null = null
  ) {
    this.found = lastFound.get(kernel);
    // Until it is known better: the helper kernel need not wait for this one's cell or restart.
    this.state = isLack(this.found) ? this.found : 'connecting';
    kernel.iopubMessage.connect(this.onMessage, this);
    kernel.statusChanged.connect((_, status) => {
      if (status === 'restarting' || status === 'autorestarting') {
        this.setState(isLack(this.state) ? this.state : 'connecting');
        // Just after the connection has cleared its queue, and so ahead of "Restart and Run All".
        void Promise.resolve().then(() => this.connect(false));
      }
    }, this);
    kernel.connectionStatusChanged.connect((_, status) => {
      if (status === 'connected' && this.state === 'ready') {
        this.reconnected.emit();
      }
    }, this);
    kernel.disposed.connect(() => {
      this.attempt++;
      this.setState('closed');
    }, this);
    void this.connect(hadSubshell(kernel));
  }

  /** Whether a question waits for the running cell. */
  get waitsForCells(): boolean {
    return this.found === 'control' || this.found === 'queue';
  }

  /** `path` is a notebook, or a folder where there is none. `previous` is its name before a rename. */
  async open(path: string, previous: string | null): Promise<OpenedChat> {
    const reply = await this.request({ type: 'open', path, previous });
    if (reply.error) {
      throw new Error(reply.error as string);
    }
    return reply as unknown as OpenedChat;
  }

  /** For a button in a cell's output. */
  act(fields: Record<string, string | undefined>): Promise<{ error?: string; outcome?: string }> {
    return this.request({ type: 'act', path: this.notebookPath(), fields: fields as JSONObject });
  }

  private request(data: JSONObject): Promise<JSONObject> {
    const request = UUID.uuid4();
    return new Promise(resolve => {
      this.waiting.set(request, resolve);
      this.send({ ...data, request });
    });
  }

  send(data: JSONObject): void {
    const kind = data.type === 'widget' ? (data.content as JSONObject).action : data.type;
    const isUrgent = this.found === 'control' && URGENT.includes(kind as string);
    const message = KernelMessage.createMessage<KernelMessage.ICommMsgMsg<'shell'>>({
      msgType: 'comm_msg',
      channel: (isUrgent ? 'control' : 'shell') as 'shell',
      session: this.kernel.clientId,
      subshellId: this.subshell,
      metadata: QUIET,
      content: { comm_id: TO_KERNEL, data: { ...data, page: PAGE } }
    });
    const future = isUrgent
      ? this.kernel.sendControlMessage(message as unknown as KernelMessage.IControlMessage)
      : this.kernel.sendShellMessage(message);
    future.done.catch(() => undefined);
    future.dispose();
  }

  private async connect(mayBeAttached: boolean): Promise<void> {
    const attempt = ++this.attempt;
    try {
      let subshell = mayBeAttached ? await findSubshell(this.kernel) : null;
      const { found, fault }: Attached = subshell
        ? { found: 'subshell' }
        : await attach(this.kernel, this.notebookPath());
      subshell ??= found === 'subshell' ? await createSubshell(this.kernel) : null;
      if (attempt === this.attempt) {
        lastFound.set(this.kernel, found);
        [this.subshell, this.found, this.fault] = [subshell, found, fault ?? ''];
        this.setState(isLack(found) ? found : 'ready');
        this.held.splice(0).forEach(answer => this.state === 'ready' && answer());
      }
    } catch {
      // A restart cancels what is in flight; unless another attempt has begun, begin one.
      if (attempt === this.attempt && !this.kernel.isDisposed) {
        setTimeout(() => attempt === this.attempt && void this.connect(false), 250);
      }
    }
  }

  /** Answers that wait for the subshell: a %wes cell can run before it exists. */
  private readonly held: (() => void)[] = [];

  private readonly onMessage = (_: unknown, message: KernelMessage.IIOPubMessage): void => {
    if (!KernelMessage.isCommMsgMsg(message)) {
      return;
    }
    const { comm_id, data } = message.content;
    const request = data.request as string;
    if (comm_id !== FROM_KERNEL) {
      if (data.method === 'custom') {
        this.widgetMessage.emit({ modelId: comm_id, content: data.content });
      }
    } else if (data.type === 'opened' || data.type === 'acted') {
      this.waiting.get(request)?.(data);
      this.waiting.delete(request);
    } else if (data.type === 'desk' && this.state === 'ready') {
      void this.desk.answer(data as unknown as Question)?.then(reply => this.send({ type: 'desk', request, ...reply }));
    } else if (data.type === 'keep' && this.panel && this.state !== 'mismatched') {
      keepInCell(this.panel, data.cell_id as string, data.value);
    } else if (data.type === 'notebook') {
      const notebook = this.panel && snapshotAbove(this.panel, data.cell_id as string);
      const answer = () => this.send({ type: 'notebook', request, notebook });
      // The tab that ran the cell goes first.
      const delay = data.session === this.kernel.clientId ? 0 : ONLOOKER_MS;
      const whenReady = () => void (this.state === 'ready' ? answer() : this.held.push(answer));
      if (notebook) {
        void (delay ? setTimeout(whenReady, delay) : whenReady());
      }
    }
  };

  private setState(state: LinkState): void {
    this.state = state;
    this.stateChanged.emit();
  }
}
