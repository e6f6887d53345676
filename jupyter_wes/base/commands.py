"""Registries of typed commands: /commands, the actions of `%wes` and of the sidebar, and the link's messages.

A command is one decorated function. Its first parameter is whatever its registry's owner works with. The others are its
arguments, which arrive as text or as the fields of a message, and are converted by their annotations:

    @SLASH_COMMANDS.add(help="Delete a memory by its number")
    def _forget(context: _Context, id: int) -> str: ...

Every kernel loads this module when it starts, so it does without pydantic.
"""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import Enum
from types import NoneType, UnionType
from typing import Any, Literal, TypeVar, Union, get_args, get_origin

from jupyter_wes.base.errors import WesError

_Function = TypeVar("_Function", bound=Callable[..., Any])


@dataclass(frozen=True)
class Command:
    label: str  # As it is typed, such as "/undo".
    function: Callable[..., Any]
    traits: tuple[Enum, ...]  # What the registry's owner needs to know of it.
    help: str
    misuse: str  # What to say when the arguments do not fit.

    @property
    def arguments(self) -> list[inspect.Parameter]:
        return list(inspect.signature(self.function).parameters.values())[1:]

    @property
    def needs_argument(self) -> bool:
        return any(map(_is_required, self.arguments))

    @property
    def usage(self) -> str:
        """Such as "/undo [TURN]"."""
        words = [each.name.upper() if _is_required(each) else f"[{each.name.upper()}]" for each in self.arguments]
        return " ".join([self.label, *words])

    def run(self, context: object, fields: Mapping[str, Any]) -> Any:
        """A field that is null counts as left out, and one that names no argument is ignored."""
        values = {}
        for argument in self.arguments:
            given = fields.get(argument.name)
            if given is None and not _is_required(argument):
                continue
            try:
                values[argument.name] = _converted(given, argument.annotation)
            except ValueError:
                raise WesError(self.misuse or f"{self.label} needs a valid {argument.name}.") from None
        return self.function(context, **values)

    def run_with_text(self, context: object, text: str) -> Any:
        """For a command that is typed: all that follows its name is its one argument."""
        if text and not self.arguments:
            raise WesError(f"{self.label} takes no text.")
        return self.run(context, {self.arguments[0].name: text} if text else {})


class Commands(dict[str, Command]):
    """By name, in the order of their definitions. `prefix` is what is typed before a name."""

    def __init__(self, prefix: str = "") -> None:
        super().__init__()
        self._prefix = prefix

    def add(self, *traits: Enum, help: str = "", misuse: str = "") -> Callable[[_Function], _Function]:
        """The function's name, without underscores at its ends, is the command's."""

        def register(function: _Function) -> _Function:
            name = function.__name__.strip("_")
            self[name] = Command(self._prefix + name, function, traits, help, misuse)
            return function

        return register


def _is_required(argument: inspect.Parameter) -> bool:
    return argument.default is argument.empty


def _converted(value: Any, kind: Any) -> Any:
    """A page's buttons and forms send only text. Types other than these are passed on as they are."""
    if value is None:
        raise ValueError("It is missing.")
    if get_origin(kind) in (Union, UnionType):  # `X | None`
        (kind,) = set(get_args(kind)) - {NoneType}
    if get_origin(kind) is Literal:
        choices = get_args(kind)
        return choices[choices.index(value)]
    if kind is int and type(value) is not int and not str(value).isdecimal():
        raise ValueError("It is no whole number.")
    return kind(value) if kind in (str, int, bool) else value
