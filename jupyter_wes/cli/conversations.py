"""`wes ask`, `wes conversations`, `wes settle` and `wes undo`. The agent loads inside the commands."""

import os
import re
import stat
import sys
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

from jupyter_wes.assistant import Assistant
from jupyter_wes.base.errors import WesError
from jupyter_wes.cli.printing import IndexProgress, json_option, print_json, print_result, say, spending_json
from jupyter_wes.widgets.text import conversation_line, preview_text, turn_line
from jupyter_wes.workspace.root import Workspace
from jupyter_wes.workspace.values import APPROVAL_MODES

if TYPE_CHECKING:
    from jupyter_wes.conversation.store import ConversationStore
    from jupyter_wes.conversation.transcript import Turn

_MOST_PIPED_BYTES = 20_000_000


@click.command()
@click.argument("text")
@click.option("--conversation", metavar="NAME", help="Create or continue this conversation.")
@click.option("--model", metavar="NAME", help="The conversation's model, such as openai:NAME.")
@click.option("--effort", metavar="LEVEL", help="The conversation's effort.")
@click.option(
    "--mode", type=click.Choice([str(mode) for mode in APPROVAL_MODES]), help="The conversation's approval mode."
)
@click.option("--yes", is_flag=True, help="Approve edits and commands; never a private file, or passing a limit.")
@json_option
def ask(
    text: str,
    conversation: str | None,
    model: str | None,
    effort: str | None,
    mode: str | None,
    yes: bool,
    as_json: bool,
) -> None:
    """Ask the model the question TEXT. What is piped in goes with it."""
    from jupyter_wes.agent.background import BackgroundSettler
    from jupyter_wes.agent.commands import is_command, run_command
    from jupyter_wes.agent.host import Host
    from jupyter_wes.agent.session import Session
    from jupyter_wes.widgets.terminal import TerminalView, finish_in_terminal, has_terminal

    with IndexProgress() as progress:
        Assistant(progress=progress.update).index()
    session = Session.named(Workspace.find(Path()), conversation)
    session.choose(model, effort, mode)
    session.host = Host(is_attended=has_terminal, yes=yes)
    if is_command(text):
        outcome = run_command(session, text)
        print_result(outcome, {"message": outcome}, as_json)
        return
    question = _with_piped_text(text, session.workspace)
    BackgroundSettler(session.workspace).settle_due(but=session.conversation)  # The turn tells what came of it.
    session.listeners.append(TerminalView(session.workspace, show_answer=not as_json).draw)
    _print_ending(finish_in_terminal(session, session.ask(question)), as_json)


def _with_piped_text(question: str, workspace: Workspace) -> str:
    """As a command's output: the start and the end, with secrets masked."""
    from jupyter_wes.agent.shell.output import CappedText
    from jupyter_wes.privacy.known import output_redactor
    from jupyter_wes.syntax.document import UnreadableError, decode

    if not _is_piped():
        return question
    data = sys.stdin.buffer.read(_MOST_PIPED_BYTES + 1)
    if len(data) > _MOST_PIPED_BYTES:
        raise WesError(f"The piped input is over {_MOST_PIPED_BYTES // 10**6} MB. Pipe a part of it, as with tail.")
    capped = CappedText()
    try:
        capped.add(decode(data).text)
    except UnreadableError as error:
        raise WesError(f"The piped input is {error}.") from error
    text = output_redactor(workspace, ()).output(capped.text).strip("\n")
    # Nothing in the text may close the fence, or what follows would count as the user's own mentions and rules.
    fence = max(["``", *re.findall("`+", question + text)], key=len) + "`"
    return f"{question}\n\n{fence}\n{text}\n{fence}" if text.strip() else question


def _is_piped() -> bool:
    """A socket is what a parent program leaves open for input that it never sends."""
    if sys.stdin is None or sys.stdin.isatty():
        return False
    with suppress(OSError):
        return not stat.S_ISSOCK(os.fstat(sys.stdin.fileno()).st_mode)
    return True


def _print_ending(turn: "Turn", as_json: bool) -> None:
    """The answer has gone to standard output as it came. What it changed and cost goes to standard error."""
    from jupyter_wes.conversation.events import Outcome
    from jupyter_wes.widgets.work_view import changes_line

    if turn.preview and turn.chosen:
        if as_json:
            estimate = {"tokens": turn.preview.window.used, "cost": turn.preview.cost}
            preview = {"request": turn.preview.body, "estimate": estimate, **asdict(turn.chosen)}
            print_json({"answer": None, **spending_json(turn.spending), **preview})
        else:
            say(preview_text(turn))
    if turn.changes:
        say(f"{changes_line(turn)} `wes undo` takes that back.", err=True)
    if turn.end and turn.end.outcome != Outcome.ANSWERED:
        raise WesError(turn.end.message)
    if as_json:
        print_json({"answer": turn.answer, "changed": turn.changed_paths, **spending_json(turn.spending)})
    else:
        say(turn_line(turn), err=True)


@click.group(invoke_without_command=True)
@json_option
@click.pass_context
def conversations(context: click.Context, as_json: bool) -> None:
    """List, rename, export and delete conversations. NAME is a name or an id.

    `wes ask --conversation NAME` resumes one.
    """
    if context.invoked_subcommand is None:
        context.invoke(list_conversations, as_json=as_json)


@conversations.command("list")
@json_option
def list_conversations(as_json: bool) -> None:
    """List them, the latest first."""
    listed = _store().listed()
    text = "\n".join(f"{c.id}  {c.title}  ({conversation_line(c)})" for c in listed) or "There are none."
    print_result(text, [asdict(conversation) for conversation in listed], as_json)


@conversations.command()
@click.argument("name")
@click.argument("new_name")
def rename(name: str, new_name: str) -> None:
    """Give one a name."""
    _store().rename(name, new_name)


@conversations.command()
@click.argument("name")
@click.argument("file", required=False)
@click.option("--json", "as_json", is_flag=True, help="The whole log, with all code and tool results.")
def export(name: str, file: str | None, as_json: bool) -> None:
    """Write one as Markdown, to FILE or standard output."""
    from jupyter_wes.conversation.export import export_log, export_markdown

    text = export_log(_store(), name) if as_json else export_markdown(_store(), name)
    if file is None:
        say(text.rstrip("\n"))
        return
    try:
        Path(file).write_text(text, "utf-8")
    except OSError as error:
        raise WesError(f"Cannot write {file}: {error.strerror}.") from error


@conversations.command()
@click.argument("name")
def delete(name: str) -> None:
    """Delete one for good. What it taught stays in memory."""
    _store().delete(name)


@click.command()
@click.argument("name")
@json_option
def settle(name: str, as_json: bool) -> None:
    """End the conversation NAME: draw out what should last, with one call to its model."""
    from jupyter_wes.agent.commands import settlement_text
    from jupyter_wes.agent.session import Session
    from jupyter_wes.conversation.transcript import spending_of
    from jupyter_wes.memory.store import Memories
    from jupyter_wes.widgets.terminal import UNSETTLE

    session = Session(Workspace.find(Path()), conversation=_store().find(name))
    session.refresh()
    before = sum(len(turn.requests) for turn in session.transcript.turns)
    settled = session.finish(session.settle())
    if not as_json:
        say(settlement_text(session.workspace, settled, UNSETTLE))
        return
    ids = {key: getattr(settled, key, ()) for key in ("added", "merged", "superseded")}
    found = Memories(session.workspace).by_ids(number for numbers in ids.values() for number in numbers)
    entries = {key: [asdict(found[number]) for number in numbers if number in found] for key, numbers in ids.items()}
    spent = spending_of([request for turn in session.transcript.turns for request in turn.requests][before:])
    print_json({**entries, "refused": settled.refused if settled else (), **spending_json(spent)})


@click.command()
@click.argument("name", required=False)
@click.option("--rest", is_flag=True, help="Leave the edits that cannot be taken back, and undo the others.")
@json_option
def undo(name: str | None, rest: bool, as_json: bool) -> None:
    """Take back the latest turn that edited files, or the latest of the conversation NAME."""
    from jupyter_wes.agent.session import Session

    turn = None
    if name:
        conversation = _store().find(name)
    elif last := _store().last_edit():
        conversation, turn = last
    else:
        raise WesError("There are no edits to undo.")
    session = Session(Workspace.find(Path()), conversation=conversation)
    undone = session.finish(session.undo(turn, rest=rest))
    not_undone = undone.left + undone.lost
    print_result(undone.sentence, {"undone": undone.paths, **({"left": not_undone} if not_undone else {})}, as_json)


def _store() -> "ConversationStore":
    from jupyter_wes.conversation.store import ConversationStore

    return ConversationStore(Workspace.find(Path()))
