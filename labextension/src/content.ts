/** A document's content as the kernel needs to see it: unsaved text included, and outputs as capped text. */
import { isCodeCellModel, type ICellModel } from '@jupyterlab/cells';
import type { DocumentRegistry } from '@jupyterlab/docregistry';
import { NotebookModel, type NotebookPanel } from '@jupyterlab/notebook';
import type { NotebookSnapshot, PlainOutput } from './chat/protocol';
import type { Output } from './kernel/protocol';
import { storedAnswers } from './magic';

const NEAR_CHARACTERS = 20_000;
const FAR_CHARACTERS = 2_000;
const MAX_OUTPUTS = 20;
const NEAR_CELLS = 10; // "This" may lie a few empty or %wes cells above the active one.
const WES_OR_BLANK_LINE = /^\s*(?:%wes\b|%(?:re)?load_ext\s+jupyter_wes\b|#|$)/;

export type TextModel = DocumentRegistry.ICodeModel['sharedModel'];
export type SharedNotebook = NotebookModel['sharedModel'];

/** `active` counts from 1. */
export function snapshot(panel: NotebookPanel, active = panel.content.activeCellIndex + 1): NotebookSnapshot {
  const cells = (panel.model?.sharedModel.cells ?? []).map((cell, index) => {
    const isNear = index < active && index >= active - NEAR_CELLS;
    const outputs = cell.cell_type === 'code' ? (cell as { getOutputs(): Output[] }).getOutputs() : [];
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
export function snapshotAbove(panel: NotebookPanel, cellId: string): NotebookSnapshot | null {
  const cells = [...(panel.model?.cells ?? [])];
  const index = cells.findIndex(cell => cell.id === cellId);
  return index < 0 ? null : { ...snapshot(panel, index), answers: storedAnswers(cells[index]) };
}

/** The kernel's own word comes last: it arrives late, and until then the metadata has that of the kernel before. */
export function languageOf({ sessionContext, model }: NotebookPanel): string {
  const running = sessionContext.specsManager.specs?.kernelspecs[sessionContext.session?.kernel?.name ?? ''];
  const saved = model?.getMetadata('kernelspec') as { language?: string } | undefined;
  return running?.language || saved?.language || model?.defaultKernelLanguage || 'python';
}

export function plainOutputs(outputs: Output[], limit = NEAR_CHARACTERS): PlainOutput[] {
  return outputs.slice(-MAX_OUTPUTS).map(output => plainOutput(output, limit));
}

function plainOutput(output: Output, limit: number): PlainOutput {
  if (output.output_type === 'error') {
    const ename = String(output.ename);
    const traceback = (output.traceback as string[]).join('\n') || `${ename}: ${String(output.evalue)}`;
    return { ename, traceback: [capped(traceback, NEAR_CHARACTERS)] };
  }
  if (output.output_type === 'stream') {
    return { text: capped(output.text, limit) };
  }
  const data: Record<string, string> = {};
  for (const [mimeType, value] of Object.entries(output.data ?? {})) {
    data[mimeType] = mimeType === 'text/plain' ? capped(value, limit) : '';
  }
  return { data };
}

/** A notebook stores text as one string or as a list of lines. */
function capped(value: unknown, limit: number): string {
  const text = Array.isArray(value) ? value.join('') : value;
  if (typeof text !== 'string') {
    return '';
  }
  return text.length > limit ? `${text.slice(0, limit / 2)}\n[…]\n${text.slice(-limit / 2)}` : text;
}

/** Whether the cell shows an error of its own code. */
export function hasFailed(cell: ICellModel): boolean {
  if (!isCodeCellModel(cell)) {
    return false;
  }
  const outputs = Array.from({ length: cell.outputs.length }, (_, index) => cell.outputs.get(index));
  if (!outputs.some(output => output.type === 'error' && output.toJSON().ename !== 'KeyboardInterrupt')) {
    return false;
  }
  const source = cell.sharedModel.getSource();
  const isOnlyWes = /^\s*%%wes\b/.test(source) || source.split('\n').every(line => WES_OR_BLANK_LINE.test(line));
  return !isOnlyWes;
}

export function isNotebookPath(path: string): boolean {
  return /\.ipynb$/i.test(path);
}

export function notebookIn({ model }: DocumentRegistry.Context): SharedNotebook | null {
  return model instanceof NotebookModel ? model.sharedModel : null;
}

/** As the kernel compares it: without a byte order mark, and with Unix line ends. */
export function normalized(text: string): string {
  return text.replace(/^\uFEFF/, '').replace(/\r\n?/g, '\n');
}

/** Loading has taken the carriage return off each pair, so one that is left ended a line of its own. */
export function textIn(context: DocumentRegistry.Context): string {
  return normalized((context.model.sharedModel as TextModel).getSource().replaceAll('\r', '\n'));
}

export function requireWritable(context: DocumentRegistry.Context): void {
  if (context.model.readOnly || context.contentsModel?.writable === false) {
    throw new Error(`${context.localPath} is read-only.`);
  }
}
