"""What the functions that a row of the table can name are given."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from jupyter_wes.graph.data import table
from jupyter_wes.graph.data.frames import with_computed
from jupyter_wes.graph.data.table import Row
from jupyter_wes.graph.data.uses import Uses
from jupyter_wes.graph.data.values import NONE, Argument, Call, Constant, Frame, Origins, Text, Value

if TYPE_CHECKING:
    from jupyter_wes.graph.data.run import Run


class Step(NamedTuple):
    """A call, with its row and the frame that it works on."""

    run: Run
    row: Row
    frame: Frame
    call: Call
    library: str

    @property
    def uses(self) -> Uses:
        return self.run.uses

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

    def read(self, arguments: list[Argument]) -> dict[str, Origins]:
        found: dict[str, Origins] = {}
        for value, at, _ in arguments:
            found |= self.uses.read_all(self.frame, value, at)
        return found

    def as_frame(self, frame: Frame) -> Frame:
        """A series may have a name that we do not know."""
        return with_computed(frame.copy("frame"), self.call.at) if frame.kind == "series" else frame.copy("frame")
