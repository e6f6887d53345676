"""Draws a turn in the terminal: the answer on standard output, all else on standard error."""

from dataclasses import asdict

from jupyter_wes.agent.background import BackgroundSettler
from jupyter_wes.agent.commands import is_command, run_command, settlement_text
from jupyter_wes.agent.host import Host
from jupyter_wes.agent.session import Session
from jupyter_wes.base.errors import WesError
from jupyter_wes.cli.printing import print_json, say, spending_json
from jupyter_wes.widgets.terminal import TerminalView, finish_in_terminal, has_terminal
from jupyter_wes.widgets.text import preview_text, turn_line
from jupyter_wes.widgets.work_view import changes_line


def ask_and_print(session: Session, text: str, yes: bool, as_json: bool) -> None:
    session.host = Host(is_attended=has_terminal, yes=yes)
    if is_command(text):
        outcome = run_command(session, text)
        return print_json({"message": outcome}) if as_json else say(outcome)
    for settled in BackgroundSettler(session.workspace).settle_due(but=session.conversation):
        if settled.batch:
            say(f"From an earlier conversation:\n{settlement_text(session.workspace, settled)}", err=True)
    return _ask(session, text, as_json)


def _ask(session: Session, text: str, as_json: bool) -> None:
    session.listeners.append(TerminalView(show_answer=not as_json).draw)
    turn = finish_in_terminal(session, session.ask(text))
    if turn.preview and turn.chosen:
        if as_json:
            estimate = {"tokens": turn.preview.window.used, "cost": turn.preview.cost}
            preview = {"request": turn.preview.body, "estimate": estimate, **asdict(turn.chosen)}
            print_json({"answer": None, **spending_json(turn.spending), **preview})
        else:
            say(preview_text(turn))
    if turn.changes:
        say(f"{changes_line(turn)} `wes undo` takes that back.", err=True)
    if turn.end and turn.end.outcome != "answered":
        raise WesError(turn.end.message)
    if as_json:
        print_json({"answer": turn.answer, "changed": turn.changed_paths, **spending_json(turn.spending)})
    else:
        say(turn_line(turn), err=True)
