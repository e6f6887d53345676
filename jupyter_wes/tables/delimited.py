"""CSV and its kin. CleverCSV finds the dialect, and Python's csv module, which agrees with pandas, cuts the rows."""

import io
import re
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from functools import cache
from importlib.util import find_spec, module_from_spec
from typing import Any

from jupyter_wes.base.text import plural
from jupyter_wes.syntax.document import UnreadableError
from jupyter_wes.tables.cells import kind_of
from jupyter_wes.tables.columns import profile
from jupyter_wes.tables.grid import Grid, find_grid
from jupyter_wes.tables.layout import filled, footer_rows
from jupyter_wes.tables.model import FIRST_ROWS, Detail, Table, call, estimated, from_sample
from jupyter_wes.tables.text import Text

_SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars", " ": "spaces"}
_RARE_SEPARATORS = "\x01\x1f^~:"
_DECLARED = re.compile(r'"?sep=(.)"?\s*')  # Excel's hint.
_SNIFFED_LINES = 120
_SNIFFED_CHARACTERS = 20_000
_LONG_RUN = re.compile(r"""([^,;\t|"'\\\r\n]{60})[^,;\t|"'\\\r\n]+""")
_NO_QUOTING = 3
_MOSTLY = 0.8


@dataclass(frozen=True)
class _Dialect:
    separator: str
    quote: str = '"'
    escape: str | None = None
    is_padded: bool = False  # A space follows each separator.

    def reader(self, lines: Iterable[str], **options: object) -> Any:
        if self.separator == " ":
            lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
        options |= {"quotechar": self.quote, "escapechar": self.escape, "skipinitialspace": self.is_padded}
        return _csv().reader(lines, delimiter=self.separator, **options)

    def literally(self, line: str) -> list[str]:
        return list(next(self.reader([line], quoting=_NO_QUOTING), []))


@dataclass
class _Rows:
    rows: list[list[str]] = field(default_factory=list)
    lines: list[int] = field(default_factory=list)  # Where each row starts, from 1.
    strays: list[int] = field(default_factory=list)  # The lines with a quote that is not closed.


@cache
def _csv() -> Any:
    """Our own instance of the module, as its limit on a field's size is shared with the user's code."""
    spec = find_spec("_csv")
    assert spec and spec.loader
    module = module_from_spec(spec)
    spec.loader.exec_module(module)
    module.field_size_limit(2**31 - 1)
    return module


def read_delimited(text: Text, detail: Detail, must_be_regular: bool, in_code: Collection[str]) -> Table | None:
    """None if it `must_be_regular`, as a file whose name does not promise a table, and is not."""
    lines = _lines(text.start)
    if not text.is_whole:
        lines.pop()
        if not lines:
            raise UnreadableError("its first line is longer than 8 MB")
    if not any(map(str.strip, lines)):
        raise UnreadableError("it has no rows")
    declared = _DECLARED.fullmatch(lines[0])
    if declared:
        lines[0] = "\n"
    dialect = _sniff(lines, declared[1] if declared else None)
    cut = _cut(lines, dialect, text.is_whole)
    rows = cut.rows
    if not any(map(filled, rows)):
        raise UnreadableError("it has no rows")
    grid = find_grid(rows, text.is_whole, "line", cut.lines, in_code)
    if must_be_regular and not _is_regular(rows, grid):
        return None
    facts = [*text.facts, *grid.facts]
    options = text.options | _dialect_options(dialect) | grid.options
    if len(grid.places) > 1:
        facts.insert(len(text.facts), f"separated by {_SEPARATORS.get(dialect.separator, repr(dialect.separator))}")
    _note_strays(cut, lines, dialect, facts, options)
    _note_ragged(cut, grid, facts, options)
    _note_end(text, cut, grid, dialect, facts, options)
    sample = [rows[n] for n in grid.sample]
    cells = [[row[place] if place < len(row) else "" for row in sample] for place in grid.places]
    found = profile(grid.names, cells, dialect.separator, detail)
    facts += found.facts
    options |= found.options
    if not text.is_whole or len(sample) < len(grid.body):
        facts.append(from_sample(len(sample)))
    has_gaps = any(len(row) > 1 and not filled(row) for row in rows[grid.layout.start : grid.end])
    load = call("read_csv", options) + (".dropna(how='all')" if has_gaps else "")
    size = plural(len(grid.body), "row") if text.is_whole else estimated(len(grid.body) * text.times)
    first = list(zip(*(column[:FIRST_ROWS] for column in cells), strict=True)) if detail == Detail.VALUES else []
    return Table(size, found.columns, facts, load, first)


def _lines(text: str) -> list[str]:
    return io.StringIO(text.replace("\0", "").removesuffix("\x1a"), newline="").readlines()


def _is_regular(rows: list[list[str]], grid: Grid) -> bool:
    widths = Counter(len(rows[n]) for n in grid.body)
    is_enough = len(grid.places) > 1 and len(grid.body) > 1 and len(grid.body) * 3 > sum(map(bool, rows))
    # A comma within a log's times cuts its lines alike too.
    has_numbers = is_enough and any(kind_of(cell) == "number" for cell in rows[grid.body[0]])
    return (
        is_enough
        and (has_numbers or grid.layout.header is not None)
        and max(widths.values()) >= _MOSTLY * widths.total()
    )


# The dialect


def _sniff(lines: list[str], declared: str | None) -> _Dialect:
    from clevercsv.consistency import ConsistencyDetector
    from clevercsv.dialect import SimpleDialect

    probed = [line for line in lines[: _SNIFFED_LINES * 3] if line.strip() and not line.startswith("#")] or lines
    probed = [_LONG_RUN.sub(r"\1", line).rstrip("\r\n")[:_SNIFFED_CHARACTERS] for line in probed[:_SNIFFED_LINES]]
    while len(probed) > 5 and sum(map(len, probed)) > _SNIFFED_CHARACTERS:
        probed.pop()
    sample = "\n".join(probed)
    candidates = [declared] if declared else [mark for mark in ";\t|," if _cuts_most(probed, mark)]
    candidates = candidates or [mark for mark in _RARE_SEPARATORS if _cuts_all(probed, mark)]
    if not candidates:
        return _Dialect(" ", is_padded=True) if _is_spaced(probed) else _Dialect(_lone_separator(probed))
    dialects = [
        SimpleDialect(mark, quote, escape)
        for mark in candidates
        for quote in ('"', "", *("'" if f"{mark}'" in sample or f"'{mark}" in sample else ""))
        for escape in ("", *("\\" if quote and f"\\{quote}" in sample else ""))
    ]
    # Its pattern score rewards many fields, so commas within fields would beat the tabs between them.
    even = [each for each in dialects if each.delimiter != "," and _cuts_all(probed, each.delimiter or ",")]
    if even and not _cuts_all(probed, ",", with_text=True):
        dialects = even
    # Left to find its own candidates, it takes the tildes and backslashes within cells for quotes and escapes.
    scores = ConsistencyDetector(skip=False).compute_consistency_scores(sample, dialects)
    best = max(dialects, key=lambda each: scores[each].Q or 0)
    dialect = _Dialect(best.delimiter or ",", best.quotechar or '"', best.escapechar or None)
    last = [line for line in probed[-5:] if dialect.separator in line]
    is_padded = bool(last) and sample.count(f"{dialect.separator} ") >= _MOSTLY * sample.count(dialect.separator)
    return replace(dialect, is_padded=is_padded)


def _widths(lines: list[str], mark: str) -> list[int]:
    quoted = [len(row) for row in _Dialect(mark).reader(f"{line}\n" for line in lines)]
    return quoted if 2 * len(quoted) > len(lines) or len(set(quoted)) == 1 else [line.count(mark) + 1 for line in lines]


def _cuts_most(lines: list[str], mark: str) -> bool:
    """Not a comma that a few cells of a single column have, nor the decimal commas under its header."""
    widths = _widths(lines, mark)
    if mark == "," and widths[:1] == [1] and all(kind_of(line) in ("number", "") for line in lines[1:]):
        return False
    return 2 * sum(width > 1 for width in widths) >= len(widths) > 0 or min(widths[:2], default=0) > 1


def _cuts_all(lines: list[str], mark: str, with_text: bool = False) -> bool:
    widths = set(_widths(lines, mark))
    has_text = any(kind_of(cell) == "text" for cell in re.split("[,;\t|]", lines[0]))
    return len(widths) == 1 and widths != {1} and (has_text or not with_text) and (mark != ":" or min(widths) > 3)


def _lone_separator(lines: list[str]) -> str:
    """For a single column: one that leaves its cells whole."""
    return next((mark for mark in ",;\t|" if max(_widths(lines, mark), default=1) == 1), ",")


def _is_spaced(lines: list[str]) -> bool:
    """Spaces cut a sentence too, so each row must also have a number."""
    rows = list(_Dialect(" ", is_padded=True).reader(lines))
    width, count = Counter(map(len, rows[1:] or [[]])).most_common(1)[0]
    has_numbers = all(any(kind_of(cell) == "number" for cell in row) for row in rows[1:])
    return width > 1 and has_numbers and count >= 0.9 * (len(rows) - 1) and len(rows[0]) >= max(width - 1, 2)


def _dialect_options(dialect: _Dialect) -> dict[str, object]:
    if dialect.separator == " ":
        return {"sep": r"\s+"}
    options: dict[str, object] = {
        "sep": dialect.separator != "," and dialect.separator,
        "quotechar": dialect.quote != '"' and dialect.quote,
        "escapechar": dialect.escape,
        "skipinitialspace": dialect.is_padded,
    }
    return {name: value for name, value in options.items() if value}


# Rows


def _cut(lines: list[str], dialect: _Dialect, is_whole: bool) -> _Rows:
    """A quote that is not closed stays within its line, where it would take the following rows with it."""
    widths = Counter(
        len(dialect.literally(line)) for line in lines[:1000] if line.strip() and dialect.quote not in line
    )
    alone = Counter(len(next(dialect.reader([line]), [])) for line in lines[:_SNIFFED_LINES] if line.strip())
    width = max((widths + alone).items(), key=lambda pair: pair[0] * pair[1], default=(1, 0))[0]
    lines = [*lines, "\n"]  # So that a quote on the last line runs over its end too.
    cut = _Rows()
    start = 0
    while start < len(lines) - 1:
        first = start
        reader = dialect.reader(lines[n] for n in range(first, len(lines)))
        for row in reader:
            end = first + reader.line_num
            if start == len(lines) - 1:
                break
            is_open = end == len(lines)
            if end - start > 1 and _is_stray(lines[start:end], dialect, width, is_open and is_whole):
                cut.rows.append(dialect.literally(lines[start]))
                cut.lines.append(start + 1)
                cut.strays.append(start + 1)
                start += 1
                break
            if not is_open:
                cut.rows.append(row)
                cut.lines.append(start + 1)
            start = end
    return cut


def _is_stray(lines: list[str], dialect: _Dialect, width: int, runs_to_end: bool) -> bool:
    """Whether the lines that a quote holds together are rows of their own."""
    if runs_to_end:
        return True
    taken = [line for line in lines[1:_SNIFFED_LINES] if line.strip()]
    whole = sum(width in (len(dialect.literally(line)), len(next(dialect.reader([line]), []))) for line in taken)
    try:
        list(dialect.reader(lines, strict=True))
    except _csv().Error:
        return 2 * whole > len(taken)
    return width > 1 and whole == len(taken) > 2 and len(dialect.literally(lines[0])) == width


def _note_strays(cut: _Rows, lines: list[str], dialect: _Dialect, facts: list[str], options: dict[str, object]) -> None:
    if not cut.strays:
        return
    more = f" and {len(cut.strays) - 1:,} more" if len(cut.strays) > 1 else ""
    fact = f"a quote is not closed on line {cut.strays[0]}{more}"
    strays = set(cut.strays)
    quoted = (n for n, line in enumerate(lines, 1) if n not in strays and dialect.quote in line)
    if any(cell.startswith(dialect.quote) for n in quoted for cell in dialect.literally(lines[n - 1])):
        facts.append(f"{fact}: other fields need their quotes, so mend that before loading, or rows are lost")
    else:
        facts.append(fact)
        options["quoting"] = _NO_QUOTING


def _note_ragged(cut: _Rows, grid: Grid, facts: list[str], options: dict[str, object]) -> None:
    rows = cut.rows
    width = grid.places[-1] + 1
    top = grid.layout.start if grid.layout.header is None else grid.layout.header
    if grid.has_row_names:
        facts.append("the header has no name for the first column, which pandas makes the index")
        return
    longer = [n for n in grid.body if filled(rows[n][width:])] if any(len(rows[n]) > width for n in grid.body) else []
    shorter = [n for n in grid.body if len(rows[n]) < width]
    for found, what in ((longer, "extra fields, which usecols drops"), (shorter, "too few fields")):
        if found:
            facts.append(f"{plural(len(found), 'row')} with {what}, first on line {cut.lines[found[0]]}")
    widest = max(len(rows[n]) for n in (top, *grid.body))
    if grid.layout.header is None and len(rows[top]) < widest:
        options["names"] = range(widest)
    if widest > len(grid.places):
        options["usecols"] = grid.places
        options["index_col"] = False


def _note_end(
    text: Text, cut: _Rows, grid: Grid, dialect: _Dialect, facts: list[str], options: dict[str, object]
) -> None:
    if text.is_whole:
        if any(cut.rows[grid.end :]):
            options["nrows"] = sum(not _is_blank(row) for row in cut.rows[grid.layout.start : grid.end]) - grid.repeats
        last = cut.rows[-1] if grid.end == len(cut.rows) else []
    else:
        ending: list[list[str]] = [next(dialect.reader([line]), []) for line in _lines(text.end)]
        is_plain = len(cut.rows) == cut.lines[-1]  # Else the end may lie within a field of many lines.
        notes = footer_rows([*(cut.rows[n] for n in grid.body[:100]), *ending]) if ending and is_plain else 0
        if notes and any(map(filled, ending[-notes:])):
            facts.append(f"{plural(sum(map(bool, ending[-notes:])), 'line')} of notes or totals below the table")
            options |= {"skipfooter": notes, "engine": "python"}
        last = ending[-1] if ending and is_plain and not notes else []
    is_ended = (text.end or text.start).endswith(("\n", "\r"))
    if last and not is_ended and (len(last) <= grid.places[-1] or cut.strays[-1:] == cut.lines[-1:]):
        facts.append("the last row is incomplete, so the file may be cut short")


def _is_blank(row: list[str]) -> bool:
    """As pandas has it, to which a row of separators is a row."""
    return len(row) < 2 and not filled(row)
