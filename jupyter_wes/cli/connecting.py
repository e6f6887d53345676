"""`wes connect`."""

import sys

import click

from jupyter_wes.cli.printing import json_option, print_json, say
from jupyter_wes.workspace.root import wes_home
from jupyter_wes.workspace.settings import load_settings
from jupyter_wes.workspace.values import PROVIDERS


@click.command()
@click.argument("provider", type=click.Choice(list(PROVIDERS)), default="anthropic")
@click.option("--model", default="", metavar="NAME", help="[default: the provider's, or the endpoint's only one]")
@click.option("--base-url", metavar="URL", help="A gateway or a local server.  [default: the saved one]")
@click.option("--key-stdin", is_flag=True, help="Read the key from standard input.")
@click.option("--forget", is_flag=True, help="Delete the provider's stored key instead.")
@json_option
def connect(provider: str, model: str, base_url: str | None, key_stdin: bool, forget: bool, as_json: bool) -> None:
    """Test a model's endpoint, and save it with its key. Ollama and llama.cpp are the provider openai."""
    from jupyter_wes.llm import connecting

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
    print_json({"message": message}) if as_json else say(message)
