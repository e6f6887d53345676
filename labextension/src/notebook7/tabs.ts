/** Opens a place in another browser tab. What that tab is to do travels in its address, or in a message. */
import type { JupyterFrontEnd } from '@jupyterlab/application';
import { Notification } from '@jupyterlab/apputils';
import { URLExt } from '@jupyterlab/coreutils';
import { DocumentWidget } from '@jupyterlab/docregistry';
import { reveal, type Spot } from '../reveal';

const SETTINGS = '#wes-settings';
const SPOT = /^#wes-(?:cell-(\d+)-)?line-(\d+)$/;

export function openInTab(app: JupyterFrontEnd, path: string, { cell, line }: Spot): void {
  const hash = `#wes-${cell === null ? '' : `cell-${cell}-`}line-${line}`;
  const url = urlOf(app, cell === null ? 'edit' : 'notebooks', URLExt.encodeParts(path));
  const needsEditor = cell === null && app.docRegistry.defaultWidgetFactory(path).name !== 'Editor';
  // Notebook has renamed this parameter.
  const query = needsEditor ? '?open-with=Editor&factory=Editor' : '';
  open(`${url}${query}`, hash, nameOf(app, path));
}

/** Only the file browser's page has the settings editor. */
export function openSettingsInTab(app: JupyterFrontEnd): void {
  open(urlOf(app, 'tree'), SETTINGS, '_blank');
}

/** Lets other tabs find this one, and does what they ask. */
export function serveOtherTabs(app: JupyterFrontEnd): void {
  const follow = async (hash: string) => {
    await app.restored;
    const [shown, spot] = [app.shell.currentWidget, SPOT.exec(hash)];
    if (hash === SETTINGS && app.commands.hasCommand('settingeditor:open')) {
      await app.commands.execute('wes:settings');
    } else if (spot && shown instanceof DocumentWidget) {
      await reveal(shown, { cell: Number(spot[1]) || null, line: Number(spot[2]) || 1 });
    }
  };
  if (location.hash === SETTINGS || SPOT.test(location.hash)) {
    void follow(location.hash);
    history.replaceState(history.state, '', location.pathname + location.search);
  }
  window.addEventListener('message', ({ origin, data }) => {
    if (origin === location.origin && typeof data === 'string' && SPOT.test(data)) {
      void follow(data);
    }
  });
  void app.restored.then(() => {
    const shown = app.shell.currentWidget;
    if (shown instanceof DocumentWidget) {
      const name = () => (window.name = nameOf(app, shown.context.localPath));
      name();
      shown.context.pathChanged.connect(name);
      window.addEventListener('pagehide', () => (window.name = ''));
    }
  });
}

function open(url: string, hash: string, name: string): void {
  const tab = window.open('', name); // Without an address, a tab of that name is not reloaded.
  if (!tab) {
    const actions = [{ label: 'Open it', callback: () => open(url, hash, name) }];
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

function nameOf(app: JupyterFrontEnd, path: string): string {
  return `jupyter-wes:${urlOf(app)}:${path}`;
}
