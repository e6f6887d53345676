"""Where the table is among a file's or a sheet's rows: below what preamble, with what header, above what footer.

A row that is taken for the header is sent to the model. So it takes evidence, and in doubt there is none.
"""

import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from itertools import pairwise, zip_longest

from jupyter_wes.tables.cells import (
    asks_who,
    has_full_name,
    has_long_number,
    heads_names,
    is_account_number,
    is_also_value,
    is_caption,
    is_identifier,
    is_stand_in,
    is_usual_name,
    kind_of,
    may_be_proper_name,
    without_digits,
)

Row = Sequence[str]
_PROBED = 300
_WIDEST = 100
_LONGEST_PREAMBLE = 100
_LONGEST_FOOTER = 30
_BELOW = 30  # The rows that tell what a column holds.
_MOSTLY = 0.7
_UNLIKELY = 0.02
_LONGEST_NAME = 300
_COMMENT = ("#", "//", "%")
_SEPARATOR = re.compile(r"[,;\t|\x01\x1f~]")
_RULE = re.compile(r":?[-=]{3,}:?")
_UNIT = re.compile(r"\[.*\]|\(.*\)|-|[%°].?|[kmcµ]?[gmsl](?:/\w+)?|EUR|USD|[$€£]")
_TOTAL = re.compile(
    r"(?i)(?:grand |sub)?(?:totals?|totale|totaal|sum|summe|gesamt(?:summe)?|(?:closing|ending) balance|endsaldo"
    r"|итого|всего|[合总總][计計]|합계)(?: ?:.*| amount| général)?"
)


@dataclass(frozen=True)
class Layout:
    """Positions among the rows. `header` is None without one, and `is_doubtful` if the first row might be one."""

    header: int | None
    start: int
    is_doubtful: bool = False


def filled(row: Row) -> int:
    return sum(1 for cell in row if cell.strip())


def find_layout(rows: Sequence[Row], in_code: Collection[str] = ()) -> Layout:
    """At least one of the rows is not blank. `in_code` are the columns that code reads from the table."""
    first = next(n for n, row in enumerate(rows) if filled(row))
    whole = rows
    rows = _narrowed(rows[: first + _PROBED + 1]) if filled(rows[first][:_WIDEST]) else rows
    used = [n for n in range(first, min(first + _PROBED, len(rows))) if filled(rows[n])]
    top = _top(rows, used)
    below = [rows[n] for n in used if n > top]
    is_header = _is_header(rows[top], below)
    if is_header and _may_be_values(rows[top], below):
        is_header = None
    if is_header is None and _is_confirmed(whole[top], in_code):
        is_header = True
    if not is_header:
        return Layout(None, top, is_doubtful=is_header is None)
    for more in (1, 2):
        lower = rows[top + 1 : top + 1 + more]
        if len(below) > more + 2 and all(filled(row) and _is_units(row, below[more:]) for row in lower):
            return Layout(top, top + 1 + more)
    return Layout(top, top + 1)


def footer_rows(body: Sequence[Row]) -> int:
    """How many rows at the end are blank, notes or totals."""
    body = _narrowed(body)
    early = [row for row in body[:-1][:_PROBED] if filled(row)]
    kinds = _kinds(early[: len(early) // 2 + 2])
    usual = _usual_fill(early)
    end = len(body)
    while end and not filled(body[end - 1]):
        end -= 1
    above = early[: len(early) // 2]
    if sum(_is_footnote(row, kinds, usual) for row in above) > 2:
        return len(body) - end  # The table itself is made of such rows.
    for n in reversed(range(max(end - _LONGEST_FOOTER, 1), end)):
        row = body[n]
        if not filled(row):
            is_smaller = sum(1 for each in body[n:end] if filled(each)) <= n
            if is_smaller and not any(_is_like(each, kinds, usual) for each in body[n:end]):
                end = n
        elif _is_total(row, body[:n]) or _is_footnote(row, kinds, usual):
            is_typed = any(kind not in ("", "text") for kind in kinds)
            below = body[n + 1 : end]
            if not below or (is_typed and not any(_fits(each, kinds) or 2 * filled(each) > usual for each in below)):
                end = n
    return len(body) - end


def _narrowed(rows: Sequence[Row]) -> list[Row]:
    """Of thousands of columns, the first and the last tell enough."""
    return [row if len(row) <= 2 * _WIDEST else [*row[:_WIDEST], *row[-_WIDEST:]] for row in rows]


# The top of the table


def _top(rows: Sequence[Row], used: list[int]) -> int:
    usual = _usual_fill([rows[n] for n in used])
    right = sorted(_extent(rows[n]) for n in used)[len(used) * 3 // 4]
    for i, n in enumerate(used[1:_LONGEST_PREAMBLE], 1):
        # What stands apart above a wider table belongs to none of its columns.
        if not filled(rows[n - 1]) and max(_extent(rows[m]) for m in used[:i]) < _extent(rows[n]) <= right:
            return _top(rows, used[i:])
    after = {n: [rows[m] for m in used[i + 1 : i + 1 + _BELOW]] for i, n in enumerate(used)}
    top = next((n for n in used if not _is_note(rows[n], after[n], usual)), used[0])
    for n in used[:_LONGEST_PREAMBLE]:
        if n <= top or list(rows[n]) == list(rows[top]) or not _could_be_names(rows[n]):
            continue
        if _is_note(rows[n], after[n], usual):
            continue
        above = [rows[m] for m in used if top <= m < n]
        kinds = _kinds(after[n])
        is_after_gap = not filled(rows[n - 1])
        if not _names_over_values(rows[n], kinds):
            if is_after_gap and all(map(is_usual_name, filter(str.strip, rows[n]))) and not _is_named(rows[top]):
                top = n
            continue
        block = next((m for m in range(n, used[-1]) if not filled(rows[m])), used[-1] + 1) - n
        is_apart = is_after_gap and (len(above) > 1 or not _is_named(rows[top])) and block > len(above)
        is_second_header = all(_could_be_names(row) and not any(map(has_long_number, row)) for row in above)
        is_second_header &= all(2 * filled(row) > usual for row in above[1:])
        is_better = _is_named(rows[n]) and not _is_named(rows[top])
        is_better |= kinds[0] != "text" and _may_be_values(rows[top], after[n])  # A form has words down its left.
        if (is_better or filled(rows[n]) > filled(rows[top]) + 1) and not _is_under_name(rows[n], after[n]):
            is_second_header = False
        is_wider = filled(rows[n]) > max(map(_extent, above)) and not _is_under_name(rows[n], after[n])
        if is_apart or is_wider or not (is_second_header or any(_fits(row, kinds) for row in above)):
            top = n
    return top


def _usual_fill(rows: Sequence[Row]) -> int:
    """That of the row which holds the middle cell, so that many short notes do not outvote a few full rows."""
    counts = sorted(map(filled, rows))
    half = sum(counts) / 2
    for count in counts:
        half -= count
        if half < 0:
            return count
    return 0


def _extent(row: Row) -> int:
    return max((n + 1 for n, cell in enumerate(row) if cell.strip()), default=0)


def _is_note(row: Row, below: Sequence[Row], usual: int) -> bool:
    """A title, a comment or a label with its value, however a spreadsheet pads it."""
    cells = [cell.strip() for cell in row if cell.strip()]
    if cells[0].startswith(_COMMENT) and below:
        is_last = not below[0][0].startswith(_COMMENT)
        if not is_last or len(row) != len(below[0]) or (len(row) == 1 and " " in cells[0]):
            return True
    is_label = cells[0].endswith((":", "：")) and not all(cell.endswith((":", "：")) for cell in cells)
    if is_label and not (len(cells) > 2 and _is_named(row)):
        return True
    kinds = _kinds(below)
    if (
        len(cells) > 2
        and row[0].strip()
        and 2 * _extent(row) > len(kinds)
        and below
        and _is_under_name(below[0], below[1:])
    ):
        return False  # The upper of two rows of a header, as a survey's questions are above its choices.
    if len(cells) > 1 and len(row) >= len(kinds) and _fits(row, kinds) and _extent(row) > 2:
        return False  # A row of data with gaps.
    if len(cells) == 1 and usual > 1:
        return bool(row[0].strip()) or usual > 2 or _extent(row) < max(map(_extent, below), default=0)
    is_short = (
        usual > 2 and len(cells) < usual and len(row) < Counter(map(len, below or [row])).most_common(1)[0][0] - 1
    )
    return len(cells) * 2 <= usual or (is_short and not _is_named(row))


def _kinds(rows: Sequence[Row]) -> list[str]:
    """What each column mostly holds."""
    kinds = []
    for cells in zip_longest(*rows[:_BELOW], fillvalue=""):
        found = Counter(filter(None, map(kind_of, cells)))
        kind, count = found.most_common(1)[0] if found else ("", 0)
        kinds.append(kind if count >= _MOSTLY * found.total() else "text")
    return kinds


def _typed(row: Row, kinds: list[str]) -> list[tuple[str, str]]:
    """The kinds of a row's cells in the columns that hold no text, each beside its column's."""
    pairs = ((kind_of(cell), kind) for cell, kind in zip(row, kinds, strict=False) if kind not in ("", "text"))
    return [pair for pair in pairs if pair[0]]


def _fits(row: Row, kinds: list[str]) -> bool:
    pairs = _typed(row, kinds)
    return 2 * sum(own == kind for own, kind in pairs) > len(pairs)


def _names_over_values(row: Row, kinds: list[str]) -> int:
    return sum(own == "text" for own, _ in _typed(row, kinds))


def _could_be_names(row: Row) -> bool:
    cells = [cell for cell in row if cell.strip()]
    return all(kind_of(cell) in ("text", "") for cell in cells) and 2 * len(set(cells)) > len(cells)


def _is_named(row: Row) -> bool:
    """By the words alone. Not a label and its value, as in `Name,Ann`."""
    cells = [cell for cell in row if cell.strip()]
    return 2 * sum(map(is_usual_name, cells)) > len(cells)


# Whether that row is a header


def _is_header(row: Row, below: Sequence[Row]) -> bool | None:
    """None if it cannot be told."""
    has_twin = any(list(each) == list(row) for each in below)  # As in files that were joined, or a row of data.
    below = [each for each in below if list(each) != list(row)]
    kinds = _kinds(below)
    columns = [[each[n] for each in below if n < len(each) and each[n].strip()] for n in range(len(row))]
    if any(kind_of(cell) == "address" for cell in row):
        return False
    is_named = _is_named([cell for cell in row if kind_of(cell) == "text"])
    typed = [
        (cell.strip(), column) for cell, column in zip(row, columns, strict=True) if kind_of(cell) not in ("", "text")
    ]
    over_values = _names_over_values(row, kinds)
    if typed:
        alike = sum(own == kind for own, kind in _typed(row, kinds))
        is_across = not alike and len(_typed(row, kinds)) >= len(typed) > (not is_named)  # As dates above numbers are.
        return _are_labels(typed, is_named or over_values > 0) or is_across or (is_named and over_values > alike)
    recurring = sum(map(_recurs, row, columns))
    if over_values:
        # One stray word among numbers, as in `Ann,absent`, makes no header of a row that is otherwise like the rest.
        is_stray = over_values == 1 and not is_named and (recurring > 0 or _has_other_words(row, kinds, columns))
        return None if is_stray else True
    if max(map(len, row)) > _LONGEST_NAME:
        return None
    names = [cell for cell in row if is_usual_name(cell)]
    is_telling = len(names) == filled(row) or not all(map(is_also_value, names))  # Not `Ann,Manager,Sales`.
    if is_named and is_telling and 2 * recurring < filled(row):
        return True
    if recurring or has_twin:
        return False
    is_lower = all(is_identifier(cell.strip()) for cell in row if cell.strip())
    if is_lower and columns and all(column and not any(map(is_identifier, column)) for column in columns):
        return True
    chances = sorted(_chance(cell, column) for cell, column in zip(row, columns, strict=True) if cell.strip())
    is_odd = len(chances) > 1 and chances[0] * chances[1] * len(chances) < _UNLIKELY / 10
    has_name = bool(names) and is_telling and chances[0] < _UNLIKELY * 5
    return True if is_odd or has_name else None


def _is_confirmed(row: Row, in_code: Collection[str]) -> bool:
    """Code reads a column by one of its cells, and the row says nothing beyond that code and the usual names."""
    others = [cell for cell in row if cell.strip() and cell not in in_code]
    return len(others) < filled(row) and all(is_usual_name(cell) and not is_also_value(cell) for cell in others)


def _may_be_values(row: Row, below: Sequence[Row]) -> bool:
    """Words stand above numbers also in a form, in a line about an account, and in a row that lacks its numbers."""
    cells = [cell.strip() for cell in row if cell.strip()]
    if 0 < sum(map(is_account_number, cells)) < 3:  # More are a series, such as genes or samples.
        return True
    if _is_form(cells, below) or _is_title(cells) or _holds_a_row(row, below):
        return True
    others = [cell for cell in (cells[1:] if asks_who(cells[0]) else cells) if not is_stand_in(cell)]
    if any(map(_has_usual_word, others)):
        return False
    proper = [cell for cell in others if may_be_proper_name(cell)]
    if len(cells) < 4 and sum(" " in cell for cell in proper) == 1:
        return True
    above_values = [cell for cell, kind in zip(row, _kinds(below), strict=False) if kind not in ("", "text")]
    above_values = [cell for cell in above_values if kind_of(cell) == "text"]
    return bool(proper) and bool(above_values) and all(map(is_stand_in, above_values))


def _is_title(cells: list[str]) -> bool:
    """A title may have a field for each column. A name and a series, as in `city,May 2024,June 2024`, is none."""
    usual = sum(map(is_usual_name, cells))
    if not usual:
        has_few_words = 2 * sum(map(_has_usual_word, cells)) < len(cells)
        return any(is_caption(cell) or (has_few_words and has_full_name(cell)) for cell in cells)
    captions = sum(map(is_caption, cells))
    return captions > 0 and 2 * usual < len(cells) and not (is_usual_name(cells[0]) and captions == len(cells) - usual)


def _holds_a_row(row: Row, below: Sequence[Row]) -> bool:
    """A stray quote in a header runs on to the next quote, so a name of several lines may have data in it."""
    later = [line for cell in row for line in cell.strip().splitlines()[1:]]
    if later and (len(row) == 1 or all(len(each) != len(row) for each in below)):
        return True
    is_spaced = any(len(line.split()) == len(row) and "number" in map(kind_of, line.split()) for line in later)
    return is_spaced or any(map(_SEPARATOR.search, later))


def _is_form(cells: list[str], below: Sequence[Row]) -> bool:
    """The names run down the first column, as `Name,Ann` stands above `Age,34`."""
    label, *values = cells
    if not values or not all(map(may_be_proper_name, values)) or heads_names(label):
        return False
    labels = [next(filter(str.strip, each)) for each in below[:_BELOW]]
    usual = sum(is_usual_name(each) and len(each) > 1 for each in labels)
    share = usual / max(len(labels), 1)
    return share >= 0.25 if asks_who(label) else share >= 0.5 and is_usual_name(label)


def _has_usual_word(cell: str) -> bool:
    return any(is_usual_name(word) and not is_also_value(word) for word in cell.split())


def _recurs(cell: str, column: list[str]) -> bool:
    """Also as `user1` does in `user2`."""
    stem = without_digits(cell)
    is_numbered = stem != cell and any(without_digits(each) == stem != each for each in column[:_BELOW])
    return is_numbered or cell in column


def _has_other_words(row: Row, kinds: list[str], columns: list[list[str]]) -> bool:
    return any(
        kind not in ("", "text") and kind_of(cell) == "text" and not is_usual_name(cell) and cell in column
        for cell, kind, column in zip(row, kinds, columns, strict=False)
    )


def _are_labels(typed: list[tuple[str, list[str]]], has_names: bool) -> bool:
    """Positions, years or even steps, as pandas writes them and pivots have them."""
    try:
        numbers = [float(cell) for cell, _ in typed]
    except ValueError:
        return False
    steps = {round(after - before, 6) for before, after in pairwise(numbers)}
    under = [cell.strip() for _, column in typed for cell in column]
    if all(map(_is_year, (cell for cell, _ in typed))) and 2 * sum(map(_is_year, under)) <= len(under):
        return has_names or (bool(steps) and (min(steps) > 0 or max(steps) < 0))
    if [cell for cell, _ in typed] == [str(n) for n in range(len(typed))] or numbers[:20] == list(range(20)):
        return len(typed) > 1 and (has_names or not all(map(str.isdecimal, under)) or len(typed) > 3)
    return has_names and len(numbers) > 2 and min(steps) > 0 and (len(steps) == 1 or len(numbers) > 7)


def _is_year(cell: str) -> bool:
    return len(cell) == 4 and cell.isdecimal() and 1800 < int(cell) < 2200


def _chance(cell: str, column: list[str]) -> float:
    """That a value is as unlike the rest of its column as this cell: the share of those that are alone of a kind."""
    traits: list[Callable[[str], object]] = [str, len, _shape, lambda text: len(text).bit_length()]
    chances = [1.0]
    for trait in traits:
        seen = Counter(map(trait, column))
        if trait(cell) not in seen:
            chances.append((sum(count == 1 for count in seen.values()) + 1) / (len(column) + 1))
    return min(chances)


def _shape(text: str) -> tuple[bool, ...]:
    return text.islower(), text.isupper(), " " in text, "_" in text, any(map(str.isdigit, text))


def _is_units(row: Row, below: Sequence[Row]) -> bool:
    """A second row of the header: a rule, units, or words above every column of numbers and nowhere else."""
    cells = [cell.strip() for cell in row if cell.strip()]
    if all(_RULE.fullmatch(cell) for cell in cells) and len(cells) == len(row):
        return True
    kinds = _kinds(below)
    pairs = _typed(row, kinds)
    if pairs and all(_UNIT.fullmatch(cell) and kind_of(cell) != "number" for cell in cells):
        return True
    is_clean = all(own == kind for each in below for own, kind in _typed(each, kinds))
    return (len(pairs) > 1 and all(own == "text" for own, _ in pairs) and is_clean) or _is_under_name(row, below)


def _is_under_name(row: Row, below: Sequence[Row]) -> bool:
    """Only words, and nothing where every other row has its number."""
    if row[0].strip():
        return False
    is_numbered = len(below) > 2 and all(kind_of(each[0]) == "number" for each in below)
    is_words = not _fits(row, _kinds(below)) and sum(kind_of(cell) == "text" for cell in row) >= _MOSTLY * filled(row)
    return is_numbered and is_words and 2 * filled(row) > len(row) > 4


# The end of the table


def _is_like(row: Row, kinds: list[str], usual: int) -> bool:
    if not filled(row) or _is_total(row, ()) or _is_footnote(row, kinds, usual):
        return False
    pairs = _typed(row, kinds)
    return all(own == kind for own, kind in pairs) and (2 * filled(row) > usual or len(pairs) > 1)


def _is_total(row: Row, above: Sequence[Row]) -> bool:
    place, label = next((n, cell) for n, cell in enumerate(row) if cell.strip())
    if not _TOTAL.fullmatch(label.strip()) or not any(kind_of(cell) == "number" for cell in row):
        return False
    return not any(label in each[place : place + 1] for each in above)


def _is_footnote(row: Row, kinds: list[str], usual: int) -> bool:
    first = next(cell.strip() for cell in row if cell.strip())
    if usual < 2 or kind_of(first) != "text":
        return False
    is_in_values = kinds[0] not in ("", "text") and bool(row[0].strip())
    if filled(row) == 1:
        return (
            is_in_values or first.startswith((*_COMMENT, "*", "©", "(", "```")) or ":" in first or first.count(" ") > 2
        )
    pairs = _typed(row, kinds)
    is_only_words = (
        bool(pairs) and all(own == "text" for own, _ in pairs) and (is_in_values or filled(row) * 2 <= usual)
    )
    return first.endswith(":") or (is_only_words and filled(row) < usual)
