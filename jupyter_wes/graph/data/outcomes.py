"""Keeps what runs have found for this process's later questions, while all that they looked up is the same."""

import threading
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

from jupyter_wes.graph.data.model import ColumnUse, FileUse
from jupyter_wes.graph.data.values import Frame, Value
from jupyter_wes.graph.model import Skipped

_MOST_FILES = 500
_MOST_VERSIONS = 3  # A check compares two, and the file on disk may be a third.

_T = TypeVar("_T")
Inputs = dict[tuple[Any, ...], object]  # By a lookup's name and arguments, its answer; in the order of asking.


@dataclass(frozen=True)
class Outcome:
    """Of one run. `too_deep` names the functions without frames that it did not enter."""

    columns: list[ColumnUse]
    files: list[FileUse]
    leavings: dict[str, Value]
    skipped: list[Skipped]
    too_deep: list[str]
    steps: int
    inputs: Inputs


class Recorder:
    """Notes the lookups of the innermost run."""

    def __init__(self) -> None:
        self._inputs: Inputs | None = None

    def note(self, question: tuple[Any, ...], answer: _T) -> _T:
        if self._inputs is not None:
            self._inputs.setdefault(question, answer)
        return answer

    @contextmanager
    def into(self, inputs: Inputs | None) -> Iterator[None]:
        outer, self._inputs = self._inputs, inputs
        try:
            yield
        finally:
            self._inputs = outer


_kept: dict[Hashable, list[Outcome]] = {}
_lock = threading.Lock()


def recall(key: Hashable, answer: Callable[..., object]) -> Outcome | None:
    """One whose lookups `answer` answers as they were answered then."""
    fitting = (one for one in _kept.get(key, ()) if all(answer(*asked) == was for asked, was in one.inputs.items()))
    return next(fitting, None)


def keep(key: Hashable, outcome: Outcome) -> None:
    # A reader gets a copy of a frame, but could change any other value.
    if all(isinstance(value, Frame) for value in outcome.leavings.values()):
        with _lock:
            _kept[key] = [outcome, *_kept.pop(key, ())][:_MOST_VERSIONS]
            if len(_kept) > _MOST_FILES:
                del _kept[next(iter(_kept))]
