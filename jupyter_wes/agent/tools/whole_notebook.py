"""The tool `notebook`, for what is seldom done: rearranging cells, running a range, and restarting the kernel."""

from functools import partial
from typing import Any, Literal, Self

from pydantic import Field

from jupyter_wes.agent.tools.base import Arguments, Offer, Whole, tool
from jupyter_wes.agent.tools.cell_runs import (
    MOST_SECONDS,
    approve_cells,
    cells_as_code,
    is_runnable,
    require_runs_in,
    run_cells,
)
from jupyter_wes.agent.tools.context import Edit, ToolContext
from jupyter_wes.base.errors import PauseError, WesError
from jupyter_wes.base.text import clean_text, plural
from jupyter_wes.base.threads import off_loop
from jupyter_wes.conversation.events import YES, Proposal, ProposalKind
from jupyter_wes.editing.applying import find_again
from jupyter_wes.editing.changes import Change, text_digest
from jupyter_wes.editing.numbering import Numbering
from jupyter_wes.editing.rearranging import propose_merge, propose_move, propose_split, propose_type
from jupyter_wes.llm.messages import ToolCall
from jupyter_wes.syntax.document import Document, Part, is_notebook

_MOST_CELLS = 100  # That one call rearranges.
_LOSS = "All variables are lost, and a running cell is stopped. Undo does not bring them back."
_BY_HAND = "Tell the user to choose Kernel > Restart Kernel and Run All Cells"


class NotebookArguments(Arguments):
    do: Literal["move", "merge", "split", "markdown", "code", "run", "restart"]
    first: Whole | None = None
    last: Whole | None = None
    after: Whole | None = Field(None, description="for move; 0 is the top")
    at: list[str | int] = Field(default_factory=list, description="for split: each new cell's first line or its number")
    path: str = ""

    @classmethod
    def checked(cls, given: dict[str, Any]) -> Self:
        """Other tools take one `cell`, so a model may well give that here."""
        given = dict(given)
        if (cell := given.pop("cell", None)) is not None and given.get("first") is None:
            given["first"] = cell
        return super().checked(given)

    @property
    def span(self) -> str:
        return f"cell {self.first}" if self.last in (None, self.first) else f"cells {self.first}-{self.last}"


@tool(
    "move merge split markdown code run restart. The cells are first to last; run takes all without them, and opens "
    "another notebook to run in its kernel. restart also runs all.",
    Offer.DEFERRED,
    acts=True,
    drafts=lambda given: given.get("do") not in ("run", "restart"),
)
async def notebook(context: ToolContext, call: ToolCall, arguments: NotebookArguments) -> list[Edit] | str:
    path = await off_loop("look", partial(context.files.notebook_path, arguments.path))
    if not is_notebook(path):
        raise WesError(f"{path} is not a notebook.")
    if arguments.last is not None and (arguments.first is None or arguments.last < arguments.first):
        raise WesError("Give `first`, and a `last` that is at least as large.")
    if arguments.do == "restart":
        return await _restart(context, call, path, arguments)
    if arguments.do == "run":
        return await _run(context, call, path, arguments)
    if arguments.first is None:
        raise WesError(f"{arguments.do} needs `first`, the number of a cell.")
    target = (arguments.do, arguments.first)
    propose = partial(_rearrange, path, arguments)
    return [Edit(path, target, propose, False, context.files.numberings.get(path), _title(path, arguments))]


# Rearranging


def _rearrange(
    path: str, asked: NotebookArguments, document: Document | None, numbering: Numbering
) -> tuple[list[Change], str]:
    if document is None:
        raise WesError(f"There is no file {path}.")
    positions = _positions(numbering, asked)
    if len(positions) > _MOST_CELLS:
        raise WesError(f"Rearrange at most {_MOST_CELLS} cells at once.")
    parts = [numbering.new_cell(document, position) for position in positions]
    if asked.do == "merge":
        return propose_merge(path, document, parts), ""
    if asked.do == "split":
        if len(parts) > 1:
            raise WesError("Split one cell at a time: leave `last` out.")
        starts = [clean_text(start) if isinstance(start, str) else start for start in asked.at]
        return propose_split(path, document, parts[0], starts), ""
    if asked.do != "move":
        return propose_type(path, document, parts, asked.do), ""
    if asked.after is None:
        raise WesError("move needs `after`: the cell to follow, or 0 for the top.")
    if asked.after in (numbering.numbers[position - 1] for position in positions):
        raise WesError("`after` is one of the cells to move.")
    return propose_move(path, document, parts, numbering.anchor(document, asked.after)), ""


def _positions(numbering: Numbering, asked: NotebookArguments) -> list[int]:
    """Those in `known` of the range's cells, with the cells that the reply has put among them."""
    if asked.first is None:
        return list(range(1, len(numbering.numbers) + 1))
    first, last = asked.first, asked.last or asked.first
    start, end = (numbering.known_cell(number).cell or 0 for number in (first, last))
    return [
        position
        for position, number in enumerate(numbering.numbers, 1)
        if position in (start, end) or (first <= number <= last if number else start < position < end)
    ]


def _title(path: str, asked: NotebookArguments) -> str:
    cells = f"{asked.span} of {path}"
    if asked.do == "move":
        return f"Move {cells} {f'below cell {asked.after}' if asked.after else 'to the top'}"
    if asked.do in ("merge", "split"):
        return f"{asked.do.title()} {cells}"
    return f"Turn {cells} into {'Markdown' if asked.do == 'markdown' else 'code'}"


# Running


async def _run(context: ToolContext, call: ToolCall, path: str, asked: NotebookArguments) -> str:
    context.approvals.require_writing()
    require_runs_in(context, path)
    _, document = await context.reading(call, partial(context.files.current_notebook, path))
    numbering = context.files.numberings.setdefault(path, context.files.numbering(path, document))
    cells = {}
    for position in _positions(numbering, asked):
        if is_runnable(numbering.known.parts[position - 1]):
            cells[position] = numbering.new_cell(document, position)
    if not cells:
        raise WesError("There is no code in those cells.")
    return await approve_cells(context, call, path, cells, MOST_SECONDS)


async def _restart(context: ToolContext, call: ToolCall, path: str, asked: NotebookArguments) -> str:
    """In the notebook's own kernel the call is made twice: to pause the turn, and in the new one to run the cells."""
    context.approvals.require_writing()
    host = context.host
    if host.is_in_a_cell:
        raise WesError(f"Not done: a restart would end this %wes cell. {_BY_HAND}, or to ask in Wes's sidebar.")
    if host.kernels is None or host.notebook is None:
        raise WesError(f"Not done: only a JupyterLab page can restart a kernel, and there is none. {_BY_HAND}.")
    if asked.first is not None or path != context.files.notebook_path(None):
        raise WesError("restart is for all of the user's notebook. Leave out `first` and `path`, or use run.")
    _, document = await off_loop("look", partial(context.files.current_notebook, path))
    parts = list(filter(is_runnable, document.parts))
    ticket = text_digest("\0".join([call.id, *(part.text for part in parts)]))  # What was approved is what runs.
    earlier = context.conversation.transcript.turns[-1].work.get(call.id)
    is_approved = earlier is not None and earlier.verdict in YES
    if not (is_approved and await off_loop("look", partial(host.kernels.has_restarted, ticket))):
        await context.approvals.approve(call, _restart_proposal(path, parts))
        if host.is_own_kernel:
            await off_loop("look", partial(host.kernels.restart_after_turn, ticket))
            raise PauseError("The kernel restarts, and the turn then goes on.")
        await off_loop("restart", host.kernels.restart)
    if not parts:
        return "Restarted. There is no code to run."
    # The model's numbers serve only while it knows every cell.
    known = context.files.numbering(path, document).known
    if len(known.parts) != len(document.parts) or any(find_again(known, p.cell or 0, document) != p for p in parts):
        context.files.numberings[path] = Numbering.of(path, document)
    cells = {part.cell or 0: part.text for part in parts}
    return f"Restarted. {await run_cells(context, call, cells, MOST_SECONDS, path)}"


def _restart_proposal(path: str, parts: list[Part]) -> Proposal:
    title = f"Restart the kernel, and run {plural(len(parts), 'cell')} of {path}"
    return Proposal(ProposalKind.RESTART, title, path, _LOSS, code=cells_as_code(path, parts))
