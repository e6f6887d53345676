import type { JupyterFrontEndPlugin } from '@jupyterlab/application';
import { Notification } from '@jupyterlab/apputils';
import { PathExt } from '@jupyterlab/coreutils';
import { IDocumentManager } from '@jupyterlab/docmanager';
import { INotebookTracker } from '@jupyterlab/notebook';
import { openSource } from './open-source';

const PLACE = '.jp-OutputArea .wes-turn [data-path]';

/** An output names its workspace in `data-root`, as seen from the notebook's folder. */
const plugin: JupyterFrontEndPlugin<void> = {
  id: 'jupyter-wes:graph-links',
  description: 'Opens the source behind a name in the output of %wes or of impact().',
  autoStart: true,
  requires: [INotebookTracker, IDocumentManager],
  activate(app, tracker: INotebookTracker, documents: IDocumentManager) {
    function follow(event: Event): void {
      const link = event.target instanceof Element ? event.target.closest<HTMLElement>(PLACE) : null;
      const notebook = link && (tracker.find(panel => panel.node.contains(link)) ?? tracker.currentWidget);
      if (!link || !notebook) {
        return;
      }
      event.preventDefault();
      event.stopPropagation();
      const { path = '', cell, line } = link.dataset;
      const root = link.closest<HTMLElement>('[data-root]')?.dataset.root ?? '.';
      if (root) {
        const folder = PathExt.join(PathExt.dirname(notebook.context.localPath), root);
        void openSource(app, documents, folder, { path, cell: Number(cell) || null, line: Number(line) || 1 });
      } else {
        Notification.warning(`${path} is in a workspace far from this notebook.`, { autoClose: 5000 });
      }
    }

    // While capturing, because the notebook takes Enter for itself.
    window.addEventListener('click', follow, true);
    window.addEventListener('keydown', event => event.key === 'Enter' && !hasModifier(event) && follow(event), true);
  }
};

function hasModifier(event: KeyboardEvent): boolean {
  return event.shiftKey || event.ctrlKey || event.metaKey || event.altKey;
}

export default plugin;
