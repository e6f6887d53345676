export const LAYOUT = `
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
      Ask about this project. Name a function or a class, as in “what breaks if I rename <code>load_data</code>?”,
      and Wes sends its code and its callers, not whole files. “This” means the active cell, and <code>@</code>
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

export type Find = <T extends HTMLElement>(selector: string) => T;
