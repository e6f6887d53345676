/** This browser's other tabs on the same server. They have documents open, but mostly no link to the asking kernel. */
import type { ServerConnection } from '@jupyterlab/services';
import { UUID } from '@lumino/coreutils';
import { Signal } from '@lumino/signaling';
import type { Answer, DocumentOperation, ListedDocument, Operation } from '../kernel/protocol';

const LIST_MS = 2500; // A tab that has crashed or been frozen is waited for once.
const ANSWER_MS = 60_000;

/** Without `to`, it is for every tab. A question without an `id` gets no answer. */
interface Message {
  from: string;
  to?: string;
  id?: string;
  question?: Operation;
  answer?: Answer;
  isLeaving?: boolean;
}

export class OtherTabs {
  private readonly channel: BroadcastChannel;
  private readonly received = new Signal<this, Message>(this);
  private readonly knownTabs = new Set<string>();
  private tabByPath = new Map<string, string>();

  constructor(
    server: ServerConnection.ISettings,
    private readonly self: string,
    private readonly serve: (question: Operation) => Promise<Answer>
  ) {
    // A hub's users may share one origin. Without the token, a page of another's server cannot name this channel.
    this.channel = new BroadcastChannel(`jupyter-wes ${server.baseUrl} ${server.token}`);
    this.channel.onmessage = ({ data }: MessageEvent<Message>) => this.receive(data);
    window.addEventListener('pagehide', () => this.post({ isLeaving: true }));
    void this.list(); // So that they know of us, and we of them.
  }

  /** Where several have a document open, one with unsaved text stands for it. */
  async list(): Promise<ListedDocument[]> {
    const answers = await this.gather<ListedDocument[]>({ op: 'list' }, LIST_MS);
    const open = [...answers].flatMap(([tab, answer]) =>
      'result' in answer ? answer.result.map(listed => ({ tab, listed })) : []
    );
    const saved = open.filter(({ listed }) => !listed.unsaved);
    const unsaved = open.filter(({ listed }) => listed.unsaved);
    const unsavedLast = [...saved, ...unsaved];
    this.tabByPath = new Map(unsavedLast.map(({ tab, listed }) => [listed.path, tab]));
    return unsavedLast.filter(({ tab, listed }) => this.tabByPath.get(listed.path) === tab).map(({ listed }) => listed);
  }

  /** Null if none had that document open at the last `list`. */
  ask(question: DocumentOperation): Promise<Answer> | null {
    const tab = this.tabByPath.get(question.path);
    if (!tab) {
      return null;
    }
    const error = `The browser tab with ${question.path} does not answer. See whether it has changed.`;
    return this.gather(question, ANSWER_MS, tab).then(answers => answers.get(tab) ?? { error });
  }

  tell(question: Operation): void {
    this.post({ question });
  }

  /** Each tab's answer, or only that of `to`. A tab that does not answer in time is forgotten. */
  private gather<Result>(question: Operation, timeout: number, to?: string): Promise<Map<string, Answer<Result>>> {
    const id = UUID.uuid4();
    const answers = new Map<string, Answer<Result>>();
    const isAsked = (tab: string) => to === undefined || tab === to;
    const missing = () => [...this.knownTabs].filter(tab => isAsked(tab) && !answers.has(tab));
    return new Promise(resolve => {
      const end = () => {
        clearTimeout(timer);
        this.received.disconnect(collect);
        missing().forEach(tab => this.knownTabs.delete(tab));
        resolve(answers);
      };
      const endIfComplete = () => {
        if (!missing().length) {
          end();
        }
      };
      const collect = (_: unknown, message: Message) => {
        if (message.id === id && message.answer) {
          answers.set(message.from, message.answer as Answer<Result>);
        }
        endIfComplete();
      };
      const timer = setTimeout(end, timeout);
      this.received.connect(collect);
      this.post({ to, id, question });
      endIfComplete();
    });
  }

  private receive(message: Message): void {
    const { from, to = this.self, id, question } = message;
    if (message.isLeaving) {
      this.knownTabs.delete(from);
    } else {
      this.knownTabs.add(from);
    }
    this.received.emit(message);
    if (question && to === this.self) {
      void this.serve(question).then(answer => {
        if (id) {
          this.post({ to: from, id, answer });
        }
      });
    }
  }

  private post(message: Omit<Message, 'from'>): void {
    this.channel.postMessage({ ...message, from: this.self });
  }
}
