"""One call of `%wes` in a cell: shows its stored answer, or stores the one that it gets."""

import json
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from jupyter_wes.agent.session import Session
from jupyter_wes.base.errors import WesError
from jupyter_wes.base.text import clean_text
from jupyter_wes.conversation.answers import CellAnswers, TurnId
from jupyter_wes.conversation.store import now
from jupyter_wes.conversation.transcript import Turn
from jupyter_wes.kernel import link
from jupyter_wes.kernel.following import Output, follow
from jupyter_wes.kernel.replay.answers import MAX_LISTED, MAX_TEXT, NO_MARKS, AnswerKind, StoredAnswer, packed, unpacked
from jupyter_wes.kernel.replay.cells import Cell
from jupyter_wes.kernel.replay.marks import changes_since, digest, marks_of
from jupyter_wes.llm.usage import dollars
from jupyter_wes.notebook.live import NotebookView
from jupyter_wes.widgets import html
from jupyter_wes.workspace.storage import StorageError

_NAMED = 5  # How many files or changes a line lists.

_last_used: dict[str, set[tuple[str, str]]] = {}  # By a cell's given id, the names and keys of its last run.
_stores: dict[str, "_AnswerStore"] = {}  # By run, for the cells that are running.
_unfinished: dict[TurnId, list["Call"]] = {}  # The calls that each such turn of this kernel will answer.


class Call:
    """One question of a cell, or one /command."""

    def __init__(self, store: "_AnswerStore", live: dict[str, Any] | None, question: str) -> None:
        self._store = store
        self._key = store.key_for(question)
        self._scene = store.cell.scene(live)

    @classmethod
    def of(cls, shell: Any, session: Session, live: dict[str, Any] | None, *typed: object) -> "Call | None":
        """`typed` is all that makes this question what it is. None outside a notebook's cell."""
        request = shell.get_parent() if hasattr(shell, "get_parent") else {}
        if (request.get("header") or {}).get("msg_type") != "execute_request":
            return None
        cell = Cell(shell, session, request)
        if cell.is_in_a_console:
            return None
        if cell.run not in _stores:
            _stores[cell.run] = _AnswerStore(cell, live)
            _tidy_when_it_ends(shell, cell)
        return cls(_stores[cell.run], live, digest(json.dumps(typed, sort_keys=True)))

    def replay(self) -> bool:
        """False if there is nothing to show."""
        if not (found := self._store.find(self._key)):
            return False
        answer, turn_id = found
        turn = self._turn(turn_id) if turn_id and answer.kind == AnswerKind.UNFINISHED else None
        if turn_id and turn and (turn.is_complete or _edited(turn) != answer.edited):  # The sidebar has gone on.
            answer = self.keep_turn(turn, turn_id)
        if not answer.is_worth_showing:
            return False
        self._store.keep_in_cell(answer)
        _show_stored(answer, changes_since(answer.marks, self._scene))
        return True

    def keep_printed(self, text: str) -> None:
        answer = StoredAnswer(
            self._key, AnswerKind.COMMAND, now(), _capped(text), model="", cost=None, edited=(), marks=NO_MARKS
        )
        self._store.keep(answer, None)

    def keep_turn(self, turn: Turn, turn_id: TurnId) -> StoredAnswer:
        cell = self._store.cell
        edited = _edited(turn)
        after = cell.scene(link.ask_for_notebook(cell.id), was_edited=cell.notebook in edited)
        kind = AnswerKind.ANSWERED if turn.is_complete else AnswerKind.UNFINISHED
        model = turn.requests[-1].model if turn.requests else ""
        marks = marks_of(turn, self._scene, after)
        answer = StoredAnswer(self._key, kind, now(), _capped(turn.answer), model, turn.spending.cost, edited, marks)
        self._store.keep(answer, turn_id)
        return answer

    def _turn(self, turn_id: TurnId) -> Turn | None:
        session = Session(self._store.cell.workspace, conversation=turn_id.conversation)
        with suppress(WesError):
            session.refresh()
        return next(iter(session.transcript.turns[turn_id.number - 1 :]), None)


def follow_and_keep(
    call: Call | None,
    session: Session,
    start: Callable[[NotebookView], "Future[Turn]"],
    notebook: NotebookView,
    yes: bool,
) -> None:
    """However the turn ends, since it may have edited by then. Going on with it also answers the cell that began it."""
    started: list[tuple[Turn, TurnId]] = []

    def begin(notebook: NotebookView) -> "Future[Turn]":
        pending = start(notebook)
        started.append((session.transcript.turns[-1], _last_turn(session)))
        return pending

    try:
        follow(session, begin, notebook, yes=yes)
    finally:
        for turn, turn_id in started:
            calls = _unfinished.pop(turn_id, [])
            if call:
                calls.append(call)
            if not turn.is_complete:
                _unfinished[turn_id] = calls
            for each in calls:
                each.keep_turn(turn, turn_id)


def has_turn_to_continue(session: Session) -> bool:
    """Whether the conversation ends in a turn that a cell of this kernel left unfinished."""
    session.refresh()
    return _last_turn(session) in _unfinished and session.transcript.turns[-1].can_retry


def _last_turn(session: Session) -> TurnId:
    return TurnId(session.conversation or "", len(session.transcript.turns))


def _edited(turn: Turn) -> tuple[str, ...]:
    return tuple(dict.fromkeys(change.path for change in turn.changes))[:MAX_LISTED]


def _capped(text: str) -> str:
    mark = "\n\n[The rest was too long to store.]"
    return clean_text(text if len(text) <= MAX_TEXT else text[: MAX_TEXT - len(mark)] + mark)


class _AnswerStore:
    """A cell's answers: in its metadata, where they travel, and under the home, which also has those never saved.

    It lasts for one run of the cell.
    """

    def __init__(self, cell: Cell, live: dict[str, Any] | None) -> None:
        self.cell = cell
        self._home = CellAnswers(cell.workspace)
        self._asked: Counter[str] = Counter()
        self._names: dict[str, list[str]] = {}
        self._fault: WesError | None = None
        self._in_cell: dict[str, StoredAnswer] = {}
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

    def find(self, key: str) -> tuple[StoredAnswer, TurnId | None] | None:
        """The latest answer, and its turn if that was made here."""
        found: list[tuple[StoredAnswer, TurnId | None]] = []
        with suppress(WesError):  # A notebook's own answers need no home.
            if row := self._home.find(self.cell.notebook, self._names[key], key):
                value, turn_id = row
                _, answers = unpacked(value)
                found += [(answer, turn_id) for answer in answers]
        if key in self._in_cell:
            found.append((self._in_cell[key], None))
        if self._fault and not found:
            raise self._fault
        present = datetime.now(UTC)  # A date in the future would otherwise outlast every --fresh.
        return max(found, key=lambda pair: (pair[0].time <= present, pair[0].time), default=None)

    def keep(self, answer: StoredAnswer, turn: TurnId | None) -> None:
        self.keep_in_cell(answer)
        with suppress(StorageError):  # The turn has said so, and the cell has its copy.
            self._home.keep(self.cell.notebook, self._names[answer.key], answer.key, packed("", [answer]), turn)

    def keep_in_cell(self, answer: StoredAnswer) -> None:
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

    def _write(self, answers: dict[str, StoredAnswer]) -> None:
        self._in_cell = answers
        self._fault = None
        link.keep_in_cell(self.cell.id, json.loads(json.dumps(packed(self.cell.id, answers.values()))))


def _travelled(cell: Cell, live: dict[str, Any] | None) -> list[StoredAnswer]:
    """A copy of a cell has its metadata, but is another question."""
    value = cell.kept
    other_ids: set[str | None] | None = None
    if live:
        value = live.get("kept")
        other_ids = {other["id"] for other in live["cells"]} - {cell.id}
    elif cell.saved:
        saved, part = cell.saved
        value = value or saved.kept_in(part)
        other_ids = {other.id for other in saved.document.parts} - {part.id}
    if value is None:
        return []
    asker, answers = unpacked(value)
    is_a_copy = asker != cell.id if other_ids is None else asker in other_ids
    return [] if is_a_copy else answers


def _tidy_when_it_ends(shell: Any, cell: Cell) -> None:
    def tidy(result: Any) -> None:
        if result is None or result.info.raw_cell == cell.code:  # Not after code that the cell itself has run.
            shell.events.unregister("post_run_cell", tidy)
            store = _stores.pop(cell.run)
            if result and result.success:
                store.tidy()

    shell.events.register("post_run_cell", tidy)


def _show_stored(answer: StoredAnswer, changes: list[str]) -> None:
    when = answer.time.strftime("%Y-%m-%d %H:%M")
    if answer.kind == AnswerKind.COMMAND:
        title = "Stored result"
        facts = f"from {when}. It was not done again."
        advice = "Add --fresh to do it again."
    else:
        cost = "its cost then is unknown" if answer.cost is None else f"it cost {dollars(answer.cost)} then"
        title = "Stored answer"
        facts = f"from {when} by {answer.model}; {cost}, and nothing now."
        advice = "Add --fresh to ask again."
    edits = f"It edited {_listed(answer.edited)} then. Nothing is repeated." if answer.edited else ""
    warnings = [f"Changed since: {_listed(changes)}."] if changes else []
    if answer.kind == AnswerKind.UNFINISHED:
        warnings.append("That turn did not finish. If it is the conversation’s last, %wes --continue goes on with it.")
    heading = " ".join(filter(None, [facts, edits, advice]))
    plain = "\n".join([f"{title} {heading}", *warnings, "", answer.text]).strip()
    Output(in_notebook=True).show(html.render("replay", "stored", title, heading, warnings, answer), plain)


def _listed(names: list[str] | tuple[str, ...]) -> str:
    more = f" and {len(names) - _NAMED} more" if len(names) > _NAMED else ""
    return ", ".join(names[:_NAMED]) + more
