// src/chat/choices.ts
var CONNECT = "connect_form";
function drawChoices(find, setup) {
  const named = setup.models.map((name) => name.slice(name.indexOf(":") + 1));
  const label = (i) => named.filter((name) => name === named[i]).length > 1 ? setup.models[i] : named[i];
  const models = setup.models.map((model, i) => new Option(label(i), model));
  const efforts = setup.efforts.map((effort) => new Option(effort === "default" ? "Effort" : effort, effort));
  fill(find('.wes-choices [name="model"]'), [...models, new Option("Connect a model\u2026", CONNECT)], setup.model);
  fill(find('.wes-choices [name="effort"]'), efforts, setup.effort);
  find(".wes-unconnected").hidden = setup.connected;
}
function followProvider(event) {
  const select = event.target;
  if (select instanceof HTMLSelectElement && select.name === "provider") {
    (select.form?.elements.namedItem("base_url")).value = select.selectedOptions[0].dataset.url ?? "";
  }
}
function fill(select, options, value) {
  if ([...select.options].map((option) => option.value).join() !== options.map((option) => option.value).join()) {
    select.replaceChildren(...options);
  }
  select.value = value;
}

// src/chat/layout.ts
var LAYOUT = `
<div class="wes-chat">
  <div class="wes-header">
    <div class="wes-title"><b></b><span class="wes-caption"></span></div>
    <button type="button" class="wes-button" data-action="new">New chat</button>
  </div>
  <nav class="wes-nav" aria-label="Wes">
    <button type="button" data-action="chat" aria-current="page">Chat</button>
    <button type="button" data-action="conversations">History</button>
    <button type="button" data-action="memory">Memory</button>
    <button type="button" data-action="ledger">Ledger</button>
  </nav>
  <div class="wes-page wes-turn" hidden></div>
  <div class="wes-transcript" role="log" aria-label="Conversation with Wes" tabindex="0">
    <aside class="wes-intro wes-turn"></aside>
    <div class="wes-empty" hidden>
      Ask about this project. Name a function or a class, as in \u201Cwhat breaks if I rename <code>load_data</code>?\u201D,
      and Wes sends its code and its callers, not whole files. \u201CThis\u201D means the active cell, and <code>@</code>
      mentions a symbol, a file or a cell. <code>/remember</code> keeps a rule for later chats.
      <p class="wes-unconnected" hidden>
        No model is connected, so all but the answer works.
        <button type="button" class="wes-button wes-send" data-action="connect_form">Connect a model</button>
      </p>
    </div>
  </div>
  <div class="wes-footer">
    <div class="wes-outro wes-turn"></div>
    <div class="wes-total wes-turn"></div>
    <div class="wes-drawer wes-turn" role="region" aria-label="Preview of the request" hidden>
      <div class="wes-modes" role="group" aria-label="What to send"></div>
      <label class="wes-budget">Budget <input type="range" min="500" max="16000" step="250"><output></output></label>
      <div class="wes-items"></div>
    </div>
    <div class="wes-error wes-refusal" role="alert" hidden></div>
    <div class="wes-tip wes-said" role="status" hidden></div>
    <div class="wes-composer">
      <textarea rows="2" aria-label="Ask Wes" placeholder="Ask about this project" title="Enter sends; Shift+Enter starts a new line"></textarea>
      <button type="button" class="wes-button wes-send" data-action="ask">Send</button>
      <button type="button" class="wes-button" data-action="stop" hidden>Stop</button>
    </div>
    <div class="wes-choices">
      <select name="model" aria-label="Model"></select>
      <select name="effort" aria-label="Effort"></select>
      <button type="button" class="wes-button" data-steer="toggle" aria-pressed="false">Preview</button>
    </div>
    <div class="wes-steered wes-caption" hidden>
      <span></span> <button type="button" class="wes-small" data-steer="reset">Reset</button>
    </div>
  </div>
</div>`;

// src/chat/transcript.ts
var NEAR_BOTTOM_PIXELS = 40;
function redraw(block, html) {
  if (drawn.get(block) === html) {
    return;
  }
  const keyed = () => [...block.querySelectorAll("details")].map((d, i) => [d.dataset.key ?? i, d]);
  const wasOpen = new Map(keyed().map(([key, details]) => [key, details.open]));
  block.innerHTML = html;
  drawn.set(block, html);
  keyed().forEach(([key, details]) => details.open = wasOpen.get(key) ?? details.open);
}
var drawn = /* @__PURE__ */ new WeakMap();
var Transcript = class {
  constructor(node, empty) {
    this.node = node;
    this.empty = empty;
  }
  node;
  empty;
  turns = [];
  /** A hidden element forgets how far it was scrolled. */
  show(isShown) {
    const comesBack = isShown && this.node.hidden;
    this.node.hidden = !isShown;
    if (comesBack) {
      this.node.scrollTop = this.node.scrollHeight;
    }
  }
  apply(frame) {
    const { node } = this;
    const follows = frame.count !== this.turns.length || node.scrollHeight - node.scrollTop - node.clientHeight < NEAR_BOTTOM_PIXELS;
    this.turns.splice(frame.count).forEach((turn) => turn.remove());
    while (this.turns.length < frame.count) {
      const turn = node.appendChild(document.createElement("div"));
      turn.className = "wes-turn";
      this.turns.push(turn);
    }
    frame.turns.forEach((change) => patch(this.turns[change.index], change));
    this.empty.hidden = frame.count > 0;
    if (follows) {
      node.scrollTop = node.scrollHeight;
    }
  }
};
function patch(turn, change) {
  const blocks = new Map([...turn.children].map((child) => [child.dataset.key, child]));
  blocks.forEach((block, key) => change.keys.includes(key ?? "") || block.remove());
  change.keys.forEach((key, position) => {
    const block = blocks.get(key) ?? document.createElement("div");
    block.dataset.key = key;
    if (turn.children[position] !== block) {
      turn.insertBefore(block, turn.children[position] ?? null);
    }
    const html = change.html[key];
    if (html !== void 0) {
      redraw(block, html);
    }
  });
}

// src/chat/pages.ts
var MAX_FILE_BYTES = 7e6;
function showPage(find, transcript, html, tab = html ? "" : "chat") {
  const page = find(".wes-page");
  redraw(page, html);
  page.hidden = !html;
  transcript.show(!html);
  page.querySelector("[autofocus]")?.focus();
  find(".wes-nav").querySelectorAll("button").forEach((button) => button.ariaCurrent = button.dataset.action === tab ? "page" : null);
}
function dataOf(element) {
  return { ...element.closest(".wes-page > *")?.dataset, ...element.dataset };
}
function isConfirmed(button) {
  const { confirm } = button.dataset;
  if (!confirm || button.textContent === confirm) {
    return true;
  }
  const { textContent, ariaLabel } = button;
  Object.assign(button, { textContent: confirm, ariaLabel: confirm });
  button.addEventListener("blur", () => Object.assign(button, { textContent, ariaLabel }), { once: true });
  return false;
}
async function fieldsOf(form) {
  const fields = dataOf(form);
  for (const [name, value] of new FormData(form)) {
    if (value instanceof File && value.size > MAX_FILE_BYTES) {
      throw new Error(`${value.name} is over 7 MB. Import it with the command: wes memory import FILE`);
    }
    fields[name] = value instanceof File ? await base64(value) : value;
  }
  return fields;
}
function download(name, text) {
  const href = URL.createObjectURL(new Blob([text]));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 6e4);
}
async function base64(file) {
  return btoa(Array.from(new Uint8Array(await file.arrayBuffer()), (byte) => String.fromCharCode(byte)).join(""));
}

// src/chat/preview.ts
var PAUSE_MILLISECONDS = 300;
var MODE_NAMES = { graph: "graph only", files: "whole files" };
var UNSTEERED = { mode: "related", budget: null, pinned: [], dropped: [] };
var Preview = class {
  constructor(find, request, storageKey, signal) {
    this.find = find;
    this.request = request;
    this.storageKey = storageKey;
    this.steering = { ...UNSTEERED, ...JSON.parse(sessionStorage.getItem(storageKey) ?? "{}") };
    this.drawer = find(".wes-drawer");
    this.slider = find(".wes-budget input");
    this.slider.addEventListener("input", () => this.change({ budget: this.slider.valueAsNumber }), { signal });
    signal.addEventListener("abort", () => clearTimeout(this.timer));
    this.change({});
  }
  find;
  request;
  storageKey;
  steering;
  usualBudget = 4e3;
  timer = 0;
  isWaiting = false;
  isStale = false;
  drawer;
  slider;
  setUsualBudget(budget) {
    this.usualBudget = budget;
    this.slider.max = String(Math.max(16e3, 2 * budget));
    this.change({});
  }
  steer(how, item) {
    const { pinned, dropped } = this.steering;
    const without = (keys) => keys.filter((key) => key !== item);
    const toggled = (keys) => keys.includes(item) ? without(keys) : [...keys, item];
    if (how === "toggle") {
      this.drawer.hidden = !this.drawer.hidden;
      this.find('[data-steer="toggle"]').ariaPressed = String(!this.drawer.hidden);
    }
    const changes = {
      mode: { mode: item },
      pin: { pinned: toggled(pinned), dropped: without(dropped) },
      drop: { dropped: toggled(dropped), pinned: without(pinned) },
      reset: UNSTEERED
    };
    this.change(changes[how] ?? {}, 0);
  }
  /** Pins and the budget last. Drops and whole files were meant for that one question. */
  questionSent() {
    this.change({ dropped: [], mode: this.steering.mode === "files" ? UNSTEERED.mode : this.steering.mode });
  }
  refresh(pause = PAUSE_MILLISECONDS) {
    clearTimeout(this.timer);
    if (!this.drawer.hidden) {
      this.drawer.ariaBusy = "true";
      this.timer = window.setTimeout(() => void this.load(), pause);
    }
  }
  change(changes, pause) {
    const { mode, budget, pinned, dropped } = this.steering = { ...this.steering, ...changes };
    sessionStorage.setItem(this.storageKey, JSON.stringify(this.steering));
    const tokens = (budget ?? this.usualBudget).toLocaleString("en");
    this.slider.valueAsNumber = budget ?? this.usualBudget;
    this.slider.disabled = mode === "files";
    this.find(".wes-budget output").textContent = tokens;
    const choices = [
      MODE_NAMES[mode],
      budget && `a budget of ${tokens}`,
      pinned.length && `${pinned.length} pinned`,
      mode !== "files" && dropped.length && `${dropped.length} dropped`
    ].filter(Boolean);
    this.find(".wes-steered").hidden = !choices.length;
    this.find(".wes-steered span").textContent = `Next question: ${choices.join(", ")}.`;
    this.refresh(pause);
  }
  /** One request at a time, and always one after the last change. */
  async load() {
    this.isStale = true;
    while (this.isStale && !this.isWaiting) {
      const text = this.find(".wes-composer textarea").value;
      [this.isStale, this.isWaiting] = [false, true];
      const done = text.trim() ? await this.request({ action: "preview", text, steering: this.steering }) : null;
      this.isWaiting = false;
      if (!this.isStale) {
        this.draw(done?.modes ?? "", done?.items, done?.error ?? "Type a question to see what it would send.");
      }
    }
  }
  draw(modes, items, otherwise) {
    const { steer, item } = document.activeElement?.dataset ?? {};
    const caption = Object.assign(document.createElement("div"), { className: "wes-caption", textContent: otherwise });
    redraw(this.find(".wes-modes"), modes);
    redraw(this.find(".wes-items"), items ?? caption.outerHTML);
    this.drawer.ariaBusy = "false";
    const buttons = [...this.drawer.querySelectorAll("button")];
    buttons.find((button) => steer && button.dataset.steer === steer && button.dataset.item === item)?.focus();
  }
};

// src/chat/protocol.ts
var OPEN_SOURCE = "wes:open-source";

// src/chat/index.ts
var COMPOSING_KEY_CODE = 229;
var widget = {
  render({ model, el }) {
    el.innerHTML = LAYOUT;
    const find = (selector) => el.querySelector(selector);
    const button = (action) => find(`button[data-action="${action}"]`);
    const composer = find(".wes-composer textarea");
    const transcript = new Transcript(find(".wes-transcript"), find(".wes-empty"));
    const storageKey = (what) => `jupyter-wes:${what}:${String(model.get("draft_key"))}`;
    const saveDraft = () => sessionStorage.setItem(storageKey("draft"), composer.value);
    const listening = new AbortController();
    const { signal } = listening;
    const waiting = /* @__PURE__ */ new Map();
    const request = (content) => new Promise((resolve) => {
      const id = `${Date.now()}-${Math.random()}`;
      waiting.set(id, resolve);
      model.send({ ...content, id });
    });
    const preview = new Preview(find, request, storageKey("steering"), signal);
    let running = false;
    let setup = null;
    function tell(selector, text = "") {
      Object.assign(find(selector), { textContent: text, hidden: !text });
    }
    async function act(content) {
      const done = await request(content);
      tell(".wes-refusal", done.error);
      tell(".wes-said", done.notice);
      if (done.page !== void 0) {
        showPage(find, transcript, done.page, done.tab);
      }
      if (done.download) {
        download(done.download.name, done.download.text);
      }
      return done;
    }
    async function ask() {
      const text = composer.value;
      if (!text.trim() || running || button("ask").disabled) {
        return;
      }
      button("ask").disabled = true;
      showPage(find, transcript, "");
      const { error } = await act({ action: "ask", text, steering: preview.steering });
      button("ask").disabled = false;
      if (!error && composer.value.startsWith(text)) {
        composer.value = composer.value.slice(text.length);
        saveDraft();
      }
      if (!error) {
        preview.questionSent();
      }
    }
    function draw(frame) {
      running = frame.running;
      find(".wes-title b").textContent = frame.title;
      find(".wes-title span").textContent = frame.subtitle;
      button("ask").hidden = button("new").disabled = running;
      button("stop").hidden = !running;
      el.querySelectorAll(".wes-choices select").forEach((select) => select.disabled = running);
      if (frame.total !== null) {
        redraw(find(".wes-total"), frame.total);
      }
      if (frame.intro !== null) {
        redraw(find(".wes-intro"), frame.intro);
      }
      redraw(find(".wes-outro"), frame.outro);
      if (frame.setup) {
        drawChoices(find, setup = frame.setup);
        preview.setUsualBudget(setup.budget);
      }
      transcript.apply(frame);
    }
    function onMessage(message) {
      const typed = message;
      if (typed.type === "frame") {
        return draw(typed);
      }
      waiting.get(typed.id)?.(typed);
      waiting.delete(typed.id);
    }
    function onClick(event) {
      const clicked = event.target.closest("button");
      const data = clicked?.type === "button" && isConfirmed(clicked) ? dataOf(clicked) : {};
      if (data.path) {
        const { path, cell, line } = data;
        const detail = { path, cell: cell ? Number(cell) : null, line: Number(line) };
        el.dispatchEvent(new CustomEvent(OPEN_SOURCE, { detail, bubbles: true }));
      } else if (data.steer) {
        preview.steer(data.steer, data.item ?? "");
      } else if (data.action === "ask") {
        void ask();
      } else if (data.action === "chat" || data.action === "new") {
        showPage(find, transcript, "");
        tell(".wes-refusal");
        if (data.action === "new") {
          preview.steer("reset", "");
          void act(data);
        }
      } else if (data.action) {
        void act(data);
      }
    }
    function onSubmit(event) {
      event.preventDefault();
      const form = event.target;
      const setBusy = (busy) => form.querySelectorAll("button").forEach((b) => b.disabled = busy);
      setBusy(true);
      void fieldsOf(form).then(act, (error) => tell(".wes-refusal", error.message)).finally(() => setBusy(false));
    }
    function onChoice(event) {
      const { name, value } = event.target;
      void act(value === CONNECT ? { action: CONNECT } : { action: "choose", [name]: value }).then(({ error }) => {
        if (setup && (error || value === CONNECT)) {
          drawChoices(find, setup);
        }
      });
    }
    function onKey(event) {
      if (event.key === "Enter" && !event.shiftKey && !event.isComposing && event.keyCode !== COMPOSING_KEY_CODE) {
        event.preventDefault();
        void ask();
      }
    }
    composer.value = sessionStorage.getItem(storageKey("draft")) ?? "";
    composer.addEventListener("input", saveDraft, { signal });
    composer.addEventListener("input", () => tell(".wes-said"), { signal });
    composer.addEventListener("input", () => model.send({ action: "warm_up" }), { signal, once: true });
    ["input", "focus"].forEach((type) => composer.addEventListener(type, () => preview.refresh(), { signal }));
    composer.addEventListener("keydown", onKey, { signal });
    find(".wes-choices").addEventListener("change", onChoice, { signal });
    find(".wes-page").addEventListener("change", followProvider, { signal });
    el.addEventListener("click", onClick, { signal });
    el.addEventListener("submit", onSubmit, { signal });
    model.on("msg:custom", onMessage);
    void act({ action: "sync" });
    return () => {
      listening.abort();
      model.off("msg:custom", onMessage);
    };
  }
};
var index_default = widget;
export {
  index_default as default
};
