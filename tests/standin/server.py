"""The loopback server: authenticates, validates, takes the next step and plays it."""

import json
import threading
import time
from collections import deque
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from .billing import bill
from .prompt import tokens
from .script import Fail, Reply
from .shapes import Invalid, require
from .stream import DELAY, HOLD, content_of, error_event, events, new_id
from .validation import validate

HOLD_LIMIT = 60
POLL = 0.01


class StandIn:
    """Serves streamed POST /v1/messages from a script, inside a `with` block."""

    def __init__(self, api_key="sk-ant-test-key", window=1_000_000):
        self.api_key = api_key
        self.window = window
        self.requests = []
        # Billed up front, so a reply that is cut short still counts its whole output.
        self.usages = []
        self.rejections = []
        self._steps = deque()
        self._cache = set()
        self._lock = threading.Lock()
        self._closed = threading.Event()

    def __enter__(self):
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.model = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(POLL,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._closed.set()
        self._server.shutdown()
        self._server.server_close()

    def script(self, *steps):
        """Queue steps, each a `str`, a `Reply` or a `Fail`. An accepted request takes one."""
        with self._lock:
            self._steps.extend(Reply(step) if isinstance(step, str) else step for step in steps)

    def expire_cache(self):
        with self._lock:
            self._cache.clear()

    def _answer(self, key, raw):
        """Return the step to play and, for a `Reply`, its events."""
        if self.api_key is not None and key != self.api_key:
            # The key is echoed so that tests can see whether the client masks it.
            return Fail(401, "authentication_error", f"Invalid API key: {key}"), None
        with self._lock:
            try:
                body = validate(raw, self.window)
                self.requests.append(body)
                require(self._steps, f"The script ran out at request {len(self.requests)}.")
            except Invalid as error:
                self.rejections.append(str(error))
                return Fail(400, "invalid_request_error", str(error)), None
            step = self._steps.popleft()
            if isinstance(step, Fail):
                return step, None
            content = content_of(step, body)
            usage = bill(body, self._cache) | {"output_tokens": max(1, sum(map(tokens, content)))}
            self.usages.append(usage)
            return step, events(step, body["model"], content, usage)

    def _wait(self, hold):
        deadline = time.monotonic() + HOLD_LIMIT
        while hold and not self._closed.is_set() and time.monotonic() < deadline:
            if hold.wait(POLL):
                return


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
        self._fail(Fail(404, "not_found_error", f"Not found: {self.path}"))

    def do_POST(self):
        length = int(self.headers.get("content-length", 0))
        raw = self.rfile.read(length)
        if len(raw) < length:
            return  # Cancelled while uploading, which is no fault of the request.
        if self.path.partition("?")[0] != "/v1/messages":
            self.do_GET()
            return
        key = self.headers.get("x-api-key") or self.headers.get("authorization", "").removeprefix("Bearer ")
        step, stream = self.server.model._answer(key, raw)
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
        data = json.dumps(error_event(fail.type, fail.message, fail.error_code)).encode()
        headers = {"content-type": "application/json", "content-length": len(data)}
        if fail.retry_after is not None:
            headers["retry-after"] = fail.retry_after
        self._start(fail.status, headers)
        self.wfile.write(data)

    def _reply(self, reply, stream):
        model = self.server.model
        self._start(200, {"content-type": "text/event-stream", "transfer-encoding": "chunked"})
        for event in stream:
            if event is HOLD:
                model._wait(reply.hold)
            elif event is DELAY:
                model._closed.wait(reply.delay)
            else:
                self._chunk(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode())
        # Closing without the final, empty chunk is how a dropped connection looks.
        if reply.cut != "drop":
            self._chunk(b"")

    def _chunk(self, data):
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
