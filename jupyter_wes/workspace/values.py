"""The values that each setting may have, wherever it is given."""

import math
from enum import StrEnum
from typing import Any
from urllib.parse import urlsplit

from jupyter_wes.base.errors import WesError
from jupyter_wes.workspace.providers import DEFAULT_PROVIDER, PROVIDERS, prefixed

DEFAULT_MODEL = prefixed(PROVIDERS[DEFAULT_PROVIDER].main_models[0])
COUNTS = ("context_window", "budget", "max_output", "step_limit", "token_limit", "compact_at", "settle_after")
_DOLLARS = ("turn_limit", "day_limit")
_REQUIRED_RATES = ("input", "output")
_CACHE_RATES = ("cache_read", "cache_write", "cache_write_1h")
# The smallest valid entry of each table whose entries have fields.
_SMALLEST_ENTRIES: dict[str, dict[str, int]] = {"prices": {"input": 0, "output": 0}, "models": {}}


class ApprovalMode(StrEnum):
    """What may be done without asking. The strictest comes first."""

    READ_ONLY = "read-only"
    ASK = "ask"
    AUTO_EDIT = "auto-edit"
    AUTO = "auto"


class Effort(StrEnum):
    """How hard a model thinks. The user's "default" is no member: it becomes None, and no effort is sent."""

    NONE = "none"
    LOW = "low"
    MEDIUM = "medium"
    HIGH = "high"
    XHIGH = "xhigh"
    MAX = "max"


# As the user types them. Given an enum, click would offer its members' names.
APPROVAL_MODES = tuple(mode.value for mode in ApprovalMode)
EFFORTS = tuple(effort.value for effort in Effort)


def checked(key: str, value: Any, where: str) -> Any:
    """The value for the setting `key`, or an error that calls it `where`."""
    if expected := unmet(key, value):
        raise WesError(f"{where} must be {expected}.")
    if key == "effort":
        return None if value == "default" else Effort(value)
    if key == "mode":
        return ApprovalMode(value)
    return value


def unmet(key: str, value: Any) -> str | None:
    """What the value would have to be, if it is not."""
    if key in COUNTS:
        valid = _is_count(value)
        expected = "a whole number above zero"
    elif key in _DOLLARS:
        valid = type(value) in (int, float) and value >= 0
        expected = "US dollars, or inf for no limit"
    elif key == "model":
        valid = isinstance(value, str) and value.isprintable() and bool(value.rpartition(":")[2].strip())
        expected = f"a model's name, such as {DEFAULT_MODEL}"
    elif key == "base_url":
        valid = _is_url(value)
        expected = "a URL that starts with http:// or https://"
    elif key == "effort":
        valid = value in ("default", *EFFORTS)
        expected = f"one of default, {', '.join(EFFORTS)}"
    elif key == "mode":
        valid = value in APPROVAL_MODES
        expected = f"one of {', '.join(APPROVAL_MODES)}"
    elif key == "endpoints":
        valid = isinstance(value, dict) and value.keys() <= set(PROVIDERS) and all(map(_is_url, value.values()))
        expected = f"a table that gives an http:// or https:// URL for any of {', '.join(PROVIDERS)}"
    elif key == "models":
        valid = isinstance(value, dict) and all(map(_is_model_facts, value.values()))
        expected = "a table for each model with window (a whole number above zero), local (true or false) or both"
    elif key == "prices":
        valid = isinstance(value, dict) and all(map(_is_price, value.values()))
        expected = f"a table for each model with input, output and optionally {', '.join(_CACHE_RATES)}"
    else:
        valid = isinstance(value, bool)
        expected = "true or false"
    return None if valid else expected


def faulty_part(key: str, value: Any) -> tuple[str, ...]:
    """The keys that lead to what is wrong with a setting."""
    is_table = not unmet(key, {})
    if not (is_table and isinstance(value, dict)):
        return (key,)
    for name, entry in value.items():
        if not unmet(key, {name: entry}):
            continue
        if isinstance(entry, dict) and key in _SMALLEST_ENTRIES:
            for field, given in entry.items():
                if unmet(key, {name: _SMALLEST_ENTRIES[key] | {field: given}}):
                    return (key, name, field)
        return (key, name)
    return (key,)


def _is_count(value: object) -> bool:
    return type(value) is int and value > 0


def _is_url(value: object) -> bool:
    try:
        url = urlsplit(str(value))
        is_one_word = str(value).isprintable() and " " not in str(value)
        return url.scheme in ("http", "https") and bool(url.hostname) and url.port != 0 and is_one_word
    except ValueError:
        return False


def _is_model_facts(entry: object) -> bool:
    if not isinstance(entry, dict) or not entry.keys() <= {"window", "local"}:
        return False
    return _is_count(entry.get("window", 1)) and isinstance(entry.get("local", False), bool)


def _is_price(entry: object) -> bool:
    return (
        isinstance(entry, dict)
        and set(_REQUIRED_RATES) <= entry.keys() <= {*_REQUIRED_RATES, *_CACHE_RATES}
        and all(type(rate) in (int, float) and 0 <= rate < math.inf for rate in entry.values())
    )
