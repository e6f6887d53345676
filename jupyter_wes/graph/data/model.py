"""The uses of columns and data files, as queries return them."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from jupyter_wes.graph.model import Confidence


class Site(NamedTuple):
    """A stretch of one line. `line` counts from 1, in the cell if there is one; `start` and `end` are characters."""

    path: str
    cell: int | None
    line: int
    start: int
    end: int


class Action(StrEnum):
    LOADED = "loaded"  # Named by the call that loads it, or in its query.
    MADE = "made"
    RENAMED = "renamed"  # The old name in a rename. The new one is made.
    DROPPED = "dropped"
    READ = "read"


@dataclass(frozen=True)
class Origin:
    """Where a column begins: the code that names it first, or the call that loads its frame.

    Uses with one origin are of the same column. `source` is the data file that was loaded, if that is known.
    `renamer` is code that renames the column if it is put at `end`, just after the call that loads. In it `OLD` and
    `NEW` stand for the quoted names. It is None where the call does not give one plain frame. `table` is the one that a
    query selects from, after its database's file if that is known. `is_written` says that the project stores the frame.
    """

    site: Site
    is_loaded: bool
    source: str | None = None
    end: Site | None = field(default=None, compare=False)
    renamer: str | None = field(default=None, compare=False)
    table: str | None = None
    is_written: bool = field(default=False, compare=False)


@dataclass(frozen=True)
class ColumnUse:
    """`site` is where the column is used, and `spelled` where its name is written, which may be a constant far away.

    `spelled` covers the name alone, without quotes; it is None for a computed name. `symbol` holds the site.
    `origins` is empty where the frame is unknown. `is_missing` says that the frame is known to lack the column here.
    """

    name: str
    action: Action
    site: Site
    spelled: Site | None
    symbol: str
    origins: frozenset[Origin]
    confidence: Confidence
    is_missing: bool = False
    reached_from: frozenset[Site] = field(default=frozenset(), compare=False)  # Top-level statements that lead here.


class Match(NamedTuple):
    """The code at `site` counts on these spellings and columns having one name, as a key and its lookup do.

    If `is_fixed`, the name is also that of something which no rename reaches, such as a key in JSON.
    """

    site: Site
    spellings: frozenset[Site]
    origins: frozenset[Origin]
    is_fixed: bool


@dataclass(frozen=True)
class FileUse:
    """`target` is a path or a pattern, as in paths.py, and `others` are where else it may be.

    `site` covers the call's first line, and `calls` are those that led to it, the outermost first. What a figure
    shows is not handed to the call that saves it.
    """

    target: str
    is_write: bool
    site: Site
    symbol: str
    confidence: Confidence
    others: tuple[str, ...] = ()
    calls: tuple[Site, ...] = ()
    is_figure: bool = False

    @property
    def targets(self) -> tuple[str, ...]:
        return self.target, *self.others

    @property
    def sites(self) -> tuple[Site, ...]:
        return *self.calls, self.site
