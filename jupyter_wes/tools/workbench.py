"""What the tools that act share for one turn: the gate, the documents and the graph's check."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from jupyter_wes.agent import events
from jupyter_wes.agent.approvals import Gate
from jupyter_wes.agent.documents import Documents, after_all
from jupyter_wes.agent.hands import Hands, Run
from jupyter_wes.agent.model import Model
from jupyter_wes.agent.permissions import Permissions
from jupyter_wes.agent.protocols import Shown
from jupyter_wes.agent.work import Kind, Proposal
from jupyter_wes.checking.checker import Checker
from jupyter_wes.editing.changes import Change, ConflictError
from jupyter_wes.editing.proposing import NoMatchError
from jupyter_wes.errors import WesError
from jupyter_wes.providers.messages import ToolResult
from jupyter_wes.syntax.document import Document, Part, is_notebook, source_digest
from jupyter_wes.threads import off_loop
from jupyter_wes.tools.toolbox import PrivateFileError, Toolbox
from jupyter_wes.workspace.files import NEVER_ENTERED
from jupyter_wes.workspace.secrets import may_hold_secrets
from jupyter_wes.workspace.startup_files import lies_in, may_start_a_program

_OPEN = "It is open: accepting changes it there and saves it, with any unsaved text."
_MAYBE_OPEN = "Accepting changes the saved file. Reload the notebook from disk to see it."
_RUNS_LATER = "Other programs may obey a file like this, or run it, without asking."


class Workbench:
    def __init__(self, box: Toolbox, model: Model, hands: Hands, is_in_kernel: bool) -> None:
        self.box = box
        self.model = model
        self.hands = hands
        self.is_in_kernel = is_in_kernel  # The notebook's own.
        self.gate = Gate(model, hands, Permissions(box.workspace))
        self.documents = Documents(box.workspace, hands.desk)
        self.runs: dict[str, Run] = {}  # By id, the latest last.
        # The anchor that the model gave for its last insert, the position of its last new cell, and the reply.
        self.last_insert: tuple[tuple[str, int, int], int] | None = None
        self._checker = Checker(box.workspace)
        if box.notebook:
            box.seen[box.notebook.path] = box.notebook.document

    def notebook_path(self, given: str | None) -> str:
        """By default the notebook that the question came from, whichever tab is in front by now."""
        if given:
            return self.box.path_of(given)
        asked_in = self.box.notebook
        if asked_in is None or not is_notebook(asked_in.path):
            raise WesError("No notebook is known here. Give a path, or for a run, code.")
        path = self.box.path_of(self.hands.notebook() or asked_in.path)
        self.box.seen.setdefault(path, self.box.seen.get(asked_in.path, asked_in.document))
        return path

    def current_notebook(self, path: str) -> tuple[str, Document]:
        """Blocks. Unlike reading, it leaves the positions that the model knows as they are."""
        if self.hands.desk and not self.box.why_private(path) and (live := self.hands.desk.look(path)):
            return path, live
        return replace(self.box, seen={}).open(path)

    def meant_cell(self, path: str, document: Document, position: int) -> Part:
        """The cell that had this position when the model last saw the notebook. The user may have moved it since."""
        seen = self.box.seen.get(path, document)
        if (then := seen.part(position)) is None:
            raise WesError(f"{path} has no cell {position}: its cells are 1 to {len(seen.parts)}.")
        by_id = [part for part in document.parts if part.id and part.id == then.id]
        found = by_id if len(by_id) == 1 else [part for part in document.parts if part.text == then.text]
        if not found:
            raise ConflictError(f"Cell {position} of {path} has changed or gone since you saw it.")
        return min(found, key=lambda part: abs((part.cell or 0) - position))

    async def reading(self, tool: Callable[..., str | Shown], /, **arguments: Any) -> str | Shown:
        """Run a tool that reads, asking the user if it meets a private file."""
        read = partial(tool, self.box, **arguments)
        try:
            return await off_loop("tool", read)
        except PrivateFileError as private:
            await self._approve_reading(private.path, private.why)
            return await off_loop("tool", read)

    async def _approve_reading(self, path: str, why: str) -> None:
        note = f"It {why}. What is read would be sent to the model, and kept with this conversation."
        await self.gate.approve(Proposal("private", f"Read {path}", path, note))
        self.box.approved.add(path)

    async def change(self, path: str, title: str, propose: Callable[[Document | None], Sequence[Change]]) -> str:
        """Propose changes to one file, make them if that is approved, and return what the graph then finds."""
        self.gate.require_writing()
        why_private = self._why_private(path)
        if why_private and path not in self.box.approved and (self.box.workspace.root / path).exists():
            await self._approve_reading(path, why_private)  # Even a failed match tells what is in it.
        self._require_same_name(path)
        document, is_open = await off_loop("look", lambda: self.documents.current(path))
        try:
            changes = await off_loop("propose", lambda: tuple(map(self._without_keys, propose(document))))
        except (NoMatchError, ConflictError):  # They quote the nearest lines.
            if self.box.withholds(path) and path not in self.box.approved:
                raise WesError(f"That text is not in {path}, whose rows are shown only with approval.") from None
            raise
        is_asked_in = self.box.notebook is not None and path == self.box.notebook.path
        may_run_later = await off_loop("look", lambda: may_start_a_program(self.box.workspace, path))
        notes = [why_private and f"It {why_private}.", _RUNS_LATER * may_run_later]
        notes += [_OPEN if is_open else _MAYBE_OPEN * is_asked_in]
        kind: Kind = "private" if why_private else "edit"
        title = title.format(place=_place(changes), path=path)
        proposal = Proposal(kind, title, path, " ".join(filter(None, notes)), changes)
        await self.gate.approve(proposal, may_run_later=may_run_later)
        self._require_same_name(path)
        call_id = self.gate.call_id
        await off_loop("check", lambda: self._checker.before(path, document, self.box.unsaved))
        after = await self._make_to_the_end(call_id, changes)
        remark = self._note_as_seen(path, changes, after)
        findings = await off_loop("check", lambda: self._checker.after(path, after, self.box.unsaved))
        self.model.emit(events.Checked(call_id, findings.items))
        kernel = self.box.notebook.kernel if self.box.notebook else None
        stale = await off_loop("look", lambda: kernel.stale_modules([path])) if kernel else []
        reminder = f"The kernel still has the old {', '.join(stale)}: reload it before a run." if stale else ""
        return "\n".join(filter(None, [findings.text(), reminder, remark]))

    async def _make_to_the_end(self, call_id: str, changes: Sequence[Change]) -> Document | None:
        """Stop waits for it, or it would land in a later turn, unknown to the model."""

        def log(made: Sequence[Change]) -> None:
            kept = (replace(c, original=self.model.without_keys(c.original)) if c.cell else c for c in made)
            self.model.emit(events.Changing(call_id, tuple(kept)))

        making = asyncio.ensure_future(off_loop("edit", lambda: self.documents.change(changes, log)))
        try:
            return await asyncio.shield(making)
        except asyncio.CancelledError:
            with suppress(WesError):
                await making
                self.model.emit(events.ToolAnswered(ToolResult(call_id, "Done, just as the user stopped the turn.")))
            raise

    def _note_as_seen(self, path: str, changes: Sequence[Change], after: Document | None) -> str:
        """The model knows of its own changes, but not of cells that the user has added or moved meanwhile."""
        self.box.edited.add(path)
        earlier = self.box.seen.pop(path, None)
        if after is None:
            return ""
        self.box.seen[path] = after
        if earlier and is_notebook(path):
            with suppress(WesError):
                self.box.seen[path] = after_all(earlier, changes) or after
        is_same = source_digest(self.box.seen[path]) == source_digest(after)
        return "" if is_same else "The user has changed this notebook too. Your cell numbers hold until you read it."

    def _require_same_name(self, path: str) -> None:
        if self.box.notebook and path == self.box.notebook.path and (now := self.hands.notebook() or path) != path:
            raise WesError(f"Not done: the user has renamed {path} to {now}. Do it again with that path.")

    def _without_keys(self, change: Change) -> Change:
        """A change is shown and stored, and a model's key never is."""
        masked = self.model.without_keys
        if any(masked(text) != text for text in (change.old, change.new)):
            raise WesError(f"Those lines of {change.path} hold the user's API key, so they must change them by hand.")
        context = change.above + change.below
        return change if masked(context) == context else replace(change, above="", below="")

    def _why_private(self, path: str) -> str | None:
        """A new file in an ignored folder tells nothing. One among git's hooks or the packages could start code."""
        workspace = self.box.workspace
        file = workspace.root / path
        is_plain = not any(name.startswith(".") or name.lower() in NEVER_ENTERED for name in path.split("/"))
        if lies_in(file, home := workspace.home.resolve()) and not lies_in(workspace.root, home):
            return "is part of Wes's own state"
        is_installed = any((folder / "pyvenv.cfg").exists() for folder in file.parents)
        if is_plain and not (file.exists() or is_installed or may_hold_secrets(path)):
            return None
        return self.box.why_private(path)


def _place(changes: Sequence[Change]) -> str:
    return changes[0].path if changes[0].cell is None else f"cell {changes[0].cell} of {changes[0].path}"
