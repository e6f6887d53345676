"""The exported file. It is a released format: fields may be added, and anything else needs a new version."""

import json
import re
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from jupyter_wes.errors import WesError
from jupyter_wes.memory.entries import Memory
from jupyter_wes.memory.gate import RefusedError
from jupyter_wes.memory.rows import Tie
from jupyter_wes.workspace.database import timestamp

FORMAT, VERSION = "jupyter_wes.memory", 1
MAX_BYTES, MAX_ENTRIES = 50_000_000, 50_000
_FIELDS = ("id", "layer", "text", "source", "evidence", "conversation", "pinned", "created", "expires", "superseded_by")


@dataclass(frozen=True)
class Carried:
    """An entry on its way to another workspace. Its ids mean something only among those that travel with it."""

    memory: Memory
    ties: tuple[Tie, ...]


def dumps(entries: list[Carried]) -> str:
    items = [
        {name: getattr(entry.memory, name) for name in _FIELDS}
        | {"symbols": [{"path": t.path, "name": t.name, "digest": t.digest, "stale": t.stale} for t in entry.ties]}
        for entry in entries
    ]
    return json.dumps({"format": FORMAT, "version": VERSION, "entries": items}, indent=2, ensure_ascii=False) + "\n"


def items_in(data: bytes | str) -> list[Any]:
    """The entries of a file, each still to be read by `carried`."""
    if len(data) > MAX_BYTES:
        raise WesError(f"The file is larger than {MAX_BYTES // 1_000_000} MB, which is the limit of an import.")
    try:
        document = json.loads(data.removeprefix("\ufeff") if isinstance(data, str) else data)
    except json.JSONDecodeError as error:
        raise WesError(f"This is not a memory export: its JSON is broken at line {error.lineno}.") from None
    except UnicodeError:
        raise WesError("This is not a memory export: it is not text in UTF-8 or UTF-16.") from None
    except (ValueError, RecursionError):
        raise WesError("This is not a memory export: its JSON nests too deep or has an endless number.") from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise WesError("This is not a memory export. Make one with `wes memory export FILE`.")
    version, items = document.get("version"), document.get("entries")
    if type(version) is int and version > VERSION:
        raise WesError(f"This export is of version {version}, from a newer jupyter_wes. Upgrade to import it.")
    if type(version) is not int or version < 1 or not isinstance(items, list):
        raise WesError("This export is damaged: it lacks its version or its list of entries.")
    if len(items) > MAX_ENTRIES:
        raise WesError(f"This export has {len(items):,} entries, and the limit of an import is {MAX_ENTRIES:,}.")
    return items


def carried(item: Any, position: int) -> Carried:
    """Only `text` is required. Raises `RefusedError` for a field of the wrong kind."""
    conversation = _field(item, "conversation", str, None)
    created = _time(item, "created")
    ties = tuple(map(_tie, _field(item, "symbols", list, [])))
    memory = Memory(
        _field(item, "id", int, -position),
        _field(item, "layer", str, "conventions"),
        _field(item, "text", str, ""),
        "import",
        _field(item, "evidence", str, ""),
        conversation if conversation and re.fullmatch(r"[\w-]{1,64}", conversation, re.ASCII) else None,
        tuple(sorted({f"{tie.path}::{tie.name}" for tie in ties})),
        _field(item, "pinned", bool, False),
        created=created if created and created <= timestamp(datetime.now(UTC)) else "",
        expires=_time(item, "expires"),
        superseded_by=_field(item, "superseded_by", int, None),
    )
    return Carried(memory, ties)


def _tie(item: Any) -> Tie:
    path, name, digest = (_field(item, key, str, "") for key in ("path", "name", "digest"))
    if not path or not name or not re.fullmatch(r"[0-9a-f]{16}", digest):
        raise RefusedError("The entry has a symbol without its path, name or digest.")
    return Tie(path, name, digest, stale=_field(item, "stale", bool, False))


def _field(item: Any, name: str, kind: type, default: Any) -> Any:
    if not isinstance(item, dict):
        raise RefusedError("The entry, or one of its symbols, is not a JSON object.")
    value = item.get(name)
    if value is not None and type(value) is not kind:
        raise RefusedError(f"The entry's {name} is not of type {kind.__name__}.")
    return default if value is None else value


def _time(item: Any, name: str) -> str | None:
    text = _field(item, name, str, "")
    try:
        moment = datetime.fromisoformat(text) if text else None
        return timestamp(moment.replace(tzinfo=moment.tzinfo or UTC)) if moment else None
    except (ValueError, OverflowError):
        raise RefusedError(f"The entry's {name} is not a time in ISO 8601.") from None
