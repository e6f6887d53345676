/** The sidebar: decides which kernel serves the active notebook, and hosts that kernel's chat. */
import { PathExt } from '@jupyterlab/coreutils';
import type { INotebookTracker, NotebookPanel } from '@jupyterlab/notebook';
import type { JSONObject } from '@lumino/coreutils';
import { Widget } from '@lumino/widgets';
import { messageOf } from './api';
import { OPEN_SOURCE, PERFORM, type Action, type Lab, type SourcePlace } from './chat/protocol';
import { drawNote, FINISHING, helperNote, ownKernelNote, type Note } from './kernel-notes';
import type { KernelLink } from './link';
import type { Links } from './links';
import { snapshot } from './notebook';
import { loadModule, mountWidget, whenIdle } from './widget-host';

export interface PanelOptions {
  links: Links;
  tracker: INotebookTracker;
  /** Until the layout is restored, it is not known whether a notebook is open. */
  ready: Promise<void>;
  folder: () => string;
  lab: Lab;
  selection: () => JSONObject | null;
  openSource: (root: string, place: SourcePlace) => void;
}

export class WesPanel extends Widget {
  private shown: { link: KernelLink; path: string; notebook: NotebookPanel | null; kernel: string } | null = null;
  private readonly cleanUps: (() => void)[] = [];
  private readonly openedAs = new WeakMap<NotebookPanel, string>();
  private pending: { action: Action; notebook: NotebookPanel | null } | null = null;
  private isBehind = false;
  private root = '';
  private round = 0;
  private isRestored = false;
  private wantsFocus = false;

  constructor(private readonly options: PanelOptions) {
    super();
    this.id = 'wes-sidebar';
    Object.assign(this.node, { role: 'region', ariaLabel: 'Wes', tabIndex: -1 });
    this.node.addEventListener(OPEN_SOURCE, event =>
      options.openSource(this.root, (event as CustomEvent<SourcePlace>).detail)
    );
    options.links.changed.connect(() => this.update());
    options.tracker.currentChanged.connect((_, notebook) => {
      this.pending = this.pending?.notebook === notebook ? this.pending : null;
      this.update();
    });
    const notebookChanged = () => this.isInUse && this.tellChat({ action: 'notebook_changed' });
    options.tracker.activeCellChanged.connect(notebookChanged);
    ['focusin', 'pointerenter'].forEach(type => this.node.addEventListener(type, notebookChanged));
    void options.ready.then(() => {
      this.isRestored = true;
      this.update();
    });
  }

  get isInUse(): boolean {
    return this.isVisible && this.isRestored;
  }

  /** Waits for that notebook's chat. It is dropped if the user goes to another notebook or hides the panel first. */
  perform(action: Action, notebook: NotebookPanel | null): void {
    this.pending = { action, notebook };
    this.update();
  }

  /** Another process may have added to the conversation, or changed a setting. */
  catchUp(): void {
    this.isBehind = true;
    this.update();
  }

  protected override onAfterShow(): void {
    this.catchUp();
  }

  protected override onAfterHide(): void {
    this.pending = null;
  }

  protected override onActivateRequest(): void {
    this.wantsFocus = this.isRestored && !this.shown;
    (this.node.querySelector<HTMLElement>('.wes-composer textarea') ?? this.node).focus();
  }

  protected override onUpdateRequest(): void {
    if (this.isInUse) {
      const round = ++this.round;
      const isCurrent = () => round === this.round;
      this.follow(isCurrent).catch((error: unknown) => isCurrent() && this.fail(messageOf(error)));
    }
  }

  private async follow(isCurrent: () => boolean): Promise<void> {
    const { links, tracker, folder } = this.options;
    const notebook = tracker.currentWidget;
    const own = notebook && links.of(notebook);
    if (own?.state === 'connecting' || (notebook && !own && !notebook.sessionContext.isReady)) {
      return void this.say('Connecting to the notebook’s kernel. If a cell is running, this waits for it.', own);
    }
    const isOwn = own?.state === 'ready';
    if (!isOwn && !this.shown) {
      this.say('Starting a helper kernel…');
    }
    const link = isOwn ? own : await links.helper();
    const path = notebook ? notebook.context.localPath : folder();
    const kernel = [notebook?.sessionContext.session?.kernel?.id, own?.state, own?.fault].join();
    if (!isCurrent()) {
      return;
    }
    if (link.state !== 'ready') {
      return link.state === 'connecting'
        ? void this.say('Starting a helper kernel…')
        : this.fail('The helper kernel has stopped.');
    }
    const { shown } = this;
    if (shown?.link === link && shown.path === path && shown.notebook === notebook && shown.kernel === kernel) {
      if (this.isBehind) {
        this.tellChat({ action: 'sync' });
      }
      return this.performPending();
    }
    this.wantsFocus ||= this.node.contains(document.activeElement);
    const previous = (notebook && this.openedAs.get(notebook)) ?? null;
    this.say('Opening the conversation…', own);
    let chat = await link.open(path, notebook && previous !== path ? previous : null);
    // Only the kernel that runs a turn can take its approvals, or stop it.
    const helper = isOwn && chat.is_busy_elsewhere ? await links.helperAtWorkOn(path) : null;
    chat = helper ? await helper.open(path, null) : chat;
    const module = await loadModule(chat);
    if (!isCurrent()) {
      return;
    }
    const host = helper ?? link;
    this.clear(helper ? FINISHING : isOwn ? ownKernelNote(own) : helperNote(notebook, own, chat), own);
    const unmount = mountWidget(this.node, module, host, chat, this.options.lab, () => ({
      notebook: notebook && snapshot(notebook),
      selection: this.options.selection()
    }));
    const remount = () => {
      this.shown = null;
      this.update();
    };
    host.reconnected.connect(remount);
    this.cleanUps.push(unmount, () => host.reconnected.disconnect(remount));
    if (helper) {
      this.cleanUps.push(whenIdle(helper, chat, remount));
    }
    if (notebook) {
      this.openedAs.set(notebook, path);
    }
    this.shown = { link, path, notebook, kernel };
    this.root = PathExt.join(notebook ? PathExt.dirname(path) : path, chat.root_from_folder);
    // Unless the user has meanwhile begun to type elsewhere.
    if (this.wantsFocus && !document.activeElement?.matches('input, textarea, [contenteditable]')) {
      this.onActivateRequest();
    }
    this.wantsFocus = false;
    this.performPending();
  }

  private performPending(): void {
    const { pending } = this;
    this.isBehind = false;
    if (pending && pending.notebook === this.shown?.notebook) {
      this.pending = null;
      this.tellChat(pending.action);
    }
  }

  private tellChat(detail: Action): void {
    this.node.querySelector('.wes-host')?.dispatchEvent(new CustomEvent(PERFORM, { detail }));
  }

  /** Leaves only the note. */
  private clear(note: Note | null, own: KernelLink | null): void {
    this.cleanUps.splice(0).forEach(cleanUp => cleanUp());
    this.shown = null;
    this.node.replaceChildren();
    if (note) {
      this.cleanUps.push(drawNote(this.node, note, own));
    }
  }

  /** `own` is the kernel that is waited for. */
  private say(text: string, own: KernelLink | null = null): HTMLElement {
    this.clear(ownKernelNote(own), own);
    const fields = { className: 'wes-host-message', role: 'status', textContent: `${text} ` };
    return this.node.appendChild(Object.assign(document.createElement('div'), fields));
  }

  private fail(text: string): void {
    const button = this.say(text).appendChild(document.createElement('button'));
    Object.assign(button, { className: 'jp-mod-styled', textContent: 'Try again' });
    button.onclick = () => {
      this.options.links.forgetHelper();
      this.update();
    };
  }
}
