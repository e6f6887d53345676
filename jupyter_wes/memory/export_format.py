"""The exported file. It is a released format: fields may be added, and anything else needs a new version.

A file may hold secrets, so an error names a field and never repeats a value, as pydantic's own messages do.
"""

import json
import re
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import Any

from pydantic import BaseModel, Field, ValidationError, field_validator, model_validator

from jupyter_wes.base.errors import WesError
from jupyter_wes.memory.entries import Layer, Memory, Source
from jupyter_wes.memory.gate import RefusedError, layer_named
from jupyter_wes.memory.ties import Tie, symbols_of
from jupyter_wes.workspace.database import timestamp

_FORMAT = "jupyter_wes.memory"
_VERSION = 1
_FIELDS = ("id", "layer", "text", "source", "evidence", "conversation", "pinned", "created", "expires", "superseded_by")
_CONVERSATION_ID = re.compile(r"[\w-]{1,64}", re.ASCII)
_EXPECTED_TYPES = {"string_type": "str", "int_type": "int", "bool_type": "bool", "list_type": "list"}


class _Object(BaseModel, strict=True):
    """An unknown field is passed over, and a null counts as left out."""

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        return {name: value for name, value in given.items() if value is not None}


class _File(_Object):
    format: str = Field(pattern=f"^{re.escape(_FORMAT)}$")
    version: int = Field(ge=1, le=_VERSION)
    entries: list[Any]  # Read one by one, so that a bad one does not keep the others out.


class _Symbol(_Object):
    path: str
    name: str
    digest: str = Field(pattern="^[0-9a-f]{16}$")
    stale: bool = False

    @field_validator("path", "name")
    @classmethod
    def _not_empty(cls, text: str) -> str:
        """`min_length` would also refuse a lone surrogate, which the gate explains better."""
        if not text:
            raise ValueError("empty")
        return text


class ExportedEntry(_Object):
    """Its ids mean something only within its file. Its `source` is not read, since a file can claim any."""

    id: int = 0
    layer: str = Layer.CONVENTIONS
    text: str = ""
    evidence: str = ""
    conversation: str = ""
    pinned: bool = False
    created: str = ""
    expires: str = ""
    superseded_by: int | None = None
    symbols: list[_Symbol] = []

    @field_validator("created", "expires")
    @classmethod
    def _as_timestamp(cls, text: str) -> str:
        if not text:
            return ""
        moment = datetime.fromisoformat(text)
        try:
            return timestamp(moment.replace(tzinfo=moment.tzinfo or UTC))
        except OverflowError as error:
            raise ValueError("out of range") from error

    def ties(self) -> list[Tie]:
        return [Tie(symbol.path, symbol.name, symbol.digest, stale=symbol.stale) for symbol in self.symbols]

    def memory(self) -> Memory:
        """Raises `RefusedError` for an unknown layer."""
        is_past = self.created <= timestamp(datetime.now(UTC))
        return Memory(
            self.id,
            layer_named(self.layer),
            self.text,
            Source.IMPORT,
            self.evidence,
            self.conversation if _CONVERSATION_ID.fullmatch(self.conversation) else None,
            symbols_of(self.ties()),
            self.pinned,
            created=self.created if is_past else "",
            expires=self.expires or None,
            superseded_by=self.superseded_by,
        )


def dumps(entries: Iterable[tuple[Memory, Sequence[Tie]]]) -> str:
    items = [
        {name: getattr(memory, name) for name in _FIELDS}
        | {"symbols": [{name: getattr(tie, name) for name in _Symbol.model_fields} for tie in ties]}
        for memory, ties in entries
    ]
    return json.dumps({"format": _FORMAT, "version": _VERSION, "entries": items}, indent=2, ensure_ascii=False) + "\n"


def read_items(data: bytes | str) -> list[Any]:
    """The entries of a file, each still to go through `read_entry`."""
    try:
        return _File.model_validate(_parsed(data)).entries
    except ValidationError as error:
        fault = error.errors()[0]
    if fault["loc"] in ((), ("format",)):
        raise WesError("This is not a memory export. Make one with `wes memory export FILE`.")
    if fault["type"] == "less_than_equal":
        raise WesError(f"This export is of version {fault['input']}, from a newer jupyter_wes. Upgrade to import it.")
    raise WesError("This export is damaged: it lacks its version or its list of entries.")


def read_entry(item: Any, position: int) -> ExportedEntry:
    """Raises `RefusedError` for a field of the wrong kind."""
    try:
        entry = ExportedEntry.model_validate(item)
    except ValidationError as error:
        raise RefusedError(_reason(error)) from None
    if "id" not in entry.model_fields_set:
        entry.id = -position
    return entry


def _parsed(data: bytes | str) -> Any:
    """Not by pydantic, which reads no UTF-16, and refuses a whole file for one lone surrogate."""
    try:
        return json.loads(data.removeprefix("\ufeff") if isinstance(data, str) else data)
    except json.JSONDecodeError as error:
        raise WesError(f"This is not a memory export: its JSON is broken at line {error.lineno}.") from None
    except UnicodeError:
        raise WesError("This is not a memory export: it is not text in UTF-8 or UTF-16.") from None
    except (ValueError, RecursionError):
        raise WesError("This is not a memory export: its JSON nests too deep or has an endless number.") from None


def _reason(error: ValidationError) -> str:
    fault = error.errors()[0]
    if fault["type"] == "model_type":
        return "The entry, or one of its symbols, is not a JSON object."
    field = fault["loc"][-1]
    if fault["type"] in _EXPECTED_TYPES:
        return f"The entry's {field} is not of type {_EXPECTED_TYPES[fault['type']]}."
    if field in ("created", "expires"):
        return f"The entry's {field} is not a time in ISO 8601."
    return "The entry has a symbol without its path, name or digest."
