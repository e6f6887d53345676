"""What is known of a data file. Only `Column.values` and `Table.first_rows` may hold anything that a row says."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum, auto

from jupyter_wes.base.text import plural

FIRST_ROWS = 5
MOST_TABLES = 20
MOST_CELLS = 200_000  # Of one table, from which its columns are judged.


class Detail(Enum):
    NAMES = auto()  # From a small sample, so that it is quick.
    SCHEMA = auto()
    VALUES = auto()


@dataclass(frozen=True)
class Values:
    """`span` is the least and the greatest. `frequent` are those that recur, with their counts."""

    distinct: int
    span: tuple[object, object] | None = None
    frequent: Sequence[tuple[object, int]] = ()


@dataclass(frozen=True)
class Column:
    """`name` is a position where it is not known or not shown. `missing` is a share, or None if it is not known."""

    name: str | int
    type: str
    missing: float | None = None
    values: Values | None = None


@dataclass(frozen=True)
class Table:
    """`size` says how many rows there are, and `load` is the pandas call, if it needs more than the path."""

    size: str
    columns: Sequence[Column] = ()
    facts: Sequence[str] = ()
    load: str = ""
    first_rows: Sequence[Sequence[object]] = ()
    name: str = ""
    withheld: int = 0  # How many columns are left out, as their names may be values.


@dataclass(frozen=True)
class DataFile:
    format: str
    tables: Sequence[Table]
    facts: list[str] = field(default_factory=list)


def estimated(rows: float) -> str:
    return f"about {float(f'{rows:.3g}'):,.0f} rows (estimated)"


def from_sample(rows: int, what: str = "types and missing shares") -> str:
    return f"{what} are from a sample, the first {plural(rows, 'row')}"


def call(function: str, options: dict[str, object]) -> str:
    arguments = [f"{name}={'str' if value is str else repr(value)}" for name, value in options.items()]
    return f"pd.{function}({', '.join(['path', *arguments])})"
