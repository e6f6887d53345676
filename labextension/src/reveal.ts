import type { IDocumentWidget } from '@jupyterlab/docregistry';
import { FileEditor } from '@jupyterlab/fileeditor';
import { Notebook } from '@jupyterlab/notebook';
import type { SourcePlace } from './chat/protocol';

export type Spot = Pick<SourcePlace, 'cell' | 'line'>;

/** Puts the cursor there, once the document has loaded. */
export async function reveal(widget: IDocumentWidget, { cell, line }: Spot): Promise<void> {
  await widget.context.ready;
  await widget.revealed;
  const { content } = widget;
  if (content instanceof Notebook && cell !== null) {
    content.activeCellIndex = cell - 1;
    await content.scrollToItem(content.activeCellIndex).catch(() => undefined); // A later scroll cancels this one.
    await content.activeCell?.ready;
  }
  const editor =
    content instanceof FileEditor ? content.editor : content instanceof Notebook ? content.activeCell?.editor : null;
  if (editor) {
    const position = { line: Math.min(line, editor.lineCount) - 1, column: 0 };
    editor.setCursorPosition(position, { scroll: false });
    // CodeMirror's editor takes options that the general interface does not declare.
    (editor as { revealPosition(at: typeof position, how: object): void }).revealPosition(position, {
      block: 'center'
    });
    editor.focus();
  }
}
