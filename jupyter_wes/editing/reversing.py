"""The change that takes another back, whatever has happened to the document since."""

from contextlib import suppress
from dataclasses import replace

from jupyter_wes.editing.applying import (
    aligned,
    by_id,
    cell_deletion,
    cell_digest,
    created_document,
    file_deletion,
    find_anchor,
    ids_still_hold,
    outline_of,
    placed,
    replacement,
    successors,
    with_lines,
)
from jupyter_wes.editing.changes import Change, ChangeAction, ConflictError, file_digest, text_digest
from jupyter_wes.editing.hunks import taken_back
from jupyter_wes.syntax.document import Document, Part


def reversal(document: Document | None, change: Change) -> Change | None:
    """None if the change is not in the document. A `ConflictError` if what it wrote was edited since."""
    if document is None:
        undo = _of_missing_file(change)
    elif change.action == ChangeAction.REPLACE:
        undo = _of_replacement(document, change)
    elif change.cell is None:
        undo = _of_whole_file(document, change)
    elif change.action == ChangeAction.CREATE:
        undo = _of_new_cell(document, change, change.cell)
    else:
        undo = _of_deleted_cell(document, change, change.cell)
    if undo is None:
        return None
    # What a reversal carries describes its new text, which is of no use for taking it back in turn.
    has_original = change.action == ChangeAction.DELETE or (
        change.action == ChangeAction.REPLACE and not change.is_reversal
    )
    original = change.original if has_original else ""
    undo = replace(undo, spacing=change.spacing, mode=change.mode, new_folders=change.new_folders)
    return replace(undo, original=original, is_reversal=True)


def _of_missing_file(change: Change) -> Change | None:
    if change.action == ChangeAction.CREATE:
        return None
    if change.action == ChangeAction.DELETE and change.cell is None:
        return Change(change.path, ChangeAction.CREATE, new=change.old)
    raise ConflictError(f"{change.path} no longer exists.")


def _of_whole_file(document: Document, change: Change) -> Change | None:
    digest = file_digest(change.path, document)
    if change.action == ChangeAction.DELETE:
        if digest != change.digest:
            raise ConflictError(f"{change.path} exists again, with other text.")
        return None
    if digest != file_digest(change.path, created_document(change.path, change.new)):
        raise ConflictError(f"{change.path} has been edited since it was created.")
    return file_deletion(change.path, document)


def _of_replacement(document: Document, change: Change) -> Change | None:
    part = document.parts[0] if change.cell is None else _edited_cell(document, change, change.cell)
    if part is None or text_digest(part.text) == change.digest:
        return None
    text = _exactly_back(change, part) if _is_as_left(change, part) else taken_back(change, part.text)
    return None if text == part.text else replacement(change.path, document, part, text)


def _exactly_back(change: Change, part: Part) -> str:
    return with_lines(part.text, change.line, change.new, change.old)


def _is_as_left(change: Change, part: Part) -> bool:
    text = _exactly_back(change, part)
    return text != part.text and text_digest(text) == change.digest


def _edited_cell(document: Document, change: Change, position: int) -> Part | None:
    if part := by_id(document, change.cell_id):
        return part
    outline = change.outline.split()
    if _is_still_there(document, change):
        return None
    same = [part for part in document.parts if _is_as_left(change, part)]
    after = [*outline[: position - 1], "", *outline[position:]]
    if part := _newcomer(document, same, outline, after):
        return part
    fitting = []
    for part in successors(document, outline, position):
        with suppress(ConflictError):
            fitting.append((taken_back(change, part.text) != part.text, part))
    made = [part for is_made, part in fitting if is_made]
    if len(made) > 1 or not fitting:
        raise ConflictError(f"{change.place}: the lines that were changed have been edited since, or are gone.")
    return made[0] if made else None


def _is_still_there(document: Document, change: Change) -> bool:
    """Whether as many cells have the text from before the change as had it then."""
    then = sum(change.digest.startswith(cell) for cell in change.outline.split())
    return sum(change.digest.startswith(cell) for cell in outline_of(document)) >= max(then, 1)


def _newcomer(document: Document, same: list[Part], before: list[str], after: list[str]) -> Part | None:
    """Which of the cells of equal text a change has made, if any. Its place in the outline `after` is left empty."""
    if not same:
        return None
    own = cell_digest(same[0].text)
    if len(same) <= before.count(own):
        return None
    if len(same) == 1:
        return same[0]
    near = successors(document, [other or own for other in after], after.index("") + 1)
    return next((part for part in near if part in same), None)


def _of_new_cell(document: Document, change: Change, position: int) -> Change | None:
    outline = change.outline.split()
    after = [*outline[: position - 1], "", *outline[position - 1 :]]
    same = [part for part in document.parts if part.text == change.new]
    part = by_id(document, change.cell_id) or _newcomer(document, same, outline, after)
    if part and part.text == change.new:
        return cell_deletion(change.path, document, part)
    run = aligned(document, after, position)
    is_place_taken = run.new_end - run.new_start >= run.old_end - run.old_start and len(document.parts) > len(outline)
    if part or (is_place_taken and not ids_still_hold(document, change)):
        raise ConflictError(f"{change.place} has been edited since it was inserted.")
    return None


def _of_deleted_cell(document: Document, change: Change, position: int) -> Change | None:
    outline = change.outline.split()
    if by_id(document, change.cell_id) or _is_still_there(document, change):
        return None
    rest = outline[: position - 1] + outline[position:]
    after = find_anchor(document, replace(change, outline=" ".join(rest)))
    if after is None:
        after = min(aligned(document, rest, position - 1).new_end, len(document.parts))
    undo = Change(change.path, ChangeAction.CREATE, new=change.old, cell_id=change.cell_id, kind=change.kind)
    return placed(undo, document, after + 1)
