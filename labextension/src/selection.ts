import { DocumentWidget } from '@jupyterlab/docregistry';
import { FileEditor } from '@jupyterlab/fileeditor';
import { Notebook } from '@jupyterlab/notebook';
import type { JSONObject } from '@lumino/coreutils';
import type { Widget } from '@lumino/widgets';

const MAX_CHARACTERS = 200_000;

/** The text that is marked in a notebook's active cell or in an editor. Lines and cells count from 1. */
export function selectionIn(widget: Widget | null): JSONObject | null {
  if (!(widget instanceof DocumentWidget)) {
    return null;
  }
  const content: unknown = widget.content;
  const editor =
    content instanceof FileEditor ? content.editor : content instanceof Notebook ? content.activeCell?.editor : null;
  if (!editor) {
    return null;
  }
  const { start, end } = editor.getSelection();
  const [from, to] = [editor.getOffsetAt(start), editor.getOffsetAt(end)].sort((a, b) => a - b);
  const marked = editor.model.sharedModel.getSource().replace(/\r\n/g, '\n').slice(from, to);
  const text = marked.slice(0, MAX_CHARACTERS).trimEnd();
  if (!text) {
    return null;
  }
  const first = Math.min(start.line, end.line) + 1;
  return {
    path: widget.context.localPath,
    cell: content instanceof Notebook ? content.activeCellIndex + 1 : null,
    start_line: first,
    end_line: first + text.split('\n').length - 1,
    text
  };
}
