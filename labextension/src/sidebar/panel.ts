/** The sidebar: decides which kernel serves the active notebook, and shows that kernel's chat under a note about it. */
import { PathExt } from '@jupyterlab/coreutils';
import type { INotebookTracker, NotebookPanel } from '@jupyterlab/notebook';
import { Widget } from '@lumino/widgets';
import { OPEN_SOURCE, PERFORM } from '../chat/protocol';
import type { Action, Excerpt, Lab, SourcePlace, WidgetModule } from '../chat/protocol';
import { languageOf, snapshot } from '../content';
import { element, messageOf } from '../helpers';
import type { KernelLink } from '../kernel/link';
import type { Links } from '../kernel/links';
import type { OpenedChat } from '../kernel/protocol';
import { loadModule, mountWidget, whenIdle } from './widget-host';

const BUSY_AFTER_MS = 700;
const STARTING_HELPER = 'Starting a helper kernel…';
const IN_HELPER = 'Wes runs in a helper kernel, without live variables or %wes.';
const UPGRADE = 'To chat meanwhile, upgrade to ipykernel 7 and restart the kernel:';

/** What is said of the kernel, above the chat. `command` is for a cell. `whileBusy` takes the text's place while a cell runs. */
interface Note {
  text: string;
  command?: string;
  whileBusy?: string;
}

const NO_SUBSHELLS: Note = {
  text: `This kernel’s ipykernel does one thing at a time, so the chat waits while a cell runs. ${UPGRADE}`,
  whileBusy: `A cell is running, and the chat waits for it: this ipykernel does one thing at a time. ${UPGRADE}`,
  command: '%pip install "ipykernel>=7"'
};

const FINISHING_IN_HELPER: Note = {
  text: 'The kernel has changed. This turn ends in the helper kernel, where it began.'
};

interface PanelOptions {
  links: Links;
  tracker: INotebookTracker;
  /** Until the layout is restored, it is not known whether a notebook is open. */
  ready: Promise<void>;
  folder: () => string;
  lab: Lab;
  selection: () => Excerpt | null;
  openSource: (root: string, place: SourcePlace) => void;
}

/** Whose chat it is. The chat is mounted anew when any of this changes. */
interface Target {
  link: KernelLink;
  path: string;
  notebook: NotebookPanel | null;
  /** The id and state of the notebook's own kernel, which the note describes. */
  kernelState: string;
}

export class WesPanel extends Widget {
  private shown: Target | null = null;
  private readonly cleanUps: (() => void)[] = [];
  /** The path under which each notebook's chat was last opened, so that a rename shows. */
  private readonly openedAs = new WeakMap<NotebookPanel, string>();
  private pending: { action: Action; notebook: NotebookPanel | null } | null = null;
  private needsSync = false;
  private workspaceRoot = '';
  private updateCount = 0;
  private isRestored = false;
  private wantsFocus = false;

  constructor(private readonly options: PanelOptions) {
    super();
    this.id = 'wes-sidebar';
    Object.assign(this.node, { role: 'region', ariaLabel: 'Wes', tabIndex: -1 });
    this.node.addEventListener(OPEN_SOURCE, event => void this.openSource((event as CustomEvent<SourcePlace>).detail));
    options.links.changed.connect(() => this.update());
    options.tracker.currentChanged.connect((_, notebook) => {
      if (this.pending?.notebook !== notebook) {
        this.pending = null;
      }
      this.update();
    });
    const notebookChanged = () => this.isInUse && this.tellChat({ action: 'notebook_changed' });
    options.tracker.activeCellChanged.connect(notebookChanged);
    this.node.addEventListener('focusin', notebookChanged);
    this.node.addEventListener('pointerenter', notebookChanged);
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
    this.needsSync = true;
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
      const count = ++this.updateCount;
      const isCurrent = () => count === this.updateCount;
      this.showCurrentChat(isCurrent).catch((error: unknown) => {
        if (isCurrent()) {
          this.showFailure(messageOf(error));
        }
      });
    }
  }

  /** `isCurrent` turns false once a later update has begun. */
  private async showCurrentChat(isCurrent: () => boolean): Promise<void> {
    const { links, tracker, folder } = this.options;
    const notebook = tracker.currentWidget;
    const own = notebook && links.of(notebook);
    const isStarting = notebook && !own && !notebook.sessionContext.isReady;
    if (isStarting || own?.state === 'connecting') {
      this.showStatus('Connecting to the notebook’s kernel. If a cell is running, this waits for it.', own);
      return;
    }
    const usesOwnKernel = own?.state === 'ready';
    if (!usesOwnKernel && !this.shown) {
      this.showStatus(STARTING_HELPER);
    }
    const target: Target = {
      link: usesOwnKernel ? own : await links.helper(),
      path: notebook ? notebook.context.localPath : folder(),
      notebook,
      kernelState: [notebook?.sessionContext.session?.kernel?.id, own?.state, own?.loadError].join()
    };
    if (!isCurrent()) {
      return;
    }
    if (target.link.state === 'connecting') {
      this.showStatus(STARTING_HELPER);
    } else if (target.link.state !== 'ready') {
      this.showFailure('The helper kernel has stopped.');
    } else if (this.isShown(target)) {
      if (this.needsSync) {
        this.tellChat({ action: 'sync' });
      }
      this.performPending();
    } else {
      await this.openChat(target, own, isCurrent);
    }
  }

  private isShown({ link, path, notebook, kernelState }: Target): boolean {
    const { shown } = this;
    return (
      shown?.link === link && shown.path === path && shown.notebook === notebook && shown.kernelState === kernelState
    );
  }

  /** `own` is the link to the notebook's own kernel, whether or not that serves the chat. */
  private async openChat(target: Target, own: KernelLink | null, isCurrent: () => boolean): Promise<void> {
    const { link, path, notebook } = target;
    const usesOwnKernel = link === own;
    this.wantsFocus ||= this.node.contains(document.activeElement);
    const lastPath = notebook && this.openedAs.get(notebook);
    const renamedFrom = lastPath && lastPath !== path ? lastPath : null;
    this.showStatus('Opening the conversation…', own);
    let chat = await link.open(path, renamedFrom);
    // Only the kernel that runs a turn can take its approvals, or stop it.
    const busyHelper =
      usesOwnKernel && chat.is_busy_elsewhere ? await this.options.links.helperRunningTurn(path) : null;
    if (busyHelper) {
      chat = await busyHelper.open(path, null);
    }
    const module = await loadModule(chat);
    if (!isCurrent()) {
      return;
    }

    if (busyHelper) {
      this.clear(FINISHING_IN_HELPER, own);
      this.mount(module, busyHelper, chat, notebook);
      this.cleanUps.push(whenIdle(busyHelper, chat, this.remount));
    } else {
      this.clear(usesOwnKernel ? ownKernelNote(own) : helperNote(notebook, own, chat), own);
      this.mount(module, link, chat, notebook);
    }
    if (notebook) {
      this.openedAs.set(notebook, path);
    }
    this.shown = target;
    this.workspaceRoot = rootOf(target, chat);
    // Unless the user has meanwhile begun to type elsewhere.
    if (this.wantsFocus && !document.activeElement?.matches('input, textarea, [contenteditable]')) {
      this.onActivateRequest();
    }
    this.wantsFocus = false;
    this.performPending();
  }

  /** The root may have changed since the chat was opened, as by `git init` above it. */
  private async openSource(place: SourcePlace): Promise<void> {
    const { shown } = this;
    if (shown && !shown.link.waitsForCells) {
      const chat = await shown.link.open(shown.path, null).catch(() => null);
      this.workspaceRoot = chat ? rootOf(shown, chat) : this.workspaceRoot;
    }
    this.options.openSource(this.workspaceRoot, place);
  }

  private mount(module: WidgetModule, link: KernelLink, chat: OpenedChat, notebook: NotebookPanel | null): void {
    const unmount = mountWidget(this.node, module, link, chat, this.options.lab, () => ({
      notebook: notebook && snapshot(notebook),
      selection: this.options.selection()
    }));
    link.reconnected.connect(this.remount);
    this.cleanUps.push(unmount, () => link.reconnected.disconnect(this.remount));
  }

  private readonly remount = (): void => {
    this.shown = null;
    this.update();
  };

  private performPending(): void {
    const { pending } = this;
    this.needsSync = false;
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
  private showStatus(text: string, own: KernelLink | null = null): HTMLElement {
    this.clear(ownKernelNote(own), own);
    const status = element('div', { className: 'wes-host-message', role: 'status', textContent: `${text} ` });
    this.node.append(status);
    return status;
  }

  private showFailure(text: string): void {
    const button = element('button', { className: 'jp-mod-styled', textContent: 'Try again' });
    button.onclick = () => {
      void this.options.links.forgetHelper();
      this.update();
    };
    this.showStatus(text).append(button);
  }
}

function rootOf({ notebook, path }: Target, chat: OpenedChat): string {
  return PathExt.join(notebook ? PathExt.dirname(path) : path, chat.root_from_folder);
}

function ownKernelNote(own: KernelLink | null): Note | null {
  return own?.waitsForCells ? NO_SUBSHELLS : null;
}

function helperNote(notebook: NotebookPanel | null, own: KernelLink | null, chat: OpenedChat): Note {
  if (!notebook) {
    return { text: `${IN_HELPER} To get them, open a Python notebook.` };
  }
  if (!notebook.sessionContext.session?.kernel || own?.state === 'closed') {
    return {
      text: 'This notebook has no running kernel, so Wes uses a helper kernel. It can edit cells, but run none.'
    };
  }
  if (!own) {
    const language = languageOf(notebook);
    return { text: `Wes runs in a helper kernel. It edits and runs ${language} cells, but sees no live variables.` };
  }
  const command = chat.install_command;
  if (own.state === 'missing') {
    return { text: `${IN_HELPER} To get them, install jupyter_wes from a cell and restart the kernel:`, command };
  }
  const detail = own.loadError ? ` (${own.loadError})` : '';
  const why = own.state === 'mismatched' ? 'is another version' : `does not load${detail}`;
  const text = `This kernel’s jupyter_wes ${why}, so Wes runs in a helper kernel, without live variables.`;
  return { text: `${text} Install the server’s version from a cell and restart the kernel:`, command };
}

/** Draws the note into `parent`, and returns what stops it following the kernel. */
function drawNote(parent: HTMLElement, note: Note, own: KernelLink | null): () => void {
  const box = element('div', { className: 'wes-host-note' });
  const text = box.appendChild(document.createTextNode(note.text));
  if (note.command) {
    box.append(' ', element('code', { textContent: note.command }));
  }
  parent.append(box);
  const kernel = own?.kernel;
  const { whileBusy } = note;
  if (!kernel || !whileBusy) {
    return () => undefined;
  }
  const show = (isBusy: boolean) => {
    box.classList.toggle('wes-host-waiting', isBusy);
    text.data = isBusy ? whileBusy : note.text;
  };
  let timer = 0;
  const follow = () => {
    clearTimeout(timer);
    show(false);
    // Until a reloaded page has heard from the kernel, it is unknown, and only a running cell keeps it so.
    if (kernel.status === 'busy' || kernel.status === 'unknown') {
      timer = window.setTimeout(() => show(true), BUSY_AFTER_MS);
    }
  };
  kernel.statusChanged.connect(follow);
  follow();
  return () => {
    clearTimeout(timer);
    kernel.statusChanged.disconnect(follow);
  };
}
