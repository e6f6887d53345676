"""What an expression may hold, as far as columns and files depend on it."""

import ast
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self

from jupyter_wes.graph.data.code import At, Unit
from jupyter_wes.graph.data.model import Origin, Site

HOLE = "\0"  # In a string, a stretch that is computed from something unknown.
MOST_ITEMS = 1000
_MOST_CHARACTERS = 20_000
Origins = frozenset[Origin]


class Value:
    """Its own instances are known to be no frame, and are not followed."""


OTHER = Value()
RECORDS = Value()  # Parsed JSON or the like, whose keys are in the data.


@dataclass(frozen=True)
class Constant(Value):
    value: object  # A number, a truth value or None.


NONE = Constant(None)


class Piece(NamedTuple):
    """`length` characters of a string from `start`, which are those of `literal` from `offset`."""

    start: int
    length: int
    at: At
    literal: str
    offset: int


@dataclass(frozen=True)
class Text(Value):
    """A string. `owner` is the frame from whose own labels it was taken, so that it follows any rename."""

    value: str
    pieces: tuple[Piece, ...] = ()
    owner: "Frame | None" = None
    may_lack: bool = False  # It was kept only if some frame has such a column.

    @classmethod
    def written(cls, value: str, at: At) -> "Text":
        return cls(value, (Piece(0, len(value), at, value, 0),))

    @property
    def is_known(self) -> bool:
        return HOLE not in self.value

    @cached_property
    def spelled(self) -> Site | None:
        if len(self.pieces) != 1 or (piece := self.pieces[0]).length != len(self.value):
            return None
        return piece.at.spelling(piece.literal, piece.offset, piece.offset + piece.length)

    def cut(self, start: int, end: int) -> "Text":
        pieces = []
        for piece in self.pieces:
            first, last = max(start, piece.start), min(end, piece.start + piece.length)
            if first < last:
                offset = piece.offset + first - piece.start
                pieces.append(piece._replace(start=first - start, length=last - first, offset=offset))
        return Text(self.value[start:end], tuple(pieces))

    def could_be(self, name: str) -> bool:
        first, *others = self.value.split(HOLE)
        # Atomic groups, so that many holes take no exponential time.
        middle = "".join(f"(?>.*?{re.escape(part)})" for part in others[:-1])
        last = f".*{re.escape(others[-1])}" if others else ""
        return re.fullmatch(re.escape(first) + middle + last, name, re.DOTALL) is not None


SOME_TEXT = Text(HOLE)


@dataclass(frozen=True)
class Choice(Value):
    """Any one of them."""

    options: tuple[Value, ...]


@dataclass(eq=False)
class Items(Value):
    """A list, tuple or set. One that is not exact may lack some of these, and have others."""

    values: list[Value]
    is_exact: bool = True
    owner: "Frame | None" = None  # The frame whose labels these are.


@dataclass(eq=False)
class Pairs(Value):
    """A dict, by its keys' own values."""

    entries: dict[object, tuple[Value, Value]]
    is_exact: bool = True
    is_filled_on_use: bool = False

    def put(self, key: Value, value: Value) -> None:
        is_known = isinstance(key, Constant) or (isinstance(key, Text) and key.is_known)
        self.is_exact &= is_known and len(self.entries) < MOST_ITEMS
        if len(self.entries) < MOST_ITEMS:
            self.entries[key.value if is_known and isinstance(key, Text | Constant) else object()] = (key, value)


@dataclass(eq=False)
class Evidence:
    """Whether something has shown a value, and those made from it, to be frames. It may come after their uses."""

    is_frame: bool = True


@dataclass(eq=False)
class Frame(Value):
    """A frame, or what is made of one and still knows its columns: `kind` names its rows in the table.

    `rest` says where columns that are not listed come from: one of these groups, and every origin in it.
    `patterns` are columns with computed names. `gone` were dropped or renamed. `index` are among `columns`.
    `row_labels` are known where they are names, as in a matrix of correlations. `levels` are the labels below a column.
    """

    columns: dict[str, Origins] = field(default_factory=dict)
    rest: tuple[Origins, ...] = ()
    is_open: bool = False
    patterns: dict[str, Origins] = field(default_factory=dict)
    gone: dict[str, Origins] = field(default_factory=dict)
    index: tuple[str, ...] = ()
    keys: tuple[str, ...] = ()  # What it is grouped by.
    row_labels: "Items | None" = None
    levels: dict[str, list[Value]] = field(default_factory=dict)
    tables: dict[str, Value] = field(default_factory=dict)  # Of an engine for SQL.
    kind: str = "frame"
    library: str = ""
    evidence: Evidence = field(default_factory=Evidence)

    @property
    def is_closed(self) -> bool:
        return not (self.is_open or self.rest or self.patterns)

    @property
    def labels(self) -> list[str]:
        return [name for name in self.columns if name not in self.index]

    def copy(self, kind: str | None = None) -> Self:
        return replace(
            self, columns=dict(self.columns), patterns=dict(self.patterns), gone=dict(self.gone), kind=kind or self.kind
        )

    def only(self, columns: dict[str, Origins], kind: str | None = None) -> Self:
        """With these, and its index or its groups' keys."""
        always = self.keys if self.kind == "group" else self.index
        kept = {name: self.columns[name] for name in always if name in self.columns} | columns
        return replace(
            self, columns=kept, rest=(), is_open=False, patterns={}, gone={}, levels={}, kind=kind or self.kind
        )

    def remove(self, name: str, origins: Origins) -> None:
        self.columns.pop(name, None)
        self.gone[name] = origins


@dataclass(eq=False)
class Unknown(Value):
    """It may turn out to be a frame. `made` is the call that gave it, and `like` a frame which that call was given.

    `parent` is what it was taken from by a name in brackets. `fitted` is the frame that it has learnt from.
    """

    made: At | None = None
    like: Frame | None = None
    parent: "Unknown | None" = None
    frame: Frame | None = None
    fitted: Frame | None = None
    attributes: dict[str, Value] = field(default_factory=dict)

    def as_frame(self, is_sure: bool = False) -> Frame:
        if self.frame is None:
            if self.like:
                self.frame = self.like.copy("frame")
                self.frame.gone.clear()
            else:
                self.frame = Frame(rest=(frozenset({Origin(self.made.site, True)}),) if self.made else ())
            self.frame.is_open = True
            self.frame.evidence = Evidence(False)
        self.frame.evidence.is_frame |= is_sure
        return self.frame


@dataclass(frozen=True)
class Outside(Value):
    """A library, or something of it, by its dotted name."""

    name: str


class Named(NamedTuple):
    text: Text
    at: At


@dataclass(frozen=True)
class Expression(Value):
    """Names of columns that wait for a frame, as in `pl.col("a").alias("b")`. `results` are the columns it gives."""

    reads: tuple[Named, ...] = ()
    results: tuple[Named, ...] = ()
    is_renamed: bool = False
    is_exact: bool = True  # Whether `results` are all of them.
    steps: tuple[Value, ...] = ()  # The project's own transformers, which will be given the frame.


@dataclass(eq=False)
class Scope(Value):
    """The variables of a module, a class or a call. `journal` holds what the current branch has replaced."""

    unit: Unit
    symbol: str
    parent: "Scope | None" = None
    names: dict[str, Value] = field(default_factory=dict)
    outer_names: set[str] = field(default_factory=set)
    stars: list[Value] = field(default_factory=list)
    journal: dict[str, Value | None] | None = None
    function: "Function | None" = None
    returned: list[Value] = field(default_factory=list)

    def at(self, node: ast.expr | ast.stmt | ast.keyword | ast.arg) -> At:
        return At(self.unit, node, self.symbol)

    def lookup(self, name: str) -> Value | None:
        return self.names.get(name) or (self.parent.lookup(name) if self.parent else None)

    def bind(self, name: str, value: Value) -> None:
        if name in self.outer_names and self.parent:
            holder = self.parent
            while name not in holder.names and holder.parent:
                holder = holder.parent
            holder.bind(name, value)
            return
        if self.journal is not None:
            self.journal.setdefault(name, self.names.get(name))
        self.names[name] = value


@dataclass(frozen=True)
class Imported(Value):
    """What the file `importer` means by a module, or by a name in it. It is looked up when it is first used."""

    importer: str
    module: str
    name: str | None = None


@dataclass(frozen=True)
class Module(Value):
    """One of the project's. A folder without `__init__.py` has no path."""

    path: str | None
    imported: Imported


@dataclass(eq=False)
class Class(Value):
    scope: Scope
    bases: list["Class"]
    fields: list[str]

    def member(self, name: str, is_inherited: bool = False) -> Value | None:
        pending = list(self.bases) if is_inherited else [self]
        for cls in pending:
            if name in cls.scope.names:
                return cls.scope.names[name]
            pending += (base for base in cls.bases if base not in pending)
        return None


@dataclass(eq=False)
class Instance(Value):
    cls: Class
    attributes: dict[str, Value] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Function(Value):
    """`given` are arguments that it already has, such as `self`."""

    node: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
    unit: Unit
    symbol: str
    closure: Scope
    defaults: dict[str, Value]
    decorators: frozenset[str] = frozenset()
    owner: Class | None = None
    given: tuple[Value, ...] = ()


class Argument(NamedTuple):
    value: Value
    at: At
    key: Text | None = None


@dataclass
class Call:
    """`name` is a method's own, or dotted from its library. `is_exact` is false if unknown arguments are spread."""

    name: str
    receiver: Value | None
    positional: list[Argument]
    keywords: dict[str, Argument]
    at: At
    is_exact: bool = True
    scope: Scope | None = None

    @property
    def site(self) -> Site:
        return self.at.site

    @property
    def arguments(self) -> list[Argument]:
        return [*self.positional, *self.keywords.values()]

    def all_given(self, parameters: str) -> list[Argument]:
        """`parameters` are positions and keywords. `*` is every position, `1*` those from 1, and `**` every keyword."""
        found: list[Argument] = []
        for word in parameters.split():
            if word == "**":
                found += self.keywords.values()
            elif word.endswith("*"):
                found += self.positional[int(word[:-1] or 0) :]
            elif word.isdigit():
                found += self.positional[int(word) : int(word) + 1]
            elif word in self.keywords:
                found.append(self.keywords[word])
        return found

    def given(self, parameters: str) -> Value | None:
        return next((argument.value for argument in self.all_given(parameters)), None)


def options(value: Value | None) -> tuple[Value, ...]:
    return value.options if isinstance(value, Choice) else () if value is None else (value,)


def texts(value: Value | None) -> list[Text]:
    """The strings that it may be."""
    return [option for option in options(value) if isinstance(option, Text)]


def leaves(value: Value | None, depth: int = 3) -> Iterator[Value]:
    """The value itself, or what is in it: a list's items and a dict's keys."""
    for option in options(value):
        if not isinstance(option, Items | Pairs):
            yield option
        elif depth:
            for inner in elements(option).values:
                yield from leaves(inner, depth - 1)


def strings(arguments: Iterable[Argument]) -> Iterator[Named]:
    return (Named(leaf, at) for value, at, _ in arguments for leaf in leaves(value) if isinstance(leaf, Text))


def is_listed(value: Value | None) -> bool:
    """Whether its leaves are just the names that it holds."""
    if isinstance(value, Items | Pairs):
        return value.is_exact and all(isinstance(one, Text) and one.is_known for one in elements(value).values)
    return isinstance(value, Text) and value.is_known


def frame_of(value: Value | None) -> Frame | None:
    if isinstance(value, Unknown):
        return value.frame if value.frame and value.frame.evidence.is_frame else None
    return value if isinstance(value, Frame) else None


def labels_of(frame: Frame) -> Items:
    names = frame.labels if frame.is_closed else [*frame.labels, HOLE]
    labels: list[Value] = [Text(name, owner=frame) for name in names]
    if frame.levels:
        below = (frame.levels.get(name, [Text("")]) for name in frame.labels)
        labels = [Items([top, one]) for top, ones in zip(labels, below, strict=False) for one in ones]
    return Items(labels, frame.is_closed, frame)


def elements(value: Value | None) -> Items:
    """What a loop over it yields."""
    if isinstance(value, Items):
        return value
    if isinstance(value, Pairs):
        return Items([key for key, _ in value.entries.values()], value.is_exact)
    if isinstance(value, Choice):
        return Items([one for option in value.options for one in elements(option).values][:MOST_ITEMS], False)
    if frame := frame_of(value):
        if frame.kind == "group":
            return Items([Items([OTHER, replace(frame.copy("frame"), index=())])], False)
        return labels_of(frame) if frame.kind == "frame" else Items([OTHER], False)
    if isinstance(value, Unknown):
        return Items([Unknown(value.made, value.like)], False)
    return Items([RECORDS if value is RECORDS else OTHER], False)


def chosen(value: Value) -> Value:
    """What a widget that offers it may give."""
    return either(leaves(value)) if isinstance(value, Items) else value


def concatenated(parts: Iterable[Text]) -> Text:
    value = ""
    pieces: list[Piece] = []
    for part in parts:
        pieces += (piece._replace(start=piece.start + len(value)) for piece in part.pieces if piece.length)
        value += part.value
        if len(value) > _MOST_CHARACTERS:
            return SOME_TEXT
    return Text(value, tuple(pieces))


def either(values: Iterable[Value]) -> Value:
    """One value for all of them. A frame outweighs what is unknown, or None."""
    distinct = list({id(one): one for value in values for one in options(value)}.values())
    if len(distinct) <= 1:
        return distinct[0] if distinct else Unknown()
    if frames := [frame for one in distinct if (frame := frame_of(one))]:
        whole = [frame for frame in frames if frame.kind == "frame"] or frames
        return whole[0] if len(whole) == 1 else stacked(whole)
    followed = [one for one in distinct if one is not OTHER and not isinstance(one, Constant)]
    if not followed:
        return distinct[0] if all(one == distinct[0] for one in distinct) else OTHER
    if all(isinstance(one, Unknown) for one in followed):
        return followed[0]
    if not any(isinstance(one, Text | Items) for one in followed):
        known = [one for one in followed if not isinstance(one, Unknown)]
        if len(known) == 1 or isinstance(known[0], Instance | Imported | Outside | Module):
            return known[0]
    return Choice(tuple(distinct[:MOST_ITEMS]))


def stacked(frames: list[Frame]) -> Frame:
    """A frame whose columns come from all of these."""
    result = frames[0].copy()
    for frame in frames[1:]:
        for name, origins in frame.columns.items():
            own = result.columns.setdefault(name, origins)
            if own is not origins:
                result.columns[name] = own | origins
        result.patterns |= frame.patterns
        result.gone = {name: origins for name, origins in result.gone.items() if name in frame.gone}
        result.is_open |= frame.is_open
        if frame.rest != result.rest:
            result.rest = (frozenset[Origin]().union(*result.rest, *frame.rest),)
    return result


def beside(frames: list[Frame]) -> Frame:
    """A column that is not listed comes from any one of them."""
    result = stacked(frames)
    result.rest = tuple(dict.fromkeys(group for frame in frames for group in frame.rest))
    result.gone = {
        name: origins
        for frame in frames
        for name, origins in frame.gone.items()
        if name not in result.columns and all(name in other.gone or other.is_closed for other in frames)
    }
    return result
