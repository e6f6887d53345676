/** A notebook as the kernel needs to see it: unsaved text included, and outputs as capped text. */
import type { NotebookPanel } from '@jupyterlab/notebook';
import type { JSONObject, JSONValue } from '@lumino/coreutils';

const NEAR_CHARACTERS = 20_000;
const FAR_CHARACTERS = 2_000;
const MAX_OUTPUTS = 20;
const NEAR_CELLS = 10; // "This" may lie a few empty or %wes cells above the active one.
// Not 'jupyter_wes': a cell's metadata goes with its execute request, where that key marks a quiet message.
const METADATA_KEY = 'wes';

function capped(value: unknown, most: number): string {
  const text = Array.isArray(value) ? value.join('') : typeof value === 'string' ? value : '';
  return text.length > most ? `${text.slice(0, most / 2)}\n[…]\n${text.slice(-most / 2)}` : text;
}

export function plainOutputs(outputs: Record<string, unknown>[], most = NEAR_CHARACTERS): JSONValue {
  return outputs.slice(-MAX_OUTPUTS).map((output): JSONValue => {
    if (output.output_type === 'error') {
      const ename = String(output.ename);
      const traceback = (output.traceback as string[]).join('\n') || `${ename}: ${String(output.evalue)}`;
      return { ename, traceback: [capped(traceback, NEAR_CHARACTERS)] };
    }
    if (output.output_type === 'stream') {
      return { text: capped(output.text, most) };
    }
    const data = Object.entries(output.data ?? {});
    return { data: Object.fromEntries(data.map(([kind, v]) => [kind, kind === 'text/plain' ? capped(v, most) : ''])) };
  });
}

/** The kernel's own word comes last: it arrives late, and until then the metadata has that of the kernel before. */
export function languageOf({ sessionContext, model }: NotebookPanel): string {
  const running = sessionContext.specsManager.specs?.kernelspecs[sessionContext.session?.kernel?.name ?? ''];
  const saved = model?.getMetadata('kernelspec') as { language?: string } | undefined;
  return running?.language || saved?.language || model?.defaultKernelLanguage || 'python';
}

/** `active` counts from 1. */
export function snapshot(panel: NotebookPanel, active = panel.content.activeCellIndex + 1): JSONObject {
  const cells = (panel.model?.sharedModel.cells ?? []).map((cell, index) => {
    const isNear = index < active && index >= active - NEAR_CELLS;
    const outputs = cell.cell_type === 'code' ? (cell as { getOutputs(): Record<string, unknown>[] }).getOutputs() : [];
    return {
      id: cell.getId(),
      cell_type: cell.cell_type,
      source: cell.getSource(),
      outputs: plainOutputs(outputs, isNear ? NEAR_CHARACTERS : FAR_CHARACTERS)
    };
  });
  return { path: panel.context.localPath, active, cells, metadata: { language_info: { name: languageOf(panel) } } };
}

/** The notebook with the cell above `cellId` as the active one, or null if that cell is not here. */
export function snapshotAbove(panel: NotebookPanel, cellId: string): JSONObject | null {
  const cells = panel.model?.sharedModel.cells ?? [];
  const index = cells.findIndex(cell => cell.getId() === cellId);
  return index < 0 ? null : { ...snapshot(panel, index), kept: cells[index].getMetadata(METADATA_KEY) as JSONValue };
}

export function keepInCell(panel: NotebookPanel, cellId: string, value: JSONValue): void {
  panel.model?.sharedModel.cells.find(cell => cell.getId() === cellId)?.setMetadata(METADATA_KEY, value);
}
