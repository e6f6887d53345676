/**
 * Hosts a kernel's anywidget outside any notebook.
 *
 * ipywidgets' own manager belongs to a notebook and waits for its running cell. The chat must also
 * work with a helper kernel and beside a busy one, so this gives its module a model over our link.
 */
import type { JSONObject } from '@lumino/coreutils';
import { NEEDS_NOTEBOOK, type Frame, type Lab, type WidgetModel, type WidgetModule } from './chat/protocol';
import type { KernelLink, OpenedChat } from './link';

export async function loadModule(chat: OpenedChat): Promise<WidgetModule> {
  const url = URL.createObjectURL(new Blob([chat.state._esm as string], { type: 'text/javascript' }));
  try {
    return ((await import(/* webpackIgnore: true */ url)) as { default: WidgetModule }).default;
  } finally {
    URL.revokeObjectURL(url);
  }
}

/** Calls back once the chat has nothing under way, or its kernel is gone. Returns what cancels that. */
export function whenIdle(link: KernelLink, chat: OpenedChat, callback: () => void): () => void {
  const onMessage = (_: unknown, { modelId, content }: { modelId: string; content: unknown }) => {
    const { type, running } = content as Frame;
    if (modelId === chat.model_id && type === 'frame' && !running) {
      callback();
    }
  };
  const onState = () => link.state !== 'ready' && callback();
  link.widgetMessage.connect(onMessage);
  link.stateChanged.connect(onState);
  return () => {
    link.widgetMessage.disconnect(onMessage);
    link.stateChanged.disconnect(onState);
  };
}

/** Draws the widget into `parent`, and returns what removes it. */
export function mountWidget(
  parent: HTMLElement,
  module: WidgetModule,
  link: KernelLink,
  chat: OpenedChat,
  lab: Lab,
  surroundings: () => JSONObject
): () => void {
  const listeners = new Set<(message: unknown) => void>();
  const model: WidgetModel = {
    get: key => chat.state[key],
    on: (_, listener) => listeners.add(listener),
    off: (_, listener) => listeners.delete(listener),
    send: message => {
      const extra = NEEDS_NOTEBOOK.includes(String(message.action)) ? surroundings() : {};
      const content = { ...extra, ...(message as JSONObject) };
      link.send({ type: 'widget', model_id: chat.model_id, content });
    }
  };
  const deliver = (_: unknown, { modelId, content }: { modelId: string; content: unknown }) => {
    if (modelId === chat.model_id) {
      listeners.forEach(listener => listener(content));
    }
  };
  link.widgetMessage.connect(deliver);
  const style = Object.assign(document.createElement('style'), { textContent: chat.state._css as string });
  const el = Object.assign(document.createElement('div'), { className: 'wes-host' });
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
