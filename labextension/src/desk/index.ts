/** Answers a kernel's questions about open documents. `jupyter_wes/kernel/pages.py` asks them. */
import type { JupyterFrontEnd } from '@jupyterlab/application';
import { UUID, type JSONObject, type JSONValue } from '@lumino/coreutils';
import { messageOf } from '../api';
import { change, type Step } from './changes';
import { OpenDocuments, type Listed, type Open } from './documents';
import { OtherTabs } from './other-tabs';
import { Rooms } from './rooms';
import { Runs } from './runs';

export const PAGE = UUID.uuid4();
const ANSWERS_KEPT = 200;
const DONE_ONCE = ['change', 'start', 'interrupt'];
const NEWS = ['written', 'deleted']; // For everyone, and not answered.

export interface Question {
  op: string;
  request: string;
  page?: string;
  by?: string;
  path: string;
  catch_up?: boolean;
  steps: Step[];
  id: string;
  code: string;
  outputs: JSONObject[];
}

export class Desk {
  private readonly documents: OpenDocuments;
  private readonly tabs: OtherTabs;
  private readonly rooms: Rooms;
  readonly runs = new Runs();
  private readonly answers = new Map<string, Promise<JSONObject>>();

  constructor(private readonly app: JupyterFrontEnd) {
    this.documents = new OpenDocuments(app);
    this.tabs = new OtherTabs(app.serviceManager.serverSettings, PAGE, question => settled(this.carryOut(question)));
    this.rooms = new Rooms(app);
  }

  /** A question is repeated until its answer gets through, so what acts is remembered. Null if it is not for us. */
  answer(question: Question): Promise<JSONObject> | null {
    const { op, request } = question;
    if (NEWS.includes(op)) {
      this.tabs.tell(question);
    }
    if ((question.page ?? PAGE) !== PAGE || question.by === PAGE) {
      return null;
    }
    const answer = this.answers.get(request) ?? this.route(question);
    this.answers.set(request, answer);
    if (DONE_ONCE.includes(op)) {
      [...this.answers.keys()].slice(0, -ANSWERS_KEPT).forEach(old => this.answers.delete(old));
    } else {
      void answer.then(() => this.answers.delete(request));
    }
    return answer;
  }

  /** This page also answers for the browser's other tabs, and then for collaborators. */
  private route(question: Question): Promise<JSONObject> {
    const { op, path } = question;
    if (op === 'list') {
      return settled(this.listAll());
    }
    if (NEWS.includes(op) || this.documents.find(path)) {
      return settled(this.carryOut(question));
    }
    const isInRoom = this.rooms.paths().includes(path);
    return this.tabs.ask(question) ?? settled(isInRoom ? this.carryOutInRoom(question) : this.carryOut(question));
  }

  private async listAll(): Promise<Listed[]> {
    const inTabs = await this.tabs.list();
    // Their files lag by a moment at most, which is no reason to join a room for every search.
    const inRooms = this.rooms.paths().map(path => ({ path, unsaved: false }));
    const all = [...this.documents.list(), ...inTabs, ...inRooms];
    return all.filter((each, index) => all.findIndex(({ path }) => path === each.path) === index);
  }

  private async carryOutInRoom(question: Question): Promise<JSONValue | void> {
    if (question.op === 'read' || question.op === 'change') {
      return this.rooms.visit(question.path, context => this.readOrChange({ context }, question));
    }
    return question.op === 'outputs' ? null : this.carryOut(question); // Null stands for the saved outputs.
  }

  private readOrChange(open: Open, { op, steps, catch_up }: Question): Promise<JSONObject> {
    return op === 'change'
      ? change(this.app.serviceManager.contents, open, steps)
      : this.documents.read(open, catch_up ?? false);
  }

  private async carryOut(question: Question): Promise<JSONValue | void> {
    const { documents, runs } = this;
    const { op, path, id } = question;
    switch (op) {
      case 'list':
        return documents.list();
      case 'read':
      case 'change':
        return this.readOrChange(documents.at(path), question);
      case 'written':
        return documents.reloadIfSaved(path);
      case 'deleted':
        return documents.closeIfSaved(path);
      case 'start':
        return runs.start(documents.notebookAt(path), id, question.code);
      case 'poll':
        return runs.poll(documents.notebookAt(path), id);
      case 'outputs':
        return runs.outputs(documents.notebookAt(path), id);
      case 'show':
        return runs.show(documents.notebookAt(path), id, question.outputs);
      case 'interrupt':
        return runs.interrupt(documents.notebookAt(path), id);
    }
  }
}

function settled(work: Promise<JSONValue | void>): Promise<JSONObject> {
  return work.then(
    result => ({ result: result ?? null }),
    (error: unknown) => ({ error: messageOf(error) })
  );
}
