"""A cell's answers: in its metadata, where they travel, and under the home, which also has those never saved."""

import json
from collections import Counter
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from jupyter_wes.agent.cell_answers import CellAnswers, TurnId
from jupyter_wes.errors import WesError
from jupyter_wes.kernel import link
from jupyter_wes.kernel.replay.answers import Answer, packed, unpacked
from jupyter_wes.kernel.replay.cells import Cell
from jupyter_wes.workspace.storage import StorageError

_last_used: dict[str, set[tuple[str, str]]] = {}  # By a cell's given id, the names and keys of its last run.


class Shelf:
    """Lasts for one run of the cell."""

    def __init__(self, cell: Cell, live: dict[str, Any] | None) -> None:
        self.cell = cell
        self._home = CellAnswers(cell.workspace)
        self._asked: Counter[str] = Counter()
        self._names: dict[str, list[str]] = {}
        self._fault: WesError | None = None
        self._in_cell: dict[str, Answer] = {}
        try:
            self._in_cell = {answer.key: answer for answer in _travelled(cell, live)}
        except WesError as error:
            self._fault = error

    def key_for(self, question: str) -> str:
        """A question that comes twice in one run, as in a loop, has two keys."""
        self._asked[question] += 1
        key = f"{question}-{self._asked[question]}"
        self._names[key] = self.cell.names(question)
        return key

    def find(self, key: str) -> tuple[Answer, TurnId | None] | None:
        """The latest answer, and its turn if that was made here."""
        found: list[tuple[Answer, TurnId | None]] = []
        with suppress(WesError):  # A notebook's own answers need no home.
            if row := self._home.find(self.cell.notebook, self._names[key], key):
                found += [(answer, row[1]) for answer in unpacked(row[0])[1]]
        found += [(self._in_cell[key], None)] if key in self._in_cell else []
        if self._fault and not found:
            raise self._fault
        now = datetime.now(UTC)  # A date in the future would otherwise outlast every --fresh.
        return max(found, key=lambda pair: (pair[0].time <= now, pair[0].time), default=None)

    def keep(self, answer: Answer, turn: TurnId | None) -> None:
        self.keep_in_cell(answer)
        with suppress(StorageError):  # The turn has said so, and the cell has its copy.
            self._home.keep(self.cell.notebook, self._names[answer.key], answer.key, packed("", [answer]), turn)

    def keep_in_cell(self, answer: Answer) -> None:
        if answer.is_worth_showing and self._in_cell.get(answer.key) != answer:
            self._write({**self._in_cell, answer.key: answer})

    def tidy(self) -> None:
        """After the cell has run to its end, forget what it no longer asks."""
        if self._in_cell.keys() - self._names.keys():
            self._write({key: answer for key, answer in self._in_cell.items() if key in self._names})
        if self.cell.given_id:
            used = {(name, key) for key, names in self._names.items() for name in names}
            with suppress(WesError):
                had = self._home.held_by(self.cell.notebook, self.cell.id) | _last_used.get(self.cell.given_id, set())
                self._home.forget(self.cell.notebook, had - used)
            _last_used[self.cell.given_id] = used

    def _write(self, answers: dict[str, Answer]) -> None:
        self._in_cell, self._fault = answers, None
        link.keep_in_cell(self.cell.id, json.loads(json.dumps(packed(self.cell.id, answers.values()))))


def _travelled(cell: Cell, live: dict[str, Any] | None) -> list[Answer]:
    """A copy of a cell has its metadata, but is another question."""
    value, ids = cell.kept, set[str | None]()
    if live:
        value, ids = live.get("kept"), {other["id"] for other in live["cells"]} - {cell.id}
    elif cell.saved:
        saved, part = cell.saved
        value, ids = value or saved.kept_in(part), {other.id for other in saved.document.parts} - {part.id}
    asker, answers = ("", []) if value is None else unpacked(value)
    is_a_copy = asker in ids if live or cell.saved else asker != cell.id
    return [] if is_a_copy else answers
