"""`wes rename`. It is a turn of a one-off conversation, which is how `wes undo` finds it."""

from pathlib import Path

import click

from jupyter_wes.assistant import Assistant
from jupyter_wes.base.errors import WesError
from jupyter_wes.base.text import plural
from jupyter_wes.cli.printing import IndexProgress, json_option, print_json, say
from jupyter_wes.workspace.root import Workspace
from jupyter_wes.workspace.values import ApprovalMode


@click.command()
@click.argument("symbol")
@click.argument("new")
@click.option("--yes", is_flag=True, help="Do not ask before writing.")
@json_option
def rename(symbol: str, new: str, yes: bool, as_json: bool) -> None:
    """Rename SYMBOL to NEW everywhere, with no model, and list the places that are unsure.

    SYMBOL may also be a variable, a parameter as function.parameter, or column:NAME.
    """
    from jupyter_wes.agent.direct import rename_command
    from jupyter_wes.agent.host import Host
    from jupyter_wes.agent.session import Session
    from jupyter_wes.conversation.events import Outcome, Verdict
    from jupyter_wes.widgets.terminal import TerminalView, finish_in_terminal, has_terminal

    command = rename_command(symbol, new)
    with IndexProgress() as progress:
        Assistant(progress=progress.update).index()
    session = Session.named(Workspace.find(Path()), None)
    if session.settings.mode != ApprovalMode.READ_ONLY:
        session.choose(mode=ApprovalMode.ASK)
    session.host = Host(is_attended=has_terminal, yes=yes)
    session.listeners.append(TerminalView(session.workspace, show_answer=False).draw)
    turn = finish_in_terminal(session, session.ask(command))
    if turn.end and turn.end.outcome != Outcome.ANSWERED:
        raise WesError(turn.end.message or "Stopped.")
    (renaming,) = turn.renamings.values()
    if any(work.verdict == Verdict.UNANSWERED for work in turn.work.values()):
        raise WesError("Nothing was renamed: nobody could be asked. Give --yes, or run it in a terminal.")
    if not turn.changes:
        raise WesError("Nothing was renamed.")
    for sentence in (*renaming.gaps, *renaming.notes):
        say(sentence, err=True)
    if as_json:
        unsure = [{"path": one.path, "cell": one.cell, "line": one.line, "text": one.shown} for one in renaming.unsure]
        print_json({"changed": turn.changed_paths, "unsure": unsure})
        return
    files = plural(len(turn.changed_paths), "file")
    say(f"Renamed {renaming.old} to {new} in {files}. `wes undo` takes that back.")
    if renaming.unsure:
        say("Unsure, so left for you to decide:")
    for one in renaming.unsure:
        say(f"{one.place}  {one.kind}  {one.excerpt}")
