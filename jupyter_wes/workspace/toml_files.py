"""Reads TOML as users save it, and finds the line that an error should name."""

import tomllib
from contextlib import suppress
from pathlib import Path
from typing import Any

from jupyter_wes.errors import WesError

_MOST_LINES_TRIED = 200  # Each try parses the file up to there.


def decode_toml(data: bytes) -> str:
    return data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")


def read_toml(file: Path) -> dict[str, Any]:
    """Empty if there is no such file."""
    try:
        text = decode_toml(file.read_bytes())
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
        lines = decode_toml(file.read_bytes()).split("\n")
        mentions = [index for index, line in enumerate(lines) if keys[-1] in line and not line.lstrip().startswith("#")]
        for index in reversed(mentions[:_MOST_LINES_TRIED]):
            if (before := _parsed(lines[:index])) is not None and not _holds(before, keys):
                return f"{file}, line {index + 1}"
    return str(file)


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
