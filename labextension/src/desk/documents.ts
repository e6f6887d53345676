/** The notebooks and text files that this page has open. */
import type { JupyterFrontEnd } from '@jupyterlab/application';
import { DocumentWidget, type DocumentRegistry } from '@jupyterlab/docregistry';
import { NotebookPanel } from '@jupyterlab/notebook';
import type { JSONObject } from '@lumino/coreutils';
import { snapshot } from '../notebook';
import { RoomFile } from './room-file';
import { isNotebookPath, notebookIn, textIn } from './text';

const MAX_CHARACTERS = 5_000_000; // A larger answer would close the websocket.

export type Listed = { path: string; unsaved: boolean };

/** A collaborator's document has no widget here. */
export interface Open {
  context: DocumentRegistry.Context;
}

export class OpenDocuments {
  private readonly compared = new WeakSet<DocumentRegistry.Context>();

  constructor(private readonly app: JupyterFrontEnd) {}

  list(): Listed[] {
    return this.all().map(({ context }) => ({
      path: context.localPath,
      // With collaboration, the file always lags a little behind.
      unsaved: context.model.dirty || (context.model.collaborative ?? false)
    }));
  }

  find(path: string): DocumentWidget | undefined {
    return this.all().find(widget => widget.context.localPath === path);
  }

  at(path: string): DocumentWidget {
    const found = this.find(path);
    if (!found) {
      throw new Error(`${path} is no longer open. Try again.`);
    }
    return found;
  }

  notebookAt(path: string): NotebookPanel {
    const widget = this.at(path);
    if (!(widget instanceof NotebookPanel)) {
      throw new Error(`${path} is not a notebook.`);
    }
    return widget;
  }

  /** To catch up is to load what another program has written, which a save would overwrite. */
  async read(open: Open, catchUp: boolean): Promise<JSONObject> {
    const { context } = open;
    if (catchUp && context.model.collaborative) {
      await this.catchUpRoom(context);
    } else if (catchUp && (await this.isBehind(context))) {
      if (context.model.dirty) {
        return { has_diverged: true };
      }
      await context.revert();
    }
    const read = contentOf(open);
    if (new Blob([JSON.stringify(read)]).size > MAX_CHARACTERS) {
      throw new Error(`${context.localPath} has over 5 MB of text, which is too much to edit while it is open.`);
    }
    return read;
  }

  /** A room reloads its file by itself. */
  async reloadIfSaved(path: string): Promise<void> {
    const context = this.find(path)?.context;
    if (context && !context.model.collaborative && (await this.isBehind(context)) && !context.model.dirty) {
      await context.revert();
    }
  }

  closeIfSaved(path: string): void {
    this.all()
      .filter(({ context }) => context.localPath === path && !context.model.dirty)
      .forEach(widget => widget.close());
  }

  private all(): DocumentWidget[] {
    return [...this.app.shell.widgets('main')]
      .filter(widget => widget instanceof DocumentWidget)
      .map(widget => widget as DocumentWidget)
      .filter(widget => {
        const { context } = widget;
        const isText = context.contentsModel?.format !== 'base64' && 'getSource' in context.model.sharedModel;
        return context.isReady && (isNotebookPath(context.path) ? widget instanceof NotebookPanel : isText);
      });
  }

  /** A context takes the file's hash when it opens, even if its room is older and holds other text. */
  private async catchUpRoom(context: DocumentRegistry.Context): Promise<void> {
    const isDoubtful = !this.compared.has(context) && !context.model.dirty;
    if (isDoubtful || (await this.isBehind(context))) {
      await new RoomFile(this.app.serviceManager.contents, context).catchUp();
      this.compared.add(context);
    }
  }

  private async isBehind(context: DocumentRegistry.Context): Promise<boolean> {
    const known = context.contentsModel;
    if (!known) {
      return false;
    }
    const now = await this.app.serviceManager.contents.get(context.path, { content: false, hash: true });
    return now.hash && known.hash ? now.hash !== known.hash : now.last_modified !== known.last_modified;
  }
}

function contentOf(open: Open): JSONObject {
  if (open instanceof NotebookPanel) {
    return { notebook: snapshot(open) };
  }
  const notebook = notebookIn(open.context);
  if (!notebook) {
    return { text: textIn(open.context) };
  }
  const cells = notebook.cells.map(cell => ({ id: cell.getId(), cell_type: cell.cell_type, source: cell.getSource() }));
  return { notebook: { cells, metadata: { language_info: { name: open.context.model.defaultKernelLanguage } } } };
}
