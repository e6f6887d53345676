"""A change as the rows of a diff."""

from dataclasses import dataclass, replace
from typing import Literal

from jupyter_wes.editing.applying import created_document
from jupyter_wes.editing.changes import Change, ChangeAction
from jupyter_wes.editing.lines import Difference, bare_lines, differences, split_lines
from jupyter_wes.editing.new_notebooks import notebook_text
from jupyter_wes.syntax.document import Part, is_notebook
from jupyter_wes.syntax.shown import shown_document, shown_text

_CONTEXT_LINES = 3


@dataclass(frozen=True)
class Row:
    """`number` is the line's after the change, or before it for a removed one. "…" stands for unchanged lines."""

    sign: Literal[" ", "+", "-", "…"]
    number: int | None
    text: str


def diff_rows(change: Change) -> list[Row]:
    if change.action in (ChangeAction.MOVE, ChangeAction.RETYPE):
        return _rows(" ", 1, bare_lines(change.below))
    if change.action != ChangeAction.REPLACE:
        return _whole(change)
    old, new = _shown(change)
    above, below = bare_lines(change.above), bare_lines(change.below)
    rows = _rows(" ", change.line - len(above), above)[-_CONTEXT_LINES:]
    done = 0
    for run in _runs(change):
        between = _rows(" ", change.line + done, new[done : run.new_start])
        if len(between) > 2 * _CONTEXT_LINES + 1:
            between[_CONTEXT_LINES:-_CONTEXT_LINES] = [Row("…", None, "")]
        rows += between
        rows += _rows("-", change.line + run.old_start, old[run.old_start : run.old_end])
        rows += _rows("+", change.line + run.new_start, new[run.new_start : run.new_end])
        done = run.new_end
    return rows + _rows(" ", change.line + done, (new[done:] + below)[:_CONTEXT_LINES])


def as_shown(change: Change) -> Change:
    """For a proposal, which is logged and drawn but never applied. It keeps none of the user's secrets."""
    if change.action == ChangeAction.DELETE:
        if change.cell is None and is_notebook(change.path):
            old = notebook_text(shown_document(change.path, created_document(change.path, change.old)).parts)
        else:
            old = shown_text(change.path, Part(change.old, kind=change.kind))
        return replace(change, old=old, original="")
    old, new = change.masked or (change.old, change.new)
    return replace(change, old=old, new=new, masked=(old, new), original="")


def line_counts(change: Change) -> tuple[int, int]:
    """How many lines are added, and how many removed."""
    signs = [row.sign for row in diff_rows(change) if row.number]
    return signs.count("+"), signs.count("-")


def _runs(change: Change) -> list[Difference]:
    """A last line that only gains or loses its line end counts as changed if nothing else does."""
    runs = differences(bare_lines(change.old), bare_lines(change.new))
    return runs or differences(split_lines(change.old), split_lines(change.new))


def _shown(change: Change) -> tuple[list[str], list[str]]:
    old, new = change.masked or (_masked(change.path, change.old), _masked(change.path, change.new))
    return bare_lines(old), bare_lines(new)


def _whole(change: Change) -> list[Row]:
    """A notebook is shown as its cells, each under a row without a number."""
    sign: Literal["+", "-"] = "+" if change.action == ChangeAction.CREATE else "-"
    text = change.new or change.old
    if change.cell is not None or not is_notebook(change.path):
        return _rows(sign, 1, bare_lines(text if sign == "+" else _masked(change.path, text)))
    if not text:
        return []
    rows = []
    for part in created_document(change.path, text).parts:
        rows += [Row("…", None, f"cell {part.cell} ({part.kind})"), *_rows(sign, 1, bare_lines(part.text))]
    return rows


def _masked(path: str, text: str) -> str:
    return shown_text(path, Part(text))


def _rows(sign: Literal[" ", "+", "-"], first: int, lines: list[str]) -> list[Row]:
    return [Row(sign, number, line) for number, line in enumerate(lines, first)]
