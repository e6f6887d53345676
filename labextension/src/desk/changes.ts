/** Changes an open document through its live model, and saves it. */
import { NotebookPanel } from '@jupyterlab/notebook';
import type { Contents } from '@jupyterlab/services';
import type { JSONObject, JSONValue } from '@lumino/coreutils';
import { messageOf } from '../api';
import type { Open } from './documents';
import { RoomFile } from './room-file';
import { notebookIn, textIn, type SharedNotebook, type TextModel } from './text';

const MAX_CELL_CHARACTERS = 1_000_000; // Beyond this, a deleted cell is kept for Undo without its outputs.

/** `cells` is how many the notebook has beforehand. A text file's step has no index. */
export interface Step {
  action: 'replace' | 'create' | 'delete';
  index: number;
  cells: number;
  before: string;
  after: string;
  cell: JSONObject;
}

type Editable = Pick<TextModel, 'getSource' | 'updateSource'>;

export async function change(contents: Contents.IManager, open: Open, steps: Step[]): Promise<JSONObject> {
  const { context } = open;
  if (context.model.readOnly || context.contentsModel?.writable === false) {
    throw new Error(`${context.localPath} is read-only.`);
  }
  const room = context.model.collaborative ? new RoomFile(contents, context) : null;
  const before = room?.live() ?? '';
  const notebook = notebookIn(context);
  const deleted = notebook
    ? keepingActiveCell(open, () => changeCells(notebook, context.localPath, steps))
    : steps.map(step => {
        expectUnchanged(textIn(context) === step.before, context.localPath);
        return splice(context.model.sharedModel as TextModel, step.after);
      });
  try {
    await (room ? room.save(before) : context.save());
    return { deleted };
  } catch (error) {
    return { deleted, unsaved: messageOf(error) };
  }
}

function keepingActiveCell<T>(open: Open, edit: () => T): T {
  const notebook = open instanceof NotebookPanel ? open.content : null;
  const wasActive = notebook?.activeCell;
  const result = edit();
  if (wasActive && !wasActive.isDisposed) {
    notebook.activeCellIndex = notebook.widgets.indexOf(wasActive);
  }
  return result;
}

/** All steps or none. Returns each cell that a step deleted. */
function changeCells(notebook: SharedNotebook, path: string, steps: Step[]): JSONValue[] {
  const trial = notebook.cells.map(cell => ({ text: cell.getSource().replace(/\r\n?/g, '\n'), ...cell.getMetadata() }));
  for (const { action, index, cells, before, after } of steps) {
    const cell = trial[index] as { text: string; editable?: boolean; deletable?: boolean } | undefined;
    expectUnchanged(cells === trial.length && (action === 'create' || cell?.text === before), path);
    if (action !== 'create' && (cell?.editable === false || (action === 'delete' && cell?.deletable === false))) {
      throw new Error(`Cell ${index + 1} is locked by its metadata.`);
    }
    trial.splice(index, Number(action !== 'create'), ...(action === 'delete' ? [] : [{ text: after }]));
  }
  return steps.map(({ action, index, after, cell }) => {
    if (action === 'replace') {
      return splice(notebook.cells[index], after);
    }
    if (action === 'create') {
      notebook.insertCell(index, cell as { cell_type: string });
      return null;
    }
    const gone = notebook.cells[index].toJSON() as JSONObject;
    notebook.deleteCell(index);
    return JSON.stringify(gone).length > MAX_CELL_CHARACTERS && 'outputs' in gone ? { ...gone, outputs: [] } : gone;
  });
}

function expectUnchanged(isUnchanged: boolean, path: string): void {
  if (!isUnchanged) {
    throw new Error(`Conflict: ${path} was changed just now, so nothing was done. Read it again.`);
  }
}

/** Replaces only what differs, so that cursors and the scroll position stay. */
function splice(model: Editable, text: string): null {
  const source = model.getSource();
  const [before, after] = [[...source], [...(source.startsWith('\uFEFF') ? `\uFEFF${text}` : text)]];
  const most = Math.min(before.length, after.length);
  let [start, end] = [0, 0];
  while (start < most && before[start] === after[start]) {
    start++;
  }
  while (start + end < most && before[before.length - 1 - end] === after[after.length - 1 - end]) {
    end++;
  }
  const offset = (characters: number) => before.slice(0, characters).join('').length;
  model.updateSource(offset(start), offset(before.length - end), after.slice(start, after.length - end).join(''));
  return null;
}
