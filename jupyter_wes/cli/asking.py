"""Draws a turn in the terminal: the answer on standard output, all else on standard error."""

from dataclasses import asdict

from jupyter_wes.chat import Chat
from jupyter_wes.cli.printing import print_json, say, spending_json
from jupyter_wes.errors import WesError
from jupyter_wes.widgets.terminal import TerminalView, finish_in_terminal
from jupyter_wes.widgets.text import preview_text, turn_line


def ask_and_print(chat: Chat, text: str, as_json: bool) -> None:
    chat.listeners.append(TerminalView(show_answer=not as_json).draw)
    turn = finish_in_terminal(chat, chat.ask(text))
    if turn.preview and turn.chosen:
        if as_json:
            estimate = {"tokens": turn.preview.window.used, "cost": turn.preview.cost}
            preview = {"request": turn.preview.body, "estimate": estimate, **asdict(turn.chosen)}
            print_json({"answer": None, **spending_json(turn.spending), **preview})
        else:
            say(preview_text(turn))
    if turn.end and turn.end.outcome != "answered":
        raise WesError(turn.end.message)
    if as_json:
        print_json({"answer": turn.answer, **spending_json(turn.spending)})
    else:
        say(turn_line(turn), err=True)
