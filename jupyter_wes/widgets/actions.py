"""What the chat's front end can ask for: questions, previews, and the answers to proposals.

An action is one function. A button, a form or a script names it, and sends its arguments as the fields of a message.
It returns the fields of its reply, if that has any. The sidebar's other pages have theirs in page_actions.py.
"""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from enum import Enum, auto
from functools import partial
from typing import Any, Literal

from jupyter_wes.agent.commands import is_command, run_command
from jupyter_wes.agent.session import Session
from jupyter_wes.base.commands import Commands
from jupyter_wes.base.errors import WesError
from jupyter_wes.context.dropping import key_by_id, key_by_position
from jupyter_wes.context.items import MODES, Mode, Selection, Steering
from jupyter_wes.conversation.events import Verdict
from jupyter_wes.conversation.projects import answer
from jupyter_wes.llm.providers import choose_provider
from jupyter_wes.notebook.live import NotebookView
from jupyter_wes.widgets.completion import Completer
from jupyter_wes.widgets.html import render
from jupyter_wes.widgets.meter import Breakdown
from jupyter_wes.workspace.root import Workspace

Message = dict[str, Any]
CHAT_ACTIONS = Commands()
_NO_ANSWER = "That is no answer to a proposal."
_QUESTION_IS_GONE = "That question is no longer part of the conversation."


class Trait(Enum):
    IN_ORDER = auto()  # It is quick and must keep its order. The others get a thread, so that Stop never waits.
    REDRAWS = auto()  # Afterwards any turn may look different.
    FROM_THE_USER = auto()  # The user is at the page that sent it.
    IN_CELL = auto()  # A `%wes` cell's output has a button for it too.


@dataclass(frozen=True)
class KernelAccess:
    """What only the kernel can tell, mostly by reading what a page has sent. The default knows no notebook."""

    notebook: Callable[[Message], NotebookView | None] = lambda sent: None
    selection: Callable[[Message], Selection | None] = lambda sent: None
    workspace_path: Callable[[str], str | None] = lambda server_path: None
    variables: Callable[[], list[tuple[str, str]]] = list  # Each with the name of its type.
    relocate: Callable[[], None] = lambda: None  # Lets the session follow its project.


class Chat:
    """What an action works with."""

    def __init__(self, session: Session, kernel: KernelAccess | None = None) -> None:
        self.session = session
        self.kernel = kernel or KernelAccess()
        self._completers: dict[Workspace, Completer] = {}

    @property
    def workspace(self) -> Workspace:
        return self.session.workspace

    @property
    def completer(self) -> Completer:
        if self.workspace not in self._completers:
            self._completers = {self.workspace: Completer(self.workspace, self.kernel.variables)}
        return self._completers[self.workspace]

    def notebook(self, sent: Message | None) -> NotebookView | None:
        return self.kernel.notebook(sent) if sent else None

    def steering(self, choices: Message | None, selection: Message | None, notebook: NotebookView | None) -> Steering:
        choices = choices or {}
        mode = choices.get("mode", Mode.RELATED)
        budget = choices.get("budget")
        if mode not in MODES or not (budget is None or (type(budget) is int and budget > 0)):
            raise WesError("The preview's choices are not valid. Reset them.")
        pinned = tuple(key_by_position(notebook, str(key)) for key in choices.get("pinned", ()))
        dropped = tuple(key_by_position(notebook, str(key)) for key in choices.get("dropped", ()))
        return Steering(Mode(mode), budget, pinned, dropped, self.kernel.selection(selection) if selection else None)


def press_in_cell(session: Session, message: Message) -> Message:
    """A notebook's saved output may hold any button, so only the few that belong there work."""
    action = CHAT_ACTIONS.get(str(message.get("action")))
    if action is None or Trait.IN_CELL not in action.traits:
        raise WesError(_NO_ANSWER)
    return action.run(Chat(session), message) or {}


@CHAT_ACTIONS.add(Trait.IN_ORDER, Trait.FROM_THE_USER, misuse=_QUESTION_IS_GONE)
def _ask(
    chat: Chat,
    text: str = "",
    notebook: Message | None = None,
    steering: Message | None = None,
    selection: Message | None = None,
    about_selection: bool = False,
    replaces: int | None = None,
    conversation: str | None = None,
) -> None:
    """`replaces` is the number of a turn in `conversation`, whose question has been edited."""
    view = chat.notebook(notebook)
    chosen = chat.steering(steering, selection, view)
    if about_selection and chosen.selection is None:
        raise WesError(f"That file is outside this chat's workspace, {chat.workspace.name}.")
    _require_own_turn(chat, replaces, conversation)
    chat.session.ask(text, view, chosen, replaces=replaces)


def _require_own_turn(chat: Chat, replaces: int | None, conversation: str | None) -> None:
    if replaces is not None and conversation != chat.session.conversation:
        raise WesError(_QUESTION_IS_GONE)


@CHAT_ACTIONS.add(Trait.REDRAWS)
def _command(chat: Chat, text: str, notebook: Message | None = None) -> Message:
    """Takes the place of `ask` if the text is a /command."""

    def count_steps() -> int:
        return sum(len(turn.steps) for turn in chat.session.transcript.turns)

    before = count_steps()
    outcome = run_command(chat.session, text, chat.notebook(notebook))
    return {"notice": outcome if count_steps() == before else ""}  # Otherwise the transcript shows it.


@CHAT_ACTIONS.add(Trait.IN_ORDER, Trait.FROM_THE_USER)
def _retry(chat: Chat, notebook: Message | None = None) -> None:
    chat.session.retry(chat.notebook(notebook))


@CHAT_ACTIONS.add(Trait.IN_ORDER)
def _stop(chat: Chat) -> None:
    chat.session.stop()


@CHAT_ACTIONS.add(Trait.IN_ORDER)
def _new(chat: Chat) -> None:
    chat.session.start_new()


@CHAT_ACTIONS.add(Trait.IN_ORDER)
def _choose(chat: Chat, model: str | None = None, effort: str | None = None, mode: str | None = None) -> None:
    chat.session.choose(model, effort, mode)


@CHAT_ACTIONS.add()
def _complete(chat: Chat, text: str = "") -> Message:
    return {"completions": [asdict(found) for found in chat.completer.complete(text)]}


@CHAT_ACTIONS.add()
def _warm_up(chat: Chat) -> None:
    provider = choose_provider(chat.session.settings, chat.workspace.home)
    if not provider.missing_setup:
        provider.warm_up()


@CHAT_ACTIONS.add()
def _preview(
    chat: Chat,
    text: str = "",
    notebook: Message | None = None,
    steering: Message | None = None,
    selection: Message | None = None,
    replaces: int | None = None,
    conversation: str | None = None,
) -> Message:
    """Of what `ask` would send for the same fields."""
    if is_command(text):
        raise WesError("A command sends no question.")
    view = chat.notebook(notebook)
    chosen = chat.steering(steering, selection, view)
    _require_own_turn(chat, replaces, conversation)
    turns = chat.session.preview_modes(text, view, chosen, replaces)
    turn = turns[chosen.mode]
    if not (turn.preview and turn.prompt):
        raise WesError(turn.end.message if turn.end else "There is no preview.")
    breakdown = Breakdown.of(turn.prompt, turn.preview.window)
    items = render("preview", "items", turn, breakdown, partial(key_by_id, view))
    return {"modes": render("preview", "modes", turns, chosen), "items": items}


@CHAT_ACTIONS.add(Trait.IN_ORDER, Trait.FROM_THE_USER, Trait.IN_CELL, misuse=_NO_ANSWER)
def _decide(
    chat: Chat,
    verdict: Literal[Verdict.ACCEPTED, Verdict.ALWAYS, Verdict.TURN, Verdict.AND_RUN, Verdict.REJECTED],
    ticket: str,
    comment: str = "",
    dropped: str = "",
) -> None:
    """`dropped` has the numbers of parts, with spaces between them."""
    if not all(number.isdecimal() for number in dropped.split()):
        raise WesError(_NO_ANSWER)
    chat.session.decide(ticket, verdict, comment, [int(number) for number in dropped.split()])


@CHAT_ACTIONS.add(Trait.REDRAWS, Trait.FROM_THE_USER, Trait.IN_CELL)
def _undo(chat: Chat, asked: str) -> Message:
    """A turn is named by the time when it was asked: a cell's output may outlive its conversation."""
    session = chat.session
    session.refresh()
    for number, turn in enumerate(session.transcript.turns, 1):
        if turn.asked == asked:
            undone = session.finish(session.undo(number))
            return {"outcome": undone.sentence, "label": undone.label}
    raise WesError("That turn is of another conversation. Resume it from History to undo it.")


@CHAT_ACTIONS.add(Trait.REDRAWS)
def _answer_project(chat: Chat, words: str) -> Message:
    return {"notice": answer(chat.workspace, words, "/project")}


@CHAT_ACTIONS.add()
def _interrupt(chat: Chat, run: str) -> Message:
    runner = chat.session.host.runner_of(run)
    is_stopped = runner is not None and runner.interrupt(run)
    return {"notice": "That run was stopped." if is_stopped else "The kernel is not running that now."}
