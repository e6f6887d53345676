"""One call of `%wes` in a cell: shows its stored answer, or stores the one that it gets."""

import json
import os
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from jupyter_wes.agent.session import Session
from jupyter_wes.base.errors import WesError
from jupyter_wes.base.text import clean_text, printable
from jupyter_wes.conversation.answers import TurnId
from jupyter_wes.conversation.events import YES, ProposalKind
from jupyter_wes.conversation.store import now
from jupyter_wes.conversation.transcript import Turn
from jupyter_wes.kernel import link
from jupyter_wes.kernel.following import Output, follow
from jupyter_wes.kernel.replay.answers import (
    MAX_LISTED,
    MAX_TEXT,
    METADATA_KEY,
    NO_MARKS,
    AnswerKind,
    StoredAnswer,
    packed,
)
from jupyter_wes.kernel.replay.batch import BatchSession
from jupyter_wes.kernel.replay.cells import Cell
from jupyter_wes.kernel.replay.marks import changes_since, digest, marks_of
from jupyter_wes.kernel.replay.store import AnswerStore
from jupyter_wes.llm.usage import dollars
from jupyter_wes.notebook.live import NotebookView
from jupyter_wes.widgets import html
from jupyter_wes.workspace.files import NEVER_ENTERED
from jupyter_wes.workspace.root import Workspace

_MOST_ENTRIES = 50_000
_NAMED = 5  # How many files or changes a line lists.
_NOT_AGAIN = "This question changed files or ran a command on an earlier run, so it is now asked in read-only mode."

_stores: dict[str, AnswerStore] = {}  # By run, for the cells that are running.
_unfinished: dict[TurnId, list["Call"]] = {}  # The calls that each such turn of this kernel will answer.


class Call:
    """One question of a cell, or one /command. Its answer is in the metadata of `output`, and goes when that does."""

    def __init__(self, store: AnswerStore, session: Session, live: dict[str, Any] | None, question: str) -> None:
        self.output = Output(in_notebook=True)
        self.may_act = True
        self._store = store
        self._session = session
        self._key = store.key_for(question)
        self._scene, self._origin = store.cell.look(live)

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
            _stores[cell.run] = AnswerStore(cell, live)
            _tidy_when_it_ends(shell, cell)
        return cls(_stores[cell.run], session, live, digest(json.dumps(typed, sort_keys=True)))

    def replay(self, only_an_edit: bool = False) -> bool:
        """False if there is nothing to show. `only_an_edit` shows only a turn whose edits still stand."""
        found = self._store.find(self._key, self._scene, self._origin)
        self.may_act = not (self._store.cell.is_batch and self._store.has_acted(self._key))
        if found is None:
            return False
        answer, turn_id, is_at_home = found
        is_unfinished = answer.kind == AnswerKind.UNFINISHED
        turn = self._turn(turn_id) if turn_id and (is_unfinished or only_an_edit) else None
        if turn_id and turn and is_unfinished and (turn.is_complete or _edited(turn) != answer.edited):
            answer = self.keep_turn(turn, turn_id)  # The sidebar has gone on.
        if not answer.is_worth_showing or (only_an_edit and (not answer.edited or (turn and turn.is_undone))):
            return False
        if not is_at_home:  # So that clearing the outputs costs a colleague nothing either.
            self._store.keep(answer, None, self._scene, self._origin)
        if turn_id and isinstance(self._session, BatchSession):
            self._session.go_on_after(turn_id)
        self._attach(answer)
        _show_stored(self.output, answer, changes_since(answer.marks, self._scene))
        return True

    def show_printed(self, text: str) -> None:
        """As an output that can carry it, which printed text cannot."""
        answer = StoredAnswer(
            self._key, AnswerKind.COMMAND, now(), _capped(text), model="", cost=None, edited=(), marks=NO_MARKS
        )
        self._keep(answer, None)
        self.output.show(html.render("replay", "printed", printable(text)), text)

    def keep_turn(self, turn: Turn, turn_id: TurnId) -> StoredAnswer:
        cell = self._store.cell
        edited = _edited(turn)
        after, origin = cell.look(link.ask_for_notebook(cell.id), was_edited=cell.notebook in edited)
        answer = StoredAnswer(
            self._key,
            AnswerKind.ANSWERED if turn.is_complete else AnswerKind.UNFINISHED,
            now(),
            _capped(turn.answer),
            model=turn.requests[-1].model if turn.requests else "",
            cost=turn.spending.cost,
            edited=edited,
            marks=marks_of(turn, self._scene, after),
            origin=self._origin if cell.is_batch else origin,
            has_acted=not self.may_act or _may_have_written(turn, cell.workspace),
        )
        self._keep(answer, turn_id)
        return answer

    def _keep(self, answer: StoredAnswer, turn_id: TurnId | None) -> None:
        self._store.keep(answer, turn_id, self._scene, self._origin)
        if answer.is_worth_showing or answer.has_acted:
            self._attach(answer)

    def _attach(self, answer: StoredAnswer) -> None:
        cell = self._store.cell
        cell_id = cell.id or (cell.saved[1].id if cell.saved else None) or ""
        self.output.attach({METADATA_KEY: json.loads(json.dumps(packed(cell_id, [answer])))})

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
        with ExitStack() as limits:
            if call and not call.may_act and isinstance(session, BatchSession):
                print(_NOT_AGAIN)
                limits.enter_context(session.read_only())
            follow(session, begin, notebook, yes=yes, output=call.output if call else None)
    finally:
        for turn, turn_id in started:
            calls = _unfinished.pop(turn_id, [])
            if call:
                calls.append(call)
            if not turn.is_complete:
                _unfinished[turn_id] = calls
            for each in calls:
                answer = each.keep_turn(turn, turn_id)
                if each is not call and answer.is_worth_showing:  # An output carries no more than it shows.
                    _show_stored(each.output, answer, [])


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


def _tidy_when_it_ends(shell: Any, cell: Cell) -> None:
    def tidy(result: Any) -> None:
        if result is None or result.info.raw_cell == cell.code:  # Not after code that the cell itself has run.
            shell.events.unregister("post_run_cell", tidy)
            store = _stores.pop(cell.run)
            if result and result.success:
                store.tidy()

    shell.events.register("post_run_cell", tidy)


def _show_stored(output: Output, answer: StoredAnswer, changes: list[str]) -> None:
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
    output.show(html.render("replay", "stored", title, heading, warnings, answer), plain)


def _listed(names: list[str] | tuple[str, ...]) -> str:
    more = f" and {len(names) - _NAMED} more" if len(names) > _NAMED else ""
    return ", ".join(names[:_NAMED]) + more


def _may_have_written(turn: Turn, workspace: Workspace) -> bool:
    """Whether the turn changed the project by other means than an edit, so that asking again must not repeat it.

    It errs towards yes. A library can write unseen by Python, so for code the files are asked.
    """
    allowed = {work.proposal.kind for work in turn.work.values() if work.verdict in YES}
    if ProposalKind.SHELL in allowed:
        return True
    if ProposalKind.RUN not in allowed:
        return False
    for number, path in enumerate(_entries(workspace.root)):
        with suppress(OSError):
            status = path.stat()
            if number >= _MOST_ENTRIES or max(status.st_mtime, status.st_ctime) >= turn.requests[0].at:
                return True
    return False


def _entries(root: Path) -> Iterator[Path]:
    """Ignored data too, and folders, whose time tells of a deletion. Notebooks are saved while they run."""
    for folder, folders, files in os.walk(root):
        folders[:] = [name for name in folders if name not in NEVER_ENTERED]
        yield Path(folder)
        yield from (Path(folder, name) for name in files if not name.endswith(".ipynb"))
