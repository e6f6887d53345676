"""Takes back all that one turn changed, in cells and in files, wherever those are by now."""

from contextlib import suppress
from dataclasses import replace

from jupyter_wes.base.errors import WesError
from jupyter_wes.conversation.events import Undone
from jupyter_wes.conversation.transcript import Transcript, Turn
from jupyter_wes.editing.applying import by_id
from jupyter_wes.editing.changes import Change, ChangeAction, ConflictError, packed
from jupyter_wes.editing.documents import Conflict, Documents
from jupyter_wes.editing.moved_files import MovedFiles
from jupyter_wes.editing.notebook_bytes import NotebookText
from jupyter_wes.syntax.document import read_bytes, read_document
from jupyter_wes.workspace.root import Workspace

_REASONS_SHOWN = 3


def undo(transcript: Transcript, documents: Documents, number: int | None, *, rest: bool = False) -> Undone:
    """Without a number, the last turn whose changes stand.

    A conflict anywhere leaves every file as it is, unless the user has asked for the `rest`.
    """
    standing = [n for n, turn in enumerate(transcript.turns, 1) if turn.changes and not turn.is_undone]
    in_part = [n for n, turn in enumerate(transcript.turns, 1) if turn.undone and not turn.undone.is_whole]
    if not (number in standing + in_part if number else standing):
        subject = f"Turn {number}" if number else "This conversation"
        raise WesError(f"{subject} has no edits to undo.")
    number = number or standing[-1]
    turn = transcript.turns[number - 1]
    places, unclear = _places(documents.workspace, turn)
    followed = (_at(places[change.path], change) for change in turn.changes if change.path in places)
    changes = [_with_old_results(documents.workspace, turn, change) for change in followed]
    reversals, conflicts = documents.reversals(changes)
    conflicts = unclear + conflicts
    if conflicts and not rest:
        raise _refusal(conflicts, number, has_later_turns=number < max(standing, default=0))
    left = tuple(dict.fromkeys(conflict.path for conflict in conflicts))
    lost = tuple(path for path in _missing(documents.workspace, changes) if path not in left)
    try:
        paths = tuple(documents.change(reversals))
    except WesError as error:
        raise WesError(f"The undo failed. {error} Undo again once that is mended.") from error
    for path, place in places.items():
        if place != path and path not in places.values():
            documents.take_back_in_editor([change for change in turn.changes if change.path == path])
    return Undone(number, paths, _had_runs(turn), left, lost)


def _places(workspace: Workspace, turn: Turn) -> tuple[dict[str, str], list[Conflict]]:
    """Today's name of each file whose changes are yet to be taken back."""
    moved = MovedFiles(workspace, turn.changes, turn.requests[0].at if turn.requests else 0)
    places = {}
    unclear = []
    for path in turn.changed_paths:
        try:
            places[path] = moved.place(path)
        except ConflictError as error:
            unclear.append(Conflict(path, str(error)))
    if turn.undone:
        remaining = {*turn.undone.left, *turn.undone.lost}
        places = {path: place for path, place in places.items() if remaining & {path, place}}
        unclear = [conflict for conflict in unclear if conflict.path in remaining]
    return places, unclear


def _at(path: str, change: Change) -> Change:
    """The folders around a moved file are the user's."""
    return change if path == change.path else replace(change, path=path, new_folders=0)


def _with_old_results(workspace: Workspace, turn: Turn, change: Change) -> Change:
    """Up to 0.2.0, an edited cell kept its outputs. They are the old code's for sure until the notebook is saved."""
    is_old = change.cell and change.action == ChangeAction.REPLACE and not change.fingerprint
    if not is_old or not turn.requests or _had_runs(turn):
        return change
    file = workspace.locate(change.path)
    with suppress(WesError, OSError, LookupError):
        if file.stat().st_mtime <= turn.requests[-1].at:
            document = read_document(file)
            has_shifted = any(other.action != ChangeAction.REPLACE for other in turn.changes)
            part = by_id(document, change.cell_id) or (None if has_shifted else document.part(change.cell))
            if part and part.cell:
                cell = NotebookText(read_bytes(file)).cells[part.cell - 1]
                return replace(change, results=packed(cell.encode(errors="surrogatepass")))
    return change


def _had_runs(turn: Turn) -> bool:
    return any(work.run_state for work in turn.work.values())


def _missing(workspace: Workspace, changes: list[Change]) -> list[str]:
    """Files that the turn left behind, and that have been deleted or taken out of the project."""
    last = {change.path: change for change in changes}
    return [path for path, change in last.items() if not change.deletes_file and not workspace.locate(path).exists()]


def _refusal(conflicts: list[Conflict], number: int, has_later_turns: bool) -> ConflictError:
    reasons = list(dict.fromkeys(conflict.reason for conflict in conflicts))
    if len(reasons) > _REASONS_SHOWN:
        reasons[_REASONS_SHOWN:] = [f"There are {len(reasons)} such places in all."]
    later = " If a later turn did that, undo it first." if has_later_turns else ""
    return ConflictError(
        f"Nothing was undone. {' '.join(reasons)}{later} Mend that and undo again. "
        f"Or leave it and take back the rest: type `/undo {number} rest`, or in a terminal `wes undo --rest`."
    )
