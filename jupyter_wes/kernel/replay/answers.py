"""A stored answer as plain data. It travels inside notebooks, so its fields are a released format and are untrusted.

The annotations say how each field is checked, and cut to size, when it is read.
"""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from datetime import datetime
from enum import StrEnum
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, StrictInt, StrictStr, ValidationError

from jupyter_wes.base.errors import WesError
from jupyter_wes.base.text import clean_text

METADATA_KEY = "wes"
MAX_LISTED = 100
MAX_TEXT = 200_000
_MAX_NAME = 300
_VERSION = 1


def _local_time(at: str) -> datetime:
    return datetime.fromisoformat(at).astimezone()


def _showable_time(at: str) -> str:
    try:
        if _local_time(at).timestamp() >= 0:
            return at
    except (OverflowError, OSError):
        pass
    raise ValueError("The time is out of range.")


_Name = Annotated[StrictStr, AfterValidator(lambda name: clean_text(name[:_MAX_NAME]))]
_Text = Annotated[StrictStr, AfterValidator(lambda text: clean_text(text[:MAX_TEXT]))]
_Time = Annotated[_Name, AfterValidator(_showable_time)]
_Dollars = Annotated[float, Field(ge=0, allow_inf_nan=False)]
_SHORTENED = BeforeValidator(lambda items: items[:MAX_LISTED] if isinstance(items, list) else items)


class AnswerKind(StrEnum):
    ANSWERED = "answered"
    UNFINISHED = "unfinished"
    COMMAND = "command"


@dataclass(frozen=True)
class Marks:
    """Digests of a question's context, each empty if unknown.

    The output of the cell above is known as the kernel made it (`ran`) and as a front end had it (`shown`). `code`
    holds a path, a name and a digest for each piece; the path of the notebook itself is empty.
    """

    above: _Name
    ran: _Name
    shown: _Name
    code: Annotated[tuple[tuple[_Name, _Name, _Name], ...], _SHORTENED]


NO_MARKS = Marks("", "", "", ())


@dataclass(frozen=True)
class Origin:
    """Who asked: a notebook by its path in the workspace, and a digest of its code down to the question.

    `has_parameters` says that papermill added to that code.
    """

    notebook: _Name
    code: _Name
    has_parameters: bool


@dataclass(frozen=True)
class StoredAnswer:
    """`key` tells a cell's questions apart. `text` is Markdown, or what a command printed.

    `has_acted` says that the question ran a command or code that wrote, or that it edited when it was asked before.
    """

    key: _Name
    kind: AnswerKind
    at: _Time
    text: _Text
    model: _Name
    cost: _Dollars | None
    edited: Annotated[tuple[_Name, ...], _SHORTENED]
    marks: Marks
    origin: Origin | None = None
    has_acted: bool = False

    @property
    def must_not_repeat(self) -> bool:
        return self.has_acted or bool(self.edited)

    @property
    def time(self) -> datetime:
        return _local_time(self.at)

    @property
    def is_worth_showing(self) -> bool:
        """A turn that neither finished nor edited is better asked again."""
        return self.kind != AnswerKind.UNFINISHED or bool(self.edited)


class _Versioned(BaseModel):
    version: StrictInt


class _Packed(BaseModel):
    cell: _Name
    answers: list[StoredAnswer]


def packed(cell_id: str, answers: Iterable[StoredAnswer]) -> dict[str, Any]:
    return {"version": _VERSION, "cell": cell_id, "answers": [asdict(answer) for answer in answers]}


def unpacked(value: Any) -> tuple[str, list[StoredAnswer]]:
    """The id of the cell that asked, and its answers."""
    try:
        if _Versioned.model_validate(value).version > _VERSION:
            raise WesError("This cell's stored answer is from a newer jupyter_wes. Upgrade, or ask again with --fresh.")
        answers = _Packed.model_validate(value)
    except ValidationError:
        raise WesError("This cell's stored answer is damaged. Ask again with --fresh.") from None
    return answers.cell, answers.answers
