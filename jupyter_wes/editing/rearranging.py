"""Moves, merges and splits cells, and changes their type.

Each function gives changes that are *tied*: half a merge or a split would lose text, so they are approved and taken
back together.
"""

from collections.abc import Sequence
from dataclasses import replace

from jupyter_wes.base.errors import WesError
from jupyter_wes.editing.applying import applied, cell_deletion, cell_move, placed, replacement, retyping
from jupyter_wes.editing.changes import Change, ChangeAction, within_limits
from jupyter_wes.editing.new_notebooks import fresh_id
from jupyter_wes.editing.proposing import MismatchError, NoMatchError
from jupyter_wes.editing.results import shows_attachments
from jupyter_wes.privacy.masks import count_masks
from jupyter_wes.syntax.document import Document, Part
from jupyter_wes.syntax.shown import shown_lines, shown_text


def propose_move(path: str, document: Document, parts: Sequence[Part], after: int) -> list[Change]:
    """`parts` come to stand in that order below the cell at `after`, or for 0 at the top."""
    positions = [part.cell or 0 for part in parts]
    if after in positions:
        raise WesError("`after` is one of the cells to move.")
    order = list(range(len(document.parts) + 1))  # The cells by their first positions, below the top.
    changes = []
    for position in positions:
        source, target = order.index(position), order.index(after)
        if source != target + 1:
            changes.append(cell_move(path, document, source, target))
            document = applied(document, changes[-1]) or document
            order.insert(changes[-1].destination, order.pop(source))
        after = position
    return _tied(changes)


def propose_merge(path: str, document: Document, parts: Sequence[Part]) -> list[Change]:
    """The first cell takes the text of the others, and keeps its id and metadata."""
    first, *others = parts
    start = first.cell or 0
    if not others or [part.cell for part in parts] != list(range(start, start + len(parts))):
        raise WesError("A merge needs two or more cells that follow each other: give `first` and `last`.")
    if any(part.kind != first.kind for part in others):
        raise WesError("Only cells of one type can be merged.")
    if first.kind == "code" and any(part.text.lstrip().startswith("%%") for part in parts):
        raise WesError("Not merged: a %% magic applies to its whole cell.")
    _require_no_attachments(others)
    text = "\n\n".join(_trimmed(part.lines) for part in parts if part.text.strip())
    _require_same_masks(path, parts, [replace(first, text=text)])
    changes = [replacement(path, document, first, text)] if text != first.text else []
    for _ in others:
        document = (applied(document, changes[-1]) if changes else None) or document
        changes.append(cell_deletion(path, document, document.parts[start]))
    return _tied(changes)


def propose_split(path: str, document: Document, part: Part, starts: Sequence[str | int]) -> list[Change]:
    """Each of `starts` is how a new cell begins, or that line's number. The first piece keeps the id and metadata."""
    shown = shown_lines(path, part)
    cuts = sorted({_line_of(shown, start) for start in starts})
    bounds = zip([0, *cuts], [*cuts, len(shown)], strict=True)
    first, *others = pieces = [replace(part, text=_trimmed(part.lines[start:end])) for start, end in bounds]
    if not (others and first.text):
        raise WesError("`at` needs the first line of each new cell, below the cell's own first line.")
    _require_no_attachments(others)
    _require_same_masks(path, [part], pieces)
    changes = [replacement(path, document, part, first.text)]
    for position, piece in enumerate(others, (part.cell or 0) + 1):
        document = applied(document, changes[-1]) or document
        view = shown_text(path, piece)
        masked = () if view == piece.text else ("", view)
        change = Change(path, ChangeAction.CREATE, new=piece.text, cell_id=fresh_id(), kind=part.kind, masked=masked)
        changes.append(within_limits(placed(change, document, position)))
    return _tied(changes)


def propose_type(path: str, document: Document, parts: Sequence[Part], kind: str) -> list[Change]:
    """The cells keep their ids and metadata."""
    parts = [part for part in parts if part.kind != kind]
    if kind == "code":
        _require_no_attachments(parts)
    _require_same_masks(path, parts, [replace(part, kind=kind) for part in parts])
    return _tied([retyping(path, document, part, kind) for part in parts])


def _tied(changes: list[Change]) -> list[Change]:
    return [*changes[:1], *(replace(change, is_tied=True) for change in changes[1:])]


def _line_of(lines: list[str], start: str | int) -> int:
    """A whole line counts before the beginning of one."""
    if isinstance(start, int):
        if not 0 < start <= len(lines):
            raise NoMatchError(f"That cell has no line {start}: its lines are 1 to {len(lines)}.")
        return start - 1
    wanted = [line.strip() for line in start.strip().split("\n")]
    runs = [[line.strip() for line in lines[index : index + len(wanted)]] for index in range(len(lines))]
    whole = [index for index, run in enumerate(runs) if run == wanted]
    found = whole or [index for index, run in enumerate(runs) if "\n".join(run).startswith("\n".join(wanted))]
    if not (found and start.strip()):
        raise NoMatchError(f"No line of that cell begins with {start!r}.")
    if len(found) > 1:
        raise MismatchError(f"{len(found)} lines of that cell begin with {start!r}. Quote the next line too.")
    return found[0]


def _trimmed(lines: list[str]) -> str:
    filled = [index for index, line in enumerate(lines) if line.strip()]
    return "\n".join(lines[filled[0] : filled[-1] + 1]) if filled else ""


def _require_no_attachments(parts: Sequence[Part]) -> None:
    if any(map(shows_attachments, parts)):
        raise WesError("Not done: the cell has an attached image, which would be lost.")


def _require_same_masks(path: str, before: Sequence[Part], after: Sequence[Part]) -> None:
    """A secret is known by the text around it, and by whether that is code."""
    then, now = (sum(count_masks(shown_text(path, part)) for part in parts) for parts in (before, after))
    if now < then:
        raise WesError("Not done: the cell holds a secret, which would no longer be masked.")
