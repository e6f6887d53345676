"""Plays a notebook from the top, to find the cell that each read of a variable rests on.

A read leads to the cell that bound the name, and to the latest that changed its objects. Each change leads to the one
before, so the edges grow only as the notebook does. A function's reads lead to what the names held at its own cell.
Where they hold something else by the time of a call, the calling cell gets the edge.
"""

import builtins
import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from posixpath import basename
from typing import Any, NamedTuple

from jupyter_wes.graph.model import Confidence, weakest
from jupyter_wes.graph.resolve.changes import KEY_MASK, Mention, file_of
from jupyter_wes.graph.resolve.effects import Functions, Module, Player
from jupyter_wes.graph.resolve.inference import Types
from jupyter_wes.graph.resolve.objects import Held, Object, any_of
from jupyter_wes.graph.resolve.reach import Reach
from jupyter_wes.syntax.facts import Definition, Expr, Use
from jupyter_wes.syntax.steps import Step, Thing

_LATEST = 3  # Of a name's changes, and of the cells that may have bound it.
_FEW_CALLS = 16


class Origin(NamedTuple):
    """A cell that `defines`, `imports`, `changes`, `deletes`, `stores` or `writes` what is named.

    `node` is its variable of that name, or else the cell itself.
    """

    order: int
    cell: int
    node: int
    verb: str
    name: str
    confidence: Confidence = "exact"
    variable: int | None = None  # Where `node` is a cell whose results it hands on: a symbol to name them by.


@dataclass
class Notes:
    """The names that a cell touches, beside those that `functions` marks in `Reach`."""

    binds: set[str] = field(default_factory=set)
    changed_objects: set[Object] = field(default_factory=set)
    deletes: set[str] = field(default_factory=set)
    reads: set[str] = field(default_factory=set)
    functions: int = 0
    end: int = 0  # The order of its last step.


class CellFlow(Player):
    """`sources` has, for each cell and definition, its lines that rest on another cell. `reach` has what they call."""

    def __init__(self, types: Types, file: int, reached: Callable[[int, Use], list[int]]) -> None:
        super().__init__(Functions(types, file), file)
        self._program = types.program
        self._facts = self._program.with_steps(file)
        self.sources: defaultdict[int, dict[tuple[int, Origin], None]] = defaultdict(dict)
        self.lines: defaultdict[tuple[int, str], dict[int, None]] = defaultdict(dict)  # Where a cell touches a name.
        self.notes: dict[int, Notes] = {}
        self._names_of: defaultdict[Object, dict[str, None]] = defaultdict(dict)
        self._history: defaultdict[str, list[tuple[int, Held]]] = defaultdict(list)
        definitions = sorted(self._facts.definitions.values(), key=_place)
        self._cells = [d for d in definitions if d.kind == "cell"]
        self._variables = {(file | d.parent, d.name): file | d.key for d in definitions if d.kind == "variable"}
        self.reach = Reach(self.functions, [file | d.key for d in self._cells], reached)
        self._order = count()
        self._bound: dict[str, list[Origin]] = {}
        self._bound_at: dict[str, int] = {}
        self._skipped_bindings: list[dict[str, list[Origin]]] = []
        self._changes: dict[Object, list[Origin]] = {}
        self._stars: dict[Expr, Origin] = {}
        self._written: dict[str, Origin] = {}
        self._restores_all: Origin | None = None
        # For the names that functions read.
        self._readers: defaultdict[str, list[tuple[int, int]]] = defaultdict(list)
        self._waiting: defaultdict[str, list[tuple[int, int]]] = defaultdict(list)
        self._watched: defaultdict[Object, int] = defaultdict(int, self.reach.watched)
        self._calls_since: dict[str, tuple[int, int]] = {}
        self._moved = self.reach.states
        self._cell = self._src = self._line = 0
        inside = defaultdict(list)
        places = list(map(_place, self._cells))
        for d in definitions:
            if d.kind != "cell" and d.key in self._facts.steps:
                inside[bisect_right(places, _place(d)) - 1].append(file | d.key)
        indexes = {cell.key: index for index, cell in enumerate(self._cells)}
        for key in self._facts.definitions:  # In the order in which the cells run, which in marimo is not the file's.
            if key in indexes:
                self._play_cell(file | key, inside[indexes[key]])

    def _play_cell(self, cell: int, functions: list[int]) -> None:
        self._cell = cell
        self.notes[cell] = Notes()
        uses = self._facts.uses.get(cell & KEY_MASK, [])
        done = 0
        for step in self.functions.steps(cell):
            for index in range(done, step[3]):
                self._use(uses[index], self.reach.by_use[cell][index])
            done = step[3]
            self._src, self._line = self.file | step[1], step[2]
            with suppress(RecursionError):  # A chain of hundreds of calls. The rest still counts.
                self.play(step)
        self.notes[cell].end = next(self._order)
        names = set(self.notes[cell].binds)
        for function in functions:
            for kind, key, line, _, *details in self.functions.steps(function):
                if kind == "read":
                    self._waiting[details[0]].append((self.file | key, line))
                    names.add(details[0])
        for name in sorted(names.intersection(self._waiting)):
            if self._origins(name) or name in self._bound:
                self._settle(name, readers := self._waiting.pop(name))
                self._readers[name] += readers

    def play(self, step: Step) -> None:
        match step[0], *step[4:]:
            case "read", name:
                self._read(name)
            case "bind", name, thing, is_variable, is_sure if not name.startswith("."):
                verb = "imports" if thing and thing[0] == "imported" else "defines"
                self._bind(name, self.value(thing), verb if is_variable else "", is_sure)
            case "delete", name if not name.startswith("."):
                self._bind(name, Held(), "deletes")
            case "star", module:
                self._stars.pop(module, None)
                self._stars[module] = self._origin("imports", "")
            case "run", module:
                for one in self.functions.imported(self.file, module).own:
                    if isinstance(one.root, Module):
                        self._link(Origin(0, one.root.file, one.root.file, "runs", "", "exact", one.root.file))
            case "write", path:
                self._written[basename(path).removesuffix(".py")] = self._origin("writes", path)
            case "restore", "":
                self._restores_all = self._origin("defines", "")
            case "restore", name:
                self._restore(name)
            case ("enter",):
                self._skipped_bindings.append({})
                super().play(step)
            case ("leave",):
                super().play(step)
                self._leave_branch()
            case _:
                super().play(step)

    # Names and objects.

    def named(self, name: str) -> Held:
        """A name that no cell above has bound still holds one object, which the kernel has from somewhere."""
        if name.startswith("."):
            return Held()
        self._hold(name, Held())
        return self.held[name]

    def _hold(self, name: str, value: Held) -> None:
        self.hold(name, value)
        self._remember(name)

    def keep(self, thing: Thing, field: str, content: Held) -> None:
        super().keep(thing, field, content)
        if name := _root(thing):
            self._remember(name)

    def _remember(self, name: str) -> None:
        value = self.value(("name", name))
        self._history[name].append((next(self._order), value))
        for one in value.seen:
            self._names_of[one][name] = None

    def names_holding(self, one: Object, order: int) -> Iterator[str]:
        """The names through which an object showed at that time."""
        for name in self._names_of.get(one, ()):
            index = bisect_right(self._history[name], order, key=lambda entry: entry[0])
            if index and one in self._history[name][index - 1][1].seen:
                yield name

    def is_variable(self, name: str) -> bool:
        return name in self._bound or not (name.startswith("<") or hasattr(builtins, name))

    def _origin(self, verb: str, name: str, confidence: Confidence = "exact") -> Origin:
        cell = self._cell
        line = self._line + self._facts.definitions[self._src & KEY_MASK].line
        self.lines[cell, name][line] = None
        node = self._variables.get((cell, name), cell)
        named = (origin.node for origin in self._bound.get(name, ())[:1] if origin.node != origin.cell)
        variable = next(named, cell) if node == cell and verb != "imports" else None
        return Origin(next(self._order), cell, node, verb, name, confidence, variable)

    def _bind(self, name: str, value: Held, verb: str, is_sure: bool = True, origin: Origin | None = None) -> None:
        """Without a verb it is a function or a class, to which its calls lead."""
        origins = [origin or self._origin(verb, name)] if verb else []
        if not is_sure:
            self._bound.setdefault(name, []).extend(origins)
            value = any_of([self.held.get(name, Held()), value])
        else:
            if self._skipped_bindings:
                self._skipped_bindings[-1].setdefault(name, self._bound.get(name, []))
            self._bound[name] = origins
        self._bound_at[name] = next(self._order)
        self._hold(name, value)
        notes = self.notes[origin.cell if origin else self._cell]
        (notes.deletes if verb == "deletes" else notes.binds).add(name)
        if name in self._readers:
            self._moved |= self.reach.bit(name)

    def _leave_branch(self) -> None:
        for name, before in self._skipped_bindings.pop().items():
            self._remember(name)
            if self._skipped_bindings:
                self._skipped_bindings[-1].setdefault(name, before)
            if before is not self._bound[name]:
                before += self._bound[name]
            self._bound[name] = before

    def change(self, objects: Iterable[Object], thing: Thing, confidence: Confidence) -> None:
        objects = list(objects)
        name = _root(thing) or next((one for each in reversed(objects) for one in self._names_of.get(each, ())), "")
        origin = self._origin("changes", name, confidence)
        for one in objects:
            earlier = self._changes.get(one, [])
            if earlier and earlier[-1].cell == origin.cell:
                # A cell stands by its first change, unless that is only a guess.
                if earlier[-1].confidence == "guess":
                    earlier[-1] = origin
                continue
            for last in earlier[-1:]:
                self._link(last)
            self._changes[one] = [*earlier[1 - _LATEST :], origin]
            self._moved |= self._watched.get(one, 0)
        self.notes[self._cell].changed_objects.update(objects)

    # Reads.

    def _read(self, name: str) -> None:
        origins = self._origins(name)
        notes = self.notes[self._cell]
        if name not in notes.binds or any(origin.cell != self._cell for origin in self._bound[name]):
            notes.reads.add(name)
        for origin in origins:
            self._link(origin)

    def _origins(self, name: str) -> list[Origin]:
        if self._stars or self._restores_all:
            self._bind_from_elsewhere(name)
        bound = self._bound.get(name, [])
        if len(bound) > _LATEST + 1:  # The latest stands for those in the middle.
            for origin in bound[1:-_LATEST]:
                self._link(origin, (bound[-1].cell, 0))
            del bound[1:-_LATEST]
        changes = self._latest_changes(self.held[name].seen) if name in self.held else []
        cells = {origin.cell for origin in bound}
        changes = [origin for origin in changes if origin.cell not in cells or origin.name not in (name, "")]
        return [*bound, *(o if o.name == name else _at_most(o, "inferred") for o in changes)]

    def _latest_changes(self, objects: Iterable[Object]) -> list[Origin]:
        lists = [self._changes[one] for one in objects if one in self._changes]
        latest = sorted({origin for origins in lists for origin in origins})[-_LATEST:]
        return sorted({*latest, *(origins[-1] for origins in lists)})

    def _link(self, origin: Origin, place: tuple[int, int] | None = None) -> None:
        src, line = place or (self._src, self._line)
        if origin.cell != src:
            self.sources[src][line, origin] = None

    def _bind_from_elsewhere(self, name: str) -> None:
        """`%run`, `import *` and `%store -r` do not say which names they bring."""
        for module, origin in reversed(self._stars.items()):
            if origin.order < self._bound_at.get(name, -1):
                return
            values = self.functions.names.resolve(self.file, ("attr", module, name)) or ()
            if any(value[0] not in ("outside", "unknown") for value in values):
                value = self.functions.imported(self.file, ("attr", module, name))
                self._bind(name, value, "imports", origin=origin._replace(name=name))
                return
        if (restore := self._restores_all) and name not in self._bound and self._restore(name, (restore.cell, 0)):
            self._bind(name, Held(), "defines", origin=restore._replace(name=name))

    def _restore(self, name: str, place: tuple[int, int] | None = None) -> bool:
        files = self._program.mentioning(Mention.STORED + name)
        cells = [file | self._program.header(file).settings["stored"][name] for file in files]
        cells = [cell for cell in cells if cell in self.notes] or [c for c in cells if file_of(c) != self.file]
        for cell in cells:
            variable = self._variables.get((self._cell, name), cell)
            self._link(Origin(0, cell, cell, "stores", name, "guess" if cells[1:] else "inferred", variable), place)
        return bool(cells)

    # Through functions.

    def _use(self, use: Use, functions: list[int]) -> None:
        self._src, self._line = self._cell, use[1]
        if use[0] == "import" and self._written:
            for word in _last_words(use[2]):
                if word in self._written:
                    self._link(self._written[word])
        marks = self.reach.marks(functions)
        self.notes[self._cell].functions |= marks
        for subject in self.reach.reads(marks & self._moved):
            if isinstance(subject, str):
                self._read_at_call(subject)
            else:
                for origin in self._latest_changes([subject]):
                    self._link(_at_most(origin, "inferred"))
        for subject, part, confidence in self.reach.writes(marks):
            if not isinstance(subject, str):
                self.change([subject, Object(subject.root)], None, confidence)
            elif part is None:
                self._bind(subject, Held(), "defines", is_sure=False)
            elif not self._is_library(subject):  # Else each cell that plots would rest on the last that set a style.
                thing = ("part", ("name", subject), part) if part else ("name", subject)
                self.change(self.value(thing).changed, thing, confidence)

    def _is_library(self, name: str) -> bool:
        is_ours = any(isinstance(one.root, Module) for one in self.value(("name", name)).own)
        return not is_ours and any(origin.verb == "imports" for origin in self._bound.get(name, ())[-1:])

    def _read_at_call(self, name: str) -> None:
        origins = self._origins(name)
        for origin in origins:
            self._link(origin)
        # Once the calls have cost more edges than the functions would, the functions take them.
        state = max((origin.order for origin in origins), default=0)
        last, calls = self._calls_since.get(name, (state, 0))
        self._calls_since[name] = (state, calls + 1 if last == state else 1)
        if name in self._readers and not name.startswith("<") and calls > len(self._readers[name]) + _FEW_CALLS:
            self._settle(name, self._readers[name])
            self._moved &= ~self.reach.bit(name)

    def _settle(self, name: str, readers: list[tuple[int, int]]) -> None:
        """Leads these reads in functions to what the name holds now, and watches for a change of that."""
        for origin in self._origins(name):
            for reader in readers:
                self._link(origin, reader)
        for one in self.value(("name", name)).seen:
            self._watched[one] |= self.reach.bit(name)

    def edges(self) -> Iterator[tuple[Any, ...]]:
        for src, sources in self.sources.items():
            for line, origin in sources:
                yield ("USES", src, line, origin.node, origin.confidence, origin.variable)


def _place(definition: Definition) -> tuple[int, int]:
    return definition.cell or 0, definition.start_line


def _root(thing: Thing) -> str:
    """The notebook's name that a thing is, or is part of."""
    while thing and thing[0] == "part":
        thing = thing[1]
    return thing[1] if thing and thing[0] == "name" and not thing[1].startswith(".") else ""


def _at_most(origin: Origin, confidence: Confidence) -> Origin:
    return origin._replace(confidence=weakest(origin.confidence, confidence))


def _last_words(imported: Expr) -> list[str]:
    """What the file behind an import may be called."""
    if imported and imported[0] == "attr":
        return [imported[2], *_last_words(imported[1])]
    return re.split(r"[./]", imported[1].removesuffix(".py"))[-1:] if imported and imported[0] == "import" else []
