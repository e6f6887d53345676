/** A cell's outputs and execution count, which belong to the code that made them. */
import { CodeCell, type Cell, type ICodeCellModel } from '@jupyterlab/cells';
import type { SharedNotebook } from '../content';
import { sleep } from '../helpers';
import type { Results } from '../kernel/protocol';

type SharedCell = SharedNotebook['cells'][number];
type SharedCode = ICodeCellModel['sharedModel'];

/** For a cell whose code is about to change. If it is running, what that run still shows goes when it ends. */
export function clearResults(cell: SharedCell, widget: Cell | undefined): void {
  if (cell.cell_type !== 'code') {
    return;
  }
  const code = cell as SharedCode;
  const future = widget instanceof CodeCell && code.executionState === 'running' ? widget.outputArea.future : null;
  if (!future) {
    clear(code);
    return;
  }
  const sent = (future.msg.content as { code: string }).code;
  if (/^\s*%%?wes\b/m.test(sent)) {
    return; // Its output is the turn that makes this edit.
  }
  clear(code);
  const afterRun = async () => {
    await sleep(0); // JupyterLab sets the count first.
    if (!widget!.isDisposed && (widget as CodeCell).outputArea.future === future && code.getSource() !== sent) {
      clear(code);
    }
  };
  void future.done.then(afterRun, () => undefined);
}

export function restoreResults(cell: SharedCell, widget: Cell | undefined, results: Results): void {
  if (cell.cell_type !== 'code') {
    return;
  }
  const code = cell as SharedCode;
  // A run since then has made the cell trusted, which its old outputs may never have been.
  code.setMetadata('trusted', results.trusted);
  if (widget) {
    widget.model.trusted = results.trusted;
  }
  code.setOutputs(results.outputs as Parameters<SharedCode['setOutputs']>[0]);
  code.execution_count = results.execution_count;
}

function clear(code: SharedCode): void {
  code.setOutputs([]);
  code.execution_count = null;
}
