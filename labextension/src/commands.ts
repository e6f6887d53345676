/** Wes's commands. `schema/plugin.json` puts them in menus and gives the shortcut. */
import type { JupyterFrontEnd } from '@jupyterlab/application';
import type { ICommandPalette } from '@jupyterlab/apputils';
import type { INotebookTracker, NotebookPanel } from '@jupyterlab/notebook';
import type { ReadonlyPartialJSONObject } from '@lumino/coreutils';
import type { Action } from './chat/protocol';
import { hasFailed } from './failed-cells';
import { wesIcon } from './icon';
import { snapshot } from './notebook';
import { isNotebook7 } from './notebook7';
import { openSettingsInTab } from './notebook7/tabs';
import type { WesPanel } from './panel';
import { codeIn, definitionAt, offsetIn, paragraphAt, selectionIn, wordAt, type Code, type Pointer } from './selection';

type Arguments = ReadonlyPartialJSONObject;

export class Commands {
  private pointer: Pointer | null = null;
  private cameFrom: Element | null = null;

  constructor(
    private readonly app: JupyterFrontEnd,
    private readonly tracker: INotebookTracker,
    private readonly panel: WesPanel
  ) {
    // What was clicked is noted now: the editor may have redrawn it by the time that a command runs.
    const note = ({ clientX: x, clientY: y, target }: MouseEvent) => {
      const closest = (selector: string) => (target as Element).closest(selector);
      this.pointer = { x, y, editor: closest('.cm-editor'), cell: closest('.jp-Cell') };
    };
    document.addEventListener('contextmenu', note, true);
  }

  register(palette: ICommandPalette | null): void {
    const { app, tracker } = this;
    const add = (name: string, label: string, execute: (args: Arguments) => unknown, isEnabled = () => true) => {
      app.commands.addCommand(`wes:${name}`, {
        label: args => (typeof args.label === 'string' ? args.label : label),
        icon: args => (args.atPointer ? wesIcon : undefined),
        describedBy: {
          args: { type: 'object', properties: { label: { type: 'string' }, atPointer: { type: 'boolean' } } }
        },
        execute,
        isEnabled
      });
      palette?.addItem({ command: `wes:${name}`, category: 'Wes' });
    };
    const hasCode = () => Boolean(codeIn(app.shell.currentWidget)?.editor.model.sharedModel.getSource().trim());
    const canFix = () =>
      app.shell.currentWidget === tracker.currentWidget && !!tracker.activeCell && hasFailed(tracker.activeCell.model);
    add('open', 'Open Wes', () => app.shell.activateById(this.panel.id));
    add('toggle-focus', 'Switch Between Wes and the Document', () => this.toggleFocus());
    add('new-chat', 'New Chat with Wes', () => this.perform({ action: 'new' }));
    add('stop', 'Stop Wes', () => this.perform({ action: 'stop' }));
    add('undo', 'Undo Wes’s Last Edits', () => this.perform({ action: 'ask', text: '/undo' }));
    add('graph', 'Show Wes’s Call Graph', () => this.perform({ action: 'graph' }));
    add('fix', 'Fix with Wes', () => canFix() && this.fix(tracker.currentWidget!), canFix);
    add(
      'explain',
      'Explain with Wes',
      args => this.atCode(args, (code, offset) => this.explain(code, offset)),
      hasCode
    );
    add(
      'impact',
      'Show Impact with Wes',
      args => this.atCode(args, (code, offset) => ({ action: 'graph', at: wordAt(code, offset) })),
      hasCode
    );
    const hasEditor = () => app.commands.hasCommand('settingeditor:open');
    const openSettings = () =>
      hasEditor() ? app.commands.execute('settingeditor:open', { query: 'Wes' }) : openSettingsInTab(app);
    add('settings', 'Wes Settings', openSettings, () => hasEditor() || isNotebook7());
  }

  /** The notebook is taken as it is now: the active cell may change while the sidebar connects. */
  fix(notebook: NotebookPanel): void {
    if (notebook !== this.tracker.currentWidget) {
      this.app.shell.activateById(notebook.id);
    }
    const question = {
      action: 'ask',
      text: 'Fix the error in this cell.',
      notebook: snapshot(notebook),
      selection: null
    };
    this.perform(question, notebook);
  }

  private explain(code: Code, offset: number): Action {
    const { currentWidget: notebook } = this.tracker;
    const asking = { action: 'ask', notebook: notebook && snapshot(notebook) };
    const marked = selectionIn(this.app.shell.currentWidget);
    if (!marked && code.cell !== null) {
      return { ...asking, text: 'Explain this cell.', selection: null };
    }
    const definition = marked ? null : definitionAt(code, offset);
    const text = marked ? 'Explain the selected code.' : definition ? 'Explain this definition.' : 'Explain this code.';
    return { ...asking, text, selection: marked ?? definition ?? paragraphAt(code, offset), about_selection: true };
  }

  private atCode(args: Arguments, action: (code: Code, offset: number) => Action): void {
    const pointer = args.atPointer ? this.pointer : null;
    // A right click on one of several selected cells leaves another the active one.
    const notebook = this.tracker.currentWidget?.content;
    const clicked = notebook?.widgets.findIndex(cell => cell.node === pointer?.cell) ?? -1;
    if (notebook && clicked >= 0) {
      notebook.activeCellIndex = clicked;
    }
    const code = codeIn(this.app.shell.currentWidget);
    if (code) {
      this.perform(action(code, offsetIn(code, pointer)));
    }
  }

  private perform(action: Action, notebook = this.tracker.currentWidget): void {
    this.app.shell.activateById(this.panel.id);
    this.panel.perform(action, notebook);
  }

  private toggleFocus(): void {
    const { app, panel, cameFrom } = this;
    const current = app.shell.currentWidget;
    if (!panel.node.contains(document.activeElement)) {
      this.cameFrom = document.activeElement;
      app.shell.activateById(panel.id);
    } else if (cameFrom instanceof HTMLElement && current?.node.contains(cameFrom) && this.isStillActive(cameFrom)) {
      cameFrom.focus();
    } else {
      current?.activate();
    }
  }

  private isStillActive(element: HTMLElement): boolean {
    return element.closest('.jp-Cell')?.classList.contains('jp-mod-active') ?? true;
  }
}
