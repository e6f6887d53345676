/** "Run stale", "Run what this needs" and a variable's history, as commands and in the notebook's toolbar. */
import type { JupyterFrontEnd } from '@jupyterlab/application';
import type { ICommandPalette, IToolbarWidgetRegistry } from '@jupyterlab/apputils';
import { CodeCell } from '@jupyterlab/cells';
import type { INotebookTracker, NotebookPanel } from '@jupyterlab/notebook';
import { ToolbarButton } from '@jupyterlab/ui-components';
import type { ReadonlyPartialJSONObject } from '@lumino/coreutils';
import { Widget } from '@lumino/widgets';
import { element } from '../helpers';
import { runNeededIcon } from '../icon';
import type { Links } from '../kernel/links';
import { nameAt } from '../selection';
import type { Preferences } from '../settings';
import { StaleNotebook } from './notebook';
import { RunNotes } from './static';
import { button, counted } from './text';

const INTERRUPTS = ['notebook:interrupt-kernel', 'kernelmenu:interrupt'];

interface Parts {
  app: JupyterFrontEnd;
  tracker: INotebookTracker;
  links: Links;
  preferences: Preferences;
  palette: ICommandPalette | null;
  toolbars: IToolbarWidgetRegistry | null;
}

type Arguments = ReadonlyPartialJSONObject;

export function addStaleCommands({ app, tracker, links, preferences, palette, toolbars }: Parts): void {
  const notebooks = new WeakMap<NotebookPanel, StaleNotebook>();
  function of(panel: NotebookPanel): StaleNotebook {
    const notebook = notebooks.get(panel) ?? new StaleNotebook(panel, links, preferences);
    notebooks.set(panel, notebook);
    return notebook;
  }
  tracker.forEach(of);
  tracker.widgetAdded.connect((_, panel) => of(panel));

  const { kernels, serverSettings } = app.serviceManager;
  const dropOldNotes = () =>
    RunNotes.keepOnly(
      serverSettings.baseUrl,
      [...kernels.running()].map(kernel => kernel.id)
    );
  void kernels.ready.then(dropOldNotes);

  // What was clicked is noted now: the editor may have redrawn it by the time that a command runs.
  let clicked: { cell?: CodeCell; name?: string } = {};
  document.addEventListener(
    'contextmenu',
    ({ target, clientX: x, clientY: y }) => {
      const panel = tracker.find(each => each.node.contains(target as Node));
      const cell = codeCell(panel?.content.widgets.find(each => each.node.contains(target as Node)));
      const editor = cell?.editor?.host.contains(target as Node) ? cell.editor : null;
      clicked = { cell, name: editor ? nameAt(editor, { x, y }) : undefined };
    },
    true
  );
  function subject(args: Arguments): typeof clicked {
    const cell = codeCell(tracker.activeCell);
    return args.atPointer ? clicked : { cell, name: cell?.editor ? nameAt(cell.editor) : undefined };
  }

  function add(
    name: string,
    label: (args: Arguments) => string,
    needs: keyof typeof clicked | null,
    execute: (notebook: StaleNotebook, at: typeof clicked) => Promise<void>
  ): void {
    const fits = (args: Arguments) => !needs || Boolean(subject(args)[needs]);
    const isEnabled = (args: Arguments) =>
      tracker.currentWidget !== null && app.shell.currentWidget === tracker.currentWidget && fits(args);
    app.commands.addCommand(`wes:${name}`, {
      label: args => (typeof args.label === 'string' ? args.label : label(args)),
      describedBy: {
        args: { type: 'object', properties: { label: { type: 'string' }, atPointer: { type: 'boolean' } } }
      },
      isEnabled,
      isVisible: args => !args.atPointer || fits(args),
      execute: args => isEnabled(args) && execute(of(tracker.currentWidget!), subject(args))
    });
    palette?.addItem({ command: `wes:${name}`, category: 'Wes' });
  }
  const historyLabel = (args: Arguments) => (args.atPointer ? `History of ${clicked.name}` : 'Show Variable’s History');
  add(
    'run-stale',
    () => 'Run Stale Cells',
    null,
    notebook => notebook.run({})
  );
  add(
    'run-needed',
    () => 'Run What This Cell Needs',
    'cell',
    (notebook, at) => notebook.run({ cell: at.cell!.model.id })
  );
  add('history', historyLabel, 'name', (notebook, at) => notebook.showHistory(at.name!));

  app.commands.commandExecuted.connect((_, { id }) => {
    if (INTERRUPTS.includes(id) && tracker.currentWidget && app.shell.currentWidget === tracker.currentWidget) {
      of(tracker.currentWidget).stop();
    }
  });
  toolbars?.addFactory<NotebookPanel>('Notebook', 'wes-run-stale', panel => runStaleButton(of(panel)));
  toolbars?.addFactory<NotebookPanel>('Notebook', 'wes-run-needed', panel => runNeededButton(panel, of(panel)));
}

function runStaleButton(notebook: StaleNotebook): Widget {
  const widget = new Widget();
  const count = element('span', { className: 'wes-stale-count' });
  const made = button('Run stale', () => void notebook.run({}));
  made.append(count);
  widget.addClass('wes-run-stale');
  widget.node.append(made);
  const update = () => {
    const stale = notebook.marks.count;
    count.textContent = stale ? String(stale) : '';
    made.title = `Run ${stale ? `the ${counted(stale, 'cell')} out of date` : 'the cells that are out of date'}`;
  };
  notebook.changed.connect(update, widget);
  update();
  return widget;
}

function runNeededButton(panel: NotebookPanel, notebook: StaleNotebook): Widget {
  const cell = () => codeCell(panel.content.activeCell)?.model.id;
  const made = new ToolbarButton({
    icon: runNeededIcon,
    tooltip: 'Run what this needs',
    noFocusOnClick: true,
    onClick: () => void (cell() && notebook.run({ cell: cell() }))
  });
  panel.content.activeCellChanged.connect(() => (made.enabled = Boolean(cell())), made);
  return made;
}

function codeCell(cell: unknown): CodeCell | undefined {
  return cell instanceof CodeCell ? cell : undefined;
}
