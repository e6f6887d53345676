"""Takes back all that one turn changed, in cells and in files."""

from jupyter_wes.base.errors import WesError
from jupyter_wes.conversation.events import Undone
from jupyter_wes.conversation.transcript import Transcript
from jupyter_wes.editing.changes import ConflictError
from jupyter_wes.editing.documents import Documents


def undo(transcript: Transcript, documents: Documents, number: int | None) -> Undone:
    """Without a number, the last turn whose changes stand. A conflict anywhere leaves every file as it is."""
    standing = [n for n, turn in enumerate(transcript.turns, 1) if turn.changes and not turn.is_undone]
    if not standing or (number and number not in standing):
        subject = f"Turn {number}" if number else "This conversation"
        raise WesError(f"{subject} has no edits to undo.")
    number = number or standing[-1]
    turn = transcript.turns[number - 1]
    try:
        reversals = documents.reversals(turn.changes)
    except ConflictError as error:
        advice = "Undo the later turns first, or take" if number < standing[-1] else "Take"
        raise ConflictError(f"Nothing was undone. {error} {advice} that edit back by hand and try again.") from error
    try:
        paths = tuple(documents.change(reversals))
    except WesError as error:
        raise WesError(f"The undo failed. {error} Undo again once that is mended.") from error
    return Undone(number, paths, any(work.run_state for work in turn.work.values()))
