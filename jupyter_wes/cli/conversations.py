"""`wes conversations`, `wes settle` and `wes undo`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

from jupyter_wes.base.errors import WesError
from jupyter_wes.cli.printing import json_option, print_json, say, spending_json
from jupyter_wes.widgets.text import conversation_line
from jupyter_wes.workspace.root import Workspace

if TYPE_CHECKING:
    from jupyter_wes.conversation.store import ConversationStore


def _store() -> "ConversationStore":
    from jupyter_wes.conversation.store import ConversationStore

    return ConversationStore(Workspace.find(Path()))


@click.group(invoke_without_command=True)
@json_option
@click.pass_context
def conversations(context: click.Context, as_json: bool) -> None:
    """List, rename, export and delete conversations. NAME is a name or an id.

    `wes ask --conversation NAME` resumes one.
    """
    if context.invoked_subcommand is None:
        context.invoke(list_, as_json=as_json)


@conversations.command("list")
@json_option
def list_(as_json: bool) -> None:
    """List them, the latest first."""
    listed = _store().listed()
    if as_json:
        return print_json([asdict(conversation) for conversation in listed])
    return say("\n".join(f"{c.id}  {c.title}  ({conversation_line(c)})" for c in listed) or "There are none.")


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
        return say(text.rstrip("\n"))
    try:
        Path(file).write_text(text, "utf-8")
    except OSError as error:
        raise WesError(f"Cannot write {file}: {error.strerror}.") from error
    return None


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

    session = Session(Workspace.find(Path()), conversation=_store().find(name))
    session.refresh()
    before = sum(len(turn.requests) for turn in session.transcript.turns)
    settled = session.finish(session.settle())
    if not as_json:
        return say(settlement_text(session.workspace, settled))
    ids = {key: getattr(settled, key, ()) for key in ("added", "merged", "superseded")}
    found = Memories(session.workspace).by_ids(number for numbers in ids.values() for number in numbers)
    entries = {key: [asdict(found[number]) for number in numbers if number in found] for key, numbers in ids.items()}
    spent = spending_of([request for turn in session.transcript.turns for request in turn.requests][before:])
    return print_json({**entries, "refused": settled.refused if settled else (), **spending_json(spent)})


@click.command()
@click.argument("name", required=False)
@json_option
def undo(name: str | None, as_json: bool) -> None:
    """Take back the latest turn that edited files, or the latest of the conversation NAME."""
    from jupyter_wes.agent.session import Session

    if (last := (_store().find(name), None) if name else _store().last_edit()) is None:
        raise WesError("There are no edits to undo.")
    session = Session(Workspace.find(Path()), conversation=last[0])
    undone = session.finish(session.undo(last[1]))
    return print_json({"undone": undone.paths}) if as_json else say(undone.sentence)
