/** Notebook 7 gives each document a browser tab, and has neither a status bar nor tabs for its side panels. */
import type { JupyterFrontEnd } from '@jupyterlab/application';
import { Notification, type ISessionContext } from '@jupyterlab/apputils';
import { PageConfig, PathExt, URLExt } from '@jupyterlab/coreutils';
import { DocumentWidget } from '@jupyterlab/docregistry';
import { PanelLayout, Widget } from '@lumino/widgets';
import type { Position } from './chat/protocol';
import { wesIcon } from './icon';
import { reveal } from './selection';

const RIGHTMOST = 20_000;
const STORAGE_KEY = 'jupyter-wes:sidebar';
const SETTINGS_HASH = '#wes-settings';
const POSITION_HASH = /^#wes-(?:cell-(\d+)-)?line-(\d+)$/;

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
  const layout = new PanelLayout();
  button.layout = layout;
  layout.addWidget(new Widget({ node: wesIcon.element({ tag: 'span' }) }));
  layout.addWidget(status);
  button.id = 'wes-sidebar-button';
  button.node.onclick = () => {
    const side = [...app.shell.widgets('left')].includes(sidebar) ? 'left' : 'right';
    void app.commands.execute('application:toggle-panel', { side, id: sidebar.id, title: 'Wes' });
  };
  const followSidebar = () => {
    const { caption, className } = sidebar.title;
    button.node.ariaLabel = caption;
    button.node.ariaExpanded = String(sidebar.isVisible);
    button.toggleClass('wes-tab-waiting', className !== '');
  };
  sidebar.title.changed.connect(followSidebar);
  new ResizeObserver(followSidebar).observe(sidebar.node);
  followSidebar();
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

/** What the other tab is to do travels in its address, or in a message if it is open already. */
export function openInTab(app: JupyterFrontEnd, path: string, { cell, line }: Position): void {
  const hash = cell === null ? `#wes-line-${line}` : `#wes-cell-${cell}-line-${line}`;
  const url = urlOf(app, cell === null ? 'edit' : 'notebooks', URLExt.encodeParts(path));
  const needsEditor = cell === null && app.docRegistry.defaultWidgetFactory(path).name !== 'Editor';
  // Notebook has renamed this parameter.
  const query = needsEditor ? '?open-with=Editor&factory=Editor' : '';
  openTab(`${url}${query}`, hash, tabName(app, path));
}

/** Only the file browser's page has the settings editor. */
export function openSettingsInTab(app: JupyterFrontEnd): void {
  openTab(urlOf(app, 'tree'), SETTINGS_HASH, '_blank');
}

/** Lets other tabs find this one, and does what they ask. */
export function serveOtherTabs(app: JupyterFrontEnd): void {
  const follow = async (hash: string) => {
    await app.restored;
    const shown = app.shell.currentWidget;
    const position = POSITION_HASH.exec(hash);
    if (hash === SETTINGS_HASH && app.commands.hasCommand('settingeditor:open')) {
      await app.commands.execute('wes:settings');
    } else if (position && shown instanceof DocumentWidget) {
      await reveal(shown, { cell: Number(position[1]) || null, line: Number(position[2]) || 1 });
    }
  };
  if (location.hash === SETTINGS_HASH || POSITION_HASH.test(location.hash)) {
    void follow(location.hash);
    history.replaceState(history.state, '', location.pathname + location.search);
  }
  window.addEventListener('message', ({ origin, data }) => {
    if (origin === location.origin && typeof data === 'string' && POSITION_HASH.test(data)) {
      void follow(data);
    }
  });
  void app.restored.then(() => {
    const shown = app.shell.currentWidget;
    if (shown instanceof DocumentWidget) {
      const nameThisTab = () => (window.name = tabName(app, shown.context.localPath));
      nameThisTab();
      shown.context.pathChanged.connect(nameThisTab);
      window.addEventListener('pagehide', () => (window.name = ''));
    }
  });
}

function openTab(url: string, hash: string, name: string): void {
  const tab = window.open('', name); // Without an address, a tab of that name is not reloaded.
  if (!tab) {
    const actions = [{ label: 'Open it', callback: () => openTab(url, hash, name) }];
    Notification.warning('The browser has blocked a new tab.', { actions, autoClose: 10_000 });
  } else if (tab.location.href === 'about:blank') {
    tab.location.href = url + hash;
  } else {
    tab.postMessage(hash, location.origin);
    tab.focus();
  }
}

function urlOf(app: JupyterFrontEnd, ...parts: string[]): string {
  return URLExt.join(app.serviceManager.serverSettings.baseUrl, ...parts);
}

function tabName(app: JupyterFrontEnd, path: string): string {
  return `jupyter-wes:${urlOf(app)}:${path}`;
}
