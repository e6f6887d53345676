"""The tools `edit`, `insert_cells` and `delete`. They only draft edits, and changing.py makes them."""

import re
from contextlib import suppress
from functools import partial
from typing import Any, NoReturn, Self

from pydantic import Field

from jupyter_wes.agent.tools.base import Arguments, Offer, Whole, tool
from jupyter_wes.agent.tools.cell_runs import require_runs_in
from jupyter_wes.agent.tools.context import Edit, ToolContext
from jupyter_wes.base.errors import WesError
from jupyter_wes.base.text import clean_text, plural
from jupyter_wes.editing.changes import Change, ConflictError
from jupyter_wes.editing.new_notebooks import saved_kernel
from jupyter_wes.editing.numbering import Numbering
from jupyter_wes.editing.proposing import (
    MismatchError,
    NoMatchError,
    propose_addition,
    propose_delete,
    propose_edit,
    propose_everywhere,
    propose_insert,
)
from jupyter_wes.llm.messages import ToolCall, ToolResult
from jupyter_wes.notebook.live import has_content
from jupyter_wes.syntax.document import Document, Part, is_notebook, source_digest
from jupyter_wes.syntax.shown import shown_lines, shown_text

_UNSEEN_LINES = 12
_UNSEEN_CHARACTERS = 200
_MARKDOWN = re.compile(r"\s*%%(?:markdown|md)(?:\s+|$)")


class Replacement(Arguments):
    may_be_empty = ("new",)

    path: str
    old: str = ""
    new: str
    cell: Whole | None = None
    all: bool = False
    add: bool = False


class EditArguments(Replacement):
    more: list[dict[str, Any]] = Field(default_factory=list)

    @classmethod
    def checked(cls, given: dict[str, Any]) -> Self:
        """A model may well put all of its edits into `more`. What it gives beside that then goes for each."""
        more = given.get("more")
        if isinstance(more, list) and more and isinstance(more[0], dict) and not (given.get("old") or given.get("new")):
            shared = {name: given[name] for name in ("cell", "all", "add") if name in given}
            first, *rest = (shared | each if isinstance(each, dict) else each for each in more)
            given = {**first, "path": first.get("path") or given.get("path"), "more": rest}
        return super().checked(given)


@tool(
    "Replace old by new in a file or cell: once, or all. No old: the whole text. "
    "add: put new below old, or at the end. more: edits with these keys; path carries over.",
    acts=True,
)
def edit(context: ToolContext, call: ToolCall, arguments: EditArguments) -> list[Edit]:
    edits = [_drafted(context, arguments)]
    path = arguments.path
    for given in arguments.more:
        path = given.get("path") or path
        try:
            edits.append(_drafted(context, Replacement.checked({**given, "path": path})))
        except WesError as error:  # It fails alone, so that the others can be kept.
            edits.append(Edit(edits[0].path, error, partial(_refuse, error)))
    return edits


def _drafted(context: ToolContext, asked: Replacement) -> Edit:
    path = context.files.path_of(asked.path)
    cell = asked.cell if is_notebook(path) else None
    counted_in = None if cell is None else context.files.numberings.get(path)
    target = ("replace", asked.old, cell, asked.new.strip() if asked.add else None)
    return Edit(path, target, partial(_replace, context, path, asked), counted_in=counted_in)


def _refuse(error: WesError, document: Document | None, numbering: Numbering) -> NoReturn:
    raise error


def _replace(
    context: ToolContext, path: str, asked: Replacement, document: Document | None, numbering: Numbering
) -> tuple[list[Change], str]:
    old, new = clean_text(asked.old), clean_text(asked.new)
    cell = asked.cell if is_notebook(path) else None
    if document and cell is not None:
        if not old:
            numbering.require_one_meaning(cell)
        cell = numbering.cell(document, cell).cell
    if asked.add:
        if asked.all or not new:
            raise WesError("`add` needs `new`, and does not go with `all`.")
        return [propose_addition(path, document, old, new, cell)], ""
    if not old:
        change = propose_edit(path, document, old, new, cell)
        if document and (part := document.part(cell)):
            _require_unchanged(path, part, asked.cell, numbering)
            _require_seen(context, path, part, new, numbering)
        return [change], ""
    try:
        if not asked.all:
            return [propose_edit(path, document, old, new, cell)], ""
        changes, count = propose_everywhere(path, document, old, new, cell)
        return changes, f"Matched {count}."
    except NoMatchError as error:
        if not numbering.is_changed and _was_there(context, path, old, cell):
            raise ConflictError(f"that text of {path} has changed since you read it. {error}") from error
        raise


def _was_there(context: ToolContext, path: str, old: str, cell: int | None) -> bool:
    if path in context.files.seen:
        with suppress(WesError):
            return bool(propose_edit(path, context.files.seen[path], old, "", cell))
        return False
    return any(item.path == path and old in item.text for item in context.conversation.transcript.sent_items)


def _require_unchanged(path: str, part: Part, number: int | None, numbering: Numbering) -> None:
    """A whole text that was written from an older one would take back what the user has done since."""
    known = numbering.known_cell(number) if part.cell and number else numbering.known.part(None)
    if known and known.text != part.text:
        raise ConflictError(f"that text of {path} has changed since you read it. Read it again, or give `old`.")


def _require_seen(context: ToolContext, path: str, part: Part, new: str, numbering: Numbering) -> None:
    """A model that takes a file for new, or forgets `old`, must not wipe lines that it has never seen."""
    transcript = context.conversation.transcript
    known = [new, *(item.text for item in transcript.sent_items if item.path == path)]
    for block in (block for entry in transcript.history for block in entry.message.blocks):
        if isinstance(block, ToolResult):
            known.append(block.text)
        elif isinstance(block, ToolCall):
            known.append(str(block.meant.arguments.get("new", "")))
    if path in context.files.seen:
        known += ("\n".join(shown_lines(path, each)) for each in numbering.known.parts)
    text = "\n".join(known)
    if unseen := [line for line in shown_lines(path, part) if line.strip()[:_UNSEEN_CHARACTERS] not in text]:
        lines = "\n".join(line[:_UNSEEN_CHARACTERS] for line in unseen[:_UNSEEN_LINES])
        advice = "Read it first" if len(unseen) > _UNSEEN_LINES else "Send it again if they are to go"
        raise MismatchError(
            f"Without `old`, that would wipe {plural(len(unseen), 'line')} of {path} that you have not seen. "
            f"{advice}, or give `old`.\n{lines}"
        )


class InsertCellsArguments(Arguments):
    after: Whole | None = Field(None, description="0: top. Default: end")
    sources: list[str] = Field(description="code, or %%markdown and text")
    path: str = ""
    run: bool = False


@tool(
    "Numbers shift only after your reply. Adds cells, by default to the user's notebook.",
    Offer.DEFERRED_WITHOUT_KERNEL,
    acts=True,
)
def insert_cells(context: ToolContext, call: ToolCall, arguments: InsertCellsArguments) -> list[Edit]:
    path = context.files.notebook_path(arguments.path)
    sources = [clean_text(source) for source in arguments.sources]
    marks = [_MARKDOWN.match(source) for source in sources]
    kinds = ["markdown" if mark else "code" for mark in marks]
    texts = [source[mark.end() :] if mark else source for source, mark in zip(sources, marks, strict=True)]
    runs = arguments.run and "code" in kinds
    if not sources:
        raise WesError("Give the text of at least one cell.")
    if not is_notebook(path):
        raise WesError(f"{path} is not a notebook.")
    if runs:
        require_runs_in(context, path)

    def propose(document: Document | None, numbering: Numbering) -> tuple[list[Change], str]:
        if document is None:
            after = arguments.after or 0
        elif arguments.after is None:
            after = _end_of(document)
        else:
            after = numbering.anchor(document, arguments.after, is_new=True)
        kernel = None if document else _users_kernel(context)
        return propose_insert(path, document, after, texts, kinds, kernel), ""

    return [Edit(path, ("insert", arguments.after, *sources), propose, runs, context.files.numberings.get(path))]


def _end_of(document: Document) -> int:
    """Above a last `%wes` cell, and the empty cells that JupyterLab adds below the one that runs."""
    filled = [part for part in document.parts if part.text.strip()]
    if filled and filled[-1].kind == "code" and not has_content(filled[-1]):
        return (filled[-1].cell or 1) - 1
    return filled[-1].cell or 0 if filled else 0


def _users_kernel(context: ToolContext) -> dict[str, str] | None:
    """The model writes for the language and the packages of the notebook that it is asked from."""
    own = context.host.notebook
    return saved_kernel(context.workspace.locate(own.path), own.document.language) if own else None


class DeleteArguments(Arguments):
    path: str
    cell: Whole | None = None
    first_line: str = ""


@tool("a file or cell. A cell needs its first_line.", Offer.DEFERRED, acts=True)
def delete(context: ToolContext, call: ToolCall, arguments: DeleteArguments) -> list[Edit]:
    path = context.files.path_of(arguments.path)
    cell = arguments.cell
    if (context.workspace.root / arguments.path).is_symlink() and cell is None:
        raise WesError(f"{arguments.path} is a link. Deleting it here would delete the file that it leads to.")
    if cell is None and context.files.is_asked_in(path):
        raise WesError("That is the notebook that the user is asking from. Name a cell.")

    def propose(document: Document | None, numbering: Numbering) -> tuple[list[Change], str]:
        if document is None:
            raise WesError(f"There is no file {path}.")
        if cell is None:
            is_other = source_digest(numbering.known) != source_digest(document)
            if is_other or (not numbering.is_changed and _differs_from_sent(context, path, document)):
                raise ConflictError(f"{path} has changed since you read it.")
            return [propose_delete(path, document)], ""
        if not is_notebook(path):
            raise WesError(f"{path} is not a notebook, so it has no cells. Leave `cell` out.")
        part = numbering.cell(document, cell)
        if part.text != numbering.known_cell(cell).text:
            raise ConflictError(f"cell {cell} of {path} has changed since you saw it.")
        wanted = _first_line(arguments.first_line)
        first_line = _first_line(shown_text(path, part))
        if first_line != wanted:
            cells = zip(numbering.numbers, numbering.known.parts, strict=True)
            others = [
                str(number) for number, other in cells if number and _first_line(shown_text(path, other)) == wanted
            ]
            hint = f" That line begins cell {' and '.join(others[:5])}." if others and wanted else ""
            raise WesError(f"Not deleted: the first_line of cell {cell} is {first_line[:100]!r}.{hint}")
        return [propose_delete(path, document, part.cell)], ""

    return [Edit(path, ("delete", cell), propose, counted_in=context.files.numberings.get(path))]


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
