/** Notebook 7 gives each document a browser tab, and has neither a status bar nor tabs for its side panels. */
import type { JupyterFrontEnd } from '@jupyterlab/application';
import type { ISessionContext } from '@jupyterlab/apputils';
import { PageConfig, PathExt } from '@jupyterlab/coreutils';
import { DocumentWidget } from '@jupyterlab/docregistry';
import { PanelLayout, Widget } from '@lumino/widgets';
import { wesIcon } from '../icon';

const RIGHTMOST = 20_000;
const STORAGE_KEY = 'jupyter-wes:sidebar';

export function isNotebook7(): boolean {
  return PageConfig.getOption('notebookPage') !== '';
}

/** Of this tab's document or console. Null on the other pages. */
export function folderOfTab({ currentWidget: shown }: JupyterFrontEnd.IShell): string | null {
  const path =
    shown instanceof DocumentWidget
      ? shown.context.localPath
      : (shown as { sessionContext?: ISessionContext } | null)?.sessionContext?.path;
  return path === undefined ? null : PathExt.dirname(path);
}

/** In the menu bar, which every page has. Its label is the index's status. */
export function addSidebarButton(app: JupyterFrontEnd, sidebar: Widget, status: Widget): void {
  const button = new Widget({ tag: 'button' });
  const layout = (button.layout = new PanelLayout());
  layout.addWidget(new Widget({ node: wesIcon.element({ tag: 'span' }) }));
  layout.addWidget(status);
  button.id = 'wes-sidebar-button';
  button.node.onclick = () => {
    const side = [...app.shell.widgets('left')].includes(sidebar) ? 'left' : 'right';
    void app.commands.execute('application:toggle-panel', { side, id: sidebar.id, title: 'Wes' });
  };
  const mirror = () => {
    const { caption, className } = sidebar.title;
    Object.assign(button.node, { ariaLabel: caption, ariaExpanded: String(sidebar.isVisible) });
    button.toggleClass('wes-tab-waiting', className !== '');
  };
  sidebar.title.changed.connect(mirror);
  new ResizeObserver(mirror).observe(sidebar.node);
  mirror();
  app.shell.add(button, 'menu', { rank: RIGHTMOST });
}

/** No layout is restored there. A tab that this one opens inherits its storage, hence the address. */
export function keepOpenAcrossReloads(app: JupyterFrontEnd, sidebar: Widget): void {
  if (sessionStorage.getItem(STORAGE_KEY) === location.pathname) {
    void app.restored.then(() => app.shell.activateById(sidebar.id)); // Notebook closes its panels as it starts.
  }
  window.addEventListener('pagehide', () =>
    sessionStorage.setItem(STORAGE_KEY, sidebar.isVisible ? location.pathname : '')
  );
}
