/** Redraws a block in place, so that focus, typed text, a selection and a click under way all survive. */
import { addCodeButtons } from './controls';

const CONTROLS = 'button, input, select, textarea, summary, a[href], [tabindex]';
const TEXT_FIELDS = 'textarea, input:not([type]), input[type="text"]';
const drawn = new WeakMap<HTMLElement, string>();
const openAsDrawn = new WeakMap<HTMLDetailsElement, boolean>();

export function redraw(block: HTMLElement, html: string): void {
  if (drawn.get(block) === html) {
    return;
  }
  const fresh = document.createElement('div');
  fresh.innerHTML = html; // The kernel's templates have escaped every text in here.
  addCodeButtons(fresh);
  const restoreToggles = rememberToggles(block);
  const restoreFields = rememberFields(block);
  const opens = [...fresh.querySelectorAll('details')].map(details => details.open);
  morphChildren(block, fresh);
  block.querySelectorAll('details').forEach((details, i) => openAsDrawn.set(details, opens[i]));
  restoreToggles();
  restoreFields();
  drawn.set(block, html);
}

/** What a control does, and to what. One that differs in this is another control, however alike it looks. */
function identity(control: Element): string {
  const owner = control.closest(control.matches('summary, a') ? 'details' : 'form');
  return JSON.stringify([describe(control), owner && describe(owner)]);
}

function describe(node: Element): unknown[] {
  return [node.tagName, node.getAttribute('name'), { ...(node as HTMLElement).dataset }];
}

/** Returns what opens and closes each `<details>`: as the user left it if they toggled it, and otherwise as drawn. */
function rememberToggles(block: HTMLElement): () => void {
  const toggled = new Map<string | number, boolean>();
  block.querySelectorAll('details').forEach((details, index) => {
    if (details.open !== openAsDrawn.get(details)) {
      toggled.set(details.dataset.key ?? index, details.open);
    }
  });
  return () => {
    block.querySelectorAll('details').forEach((details, index) => {
      details.open = toggled.get(details.dataset.key ?? index) ?? openAsDrawn.get(details) ?? false;
    });
  };
}

/** Returns what gives typed text and the focus to the successors of controls that had to be replaced. */
function rememberFields(block: HTMLElement): () => void {
  const fields = [...block.querySelectorAll<HTMLInputElement>(TEXT_FIELDS)];
  const typedIn: Element[] = fields.filter(field => field.value !== field.defaultValue && !isBeingSent(field));
  const focused = block.contains(document.activeElement) ? document.activeElement : null;
  const identities = new Map(typedIn.map(field => [field, identity(field)]));
  if (focused) {
    identities.set(focused, identity(focused));
  }
  return () => {
    for (const [old, oldIdentity] of identities) {
      if (old.isConnected) {
        continue;
      }
      const controls = [...block.querySelectorAll<HTMLElement>(CONTROLS)];
      const successor = controls.find(control => identity(control) === oldIdentity);
      if (successor && typedIn.includes(old)) {
        const { value, selectionStart, selectionEnd } = old as HTMLInputElement;
        Object.assign(successor, { value, selectionStart, selectionEnd });
      }
      if (old === focused) {
        successor?.focus({ preventScroll: true });
      }
    }
  };
}

function isBeingSent(field: HTMLInputElement): boolean {
  return field.form?.ariaBusy === 'true';
}

function morphChildren(parent: Element, fresh: Element): void {
  const oldNodes = [...parent.childNodes];
  const freshNodes = [...fresh.childNodes];
  oldNodes.slice(freshNodes.length).forEach(old => old.remove());
  freshNodes.forEach((node, index) => (index < oldNodes.length ? morph(oldNodes[index], node) : parent.append(node)));
}

function morph(old: ChildNode, fresh: ChildNode): void {
  if (old.isEqualNode(fresh)) {
    return;
  }
  if (old instanceof Text && fresh instanceof Text && fresh.data.startsWith(old.data)) {
    old.appendData(fresh.data.slice(old.length));
  } else if (old instanceof Element && fresh instanceof Element && identity(old) === identity(fresh)) {
    morphAttributes(old, fresh);
    morphChildren(old, fresh);
  } else {
    old.replaceWith(fresh);
  }
}

function morphAttributes(old: Element, fresh: Element): void {
  if (old instanceof HTMLInputElement && old.getAttribute('value') !== fresh.getAttribute('value')) {
    old.value = fresh.getAttribute('value') ?? ''; // Once typed in, a field no longer follows its attribute.
  }
  const names = new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()]);
  names.delete('open');
  for (const name of names) {
    const value = fresh.getAttribute(name);
    if (value === null) {
      old.removeAttribute(name);
    } else if (value !== old.getAttribute(name)) {
      old.setAttribute(name, value);
    }
  }
}
