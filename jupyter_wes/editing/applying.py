"""What a change does to a document, and the change that leads from one text to another.

A notebook's cells may have been moved or edited since a change was proposed, and may have no ids. So a change carries
its neighbours' ids and an *outline*, a short digest of each cell, by which its cell is found again.
"""

from dataclasses import replace

from jupyter_wes.editing import hunks
from jupyter_wes.editing.changes import Change, ChangeAction, ConflictError, file_digest, text_digest, within_limits
from jupyter_wes.editing.lines import Difference, differences, shared_ends, split_lines
from jupyter_wes.editing.new_notebooks import notebook_text
from jupyter_wes.syntax.document import Document, Part, is_notebook, parse_document
from jupyter_wes.syntax.shown import shown_text

_DIGEST_CHARACTERS = 8


def applied(document: Document | None, change: Change) -> Document | None:
    """The document after the change. None is a file that does not exist."""
    change = located(document, change)
    if document is None:
        return created_document(change.path, change.new)
    if change.deletes_file:
        return None
    parts = list(document.parts)
    index = (change.cell or 1) - 1
    if change.action == ChangeAction.CREATE:
        parts.insert(index, Part(change.new, change.cell, change.kind, change.cell_id))
    elif change.action == ChangeAction.DELETE:
        del parts[index]
    elif change.action == ChangeAction.MOVE:
        parts.insert(change.destination - 1, parts.pop(index))
    elif change.action == ChangeAction.RETYPE:
        parts[index] = replace(parts[index], kind=change.kind, output="", has_failed=False)
    else:
        text = with_lines(parts[index].text, change.line, change.old, change.new)
        output = parts[index].output if change.keeps_results else ""
        parts[index] = replace(parts[index], text=text, output=output, has_failed=False)
    if change.cell is not None:
        parts = [replace(part, cell=position) for position, part in enumerate(parts, 1)]
    return replace(document, parts=tuple(parts))


def located(document: Document | None, change: Change) -> Change:
    """The same change with today's `cell` and `cell_id`, or a `ConflictError`."""
    if change.creates_file:
        if document is not None:
            raise ConflictError(f"{change.path} has been created meanwhile. Read it, then edit it.")
        return change
    if document is None:
        raise ConflictError(f"{change.path} no longer exists.")
    if change.cell is None:
        if file_digest(change.path, document) != change.digest:
            raise ConflictError(f"{change.path} has changed since it was read. Read it again.")
        return change
    if change.action == ChangeAction.CREATE:
        if by_id(document, change.cell_id):
            raise ConflictError(f"{change.place} has been inserted already.")
        after = find_anchor(document, change)
        if after is None:
            raise ConflictError(f"{change.path}: cell {change.cell - 1} has changed or is gone. Read it again.")
        return placed(change, document, after + 1)
    part = _find_cell(document, change)
    if part is None or part.cell is None or text_digest(part.text) != change.digest:
        raise ConflictError(f"{change.place} has changed since it was read, or is gone. Read it again.")
    if change.action == ChangeAction.RETYPE and part.kind != change.old_kind:
        raise ConflictError(f"{change.place} has another type by now. Read it again.")
    if change.action == ChangeAction.MOVE:
        target = find_in_outline(document, change, change.target, change.target_id)
        if target is None or target == part.cell:
            raise ConflictError(f"{change.path}: cell {change.target} has changed or is gone. Read it again.")
        change = aimed(change, document, target)
    return placed(change, document, part.cell)


def created_document(path: str, text: str) -> Document:
    return parse_document(path, text.encode()) if is_notebook(path) else Document((Part(text),))


def with_lines(text: str, line: int, old: str, new: str) -> str:
    """`text` with `new` in the place of `old` at `line`, or as it is if `old` is not there."""
    start = sum(map(len, split_lines(text)[: line - 1]))
    return text[:start] + new + text[start + len(old) :] if text.startswith(old, start) else text


# Building changes


def replacement(path: str, document: Document, part: Part, text: str, *, does_the_same: bool = False) -> Change:
    """Code that `does_the_same` keeps its outputs, unless they are an error, which quotes it."""
    old, new = split_lines(part.text), split_lines(text)
    head, tail = shared_ends(old, new)
    old_end, new_end = len(old) - tail, len(new) - tail
    change = Change(
        path, ChangeAction.REPLACE, "".join(old[head:old_end]), "".join(new[head:new_end]), head + 1, kind=part.kind
    )
    within_limits(replace(change, cell=part.cell))
    before, after = hunks.Text(path, part.text, part.kind), hunks.Text(path, text, part.kind)
    shown = (_joined(before.shown, head, old_end), _joined(after.shown, head, new_end))
    change = replace(
        change,
        above=_joined(after.context, max(head - hunks.CONTEXT_LINES, 0), head),
        below=_joined(after.context, new_end, new_end + hunks.CONTEXT_LINES),
        digest=text_digest(part.text),
        masked=() if shown == (change.old, change.new) else shown,
        fingerprint=hunks.fingerprint(text),
        keeps_results=does_the_same and not part.has_failed,
    )
    return placed(change, document, part.cell) if part.cell else change


def cell_deletion(path: str, document: Document, part: Part) -> Change:
    change = Change(path, ChangeAction.DELETE, old=part.text, kind=part.kind, digest=text_digest(part.text))
    return within_limits(placed(change, document, part.cell or 1))


def cell_move(path: str, document: Document, position: int, target: int) -> Change:
    part = document.parts[position - 1]
    start = "\n".join(hunks.Text(path, part.text, part.kind).context[: hunks.CONTEXT_LINES])
    change = Change(path, ChangeAction.MOVE, below=start, kind=part.kind, digest=text_digest(part.text))
    return placed(aimed(change, document, target), document, position)


def retyping(path: str, document: Document, part: Part, kind: str) -> Change:
    """It shows all of the text, which may be about to become code."""
    shown = shown_text(path, part)
    change = Change(path, ChangeAction.RETYPE, below=shown, kind=kind, old_kind=part.kind)
    return placed(replace(change, digest=text_digest(part.text)), document, part.cell or 1)


def file_deletion(path: str, document: Document) -> Change:
    text = notebook_text(document.parts) if is_notebook(path) else document.parts[0].text
    return within_limits(Change(path, ChangeAction.DELETE, old=text, digest=file_digest(path, document)))


def placed(change: Change, document: Document, position: int) -> Change:
    """The change for this position, with what is needed to find the place again."""
    is_new = change.action == ChangeAction.CREATE
    return replace(
        change,
        cell=position,
        cell_id=change.cell_id if is_new else _own_id(document, position),
        after_id=_own_id(document, position - 1),
        next_id=_own_id(document, position if is_new else position + 1),
        outline=" ".join(outline_of(document)),
    )


def aimed(move: Change, document: Document, target: int) -> Change:
    return replace(move, target=target, target_id=_own_id(document, target))


def _joined(lines: list[str], start: int, end: int) -> str:
    """Some of the lines of a text that was split at its line ends, so that its last line has none."""
    some = lines[start:end]
    return "\n".join([*some, ""] if some and end < len(lines) else some)


def _own_id(document: Document, position: int) -> str | None:
    part = document.part(position)
    return part.id if part and by_id(document, part.id) else None


# Finding a cell again


def cell_digest(text: str) -> str:
    return text_digest(text)[:_DIGEST_CHARACTERS]


def outline_of(document: Document) -> list[str]:
    return [cell_digest(part.text) for part in document.parts]


def by_id(document: Document, cell_id: str | None) -> Part | None:
    found = [part for part in document.parts if cell_id and part.id == cell_id]
    return found[0] if len(found) == 1 else None


def ids_still_hold(document: Document, change: Change) -> bool:
    """False without ids, and where they were given anew, as a live model does for a file that has none."""
    return bool(by_id(document, change.after_id) or by_id(document, change.next_id))


def find_anchor(document: Document, change: Change) -> int | None:
    """Today's position of the cell that came before the change's, or 0 for the top."""
    return find_in_outline(document, change, (change.cell or 1) - 1, change.after_id)


def find_in_outline(document: Document, change: Change, position: int, cell_id: str | None) -> int | None:
    """Today's position of the cell at `position` of the change's outline. The top, 0, stays."""
    outline = change.outline.split()
    if position == 0:
        return 0
    part = _find(document, change, position, cell_id, outline[position - 1] if outline else "")
    return part.cell if part else None


def successors(document: Document, outline: list[str], position: int) -> tuple[Part, ...]:
    """The cell that stood at `position` of `outline`, or those that have taken its place."""
    run = aligned(document, outline, position)
    return document.parts[run.new_start : run.new_end]


def aligned(document: Document, outline: list[str], position: int) -> Difference:
    """The run of `outline` that holds `position`, and the run of today's cells that answers to it."""
    index = position - 1
    shift = 0
    for run in differences(outline, outline_of(document)):
        if run.old_start <= index < run.old_end:
            return run
        if run.old_end <= index:
            shift = run.new_end - run.old_end
    return Difference(index, index + 1, index + shift, index + shift + 1)


def find_again(then: Document, position: int, now: Document) -> Part | None:
    """The cell of `now` that stood at `position` of `then`."""
    if then.parts == now.parts:
        return now.part(position)
    mark = Change("", ChangeAction.REPLACE, digest=text_digest(then.parts[position - 1].text))
    return _find_cell(now, placed(mark, then, position))


def _find_cell(document: Document, change: Change) -> Part | None:
    """Only its id finds a cell that was edited."""
    return _find(document, change, change.cell or 1, change.cell_id, change.digest[:_DIGEST_CHARACTERS])


def _find(document: Document, change: Change, position: int, cell_id: str | None, wanted: str) -> Part | None:
    if part := by_id(document, cell_id):
        return part
    outline = change.outline.split()
    same = [part for part in document.parts if cell_digest(part.text) == wanted]
    if outline.count(wanted) <= 1 and len(same) == 1:
        return same[0]
    if cell_id and ids_still_hold(document, change) and all(part.id != cell_id for part in same):
        return None
    # Among cells of equal text, the order of those around them tells which is which.
    near = successors(document, outline, position) if outline else document.parts[position - 1 : position]
    return near[0] if len(near) == 1 and near[0] in same else None
