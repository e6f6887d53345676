/** The drawer that shows what a question would send, and holds what the user chooses there. */
import { element } from '../helpers';
import type { Find } from './layout';
import type { Replacing, Request, Steering } from './protocol';
import { redraw } from './redraw';

const PAUSE_MS = 300;
const LOOK_AGAIN_MS = 3000;
const IDLE_SHARE = 10; // Between two looks, the kernel rests this many times as long as one took.
const MODE_NAMES: Partial<Record<Steering['mode'], string>> = { graph: 'graph only', files: 'whole files' };
const DEFAULT_STEERING: Steering = { mode: 'related', budget: null, pinned: [], dropped: [] };

/** A button's `data-steer`. */
export type SteeringButton = 'toggle' | 'mode' | 'pin' | 'drop' | 'reset';

export class Preview {
  steering: Steering;
  private usualBudget = 4000;
  private timer = 0;
  private isWaiting = false;
  private isStale = false;
  private readonly drawer: HTMLElement;
  private readonly slider: HTMLInputElement;

  constructor(
    private readonly find: Find,
    private readonly request: Request,
    private readonly question: () => { text: string } & Replacing,
    private readonly storageKey: string,
    signal: AbortSignal
  ) {
    const stored = JSON.parse(sessionStorage.getItem(storageKey) ?? '{}') as Partial<Steering>;
    this.steering = { ...DEFAULT_STEERING, ...stored };
    this.drawer = find('.wes-drawer');
    this.slider = find('.wes-budget input');
    this.slider.addEventListener('input', () => this.change({ budget: this.slider.valueAsNumber }), { signal });
    // Whatever the user does in the page may change the cell, the selection, the question or a choice.
    for (const kind of ['selectionchange', 'focusin', 'input', 'keyup', 'click']) {
      document.addEventListener(kind, event => this.onActivity(event), { signal, capture: true });
    }
    signal.addEventListener('abort', () => {
      clearTimeout(this.timer);
      this.drawer.hidden = true;
    });
    this.change({});
  }

  setUsualBudget(budget: number): void {
    this.usualBudget = budget;
    this.slider.max = String(Math.max(16_000, 2 * budget));
    this.change({});
  }

  steer(how: SteeringButton, item = ''): void {
    const { pinned, dropped } = this.steering;
    const without = (keys: string[]) => keys.filter(key => key !== item);
    const toggled = (keys: string[]) => (keys.includes(item) ? without(keys) : [...keys, item]);
    if (how === 'toggle') {
      this.drawer.hidden = !this.drawer.hidden;
      this.find('[data-steer="toggle"]').ariaPressed = String(!this.drawer.hidden);
    }
    const changes: Record<SteeringButton, Partial<Steering>> = {
      toggle: {},
      mode: { mode: item as Steering['mode'] },
      pin: { pinned: toggled(pinned), dropped: without(dropped) },
      drop: { dropped: toggled(dropped), pinned: without(pinned) },
      reset: DEFAULT_STEERING
    };
    this.change(changes[how], 0);
  }

  /** Pins and the budget last. Drops and whole files were meant for that one question. */
  questionSent(): void {
    this.change({ dropped: [], mode: this.steering.mode === 'files' ? DEFAULT_STEERING.mode : this.steering.mode });
  }

  refresh(pause = PAUSE_MS): void {
    clearTimeout(this.timer);
    if (!this.drawer.hidden) {
      this.drawer.ariaBusy = 'true';
      this.timer = window.setTimeout(() => void this.load(), pause);
    }
  }

  /** Reading the preview does not change it. */
  private onActivity({ type, target }: Event): void {
    const place = type === 'selectionchange' ? document.getSelection()?.anchorNode : target;
    if (!(place instanceof Node && this.drawer.contains(place))) {
      this.refresh();
    }
  }

  /** Files, variables, outputs and memory change without an event in this page. */
  private lookAgain(lastTook: number): void {
    const look = () => (document.hasFocus() && this.drawer.offsetParent ? void this.load() : this.lookAgain(0));
    if (!this.drawer.hidden) {
      this.timer = window.setTimeout(look, Math.max(LOOK_AGAIN_MS, IDLE_SHARE * lastTook));
    }
  }

  private change(changes: Partial<Steering>, pause?: number): void {
    this.steering = { ...this.steering, ...changes };
    const { mode, budget } = this.steering;
    sessionStorage.setItem(this.storageKey, JSON.stringify(this.steering));
    const tokens = (budget ?? this.usualBudget).toLocaleString('en');
    this.slider.valueAsNumber = budget ?? this.usualBudget;
    this.slider.disabled = mode === 'files';
    this.find('.wes-budget output').textContent = tokens;
    const choices = describeChoices(this.steering, tokens);
    this.find('.wes-steered').hidden = !choices.length;
    this.find('.wes-steered span').textContent = `Next question: ${choices.join(', ')}.`;
    this.refresh(pause);
  }

  /** One request at a time, and always one after the last change. */
  private async load(): Promise<void> {
    this.timer = 0;
    this.isStale = true;
    while (this.isStale && !this.isWaiting) {
      const question = { ...this.question(), steering: this.steering };
      const began = performance.now();
      this.isStale = false;
      this.isWaiting = true;
      const reply = question.text.trim() ? await this.request({ action: 'preview', ...question }) : null;
      this.isWaiting = false;
      // A timer means that something has changed meanwhile.
      if (!this.isStale && !this.timer) {
        this.draw(reply?.modes ?? '', reply?.items, reply?.error ?? 'Type a question to see what it would send.');
        this.lookAgain(performance.now() - began);
      }
    }
  }

  private draw(modes: string, items: string | undefined, otherwise: string): void {
    const caption = element('div', { className: 'wes-caption', textContent: otherwise });
    redraw(this.find('.wes-modes'), modes);
    redraw(this.find('.wes-items'), items ?? caption.outerHTML);
    this.drawer.ariaBusy = 'false';
  }
}

function describeChoices({ mode, budget, pinned, dropped }: Steering, tokens: string): string[] {
  return [
    MODE_NAMES[mode] ?? '',
    budget ? `a budget of ${tokens}` : '',
    pinned.length ? `${pinned.length} pinned` : '',
    dropped.length ? `${dropped.length} dropped` : ''
  ].filter(Boolean);
}
