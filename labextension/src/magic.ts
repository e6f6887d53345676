/** What the page does for `%wes` cells: it hands the kernel their stored answers, and offers the `%load_ext` cell. */
import { CodeCell, isCodeCellModel, type ICellModel } from '@jupyterlab/cells';
import { NotebookActions, type INotebookTracker, type NotebookPanel } from '@jupyterlab/notebook';
import { Widget, type PanelLayout } from '@lumino/widgets';
import { element } from './helpers';

// Not 'jupyter_wes': a cell's metadata goes with its execute request, where that key marks a quiet message.
const METADATA_KEY = 'wes';
const LOAD = '%load_ext jupyter_wes';
const LOADS = /^[ \t]*%(?:re)?load_ext[ \t]+jupyter_wes[ \t]*$/m;
const ASKS = /^[ \t]*%%?wes\b/m;

/** JupyterLab empties a cell as it queues it, so its answers wait here for the kernel to ask. */
const beforeRun = new WeakMap<ICellModel, unknown[]>();

/** An answer is in its output's metadata. Releases up to 0.2.0 put it in the cell's own. */
export function storedAnswers(cell: ICellModel): unknown[] {
  const inCell: unknown = cell.getMetadata(METADATA_KEY);
  return [...(beforeRun.get(cell) ?? []), ...(inCell === undefined ? [] : [inCell])];
}

function answersInOutputs(cell: ICellModel): unknown[] {
  const outputs = isCodeCellModel(cell) ? cell.outputs : null;
  const values = Array.from({ length: outputs?.length ?? 0 }, (_, index) => outputs?.get(index).metadata[METADATA_KEY]);
  return values.filter(value => value !== undefined);
}

export function keepAnswersWithOutputs(): void {
  function forget(cell: ICellModel): void {
    beforeRun.delete(cell);
    if (cell.getMetadata(METADATA_KEY) !== undefined) {
      cell.deleteMetadata(METADATA_KEY);
    }
  }

  NotebookActions.executionScheduled.connect((_, { cell }) => {
    // They add up, since an error may have ended the last run before it had shown them all.
    const answers = [...(beforeRun.get(cell.model) ?? []), ...answersInOutputs(cell.model)];
    beforeRun.set(cell.model, answers);
  });
  NotebookActions.executed.connect((_, { cell, success }) => {
    if (success && answersInOutputs(cell.model).length) {
      forget(cell.model);
    }
  });
  NotebookActions.outputCleared.connect((_, { cell }) => forget(cell.model));
}

/** Under a `%wes` cell that has run. It belongs to the cell's widget, so it is never saved. */
export function offerLoadCell(tracker: INotebookTracker): void {
  const offers = new WeakMap<NotebookPanel, Widget>();
  const declined = new WeakSet<NotebookPanel>();

  NotebookActions.executed.connect((_, { notebook, cell, success }) => {
    const panel = tracker.find(each => each.content === notebook);
    if (!panel || panel.model?.readOnly || declined.has(panel)) {
      return;
    }
    const offer = offers.get(panel);
    const hasAsked = success && cell instanceof CodeCell && ASKS.test(cell.model.sharedModel.getSource());
    if (!lacksLoadCell(panel)) {
      offer?.dispose();
    } else if (hasAsked && !cell.isPlaceholder() && (!offer || offer.isDisposed)) {
      const row = offerRow(
        () => addLoadCell(panel),
        () => declined.add(panel)
      );
      offers.set(panel, row);
      (cell.layout as PanelLayout).addWidget(row);
    }
  });
}

/** The load must be in an earlier cell: in the same one, IPython takes a question's final `?` as a call for help. */
function lacksLoadCell(panel: NotebookPanel): boolean {
  const code = panel.model?.sharedModel.cells.filter(cell => cell.cell_type === 'code') ?? [];
  const first = code.map(cell => cell.getSource()).find(source => ASKS.test(source) || LOADS.test(source));
  return ASKS.test(first ?? '');
}

function addLoadCell(panel: NotebookPanel): void {
  const notebook = panel.model?.sharedModel;
  if (notebook && lacksLoadCell(panel)) {
    const firstCode = notebook.cells.findIndex(cell => cell.cell_type === 'code');
    notebook.insertCell(firstCode, { cell_type: 'code', source: LOAD, metadata: { trusted: true } });
  }
}

function offerRow(accept: () => void, decline: () => void): Widget {
  const row = new Widget();
  row.addClass('wes-load-offer');
  const button = (textContent: string, act: () => void) => {
    const made = element('button', { type: 'button', textContent });
    made.dataset.lmSuppressShortcuts = 'true'; // Or the notebook would take Enter for itself.
    made.onclick = () => {
      row.dispose();
      act();
    };
    return made;
  };
  const code = element('code', { textContent: LOAD });
  const text = element('span');
  text.append('To run under nbconvert or papermill, this notebook needs ', code, ' in its first cell.');
  row.node.append(text, button('Add the cell', accept), button('No thanks', decline));
  return row;
}
