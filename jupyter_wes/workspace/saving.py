"""Changes files under the home, whole or not at all, and for their owner alone."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from jupyter_wes.errors import WesError
from jupyter_wes.workspace.root import private_folder
from jupyter_wes.workspace.settings import decode_toml, settings_file
from jupyter_wes.workspace.windows import patiently

if TYPE_CHECKING:
    from tomlkit import TOMLDocument

_LOCK_SECONDS = 60


def write_private(file: Path, text: str) -> None:
    target = file.resolve()  # A link into the user's dotfiles stays a link.
    try:
        descriptor, draft = tempfile.mkstemp(dir=target.parent, prefix=f".{target.name}.")
        try:
            with os.fdopen(descriptor, "wb") as stream:
                stream.write(text.encode())
                stream.flush()
                os.fsync(descriptor)
            patiently(lambda: Path(draft).replace(target))
        finally:
            Path(draft).unlink(missing_ok=True)
    except OSError as error:
        raise WesError(f"Cannot write {file}: {error.strerror}.") from None


@contextmanager
def exclusively(file: Path) -> Iterator[None]:
    """Hold this from reading `file` to writing it, so that two processes lose neither's change."""
    from filelock import FileLock, Timeout

    private_folder(file.parent)
    lock = FileLock(f"{file}.lock", timeout=_LOCK_SECONDS, mode=0o600)
    try:
        lock.acquire()
    except Timeout:
        raise WesError(f"Another process is changing {file}. Try again.") from None
    except OSError as error:
        raise WesError(f"Cannot write {file}: {error.strerror}.") from None
    try:
        yield
    finally:
        lock.release()


@contextmanager
def editing_settings(home: Path) -> Iterator["TOMLDocument"]:
    """`settings.toml`, saved at the end with its comments and layout."""
    import tomlkit

    file = settings_file(home)
    with exclusively(file):
        try:
            document = tomlkit.parse(decode_toml(file.read_bytes()) if file.exists() else "")
        except (OSError, ValueError) as error:
            raise WesError(f"Cannot read {file}: {error}") from error
        yield document
        text = tomlkit.dumps(document)
        # tomlkit can misplace a key among dotted or scattered tables.
        if not _reads_as(text, document.unwrap()):
            raise WesError(f"Cannot add to {file} as it is laid out. Give [endpoints] and [models] a header each.")
        write_private(file, text)


def _reads_as(text: str, expected: object) -> bool:
    import tomllib

    try:
        return tomllib.loads(text) == expected
    except ValueError:
        return False
