"""Finds the table's row for a call of a library, and notes the columns that its arguments name."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from jupyter_wes.graph.data import combining, loading, plain, reshaping, table
from jupyter_wes.graph.data.code import At
from jupyter_wes.graph.data.embedded import LANGUAGES
from jupyter_wes.graph.data.files import Opened
from jupyter_wes.graph.data.frames import with_computed
from jupyter_wes.graph.data.model import Origin
from jupyter_wes.graph.data.step import Step
from jupyter_wes.graph.data.table import Row
from jupyter_wes.graph.data.values import (
    HOLE,
    NONE,
    OTHER,
    Argument,
    Call,
    Evidence,
    Expression,
    Frame,
    Function,
    Instance,
    Items,
    Named,
    Outside,
    Pairs,
    Scope,
    Text,
    Unknown,
    Value,
    concatenated,
    elements,
    frame_of,
    is_listed,
    labels_of,
    leaves,
    strings,
)

if TYPE_CHECKING:
    from jupyter_wes.graph.data.run import Run


_WAYS = vars(loading) | vars(reshaping) | vars(combining)
_VALUE_IN_QUERY = re.compile(r"""(["'])(.*?)\1|@(\w+)""")


class Operations:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._uses = run.uses
        self._libraries: dict[str, str] = {}

    def starred(self, module: Outside, name: str) -> Outside | None:
        dotted = f"{module.name}.{name}"
        return Outside(dotted) if name in table.functions(dotted) else None

    def attribute(self, holder: Outside, name: str, at: At) -> Value:
        if holder.name not in table.words("naming_by_attribute"):
            return Outside(f"{holder.name}.{name}")
        return self.call(Call(holder.name, None, [Argument(Text.written(name, at), at)], {}, at))

    def call(self, call: Call) -> Value:
        receiver = call.receiver
        is_telling = any(f"{call.name}:{keyword}" in table.words("only_of_frames") for keyword in call.keywords)
        if isinstance(receiver, Unknown):
            has_columns = any(one.results for one in _expressions(call))
            if is_telling or (has_columns and table.method_row("", "frame", call.name) is not None):
                receiver.as_frame(is_sure=True)
            receiver = self._run.frames.shown_by(receiver, call.name) or receiver
        self._note_values(receiver, call)
        if isinstance(receiver, Frame):
            if receiver.kind == "series" and is_telling:  # What we took for a series is a frame.
                receiver = with_computed(receiver.copy("frame"), call.at)
            library = receiver.library or self._library_in(call.at.unit.path)
            row = table.method_row(library, receiver.kind, call.name)
            return self._unlisted(call) if row is None else self._follow(row, receiver, call, library)
        if isinstance(receiver, Expression):
            return self._expression_method(receiver, call)
        if isinstance(receiver, Opened) and (row := table.rows("opened").get(call.name)):
            is_meant = self._run.flow.project.has_word(call.at.unit.path, row.get("needs", ""))
            return self._follow(row, None, call, row.get("library", "")) if is_meant else self._unlisted(call)
        rows = table.rows("any") if receiver else table.functions(call.name)
        row = rows.get(call.name.rpartition(".")[2], rows.get("*"))
        if row is None:
            return self._unlisted(call)
        if row.get("does") == "wait":
            return self._expression(row, call)
        return self._follow(row, self._subject(row, call), call, rows.get("library", {}).get("name", ""))

    def _note_values(self, receiver: Value | None, call: Call) -> None:
        is_column = isinstance(receiver, Frame) and receiver.kind in ("series", "group")
        takes_values = call.name.rpartition(".")[2] in table.words("take_values")
        if takes_values and (is_column or isinstance(receiver, Expression) or call.name.endswith(".lit")):
            for value, at, _ in call.arguments:
                self._uses.as_data(value, at)

    def _note_quoted(self, text: Text, at: At, scope: Scope | None) -> None:
        """The values in a query: those in quotes, and the variables after `@`."""
        for found in _VALUE_IN_QUERY.finditer(text.value):
            variable = scope.lookup(found[3]) if scope and found[3] else None
            self._uses.as_data(text.cut(*found.span(2)) if found[1] else variable, at)

    def _library_in(self, path: str) -> str:
        """That of a frame of unknown making, if its file names only one."""
        if path not in self._libraries:
            has_word = self._run.flow.project.has_word
            named = [library for library, row in table.rows("renamers").items() if has_word(path, row["package"])]
            self._libraries[path] = named[0] if len(named) == 1 else ""
        return self._libraries[path]

    def _subject(self, row: Row, call: Call) -> Frame | None:
        """The frame that a function is given. To be given names with it shows that it is one."""
        for value, _, _ in call.all_given(row.get("frame", "")):
            if isinstance(value, Unknown):
                if row.get("does", "same") != "same" or "gives" in row or any(self._names(row, call)):
                    return value.as_frame(is_sure=True)
                return frame_of(value)
            if isinstance(value, Frame):
                return value
        return None

    def _follow(self, row: Row, frame: Frame | None, call: Call, library: str) -> Value:
        if frame is not None:
            if call.receiver or frame.kind != "series":
                self._read(row, frame, call)
        elif "does" not in row and row.get("gives", "other") == "other":
            return OTHER
        if "does" not in row and "gives" not in row and call.receiver is not frame and not frame_of(call.receiver):
            return OTHER
        subject = frame or Frame(is_open=True, library=library)
        result: Value = subject.copy()
        if "does" in row:
            result = _WAYS[row["does"]](Step(self._run, row, subject, call, library))
        if not isinstance(result, Frame):
            return result
        for name in row.get("also_gives", "").replace("*", HOLE).split():
            result.patterns[name] = frozenset({Origin(call.site, False)})
        for value, at, key in call.all_given(row.get("makes", "")):
            names = key if row["makes"] == "**" else value
            for leaf in () if isinstance(names, Pairs) else leaves(names):
                if isinstance(leaf, Text):
                    self._uses.make(result, leaf, at)
                else:
                    result.is_open = True
        if frame and (row.get("is_in_place") or plain.truth(call.given(table.setting("in_place")))):
            self._run.frames.become(frame, result)
            return OTHER if row.get("is_in_place") else NONE
        return self._run.frames.giving(result, row.get("gives"), call.at)

    def _read(self, row: Row, frame: Frame, call: Call) -> None:
        if frame.kind not in ("series", "index"):
            for value, at, _ in call.arguments:
                self._uses.read_all(frame, Items([one for one in leaves(value) if isinstance(one, Expression)]), at)
        made = set(table.words("not_columns") if "query" in row else ())
        for named, is_made in self._names(row, call):
            if is_made:
                made.add(named.text.value)
            elif named.text.value not in made or self._uses.find(frame, named.text.value) is not None:
                is_variable = "formula" in row and call.scope and call.scope.lookup(named.text.value)
                self._uses.read(frame, *named, may_lack=bool(is_variable))
        for value, at, _ in call.all_given(row.get("may_read", "")):
            self._uses.read_known(frame, value, at)
        for text, at in strings(call.all_given(row.get("query", ""))):
            self._note_quoted(text, at, call.scope)
        for label, at in strings(call.all_given(row.get("rows", ""))):
            self._uses.look_up(label, frame.row_labels, at)
        for value, at, _ in call.all_given(row.get("aligns", "")):
            self._align(frame, value, at)

    def _align(self, frame: Frame, value: Value, at: At) -> None:
        if other := frame_of(value):
            self._uses.align([frame, other], at)
        for key in leaves(value, 2) if isinstance(value, Pairs | Items) else ():
            self._uses.look_up(key, labels_of(frame), at)

    def _names(self, row: Row, call: Call) -> Iterator[tuple[Named, bool]]:
        """The names in a call's arguments, each with whether the call makes that column."""
        for text, at in strings(call.all_given(row.get("reads", ""))):
            if not table.pattern("wildcards").fullmatch(text.value):
                yield Named(text, at), False
        if row.get("keywords_are_columns"):
            yield from ((Named(key, at), False) for _, at, key in call.keywords.values() if key)
        for language, find in LANGUAGES.items():
            for text, at in strings(call.all_given(row.get(language, ""))):
                names = find(text)
                yield from ((Named(name, at), True) for name in names.made)
                yield from ((Named(name, at), False) for name in names.reads)
        for value, at, _ in call.all_given(row.get("steps", "")):
            steps = [one for one in elements(value).values if isinstance(one, Items)]
            for step in steps if row.get("is_listed") else [value]:
                last = [Argument(one, at) for one in elements(step).values[-1:]]
                yield from ((named, False) for named in strings(last))

    def _expression(self, row: Row, call: Call, receiver: Expression | None = None) -> Expression:
        names = list(self._names(row, call))
        own = tuple(named for named, is_made in names if not is_made)
        self._uses.wait(own)
        inner = [receiver] if receiver else []
        inner += _expressions(call)
        reads = tuple(dict.fromkeys([*own, *(named for one in inner for named in one.reads)]))
        if made := tuple(named for named, is_made in names if is_made):
            return Expression(reads, made, True)
        if receiver or (inner and not own and row.get("is_named")):
            return replace(inner[0], reads=reads)
        if row.get("is_named"):
            given = [argument.value for argument in call.all_given(row.get("reads", ""))]
            return Expression(reads, own, False, bool(own) and all(map(is_listed, given)))
        steps = tuple(step for value, _, _ in call.arguments for leaf in leaves(value) for step in _steps(leaf, row))
        return Expression(reads, is_exact=False, steps=steps)

    def _expression_method(self, receiver: Expression, call: Call) -> Value:
        row = table.rows("expression").get(call.name, {})
        result = self._expression(row, call, receiver)
        if (frame := _first_frame(call)) is not None:  # As in `pipeline.fit(X)`.
            frame = self._meet(result, frame, call)
            return result if row.get("gives") == "expression" else Unknown(call.at, frame)
        if receiver.steps and not receiver.reads:
            return result if row.get("gives") == "expression" else Unknown(call.at)
        if "makes" in row:
            names = tuple(strings(call.all_given(row["makes"])))
            return Expression(result.reads, names, True, bool(names))
        for affix, at in strings(call.all_given(row.get("prefix", "") or row.get("suffix", ""))):
            pairs = [(affix, old) if "prefix" in row else (old, affix) for old, _ in result.results]
            return replace(result, results=tuple(Named(concatenated(pair), at) for pair in pairs), is_renamed=True)
        return result

    def _meet(self, expression: Expression, frame: Frame, call: Call) -> Frame:
        """Returns the frame as the project's own transformers leave it."""
        calls = self._run.calls
        for step in expression.steps:
            names = table.setting("transformer").split()
            functions = [calls.member(step, name, call.at) for name in names] if isinstance(step, Instance) else [step]
            results = [calls.apply(one, [frame.copy()], call.at) for one in functions if isinstance(one, Function)]
            frame = next(filter(None, map(frame_of, results[-1:])), frame)
        self._uses.read_all(replace(frame, is_open=True) if expression.steps else frame, expression, call.at)
        return frame

    def _read_beside(self, frame: Frame, call: Call) -> None:
        """A library without a row is given a frame and strings. The keyword may tell that they are columns."""
        for value, at, key in call.arguments:
            if key and table.pattern("column_keywords").fullmatch(key.value):
                self._uses.read_all(frame, value, at, may_lack=True)
            elif not (key and table.pattern("text_keywords").search(key.value)):
                self._uses.read_known(replace(frame, evidence=Evidence(False)), value, at)

    def _unlisted(self, call: Call) -> Value:
        """An expression is carried along, as a transformer is by a pipeline, until it meets a frame."""
        carried = self._expression({}, call)
        frame = _first_frame(call)
        subject = frame_of(call.receiver) or frame
        if subject is None and (carried.reads or carried.steps):
            return carried
        if subject and subject.kind == "frame":
            self._meet(carried, subject, call)
            self._read_beside(subject, call)
        if call.receiver is None and call.name.partition(".")[0] in table.words("without_frames"):
            return OTHER
        if isinstance(call.receiver, Unknown) and call.name in table.words("copies"):
            return Unknown(frame=call.receiver.as_frame().copy())
        if not isinstance(receiver := call.receiver, Unknown):
            return Unknown(call.at, frame or frame_of(receiver))
        if frame and call.name in table.words("fitting"):
            receiver.fitted = frame.copy()
        elif frame and receiver.fitted:
            self._align(receiver.fitted, frame, call.at)
        return Unknown(call.at, frame or receiver.like, fitted=receiver.fitted)


def _expressions(call: Call) -> list[Expression]:
    return [one for value, _, _ in call.arguments for one in leaves(value) if isinstance(one, Expression)]


def _steps(value: Value, row: Row) -> tuple[Value, ...]:
    if isinstance(value, Instance) and value.cls.member(table.setting("transformer").split()[-1]):
        return (value,)
    if isinstance(value, Function) and row.get("calls_back"):
        return (value,)
    return value.steps if isinstance(value, Expression) else ()


def _first_frame(call: Call) -> Frame | None:
    frames = (frame_of(argument.value) for argument in call.arguments)
    return next((frame for frame in frames if frame and frame.kind == "frame"), None)
