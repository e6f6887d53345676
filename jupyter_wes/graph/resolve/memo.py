"""Remembers answers together with the facts that they rest on."""

import marshal
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from itertools import count
from typing import Any, TypeVar

_T = TypeVar("_T")
_MAX_ANSWER_BYTES = 4000


class Reads:
    """The facts that the question now being answered has read, as numbers from `program.fact`."""

    def __init__(self) -> None:
        self.current: set[int] = set()
        self.question = 0  # Tells one `current` from another.
        self._questions = count(1)

    def begin(self) -> set[int]:
        self.current, self.question = set(), next(self._questions)
        return self.current


@dataclass(slots=True)
class _Known:
    answer: Any
    reads: tuple[int, ...]
    height: int  # How deep its questions nested; more than there was room for, if it met the limit.
    told: int = 0  # The question that these were last added to.


class Memo:
    """Questions nest `depth` deep at most, which also ends every cycle.

    An answer that met that limit is kept for its depth alone. So no answer depends on the order of the
    questions, and an updated graph equals a fresh one.
    """

    def __init__(self, reads: Reads, depth: int, shrink: Callable[[Any], Any]) -> None:
        self.room = self.depth = depth
        self._reads = reads
        self._shrink = shrink
        self._least_room = depth
        self._answers: dict[Hashable, _Known] = {}

    def ask(self, compute: Callable[..., _T], nothing: Any, *question: Any) -> _T:
        """`compute(*question)`, or `nothing` past the limit."""
        room, key = self.room, (compute, *question)
        known = self._answers.get(key)
        if known is None or known.height > room:
            known = self._answers.get((key, room)) or self._work_out(nothing, key)
        reads = self._reads
        if known.told != reads.question:
            reads.current.update(known.reads)
            known.told = reads.question
        if room - known.height < self._least_room:
            self._least_room = room - known.height
        answer: _T = known.answer
        return answer

    def _work_out(self, nothing: Any, key: tuple[Any, ...]) -> _Known:
        room, reads = self.room, self._reads
        if room == 0:
            return _Known(nothing, (), 1)
        outer = (reads.current, reads.question, self._least_room)
        own, self.room, self._least_room = reads.begin(), room - 1, room - 1
        try:
            answer = key[0](*key[1:])
            if answer and len(marshal.dumps(answer, 2)) > _MAX_ANSWER_BYTES:  # A recursive type doubles at each level.
                answer = self._shrink(answer)
            known = _Known(answer, tuple(own), room - self._least_room)
        finally:
            self.room = room
            reads.current, reads.question, self._least_room = outer
        self._answers[key if known.height <= room else (key, room)] = known
        return known
