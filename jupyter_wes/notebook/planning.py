"""The fewest cells that bring a notebook up to date, and running them one at a time.

Cells run in the notebook's order. One is added if a chosen cell needs what it leaves and the kernel no longer holds
that, so a change in place leads back to the source, and a name that is used again leads on to its last cell.
"""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field

from jupyter_wes.notebook.cell_states import CellState, Expected
from jupyter_wes.notebook.journal import ABSENT, Kind, Subject, announced, variable
from jupyter_wes.notebook.staleness import Staleness

_MOST_RUNS = 2  # Of one cell. A second mends what only the first could show, such as a new alias.


@dataclass(frozen=True)
class Goal:
    """By default, all that is out of date. Or else what one cell needs and that cell, or else one variable."""

    cell: int | None = None
    name: str | None = None


def plan(staleness: Staleness, goal: Goal, done: Collection[int] = ()) -> list[CellState]:
    """The most that will run. Where a cell leaves its values as they were, the later ones turn out not to be needed.

    `done` are the positions that have run for this goal already.
    """
    states = staleness.states
    if goal.cell is not None:
        chosen = {goal.cell} & (states.keys() - done)
        wanted: Mapping[Subject, Expected] = {}
    elif goal.name is not None:
        chosen = set()
        wanted = {s: expected for s, expected in staleness.expected.items() if s == variable(goal.name)}
    else:
        chosen = {position for position, state in states.items() if state.needs_running}
        wanted = {
            s: e for s, e in staleness.expected.items() if s.kind != Kind.FILE and not states[e.source].has_failed
        }
    is_everything = goal == Goal()
    while True:
        count = len(chosen)
        _add_sources(staleness, chosen, wanted)
        if is_everything:
            chosen.update(_readers_of_new_tokens(staleness, chosen))
        if len(chosen) == count:
            return [states[position] for position in sorted(chosen)]


def _add_sources(staleness: Staleness, chosen: set[int], wanted: Mapping[Subject, Expected]) -> None:
    """From the bottom up, so that a chain takes one pass."""
    first_writer: dict[Subject, int] = {}
    for position in sorted(chosen, reverse=True):
        first_writer.update(dict.fromkeys(staleness.states[position].gives, position))

    def is_held(subject: Subject, expected: Expected, parts: Collection[str] | None) -> bool:
        return expected.value is not None and expected.value.matches(staleness.now.get(subject, ABSENT), parts)

    for subject, expected in wanted.items():
        if subject in first_writer or not is_held(subject, expected, None):
            chosen.add(expected.source)
    for position, state in reversed(staleness.states.items()):
        for subject, expected in state.needs.items() if position in chosen else ():
            parts = None if subject in state.gives else state.parts_read(subject)
            if first_writer.get(subject, position) < position or not is_held(subject, expected, parts):
                chosen.add(expected.source)
        for share in state.shares if position in chosen else ():
            rebound = min(first_writer.get(subject, position) for subject in (share.changed, share.other))
            if rebound < share.source or not staleness.past.keeps(share):
                chosen.add(share.source)


def _readers_of_new_tokens(staleness: Staleness, chosen: set[int]) -> Iterator[int]:
    """A value without an exact fingerprint is never the same when it has been made again."""
    for position, state in staleness.states.items():
        inexact = (expected for expected in state.needs.values() if expected.value and not expected.value.is_exact)
        if position <= staleness.reached and not state.has_failed and any(e.source in chosen for e in inexact):
            yield position


@dataclass
class Refresh:
    """Whoever can run cells asks for the next one, with a new `Staleness` after each, and stops at the first error."""

    goal: Goal = Goal()
    ran: list[int] = field(default_factory=list)

    def next(self, staleness: Staleness) -> CellState | None:
        """None when it is over. A cell that is then still marked cannot be mended by running it."""
        counts = Counter(self.ran)
        state = next(iter(plan(staleness.after(self.ran), self.goal, self.ran)), None)
        if state is None or counts[state.cell.position] >= _MOST_RUNS:
            return None
        self.ran.append(state.cell.position)
        announced.clear()
        announced.add(state.cell.effects.digest)
        return state
