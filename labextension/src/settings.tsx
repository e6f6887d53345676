/**
 * The two kinds of setting in JupyterLab's settings editor.
 *
 * The front end's preferences are JupyterLab's to store, and `schema/plugin.json` describes them. Wes's own settings
 * live in `settings.toml` alone, so their form reads and saves through the server extension.
 */
import type { ServerConnection } from '@jupyterlab/services';
import type { ISettingRegistry } from '@jupyterlab/settingregistry';
import { Signal } from '@lumino/signaling';
import React, { useEffect, useId, useRef, useState } from 'react';
import { describeMode, MODES, type ApprovalMode, type ChatPreferences } from './chat/protocol';
import { messageOf } from './helpers';
import { requestApi } from './server';

export const PLUGIN_ID = 'jupyter-wes:plugin';

const FIELDS = {
  mode: ['Approval mode', 'For conversations that have not chosen their own.'],
  send_outputs: ['Send cell outputs', 'Outputs that the notebook shows go to the model, capped.'],
  send_values: ['Send values of variables', 'Otherwise only their types, shapes and columns are sent.'],
  budget: ['Code budget', 'The most tokens of code that go with a question.'],
  turn_limit: ['Limit for a turn', 'US dollars at which a turn pauses. Empty means no limit.'],
  day_limit: ['Limit for a day', 'US dollars a day at which turns pause. Empty means no limit.']
} satisfies Record<string, [label: string, help: string]>;

type Name = keyof typeof FIELDS;
type Value = string | number | boolean | null;

/** `overridden` names the environment variable that wins over a setting. `at_most` is the administrator's. */
interface Form {
  file: string;
  values: Record<Name, Value>;
  overridden: Partial<Record<Name, string>>;
  at_most: Partial<Record<Name, Value>>;
}

export class Preferences {
  values: ChatPreferences & { fixButton: boolean; staleMarks: boolean } = {
    fixButton: true,
    staleMarks: true,
    completion: true,
    sendKey: 'Enter'
  };
  readonly changed = new Signal<this, void>(this);

  constructor(registry: ISettingRegistry | null) {
    registry?.load(PLUGIN_ID).then(
      settings => {
        const read = () => {
          this.values = { ...this.values, ...settings.composite };
          this.changed.emit();
        };
        settings.changed.connect(read);
        read();
      },
      (error: unknown) => console.warn('Wes uses its default preferences.', error)
    );
  }
}

export function SettingsForm({ server, onSaved }: { server: ServerConnection.ISettings; onSaved: () => void }) {
  const [form, setForm] = useState<Form | null>(null);
  // Without a name, it is the form that has failed to load.
  const [failure, setFailure] = useState<{ name?: Name; text: string } | null>(null);
  const lastRequest = useRef(Promise.resolve());

  /** In order, so that an older reply never overwrites a newer one. */
  function enqueue(request: () => Promise<void>, name?: Name): void {
    lastRequest.current = lastRequest.current.then(request).then(
      () => setFailure(null),
      (error: unknown) => setFailure({ name, text: messageOf(error) })
    );
  }

  function load(): void {
    enqueue(async () => setForm(await requestApi<Form>(server, 'settings')));
  }

  function save(name: Name, value: Value): void {
    enqueue(async () => {
      setForm(await requestApi<Form>(server, 'settings', 'PUT', { [name]: value }));
      onSaved();
    }, name);
  }

  function failureOf(name?: Name): React.ReactNode {
    if (!failure?.text || failure.name !== name) {
      return null;
    }
    return (
      <div className="wes-setting-fault" role="alert">
        {failure.text}
      </div>
    );
  }

  useEffect(() => {
    load();
    window.addEventListener('focus', load); // The file may have been edited elsewhere.
    return () => window.removeEventListener('focus', load);
  }, []);

  return (
    <fieldset className="wes-settings">
      <legend>Assistant</legend>
      {form && (
        <p>
          These are saved in <code>{form.file}</code>, and also apply to <code>%wes</code> and <code>wes</code>.
        </p>
      )}
      {failureOf()}
      {form &&
        (Object.keys(FIELDS) as Name[]).map(name => (
          <Field key={name} name={name} form={form} save={value => save(name, value)}>
            {failureOf(name)}
          </Field>
        ))}
    </fieldset>
  );
}

type FieldProps = React.PropsWithChildren<{ name: Name; form: Form; save: (value: Value) => void }>;

function Field({ name, form, save, children }: FieldProps) {
  const [label, help] = FIELDS[name];
  const saved = form.values[name];
  const variable = form.overridden[name];
  const limit = form.at_most[name];
  const id = useId();
  const [value, setValue] = useState(saved);
  useEffect(() => setValue(saved), [saved]);

  function choose(chosen: Value): void {
    setValue(chosen);
    save(chosen);
  }

  function saveTyped(): void {
    if (value !== saved) {
      save(parseNumber(String(value ?? '')));
    }
  }

  function saveOnEnter(event: React.KeyboardEvent): void {
    if (event.key === 'Enter') {
      event.preventDefault();
      saveTyped();
    }
  }

  const isCheckbox = typeof saved === 'boolean';
  const isMode = name === 'mode';
  const common = { id, disabled: Boolean(variable), 'aria-describedby': `${id}-help` };
  return (
    <div className="wes-setting">
      {isCheckbox && (
        <input {...common} type="checkbox" checked={value === true} onChange={event => choose(event.target.checked)} />
      )}
      <label htmlFor={id}>{label}</label>
      <p id={`${id}-help`}>
        {help} {variable && <b>The environment variable {variable} overrides this.</b>}{' '}
        {limit !== undefined && (
          <b>
            Your administrator allows nothing beyond {isMode ? `“${String(limit)}”` : `$${Number(limit).toFixed(2)}`}.
          </b>
        )}
      </p>
      {isMode && (
        <select {...common} value={String(value)} onChange={event => choose(event.target.value)}>
          {modesUpTo(limit).map(mode => (
            <option key={mode} value={mode}>
              {describeMode(mode)}
            </option>
          ))}
        </select>
      )}
      {!isMode && !isCheckbox && (
        <input
          {...common}
          type="text"
          inputMode="decimal"
          value={String(value ?? '')}
          onChange={event => setValue(event.target.value)}
          onBlur={saveTyped}
          onKeyDown={saveOnEnter}
        />
      )}
      {children}
    </div>
  );
}

function modesUpTo(limit: Value | undefined): ApprovalMode[] {
  const modes = Object.keys(MODES) as ApprovalMode[];
  return limit ? modes.slice(0, modes.indexOf(limit as ApprovalMode) + 1) : modes;
}

/** What is no number goes as it is, and the server says what it expects. */
function parseNumber(text: string): Value {
  if (!text.trim()) {
    return null;
  }
  return Number.isFinite(Number(text)) ? Number(text) : text;
}
