"""A marimo notebook as the cells that it runs. Each is wrapped in a function that names what it takes and gives."""

import re
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

from tree_sitter import Node

from jupyter_wes.syntax.document import Chunk, Document, Format, Part
from jupyter_wes.syntax.parser import FileParser

_NAME = re.compile(r"""(?<![\w."'])[^\W\d]\w*""")
_DEFINED = re.compile(r"^(?:(?:def|class) |(?=\w+ *=))([^\W\d_]\w*)", re.MULTILINE)  # `_name` is the cell's own.


class _Cell(NamedTuple):
    chunk: Chunk
    takes: set[str]
    gives: set[str]


def marimo_code(text: str, app: str) -> Document:
    """The chunks are in an order in which they can run, which need not be the file's."""
    lines = text.split("\n")
    wiring: list[int] = []
    cells: list[_Cell] = []
    first: list[Chunk] = []  # What runs before any cell: the imports, `app.setup`, and functions and classes.
    number = 0
    plain: list[Node] = []
    for node in FileParser("python").parse(text.encode()).named_children:
        start, end = node.start_point[0], _last_row(node)
        kind = re.match(rf"(?:@|(?:async )?with ){app}\.(cell|function|class_definition|setup)\b", lines[start])
        definition = node.child_by_field_name("definition") or node
        body = definition.child_by_field_name("body")
        if kind is None or body is None:
            plain.append(node)
            continue
        number += 1
        chunk = Chunk(number, start + 1, end + 1)
        if kind[1] in ("function", "class_definition"):
            _blank(lines, range(start, _last_row(node.children[0]) + 1))
            first.append(chunk)
            continue
        colon = next(child for child in definition.children if child.type == ":")
        head = range(definition.start_point[0], colon.end_point[0] + 1)
        last = next((child for child in reversed(body.named_children) if child.type != "comment"), body)
        tail = range(last.start_point[0], _last_row(last) + 1) if last.type == "return_statement" else range(0)
        if kind[1] == "cell":
            cells.append(_Cell(chunk, _words(lines, head), _words(lines, tail)))
            wiring += (row + 1 for row in (*head, *tail))
        else:
            first.append(chunk)
        _blank(lines, range(start, head.stop))
        _blank(lines, tail)
        indent = " \t" if body.start_point[1] else ""
        for row in range(head.stop, end + 1):
            margin = len(lines[row]) - len(lines[row].lstrip(indent))
            lines[row] = lines[row][min(margin, body.start_point[1]) :]
    for node in plain:  # marimo runs nothing else; what does not parse stays, to be named as such.
        if node.has_error:
            number += 1
            first.append(Chunk(number, node.start_point[0] + 1, _last_row(node) + 1))
        else:
            _blank(lines, range(node.start_point[0], _last_row(node) + 1))
    part = Part("\n".join(lines), chunks=(*first, *_in_order(cells, lines)), wiring=tuple(wiring))
    return Document((part,), "python", Format.MARIMO)


def _in_order(cells: list[_Cell], lines: list[str]) -> list[Chunk]:
    """After an edit by hand the wiring lags behind the code, so the code's own words are tried first."""
    codes = {cell.chunk: "\n".join(lines[cell.chunk.start - 1 : cell.chunk.end]) for cell in cells}
    by_code = [
        _Cell(chunk, takes | set(_NAME.findall(codes[chunk])), gives | set(_DEFINED.findall(codes[chunk])))
        for chunk, takes, gives in cells
    ]
    for wired in (by_code, cells):
        givers = {name: cell.chunk for cell in wired for name in cell.gives}
        needs = {cell.chunk: sorted({givers[n] for n in cell.takes if n in givers} - {cell.chunk}) for cell in wired}
        with suppress(CycleError):
            return list(TopologicalSorter(needs).static_order())
    return list(codes)


def _words(lines: list[str], rows: range) -> set[str]:
    """Without `def` and the cell's name, or `return`."""
    return set(re.findall(r"\w+", re.sub(r"^\s*(?:(?:async )?def \w+|return)", "", " ".join(lines[r] for r in rows))))


def _blank(lines: list[str], rows: range) -> None:
    for row in rows:
        lines[row] = ""


def _last_row(node: Node) -> int:
    row, column = node.end_point
    return row if column else row - 1
