"""A stored answer as plain data. It travels inside notebooks, so its fields are a released format and are untrusted."""

import math
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Any, TypeVar

from jupyter_wes.base.errors import WesError
from jupyter_wes.base.text import clean_text

METADATA_KEY = "wes"
VERSION = 1
MAX_LISTED = 100
MAX_TEXT = 200_000
_MAX_NAME = 300
_KINDS = ("answered", "unfinished", "command")
_T = TypeVar("_T")


@dataclass(frozen=True)
class Marks:
    """Digests of a question's context, each empty if unknown.

    The output of the cell above is known as the kernel made it (`ran`) and as a front end had it (`shown`). `code`
    holds a path, a name and a digest for each piece; the path of the notebook itself is empty.
    """

    above: str = ""
    ran: str = ""
    shown: str = ""
    code: tuple[tuple[str, str, str], ...] = ()


@dataclass(frozen=True)
class Answer:
    """`key` tells a cell's questions apart. `text` is Markdown, or what a command printed."""

    key: str
    kind: str
    at: str
    text: str
    model: str = ""
    cost: float | None = None
    edited: tuple[str, ...] = ()
    marks: Marks = Marks()

    @property
    def time(self) -> datetime:
        return datetime.fromisoformat(self.at).astimezone()

    @property
    def is_worth_showing(self) -> bool:
        """A turn that neither finished nor edited is better asked again."""
        return self.kind != "unfinished" or bool(self.edited)


def packed(cell_id: str, answers: Iterable[Answer]) -> dict[str, Any]:
    return {"version": VERSION, "cell": cell_id, "answers": [asdict(answer) for answer in answers]}


def unpacked(value: Any) -> tuple[str, list[Answer]]:
    """The id of the cell that asked, and its answers."""
    try:
        if _a(int, value["version"]) > VERSION:
            raise WesError("This cell's stored answer is from a newer jupyter_wes. Upgrade, or ask again with --fresh.")
        return _name(value["cell"]), [_answer(entry) for entry in _a(list, value["answers"])]
    except (KeyError, TypeError, ValueError, OverflowError, OSError):
        raise WesError("This cell's stored answer is damaged. Ask again with --fresh.") from None


def _answer(entry: Any) -> Answer:
    marks, cost = entry["marks"], entry["cost"]
    code = tuple((_name(p), _name(n), _name(d)) for p, n, d in _a(list, marks["code"])[:MAX_LISTED])
    answer = Answer(
        *(_name(entry["key"]), _name(entry["kind"]), _name(entry["at"])),
        clean_text(_a(str, entry["text"])[:MAX_TEXT]),
        _name(entry["model"]),
        None if cost is None else float(cost),
        tuple(map(_name, _a(list, entry["edited"])[:MAX_LISTED])),
        Marks(_name(marks["above"]), _name(marks["ran"]), _name(marks["shown"]), code),
    )
    if answer.kind not in _KINDS or not 0 <= (answer.cost or 0) < math.inf or answer.time.timestamp() < 0:
        raise ValueError("A field is out of range.")
    return answer


def _name(value: Any) -> str:
    return clean_text(_a(str, value)[:_MAX_NAME])


def _a(kind: type[_T], value: Any) -> _T:
    if not isinstance(value, kind):
        raise TypeError(f"Not a {kind.__name__}.")
    return value
