"""The calls that make a frame. A row of the table names one of these functions with `does`."""

from dataclasses import replace

from jupyter_wes.graph.data import plain, table
from jupyter_wes.graph.data.embedded import in_sql_expression, selected, tables
from jupyter_wes.graph.data.frames import with_computed
from jupyter_wes.graph.data.model import Action, Origin
from jupyter_wes.graph.data.step import Step
from jupyter_wes.graph.data.uses import NOWHERE
from jupyter_wes.graph.data.values import (
    HOLE,
    NONE,
    RECORDS,
    SOME_TEXT,
    Argument,
    Constant,
    Frame,
    Items,
    Pairs,
    Text,
    Value,
    beside,
    elements,
    frame_of,
    is_listed,
    leaves,
    options,
    stacked,
    strings,
    texts,
)


def load(step: Step) -> Value:
    call = step.call
    source, sql_table, written = step.run.files.source(call)
    is_in_parts = any(plain.truth(one.value) is not False for one in step.all_given("several"))
    sheets = call.given(step.row.get("keyed", ""))
    is_by_key = sheets == NONE or isinstance(sheets, Items)
    renamers = {} if is_in_parts or is_by_key or "gives" in step.row else _renamers(step)
    origin = Origin(call.site, True, source, call.at.end, renamers.get("column"), sql_table, written is not None)
    frame = _as_stored(step, origin, written)
    for value, at, _ in step.all_given("labels"):
        frame = step.run.frames.relabelled(replace(frame, columns={}, rest=()), value, at)
    index = [one for value, _, _ in step.all_given("index") for one in leaves(value)]
    if any(isinstance(one, Constant) and type(one.value) is int for one in index):
        frame = _indexed_by_position(step, frame, origin, index)
    for text, at in strings(step.all_given("index")):
        origins = frame.columns.get(text.value, frozenset({origin}))
        if origin in origins:  # It is equal to the origin of the columns, but renamed by other code.
            frame.columns[text.value] = origins - {origin} | {replace(origin, renamer=renamers.get("index"))}
        frame.index += tuple(step.uses.read_all(frame, text, at, Action.LOADED))
    for value, at, _ in step.all_given("mentions"):
        frame.columns |= step.uses.read_all(frame, value, at, Action.LOADED)
    for value, at, _ in step.all_given("keeps"):
        found = step.uses.read_all(frame, value, at, Action.LOADED)
        frame = frame.only(found) if is_listed(value) else frame
    for value, at, _ in step.all_given("statement"):
        for text in texts(value):
            names = selected(text)
            for alias in in_sql_expression(text).made:  # It is not the table's own.
                frame.columns[alias.value] = frozenset({replace(origin, table=None, is_written=False)})
            for name in in_sql_expression(text).reads if written else ():
                if name.value in frame.columns or name.value in frame.gone:
                    step.uses.read(frame, name, at, Action.LOADED)
            found = step.uses.read_all(frame, Items([*names.made]), at, Action.LOADED)
            step.uses.confirm(frame, found)
            frame.columns |= found
            frame = frame.only(found) if names.is_exact and text is value else frame
    if is_by_key:
        return Pairs({object(): (SOME_TEXT, frame)}, False)
    return Items([frame], False) if is_in_parts else frame


def _renamers(step: Step) -> table.Row:
    """There are none for a call that a library makes for us, as `map` does, since it is not written anywhere."""
    return table.rows("renamers").get(step.library, {}) if step.call.scope else {}


def _indexed_by_position(step: Step, frame: Frame, origin: Origin, positions: list[Value]) -> Frame:
    """The header tells which columns they are. Without one, any column may be in the index."""
    renamers = _renamers(step)
    if frame.rest or step.all_given("keeps") or step.all_given("labels"):
        anywhere = replace(origin, renamer=origin.renamer and origin.renamer + renamers["index"])
        columns = {name: o - {origin} | {anywhere} if origin in o else o for name, o in frame.columns.items()}
        return replace(frame, columns=columns, rest=tuple(group - {origin} | {anywhere} for group in frame.rest))
    names = tuple(name for number, name in enumerate(frame.columns) if Constant(number) in positions)
    own = frozenset({replace(origin, renamer=origin.renamer and renamers["index"])})
    return replace(frame, columns=frame.columns | dict.fromkeys(names, own), index=names)


def query(step: Step) -> Value:
    """SQL whose tables may be frames, by the names of their variables."""
    scope = step.call.scope
    for text, at in strings(step.all_given("statement")):
        variables = [step.frame.tables.get(name) or scope.lookup(name) for name in tables(text)] if scope else []
        if frames := [frame for value in variables if (frame := frame_of(value)) and frame.kind == "frame"]:
            source = beside(frames)
            source.is_open |= len(frames) < len(variables)
            names, result = in_sql_expression(text), selected(text)
            made = {name.value for name in names.made}
            for name in names.reads:
                if name.value not in made or step.uses.find(source, name.value) is not None:
                    step.uses.read(source, name, at)
            for name in names.made:
                step.uses.make(source, name, at)
            found = {name.value: step.uses.find(source, name.value) or NOWHERE for name in result.made}
            return source.only(found) if result.is_exact else replace(source, is_open=True)
    return load(step)


def register(step: Step) -> Value:
    """Frames under the names by which queries will know them."""
    named = {key.value: value for value, _, key in step.all_given("frames") if key}
    if isinstance(given := step.given("frames"), Pairs):
        named |= {str(name): value for name, (_, value) in given.entries.items()}
    return replace(step.frame, tables=named)


def _as_stored(step: Step, origin: Origin, written: Frame | None) -> Frame:
    own = frozenset({origin})
    frame = Frame(rest=(own,), library=step.library)
    is_as_stored = step.call.is_exact and table.words("reshaping").isdisjoint(step.call.keywords)
    if written:
        frame.columns = {name: origins | own for name, origins in written.columns.items()}
        frame.rest = tuple(group | own for group in written.rest) or frame.rest
        frame.patterns = dict(written.patterns)
        frame.gone = {name: origins | own for name, origins in written.gone.items() if is_as_stored}
        step.uses.confirm(frame, frame.columns)
    header = step.run.flow.header(origin.source) if origin.source else None
    if header and written:  # The file may be older than the code that writes it.
        step.uses.confirm(frame, header)
    elif header:
        frame.columns = dict.fromkeys(header, own)
        step.uses.confirm(frame, header)
        if is_as_stored and len(header) > 1:  # A header of one may have an odd separator.
            frame.rest = ()
            frame.patterns = {table.setting("unnamed").replace("*", HOLE): own}
    return frame


def build(step: Step) -> Value:
    data = step.all_given("data")
    frame = Frame(library=step.library)
    if data and not step.all_given("unless"):
        frame = built(data[0], step)
    elif data:
        frame = with_computed(frame, step.call.at)
    for value, at, _ in step.names:
        if data and RECORDS in leaves(data[0].value):  # The names choose among its keys.
            found = step.uses.read_all(frame, value, at, Action.LOADED)
            frame = frame.only(found) if is_listed(value) else frame
        else:
            frame = step.run.frames.relabelled(frame, value, at)
    frame.row_labels = _row_labels(step)
    frame.is_open |= any(not isinstance(one.value, Items) for one in step.all_given("index"))  # It may have a name.
    return frame


def built(data: Argument, step: Step) -> Frame:
    value = data.value
    if given := frame_of(value):
        frame = step.as_frame(given.only({}, "series") if given.kind == "row" else given)
        return replace(frame, library=step.library or frame.library)
    frame = Frame(library=step.library)
    records = [value] if isinstance(value, Pairs) else [o for one in elements(value).values for o in options(one)]
    for record in records:
        for key in leaves(record, 1) if isinstance(record, Pairs) else ():
            if isinstance(key, Text):
                step.uses.make(frame, key, data.at)
    for _, column in value.entries.values() if isinstance(value, Pairs) else ():
        if indexed := frame_of(column):
            frame.columns |= {name: indexed.columns[name] for name in indexed.index if name in indexed.columns}
            frame.index = indexed.index
    if rows := [row for record in records if (row := frame_of(record)) and row.kind == "row"]:
        return stacked(rows).copy("frame")
    if not frame.columns:
        renamer = _renamers(step).get("column")
        frame.rest = (frozenset({Origin(step.call.site, True, None, step.call.at.end, renamer)}),)
    frame.is_open |= not all(isinstance(record, Pairs) and record.is_exact for record in records)
    return frame


def series(step: Step) -> Value:
    """Its labels become columns only if `apply` or a constructor is given it."""
    data = step.given("data")
    return data if isinstance(data, Pairs) else Frame(kind="series", library=step.library, row_labels=_row_labels(step))


def _row_labels(step: Step) -> Items | None:
    return labels if isinstance(labels := step.given("index"), Items) else None
