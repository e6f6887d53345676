"""What the workers hand back, and how. The process that only stores it need load no parser and no resolver."""

import marshal
from collections.abc import Sequence
from typing import IO, Any, NamedTuple

# Rows of edges, each behind its definition's key; what the file has read; and the same for each definition.
Resolution = tuple[list[tuple[Any, ...]], bytes, bytes]
Words = tuple[int, str, str]  # A key, the words of its text, and those of its name.
_LENGTH_BYTES = 8


class Reading(NamedTuple):
    """With only a digest, the source is as it was. A symbol or section starts with its key and its parent's."""

    digest: str = ""
    skipped: str | None = None
    facts: bytes | None = None
    mentions: frozenset[str] = frozenset()
    symbols: Sequence[tuple[Any, ...]] = ()
    words: Sequence[Words] = ()
    sections: Sequence[tuple[Any, ...]] | None = None
    flaw: str | None = None  # Why a part of the code does not parse.
    flawed_words: str | None = None  # Those of that part, with spaces between them.
    source: str = ""  # As `FileFacts.source`.


def send(pipe: IO[bytes], marshalled: bytes) -> None:
    pipe.write(len(marshalled).to_bytes(_LENGTH_BYTES))
    pipe.write(marshalled)
    pipe.flush()


def receive(pipe: IO[bytes]) -> Any:
    """Raises `EOFError` once the other process has ended."""
    return marshal.loads(pipe.read(int.from_bytes(pipe.read(_LENGTH_BYTES))))
