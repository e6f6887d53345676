"""See which columns running code uses. This shares nothing with Wes, and knows no method's parameters.

A step is one call, subscript or attribute of the project's code. It uses a column if it hands a library the name, and
the library then looks that name up in a frame, or returns a frame that has gained it. So `df.describe()` uses none.
"""

import functools
import re
import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from types import GeneratorType
from typing import Any
from unittest.mock import patch

import pandas as pd
import polars as pl
from polars.lazyframe.group_by import LazyGroupBy

from .instrument import Statement, has_word

_RUNS = 3000  # Of one step in one cell. Later ones are not watched.
_ITEMS = 500  # Of a list or a dictionary that is searched for names.
_HOLDERS = ("obj", "_obj", "data", "_parent", "df", "_df")  # Where a grouping, an indexer or a chart keeps its frame.
_CAPTIONS = ("title", "label", "xlabel", "ylabel")
_SQL = re.compile(r"\s*(select|with)\s.*\bfrom\b", re.IGNORECASE | re.DOTALL)
_ASSIGNMENT = re.compile(r"\s*\w+\s*=")  # As `eval` takes.
_SHORTHAND = re.compile(r"(?:\w+\()?(.*?)\)?(?::[QNOT])?", re.DOTALL)  # Altair's `mean(price):Q`.
_LOOKUPS = ("get_loc", "__contains__", "get_indexer", "get_indexer_for", "_get_indexer_strict")
_OPERATOR = re.compile(r"__r?(add|sub|mul|truediv|floordiv|mod|pow|and|x?or|invert|neg|eq|ne|[lg][te])__")
_FRAMES = (pd.DataFrame, pl.DataFrame, pl.LazyFrame)

Use = tuple[str, Statement]


@dataclass
class _Step:
    number: int
    receiver: Any
    method: str
    is_watched: bool
    names: list[tuple[str, Statement]] = field(default_factory=list)  # Each with the statement that handed it over.
    keywords: set[str] = field(default_factory=set)
    frames: list[Any] = field(default_factory=list)
    columns: set[str] = field(default_factory=set)  # Of those frames, when each was first seen.
    labels: set[str] = field(default_factory=set)  # Names of series and of levels.
    looked_up: set[str] = field(default_factory=set)
    direct: set[str] = field(default_factory=set)  # Strings that are arguments themselves, captions aside.
    captions: set[str] = field(default_factory=set)
    has_generator: bool = False

    def add_frame(self, frame: Any) -> None:
        if not any(frame is known for known in self.frames):
            self.frames.append(frame)
            self.columns.update(_columns(frame))


class Tracer:
    """`uses` gives each use's actions. `undecided` holds what is neither clearly a use nor clearly none."""

    def __init__(self, is_own: Callable[[Any], bool]) -> None:
        self.steps: list[Statement] = []
        self.finished: set[int] = set()
        self.uses: defaultdict[Use, set[str]] = defaultdict(set)
        self.undecided: dict[Use, str] = {}
        self._is_own = is_own
        self._stacks: defaultdict[int, list[_Step]] = defaultdict(list)
        self._runs: Counter[int] = Counter()
        self._literals: dict[int, str] = {}
        self._written_at: dict[int, Statement] = {}
        self._carried: dict[int, tuple[Any, list[Use]]] = {}  # The names inside an object such as `pl.col("a")`.
        self._selected: set[Use] = set()  # Polars does not tell the roots of `pl.col("a", "b")`.
        self._listed: defaultdict[str, dict[int, str]] = defaultdict(dict)  # Names that code took from a frame.
        self._axes: dict[int, Any] = {}  # The identities of pandas' column axes, which a row shares.

    @property
    def _open(self) -> list[_Step]:
        """The steps under way in this thread. Polars calls the project's functions from threads of its own."""
        return self._stacks[threading.get_ident()]

    def start_cell(self) -> None:
        self._stacks.clear()
        self._runs.clear()

    @contextmanager
    def watching_libraries(self) -> Iterator[None]:
        def spy(owner: Any, method: str, note: Callable[[_Step, Any, Any], None]) -> Any:
            original = vars(owner)[method]

            @functools.wraps(original)
            def spying(this: Any, *arguments: Any, **keywords: Any) -> Any:
                if arguments and self._open and self._open[-1].is_watched:
                    note(self._open[-1], this, arguments[0])
                return original(this, *arguments, **keywords)

            return patch.object(owner, method, spying)

        def carrying(original: Any) -> Any:
            def operate(*operands: Any) -> Any:
                result = original(*operands)
                names = [use for each in operands if id(each) in self._carried for use in self._carried[id(each)][1]]
                self._carried[id(result)] = (result, names)
                return result

            return operate

        with ExitStack() as stack:
            for method in filter(_OPERATOR.fullmatch, list(vars(pl.Expr))):
                stack.enter_context(patch.object(pl.Expr, method, carrying(vars(pl.Expr)[method])))
            for index in (pd.Index, pd.MultiIndex):
                for method in vars(index).keys() & _LOOKUPS:
                    stack.enter_context(spy(index, method, _note_lookup))
            stack.enter_context(spy(pd.DataFrame, "__getitem__", _note_frame))
            stack.enter_context(spy(pd.core.computation.scope.Scope, "resolve", _note_variable))
            yield

    # What the rewritten code calls.

    def literal(self, number: int, text: str) -> str:
        """Gives each string in the code an identity of its own, so that it is known wherever it arrives."""
        if number not in self._literals:
            copy = text.swapcase().swapcase()
            self._literals[number] = copy if copy == text else text
            self._written_at[id(self._literals[number])] = self.steps[number]
            self.finished.add(number)
        return self._literals[number]

    def loop(self, number: int, values: Any) -> Any:
        self.finished.add(number)
        self._list(values)
        return values

    def watch(self, number: int, value: Any) -> Any:
        return _Watched(self, number, value)

    def begin(self, number: int, function: Any) -> Any:
        method = getattr(function, "__name__", "") if callable(function) else ""
        receiver = function.__self__ if hasattr(type(function), "__self__") else function
        self.open(number, receiver, str(method), not self._is_own(function))
        return function

    def give(self, number: int, value: Any, keyword: str | None = None) -> Any:
        step = self._current(number)
        if step.is_watched:
            if keyword:
                step.keywords.add(keyword)
                step.names.append((keyword, self.steps[number]))
            self._gather(step, value, is_direct=keyword not in _CAPTIONS)
            if keyword in _CAPTIONS and isinstance(value, str) and value not in step.direct:
                step.captions.add(value)
            step.has_generator |= isinstance(value, GeneratorType)
        return value

    def end(self, number: int, result: Any) -> Any:
        step = self._current(number)
        self._open.pop()
        self.finished.add(number)
        if step.is_watched:
            self._judge(step, result)
        if isinstance(result, pl.Expr) and self._open and self._open[-1].has_generator:
            self._gather(self._open[-1], result, is_direct=False)
        return result

    def open(self, number: int, receiver: Any, method: str, is_library: bool = True) -> None:
        self._runs[number] += 1
        step = _Step(number, receiver, method, is_library and self._runs[number] <= _RUNS)
        if step.is_watched and not isinstance(receiver, str | list | dict | set):
            self._gather(step, receiver, is_direct=False)
        self._open.append(step)

    def _current(self, number: int) -> _Step:
        while self._open[-1].number != number:  # Left open by an exception.
            self._open.pop()
        return self._open[-1]

    def _gather(self, step: _Step, value: Any, is_direct: bool, depth: int = 0) -> None:
        """Finds the names and the frames in a receiver or an argument."""
        if id(value) in self._carried:
            step.names += self._carried[id(value)][1]
            if type(value).__module__.startswith("altair"):
                step.direct.update(name for name, _ in self._carried[id(value)][1])
        if isinstance(value, str):
            step.names.append((value, self.steps[step.number]))
            if is_direct:
                step.direct.add(value)
        elif isinstance(value, _FRAMES):
            step.add_frame(value)
            step.labels.update(_labels(value))
            if isinstance(value, pd.DataFrame):
                self._axes[id(value.columns._id)] = value.columns._id
        elif isinstance(value, pd.Series | pd.Index):
            step.labels.update(_labels(value))
            axis = value.index if isinstance(value, pd.Series) else value
            if id(axis._id) in self._axes:
                step.columns.update(_strings(axis))
        elif isinstance(value, pl.Expr):
            step.looked_up.update(value.meta.root_names())
            step.looked_up.update(name for name, giver in step.names if (name, giver) in self._selected)
        elif type(value).__name__ == "Pandas":  # A row of `itertuples`.
            step.columns.update(value._fields)
            step.looked_up.add(step.method)
        elif isinstance(value, slice):
            self._gather(step, [value.start, value.stop], is_direct, depth)
        elif isinstance(value, list | tuple | set | dict | type({}.keys()) | type({}.values())):
            if depth < 4 and len(value) <= _ITEMS:
                if isinstance(value, dict) and isinstance(step.receiver, _FRAMES):
                    step.looked_up.update(_strings(value))  # pandas asks the mapping, and not its own axis.
                for item in [*value, *value.values()] if isinstance(value, dict) else value:
                    self._gather(step, item, is_direct, depth + 1)
        elif depth < 2:
            for held in _held(value):
                self._gather(step, held, False, depth + 1)

    def _judge(self, step: _Step, result: Any) -> None:
        statement = self.steps[step.number]
        if step.method in ("columns", "keys", "items", "dtypes", "schema") and step.receiver is not result:
            self._list(step.receiver)
        elif step.method in ("list", "sorted", "set", "enumerate", "zip"):
            for frame in step.frames:
                self._list(frame)
        if isinstance(result, LazyGroupBy):
            vars(result)["df"] = step.receiver  # As the eager grouping does.
        if not step.names:
            return
        outcomes = [result] if isinstance(result, _FRAMES) else step.frames[:1] if result is None else []
        after = {name for frame in outcomes for name in _columns(frame)}
        if not (step.frames or step.columns or outcomes or step.labels):
            self._carry(step, result)
        labels = step.labels | _labels(result) | _labels(step.receiver)
        is_opaque = _is_opaque(step)
        for text, giver in step.names:
            is_keyword = text in step.keywords and text not in step.direct
            found = {} if is_keyword else dict.fromkeys(_read(step, text, is_opaque and text in step.direct), "read")
            if is_keyword and is_opaque and text in step.columns:
                found[text] = "read"
            made = after - step.columns
            for name in made if _SQL.match(text) or _ASSIGNMENT.match(text) else made & {text}:
                if has_word(text, name):
                    found[name] = "made"
            if text in after and ((step.method == "assign" and is_keyword) or step.method == "="):
                found[text] = "made"
            if text in found and outcomes and text not in after and step.method in ("rename", "drop", "del", "pop"):
                found[text] = "renamed" if step.method == "rename" else "dropped"
            for name, action in found.items():
                self._record(name, text, giver, action)
                if giver is not statement:
                    self.undecided[name, statement] = "given inside an object"
            if _SQL.match(text):  # Its tables are out of the tracer's sight.
                self.undecided.update({(word, giver): "in SQL" for word in re.findall(r"\w+", text)})
            if not found and not is_keyword and (text in step.columns or text in labels):
                self.undecided[text, giver] = "not looked up" if text in step.columns else "a label, but of no column"

    def _record(self, name: str, text: str, statement: Statement, action: str) -> None:
        written_at = self._written_at.get(id(text))
        if not written_at and text != name:  # A formula that was put together.
            pieces = (each for each in reversed(self._literals.values()) if each != name and each in text)
            written_at = next((self._written_at[id(each)] for each in pieces if has_word(each, name)), None)
        if not statement.spells(name):
            listed = self._listed.get(name, {})
            if id(text) in listed or (listed and not written_at):
                self.undecided[name, statement] = "taken from the frame's own names"
                return
        if written_at:
            self.undecided[name, written_at] = "written here, used elsewhere"
        self.uses[name, statement].add(action)

    def _carry(self, step: _Step, result: Any) -> None:
        if type(result).__module__ != "builtins" and not hasattr(type(result), "__array__"):
            names = [use for use in dict.fromkeys(step.names) if use[0] not in step.captions]
            self._carried[id(result)] = (result, names[:_ITEMS])
            if isinstance(result, pl.Expr) and result.meta.is_column_selection():
                self._selected.update(step.names)

    def _list(self, frame: Any) -> None:
        if isinstance(frame, _FRAMES):
            for name in _columns(frame):
                self._listed[name][id(name)] = name


class _Watched:
    """Stands in for the object before a dot or a bracket, or after `in`."""

    def __init__(self, tracer: Tracer, number: int, value: Any) -> None:
        object.__setattr__(self, "parts", (tracer, number, value))

    def __getattribute__(self, name: str) -> Any:
        value = object.__getattribute__(self, "parts")[2]
        is_column = not hasattr(type(value), name) or type(value).__name__ == "Pandas"
        return _run(self, name, name if is_column else None, lambda value: getattr(value, name))

    def __setattr__(self, name: str, new: Any) -> None:
        _run(self, "=", new if name in ("columns", "name", "names") else name, lambda value: setattr(value, name, new))

    def __delattr__(self, name: str) -> None:
        _run(self, "del", name, lambda value: delattr(value, name))

    def __getitem__(self, key: Any) -> Any:
        return _run(self, "[]", key, lambda value: value[key])

    def __setitem__(self, key: Any, new: Any) -> None:
        _run(self, "=", key, lambda value: value.__setitem__(key, new))

    def __delitem__(self, key: Any) -> None:
        _run(self, "del", key, lambda value: value.__delitem__(key))

    def __contains__(self, key: Any) -> Any:
        return _run(self, "in", key, lambda value: key in value)


def _run(watched: _Watched, method: str, key: Any, act: Callable[[Any], Any]) -> Any:
    tracer, number, value = object.__getattribute__(watched, "parts")
    tracer.open(number, value, method)
    tracer.give(number, key)
    return tracer.end(number, act(value))


def _read(step: _Step, text: str, is_taken_on_trust: bool) -> set[str]:
    """The columns that `text` names, whole or within a formula or a query, and that were looked up."""
    if text in step.columns:
        return {text} if is_taken_on_trust or text in step.looked_up else set()
    if is_taken_on_trust and (shorthand := _SHORTHAND.fullmatch(text)) and shorthand[1] in step.columns:
        return {shorthand[1]}
    looked_up = step.looked_up | set(re.findall("`(.+?)`", text))
    without_variables = re.sub(r"@\w+", "", text)
    return {name for name in looked_up & step.columns if has_word(without_variables, name)}


def _is_opaque(step: _Step) -> bool:
    """Polars looks names up in Rust, and Altair in the browser, so there it is enough that the frame has the name."""
    is_polars = any(not isinstance(frame, pd.DataFrame) for frame in step.frames)
    return is_polars or type(step.receiver).__module__.startswith("altair")


def _note_lookup(step: _Step, index: Any, key: Any) -> None:
    is_several = isinstance(key, list | tuple | pd.Index) or getattr(key, "ndim", 0) == 1
    if not is_several or len(key) <= _ITEMS:
        step.looked_up.update(_strings(key if is_several else [key]))


def _note_frame(step: _Step, frame: Any, key: Any) -> None:
    """A library may have been given its frame earlier."""
    if step.names and not step.frames:
        step.add_frame(frame)


def _note_variable(step: _Step, scope: Any, name: str) -> None:
    step.looked_up.add(name)


def _held(value: Any) -> list[Any]:
    attributes = getattr(value, "__dict__", None) if not isinstance(value, type) else None
    held = [attributes.get(name) for name in _HOLDERS] if isinstance(attributes, dict) else []
    if isinstance(value, pd.core.indexing.NDFrameIndexerBase):
        held.append(value.obj)
    return [each for each in held if isinstance(each, (*_FRAMES, pd.Series))]


def _columns(frame: Any) -> list[str]:
    if isinstance(frame, pl.LazyFrame):
        with suppress(pl.exceptions.PolarsError):
            return frame.collect_schema().names()
        return []
    return _strings(frame.columns)


def _labels(value: Any) -> set[str]:
    if isinstance(value, pd.DataFrame):
        return set(_strings([*value.index.names, *value.columns.names]))
    if isinstance(value, pl.DataFrame):
        return set(re.findall(r"'([^']+)': ", str(value.dtypes)))  # The fields of structs.
    if isinstance(value, pd.Series):
        return set(_strings([value.name, *value.index.names, *(value.index if len(value) <= _ITEMS else ())]))
    return set(_strings([value.name])) if isinstance(value, pd.Index | pl.Series) else set()


def _strings(labels: Any) -> list[str]:
    """With the parts of a label that has several levels."""
    parts = (part for label in labels for part in (label if isinstance(label, tuple) else [label]))
    return [part for part in parts if isinstance(part, str) and part]
