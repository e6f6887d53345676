"""What Wes offers to programs, as the lines of surface.txt."""

import dataclasses
import inspect
import json
import os
import re
from importlib import import_module
from pathlib import Path
from unittest.mock import MagicMock, patch

import click

import jupyter_wes
from jupyter_wes.agent.commands import SLASH_COMMANDS
from jupyter_wes.cli import main
from jupyter_wes.kernel.magic_actions import ACTIONS
from jupyter_wes.kernel.magic_options import OPTIONS
from jupyter_wes.kernel.refreshing import JOURNAL_ACTIONS
from jupyter_wes.server.configuration import Wes
from jupyter_wes.server.extension import _load_jupyter_server_extension
from jupyter_wes.workspace import settings
from jupyter_wes.workspace.platforms import NETWORK_VARIABLE

CHECKOUT = Path(__file__).parents[2]


def signature(name, function):
    """A line for each parameter, so that one can be added."""
    yield f"python {name}()"
    for position, parameter in enumerate(inspect.signature(function).parameters.values()):
        place = "by name" if parameter.kind == parameter.KEYWORD_ONLY else f"at {position}"
        default = "required" if parameter.default is parameter.empty else "optional"
        if isinstance(parameter.default, bool | int | str | None):
            default = f"= {parameter.default!r}"
        if parameter.name != "self":
            yield f"python {name}({parameter.name}) {place}, {default}"


def python_api():
    """Users make only an `Assistant`, so no other constructor counts."""
    yield from signature("Assistant", jupyter_wes.Assistant)
    for name in jupyter_wes.__all__:
        kind = getattr(jupyter_wes, name)
        yield f"python {name}"
        if issubclass(kind, Exception):
            base = next(each for each in kind.__mro__[1:] if each.__name__ in (*jupyter_wes.__all__, "Exception"))
            yield f"python {name} is a {base.__name__}"


def python_members():
    for name in jupyter_wes.__all__:
        kind = getattr(jupyter_wes, name)
        if dataclasses.is_dataclass(kind):
            yield from (f"python {name}.{field.name}" for field in dataclasses.fields(kind))
        for member, value in vars(kind).items():
            if inspect.isfunction(value):
                yield from signature(f"{name}.{member}", value)
            elif isinstance(value, property):
                yield f"python {name}.{member}"


def lessons():
    for module, _ in _notebooks():
        yield from (f"lesson {module}.{name}" for name in dir(import_module(f"jupyter_wes.lessons.{module}")))


def used_by_notebooks():
    for module, text in _notebooks():
        yield from (f"lesson {module}.{name}" for name in re.findall(r"\blesson\.(\w+)", text))


def _notebooks():
    """Each lesson's module, and the text of its notebook and its solutions."""
    for file in (CHECKOUT / "notebooks").glob("*.ipynb"):
        text = "\n".join("".join(cell["source"]) for cell in json.loads(file.read_bytes())["cells"])
        module = re.search(r"from jupyter_wes.lessons import (\w+) as lesson", text)[1]
        yield module, text + (file.parent / "solutions" / f"{file.stem}.md").read_text()


def commands(command=main, name="wes"):
    yield f"command {name}"
    for position, argument in enumerate(p for p in command.params if isinstance(p, click.Argument)):
        yield f"command {name} argument {position + 1}, {'required' if argument.required else 'optional'}"
    for option in (p for p in command.params if isinstance(p, click.Option)):
        for flag in option.opts:
            value = "" if option.is_flag else " VALUE"
            required = ", required" if option.required else ""
            yield f"command {name} {flag}{value}{required}"
            yield from (f"command {name} {flag} {choice}" for choice in getattr(option.type, "choices", ()))
    for inner, subcommand in getattr(command, "commands", {}).items():
        yield from commands(subcommand, f"{name} {inner}")


def magics():
    yield from (f"magic --{name}" for name in (*ACTIONS, *JOURNAL_ACTIONS, "help"))
    for name, option in OPTIONS.items():
        yield f"magic --{name} VALUE" if option.placeholder else f"magic --{name}"
    yield from (f"chat {command.label}" for command in SLASH_COMMANDS.values())


def routes(folder):
    app = MagicMock(root_dir=str(folder), base_url="/", config={})
    with patch.dict(os.environ):
        _load_jupyter_server_extension(app)
    for call in app.web_app.add_handlers.call_args_list:
        for pattern, handler, *_ in call.args[1]:
            own = [kind for kind in handler.__mro__ if kind.__module__.startswith("jupyter_wes")]
            methods = [m for m in handler.SUPPORTED_METHODS if any(m.lower() in vars(kind) for kind in own)]
            yield from (f"route {method} {pattern}" for method in methods)


def configuration():
    yield from (f"setting {key}" for key in settings.KEYS)
    yield from (f"variable WES_{key.upper()}" for key in settings._ENVIRONMENT)
    yield f"variable {NETWORK_VARIABLE}"
    yield from (f"traitlet Wes.{name}" for name in Wes.class_trait_names(config=True))


def json_fields(name, value):
    if isinstance(value, dict):
        for key, inner in value.items():
            yield f"json {name}.{key}"
            yield from json_fields(f"{name}.{key}", inner)
    elif isinstance(value, list):
        assert value or name.endswith(("merged", "superseded", "refused", "kept", "symbols")), f"{name} shows nothing"
        for inner in value:
            yield from json_fields(f"{name}[]", inner)
