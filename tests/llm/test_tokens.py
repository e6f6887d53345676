import base64
import contextlib
import contextvars
import hashlib
import json
import os
import random
import subprocess
import sys
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from jupyter_wes.base.errors import WesError
from jupyter_wes.llm import tokens, vocabulary
from jupyter_wes.llm.estimate import estimate_tokens
from jupyter_wes.llm.tokens import token_counter

SAMPLES = Path(__file__).parent / "token_samples"
GENERATED = {
    "base64": base64.b64encode(random.Random(1).randbytes(1500)).decode(),
    "hex": random.Random(1).randbytes(500).hex(),
    "json": json.dumps([{"id": n, "name": f"station {n}", "open": n % 3 == 0} for n in range(30)]),
    "numbers": "\n".join(f"{n:>4} {n / 7:>10.4f} {n**3:>8}" for n in range(50)),
}
# Counted by tiktoken with the real o200k_base. The estimator was not fitted on these texts.
TRUE_COUNTS = {
    "code": 200,
    "typescript": 157,
    "english": 138,
    "chinese": 168,
    "japanese": 96,
    "korean": 81,
    "russian": 75,
    "base64": 1359,
    "hex": 583,
    "json": 571,
    "numbers": 689,
}

TINY_TOKENS = [bytes([byte]) for byte in range(256)] + [b"hi", b" hi"]
TINY = b"".join(b"%s %d\n" % (base64.b64encode(token), rank) for rank, token in enumerate(TINY_TOKENS))
TIKTOKEN_CACHE_KEY = "fb374d419588a4632f3f557e76b4b70aebbca790"


@pytest.fixture
def home(tmp_path, monkeypatch):
    """An empty home in a process that has seen no vocabulary and expects the tiny one."""
    monkeypatch.setattr(vocabulary, "SHA256", hashlib.sha256(TINY).hexdigest())
    monkeypatch.setattr(vocabulary, "_background_try", threading.Lock())
    monkeypatch.setattr(tokens, "_loaded", {})
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.delenv("TIKTOKEN_CACHE_DIR", raising=False)
    monkeypatch.delenv("DATA_GYM_CACHE_DIR", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    return tmp_path / "home"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        with contextlib.suppress(OSError):
            match self.path:
                case "/good":
                    self.answer(200, TINY)
                case "/wrong":
                    self.answer(200, b"<html>Please sign in</html>")
                case "/huge":
                    self.answer(200, bytes(vocabulary.MAX_BYTES + 1))
                case "/missing":
                    self.answer(404, b"")
                case "/silent":
                    self.server.closing.wait()
                case "/slow-headers":
                    self.trickle(b"HTTP/1.0 200 OK\r\nX-Slow: ")
                case "/slow-body":
                    self.trickle(b"HTTP/1.0 200 OK\r\n\r\n")

    def answer(self, status, body):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(body)

    def trickle(self, opening):
        self.wfile.write(opening)
        while not self.server.closing.wait(0.02):
            self.wfile.write(b"x")

    def log_message(self, *args):
        pass


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.requests = []
        server.closing = threading.Event()
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.closing.set()
        server.shutdown()


def put(path, data=TINY):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return path


def finish_background_work():
    for thread in threading.enumerate():
        if thread.name == "wes-vocabulary":
            thread.join()


@pytest.mark.parametrize("kind", TRUE_COUNTS)
def test_estimate_is_within_15_percent(kind):
    text = GENERATED.get(kind) or (SAMPLES / f"{kind}.txt").read_text("utf-8")
    assert estimate_tokens(text) == pytest.approx(TRUE_COUNTS[kind], rel=0.15)


def test_empty_text_has_no_tokens():
    assert estimate_tokens("") == 0


@pytest.mark.parametrize("character", "a \n\t=0(\0éя字─😀\ud800", ids=ascii)
def test_estimate_grows_with_a_repeated_character(character):
    assert estimate_tokens(character) >= 1
    assert 1000 < estimate_tokens(character * 100_000) <= 400_000


@pytest.mark.spawns
def test_estimating_imports_neither_tiktoken_nor_an_http_client(tmp_path):
    program = (
        "import pathlib, sys\n"
        "from jupyter_wes.llm.tokens import token_counter\n"
        "assert not token_counter(pathlib.Path(sys.argv[1])).exact\n"
        "assert not {'tiktoken', 'httpx2'} & sys.modules.keys()\n"
    )
    folders = dict.fromkeys(["TIKTOKEN_CACHE_DIR", "DATA_GYM_CACHE_DIR", "TMPDIR"], str(tmp_path))
    subprocess.run([sys.executable, "-c", program, tmp_path], env=os.environ | folders, check=True)


def test_a_vocabulary_that_arrives_later_is_noticed_and_loaded_once(home):
    assert token_counter(home) == tokens.TokenCounter(estimate_tokens, exact=False)
    put(home / "tokenizer" / "copied-by-hand")
    exact = token_counter(home)
    assert exact.exact
    assert exact.count("hi hi!") == 3
    assert token_counter(home) is exact


@pytest.mark.parametrize("variable", ["TIKTOKEN_CACHE_DIR", "DATA_GYM_CACHE_DIR", None])
def test_tiktokens_own_cache_is_used(home, tmp_path, monkeypatch, variable):
    folder = tmp_path / (variable or "data-gym-cache")
    if variable:
        monkeypatch.setenv(variable, str(folder))
    put(folder / TIKTOKEN_CACHE_KEY)
    assert token_counter(home).exact


def test_a_corrupt_file_is_ignored_until_fetch_replaces_it(home, server):
    put(vocabulary.own_path(home), TINY[:-5])
    (home / "tokenizer" / "a-folder").mkdir()
    assert not token_counter(home).exact
    vocabulary.fetch(home, offline=False, url=f"{server.url}/good")
    assert token_counter(home).exact


def test_loading_leaves_tiktokens_registry_and_the_environment_alone(home, monkeypatch):
    monkeypatch.setattr("tiktoken.registry._lock", None)
    put(vocabulary.own_path(home))
    before = dict(os.environ)
    assert token_counter(home).exact
    assert dict(os.environ) == before


def test_the_pinned_values_are_tiktokens(monkeypatch):
    from tiktoken_ext import openai_public

    monkeypatch.setattr(openai_public, "load_tiktoken_bpe", lambda url, expected_hash: (url, expected_hash))
    theirs = openai_public.o200k_base()
    assert theirs["mergeable_ranks"] == (vocabulary.URL, vocabulary.SHA256)
    assert theirs["pat_str"] == tokens._PIECE


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        pytest.param("", 0, id="empty"),
        pytest.param("<|endoftext|>", 13, id="special token"),
        pytest.param("\ud800", 3, id="lone surrogate"),
        pytest.param("a" * 1_000_000, 1_000_000, id="one letter"),
        pytest.param(" " * 1_000_000, 1_000_000, id="spaces"),
        pytest.param(" hi" * 50_000, 50_000, id="cut between words"),
    ],
)
def test_exact_counts_of_awkward_text(home, text, expected):
    put(vocabulary.own_path(home))
    assert token_counter(home).count(text) == expected


def test_fetch_downloads_once(home, server):
    path = vocabulary.fetch(home, offline=False, url=f"{server.url}/good")
    assert path.read_bytes() == TINY
    assert list(path.parent.iterdir()) == [path]
    for offline in (False, True):
        assert vocabulary.fetch(home, offline=offline, url=f"{server.url}/good") == path
    assert server.requests == ["/good"]


def test_fetch_refuses_when_offline(home, server):
    with pytest.raises(WesError, match="WES_OFFLINE"):
        vocabulary.fetch(home, offline=True, url=f"{server.url}/good")
    assert server.requests == []


@pytest.mark.parametrize(
    ("route", "message"),
    [("wrong", "SHA-256"), ("huge", "too large"), ("missing", "404"), ("hang-up", "Could not fetch")],
)
def test_a_failed_fetch_says_why_and_leaves_nothing(home, server, route, message):
    with pytest.raises(WesError, match=message):
        vocabulary.fetch(home, offline=False, url=f"{server.url}/{route}")
    assert not home.exists()


@pytest.mark.parametrize("route", ["silent", "slow-headers", "slow-body"])
def test_fetch_gives_up_at_the_deadline(home, server, route):
    with pytest.raises(WesError, match=r"within 0\.3 seconds"):
        vocabulary.fetch(home, offline=False, url=f"{server.url}/{route}", deadline=0.3)
    assert not home.exists()


def test_fetch_reports_a_home_that_cannot_be_written(home, server):
    put(home, b"a file, not a folder")
    with pytest.raises(WesError, match="Could not save"):
        vocabulary.fetch(home, offline=False, url=f"{server.url}/good")


@pytest.mark.filterwarnings("error::pytest.PytestUnhandledThreadExceptionWarning")
def test_background_fetch_tries_once_quietly_in_the_callers_context(home, monkeypatch):
    caller = contextvars.ContextVar("caller", default=None)
    tries = []

    def failing_fetch(home, *, offline):
        tries.append((caller.get(), threading.current_thread().daemon))
        raise WesError("no network")

    monkeypatch.setattr(vocabulary, "fetch", failing_fetch)
    for name, offline in [("offline", True), ("first", False), ("second", False)]:
        caller.set(name)
        vocabulary.fetch_in_background(home, offline=offline)
        finish_background_work()
    assert tries == [("first", True)]
