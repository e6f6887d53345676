"""An edit to a notebook or to its copy goes to both, so that neither jupytext nor nbdev takes it back."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from jupyter_wes.base.errors import WesError
from jupyter_wes.editing.applying import applied, replacement
from jupyter_wes.editing.change_sets import ChangeSet
from jupyter_wes.editing.changes import Change, ChangeAction
from jupyter_wes.graph.pairs import Pairs
from jupyter_wes.syntax.document import Document, Part
from jupyter_wes.syntax.text_notebooks import as_code

# What stands above a cell's code on one side only.
_HEADING = re.compile(r"\s*$|#[ \t]*%%(?![%a-z])|# \+(?: |$)|# Cell$|#\||# ?(?:export|hide)\w*\b|:[\w-]+:(?: |$)")
_EXPORTS = re.compile(r"(?m)^#\s*\|?\s*export")
_COMMENTED = re.compile(r"^(\s*)# (?=%{1,2}\w|!\w)")
_MAGIC = re.compile(r"^(\s*)(?=%{1,2}[A-Za-z]|!\w)")


class _Code(NamedTuple):
    """The lines of one cell, which start at `row` of their part."""

    part: Part
    row: int
    lines: list[str]


def mirror(change_set: ChangeSet, pairs: Pairs) -> list[str]:
    """Adds the changes that keep copies in step, to each all or none. Returns what the model is to hear."""
    remarks = []
    rearranging = (ChangeAction.MOVE, ChangeAction.RETYPE)
    rearranged = {change.path for change in change_set.changes if change.action in rearranging}
    for path, after in list(change_set.after.items()):
        before = change_set.before[path]
        for other in (other for other in pairs.others(path) if other not in change_set.after):
            is_export = pairs.is_export(path) or pairs.is_export(other)
            changes = None
            with suppress(WesError):
                if before and after and path not in rearranged and (document := change_set.document(other)):
                    changes = _carried(path, before, after, other, document, is_export)
            for change in changes or ():
                change_set.add(change)
            if changes:
                remarks.append(f"The same change went to {other}, which holds the same code.")
            elif changes is None and pairs.is_export(path):
                remarks.append(f"{path} is exported from {other}. Change that too, or nbdev_export undoes this.")
            elif changes is None:
                command = "nbdev_export" if is_export else f"jupytext --sync {path}"
                remarks.append(f"Its copy {other} is unchanged until `{command}` is run.")
    return remarks


def _carried(
    path: str, before: Document, after: Document, other: str, document: Document, is_export: bool
) -> list[Change] | None:
    """None if more has changed than the code within cells, or if the other side reads differently there."""
    old, new = (list(_cells(path, version, is_export)) for version in (before, after))
    if len(old) != len(new) or (not is_export and _rest(before, old) != _rest(after, new)):
        return None
    theirs = list(_cells(other, document, is_export))
    is_script = other.lower().endswith((".py", ".rmd"))  # There jupytext makes comments of magics.
    edits = []
    for was, now in ((was, now) for was, now in zip(old, new, strict=True) if was.lines != now.lines):
        places, own = _places(was.lines, theirs), _places(was.lines, old)
        if len(places) != len(own) or not own:
            return None
        edits.append((*places[own.index((was.part.cell, was.row))], len(was.lines), now.lines))
    changes = []
    for cell, row, count, lines in sorted(edits, reverse=True):
        part = document.parts[(cell or 1) - 1]
        text = part.text.split("\n")
        written = {_plain(line): line for line in text[row : row + count]}
        text[row : row + count] = [written.get(one, _MAGIC.sub(r"\1# ", one) if is_script else one) for one in lines]
        changes.append(replacement(other, document, part, "\n".join(text)))
        document = applied(document, changes[-1]) or document
    return changes


def _cells(path: str, document: Document, is_export: bool) -> Iterator[_Code]:
    for part, code in zip(document.parts, as_code(path, document).parts, strict=True):
        if part.kind != "code" or (is_export and part.cell and not _EXPORTS.search(part.text)):
            continue
        lines = part.lines
        for start, end in [(chunk.start - 1, chunk.end) for chunk in code.chunks] or [(0, len(lines))]:
            while start < end and _HEADING.match(lines[start]):
                start += 1
            while start < end and lines[end - 1].strip() in ("", "# -"):
                end -= 1
            yield _Code(part, start, list(map(_plain, lines[start:end])))


def _rest(document: Document, cells: list[_Code]) -> list[str]:
    code = {(cell.part.cell, cell.row + offset) for cell in cells for offset in range(len(cell.lines))}
    rows = ((part.cell, row, line) for part in document.parts for row, line in enumerate(part.lines))
    return [line for cell, row, line in rows if line.strip() and (cell, row) not in code]


def _places(lines: list[str], cells: list[_Code]) -> list[tuple[int | None, int]]:
    """Where these lines stand in a row. The two sides may not cut their cells alike, so one cell may not hold all."""
    found = []
    for cell in cells if lines else ():
        for row in (cell.row + offset for offset, line in enumerate(cell.lines) if line == lines[0]):
            if list(map(_plain, cell.part.lines[row : row + len(lines)])) == lines:
                found.append((cell.part.cell, row))
    return found


def _plain(line: str) -> str:
    return _COMMENTED.sub(r"\1", line)
