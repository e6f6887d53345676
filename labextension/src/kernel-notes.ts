/** What the sidebar says about the notebook's kernel, above the chat. */
import type { NotebookPanel } from '@jupyterlab/notebook';
import type { KernelLink, OpenedChat } from './link';
import { languageOf } from './notebook';

const BUSY_AFTER_MS = 700;
const LACKS = 'Wes runs in a helper kernel, without live variables or %wes.';
const UPGRADE = 'To chat meanwhile, upgrade to ipykernel 7 and restart the kernel:';

/** `command` is for a cell. `whileBusy` takes the text's place while a cell runs. */
export interface Note {
  text: string;
  command?: string;
  whileBusy?: string;
}

const NO_SUBSHELLS = {
  text: `This kernel’s ipykernel does one thing at a time, so the chat waits while a cell runs. ${UPGRADE}`,
  whileBusy: `A cell is running, and the chat waits for it: this ipykernel does one thing at a time. ${UPGRADE}`,
  command: '%pip install "ipykernel>=7"'
};

export const FINISHING: Note = { text: 'The kernel has changed. This turn ends in the helper kernel, where it began.' };

export function ownKernelNote(own: KernelLink | null): Note | null {
  return own?.waitsForCells ? NO_SUBSHELLS : null;
}

export function helperNote(notebook: NotebookPanel | null, own: KernelLink | null, chat: OpenedChat): Note {
  if (!notebook) {
    return { text: `${LACKS} To get them, open a Python notebook.` };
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
    return { text: `${LACKS} To get them, install jupyter_wes from a cell and restart the kernel:`, command };
  }
  const why = own.state === 'mismatched' ? 'is another version' : `does not load${own.fault && ` (${own.fault})`}`;
  const text = `This kernel’s jupyter_wes ${why}, so Wes runs in a helper kernel, without live variables.`;
  return { text: `${text} Install the server’s version from a cell and restart the kernel:`, command };
}

/** Draws the note into `parent`, and returns what stops it following the kernel. */
export function drawNote(parent: HTMLElement, note: Note, own: KernelLink | null): () => void {
  const box = Object.assign(document.createElement('div'), { className: 'wes-host-note' });
  const text = box.appendChild(document.createTextNode(note.text));
  if (note.command) {
    box.append(' ', Object.assign(document.createElement('code'), { textContent: note.command }));
  }
  parent.append(box);
  const [kernel, { whileBusy }] = [own?.kernel, note];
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
