"""The user's settings, and the little that a project may say about itself."""

import difflib
import math
import os
import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from jupyter_wes.errors import WesError

DEFAULT_MODEL = "anthropic:claude-sonnet-5-6"
PRICE_KEYS = ("input", "output", "cache_read", "cache_write", "cache_write_1h")
_COUNTS = ("context_window", "budget", "max_output", "step_limit", "token_limit")
_DOLLARS = ("turn_limit", "day_limit")
_ENVIRONMENT = ("model", "base_url", "context_window", "offline")


@dataclass(frozen=True)
class Settings:
    model: str = DEFAULT_MODEL
    base_url: str | None = None
    context_window: int | None = None
    budget: int = 4000
    max_output: int = 16_000
    effort: str | None = None
    turn_limit: float = 2.0
    day_limit: float = 20.0
    step_limit: int = 25
    token_limit: int = 1_000_000
    offline: bool = False
    prices: dict[str, dict[str, float]] = field(default_factory=dict)

    @property
    def provider(self) -> str:
        """`qwen3:8b` is a model's name, so only a known prefix names a provider."""
        prefix = self.model.partition(":")[0]
        return prefix if prefix in ("openai", "deepseek") and prefix != self.model else "anthropic"

    @property
    def model_name(self) -> str:
        return self.model.removeprefix(f"{self.provider}:")


def load_settings(home: Path) -> Settings:
    """Read `settings.toml` in the home; environment variables win."""
    file = home / "settings.toml"
    values = {key: _checked(key, value, f"{key} in {file}") for key, value in _read_toml(file).items()}
    for key in _ENVIRONMENT:
        variable = f"WES_{key.upper()}"
        if text := os.environ.get(variable, "").strip():
            values[key] = _checked(key, _from_text(key, text), variable)
    return Settings(**values)


def project_excludes(root: Path) -> list[str]:
    """The `exclude` patterns of `.wes.toml`. Nothing else is read from it: cloning must be safe."""
    file = root / ".wes.toml"
    patterns = [] if file.is_symlink() else _read_toml(file).get("exclude", [])
    if not isinstance(patterns, list) or not all(isinstance(p, str) for p in patterns):
        raise WesError(f'exclude in {file} must be a list of patterns, such as ["vendor/"].')
    return patterns


def _read_toml(file: Path) -> dict[str, Any]:
    try:
        data = file.read_bytes()
        return tomllib.loads(data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"))
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except (OSError, ValueError) as error:
        raise WesError(f"Cannot read {file}: {error}") from error


def _from_text(key: str, text: str) -> object:
    if key == "offline":
        return text.lower() not in ("0", "false", "no", "off")
    digits = text.replace("_", "").replace(",", "")
    return int(digits) if key in _COUNTS and digits.isdecimal() else text


def _checked(key: str, value: Any, where: str) -> Any:
    if key in _COUNTS:
        valid, expected = type(value) is int and value > 0, "a whole number above zero"
    elif key in _DOLLARS:
        valid, expected = type(value) in (int, float) and value >= 0, "US dollars, or inf for no limit"
    elif key == "model":
        valid = isinstance(value, str) and bool(value.rpartition(":")[2].strip())
        expected = f"a model's name, such as {DEFAULT_MODEL}"
    elif key == "base_url":
        valid, expected = _is_url(value), "a URL that starts with http:// or https://"
    elif key == "offline":
        valid, expected = isinstance(value, bool), "true or false"
    elif key == "prices":
        valid = isinstance(value, dict) and all(map(_is_price, value.values()))
        expected = f"a table for each model with input, output and optionally {', '.join(PRICE_KEYS[2:])}"
    else:
        close = difflib.get_close_matches(key, Settings.__dataclass_fields__, 1)
        raise WesError(f"Unknown setting {where}." + (f" Did you mean {close[0]}?" if close else ""))
    if not valid:
        raise WesError(f"{where} must be {expected}.")
    return value


def _is_url(value: object) -> bool:
    try:
        url = urlsplit(str(value))
        return url.scheme in ("http", "https") and bool(url.hostname) and url.port != 0
    except ValueError:
        return False


def _is_price(entry: object) -> bool:
    return (
        isinstance(entry, dict)
        and {"input", "output"} <= entry.keys() <= set(PRICE_KEYS)
        and all(type(rate) in (int, float) and 0 <= rate < math.inf for rate in entry.values())
    )
