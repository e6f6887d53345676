"""The calls that take several frames. A row of the table names one of these functions with `does`."""

from collections.abc import Sequence
from dataclasses import replace

from jupyter_wes.graph.data.frames import with_computed
from jupyter_wes.graph.data.loading import built
from jupyter_wes.graph.data.model import Action, Origin
from jupyter_wes.graph.data.step import Step
from jupyter_wes.graph.data.values import (
    HOLE,
    OTHER,
    Argument,
    Frame,
    Items,
    Pairs,
    Text,
    Unknown,
    Value,
    beside,
    elements,
    frame_of,
    is_listed,
    leaves,
    stacked,
    texts,
)


def merge(step: Step) -> Value:
    left = step.as_frame(step.frame) if step.frame.kind == "series" else step.frame
    others = [_operand(one, step) for one in leaves(step.given("other"))]
    right = stacked(others) if others else Frame(is_open=True)
    keys = step.read(step.all_given("on"))
    for value, at, _ in step.all_given("on") + step.all_given("right_on"):
        for name, origins in step.uses.read_all(right, value, at).items():
            if name in keys or is_listed(value):
                keys[name] = keys.get(name, origins) | origins
    keys = step.read(step.all_given("left_on")) | keys
    result = beside([left, right])
    result.columns |= keys
    result.is_open |= bool(step.all_given("widens"))
    named = step.all_given("on") + step.all_given("left_on")
    is_crossed = any(how.value == "cross" for how in texts(step.given("how")))
    is_natural = not named and step.row.get("is_natural") and not step.all_given("unless") and not is_crossed
    if is_natural:
        step.uses.align([left, right], step.call.at)
    if is_natural or not all(is_listed(one.value) for one in named):
        result.is_open |= bool(named)
        return result
    shared = sorted(set(left.labels).intersection(right.labels).difference(keys))
    step.uses.align([Frame({name: one.columns[name] for name in shared}) for one in (left, right)], step.call.at)
    for frame, suffix in zip((left, right), _suffixes(step), strict=False):
        for name in shared if suffix else ():
            step.uses.read(frame, Text(name), step.call.at, Action.RENAMED)
            step.uses.make(result, Text(name + suffix), step.call.at, is_new=True)
            if all(_suffixes(step)):
                result.remove(name, left.columns[name] | right.columns[name])
            else:
                result.columns[name] = (right if frame is left else left).columns[name]
        if suffix and not (left.is_closed and right.is_closed):
            result.patterns[HOLE + suffix] = frozenset({Origin(step.call.site, False)})
    return result


def _suffixes(step: Step) -> list[str]:
    both = elements(step.given("suffixes")).values if step.given("suffixes") else []
    given: Sequence[Value | None] = both or [step.given("left_suffix"), step.given("right_suffix")]
    pairs = zip(given, step.row.get("default_suffixes", ["", ""]), strict=False)
    return [one.value if isinstance(one, Text) else "" if one else default for one, default in pairs]


def concatenate(step: Step) -> Value:
    found: list[Value] = []
    for value, _, _ in step.all_given("other"):
        if not isinstance(value, Pairs):
            found += leaves(value)
        else:  # A method is given one record, and a function its frames by their keys.
            found += [value] if step.call.receiver else [part for _, part in value.entries.values()]
    frames = [step.frame] if step.call.receiver else []
    is_across = step.is_across or step.row.get("is_across")
    if found and not (frames or is_across) and all(isinstance(one, Frame) and one.kind == "series" for one in found):
        return found[0]
    frames += (_operand(one, step) for one in found)
    if not frames:
        return with_computed(Frame(library=step.library), step.call.at)
    if not is_across:
        step.uses.align(frames, step.call.at)
    result = beside(frames) if is_across else stacked(frames)
    return with_computed(result, step.call.at) if step.all_given("unless") else result


def _operand(value: Value, step: Step) -> Frame:
    if isinstance(value, Pairs):
        return built(Argument(value, step.call.at), step)
    if isinstance(value, Unknown):
        return value.as_frame(is_sure=True).copy() if value.parent is None else Frame(is_open=True)
    if isinstance(value, Frame):
        return replace(value.copy("frame"), is_open=value.is_open or value.kind == "series")
    return Frame(is_open=True, library=step.library)


def cross(step: Step) -> Value:
    """The index is that of the series which it is given, and the data name the columns."""
    given = [frame for one in leaves(step.given("index")) if (frame := frame_of(one))]
    index = {name: frame.columns[name] for frame in given for name in frame.labels}
    return with_computed(Frame(index, index=tuple(index), library=step.library), step.call.at)


def split(step: Step) -> Value:
    """Two parts of each argument."""
    parts = [frame_of(argument.value) or argument.value for argument in step.call.positional]
    return Items([part.copy() if isinstance(part, Frame) else part for part in parts for _ in range(2)])


def align(step: Step) -> Value:
    return Items([replace(step.frame.copy(), is_open=True), _operand(step.given("other") or OTHER, step)])
