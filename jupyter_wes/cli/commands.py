"""Commands and their options. Heavy modules load inside the commands that need them."""

import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from jupyter_wes import __version__
from jupyter_wes.assistant import Assistant
from jupyter_wes.base.errors import WesError
from jupyter_wes.base.text import printable
from jupyter_wes.cli.connecting import connect
from jupyter_wes.cli.conversations import conversations, settle, undo
from jupyter_wes.cli.costs import cost
from jupyter_wes.cli.doctor import doctor
from jupyter_wes.cli.lessons import lessons
from jupyter_wes.cli.memory import memory
from jupyter_wes.cli.printing import json_option, print_json, print_references, print_slice, say
from jupyter_wes.cli.progress import IndexProgress
from jupyter_wes.graph.model import Reference
from jupyter_wes.graph.queries import IMPACT_DEPTH
from jupyter_wes.widgets.text import index_line
from jupyter_wes.workspace.root import Workspace, wes_home
from jupyter_wes.workspace.settings import load_settings
from jupyter_wes.workspace.values import APPROVAL_MODES


class _Group(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except WesError as error:
            raise click.ClickException(printable(str(error))) from error


@contextmanager
def _assistant() -> Iterator[Assistant]:
    with IndexProgress() as progress:
        yield Assistant(progress=progress.update)


@click.group(cls=_Group, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="wes")
def wes() -> None:
    """Ask about the project in the current folder, and see what it costs.

    A SYMBOL is a name, Class.method or path::Class.method.
    """
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):  # A legacy console must not fail on a Chinese name.
            stream.reconfigure(errors="backslashreplace")


@wes.command()
@json_option
def index(as_json: bool) -> None:
    """Bring the index up to date."""
    with _assistant() as assistant:
        summary = assistant.index()
    if as_json:
        return print_json(asdict(summary))
    for skipped in summary.skipped:
        say(f"Skipped {skipped.path}: {skipped.reason}", err=True)
    return say(f"{assistant.root}: {index_line(summary)}")


@wes.group()
def graph() -> None:
    """Work with the graph as a whole."""


@graph.command()
@click.option("--json", is_flag=True, hidden=True, expose_value=False)
def export() -> None:
    """Print every edge as a line of JSON, sorted."""
    with _assistant() as assistant:
        edges = assistant.edges()
    sys.stdout.writelines(json.dumps(vars(edge)) + "\n" for edge in edges)


def _look_up(query: Callable[[Assistant], list[Reference]], as_json: bool, nothing: str) -> None:
    with _assistant() as assistant:
        found = query(assistant)
    if as_json:
        print_json([asdict(reference) for reference in found])
    elif found:
        print_references(found)
    else:
        say(nothing)


@wes.command()
@click.argument("symbol")
@json_option
def callers(symbol: str, as_json: bool) -> None:
    """List the calls of SYMBOL, also through a base class."""
    _look_up(lambda assistant: assistant.callers(symbol), as_json, f"The graph has no call of {symbol}.")


@wes.command()
@click.argument("symbol")
@json_option
def callees(symbol: str, as_json: bool) -> None:
    """List what SYMBOL calls."""
    _look_up(lambda assistant: assistant.callees(symbol), as_json, f"{symbol} calls nothing in this project.")


@wes.command()
@click.argument("symbol")
@click.option("--depth", type=click.IntRange(min=1), default=IMPACT_DEPTH, show_default=True, help="Levels of callers.")
@json_option
def impact(symbol: str, depth: int, as_json: bool) -> None:
    """List what a change to SYMBOL can break."""
    _look_up(lambda assistant: assistant.impact(symbol, depth=depth), as_json, f"The graph has no use of {symbol}.")


@wes.command()
@click.argument("text")
@click.option("--budget", type=click.IntRange(min=1), help="Tokens at most.  [default: 4000]")
@click.option("--graph-only", is_flag=True, help="Keep only what the graph confirms.")
@json_option
def context(text: str, budget: int | None, graph_only: bool, as_json: bool) -> None:
    """Show the code that would go with the question TEXT."""
    with _assistant() as assistant:
        chosen = assistant.context(text, budget=budget, graph_only=graph_only)
    if as_json:
        print_json({"tokens": chosen.tokens, **asdict(chosen)})
    else:
        print_slice(chosen)


@wes.command()
@click.argument("text")
@click.option("--conversation", metavar="NAME", help="Create or continue this conversation.")
@click.option("--model", metavar="NAME", help="The conversation's model, such as openai:NAME.")
@click.option("--effort", metavar="LEVEL", help="The conversation's effort.")
@click.option("--mode", type=click.Choice(APPROVAL_MODES), help="The conversation's approval mode.")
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
    """Ask the model the question TEXT."""
    from jupyter_wes.agent.session import Session
    from jupyter_wes.cli.asking import ask_and_print

    with _assistant() as assistant:
        assistant.index()
    session = Session.named(Workspace.find(Path()), conversation)
    session.choose(model, effort, mode)
    ask_and_print(session, text, yes, as_json)


for command in (connect, conversations, cost, doctor, lessons, memory, settle, undo):
    wes.add_command(command)


@wes.group()
def tokenizer() -> None:
    """Manage the vocabulary that tokens are counted with."""


@tokenizer.command()
@json_option
def fetch(as_json: bool) -> None:
    """Download tiktoken's vocabulary, to count tokens instead of estimating them."""
    from jupyter_wes.llm import vocabulary

    file = vocabulary.fetch(wes_home(), offline=load_settings(wes_home()).offline)
    if as_json:
        print_json({"path": str(file)})
    else:
        say(f"The vocabulary is in {file}")
