/** Wes's commands, and the "Fix with Wes" button. `schema/plugin.json` puts them in menus and gives the shortcut. */
import type { JupyterFrontEnd } from '@jupyterlab/application';
import { InputDialog, Notification, type ICommandPalette } from '@jupyterlab/apputils';
import { CodeCell } from '@jupyterlab/cells';
import type { INotebookTracker, NotebookPanel } from '@jupyterlab/notebook';
import type { ReadonlyPartialJSONObject } from '@lumino/coreutils';
import { Widget, type PanelLayout } from '@lumino/widgets';
import type { Action } from './chat/protocol';
import { hasFailed, snapshot } from './content';
import { element } from './helpers';
import { wesIcon } from './icon';
import { isNotebook7, openSettingsInTab } from './notebook7';
import { codeIn, definitionAt, offsetIn, paragraphAt, selectionIn, wordAt, wordColumn } from './selection';
import type { Code, Pointer } from './selection';
import type { Preferences } from './settings';
import type { WesPanel } from './sidebar/panel';

const OPEN_SETTINGS = 'settingeditor:open';

type Arguments = ReadonlyPartialJSONObject;
type ActionAt = (code: Code, offset: number) => Action | Promise<Action | null>;

export class Commands {
  private pointer: Pointer | null = null;
  private lastFocused: Element | null = null;

  constructor(
    private readonly app: JupyterFrontEnd,
    private readonly tracker: INotebookTracker,
    private readonly panel: WesPanel
  ) {
    // What was clicked is noted now: the editor may have redrawn it by the time that a command runs.
    const notePointer = ({ clientX: x, clientY: y, target }: MouseEvent) => {
      const closest = (selector: string) => (target as Element).closest(selector);
      this.pointer = { x, y, editor: closest('.cm-editor'), cell: closest('.jp-Cell') };
    };
    document.addEventListener('contextmenu', notePointer, true);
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
    const hasSettings = () => app.commands.hasCommand(OPEN_SETTINGS) || isNotebook7();
    const canFix = () =>
      app.shell.currentWidget === tracker.currentWidget && !!tracker.activeCell && hasFailed(tracker.activeCell.model);
    const explain = (code: Code, offset: number) => this.explain(code, offset);
    const impact = (code: Code, offset: number): Action => ({ action: 'graph', at: wordAt(code, offset) });

    add('open', 'Open Wes', () => app.shell.activateById(this.panel.id));
    add('toggle-focus', 'Switch Between Wes and the Document', () => this.toggleFocus());
    add('new-chat', 'New Chat with Wes', () => this.perform({ action: 'new' }));
    add('stop', 'Stop Wes', () => this.perform({ action: 'stop' }));
    add('undo', 'Undo Wes’s Last Edits', () => this.perform({ action: 'ask', text: '/undo' }));
    add('graph', 'Show Wes’s Call Graph', () => this.perform({ action: 'graph' }));
    add('fix', 'Fix with Wes', () => canFix() && this.fix(tracker.currentWidget!), canFix);
    add('explain', 'Explain with Wes', args => this.atCode(args, explain), hasCode);
    add('impact', 'Show Impact with Wes', args => this.atCode(args, impact), hasCode);
    add('rename', 'Rename with Wes…', args => this.atCode(args, renaming), hasCode);
    add('settings', 'Wes Settings', () => this.openSettings(), hasSettings);
  }

  /** The notebook is taken as it is now: the active cell may change while the sidebar connects. */
  fix(notebook: NotebookPanel): void {
    if (notebook !== this.tracker.currentWidget) {
      this.app.shell.activateById(notebook.id);
    }
    const text = 'Fix the error in this cell.';
    this.perform({ action: 'ask', text, notebook: snapshot(notebook), selection: null }, notebook);
  }

  private explain(code: Code, offset: number): Action {
    const panel = this.tracker.currentWidget;
    const notebook = panel && snapshot(panel);
    const asking = { action: 'ask', notebook, about_selection: true } as const;
    const selected = selectionIn(this.app.shell.currentWidget);
    if (selected) {
      return { ...asking, text: 'Explain the selected code.', selection: selected };
    }
    if (code.cell !== null) {
      return { action: 'ask', notebook, text: 'Explain this cell.', selection: null };
    }
    const definition = definitionAt(code, offset);
    if (definition) {
      return { ...asking, text: 'Explain this definition.', selection: definition };
    }
    return { ...asking, text: 'Explain this code.', selection: paragraphAt(code, offset) };
  }

  /** Performs an action on the code under the pointer, or else at the cursor. */
  private async atCode(args: Arguments, actionAt: ActionAt): Promise<void> {
    const pointer = args.atPointer ? this.pointer : null;
    // A right click on one of several selected cells leaves another the active one.
    const notebook = this.tracker.currentWidget?.content;
    const clicked = notebook?.widgets.findIndex(cell => cell.node === pointer?.cell) ?? -1;
    if (notebook && clicked >= 0) {
      notebook.activeCellIndex = clicked;
    }
    const code = codeIn(this.app.shell.currentWidget);
    const action = code && (await actionAt(code, offsetIn(code, pointer)));
    if (action) {
      this.perform(action);
    }
  }

  private perform(action: Action, notebook = this.tracker.currentWidget): void {
    this.app.shell.activateById(this.panel.id);
    this.panel.perform(action, notebook);
  }

  private toggleFocus(): void {
    const { app, panel, lastFocused } = this;
    const current = app.shell.currentWidget;
    const isInInactiveCell = lastFocused?.closest('.jp-Cell:not(.jp-mod-active)');
    if (!panel.node.contains(document.activeElement)) {
      this.lastFocused = document.activeElement;
      app.shell.activateById(panel.id);
    } else if (lastFocused instanceof HTMLElement && current?.node.contains(lastFocused) && !isInInactiveCell) {
      lastFocused.focus();
    } else {
      current?.activate();
    }
  }

  private async openSettings(): Promise<void> {
    if (this.app.commands.hasCommand(OPEN_SETTINGS)) {
      await this.app.commands.execute(OPEN_SETTINGS, { query: 'Wes' });
    } else {
      openSettingsInTab(this.app);
    }
  }
}

/** Asks for the new name. Null if the user gives none. */
async function renaming(code: Code, offset: number): Promise<Action | null> {
  const at = wordAt(code, offset);
  const column = wordColumn(code, offset);
  if (!at.word) {
    Notification.info('Point at the name that you want to rename.', { autoClose: 4000 });
    return null;
  }
  const { value } = await InputDialog.getText({
    title: `Rename ${at.word}`,
    label: 'New name, in all files and notebooks',
    text: at.word,
    okLabel: 'Rename'
  });
  const name = value?.trim();
  return name && name !== at.word ? { action: 'rename', at, column, name } : null;
}

/** A button belongs to its cell's widget, so nothing of it is saved in the notebook. */
export class FixButtons {
  /** Null for a cell that is watched and has had no button yet. */
  private readonly buttons = new WeakMap<CodeCell, Widget | null>();

  constructor(
    tracker: INotebookTracker,
    private readonly preferences: Preferences,
    private readonly fix: (panel: NotebookPanel) => void
  ) {
    const follow = (panel: NotebookPanel) => {
      // By then the notebook has made widgets for the new cells.
      panel.model?.cells.changed.connect(() => queueMicrotask(() => this.watchNewCells(panel)), panel);
      void panel.context.ready.then(() => this.watchNewCells(panel));
    };
    tracker.forEach(follow);
    tracker.widgetAdded.connect((_, panel) => follow(panel));
    preferences.changed.connect(() => {
      tracker.forEach(panel => codeCells(panel).forEach(cell => this.update(panel, cell)));
    });
  }

  private watchNewCells(panel: NotebookPanel): void {
    if (panel.isDisposed) {
      return;
    }
    for (const cell of codeCells(panel)) {
      if (!this.buttons.has(cell)) {
        this.buttons.set(cell, null);
        void this.watch(panel, cell);
      }
    }
  }

  private async watch(panel: NotebookPanel, cell: CodeCell): Promise<void> {
    // In a windowed notebook, a cell is a placeholder until it first comes into view.
    await cell.ready;
    if (!cell.isDisposed) {
      const update = () => this.update(panel, cell);
      cell.model.outputs.changed.connect(update, cell);
      cell.model.contentChanged.connect(update, cell);
      update();
    }
  }

  private update(panel: NotebookPanel, cell: CodeCell): void {
    const shown = this.buttons.get(cell);
    if (cell.isDisposed || cell.isPlaceholder()) {
      return;
    }
    const isWanted = this.preferences.values.fixButton && hasFailed(cell.model);
    if (!isWanted) {
      shown?.dispose();
    } else if (!shown || shown.isDisposed) {
      const row = fixRow(() => {
        panel.content.deselectAll();
        panel.content.activeCellIndex = panel.content.widgets.indexOf(cell);
        this.fix(panel);
      });
      this.buttons.set(cell, row);
      (cell.layout as PanelLayout).addWidget(row);
    }
  }
}

function fixRow(onClick: () => void): Widget {
  const row = new Widget();
  row.addClass('wes-fix');
  const button = element('button', { type: 'button', onclick: onClick });
  button.append(wesIcon.element({ tag: 'span' }), 'Fix with Wes');
  button.dataset.lmSuppressShortcuts = 'true'; // Or the notebook would take Enter for itself.
  row.node.append(button);
  return row;
}

function codeCells(panel: NotebookPanel): CodeCell[] {
  return panel.content.widgets.filter(cell => cell instanceof CodeCell);
}
