"""The values that each setting may have, wherever it is given."""

import math
from typing import Any
from urllib.parse import urlsplit

from jupyter_wes.base.errors import WesError
from jupyter_wes.workspace.providers import DEFAULT_PROVIDER, prefixed
from jupyter_wes.workspace.providers import PROVIDERS as PROVIDERS

DEFAULT_MODEL = prefixed(PROVIDERS[DEFAULT_PROVIDER].main_models[0])
EFFORTS = ("none", "low", "medium", "high", "xhigh", "max")
APPROVAL_MODES = ("read-only", "ask", "auto-edit", "auto")  # The strictest comes first.
PRICE_KEYS = ("input", "output", "cache_read", "cache_write", "cache_write_1h")
COUNTS = ("context_window", "budget", "max_output", "step_limit", "token_limit", "compact_at", "settle_after")
_DOLLARS = ("turn_limit", "day_limit")
_LEAST_ENTRIES: dict[str, dict[str, int]] = {"prices": {"input": 0, "output": 0}, "models": {}}


def checked(key: str, value: Any, where: str) -> Any:
    """The value for the setting `key`, or an error that calls it `where`."""
    if expected := unmet(key, value):
        raise WesError(f"{where} must be {expected}.")
    return None if (key, value) == ("effort", "default") else value


def unmet(key: str, value: Any) -> str | None:
    """What the value would have to be, if it is not."""
    if key in COUNTS:
        valid, expected = type(value) is int and value > 0, "a whole number above zero"
    elif key in _DOLLARS:
        valid, expected = type(value) in (int, float) and value >= 0, "US dollars, or inf for no limit"
    elif key == "model":
        valid = isinstance(value, str) and value.isprintable() and bool(value.rpartition(":")[2].strip())
        expected = f"a model's name, such as {DEFAULT_MODEL}"
    elif key == "base_url":
        valid, expected = _is_url(value), "a URL that starts with http:// or https://"
    elif key == "effort":
        valid, expected = value in ("default", *EFFORTS), f"one of default, {', '.join(EFFORTS)}"
    elif key == "mode":
        valid, expected = value in APPROVAL_MODES, f"one of {', '.join(APPROVAL_MODES)}"
    elif key == "endpoints":
        valid = isinstance(value, dict) and value.keys() <= set(PROVIDERS) and all(map(_is_url, value.values()))
        expected = f"a table that gives an http:// or https:// URL for any of {', '.join(PROVIDERS)}"
    elif key == "models":
        valid = isinstance(value, dict) and all(map(_is_model_facts, value.values()))
        expected = "a table for each model with window (a whole number above zero), local (true or false) or both"
    elif key == "prices":
        valid = isinstance(value, dict) and all(map(_is_price, value.values()))
        expected = f"a table for each model with input, output and optionally {', '.join(PRICE_KEYS[2:])}"
    else:
        valid, expected = isinstance(value, bool), "true or false"
    return None if valid else expected


def faulty_part(key: str, value: Any) -> tuple[str, ...]:
    """The keys that lead to what is wrong with a setting."""
    for name, entry in value.items() if isinstance(value, dict) and not unmet(key, {}) else ():
        if unmet(key, {name: entry}):
            fields = entry.items() if isinstance(entry, dict) and key in _LEAST_ENTRIES else ()
            wrong = [field for field, given in fields if unmet(key, {name: _LEAST_ENTRIES[key] | {field: given}})]
            return (key, name, *wrong[:1])
    return (key,)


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
    window = entry.get("window", 1)
    return type(window) is int and window > 0 and isinstance(entry.get("local", False), bool)


def _is_price(entry: object) -> bool:
    return (
        isinstance(entry, dict)
        and {"input", "output"} <= entry.keys() <= set(PRICE_KEYS)
        and all(type(rate) in (int, float) and 0 <= rate < math.inf for rate in entry.values())
    )
