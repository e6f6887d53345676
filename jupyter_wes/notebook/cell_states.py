"""What is found out about each cell: why it is out of date, what it needs from above, and what it gives."""

from collections.abc import Collection
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from jupyter_wes.notebook.journal import Act, Cell, CellRun, Subject, Value
from jupyter_wes.notebook.sharing import Share


class Why(StrEnum):
    EDITED = "edited"
    NOT_RUN = "not run"  # In this kernel, although a cell below it has.
    INTERRUPTED = "interrupted"
    CHANGED = "changed"  # The subject is no longer what the cell read.
    OUT_OF_ORDER = "out of order"  # It read what a later cell, a deleted one or the cell itself had left.
    UNDONE = "undone"  # Its change to the subject was lost, when an earlier cell ran again.
    SHARING = "sharing"  # It changed an object that the subject shares in a fresh run or in this kernel, but not both.
    CACHED = "cached"  # It set the subject, but was answered from a cache that was filled with an earlier value.
    WAITING = "waiting"  # The subject comes from a cell that is out of date, or has failed.
    UNDEFINED = "undefined"  # No cell above defines the subject.
    UNSEEDED = "unseeded"  # It drew from a seed that no cell above sets any more.
    RESTS_ON_UNDEFINED = "rests on undefined"  # The subject comes from a cell with one of the last two.


BEYOND_RUNNING = (Why.UNDEFINED, Why.UNSEEDED, Why.RESTS_ON_UNDEFINED)
FOLLOWING = (Why.WAITING, Why.RESTS_ON_UNDEFINED)  # These only follow from another cell's cause.


class Cause(NamedTuple):
    """`source` is the cell that a fresh run takes the subject from, and `by` the run that this kernel had it from."""

    why: Why
    subject: Subject | None = None
    source: int | None = None
    by: CellRun | None = None


class Expected(NamedTuple):
    """What a fresh run holds, from the cell at `source`. The value is None if that has to run for it to be known."""

    value: Value | None
    source: int
    lacks: Subject | None = None  # It rests on this name or seed, which no cell defines.
    after_error: "Expected | None" = None  # Where the source has failed: what a user who goes on regardless has.

    @property
    def past_errors(self) -> "Expected":
        return self.after_error or self


@dataclass
class CellState:
    """`needs` and `shares` are what the cells above must have left for it, and `gives` what it writes when it runs."""

    cell: Cell
    run: CellRun | None  # Its last, which its outputs are from.
    causes: list[Cause] = field(default_factory=list)
    needs: dict[Subject, Expected] = field(default_factory=dict)
    gives: set[Subject] = field(default_factory=set)
    shares: list[Share] = field(default_factory=list)

    @property
    def is_edited(self) -> bool:
        return self.run is not None and self.run.digest != self.cell.effects.digest

    @property
    def current_run(self) -> CellRun | None:
        """Its last, if that was of the code which it has now."""
        return None if self.is_edited else self.run

    @property
    def needs_running(self) -> bool:
        return any(cause.why not in BEYOND_RUNNING for cause in self.causes)

    @property
    def has_failed(self) -> bool:
        """And would again."""
        return self.run is not None and self.run.has_failed and not self.needs_running

    @property
    def acts(self) -> frozenset[Act]:
        return self.cell.effects.acts | (self.run.acts if self.run else frozenset())

    def parts_read(self, subject: Subject) -> Collection[str] | None:
        """None for the whole."""
        used = self.current_run.parts.get(subject) if self.current_run else None
        return used.read if used else None
