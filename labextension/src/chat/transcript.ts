/** The turns on show, and what the user is told when one of them ends or waits. */
import { element } from '../helpers';
import type { Find } from './layout';
import type { Frame, Lab, Outcome, TurnChange } from './protocol';
import { redraw } from './redraw';

const NEAR_BOTTOM_PIXELS = 40;
const ENDINGS: Record<Outcome, string> = {
  answered: 'Wes has answered.',
  stopped: 'Wes has stopped.',
  paused: 'Wes has paused at a limit.',
  failed: 'The turn has failed.',
  no_model: 'No model is connected.'
};

export class Transcript {
  conversation: string | null = null;
  private readonly turns: HTMLElement[] = [];
  private replaced: number[] = [];

  constructor(
    private readonly node: HTMLElement,
    private readonly empty: HTMLElement
  ) {}

  get isAtEnd(): boolean {
    return this.node.scrollHeight - this.node.scrollTop - this.node.clientHeight < NEAR_BOTTOM_PIXELS;
  }

  /** The indexes of the turns that are part of the conversation, and not replaced. */
  get currentTurns(): number[] {
    return [...this.turns.keys()].filter(index => !this.replaced.includes(index));
  }

  get approval(): HTMLElement | null {
    return this.turns.at(-1)?.querySelector('.wes-approval') ?? null;
  }

  question(index: number): string | undefined {
    return this.turns[index]?.querySelector('.wes-question')?.textContent;
  }

  indexOf(child: HTMLElement): number {
    return this.turns.findIndex(turn => turn.contains(child));
  }

  /** A hidden element forgets how far it was scrolled. */
  show(isShown: boolean): void {
    const comesBack = isShown && this.node.hidden;
    this.node.hidden = !isShown;
    if (comesBack) {
      this.toEnd();
    }
  }

  toEnd(): void {
    this.node.scrollTop = this.node.scrollHeight;
    this.approval?.scrollIntoView({ block: 'nearest' });
  }

  /** Older turns stay empty until a later frame brings them. */
  apply(frame: Frame, wasAtEnd: boolean): void {
    const isOtherConversation = frame.conversation !== this.conversation;
    const scrollsToEnd = wasAtEnd || isOtherConversation || frame.count !== this.turns.length;
    this.turns.splice(isOtherConversation ? 0 : frame.count).forEach(turn => turn.remove());
    while (this.turns.length < frame.count) {
      const ariaLabel = `Turn ${this.turns.length + 1}`;
      const turn = element('div', { className: 'wes-turn', role: 'article', ariaLabel });
      this.turns.push(turn);
      this.node.append(turn);
    }
    if (isOtherConversation || frame.replaced.join() !== this.replaced.join()) {
      this.conversation = frame.conversation;
      this.replaced = frame.replaced;
      this.foldReplaced();
    }
    frame.turns.forEach(change => patch(this.turns[change.index], change));
    this.empty.hidden = frame.count > 0;
    if (scrollsToEnd) {
      this.node.scrollTop = this.node.scrollHeight;
    }
  }

  /** Dims what a question would replace if it were asked again. */
  markFrom(index: number | null): void {
    this.turns.forEach((turn, i) => turn.classList.toggle('wes-doomed', index !== null && i >= index));
  }

  /** Each run of replaced turns hides behind one button. */
  private foldReplaced(): void {
    this.node.querySelectorAll(':scope > .wes-replaced-toggle').forEach(fold => fold.remove());
    const replaced = new Set(this.replaced);
    for (const first of this.replaced.filter(index => !replaced.has(index - 1))) {
      const run: HTMLElement[] = [];
      while (replaced.has(first + run.length)) {
        run.push(this.turns[first + run.length]);
      }
      const textContent = run.length === 1 ? '1 replaced turn' : `${run.length} replaced turns`;
      const fold = element('button', { className: 'wes-replaced-toggle', type: 'button', textContent });
      const unfold = (isOpen: boolean) => {
        fold.ariaExpanded = String(isOpen);
        run.forEach(turn => (turn.hidden = !isOpen));
      };
      fold.onclick = () => unfold(fold.ariaExpanded === 'false');
      run.forEach(turn => turn.classList.add('wes-replaced'));
      run[0].before(fold);
      unfold(false);
    }
  }
}

function patch(turn: HTMLElement, change: TurnChange): void {
  const children = [...turn.children] as HTMLElement[];
  const blocks = new Map(children.map(child => [child.dataset.key ?? '', child]));
  for (const [key, block] of blocks) {
    if (!change.keys.includes(key)) {
      block.remove();
    }
  }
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

/** The transcript itself is silent to a screen reader, or each token would be read out. */
export class Announcer {
  private lastFrame: Frame | null = null;
  private lastApproval = '';

  constructor(
    private readonly find: Find,
    private readonly transcript: Transcript,
    private readonly lab: Lab | undefined
  ) {}

  /** The host's live region is also heard while the panel is hidden. */
  announce(text: string): void {
    if (this.lab) {
      this.lab.announce(text);
    } else {
      this.find('.wes-announcer').replaceChildren(text);
    }
  }

  follow(frame: Frame): void {
    this.followApproval();
    const last = this.lastFrame;
    const isNewEnding = last?.outcome !== frame.outcome || last.count !== frame.count;
    if (frame.outcome && isNewEnding && last?.conversation === frame.conversation) {
      this.announce(ENDINGS[frame.outcome] ?? 'The turn has ended.');
    }
    this.lastFrame = frame;
  }

  private followApproval(): void {
    const pending = this.transcript.approval;
    const approval = pending ? approvalIdentity(pending) : '';
    if (approval === this.lastApproval) {
      return;
    }
    this.lastApproval = approval;
    this.lab?.setWaiting(Boolean(pending));
    this.find('.wes-nav [data-action="chat"]').classList.toggle('wes-marked', Boolean(pending));
    if (pending) {
      pending.scrollIntoView({ block: 'nearest' });
      this.announce('Wes is waiting for your approval.');
    }
  }
}

/** Tells one approval from the next. */
function approvalIdentity(approval: HTMLElement): string {
  const controls = [...approval.querySelectorAll<HTMLElement>('[data-action]')];
  return JSON.stringify([approval, ...controls].map(each => each.dataset));
}
