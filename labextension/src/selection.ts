/** The cursor and the selection, in a notebook's active cell or in a file's editor. Lines and cells count from 1. */
import { syntaxTree } from '@codemirror/language';
import type { CodeEditor } from '@jupyterlab/codeeditor';
import type { CodeMirrorEditor } from '@jupyterlab/codemirror';
import { DocumentWidget, type IDocumentWidget } from '@jupyterlab/docregistry';
import { FileEditor } from '@jupyterlab/fileeditor';
import { Notebook } from '@jupyterlab/notebook';
import type { Widget } from '@lumino/widgets';
import type { Excerpt, Position, WordAt } from './chat/protocol';

const MAX_CHARACTERS = 200_000;
const DEFINITION = /^(?:Function|Class|Method|Interface|Constructor|Enum)(?:Definition|Declaration)$/;
const WORD = /[\p{L}\p{M}\p{N}_$]+/gu;

export interface Code {
  path: string;
  cell: number | null;
  editor: CodeMirrorEditor;
}

/** Where the user has right-clicked. */
export interface Pointer {
  x: number;
  y: number;
  editor: Element | null;
  cell: Element | null;
}

export function codeIn(widget: Widget | null): Code | null {
  if (!(widget instanceof DocumentWidget)) {
    return null;
  }
  const content: unknown = widget.content;
  const editor = editorIn(content);
  const cell = content instanceof Notebook ? content.activeCellIndex + 1 : null;
  return editor ? { path: widget.context.localPath, cell, editor } : null;
}

export function selectionIn(widget: Widget | null): Excerpt | null {
  const code = codeIn(widget);
  if (!code) {
    return null;
  }
  const { from, to } = viewOf(code).state.selection.main;
  return excerpt(code, from, to);
}

/** It has no text, and only tells which file is in front. Null for a notebook. */
export function cursorIn(widget: Widget | null): Excerpt | null {
  const code = codeIn(widget);
  if (code?.cell !== null) {
    return null;
  }
  const { line } = wordAt(code, offsetIn(code, null));
  return { path: code.path, cell: null, start_line: line, end_line: line, text: '' };
}

/** Where the pointer is, if that is over the code; otherwise the cursor. */
export function offsetIn(code: Code, pointer: Pointer | null): number {
  const view = viewOf(code);
  const pointedAt = pointer?.editor === view.dom ? view.posAtCoords(pointer) : null;
  return pointedAt ?? view.state.selection.main.head;
}

export function wordAt(code: Code, offset: number): WordAt {
  const line = viewOf(code).state.doc.lineAt(offset);
  const word = matchAround(line.text, offset - line.from);
  return { path: code.path, cell: code.cell, line: line.number, word: word?.[0] ?? '' };
}

/** Where that word starts, from 1. It counts whole characters, as Python does. */
export function wordColumn(code: Code, offset: number): number {
  const line = viewOf(code).state.doc.lineAt(offset);
  return [...line.text.slice(0, matchAround(line.text, offset - line.from)?.index)].length + 1;
}

/** The name at that place on the screen, or else at the cursor. Not a keyword, or a word in a string or a comment. */
export function nameAt(editor: CodeEditor.IEditor, place?: { x: number; y: number }): string | undefined {
  const view = (editor as CodeMirrorEditor).editor;
  const offset = place ? view.posAtCoords(place) : view.state.selection.main.head;
  if (offset === null) {
    return undefined;
  }
  const nodes = ([1, -1] as const).map(side => syntaxTree(view.state).resolveInner(offset, side));
  const name = nodes.find(node => /^variableName/i.test(node.name));
  return name && view.state.sliceDoc(name.from, name.to);
}

function matchAround(text: string, column: number): RegExpExecArray | undefined {
  return [...text.matchAll(WORD)].find(match => match.index <= column && column <= match.index + match[0].length);
}

/** As it is in the editor, saved or not. Null outside any definition, and in a language that the editor does not parse. */
export function definitionAt(code: Code, offset: number): Excerpt | null {
  const { state } = viewOf(code);
  const line = state.doc.lineAt(offset);
  const endOfIndent = line.to - line.text.trimStart().length;
  const inText = Math.min(Math.max(offset, endOfIndent), line.to - 1);
  const innermost = syntaxTree(state).resolveInner(Math.max(inText, line.from), 1);
  for (let node: typeof innermost | null = innermost; node; node = node.parent) {
    if (DEFINITION.test(node.name) || node.name === 'DecoratedStatement') {
      return excerpt(code, state.doc.lineAt(node.from).from, node.to);
    }
  }
  return null;
}

/** The lines between the nearest empty ones. The kernel adds the definition that holds them. */
export function paragraphAt(code: Code, offset: number): Excerpt | null {
  const { doc } = viewOf(code).state;
  const hasText = (line: number) => line >= 1 && line <= doc.lines && doc.line(line).text.trim() !== '';
  let first = doc.lineAt(offset).number;
  while (first > 1 && !hasText(first)) {
    first--;
  }
  let last = first;
  while (hasText(first - 1)) {
    first--;
  }
  while (hasText(last + 1)) {
    last++;
  }
  return excerpt(code, doc.line(first).from, doc.line(last).to);
}

/** Puts the cursor there, once the document has loaded. */
export async function reveal(widget: IDocumentWidget, { cell, line, cellId }: Position): Promise<void> {
  await widget.context.ready;
  await widget.revealed;
  const { content } = widget;
  if (content instanceof Notebook && cell !== null) {
    const index = content.widgets.findIndex(({ model }) => model.id === cellId);
    content.activeCellIndex = index < 0 ? cell - 1 : index;
    await content.scrollToItem(content.activeCellIndex).catch(() => undefined); // A later scroll cancels this one.
    await content.activeCell?.ready;
  }
  const editor = editorIn(content);
  if (editor) {
    const position: CodeEditor.IPosition = { line: Math.min(line, editor.lineCount) - 1, column: 0 };
    editor.setCursorPosition(position, { scroll: false });
    editor.revealPosition(position, { block: 'center' });
    editor.focus();
  }
}

function editorIn(content: unknown): CodeMirrorEditor | null {
  if (content instanceof FileEditor) {
    return content.editor as CodeMirrorEditor;
  }
  if (content instanceof Notebook) {
    return (content.activeCell?.editor ?? null) as CodeMirrorEditor | null;
  }
  return null;
}

function excerpt(code: Code, from: number, to: number): Excerpt | null {
  const { doc } = viewOf(code).state;
  const text = doc.sliceString(from, Math.min(to, from + MAX_CHARACTERS)).trimEnd();
  const first = doc.lineAt(from).number;
  const last = first + text.split('\n').length - 1;
  return text ? { path: code.path, cell: code.cell, start_line: first, end_line: last, text } : null;
}

function viewOf({ editor }: Code): CodeMirrorEditor['editor'] {
  return editor.editor;
}
