"""The /commands that can be typed in place of a question, in the sidebar, the magic and `wes ask`.

Each returns what to tell the user. The sidebar's completion and `%wes --help` list what is registered here.
"""

import difflib
import re
from enum import Enum, auto
from pathlib import Path
from typing import Literal, NamedTuple

from jupyter_wes.agent.approvals import Permissions
from jupyter_wes.agent.direct import DIRECT_COMMANDS
from jupyter_wes.agent.session import Session
from jupyter_wes.base.commands import Command, Commands
from jupyter_wes.base.errors import WesError
from jupyter_wes.base.text import clean_text
from jupyter_wes.conversation.events import Compacted, Noticed, Settled
from jupyter_wes.conversation.projects import answer
from jupyter_wes.conversation.store import ConversationStore
from jupyter_wes.memory.entries import LAYERS, Draft, Layer
from jupyter_wes.memory.store import Memories
from jupyter_wes.notebook.live import NotebookView
from jupyter_wes.workspace.root import Workspace

SLASH_COMMANDS = Commands("/")
_TYPED = re.compile(r"\s*/([\w-]+[.:;!?]*)(?:\s+(.*))?", re.DOTALL)
_LIKENESS = 0.7
_IN_LAYER = re.compile(rf"({'|'.join(LAYERS)})[:：]\s*(.*)", re.DOTALL)
_UNDO = re.compile(r"(?P<number>0*[1-9]\d{0,8})?\s*(?P<rest>rest)?", re.IGNORECASE)
_NO_SUCH_TURN = "/undo takes a turn's number, or nothing for the last turn that edited, and then perhaps `rest`."


class _Trait(Enum):
    ONLY_SHOWS_ALONE = auto()  # Without an argument, it changes nothing.


class _Context(NamedTuple):
    session: Session
    notebook: NotebookView | None


def is_command(text: str) -> bool:
    """A misspelt one too, which `run_command` refuses, so that it is not billed as a question."""
    return _parse(text) is not None or _misspelling(text) is not None


def only_shows(text: str) -> bool:
    """Whether this is a command that neither bills nor acts."""
    if (parsed := _parse(text)) is None:
        return False
    command, argument = parsed
    return _Trait.ONLY_SHOWS_ALONE in command.traits and not argument


def run_command(session: Session, text: str, notebook: NotebookView | None = None) -> str:
    """Blocks, and returns what to tell the user."""
    if fault := _misspelling(text):
        raise WesError(fault)
    parsed = _parse(clean_text(text))
    assert parsed
    command, argument = parsed
    outcome: str = command.run_with_text(_Context(session, notebook), argument)
    return outcome


def _parse(text: str) -> tuple[Command, str] | None:
    match = _TYPED.fullmatch(text)
    if match is None or match[1] not in SLASH_COMMANDS or match[1] in DIRECT_COMMANDS:
        return None
    return SLASH_COMMANDS[match[1]], (match[2] or "").strip()


def _misspelling(text: str) -> str | None:
    """What to say of a /word that stands alone or is like a command. A question may start with a path or a route."""
    match = _TYPED.fullmatch(text)
    if match is None or match[1] in SLASH_COMMANDS:
        return None
    word, is_alone = match[1], not (match[2] or "").strip()
    close = difflib.get_close_matches(word.lower(), SLASH_COMMANDS, 1, _LIKENESS)
    if not is_alone and (not close or Path("/", word).exists()):
        return None
    labels = ", ".join(command.label for command in SLASH_COMMANDS.values())
    advice = f"Did you mean /{close[0]}?" if close else f"The commands are {labels}."
    return f"There is no command /{word}, and nothing was sent. {advice} To ask about it, put it in backticks."


@SLASH_COMMANDS.add(help="Take back the last turn’s edits")
def _undo(context: _Context, turn: str = "") -> str:
    if not (words := _UNDO.fullmatch(turn)):
        raise WesError(_NO_SUCH_TURN)
    number = int(words["number"]) if words["number"] else None
    return context.session.finish(context.session.undo(number, rest=bool(words["rest"]))).sentence


@SLASH_COMMANDS.add(
    _Trait.ONLY_SHOWS_ALONE,
    help="List what is always allowed, or clear it",
    misuse="/permissions takes the word clear, or nothing.",
)
def _permissions(context: _Context, clear: Literal["clear"] | None = None) -> str:
    session = context.session
    permissions = Permissions(session.workspace)
    if clear:
        permissions.clear()
    session.refresh()
    allowed = [f"Always allowed: {what}" for what in permissions.described()]
    advice = "/permissions clear takes these back." if allowed else "Nothing else is always allowed in this workspace."
    return "\n".join([f"The mode is {session.settings.mode}.", *allowed, advice])


@SLASH_COMMANDS.add(
    help="Keep a rule for later chats", misuse="Say what to remember, as in /remember Money is always Decimal."
)
def _remember(context: _Context, text: str) -> str:
    layer = Layer.CONVENTIONS
    if match := _IN_LAYER.fullmatch(text):
        layer = Layer(match[1])
        text = match[2]
    memory = Memories(context.session.workspace).add(Draft(text, layer, conversation=context.session.conversation))
    return f"Remembered ({memory.layer} {memory.id}): {memory.text}"


@SLASH_COMMANDS.add(
    help="Delete a memory by its number", misuse="/forget takes a memory's number, which the memory centre shows."
)
def _forget(context: _Context, id: int) -> str:
    ConversationStore(context.session.workspace).forget_memory(id)
    return f"Memory {id} is deleted for good."


@SLASH_COMMANDS.add(_Trait.ONLY_SHOWS_ALONE, help="Show the project, or bring its history from another folder")
def _project(context: _Context, words: str = "") -> str:
    outcome = answer(context.session.workspace, words, "/project")
    context.session.refresh()
    return outcome


@SLASH_COMMANDS.add(help="Shorten the conversation now")
def _compact(context: _Context) -> str:
    session = context.session
    session.refresh()
    before = sum(len(turn.steps) for turn in session.transcript.turns)
    if not session.finish(session.compact(context.notebook)):
        return "The conversation is too short to gain from compaction."
    lines: list[str] = []
    for step in [step for turn in session.transcript.turns for step in turn.steps][before:]:
        if isinstance(step, Compacted):
            lines.insert(0, step.sentence)
        elif isinstance(step, Settled) and step.is_news:
            lines.append(settlement_text(session.workspace, step))
        elif isinstance(step, Noticed):
            lines.append(step.text)
    return "\n".join(lines)


@SLASH_COMMANDS.add(help="Note what should last from this chat")
def _settle(context: _Context) -> str:
    session = context.session
    return settlement_text(session.workspace, session.finish(session.settle()))


@SLASH_COMMANDS.add(
    help="Take back the last settlement, or one entry",
    misuse="/unsettle takes a memory's number, or nothing for all of the last settlement.",
)
def _unsettle(context: _Context, id: int | None = None) -> str:
    memories = Memories(context.session.workspace)
    if id is not None:
        gone, restored = memories.undo_entry(id)
        lines = [f"Taken back ({m.layer}): {m.text}" for m in gone]
        return "\n".join([*lines, *(f"Holds again ({m.layer} {m.id}): {m.text}" for m in restored)])
    _, settled = ConversationStore(context.session.workspace).last_settlement() or (None, None)
    if settled is None or memories.is_undone(settled.batch):
        raise WesError("There is no settlement to undo.")
    before = memories.by_ids(settled.added)
    memories.undo(settled.batch)
    gone = [before[number] for number in sorted(before.keys() - memories.by_ids(before).keys())]
    return "\n".join(["The last settlement is undone.", *(f"Taken back ({m.layer}): {m.text}" for m in gone)])


SLASH_COMMANDS.update(DIRECT_COMMANDS)  # They are listed with these, but asked like a question.


def settlement_text(workspace: Workspace, settled: Settled | None, undo: str = "/unsettle NUMBER") -> str:
    """`undo` is what the user would type, where they read this."""
    if settled is None:
        return "There is nothing new to settle."
    groups = {"Remembered": settled.added, "Already known": settled.merged, "No longer holds": settled.superseded}
    found = Memories(workspace).by_ids([number for numbers in groups.values() for number in numbers])
    lines = []
    for label, numbers in groups.items():
        for memory in (found[number] for number in numbers if number in found):
            lines.append(f"{label} ({memory.layer} {memory.id}): {memory.text}")
            if memory.quote:
                lines.append(f"  You said: “{' '.join(memory.quote.split())}”")
    lines += [f"Refused one: {reason.rstrip('.')}." for reason in settled.refused]
    if found.keys() & {*settled.added, *settled.superseded}:
        lines.append(f"To undo one of these: {undo}")
    return "\n".join(lines) or "Settled. There was nothing to remember."
