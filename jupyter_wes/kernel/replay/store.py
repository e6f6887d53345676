"""Where a cell's answers are kept, and which of them a run of that cell may show."""

from collections import Counter
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, NamedTuple

from jupyter_wes.base.errors import WesError
from jupyter_wes.conversation.answers import CellAnswers, TurnId
from jupyter_wes.kernel.replay.answers import AnswerKind, Origin, StoredAnswer, packed, unpacked
from jupyter_wes.kernel.replay.cells import Cell
from jupyter_wes.kernel.replay.marks import (
    Scene,
    digest,
    has_other_cell_above,
    has_other_cells_sent,
    has_other_output,
    output_digest,
)

_last_used: dict[str, set[tuple[str, str]]] = {}  # By a cell's given id, the names and keys of its last run.


class Found(NamedTuple):
    """There is a `turn` if the answer was paid for under this home."""

    answer: StoredAnswer
    turn: TurnId | None = None
    is_at_home: bool = False


class AnswerStore:
    """A cell's answers: in its outputs, where they travel, and under the home, which also has those that were cleared.

    It lasts for one run of the cell.
    """

    def __init__(self, cell: Cell, live: dict[str, Any] | None) -> None:
        self.cell = cell
        self._home = CellAnswers(cell.workspace)
        self._asked: Counter[str] = Counter()
        self._names: dict[str, list[str]] = {}
        self._fault: WesError | None = None
        self._travelled: list[StoredAnswer] = []
        for value, other_ids in cell.carried(live):
            try:
                asker, answers = unpacked(value)
            except WesError as error:
                self._fault = error
                continue
            # A copy of a cell has its outputs, but is another question.
            is_a_copy = asker != cell.id if other_ids is None else asker in other_ids
            if not is_a_copy:
                self._travelled += answers

    def key_for(self, question: str) -> str:
        """A question that comes twice in one run, as in a loop, has two keys."""
        self._asked[question] += 1
        key = f"{question}-{self._asked[question]}"
        self._names[key] = self.cell.names(question)
        return key

    def find(self, key: str, scene: Scene, origin: Origin) -> Found | None:
        """The latest answer that is this run's own."""
        every = self._all(key)
        fitting = [found for found in every if self._fits(found, scene, origin)]
        if not (fitting or self.cell.is_batch):  # A runner asks again, in read-only mode.
            fitting = [found for found in every if found.answer.must_not_repeat]
        if self._fault and not fitting:
            raise self._fault
        if len(self.cell.candidates) > 1 and len({found.answer.text for found in fitting}) > 1:
            # Each of the notebooks that this may be has an answer, and one would get another's.
            fitting = [found for found in self._at_home(self.cell.notebook, key) if found in fitting]
        present = datetime.now(UTC)  # A date in the future would otherwise outlast every --fresh.
        return max(fitting, key=lambda found: (found.answer.time <= present, found.answer.time), default=None)

    def has_acted(self, key: str) -> bool:
        """Whether the question has edited or run a command, whatever the notebook's parameters were then."""
        return any(found.answer.must_not_repeat for found in self._all(key))

    def keep(self, answer: StoredAnswer, turn: TurnId | None, scene: Scene, origin: Origin) -> None:
        """A report keeps an answer for each of its inputs."""
        inputs = digest(origin.code + output_digest(scene.ran)) if self.cell.is_batch else ""
        with suppress(WesError):  # The turn has told of a faulty disk, and the output has its copy.
            self._home.keep(self.cell.notebook, self._names[answer.key], answer.key, inputs, packed("", [answer]), turn)

    def tidy(self) -> None:
        """After the cell has run to its end, forget what it no longer asks."""
        if self.cell.given_id:
            used = {(name, key) for key, names in self._names.items() for name in names}
            with suppress(WesError):
                had = self._home.held_by(self.cell.notebook, self.cell.id) | _last_used.get(self.cell.given_id, set())
                self._home.forget(self.cell.notebook, had - used)
            _last_used[self.cell.given_id] = used

    def _all(self, key: str) -> list[Found]:
        at_home = [found for notebook in self.cell.notebooks for found in self._at_home(notebook, key)]
        known = [found.answer for found in at_home]
        return at_home + [Found(answer) for answer in self._travelled if answer.key == key and answer not in known]

    def _at_home(self, notebook: str, key: str) -> list[Found]:
        found = []
        with suppress(WesError):  # A notebook's own answers need no home.
            for value, turn in self._home.find(notebook, self._names[key], key):
                found += [Found(answer, turn, is_at_home=True) for answer in unpacked(value)[1]]
        return found

    def _fits(self, found: Found, scene: Scene, now: Origin) -> bool:
        """Someone at the keyboard is told what has changed, and decides. A report, or a copy, must be right unasked."""
        answer = found.answer
        then = answer.origin
        is_batch = self.cell.is_batch
        if answer.kind == AnswerKind.COMMAND:
            return True
        has_other_above = has_other_cell_above(answer.marks, scene)
        if then is None:  # Releases up to 0.2.0 noted only the cell above, and what was sent.
            is_copied = had_parameters = False
            has_other_cells = now.has_parameters or has_other_above or has_other_cells_sent(answer.marks, scene)
        else:
            is_copied = self._is_another_notebook(then.notebook)
            had_parameters = then.has_parameters
            is_prose_above = scene.above is not None and scene.above.kind != "code"
            has_other_cells = then.code != now.code or (is_prose_above and has_other_above)
        if has_other_cells and (is_batch or is_copied or had_parameters):
            return False
        # On a colleague's machine an output often differs, and the answer in the file is still shown.
        is_output_compared = is_copied or (is_batch and found.turn is not None)
        return not (is_output_compared and has_other_output(answer.marks, scene))

    def _is_another_notebook(self, path: str) -> bool:
        """One that is no longer there has been renamed."""
        with suppress(WesError, OSError, ValueError):
            return path not in self.cell.notebooks and self.cell.workspace.locate(path).is_file()
        return False
