"""The loopback server: authenticates, validates, takes the next step and plays it."""

import json
import socket
import threading
import time
from collections import deque
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

from .chat_rules import validate_chat
from .messages_rules import Invalid, require, validate
from .prompt import bill, bill_chat, tokens
from .replies import DELAY, DONE, HOLD, Fail, Reply, chat_error, chunks, content_of, error_event, events, new_id

HOSTED_MODELS = ("claude-sonnet-5-6", "claude-haiku-4-5-20251001", "gpt-5.4", "deepseek-flash")
HOLD_LIMIT = 60
POLL = 0.01
MESSAGES, CHAT = "/v1/messages", "/v1/chat/completions"


class StandIn:
    """Streams both protocols from one script, inside a `with` block.

    `server` is "hosted", "llama.cpp" or "ollama". With `models` None it lists none, like some gateways.
    """

    def __init__(self, api_key="sk-ant-test-key", window=1_000_000, server="hosted", models=HOSTED_MODELS):
        self.api_key = api_key
        self.window = window
        self.server = server
        self.models = models
        self.max_tokens = None  # As its list of models gives it.
        # Ollama's.
        self.capabilities = ("completion", "tools")
        self.can_load = True
        self.loaded = []
        # The headers of every HTTP request, whatever became of it.
        self.headers = []
        self.requests = []
        # Under Anthropic's names in both protocols. Billed up front, so a cut reply still counts its whole output.
        self.usages = []
        self.rejections = []
        self._steps = deque()
        self._standing = {}
        self._cache = set()
        self._lock = threading.Lock()
        self._closed = threading.Event()

    def __enter__(self):
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.model = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._closed.set()
        with suppress(OSError):  # A last connection wakes the thread, which so needs no polling.
            socket.create_connection(self._server.server_address).close()
        self._thread.join()

    def _serve(self):
        with self._server:
            while not self._closed.is_set():
                self._server.handle_request()

    def script(self, *steps):
        """Queue steps, each a `str`, a `Reply` or a `Fail`. An accepted request takes one."""
        with self._lock:
            self._steps.extend(Reply(step) if isinstance(step, str) else step for step in steps)

    def whenever(self, phrase, step):
        """Play `step`, and leave the queue alone, for each request whose last message holds `phrase`."""
        with self._lock:
            self._standing[phrase] = Reply(step) if isinstance(step, str) else step

    def drop_script(self):
        with self._lock:
            self._steps.clear()

    @property
    def is_at_end(self):
        """Whether the last queued step has been taken."""
        return not self._steps

    def expire_cache(self):
        with self._lock:
            self._cache.clear()

    def _answer(self, raw, is_chat):
        """Return the step to play and, for a `Reply`, its events."""
        if _json(raw).keys() == {"model"}:
            # How a client tests its key for nothing. It is no mistake, so it is not among the rejections.
            return Fail(400, "invalid_request_error", "messages: Field required"), None
        with self._lock:
            try:
                body = validate_chat(raw, self.window, self.server) if is_chat else validate(raw, self.window)
                self.requests.append(body)
                last = json.dumps(body["messages"][-1], ensure_ascii=False)
                standing = next((step for phrase, step in self._standing.items() if phrase in last), None)
                require(standing or self._steps, f"The script ran out at request {len(self.requests)}.")
            except Invalid as error:
                self.rejections.append(str(error))
                return Fail(400, "invalid_request_error", str(error)), None
            step = standing or self._steps.popleft()
            if isinstance(step, Fail):
                return step, None
            content = content_of(step, body, signed=not is_chat)
            usage = (bill_chat if is_chat else bill)(body, self._cache)
            usage["output_tokens"] = max(1, sum(map(tokens, content)))
            if step.thinking_tokens:
                usage["output_tokens_details"] = {"thinking_tokens": step.thinking_tokens}
            self.usages.append(usage)
            if is_chat:
                return step, chunks(step, body, content, usage, self.server)
            return step, events(step, body["model"], content, usage)

    def _wait(self, hold, meanwhile=None):
        deadline = time.monotonic() + HOLD_LIMIT
        while hold and not self._closed.is_set() and time.monotonic() < deadline:
            if hold.wait(POLL):
                return
            if meanwhile:
                meanwhile()


def _json(raw):
    with suppress(ValueError):
        if isinstance(body := json.loads(raw), dict):
            return body
    return {}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        # A client that cancels simply hangs up.
        with suppress(ConnectionError):
            super().handle()

    def log_message(self, *_):
        pass

    def do_GET(self):
        self._route(b"")

    def do_POST(self):
        length = int(self.headers.get("content-length", 0))
        raw = self.rfile.read(length)
        if len(raw) < length:
            return  # Cancelled while uploading, which is no fault of the request.
        self._route(raw)

    def _route(self, raw):
        model, path = self.server.model, self.path.partition("?")[0]
        model.headers.append({name.lower(): value for name, value in self.headers.items()})
        self.is_anthropic = path == MESSAGES or (path != CHAT and "anthropic-version" in self.headers)
        is_inference = self.command == "POST" and path in (MESSAGES, CHAT)
        found = None if is_inference else _look_up(model, path, _json(raw), self.is_anthropic)
        key = self.headers.get("x-api-key") or self.headers.get("authorization", "").removeprefix("Bearer ")
        is_open = model.api_key is None or (model.server == "llama.cpp" and not is_inference)
        if not is_inference and found is None:
            self._fail(Fail(404, "not_found_error", f"Not found: {self.path}"))
        elif not is_open and key != model.api_key:
            # The key is echoed so that tests can see whether the client masks it.
            self._fail(Fail(401, "authentication_error", f"Invalid API key: {key}"))
        elif not is_inference:
            self._send_json(200, found, {})
        else:
            step, stream = model._answer(raw, path == CHAT)
            if isinstance(step, Fail):
                self._fail(step)
            else:
                self._reply(step, stream)

    def _start(self, status, headers):
        self.send_response(status)
        for name, value in (headers | {"request-id": new_id("req"), "connection": "close"}).items():
            self.send_header(name, str(value))
        self.end_headers()

    def _fail(self, fail):
        self.server.model._wait(fail.hold)
        error = (error_event if self.is_anthropic else chat_error)(fail.type, fail.message, fail.error_code)
        headers = {} if fail.retry_after is None else {"retry-after": fail.retry_after}
        if fail.page is None:
            self._send_json(fail.status, error, headers)
        else:
            self._send(fail.status, "text/html", fail.page, headers)

    def _send_json(self, status, value, headers):
        self._send(status, "application/json", json.dumps(value), headers)

    def _send(self, status, kind, text, headers):
        data = text.encode()
        self._start(status, {"content-type": kind, "content-length": len(data)} | headers)
        self.wfile.write(data)

    def _reply(self, reply, stream):
        model = self.server.model
        self._start(200, {"content-type": "text/event-stream", "transfer-encoding": "chunked"})
        for event in stream:
            if event is HOLD:
                model._wait(reply.hold, self._ping if reply.pings else None)
            elif event is DELAY:
                model._closed.wait(reply.delay)
            elif self.is_anthropic:
                self._chunk(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode())
            else:
                self._chunk(f"data: {event if event is DONE else json.dumps(event)}\n\n".encode())
        # Closing without the final, empty chunk is how a dropped connection looks.
        if reply.cut != "drop":
            self._chunk(b"")

    def _ping(self):
        empty = {"object": "chat.completion.chunk", "choices": [{"index": 0, "delta": {"content": ""}}]}
        event = 'event: ping\ndata: {"type": "ping"}' if self.is_anthropic else f"data: {json.dumps(empty)}"
        self._chunk(f": alive\n\n{event}\n\n".encode())

    def _chunk(self, data):
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))


def _look_up(standin, path, body, is_anthropic):
    """The routes that tell what a server has, none of which is billed. Return the JSON, or None for a 404."""
    if standin.server == "ollama" and path.startswith("/api/"):
        return _ollama(standin, path.removeprefix("/api/"), body)
    if standin.models is None:
        return None
    entries = [_model_entry(standin, name, is_anthropic) for name in standin.models]
    if path == "/v1/models":
        return {"object": "list", "data": entries, "has_more": False}
    if path.startswith("/v1/models/") and standin.server == "hosted":
        name = unquote(path.removeprefix("/v1/models/"))
        return next((entry for entry in entries if name in (entry["id"], entry["id"].rpartition("-20")[0])), None)
    return None


def _model_entry(standin, name, is_anthropic):
    if standin.server == "llama.cpp":
        return {"id": name, "owned_by": "llamacpp", "meta": {"n_ctx": standin.window, "n_ctx_train": 131_072}}
    if standin.server == "hosted" and is_anthropic:
        return {"id": name, "type": "model", "max_input_tokens": standin.window, "max_tokens": standin.max_tokens}
    return {"id": name, "object": "model", "owned_by": "library"}


def _ollama(standin, route, body):
    """The window in use shows only once a model is loaded, and is not the one that the model was trained for."""
    if route == "version":
        return {"version": "0.24.0"}
    if route == "ps":
        return {"models": [{"name": name, "context_length": standin.window} for name in standin.loaded]}
    name = next((name for name in standin.models if body.get("model") in (name, name.removesuffix(":latest"))), None)
    if name and route == "show":
        return {"capabilities": list(standin.capabilities), "model_info": {"llama.context_length": 131_072}}
    if name and route == "generate" and "prompt" not in body and standin.can_load:
        standin.loaded.append(name)
        return {"done": True, "done_reason": "load"}
    return None
