"""Which lines of a symbol are sent. A gap always lies between two pieces, so each can be copied into an edit."""

import re
from typing import NamedTuple

from jupyter_wes.context.retrieval.candidates import Candidate, Form

_DOCSTRING_LINES = {Form.WHOLE: 10, Form.BODY: 3}  # Of a longer one, the first line stays.
_BODY_LINES = 150
_AROUND = {Form.BODY: 15, Form.EXCERPT: 3}
_STATEMENT_LINES = 12
_SIGNATURE_LINES = 40
_OPENS_DOCSTRING = re.compile(r"""\s*[rRuU]?("{3}|'{3})""")
_ENDS_HEAD = re.compile(r"(?:\s*(?:async )?(?:def|class) .*|\s*\).*):\s*(?:#.*)?")
_NO_CODE = re.compile(r"""(?s)'''.*?'''|\"\"\".*?\"\"\"|"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|#[^\n]*""")


class Piece(NamedTuple):
    """`mark` tells the model what is missing before it."""

    start: int
    end: int
    mark: str = ""


def pieces_of(candidate: Candidate, lines: list[str]) -> list[Piece]:
    symbol = candidate.symbol
    whole = Piece(symbol.start_line, min(symbol.end_line, len(lines)))
    if candidate.form == Form.STATEMENTS:
        return _joined([statement_at(lines, site, symbol.line) for site in candidate.sites], 0)
    if candidate.form == Form.VERBATIM:
        return [whole]
    pieces = [whole]
    if symbol.kind in ("function", "method", "class"):
        pieces = _trimmed(whole, symbol.line, lines, _DOCSTRING_LINES.get(candidate.form, 1))
    is_long = sum(piece.end - piece.start for piece in pieces) > _BODY_LINES
    if candidate.form == Form.EXCERPT or (candidate.form == Form.BODY and is_long):
        reach = _AROUND[candidate.form]
        near = [Piece(max(site - reach, whole.start), min(site + reach, whole.end)) for site in candidate.sites]
        if symbol.kind != "module":
            near.append(Piece(symbol.line, symbol.head_line))
        overlaps = [
            Piece(max(a.start, b.start), min(a.end, b.end), "excerpt") for a in _joined(near, 2) for b in pieces
        ]
        return [piece for piece in overlaps if piece.start <= piece.end]
    return pieces


def statement_at(lines: list[str], site: int, first: int) -> Piece:
    """The lines that brackets tie to line `site`. `first` is a line above it that begins a statement."""
    first = min(first, site)
    text = "\n".join(lines[first - 1 : site + _SIGNATURE_LINES])
    code = _NO_CODE.sub(lambda found: "(" + "\n" * found[0].count("\n") + ")", text).split("\n")
    longest = _SIGNATURE_LINES if site == first else _STATEMENT_LINES
    # In a long statement, such as a table or a callback, only the call's own brackets count.
    for origin in (first, site):
        start = origin
        depth = 0
        for number, line in enumerate(code[origin - first :], origin):
            depth += sum(map(line.count, "([")) - sum(map(line.count, ")]"))
            if depth <= 0 and not line.endswith("\\"):
                if number >= site:
                    if number - start < (longest if origin == first else _SIGNATURE_LINES):
                        return Piece(start, number)
                    break
                start = number + 1
                depth = 0
    return Piece(site, min(site + _STATEMENT_LINES, len(lines)), "cut")


def _trimmed(whole: Piece, own_line: int, lines: list[str], docstring_lines: int) -> list[Piece]:
    start = whole.start
    mark = ""
    above = range(whole.start, own_line)
    if any(lines[number - 1].rstrip().endswith("overload") for number in above):
        start = 1 + max((n for n in above if lines[n - 1].strip().endswith(("...", "pass"))), default=own_line - 1)
        start = next((n for n in range(start, own_line) if lines[n - 1].strip()), own_line)
        mark = "after its overloads"
    pieces = []
    for number in range(own_line + 1, whole.end + 1):
        opening = _OPENS_DOCSTRING.match(lines[number - 1])
        if opening and number > start and _ENDS_HEAD.fullmatch(lines[number - 2]):
            rest = [lines[number - 1][opening.end() :], *lines[number : whole.end]]
            more = next((offset for offset, line in enumerate(rest) if opening[1] in line), 0)
            if more >= docstring_lines and number + more < whole.end:
                pieces.append(Piece(start, number if rest[0].strip() else number + 1, mark))
                start = number + more + 1
                mark = "after the docstring"
    return [*pieces, Piece(start, whole.end, mark)]


def _joined(pieces: list[Piece], gap: int) -> list[Piece]:
    joined: list[Piece] = []
    for piece in sorted(pieces):
        if joined and piece.start <= joined[-1].end + 1 + gap:
            joined[-1] = joined[-1]._replace(end=max(piece.end, joined[-1].end))
        else:
            joined.append(piece)
    return joined
