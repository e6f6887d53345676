import type { JupyterFrontEnd } from '@jupyterlab/application';
import { Notification } from '@jupyterlab/apputils';
import { PathExt } from '@jupyterlab/coreutils';
import type { IDocumentManager } from '@jupyterlab/docmanager';
import { DocumentWidget } from '@jupyterlab/docregistry';
import type { SourcePlace } from './chat/protocol';
import { isNotebook7 } from './notebook7';
import { openInTab } from './notebook7/tabs';
import { reveal } from './reveal';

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
    const isHere = shown instanceof DocumentWidget && shown.context.localPath === path;
    return isHere ? reveal(shown, place) : openInTab(app, path, place);
  }
  const widget = documents.openOrReveal(path, place.cell === null ? 'Editor' : 'Notebook');
  return widget && reveal(widget, place);
}
