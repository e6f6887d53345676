"""Knows Wes's code again after a formatter has changed its spaces, line breaks, quotes or trailing commas."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from jupyter_wes.editing.changes import Change
from jupyter_wes.syntax.document import is_notebook
from jupyter_wes.syntax.extract import family_of

_TOKEN = re.compile(
    r"""(?P<quote>\"{3}|'{3})(?P<long>(?s:.*?))(?P=quote)"""
    r"""|"(?P<double>(?:\\.|[^"\\\n])*)"|'(?P<single>(?:\\.|[^'\\\n])*)'"""
    r"|#(?P<comment>.*)|\n\s*|\w+|\S"
)
_LAYOUT = re.compile(r"""[\s,'"]+""")


class Line(NamedTuple):
    """`stored` is what stands in the document for it."""

    text: str
    stored: list[str]


def is_same_code(change: Change, one: str, other: str) -> bool:
    """Of two texts of the change's file or cell."""
    return one == other or (_is_code(change) and _tokens(one) == _tokens(other))


def as_written(change: Change, lines: list[str], written: Iterable[list[str]]) -> list[Line]:
    """`lines`, in which each reformatted run of `written` lines, or copy of one, reads as it was written."""
    runs = {_LAYOUT.sub("", "".join(run)): "\n".join(run).strip("\n") for run in written if _is_code(change)}
    bare = [_LAYOUT.sub("", line) for line in lines]
    found: list[Line] = []
    start = 0
    while start < len(lines):
        ends = ((_end_of(key, bare, start), text) for key, text in runs.items() if bare[start])
        same = ((end, text) for end, text in ends if end and is_same_code(change, "\n".join(lines[start:end]), text))
        end, text = max(same, default=(start + 1, lines[start]))
        if text == "\n".join(lines[start:end]):
            end = start + 1
            text = lines[start]
        first, *rest = text.split("\n")
        found += [Line(first, lines[start:end]), *(Line(line, []) for line in rest)]
        start = end
    return found


def _is_code(change: Change) -> bool:
    return change.kind == "code" and (is_notebook(change.path) or family_of(change.path) is not None)


def _end_of(wanted: str, pieces: list[str], start: int) -> int | None:
    """Of the pieces from `start` on that spell `wanted`."""
    length = 0
    for index in range(start, len(pieces)):
        if not wanted.startswith(pieces[index], length):
            break
        length += len(pieces[index])
        if length == len(wanted):
            return index + 1
    return None


def _tokens(text: str) -> list[str]:
    """Outside brackets, a line break and the indentation after it are one."""
    tokens: list[str] = []
    depth = 0
    for match in _TOKEN.finditer(f"\n{text.rstrip()}"):
        token = match[0]
        if match.lastgroup == "comment":
            token = f"#{match['comment'].strip()}"
        elif match.lastgroup:
            token = f'"{match[match.lastgroup]}'
        elif token.startswith("\n"):
            if depth > 0:
                continue
            token = token[token.rindex("\n") :]
        elif token in "([{":
            depth += 1
        elif token in ")]}":
            depth -= 1
            if tokens[-1] == ",":
                tokens.pop()
        tokens.append(token)
    return tokens
