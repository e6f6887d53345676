"""The words for what is out of date and for what a refresh will run, which all front ends share.

They name cells, variables, definitions and files, and never a value, a column or a key.
"""

import os
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from jupyter_wes.base.text import first_few, plural
from jupyter_wes.notebook.cell_states import FOLLOWING, Cause, CellState, Why
from jupyter_wes.notebook.journal import ABSENT, Act, CellRun, Kind, Subject
from jupyter_wes.notebook.matching import SCRATCH
from jupyter_wes.notebook.planning import Goal, plan
from jupyter_wes.notebook.staleness import Staleness

UP_TO_DATE = "No cell is out of date."
_OF_THE_CELL = {
    Why.EDITED: "edited since it ran",
    Why.NOT_RUN: "has not run in this kernel",
    Why.INTERRUPTED: "was interrupted",
}
_MOST_CAUSES = 4
_PLURALS = {"comes": "come", "has": "have", "may": "may"}


class Step(NamedTuple):
    """A cell of a plan. `seconds` is None if it has not run."""

    state: CellState
    why: str
    seconds: float | None
    acts: str  # Such as "uses the network". If there are any, the cell needs a yes of its own.

    @property
    def line(self) -> str:
        took = "" if self.seconds is None else f" ({duration(self.seconds)} last time)"
        acts = f". It {self.acts}, so it needs a yes of its own" if self.acts else ""
        return f"cell {self.state.cell.position}{took}: {self.why}{acts}"


class Explainer:
    """Paths are told from `folder`, which is by default the current one, for the files that it `may_name`."""

    def __init__(
        self, staleness: Staleness, folder: Path | None = None, may_name: Callable[[str], bool] = lambda path: True
    ) -> None:
        self._may_name = may_name
        self._staleness = staleness
        self._folder = folder

    def causes(self, state: CellState) -> list[str]:
        """What is certain comes before what only may follow."""
        ordered = sorted(state.causes, key=lambda cause: cause.why in FOLLOWING)
        told = _joined(dict.fromkeys(self._cause(state, cause) for cause in ordered))
        return told if len(told) <= _MOST_CAUSES + 1 else [*told[:_MOST_CAUSES], f"{len(told) - _MOST_CAUSES} more"]

    def cell_lines(self) -> list[str]:
        return [f"cell {state.cell.position}: {'; '.join(self.causes(state))}" for state in self._staleness.marked]

    def variable_lines(self) -> list[str]:
        """The variables that a fresh run from the top would leave otherwise, or not at all."""
        staleness = self._staleness
        lines = []
        if differing := [subject for subject, _ in staleness.differing() if subject.kind == Kind.VARIABLE]:
            lines.append(f"Not as a fresh run would leave {_it(differing)}: {names(differing)}.")
        if left_over := staleness.left_over():
            lines.append(f"Still in the kernel, although no cell defines {_it(left_over)}: {names(left_over)}.")
        return lines

    def steps(self, goal: Goal) -> list[Step]:
        states = plan(self._staleness, goal)
        needed: dict[int, dict[Subject, int]] = {state.cell.position: {} for state in states}
        for state in states:
            for subject, expected in state.needs.items():
                needed.get(expected.source, {}).setdefault(subject, state.cell.position)
            for share in state.shares:
                needed.get(share.source, {}).setdefault(share.other, state.cell.position)
        return [
            Step(s, self._reason(s, goal, needed), s.run.seconds if s.run else None, acts_text(s.acts)) for s in states
        ]

    def place(self, run: CellRun) -> str:
        """Such as "cell 4" or "a cell since deleted"."""
        if run.digest == SCRATCH:
            return "Wes's scratch code"
        position = self._staleness.past.position_of(run)
        if position is None:
            return "a cell since deleted" if run.cell_id else "a cell since deleted or edited"
        is_same_code = self._staleness.states[position].cell.effects.digest == run.digest
        return f"cell {position}" if is_same_code else f"an earlier version of cell {position}"

    def _reason(self, state: CellState, goal: Goal, needed: dict[int, dict[Subject, int]]) -> str:
        position = state.cell.position
        if state.needs_running:
            return "; ".join(self.causes(state))
        if position == goal.cell:
            return "you asked for it"
        if wanted := needed[position]:
            subject = min(wanted, key=lambda each: (self._is_held(each, wanted[each]), each.kind != Kind.VARIABLE))
            return f"makes {self._name(subject)} again for cell {wanted[subject]}"
        remade = [subject for subject, expected in state.needs.items() if expected.source in needed]
        expected = self._staleness.expected
        if restored := sorted(s for s in state.gives if s in expected and expected[s].source == position):
            subject = min(restored, key=lambda each: (each.name != goal.name, each.kind != Kind.VARIABLE))
            if goal.name or not remade or subject in remade:
                return f"leaves {self._name(subject)} as a fresh run would"
        return f"uses {self._name(remade[0])}, which is made again" if remade else "has not run in this kernel"

    def _is_held(self, subject: Subject, reader: int) -> bool:
        expected = self._staleness.states[reader].needs.get(subject)
        value = expected.value if expected else None
        return value is not None and value.matches(self._staleness.now.get(subject, ABSENT))

    def _cause(self, state: CellState, cause: Cause) -> str:
        if cause.subject is None:
            return _OF_THE_CELL[cause.why]
        name = self._name(cause.subject)
        match cause.why:
            case Why.CHANGED if cause.source is None:
                return self._changed_outside(cause.subject)
            case Why.CHANGED:
                value = state.needs[cause.subject].value
                return f"{name} {'has' if value and value.is_exact else 'may have'} changed in cell {cause.source}"
            case Why.OUT_OF_ORDER if cause.by:
                return self._out_of_order(state, name, cause.by)
            case Why.UNDONE if cause.by:
                return f"its change to {name} was lost when {self.place(cause.by)} ran again"
            case Why.SHARING if any(each.other == cause.subject and not each.is_tied for each in state.shares):
                return f"its change could reach {name}, which cell {cause.source} makes another object"
            case Why.SHARING:
                return f"its change did not reach {name}, which cell {cause.source} ties to the same object"
            case Why.CACHED:
                return f"was answered from a cache that was filled with an earlier {name}"
            case Why.UNDEFINED:
                return f"uses {name}, {self._undefined(state, cause.subject)}"
            case Why.UNSEEDED if cause.by:
                return f"drew from {name} that {self.place(cause.by)} had set, and no cell above sets it now"
            case Why.RESTS_ON_UNDEFINED:
                lacks = state.needs[cause.subject].lacks
                what = "seed" if lacks and lacks.kind == Kind.STATE else "name"
                return f"{name}, from cell {cause.source}, rests on a {what} that no cell above it defines"
        source = self._staleness.states[cause.source or state.cell.position]
        return f"{name} comes from cell {cause.source}, which {'has failed' if source.has_failed else 'is out of date'}"

    def _out_of_order(self, state: CellState, name: str, by: CellRun) -> str:
        position = self._staleness.past.position_of(by)
        if position == state.cell.position:
            return f"ran again on its own change to {name}"
        return f"got {name} from {self.place(by)}{', below it' if position else ''}"

    def _changed_outside(self, subject: Subject) -> str:
        name = self._name(subject)
        is_gone = self._staleness.now.get(subject, ABSENT) == ABSENT
        if subject.kind == Kind.CODE and subject.name:
            return f"{name} {'is gone from' if is_gone else 'changed in'} {self._path(subject.file)}"
        return f"{name} is gone" if is_gone else f"{name} changed"

    def _undefined(self, state: CellState, subject: Subject) -> str:
        position = state.cell.position
        writers = [at for at, other in self._staleness.states.items() if subject in other.gives and at != position]
        if above := [at for at in writers if at < position]:
            return f"which cell {above[-1]} deletes"
        makers = [at for at in writers if subject not in self._staleness.states[at].cell.effects.reads]
        return f"which is defined only below, in cell {makers[0]}" if makers else "which no cell defines any more"

    def _name(self, subject: Subject) -> str:
        if subject.kind == Kind.FILE or not subject.name:
            return self._path(subject.name or subject.file)
        if subject.kind == Kind.STATE:
            return subject.name if subject.name[0].isupper() else f"the {subject.name}"
        return f"`{subject.name}`"

    def _path(self, path: str) -> str:
        if not self._may_name(path):
            return "a private file"
        with suppress(ValueError, OSError):  # It is on another drive, or the current folder is gone.
            relative = Path(os.path.relpath(path, self._folder))
            if relative.parts.count(os.pardir) <= 2:
                return relative.as_posix()
        return path


def _joined(causes: Iterable[str]) -> list[str]:
    """Variables of which the same is said share a sentence."""
    subjects: dict[tuple[str, str], list[str]] = {}
    for cause in causes:
        name, verb, rest = cause.split(" ", 2) if cause.count(" ") > 1 else ("", "", "")
        if name.startswith("`") and verb in _PLURALS:
            subjects.setdefault((verb, rest), []).append(name)
        else:
            subjects["", cause] = []
    return [
        f"{first_few(named)} {_PLURALS[verb] if named[1:] else verb} {rest}" if named else rest
        for (verb, rest), named in subjects.items()
    ]


def plan_lines(steps: Sequence[Step], modules: Sequence[str] = ()) -> list[str]:
    """`modules` will be reloaded first."""
    lines = [f"Reload {first_few([f'`{name}`' for name in modules])}."] if modules else []
    if steps:
        lines += [f"{plan_summary(steps)}:", *(f"  {step.line}" for step in steps)]
    return lines


def plan_summary(steps: Sequence[Step]) -> str:
    """Such as "Run up to 3 cells, which took 12 s last time". A cell is left out if its inputs come out the same."""
    count = "1 cell" if len(steps) == 1 else f"up to {plural(len(steps), 'cell')}"
    times = [step.seconds for step in steps if step.seconds is not None]
    if not times:
        return f"Run {count}"
    which = "which" if len(times) == len(steps) else f"of which {len(times):,}"
    return f"Run {count}, {which} took {duration(sum(times))} last time"


def acts_text(acts: Collection[Act]) -> str:
    """It goes on from "It"."""
    return " and ".join(act for act in Act if act in acts)


def duration(seconds: float) -> str:
    if seconds < 0.1:
        return "under 0.1 s"
    if seconds < 90:
        return f"{seconds:.1f} s" if seconds < 10 else f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def names(subjects: Collection[Subject]) -> str:
    return first_few([f"`{subject.name}`" for subject in sorted(subjects)])


def _it(subjects: Collection[Subject]) -> str:
    return "it" if len(subjects) == 1 else "them"
