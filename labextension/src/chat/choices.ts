/** The pickers for the approval mode, the model and its effort. */
import type { Find } from './layout';
import { modeLine, MODES } from './modes';
import type { Setup } from './protocol';

export const CONNECT = 'connect_form';

export function drawChoices(find: Find, setup: Setup): void {
  const named = setup.models.map(name => name.slice(name.indexOf(':') + 1));
  const label = (i: number) => (named.filter(name => name === named[i]).length > 1 ? setup.models[i] : named[i]);
  const models = setup.models.map((model, i) => new Option(label(i), model));
  const efforts = setup.efforts.map(effort => new Option(effort === 'default' ? 'Effort' : effort, effort));
  fill(find('.wes-choices [name="model"]'), [...models, new Option('Connect a model…', CONNECT)], setup.model);
  fill(find('.wes-choices [name="effort"]'), efforts, setup.effort);
  const modes = setup.modes.map(mode => new Option(modeLine(mode), mode));
  fill(find('.wes-choices [name="mode"]'), modes, setup.mode);
  // The open list explains each mode; closed, there is room only for a name.
  find('.wes-mode span').textContent = MODES[setup.mode]?.[0] ?? setup.mode;
  find('.wes-mode').title = modeLine(setup.mode);
  find('.wes-mode').dataset.mode = setup.mode;
  find('.wes-unconnected').hidden = setup.connected;
}

/** In the connect form, each provider brings its saved endpoint. */
export function followProvider(event: Event): void {
  const select = event.target;
  if (select instanceof HTMLSelectElement && select.name === 'provider') {
    const endpoint = select.form?.elements.namedItem('base_url');
    if (endpoint instanceof HTMLInputElement) {
      endpoint.value = select.selectedOptions[0].dataset.url ?? '';
    }
  }
}

function fill(select: HTMLSelectElement, options: HTMLOptionElement[], value: string): void {
  // Replacing the options would close an open list.
  if ([...select.options].map(option => option.value).join() !== options.map(option => option.value).join()) {
    select.replaceChildren(...options);
  }
  select.value = value;
}
