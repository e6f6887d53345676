"""A notebook's cells, outputs and outline as candidates."""

import re
from typing import NamedTuple

from jupyter_wes.context.choosing.candidates import OUTLINE, OUTPUT, Candidate, span
from jupyter_wes.graph.model import Symbol
from jupyter_wes.syntax.document import Document, Part

_CELL_SHARE, _OUTPUT_SHARE, _OUTLINE_SHARE = 0.35, 0.15, 0.2
_OUTLINE_ROWS = 40
_ROW_CHARACTERS = 70
_HEADING = re.compile(r"(?m)^ {0,3}(#{1,6})[ \t]+(\S.*)")
_FENCED = re.compile(r"(?ms)^```.*?(?:^```|\Z)")


class Heading(NamedTuple):
    cell: int
    level: int
    title: str


def cell_symbol(path: str, part: Part) -> Symbol:
    return span(
        path, f"<cell {part.cell}>", "cell" if part.kind == "code" else "section", part.cell, 1, len(part.lines)
    )


def cell_with_output(path: str, part: Part, reason: str, shown_by: str) -> list[Candidate]:
    symbol = cell_symbol(path, part)
    found = [Candidate(symbol, "target", reason, share=_CELL_SHARE)]
    if part.output.strip():
        output = span(path, f"{OUTPUT}cell {part.cell}>", "output", part.cell, 1, symbol.end_line)
        found.append(Candidate(output, "target", f"what {shown_by} showed", text=part.output, share=_OUTPUT_SHARE))
    return found


def headings(document: Document) -> list[Heading]:
    return [
        Heading(part.cell or 0, len(marks), title)
        for part in document.parts
        if part.kind == "markdown"
        for marks, title in _HEADING.findall(_FENCED.sub("", part.text))
    ]


def under_heading(document: Document, cell: int) -> list[Part]:
    """The cells that a Markdown cell introduces: up to the next heading as high as its own, or the next prose."""
    found = headings(document)
    level = max((h.level for h in found if h.cell == cell), default=None)
    if level is None:
        ends = (part.cell or 0 for part in document.parts[cell:] if part.kind == "markdown")
    else:
        ends = (h.cell for h in found if h.cell > cell and h.level <= level)
    return [part for part in document.parts[cell : next(ends, len(document.parts) + 1) - 1] if part.text.strip()]


def outline(path: str, document: Document, reason: str, confirmed: bool, near: int = 1) -> Candidate:
    """The headings, or without any the cells' first lines. Of many, the highest and those closest to `near`."""
    rows = [Heading(h.cell, h.level, f"{'#' * h.level} {h.title}") for h in headings(document)]
    rows = rows or [
        Heading(p.cell or 0, 1, p.text.strip().partition("\n")[0]) for p in document.parts if p.text.strip()
    ]
    kept = set(sorted(rows, key=lambda h: (h.cell != near, h.level, abs(h.cell - near)))[:_OUTLINE_ROWS])
    lines = [f"{len(document.parts)} cells", *(f"{h.cell}: {h.title[:_ROW_CHARACTERS]}" for h in rows if h in kept)]
    if len(rows) > _OUTLINE_ROWS:
        lines.append(f"[{len(rows) - _OUTLINE_ROWS} more]")
    symbol = span(path, f"{OUTLINE}>", "outline", None, 1, 1)
    return Candidate(symbol, "target", reason, confirmed, text="\n".join(lines), share=_OUTLINE_SHARE)
