/** Keeps a link to each notebook's kernel, which also loads %wes there, and one to the helper kernel. */
import { signalToPromise } from '@jupyterlab/coreutils';
import type { INotebookTracker, NotebookPanel } from '@jupyterlab/notebook';
import type { Kernel, ServiceManager } from '@jupyterlab/services';
import { Signal } from '@lumino/signaling';
import { requestApi } from './api';
import type { Desk } from './desk';
import { serveOutputButtons } from './desk/output-buttons';
import { KernelLink } from './link';

const HELPER_NAME = 'wes-helper';

export class Links {
  readonly changed = new Signal<this, void>(this);
  private readonly links = new WeakMap<Kernel.IKernelConnection, KernelLink>();
  private helperLink: Promise<KernelLink> | null = null;

  constructor(
    private readonly services: ServiceManager.IManager,
    tracker: INotebookTracker,
    private readonly desk: Desk
  ) {
    tracker.forEach(panel => this.follow(panel));
    tracker.widgetAdded.connect((_, panel) => this.follow(panel));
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
      link = new KernelLink(kernel, this.desk, () => panel.context.localPath, panel);
      link.stateChanged.connect(() => this.changed.emit());
      this.links.set(kernel, link);
    }
    return link;
  }

  /** Once it has been shut down it stays so, until `forgetHelper`. */
  helper(): Promise<KernelLink> {
    return (this.helperLink ??= this.startHelper());
  }

  /** The helper, if it is at work on this notebook's chat. None is started to find that out. */
  async helperAtWorkOn(path: string): Promise<KernelLink | null> {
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

  forgetHelper(): void {
    void this.helperLink
      ?.then(
        link => link.state === 'closed' && (this.helperLink = null),
        () => (this.helperLink = null)
      )
      .then(() => this.changed.emit());
  }

  private async startHelper(): Promise<KernelLink> {
    const model = await requestApi<Kernel.IModel>(this.services.serverSettings, 'helper-kernel', 'POST');
    await this.services.kernels.refreshRunning();
    const link = new KernelLink(this.services.kernels.connectTo({ model, handleComms: false }), this.desk, () => '');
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
    panel.sessionContext.kernelChanged.connect((_, { newValue }) => newValue && this.desk.runs.follow(newValue));
    panel.sessionContext.kernelChanged.connect(update);
    panel.context.pathChanged.connect(update);
    void panel.sessionContext.ready.then(update);
    update();
  }
}
