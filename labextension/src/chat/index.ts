/** The chat's anywidget module. It runs wherever anywidget does; the lab extension is one such host. */
import { CONNECT, drawChoices, followProvider } from './choices';
import { LAYOUT, type Find } from './layout';
import { dataOf, download, fieldsOf, isConfirmed, showPage } from './pages';
import { Preview } from './preview';
import { OPEN_SOURCE } from './protocol';
import type { Done, Frame, Request, Setup, SourcePlace, WidgetModule } from './protocol';
import { redraw, Transcript } from './transcript';

// Safari ends a composition before the Enter that confirms it, and marks that key with this code.
const COMPOSING_KEY_CODE = 229;

const widget: WidgetModule = {
  render({ model, el }) {
    el.innerHTML = LAYOUT;
    const find: Find = selector => el.querySelector(selector)!;
    const button = (action: string) => find<HTMLButtonElement>(`button[data-action="${action}"]`);
    const composer = find<HTMLTextAreaElement>('.wes-composer textarea');
    const transcript = new Transcript(find('.wes-transcript'), find('.wes-empty'));
    const storageKey = (what: string) => `jupyter-wes:${what}:${String(model.get('draft_key'))}`;
    const saveDraft = () => sessionStorage.setItem(storageKey('draft'), composer.value);
    const listening = new AbortController();
    const { signal } = listening;

    // Every tab gets every reply, so each waits for its own ids.
    const waiting = new Map<string | null, (done: Done) => void>();
    const request: Request = content =>
      new Promise(resolve => {
        const id = `${Date.now()}-${Math.random()}`;
        waiting.set(id, resolve);
        model.send({ ...content, id });
      });
    const preview = new Preview(find, request, storageKey('steering'), signal);
    let running = false;
    let setup: Setup | null = null;

    function tell(selector: string, text = ''): void {
      Object.assign(find(selector), { textContent: text, hidden: !text });
    }

    async function act(content: Record<string, unknown>): Promise<Done> {
      const done = await request(content);
      tell('.wes-refusal', done.error);
      tell('.wes-said', done.notice);
      if (done.page !== undefined) {
        showPage(find, transcript, done.page, done.tab);
      }
      if (done.download) {
        download(done.download.name, done.download.text);
      }
      return done;
    }

    async function ask(): Promise<void> {
      const text = composer.value;
      if (!text.trim() || running || button('ask').disabled) {
        return;
      }
      button('ask').disabled = true;
      showPage(find, transcript, '');
      const { error } = await act({ action: 'ask', text, steering: preview.steering });
      button('ask').disabled = false;
      // The text leaves the composer only once the kernel has stored it.
      if (!error && composer.value.startsWith(text)) {
        composer.value = composer.value.slice(text.length);
        saveDraft();
      }
      if (!error) {
        preview.questionSent();
      }
    }

    function draw(frame: Frame): void {
      running = frame.running;
      find('.wes-title b').textContent = frame.title;
      find('.wes-title span').textContent = frame.subtitle;
      button('ask').hidden = button('new').disabled = running;
      button('stop').hidden = !running;
      el.querySelectorAll<HTMLSelectElement>('.wes-choices select').forEach(select => (select.disabled = running));
      if (frame.total !== null) {
        redraw(find('.wes-total'), frame.total);
      }
      if (frame.intro !== null) {
        redraw(find('.wes-intro'), frame.intro);
      }
      redraw(find('.wes-outro'), frame.outro);
      if (frame.setup) {
        drawChoices(find, (setup = frame.setup));
        preview.setUsualBudget(setup.budget);
      }
      transcript.apply(frame);
    }

    function onMessage(message: unknown): void {
      const typed = message as Frame | Done;
      if (typed.type === 'frame') {
        return draw(typed);
      }
      waiting.get(typed.id)?.(typed);
      waiting.delete(typed.id);
    }

    function onClick(event: MouseEvent): void {
      const clicked = (event.target as HTMLElement).closest('button');
      const data = clicked?.type === 'button' && isConfirmed(clicked) ? dataOf(clicked) : {};
      if (data.path) {
        const { path, cell, line } = data;
        const detail: SourcePlace = { path, cell: cell ? Number(cell) : null, line: Number(line) };
        el.dispatchEvent(new CustomEvent(OPEN_SOURCE, { detail, bubbles: true }));
      } else if (data.steer) {
        preview.steer(data.steer, data.item ?? '');
      } else if (data.action === 'ask') {
        void ask();
      } else if (data.action === 'chat' || data.action === 'new') {
        showPage(find, transcript, '');
        tell('.wes-refusal');
        if (data.action === 'new') {
          preview.steer('reset', '');
          void act(data);
        }
      } else if (data.action) {
        void act(data);
      }
    }

    function onSubmit(event: SubmitEvent): void {
      event.preventDefault();
      const form = event.target as HTMLFormElement;
      const setBusy = (busy: boolean) => form.querySelectorAll('button').forEach(b => (b.disabled = busy));
      setBusy(true);
      void fieldsOf(form)
        .then(act, (error: Error) => tell('.wes-refusal', error.message))
        .finally(() => setBusy(false));
    }

    function onChoice(event: Event): void {
      const { name, value } = event.target as HTMLSelectElement;
      void act(value === CONNECT ? { action: CONNECT } : { action: 'choose', [name]: value }).then(({ error }) => {
        if (setup && (error || value === CONNECT)) {
          drawChoices(find, setup);
        }
      });
    }

    function onKey(event: KeyboardEvent): void {
      if (event.key === 'Enter' && !event.shiftKey && !event.isComposing && event.keyCode !== COMPOSING_KEY_CODE) {
        event.preventDefault();
        void ask();
      }
    }

    composer.value = sessionStorage.getItem(storageKey('draft')) ?? '';
    composer.addEventListener('input', saveDraft, { signal });
    composer.addEventListener('input', () => tell('.wes-said'), { signal });
    composer.addEventListener('input', () => model.send({ action: 'warm_up' }), { signal, once: true });
    // Between two visits to the composer, the cell or the selection may have changed.
    ['input', 'focus'].forEach(type => composer.addEventListener(type, () => preview.refresh(), { signal }));
    composer.addEventListener('keydown', onKey, { signal });
    find('.wes-choices').addEventListener('change', onChoice, { signal });
    find('.wes-page').addEventListener('change', followProvider, { signal });
    el.addEventListener('click', onClick, { signal });
    el.addEventListener('submit', onSubmit, { signal });
    model.on('msg:custom', onMessage);
    void act({ action: 'sync' });
    return () => {
      listening.abort();
      model.off('msg:custom', onMessage);
    };
  }
};

export default widget;
