/** Documents that are shared through jupyter-collaboration, where the server keeps a "room" for each. */
import type { JupyterFrontEnd } from '@jupyterlab/application';
import { Context, type DocumentRegistry } from '@jupyterlab/docregistry';
import type { Contents } from '@jupyterlab/services';
import { isNotebookPath, normalized, notebookIn, textIn } from '../content';
import { sleep } from '../helpers';

const ROOM_PROVIDER = 'rtc';
const JOIN_MS = 20_000;
const CATCH_UP_PAUSES_MS = [50, 200, 600];
const SAVE_PAUSES_MS = [50, 100, 200, 400, 800, 1600, 3200, 6400];
const REPLY_MS = 10_000; // A dropped websocket never replies.
const SAVE_MS = 25_000;

export interface Awareness {
  clientID: number;
  getStates(): Map<number, { documents?: string[] }>;
}

/**
 * Documents that only a collaborator has open.
 *
 * A room that finds its file changed drops what was typed since its last save. So we join it for a moment instead.
 */
export class Rooms {
  private awareness: Awareness | null = null;
  private lastVisit: Promise<unknown> = Promise.resolve();

  constructor(private readonly app: JupyterFrontEnd) {
    void this.findAwareness();
  }

  /** Of the documents that the others have open. */
  paths(): string[] {
    const { awareness } = this;
    if (!awareness) {
      return [];
    }
    const others = [...awareness.getStates()].filter(([client]) => client !== awareness.clientID);
    return others.flatMap(([, state]) => state.documents ?? []);
  }

  /** One at a time: a page has a single connection for each path. */
  visit<T>(path: string, use: (context: DocumentRegistry.Context) => Promise<T>): Promise<T> {
    const visit = this.lastVisit.then(async () => {
      const context = new Context({
        manager: this.app.serviceManager,
        factory: this.app.docRegistry.getModelFactory(isNotebookPath(path) ? 'notebook' : 'text')!,
        path,
        contentProviderId: ROOM_PROVIDER,
        kernelPreference: { shouldStart: false, canStart: false, shouldReuse: false }
      });
      try {
        await Promise.race([context.initialize(false), sleep(JOIN_MS)]);
        if (!context.isReady) {
          throw new Error(`A collaborator has ${path} open, and its shared copy does not load. Nothing was done.`);
        }
        return await use(context);
      } finally {
        context.dispose();
      }
    });
    this.lastVisit = visit.catch(() => undefined);
    return visit;
  }

  private async findAwareness(): Promise<void> {
    try {
      await this.app.started;
      const { IGlobalAwareness } = await import('@jupyter/collaborative-drive');
      this.awareness = await this.app.resolveOptionalService(IGlobalAwareness);
    } catch {
      // The package is not bundled: it loads only where jupyter-collaboration shares it.
    }
  }
}

/**
 * The file behind a collaborative document, which the server loads and saves.
 *
 * The server reports success for a save that has overtaken the edit, was cancelled or has failed, and for one that made
 * it reload the file instead. So only the file is believed. `context.save()` would also raise dialogs about all that.
 */
export class RoomFile {
  private readonly kind: Pick<Contents.IModel, 'type' | 'format'>;

  constructor(
    private readonly contents: Contents.IManager,
    private readonly context: DocumentRegistry.Context
  ) {
    this.kind = notebookIn(context) ? { type: 'notebook', format: 'json' } : { type: 'file', format: 'text' };
  }

  /** The text or the cells, in a form that only serves comparing. */
  live(): string {
    const notebook = notebookIn(this.context);
    return notebook ? joined(notebook.cells.map(cell => cell.getSource())) : textIn(this.context);
  }

  /** The room looks at its file only now and then, but always when it is asked to save. */
  async catchUp(): Promise<void> {
    for (const pause of CATCH_UP_PAUSES_MS) {
      if ((await this.stored()) === this.live()) {
        return;
      }
      await this.askToSave(pause);
    }
  }

  /** Returns once the file holds the edit that was just made to `before`. Others may type meanwhile. */
  async save(before: string): Promise<void> {
    const after = this.live();
    const deadline = Date.now() + SAVE_MS;
    for (const pause of SAVE_PAUSES_MS) {
      await this.askToSave(pause);
      if (holdsEdit(await this.stored(), before, after)) {
        return;
      }
      if (!holdsEdit(this.live(), before, after)) {
        throw new Error('a collaborator or another program changed it at that moment. Read it again.');
      }
      if (Date.now() > deadline) {
        break;
      }
    }
    throw new Error('the server has not written it. Its log may say why.');
  }

  private async stored(): Promise<string> {
    const file = await this.contents.get(this.context.path, { ...this.kind, content: true });
    const content = file.content as string | { cells: { source: string | string[] }[] };
    return typeof content === 'string'
      ? normalized(content)
      : joined(content.cells.map(cell => [cell.source].flat().join('')));
  }

  private async askToSave(pause: number): Promise<void> {
    const asked = this.contents.save(this.context.path, { ...this.kind, contentProviderId: ROOM_PROVIDER });
    await Promise.race([asked.catch(() => undefined), sleep(REPLY_MS)]);
    await sleep(pause);
  }
}

function joined(sources: string[]): string {
  return sources.map(source => `\0\n${normalized(source)}\n`).join('');
}

/** Whether `text` has gained the lines that the edit added, and lost those that it removed. */
function holdsEdit(text: string, before: string, after: string): boolean {
  if (text === after || text === before || before === after) {
    return text === after;
  }
  const onlyReorders = [...countChanges(lines, before, after).values()].every(change => change === 0);
  const pieces = onlyReorders ? pairsOfLines : lines;
  const found = countChanges(pieces, before, text);
  const expected = [...countChanges(pieces, before, after)].filter(([, change]) => change !== 0);
  return expected.every(([piece, change]) => Math.sign(found.get(piece) ?? 0) === Math.sign(change));
}

/** How many of each piece `after` has gained, or lost if the number is negative. */
function countChanges(pieces: (text: string) => string[], before: string, after: string): Map<string, number> {
  const counts = new Map<string, number>();
  pieces(before).forEach(piece => counts.set(piece, (counts.get(piece) ?? 0) - 1));
  pieces(after).forEach(piece => counts.set(piece, (counts.get(piece) ?? 0) + 1));
  return counts;
}

function lines(text: string): string[] {
  return text.split('\n');
}

function pairsOfLines(text: string): string[] {
  return lines(text).map((line, index, all) => `${all[index - 1] ?? ''}\n${line}`);
}
