"""Whether a turn has changed the project by other means than an edit, so that asking again must not repeat it."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from jupyter_wes.conversation.events import YES, ProposalKind
from jupyter_wes.conversation.transcript import Turn
from jupyter_wes.workspace.files import NEVER_ENTERED
from jupyter_wes.workspace.root import Workspace

_MOST_ENTRIES = 50_000


def may_have_written(turn: Turn, workspace: Workspace) -> bool:
    """It errs towards yes. A library can write unseen by Python, so for code the files are asked."""
    allowed = {work.proposal.kind for work in turn.work.values() if work.verdict in YES}
    if ProposalKind.SHELL in allowed:
        return True
    if ProposalKind.RUN not in allowed:
        return False
    for number, path in enumerate(_entries(workspace.root)):
        with suppress(OSError):
            status = path.stat()
            if number >= _MOST_ENTRIES or max(status.st_mtime, status.st_ctime) >= turn.requests[0].at:
                return True
    return False


def _entries(root: Path) -> Iterator[Path]:
    """Ignored data too, and folders, whose time tells of a deletion. Notebooks are saved while they run."""
    for folder, folders, files in os.walk(root):
        folders[:] = [name for name in folders if name not in NEVER_ENTERED]
        yield Path(folder)
        yield from (Path(folder, name) for name in files if not name.endswith(".ipynb"))
