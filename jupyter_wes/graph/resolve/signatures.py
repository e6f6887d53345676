"""Whether a call fits a function, and what it passes for each parameter."""

from typing import Any

from jupyter_wes.syntax.facts import Expr, Parameter

Call = tuple[Any, ...]  # A `call` expression.


def accepts(parameters: tuple[Parameter, ...], call: Call, lenient: bool = False) -> bool:
    """With `lenient`, a parameter that has no type may be left out."""
    arguments = call[2]
    keywords = {name for name, _ in call[3]}
    modes = [parameter[2] for parameter in parameters]
    if "**" not in modes and not keywords <= {"**", *(parameter[0] for parameter in parameters)}:
        return False
    if "**" in keywords or any(map(_is_spread, arguments)):
        return True
    positional = [parameter for parameter in parameters if parameter[2] in ("", "?")]
    if len(arguments) > len(positional) and "*" not in modes:
        return False
    missing = [parameter for parameter in positional[len(arguments) :] if parameter[2] == ""]
    missing += [parameter for parameter in parameters if parameter[2] == "="]
    return all(name in keywords or (lenient and not declared) for name, declared, *_ in missing)


def outline(call: Call) -> Call:
    """A call with only what `accepts` looks at."""
    arguments = tuple(("spread", None) if _is_spread(argument) else None for argument in call[2])
    return ("call", None, arguments, tuple((name, None) for name, _ in call[3]))


def argument_for(parameters: tuple[Parameter, ...], index: int, call: Call, skip: int = 0) -> tuple[Expr, ...]:
    """What a call passes for a parameter: one expression, or none. `skip` is 1 where it passes `self` too."""
    name, _, mode, _ = parameters[index]
    arguments = call[2][skip:]
    if mode in ("", "?", "*") and index < len(arguments) and not any(map(_is_spread, arguments[:index])):
        return (arguments[index],)
    return tuple(value for keyword, value in call[3] if keyword == name)


def _is_spread(argument: Expr) -> bool:
    return argument is not None and argument[0] == "spread"
