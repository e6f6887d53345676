"""The names of columns within strings: queries, formulas, a chart's shorthand, and SQL."""

import keyword
import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from jupyter_wes.graph.data.values import HOLE, Text

_WORD = r"(?:[^\W\d]|\0)[\w\0]*"
_STRING = r"""'[^']*'|"[^"]*\""""
_NUMBER = r"\d[\w.]*"
# The last group that matches is a name. What matches outside any group is passed over.
_QUERY = re.compile(rf"{_STRING}|{_NUMBER}|[@.]\s*{_WORD}|`([^`]+)`|((?>{_WORD}))(?!\s*\()")
_FORMULA = re.compile(
    rf"""\bQ\(\s*(?:'([^']+)'|"([^"]+)")|`([^`]+)`|{_STRING}|{_NUMBER}|(?>{_WORD}(?:\.{_WORD})*)\s*(?:\(|=(?!=))"""
    rf"|\.{_WORD}|({_WORD})"
)
_SHORTHAND = re.compile(r"(?:\w+\((.*)\)|(.*?))(?::(?:[QONTG]|quantitative|ordinal|nominal|temporal))?", re.DOTALL)
_DATUM = re.compile(r"""\bdatum(?:\.(\w+)|\[['"]([^'"]+)['"]\])""")
_ASSIGNED = re.compile(r"\s*=(?!=)")
_SQL = re.compile(rf"""--[^\n]*|/\*.*?\*/|'[^']*'|{_NUMBER}|"([^"]+)"|`([^`]+)`|\[([^\]]+)\]|({_WORD})|\S""", re.DOTALL)
_SQL_WORDS = frozenset(
    {"and", "or", "not", "in", "is", "null", "like", "rlike", "between", "case", "when", "then", "else", "end"}
    | {"as", "true", "false", "distinct", "all", "asc", "desc", "over", "partition", "order", "by", "interval"}
    | {"select", "from", "where", "group", "having", "limit", "offset", "with", "union", "on", "using", "join"}
    | {"left", "right", "inner", "outer", "full", "cross", "ilike", "nulls", "qualify"}
)
_ENDS_SELECTION = ("from", "union", "into", ";")


class Names(NamedTuple):
    reads: list[Text]
    made: list[Text]
    is_exact: bool = True  # Whether `made` are all the columns that it gives.


def in_query(text: Text) -> Names:
    """As in `a > @limit and b.isna()`, or `c = a + b`."""
    found = Names([], [])
    for name, end in _names(_QUERY, text):
        (found.made if _ASSIGNED.match(text.value, end) else found.reads).append(name)
    return found


def in_formula(text: Text) -> Names:
    return Names([name for name, _ in _names(_FORMULA, text)], [])


def in_shorthand(text: Text) -> Names:
    """As in `mean(a):Q`, or `datum.a > 1`."""
    if "datum" in text.value:
        return Names([name for name, _ in _names(_DATUM, text)], [])
    match = _SHORTHAND.fullmatch(text.value)
    if not match or not match.lastindex or not match[match.lastindex]:
        return Names([], [])
    return Names([text.cut(*match.span(match.lastindex))], [])


def in_sql_expression(text: Text) -> Names:
    """As in `a > 1 AND b IS NULL`, or `a + b AS c`."""
    tokens = _tokens(text)
    found = Names([], [])
    sources = {name.lower() for name in tables(text)}
    for index, token in enumerate(tokens):
        words = [one[0].lower() for one in tokens[max(index - 2, 0) : index + 1] if one[0].lower() != "as"]
        if not sources.isdisjoint(words[-2:]):
            continue  # A table, or its alias.
        following = tokens[index + 1][0] if index + 1 < len(tokens) else ""
        if token.lastindex and token[0].lower() not in _SQL_WORDS and following not in ("(", "."):
            is_alias = index > 0 and tokens[index - 1][0].lower() == "as"
            if not is_alias or following != ")":  # Else it is the type of a cast.
                (found.made if is_alias else found.reads).append(text.cut(*token.span(token.lastindex)))
    return found


def selected(text: Text) -> Names:
    """The columns of a query's result."""
    items: list[list[re.Match[str]]] = []
    depth = 0
    for token in _tokens(text):
        word = token[0].lower()
        depth += (word == "(") - (word == ")")
        if depth:
            continue
        if word == ("," if items else "select"):
            items.append([])
        elif items and word in _ENDS_SELECTION:
            break
        elif items:
            items[-1].append(token)
    lasts = [item[-1] for item in items if item and item[-1][0].lower() not in _SQL_WORDS]
    names = [text.cut(*last.span(last.lastindex)) for last in lasts if last.lastindex]
    return Names([], names, bool(items) and len(names) == len(items) and HOLE not in "".join(n.value for n in names))


def tables(text: Text) -> list[str]:
    pairs = pairwise(_tokens(text))
    return [after[0] for token, after in pairs if token[0].lower() in ("from", "join") and after[0] != "("]


def _tokens(text: Text) -> list[re.Match[str]]:
    return [token for token in _SQL.finditer(text.value) if not token[0].startswith(("--", "/*"))]


def _names(pattern: re.Pattern[str], text: Text) -> Iterator[tuple[Text, int]]:
    for match in pattern.finditer(text.value):
        if match.lastindex and not keyword.iskeyword(match[0]):
            yield text.cut(*match.span(match.lastindex)), match.end()


LANGUAGES = {"query": in_query, "formula": in_formula, "shorthand": in_shorthand, "sql": in_sql_expression}
