"""The change that takes another back, whatever has happened to the document since."""

from collections import Counter
from contextlib import suppress
from dataclasses import replace
from functools import partial

from jupyter_wes.editing.applying import (
    aligned,
    by_id,
    cell_deletion,
    cell_digest,
    cell_move,
    created_document,
    file_deletion,
    find_anchor,
    find_in_outline,
    ids_still_hold,
    outline_of,
    placed,
    replacement,
    retyping,
    successors,
    with_lines,
)
from jupyter_wes.editing.changes import Change, ChangeAction, ConflictError, file_digest, text_digest
from jupyter_wes.editing.formatting import is_same_code
from jupyter_wes.editing.hunks import shares_lines, taken_back
from jupyter_wes.editing.results import kept_source, shows_attachments
from jupyter_wes.editing.tracing import resembles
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
    elif change.action == ChangeAction.MOVE:
        undo = _of_move(document, change, change.cell)
    elif change.action == ChangeAction.RETYPE:
        undo = _of_retyping(document, change, change.cell)
    else:
        undo = _of_deleted_cell(document, change, change.cell)
    if undo is None:
        return None
    # What a reversal carries describes its new text, which is of no use for taking it back in turn.
    has_original = change.action == ChangeAction.DELETE or (
        change.action == ChangeAction.REPLACE and not change.is_reversal
    )
    original = change.original if has_original else undo.original
    undo = replace(undo, spacing=change.spacing, mode=change.mode, new_folders=change.new_folders)
    return replace(undo, original=original, was_trusted=change.was_trusted, is_reversal=True)


def _of_missing_file(change: Change) -> Change | None:
    if change.creates_file:
        return None
    if change.deletes_file:
        return Change(change.path, ChangeAction.CREATE, new=change.old)
    raise ConflictError(f"{change.path} is no longer in the project.")


def _of_whole_file(document: Document, change: Change) -> Change | None:
    if change.action == ChangeAction.DELETE:
        if file_digest(change.path, document) != change.digest:
            raise ConflictError(f"{change.path} exists again, with other text.")
        return None
    made = created_document(change.path, change.new).parts
    if len(made) != len(document.parts) or not all(map(partial(_is_as_made, change), made, document.parts)):
        raise ConflictError(f"{change.path} has been edited since it was created.")
    return file_deletion(change.path, document)


def _is_as_made(change: Change, made: Part, part: Part) -> bool:
    return made.kind == part.kind and is_same_code(replace(change, kind=made.kind), made.text, part.text)


def _of_replacement(document: Document, change: Change) -> Change | None:
    part = document.parts[0] if change.cell is None else _edited_cell(document, change, change.cell)
    if part is None:
        return None
    if text_digest(part.text) == change.digest:
        text = part.text
    else:
        text = _exactly_back(change, part) if _is_as_left(change, part) else taken_back(change, part.text)
    if text == part.text:
        newcomers = _newcomers(document, change.outline.split()) if change.cell else []
        if _may_hold(change, [other for other in newcomers if not resembles(part.lines, other.lines)]):
            raise _unclear(change)
        return None
    undo = replacement(change.path, document, part, text, does_the_same=change.keeps_results)
    if change.results and (text_digest(text) == change.digest or is_same_code(change, text, kept_source(change))):
        return replace(undo, results=change.results)
    return undo


def _exactly_back(change: Change, part: Part) -> str:
    return with_lines(part.text, change.line, change.new, change.old)


def _is_as_left(change: Change, part: Part) -> bool:
    text = _exactly_back(change, part)
    return text != part.text and text_digest(text) == change.digest


def _edited_cell(document: Document, change: Change, position: int) -> Part | None:
    if part := by_id(document, change.cell_id):
        return part
    if _is_known_by_id(document, change):
        raise ConflictError(f"{change.place} has been deleted since.")
    outline = change.outline.split()
    others = outline[: position - 1] + outline[position:]
    same = [part for part in document.parts if _is_as_left(change, part)]
    if part := _newcomer(document, change, same, others):
        return part
    newcomers = _newcomers(document, others)
    made = []
    unmade = [part for part in newcomers if text_digest(part.text) == change.digest]
    run = aligned(document, outline, position)
    near = document.parts[run.new_start : run.new_end]
    if run.old_end - run.old_start > 1:  # Its neighbours have changed too, and are told apart only by their order.
        near = near[position - 1 - run.old_start :][:1] if len(near) == run.old_end - run.old_start else ()
    for part in (part for part in near if part in newcomers):
        with suppress(ConflictError):
            if taken_back(change, part.text) != part.text:
                made.append(part)
            elif len(near) == 1:
                unmade.append(part)
    if len(made) == 1 and _is_in_place(document, made[0], others, position):
        return made[0]
    has_rival = any(shares_lines(change, part.text) for part in newcomers if part not in made)
    if len(made) == 1 and not has_rival and not _has_look_alike(made[0], newcomers):
        return made[0]
    if made or not unmade or _may_hold(change, [part for part in newcomers if part not in unmade]):
        raise _unclear(change)
    return None


def _is_known_by_id(document: Document, change: Change) -> bool:
    """Whether a cell with another id is another cell. JupyterLab gives a new one to text that is cut and pasted."""
    return bool(change.cell_id) and change.kind == "code" and ids_still_hold(document, change)


def _is_still_there(document: Document, change: Change) -> bool:
    """Whether as many cells have the text from before the change as had it then."""
    then = sum(change.digest.startswith(cell) for cell in change.outline.split())
    return sum(change.digest.startswith(cell) for cell in outline_of(document)) >= max(then, 1)


def _newcomer(document: Document, change: Change, same: list[Part], others: list[str]) -> Part | None:
    """Which of the cells of equal text the change has made, if any. `others` is the outline without that cell."""
    own = cell_digest(same[0].text) if same else ""
    if len(same) <= others.count(own):
        return None
    index = (change.cell or 1) - 1
    if _is_in_place(document, same[0], others, index + 1):
        return same[0]
    near = same if len(same) == 1 else successors(document, [*others[:index], own, *others[index:]], index + 1)
    found = [part for part in near if part in same]
    strangers = [part for part in _newcomers(document, others) if part not in same]
    if len(found) != 1 or len(same) > others.count(own) + 1 or _has_look_alike(found[0], strangers):
        raise _unclear(change)
    return found[0]


def _is_in_place(document: Document, part: Part, others: list[str], position: int) -> bool:
    """Whether it stands right between the two cells that were around `position`, and has no exact twin."""
    then, today = ["top", *others, "end"], ["top", *outline_of(document), "end"]
    neighbours = then[position - 1 : position + 1]
    here = part.cell or 1
    are_unique = all(then.count(each) == today.count(each) == 1 for each in neighbours)
    return are_unique and today.count(today[here]) == 1 and neighbours == [today[here - 1], today[here + 1]]


def _newcomers(document: Document, others: list[str]) -> list[Part]:
    """The cells whose text is more frequent than in the outline `others`."""
    today = outline_of(document)
    more = Counter(today) - Counter(others)
    return [part for part, digest in zip(document.parts, today, strict=True) if digest in more]


def _has_look_alike(part: Part, newcomers: list[Part]) -> bool:
    """Without ids, either could be the copy."""
    others = (other.lines for other in newcomers if other != part)
    return any(resembles(part.lines, lines) or resembles(lines, part.lines) for lines in others)


def _may_hold(change: Change, cells: list[Part]) -> bool:
    """Whether the lines that the change wrote may have got into one of these cells, as by a split or a merge."""
    return any(resembles(change.new.split("\n"), part.lines) for part in cells)


def _unclear(change: Change) -> ConflictError:
    return ConflictError(f"{change.place} has been edited or deleted since, or cannot be told from a copy.")


def _of_new_cell(document: Document, change: Change, position: int) -> Change | None:
    outline = change.outline.split()
    part = by_id(document, change.cell_id)
    if part is None:
        same = [part for part in document.parts if part.text == change.new]
        if not same and len(document.parts) > len(outline):
            same = [part for part in _newcomers(document, outline) if is_same_code(change, part.text, change.new)]
        part = _newcomer(document, change, same, outline)
        if part and part.id and _is_known_by_id(document, change):
            raise _unclear(change)
    if part and is_same_code(change, part.text, change.new):
        return cell_deletion(change.path, document, part)
    run = aligned(document, [*outline[: position - 1], "", *outline[position - 1 :]], position)
    is_place_taken = run.new_end - run.new_start >= run.old_end - run.old_start and len(document.parts) > len(outline)
    if part or (is_place_taken and not ids_still_hold(document, change)):
        raise ConflictError(f"{change.place} has been edited since it was inserted.")
    if _may_hold(change, _newcomers(document, outline)):
        raise _unclear(change)
    return None


def _of_move(document: Document, change: Change, position: int) -> Change | None:
    """The cell goes back below the nearest one that was above it and is still there."""
    before = change.outline.split()
    order = list(range(1, len(before) + 1))
    order.insert(change.destination - 1, order.pop(position - 1))
    after = [before[each - 1] for each in order]
    if not by_id(document, change.cell_id) and outline_of(document) == before != after:
        return None
    made = replace(change, outline=" ".join(after))
    now = find_in_outline(document, made, change.destination, change.cell_id)
    if now is None:
        if _is_known_by_id(document, change):
            return None  # The user has deleted it.
        raise _unclear(change)
    ids = {position - 1: change.after_id}
    above = (find_in_outline(document, made, order.index(n) + 1, ids.get(n)) for n in range(position - 1, 0, -1))
    target = next((found for found in above if found and found != now), 0)
    return None if now == target + 1 else cell_move(change.path, document, now, target)


def _of_retyping(document: Document, change: Change, position: int) -> Change | None:
    part = document.part(find_in_outline(document, change, position, change.cell_id) or 0)
    if part is None:
        raise _unclear(change)
    if part.kind != change.kind:
        return None
    if change.old_kind == "code" and shows_attachments(part):
        raise ConflictError(f"{change.place} has been given an image since, which a code cell cannot hold.")
    undo = retyping(change.path, document, part, change.old_kind)
    is_same = text_digest(part.text) == change.digest
    return replace(undo, original=change.original) if is_same or change.old_kind != "code" else undo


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
