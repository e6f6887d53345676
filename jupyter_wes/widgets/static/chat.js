// src/chat/attention.ts
var ENDINGS = {
  answered: "Wes has answered.",
  stopped: "Wes has stopped.",
  paused: "Wes has paused at a limit.",
  failed: "The turn has failed.",
  no_model: "No model is connected."
};
var Attention = class {
  constructor(find, transcript, lab) {
    this.find = find;
    this.transcript = transcript;
    this.lab = lab;
  }
  find;
  transcript;
  lab;
  last = null;
  approval = "";
  /** The host's live region is also heard while the panel is hidden. */
  announce(text) {
    if (this.lab) {
      this.lab.announce(text);
    } else {
      this.find(".wes-announcer").replaceChildren(text);
    }
  }
  follow(frame) {
    const pending = this.transcript.approval;
    const controls = [...pending?.querySelectorAll("[data-action]") ?? []];
    const approval = pending ? JSON.stringify([pending.dataset, ...controls.map((control) => control.dataset)]) : "";
    if (approval !== this.approval) {
      this.approval = approval;
      this.lab?.setWaiting(Boolean(pending));
      this.find('.wes-nav [data-action="chat"]').classList.toggle("wes-marked", Boolean(pending));
      if (pending) {
        pending.scrollIntoView({ block: "nearest" });
        this.announce("Wes is waiting for your approval.");
      }
    }
    const { last } = this;
    const hasEnded = last?.outcome !== frame.outcome || last.count !== frame.count;
    if (frame.outcome && hasEnded && last?.conversation === frame.conversation) {
      this.announce(ENDINGS[frame.outcome] ?? "The turn has ended.");
    }
    this.last = frame;
  }
};

// src/chat/channel.ts
function openChannel(model, onFrame, signal) {
  const waiting = /* @__PURE__ */ new Map();
  function onMessage(message) {
    const typed = message;
    if (typed.type === "frame") {
      return onFrame(typed);
    }
    waiting.get(typed.id)?.(typed);
    waiting.delete(typed.id);
  }
  model.on("msg:custom", onMessage);
  signal.addEventListener("abort", () => model.off("msg:custom", onMessage));
  return (content) => new Promise((resolve) => {
    const id = `${Date.now()}-${Math.random()}`;
    waiting.set(id, resolve);
    model.send({ ...content, id });
  });
}

// src/chat/modes.ts
var MODES = {
  "read-only": ["Read-only", "makes no edits and runs nothing"],
  ask: ["Ask", "asks before each edit and each run"],
  "auto-edit": ["Auto-edit", "edits freely, asks before a run"],
  auto: ["Auto", "edits and runs without asking"]
};
function modeLine(mode) {
  return MODES[mode]?.join(": ") ?? mode;
}

// src/chat/choices.ts
var CONNECT = "connect_form";
function drawChoices(find, setup) {
  const named = setup.models.map((name) => name.slice(name.indexOf(":") + 1));
  const label = (i) => named.filter((name) => name === named[i]).length > 1 ? setup.models[i] : named[i];
  const models = setup.models.map((model, i) => new Option(label(i), model));
  const efforts = setup.efforts.map((effort) => new Option(effort === "default" ? "Effort" : effort, effort));
  fill(find('.wes-choices [name="model"]'), [...models, new Option("Connect a model\u2026", CONNECT)], setup.model);
  fill(find('.wes-choices [name="effort"]'), efforts, setup.effort);
  const modes = setup.modes.map((mode) => new Option(modeLine(mode), mode));
  fill(find('.wes-choices [name="mode"]'), modes, setup.mode);
  find(".wes-mode span").textContent = MODES[setup.mode]?.[0] ?? setup.mode;
  find(".wes-mode").title = modeLine(setup.mode);
  find(".wes-mode").dataset.mode = setup.mode;
  find(".wes-unconnected").hidden = setup.connected;
}
function followProvider(event) {
  const select = event.target;
  if (select instanceof HTMLSelectElement && select.name === "provider") {
    const endpoint = select.form?.elements.namedItem("base_url");
    if (endpoint instanceof HTMLInputElement) {
      endpoint.value = select.selectedOptions[0].dataset.url ?? "";
    }
  }
}
function fill(select, options, value) {
  if ([...select.options].map((option) => option.value).join() !== options.map((option) => option.value).join()) {
    select.replaceChildren(...options);
  }
  select.value = value;
}

// src/chat/code-blocks.ts
var SHOWN_MILLISECONDS = 1500;
var BAR = `<span></span>
<button type="button" class="wes-small" data-do="copy" aria-label="Copy code">Copy</button>
<button type="button" class="wes-small" data-do="insert" aria-label="Insert code" title="Insert below the active cell, or at the editor\u2019s cursor">Insert</button>`;
function addCodeButtons(root) {
  for (const pre of root.querySelectorAll(".wes-answer pre")) {
    const block = Object.assign(document.createElement("div"), { className: "wes-snippet" });
    const bar = Object.assign(document.createElement("div"), { className: "wes-snippet-bar", innerHTML: BAR });
    bar.children[0].textContent = pre.firstElementChild?.className.replace(/^language-/, "") ?? "";
    pre.replaceWith(block);
    block.append(bar, pre);
  }
  root.querySelectorAll("pre, .wes-answer table").forEach((mayScroll) => mayScroll.tabIndex = 0);
}
async function useCode(button, lab) {
  const block = button.closest(".wes-snippet");
  const code = block.querySelector("pre").textContent.replace(/\n$/, "");
  const isCopy = button.dataset.do === "copy";
  if (isCopy) {
    await copy(code);
  } else if (lab) {
    lab.insert(code, block.querySelector(".wes-snippet-bar > span").textContent);
  } else {
    throw new Error("Insert needs the Wes extension of JupyterLab.");
  }
  button.textContent = isCopy ? "Copied" : "Inserted";
  setTimeout(() => button.textContent = isCopy ? "Copy" : "Insert", SHOWN_MILLISECONDS);
  return `${button.textContent}.`;
}
async function copy(text) {
  try {
    await navigator.clipboard.writeText(text);
  } catch {
    const focused = document.activeElement;
    const field = Object.assign(document.createElement("textarea"), { value: text, className: "wes-unseen" });
    document.body.appendChild(field).select();
    const isCopied = document.execCommand("copy");
    field.remove();
    focused?.focus();
    if (!isCopied) {
      throw new Error("The browser refused to copy. Select the code and copy it by hand.");
    }
  }
}

// src/chat/completion.ts
var MOST = 20;
var MENTION = /(?<=^|[^\p{L}\p{N}_@.+/)\]-]|[\u3040-\u30ff\u3400-\u9fff])@(?:"([^"\n]{0,300})|(cell \d{0,6}|[\p{L}\p{M}\p{N}_./\\:~+#-]{0,300}))$/u;
var COMMAND = /^\s*\/(\w*)$/;
var REST_OF_NAME = /^[\w./:-]*\w/;
var Completer = class {
  constructor(field, list, request, lab, signal) {
    this.field = field;
    this.list = list;
    this.request = request;
    this.lab = lab;
    list.id = `wes-completions-${Math.random().toString(36).slice(2)}`;
    const onInput = (event) => event.isComposing ? this.close() : this.update();
    ["input", "compositionend"].forEach((type) => field.addEventListener(type, onInput, { signal }));
    ["blur", "compositionstart", "click"].forEach((type) => field.addEventListener(type, () => this.close(), { signal }));
    list.addEventListener("mousedown", (event) => event.preventDefault(), { signal });
    list.addEventListener("click", (event) => this.accept(this.rowOf(event)), { signal });
    list.addEventListener("mousemove", (event) => this.activate(this.rowOf(event)), { signal });
  }
  field;
  list;
  request;
  lab;
  commands = {};
  typed = null;
  items = [];
  fromKernel = [];
  active = 0;
  dismissedAt = -1;
  isAsking = false;
  /** True if the key was the list's. */
  takes({ key, shiftKey, ctrlKey, metaKey, altKey }) {
    const count = this.items.length;
    const isPlain = count > 0 && !(shiftKey || ctrlKey || metaKey || altKey);
    if (isPlain && (key === "ArrowDown" || key === "ArrowUp")) {
      this.activate((this.active + (key === "ArrowDown" ? 1 : count - 1)) % count);
      this.list.children[this.active].scrollIntoView({ block: "nearest" });
    } else if (isPlain && (key === "Tab" || key === "Enter" && !this.isTypedOut)) {
      this.accept(this.active);
    } else if (isPlain && key === "Escape") {
      this.dismiss(this.typed);
    } else {
      if (/^(Arrow|Home|End|Page|Enter|Escape)/.test(key)) {
        this.close();
      }
      return false;
    }
    return true;
  }
  close() {
    [this.typed, this.fromKernel, this.dismissedAt] = [null, [], -1];
    this.show([]);
  }
  /** The list stays closed for the rest of this word. */
  dismiss(typed) {
    this.close();
    this.dismissedAt = typed?.start ?? -1;
  }
  /** With nothing left to complete, Enter sends. */
  get isTypedOut() {
    return this.field.value.slice(this.typed?.start, this.field.selectionEnd) === this.items[this.active].text;
  }
  update() {
    const typed = this.lab?.preferences().completion === false ? null : typedAtCursor(this.field);
    if (!typed || typed.start === this.dismissedAt || document.activeElement !== this.field) {
      return this.dismiss(typed);
    }
    this.typed = typed;
    this.fromKernel = this.fromKernel.filter((item) => item.text.toLowerCase().includes(typed.text.toLowerCase()));
    this.active = 0;
    this.show(this.matches(typed));
    void this.askKernel();
  }
  /** One request at a time, and always one after the last key. */
  async askKernel() {
    const { typed } = this;
    if (typed?.sign !== "@" || this.isAsking) {
      return;
    }
    this.isAsking = true;
    const { completions = [] } = await this.request({ action: "complete", text: typed.text });
    this.isAsking = false;
    if (this.typed !== typed) {
      return this.askKernel();
    }
    const chosen = this.active ? this.items[this.active].text : null;
    this.fromKernel = completions;
    const items = this.matches(typed);
    this.active = Math.max(
      0,
      items.findIndex((item) => item.text === chosen)
    );
    this.show(items);
  }
  matches({ sign, text }) {
    if (sign === "/") {
      return Object.entries(this.commands).filter(([name]) => name.startsWith(text)).map(([name, detail]) => ({ text: `/${name}`, label: `/${name}`, kind: "", detail }));
    }
    const number = /^cell ?(\d*)$/.exec(text)?.[1];
    if (number === void 0 && !"cell".startsWith(text)) {
      return this.fromKernel;
    }
    const { cells = [], active = 0 } = this.lab?.outline() ?? {};
    const listed = cells.map(({ source }, i) => ({ position: i + 1, detail: source.trimStart().split("\n", 1)[0].slice(0, 80) })).filter(
      ({ position, detail }) => detail && (text ? String(position).startsWith(number ?? "") : position === active)
    ).slice(0, MOST).map(({ position, detail }) => ({ text: `@cell ${position}`, label: `cell ${position}`, kind: "cell", detail }));
    const bare = text === "cell" && listed.length ? [{ text: "@cell", label: "cell", kind: "cell", detail: "the active cell" }] : [];
    return number === void 0 && text ? [...this.fromKernel, ...listed] : [...bare, ...listed, ...this.fromKernel];
  }
  show(items) {
    if (!items.length && !this.items.length) {
      return;
    }
    this.items = items;
    this.list.replaceChildren(...items.map((item, index) => row(item, `${this.list.id}-${index}`)));
    this.list.hidden = !items.length;
    this.list.scrollTop = 0;
    const attributes = {
      role: "combobox",
      "aria-expanded": "true",
      "aria-controls": this.list.id,
      "aria-activedescendant": ""
    };
    for (const [name, value] of Object.entries(attributes)) {
      void (items.length ? this.field.setAttribute(name, value) : this.field.removeAttribute(name));
    }
    this.activate(this.active);
  }
  activate(index) {
    if (this.items[index]) {
      this.active = index;
      [...this.list.children].forEach((option, i) => option.ariaSelected = String(i === index));
      this.field.setAttribute("aria-activedescendant", this.list.children[index].id);
    }
  }
  rowOf(event) {
    return [...this.list.children].findIndex((option) => option.contains(event.target));
  }
  accept(index) {
    const { field, typed } = this;
    if (typed && this.items[index]) {
      const end = field.selectionEnd + (REST_OF_NAME.exec(field.value.slice(field.selectionEnd))?.[0].length ?? 0);
      const text = `${this.items[index].text} `;
      field.setSelectionRange(typed.start, field.value[end] === " " ? end + 1 : end);
      if (!document.execCommand("insertText", false, text)) {
        field.setRangeText(text, field.selectionStart, field.selectionEnd, "end");
        field.dispatchEvent(new Event("input"));
      }
      this.close();
    }
  }
};
function typedAtCursor({ value, selectionStart, selectionEnd }) {
  const before = value.slice(0, selectionStart);
  const isInCode = before.split("```").length % 2 === 0;
  const match = selectionStart !== selectionEnd || isInCode ? null : COMMAND.exec(before) ?? MENTION.exec(before);
  const written = match?.[0].trimStart() ?? "";
  return match && { start: before.length - written.length, sign: written[0], text: match[1] ?? match[2] };
}
function row({ label, kind, detail }, id) {
  const option = Object.assign(document.createElement("div"), { id, role: "option", title: detail });
  for (const [name, textContent] of Object.entries({ label, detail, kind })) {
    option.append(Object.assign(document.createElement("span"), { className: `wes-option-${name}`, textContent }), " ");
  }
  return option;
}

// src/chat/composer.ts
var COMPOSING_KEY_CODE = 229;
var Composer = class {
  constructor(options) {
    this.options = options;
    const { find, storageKey, signal } = options;
    this.field = find(".wes-composer textarea");
    this.field.value = sessionStorage.getItem(storageKey("draft")) ?? "";
    this.editing = JSON.parse(sessionStorage.getItem(storageKey("editing")) ?? "null");
    this.field.addEventListener("input", () => this.save(), { signal });
    this.field.addEventListener("keydown", (event) => this.onKey(event), { signal });
    this.field.addEventListener("focus", () => this.describeKeys(), { signal });
    this.describeKeys();
  }
  options;
  field;
  editing;
  /** The fields that make a question replace an earlier one. */
  get replacing() {
    return this.editing ? { replaces: this.editing.index + 1, conversation: this.editing.conversation } : {};
  }
  /** Puts `text` after whatever is typed. */
  offer(text) {
    this.setText([this.field.value.trimEnd(), text].filter(Boolean).join("\n"));
    this.field.focus();
  }
  edit(index) {
    const { conversation } = this.options.transcript;
    this.editing = { conversation, index, draft: this.editing?.draft ?? this.field.value };
    this.setText(this.options.transcript.question(index) ?? "");
    this.field.focus();
    this.drawEditing();
  }
  cancelEdit() {
    if (this.editing) {
      this.endEdit("");
      this.field.focus();
    }
  }
  /** The text leaves the field only once the kernel has stored it. */
  sent(text) {
    const { value } = this.field;
    this.endEdit(value.startsWith(text) ? value.slice(text.length) : value);
  }
  /** The question may have been replaced from another tab, or the conversation left. Nothing typed is lost. */
  followTranscript() {
    const { editing, options } = this;
    if (editing?.conversation === options.transcript.conversation && options.transcript.standing.includes(editing.index)) {
      this.drawEditing();
    } else if (editing) {
      this.endEdit(this.field.value);
    }
  }
  endEdit(kept) {
    const draft = this.editing?.draft;
    this.editing = null;
    this.setText([kept, draft].filter(Boolean).join("\n"));
    this.drawEditing();
  }
  drawEditing() {
    const { editing } = this;
    const { find, transcript } = this.options;
    const later = editing ? transcript.standing.filter((index) => index > editing.index).length : 0;
    const after = later ? ` and the ${later === 1 ? "one" : later} after it` : "";
    const text = editing ? `Sending replaces that turn${after}. File and cell edits stay unless you undo them.` : "";
    if (find(".wes-editing span").textContent !== text) {
      find(".wes-editing span").textContent = text;
    }
    find(".wes-editing").hidden = !editing;
    transcript.markFrom(editing?.index ?? null);
  }
  setText(text) {
    if (text !== this.field.value) {
      this.field.value = text;
    }
    this.options.completer.close();
    this.save();
  }
  save() {
    sessionStorage.setItem(this.options.storageKey("draft"), this.field.value);
    sessionStorage.setItem(this.options.storageKey("editing"), JSON.stringify(this.editing));
  }
  get enterSends() {
    return this.options.lab?.preferences().sendKey !== "Ctrl+Enter";
  }
  describeKeys() {
    const sending = this.enterSends ? "Enter sends; Shift+Enter starts a new line." : "Ctrl+Enter sends.";
    this.field.title = `${sending} Escape stops a turn, and Up edits the last question.`;
  }
  onKey(event) {
    if (!event.isComposing && event.keyCode !== COMPOSING_KEY_CODE && this.takes(event)) {
      event.preventDefault();
      event.stopPropagation();
    }
  }
  takes(event) {
    const { completer, transcript, send, stop } = this.options;
    if (completer.takes(event)) {
      return true;
    }
    const last = event.key === "ArrowUp" && !this.field.value && !this.editing ? transcript.standing.at(-1) : void 0;
    if (event.key === "Enter" && !event.shiftKey && (this.enterSends || event.ctrlKey || event.metaKey)) {
      send();
    } else if (event.key === "Escape") {
      void (event.repeat || stop() || this.cancelEdit());
    } else if (last !== void 0) {
      this.edit(last);
    } else {
      return false;
    }
    return true;
  }
};

// src/chat/layout.ts
var LAYOUT = `
<div class="wes-chat">
  <div class="wes-header">
    <div class="wes-title"><b></b><span class="wes-caption"></span></div>
    <button type="button" class="wes-button" data-action="new">New chat</button>
  </div>
  <nav class="wes-nav" aria-label="Wes">
    <button type="button" data-action="chat" aria-current="page">Chat</button>
    <button type="button" data-action="graph">Graph</button>
    <button type="button" data-action="conversations">History</button>
    <button type="button" data-action="memory">Memory</button>
    <button type="button" data-action="ledger">Ledger</button>
  </nav>
  <div class="wes-page wes-turn" tabindex="-1" hidden></div>
  <div class="wes-transcript" role="log" aria-live="off" aria-label="Conversation with Wes" tabindex="0">
    <section class="wes-intro wes-turn"></section>
    <div class="wes-empty" hidden>
      <h2>What shall we work on?</h2>
      <p>Wes explains code, edits files and cells, and runs them. You choose below what needs your approval.</p>
      <p class="wes-unconnected" hidden>
        No model is connected, so all but the answer works.
        <button type="button" class="wes-button wes-send" data-action="connect_form">Connect a model</button>
      </p>
      <div class="wes-starters" role="group" aria-label="Questions to start with"></div>
      <dl>
        <dt><kbd>@</kbd></dt><dd>a function, file, cell or variable</dd>
        <dt><kbd>/</kbd></dt><dd>commands, such as /undo and /remember</dd>
        <dt>\u201Cthis\u201D</dt><dd>the selection, or the active cell</dd>
      </dl>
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
    <div class="wes-editing wes-tip" role="status" hidden>
      <span></span><button type="button" class="wes-small" data-do="cancel-edit">Cancel</button>
    </div>
    <div class="wes-composer">
      <div class="wes-completions" role="listbox" aria-label="Completions" tabindex="-1" hidden></div>
      <textarea rows="2" aria-label="Ask Wes" aria-autocomplete="list" aria-haspopup="listbox" placeholder="Ask, or describe a change"></textarea>
      <button type="button" class="wes-button wes-send" data-action="ask">Send</button>
      <button type="button" class="wes-button" data-action="stop" title="Escape also stops" hidden>Stop</button>
      <button type="button" class="wes-button" data-steer="toggle" aria-pressed="false">Preview</button>
    </div>
    <div class="wes-choices">
      <div class="wes-mode"><span aria-hidden="true"></span><select name="mode" aria-label="Approval mode"></select></div>
      <select name="model" aria-label="Model"></select>
      <select name="effort" aria-label="Effort"></select>
    </div>
    <div class="wes-steered wes-caption" hidden>
      <span></span> <button type="button" class="wes-small" data-steer="reset">Reset</button>
    </div>
  </div>
  <div class="wes-announcer wes-unseen" aria-live="polite"></div>
</div>`;

// src/chat/redraw.ts
var CONTROLS = "button, input, select, textarea, summary, a[href], [tabindex]";
var drawn = /* @__PURE__ */ new WeakMap();
var openAsDrawn = /* @__PURE__ */ new WeakMap();
function redraw(block, html) {
  if (drawn.get(block) === html) {
    return;
  }
  const fresh = document.createElement("div");
  fresh.innerHTML = html;
  addCodeButtons(fresh);
  const restore = remember(block);
  const opens = [...fresh.querySelectorAll("details")].map((details) => details.open);
  morphChildren(block, fresh);
  block.querySelectorAll("details").forEach((details, i) => openAsDrawn.set(details, opens[i]));
  restore();
  drawn.set(block, html);
}
function identity(element) {
  const own = (e) => e && [e.tagName, e.getAttribute("name"), { ...e.dataset }];
  const isText = element.matches("summary, a");
  return JSON.stringify([own(element), own(element.closest(isText ? "details" : "form"))]);
}
function remember(block) {
  const keyed = () => [...block.querySelectorAll("details")].map((d, i) => [d.dataset.key ?? i, d]);
  const toggled = new Map(keyed().flatMap(([key, d]) => d.open === openAsDrawn.get(d) ? [] : [[key, d.open]]));
  const fields = [...block.querySelectorAll('textarea, input:not([type]), input[type="text"]')];
  const typed = fields.filter((field) => field.value !== field.defaultValue && !isBeingSent(field));
  const focused = block.contains(document.activeElement) ? document.activeElement : null;
  const lost = [.../* @__PURE__ */ new Set([...typed, ...focused ? [focused] : []])].map((old) => [old, identity(old)]);
  return () => {
    keyed().forEach(([key, details]) => details.open = toggled.get(key) ?? openAsDrawn.get(details) ?? false);
    for (const [old, was] of lost.filter(([old2]) => !old2.isConnected)) {
      const heir = [...block.querySelectorAll(CONTROLS)].find((control) => identity(control) === was);
      if (heir && typed.includes(old)) {
        const { value, selectionStart, selectionEnd } = old;
        Object.assign(heir, { value, selectionStart, selectionEnd });
      }
      if (old === focused) {
        heir?.focus({ preventScroll: true });
      }
    }
  };
}
function isBeingSent(field) {
  return field.form?.ariaBusy === "true";
}
function morphChildren(parent, fresh) {
  const [olds, news] = [[...parent.childNodes], [...fresh.childNodes]];
  olds.slice(news.length).forEach((old) => old.remove());
  news.forEach((node, i) => i < olds.length ? morph(olds[i], node) : parent.append(node));
}
function morph(old, fresh) {
  if (old.isEqualNode(fresh)) {
    return;
  }
  if (old instanceof Text && fresh instanceof Text && fresh.data.startsWith(old.data)) {
    old.appendData(fresh.data.slice(old.length));
  } else if (old instanceof Element && fresh instanceof Element && identity(old) === identity(fresh)) {
    if (old instanceof HTMLInputElement && old.getAttribute("value") !== fresh.getAttribute("value")) {
      old.value = fresh.getAttribute("value") ?? "";
    }
    const names = /* @__PURE__ */ new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()]);
    names.delete("open");
    for (const name of names) {
      const value = fresh.getAttribute(name);
      if (value === null) {
        old.removeAttribute(name);
      } else if (value !== old.getAttribute(name)) {
        old.setAttribute(name, value);
      }
    }
    morphChildren(old, fresh);
  } else {
    old.replaceWith(fresh);
  }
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
async function fieldsOf(form, submitter) {
  const fields = { ...dataOf(form), ...submitter?.dataset };
  for (const [name, value] of new FormData(form, submitter)) {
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
    const caption = Object.assign(document.createElement("div"), { className: "wes-caption", textContent: otherwise });
    redraw(this.find(".wes-modes"), modes);
    redraw(this.find(".wes-items"), items ?? caption.outerHTML);
    this.drawer.ariaBusy = "false";
  }
};

// src/chat/protocol.ts
var PERFORM = "wes:perform";
var OPEN_SOURCE = "wes:open-source";

// src/chat/starters.ts
var MOST2 = 4;
var DATA_FILE = /(?:read|scan)[_.](?:csv|parquet)\(\s*["']([^"'\n{}*:]+\.\w+)["']/;
var FUNCTION = /^def ([a-zA-Z]\w*)/m;
var FOR_ANY_PROJECT = ["Give me a tour of this project", "Run the tests and explain any failure"];
function drawStarters(list, outline) {
  const texts = starters(outline).slice(0, MOST2);
  if (texts.join("") !== list.textContent) {
    const buttons = texts.map((textContent) => Object.assign(document.createElement("button"), { textContent }));
    buttons.forEach(
      (button) => Object.assign(button, { type: "button", className: "wes-button" }).dataset.do = "start"
    );
    list.replaceChildren(...buttons);
  }
}
function starters(outline) {
  if (!outline) {
    return FOR_ANY_PROJECT;
  }
  const { cells, active, name } = outline;
  const code = cells.filter((cell) => cell.isCode && cell.source.trim());
  if (!code.length) {
    return ["Add cells that show how to use this project", ...FOR_ANY_PROJECT];
  }
  const first = (pattern) => code.map((cell) => pattern.exec(cell.source)?.[1]).find(Boolean);
  const [failed, data, defined] = [cells.findIndex((cell) => cell.hasFailed) + 1, first(DATA_FILE), first(FUNCTION)];
  return [
    failed && `Fix the error in @cell ${failed}`,
    `Summarise what ${mention(name)} does`,
    data && `Add a cell that plots ${mention(data)}`,
    defined && `Write a test for @${defined} and run it`,
    code.includes(cells[active - 1]) && `Explain @cell ${active}`,
    ...FOR_ANY_PROJECT
  ].filter((text) => typeof text === "string");
}
function mention(path) {
  return /^[\p{L}\p{N}_./-]+$/u.test(path) ? `@${path}` : `@"${path}"`;
}

// src/chat/transcript.ts
var NEAR_BOTTOM_PIXELS = 40;
var Transcript = class {
  constructor(node, empty) {
    this.node = node;
    this.empty = empty;
  }
  node;
  empty;
  conversation = null;
  turns = [];
  replaced = [];
  get isAtEnd() {
    return this.node.scrollHeight - this.node.scrollTop - this.node.clientHeight < NEAR_BOTTOM_PIXELS;
  }
  /** The indexes of the turns that are part of the conversation. */
  get standing() {
    return [...this.turns.keys()].filter((index) => !this.replaced.includes(index));
  }
  get approval() {
    return this.turns.at(-1)?.querySelector(".wes-approval") ?? null;
  }
  question(index) {
    return this.turns[index]?.querySelector(".wes-question")?.textContent;
  }
  indexOf(element) {
    return this.turns.findIndex((turn) => turn.contains(element));
  }
  /** A hidden element forgets how far it was scrolled. */
  show(isShown) {
    const comesBack = isShown && this.node.hidden;
    this.node.hidden = !isShown;
    if (comesBack) {
      this.toEnd();
    }
  }
  toEnd() {
    this.node.scrollTop = this.node.scrollHeight;
    this.approval?.scrollIntoView({ block: "nearest" });
  }
  /** Older turns stay empty until a later frame brings them. */
  apply(frame, wasAtEnd) {
    const isOther = frame.conversation !== this.conversation;
    const follows = wasAtEnd || isOther || frame.count !== this.turns.length;
    this.turns.splice(isOther ? 0 : frame.count).forEach((turn) => turn.remove());
    while (this.turns.length < frame.count) {
      const turn = this.node.appendChild(document.createElement("div"));
      Object.assign(turn, { className: "wes-turn", role: "article", ariaLabel: `Turn ${this.turns.push(turn)}` });
    }
    if (isOther || frame.replaced.join() !== this.replaced.join()) {
      [this.conversation, this.replaced] = [frame.conversation, frame.replaced];
      this.foldReplaced();
    }
    frame.turns.forEach((change) => patch(this.turns[change.index], change));
    this.empty.hidden = frame.count > 0;
    if (follows) {
      this.node.scrollTop = this.node.scrollHeight;
    }
  }
  /** Dims what a question would replace if it were asked again. */
  markFrom(index) {
    this.turns.forEach((turn, i) => turn.classList.toggle("wes-doomed", index !== null && i >= index));
  }
  /** Each run of replaced turns hides behind one button. */
  foldReplaced() {
    this.node.querySelectorAll(":scope > .wes-replaced-toggle").forEach((fold) => fold.remove());
    const replaced = new Set(this.replaced);
    for (const first of this.replaced.filter((index) => !replaced.has(index - 1))) {
      const run = [];
      while (replaced.has(first + run.length)) {
        run.push(this.turns[first + run.length]);
      }
      const textContent = run.length === 1 ? "1 replaced turn" : `${run.length} replaced turns`;
      const fold = Object.assign(document.createElement("button"), {
        className: "wes-replaced-toggle",
        type: "button",
        textContent
      });
      const unfold = (isOpen) => {
        fold.ariaExpanded = String(isOpen);
        run.forEach((turn) => turn.hidden = !isOpen);
      };
      fold.onclick = () => unfold(fold.ariaExpanded === "false");
      run.forEach((turn) => turn.classList.add("wes-replaced"));
      run[0].before(fold);
      unfold(false);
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

// src/chat/view.ts
var ChatView = class {
  constructor(model, el, lab, signal) {
    this.el = el;
    this.lab = lab;
    el.innerHTML = LAYOUT;
    const { find } = this;
    const storageKey = (what) => `jupyter-wes:${what}:${String(model.get("draft_key"))}`;
    const field = find(".wes-composer textarea");
    const request = this.request = openChannel(model, (frame) => this.keepingFocus(() => this.draw(frame)), signal);
    const transcript = this.transcript = new Transcript(find(".wes-transcript"), find(".wes-empty"));
    const completer = this.completer = new Completer(field, find(".wes-completions"), request, lab, signal);
    const send = () => void this.send();
    const stop = () => this.isRunning && Boolean(this.perform({ action: "stop" }));
    this.composer = new Composer({ find, transcript, completer, lab, storageKey, send, stop, signal });
    this.preview = new Preview(find, request, storageKey("steering"), signal);
    this.attention = new Attention(find, transcript, lab);
    field.addEventListener("input", () => this.tell(".wes-said"), { signal });
    field.addEventListener("input", () => model.send({ action: "warm_up" }), { signal, once: true });
    ["input", "focus"].forEach((type) => field.addEventListener(type, () => this.preview.refresh(), { signal }));
    find(".wes-choices").addEventListener("change", (event) => void this.onChoice(event), { signal });
    find(".wes-page").addEventListener("change", followProvider, { signal });
    el.addEventListener("click", (event) => this.onClick(event), { signal });
    el.addEventListener("submit", (event) => void this.onSubmit(event), { signal });
    el.addEventListener("toggle", (event) => this.onToggle(event), { signal, capture: true });
    el.addEventListener(PERFORM, (event) => void this.perform(event.detail), { signal });
    void this.act({ action: "sync" });
  }
  el;
  lab;
  find = (selector) => this.el.querySelector(selector);
  request;
  transcript;
  completer;
  composer;
  preview;
  attention;
  setup = null;
  isRunning = false;
  isSending = false;
  /** What a button or one of the host's commands asks for. */
  async perform(content) {
    const { action } = content;
    if (action === "notebook_changed") {
      return this.drawStarters();
    }
    if (action === "chat" || action === "new" || action === "ask") {
      showPage(this.find, this.transcript, "");
      this.tell(".wes-refusal");
    }
    if (action === "new") {
      this.preview.steer("reset", "");
    } else if (action === "sync" || action === "ask") {
      this.transcript.toEnd();
    }
    if (action !== "chat") {
      await this.act(content);
    }
  }
  async act(content) {
    const done = await this.request(content);
    this.tell(".wes-refusal", done.error);
    this.tell(".wes-said", done.notice);
    const { page, tab } = done;
    if (page !== void 0) {
      this.keepingFocus(() => showPage(this.find, this.transcript, page, tab));
    }
    if (done.download) {
      download(done.download.name, done.download.text);
    }
    return done;
  }
  async send() {
    const { composer, preview } = this;
    const text = composer.field.value;
    if (!text.trim() || this.isRunning || this.isSending) {
      return;
    }
    this.button("ask").disabled = this.isSending = true;
    showPage(this.find, this.transcript, "");
    const { error } = await this.act({ action: "ask", text, steering: preview.steering, ...composer.replacing });
    this.button("ask").disabled = this.isSending = false;
    if (!error) {
      composer.sent(text);
      preview.questionSent();
    }
  }
  draw(frame) {
    const { find, transcript } = this;
    const wasAtEnd = transcript.isAtEnd;
    this.isRunning = frame.running;
    this.tell(".wes-title b", frame.title);
    this.tell(".wes-title span", frame.subtitle);
    this.button("ask").hidden = this.button("new").disabled = frame.running;
    this.button("stop").hidden = !frame.running;
    this.el.querySelectorAll(".wes-choices select").forEach((s) => s.disabled = frame.running);
    for (const part of ["total", "intro", "outro"]) {
      if (frame[part] !== null) {
        redraw(find(`.wes-${part}`), frame[part]);
      }
    }
    if (frame.setup) {
      drawChoices(find, this.setup = frame.setup);
      this.preview.setUsualBudget(frame.setup.budget);
      this.completer.commands = frame.setup.commands;
    }
    transcript.apply(frame, wasAtEnd);
    this.drawStarters();
    this.attention.follow(frame);
    if (!this.isSending) {
      this.composer.followTranscript();
    }
  }
  drawStarters() {
    if (!this.find(".wes-empty").hidden) {
      drawStarters(this.find(".wes-starters"), this.lab?.outline() ?? null);
    }
  }
  /** If the control that had the focus goes, the keyboard carries on from the page or the composer. */
  keepingFocus(change) {
    const hadFocus = this.el.contains(document.activeElement);
    change();
    const focused = document.activeElement;
    if (hadFocus && (!this.el.contains(focused) || focused?.closest("[hidden], :disabled"))) {
      const page = this.find(".wes-page");
      (page.hidden ? this.composer.field : page).focus({ preventScroll: true });
    }
  }
  onClick(event) {
    const clicked = event.target.closest("button");
    if (clicked?.type !== "button" || !isConfirmed(clicked)) {
      return;
    }
    const data = dataOf(clicked);
    if (data.do) {
      this.doHere(data.do, clicked);
    } else if (data.path && !clicked.dataset.action) {
      const { path, cell, line } = data;
      const detail = { path, cell: cell ? Number(cell) : null, line: Number(line) };
      this.el.dispatchEvent(new CustomEvent(OPEN_SOURCE, { detail, bubbles: true }));
    } else if (data.steer) {
      this.preview.steer(data.steer, data.item ?? "");
    } else if (data.action === "ask") {
      this.composer.field.focus();
      void this.send();
    } else if (data.action) {
      void this.perform(data);
    }
  }
  /** What needs no kernel. */
  doHere(what, button) {
    if (what === "edit") {
      this.composer.edit(this.transcript.indexOf(button));
    } else if (what === "cancel-edit") {
      this.composer.cancelEdit();
    } else if (what === "start") {
      this.composer.offer(button.textContent);
    } else {
      useCode(button, this.lab).then(
        (done) => this.attention.announce(done),
        (error) => this.tell(".wes-refusal", error.message)
      );
    }
  }
  async onSubmit(event) {
    event.preventDefault();
    const form = event.target;
    if (form.ariaBusy !== "true") {
      form.ariaBusy = "true";
      try {
        if (!(await this.act(await fieldsOf(form, event.submitter))).error) {
          form.reset();
        }
      } catch (error) {
        this.tell(".wes-refusal", error.message);
      }
      form.ariaBusy = null;
    }
  }
  async onChoice(event) {
    const { name, value } = event.target;
    const { error } = await this.act(value === CONNECT ? { action: CONNECT } : { action: "choose", [name]: value });
    if (this.setup && (error || value === CONNECT)) {
      drawChoices(this.find, this.setup);
    }
  }
  onToggle({ target }) {
    const index = target.matches(".wes-meter[open]") ? this.transcript.indexOf(target) : -1;
    if (index >= 0) {
      void this.request({ action: "itemise", index });
    }
  }
  button(action) {
    return this.find(`button[data-action="${action}"]`);
  }
  tell(selector, text = "") {
    const place = this.find(selector);
    if (place.textContent !== text) {
      Object.assign(place, { textContent: text, hidden: !text });
    }
  }
};

// src/chat/index.ts
var widget = {
  render({ model, el, lab }) {
    const closing = new AbortController();
    new ChatView(model, el, lab, closing.signal);
    return () => closing.abort();
  }
};
var index_default = widget;
export {
  index_default as default
};
