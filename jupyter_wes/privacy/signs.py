"""Tells at a glance which signs of a secret a text cannot hold.

There are about a hundred signs, and all indexed text is searched for each. A text's distinct words are a fifth of its
size, so they are searched first.
"""

import string
from collections.abc import Iterable
from typing import Generic, TypeVar

_T = TypeVar("_T")
_IN_WORDS = (string.ascii_letters + string.digits + "_-").encode()
_ONLY_WORDS = bytes(code if code in _IN_WORDS else ord(" ") for code in range(256)).lower()


def vocabulary_of(text: str) -> bytes:
    return b" ".join(set(_words(text)))


class Signs(Generic[_T]):
    """Things to look for, each after a piece of text that it cannot be without."""

    def __init__(self, signed: Iterable[tuple[str, _T]]) -> None:
        self._signed = [(max(_words(sign), key=len, default=b""), thing) for sign, thing in signed]

    def possible(self, vocabulary: bytes) -> list[_T]:
        """Whatever the case and the punctuation, so some may turn out not to be there."""
        return [thing for word, thing in self._signed if word in vocabulary]


def _words(text: str) -> list[bytes]:
    return text.encode("ascii", "replace").translate(_ONLY_WORDS).split()
