// src/chat/protocol.ts
var OPEN_SOURCE = "wes:open-source";

// src/chat/transcript.ts
var NEAR_BOTTOM_PIXELS = 40;
function redraw(block, html) {
  if (drawn.get(block) === html) {
    return;
  }
  const wasOpen = [...block.querySelectorAll("details")].map((details) => details.open);
  block.innerHTML = html;
  drawn.set(block, html);
  block.querySelectorAll("details").forEach((details, i) => details.open ||= wasOpen[i] ?? false);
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

// src/chat/index.ts
var LAYOUT = `
<div class="wes-chat">
  <div class="wes-header">
    <div class="wes-title"><b></b><span class="wes-caption"></span></div>
    <button type="button" class="wes-button" data-action="new">New chat</button>
  </div>
  <div class="wes-transcript" role="log" aria-label="Conversation with Wes" tabindex="0">
    <div class="wes-empty" hidden>
      Ask about this project. Name a function or a class, as in \u201Cwhat breaks if I rename <code>load_data</code>?\u201D,
      and Wes sends its code and its callers, not whole files. \u201CThis\u201D means the active cell.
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
var COMPOSING_KEY_CODE = 229;
var widget = {
  render({ model, el }) {
    el.innerHTML = LAYOUT;
    const find = (selector) => el.querySelector(selector);
    const button = (action) => find(`button[data-action="${action}"]`);
    const composer = find("textarea");
    const refusal = find(".wes-refusal");
    const transcript = new Transcript(find(".wes-transcript"), find(".wes-empty"));
    const draftKey = `jupyter-wes:draft:${String(model.get("draft_key"))}`;
    const saveDraft = () => sessionStorage.setItem(draftKey, composer.value);
    let running = false;
    let asking = null;
    function ask() {
      if (composer.value.trim() && !running && !asking) {
        asking = { id: `${Date.now()}-${Math.random()}`, text: composer.value };
        button("ask").disabled = true;
        model.send({ action: "ask", ...asking });
      }
    }
    function draw(frame) {
      running = frame.running;
      find(".wes-title b").textContent = frame.title;
      find(".wes-title span").textContent = frame.subtitle;
      button("ask").hidden = button("new").disabled = running;
      button("stop").hidden = !running;
      redraw(find(".wes-total"), frame.total);
      transcript.apply(frame);
    }
    function settle(done) {
      refusal.textContent = done.error;
      refusal.hidden = !done.error;
      if (asking?.id !== done.id) {
        return;
      }
      if (!done.error && composer.value.startsWith(asking.text)) {
        composer.value = composer.value.slice(asking.text.length);
        saveDraft();
      }
      asking = null;
      button("ask").disabled = false;
    }
    function onMessage(message) {
      const typed = message;
      return typed.type === "frame" ? draw(typed) : settle(typed);
    }
    function onClick(event) {
      const { action, path, cell, line } = event.target.closest("button")?.dataset ?? {};
      if (path) {
        const detail = { path, cell: cell ? Number(cell) : null, line: Number(line) };
        el.dispatchEvent(new CustomEvent(OPEN_SOURCE, { detail, bubbles: true }));
      } else if (action === "ask") {
        ask();
      } else if (action) {
        model.send({ action });
      }
    }
    function onKey(event) {
      if (event.key === "Enter" && !event.shiftKey && !event.isComposing && event.keyCode !== COMPOSING_KEY_CODE) {
        event.preventDefault();
        ask();
      }
    }
    const listening = new AbortController();
    const { signal } = listening;
    composer.value = sessionStorage.getItem(draftKey) ?? "";
    composer.addEventListener("input", saveDraft, { signal });
    composer.addEventListener("input", () => model.send({ action: "warm_up" }), { signal, once: true });
    composer.addEventListener("keydown", onKey, { signal });
    el.addEventListener("click", onClick, { signal });
    model.on("msg:custom", onMessage);
    model.send({ action: "sync" });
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
