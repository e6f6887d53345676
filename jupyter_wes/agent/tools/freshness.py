"""What the tools know of cells that are out of date, and the line that tells the model when it has made some so."""

from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from jupyter_wes.agent.tools.context import ToolContext
from jupyter_wes.base.errors import WesError
from jupyter_wes.base.text import first_few
from jupyter_wes.context.retrieval.kernel_state import cell_ranges
from jupyter_wes.conversation.events import Proposal
from jupyter_wes.notebook.cell_states import CellState
from jupyter_wes.notebook.journal import ABSENT
from jupyter_wes.notebook.staleness import Staleness
from jupyter_wes.syntax.document import Document, Part

_RENUMBERED = "The user has added or moved cells, and these are the numbers now."


@dataclass(frozen=True)
class Assessed:
    """The user's notebook as it is now. It `is_renumbered` if the model counts its cells otherwise."""

    path: str
    document: Document
    staleness: Staleness
    is_renumbered: bool

    @property
    def remark(self) -> str:
        return f" {_RENUMBERED}" if self.is_renumbered else ""

    @property
    def positions(self) -> dict[str, int]:
        return {key_of(part): part.cell or 0 for part in self.document.parts}

    def part(self, state: CellState) -> Part:
        return self.document.parts[state.cell.position - 1]

    @property
    def marks(self) -> set[Hashable]:
        """A mark is another once its cell, its cell's run or what it names has changed."""
        now = self.staleness.now
        return {
            (
                key_of(self.part(state)),
                state.cell.effects.digest,
                state.run and state.run.number,
                cause.why,
                cause.subject and now.get(cause.subject, ABSENT).digest,
            )
            for state in self.staleness.marked
            for cause in state.causes
        }


def key_of(part: Part) -> str:
    """Cells can move while others run. Only old notebooks have no ids."""
    return part.id or str(part.cell)


def assess(context: ToolContext, wanted: Sequence[str] | None = None) -> Assessed | None:
    """None unless Wes runs in the notebook's own kernel. It may block.

    With `wanted`, those cells and the ones that this turn wrote count as out of date if they have never run.
    """
    asked = context.host.notebook
    if asked is None or asked.kernel is None:
        return None
    path, document = context.files.current_notebook(context.files.notebook_path(None))
    known = context.files.seen.get(path, asked.document)
    reached = 0
    if wanted is not None:
        written = {(p.id, p.text) for p in known.parts if p.kind == "code"} - {
            (p.id, p.text) for p in asked.document.parts
        }
        due = (part for part in document.parts if key_of(part) in wanted or (part.id, part.text) in written)
        reached = max((part.cell or 0 for part in due), default=0)
    staleness = asked.kernel.assess(document, reached)
    is_renumbered = any(ours.id != theirs.id for ours, theirs in zip(known.parts, document.parts, strict=False))
    return Assessed(path, document, staleness, is_renumbered) if staleness else None


def assess_quietly(context: ToolContext) -> Assessed | None:
    """For a remark, which a closed notebook or a silent page must not turn into a failure."""
    with suppress(WesError):
        return assess(context)
    return None


def news(before: Assessed | None, after: Assessed | None) -> str:
    """Nothing, if all that is out of date was so before."""
    if after is None or not after.marks - (before.marks if before else set()):
        return ""
    marked = after.staleness.marked
    lines = []
    if stale := [state.cell.position for state in marked if state.needs_running]:
        lines.append(f"Out of date: {cell_ranges(stale)} (run with stale).")
    if broken := [state.cell.position for state in marked if not state.needs_running]:
        lines.append(f"Would fail in a fresh kernel: {cell_ranges(broken)}.")
    return " ".join(lines) + after.remark


def changed_modules(context: ToolContext) -> list[str]:
    """It may block."""
    notebook = context.host.notebook
    return notebook.kernel.changed_modules() if notebook and notebook.kernel else []


def named(modules: Sequence[str]) -> str:
    return first_few([f"`{name}`" for name in modules])


def with_reload_note(context: ToolContext, proposal: Proposal) -> Proposal:
    """For a run in the user's kernel, or an edit that may come with one. It may block."""
    if not context.host.is_own_kernel:
        return proposal
    if any(path.endswith(".py") for path in proposal.paths):
        note = "Changed modules are reloaded before the run."
    elif modules := changed_modules(context):
        note = f"Before the run, it reloads {named(modules)}."
    else:
        return proposal
    return replace(proposal, note=f"{proposal.note} {note}".strip())
