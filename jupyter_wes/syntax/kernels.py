"""Which language a notebook is in, from whatever its metadata says of its kernel, and else from its code."""

import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from jupyter_wes.base.text import clean_text
from jupyter_wes.syntax.libraries import libraries

_LANGUAGE_KEYS = (
    ("kernelspec", "language"),
    ("language_info", "name"),
    ("application/vnd.databricks.v1+notebook", "language"),
    ("jupytext", "main_language"),
    ("language",),
)
_HINT_KEYS = (("language_info", "file_extension"), ("language_info", "pygments_lexer"))
_KERNEL_KEYS = (("kernelspec", "name"), ("kernel_info", "name"), ("kernelspec", "display_name"))
_SIGNS = {
    "python": re.compile(
        r"^\s*(?:(?:def|class) \w+.*:|from [\w.]+ import |import [a-z]|[%!]\w|for .*:$)", re.MULTILINE
    ),
    "r": re.compile(r"^\s*(?:[\w.]+ <- |(?:library|source)\()|%>%", re.MULTILINE),
    "julia": re.compile(r"^(?:using [A-Z]|function \w+!?\(.*\)$|include\(\")", re.MULTILINE),
}


def notebook_language(metadata: Any, code: Iterable[str]) -> str:
    """One that Wes does not read comes back as the notebook names it."""
    declared = _values(metadata, _LANGUAGE_KEYS)
    for name in (*declared[:1], *_values(metadata, _HINT_KEYS), *declared[1:2]):
        if language := language_named(name):
            return language
    if declared:
        return declared[0]
    for name in _values(metadata, _KERNEL_KEYS):
        if language := language_named(name):
            return language
    text = "\n".join(code)
    return max(_SIGNS, key=lambda language: len(_SIGNS[language].findall(text)))


def language_named(name: str) -> str:
    """By the name of a language, a kernel or a lexer. Empty if it says nothing."""
    name = name.lower()
    if name in _SIGNS:
        return name
    patterns = libraries()["kernels"]["languages"]
    return next((language for language, pattern in patterns.items() if re.fullmatch(pattern, name)), "")


def _values(metadata: Any, keys: Iterable[tuple[str, ...]]) -> list[str]:
    found = []
    for steps in keys:
        with suppress(AttributeError, KeyError, TypeError):
            value = metadata
            for step in steps:
                value = value[step]
            found.append(clean_text(value).lower())
    return [value for value in found if value]
