"""The options of `%wes`, and how its line is read."""

import re
from collections.abc import Container
from typing import NamedTuple

from jupyter_wes.base.errors import WesError


class Option(NamedTuple):
    placeholder: str  # For its value. A flag has none.
    help: str


CHOICES = {
    "model": Option("NAME", "Use this model for the conversation, such as deepseek:deepseek-flash."),
    "effort": Option("LEVEL", "Use this effort for the conversation."),
    "mode": Option("MODE", "Use this mode for the conversation: read-only, ask, auto-edit or auto."),
}
QUESTION_OPTIONS = {
    "fresh": Option("", "Ask again. Without it, an unchanged cell shows its stored answer."),
    "yes": Option("", "Approve this question's edits and commands."),
    "budget": Option("N", "Send at most N tokens of code with this question."),
}
OPTIONS = CHOICES | QUESTION_OPTIONS
HELP_FLAGS = ("--help", "-h")
_OPTION = re.compile(r"\s*(--[\w-]*|-h)(?:=(\S*))?(?:\s+|$)")
_VALUE = re.compile(r"(?!--)(\S*)\s*")


def parse(line: str, cell: str | None, actions: Container[str]) -> tuple[str | None, dict[str, str], str]:
    """The action as it was typed, if any; the values of the options, "" for a flag; and the text."""
    action = None
    options = {}
    while match := _OPTION.match(line):
        typed, value = match.groups()
        name = typed.removeprefix("--")
        line = line[match.end() :]
        if typed == "--":
            break
        if name in OPTIONS and OPTIONS[name].placeholder:
            if value is None and (after := _VALUE.match(line)):
                value = after[1]
                line = line[after.end() :]
            if not value:
                raise WesError(f"%wes {typed} needs a value.")
            options[name] = value
        elif value is not None or not (name in OPTIONS or name in actions or typed in HELP_FLAGS):
            raise WesError(
                f"%wes has no option {match[0].strip()}. Put -- before a question that starts so; see %wes --help."
            )
        elif name in OPTIONS:
            options[name] = ""
        elif action:
            raise WesError(f"%wes takes one of {action} and {typed}, not both.")
        else:
            action = typed
    return action, options, "\n".join(filter(None, [line.strip(), (cell or "").strip("\n")]))
