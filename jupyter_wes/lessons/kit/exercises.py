"""Checks of what a student gives: an exercise's answer, which never stops Run All, and a changed argument."""

from collections.abc import Callable
from typing import Any

from jupyter_wes import WesError
from jupyter_wes.lessons.kit.display import Remark

RIGHT = "✓ Right."
WRONG = "✗ Not yet."
UNTRIED = "○ Not tried yet."


class NotYetError(Exception):
    """Says what is wrong with an answer, without giving the right one away."""


def expect(holds: object, hint: str) -> None:
    if not holds:
        raise NotYetError(hint)


def checked(answer: Any, test: Callable[[Any], str]) -> Remark:
    """`answer` is `...` until it is tried, or a function that gives None. `test` returns what a right one shows."""

    def watched(*arguments: Any, **keywords: Any) -> Any:
        result = answer(*arguments, **keywords)
        if result is None or result is ...:
            raise NotImplementedError
        return result

    try:
        if answer is ...:
            raise NotImplementedError
        return Remark(f"{RIGHT} {test(watched if callable(answer) else answer)}".strip())
    except NotImplementedError:
        return Remark(f"{UNTRIED} Replace the ... in the cell above, and run both cells.")
    except NotYetError as hint:
        return Remark(f"{WRONG} {hint}")
    except Exception as error:
        return Remark(f"{WRONG} Checking your answer raised {type(error).__name__}: {error}")


def within(name: str, value: int, least: int, most: int) -> int:
    """`value` as an `int`. NumPy's integers are welcome."""
    if not hasattr(value, "__index__") or not least <= value <= most:
        raise WesError(f"{name} must be a whole number from {least:,} to {most:,}.")
    return int(value)


def require_int(name: str, value: object, least: int = 1, most: int = 1_000_000) -> None:
    """For a value that is used as it was given."""
    if type(value) is not int or not least <= value <= most:
        raise WesError(f"{name} must be a whole number from {least:,} to {most:,}, not {value!r}.")
