"""`wes project`, and the question that other commands put first."""

from contextlib import suppress
from pathlib import Path

import click

from jupyter_wes.base.errors import WesError
from jupyter_wes.cli.printing import json_option, print_result, say
from jupyter_wes.conversation.projects import answer, open_project, open_question

_COMMAND = "wes project"


def open_this_project() -> None:
    """Fetches its history if that is clear, and otherwise asks on standard error, which holds up no script."""
    with suppress(WesError):  # The command itself tells of it.
        if question := open_question(open_project(Path())):
            say(question.with_answers(_COMMAND), err=True)


@click.group(invoke_without_command=True)
@json_option
@click.pass_context
def project(context: click.Context, as_json: bool) -> None:
    """Show the project's root, and answer whether a stored history is its own."""
    if context.invoked_subcommand is None:
        workspace = open_project(Path())
        question = open_question(workspace)
        offers = [{"root": str(each.source.root), "kind": each.kind} for each in question.offers] if question else []
        print_result(answer(workspace, "", _COMMAND), {"root": str(workspace.root), "offers": offers}, as_json)


@project.command()
@click.argument("folder", default="")
@json_option
def bring(folder: str, as_json: bool) -> None:
    """Bring the conversations and memory that are offered, or those of FOLDER, here."""
    _answer(f"bring {folder}", as_json)


@project.command()
@json_option
def fresh(as_json: bool) -> None:
    """Leave what is offered where it is, and stop asking."""
    _answer("fresh", as_json)


def _answer(words: str, as_json: bool) -> None:
    message = answer(open_project(Path()), words, _COMMAND)
    print_result(message, {"message": message}, as_json)
