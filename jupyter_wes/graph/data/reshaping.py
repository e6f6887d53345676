"""The calls that change one frame's columns. A row of the table names one of these functions with `does`."""

from dataclasses import replace

from jupyter_wes.graph.data import plain, table
from jupyter_wes.graph.data.embedded import LANGUAGES, in_shorthand
from jupyter_wes.graph.data.frames import with_computed
from jupyter_wes.graph.data.loading import built
from jupyter_wes.graph.data.model import Action, Origin
from jupyter_wes.graph.data.step import Step
from jupyter_wes.graph.data.values import (
    HOLE,
    OTHER,
    SOME_TEXT,
    Argument,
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
    chosen,
    concatenated,
    elements,
    frame_of,
    is_listed,
    labels_of,
    leaves,
    texts,
)


def same(step: Step) -> Value:
    given = step.call.given("0")
    if frame := frame_of(given):
        return replace(frame.copy(), is_open=frame.is_open or step.row.get("is_wider", False))
    return given if given and step.row.get("is_for_any") else OTHER


def listed(step: Step) -> Value:
    """A list of names stays one."""
    given = step.call.given("0")
    return replace(given, values=list(given.values)) if isinstance(given, Items) else OTHER


def choose(step: Step) -> Value:
    offered = step.given("names")
    return chosen(offered) if isinstance(offered, Items) and not step.row.get("is_several") else offered or OTHER


def offer(step: Step) -> Value:
    """A function is called with what the user picks from each keyword's list."""
    call = step.call
    keywords = {name: one._replace(value=chosen(one.value)) for name, one in call.keywords.items()}
    step.run.calls.apply(call.given("0"), [], call.at, replace(call, positional=[], keywords=keywords))
    return OTHER


def convert(step: Step) -> Value:
    return replace(step.frame.copy(), library=step.row["to"])


def by_column(step: Step) -> Value:
    """A dict's keys are columns. Any other argument is for all of them."""
    step.read([argument for argument in step.names if isinstance(argument.value, Pairs)])
    return step.frame.copy()


def records(step: Step) -> Value:
    how = step.given("how")
    orient = how.value if isinstance(how, Text) else None
    if orient == step.row["as_rows"]:
        return Items([step.frame.copy("row")], False)
    return step.frame.copy("row") if how is None or orient in step.row["as_columns"].split() else OTHER


def reduce(step: Step) -> Value:
    """One value for each column, or for each row."""
    return step.frame.only({}, "series") if step.is_across else step.frame.copy("row")


def derive(step: Step) -> Value:
    """Each keyword makes a field of a chart from the shorthand that it is given."""
    frame = step.frame.copy()
    for name, (value, at, key) in step.call.keywords.items():
        if key and name not in step.row["own"].split():
            for text in texts(value):
                if "(" in text.value or "." in text.value:
                    step.uses.read_all(frame, Items([*in_shorthand(text).reads]), at)
            step.uses.make(frame, key, at)
    return frame


def select(step: Step) -> Frame:
    if step.all_given("axis") and not step.is_across and step.row.get("is_across_unless_told"):
        return step.frame.copy()
    if step.row.get("is_lenient"):
        with step.run.guarded(True):
            return select(step._replace(row=step.row | {"is_lenient": False}))
    made, results, is_exact = _results(step)
    result = made.only(results) if is_exact else replace(made, is_open=True)
    if is_exact:
        result.gone = {name: origins for name, origins in made.columns.items() if name not in result.columns}
    return result


def add(step: Step) -> Value:
    return _results(step)[0]


def _results(step: Step) -> tuple[Frame, dict[str, Origins], bool]:
    """The frame with what the arguments make, the columns that they give, and whether those are all."""
    frame = step.frame.copy()
    results: dict[str, Origins] = {}
    is_exact = step.call.is_exact and bool(step.names)
    frame.is_open |= not step.call.is_exact
    for value, at, key in step.names:
        if key and "**" in step.row["names"]:
            if isinstance(value, Function):
                step.run.calls.apply(value, [frame.copy()], at)
            value = Expression(results=(Named(key, at),), is_renamed=True)
        is_exact &= not isinstance(value, Items) or value.is_exact
        for leaf in leaves(value):
            if isinstance(leaf, Text) and leaf.is_known and not table.pattern("wildcards").fullmatch(leaf.value):
                results |= step.uses.read_all(step.frame, leaf, at)
            elif isinstance(leaf, Expression):
                is_exact &= leaf.is_exact
                frame.is_open |= leaf.is_renamed and not leaf.is_exact
                for text, where in leaf.results:
                    if leaf.is_renamed:
                        step.uses.make(frame, text, where)
                    is_exact &= text.is_known
                    results[text.value] = frame.columns.get(text.value) or step.uses.read(frame, text, where)
            elif isinstance(leaf, Frame) and leaf.kind == "series":
                results |= leaf.columns
                frame.columns |= leaf.columns
            else:
                is_exact = False
                frame.is_open = True
    return frame, results, is_exact


def evaluate(step: Step) -> Value:
    """Strings that may assign, as in `c = a + b`."""
    frame = step.frame.copy()
    for language, find in LANGUAGES.items():
        for value, at, _ in step.all_given(language):
            for text in (leaf for leaf in leaves(value) if isinstance(leaf, Text)):
                for name in find(text).made:
                    step.uses.make(frame, name, at)
    return frame


def drop(step: Step) -> Value:
    return step.run.frames.dropping(step.frame, step.names, may_lack=bool(step.all_given("lenient")))


def get(step: Step) -> Value:
    with step.run.guarded(True):
        return step.run.frames.item(step.frame, step.names[:1]) if step.names else OTHER


def rename(step: Step) -> Value:
    frame = step.frame.copy()
    for mapping, at, _ in step.names:
        if isinstance(mapping, Pairs):
            frame = _renamed(
                step, frame, [(Argument(old, at), Argument(new, at)) for old, new in mapping.entries.values()]
            )
            frame = frame if mapping.is_exact else with_computed(frame, at, frame)
        elif isinstance(mapping, Unknown) or mapping is OTHER:
            frame = with_computed(frame, at, frame)
        elif not isinstance(mapping, Text | Items):  # Those name an axis outright.
            frame = step.run.frames.relabelled(frame, step.run.frames.mapped(labels_of(frame), mapping, at), at)
    return _renamed(step, frame, list(zip(step.all_given("old"), step.all_given("new"), strict=False)))


def _renamed(step: Step, frame: Frame, pairs: list[tuple[Argument, Argument]]) -> Frame:
    result = frame.copy()
    made = Frame(evidence=frame.evidence)
    for old, new in pairs:
        if isinstance(old.value, Text) and isinstance(new.value, Text) and old.value.value == new.value.value:
            made.columns |= step.uses.read_all(frame, Items([old.value, new.value]), old.at)
            continue
        # A file that is written anew has the new name already, and it stays the same column.
        done = {text.value: frame.columns[text.value] for text in texts(new.value) if text.value in frame.columns}
        if not any(text.value in frame.columns for text in texts(old.value)):
            made.columns |= done
        for name, origins in step.uses.read_all(frame, old.value, old.at, Action.RENAMED, bool(done)).items():
            if isinstance(old.value, Text):
                result.remove(name, origins)
        for text in texts(new.value) or [SOME_TEXT]:
            step.uses.make(made, text, new.at)
            if isinstance(old.value, Text) and old.value.value in result.index:
                result.index += (text.value,)
    result.columns |= made.columns
    result.patterns |= made.patterns
    result.is_open |= made.is_open
    result.gone = {name: origins for name, origins in result.gone.items() if name not in made.columns}
    return result


def relabel(step: Step) -> Value:
    labels = Items([argument.value for argument in step.names], step.call.is_exact)
    return step.run.frames.relabelled(step.frame, labels, step.call.at) if step.names else step.frame.copy()


def affix(step: Step) -> Value:
    affix = next(iter(texts(step.given("prefix") or step.given("suffix"))), SOME_TEXT)
    labels = labels_of(step.frame)
    pairs = [(affix, old) if "prefix" in step.row else (old, affix) for one in labels.values for old in texts(one)]
    return step.run.frames.relabelled(step.frame, Items([*map(concatenated, pairs)], labels.is_exact), step.call.at)


def name(step: Step) -> Value:
    """Of a series, which may be given a name as it becomes a frame."""
    frame = step.frame.copy()
    if plain.truth(step.given("unless")):
        return OTHER
    for value, at, _ in step.names:
        for text in texts(value):
            frame = frame.only({})
            step.uses.make(frame, text, at)
    if step.row.get("gives") == "frame":
        frame = with_computed(frame, step.call.at)
        frame.index = () if step.row.get("is_reset") else frame.index
    return frame


def set_index(step: Step) -> Value:
    frame = step.frame.copy()
    found = step.read(step.names)
    frame.columns |= found
    frame.index = tuple(found)
    return frame


def reset_index(step: Step) -> Value:
    frame = replace(step.frame.copy(), index=())
    if not step.frame.index and not plain.truth(step.given("discards")):
        frame.patterns |= {
            name.replace("*", HOLE): frozenset({Origin(step.call.site, False)}) for name in step.row["adds"].split()
        }
    return frame


def group(step: Step) -> Value:
    made, keys, _ = _results(step)
    made.columns |= keys
    is_index = step.row.get("is_index") and plain.truth(step.given("as_index")) is not False
    return replace(
        made,
        kind="group",
        keys=tuple(keys),
        index=tuple(keys) if is_index else (),
        is_open=step.frame.is_open or not keys,
    )


def aggregate(step: Step) -> Value:
    frame, call = step.frame, step.call
    if any(isinstance(leaf, Expression) for argument in call.positional for leaf in leaves(argument.value)):
        return replace(select(step._replace(row={"names": "* **"})), kind="frame")
    how = call.all_given(step.row["how"])
    result = frame.only({}, "frame")
    for value, at, _ in how[:1]:
        if isinstance(value, Pairs) and frame.kind != "series":
            result.columns |= step.uses.read_all(frame, value, at)
            is_flat = not any(isinstance(one, Items) for _, one in value.entries.values())
            result.levels = {} if is_flat else {str(name): [*leaves(one)] for name, (_, one) in value.entries.items()}
            return replace(
                result if is_listed(value) else frame.copy("frame"), is_open=not (is_flat and is_listed(value))
            )
        if frame.kind != "series" or not isinstance(value, Items | Pairs):
            kind = "series" if frame.kind == "series" else "frame"
            is_stacked = isinstance(value, Items) and frame.kind == "group"
            levels = {name: [*leaves(value)] for name in frame.labels if is_stacked and name not in frame.keys}
            return replace(frame.copy(kind), is_open=frame.is_open or isinstance(value, Items), levels=levels)
        return with_computed(result, at)
    for value, at, key in call.keywords.values():
        if isinstance(value, Items) and value.values and frame.kind != "series":
            step.uses.read_all(frame, value.values[0], at)
        step.uses.make(result, key or SOME_TEXT, at)
    result.is_open |= not call.is_exact
    return result


def count(step: Step) -> Value:
    """One number for each group, or for each value of some columns."""
    found = step.frame.columns if step.row.get("is_own") else step.read(step.names)
    frame = step.frame.only(found, "series")
    frame.index = tuple(frame.columns)
    is_frame = step.frame.kind == "group" and step.frame.keys != step.frame.index
    return with_computed(replace(frame, kind="frame", index=()), step.call.at) if is_frame else frame


def reshape(step: Step) -> Value:
    """It keeps some columns, and the data name the others."""
    index = step.read(step.all_given("index"))
    kept = index | step.read(step.names) | (step.frame.columns if step.row.get("keeps_columns") else {})
    frame = step.frame.only(kept, "frame")
    if not step.row.get("keeps_index"):
        frame = replace(frame, columns=kept, index=tuple(index))
    return with_computed(frame, step.call.at)


def spread(step: Step) -> Value:
    """Each value of a column becomes a column."""
    frame = step.as_frame(step.frame)
    if step.frame.kind == "series":
        frame.columns.clear()
    found = step.read(step.names)
    if not found or step.all_given("unless"):
        return with_computed(frame, step.call.at)
    for name, origins in found.items():
        frame.remove(name, origins)
        frame.patterns[f"{name}_{HOLE}"] = frozenset({Origin(step.call.site, False)})
    return frame


def apply(step: Step) -> Value:
    """The function is given each group, each row, or something that has no columns."""
    frame, call = step.frame, step.call
    given: Value = OTHER
    if frame.kind == "group" or step.is_across:
        given = frame.copy("frame" if frame.kind == "group" else "row")
    own = {word for role in ("how", "axis", "extra", "own") for word in step.row.get(role, "").split()}
    keywords = {name: argument for name, argument in call.keywords.items() if name not in own}
    extra = call.positional[1:] if frame.kind == "group" else []
    extra += (Argument(one, at) for value, at, _ in step.all_given("extra") for one in elements(value).values)
    function = step.given("how")
    result = step.run.calls.apply(function, [given], call.at, replace(call, positional=extra, keywords=keywords))
    if step.row.get("is_filter") or (given is OTHER and frame.kind != "series"):
        return frame.copy("frame")
    returned = built(Argument(result, call.at), step) if isinstance(result, Pairs) else frame_of(result)
    if returned is None or (returned.kind == "series" and isinstance(function, Function)):
        return frame.copy() if frame.kind == "series" else frame.only({}, "series")
    returned = step.as_frame(returned)
    return replace(returned, columns=frame.only({}).columns | returned.columns, index=frame.index, is_open=True)


def pipe(step: Step) -> Value:
    call = step.call
    more = replace(call, positional=call.positional[1:])
    return step.run.calls.apply(call.given("0"), [step.frame], call.at, more)
