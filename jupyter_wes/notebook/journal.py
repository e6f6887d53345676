"""What a kernel's runs read and left behind. It is plain data, and holds none of the user's objects or values.

Every Python kernel loads this module, so it imports next to nothing.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import NamedTuple


class Kind(StrEnum):
    VARIABLE = "variable"
    STATE = "state"  # What a library keeps out of sight, such as a random generator.
    FILE = "file"
    CODE = "code"  # A definition in a module of the project.


class Subject(NamedTuple):
    """Something that a run can read. A file's `name` is its absolute path, and so is the `file` of a definition."""

    kind: Kind
    name: str
    file: str = ""


def variable(name: str) -> Subject:
    return Subject(Kind.VARIABLE, name)


@dataclass(frozen=True)
class Value:
    """A fingerprint. `parts` has one for each column of a table or key of a dict, and `digest` covers all the rest.

    Unless it `is_exact`, the digest is only a token, which is renewed by each run that may write the value.
    """

    digest: str
    parts: Mapping[str, str] = field(default_factory=dict)
    is_exact: bool = True
    type: str = ""
    shape: tuple[int, ...] = ()

    def matches(self, other: "Value", parts: Collection[str] | None = None) -> bool:
        """In those parts, or else in all and in their order."""
        if self.digest != other.digest:
            return False
        if parts is None:
            return list(self.parts.items()) == list(other.parts.items())
        return all(self.parts.get(part) == other.parts.get(part) for part in parts)

    def with_parts_of(self, other: "Value", names: Collection[str]) -> "Value":
        return replace(self, parts={**self.parts, **{n: digest for n, digest in other.parts.items() if n in names}})


ABSENT = Value("absent")  # A name that is not bound, or a file or definition that is not there.
CODE_TYPES = ("function", "builtin_function_or_method", "_lru_cache_wrapper", "type", "ABCMeta", "EnumType", "module")

# The digest of the cell that a refresh has just chosen, for the recorder: its run looks like any other.
announced: set[str] = set()


class Act(StrEnum):
    """What a cell does that running it again cannot take back. Each value goes on from "It"."""

    WRITES = "writes to a file or a database"
    SENDS = "uses the network"
    SHELLS_OUT = "runs another program"
    IS_BILLED = "would be billed"
    IS_UNREAD = "has code that Wes cannot read"


class PartsUsed(NamedTuple):
    read: frozenset[str]
    written: frozenset[str]


@dataclass(frozen=True)
class CellRun:
    """`reads` has what it found, and `writes` what it left: all that it bound, and all that it changed.

    What it changed `in_place`, under any name, is in both. `parts` names the variables that it used only by constant
    keys, as in `df["b"] = df.a * 2`. Definitions are in `reads` as they were loaded, which the disk may not match.
    For a variable that it wrote, `shares` has the others that were then the same object, held it or were held by it.
    """

    number: int  # Rises with each run.
    cell_id: str | None
    code: str
    digest: str  # Of the code, as in `Effects`.
    reads: Mapping[Subject, Value] = field(default_factory=dict)
    writes: Mapping[Subject, Value] = field(default_factory=dict)
    in_place: frozenset[Subject] = frozenset()
    parts: Mapping[Subject, PartsUsed] = field(default_factory=dict)
    acts: frozenset[Act] = frozenset()
    has_failed: bool = False
    started: float = 0
    seconds: float = 0
    shares: Mapping[Subject, frozenset[Subject]] = field(default_factory=dict)
    likely_bound: frozenset[Subject] = frozenset()  # Those of `reads` that count only if a loop never went round.
    was_interrupted: bool = False  # It has failed, but need not again.
    set_in_vain: frozenset[Subject] = frozenset()  # It bound these anew, but a cache answered for their old values.


@dataclass(frozen=True)
class Effects:
    """What a cell's text says that it may do, also through the functions of the notebook that it calls.

    `digest` is the same for texts that differ only in comments and layout. `writes` are bound, changed or deleted.
    """

    digest: str
    reads: frozenset[Subject] = frozenset()
    writes: frozenset[Subject] = frozenset()
    acts: frozenset[Act] = frozenset()
    binds_unknown: bool = False  # As `from m import *` and `%run` do.
    imported: frozenset[Subject] = frozenset()  # The names that its imports bind.
    only_changed: frozenset[Subject] = frozenset()  # Those of `writes` that it neither binds nor deletes.


@dataclass(frozen=True)
class Cell:
    """A code cell as it now stands. `position` counts all cells, from 1."""

    position: int
    id: str | None
    code: str
    effects: Effects
