"""Reads and changes the configuration files under the home.

TOML is read as users save it, and an error names its line. A file is written whole or not at all, and for its owner
alone.
"""

import glob
import os
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jupyter_wes.base.errors import WesError
from jupyter_wes.workspace.platforms import patiently
from jupyter_wes.workspace.root import private_folder
from jupyter_wes.workspace.storage import explaining, holding, open_private

if TYPE_CHECKING:
    from tomlkit import TOMLDocument

_MOST_LINES_TRIED = 200  # Each try parses the file up to there.
_DRAFT = ".wes-draft"


def settings_file(home: Path) -> Path:
    return home / "settings.toml"


def read_toml(file: Path) -> dict[str, Any]:
    """Empty if there is no such file."""
    try:
        text = _decode_toml(file.read_bytes())
        return tomllib.loads(text)
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise WesError(f"{file}, line {line}: this is not UTF-8. Save the file as UTF-8.") from error
    except tomllib.TOMLDecodeError as error:
        unclosed = "" if "(at line " in str(error) else f", line {_first_unclosed(text)}"
        raise WesError(f"Cannot read {file}{unclosed}: {error}") from error
    except (OSError, ValueError) as error:
        raise WesError(f"Cannot read {file}: {error}") from error


def place_of(file: Path, *keys: str) -> str:
    """The file, with the line at which the value under `keys` begins. No TOML parser keeps that."""
    with suppress(OSError, ValueError):
        lines = _decode_toml(file.read_bytes()).split("\n")
        mentions = [index for index, line in enumerate(lines) if keys[-1] in line and not line.lstrip().startswith("#")]
        for index in reversed(mentions[:_MOST_LINES_TRIED]):
            before = _parsed(lines[:index])
            if before is not None and not _holds(before, keys):
                return f"{file}, line {index + 1}"
    return str(file)


@contextmanager
def editing_settings(home: Path) -> Iterator["TOMLDocument"]:
    """`settings.toml`, saved at the end with its comments and layout."""
    import tomlkit

    file = settings_file(home)
    with exclusively(file):
        try:
            document = tomlkit.parse(_decode_toml(file.read_bytes()) if file.exists() else "")
        except (OSError, ValueError) as error:
            raise WesError(f"Cannot read {file}: {error}") from error
        yield document
        text = tomlkit.dumps(document)
        # tomlkit can misplace a key among dotted or scattered tables.
        if not _reads_as(text, document.unwrap()):
            raise WesError(f"Cannot add to {file} as it is laid out. Give [endpoints] and [models] a header each.")
        write_private(file, text)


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


def _reads_as(text: str, expected: object) -> bool:
    try:
        return tomllib.loads(text) == expected
    except ValueError:
        return False


def _decode_toml(data: bytes) -> str:
    return data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")


def _first_unclosed(text: str) -> int:
    """Of an open quote or bracket, the parser says only that it met the end."""
    lines = text.split("\n")
    tried = range(len(lines))[::-1][:_MOST_LINES_TRIED]
    return next((index for index in tried if _parsed(lines[:index]) is not None), tried[-1]) + 1


def _parsed(lines: list[str]) -> dict[str, Any] | None:
    try:
        return tomllib.loads("\n".join([*lines, ""]))
    except ValueError:  # They end inside a value.
        return None


def _holds(table: dict[str, Any], keys: tuple[str, ...]) -> bool:
    return not keys or (keys[0] in table and _holds(table[keys[0]], keys[1:]))
