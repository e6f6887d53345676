"""What Python's own syntax does to a frame: brackets, attributes, operators and `del`."""

from __future__ import annotations

import ast
from dataclasses import replace
from typing import TYPE_CHECKING

from jupyter_wes.graph.data import plain, table
from jupyter_wes.graph.data.code import At
from jupyter_wes.graph.data.embedded import in_formula
from jupyter_wes.graph.data.model import Action, Origin
from jupyter_wes.graph.data.values import (
    OTHER,
    Argument,
    Call,
    Choice,
    Constant,
    Expression,
    Frame,
    Function,
    Items,
    Pairs,
    Scope,
    Text,
    Unknown,
    Value,
    elements,
    frame_of,
    is_listed,
    labels_of,
    leaves,
    stacked,
    strings,
    texts,
)

if TYPE_CHECKING:
    from jupyter_wes.graph.data.run import Run

_WITH_NAMES = ("frame", "group", "row")  # The kinds whose columns are reached in brackets and as attributes.


class Frames:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._uses = run.uses
        self._live = run.flow.live(run.path)
        self.tests = 0  # How often the code has asked whether a frame has a column.

    # What shows a value to be a frame

    def named(self, variable: str, value: Value, scope: Scope | None = None) -> Value:
        if value is OTHER and table.pattern("variables").fullmatch(variable):
            value = Unknown()
        if isinstance(value, Unknown):
            is_global = scope is not None and scope.parent is None and scope.unit.path == self._run.path
            if table.pattern("variables").fullmatch(variable) or (is_global and variable in self._live):
                value.as_frame(is_sure=True)
            elif session := table.rows("sessions").get(variable):
                return Frame(kind="session", library=session["library"])
        return value

    def annotated(self, annotation: ast.expr | None, value: Value) -> Value:
        if annotation and isinstance(value, Unknown):
            written = ast.unparse(annotation).strip("'")
            if table.pattern("frame_types").match(written):
                value.as_frame(is_sure=True)
            elif table.pattern("dict_types").match(written):
                return Pairs({}, False)
        return value

    def confirm_live(self, scope: Scope) -> None:
        for variable, names in self._live.items():
            if frame := frame_of(scope.names.get(variable)):
                self._uses.confirm(frame, names)

    def shown_by(self, holder: Unknown, member: str) -> Frame | None:
        """Some members only a frame has, and some only a column."""
        if holder.parent and member in table.words("only_of_columns"):
            holder.parent.as_frame(is_sure=True)
            return None
        if member in table.words("only_of_frames"):
            holder.as_frame(is_sure=True)
        return frame_of(holder)

    # Reading

    def attribute(self, holder: Frame | Unknown | Expression | Items, name: str, at: At) -> Value:
        if isinstance(holder, Expression):
            return holder
        if isinstance(holder, Items):
            return holder if name in table.words("label_accessors") else OTHER
        if isinstance(holder, Frame):
            frame = holder
        elif name in holder.attributes:
            return holder.attributes[name]
        elif (shown := self.shown_by(holder, name)) is None:
            if may_be_column(name):
                self._uses.read(holder.as_frame(), Text.written(name, at), at)
            holder.attributes[name] = self.named(name, Unknown(holder.made and at))
            return holder.attributes[name]
        else:
            frame = shown
        if (row := table.method_row(frame.library, frame.kind, f".{name}")) is not None:
            return self.giving(frame, row.get("gives"), at)
        if frame.kind in _WITH_NAMES and may_be_column(name):
            return self._column(frame, Text.written(name, at), at)
        if frame.kind == "terms" and may_be_column(name):
            self._uses.read_known(frame, Text.written(name, at), at)
        return OTHER

    def giving(self, frame: Frame, kind: str | None, at: At) -> Value:
        """The frame as a row of the table says to give it."""
        if kind == "other":
            return OTHER
        if kind == "labels":
            return labels_of(frame)
        if kind == "new":
            turned = replace(frame.only({}, "frame"), columns={}, index=(), row_labels=labels_of(frame))
            return with_computed(turned, at)
        if kind == "square":
            return replace(frame, row_labels=labels_of(frame))
        if kind == "rows":
            return Items([frame.copy("row")], False)
        if kind == "numbered_rows":
            return Items([Items([OTHER, frame.copy("row")])], False)
        if kind == "parts":
            return Items([frame.copy("frame")], False)
        return replace(frame, kind=kind or frame.kind)  # It shares the columns, so `df.loc[...] = ` reaches them.

    def item(self, holder: Frame | Unknown, keys: list[Argument]) -> Value:
        frame = self._subscripted(holder, keys)
        if isinstance(holder, Unknown) and not frame.evidence.is_frame:
            if texts(keys[0].value):
                self._uses.read_all(frame, *keys[0][:2])
                return Unknown(holder.made and keys[0].at, parent=holder)
            is_mask = isinstance(keys[0].at.node, ast.Compare | ast.UnaryOp)
            return Unknown(frame=frame.copy()) if is_mask else Unknown(holder.made, holder.like)
        if frame.kind == "by_position":
            if len(keys) > 1 and isinstance(keys[1].value, Constant):
                return frame.only({}, "series")
            kind = "row" if isinstance(keys[0].value, Constant) else "frame"
            return replace(frame.copy(kind), is_open=frame.is_open or len(keys) > 1)
        if frame.kind in ("by_label", "series"):
            for label in leaves(keys[0].value):
                self._uses.look_up(label, frame.row_labels, keys[0].at)
            if frame.index and not frame.row_labels:
                self._uses.as_data(keys[0].value, keys[0].at)
        if frame.kind == "by_label":
            frame = frame.copy("frame")
            self._mask(frame, keys[0])
            keys = keys[1:]
        elif frame.kind == "frame" and len(keys) == 1 and isinstance(keys[0].at.node, ast.Slice):  # Of rows.
            return frame.copy()
        if frame.kind == "terms":
            for term, at in strings(keys[:1]):
                self._uses.read_known(frame, Items([*in_formula(term).reads]), at)
        if frame.kind not in _WITH_NAMES:
            return frame if frame.kind == "series" else OTHER
        if not keys:
            return frame
        if frame.kind == "group" and len(keys) > 1:
            keys = [Argument(Items([key.value for key in keys]), keys[0].at)]
        key = next((key for key in keys if texts(key.value)), keys[-1])
        return self._selection(frame, self._mask(frame, key), key.at)

    def _subscripted(self, holder: Frame | Unknown, keys: list[Argument]) -> Frame:
        if isinstance(holder, Frame):
            return holder
        key = keys[0].value
        is_slice = isinstance(keys[0].at.node, ast.Slice | ast.Tuple)
        return holder.as_frame(isinstance(key, Items) and not is_slice and any(map(texts, key.values)))

    def _mask(self, frame: Frame, key: Argument) -> Value:
        value = self._run.calls.apply(key.value, [frame], key.at) if isinstance(key.value, Function) else key.value
        if isinstance(value, Expression):
            self._uses.read_all(frame, value, key.at)
        return value

    def _selection(self, frame: Frame, key: Value, at: At) -> Value:
        if isinstance(key, Text):
            return self._column(frame, key, at)
        found = {} if isinstance(key, Expression) else self._uses.read_all(frame, key, at)
        if isinstance(key, Choice) and len(texts(key)) == len(key.options):
            return OTHER if frame.kind == "row" else frame.only({}, "series")
        if is_listed(key):
            return frame.only(found)
        return frame.copy()

    def _column(self, frame: Frame, name: Text, at: At) -> Value:
        found = self._uses.read_all(frame, name, at)
        if frame.kind == "row":
            return OTHER
        return frame.only(found, "group" if frame.kind == "group" and frame.keys != frame.index else "series")

    def combined(self, values: list[Value], at: At) -> Value | None:
        """The result of an operator, if one of the operands is a frame or an expression."""
        frames = [frame for value in values if (frame := frame_of(value))]
        expressions = [value for value in values if isinstance(value, Expression)]
        if frames and (frames[0].kind != "series" or not expressions):
            self._uses.read_all(frames[0], Items([*expressions]), at)
            if len(frames) > 1 and all(frame.kind == "frame" for frame in frames):
                self._uses.align(frames, at)
            for key in leaves(Items([value for value in values if isinstance(value, Pairs)])):  # A series by name.
                self._uses.look_up(key, labels_of(frames[0]), at)
            return next((frame for frame in frames if frame.kind == "frame"), frames[0]).copy()
        if expressions:
            return replace(expressions[0], reads=tuple(dict.fromkeys(n for one in expressions for n in one.reads)))
        return None

    def compare_labels(self, left: Value, right: Value, at: At) -> None:
        """As in `{"a"} - set(df.columns)`."""
        for labels, names in ((left, right), (right, left)):
            if isinstance(labels, Items) and labels.owner and isinstance(names, Items):
                self._uses.read_all(labels.owner, names, at, may_lack=True)
                self.tests += 1

    def looks_for(self, op: ast.cmpop, left: Value, right: Value, at: At) -> bool:
        """Notes the names that are compared with a frame's labels. True if this asks whether it has a column."""
        frame = right.owner if isinstance(right, Items) else frame_of(right)
        if isinstance(op, ast.In | ast.NotIn) and frame and frame.kind in _WITH_NAMES and texts(left):
            self._uses.read_all(frame, left, at, may_lack=True)
            self.tests += 1
            return not (isinstance(left, Text) and left.owner and is_listed(right))
        self.compare_labels(left, right, at)
        for label, other in ((left, right), (right, left)):
            owner = label.owner if isinstance(label, Items) else next((text.owner for text in texts(label)), None)
            if owner and (isinstance(op, ast.Eq | ast.NotEq) or (label is left and isinstance(other, Items | Pairs))):
                self._uses.read_all(owner, other, at, may_lack=True)
        return False

    def labels_method(self, items: Items, call: Call) -> Value:
        """A method of a list, which may be a frame's labels."""
        given = call.all_given("0")
        does = table.rows("labels").get(call.name, {}).get("does")
        self.tests += does == "find" and any(getattr(one, "owner", None) for one in (items, call.given("0")))
        if items.owner and given and does in ("without", "find"):
            self._uses.read_all(items.owner, *given[0][:2], may_lack=True)
        if given and does == "find" and isinstance(other := given[0].value, Items) and other.owner:
            self._uses.read_all(other.owner, items, call.at, may_lack=True)
        if (result := plain.list_method(items, call, not self._run.doubts)) is not None:
            return result
        if does == "same":
            return replace(items, values=list(items.values))
        if does == "without" and given:
            return plain.without(items, given[0].value)
        if does == "each":
            return Items([plain.text_method(text, call) for one in items.values for text in texts(one)], items.is_exact)
        if does == "map" and given:
            return self.mapped(items, given[0].value, call.at)
        return OTHER

    def mapped(self, items: Items, function: Value, at: At) -> Items:
        return Items([self._run.calls.apply(function, [one], at) for one in items.values], items.is_exact)

    # Changing

    def set_item(self, holder: Frame | Unknown, keys: list[Argument], value: Value) -> None:
        frame = self._subscripted(holder, keys)
        is_partial = frame.kind == "by_label" and not isinstance(keys[0].at.node, ast.Slice)
        if frame.kind == "by_label":
            self._mask(frame.copy("frame"), keys[0])
            if len(keys) == 1 and isinstance(value, Pairs):  # A whole row.
                self._uses.read_all(frame, value, keys[0].at, may_lack=True)
            keys = keys[1:]
        elif frame.kind not in _WITH_NAMES:
            return
        for key in keys[:1]:
            if frame.evidence.is_frame and texts(value):
                self._uses.as_data(value, key.at)
            for leaf in leaves(key.value):
                if isinstance(leaf, Text):
                    self._uses.make(frame, leaf, key.at, may_exist=is_partial)
                elif not isinstance(leaf, Frame | Constant):
                    frame.is_open = True

    def set_attribute(self, holder: Frame | Unknown, name: str, value: Value, at: At) -> None:
        frame = holder if isinstance(holder, Frame) else self.shown_by(holder, name)
        if frame is None:
            if isinstance(holder, Unknown):
                holder.attributes[name] = self.named(name, value)
            return
        row = table.method_row(frame.library, frame.kind, f".{name}") or {}
        if row.get("gives") == "labels":
            self.become(frame, self.relabelled(frame, value, at))
        elif row.get("gives") == "index":  # It may have a name.
            frame.is_open = True
        elif row.get("is_made"):
            for text, _ in strings([Argument(value, at)]):
                self._uses.make(frame, text, at)
        elif frame.kind in _WITH_NAMES and may_be_column(name):
            # This sets only a column that is there, and otherwise a plain attribute.
            if self._uses.find(frame, name) is not None or (frame.rest and not isinstance(value, Text | Constant)):
                self._uses.make(frame, Text.written(name, at), at, may_exist=True)
            else:
                frame.is_open = True

    def delete_item(self, holder: Frame | Unknown, key: Argument) -> None:
        frame = self._subscripted(holder, [key])
        if frame.kind in _WITH_NAMES:
            self.become(frame, self.dropping(frame, [key]))

    def become(self, frame: Frame, result: Frame) -> None:
        """A change in place, which every alias sees. One that may not happen leaves both states possible."""
        if self._run.doubts:
            result = stacked([result, frame])
        vars(frame).update(vars(result), kind=frame.kind)

    def dropping(self, frame: Frame, names: list[Argument], may_lack: bool = False) -> Frame:
        result = frame.copy()
        for value, at, _ in names:
            for name, origins in self._uses.read_all(frame, value, at, Action.DROPPED, may_lack).items():
                if is_listed(value) or (isinstance(value, Expression) and value.is_exact):
                    result.remove(name, origins)
        return result

    def relabelled(self, frame: Frame, labels: Value, at: At) -> Frame:
        """With all its labels replaced."""
        source = frame.copy()
        result = frame.only({}, "frame")
        for label in leaves(elements(labels)):
            if not isinstance(label, Text) or not (label.is_known or label.owner):
                result = with_computed(result, at, frame)
            elif label.is_known and label.value:
                self._uses.make(source, label, at)
                result.columns[label.value] = source.columns[label.value]
            elif label.owner:
                result.rest = tuple(dict.fromkeys(result.rest + label.owner.rest))
                result.patterns |= label.owner.patterns
        result.is_open |= not elements(labels).is_exact
        if result.is_closed:
            result.gone = {name: origins for name, origins in frame.columns.items() if name not in result.columns}
        return result


def with_computed(frame: Frame, at: At, made_from: Frame | None = None) -> Frame:
    """With more columns, whose names the code at `at` computes."""
    sources = {origin.source for group in (made_from.rest if made_from else ()) for origin in group}
    computed = frozenset({Origin(at.site, False, sources.pop() if len(sources) == 1 else None)})
    return replace(frame.copy(), rest=tuple(dict.fromkeys([*frame.rest, computed])))


def may_be_column(name: str) -> bool:
    return not name.startswith("_") and name not in table.words("attributes") and name not in table.rows("frame")
