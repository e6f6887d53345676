"""Finds the cells under a heading such as `password`, in a table that is displayed or written out."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from jupyter_wes.privacy.literals import is_secret_name
from jupyter_wes.privacy.masks import MASK, Span

_SIGN = re.compile(r"(?i)pass|pwd|secret|key|token")
_LINE = re.compile(r"[^\n]+|(?<=\n)(?=\n)")
# Brackets close within a heading, as in `fee (USD)`. Those of a call or a list span its commas.
_HEADINGS = re.compile(r"(?=.{1,1000}$)(?:[\w \t*`|│┆,;./%#?$€£°&+-]|:(?= \d)|[(\[][\w ./%$€£°-]*[)\]])+")
# From the most telling separator to the least. A comma with a space after it is prose.
_CELLS = [
    (re.compile(separator), re.compile(cell))
    for separator, cell in (
        (r"[|│┆]", r"(?:^|(?<=[|│┆]))[^|│┆]*"),
        (r"\t", r"(?:^|(?<=\t))[^\t]*"),
        (r"\w,\w", r'(?:^|(?<=,))(?:"[^"]*"|[^,]*)'),
        (r"\w;\w", r"(?:^|(?<=;))[^;]*"),
    )
]
_ALIGNED = re.compile(r"\S+")
_NO_VALUE = re.compile(r"(?i)[\W_]*|[\d.]{1,5}|nan|none|null|<na>|str|object|string|text|true|false|yes|no")


def secret_cells(text: str) -> Iterator[Span]:
    if not _SIGN.search(text):
        return
    lines = list(_LINE.finditer(text))
    done = 0
    for number, line in enumerate(lines):
        if number < done or not (_SIGN.search(line[0]) and _HEADINGS.fullmatch(line[0])):
            continue
        cell = next((cell for separator, cell in _CELLS if separator.search(line[0])), _ALIGNED)
        headings = list(cell.finditer(line[0]))
        secret = [at for at, each in enumerate(headings) if is_secret_name(each[0].strip(" *`"))]
        # In a table of settings, the word stands in a row.
        is_row = number > 0 and _cells_like(headings, cell, lines[number - 1][0]) is not None
        if is_row or not secret or len(headings) == 1:
            continue
        for done in range(number + 1, len(lines)):
            row = lines[done]
            if (cells := _cells_like(headings, cell, row[0])) is None and re.search(r"^$|\w", row[0]):
                break
            for each in filter(None, (cells[at] for at in secret)) if cells else ():
                if not _NO_VALUE.fullmatch(value := each[0].strip(" *`")) and MASK not in value:
                    start = row.start() + each.start() + each[0].index(value)
                    yield start, start + len(value)


def _cells_like(
    headings: list[re.Match[str]], cell: re.Pattern[str], line: str
) -> Sequence[re.Match[str] | None] | None:
    """One for each heading, if the line is a row of that table. The first word of `last login` has none."""
    cells = list(cell.finditer(line))
    if cell is not _ALIGNED:
        return cells if len(cells) == len(headings) else None
    ends = {each.end(): each for each in cells}  # pandas and R end each cell where its heading ends.
    before_gaps = [one for one, after in pairwise(headings) if after.start() - one.end() > 1]
    if not headings[0].start() or any(each.end() not in ends for each in (*before_gaps, headings[-1])):
        return None
    found = [ends.get(each.end()) for each in headings]
    return found if before_gaps or all(found) else None
