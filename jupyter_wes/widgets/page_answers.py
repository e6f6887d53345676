"""What a page asks about cells that are out of date, answered from a `Staleness`: the kernel's, or a static one.

A page names cells by id, since they can move between questions. `labextension/src/stale/protocol.ts` has the shapes.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jupyter_wes.base.commands import Commands
from jupyter_wes.base.errors import WesError
from jupyter_wes.base.text import first_few
from jupyter_wes.notebook.cell_states import CellState, Why
from jupyter_wes.notebook.comparison.results import Results, compare
from jupyter_wes.notebook.explaining import UP_TO_DATE, Explainer, acts_text, duration, plan_summary
from jupyter_wes.notebook.history import Names, history_of
from jupyter_wes.notebook.journal import ABSENT, Kind, Subject, Value
from jupyter_wes.notebook.planning import Goal, Refresh
from jupyter_wes.notebook.staleness import Staleness
from jupyter_wes.widgets.results_view import results_html

Answer = dict[str, Any]
QUESTIONS = Commands()  # By the question's `ask`.
_MOST_NAMES = 3


@dataclass(frozen=True)
class Situation:
    """`assess` takes `Staleness`'s `reached`. `changed_modules` are reloaded by running `reload_code`."""

    positions: dict[str, int]  # Of the code cells, by id.
    assess: Callable[[int], Staleness]
    folder: Path | None = None
    changed_modules: Callable[[], Sequence[str]] = list
    reload_code: str = ""
    running: Collection[str] = ()  # A page that has been reloaded does not know these cells.
    has_values: bool = False  # Or else its runs have only tokens, which say nothing of a variable's value.
    acting_reload: Callable[[], str] = str  # What a reload needs a yes for.

    def towards(self, cell: str | None, name: str | None) -> tuple[Staleness, Goal]:
        if cell is not None and cell not in self.positions:
            raise WesError("That cell is no longer in the notebook.")
        position = self.positions.get(cell or "")
        return self.assess(position or 0), Goal(position, name)


def marks_of(situation: Situation) -> list[Answer]:
    staleness = situation.assess(0)
    explainer = Explainer(staleness, situation.folder)
    marks = []
    for state in staleness.marked:
        if state.cell.id in situation.running:
            continue
        subjects = [cause.subject for cause in state.causes if cause.subject and cause.subject.kind == Kind.VARIABLE]
        names = list(dict.fromkeys(subject.name for subject in subjects))[:_MOST_NAMES]
        marks.append({"id": state.cell.id, "kind": _kind(state), "causes": explainer.causes(state), "names": names})
    return marks


def _kind(state: CellState) -> str:
    if not state.needs_running:
        return "undefined"
    return "waiting" if all(cause.why == Why.WAITING for cause in state.causes) else "stale"


@QUESTIONS.add()
def _marks(situation: Situation) -> list[Answer]:
    return marks_of(situation)


@QUESTIONS.add()
def _plan(situation: Situation, cell: str | None = None, name: str | None = None) -> Answer:
    staleness, goal = situation.towards(cell, name)
    explainer = Explainer(staleness, situation.folder)
    steps = explainer.steps(goal)
    if not steps:
        return {"summary": _nothing_to_run(staleness), "steps": []}
    summary = [f"{plan_summary(steps)}."]
    if modules := situation.changed_modules():
        summary.insert(0, f"Reload {first_few([f'`{module}`' for module in modules])}.")
    return {
        "summary": " ".join(summary),
        "steps": [
            {**_step(step.state), "why": step.why, "took": "" if step.seconds is None else duration(step.seconds)}
            for step in steps
        ],
    }


@QUESTIONS.add()
def _next(situation: Situation, ran: list[str], cell: str | None = None, name: str | None = None) -> Answer:
    staleness, goal = situation.towards(cell, name)
    state = Refresh(goal, [situation.positions[id] for id in ran if id in situation.positions]).next(staleness)
    return {
        "step": state and _step(state),
        "reload": situation.reload_code if situation.changed_modules() else "",
        "acting_reload": situation.acting_reload(),
        "last_run": staleness.runs[-1].number if staleness.runs else 0,
    }


@QUESTIONS.add()
def _history(situation: Situation, name: str) -> Answer | None:
    history = history_of(situation.assess(0), name, Names.ALL)
    if history is None:
        return None
    return {"changes": history.changes, "standing": history.standing.value, "can_rebuild": bool(history.rebuild)}


@QUESTIONS.add()
def _compare(situation: Situation, reruns: list[Answer], since: int) -> Answer:
    """The outputs of the cells that have run, and the variables that the runs after number `since` wrote."""
    placed = {situation.positions[rerun["id"]]: rerun for rerun in reruns if rerun["id"] in situation.positions}
    cut = [position for position, rerun in placed.items() if rerun.get("is_cut")]
    old, new = _values_around(situation.assess(0), since) if situation.has_values else ({}, {})
    diff = compare(
        Results({position: rerun["before"] for position, rerun in placed.items()}, old, cut),
        Results({position: rerun["after"] for position, rerun in placed.items()}, new, cut),
    )
    return {"summary": diff.headline, "html": results_html(diff) if diff.listed or diff.notes else ""}


def _values_around(staleness: Staleness, since: int) -> tuple[dict[Subject, Value], dict[Subject, Value]]:
    before: dict[Subject, Value] = {}
    for run in staleness.runs:
        for subject in run.writes.keys() - before.keys() if run.number > since else ():
            earlier = staleness.past.writer(subject, before=run)
            before[subject] = run.reads.get(subject, earlier.writes[subject] if earlier else ABSENT)
    return dict(sorted(before.items())), {subject: staleness.now.get(subject, ABSENT) for subject in sorted(before)}


def _nothing_to_run(staleness: Staleness) -> str:
    if not staleness.runs:
        return "No cell has run in this kernel yet."
    return (
        "Running cannot mend the marked cells, which need a name or a seed defined." if staleness.marked else UP_TO_DATE
    )


def _step(state: CellState) -> Answer:
    return {
        "id": state.cell.id,
        "position": state.cell.position,
        "code": state.cell.code,
        "acts": acts_text(state.acts),
    }
