"""`wes`, and its commands about code, costs and set-up. Heavy modules load inside the commands that need them."""

import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import click

from jupyter_wes import __version__
from jupyter_wes.assistant import Assistant
from jupyter_wes.base.errors import WesError
from jupyter_wes.base.text import plural, printable
from jupyter_wes.cli.conversations import ask, conversations, settle, undo
from jupyter_wes.cli.memory import memory
from jupyter_wes.cli.printing import (
    IndexProgress,
    json_option,
    print_json,
    print_references,
    print_result,
    print_slice,
    say,
    spending_json,
)
from jupyter_wes.cli.project import open_this_project, project
from jupyter_wes.cli.renaming import rename
from jupyter_wes.graph.model import References
from jupyter_wes.graph.queries import IMPACT_DEPTH
from jupyter_wes.widgets.text import index_line, ledger_lines, spending_line
from jupyter_wes.workspace.providers import PROVIDERS
from jupyter_wes.workspace.root import Workspace, wes_home
from jupyter_wes.workspace.settings import load_settings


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
@click.pass_context
def wes(context: click.Context) -> None:
    """Ask about the project in the current folder, and see what it costs.

    A SYMBOL is a name, Class.method or path::Class.method.
    """
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):  # A legacy console must not fail on a Chinese name.
            stream.reconfigure(errors="backslashreplace")
    if context.invoked_subcommand not in ("connect", "lessons", "project", "tokenizer"):
        open_this_project()


for command in (ask, conversations, memory, project, rename, settle, undo):
    wes.add_command(command)


@wes.command()
@json_option
def index(as_json: bool) -> None:
    """Bring the index up to date."""
    with _assistant() as assistant:
        summary = assistant.index()
    if as_json:
        print_json(asdict(summary))
        return
    for skipped in summary.skipped:
        say(f"Skipped {skipped.path}: {skipped.reason}", err=True)
    say(f"{assistant.root}: {index_line(summary)}")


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


def _look_up(query: Callable[[Assistant], References], as_json: bool, nothing: str) -> None:
    with _assistant() as assistant:
        found = query(assistant)
    if as_json:
        print_json([asdict(reference) for reference in found])
    elif found:
        print_references(found)
    else:
        say("None found, but the search was not complete." if found.gaps else nothing)
    for gap in found.gaps:
        say(gap, err=True)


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
    """List what a change to SYMBOL, to column:NAME or to a file can break."""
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
@click.option("--by", metavar="WHAT", help="List it by request, turn, conversation, model or day.")
@click.option("--here", is_flag=True, help="Only this workspace.")
@click.option("--csv", "csv_file", metavar="FILE", is_flag=False, flag_value="-", help="Export the list.")
@json_option
def cost(by: str | None, here: bool, csv_file: str | None, as_json: bool) -> None:
    """Show the ledger: what all your requests have cost."""
    from jupyter_wes.conversation.reports import GROUPINGS

    assistant = Assistant()
    if csv_file:
        if csv_file in GROUPINGS:
            raise click.UsageError(f"--csv takes a file. Did you mean --by {csv_file} --csv?")
        if as_json:
            raise click.UsageError("Give --csv or --json, not both.")
        listed = assistant.ledger(by or "request", this_workspace=here)
        if csv_file == "-":
            click.echo(listed.to_csv().encode(), nl=False)
        else:
            listed.to_csv(csv_file)
        return
    total = assistant.cost(this_workspace=here)
    own = assistant.cost(this_workspace=True)
    report = assistant.ledger(by, this_workspace=here) if by else None
    if as_json:
        rows = {"rows": report.rows} if report else {}
        print_json({**spending_json(total), "workspace": spending_json(own), **rows})
        return
    if report:
        say("\n".join(ledger_lines(report)) + "\n")
    if not here:
        say(f"All workspaces: {spending_line(total)}")
    say(f"This workspace: {spending_line(own)}")


@wes.command()
@click.argument("provider", type=click.Choice(list(PROVIDERS)), required=False)
@click.option("--model", default="", metavar="NAME", help="[default: the present one, the only one, or the provider's]")
@click.option("--base-url", metavar="URL", help="A gateway or a local server.  [default: the saved one]")
@click.option("--key-stdin", is_flag=True, help="Read the key from standard input.")
@click.option("--forget", is_flag=True, help="Delete the provider's stored key instead.")
@json_option
def connect(
    provider: str | None, model: str, base_url: str | None, key_stdin: bool, forget: bool, as_json: bool
) -> None:
    """Test a model's endpoint, and save it with its key. Ollama and llama.cpp are the provider openai."""
    from jupyter_wes.llm import connecting

    provider = provider or load_settings(wes_home()).provider
    if forget:
        message = "The key is deleted." if connecting.forget_key(wes_home(), provider) else "No key was stored."
    else:
        key = sys.stdin.readline() if key_stdin else ""
        if not key_stdin and sys.stdin.isatty():  # Never an argument, which the shell's history would keep.
            key = click.prompt("API key (Enter for none)", "", hide_input=True, show_default=False, err=True)
        if base_url is None and not (settings := load_settings(wes_home())).base_url:
            base_url = settings.endpoints.get(provider)
        connection = connecting.connect(
            wes_home(), provider=provider, model=model, base_url=base_url, key=key.strip() or None
        )
        message = connection.message
    print_result(message, {"message": message}, as_json)


@wes.command()
@json_option
def doctor(as_json: bool) -> None:
    """Check the install, the kernels, the index and the model, and say how to mend each. Nothing is billed."""
    from jupyter_wes.cli.doctor import Status, examine

    found: list[dict[str, str]] = []
    for area, check in examine(Workspace.find(Path())):
        if not as_json:
            if not found or found[-1]["area"] != area:
                say(area.capitalize())
            say(f"  {check.status:<6}  {check.text}")
            if check.remedy:
                say(f"{'':10}To mend: {check.remedy}")
        found.append({"area": area, **asdict(check)})
    if as_json:
        print_json(found)
    if failed := [check for check in found if check["status"] == Status.FAILED]:
        raise WesError(f"{plural(len(failed), 'check')} failed.")


@wes.command()
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@click.option("--solutions", is_flag=True, help="Copy the solutions too.")
@json_option
def lessons(folder: Path, solutions: bool, as_json: bool) -> None:
    """Copy the course on context budgets into DIR. No file is overwritten."""
    from jupyter_wes.lessons.copying import copy_course

    result = copy_course(folder.expanduser(), solutions)
    if find_spec("matplotlib") is None:
        say("The lessons draw with matplotlib, which is missing here: pip install matplotlib", err=True)
    if as_json:
        print_json(asdict(result))
        return
    for name in result.kept:
        say(f"Kept your own {name}.", err=True)
    say(f"Copied {plural(len(result.copied), 'file')}. Open {folder / 'README.md'} in JupyterLab to begin.")


@wes.group()
def tokenizer() -> None:
    """Manage the vocabulary that tokens are counted with."""


@tokenizer.command()
@json_option
def fetch(as_json: bool) -> None:
    """Download tiktoken's vocabulary, to count tokens instead of estimating them."""
    from jupyter_wes.llm import vocabulary

    file = vocabulary.fetch(wes_home(), offline=load_settings(wes_home()).offline)
    print_result(f"The vocabulary is in {file}", {"path": str(file)}, as_json)
