/** What the user sees before any cell runs: the plan, a cell that cannot be taken back, and a variable's history. */
import { Dialog, showDialog } from '@jupyterlab/apputils';
import { Widget } from '@lumino/widgets';
import { element } from '../helpers';
import type { History, Plan, Step } from './protocol';
import { words } from './text';

/** Null if the user declines. Otherwise the steps with acts that have had their own yes. */
export async function confirmPlan(title: string, plan: Plan): Promise<Step[] | null> {
  const boxes = new Map<Step, HTMLInputElement>();
  const list = element('ol', { className: 'wes-run-plan' });
  for (const step of plan.steps) {
    const row = stepRow(step);
    if (step.acts) {
      const box = element('input', { type: 'checkbox' });
      const label = element('label', { className: 'wes-run-plan-acts' });
      label.append(box, `It ${step.acts}. Allow that for this run.`);
      boxes.set(step, box);
      row.append(label);
    }
    list.append(row);
  }
  const isAccepted = await ask(title, [words('p', plan.summary), list], 'Cancel', 'Run');
  return isAccepted ? [...boxes].filter(([, box]) => box.checked).map(([step]) => step) : null;
}

/** It may open while the user types elsewhere, so Enter declines. */
export function confirmActs(step: Step): Promise<boolean> {
  const body = [words('p', `It ${step.acts}.`), element('pre', { textContent: step.code })];
  return ask(`Run cell ${step.position}?`, body, 'Stop here', 'Run it', 0);
}

export function confirmReload(acting: string): Promise<boolean> {
  return ask('Reload changed modules?', [words('p', `That reloads ${acting}.`)], 'Stop here', 'Reload', 0);
}

/** Whether to rebuild the variable. */
export function showHistory(name: string, history: History): Promise<boolean> {
  const list = element('ol', { className: 'wes-history' });
  list.append(...history.changes.map(change => words('li', change)));
  const body = [list, words('p', history.standing)];
  return ask(`History of ${name}`, body, 'Close', history.can_rebuild ? 'Rebuild…' : null);
}

function stepRow({ position, code, why, took }: Plan['steps'][number]): HTMLElement {
  const lines = code.split('\n').filter(line => line.trim());
  const row = element('li');
  row.append(
    element('b', { textContent: `Cell ${position}` }),
    element('code', { textContent: `${lines[0] ?? ''}${lines.length > 1 ? ' …' : ''}`, title: code }),
    element('span', { className: 'wes-run-plan-time', textContent: took }),
    words('p', why)
  );
  return row;
}

async function ask(title: string, content: Node[], no: string, yes: string | null, defaultButton?: number) {
  const body = new Widget();
  body.addClass('wes-stale-dialog');
  body.node.append(...content);
  const buttons = [Dialog.cancelButton({ label: no }), ...(yes ? [Dialog.okButton({ label: yes })] : [])];
  return (await showDialog({ title, body, buttons, defaultButton })).button.accept;
}
