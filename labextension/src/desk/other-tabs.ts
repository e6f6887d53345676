/** This browser's other tabs on the same server. They have documents open, but mostly no link to the asking kernel. */
import type { ServerConnection } from '@jupyterlab/services';
import { UUID, type JSONObject } from '@lumino/coreutils';
import type { Listed } from './documents';
import type { Question } from './index';

const ROLL_CALL_MS = 2500; // A tab that has crashed or been frozen is waited for once.
const ANSWER_MS = 60_000;

interface Message {
  from: string;
  to?: string;
  id?: string;
  question?: Partial<Question>;
  answer?: JSONObject;
  isLeaving?: boolean;
}

export class OtherTabs {
  private readonly channel: BroadcastChannel;
  private readonly known = new Set<string>();
  private holders = new Map<string, string>();
  private readonly listeners = new Set<(message: Message) => void>();

  constructor(
    server: ServerConnection.ISettings,
    private readonly self: string,
    private readonly serve: (question: Question) => Promise<JSONObject>
  ) {
    // A hub's users may share one origin. Without the token, a page of another's server cannot name this channel.
    this.channel = new BroadcastChannel(`jupyter-wes ${server.baseUrl} ${server.token}`);
    this.channel.onmessage = ({ data }: MessageEvent<Message>) => this.hear(data);
    window.addEventListener('pagehide', () => this.post({ isLeaving: true }));
    void this.list(); // So that they know of us, and we of them.
  }

  /** Where several have a document open, one with unsaved text stands for it. */
  async list(): Promise<Listed[]> {
    const answers = await this.gather({ op: 'list' }, undefined, ROLL_CALL_MS);
    const held = [...answers]
      .flatMap(([tab, { result }]) => ((result ?? []) as Listed[]).map(listed => ({ tab, listed })))
      .sort((a, b) => Number(a.listed.unsaved) - Number(b.listed.unsaved));
    this.holders = new Map(held.map(({ tab, listed }) => [listed.path, tab]));
    return held.filter(({ tab, listed }) => this.holders.get(listed.path) === tab).map(({ listed }) => listed);
  }

  /** Null if none had that document open at the last roll call. */
  ask(question: Question): Promise<JSONObject> | null {
    const tab = this.holders.get(question.path);
    const silence = { error: `The browser tab with ${question.path} does not answer. See whether it has changed.` };
    return tab ? this.gather(question, tab, ANSWER_MS).then(answers => answers.get(tab) ?? silence) : null;
  }

  tell(question: Question): void {
    this.post({ question });
  }

  private gather(question: Partial<Question>, to: string | undefined, most: number): Promise<Map<string, JSONObject>> {
    const [id, answers] = [UUID.uuid4(), new Map<string, JSONObject>()];
    const missing = () => [...this.known].filter(tab => (to ?? tab) === tab && !answers.has(tab));
    return new Promise(resolve => {
      const end = () => {
        clearTimeout(timer);
        this.listeners.delete(listen);
        missing().forEach(tab => this.known.delete(tab));
        resolve(answers);
      };
      const listen = (message?: Message) => {
        if (message?.id === id && message.answer) {
          answers.set(message.from, message.answer);
        }
        if (!missing().length) {
          end();
        }
      };
      const timer = setTimeout(end, most);
      this.listeners.add(listen);
      this.post({ to, id, question });
      listen();
    });
  }

  private hear(message: Message): void {
    const { from, to, id, question } = message;
    this.known[message.isLeaving ? 'delete' : 'add'](from);
    this.listeners.forEach(listen => listen(message));
    if (question && (to ?? this.self) === this.self) {
      void this.serve(question as Question).then(answer => id && this.post({ to: from, id, answer }));
    }
  }

  private post(message: Omit<Message, 'from'>): void {
    this.channel.postMessage({ ...message, from: this.self });
  }
}
