"""Changes files under the home, whole or not at all, and for their owner alone."""

import glob
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from jupyter_wes.errors import WesError
from jupyter_wes.workspace.locks import holding
from jupyter_wes.workspace.root import private_folder
from jupyter_wes.workspace.settings import settings_file
from jupyter_wes.workspace.storage import explaining, open_private
from jupyter_wes.workspace.toml_files import decode_toml
from jupyter_wes.workspace.windows import patiently

if TYPE_CHECKING:
    from tomlkit import TOMLDocument

_DRAFT = ".wes-draft"


def write_private(file: Path, content: str | bytes) -> None:
    target = file.resolve()  # A link into the user's dotfiles stays a link.
    draft = target.with_name(f".{target.name}.{os.urandom(6).hex()}{_DRAFT}")
    with explaining(file):
        try:
            with open(draft, "xb", opener=open_private) as stream:
                stream.write(content.encode() if isinstance(content, str) else content)
                stream.flush()
                os.fsync(stream.fileno())
            patiently(lambda: draft.replace(target))
        finally:
            with suppress(OSError):
                draft.unlink()


@contextmanager
def exclusively(file: Path) -> Iterator[None]:
    """Hold this from reading `file` to writing it, so that two processes lose neither's change."""
    private_folder(file.parent)
    with holding(Path(f"{file}.lock"), busy=f"Another process is changing {file}. Try again."):
        target = file.resolve()
        for draft in target.parent.glob(f".{glob.escape(target.name)}.*{_DRAFT}"):  # A killed writer's may hold a key.
            with suppress(OSError):
                draft.unlink()
        yield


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
