"""What a rerun did to the results: the outputs of its cells and the variables, before and after.

Nothing is called the same unless it was compared in full. Every Python kernel may load this, so it is light.
"""

from collections import defaultdict, deque
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any

from jupyter_wes.base.text import first_few, plural, printable
from jupyter_wes.notebook.comparison import differences
from jupyter_wes.notebook.comparison.differences import Move, named, short
from jupyter_wes.notebook.comparison.outputs import CUT, SCRIPTED, Form, Output, Shown, read_outputs
from jupyter_wes.notebook.journal import ABSENT, CODE_TYPES, Kind, Subject, Value
from jupyter_wes.syntax.document import Document, Part, output_text

MOST_LISTED = 30  # Outputs, and variables.
_MOST_MOVES = 8  # Of one output.
_MOST_FACTS = 8


@dataclass(frozen=True)
class Results:
    """`outputs` are by the position of their cell, and `values` are as in `Staleness.now`.

    The cells in `cut` have more outputs than are here. So has one with an output of a type that nbformat lacks.
    """

    outputs: Mapping[int, Sequence[Output]]
    values: Mapping[Subject, Value] = field(default_factory=dict)
    cut: Collection[int] = ()


@dataclass(frozen=True)
class LastShown:
    """The outputs of a cell's last run. Empty if they are unknown. IPython's history lacks what was displayed."""

    outputs: list[dict[str, Any]]
    has_displays: bool = True

    def to_compare_with(self, new: Sequence[Output]) -> list[dict[str, Any]]:
        is_enough = self.has_displays or all(output.get("output_type") != "display_data" for output in new)
        return self.outputs if is_enough else []


def with_last_shown(document: Document, found: Mapping[int, LastShown]) -> Document:
    """`found` is by position."""

    def updated(part: Part) -> Part:
        if (last := found.get(part.cell or 0)) is None:
            return part
        return replace(part, output=output_text(last.outputs), has_failed=any("ename" in each for each in last.outputs))

    return replace(document, parts=tuple(map(updated, document.parts)))


class Verdict(StrEnum):
    SAME = "same"
    CHANGED = "changed"
    NOT_COMPARED = "not compared"


@dataclass(frozen=True)
class Change:
    """Of an output in the `cell`, or else of a variable. Only `moves` and `pictures` hold the user's values.

    `pictures` are the data URLs of the old plot and the new, and either may be empty.
    """

    what: str
    verdict: Verdict
    summary: str = ""
    cell: int | None = None
    moves: Sequence[Move] = ()
    more_moves: int = 0
    pictures: tuple[str, str] = ("", "")

    @property
    def title(self) -> str:
        return f"Cell {self.cell}, {self.what}" if self.cell else f"`{self.what}`"


@dataclass(frozen=True)
class ResultsDiff:
    outputs: Sequence[Change]
    variables: Sequence[Change]
    timings_differ: bool = False

    @property
    def has_changes(self) -> bool:
        return any(change.verdict == Verdict.CHANGED for change in (*self.outputs, *self.variables))

    @property
    def is_same(self) -> bool:
        """Something was compared, and all of it in full."""
        return {change.verdict for change in (*self.outputs, *self.variables)} == {Verdict.SAME}

    @property
    def headline(self) -> str:
        same, changed, unknown = (len(_with(self.outputs, verdict)) for verdict in Verdict)
        total = len(self.outputs)
        said = []
        if changed:
            said.append(f"{changed:,} of {plural(total, 'output')} changed" if total > 1 else "the output changed")
        elif same:
            subject = plural(same, "output") if unknown else f"all {same:,} outputs" if same > 1 else "the output"
            aside = ", apart from timings" if self.timings_differ else ""
            said.append(f"{subject} {'are' if same > 1 else 'is'} the same{aside}")
        if unknown:
            said.append(f"{plural(unknown, 'output')} could not be compared in full")
        if not total:
            said.append("there are no outputs to compare")
        same, changed, unknown = (len(_with(self.variables, verdict)) for verdict in Verdict)
        if changed:
            said.append(f"{plural(changed, 'variable')} changed")
        if unknown:
            said.append(f"{plural(unknown, 'variable')} could not be compared")
        if same and not changed and not unknown:
            said.append("no variable changed")
        sentence = "; ".join(said)
        return f"{sentence[0].upper()}{sentence[1:]}."

    @property
    def listed(self) -> list[Change]:
        """Errors come first, so that no limit hides one."""
        outputs = sorted(_with(self.outputs, Verdict.CHANGED), key=lambda change: change.what != Form.ERROR)
        return [*outputs[:MOST_LISTED], *_with(self.variables, Verdict.CHANGED)[:MOST_LISTED]]

    @property
    def notes(self) -> list[str]:
        """What is not listed, and what was not compared, by the reason."""
        changed = _with([*self.outputs, *self.variables], Verdict.CHANGED)
        notes = [f"And {plural(more, 'more change')}."] if (more := len(changed) - len(self.listed)) else []
        reasons: defaultdict[str, dict[str, None]] = defaultdict(dict)
        for change in _with([*self.outputs, *self.variables], Verdict.NOT_COMPARED):
            reasons[change.summary][f"cell {change.cell}" if change.cell else change.title] = None
        return notes + [f"{reason}: {first_few(list(places))}." for reason, places in reasons.items()]

    def text(self, *, values: bool = True) -> str:
        """Without `values` it has only shapes, the names of variables, columns and errors, and counts."""
        lines = [self.headline]
        for change in self.listed:
            lines.append(f"- {change.title}: {change.summary}")
            if values:
                lines += [f"    {move}" for move in change.moves]
                lines += [f"    and {change.more_moves:,} more"] if change.more_moves else []
        return printable("\n".join(lines + self.notes))


def compare(before: Results, after: Results) -> ResultsDiff:
    """Of the cells in `after`, which are those that ran."""
    outputs: list[Change] = []
    timings_differ = False
    for cell in sorted(after.outputs):
        old, new = read_outputs(before.outputs.get(cell, ())), read_outputs(after.outputs[cell])
        if cell in before.cut or cell in after.cut:
            outputs.append(_not_compared(Form.OTHER, cell, "it was cut short"))
            old, new = ([shown for shown in side if shown.form == Form.ERROR] for side in (old, new))
        for was, now in _paired(old, new):
            # Python gives a warning only once, so one that is gone tells nothing.
            if was is None or was.form != Form.WARNING:
                outputs.append(_of_output(cell, was, now, had_any=bool(old)))
                timings_differ |= was is not None and now is not None and was.timings != now.timings
    return ResultsDiff(outputs, list(_of_variables(before.values, after.values)), timings_differ)


def _with(changes: Sequence[Change], verdict: Verdict) -> list[Change]:
    return [change for change in changes if change.verdict == verdict]


def _paired(old: Sequence[Shown], new: Sequence[Shown]) -> Iterator[tuple[Shown | None, Shown | None]]:
    """Those that are alike, and between them those of one form, in their order."""
    done_old = done_new = 0
    for left, right in differences.unlike_stretches([s.digest for s in old], [s.digest for s in new]):
        yield from zip(old[done_old : left.start], new[done_new : right.start], strict=True)
        waiting: defaultdict[Form, deque[Shown]] = defaultdict(deque)
        for at in left:
            waiting[_family(old[at])].append(old[at])
        for at in right:
            others = waiting[_family(new[at])]
            yield others.popleft() if others and new[at].form != Form.WARNING else None, new[at]
        yield from ((shown, None) for others in waiting.values() for shown in others)
        done_old, done_new = left.stop, right.stop
    yield from zip(old[done_old:], new[done_new:], strict=True)


def _family(shown: Shown) -> Form:
    """A printed table gives its size only while it is long."""
    return Form.TEXT if shown.form == Form.TABLE and not shown.tables else shown.form


def _not_compared(form: Form, cell: int, reason: str) -> Change:
    return Change(form, Verdict.NOT_COMPARED, f"Not compared, as {reason}", cell)


def _of_output(cell: int, old: Shown | None, new: Shown | None, *, had_any: bool) -> Change:
    if old and new:
        return _of_pair(cell, old, new)
    shown = old or new
    assert shown is not None
    if not had_any and shown.form != Form.ERROR:
        return _not_compared(shown.form, cell, "there was no earlier output")
    if shown.is_opaque:
        return _not_compared(shown.form, cell, shown.unseen)
    state = "new" if new else "gone"
    summary = f"{short(shown.name)} is {state}" if shown.name else state
    moves = [Move("", "", short(shown.text, 200))] if shown.text and not shown.tables else []
    pictures = ("", shown.picture) if new else (shown.picture, "")
    return Change(shown.form, Verdict.CHANGED, summary, cell, moves, pictures=pictures)


def _of_pair(cell: int, old: Shown, new: Shown) -> Change:
    if old.is_opaque or new.is_opaque:
        return _not_compared(new.form, cell, new.unseen if new.is_opaque else old.unseen)
    if old.digest == new.digest:
        if new.unseen == CUT:
            return Change(new.form, Verdict.NOT_COMPARED, "No change in the part that is displayed", cell)
        return _not_compared(new.form, cell, new.unseen) if new.unseen else Change(new.form, Verdict.SAME, cell=cell)
    if new.form == Form.PLOT:
        return Change(new.form, Verdict.CHANGED, "changed", cell, pictures=(old.picture, new.picture))
    if new.form == Form.ERROR:
        summary = f"{short(old.name)} → {short(new.name)}" if old.name != new.name else f"another {short(new.name)}"
        return Change(new.form, Verdict.CHANGED, summary, cell, [Move("", short(old.text), short(new.text))])
    found = [differences.of_tables(a, b) for a, b in zip(old.tables, new.tables, strict=False)]
    found.append(differences.of_texts(old.text, new.text))
    facts = differences.shape_facts(old.size, new.size) + [fact for each in found for fact in each.facts]
    if len(old.tables) != len(new.tables):
        facts.insert(0, f"{len(old.tables):,} → {plural(len(new.tables), 'table')}")
    if not facts and new.has_script:
        return _not_compared(new.form, cell, SCRIPTED)
    moves = [move for each in found for move in each.moves]
    summary = "; ".join(facts[:_MOST_FACTS]) or "changed in its layout, or past the part that Wes reads"
    return Change(new.form, Verdict.CHANGED, summary, cell, moves[:_MOST_MOVES], len(moves[_MOST_MOVES:]))


def _of_variables(before: Mapping[Subject, Value], after: Mapping[Subject, Value]) -> Iterator[Change]:
    """Functions and classes are code, not results. A token that was not renewed is of a value that no run wrote."""
    for subject in {**after, **before}:
        old, new = before.get(subject, ABSENT), after.get(subject, ABSENT)
        is_code = (old if new == ABSENT else new).type in CODE_TYPES
        if subject.kind != Kind.VARIABLE or is_code or (old == new and (new == ABSENT or not new.is_exact)):
            continue
        if old == ABSENT:
            yield Change(subject.name, Verdict.NOT_COMPARED, "Not compared, as there was no earlier value")
        elif facts := _value_facts(old, new):
            yield Change(subject.name, Verdict.CHANGED, "; ".join(facts))
        elif old.is_exact and new.is_exact:
            yield Change(subject.name, Verdict.SAME)
        else:
            yield Change(subject.name, Verdict.NOT_COMPARED, "Not compared, as there is no exact fingerprint")


def _value_facts(old: Value, new: Value) -> list[str]:
    """The keys of a dict may be data, so they are only counted."""
    if new == ABSENT:
        return ["gone"]
    if old.type != new.type:
        return [f"{old.type} → {new.type}"]
    facts = differences.shape_facts(old.shape, new.shape)
    is_table = len(new.shape) == 2
    if is_table and old.parts and new.parts:
        facts += differences.column_facts(list(old.parts), list(new.parts))
    changed = [name for name, digest in new.parts.items() if _differ(old.parts.get(name, digest), digest)]
    if changed and not is_table:
        facts.append(f"{plural(len(changed), 'item')} changed")
    elif changed and old.shape[:1] == new.shape[:1]:
        facts.append(f"values changed in {named(changed)}")
    return facts or (["changed"] if old.is_exact and new.is_exact and not old.matches(new) else [])


def _differ(old: str, new: str) -> bool:
    """Some parts of an inexact value may be exact. The others are tokens, which start with a tilde."""
    return old != new and not old.startswith("~") and not new.startswith("~")
