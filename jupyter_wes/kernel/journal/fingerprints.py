"""Fingerprints of live objects: equal for equal values, and never for unequal ones.

What is too big or cannot be read is inexact. Its digest is a token, which lasts only while nothing may have written it.
"""

import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any
from weakref import ref

from xxhash import xxh3_128_hexdigest

from jupyter_wes.kernel.journal import library_objects, python_objects
from jupyter_wes.kernel.journal.walking import BUDGET, Walk, class_name
from jupyter_wes.notebook.journal import Value

_READINGS = python_objects.READINGS | library_objects.READINGS


@dataclass(frozen=True)
class Print:
    """A `Value`, and what the recorder needs beside it. It keeps no object alive.

    The sets are ids. It `holds` those mutable objects and buffers, a write through it can reach those that it
    `exposes`, and a change to the `unseen` may leave it as it is.
    """

    value: Value
    holds: frozenset[int] = frozenset()
    exposes: frozenset[int] = frozenset()
    unseen: frozenset[int] = frozenset()
    samples: Mapping[str | None, bytes] = field(default_factory=dict)  # Behind each token: a part's, or the digest's.
    texts: tuple[str, ...] = ()  # Its first short strings and paths.
    has_iterator: bool = False  # So that to read it may change it.
    cost: int = 0
    _code: tuple["ref[Any]", ...] = ()

    @property
    def code(self) -> list[Any]:
        """The functions and classes that it holds, and those of its instances."""
        return [thing for each in self._code if (thing := each()) is not None]

    def following(self, before: "Print", written: Collection[str] = ()) -> "Print":
        """For the same object, of which at most those parts were written: it keeps the tokens whose samples agree."""
        kept = {name for name, sample in self.samples.items() if before.samples.get(name) == sample} - set(written)
        if not kept:
            return self
        digest = before.value.digest if None in kept else self.value.digest
        parts = {name: before.value.parts[name] if name in kept else own for name, own in self.value.parts.items()}
        return replace(self, value=replace(self.value, digest=digest, parts=parts))


def fingerprint(thing: object) -> Print:
    walk = Walk(_READINGS)
    walk.root = thing
    digest = walk.digest(thing)
    samples: dict[str | None, bytes] = {name: part for name, (part, is_exact) in walk.parts.items() if not is_exact}
    if walk.gaps > walk.part_gaps:
        samples[None] = digest
    value = Value(
        new_token() if None in samples else xxh3_128_hexdigest(digest),
        {name: part.hex() if is_exact else new_token() for name, (part, is_exact) in walk.parts.items()},
        is_exact=not samples,
        type=class_name(type(thing))[1],
        shape=walk.shape,
    )
    return Print(
        value,
        frozenset(walk.holds),
        frozenset(walk.holds - walk.shielded),
        frozenset(walk.unseen),
        samples,
        tuple(walk.texts),
        walk.has_iterator,
        BUDGET - walk.left,
        tuple(map(ref, walk.code)),
    )


def new_token() -> str:
    return f"~{os.urandom(8).hex()}"
