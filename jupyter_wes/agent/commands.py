"""The commands that can be typed in place of a question, in the sidebar, the magic and `wes ask`."""

import re

from jupyter_wes.agent.approvals import Permissions
from jupyter_wes.agent.session import Session
from jupyter_wes.base.errors import WesError
from jupyter_wes.base.text import clean_text
from jupyter_wes.conversation.events import Compacted, Settled
from jupyter_wes.conversation.store import ConversationStore
from jupyter_wes.memory.entries import LAYERS, Draft
from jupyter_wes.memory.store import Memories
from jupyter_wes.notebook.live import NotebookView
from jupyter_wes.workspace.root import Workspace

COMMANDS = {
    "undo": "Take back the last turn’s edits",
    "permissions": "List what is always allowed, or clear it",
    "remember": "Keep a rule for later chats",
    "forget": "Delete a memory by its number",
    "compact": "Shorten the conversation now",
    "settle": "Note what should last from this chat",
    "unsettle": "Take back the last settlement",
}
_COMMAND = re.compile(rf"\s*/({'|'.join(COMMANDS)})(?:\s+(.*))?", re.DOTALL)
_IN_LAYER = re.compile(rf"({'|'.join(LAYERS)})[:：]\s*(.*)", re.DOTALL)


def is_command(text: str) -> bool:
    return _COMMAND.fullmatch(text) is not None


def run_command(session: Session, text: str, notebook: NotebookView | None = None) -> str:
    """Blocks, and returns what to tell the user."""
    match = _COMMAND.fullmatch(clean_text(text))
    assert match
    name, argument = match[1], (match[2] or "").strip()
    if name == "remember":
        return _remember(session, argument)
    if name == "permissions":
        return _permissions(session, argument)
    if name == "undo":
        if argument and not (argument.isdecimal() and int(argument)):
            raise WesError("/undo takes a turn's number, or nothing for the last turn that edited.")
        return session.finish(session.undo(int(argument) if argument else None)).sentence
    if name == "forget":
        if not argument.isdecimal():
            raise WesError("/forget takes a memory's number, which the memory centre shows.")
        ConversationStore(session.workspace).forget_memory(int(argument))
        return f"Memory {argument} is deleted for good."
    if argument:
        raise WesError(f"/{name} takes no text.")
    if name == "settle":
        return settlement_text(session.workspace, session.finish(session.settle()))
    return undo_last_settlement(session.workspace) if name == "unsettle" else _compact(session, notebook)


def settlement_text(workspace: Workspace, settled: Settled | None) -> str:
    if settled is None:
        return "There is nothing new to settle."
    groups = {"Remembered": settled.added, "Already known": settled.merged, "No longer holds": settled.superseded}
    found = Memories(workspace).by_ids([number for numbers in groups.values() for number in numbers])
    lines = [
        f"{label} ({found[number].layer} {number}): {found[number].text}"
        for label, numbers in groups.items()
        for number in numbers
        if number in found
    ]
    lines += [f"Refused one: {reason.rstrip('.')}." for reason in settled.refused]
    return "\n".join(lines) or "Settled. There was nothing to remember."


def undo_last_settlement(workspace: Workspace) -> str:
    last, memories = ConversationStore(workspace).last_settlement(), Memories(workspace)
    if last is None or memories.is_undone(last[1].batch):
        raise WesError("There is no settlement to undo.")
    before = memories.by_ids(last[1].added)
    memories.undo(last[1].batch)
    gone = [before[number] for number in sorted(before.keys() - memories.by_ids(before).keys())]
    return "\n".join(["The last settlement is undone.", *(f"Taken back ({m.layer}): {m.text}" for m in gone)])


def _permissions(session: Session, argument: str) -> str:
    permissions = Permissions(session.workspace)
    if argument == "clear":
        permissions.clear()
    elif argument:
        raise WesError("/permissions takes the word clear, or nothing.")
    session.refresh()
    allowed = [f"Always allowed: {what}" for what in permissions.described()]
    advice = "/permissions clear takes these back." if allowed else "Nothing else is always allowed in this workspace."
    return "\n".join([f"The mode is {session.settings.mode}.", *allowed, advice])


def _remember(session: Session, text: str) -> str:
    if not text:
        raise WesError("Say what to remember, as in /remember Money is always Decimal.")
    layer, text = match.groups() if (match := _IN_LAYER.fullmatch(text)) else ("conventions", text)
    memory = Memories(session.workspace).add(Draft(text, layer, conversation=session.conversation))
    return f"Remembered ({memory.layer} {memory.id}): {memory.text}"


def _compact(session: Session, notebook: NotebookView | None) -> str:
    if not session.finish(session.compact(notebook)):
        return "The conversation is too short to gain from compaction."
    last = next(step for step in reversed(session.transcript.turns[-1].steps) if isinstance(step, Compacted))
    return last.sentence
