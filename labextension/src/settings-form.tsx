/** Wes's own settings in JupyterLab's settings editor. They are read from `settings.toml` and saved there alone. */
import type { ServerConnection } from '@jupyterlab/services';
import React, { useEffect, useId, useRef, useState } from 'react';
import { messageOf, requestApi } from './api';
import { modeLine, MODES } from './chat/modes';

type Value = string | number | boolean | null;

/** `overridden` names the environment variable that wins over a setting. `at_most` is the administrator's. */
interface Form {
  file: string;
  values: Record<string, Value>;
  overridden: Record<string, string | undefined>;
  at_most: Record<string, Value | undefined>;
}

const FIELDS: Record<string, [label: string, help: string]> = {
  mode: ['Approval mode', 'For conversations that have not chosen their own.'],
  send_outputs: ['Send cell outputs', 'Outputs that the notebook shows go to the model, capped.'],
  send_values: ['Send values of variables', 'Otherwise only their types, shapes and columns are sent.'],
  budget: ['Code budget', 'The most tokens of code that go with a question.'],
  turn_limit: ['Limit for a turn', 'US dollars at which a turn pauses. Empty means no limit.'],
  day_limit: ['Limit for a day', 'US dollars a day at which turns pause. Empty means no limit.']
};

interface Props {
  server: ServerConnection.ISettings;
  onSaved: () => void;
}

export function SettingsForm({ server, onSaved }: Props): React.JSX.Element {
  const [form, setForm] = useState<Form | null>(null);
  const [fault, setFault] = useState({ name: '', text: '' });
  const last = useRef(Promise.resolve());

  /** In order, so that an older reply never overwrites a newer one. */
  function exchange(name = '', value?: Value): void {
    last.current = last.current.then(async () => {
      try {
        setForm(await requestApi<Form>(server, 'settings', name ? 'PUT' : 'GET', name ? { [name]: value } : undefined));
        setFault({ name: '', text: '' });
        void (name && onSaved());
      } catch (error) {
        setFault({ name, text: messageOf(error) });
      }
    });
  }

  useEffect(() => {
    const load = () => exchange();
    load();
    window.addEventListener('focus', load); // The file may have been edited elsewhere.
    return () => window.removeEventListener('focus', load);
  }, []);

  const faultOf = (name: string) =>
    fault.text &&
    fault.name === name && (
      <div className="wes-setting-fault" role="alert">
        {fault.text}
      </div>
    );
  return (
    <fieldset className="wes-settings">
      <legend>Assistant</legend>
      {form && (
        <p>
          These are saved in <code>{form.file}</code>, and also apply to <code>%wes</code> and <code>wes</code>.
        </p>
      )}
      {faultOf('')}
      {form &&
        Object.keys(FIELDS).map(name => (
          <Field key={name} name={name} form={form} save={value => exchange(name, value)}>
            {faultOf(name)}
          </Field>
        ))}
    </fieldset>
  );
}

function Field(props: React.PropsWithChildren<{ name: string; form: Form; save: (value: Value) => void }>) {
  const { name, form, save } = props;
  const [id, [label, help], saved, variable] = [useId(), FIELDS[name], form.values[name], form.overridden[name]];
  const most = form.at_most[name];
  const modes = Object.keys(MODES);
  const [value, setValue] = useState(saved);
  useEffect(() => setValue(saved), [saved]);
  const choose = (chosen: Value) => (setValue(chosen), save(chosen));
  // What is no number goes as it is, and the server says what it expects.
  const saveNumber = () => value !== saved && save(String(value ?? '').trim() ? numberIn(String(value)) : null);
  const common = { id, disabled: Boolean(variable), 'aria-describedby': `${id}-help` };
  return (
    <div className="wes-setting">
      {typeof saved === 'boolean' && (
        <input {...common} type="checkbox" checked={value === true} onChange={event => choose(event.target.checked)} />
      )}
      <label htmlFor={id}>{label}</label>
      <p id={`${id}-help`}>
        {help} {variable && <b>The environment variable {variable} overrides this.</b>}{' '}
        {most !== undefined && (
          <b>
            Your administrator allows nothing beyond{' '}
            {name === 'mode' ? `“${String(most)}”` : `$${Number(most).toFixed(2)}`}.
          </b>
        )}
      </p>
      {name === 'mode' ? (
        <select {...common} value={String(value)} onChange={event => choose(event.target.value)}>
          {modes.slice(0, most ? modes.indexOf(String(most)) + 1 : undefined).map(mode => (
            <option key={mode} value={mode}>
              {modeLine(mode)}
            </option>
          ))}
        </select>
      ) : (
        typeof saved !== 'boolean' && (
          <input
            {...common}
            type="text"
            inputMode="decimal"
            value={String(value ?? '')}
            onChange={event => setValue(event.target.value)}
            onBlur={saveNumber}
            onKeyDown={event => event.key === 'Enter' && (event.preventDefault(), saveNumber())}
          />
        )
      )}
      {props.children}
    </div>
  );
}

function numberIn(text: string): Value {
  return Number.isFinite(Number(text)) ? Number(text) : text;
}
