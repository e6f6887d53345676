// src/helpers.ts
function element(tag, properties = {}) {
  return Object.assign(document.createElement(tag), properties);
}
function hasModifier(event) {
  return event.shiftKey || event.ctrlKey || event.metaKey || event.altKey;
}
function ignoreRepeats(root, buttons, signal) {
  const ignoreIf = (event, isRepeat) => {
    if (isRepeat && event.target.closest(buttons)) {
      event.preventDefault();
      event.stopPropagation();
    }
  };
  const options = { capture: true, signal };
  root.addEventListener("click", (event) => ignoreIf(event, event.detail > 1), options);
  root.addEventListener("keydown", (event) => ignoreIf(event, event.repeat && event.key === "Enter"), options);
}
function messageOf(error) {
  return error instanceof Error ? error.message : String(error);
}
function droppedParts(control) {
  const work = control.closest(".wes-work");
  const cleared = [...work?.querySelectorAll("input[data-part]:not(:checked)") ?? []];
  const comment = work?.querySelector('input[name="comment"]')?.value;
  return cleared.length ? { dropped: cleared.map((box) => box.dataset.part).join(" "), comment } : {};
}

// src/chat/completion.ts
var MAX_CELLS = 20;
var MENTION = /(?<=^|[^\p{L}\p{N}_@.+/)\]-]|[\u3040-\u30ff\u3400-\u9fff])@(?:"([^"\n]{0,300})|(cell \d{0,6}|[\p{L}\p{M}\p{N}_./\\:~+#-]{0,300}))$/u;
var COMMAND = /^\s*\/(\w*)$/;
var REST_OF_NAME = /^[\w./:-]*\w/;
var ACTIVE_CELL = { text: "@cell", label: "cell", kind: "cell", detail: "the active cell" };
var CLOSING_KEY = /^(Arrow|Home|End|Page|Enter|Escape)/;
var Completer = class {
  constructor(field, list, request, lab, signal) {
    this.field = field;
    this.list = list;
    this.request = request;
    this.lab = lab;
    list.id = `wes-completions-${Math.random().toString(36).slice(2)}`;
    const onInput = (event) => event.isComposing ? this.close() : this.update();
    for (const type of ["input", "compositionend"]) {
      field.addEventListener(type, onInput, { signal });
    }
    for (const type of ["blur", "compositionstart", "click"]) {
      field.addEventListener(type, () => this.close(), { signal });
    }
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
  handleKey(event) {
    const { key } = event;
    const count = this.items.length;
    const isForList = count > 0 && !hasModifier(event);
    if (isForList && (key === "ArrowDown" || key === "ArrowUp")) {
      const step = key === "ArrowDown" ? 1 : -1;
      this.activate((this.active + step + count) % count);
      this.list.children[this.active].scrollIntoView({ block: "nearest" });
    } else if (isForList && (key === "Tab" || key === "Enter" && !this.isTypedOut)) {
      this.accept(this.active);
    } else if (isForList && key === "Escape") {
      this.dismiss(this.typed);
    } else {
      if (CLOSING_KEY.test(key)) {
        this.close();
      }
      return false;
    }
    return true;
  }
  close() {
    this.typed = null;
    this.fromKernel = [];
    this.dismissedAt = -1;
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
      this.dismiss(typed);
      return;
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
      await this.askKernel();
      return;
    }
    const chosen = this.active ? this.items[this.active].text : null;
    this.fromKernel = completions;
    const items = this.matches(typed);
    const chosenIndex = items.findIndex((item) => item.text === chosen);
    this.active = Math.max(chosenIndex, 0);
    this.show(items);
  }
  matches({ sign, text }) {
    if (sign === "/") {
      return Object.entries(this.commands).filter(([name]) => name.startsWith(text)).map(([name, detail]) => ({ text: `/${name}`, label: `/${name}`, kind: "", detail }));
    }
    const digits = /^cell ?(\d*)$/.exec(text)?.[1];
    if (digits !== void 0) {
      const cells = this.cells((position) => String(position).startsWith(digits));
      const bare = text === "cell" && cells.length ? [ACTIVE_CELL] : [];
      return [...bare, ...cells, ...this.fromKernel];
    }
    if (!text) {
      return [...this.cells((position, active) => position === active), ...this.fromKernel];
    }
    if ("cell".startsWith(text)) {
      return [...this.fromKernel, ...this.cells(() => true)];
    }
    return this.fromKernel;
  }
  /** Those of the notebook's cells that are wanted and not empty. */
  cells(isWanted) {
    const { cells = [], active = 0 } = this.lab?.outline() ?? {};
    return cells.map(({ source }, index) => ({ position: index + 1, detail: source.trimStart().split("\n", 1)[0].slice(0, 80) })).filter(({ position, detail }) => detail && isWanted(position, active)).slice(0, MAX_CELLS).map(({ position, detail }) => ({ text: `@cell ${position}`, label: `cell ${position}`, kind: "cell", detail }));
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
      if (items.length) {
        this.field.setAttribute(name, value);
      } else {
        this.field.removeAttribute(name);
      }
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
      const restOfName = REST_OF_NAME.exec(field.value.slice(field.selectionEnd))?.[0] ?? "";
      const end = field.selectionEnd + restOfName.length;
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
  if (selectionStart !== selectionEnd || isInCode) {
    return null;
  }
  const match = COMMAND.exec(before) ?? MENTION.exec(before);
  if (!match) {
    return null;
  }
  const written = match[0].trimStart();
  return { start: before.length - written.length, sign: written[0], text: match[1] ?? match[2] };
}
function row({ label, kind, detail }, id) {
  const option = element("div", { id, role: "option", title: detail });
  for (const [name, textContent] of Object.entries({ label, detail, kind })) {
    option.append(element("span", { className: `wes-option-${name}`, textContent }), " ");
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
  /** As it is both previewed and sent. */
  get question() {
    const { editing, field } = this;
    return { text: field.value, ...editing && { replaces: editing.index + 1, conversation: editing.conversation } };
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
    const { editing } = this;
    if (!editing) {
      return;
    }
    const { conversation, currentTurns } = this.options.transcript;
    if (editing.conversation === conversation && currentTurns.includes(editing.index)) {
      this.drawEditing();
    } else {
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
    const text = editing ? editingWarning(editing.index, transcript.currentTurns) : "";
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
    if (!event.isComposing && event.keyCode !== COMPOSING_KEY_CODE && this.handleKey(event)) {
      event.preventDefault();
      event.stopPropagation();
    }
  }
  /** True if the key was the composer's. */
  handleKey(event) {
    const { completer, transcript, send } = this.options;
    if (completer.handleKey(event)) {
      return true;
    }
    if (event.key === "Enter" && !event.shiftKey && (this.enterSends || event.ctrlKey || event.metaKey)) {
      send();
      return true;
    }
    if (event.key === "Escape") {
      if (!event.repeat) {
        this.escape();
      }
      return true;
    }
    const last = transcript.currentTurns.at(-1);
    if (event.key === "ArrowUp" && !this.field.value && !this.editing && last !== void 0) {
      this.edit(last);
      return true;
    }
    return false;
  }
  escape() {
    if (this.options.isRunning()) {
      this.options.stop();
    } else {
      this.cancelEdit();
    }
  }
};
function editingWarning(edited, turns) {
  const later = turns.filter((index) => index > edited).length;
  const count = later === 1 ? "one" : String(later);
  const others = later ? ` and the ${count} after it` : "";
  return `Sending replaces that turn${others}. File and cell edits stay unless you undo them.`;
}

// src/chat/controls.ts
var MAX_FILE_BYTES = 7e6;
var FEEDBACK_MS = 1500;
var READING_MS = 600;
var CODE_BAR = `<span></span>
<button type="button" class="wes-small" data-do="copy" aria-label="Copy code">Copy</button>
<button type="button" class="wes-small" data-do="insert" aria-label="Insert code" title="Insert below the active cell, or at the editor\u2019s cursor">Insert</button>`;
function dataOf(control) {
  return { ...control.closest(".wes-page > *")?.dataset, ...control.dataset };
}
function isConfirmed(button) {
  const { confirm } = button.dataset;
  if (!confirm || button.textContent === confirm) {
    return button.ariaDisabled !== "true";
  }
  const { textContent, ariaLabel } = button;
  Object.assign(button, { textContent: confirm, ariaLabel: confirm, ariaDisabled: "true" });
  setTimeout(() => button.ariaDisabled = null, READING_MS);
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
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 6e4);
}
async function base64(file) {
  const bytes = new Uint8Array(await file.arrayBuffer());
  return btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""));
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
function addCodeButtons(root) {
  for (const pre of root.querySelectorAll(".wes-answer pre")) {
    const block = element("div", { className: "wes-snippet" });
    const bar = element("div", { className: "wes-snippet-bar", innerHTML: CODE_BAR });
    bar.children[0].textContent = pre.firstElementChild?.className.replace(/^language-/, "") ?? "";
    pre.replaceWith(block);
    block.append(bar, pre);
  }
  for (const block of root.querySelectorAll("pre, .wes-answer table")) {
    block.tabIndex = 0;
  }
}
async function copyOrInsert(button, lab) {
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
  setTimeout(() => button.textContent = isCopy ? "Copy" : "Insert", FEEDBACK_MS);
  return `${button.textContent}.`;
}
async function copy(text) {
  try {
    await navigator.clipboard.writeText(text);
  } catch {
    const focused = document.activeElement;
    const field = element("textarea", { value: text, className: "wes-unseen" });
    document.body.appendChild(field).select();
    const isCopied = document.execCommand("copy");
    field.remove();
    focused?.focus();
    if (!isCopied) {
      throw new Error("The browser refused to copy. Select the code and copy it by hand.");
    }
  }
}

// src/chat/protocol.ts
var PERFORM = "wes:perform";
var OPEN_SOURCE = "wes:open-source";
var MODES = {
  "read-only": ["Read-only", "makes no edits and runs nothing"],
  ask: ["Ask", "asks before each edit and each run"],
  "auto-edit": ["Auto-edit", "edits freely, asks before a run"],
  auto: ["Auto", "edits and runs without asking"]
};
function describeMode(mode) {
  return MODES[mode]?.join(": ") ?? mode;
}

// src/chat/layout.ts
var CONNECT = "connect_form";
var MAX_STARTERS = 4;
var DATA_FILE = /(?:read|scan)[_.](?:csv|parquet)\(\s*["']([^"'\n{}*:]+\.\w+)["']/;
var FUNCTION = /^def ([a-zA-Z]\w*)/m;
var FOR_ANY_PROJECT = ["Give me a tour of this project", "Run the tests and explain any failure"];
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
function drawChoices(find, setup) {
  const models = setup.models.map((model) => new Option(modelLabel(model, setup.models), model));
  const efforts = setup.efforts.map((effort) => new Option(effort === "default" ? "Effort" : effort, effort));
  fill(find('.wes-choices [name="model"]'), [...models, new Option("Connect a model\u2026", CONNECT)], setup.model);
  fill(find('.wes-choices [name="effort"]'), efforts, setup.effort);
  const modes = setup.modes.map((mode) => new Option(describeMode(mode), mode));
  fill(find('.wes-choices [name="mode"]'), modes, setup.mode);
  find(".wes-mode span").textContent = MODES[setup.mode]?.[0] ?? setup.mode;
  find(".wes-mode").title = describeMode(setup.mode);
  find(".wes-mode").dataset.mode = setup.mode;
  find(".wes-unconnected").hidden = setup.connected;
}
function modelLabel(model, models) {
  const nameOf = (prefixed) => prefixed.slice(prefixed.indexOf(":") + 1);
  const namesakes = models.filter((other) => nameOf(other) === nameOf(model));
  return namesakes.length > 1 ? model : nameOf(model);
}
function fill(select, options, value) {
  if ([...select.options].map((option) => option.value).join() !== options.map((option) => option.value).join()) {
    select.replaceChildren(...options);
  }
  select.value = value;
}
function drawStarters(list, outline) {
  const texts = starters(outline).slice(0, MAX_STARTERS);
  if (texts.join("") !== list.textContent) {
    list.replaceChildren(...texts.map(starterButton));
  }
}
function starterButton(textContent) {
  const button = element("button", { type: "button", className: "wes-button", textContent });
  button.dataset.do = "start";
  return button;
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
  const firstMatch = (pattern) => code.map((cell) => pattern.exec(cell.source)?.[1]).find(Boolean);
  const failedIndex = cells.findIndex((cell) => cell.hasFailed);
  const dataFile = firstMatch(DATA_FILE);
  const functionName = firstMatch(FUNCTION);
  return [
    failedIndex >= 0 ? `Fix the error in @cell ${failedIndex + 1}` : "",
    `Summarise what ${mention(name)} does`,
    dataFile ? `Add a cell that plots ${mention(dataFile)}` : "",
    functionName ? `Write a test for @${functionName} and run it` : "",
    code.includes(cells[active - 1]) ? `Explain @cell ${active}` : "",
    ...FOR_ANY_PROJECT
  ].filter(Boolean);
}
function mention(path) {
  return /^[\p{L}\p{N}_./-]+$/u.test(path) ? `@${path}` : `@"${path}"`;
}

// src/chat/redraw.ts
var CONTROLS = "button, input, select, textarea, summary, a[href], [tabindex]";
var TEXT_FIELDS = 'textarea, input:not([type]), input[type="text"]';
var drawn = /* @__PURE__ */ new WeakMap();
var openAsDrawn = /* @__PURE__ */ new WeakMap();
function redraw(block, html) {
  if (drawn.get(block) === html) {
    return;
  }
  const fresh = document.createElement("div");
  fresh.innerHTML = html;
  addCodeButtons(fresh);
  const restoreToggles = rememberToggles(block);
  const restoreFields = rememberFields(block);
  const opens = [...fresh.querySelectorAll("details")].map((details) => details.open);
  morphChildren(block, fresh);
  block.querySelectorAll("details").forEach((details, i) => openAsDrawn.set(details, opens[i]));
  restoreToggles();
  restoreFields();
  drawn.set(block, html);
}
function identity(control) {
  const owner = control.closest(control.matches("summary, a") ? "details" : "form");
  return JSON.stringify([describe(control), owner && describe(owner)]);
}
function describe(node) {
  return [node.tagName, node.getAttribute("name"), { ...node.dataset }];
}
function rememberToggles(block) {
  const toggled = /* @__PURE__ */ new Map();
  block.querySelectorAll("details").forEach((details, index) => {
    if (details.open !== openAsDrawn.get(details)) {
      toggled.set(details.dataset.key ?? index, details.open);
    }
  });
  return () => {
    block.querySelectorAll("details").forEach((details, index) => {
      details.open = toggled.get(details.dataset.key ?? index) ?? openAsDrawn.get(details) ?? false;
    });
  };
}
function rememberFields(block) {
  const fields = [...block.querySelectorAll(TEXT_FIELDS)];
  const typedIn = fields.filter((field) => field.value !== field.defaultValue && !isBeingSent(field));
  const focused = block.contains(document.activeElement) ? document.activeElement : null;
  const identities = new Map(typedIn.map((field) => [field, identity(field)]));
  if (focused) {
    identities.set(focused, identity(focused));
  }
  return () => {
    for (const [old, oldIdentity] of identities) {
      if (old.isConnected) {
        continue;
      }
      const controls = [...block.querySelectorAll(CONTROLS)];
      const successor = controls.find((control) => identity(control) === oldIdentity);
      if (successor && typedIn.includes(old)) {
        const { value, selectionStart, selectionEnd } = old;
        Object.assign(successor, { value, selectionStart, selectionEnd });
      }
      if (old === focused) {
        successor?.focus({ preventScroll: true });
      }
    }
  };
}
function isBeingSent(field) {
  return field.form?.ariaBusy === "true";
}
function morphChildren(parent, fresh) {
  const oldNodes = [...parent.childNodes];
  const freshNodes = [...fresh.childNodes];
  oldNodes.slice(freshNodes.length).forEach((old) => old.remove());
  freshNodes.forEach((node, index) => index < oldNodes.length ? morph(oldNodes[index], node) : parent.append(node));
}
function morph(old, fresh) {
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
function morphAttributes(old, fresh) {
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
}

// src/chat/preview.ts
var PAUSE_MS = 300;
var LOOK_AGAIN_MS = 3e3;
var IDLE_SHARE = 10;
var MODE_NAMES = { graph: "graph only", files: "whole files" };
var DEFAULT_STEERING = { mode: "related", budget: null, pinned: [], dropped: [] };
var Preview = class {
  constructor(find, request, question, storageKey, signal) {
    this.find = find;
    this.request = request;
    this.question = question;
    this.storageKey = storageKey;
    const stored = JSON.parse(sessionStorage.getItem(storageKey) ?? "{}");
    this.steering = { ...DEFAULT_STEERING, ...stored };
    this.drawer = find(".wes-drawer");
    this.slider = find(".wes-budget input");
    this.slider.addEventListener("input", () => this.change({ budget: this.slider.valueAsNumber }), { signal });
    for (const kind of ["selectionchange", "focusin", "input", "keyup", "click"]) {
      document.addEventListener(kind, (event) => this.onActivity(event), { signal, capture: true });
    }
    signal.addEventListener("abort", () => {
      clearTimeout(this.timer);
      this.drawer.hidden = true;
    });
    this.change({});
  }
  find;
  request;
  question;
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
  steer(how, item = "") {
    const { pinned, dropped } = this.steering;
    const without = (keys) => keys.filter((key) => key !== item);
    const toggled = (keys) => keys.includes(item) ? without(keys) : [...keys, item];
    if (how === "toggle") {
      this.drawer.hidden = !this.drawer.hidden;
      this.find('[data-steer="toggle"]').ariaPressed = String(!this.drawer.hidden);
    }
    const changes = {
      toggle: {},
      mode: { mode: item },
      pin: { pinned: toggled(pinned), dropped: without(dropped) },
      drop: { dropped: toggled(dropped), pinned: without(pinned) },
      reset: DEFAULT_STEERING
    };
    this.change(changes[how], 0);
  }
  /** Pins and the budget last. Drops and whole files were meant for that one question. */
  questionSent() {
    this.change({ dropped: [], mode: this.steering.mode === "files" ? DEFAULT_STEERING.mode : this.steering.mode });
  }
  refresh(pause = PAUSE_MS) {
    clearTimeout(this.timer);
    if (!this.drawer.hidden) {
      this.drawer.ariaBusy = "true";
      this.timer = window.setTimeout(() => void this.load(), pause);
    }
  }
  /** Reading the preview does not change it. */
  onActivity({ type, target }) {
    const place = type === "selectionchange" ? document.getSelection()?.anchorNode : target;
    if (!(place instanceof Node && this.drawer.contains(place))) {
      this.refresh();
    }
  }
  /** Files, variables, outputs and memory change without an event in this page. */
  lookAgain(lastTook) {
    const look = () => document.hasFocus() && this.drawer.offsetParent ? void this.load() : this.lookAgain(0);
    if (!this.drawer.hidden) {
      this.timer = window.setTimeout(look, Math.max(LOOK_AGAIN_MS, IDLE_SHARE * lastTook));
    }
  }
  change(changes, pause) {
    this.steering = { ...this.steering, ...changes };
    const { mode, budget } = this.steering;
    sessionStorage.setItem(this.storageKey, JSON.stringify(this.steering));
    const tokens = (budget ?? this.usualBudget).toLocaleString("en");
    this.slider.valueAsNumber = budget ?? this.usualBudget;
    this.slider.disabled = mode === "files";
    this.find(".wes-budget output").textContent = tokens;
    const choices = describeChoices(this.steering, tokens);
    this.find(".wes-steered").hidden = !choices.length;
    this.find(".wes-steered span").textContent = `Next question: ${choices.join(", ")}.`;
    this.refresh(pause);
  }
  /** One request at a time, and always one after the last change. */
  async load() {
    this.timer = 0;
    this.isStale = true;
    while (this.isStale && !this.isWaiting) {
      const question = { ...this.question(), steering: this.steering };
      const began = performance.now();
      this.isStale = false;
      this.isWaiting = true;
      const reply = question.text.trim() ? await this.request({ action: "preview", ...question }) : null;
      this.isWaiting = false;
      if (!this.isStale && !this.timer) {
        this.draw(reply?.modes ?? "", reply?.items, reply?.error ?? "Type a question to see what it would send.");
        this.lookAgain(performance.now() - began);
      }
    }
  }
  draw(modes, items, otherwise) {
    const caption = element("div", { className: "wes-caption", textContent: otherwise });
    redraw(this.find(".wes-modes"), modes);
    redraw(this.find(".wes-items"), items ?? caption.outerHTML);
    this.drawer.ariaBusy = "false";
  }
};
function describeChoices({ mode, budget, pinned, dropped }, tokens) {
  return [
    MODE_NAMES[mode] ?? "",
    budget ? `a budget of ${tokens}` : "",
    pinned.length ? `${pinned.length} pinned` : "",
    dropped.length ? `${dropped.length} dropped` : ""
  ].filter(Boolean);
}

// src/chat/transcript.ts
var NEAR_BOTTOM_PIXELS = 40;
var ENDINGS = {
  answered: "Wes has answered.",
  stopped: "Wes has stopped.",
  paused: "Wes has paused at a limit.",
  failed: "The turn has failed.",
  no_model: "No model is connected."
};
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
  /** The indexes of the turns that are part of the conversation, and not replaced. */
  get currentTurns() {
    return [...this.turns.keys()].filter((index) => !this.replaced.includes(index));
  }
  get approval() {
    return this.turns.at(-1)?.querySelector(".wes-approval") ?? null;
  }
  question(index) {
    return this.turns[index]?.querySelector(".wes-question")?.textContent;
  }
  indexOf(child) {
    return this.turns.findIndex((turn) => turn.contains(child));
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
    const isOtherConversation = frame.conversation !== this.conversation;
    const scrollsToEnd = wasAtEnd || isOtherConversation || frame.count !== this.turns.length;
    this.turns.splice(isOtherConversation ? 0 : frame.count).forEach((turn) => turn.remove());
    while (this.turns.length < frame.count) {
      const ariaLabel = `Turn ${this.turns.length + 1}`;
      const turn = element("div", { className: "wes-turn", role: "article", ariaLabel });
      this.turns.push(turn);
      this.node.append(turn);
    }
    if (isOtherConversation || frame.replaced.join() !== this.replaced.join()) {
      this.conversation = frame.conversation;
      this.replaced = frame.replaced;
      this.foldReplaced();
    }
    frame.turns.forEach((change) => patch(this.turns[change.index], change));
    this.empty.hidden = frame.count > 0;
    if (scrollsToEnd) {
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
      const fold = element("button", { className: "wes-replaced-toggle", type: "button", textContent });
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
  const children = [...turn.children];
  const blocks = new Map(children.map((child) => [child.dataset.key ?? "", child]));
  for (const [key, block] of blocks) {
    if (!change.keys.includes(key)) {
      block.remove();
    }
  }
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
var Announcer = class {
  constructor(find, transcript, lab) {
    this.find = find;
    this.transcript = transcript;
    this.lab = lab;
  }
  find;
  transcript;
  lab;
  lastFrame = null;
  lastApproval = "";
  /** The host's live region is also heard while the panel is hidden. */
  announce(text) {
    if (this.lab) {
      this.lab.announce(text);
    } else {
      this.find(".wes-announcer").replaceChildren(text);
    }
  }
  follow(frame) {
    this.followApproval();
    const last = this.lastFrame;
    const isNewEnding = last?.outcome !== frame.outcome || last.count !== frame.count;
    if (frame.outcome && isNewEnding && last?.conversation === frame.conversation) {
      this.announce(ENDINGS[frame.outcome] ?? "The turn has ended.");
    }
    this.lastFrame = frame;
  }
  followApproval() {
    const pending = this.transcript.approval;
    const approval = pending ? approvalIdentity(pending) : "";
    if (approval === this.lastApproval) {
      return;
    }
    this.lastApproval = approval;
    this.lab?.setWaiting(Boolean(pending));
    this.find('.wes-nav [data-action="chat"]').classList.toggle("wes-marked", Boolean(pending));
    if (pending) {
      pending.scrollIntoView({ block: "nearest" });
      this.announce("Wes is waiting for your approval.");
    }
  }
};
function approvalIdentity(approval) {
  const controls = [...approval.querySelectorAll("[data-action]")];
  return JSON.stringify([approval, ...controls].map((each) => each.dataset));
}

// src/chat/index.ts
var widget = {
  render({ model, el, lab }) {
    const closing = new AbortController();
    new ChatView(model, el, lab, closing.signal);
    return () => closing.abort();
  }
};
var index_default = widget;
var ChatView = class {
  constructor(model, el, lab, signal) {
    this.el = el;
    this.lab = lab;
    el.innerHTML = LAYOUT;
    const { find } = this;
    const storageKey = (what) => `jupyter-wes:${what}:${model.get("draft_key")}`;
    const field = find(".wes-composer textarea");
    this.request = openChannel(model, (frame) => this.keepingFocus(() => this.draw(frame)), signal);
    this.transcript = new Transcript(find(".wes-transcript"), find(".wes-empty"));
    this.completer = new Completer(field, find(".wes-completions"), this.request, lab, signal);
    this.composer = new Composer({
      find,
      transcript: this.transcript,
      completer: this.completer,
      lab,
      storageKey,
      send: () => void this.send(),
      stop: () => void this.perform({ action: "stop" }),
      isRunning: () => this.isRunning,
      signal
    });
    this.preview = new Preview(find, this.request, () => this.composer.question, storageKey("steering"), signal);
    this.announcer = new Announcer(find, this.transcript, lab);
    field.addEventListener("input", () => this.setText(".wes-said"), { signal });
    field.addEventListener("input", () => model.send({ action: "warm_up" }), { signal, once: true });
    find(".wes-choices").addEventListener("change", (event) => void this.onChoice(event), { signal });
    find(".wes-page").addEventListener("change", followProvider, { signal });
    ignoreRepeats(el, "button:not([data-steer])", signal);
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
  announcer;
  setup = null;
  isRunning = false;
  isSending = false;
  /** What a button or one of the host's commands asks for. */
  async perform(content) {
    const { action } = content;
    if (action === "notebook_changed") {
      this.drawStarters();
      this.preview.refresh();
      return;
    }
    const startsTurn = action === "ask" || action === "rename";
    if (action === "chat" || action === "new" || startsTurn) {
      this.showPage("");
      this.setText(".wes-refusal");
    }
    if (action === "new") {
      this.preview.steer("reset");
    } else if (action === "sync" || startsTurn) {
      this.transcript.toEnd();
    }
    if (action !== "chat") {
      await this.act(content);
    }
  }
  /** Asks the kernel, and shows its reply. */
  async act(content) {
    const reply = await this.request(content);
    this.setText(".wes-refusal", reply.error);
    this.setText(".wes-said", reply.notice);
    const { page, tab } = reply;
    if (page !== void 0) {
      this.keepingFocus(() => this.showPage(page, tab));
    }
    if (reply.download) {
      download(reply.download.name, reply.download.text);
    }
    return reply;
  }
  async send() {
    const { composer, preview } = this;
    const text = composer.field.value;
    if (!text.trim() || this.isRunning || this.isSending) {
      return;
    }
    this.setSending(true);
    this.showPage("");
    const { error } = await this.act({ action: "ask", ...composer.question, steering: preview.steering });
    this.setSending(false);
    if (!error) {
      composer.sent(text);
      preview.questionSent();
    }
  }
  setSending(isSending) {
    this.isSending = isSending;
    this.button("ask").disabled = isSending;
  }
  /** A page takes the transcript's place, and an empty one gives it back. */
  showPage(html, tab = html ? "" : "chat") {
    const page = this.find(".wes-page");
    redraw(page, html);
    page.hidden = !html;
    this.transcript.show(!html);
    page.querySelector("[autofocus]")?.focus();
    for (const button of this.find(".wes-nav").querySelectorAll("button")) {
      button.ariaCurrent = button.dataset.action === tab ? "page" : null;
    }
  }
  draw(frame) {
    const { find, transcript } = this;
    const wasAtEnd = transcript.isAtEnd;
    this.isRunning = frame.running;
    this.setText(".wes-title b", frame.title);
    this.setText(".wes-title span", frame.subtitle);
    this.button("new").disabled = frame.running;
    this.button("ask").hidden = frame.running;
    this.button("stop").hidden = !frame.running;
    for (const select of find(".wes-choices").querySelectorAll("select")) {
      select.disabled = frame.running;
    }
    for (const part of ["total", "intro", "outro"]) {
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
      this.performInPage(data.do, clicked);
    } else if (data.path && !clicked.dataset.action) {
      const { path, cell, line, cellId } = data;
      const detail = { path, cell: cell ? Number(cell) : null, line: Number(line), cellId };
      this.el.dispatchEvent(new CustomEvent(OPEN_SOURCE, { detail, bubbles: true }));
    } else if (data.steer) {
      this.preview.steer(data.steer, data.item);
    } else if (data.action === "ask") {
      this.composer.field.focus();
      void this.send();
    } else if (data.action) {
      void this.perform({ ...data, ...droppedParts(clicked) });
    }
  }
  /** What needs no kernel. */
  performInPage(what, button) {
    if (what === "edit") {
      this.composer.edit(this.transcript.indexOf(button));
    } else if (what === "cancel-edit") {
      this.composer.cancelEdit();
    } else if (what === "start") {
      this.composer.offer(button.textContent);
    } else {
      copyOrInsert(button, this.lab).then(
        (feedback) => this.announcer.announce(feedback),
        (error) => this.setText(".wes-refusal", error.message)
      );
    }
  }
  async onSubmit(event) {
    event.preventDefault();
    const form = event.target;
    if (form.ariaBusy === "true") {
      return;
    }
    form.ariaBusy = "true";
    try {
      const fields = await fieldsOf(form, event.submitter);
      const { error } = await this.act(fields);
      if (!error) {
        form.reset();
      }
    } catch (error) {
      this.setText(".wes-refusal", messageOf(error));
    }
    form.ariaBusy = null;
  }
  async onChoice(event) {
    const { name, value } = event.target;
    const { error } = await this.act(value === CONNECT ? { action: CONNECT } : { action: "choose", [name]: value });
    if (this.setup && (error || value === CONNECT)) {
      drawChoices(this.find, this.setup);
    }
  }
  /** An older turn's meter is filled in when it is opened. */
  onToggle(event) {
    const details = event.target;
    const index = details.matches(".wes-meter[open]") ? this.transcript.indexOf(details) : -1;
    if (index >= 0) {
      void this.request({ action: "itemise", index });
    }
  }
  button(action) {
    return this.find(`button[data-action="${action}"]`);
  }
  /** Without a text, the element is hidden. */
  setText(selector, text = "") {
    const place = this.find(selector);
    if (place.textContent !== text) {
      place.textContent = text;
      place.hidden = !text;
    }
  }
};
function openChannel(model, onFrame, signal) {
  const waiting = /* @__PURE__ */ new Map();
  function onMessage(message) {
    if (message.type === "frame") {
      onFrame(message);
    } else {
      waiting.get(message.id)?.(message);
      waiting.delete(message.id);
    }
  }
  model.on("msg:custom", onMessage);
  signal.addEventListener("abort", () => model.off("msg:custom", onMessage));
  return (content) => new Promise((resolve) => {
    const id = `${Date.now()}-${Math.random()}`;
    waiting.set(id, resolve);
    model.send({ ...content, id });
  });
}
export {
  index_default as default
};
