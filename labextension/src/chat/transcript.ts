import type { Frame, TurnChange } from './protocol';

const NEAR_BOTTOM_PIXELS = 40;

/** Replace a block's HTML, keeping open whatever the user had opened. */
export function redraw(block: HTMLElement, html: string): void {
  if (drawn.get(block) === html) {
    return;
  }
  const keyed = () => [...block.querySelectorAll('details')].map((d, i) => [d.dataset.key ?? i, d] as const);
  const wasOpen = new Map(keyed().map(([key, details]) => [key, details.open]));
  // The kernel's templates have escaped every text in here.
  block.innerHTML = html;
  drawn.set(block, html);
  keyed().forEach(([key, details]) => (details.open = wasOpen.get(key) ?? details.open));
}

const drawn = new WeakMap<HTMLElement, string>();

export class Transcript {
  private readonly turns: HTMLElement[] = [];

  constructor(
    private readonly node: HTMLElement,
    private readonly empty: HTMLElement
  ) {}

  /** A hidden element forgets how far it was scrolled. */
  show(isShown: boolean): void {
    const comesBack = isShown && this.node.hidden;
    this.node.hidden = !isShown;
    if (comesBack) {
      this.node.scrollTop = this.node.scrollHeight;
    }
  }

  apply(frame: Frame): void {
    const { node } = this;
    const follows =
      frame.count !== this.turns.length || node.scrollHeight - node.scrollTop - node.clientHeight < NEAR_BOTTOM_PIXELS;
    this.turns.splice(frame.count).forEach(turn => turn.remove());
    while (this.turns.length < frame.count) {
      const turn = node.appendChild(document.createElement('div'));
      turn.className = 'wes-turn';
      this.turns.push(turn);
    }
    frame.turns.forEach(change => patch(this.turns[change.index], change));
    this.empty.hidden = frame.count > 0;
    if (follows) {
      node.scrollTop = node.scrollHeight;
    }
  }
}

function patch(turn: HTMLElement, change: TurnChange): void {
  const blocks = new Map([...turn.children].map(child => [(child as HTMLElement).dataset.key, child as HTMLElement]));
  blocks.forEach((block, key) => change.keys.includes(key ?? '') || block.remove());
  change.keys.forEach((key, position) => {
    const block = blocks.get(key) ?? document.createElement('div');
    block.dataset.key = key;
    if (turn.children[position] !== block) {
      turn.insertBefore(block, turn.children[position] ?? null);
    }
    const html = change.html[key];
    if (html !== undefined) {
      redraw(block, html);
    }
  });
}
