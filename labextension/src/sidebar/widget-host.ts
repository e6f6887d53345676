/**
 * Hosts a kernel's anywidget outside any notebook.
 *
 * ipywidgets' own manager belongs to a notebook and waits for its running cell. The chat must also
 * work with a helper kernel and beside a busy one, so this gives its module a model over our link.
 */
import type { JupyterFrontEnd } from '@jupyterlab/application';
import { PathExt } from '@jupyterlab/coreutils';
import { DocumentWidget } from '@jupyterlab/docregistry';
import { FileEditor } from '@jupyterlab/fileeditor';
import type { INotebookTracker, NotebookPanel } from '@jupyterlab/notebook';
import { Signal } from '@lumino/signaling';
import type { Title, Widget } from '@lumino/widgets';
import { NEEDS_NOTEBOOK } from '../chat/protocol';
import type { ChatMessage, Lab, NotebookContext, Outline, WidgetModel, WidgetModule } from '../chat/protocol';
import { hasFailed, requireWritable } from '../content';
import { element } from '../helpers';
import type { KernelLink } from '../kernel/link';
import type { OpenedChat, WidgetMessage } from '../kernel/protocol';
import type { Preferences } from '../settings';

export async function loadModule(chat: OpenedChat): Promise<WidgetModule> {
  const url = URL.createObjectURL(new Blob([chat.state._esm], { type: 'text/javascript' }));
  try {
    return ((await import(/* webpackIgnore: true */ url)) as { default: WidgetModule }).default;
  } finally {
    URL.revokeObjectURL(url);
  }
}

/** Draws the widget into `parent`, and returns what removes it. */
export function mountWidget(
  parent: HTMLElement,
  module: WidgetModule,
  link: KernelLink,
  chat: OpenedChat,
  lab: Lab,
  context: () => NotebookContext
): () => void {
  const listeners = new Set<(message: ChatMessage) => void>();
  const model: WidgetModel = {
    get: key => chat.state[key],
    on: (_, listener) => listeners.add(listener),
    off: (_, listener) => listeners.delete(listener),
    send: message => {
      const content = NEEDS_NOTEBOOK.includes(message.action) ? { ...context(), ...message } : message;
      link.send({ type: 'widget', model_id: chat.model_id, content });
    }
  };
  const deliver = (_: unknown, { modelId, content }: WidgetMessage) => {
    if (modelId === chat.model_id) {
      listeners.forEach(listener => listener(content));
    }
  };
  link.widgetMessage.connect(deliver);
  const style = element('style', { textContent: chat.state._css });
  const el = element('div', { className: 'wes-host' });
  parent.append(style, el);
  const cleanUp = module.render({ model, el, lab });
  return () => {
    cleanUp();
    lab.setWaiting(false);
    link.widgetMessage.disconnect(deliver);
    style.remove();
    el.remove();
  };
}

/** Calls back once the chat has nothing under way, or its kernel is gone. Returns what cancels that. */
export function whenIdle(link: KernelLink, chat: OpenedChat, callback: () => void): () => void {
  const receiver = {};
  link.widgetMessage.connect((_, { modelId, content }) => {
    if (modelId === chat.model_id && content.type === 'frame' && !content.running) {
      callback();
    }
  }, receiver);
  link.stateChanged.connect(() => {
    if (link.state !== 'ready') {
      callback();
    }
  }, receiver);
  return () => Signal.disconnectReceiver(receiver);
}

/** What JupyterLab does for the chat widget. `tab` is the sidebar's. */
export function createLab(
  shell: JupyterFrontEnd.IShell,
  tracker: INotebookTracker,
  preferences: Preferences,
  tab: () => Title<Widget>
): Lab {
  const announcer = element('div', { className: 'wes-live-region', ariaLive: 'polite' });
  document.body.append(announcer);
  return {
    preferences: () => preferences.values,
    outline: () => tracker.currentWidget && outlineOf(tracker.currentWidget),
    insert: (code, language) => insertCode(shell, tracker.currentWidget, code, language),
    announce: text => announcer.replaceChildren(text),
    setWaiting(isWaiting) {
      tab().className = isWaiting ? 'wes-tab-waiting' : '';
      tab().caption = isWaiting ? 'Wes is waiting for your approval' : 'Wes';
    }
  };
}

function outlineOf(notebook: NotebookPanel): Outline {
  return {
    name: PathExt.basename(notebook.context.localPath),
    active: notebook.content.activeCellIndex + 1,
    cells: notebook.content.widgets.map(({ model }) => ({
      source: model.sharedModel.getSource(),
      isCode: model.type === 'code',
      hasFailed: hasFailed(model)
    }))
  };
}

/** At the cursor if a file's editor is in front; otherwise in a new cell below the active one. Nothing is run. */
function insertCode(
  shell: JupyterFrontEnd.IShell,
  notebook: NotebookPanel | null,
  code: string,
  language: string
): void {
  const current = shell.currentWidget;
  if (current instanceof DocumentWidget && current.content instanceof FileEditor) {
    const { context, editor } = current.content;
    requireWritable(context);
    editor.replaceSelection?.(code);
    editor.focus();
  } else if (notebook) {
    requireWritable(notebook.context);
    insertCell(notebook, code, language);
    shell.activateById(notebook.id);
  } else {
    throw new Error('Open a notebook or a file to insert the code into.');
  }
}

function insertCell({ model, content }: NotebookPanel, source: string, language: string): void {
  if (!model) {
    return;
  }
  const index = content.activeCellIndex + 1;
  const isProse = language === 'markdown' || language === 'md';
  const cell = isProse ? { cell_type: 'markdown', source } : { cell_type: 'code', source, metadata: { trusted: true } };
  model.sharedModel.insertCell(index, cell);
  content.deselectAll();
  content.activeCellIndex = index;
  content.scrollToItem(index).catch(() => undefined); // A later scroll cancels this one.
}
