/** A notebook as the kernel needs to see it: unsaved text included, and outputs as capped text. */
import type { NotebookPanel } from '@jupyterlab/notebook';
import type { JSONObject, JSONValue } from '@lumino/coreutils';

const MAX_CHARACTERS = 20_000;
const MAX_OUTPUTS = 20;
const CELLS_WITH_OUTPUT = 10; // "This" may lie a few empty or %wes cells above the active one.

function capped(value: unknown): string {
  const text = Array.isArray(value) ? value.join('') : typeof value === 'string' ? value : '';
  const half = MAX_CHARACTERS / 2;
  return text.length > MAX_CHARACTERS ? `${text.slice(0, half)}\n[…]\n${text.slice(-half)}` : text;
}

function plainOutput(output: Record<string, unknown>): JSONValue {
  if (output.output_type === 'error') {
    const traceback = (output.traceback as string[]).join('\n') || `${String(output.ename)}: ${String(output.evalue)}`;
    return { text: capped(traceback) };
  }
  if (output.output_type === 'stream') {
    return { text: capped(output.text) };
  }
  const data = Object.entries(output.data ?? {});
  return { data: Object.fromEntries(data.map(([kind, value]) => [kind, kind === 'text/plain' ? capped(value) : ''])) };
}

/** `active` counts from 1. */
export function snapshot(panel: NotebookPanel, active = panel.content.activeCellIndex + 1): JSONObject {
  const cells = (panel.model?.sharedModel.cells ?? []).map((cell, index) => {
    const isNear = index < active && index >= active - CELLS_WITH_OUTPUT;
    const outputs =
      isNear && cell.cell_type === 'code' ? (cell as { getOutputs(): Record<string, unknown>[] }).getOutputs() : [];
    return {
      cell_type: cell.cell_type,
      source: cell.getSource(),
      outputs: outputs.slice(-MAX_OUTPUTS).map(plainOutput)
    };
  });
  const language = panel.model?.defaultKernelLanguage || 'python';
  return { path: panel.context.localPath, active, cells, metadata: { language_info: { name: language } } };
}

/** The notebook with the cell above `cellId` as the active one, or null if that cell is not here. */
export function snapshotAbove(panel: NotebookPanel, cellId: string): JSONObject | null {
  const index = panel.model?.sharedModel.cells.findIndex(cell => cell.getId() === cellId) ?? -1;
  return index < 0 ? null : snapshot(panel, index);
}
