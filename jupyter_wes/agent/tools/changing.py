"""Carries a `ChangeSet` from its proposal to its check. Every tool that changes files comes through here.

A tool that has its changes ready calls `make_changes`. Those that `draft` return `Edit`s instead, and `make_edits`
makes one set of all that follow each other in a reply.
"""

import asyncio
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from jupyter_wes.agent.tools.cell_runs import WAIT_SECONDS, is_runnable, require_runnable_code, run_cells
from jupyter_wes.agent.tools.context import Edit, FileAccess, ToolContext
from jupyter_wes.agent.tools.freshness import with_reload_note
from jupyter_wes.agent.tools.refreshing import needs_reruns, refresh
from jupyter_wes.base.errors import WesError
from jupyter_wes.base.text import first_few, plural
from jupyter_wes.base.threads import off_loop
from jupyter_wes.conversation import events
from jupyter_wes.conversation.events import Proposal, ProposalKind, Verdict, Work
from jupyter_wes.editing.applying import applied, find_again
from jupyter_wes.editing.change_sets import ChangeSet
from jupyter_wes.editing.changes import Change, ChangeAction, ConflictError, text_digest
from jupyter_wes.editing.diffs import as_shown
from jupyter_wes.editing.disk import has_other_names
from jupyter_wes.editing.documents import Documents
from jupyter_wes.editing.mirroring import mirror
from jupyter_wes.editing.numbering import Numbering
from jupyter_wes.editing.proposing import MismatchError
from jupyter_wes.graph.queries import open_graph
from jupyter_wes.llm.messages import ToolCall
from jupyter_wes.memory.environment import known_test_commands
from jupyter_wes.memory.store import Memories
from jupyter_wes.privacy.files import may_hold_secrets
from jupyter_wes.syntax.document import Document, Part, is_notebook, source_digest
from jupyter_wes.workspace.files import NEVER_ENTERED, lies_in, may_start_a_program

_OPEN = "is open: accepting changes it there and saves it, with any unsaved text."
_MAYBE_OPEN = "Accepting changes the saved file. Reload the notebook from disk to see it."
_RUNS_LATER = "Other programs may obey a file like {}, or run it, without asking."
_VERBS = {
    ChangeAction.REPLACE: "Edit",
    ChangeAction.CREATE: "Create",
    ChangeAction.DELETE: "Delete",
    ChangeAction.MOVE: "Move",
    ChangeAction.RETYPE: "Change the type of",
}
_QUOTED_CHARACTERS = 60


class UnfitEditsError(WesError):
    """Nothing was proposed. `faults` says what is wrong with each edit that does not fit."""

    def __init__(self, faults: dict[Edit, WesError]) -> None:
        super().__init__(" ".join(map(str, faults.values())))
        self.faults = faults


async def make_changes(
    context: ToolContext, call: ToolCall, changes: Sequence[Change], title: str = "", unsure: Sequence[str] = ()
) -> str:
    """Propose the changes as one, write what the user approves, and check it.

    Returns what the model is to hear: the parts that the user dropped, and what the check found. Raises `WesError` if
    nothing was written. Build each change from `Documents.current`, or from the text that the earlier ones leave.
    `unsure` are places that the changes leave for a decision. The caller quotes their code, so the check does not.
    """
    await _admit(context, call, (change.path for change in changes))
    change_set = await off_loop("propose", lambda: ChangeSet(_documents(context), changes))
    report = await _carry_out(context, call, change_set, title, unsure=unsure)
    return await _with_runs(context, call, change_set, report)


async def make_edits(
    context: ToolContext, calls: Sequence[ToolCall], edits: Sequence[Edit], *, only_try: bool = False
) -> str:
    """Like `make_changes`, for the edits of several calls. The last call bears the proposal.

    Raises `UnfitEditsError` if any does not fit, or with `only_try` even if all do.
    """
    await _admit(context, calls[-1], (edit.path for edit in edits))
    draft = _Draft(context)
    for edit in edits:
        await off_loop("propose", partial(draft.add, edit))
    if draft.faults or only_try:
        raise UnfitEditsError(draft.faults)
    to_run = draft.cells_to_run()
    for part in to_run:
        require_runnable_code(part.text)
    title = edits[0].title if len(edits) == 1 else ""
    report = await _carry_out(context, calls[-1], draft.change_set, title, calls[:-1], len(to_run), draft.runs_in)
    if context.work_of(calls[-1]).dropped:
        return report
    report = " ".join(["Done.", *draft.remarks, report]).strip()
    return await _with_runs(context, calls[-1], draft.change_set, report, to_run, draft.runs_in)


async def _with_runs(
    context: ToolContext, call: ToolCall, change_set: ChangeSet, report: str, parts: Sequence[Part] = (), path: str = ""
) -> str:
    """Runs `parts`, which the model asked for, or the cells that the user chose to run as they accepted them."""
    work = context.work_of(call)
    if work.verdict == Verdict.AND_RUN and work.proposal.can_run and not work.dropped:
        path = context.files.notebook_path(None)
        parts = context.run_by_user = tuple(_runnable_cells(context, change_set))
        report += f"\nThe user also ran {'the cell' if len(parts) == 1 else 'the code cells'} that this wrote."
    if not (parts and (after := change_set.after[path])):
        return report
    known = context.files.numbering(path, after).known
    found = [(find_again(after, part.cell or 0, known), part.text) for part in parts]
    cells = {part.cell or 0: text for part, text in found if part}
    try:
        if len(cells) < len(parts):
            raise WesError("the user has changed this notebook too. Read it.")
        written = [part for part, _ in found if part]
        if context.files.is_asked_in(path) and await off_loop("look", partial(needs_reruns, context, written)):
            return f"{report}\n{await refresh(context, call, written, WAIT_SECONDS, is_further=True)}"
        return f"{report}\n{await run_cells(context, call, cells, path=path)}"
    except WesError as error:
        context.run_by_user = ()
        raise WesError(f"{report}\nThe edits stand, but the run failed: {error}") from error


def _runnable_cells(context: ToolContext, change_set: ChangeSet) -> list[Part]:
    """Those of the user's notebook that the set writes."""
    paths = filter(context.files.is_asked_in, change_set.after) if context.host.runner else ()
    return [part for path in paths for part in change_set.written_cells(path) if is_runnable(part)]


class _Draft:
    """The set as it grows. An edit that does not fit is left out, so that one reply hears of all such."""

    def __init__(self, context: ToolContext) -> None:
        self.change_set = ChangeSet(_documents(context))
        self.faults: dict[Edit, WesError] = {}
        self.remarks: list[str] = []
        self._context = context
        self._numberings: dict[str, Numbering] = {}
        self.runs_in = ""  # The notebook whose new cells are to be run.
        self._to_run: set[str] = set()  # Their ids.

    def add(self, edit: Edit) -> None:
        files = self._context.files
        try:
            self._add(edit)
        except WesError as error:
            quotes_lines = isinstance(error, MismatchError | ConflictError)
            if quotes_lines and files.withholds(edit.path) and edit.path not in files.approved:
                error = WesError(f"That does not fit {edit.path}, whose rows are shown only with approval.")
            self.faults[edit] = error

    def _add(self, edit: Edit) -> None:
        path = edit.path
        _require_same_name(self._context, path)
        document = self.change_set.document(path)
        of_reply = self._context.files.numbering(path, document)
        if edit.counted_in and not edit.counted_in.agrees_with(of_reply):
            raise WesError(f"It names a cell of {path}, whose cells have changed since. Send it again.")
        if edit.runs and self.runs_in not in ("", path):
            raise WesError("One change can run the new cells of one notebook only. Leave run out.")
        numbering = self._numberings.get(path, of_reply)
        changes, remark = edit.propose(document, numbering)
        for change in changes:
            document = self.change_set.document(path)
            numbering = self._numberings[path] = numbering.after(document, self.change_set.add(change))
            if edit.runs and change.cell_id:
                self.runs_in = path
                self._to_run.add(change.cell_id)
        self.remarks += filter(None, [remark])

    def cells_to_run(self) -> list[Part]:
        cells = self.change_set.written_cells(self.runs_in)
        return [part for part in cells if part.id in self._to_run and part.kind == "code" and part.text.strip()]


def _documents(context: ToolContext) -> Documents:
    return Documents(context.workspace, context.host.editor)


async def _carry_out(
    context: ToolContext,
    call: ToolCall,
    change_set: ChangeSet,
    title: str,
    others: Sequence[ToolCall] = (),
    runs: int = 0,
    runs_in: str = "",
    unsure: Sequence[str] = (),
) -> str:
    files = context.files
    if not change_set.changes:
        raise WesError("Nothing would change.")
    of_copies = await off_loop("propose", partial(_keep_copies_in_step, context, change_set))
    proposal, run_later = await off_loop("look", lambda: _proposal(context, change_set, title, runs, runs_in))
    if proposal.can_run or context.files.is_asked_in(runs_in):
        proposal = await off_loop("look", partial(with_reload_note, context, proposal))
    if unsure:
        note = f"Unsure, so left unchanged: {first_few(unsure)}. {proposal.note}"
        proposal = replace(proposal, note=note.strip())
    await context.approvals.approve(call, proposal, run_later=run_later, others=others)
    work = context.work_of(call)
    if work.dropped:
        change_set = await off_loop("propose", partial(change_set.without, work.dropped))
    for path in change_set.after:
        _require_same_name(context, path)
    linked = [path for path in change_set.after if has_other_names(context.workspace.root / path)]

    after = await _write_to_the_end(context, call, change_set)
    remarks = [f"{path} was a hard link: its other names may keep the old text." for path in linked]
    remarks += [] if work.dropped else of_copies
    for path, document in after.items():
        remarks.append(await off_loop("look", partial(_note_as_seen, files, change_set, path, document)))
    check = context.checker.check
    findings = await off_loop("check", lambda: check(change_set.before, after, files.unsaved, context.host.imported))
    context.conversation.emit(events.Checked(call.id, findings.items, findings.gaps))
    findings = replace(findings, earlier=findings.earlier | {f for f in findings.items if f.place in unsure})
    checked = await off_loop("memory", lambda: findings.text(_test_commands(context)))
    return "\n".join(filter(None, [_dropped(work), checked, *remarks]))


def _keep_copies_in_step(context: ToolContext, change_set: ChangeSet) -> list[str]:
    with suppress(WesError), open_graph(context.workspace) as graph:
        return mirror(change_set, graph.pairs)
    return []


def _test_commands(context: ToolContext) -> list[str]:
    with suppress(WesError):  # The change is made, whatever is wrong with the memory.
        return known_test_commands(Memories(context.workspace))
    return []


# Before the user is asked


async def _admit(context: ToolContext, call: ToolCall, paths: Iterable[str]) -> None:
    """Even a failed match tells what is in a private file."""
    context.approvals.require_writing()
    for path in dict.fromkeys(paths):
        why = await off_loop("look", partial(_why_private, context, path))
        if why and path not in context.files.approved and (context.workspace.root / path).exists():
            await context.approve_reading(call, path, why)


def _proposal(
    context: ToolContext, change_set: ChangeSet, title: str, runs: int, runs_in: str
) -> tuple[Proposal, list[str]]:
    """With the files that may run later. The set is as strict as its strictest file."""
    changes = change_set.changes
    paths = list(change_set.after)
    private = {path: why for path in paths if (why := _why_private(context, path))}
    run_later = [path for path in paths if may_start_a_program(context.workspace, path)]
    notes = []
    for path in paths:
        name = path if len(paths) > 1 else "It"
        if path in private:
            notes.append(f"{name} {private[path]}.")
        if path in run_later:
            notes.append(_RUNS_LATER.format(path if len(paths) > 1 else "this"))
        if change_set.is_open(path):
            notes.append(f"{name} {_OPEN}")
        elif context.files.is_asked_in(path):
            notes.append(_MAYBE_OPEN)
    if any(_clears_output(change_set, change) for change in changes):
        notes.append("An edited cell’s output is cleared, and Undo brings it back.")
    title = title or _title(changes)
    kind = ProposalKind.EDIT
    subject = paths[0]
    if runs:
        kind = ProposalKind.RUN
        subject = runs_in
        title += f", and run {'the new cell' if runs == 1 else f'{runs} new cells'}"
        if not context.files.is_asked_in(runs_in):
            notes.append(f"{runs_in} is opened, and runs in a kernel of its own.")
        if max(change_set.parts) > 1:
            notes.append("If you drop a part, nothing is run.")
    shown = tuple(as_shown(replace(change, fingerprint="")) for change in changes)
    kind = ProposalKind.PRIVATE if private else kind
    can_run = kind == ProposalKind.EDIT and bool(_runnable_cells(context, change_set))
    return Proposal(kind, title, subject, " ".join(notes), shown, parts=change_set.parts, can_run=can_run), run_later


def _clears_output(change_set: ChangeSet, change: Change) -> bool:
    before = change_set.before[change.path]
    rewrites = change.action in (ChangeAction.REPLACE, ChangeAction.RETYPE)
    cells = before.parts if before and rewrites and not change.keeps_results else ()
    return any(part.output and text_digest(part.text) == change.digest for part in cells)


def _title(changes: Sequence[Change]) -> str:
    first = changes[0]
    if (count := len({change.path for change in changes})) > 1:
        return f"Change {count} files"
    actions = {change.action for change in changes}
    cells = [change.cell for change in changes if change.cell]
    if actions == {ChangeAction.CREATE} and cells:
        return f"Add {'a cell' if len(cells) == 1 else plural(len(cells), 'cell')} to {first.path}"
    if len(changes) == 1 or (actions == {ChangeAction.REPLACE} and len(set(cells)) <= 1):
        return f"{_VERBS[first.action]} {_place(first)}"
    return f"Edit {first.path}"


def _place(change: Change) -> str:
    return change.path if change.cell is None else f"cell {change.cell} of {change.path}"


def _why_private(context: ToolContext, path: str) -> str | None:
    """A new file in an ignored folder tells nothing. One among git's hooks or the packages could start code."""
    workspace = context.workspace
    file = workspace.root / path
    is_plain = not any(name.startswith(".") or name.lower() in NEVER_ENTERED for name in path.split("/"))
    if lies_in(file, home := workspace.home.resolve()) and not lies_in(workspace.root, home):
        return "is part of Wes's own state"
    is_installed = any((folder / "pyvenv.cfg").exists() for folder in file.parents)
    if is_plain and not (file.exists() or is_installed or may_hold_secrets(path)):
        return None
    return context.files.why_private(path)


def _require_same_name(context: ToolContext, path: str) -> None:
    if context.files.is_asked_in(path) and (now := context.host.notebook_path() or path) != path:
        raise WesError(f"Not done: the user has renamed {path} to {now}. Do it again with that path.")


# Once they have answered


async def _write_to_the_end(context: ToolContext, call: ToolCall, change_set: ChangeSet) -> dict[str, Document | None]:
    """Stop waits for it, or it would land in a later turn, unknown to the model."""

    def log(made: Sequence[Change]) -> None:
        context.conversation.emit(events.Changing(call.id, tuple(made)))

    writing = asyncio.ensure_future(off_loop("edit", lambda: change_set.write(log)))
    try:
        return await asyncio.shield(writing)
    except asyncio.CancelledError:
        with suppress(WesError):
            await writing
        raise


def _note_as_seen(files: FileAccess, change_set: ChangeSet, path: str, after: Document | None) -> str:
    """The model knows of its own changes, but not of cells that the user has added or moved meanwhile."""
    files.edited.add(path)
    document = change_set.before[path]
    of_reply = files.numbering(path, document)
    latest = Numbering.of(path, files.seen.pop(path, document))  # They differ if this reply has read it anew.
    files.numberings.pop(path, None)
    if after is None:
        return ""
    files.seen[path] = after
    if not is_notebook(path):
        return ""
    for change in (change for change in change_set.changes if change.path == path):
        of_reply = of_reply.after(document, change)
        latest = latest.after(document, change)
        document = applied(document, change)
    files.numberings[path] = of_reply
    files.seen[path] = latest.known
    remarks = [f"Cells of {path} now: {latest.shifts}."] if latest.shifts else []
    if source_digest(latest.known) != source_digest(after):
        remarks.append("The user has changed this notebook too. Your cell numbers hold until you read it.")
    return " ".join(remarks)


def _dropped(work: Work) -> str:
    """Each part is named by its place and its first line, since the model may have sent several for one file."""
    if not work.dropped:
        return ""
    said = f" They said: {work.comment}" if work.comment else " Do not repeat them."
    lines = [f"The user dropped these parts, and the rest is written. Nothing was run.{said}"]
    for number in work.dropped:
        change = work.proposal.part(number)[0]
        old, new = change.masked or (change.old, change.new)
        is_whole_file = change.action != ChangeAction.REPLACE and change.cell is None
        start = "" if is_whole_file else new.strip().partition("\n")[0][:_QUOTED_CHARACTERS]
        if not (start or is_whole_file or change.action in (ChangeAction.MOVE, ChangeAction.RETYPE)):
            start = f"removing {plural(len(old.splitlines()), 'line')} at line {change.line}"
        lines.append(f"- {_VERBS[change.action]} {_place(change)}{start and ': '}{start}")
    return "\n".join(lines)
