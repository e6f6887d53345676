"""Small helpers for the text that users and models read and write."""

import re
from collections.abc import Sequence

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_OUR_OWN = re.compile(r"\s*%%wes\b.*|(?:\s*(?:%wes\b[^\n]*|%(?:re)?load_ext[ \t]+jupyter_wes)(?=\s|$))*\s*", re.DOTALL)
_COMMENT_LINE = re.compile(r"(?m)^[ \t]*#(?!\w+ *[<\"]).*")  # But for C's `#include`.


def printable(text: str) -> str:
    """A model or a file must not drive the terminal."""
    return _CONTROL.sub(lambda match: f"\\x{ord(match[0]):02x}", text)


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def first_few(names: Sequence[str], most: int = 8) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def clean_text(text: str) -> str:
    """Unix line ends, and no lone surrogate, which neither UTF-8 nor a model's API accepts."""
    if not text.isascii():
        text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def means_yes(text: str) -> bool:
    """For an environment variable that is a switch."""
    return text.strip().lower() not in ("", "0", "false", "no", "off")


def is_only_for_wes(source: str) -> bool:
    """Whether a cell, or a line of one, holds nothing but questions to Wes."""
    return _OUR_OWN.fullmatch(source) is not None


def has_code(source: str) -> bool:
    return not is_only_for_wes(_COMMENT_LINE.sub("", source) if "#" in source else source)
