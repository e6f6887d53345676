/**
 * Documents that only a collaborator has open, with jupyter-collaboration.
 *
 * A room that finds its file changed drops what was typed since its last save. So we join it for a moment instead.
 */
import type { JupyterFrontEnd } from '@jupyterlab/application';
import { Context, type DocumentRegistry } from '@jupyterlab/docregistry';
import { isNotebookPath } from './text';

export const ROOM_PROVIDER = 'rtc';
const JOIN_MS = 20_000;

export interface Awareness {
  clientID: number;
  getStates(): Map<number, { documents?: string[] }>;
}

export class Rooms {
  private awareness: Awareness | null = null;
  private lastVisit: Promise<unknown> = Promise.resolve();

  constructor(private readonly app: JupyterFrontEnd) {
    // The package is not bundled: it loads only where jupyter-collaboration shares it.
    void app.started
      .then(() => import('@jupyter/collaborative-drive'))
      .then(({ IGlobalAwareness }) => app.resolveOptionalService(IGlobalAwareness))
      .then(
        awareness => (this.awareness = awareness),
        () => undefined
      );
  }

  paths(): string[] {
    const others = [...(this.awareness?.getStates() ?? [])].filter(([client]) => client !== this.awareness?.clientID);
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
        await Promise.race([context.initialize(false), new Promise(resolve => setTimeout(resolve, JOIN_MS))]);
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
}
