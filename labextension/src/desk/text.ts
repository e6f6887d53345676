import type { DocumentRegistry } from '@jupyterlab/docregistry';
import { NotebookModel } from '@jupyterlab/notebook';

export type TextModel = DocumentRegistry.ICodeModel['sharedModel'];
export type SharedNotebook = NotebookModel['sharedModel'];

export function isNotebookPath(path: string): boolean {
  return /\.ipynb$/i.test(path);
}

export function notebookIn({ model }: DocumentRegistry.Context): SharedNotebook | null {
  return model instanceof NotebookModel ? model.sharedModel : null;
}

/** As the kernel compares it: without a byte order mark, and with Unix line ends. */
export function plain(text: string): string {
  return text.replace(/^\uFEFF/, '').replace(/\r\n?/g, '\n');
}

export function textIn(context: DocumentRegistry.Context): string {
  return plain((context.model.sharedModel as TextModel).getSource());
}
