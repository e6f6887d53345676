/**
 * Keeps a link to each notebook's kernel, which also loads %wes there, and one to the helper kernel.
 *
 * The buttons in the output of `%wes` reach their kernel by these links.
 */
import { Notification } from '@jupyterlab/apputils';
import { CodeCell } from '@jupyterlab/cells';
import { signalToPromise } from '@jupyterlab/coreutils';
import type { INotebookTracker, NotebookPanel } from '@jupyterlab/notebook';
import type { Kernel, ServiceManager } from '@jupyterlab/services';
import { Signal } from '@lumino/signaling';
import type { ControlData } from '../chat/protocol';
import { snapshot } from '../content';
import type { Editor } from '../editor';
import { droppedParts, element, ignoreRepeats, messageOf } from '../helpers';
import { requestApi } from '../server';
import { KernelLink } from './link';

const HELPER_NAME = 'wes-helper';
const CONTROLS = '.jp-OutputArea .wes-turn :is([data-action="decide"], [data-action="undo"])';
// JupyterLab strips the data attributes of an output that it does not trust, such as one that a collaborator ran.
const UNTRUSTED_CONTROLS =
  '.jp-OutputArea .wes-turn:not(:has([data-action])) :is(.wes-waiting, .wes-changed) :is(button, form)';

export class Links {
  readonly changed = new Signal<this, void>(this);
  private readonly links = new WeakMap<Kernel.IKernelConnection, KernelLink>();
  private helperLink: Promise<KernelLink> | null = null;

  constructor(
    private readonly services: ServiceManager.IManager,
    tracker: INotebookTracker,
    private readonly editor: Editor
  ) {
    tracker.forEach(panel => this.follow(panel));
    tracker.widgetAdded.connect((_, panel) => this.follow(panel));
    editor.kernels.restartedForTurn.connect((_, panel) => {
      this.resumeTurn(panel).catch((error: unknown) => Notification.error(`Wes cannot go on: ${messageOf(error)}`));
    });
  }

  /** Null if the notebook has no Python kernel. */
  of(panel: NotebookPanel): KernelLink | null {
    const kernel = panel.sessionContext.session?.kernel;
    const language = kernel && this.services.kernelspecs.specs?.kernelspecs[kernel.name]?.language;
    if (!kernel || !language?.toLowerCase().startsWith('python')) {
      return null;
    }
    let link = this.links.get(kernel);
    if (!link) {
      link = new KernelLink(kernel, this.editor, () => panel.context.localPath, panel);
      link.stateChanged.connect(() => this.changed.emit());
      this.links.set(kernel, link);
    }
    return link;
  }

  /** Once it has been shut down it stays so, until `forgetHelper`. */
  helper(): Promise<KernelLink> {
    this.helperLink ??= this.startHelper();
    return this.helperLink;
  }

  /** The helper, if it is running a turn of this notebook's chat. None is started to find that out. */
  async helperRunningTurn(path: string): Promise<KernelLink | null> {
    await this.services.kernels.refreshRunning();
    if (![...this.services.kernels.running()].some(kernel => kernel.name === HELPER_NAME)) {
      return null;
    }
    const link = await this.helper();
    while (link.state === 'connecting') {
      await signalToPromise(link.stateChanged);
    }
    return link.state === 'ready' && (await link.open(path, null)).is_running ? link : null;
  }

  /** Lets `helper` start another, if this one has stopped or never started. */
  async forgetHelper(): Promise<void> {
    if (!this.helperLink) {
      return;
    }
    const link = await this.helperLink.catch(() => null);
    if (!link || link.state === 'closed') {
      this.helperLink = null;
    }
    this.changed.emit();
  }

  /** Has the new kernel take up the turn that asked for the restart, whether or not the sidebar shows it. */
  private async resumeTurn(panel: NotebookPanel): Promise<void> {
    const link = this.of(panel);
    while (link?.state === 'connecting') {
      await signalToPromise(link.stateChanged);
    }
    if (link?.state !== 'ready') {
      throw new Error('the restarted kernel does not load jupyter_wes.');
    }
    const { model_id } = await link.open(panel.context.localPath, null);
    const content = { action: 'retry', notebook: snapshot(panel) } as const;
    link.send({ type: 'widget', model_id, content });
  }

  private async startHelper(): Promise<KernelLink> {
    const model = await requestApi<Kernel.IModel>(this.services.serverSettings, 'helper-kernel', 'POST');
    await this.services.kernels.refreshRunning();
    const kernel = this.services.kernels.connectTo({ model, handleComms: false });
    const link = new KernelLink(kernel, this.editor, () => '');
    link.stateChanged.connect(() => this.changed.emit());
    return link;
  }

  private follow(panel: NotebookPanel): void {
    const update = () => {
      if (!panel.isDisposed) {
        this.of(panel);
        this.changed.emit();
      }
    };
    serveOutputButtons(panel, () => this.of(panel));
    panel.sessionContext.kernelChanged.connect((_, { newValue: kernel }) => {
      if (kernel) {
        this.editor.runs.follow(kernel);
      }
    });
    panel.sessionContext.kernelChanged.connect(update);
    panel.context.pathChanged.connect(update);
    void panel.sessionContext.ready.then(update);
    update();
  }
}

/** Serves the approval and Undo buttons that `%wes` draws in a cell's output. */
function serveOutputButtons(panel: NotebookPanel, currentLink: () => KernelLink | null): void {
  async function act(control: HTMLElement, typed: ControlData = {}): Promise<void> {
    const link = currentLink();
    if (link?.state !== 'ready') {
      Notification.error('This needs a running kernel that has jupyter_wes.', { autoClose: 10_000 });
      return;
    }
    const { error, outcome, label = '' } = await link.act({ ...control.dataset, ...typed });
    if (error) {
      Notification.error(error, { autoClose: 10_000 });
    } else if (outcome) {
      showUndone(panel, control.dataset.asked ?? '', outcome, label);
    }
  }

  function refuse(event: Event): void {
    event.preventDefault(); // Or a form would reload the page.
    Notification.info('This output was not made in this page. Use the same button in Wes’s sidebar.', {
      autoClose: 10_000
    });
  }

  panel.addClass('wes-serves-outputs');
  panel.addClass('wes-drops-parts');
  ignoreRepeats(panel.node, '.jp-OutputArea .wes-turn button');
  panel.node.addEventListener('click', event => {
    const button = (event.target as Element).closest<HTMLElement>('button');
    if (button?.matches(CONTROLS)) {
      void act(button, droppedParts(button));
    } else if (button?.matches(UNTRUSTED_CONTROLS)) {
      refuse(event);
    }
  });
  // Within a cell, JupyterLab cancels what Enter would do.
  panel.node.addEventListener('keydown', event => {
    const form = event.target instanceof HTMLInputElement ? event.target.form : null;
    if (event.key === 'Enter' && !event.isComposing && form?.matches(CONTROLS)) {
      event.preventDefault();
      form.requestSubmit();
    }
  });
  panel.node.addEventListener('submit', event => {
    const form = event.target as HTMLFormElement;
    if (form.matches(CONTROLS)) {
      event.preventDefault();
      void act(form, { comment: new FormData(form).get('comment') as string | null });
    } else if (form.matches(UNTRUSTED_CONTROLS)) {
      refuse(event);
    }
  });
}

/** In the output's model, so that the saved notebook says it too. */
function showUndone(panel: NotebookPanel, asked: string, outcome: string, label: string): void {
  for (const cell of panel.content.widgets.filter(each => each instanceof CodeCell)) {
    for (let index = 0; index < cell.model.outputs.length; index++) {
      const output = cell.model.outputs.get(index);
      const html = output.data['text/html'];
      if (typeof html === 'string' && html.includes(`data-asked="${asked}"`)) {
        const template = element('template', { innerHTML: html });
        template.content.querySelector('.wes-changed')?.replaceChildren(outcome);
        for (const state of template.content.querySelectorAll('.wes-done:has(.wes-diff) .wes-state')) {
          state.textContent = label;
        }
        cell.model.outputs.set(index, {
          ...output.toJSON(),
          data: { ...output.data, 'text/html': template.innerHTML }
        });
      }
    }
  }
}
