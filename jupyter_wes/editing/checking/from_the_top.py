"""Whether a Python notebook would run from the top in a fresh kernel, as far as names tell. Nothing is run."""

import builtins
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import NamedTuple

from jupyter_wes.base.text import first_few
from jupyter_wes.editing.checking.cell_names import Bind, Body, Call, Delete, Event, Hidden, Odds, Read, events_of
from jupyter_wes.editing.checking.findings import Problem, quoted
from jupyter_wes.syntax.document import Document
from jupyter_wes.syntax.libraries import libraries
from jupyter_wes.syntax.shown import shown_lines

_GIVEN = re.compile(r"_(?:i{0,3}|i?\d+|[iod]h|exit_code)|__(?!file__)\w+__|WindowsError")
_LAZY_ANNOTATIONS = re.compile(r"(?m)^from __future__ import .*\bannotations\b")
_CONSTRUCTORS = ("__new__", "__init__", "__post_init__")
_MOST_OLD = 4

Beside = Callable[[str], Document | None]  # A file, by its path from the notebook's folder.


class Outlook(NamedTuple):
    """`problems` are new since the earlier version. The `note` tells of older faults, or of what cannot be told."""

    problems: list[Problem]
    note: str
    would_run: bool


class _Lack(Enum):
    NOWHERE = auto()
    LATER = auto()
    DELETED = auto()


@dataclass(frozen=True)
class _Fault:
    """`other` is the cell that defines the name too late, or that deletes it. `call` is the one that reads it."""

    name: str
    cell: int
    line: int
    odds: Odds
    lack: _Lack = _Lack.NOWHERE
    other: int = 0
    call: str = ""
    is_hidden: bool = False  # Something above may have bound it unseen.


class _Held(NamedTuple):
    """A definition of that cell, or an instance of it."""

    body: Body
    cell: int
    is_instance: bool = False


@dataclass
class _Run:
    faults: list[_Fault] = field(default_factory=list)
    binders: dict[str, list[int]] = field(default_factory=dict)
    unparsed: list[int] = field(default_factory=list)
    hidden: str = ""


def from_the_top(path: str, old: Document | None, new: Document, beside: Beside = lambda _: None) -> Outlook:
    was, now = _Player(old, beside).run if old else _Run(), _Player(new, beside).run
    known = {(fault.name, fault.lack) for fault in was.faults if fault.odds == Odds.SURE}
    suspected = {(fault.name, fault.lack) for fault in was.faults}
    problems = []
    older: dict[str, str] = {}
    for fault in now.faults:
        is_lost = fault.name in was.binders and (fault.name, fault.lack) not in suspected
        if fault.is_hidden and not is_lost:
            continue
        if (fault.name, fault.lack) not in (known if fault.odds == Odds.SURE else suspected):
            code = quoted(shown_lines(path, new.parts[fault.cell - 1])[fault.line - 1 : fault.line])
            is_sure = not fault.is_hidden and (fault.odds == Odds.SURE or (is_lost and fault.lack == _Lack.NOWHERE))
            problems.append(Problem(path, fault.cell, fault.line, fault.name, _sentence(fault), code, is_sure))
        elif fault.odds == Odds.SURE:
            older.setdefault(fault.name, f"{fault.name} in cell {fault.cell} ({_reason(fault)})")
    python = f"Python {sys.version_info.major}.{sys.version_info.minor}"
    listed = [*(f"cell {cell} does not parse in {python}" for cell in now.unparsed), *older.values()]
    is_doubtful = any(fault.is_hidden for fault in now.faults)
    note = ""
    if listed:
        note = f"As before this turn, {path} would not run from the top: {first_few(listed, _MOST_OLD)}."
    elif is_doubtful:
        note = f"Whether {path} would run from the top depends on the names that {now.hidden} brings."
    return Outlook(problems, note, not now.faults and not now.unparsed)


def _reason(fault: _Fault) -> str:
    if fault.lack == _Lack.NOWHERE:
        return "no cell defines it"
    if fault.lack == _Lack.DELETED:
        return f"cell {fault.other} deletes it first"
    return "defined only later in that cell" if fault.other == fault.cell else f"defined only in cell {fault.other}"


def _sentence(fault: _Fault) -> str:
    """Without a cell's number, since a finding is known again by what it says."""
    if fault.lack == _Lack.NOWHERE:
        return f"No cell above defines {fault.name}."
    subject = f"{fault.call} reads {fault.name}, which" if fault.call else fault.name
    state = "is deleted above" if fault.lack == _Lack.DELETED else "is defined only further down"
    return f"{subject} {state}, so a run from the top stops here."


class _Player:
    def __init__(self, document: Document, beside: Beside) -> None:
        self.run = _Run()
        table = libraries()["kernels"]
        self._given = {*vars(builtins), *table["names"].split(), *table["names_with_spark"].split()}
        self._bound: dict[str, _Held | None] = {}
        self._deleted: dict[str, int] = {}
        self._defined: list[_Held] = []
        self._is_hidden = False
        cells = [(part.cell, part.text) for part in document.parts if part.kind == "code" and part.cell]
        is_lazy = sys.version_info >= (3, 14) or any(_LAZY_ANNOTATIONS.search(text) for _, text in cells)
        played = [(cell, text, events_of(text, is_lazy)) for cell, text in cells]
        self.run.unparsed = [cell for cell, _, events in played if events is None]
        scripts = {cell: _once_mended(text) if events is None else events for cell, text, events in played}
        scripts = {cell: list(_with_files_run(events, beside)) for cell, events in scripts.items()}
        for cell, events in scripts.items():
            for name in dict.fromkeys(event.name for event in events if isinstance(event, Bind)):
                self.run.binders.setdefault(name, []).append(cell)
        for cell, events in scripts.items():
            for event in events:
                self._play(cell, event)
        self._look_in_definitions()
        self.run.faults = list(dict.fromkeys(self.run.faults))

    def _play(self, cell: int, event: Event) -> None:
        match event:
            case Read(name, line, odds) if odds and self._is_missing(name):
                self.run.faults.append(self._fault(name, cell, line, odds))
            case Call(odds=odds) if odds:
                self._enter(cell, event)
            case Bind(name, body, like):
                self._defined += [_Held(body, cell)] if body else []
                self._bound[name] = _Held(body, cell) if body else self._like(like)
                self._deleted.pop(name, None)
            case Delete(name):
                for one in [name] if name else list(self._bound):
                    self._bound.pop(one, None)
                    self._deleted[one] = cell
            case Hidden(how):
                self._is_hidden = True
                self.run.hidden = self.run.hidden or f"`{how}` in cell {cell}"

    def _like(self, like: str) -> _Held | None:
        held = self._bound.get(like.removesuffix("()")) if like else None
        if held and like.endswith("()"):
            return held._replace(is_instance=True) if held.body.methods and not held.is_instance else None
        return held

    def _is_missing(self, name: str) -> bool:
        return name not in self._bound and name not in self._given and not _GIVEN.fullmatch(name)

    def _fault(self, name: str, cell: int, line: int, odds: Odds) -> _Fault:
        fault = _Fault(name, cell, line, odds, is_hidden=self._is_hidden)
        if name not in self.run.binders:
            return fault
        if name in self._deleted:
            return replace(fault, lack=_Lack.DELETED, other=self._deleted[name])
        return replace(fault, lack=_Lack.LATER, other=self.run.binders[name][0])

    def _enter(self, cell: int, call: Call) -> None:
        """A name that no cell binds is blamed where it is written, and one that comes too late at the call."""
        pending = [(call, self._bound.get(call.name) if call.name else None)]
        seen: set[tuple[Body, Odds]] = set()
        for inner, held in pending:
            for body in _bodies(held, inner.method) if held else ():
                odds = min(inner.odds, body.odds)
                if held is None or (body, odds) in seen:
                    continue
                seen.add((body, odds))
                for event in body.events:
                    if isinstance(event, Call) and event.odds:
                        callee = self._bound.get(event.name) if event.name else held
                        pending.append((event._replace(odds=min(odds, event.odds)), callee))
                    elif isinstance(event, Read) and event.odds and self._is_missing(event.name):
                        fault = self._fault(event.name, cell, call.line, min(odds, event.odds))
                        if fault.lack == _Lack.NOWHERE:
                            self.run.faults.append(replace(fault, cell=held.cell, line=event.line))
                        elif fault.odds == Odds.SURE:  # Notebooks often define what a branch needs before they take it.
                            self.run.faults.append(replace(fault, call=f"{call.method or call.name}()"))

    def _look_in_definitions(self) -> None:
        """Whether or not a cell calls them."""
        pending = list(self._defined)
        for held in pending:
            pending += [_Held(method, held.cell) for method in held.body.methods.values()]
            for read in held.body.events:
                if not isinstance(read, Read) or read.name in self.run.binders:
                    continue
                if read.odds and self._is_missing(read.name):
                    self.run.faults.append(self._fault(read.name, held.cell, read.line, Odds.SOME))


def _with_files_run(events: Sequence[Event], beside: Beside) -> Iterator[Event]:
    """`%run` binds what its file does, if that file's text tells all of it."""
    for event in events:
        document = beside(event.file) if isinstance(event, Hidden) and event.file else None
        texts = [part.text for part in document.parts if part.kind == "code"] if document else []
        scripts = [events_of(text, True) for text in texts]
        inner = [each for script in scripts for each in script or ()]
        if not scripts or None in scripts or any(isinstance(each, Hidden) for each in inner):
            yield event
        else:
            yield from (Bind(each.name) for each in inner if isinstance(each, Bind))


def _once_mended(text: str) -> Sequence[Event]:
    """A cell that does not parse may bind any of its words."""
    words = [Bind(word) for word in re.findall(r"\w+", text)]
    return [*words, Hidden("import *")] if "import *" in text else words


def _bodies(held: _Held, method: str) -> Iterator[Body]:
    if not method and not held.body.methods:
        yield held.body
    names = (method,) if method else ("__call__",) if held.is_instance else _CONSTRUCTORS
    yield from (held.body.methods[name] for name in names if name in held.body.methods)
