"""The ways in which a call makes a frame or changes its columns. A row of the table names one with `does`."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from jupyter_wes.graph.data import plain, table
from jupyter_wes.graph.data.embedded import LANGUAGES, in_shorthand, selected
from jupyter_wes.graph.data.frames import with_computed
from jupyter_wes.graph.data.model import Action, Origin
from jupyter_wes.graph.data.table import Row
from jupyter_wes.graph.data.values import (
    HOLE,
    NONE,
    OTHER,
    SOME_TEXT,
    Argument,
    Call,
    Constant,
    Expression,
    Frame,
    Function,
    Items,
    Named,
    Origins,
    Pairs,
    Text,
    Unknown,
    Value,
    concatenated,
    either,
    elements,
    frame_of,
    is_listed,
    labels_of,
    leaves,
    options,
    stacked,
    texts,
)

if TYPE_CHECKING:
    from jupyter_wes.graph.data.run import Run


class Step(NamedTuple):
    """A call, with its row and the frame that it works on."""

    row: Row
    frame: Frame
    call: Call
    library: str

    def all_given(self, role: str) -> list[Argument]:
        return [argument for argument in self.call.all_given(self.row.get(role, "")) if argument.value != NONE]

    def given(self, role: str) -> Value | None:
        return next((argument.value for argument in self.all_given(role)), None)

    @property
    def is_across(self) -> bool:
        """Whether its axis is that of the columns."""
        axis = self.given("axis")
        return isinstance(axis, Text | Constant) and str(axis.value) in table.words("column_axes")

    @property
    def names(self) -> list[Argument]:
        return self.all_given("names") + (self.all_given("across") if self.is_across else [])


class Reshaping:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._uses = run.uses
        self._frames = run.frames

    # Making a frame

    def load(self, step: Step) -> Value:
        call = step.call
        source, written = self._run.files.source(call)
        is_several = any(plain.truth(one.value) is not False for one in step.all_given("several"))
        is_by_key = any(
            one.value == NONE or isinstance(one.value, Items) for one in call.all_given(step.row.get("keyed", ""))
        )
        is_plain = not (is_several or is_by_key or step.row.get("gives"))
        renamer = table.rows("renamers").get(step.library, {})
        origin = Origin(call.site, True, source, call.at.end, renamer.get("column") if is_plain else None)
        frame = self._as_stored(step, origin, written)
        for value, at, _ in step.all_given("index"):
            for text in leaves(value):
                if isinstance(text, Text):
                    own = replace(origin, renamer=renamer.get("index") if is_plain else None)
                    frame.columns[text.value] = frame.columns.get(text.value, frozenset()) - {origin} | {own}
                    frame.index += tuple(self._uses.read_all(frame, text, at, Action.LOADED))
        for value, at, _ in step.all_given("labels"):
            frame = self._frames.relabelled(replace(frame, columns={}, rest=()), value, at)
        for value, at, _ in step.all_given("mentions") + step.all_given("keeps"):
            frame.columns |= self._uses.read_all(frame, value, at, Action.LOADED)
        for value, at, _ in step.all_given("keeps"):
            frame = frame.only(self._uses.read_all(frame, value, at, Action.LOADED)) if is_listed(value) else frame
        for value, at, _ in step.all_given("statement"):
            for names in map(selected, texts(value)):
                found = self._uses.read_all(frame, Items([*names.made]), at, Action.LOADED)
                self._uses.confirm(frame, found)
                frame.columns |= found
                frame = frame.only(found) if names.is_exact and isinstance(value, Text) else frame
        if is_by_key:
            return Pairs({object(): (SOME_TEXT, frame)}, False)
        return Items([frame], False) if is_several else frame

    def _as_stored(self, step: Step, origin: Origin, written: Frame | None) -> Frame:
        own = frozenset({origin})
        frame = Frame(rest=(own,), library=step.library)
        is_as_stored = step.call.is_exact and table.words("reshaping").isdisjoint(step.call.keywords)
        if written:
            frame.columns = {name: origins | own for name, origins in written.columns.items()}
            frame.rest = tuple(group | own for group in written.rest) or frame.rest
            frame.patterns = dict(written.patterns)
            frame.gone = {name: origins | own for name, origins in written.gone.items() if is_as_stored}
            self._uses.confirm(frame, frame.columns)
        header = self._run.flow.header(origin.source) if origin.source else None
        if header and written:  # The file may be older than the code that writes it.
            self._uses.confirm(frame, header)
        elif header:
            frame.columns = dict.fromkeys(header, own)
            self._uses.confirm(frame, header)
            if is_as_stored:
                frame.rest = ()
                frame.patterns = {table.setting("unnamed").replace("*", HOLE): own}
        return frame

    def build(self, step: Step) -> Value:
        data = step.all_given("data")
        frame = Frame(library=step.library)
        if data and not step.all_given("unless"):
            frame = self._built(data[0], step)
        elif data:
            frame = with_computed(frame, step.call.at)
        for value, at, _ in step.names:
            frame = self._frames.relabelled(frame, value, at)
        return frame

    def _built(self, data: Argument, step: Step) -> Frame:
        value = either([data.value])
        if given := frame_of(value):
            return (
                with_computed(given.only({}, "frame"), data.at) if given.kind == "row" else self._as_frame(given, step)
            )
        frame = Frame(library=step.library)
        records = [value] if isinstance(value, Pairs) else [o for one in elements(value).values for o in options(one)]
        for record in records:
            for key in leaves(record, 1) if isinstance(record, Pairs) else ():
                if isinstance(key, Text):
                    self._uses.make(frame, key, data.at)
        if rows := [row for record in records if (row := frame_of(record)) and row.kind == "row"]:
            return stacked(rows).copy("frame")
        if not frame.columns:
            renamer = table.rows("renamers").get(step.library, {}).get("column")
            frame.rest = (frozenset({Origin(step.call.site, True, None, step.call.at.end, renamer)}),)
        frame.is_open |= not all(isinstance(record, Pairs) and record.is_exact for record in records)
        return frame

    def series(self, step: Step) -> Value:
        """Its labels become columns only if `apply` or a constructor is given it."""
        data = step.given("data")
        return data if isinstance(data, Pairs) else Frame(kind="series", library=step.library)

    def _as_frame(self, frame: Frame, step: Step) -> Frame:
        return with_computed(frame.copy("frame"), step.call.at) if frame.kind == "series" else frame.copy("frame")

    # One frame

    def same(self, step: Step) -> Value:
        return step.frame.copy() if step.call.positional and frame_of(step.call.positional[0].value) else OTHER

    def convert(self, step: Step) -> Value:
        return replace(step.frame.copy(), library=step.row["to"])

    def by_column(self, step: Step) -> Value:
        """A dict's keys are columns. Any other argument is for all of them."""
        self._read(step, [argument for argument in step.names if isinstance(argument.value, Pairs)])
        return step.frame.copy()

    def records(self, step: Step) -> Value:
        how = step.given("how")
        is_rows = isinstance(how, Text) and how.value == step.row["as_rows"]
        return Items([step.frame.copy("row")], False) if is_rows else OTHER

    def derive(self, step: Step) -> Value:
        """Each keyword makes a field of a chart from the shorthand that it is given."""
        frame = step.frame.copy()
        for name, (value, at, key) in step.call.keywords.items():
            if key and name not in step.row["own"].split():
                for text in texts(value):
                    if "(" in text.value or "." in text.value:
                        self._uses.read_all(frame, Items([*in_shorthand(text).reads]), at)
                self._uses.make(frame, key, at)
        return frame

    def select(self, step: Step) -> Frame:
        made, results, is_exact = self._results(step)
        result = made.only(results) if is_exact else replace(made, is_open=True)
        if is_exact:
            result.gone = {name: origins for name, origins in made.columns.items() if name not in result.columns}
        return result

    def add(self, step: Step) -> Value:
        return self._results(step)[0]

    def _results(self, step: Step) -> tuple[Frame, dict[str, Origins], bool]:
        """The frame with what the arguments make, the columns that they give, and whether those are all."""
        frame = step.frame.copy()
        results: dict[str, Origins] = {}
        is_exact = step.call.is_exact and bool(step.names)
        frame.is_open |= not step.call.is_exact
        for value, at, key in step.names:
            if key and "**" in step.row["names"]:
                if isinstance(value, Function):
                    self._run.calls.apply(value, [frame.copy()], at)
                value = Expression(results=(Named(key, at),), is_renamed=True)
            is_exact &= not isinstance(value, Items) or value.is_exact
            for leaf in leaves(value):
                if isinstance(leaf, Text) and leaf.is_known and not table.pattern("wildcards").fullmatch(leaf.value):
                    results |= self._uses.read_all(step.frame, leaf, at)
                elif isinstance(leaf, Expression):
                    is_exact &= leaf.is_exact
                    for text, where in leaf.results:
                        if leaf.is_renamed:
                            self._uses.make(frame, text, where)
                        is_exact &= text.is_known
                        results[text.value] = frame.columns.get(text.value) or self._uses.read(frame, text, where)
                elif isinstance(leaf, Frame) and leaf.kind == "series":
                    results |= leaf.columns
                    frame.columns |= leaf.columns
                else:
                    is_exact = False
                    frame.is_open = True
        return frame, results, is_exact

    def evaluate(self, step: Step) -> Value:
        """Strings that may assign, as in `c = a + b`."""
        frame = step.frame.copy()
        for language, find in LANGUAGES.items():
            for value, at, _ in step.all_given(language):
                for text in (leaf for leaf in leaves(value) if isinstance(leaf, Text)):
                    for name in find(text).made:
                        self._uses.make(frame, name, at)
        return frame

    def drop(self, step: Step) -> Value:
        return self._frames.dropping(step.frame, step.names, may_lack=bool(step.all_given("lenient")))

    def get(self, step: Step) -> Value:
        with self._run.guarded(True):
            return self._frames.item(step.frame, step.names[:1]) if step.names else OTHER

    def rename(self, step: Step) -> Value:
        frame = step.frame.copy()
        for mapping, at, _ in step.names:
            if isinstance(mapping, Pairs):
                frame = self._renamed(
                    frame, [(Argument(old, at), Argument(new, at)) for old, new in mapping.entries.values()]
                )
                frame = frame if mapping.is_exact else with_computed(frame, at, frame)
            elif isinstance(mapping, Unknown) or mapping is OTHER:
                frame = with_computed(frame, at, frame)
            else:
                frame = self._frames.relabelled(frame, self._frames.mapped(labels_of(frame), mapping, at), at)
        return self._renamed(frame, list(zip(step.all_given("old"), step.all_given("new"), strict=False)))

    def _renamed(self, frame: Frame, pairs: list[tuple[Argument, Argument]]) -> Frame:
        result = frame.copy()
        made = Frame(evidence=frame.evidence)
        for old, new in pairs:
            if isinstance(old.value, Text) and isinstance(new.value, Text) and old.value.value == new.value.value:
                made.columns |= self._uses.read_all(frame, Items([old.value, new.value]), old.at)
                continue
            for name, origins in self._uses.read_all(frame, old.value, old.at, Action.RENAMED).items():
                if isinstance(old.value, Text):
                    result.remove(name, origins)
            for text in texts(new.value) or [SOME_TEXT]:
                self._uses.make(made, text, new.at)
                if isinstance(old.value, Text) and old.value.value in result.index:
                    result.index += (text.value,)
        result.columns |= made.columns
        result.patterns |= made.patterns
        result.is_open |= made.is_open
        result.gone = {name: origins for name, origins in result.gone.items() if name not in made.columns}
        return result

    def relabel(self, step: Step) -> Value:
        labels = Items([argument.value for argument in step.names], step.call.is_exact)
        return self._frames.relabelled(step.frame, labels, step.call.at) if step.names else step.frame.copy()

    def affix(self, step: Step) -> Value:
        affix = next(iter(texts(step.given("prefix") or step.given("suffix"))), SOME_TEXT)
        labels = labels_of(step.frame)
        pairs = [(affix, old) if "prefix" in step.row else (old, affix) for one in labels.values for old in texts(one)]
        return self._frames.relabelled(step.frame, Items([*map(concatenated, pairs)], labels.is_exact), step.call.at)

    def name(self, step: Step) -> Value:
        """Of a series, which may be given a name as it becomes a frame."""
        frame = step.frame.copy()
        if plain.truth(step.given("unless")):
            return OTHER
        for value, at, _ in step.names:
            for text in texts(value):
                frame = frame.only({})
                self._uses.make(frame, text, at)
        if step.row.get("gives") == "frame":
            frame = with_computed(frame, step.call.at)
            frame.index = () if step.row.get("is_reset") else frame.index
        return frame

    def set_index(self, step: Step) -> Value:
        frame = step.frame.copy()
        found = self._read(step, step.names)
        frame.columns |= found
        frame.index = tuple(found)
        return frame

    def reset_index(self, step: Step) -> Value:
        frame = replace(step.frame.copy(), index=())
        if not step.frame.index and not plain.truth(step.given("discards")):
            frame.patterns |= {
                name.replace("*", HOLE): frozenset({Origin(step.call.site, False)}) for name in step.row["adds"].split()
            }
        return frame

    def group(self, step: Step) -> Value:
        made, keys, _ = self._results(step)
        made.columns |= keys
        is_index = step.row.get("is_index") and plain.truth(step.given("as_index")) is not False
        return replace(
            made,
            kind="group",
            keys=tuple(keys),
            index=tuple(keys) if is_index else (),
            is_open=step.frame.is_open or not keys,
        )

    def aggregate(self, step: Step) -> Value:
        frame, call = step.frame, step.call
        if any(isinstance(leaf, Expression) for argument in call.positional for leaf in leaves(argument.value)):
            return replace(self.select(step._replace(row={"names": "* **"})), kind="frame")
        how = call.all_given(step.row["how"])
        result = frame.only({}, "frame")
        for value, at, _ in how[:1]:
            if isinstance(value, Pairs) and frame.kind != "series":
                result.columns |= self._uses.read_all(frame, value, at)
                return result if is_listed(value) else replace(frame.copy("frame"), is_open=True)
            if frame.kind != "series" or not isinstance(value, Items | Pairs):
                return frame.copy("series" if frame.kind == "series" else "frame")
            return with_computed(result, at)
        for value, at, key in call.keywords.values():
            if isinstance(value, Items) and value.values and frame.kind != "series":
                self._uses.read_all(frame, value.values[0], at)
            self._uses.make(result, key or SOME_TEXT, at)
        result.is_open |= not call.is_exact
        return result

    def count(self, step: Step) -> Value:
        """One number for each group, or for each value of some columns."""
        found = step.frame.columns if step.row.get("is_own") else self._read(step, step.names)
        frame = step.frame.only(found, "series")
        frame.index = tuple(frame.columns)
        is_frame = step.frame.kind == "group" and step.frame.keys != step.frame.index
        return with_computed(replace(frame, kind="frame", index=()), step.call.at) if is_frame else frame

    def reshape(self, step: Step) -> Value:
        """It keeps some columns, and the data name the others."""
        index = self._read(step, step.all_given("index"))
        kept = index | self._read(step, step.names)
        frame = (
            step.frame.only(kept, "frame")
            if step.row.get("keeps_index")
            else replace(step.frame.only({}, "frame"), columns=kept, index=tuple(index))
        )
        return with_computed(frame, step.call.at)

    def spread(self, step: Step) -> Value:
        """Each value of a column becomes a column."""
        frame = self._as_frame(step.frame, step)
        if step.frame.kind == "series":
            frame.columns.clear()
        found = self._read(step, step.names)
        if not found or step.all_given("unless"):
            return with_computed(frame, step.call.at)
        for name, origins in found.items():
            frame.remove(name, origins)
            frame.patterns[f"{name}_{HOLE}"] = frozenset({Origin(step.call.site, False)})
        return frame

    def apply(self, step: Step) -> Value:
        frame = step.frame
        given: Value = OTHER
        if frame.kind == "group" or step.is_across:
            given = frame.copy("frame" if frame.kind == "group" else "row")
        own = set(" ".join(str(step.row.get(role, "")) for role in ("how", "axis", "extra", "own")).split())
        keywords = {name: argument for name, argument in step.call.keywords.items() if name not in own}
        extra = [
            Argument(one, step.call.at)
            for argument in step.all_given("extra")
            for one in elements(argument.value).values
        ]
        more = replace(step.call, positional=extra, keywords=keywords)
        function = step.given("how")
        result = (
            self._run.calls.apply(function, [given], step.call.at, more) if isinstance(function, Function) else OTHER
        )
        if given is OTHER or step.row.get("is_filter"):
            return frame.copy("frame" if frame.kind == "group" else None)
        if isinstance(result, Pairs):
            built = self._built(Argument(result, step.call.at), step)
            return replace(built, columns=frame.only({}).columns | built.columns, index=frame.index)
        if (returned := frame_of(result)) and returned.kind != "series":
            return replace(returned.copy("frame"), columns=frame.only({}).columns | returned.columns, is_open=True)
        return frame.only({}, "series")

    def pipe(self, step: Step) -> Value:
        call = step.call
        more = replace(call, positional=call.positional[1:])
        return self._run.calls.apply(call.given("0"), [step.frame], call.at, more)

    # Several frames

    def merge(self, step: Step) -> Value:
        left = self._as_frame(step.frame, step) if step.frame.kind == "series" else step.frame
        others = [self._operand(one, step) for one in leaves(step.given("other"))]
        right = stacked(others) if others else Frame(is_open=True)
        keys = self._read(step, step.all_given("on"))
        for value, at, _ in step.all_given("on") + step.all_given("right_on"):
            for name, origins in self._uses.read_all(right, value, at).items():
                if name in keys or is_listed(value):
                    keys[name] = keys.get(name, origins) | origins
        keys = self._read(step, step.all_given("left_on")) | keys
        result = _beside([left, right])
        result.columns |= keys
        if not keys and step.row.get("is_natural"):
            return result
        for frame, suffix in zip((left, right), self._suffixes(step), strict=False):
            for name in [name for name in left.labels if name in right.labels and name not in keys and suffix]:
                self._uses.read(frame, Text(name), step.call.at, Action.RENAMED)
                self._uses.make(result, Text(name + suffix), step.call.at, is_new=True)
                if all(self._suffixes(step)):
                    result.remove(name, left.columns[name] | right.columns[name])
                else:
                    result.columns[name] = (right if frame is left else left).columns[name]
            if suffix and not (left.is_closed and right.is_closed):
                result.patterns[HOLE + suffix] = frozenset({Origin(step.call.site, False)})
        return result

    def _suffixes(self, step: Step) -> list[str]:
        both = elements(step.given("suffixes")).values if step.given("suffixes") else []
        given = both or [step.given("left_suffix"), step.given("right_suffix")]
        pairs = zip(given, step.row.get("default_suffixes", ["", ""]), strict=False)
        return [one.value if isinstance(one, Text) else "" if one else default for one, default in pairs]

    def concatenate(self, step: Step) -> Value:
        given = [one.value for one in step.all_given("other")]
        parts = [
            part
            for one in given
            for part in (
                [v for _, v in one.entries.values()] if isinstance(one, Pairs) and not step.call.receiver else [one]
            )
        ]
        found = [one for part in parts for one in ([part] if isinstance(part, Pairs) else leaves(part))]
        frames = [step.frame] if step.call.receiver else []
        if found and not frames and not step.is_across and all(getattr(one, "kind", "") == "series" for one in found):
            return found[0]
        frames += (self._operand(one, step) for one in found)
        if not frames:
            return with_computed(Frame(library=step.library), step.call.at)
        result = _beside(frames) if step.is_across or step.row.get("is_across") else stacked(frames)
        return with_computed(result, step.call.at) if step.all_given("unless") else result

    def _operand(self, value: Value, step: Step) -> Frame:
        if isinstance(value, Pairs):
            return self._built(Argument(value, step.call.at), step)
        if isinstance(value, Unknown):
            return value.as_frame(is_sure=True).copy() if value.parent is None else Frame(is_open=True)
        if isinstance(value, Frame):
            return replace(value.copy("frame"), is_open=value.is_open or value.kind == "series")
        return Frame(is_open=True, library=step.library)

    def split(self, step: Step) -> Value:
        """Two parts of each argument."""
        parts = [frame_of(argument.value) or argument.value for argument in step.call.positional]
        return Items([part.copy() if isinstance(part, Frame) else part for part in parts for _ in range(2)])

    def _read(self, step: Step, arguments: list[Argument]) -> dict[str, Origins]:
        found: dict[str, Origins] = {}
        for value, at, _ in arguments:
            found |= self._uses.read_all(step.frame, value, at)
        return found


def _beside(frames: list[Frame]) -> Frame:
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
