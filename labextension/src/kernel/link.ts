/** The link to jupyter_wes inside one kernel. `jupyter_wes/kernel/link.py` is its other end. */
import type { NotebookPanel } from '@jupyterlab/notebook';
import { KernelMessage, type Kernel } from '@jupyterlab/services';
import { UUID, type JSONObject } from '@lumino/coreutils';
import { Signal } from '@lumino/signaling';
import type { ChatMessage, ControlData } from '../chat/protocol';
import { snapshotAbove } from '../content';
import { PAGE_ID, type Editor } from '../editor';
import { inPieces } from '../editor/parcels';
import type { PushedMarks, StaleReply, StaleRequest } from '../stale/protocol';
import { attach, hadSubshell, isPackageProblem, lastSupport, type PackageProblem, type Support } from './attach';
import { FROM_KERNEL, QUIET, TO_KERNEL } from './protocol';
import type { ActReply, FromKernel, KernelRequest, NotebookRequest, OpenedChat, OpenReply } from './protocol';
import type { ToKernel, WidgetMessage } from './protocol';

const OTHER_TAB_DELAY_MS = 700;
const RETRY_MS = 250;

/** What a turn under way needs, and the marks. Without subshells, all else waits for the running cell. */
const URGENT = ['desk', 'notebook', 'act', 'decide', 'stop', 'interrupt', 'stale'];

type Reply = OpenReply | ActReply | StaleReply;
type LinkState = 'connecting' | 'ready' | 'closed' | PackageProblem;

export class KernelLink {
  state: LinkState;
  /** Why the state is `broken`. */
  loadError = '';
  readonly stateChanged = new Signal<this, void>(this);
  readonly widgetMessage = new Signal<this, WidgetMessage>(this);
  readonly marksChanged = new Signal<this, PushedMarks>(this);
  /** Messages may have been lost while the websocket was down. */
  readonly reconnected = new Signal<this, void>(this);
  private support: Support | null;
  private subshell: string | null = null;
  private attempt = 0;
  private readonly awaitingReply = new Map<string, (reply: Reply) => void>();
  /** Answers that wait for the subshell: a %wes cell can run before it exists. */
  private readonly unsent: ToKernel[] = [];

  constructor(
    readonly kernel: Kernel.IKernelConnection,
    private readonly editor: Editor,
    private readonly notebookPath: () => string,
    private readonly panel: NotebookPanel | null = null
  ) {
    this.support = lastSupport.get(kernel);
    // Until it is known better: the helper kernel need not wait for this one's cell or restart.
    this.state = isPackageProblem(this.support) ? this.support : 'connecting';
    kernel.iopubMessage.connect((_, message) => this.onMessage(message), this);
    kernel.statusChanged.connect((_, status) => {
      if (status === 'restarting' || status === 'autorestarting') {
        this.setState(isPackageProblem(this.state) ? this.state : 'connecting');
        // Just after the connection has cleared its queue, and so ahead of "Restart and Run All".
        queueMicrotask(() => void this.connect(false));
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
    return this.support === 'control' || this.support === 'queue';
  }

  /** `path` is a notebook, or a folder where there is none. `previous` is its name before a rename. */
  async open(path: string, previous: string | null): Promise<OpenedChat> {
    const reply = await this.request<OpenReply>({ type: 'open', path, previous });
    if ('error' in reply) {
      throw new Error(reply.error);
    }
    return reply;
  }

  /** For a button in a cell's output. */
  act(fields: ControlData): Promise<ActReply> {
    return this.request<ActReply>({ type: 'act', path: this.notebookPath(), fields });
  }

  /** A restart or a lost connection would leave it unanswered for good, so those end it. */
  askAboutCells(question: StaleRequest): Promise<StaleReply> {
    const request = UUID.uuid4();
    const receiver = {};
    return new Promise<StaleReply>(resolve => {
      this.awaitingReply.set(request, reply => resolve(reply as StaleReply));
      this.stateChanged.connect(() => resolve({ error: 'The kernel has restarted or gone.' }), receiver);
      this.reconnected.connect(() => resolve({ lacks_cells: true }), receiver);
      const pieces = inPieces(question);
      pieces.forEach((text, index) => this.send({ type: 'stale', request, text, index, pieces: pieces.length }));
    }).finally(() => {
      this.awaitingReply.delete(request);
      Signal.disconnectReceiver(receiver);
    });
  }

  send(data: ToKernel): void {
    const kind = data.type === 'widget' ? data.content.action : data.type;
    const onControl = this.support === 'control' && URGENT.includes(kind);
    // JupyterLab's types know of no comm message on the control channel.
    const message = KernelMessage.createMessage<KernelMessage.ICommMsgMsg<'shell'>>({
      msgType: 'comm_msg',
      channel: (onControl ? 'control' : 'shell') as 'shell',
      session: this.kernel.clientId,
      subshellId: this.subshell,
      metadata: QUIET,
      content: { comm_id: TO_KERNEL, data: { ...data, page: PAGE_ID } as JSONObject }
    });
    const future = onControl
      ? this.kernel.sendControlMessage(message as unknown as KernelMessage.IControlMessage)
      : this.kernel.sendShellMessage(message);
    future.done.catch(() => undefined);
    future.dispose();
  }

  private request<Expected extends Reply>(data: KernelRequest): Promise<Expected> {
    const request = UUID.uuid4();
    return new Promise(resolve => {
      this.awaitingReply.set(request, reply => resolve(reply as Expected));
      this.send({ ...data, request });
    });
  }

  private async connect(mayHaveSubshell: boolean): Promise<void> {
    const attempt = ++this.attempt;
    const isLatest = () => attempt === this.attempt;
    try {
      const { support, subshell, loadError } = await attach(this.kernel, this.notebookPath, mayHaveSubshell);
      if (!isLatest()) {
        return;
      }
      lastSupport.set(this.kernel, support);
      this.support = support;
      this.subshell = subshell ?? null;
      this.loadError = loadError ?? '';
      this.setState(isPackageProblem(support) ? support : 'ready');
      const answers = this.unsent.splice(0);
      if (this.state === 'ready') {
        answers.forEach(answer => this.send(answer));
      }
    } catch {
      // A restart cancels what is in flight; unless another attempt has begun, begin one.
      if (isLatest() && !this.kernel.isDisposed) {
        setTimeout(() => isLatest() && void this.connect(false), RETRY_MS);
      }
    }
  }

  private onMessage(message: KernelMessage.IIOPubMessage): void {
    if (!KernelMessage.isCommMsgMsg(message)) {
      return;
    }
    const { comm_id, data } = message.content;
    if (comm_id === FROM_KERNEL) {
      this.receive(data as unknown as FromKernel);
    } else if (data.method === 'custom') {
      this.widgetMessage.emit({ modelId: comm_id, content: data.content as unknown as ChatMessage });
    }
  }

  private receive(message: FromKernel): void {
    switch (message.type) {
      case 'opened':
      case 'acted':
      case 'assessed':
        this.awaitingReply.get(message.request)?.(message);
        this.awaitingReply.delete(message.request);
        break;
      case 'marks':
        this.marksChanged.emit(message);
        break;
      case 'desk':
        if (this.state === 'ready') {
          const { request } = message;
          void this.editor.answer(message)?.then(answer => this.send({ type: 'desk', request, ...answer }));
        }
        break;
      case 'notebook':
        this.answerWithNotebook(message);
        break;
    }
  }

  private answerWithNotebook({ request, cell_id, session }: NotebookRequest): void {
    const notebook = this.panel && snapshotAbove(this.panel, cell_id);
    if (!notebook) {
      return;
    }
    const answer: ToKernel = { type: 'notebook', request, notebook };
    // The tab that ran the cell goes first.
    if (session === this.kernel.clientId) {
      this.sendWhenReady(answer);
    } else {
      setTimeout(() => this.sendWhenReady(answer), OTHER_TAB_DELAY_MS);
    }
  }

  private sendWhenReady(answer: ToKernel): void {
    if (this.state === 'ready') {
      this.send(answer);
    } else {
      this.unsent.push(answer);
    }
  }

  private setState(state: LinkState): void {
    this.state = state;
    this.stateChanged.emit();
  }
}
