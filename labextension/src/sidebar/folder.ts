/** Which folder the chat is about while no notebook is open. */
import type { JupyterFrontEnd } from '@jupyterlab/application';
import { PathExt } from '@jupyterlab/coreutils';
import type { IDocumentManager } from '@jupyterlab/docmanager';
import type { Contents } from '@jupyterlab/services';
import { Signal } from '@lumino/signaling';

/** That of the document which was last in front. Before any, where the file browser was when the chat first showed. */
export class ChatFolder {
  readonly changed = new Signal<this, void>(this);
  private chosen: string | null = null;

  constructor(
    app: JupyterFrontEnd,
    documents: IDocumentManager,
    private readonly browsed: () => string
  ) {
    const { contents } = app.serviceManager;
    app.shell.currentChanged?.connect((_, { newValue }) => {
      const context = newValue && documents.contextForWidget(newValue);
      if (context) {
        this.choose(PathExt.dirname(context.localPath));
      }
    });
    contents.fileChanged.connect((_, change) => this.follow(change, contents));
  }

  get path(): string {
    return (this.chosen ??= this.browsed());
  }

  private follow({ type, oldValue, newValue }: Contents.IChangedArgs, contents: Contents.IManager): void {
    const old = oldValue?.path && contents.localPath(oldValue.path);
    if (!old || this.chosen === null || !`${this.chosen}/`.startsWith(`${old}/`)) {
      return;
    }
    if (type === 'rename' && newValue?.path) {
      this.choose(contents.localPath(newValue.path) + this.chosen.slice(old.length));
    } else if (type === 'delete') {
      this.choose(PathExt.dirname(old));
    }
  }

  private choose(folder: string): void {
    if (folder !== this.chosen) {
      this.chosen = folder;
      this.changed.emit();
    }
  }
}
