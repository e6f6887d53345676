"""Takes back all that one turn changed, in cells and in files."""

from jupyter_wes.base.errors import WesError
from jupyter_wes.conversation.events import Undone
from jupyter_wes.conversation.transcript import Transcript
from jupyter_wes.editing.applying import applied
from jupyter_wes.editing.changes import Change, ConflictError
from jupyter_wes.editing.documents import Documents
from jupyter_wes.editing.reversing import reversal


def undo(transcript: Transcript, documents: Documents, number: int | None) -> Undone:
    """Without a number, the last turn whose changes stand. A conflict anywhere leaves every file as it is."""
    standing = [n for n, turn in enumerate(transcript.turns, 1) if turn.changes and not turn.is_undone]
    if not standing or (number and number not in standing):
        subject = f"Turn {number}" if number else "This conversation"
        raise WesError(f"{subject} has no edits to undo.")
    number = number or standing[-1]
    turn = transcript.turns[number - 1]
    try:
        plans = [_reversals(documents, [c for c in turn.changes if c.path == path]) for path in turn.changed_paths]
    except ConflictError as error:
        advice = "Undo the later turns first, or take" if number < standing[-1] else "Take"
        raise ConflictError(f"Nothing was undone. {error} {advice} that edit back by hand and try again.") from error
    for changes in filter(None, reversed(plans)):
        try:
            documents.change(changes)
        except WesError as error:
            raise WesError(f"The undo stopped at {changes[0].path}. {error} Undo again to do the rest.") from error
    return Undone(
        number,
        tuple(changes[0].path for changes in plans if changes),
        any(work.run_state for work in turn.work.values()),
    )


def _reversals(documents: Documents, changes: list[Change]) -> list[Change]:
    document, _ = documents.current(changes[0].path)
    found = []
    for change in reversed(changes):
        if back := reversal(document, change):
            document = applied(document, back)
            found.append(back)
    return found
