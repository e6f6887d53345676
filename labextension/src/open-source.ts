import { Notification } from '@jupyterlab/apputils';
import { PathExt } from '@jupyterlab/coreutils';
import type { IDocumentManager } from '@jupyterlab/docmanager';
import { FileEditor } from '@jupyterlab/fileeditor';
import { Notebook } from '@jupyterlab/notebook';
import type { SourcePlace } from './chat/protocol';

/** `root` is the workspace's path on the server; it starts with `..` if the server runs inside it. */
export async function openSource(documents: IDocumentManager, root: string, place: SourcePlace): Promise<void> {
  const path = PathExt.join(root, place.path);
  const exists = () => documents.services.contents.get(path, { content: false }).then(Boolean, () => false);
  if (path.startsWith('../') || !(await exists())) {
    Notification.warning(`${place.path} is not in the folder that Jupyter serves.`, { autoClose: 5000 });
    return;
  }
  const widget = documents.openOrReveal(path, place.cell === null ? 'Editor' : 'Notebook');
  await widget?.context.ready;
  await widget?.revealed;
  const content = widget?.content;
  if (content instanceof Notebook && place.cell !== null) {
    content.activeCellIndex = place.cell - 1;
    await content.scrollToItem(content.activeCellIndex);
    await content.activeCell?.ready;
  }
  const editor =
    content instanceof FileEditor ? content.editor : content instanceof Notebook ? content.activeCell?.editor : null;
  if (editor) {
    const position = { line: Math.min(place.line, editor.lineCount) - 1, column: 0 };
    editor.setCursorPosition(position, { scroll: false });
    // CodeMirror's editor takes options that the general interface does not declare.
    (editor as { revealPosition(at: typeof position, how: object): void }).revealPosition(position, {
      block: 'center'
    });
    editor.focus();
  }
}
