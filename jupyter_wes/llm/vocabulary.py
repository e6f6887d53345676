"""Finds and fetches the file that holds tiktoken's o200k_base vocabulary.

tiktoken's own loader downloads with no timeout while it holds a global lock, so it is never called.
"""

import contextvars
import functools
import hashlib
import os
import queue
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from jupyter_wes.base.errors import WesError
from jupyter_wes.workspace.config_files import write_private
from jupyter_wes.workspace.root import private_folder

NAME = "o200k_base"
URL = f"https://openaipublic.blob.core.windows.net/encodings/{NAME}.tiktoken"
SHA256 = "446a9538cb6c348e3516120d7c08b09f57c36495e2acfffe59a5bf8b0cfb1a2d"
# The real file has 3.6 MB. Anything much larger is not worth holding in memory to hash.
MAX_BYTES = 8_000_000

# Taken by the first background fetch and never released.
_background_try = threading.Lock()


def own_path(home: Path) -> Path:
    """Where `fetch` saves the vocabulary."""
    return home / "tokenizer" / f"{NAME}.tiktoken"


def find(home: Path) -> Path | None:
    """A file with the pinned hash, whatever its name under `home/tokenizer`, or in tiktoken's cache."""
    for path in _candidates(home):
        with suppress(OSError):
            if path.is_file():
                stat = path.stat()
                if _is_intact(path, SHA256, (stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)):
                    return path
    return None


def read(path: Path) -> bytes | None:
    """The file's contents, if it can be read and has the pinned hash."""
    try:
        data = _read_capped(path)
    except OSError:
        return None
    return data if _digest(data) == SHA256 else None


def fetch(home: Path, *, offline: bool, url: str = URL, deadline: float = 60) -> Path:
    """The vocabulary's path, after a download of at most `deadline` seconds if it is not on disk."""
    if path := find(home):
        return path
    if offline:
        raise WesError(f"The {NAME} vocabulary is not on disk, and WES_OFFLINE forbids fetching it.")
    path = own_path(home)
    try:
        data = _download_within(url, deadline)
    except Exception as error:
        reason = str(error) or type(error).__name__
        raise WesError(f"Could not fetch the {NAME} vocabulary from {url}: {reason}") from error
    try:
        private_folder(private_folder(home) / path.parent.name)
        write_private(path, data)
    except WesError as error:
        raise WesError(f"Could not save the {NAME} vocabulary. {error}") from error
    return path


def fetch_in_background(home: Path, *, offline: bool) -> None:
    """Start this process's one try at fetching. If it fails, counts simply remain estimates."""
    if offline or not _background_try.acquire(blocking=False):
        return

    def fetch_quietly() -> None:
        with suppress(WesError):
            fetch(home, offline=False)

    # Starting a thread fails at shutdown and when the process has too many.
    with suppress(RuntimeError):
        _start_daemon(fetch_quietly)


def _candidates(home: Path) -> Iterator[Path]:
    with suppress(OSError):
        # A hidden file is a download that is about to be renamed.
        yield from sorted(path for path in own_path(home).parent.iterdir() if not path.name.startswith("."))
    cache_key = hashlib.sha1(URL.encode(), usedforsecurity=False).hexdigest()
    for variable in ("TIKTOKEN_CACHE_DIR", "DATA_GYM_CACHE_DIR"):
        if folder := os.environ.get(variable):
            yield Path(folder, cache_key)
    with suppress(OSError):
        yield Path(tempfile.gettempdir(), "data-gym-cache", cache_key)


@functools.lru_cache(maxsize=64)
def _is_intact(path: Path, sha256: str, version: tuple[int, int, int]) -> bool:
    """`version` only keys the cache, so that a corrupt file is not hashed again until it changes."""
    return _digest(_read_capped(path)) == sha256


def _read_capped(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(MAX_BYTES)


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _download_within(url: str, seconds: float) -> bytes:
    """Wait on a thread, because socket timeouts bound neither name lookup nor trickling headers."""
    outcomes: queue.SimpleQueue[bytes | Exception] = queue.SimpleQueue()

    def download() -> None:
        try:
            outcomes.put(_download(url, seconds))
        except Exception as error:
            outcomes.put(error)

    _start_daemon(download)
    try:
        outcome = outcomes.get(timeout=max(seconds, 0))
    except queue.Empty:
        raise _too_slow(seconds) from None
    if isinstance(outcome, Exception):
        raise outcome
    return outcome


def _download(url: str, seconds: float) -> bytes:
    give_up_at = time.monotonic() + seconds
    import httpx2

    data = bytearray()
    try:
        with httpx2.stream("GET", url, timeout=seconds, follow_redirects=True) as response:
            if not response.is_success:
                raise WesError(f"the server answered with status {response.status_code}.")
            for chunk in response.iter_bytes():
                data += chunk
                if len(data) > MAX_BYTES:
                    raise WesError("the download is too large to be the vocabulary.")
                # The caller has left by now; this frees the connection.
                if time.monotonic() > give_up_at:
                    raise _too_slow(seconds)
    except httpx2.TimeoutException:
        raise _too_slow(seconds) from None
    body = bytes(data)
    if _digest(body) != SHA256:
        raise WesError("the download does not have the expected SHA-256.")
    return body


def _too_slow(seconds: float) -> WesError:
    return WesError(f"the download did not finish within {seconds:g} seconds.")


def _start_daemon(work: Callable[[], None]) -> None:
    context = contextvars.copy_context()
    threading.Thread(target=context.run, args=(work,), name="wes-vocabulary", daemon=True).start()
