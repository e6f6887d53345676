/**
 * The chat's anywidget module: it turns clicks into the kernel's actions, and the kernel's frames into the page.
 *
 * It is bundled by itself, as `jupyter_wes/widgets/static/chat.js`, and runs wherever anywidget does. The lab extension
 * is one such host.
 */
import { droppedParts, ignoreRepeats, messageOf } from '../helpers';
import { Completer } from './completion';
import { Composer } from './composer';
import { copyOrInsert, dataOf, download, fieldsOf, followProvider, isConfirmed } from './controls';
import { CONNECT, drawChoices, drawStarters, LAYOUT, type Find } from './layout';
import { Preview, type SteeringButton } from './preview';
import { OPEN_SOURCE, PERFORM } from './protocol';
import type { Action, ChatMessage, Frame, Lab, Reply, Request, Setup, SourcePlace } from './protocol';
import type { WidgetModel, WidgetModule } from './protocol';
import { redraw } from './redraw';
import { Announcer, Transcript } from './transcript';

/** A button's `data-do`. */
type PageButton = 'edit' | 'cancel-edit' | 'start' | 'copy' | 'insert';

const widget: WidgetModule = {
  render({ model, el, lab }) {
    const closing = new AbortController();
    new ChatView(model, el, lab, closing.signal);
    return () => closing.abort();
  }
};

export default widget;

class ChatView {
  private readonly find: Find = selector => this.el.querySelector(selector)!;
  private readonly request: Request;
  private readonly transcript: Transcript;
  private readonly completer: Completer;
  private readonly composer: Composer;
  private readonly preview: Preview;
  private readonly announcer: Announcer;
  private setup: Setup | null = null;
  private isRunning = false;
  private isSending = false;

  constructor(
    model: WidgetModel,
    private readonly el: HTMLElement,
    private readonly lab: Lab | undefined,
    signal: AbortSignal
  ) {
    el.innerHTML = LAYOUT;
    const { find } = this;
    const storageKey = (what: string) => `jupyter-wes:${what}:${model.get('draft_key')}`;
    const field = find<HTMLTextAreaElement>('.wes-composer textarea');
    this.request = openChannel(model, frame => this.keepingFocus(() => this.draw(frame)), signal);
    this.transcript = new Transcript(find('.wes-transcript'), find('.wes-empty'));
    this.completer = new Completer(field, find('.wes-completions'), this.request, lab, signal);
    this.composer = new Composer({
      find,
      transcript: this.transcript,
      completer: this.completer,
      lab,
      storageKey,
      send: () => void this.send(),
      stop: () => void this.perform({ action: 'stop' }),
      isRunning: () => this.isRunning,
      signal
    });
    this.preview = new Preview(find, this.request, () => this.composer.question, storageKey('steering'), signal);
    this.announcer = new Announcer(find, this.transcript, lab);

    field.addEventListener('input', () => this.setText('.wes-said'), { signal });
    field.addEventListener('input', () => model.send({ action: 'warm_up' }), { signal, once: true });
    find('.wes-choices').addEventListener('change', event => void this.onChoice(event), { signal });
    find('.wes-page').addEventListener('change', followProvider, { signal });
    ignoreRepeats(el, 'button:not([data-steer])', signal);
    el.addEventListener('click', event => this.onClick(event), { signal });
    el.addEventListener('submit', event => void this.onSubmit(event), { signal });
    el.addEventListener('toggle', event => this.onToggle(event), { signal, capture: true });
    el.addEventListener(PERFORM, event => void this.perform((event as CustomEvent<Action>).detail), { signal });
    void this.act({ action: 'sync' });
  }

  /** What a button or one of the host's commands asks for. */
  private async perform(content: Action): Promise<void> {
    const { action } = content;
    if (action === 'notebook_changed') {
      this.drawStarters();
      this.preview.refresh();
      return;
    }
    const startsTurn = action === 'ask' || action === 'rename';
    if (action === 'chat' || action === 'new' || startsTurn) {
      this.showPage('');
      this.setText('.wes-refusal');
    }
    if (action === 'new') {
      this.preview.steer('reset');
    } else if (action === 'sync' || startsTurn) {
      this.transcript.toEnd();
    }
    if (action !== 'chat') {
      await this.act(content);
    }
  }

  /** Asks the kernel, and shows its reply. */
  private async act(content: Action): Promise<Reply> {
    const reply = await this.request(content);
    this.setText('.wes-refusal', reply.error);
    this.setText('.wes-said', reply.notice);
    const { page, tab } = reply;
    if (page !== undefined) {
      this.keepingFocus(() => this.showPage(page, tab));
    }
    if (reply.download) {
      download(reply.download.name, reply.download.text);
    }
    return reply;
  }

  private async send(): Promise<void> {
    const { composer, preview } = this;
    const text = composer.field.value;
    if (!text.trim() || this.isRunning || this.isSending) {
      return;
    }
    this.setSending(true);
    this.showPage('');
    const { error } = await this.act({ action: 'ask', ...composer.question, steering: preview.steering });
    this.setSending(false);
    if (!error) {
      composer.sent(text);
      preview.questionSent();
    }
  }

  private setSending(isSending: boolean): void {
    this.isSending = isSending;
    this.button('ask').disabled = isSending;
  }

  /** A page takes the transcript's place, and an empty one gives it back. */
  private showPage(html: string, tab = html ? '' : 'chat'): void {
    const page = this.find('.wes-page');
    redraw(page, html);
    page.hidden = !html;
    this.transcript.show(!html);
    page.querySelector<HTMLElement>('[autofocus]')?.focus();
    for (const button of this.find('.wes-nav').querySelectorAll('button')) {
      button.ariaCurrent = button.dataset.action === tab ? 'page' : null;
    }
  }

  private draw(frame: Frame): void {
    const { find, transcript } = this;
    const wasAtEnd = transcript.isAtEnd;
    this.isRunning = frame.running;
    this.setText('.wes-title b', frame.title);
    this.setText('.wes-title span', frame.subtitle);
    this.button('new').disabled = frame.running;
    this.button('ask').hidden = frame.running;
    this.button('stop').hidden = !frame.running;
    for (const select of find('.wes-choices').querySelectorAll('select')) {
      select.disabled = frame.running;
    }
    for (const part of ['total', 'intro', 'outro'] as const) {
      if (frame[part] !== null) {
        redraw(find(`.wes-${part}`), frame[part]);
      }
    }
    if (frame.setup) {
      this.setup = frame.setup;
      drawChoices(find, frame.setup);
      this.preview.setUsualBudget(frame.setup.budget);
      this.completer.commands = frame.setup.commands;
    }
    transcript.apply(frame, wasAtEnd);
    this.drawStarters();
    this.announcer.follow(frame);
    if (!this.isSending) {
      this.composer.followTranscript();
    }
  }

  private drawStarters(): void {
    if (!this.find('.wes-empty').hidden) {
      drawStarters(this.find('.wes-starters'), this.lab?.outline() ?? null);
    }
  }

  /** If the control that had the focus goes, the keyboard carries on from the page or the composer. */
  private keepingFocus(change: () => void): void {
    const hadFocus = this.el.contains(document.activeElement);
    change();
    const focused = document.activeElement;
    if (hadFocus && (!this.el.contains(focused) || focused?.closest('[hidden], :disabled'))) {
      const page = this.find('.wes-page');
      (page.hidden ? this.composer.field : page).focus({ preventScroll: true });
    }
  }

  private onClick(event: MouseEvent): void {
    const clicked = (event.target as Element).closest('button');
    if (clicked?.type !== 'button' || !isConfirmed(clicked)) {
      return;
    }
    const data = dataOf(clicked);
    if (data.do) {
      this.performInPage(data.do as PageButton, clicked);
    } else if (data.path && !clicked.dataset.action) {
      const { path, cell, line, cellId } = data;
      const detail: SourcePlace = { path, cell: cell ? Number(cell) : null, line: Number(line), cellId };
      this.el.dispatchEvent(new CustomEvent(OPEN_SOURCE, { detail, bubbles: true }));
    } else if (data.steer) {
      this.preview.steer(data.steer as SteeringButton, data.item);
    } else if (data.action === 'ask') {
      this.composer.field.focus();
      void this.send();
    } else if (data.action) {
      void this.perform({ ...data, ...droppedParts(clicked) } as Action);
    }
  }

  /** What needs no kernel. */
  private performInPage(what: PageButton, button: HTMLElement): void {
    if (what === 'edit') {
      this.composer.edit(this.transcript.indexOf(button));
    } else if (what === 'cancel-edit') {
      this.composer.cancelEdit();
    } else if (what === 'start') {
      this.composer.offer(button.textContent);
    } else {
      copyOrInsert(button, this.lab).then(
        feedback => this.announcer.announce(feedback),
        (error: Error) => this.setText('.wes-refusal', error.message)
      );
    }
  }

  private async onSubmit(event: SubmitEvent): Promise<void> {
    event.preventDefault();
    const form = event.target as HTMLFormElement;
    // A disabled button would lose the focus.
    if (form.ariaBusy === 'true') {
      return;
    }
    form.ariaBusy = 'true';
    try {
      const fields = await fieldsOf(form, event.submitter);
      const { error } = await this.act(fields as Action);
      if (!error) {
        form.reset();
      }
    } catch (error) {
      this.setText('.wes-refusal', messageOf(error));
    }
    form.ariaBusy = null;
  }

  private async onChoice(event: Event): Promise<void> {
    const { name, value } = event.target as HTMLSelectElement;
    const { error } = await this.act(value === CONNECT ? { action: CONNECT } : { action: 'choose', [name]: value });
    if (this.setup && (error || value === CONNECT)) {
      drawChoices(this.find, this.setup);
    }
  }

  /** An older turn's meter is filled in when it is opened. */
  private onToggle(event: Event): void {
    const details = event.target as HTMLElement;
    const index = details.matches('.wes-meter[open]') ? this.transcript.indexOf(details) : -1;
    if (index >= 0) {
      void this.request({ action: 'itemise', index });
    }
  }

  private button(action: 'ask' | 'stop' | 'new'): HTMLButtonElement {
    return this.find(`button[data-action="${action}"]`);
  }

  /** Without a text, the element is hidden. */
  private setText(selector: string, text = ''): void {
    const place = this.find(selector);
    if (place.textContent !== text) {
      place.textContent = text;
      place.hidden = !text;
    }
  }
}

/** Hands on the kernel's frames, and returns how to ask it for something. */
function openChannel(model: WidgetModel, onFrame: (frame: Frame) => void, signal: AbortSignal): Request {
  // Every tab gets every reply, so each waits for its own ids.
  const waiting = new Map<string | null, (reply: Reply) => void>();
  function onMessage(message: ChatMessage): void {
    if (message.type === 'frame') {
      onFrame(message);
    } else {
      waiting.get(message.id)?.(message);
      waiting.delete(message.id);
    }
  }
  model.on('msg:custom', onMessage);
  signal.addEventListener('abort', () => model.off('msg:custom', onMessage));
  return content =>
    new Promise(resolve => {
      const id = `${Date.now()}-${Math.random()}`;
      waiting.set(id, resolve);
      model.send({ ...content, id });
    });
}
