"""The code in `%%writefile` cells. A rename judges it as the file that it becomes, and changes it in the cell.

A `%%python` cell is judged as a file beside its notebook.
"""

from collections.abc import Iterator, Mapping
from difflib import SequenceMatcher
from posixpath import dirname, join, normpath
from typing import NamedTuple, TypeVar

from jupyter_wes.editing.refactoring.project import Spot
from jupyter_wes.syntax.cell_magics import translate
from jupyter_wes.syntax.document import Document, Part, is_notebook

_T = TypeVar("_T")


class _Body(NamedTuple):
    """`start` is the line of the magic."""

    notebook: str
    cell: int | None
    start: int
    file: str
    lines: list[str]


class WrittenFiles:
    """`missing` are the files that are not among the documents, as their cells would write them."""

    def __init__(self, documents: Mapping[str, Document]) -> None:
        bodies = [body for path in filter(is_notebook, documents) for body in _bodies(path, documents[path])]
        texts: dict[str, list[str]] = {}
        for body in bodies:
            if body.file not in documents:
                texts.setdefault(body.file, []).extend(body.lines)
        self.missing = {file: Document((Part("\n".join(lines) + "\n"),)) for file, lines in texts.items()}
        self._cells: dict[tuple[str, int], list[tuple[_Body, int]]] = {}
        for body in bodies:
            written = (self.missing.get(body.file) or documents[body.file]).parts[0].lines
            # The file may have been edited since, or be made by several cells.
            for first, second, size in SequenceMatcher(None, written, body.lines, False).get_matching_blocks():
                for step in range(size):
                    self._cells.setdefault((body.file, first + step + 1), []).append((body, second + step + 1))

    def _in_cells(self, spot: Spot) -> list[Spot]:
        in_cells = self._cells.get((spot.path, spot.line), ())
        return [Spot(body.notebook, body.cell, body.start + line, spot.column) for body, line in in_cells]

    def stored(self, found: Mapping[Spot, _T]) -> dict[Spot, _T]:
        """What is found of a file's line also holds for the cells that write it. A missing file has only those."""
        kept = {spot: value for spot, value in found.items() if spot.path not in self.missing}
        return kept | {place: value for spot, value in found.items() for place in self._in_cells(spot)}


def _bodies(path: str, document: Document) -> Iterator[_Body]:
    for part in document.parts:
        commands = translate(part.text)[1] if part.kind == "code" and "%%" in part.text else {}
        for row, command in commands.items():
            file = normpath(join(dirname(path), command.file_written))
            if command.file_written and not file.startswith(("/", "../")):
                yield _Body(path, part.cell, row + 1, file, command.body.split("\n"))
            elif command.is_program:
                yield _Body(path, part.cell, row + 1, f"{path} cell {part.cell}.py", command.body.split("\n"))
