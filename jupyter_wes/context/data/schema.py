"""A table's columns and first rows as text, for files and live objects alike."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from jupyter_wes.wording import plural

SAMPLE_ROWS, SAMPLE_COLUMNS = 5, 20
MANY_COLUMNS, FEW_COLUMNS = 100, 25
_LAST_COLUMNS = 3  # A target or a new column is usually at the end.
_CELL_CHARACTERS = 60
_CATEGORIES = re.compile(r"""Enum\(categories=\[(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|[^'"\]])*\]\)""")

Column = tuple[object, str]  # A name and a type.


@dataclass(frozen=True)
class Schema:
    """`rows` are values, and leave only by opt-in."""

    summary: str
    columns: Sequence[Column]
    rows: Sequence[Sequence[object]] = ()


def type_name(dtype: object) -> str:
    """A polars Enum prints its categories, which are values."""
    return clipped(_CATEGORIES.sub("Enum", str(dtype)), 2 * _CELL_CHARACTERS)


def clipped(text: str, most: int = _CELL_CHARACTERS) -> str:
    return text if len(text) <= most else f"{text[:most]}…"


def columns_text(columns: Sequence[Column], most: int = MANY_COLUMNS, words: Collection[str] = ()) -> str:
    """Names are quoted, so that a stray space shows. Of many: those among `words`, the first and the last."""
    wanted = [n for n, (name, _) in enumerate(columns) if str(name) in words][: most // 2]
    ranked = [*wanted, *range(len(columns))[-_LAST_COLUMNS:], *range(len(columns))[:most]]
    kept = set(list(dict.fromkeys(ranked))[:most])
    shown = []
    for n in sorted(kept):
        gap = "…, " if n and n - 1 not in kept else ""
        shown.append(f"{gap}{clipped(repr(columns[n][0]))}: {columns[n][1]}")
    rest = Counter(kind for n, (_, kind) in enumerate(columns) if n not in kept)
    kinds = ", ".join(f"{number:,} {kind}" for kind, number in rest.most_common(5))
    return ", ".join(shown) + (f"\nNot listed: {plural(rest.total(), 'column')} ({kinds})" if rest else "")


def rows_text(names: Sequence[object], rows: Iterable[Sequence[object]]) -> str:
    lines = [
        " | ".join(clipped(str(cell)).replace("\n", "\\n") for cell in row[:SAMPLE_COLUMNS])
        + " | …" * (len(row) > SAMPLE_COLUMNS)
        for row in (names, *rows)
    ]
    return "\n".join(lines)
