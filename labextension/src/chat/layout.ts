/** The chat's fixed HTML, and the parts of it that the page fills by itself: the pickers and the first questions. */
import { element } from '../helpers';
import { describeMode, MODES, type Outline, type Setup } from './protocol';

/** The last choice of model, and the action that opens its form. */
export const CONNECT = 'connect_form';
const MAX_STARTERS = 4;
const DATA_FILE = /(?:read|scan)[_.](?:csv|parquet)\(\s*["']([^"'\n{}*:]+\.\w+)["']/;
const FUNCTION = /^def ([a-zA-Z]\w*)/m;
const FOR_ANY_PROJECT = ['Give me a tour of this project', 'Run the tests and explain any failure'];

export const LAYOUT = `
<div class="wes-chat">
  <div class="wes-header">
    <div class="wes-title"><b></b><span class="wes-caption"></span></div>
    <button type="button" class="wes-button" data-action="new">New chat</button>
  </div>
  <nav class="wes-nav" aria-label="Wes">
    <button type="button" data-action="chat" aria-current="page">Chat</button>
    <button type="button" data-action="graph">Graph</button>
    <button type="button" data-action="conversations">History</button>
    <button type="button" data-action="memory">Memory</button>
    <button type="button" data-action="ledger">Ledger</button>
  </nav>
  <div class="wes-page wes-turn" tabindex="-1" hidden></div>
  <div class="wes-transcript" role="log" aria-live="off" aria-label="Conversation with Wes" tabindex="0">
    <section class="wes-intro wes-turn"></section>
    <div class="wes-empty" hidden>
      <h2>What shall we work on?</h2>
      <p>Wes explains code, edits files and cells, and runs them. You choose below what needs your approval.</p>
      <p class="wes-unconnected" hidden>
        No model is connected, so all but the answer works.
        <button type="button" class="wes-button wes-send" data-action="connect_form">Connect a model</button>
      </p>
      <div class="wes-starters" role="group" aria-label="Questions to start with"></div>
      <dl>
        <dt><kbd>@</kbd></dt><dd>a function, file, cell or variable</dd>
        <dt><kbd>/</kbd></dt><dd>commands, such as /undo and /remember</dd>
        <dt>“this”</dt><dd>the selection, or the active cell</dd>
      </dl>
    </div>
  </div>
  <div class="wes-footer">
    <div class="wes-outro wes-turn"></div>
    <div class="wes-total wes-turn"></div>
    <div class="wes-drawer wes-turn" role="region" aria-label="Preview of the request" hidden>
      <div class="wes-modes" role="group" aria-label="What to send"></div>
      <label class="wes-budget">Budget <input type="range" min="500" max="16000" step="250"><output></output></label>
      <div class="wes-items"></div>
    </div>
    <div class="wes-error wes-refusal" role="alert" hidden></div>
    <div class="wes-tip wes-said" role="status" hidden></div>
    <div class="wes-editing wes-tip" role="status" hidden>
      <span></span><button type="button" class="wes-small" data-do="cancel-edit">Cancel</button>
    </div>
    <div class="wes-composer">
      <div class="wes-completions" role="listbox" aria-label="Completions" tabindex="-1" hidden></div>
      <textarea rows="2" aria-label="Ask Wes" aria-autocomplete="list" aria-haspopup="listbox" placeholder="Ask, or describe a change"></textarea>
      <button type="button" class="wes-button wes-send" data-action="ask">Send</button>
      <button type="button" class="wes-button" data-action="stop" title="Escape also stops" hidden>Stop</button>
      <button type="button" class="wes-button" data-steer="toggle" aria-pressed="false">Preview</button>
    </div>
    <div class="wes-choices">
      <div class="wes-mode"><span aria-hidden="true"></span><select name="mode" aria-label="Approval mode"></select></div>
      <select name="model" aria-label="Model"></select>
      <select name="effort" aria-label="Effort"></select>
    </div>
    <div class="wes-steered wes-caption" hidden>
      <span></span> <button type="button" class="wes-small" data-steer="reset">Reset</button>
    </div>
  </div>
  <div class="wes-announcer wes-unseen" aria-live="polite"></div>
</div>`;

/** Finds an element of the layout. */
export type Find = <T extends HTMLElement>(selector: string) => T;

/** The pickers for the approval mode, the model and its effort. */
export function drawChoices(find: Find, setup: Setup): void {
  const models = setup.models.map(model => new Option(modelLabel(model, setup.models), model));
  const efforts = setup.efforts.map(effort => new Option(effort === 'default' ? 'Effort' : effort, effort));
  fill(find('.wes-choices [name="model"]'), [...models, new Option('Connect a model…', CONNECT)], setup.model);
  fill(find('.wes-choices [name="effort"]'), efforts, setup.effort);
  const modes = setup.modes.map(mode => new Option(describeMode(mode), mode));
  fill(find('.wes-choices [name="mode"]'), modes, setup.mode);
  // The open list explains each mode; closed, there is room only for a name.
  find('.wes-mode span').textContent = MODES[setup.mode]?.[0] ?? setup.mode;
  find('.wes-mode').title = describeMode(setup.mode);
  find('.wes-mode').dataset.mode = setup.mode;
  find('.wes-unconnected').hidden = setup.connected;
}

/** Without its provider, unless another has a model of the same name. */
function modelLabel(model: string, models: string[]): string {
  const nameOf = (prefixed: string) => prefixed.slice(prefixed.indexOf(':') + 1);
  const namesakes = models.filter(other => nameOf(other) === nameOf(model));
  return namesakes.length > 1 ? model : nameOf(model);
}

function fill(select: HTMLSelectElement, options: HTMLOptionElement[], value: string): void {
  // Replacing the options would close an open list.
  if ([...select.options].map(option => option.value).join() !== options.map(option => option.value).join()) {
    select.replaceChildren(...options);
  }
  select.value = value;
}

/** First questions that fit the open notebook. A click only fills the composer. */
export function drawStarters(list: HTMLElement, outline: Outline | null): void {
  const texts = starters(outline).slice(0, MAX_STARTERS);
  if (texts.join('') !== list.textContent) {
    list.replaceChildren(...texts.map(starterButton));
  }
}

function starterButton(textContent: string): HTMLButtonElement {
  const button = element('button', { type: 'button', className: 'wes-button', textContent });
  button.dataset.do = 'start';
  return button;
}

function starters(outline: Outline | null): string[] {
  if (!outline) {
    return FOR_ANY_PROJECT;
  }
  const { cells, active, name } = outline;
  const code = cells.filter(cell => cell.isCode && cell.source.trim());
  if (!code.length) {
    return ['Add cells that show how to use this project', ...FOR_ANY_PROJECT];
  }
  const firstMatch = (pattern: RegExp) => code.map(cell => pattern.exec(cell.source)?.[1]).find(Boolean);
  const failedIndex = cells.findIndex(cell => cell.hasFailed);
  const dataFile = firstMatch(DATA_FILE);
  const functionName = firstMatch(FUNCTION);
  return [
    failedIndex >= 0 ? `Fix the error in @cell ${failedIndex + 1}` : '',
    `Summarise what ${mention(name)} does`,
    dataFile ? `Add a cell that plots ${mention(dataFile)}` : '',
    functionName ? `Write a test for @${functionName} and run it` : '',
    code.includes(cells[active - 1]) ? `Explain @cell ${active}` : '',
    ...FOR_ANY_PROJECT
  ].filter(Boolean);
}

function mention(path: string): string {
  return /^[\p{L}\p{N}_./-]+$/u.test(path) ? `@${path}` : `@"${path}"`;
}
