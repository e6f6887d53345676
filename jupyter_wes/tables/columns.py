"""What the columns of a table of text hold, and what pandas must be told to read them as that."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache
from typing import Any, NamedTuple

from jupyter_wes.tables.cells import MISSING, OTHER_MISSING, kind_of
from jupyter_wes.tables.model import Column, Detail, Values

_FREQUENT = 3
_PROBED = 200
_MOST_LISTED = 12  # Columns that an option may name.
_LOOKS_NUMERIC = re.compile(r"[-+]?[\d.,'’\s]+")
_CODE = re.compile(r"0\d+|\d{19,}")
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d.*)?")
_TIME = re.compile(r"(,?[ T])\d\d?:\d\d(:\d\d)?(\.\d+)?( ?[AaPp][Mm])?$")
_DAYS = [
    *(mark.join(order) for mark in "/.-" for order in (("%Y", "%m", "%d"), ("%d", "%m", "%Y"), ("%m", "%d", "%Y"))),
    *(mark.join(order) for mark in "/.-" for order in (("%d", "%m", "%y"), ("%m", "%d", "%y"))),
    *(
        form.replace("%b", month)
        for month in ("%b", "%B")
        for form in ("%d %b %Y", "%d-%b-%Y", "%d-%b-%y", "%b %d, %Y")
    ),
    *("%b %d %Y", "%Y年%m月%d日", "%Y. %m. %d"),
]


class _Marks(NamedTuple):
    decimal: str
    thousands: str

    def fits(self, cells: Iterable[str]) -> bool:
        return all(map(_number(self).fullmatch, cells))

    def read(self, cell: str) -> float:
        plain = cell.replace(self.thousands, "").replace(self.decimal, ".")
        return int(plain) if plain.lstrip("+-").isdecimal() else float(plain)


@cache
def _number(marks: _Marks) -> re.Pattern[str]:
    point, gap = map(re.escape, marks)
    whole = rf"(?:[1-9]\d{{0,2}}(?:{gap}\d{{2,3}})*{gap}\d{{3}}|\d+)" if gap else r"\d+"  # India groups by two.
    return re.compile(rf"[-+]?(?:(?:{whole}(?:{point}\d*)?|{point}\d+)(?:[eE][-+]?\d+)?|[Ii]nf)", re.ASCII)


_PLAIN = _Marks(".", "")
_MARKS = [_PLAIN, _Marks(".", ","), _Marks(",", ""), _Marks(",", ".")]
_MARKS += [_Marks(decimal, thousands) for thousands in " '\xa0\u202f’" for decimal in ".,"]


@dataclass
class Profile:
    columns: list[Column] = field(default_factory=list)
    facts: list[str] = field(default_factory=list)
    options: dict[str, object] = field(default_factory=dict)


class Typed(NamedTuple):
    """`read` gives a cell's value, if values have an order. `format` is that of dates which pandas can parse."""

    type: str
    read: Callable[[str], Any] | None = None
    format: str = ""


def profile(names: Sequence[str | int], cells: Sequence[Sequence[str]], separator: str, detail: Detail) -> Profile:
    """`cells` has a list for each column."""
    if detail == Detail.NAMES:
        return Profile([Column(name, "") for name in names])
    counted = [Counter(column) for column in cells]
    marks_of_missing = sorted({mark for counts in counted for mark in _marks_of_missing(counts)})
    present = [_present(counts, MISSING.union(marks_of_missing)) for counts in counted]
    fitting = [[marks for marks in _MARKS if marks.fits(counts)] if counts else [] for counts in present]
    found = Profile()
    marks = _marks(fitting, separator, found)
    as_text = []
    formats = {}
    for name, column, counts, fits in zip(names, cells, present, fitting, strict=True):
        typed = _numbers(counts, marks, fits) if fits else type_of_text(counts)
        missing = 1 - counts.total() / len(column) if column else None
        values = values_of(counts, typed.read) if detail == Detail.VALUES else None
        found.columns.append(Column(name, typed.type, missing, values))
        if typed.format:
            formats[name] = typed.format
        elif counts and not (typed.read and marks in fits) and all(map(_LOOKS_NUMERIC.fullmatch, counts)):
            as_text.append(name)  # Or pandas would make numbers of them.
    if marks_of_missing:
        found.options["na_values"] = marks_of_missing
    if as_text:
        found.options["dtype"] = str if len(as_text) > _MOST_LISTED else dict.fromkeys(as_text, "str")
    if formats:
        found.options["parse_dates"] = list(formats)[:_MOST_LISTED]
        is_alike = len(set(formats.values())) == 1
        found.options["date_format"] = formats.popitem()[1] if is_alike else dict(list(formats.items())[:_MOST_LISTED])
    return found


def values_of(counts: Counter[Any], read: Callable[[Any], Any] | None) -> Values:
    span = None
    if read and counts:
        with suppress(TypeError, ValueError):  # Such as times with and without a zone.
            ordered = list(map(read, counts))
            span = min(ordered), max(ordered)
    return Values(len(counts), span, [pair for pair in counts.most_common(_FREQUENT) if pair[1] > 1])


def stored_values(cells: Iterable[object]) -> Values:
    """Of a format that has types of its own."""
    counts = Counter(cell for cell in cells if cell is not None and cell == cell and not isinstance(cell, list | dict))
    has_order = not any(isinstance(cell, str | bytes | bool) for cell in counts)
    return values_of(counts, (lambda cell: cell) if has_order else None)


def _present(counts: Counter[str], missing: Collection[str]) -> Counter[str]:
    present: Counter[str] = Counter()
    for cell, count in counts.items():
        if cell not in missing:
            present[cell.strip()] += count
    return present


def _marks_of_missing(counts: Counter[str]) -> list[str]:
    """Those that stand among numbers or dates. Among words, `none` is a word."""
    marks = [cell for cell in counts if len(cell) < 9 and cell not in MISSING and OTHER_MISSING.fullmatch(cell)]
    if not marks:
        return []
    kinds = set(map(kind_of, list(counts)[:_PROBED])) - {""}
    return marks if kinds in ({"number"}, {"date"}) else []


def _marks(fitting: list[list[_Marks]], separator: str, found: Profile) -> _Marks:
    """One decimal mark and one for thousands hold for the whole file, as in pandas."""
    scores = Counter(marks for fits in fitting for marks in fits)
    best = [marks for marks in _MARKS if scores[marks] == max(scores.values(), default=0)]
    # Semicolons are used where the comma is the decimal mark.
    marks = _Marks(",", "") if separator == ";" and _Marks(",", "") in best and _PLAIN not in best else best[0]
    telling = [fits for fits in fitting if marks in fits and len(fits) < len(_MARKS)]
    rival = next((each for each in best if each.decimal != marks.decimal), None)
    is_in_doubt = rival and all(rival in fits for fits in telling) and (marks != _PLAIN or separator == ";")
    if telling and is_in_doubt and (not marks.thousands or marks.thousands in ".,"):
        mark = marks.thousands or marks.decimal
        taken = "thousands" if marks.thousands else "decimals"
        found.facts.append(f"ambiguous whether {mark!r} marks decimals or thousands: {taken} are assumed")
    elif telling:
        found.facts.append(f"decimal mark {marks.decimal!r}")
        found.facts += [f"thousands mark {marks.thousands!r}"] if marks.thousands else []
    if marks.decimal != ".":
        found.options["decimal"] = marks.decimal
    if marks.thousands:
        found.options["thousands"] = marks.thousands
    if not marks.thousands.isascii():
        found.options["engine"] = "python"  # The other one takes a single byte.
    return marks


def _numbers(counts: Counter[str], marks: _Marks, fits: list[_Marks]) -> Typed:
    if all(map(str.isdecimal, counts)) and any(map(_CODE.fullmatch, counts)):
        has_zeros = any(cell.startswith("0") for cell in counts)
        return Typed("digits with leading zeros" if has_zeros else "digits that are too long for a number")
    if marks not in fits:
        thousands = f" and thousands mark {fits[0].thousands!r}" if fits[0].thousands else ""
        return Typed(f"text of numbers with decimal mark {fits[0].decimal!r}{thousands}", fits[0].read)
    is_whole = all(cell.replace(marks.thousands, "").lstrip("+-").isdecimal() for cell in counts)
    return Typed("integer" if is_whole else "float", marks.read)


def type_of_text(counts: Collection[str]) -> Typed:
    """Of cells that are no plain numbers."""
    if not counts:
        return Typed("empty")
    cells = list(counts)
    kinds = Counter(map(kind_of, cells[:: len(cells) // _PROBED + 1]))
    kind, count = kinds.most_common(1)[0]
    if kind == "boolean" and len(kinds) == 1:
        return Typed("boolean")
    if kind == "date" and len(kinds) == 1:
        return _dates(cells)
    if kind == "number" and len(kinds) == 1 and not all(map(_LOOKS_NUMERIC.fullmatch, cells)):
        signs = {"%": "percent signs", "$€£¥₹₩₽": "currency signs", "(": "brackets"}
        named = [name for marks, name in signs.items() if any(mark in cell for cell in cells for mark in marks)]
        has_commas = any(re.search(r",\d\d?(?!\d)", cell) for cell in cells)
        named += ["decimal commas"] if has_commas else []
        return Typed(f"text of numbers with {' and '.join(named)}" if named else "text of mostly numbers")
    if kind == "number" and len(kinds) == 1 and _PLAIN.fits(cells):
        return Typed("text of numbers")
    is_mostly = kind in ("number", "date") and len(kinds) > 1 and count >= 0.7 * kinds.total()
    return Typed(f"text of mostly {kind}s" if is_mostly else "text")


def _dates(cells: list[str]) -> Typed:
    if all(map(_ISO.fullmatch, cells)):
        with suppress(ValueError):
            zones = {datetime.fromisoformat(cell).utcoffset() for cell in cells}
            if len(zones) > 1:
                return Typed("datetime in several time zones", datetime.fromisoformat)
            return Typed("date" if max(map(len, cells)) == 10 else "datetime", str, "ISO8601")
    times = {_time_format(cell) for cell in cells}
    days = {_TIME.sub("", cell) for cell in cells}
    forms = [form for form in _DAYS if all(_parses(day, form) for day in days)]
    kind = "date" if times == {""} else "datetime"
    if not forms:
        if all(re.match(r"\d\d?:", cell) for cell in cells):
            return Typed("time")
        return Typed(
            "text of months or quarters" if max(map(len, cells)) == 7 else "text of dates in mixed or odd forms"
        )
    if len(forms) > 1 and "%m" in forms[0]:
        return Typed(f"{kind} of ambiguous order {forms[0]} or {forms[1]}")
    order = "year" if forms[0].startswith("%Y") else "day" if forms[0].startswith("%d") else "month"
    if len(times) > 1:
        return Typed(f"{order}-first {kind} with times in several forms")
    form = forms[0] + times.pop()
    return Typed(f"{order}-first {kind}", lambda cell: _moment(cell, form), form)


def _time_format(cell: str) -> str:
    found = _TIME.search(cell)
    if found is None:
        return ""
    gap, seconds, fraction, half = found.groups()
    form = f"{gap}{'%I' if half else '%H'}:%M{':%S' if seconds else ''}{'.%f' if fraction else ''}"
    return f"{form}{half[:-2]}%p" if half else form


def _moment(cell: str, form: str) -> object:
    moment = datetime.strptime(cell, form)
    return moment if "%M" in form else moment.date()


def _parses(day: str, form: str) -> bool:
    try:
        datetime.strptime(day, form)
    except ValueError:
        return False
    return len(day) == 8 or not form.endswith(".%y")  # 1.2.10 is a version.
