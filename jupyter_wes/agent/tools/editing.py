"""The tools that change files and cells: `edit`, `insert_cells` and `delete`. Each goes through `_change`."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Literal

from pydantic import Field

from jupyter_wes.agent.tools.base import Arguments, Offer, Whole, tool
from jupyter_wes.agent.tools.context import FileAccess, ToolContext
from jupyter_wes.base.errors import WesError
from jupyter_wes.base.text import clean_text
from jupyter_wes.base.threads import off_loop
from jupyter_wes.conversation import events
from jupyter_wes.conversation.events import Proposal, ProposalKind
from jupyter_wes.editing.changes import Change, ConflictError
from jupyter_wes.editing.disk import has_other_names
from jupyter_wes.editing.documents import Documents, after_all
from jupyter_wes.editing.new_notebooks import saved_kernel
from jupyter_wes.editing.proposing import NoMatchError, propose_delete, propose_edit, propose_insert
from jupyter_wes.llm.messages import ToolCall, ToolResult
from jupyter_wes.privacy.files import may_hold_secrets
from jupyter_wes.syntax.document import Document, is_notebook, source_digest
from jupyter_wes.syntax.sections import shown_lines
from jupyter_wes.workspace.files import NEVER_ENTERED, lies_in, may_start_a_program

_DETACHED = " It was a hard link: its other names may keep the old text."
_OPEN = "It is open: accepting changes it there and saves it, with any unsaved text."
_MAYBE_OPEN = "Accepting changes the saved file. Reload the notebook from disk to see it."
_RUNS_LATER = "Other programs may obey a file like this, or run it, without asking."


class EditArguments(Arguments):
    path: str
    old: str = ""
    new: str = ""
    cell: Whole | None = Field(None, description="if old is in several")


@tool(
    "Replace old by new in a file, or in a notebook's cell. old must occur once. Without old, create the file.",
    acts=True,
)
async def edit(context: ToolContext, call: ToolCall, arguments: EditArguments) -> str:
    path = context.files.path_of(arguments.path)
    old, new = clean_text(arguments.old), clean_text(arguments.new)
    is_new = not (context.workspace.root / path).exists()
    cell = arguments.cell if is_notebook(path) else None

    def propose(document: Document | None) -> list[Change]:
        position = context.files.meant_cell(path, document, cell).cell if document and cell is not None else cell
        try:
            return [propose_edit(path, document, old, new, position)]
        except NoMatchError as error:
            if _was_there(context, path, old):
                raise ConflictError(f"that text of {path} has changed since you read it. {error}") from error
            raise

    detached = _DETACHED if has_other_names(context.workspace.root / path) else ""
    report = await _change(context, call, path, "Create {place}" if is_new else "Edit {place}", propose)
    return f"{'Created' if is_new else 'Changed'} {path}.{detached}\n{report}".strip()


def _was_there(context: ToolContext, path: str, old: str) -> bool:
    if path in context.files.seen:
        with suppress(WesError):
            return bool(propose_edit(path, context.files.seen[path], old, ""))
    return any(item.path == path and old in item.text for item in context.conversation.transcript.sent_items)


class InsertCellsArguments(Arguments):
    after: Whole = Field(description="a cell's position; 0 is the top")
    sources: list[str]
    kind: Literal["code", "markdown"] = "code"
    path: str = ""


@tool("Add cells to the user's notebook, or to a new or other one at path.", Offer.DEFERRED_WITHOUT_KERNEL, acts=True)
async def insert_cells(context: ToolContext, call: ToolCall, arguments: InsertCellsArguments) -> str:
    notebook = context.files.notebook_path(arguments.path)
    sources = [clean_text(source) for source in arguments.sources]
    if not sources:
        raise WesError("Give the text of at least one cell.")
    if not is_notebook(notebook):
        raise WesError(f"{notebook} is not a notebook.")
    # Successive calls of one reply that name the same cell mean "one after the other", not "each in front of the last".
    reply = len(context.conversation.transcript.turns[-1].requests)
    anchor = (notebook, arguments.after, reply)
    position = context.inserted_up_to.get(anchor, arguments.after)

    def propose(document: Document | None) -> list[Change]:
        now = context.files.meant_cell(notebook, document, position).cell if document and position else position
        kernel = None if document else _users_kernel(context)
        return propose_insert(notebook, document, now or 0, sources, arguments.kind, kernel)

    count = "a cell" if len(sources) == 1 else f"{len(sources)} cells"
    report = await _change(context, call, notebook, f"Add {count} to {{path}}", propose)
    first, last = position + 1, position + len(sources)
    context.inserted_up_to = {anchor: last}
    cells = f"cell {first}" if first == last else f"cells {first} to {last}"
    return f"Added {cells} to {notebook}, not yet run. The cells below moved down by {len(sources)}.\n{report}".strip()


def _users_kernel(context: ToolContext) -> dict[str, str] | None:
    """The model writes for the language and the packages of the notebook that it is asked from."""
    own = context.host.notebook
    return saved_kernel(context.workspace.locate(own.path), own.document.language) if own else None


class DeleteArguments(Arguments):
    path: str
    cell: Whole | None = None
    first_line: str = ""


@tool(
    "Delete a file, or with cell and its first_line a notebook's cell. Positions shift with each deletion.",
    Offer.DEFERRED,
    acts=True,
)
async def delete(context: ToolContext, call: ToolCall, arguments: DeleteArguments) -> str:
    path = context.files.path_of(arguments.path)
    cell = arguments.cell
    if (context.workspace.root / arguments.path).is_symlink() and cell is None:
        raise WesError(f"{arguments.path} is a link. Deleting it here would delete the file that it leads to.")
    if cell is None and context.files.is_asked_in(path):
        raise WesError("That is the notebook that the user is asking from. Name a cell.")

    def propose(document: Document | None) -> list[Change]:
        if document is None:
            raise WesError(f"There is no file {path}.")
        seen = context.files.seen.get(path, document)
        if cell is None:
            if source_digest(seen) != source_digest(document) or _differs_from_sent(context, path, document):
                raise ConflictError(f"{path} has changed since you read it.")
            return [propose_delete(path, document)]
        part = context.files.meant_cell(path, document, cell)
        if part.text != seen.parts[cell - 1].text:
            raise ConflictError(f"cell {cell} of {path} has changed since you saw it.")
        if _first_line(part.text) != _first_line(arguments.first_line):
            others = [str(p.cell) for p in seen.parts if _first_line(p.text) == _first_line(arguments.first_line)]
            hint = f" That line begins cell {' and '.join(others[:5])}." if others and arguments.first_line else ""
            raise WesError(f"Not deleted: the first_line of cell {cell} is {_first_line(part.text)[:100]!r}.{hint}")
        return [propose_delete(path, document, part.cell)]

    report = await _change(context, call, path, "Delete {place}", propose)
    what = f"{path}." if cell is None else f"cell {cell} of {path}. The cells below moved up by 1."
    return f"Deleted {what}\n{report}".strip()


def _differs_from_sent(context: ToolContext, path: str, document: Document) -> bool:
    """From what an earlier turn showed of the file, unless the model has met it since."""
    if path in context.files.seen:
        return False
    for turn in reversed(context.conversation.transcript.turns):
        if path in turn.changed_paths:
            break
        if items := [item for item in turn.items if item.path == path and item.is_whole and item.name == path]:
            part = document.part(items[-1].cell)
            return part is None or items[-1].text != "\n".join(shown_lines(path, part))
    return False


def _first_line(text: str) -> str:
    return text.strip().partition("\n")[0].strip()


async def _change(
    context: ToolContext, call: ToolCall, path: str, title: str, propose: Callable[[Document | None], Sequence[Change]]
) -> str:
    """Propose changes to one file, make them if that is approved, and return what the graph then finds."""
    files = context.files
    documents = Documents(context.workspace, context.host.editor)
    context.approvals.require_writing()
    why_private = _why_private(context, path)
    if why_private and path not in files.approved and (context.workspace.root / path).exists():
        await context.approve_reading(call, path, why_private)  # Even a failed match tells what is in it.
    _require_same_name(context, path)
    document, is_open = await off_loop("look", lambda: documents.current(path))
    try:
        changes = await off_loop("propose", lambda: tuple(_without_keys(context, each) for each in propose(document)))
    except (NoMatchError, ConflictError):  # They quote the nearest lines.
        if files.withholds(path) and path not in files.approved:
            raise WesError(f"That text is not in {path}, whose rows are shown only with approval.") from None
        raise

    may_run_later = await off_loop("look", lambda: may_start_a_program(context.workspace, path))
    notes = [f"It {why_private}."] if why_private else []
    if may_run_later:
        notes.append(_RUNS_LATER)
    if is_open or files.is_asked_in(path):
        notes.append(_OPEN if is_open else _MAYBE_OPEN)
    kind = ProposalKind.PRIVATE if why_private else ProposalKind.EDIT
    proposal = Proposal(kind, title.format(place=_place(changes), path=path), path, " ".join(notes), changes)
    await context.approvals.approve(call, proposal, may_run_later=may_run_later)
    _require_same_name(context, path)

    await off_loop("check", lambda: context.checker.before(path, document, files.unsaved))
    after = await _make_to_the_end(context, call, documents, changes)
    remark = _note_as_seen(files, path, changes, after)
    findings = await off_loop("check", lambda: context.checker.after(path, after, files.unsaved))
    context.conversation.emit(events.Checked(call.id, findings.items))
    kernel = context.host.notebook.kernel if context.host.notebook else None
    stale = await off_loop("look", lambda: kernel.stale_modules([path])) if kernel else []
    reminder = f"The kernel still has the old {', '.join(stale)}: reload it before a run." if stale else ""
    return "\n".join(filter(None, [findings.text(), reminder, remark]))


async def _make_to_the_end(
    context: ToolContext, call: ToolCall, documents: Documents, changes: Sequence[Change]
) -> Document | None:
    """Stop waits for it, or it would land in a later turn, unknown to the model."""

    def log(made: Sequence[Change]) -> None:
        kept = (replace(c, original=context.redactor.source(c.original)) if c.cell else c for c in made)
        context.conversation.emit(events.Changing(call.id, tuple(kept)))

    making = asyncio.ensure_future(off_loop("edit", lambda: documents.change(changes, log)))
    try:
        return await asyncio.shield(making)
    except asyncio.CancelledError:
        with suppress(WesError):
            await making
            context.conversation.emit(
                events.ToolAnswered(ToolResult(call.id, "Done, just as the user stopped the turn."))
            )
        raise


def _note_as_seen(files: FileAccess, path: str, changes: Sequence[Change], after: Document | None) -> str:
    """The model knows of its own changes, but not of cells that the user has added or moved meanwhile."""
    files.edited.add(path)
    earlier = files.seen.pop(path, None)
    if after is None:
        return ""
    files.seen[path] = after
    if earlier and is_notebook(path):
        with suppress(WesError):
            files.seen[path] = after_all(earlier, changes) or after
    is_same = source_digest(files.seen[path]) == source_digest(after)
    return "" if is_same else "The user has changed this notebook too. Your cell numbers hold until you read it."


def _require_same_name(context: ToolContext, path: str) -> None:
    if context.files.is_asked_in(path) and (now := context.host.notebook_path() or path) != path:
        raise WesError(f"Not done: the user has renamed {path} to {now}. Do it again with that path.")


def _without_keys(context: ToolContext, change: Change) -> Change:
    """A change is shown and stored, and a model's key never is."""
    masked = context.redactor.source
    if any(masked(text) != text for text in (change.old, change.new)):
        raise WesError(f"Those lines of {change.path} hold the user's API key, so they must change them by hand.")
    around = change.above + change.below
    return change if masked(around) == around else replace(change, above="", below="")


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


def _place(changes: Sequence[Change]) -> str:
    return changes[0].path if changes[0].cell is None else f"cell {changes[0].cell} of {changes[0].path}"
