/** Finds, reads and changes the notebooks and text files that this page has open. */
import type { JupyterFrontEnd } from '@jupyterlab/application';
import type { CodeEditor } from '@jupyterlab/codeeditor';
import { DocumentWidget, type DocumentRegistry } from '@jupyterlab/docregistry';
import { NotebookPanel, type Notebook } from '@jupyterlab/notebook';
import type { Widget } from '@lumino/widgets';
import { isNotebookPath, notebookIn, requireWritable, snapshot, textIn } from '../content';
import type { SharedNotebook, TextModel } from '../content';
import { messageOf } from '../helpers';
import type { CellStep, ChangeResult, Edit, ListedDocument, ReadResult, TextStep } from '../kernel/protocol';
import { clearResults, restoreResults } from './results';
import { RoomFile } from './rooms';

const MAX_ANSWER_BYTES = 5_000_000; // A larger answer would close the websocket.

/** A document's widget. A collaborator's document has none here, only a context. */
interface OpenDocument {
  context: DocumentRegistry.Context;
}

interface DraftCell {
  text: string;
  editable?: unknown;
  deletable?: unknown;
  isRunning?: boolean;
}

export class OpenDocuments {
  /** The collaborative documents that have been compared with their files. */
  private readonly compared = new WeakSet<DocumentRegistry.Context>();

  constructor(private readonly app: JupyterFrontEnd) {}

  list(): ListedDocument[] {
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
  async read(open: OpenDocument, catchUp = false): Promise<ReadResult> {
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
    if (new Blob([JSON.stringify(read)]).size > MAX_ANSWER_BYTES) {
      throw new Error(`${context.localPath} has over 5 MB of text, which is too much to edit while it is open.`);
    }
    return read;
  }

  /** A notebook's JSON with the cells that have these ids, or with all. */
  stored({ context }: OpenDocument, ids: string[] | null): object {
    const notebook = notebookIn(context);
    const cells = notebook?.cells.filter(cell => ids?.includes(cell.getId()) ?? true) ?? [];
    return { cells: cells.map(cell => cell.toJSON()), metadata: notebook?.getMetadata() };
  }

  /** Changes the live model, and saves it. */
  async change(open: OpenDocument, { steps, exact, has_no_file }: Edit): Promise<ChangeResult> {
    const { context } = open;
    requireWritable(context);
    const room = context.model.collaborative ? new RoomFile(this.app.serviceManager.contents, context) : null;
    // A room has given the file Unix line ends when it opened it.
    if (exact !== undefined && !room) {
      return this.changeExactly(open, steps as TextStep[], exact);
    }
    const wasDirty = context.model.dirty;
    const before = room?.live() ?? '';
    const notebook = notebookIn(context);
    if (notebook) {
      changeCells(open, notebook, steps as CellStep[]);
    } else {
      changeText(context, steps as TextStep[]);
    }
    if (has_no_file) {
      context.model.dirty = wasDirty;
      return {};
    }
    try {
      await (room ? room.save(before) : context.save());
      return {};
    } catch (error) {
      return { unsaved: messageOf(error) };
    }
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

  /** JupyterLab's own save gives every line the same end. So the file is saved past the editor, which then loads it. */
  private async changeExactly(open: OpenDocument, steps: TextStep[], content: string): Promise<ChangeResult> {
    const { context } = open;
    const isBehind = await this.isBehind(context);
    const before = textIn(context);
    expectUnchanged(!isBehind && before === (steps[0]?.before ?? before), context.localPath);
    try {
      await this.app.serviceManager.contents.save(context.path, { type: 'file', format: 'text', content });
    } catch (error) {
      throw new Error(`${context.localPath} could not be saved: ${messageOf(error)}`, { cause: error });
    }
    // What was typed just now must not go. JupyterLab will ask which version to keep.
    if (textIn(context) === before) {
      await this.reload(open).catch(() => undefined); // The file is saved all the same.
    }
    return {};
  }

  private async reload(open: OpenDocument): Promise<void> {
    const { context } = open;
    if ((context.model.sharedModel as TextModel).getSource().includes('\r\n')) {
      // The editor counts such a pair as one character and its model as two, so that it cannot load anew.
      const { path } = context;
      this.all()
        .filter(widget => widget.context === context)
        .forEach(widget => widget.dispose());
      await this.app.commands.execute('docmanager:open', { path, options: { activate: false } });
      return;
    }
    const editor = (open as { content?: { editor?: CodeEditor.IEditor } }).content?.editor;
    const cursor = editor?.getCursorPosition();
    await context.revert();
    if (editor && cursor && cursor.line < editor.lineCount) {
      editor.setCursorPosition({ ...cursor, column: Math.min(cursor.column, editor.getLine(cursor.line)!.length) });
    }
  }

  private all(): DocumentWidget[] {
    return [...this.app.shell.widgets('main')].filter(isNotebookOrText);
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

function isNotebookOrText(widget: Widget): widget is DocumentWidget {
  if (!(widget instanceof DocumentWidget)) {
    return false;
  }
  const { context } = widget as DocumentWidget;
  if (!context.isReady) {
    return false;
  }
  if (isNotebookPath(context.path)) {
    return widget instanceof NotebookPanel;
  }
  return context.contentsModel?.format !== 'base64' && 'getSource' in context.model.sharedModel;
}

function contentOf(open: OpenDocument): ReadResult {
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

function changeText(context: DocumentRegistry.Context, steps: TextStep[]): void {
  for (const { before, after } of steps) {
    expectUnchanged(textIn(context) === before, context.localPath);
    replaceSource(context.model.sharedModel as TextModel, after);
  }
}

/** All steps or none, and the active cell stays so. */
function changeCells(open: OpenDocument, notebook: SharedNotebook, steps: CellStep[]): void {
  checkSteps(notebook, open.context.localPath, steps);
  const view = open instanceof NotebookPanel ? open.content : null;
  const wasActive = view?.activeCell?.model.id;
  steps.forEach(step => applyStep(notebook, view, step));
  const active = notebook.cells.findIndex(cell => cell.getId() === wasActive);
  if (view && active >= 0) {
    view.activeCellIndex = active;
  }
}

/** Tries the steps on a draft of the notebook, and throws if one of them does not fit. */
function checkSteps(notebook: SharedNotebook, path: string, steps: CellStep[]): void {
  const draft = notebook.cells.map((cell): DraftCell => {
    const { editable, deletable } = cell.getMetadata();
    const isRunning = (cell as { executionState?: string }).executionState === 'running';
    return { text: cell.getSource().replace(/\r\n?/g, '\n'), editable, deletable, isRunning };
  });
  for (const step of steps) {
    expectUnchanged(step.cells === draft.length, path);
    if (step.action === 'create') {
      draft.splice(step.index, 0, { text: step.after });
      continue;
    }
    expectUnchanged(draft[step.index]?.text === step.before, path);
    const { editable, deletable, isRunning } = draft[step.index];
    // JupyterLab builds such a cell anew, and the rest of its output would go nowhere.
    if (isRunning && (step.action === 'move' || step.action === 'retype')) {
      throw new Error(`Cell ${step.index + 1} is running, so nothing was done.`);
    }
    if (step.action === 'move') {
      draft.splice(step.to, 0, ...draft.splice(step.index, 1));
      continue;
    }
    if (editable === false || (step.action === 'delete' && deletable === false)) {
      throw new Error(`Cell ${step.index + 1} is locked by its metadata.`);
    }
    if (step.action === 'delete') {
      draft.splice(step.index, 1);
    } else if (step.action === 'replace') {
      draft[step.index].text = step.after;
    }
  }
}

function applyStep(notebook: SharedNotebook, view: Notebook | null, step: CellStep): void {
  switch (step.action) {
    case 'replace': {
      const cell = notebook.cells[step.index];
      const widget = view?.widgets[step.index];
      if (!step.keeps_results) {
        clearResults(cell, widget);
      }
      replaceSource(cell, step.after);
      if (step.results) {
        restoreResults(cell, widget, step.results);
      }
      return;
    }
    case 'create':
      notebook.insertCell(step.index, step.cell);
      return;
    case 'move':
      (view ?? notebook).moveCell(step.index, step.to); // The view keeps a cell's scrolling and rendering.
      return;
    case 'retype':
      retype(notebook, step);
      return;
    case 'delete':
      notebook.deleteCell(step.index);
  }
}

function retype(notebook: SharedNotebook, { index, cell, trusted }: CellStep & { action: 'retype' }): void {
  const old = notebook.cells[index];
  const { source, metadata, attachments } = old.toJSON();
  const id = old.getId();
  const isCode = cell.cell_type === 'code';
  delete metadata.trusted;
  const kept = isCode ? { metadata: { ...metadata, trusted: trusted || !cell.outputs?.length } } : { attachments };
  notebook.deleteCell(index);
  notebook.insertCell(index, { id, source, metadata, ...kept, ...cell } as Parameters<SharedNotebook['insertCell']>[1]);
}

function expectUnchanged(isUnchanged: boolean, path: string): void {
  if (!isUnchanged) {
    throw new Error(`Conflict: ${path} was changed just now, so nothing was done. Read it again.`);
  }
}

/** Replaces only what differs, so that cursors and the scroll position stay. */
function replaceSource(model: Pick<TextModel, 'getSource' | 'updateSource'>, text: string): void {
  const source = model.getSource();
  const byteOrderMark = source.startsWith('\uFEFF') ? '\uFEFF' : '';
  // By code point, so that no surrogate pair is split.
  const before = [...source];
  const after = [...(byteOrderMark + text)];
  const shorter = Math.min(before.length, after.length);
  let prefix = 0;
  while (prefix < shorter && before[prefix] === after[prefix]) {
    prefix++;
  }
  let suffix = 0;
  while (prefix + suffix < shorter && before[before.length - 1 - suffix] === after[after.length - 1 - suffix]) {
    suffix++;
  }
  const offset = (codePoints: number) => before.slice(0, codePoints).join('').length;
  const inserted = after.slice(prefix, after.length - suffix).join('');
  model.updateSource(offset(prefix), offset(before.length - suffix), inserted);
}
