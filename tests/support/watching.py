"""Witnesses of what must not happen: a file opened by this process, and a request to another address."""

import os
import sys
import threading
from contextlib import contextmanager
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

_watches = []


def _note(event, arguments):
    if _watches and event in ("open", "os.scandir", "os.listdir") and isinstance(arguments[0], str | Path):
        folder, touched = _watches[-1]
        if "\0" not in str(arguments[0]) and Path(os.path.realpath(arguments[0])).is_relative_to(folder):
            touched.append(str(arguments[0]))


@cache
def _install():
    sys.addaudithook(_note)  # It cannot be removed again.


@contextmanager
def untouched(folder):
    _install()
    touched = []
    _watches.append((folder.resolve(), touched))
    try:
        yield
    finally:
        _watches.pop()
    assert touched == []


@contextmanager
def listener():
    """A URL on loopback, and the paths that were requested there."""
    heard = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            heard.append(self.path)
            self.send_error(404)

        do_POST = do_GET

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", heard
        finally:
            server.shutdown()
