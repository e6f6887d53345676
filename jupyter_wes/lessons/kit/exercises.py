"""Checks of what a student gives: an exercise's answer, which never stops Run All, and a changed argument."""

import math
from collections.abc import Callable, Mapping
from decimal import Decimal
from numbers import Real
from typing import Any

from jupyter_wes import WesError
from jupyter_wes.lessons.kit.display import Remark

RIGHT = "✓ Right."
WRONG = "✗ Not yet."
UNTRIED = "○ Not tried yet."
_NEAR = 0.25  # The share of the truth by which a prediction may be off. Each exercise that uses it says so.


class NotYetError(Exception):
    """Says what is wrong with an answer, without giving the right one away."""


def expect(holds: object, hint: str) -> None:
    if not holds:
        raise NotYetError(hint)


def expect_near(guess: float, truth: float, too_high: str, too_low: str, at_least: float = 0) -> None:
    """`at_least` is the room around a truth that is next to nothing."""
    room = max(abs(truth) * _NEAR, at_least)
    expect(guess <= truth + room, f"Too high. {too_high}")
    expect(guess >= truth - room, f"Too low. {too_low}")


def is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and math.isfinite(value)


def is_same(given: float, right: float) -> bool:
    """As far as a 32-bit float can tell."""
    return math.isclose(given, right, rel_tol=1e-6, abs_tol=1e-12)


def plain(value: Any) -> Any:
    """In Python's own types, from NumPy's, pandas's or a decimal. A whole number becomes an `int`."""
    if hasattr(value, "to_dict") and hasattr(value, "tolist") and list(value.index) != list(range(len(value))):
        value = value.to_dict()  # A series with labels.
    elif hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {plain(key): plain(each) for key, each in value.items()}
    if isinstance(value, list | range):
        return list(map(plain, value))
    if isinstance(value, tuple):
        return tuple(map(plain, value))
    if isinstance(value, Real | Decimal) and not isinstance(value, int):
        return int(number) if (number := float(value)).is_integer() else number
    return value


def checked(answer: Any, test: Callable[[Any], str]) -> Remark:
    """`answer` is `...` until it is tried, or a function that gives None. `test` returns what a right one shows."""

    def watched(*arguments: Any, **keywords: Any) -> Any:
        result = answer(*arguments, **keywords)
        if result is None or result is ...:
            raise NotImplementedError
        return plain(result)

    try:
        if answer is ...:
            raise NotImplementedError
        return Remark(f"{RIGHT} {test(watched if callable(answer) else plain(answer))}".strip())
    except NotImplementedError:
        return Remark(f"{UNTRIED} Replace the ... in the cell above, and run both cells.")
    except NotYetError as hint:
        return Remark(f"{WRONG} {hint}")
    except Exception as error:
        return Remark(f"{WRONG} Checking your answer raised {type(error).__name__}: {error}")


def within(name: str, value: object, least: int = 1, most: int = 1_000_000) -> int:
    """`value` as an `int`."""
    whole = plain(value)
    if type(whole) is not int or not least <= whole <= most:
        raise WesError(f"{name} must be a whole number from {least:,} to {most:,}, not {value!r}.")
    return whole
