"""Python files and cells as syntax trees, and the places in them."""

import ast
import re
import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from jupyter_wes.graph.data.model import Site
from jupyter_wes.syntax.cell_magics import cell_as_python
from jupyter_wes.syntax.document import Document
from jupyter_wes.syntax.extract import grammar_of
from jupyter_wes.syntax.text_notebooks import as_code

MODULE = "<module>"
_FILE_NAME = "wes-columns"
_MOST_BROKEN_LINES = 20
_STRING_START = re.compile(r"""[A-Za-z]{0,2}["']""")
_PRINT = re.compile(r"^(\s*)print (?=[^\s(=>])")
_FIELD = re.compile(r"\{[^{}]*\}")


@dataclass(frozen=True, eq=False)
class Unit:
    """A file or a cell. `lines` are as the user wrote them, and `python` as they were parsed."""

    path: str
    source: "Source"
    python: list[str]
    body: list[ast.stmt]
    is_whole: bool

    @property
    def cell(self) -> int | None:
        return self.source.cell

    @property
    def lines(self) -> list[str]:
        return self.source.written

    @cached_property
    def magics(self) -> dict[Site, str]:
        source = self.source
        lines = enumerate(source.text.split("\n"), source.above + 1) if source.symbol != MODULE else ()
        return {
            Site(self.path, self.cell, n, 0, len(text)): line
            for n, text in lines
            if (line := text.strip()).startswith(("%", "!"))
        }

    def column(self, line: int, offset: int) -> int:
        """The parser counts bytes, in a line from which a magic may have been cut."""
        parsed = self.python[line - 1 - self.source.above]
        written = self.lines[line - 1]
        column = offset if parsed.isascii() else len(parsed.encode()[:offset].decode(errors="ignore"))
        if written != parsed and written.endswith(parsed[column:]):
            return column + len(written) - len(parsed)
        return column


class At(NamedTuple):
    """A node, with the code and the symbol that hold it."""

    unit: Unit
    node: ast.expr | ast.stmt | ast.keyword | ast.arg
    symbol: str

    @property
    def site(self) -> Site:
        """The node's first line."""
        unit, line = self.unit, self.node.lineno
        end = self.end.end if self.node.end_lineno == line else len(unit.lines[line - 1])
        return Site(unit.path, unit.cell, line, unit.column(line, self.node.col_offset), end)

    @property
    def end(self) -> Site:
        line = self.node.end_lineno or self.node.lineno
        column = self.unit.column(line, self.node.end_col_offset or 0)
        return Site(self.unit.path, self.unit.cell, line, column, column)

    def holds(self, site: Site) -> bool:
        first, last = self.site, self.end
        return site[:2] == first[:2] and (first.line, first.start) <= (site.line, site.start) <= (last.line, last.end)

    def spelling(self, value: str, start: int, end: int) -> Site | None:
        """Where `value[start:end]` is written, given that `value` is this string, keyword or attribute."""
        name = value[start:end]
        first, last = self.site, self.end
        if isinstance(self.node, ast.keyword):
            return first._replace(end=first.start + len(name))
        if isinstance(self.node, ast.Attribute):
            return last._replace(start=last.end - len(name))
        lines = self.unit.lines[first.line - 1 : last.line]
        lines[-1] = lines[-1][: last.end]
        opening = _STRING_START.match(lines[0], first.start)
        skipped = opening.end() if opening else first.start
        source = " " * skipped + "\n".join(lines)[skipped:]
        if isinstance(self.node, ast.JoinedStr):
            source = _FIELD.sub(lambda field: re.sub(r".", "\0", field[0]), source)
        # Escapes and joined literals shift offsets, but the n-th occurrence stays the n-th.
        pattern = re.compile(f"(?={re.escape(name)})")
        meant = [match.start() for match in pattern.finditer(value)]
        written = [match.start() for match in pattern.finditer(source, skipped)]
        if len(meant) != len(written):
            return None
        offset = written[meant.index(start)]
        column = offset - source.rfind("\n", 0, offset) - 1
        return first._replace(line=first.line + source.count("\n", 0, offset), start=column, end=column + len(name))


class Source(NamedTuple):
    """The Python of a file or a cell. One of a text notebook starts below the file's first `above` lines."""

    cell: int | None
    text: str
    symbol: str
    written: list[str]  # The lines of the file or of the notebook's cell.
    above: int = 0


def sources_of(path: str, document: Document) -> tuple[Source, ...]:
    """In the order in which they run."""
    code = as_code(path, document, "python")
    if grammar_of(path, code) != "python":
        return ()
    found = []
    for part, written in zip(code.parts, document.parts, strict=True):
        lines = written.text.split("\n")
        own = part.text.split("\n") if part.chunks else []
        for number, start, end in part.chunks:
            found.append(Source(None, "\n".join(own[start - 1 : end]), f"<cell {number}>", lines, start - 1))
        if part.kind == "code" and not part.chunks:
            found.append(Source(part.cell, part.text, f"<cell {part.cell}>" if part.cell else MODULE, lines))
    return tuple(source for source in found if source.text.strip())


def parse(path: str, source: Source) -> Unit:
    """A line that does not parse is passed over, so that the others still count."""
    # A warning about the code would be printed in whichever cell is running.
    warnings.filterwarnings("ignore", module=_FILE_NAME)
    python = (source.text if source.symbol == MODULE else cell_as_python(source.text)).split("\n")
    if source.symbol != MODULE:
        python = _dedented(python)
    is_whole = True
    for _ in range(_MOST_BROKEN_LINES):
        try:
            tree = ast.parse("\n".join(python), _FILE_NAME)
            tree = ast.increment_lineno(tree, source.above) if source.above else tree
            return Unit(path, source, python, tree.body, is_whole)
        except SyntaxError as error:
            if "'print'" in error.msg and python != (printing := [_PRINT.sub(r"\1_   = ", line) for line in python]):
                python = printing  # Python 2's, with every column left where it was.
                continue
            is_whole = False
            number = min(error.lineno or 1, len(python)) - 1
            line = python[number]
            indent = line[: len(line) - len(line.lstrip())]
            python[number] = "" if line.strip() == "pass" else indent + ("if _:" if line.endswith(":") else "pass")
        except (ValueError, RecursionError, MemoryError):
            break
    return Unit(path, source, python, [], False)


def _dedented(lines: list[str]) -> list[str]:
    """As IPython does, by the first line's indent."""
    first = next((line for line in lines if line.strip() and not line.lstrip().startswith("#")), "")
    indent = first[: len(first) - len(first.lstrip())]
    return [line.removeprefix(indent) for line in lines]
