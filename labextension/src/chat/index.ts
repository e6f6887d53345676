/** The chat's anywidget module. It runs wherever anywidget does; the lab extension is one such host. */
import { OPEN_SOURCE, type Done, type Frame, type SourcePlace, type WidgetModule } from './protocol';
import { redraw, Transcript } from './transcript';

const LAYOUT = `
<div class="wes-chat">
  <div class="wes-header">
    <div class="wes-title"><b></b><span class="wes-caption"></span></div>
    <button type="button" class="wes-button" data-action="new">New chat</button>
  </div>
  <div class="wes-transcript" role="log" aria-label="Conversation with Wes" tabindex="0">
    <div class="wes-empty" hidden>
      Ask about this project. Name a function or a class, as in “what breaks if I rename <code>load_data</code>?”,
      and Wes sends its code and its callers, not whole files. “This” means the active cell.
    </div>
  </div>
  <div class="wes-footer">
    <div class="wes-total wes-turn"></div>
    <div class="wes-error wes-refusal" role="alert" hidden></div>
    <div class="wes-composer">
      <textarea rows="2" aria-label="Ask Wes" placeholder="Ask about this project" title="Enter sends; Shift+Enter starts a new line"></textarea>
      <button type="button" class="wes-button wes-send" data-action="ask">Send</button>
      <button type="button" class="wes-button" data-action="stop" hidden>Stop</button>
    </div>
  </div>
</div>`;

// Safari ends a composition before the Enter that confirms it, and marks that key with this code.
const COMPOSING_KEY_CODE = 229;

const widget: WidgetModule = {
  render({ model, el }) {
    el.innerHTML = LAYOUT;
    const find = <T extends HTMLElement>(selector: string) => el.querySelector(selector) as T;
    const button = (action: string) => find<HTMLButtonElement>(`button[data-action="${action}"]`);
    const composer = find<HTMLTextAreaElement>('textarea');
    const refusal = find('.wes-refusal');
    const transcript = new Transcript(find('.wes-transcript'), find('.wes-empty'));
    const draftKey = `jupyter-wes:draft:${String(model.get('draft_key'))}`;
    const saveDraft = () => sessionStorage.setItem(draftKey, composer.value);
    let running = false;
    let asking: { id: string; text: string } | null = null;

    function ask(): void {
      if (composer.value.trim() && !running && !asking) {
        asking = { id: `${Date.now()}-${Math.random()}`, text: composer.value };
        button('ask').disabled = true;
        model.send({ action: 'ask', ...asking });
      }
    }

    function draw(frame: Frame): void {
      running = frame.running;
      find('.wes-title b').textContent = frame.title;
      find('.wes-title span').textContent = frame.subtitle;
      button('ask').hidden = button('new').disabled = running;
      button('stop').hidden = !running;
      redraw(find('.wes-total'), frame.total);
      transcript.apply(frame);
    }

    function settle(done: Done): void {
      refusal.textContent = done.error;
      refusal.hidden = !done.error;
      if (asking?.id !== done.id) {
        return;
      }
      // The text leaves the composer only once the kernel has stored it.
      if (!done.error && composer.value.startsWith(asking.text)) {
        composer.value = composer.value.slice(asking.text.length);
        saveDraft();
      }
      asking = null;
      button('ask').disabled = false;
    }

    function onMessage(message: unknown): void {
      const typed = message as Frame | Done;
      return typed.type === 'frame' ? draw(typed) : settle(typed);
    }

    function onClick(event: MouseEvent): void {
      const { action, path, cell, line } = (event.target as HTMLElement).closest('button')?.dataset ?? {};
      if (path) {
        const detail: SourcePlace = { path, cell: cell ? Number(cell) : null, line: Number(line) };
        el.dispatchEvent(new CustomEvent(OPEN_SOURCE, { detail, bubbles: true }));
      } else if (action === 'ask') {
        ask();
      } else if (action) {
        model.send({ action });
      }
    }

    function onKey(event: KeyboardEvent): void {
      if (event.key === 'Enter' && !event.shiftKey && !event.isComposing && event.keyCode !== COMPOSING_KEY_CODE) {
        event.preventDefault();
        ask();
      }
    }

    const listening = new AbortController();
    const { signal } = listening;
    composer.value = sessionStorage.getItem(draftKey) ?? '';
    composer.addEventListener('input', saveDraft, { signal });
    composer.addEventListener('input', () => model.send({ action: 'warm_up' }), { signal, once: true });
    composer.addEventListener('keydown', onKey, { signal });
    el.addEventListener('click', onClick, { signal });
    model.on('msg:custom', onMessage);
    model.send({ action: 'sync' });
    return () => {
      listening.abort();
      model.off('msg:custom', onMessage);
    };
  }
};

export default widget;
