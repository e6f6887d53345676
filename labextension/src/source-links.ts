/** Opens the source behind a link, be that in the sidebar or in a cell's output. */
import type { JupyterFrontEnd, JupyterFrontEndPlugin } from '@jupyterlab/application';
import { Notification } from '@jupyterlab/apputils';
import { PathExt } from '@jupyterlab/coreutils';
import { IDocumentManager } from '@jupyterlab/docmanager';
import { DocumentWidget } from '@jupyterlab/docregistry';
import { INotebookTracker } from '@jupyterlab/notebook';
import type { SourcePlace } from './chat/protocol';
import { hasModifier } from './helpers';
import { isNotebook7, openInTab } from './notebook7';
import { reveal } from './selection';

const OUTPUT_LINK = '.jp-OutputArea .wes-turn [data-path]';

/** An output names its workspace in `data-root`, as seen from the notebook's folder. */
export const outputLinksPlugin: JupyterFrontEndPlugin<void> = {
  id: 'jupyter-wes:graph-links',
  description: 'Opens the source behind a name in the output of %wes or of impact().',
  autoStart: true,
  requires: [INotebookTracker, IDocumentManager],
  activate(app, tracker: INotebookTracker, documents: IDocumentManager) {
    function follow(event: Event): void {
      const link = event.target instanceof Element ? event.target.closest<HTMLElement>(OUTPUT_LINK) : null;
      const notebook = link && (tracker.find(panel => panel.node.contains(link)) ?? tracker.currentWidget);
      if (!link || !notebook) {
        return;
      }
      event.preventDefault();
      event.stopPropagation();
      const { path = '', cell, line, cellId } = link.dataset;
      const root = link.closest<HTMLElement>('[data-root]')?.dataset.root ?? '.';
      if (root) {
        const folder = PathExt.join(PathExt.dirname(notebook.context.localPath), root);
        void openSource(app, documents, folder, { path, cell: Number(cell) || null, line: Number(line) || 1, cellId });
      } else {
        Notification.warning(`${path} is in a workspace far from this notebook.`, { autoClose: 5000 });
      }
    }

    function followOnEnter(event: KeyboardEvent): void {
      if (event.key === 'Enter' && !hasModifier(event)) {
        follow(event);
      }
    }

    // While capturing, because the notebook takes Enter for itself.
    window.addEventListener('click', follow, true);
    window.addEventListener('keydown', followOnEnter, true);
  }
};

/** `root` is the workspace's path on the server; it starts with `..` if the server runs inside it. */
export async function openSource(
  app: JupyterFrontEnd,
  documents: IDocumentManager,
  root: string,
  place: SourcePlace
): Promise<void> {
  const path = PathExt.join(root, place.path);
  const exists = () => documents.services.contents.get(path, { content: false }).then(Boolean, () => false);
  if (path.startsWith('../') || !(await exists())) {
    Notification.warning(`${place.path} is not in the folder that Jupyter serves.`, { autoClose: 5000 });
    return;
  }
  if (isNotebook7()) {
    // There, the document manager disposes of whatever it is asked to reveal, even this tab's own document.
    const shown = app.shell.currentWidget;
    if (shown instanceof DocumentWidget && shown.context.localPath === path) {
      await reveal(shown, place);
    } else {
      openInTab(app, path, place);
    }
    return;
  }
  const widget = documents.openOrReveal(path, place.cell === null ? 'Editor' : 'Notebook');
  if (widget) {
    await reveal(widget, place);
  }
}
