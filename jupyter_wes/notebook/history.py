"""How a variable came to be what it is, and whether a fresh run from the top would give that.

It tells shapes and the names of columns or keys. The journal holds no values, so none can be told.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from itertools import groupby

from jupyter_wes.base.text import first_few, plural
from jupyter_wes.notebook.explaining import Explainer
from jupyter_wes.notebook.journal import ABSENT, CellRun, Subject, Value, variable
from jupyter_wes.notebook.planning import Goal, plan
from jupyter_wes.notebook.staleness import Staleness

_MOST_CHANGES = 12
_MOST_NAMES = 4
_NAME_CHARACTERS = 40


class Names(StrEnum):
    """Which parts of a value are named. The others are counted."""

    ALL = "all"
    COLUMNS = "columns"  # A dict's keys are values. This is what a model sees of a variable by default.
    NONE = "none"  # A pivot's columns are values too.


class Standing(StrEnum):
    """Each value is a sentence about the variable."""

    FRESH = "It is what a fresh run from the top gives."
    UNCOMPARED = "All that it was made from is up to date, but its value cannot be compared."
    DIFFERS = "It is not what a fresh run from the top gives."
    OUT_OF_DATE = "It comes from a cell that is out of date or has failed, so a fresh run may give something else."
    DOUBTFUL = "It rests on a name or a seed that no cell above defines, so a fresh run would fail or differ."
    LEFT_OVER = "No cell defines it, so a fresh run from the top would not have it."
    DELETED = "A fresh run from the top does not have it either."


@dataclass(frozen=True)
class History:
    """`changes` are oldest first. `rebuild` has the positions of the cells that would make it as a fresh run does."""

    name: str
    changes: list[str]
    standing: Standing
    rebuild: list[int]

    @property
    def story(self) -> str:
        return f"`{self.name}`: {'; '.join(self.changes) or 'not made in this kernel'}."

    @property
    def text(self) -> str:
        cells = first_few([str(position) for position in self.rebuild], 20)
        rebuild = f" Running {'cell' if len(self.rebuild) == 1 else 'cells'} {cells} would rebuild it."
        return f"{self.story}\n{self.standing}{rebuild if self.rebuild else ''}"


def history_of(staleness: Staleness, name: str, names: Names = Names.COLUMNS) -> History | None:
    """None if no run has made the variable, and no cell that has been reached would."""
    subject = variable(name)
    runs = runs_behind(staleness, subject)
    if not runs and subject not in staleness.expected:
        return None
    changes = []
    for (what, where), alike in groupby(_changes(staleness, subject, runs, names)):
        count = len(list(alike))
        times = "" if count == 1 else " twice" if count == 2 else f" {count:,} times"
        changes.append(f"{what}{times} {where}")
    if len(changes) > _MOST_CHANGES:
        changes[1 : 2 - _MOST_CHANGES] = [f"{len(changes) - _MOST_CHANGES + 1:,} more changes"]
    rebuild = [state.cell.position for state in plan(staleness, Goal(name=name))]
    return History(name, changes, _standing(staleness, subject), rebuild)


def runs_behind(staleness: Staleness, subject: Subject) -> list[CellRun]:
    """Oldest first, from the last run that made it anew."""
    runs = []
    run = staleness.past.writer(subject)
    while run:
        runs.append(run)
        goes_on = run.reads.get(subject, ABSENT) != ABSENT or run.writes[subject] == ABSENT
        run = staleness.past.writer(subject, before=run) if goes_on else None
    return runs[::-1]


def _changes(staleness: Staleness, subject: Subject, runs: list[CellRun], names: Names) -> Iterator[tuple[str, str]]:
    """What happened, and where."""
    explainer = Explainer(staleness)
    before = ABSENT
    for run in runs:
        found = run.reads.get(subject, before)
        if before != ABSENT and not before.matches(found):  # By a thread, say, or a widget's callback.
            yield "changed", "outside any cell"
        after = run.writes[subject]
        if found == ABSENT or not found.matches(after):
            what, preposition = _change(found, after, names)
            yield what, f"{preposition} {explainer.place(run)}"
        before = after
    if runs and not before.matches(staleness.now.get(subject, ABSENT)):
        yield "changed", "outside any cell"


def _change(before: Value, after: Value, names: Names) -> tuple[str, str]:
    """With the preposition that leads on to the cell."""
    if after == ABSENT:
        return "deleted", "by"
    if before == ABSENT or before.type != after.type:
        return (_size(after), "from") if after.shape else ("made", "by")
    if before.shape[:1] != after.shape[:1] and after.shape and not _is_mapping(after):
        return f"{after.shape[0]:,}", "after"
    if not (before.is_exact and after.is_exact):
        return "perhaps changed", "by"
    changed = {
        "added": [part for part in after.parts if part not in before.parts],
        "dropped": [part for part in before.parts if part not in after.parts],
        "rewritten": [part for part, digest in after.parts.items() if before.parts.get(part, digest) != digest],
    }
    if told := [f"{_parts(parts, after, names)} {verb}" for verb, parts in changed.items() if parts]:
        return " and ".join(told), "by"
    return (_size(after), "after") if after.shape and before.shape != after.shape else ("changed", "by")


def _size(value: Value) -> str:
    if _is_table(value) or value.type.endswith("Series"):
        return plural(value.shape[0], "row")
    return plural(value.shape[0], "item") if len(value.shape) == 1 else f"shape {value.shape}"


def _is_table(value: Value) -> bool:
    return len(value.shape) == 2 and bool(value.parts)


def _is_mapping(value: Value) -> bool:
    return bool(value.parts) and not _is_table(value)


def _parts(parts: list[str], value: Value, names: Names) -> str:
    is_table = len(value.shape) == 2
    if names == Names.ALL or (names == Names.COLUMNS and is_table):
        clipped = [part if len(part) <= _NAME_CHARACTERS else f"{part[:_NAME_CHARACTERS]}…" for part in parts]
        return first_few([f"`{part}`" for part in clipped], _MOST_NAMES)
    return plural(len(parts), "column" if is_table else "item")


def _standing(staleness: Staleness, subject: Subject) -> Standing:
    expected = staleness.expected.get(subject)
    now = staleness.now.get(subject, ABSENT)
    if expected is None or expected.value == ABSENT:
        return Standing.DELETED if now == ABSENT else Standing.LEFT_OVER
    if expected.lacks:
        return Standing.DOUBTFUL
    if expected.value is None:
        return Standing.OUT_OF_DATE
    if not expected.value.matches(now):
        return Standing.DIFFERS
    return Standing.FRESH if now.is_exact else Standing.UNCOMPARED
