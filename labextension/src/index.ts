/** The extension's entry point: it builds each part, and adds it to JupyterLab or Notebook 7. */
import { ILayoutRestorer, type JupyterFrontEndPlugin } from '@jupyterlab/application';
import { ICommandPalette, IToolbarWidgetRegistry } from '@jupyterlab/apputils';
import { IDocumentManager } from '@jupyterlab/docmanager';
import { IDefaultFileBrowser } from '@jupyterlab/filebrowser';
import { INotebookTracker } from '@jupyterlab/notebook';
import { ISettingRegistry } from '@jupyterlab/settingregistry';
import { IStatusBar } from '@jupyterlab/statusbar';
import { IFormRendererRegistry } from '@jupyterlab/ui-components';
import { createElement } from 'react';
import { Commands, FixButtons } from './commands';
import { Editor } from './editor';
import { wesIcon } from './icon';
import { Links } from './kernel/links';
import { keepAnswersWithOutputs, offerLoadCell } from './magic';
import { addSidebarButton, folderOfTab, isNotebook7, keepOpenAcrossReloads, serveOtherTabs } from './notebook7';
import { cursorIn, selectionIn } from './selection';
import { IndexStatus } from './server';
import { PLUGIN_ID, Preferences, SettingsForm } from './settings';
import { ChatFolder } from './sidebar/folder';
import { WesPanel } from './sidebar/panel';
import { createLab } from './sidebar/widget-host';
import { openSource, outputLinksPlugin } from './source-links';
import { addStaleCommands } from './stale';

const plugin: JupyterFrontEndPlugin<void> = {
  id: PLUGIN_ID,
  description:
    'The Wes sidebar and its commands, the index status, and %wes in every Python kernel that has the package.',
  autoStart: true,
  requires: [INotebookTracker, IDocumentManager],
  optional: [
    IStatusBar,
    IDefaultFileBrowser,
    ILayoutRestorer,
    ICommandPalette,
    ISettingRegistry,
    IFormRendererRegistry,
    IToolbarWidgetRegistry
  ],
  activate(
    app,
    tracker: INotebookTracker,
    documents: IDocumentManager,
    statusBar: IStatusBar | null,
    browser: IDefaultFileBrowser | null,
    restorer: ILayoutRestorer | null,
    palette: ICommandPalette | null,
    registry: ISettingRegistry | null,
    forms: IFormRendererRegistry | null,
    toolbars: IToolbarWidgetRegistry | null
  ) {
    const server = app.serviceManager.serverSettings;
    const preferences = new Preferences(registry);
    const chatFolder = new ChatFolder(app, documents, () => browser?.model.path ?? '');
    const folder = () => (isNotebook7() ? folderOfTab(app.shell) : null) ?? chatFolder.path;
    const links = new Links(app.serviceManager, tracker, new Editor(app));
    const panel: WesPanel = new WesPanel({
      links,
      tracker,
      ready: app.restored,
      folder,
      lab: createLab(app.shell, tracker, preferences, () => panel.title),
      selection: () => selectionIn(app.shell.currentWidget) ?? cursorIn(app.shell.currentWidget),
      openSource: (root, place) => void openSource(app, documents, root, place)
    });
    panel.title.icon = wesIcon;
    panel.title.caption = 'Wes';
    app.shell.add(panel, 'right', { rank: 50 });
    restorer?.add(panel, panel.id);

    const commands = new Commands(app, tracker, panel);
    commands.register(palette);
    new FixButtons(tracker, preferences, notebook => commands.fix(notebook));
    addStaleCommands({ app, tracker, links, preferences, palette, toolbars });
    keepAnswersWithOutputs();
    offerLoadCell(tracker);
    forms?.addRenderer(`${PLUGIN_ID}.assistant`, {
      fieldRenderer: () => createElement(SettingsForm, { server, onSaved: () => panel.catchUp() })
    });

    const status = new IndexStatus(
      server,
      () => tracker.currentWidget?.context.localPath ?? (panel.isInUse ? folder() : null)
    );
    if (isNotebook7()) {
      addSidebarButton(app, panel, status);
      keepOpenAcrossReloads(app, panel);
      serveOtherTabs(app);
    } else {
      statusBar?.registerStatusItem('jupyter-wes:index', { item: status, align: 'left', rank: 10 });
    }
    tracker.currentChanged.connect(() => status.refresh());
    chatFolder.changed.connect(() => {
      panel.update();
      status.refresh();
    });
  }
};

export default [plugin, outputLinksPlugin];
