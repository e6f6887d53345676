/** Serves the approval and Undo buttons that `%wes` draws in a cell's output. */
import { Notification } from '@jupyterlab/apputils';
import { CodeCell } from '@jupyterlab/cells';
import type { NotebookPanel } from '@jupyterlab/notebook';
import type { KernelLink } from '../link';

const CONTROLS = '.jp-OutputArea .wes-turn :is([data-action="decide"], [data-action="undo"])';
// JupyterLab strips the data attributes of an output that it does not trust, such as one that a collaborator ran.
const DISARMED = '.jp-OutputArea .wes-turn:not(:has([data-action])) :is(.wes-waiting, .wes-changed) :is(button, form)';

export function serveOutputButtons(panel: NotebookPanel, link: () => KernelLink | null): void {
  async function act(control: HTMLElement, more = {}): Promise<void> {
    const kernel = link();
    const { error, outcome } =
      kernel?.state === 'ready'
        ? await kernel.act({ ...control.dataset, ...more })
        : { error: 'This needs a running kernel that has jupyter_wes.', outcome: undefined };
    if (error) {
      Notification.error(error, { autoClose: 10_000 });
    } else if (outcome) {
      showUndone(panel, control.dataset.asked ?? '', outcome);
    }
  }

  function refuse(event: Event): void {
    event.preventDefault(); // Or a form would reload the page.
    Notification.info('This output was not made in this page. Use the same button in Wes’s sidebar.', {
      autoClose: 10_000
    });
  }

  panel.addClass('wes-serves-outputs');
  panel.node.addEventListener('click', event => {
    const button = (event.target as Element).closest<HTMLElement>('button');
    if (button?.matches(CONTROLS)) {
      void act(button);
    } else if (button?.matches(DISARMED)) {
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
      void act(form, { comment: new FormData(form).get('comment') });
    } else if (form.matches(DISARMED)) {
      refuse(event);
    }
  });
}

/** In the output's model, so that the saved notebook says it too. */
function showUndone(panel: NotebookPanel, asked: string, outcome: string): void {
  for (const cell of panel.content.widgets.filter(each => each instanceof CodeCell)) {
    for (let index = 0; index < cell.model.outputs.length; index++) {
      const output = cell.model.outputs.get(index);
      const html = output.data['text/html'];
      if (typeof html === 'string' && html.includes(`data-asked="${asked}"`)) {
        const inert = Object.assign(document.createElement('template'), { innerHTML: html });
        inert.content.querySelector('.wes-changed')?.replaceChildren(outcome);
        inert.content.querySelectorAll('.wes-done:has(.wes-diff) .wes-state').forEach(s => (s.textContent = 'Undone'));
        cell.model.outputs.set(index, {
          ...output.toJSON(),
          data: { ...output.data, 'text/html': inert.innerHTML }
        });
      }
    }
  }
}
