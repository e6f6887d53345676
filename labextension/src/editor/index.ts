/** Answers a kernel's questions about open documents. `LabEditor` in `jupyter_wes/kernel/editor.py` asks them. */
import type { JupyterFrontEnd } from '@jupyterlab/application';
import { UUID } from '@lumino/coreutils';
import { keepNewest, messageOf } from '../helpers';
import type { Answer, DocumentOperation, ListedDocument, Operation, Question } from '../kernel/protocol';
import { OpenDocuments } from './documents';
import { Kernels } from './kernels';
import { OtherTabs } from './other-tabs';
import { Parcels } from './parcels';
import { Rooms } from './rooms';
import { Runs } from './runs';

export const PAGE_ID = UUID.uuid4();
const ANSWERS_KEPT = 200;
const DONE_ONCE: Operation['op'][] = ['change', 'start', 'interrupt', 'open', 'restart', 'restarted'];
const NOTIFICATIONS: Operation['op'][] = ['written', 'deleted']; // For every page and tab. Nobody waits for an answer.

export class Editor {
  readonly runs = new Runs();
  readonly kernels: Kernels;
  private readonly documents: OpenDocuments;
  private readonly parcels = new Parcels();
  private readonly tabs: OtherTabs;
  private readonly rooms: Rooms;
  private readonly answers = new Map<string, Promise<Answer>>();

  constructor(app: JupyterFrontEnd) {
    this.documents = new OpenDocuments(app);
    this.kernels = new Kernels(app);
    const serve = (operation: Operation) => toAnswer(this.perform(operation));
    this.tabs = new OtherTabs(app.serviceManager.serverSettings, PAGE_ID, serve);
    this.rooms = new Rooms(app);
  }

  /** A question is repeated until its answer gets through, so what acts is remembered. Null if it is not for us. */
  answer(question: Question): Promise<Answer> | null {
    const { op, request } = question;
    if (NOTIFICATIONS.includes(op)) {
      this.tabs.tell(question);
    }
    const addressee = question.page ?? PAGE_ID;
    if (addressee !== PAGE_ID || question.by === PAGE_ID) {
      return null;
    }
    const answer = this.answers.get(request) ?? this.route(question);
    this.answers.set(request, answer);
    if (DONE_ONCE.includes(op)) {
      keepNewest(this.answers, ANSWERS_KEPT);
    } else {
      void answer.then(() => this.answers.delete(request));
    }
    return answer;
  }

  /** This page also answers for the browser's other tabs, and then for collaborators. */
  private route(operation: Operation): Promise<Answer> {
    if (operation.op === 'list') {
      return toAnswer(this.listAll());
    }
    if (NOTIFICATIONS.includes(operation.op) || this.documents.find(operation.path)) {
      return toAnswer(this.perform(operation));
    }
    const isInRoom = this.rooms.paths().includes(operation.path);
    return this.tabs.ask(operation) ?? toAnswer(isInRoom ? this.performInRoom(operation) : this.perform(operation));
  }

  private async listAll(): Promise<ListedDocument[]> {
    const inTabs = await this.tabs.list();
    // Their files lag by a moment at most, which is no reason to join a room for every search.
    const inRooms = this.rooms.paths().map(path => ({ path, unsaved: false }));
    const all = [...this.documents.list(), ...inTabs, ...inRooms];
    return all.filter((each, index) => all.findIndex(({ path }) => path === each.path) === index);
  }

  /** On this page's own documents. */
  private async perform(operation: Operation): Promise<unknown> {
    const { documents, kernels, parcels, runs } = this;
    switch (operation.op) {
      case 'list':
        return documents.list();
      case 'read':
        return documents.read(documents.at(operation.path), operation.catch_up);
      case 'change':
        return documents.change(documents.at(operation.path), parcels.receive(operation));
      case 'hold':
        return parcels.hold(operation);
      case 'stored':
        return parcels.send(operation.parcel, operation.index, () =>
          documents.stored(documents.at(operation.path), operation.ids)
        );
      case 'written':
        return documents.reloadIfSaved(operation.path);
      case 'deleted':
        return documents.closeIfSaved(operation.path);
      case 'kernel':
        return documents.notebookAt(operation.path).sessionContext.session?.kernel?.id;
      case 'open':
        return kernels.open(documents.notebookAt(operation.path), operation.other);
      case 'restart':
        return kernels.restart(documents.notebookAt(operation.path), operation.ticket);
      case 'restarted':
        return kernels.hasRestarted(operation.ticket);
      case 'start':
        return runs.start(documents.notebookAt(operation.path), operation.id, operation.code, operation.has_wes);
      case 'poll':
        return runs.poll(documents.notebookAt(operation.path), operation.id);
      case 'outputs':
        return runs.outputs(documents.notebookAt(operation.path), operation.id);
      case 'show':
        return runs.show(documents.notebookAt(operation.path), operation.id, operation.outputs);
      case 'interrupt':
        return runs.interrupt(documents.notebookAt(operation.path), operation.id);
    }
  }

  /** On a document that only a collaborator has open. */
  private async performInRoom(operation: DocumentOperation): Promise<unknown> {
    const { documents, parcels, rooms } = this;
    switch (operation.op) {
      case 'read':
        return rooms.visit(operation.path, context => documents.read({ context }, operation.catch_up));
      case 'change':
        return rooms.visit(operation.path, context => documents.change({ context }, parcels.receive(operation)));
      case 'stored':
        return rooms.visit(operation.path, context =>
          Promise.resolve(
            parcels.send(operation.parcel, operation.index, () => documents.stored({ context }, operation.ids))
          )
        );
      case 'outputs':
        return null; // It stands for the saved outputs.
      default:
        return this.perform(operation);
    }
  }
}

async function toAnswer(work: Promise<unknown>): Promise<Answer> {
  try {
    return { result: (await work) ?? null };
  } catch (error) {
    return { error: messageOf(error) };
  }
}
