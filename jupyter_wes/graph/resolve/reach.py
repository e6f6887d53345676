"""Which variables a notebook's functions read and write, with all the functions that they call in turn.

Each read or write is a bit, so that a long chain of functions costs a number each, and no set.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from jupyter_wes.graph.model import Confidence
from jupyter_wes.graph.resolve.changes import file_of
from jupyter_wes.graph.resolve.effects import Functions, Module, Name
from jupyter_wes.graph.resolve.objects import Object
from jupyter_wes.syntax.facts import Use

Subject = str | Object  # A name of the notebook, or a variable of a module.
# With the part of it that is changed, which is "" for the whole and None where the name is bound anew.
Write = tuple[Subject, str | None, Confidence]


class Reach:
    """`by_use` has what each use of a cell or function reaches. In a module, only its own functions are followed."""

    def __init__(self, functions: Functions, cells: list[int], reached: Callable[[int, Use], list[int]]) -> None:
        self._functions = functions
        self._reached = reached
        self.by_use: dict[int, list[list[int]]] = {}
        self.watched: dict[Object, int] = {}  # The bits of the modules' variables that are read.
        self.states = 0  # Those of the libraries' hidden states.
        self._bits: dict[Any, int] = {}
        self._meanings: list[Any] = []
        self._writes = 0
        order = self._callees_first(cells)
        own = set(cells)
        self._marks = {ref: self._own_marks(ref) for ref in order if ref not in own}
        is_growing = True
        while is_growing:  # Only recursion takes more than one round.
            is_growing = False
            for ref, before in self._marks.items():
                self._marks[ref] |= self.marks(self.callees(ref))
                is_growing = is_growing or self._marks[ref] != before

    def callees(self, ref: int) -> list[int]:
        if ref not in self.by_use:
            uses, _ = self._functions.program.content(ref)
            self._functions.program.with_steps(file_of(ref))
            self.by_use[ref] = [self._followed(ref, use) for use in uses]
        return list(dict.fromkeys(callee for callees in self.by_use[ref] for callee in callees))

    def marks(self, functions: Iterable[int]) -> int:
        marks = 0
        for function in functions:
            marks |= self._marks.get(function, 0)
        return marks

    def bit(self, name: str) -> int:
        """That of reading a name, or 0 if no function that is called does."""
        return self._bits.get(name, 0)

    def reads(self, marks: int) -> Iterator[Subject]:
        return self._meant(marks & ~self._writes)

    def writes(self, marks: int) -> Iterator[Write]:
        return self._meant(marks & self._writes)

    def _meant(self, marks: int) -> Iterator[Any]:
        while marks:
            lowest = marks & -marks
            yield self._meanings[lowest.bit_length() - 1]
            marks ^= lowest

    def _followed(self, ref: int, use: Use) -> list[int]:
        found = self._reached(ref, use)
        return found if file_of(ref) == self._functions.notebook else [f for f in found if file_of(f) == file_of(ref)]

    def _callees_first(self, cells: list[int]) -> list[int]:
        order = []
        seen = set()
        pending = [(cell, False) for cell in reversed(cells)]
        while pending:
            ref, is_done = pending.pop()
            if is_done:
                order.append(ref)
            elif ref not in seen:
                seen.add(ref)
                pending += [(ref, True), *((callee, False) for callee in self.callees(ref))]
        return order

    def _own_marks(self, ref: int) -> int:
        summary = self._functions.summary(ref)
        marks = 0
        for name in summary.reads:
            for subject in self._subjects(ref, name):
                marks |= (bit := self._bit_for(subject))
                if isinstance(subject, Object):
                    self.watched[subject] = bit
                elif subject.startswith("<"):
                    self.states |= bit
        writes: list[Write] = [(one, None, "inferred") for name in summary.binds for one in self._subjects(ref, name)]
        for one, confidence in summary.changes.items():
            at_most: Confidence = "guess" if confidence == "guess" else "inferred"
            if isinstance(one.root, Module):
                writes.append((one, "", at_most))
            elif isinstance(one.root, Name) and not one.root.name.startswith("."):
                writes.append((one.root.name, one.field, at_most))
        for write in writes:
            marks |= (bit := self._bit_for(write))
            self._writes |= bit
        return marks

    def _subjects(self, ref: int, name: str) -> tuple[Subject, ...]:
        file = file_of(ref)
        if file == self._functions.notebook or name.startswith("<"):
            return (name,)
        return self._functions.imported(file, ("global", name)).own or (Object(Module(file), name),)

    def _bit_for(self, meaning: Any) -> int:
        if meaning not in self._bits:
            self._bits[meaning] = 1 << len(self._meanings)
            self._meanings.append(meaning)
        return self._bits[meaning]
