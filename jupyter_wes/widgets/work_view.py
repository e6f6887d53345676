"""A proposal and its outcome, in the terms that the sidebar, a cell's output and a terminal share."""

import re
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property

from markupsafe import Markup

from jupyter_wes.agent.run_watcher import is_watched
from jupyter_wes.conversation.events import CONFLICT, UNDER_WAY, YES, Outcome, ProposalKind, RunState, Verdict, Work
from jupyter_wes.conversation.transcript import Turn
from jupyter_wes.editing.changes import Change, ChangeAction
from jupyter_wes.editing.checking.findings import Finding
from jupyter_wes.editing.diffs import Row, diff_rows, line_counts
from jupyter_wes.llm.messages import ToolResult
from jupyter_wes.privacy.masks import MASK
from jupyter_wes.privacy.redactor import Redactor
from jupyter_wes.widgets.results_view import results_html
from jupyter_wes.workspace.root import wes_home

# Drawn as their proposals.
PROPOSING_TOOLS = ("edit", "insert_cells", "delete", "notebook", "rename", "move", "run", "shell")
ALWAYS = {
    ProposalKind.EDIT: "Always allow this file",
    ProposalKind.RUN: "Always allow runs here",
    ProposalKind.SHELL: "Always allow this command",
}
_INVISIBLE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2060\u2066-\u2069\U000e0000-\U000e007f]"
)
_ROWS_ONCE_DECIDED = 60
_NOT_SEEN = "Wes did not see this run end."


class Tone(StrEnum):
    """Each has a class in work.css."""

    WAITING = "waiting"
    BUSY = "busy"
    DONE = "done"
    REFUSED = "refused"
    FAILED = "failed"
    UNKNOWN = "unknown"


@dataclass(frozen=True)
class PartView:
    """What the user can drop. `diffs` has each change with its rows, and how many more there are."""

    number: int
    title: str
    counts: tuple[int, int]
    diffs: list[tuple[Change, list[Row], int]]
    is_dropped: bool


@dataclass(frozen=True)
class WorkView:
    """`message` is a fault, or the user's reason."""

    work: Work
    tone: Tone
    label: str
    message: str = ""
    output: str = ""
    findings: tuple[Finding, ...] = ()
    gaps: tuple[str, ...] = ()
    further: tuple["WorkView", ...] = ()

    @classmethod
    def waiting(cls, work: Work) -> "WorkView":
        return cls(work, Tone.WAITING, "Needs approval")

    @classmethod
    def of(cls, turn: Turn, work: Work, result: ToolResult | None, running: bool) -> "WorkView":
        further = (
            cls(each, Tone.DONE, "Approved") if each.verdict in YES else cls._of(turn, each, result, running)
            for each in work.further
        )
        return replace(cls._of(turn, work, result, running), further=tuple(further))

    @classmethod
    def _of(cls, turn: Turn, work: Work, result: ToolResult | None, running: bool) -> "WorkView":
        if work.verdict is None:
            return cls.waiting(work) if running and not result else cls(work, Tone.REFUSED, "Not done")
        if work.verdict == Verdict.REJECTED:
            return cls(work, Tone.REFUSED, "Rejected", work.comment)
        if work.verdict not in YES:
            return cls(work, Tone.REFUSED, "Not done", "Nobody could be asked for approval.")
        if result is None and turn.end and turn.end.outcome == Outcome.PAUSED:
            return cls(work, Tone.UNKNOWN, "Paused")
        if result is None:
            return (
                cls(work, Tone.BUSY, "Running…", output=work.output) if running else cls(work, Tone.FAILED, "Cut off")
            )
        if result.is_error and result.text.startswith(CONFLICT):
            return cls(work, Tone.FAILED, "Conflict", result.text, work.output)
        if turn.was_stopped and (result.is_error or work.run_state in UNDER_WAY):
            return cls(work, Tone.FAILED, "Stopped", output=work.output)
        if result.is_error:
            return cls(work, Tone.FAILED, "Failed", result.text, work.output)
        if work.changes and turn.undone:
            return cls(work, Tone.REFUSED, turn.undone.label)
        # Each check covers the whole turn so far, so only the last is still true.
        is_last = work is next((each for each in reversed(turn.work.values()) if each.changes), None)
        is_restart = work.proposal.kind == ProposalKind.RESTART
        if work.run_state:
            view = cls._of_run(work, result)
        elif work.dropped:
            view = cls(work, Tone.DONE, "Applied in part", work.comment)
        else:
            view = cls(work, Tone.DONE, "Applied" if work.changes else "Done" if is_restart else "Read")
        return replace(view, findings=work.findings, gaps=work.gaps) if is_last else view

    @classmethod
    def _of_run(cls, work: Work, result: ToolResult) -> "WorkView":
        status, _, output = result.text.partition("\n")
        is_shell = work.proposal.kind == ProposalKind.SHELL
        if work.changes or (work.output and not is_shell):  # The result of an edit with a run begins with the check.
            output = work.output
        cells = ", ".join(map(str, work.cells_left))
        left = f"Not run: {'cells' if len(work.cells_left) > 1 else 'cell'} {cells}." if cells else ""
        view = cls(work, Tone.DONE, "Done in part" if left else "Done", left, output or work.output)
        if work.diff:  # The result is the model's version of that.
            view = replace(view, output="" if work.run_state == RunState.FINISHED else work.output)
        if work.run_state == RunState.FINISHED:
            return view
        if work.run_state == RunState.FAILED:
            return replace(
                view, tone=Tone.FAILED, label=status.partition(". ")[0].rstrip(".") if is_shell else "Failed"
            )
        if work.run_state in UNDER_WAY and is_watched(result.call_id, work.run_id):
            return replace(
                view, tone=Tone.BUSY, label="Queued" if work.run_state == RunState.QUEUED else "Still running"
            )
        return replace(view, tone=Tone.UNKNOWN, label="Outcome unknown", message=f"{_NOT_SEEN} {left}".strip())

    def for_saving(self) -> "WorkView":
        """A cell's output is saved with the notebook, so it shows no more of a private file than an approval needs."""
        proposal = self.work.proposal
        if proposal.kind != ProposalKind.PRIVATE:
            return self
        shown = proposal.changes if self.tone == Tone.WAITING else ()
        changes = tuple(map(_masked, shown))
        parts = proposal.parts if changes else ()
        note = f"{proposal.note} Its secrets are masked here." if changes else proposal.note
        work = replace(self.work, proposal=replace(proposal, changes=changes, note=note, parts=parts))
        return replace(self, work=work, message="" if self.tone == Tone.FAILED else self.message, findings=())

    @property
    def title(self) -> str:
        return _one_line(self.work.proposal.title)

    @property
    def code(self) -> str:
        return _visible(self.work.proposal.code)

    @property
    def code_stretches(self) -> list[tuple[str, bool]]:
        """Each with whether it is a comment's line, such as the one that heads each cell of a plan."""
        stretches = re.split(r"(?m)(^# .*)", self.code)
        return [(text, at % 2 == 1) for at, text in enumerate(stretches)]

    @property
    def note(self) -> str:
        return _one_line(self.work.proposal.note)

    @property
    def results(self) -> Markup:
        return Markup(results_html(self.work.diff) if self.work.diff else "")  # It has escaped all text.

    @property
    def counts(self) -> tuple[int, int]:
        kept = [part.counts for part in self.parts if not part.is_dropped]
        return sum(added for added, _ in kept), sum(removed for _, removed in kept)

    @cached_property
    def parts(self) -> list[PartView]:
        """What is to be approved is shown whole."""
        proposal = self.work.proposal
        most = None if self.tone == Tone.WAITING else _ROWS_ONCE_DECIDED
        parts = []
        for number in proposal.part_numbers if proposal.changes else ():
            changes = proposal.part(number)
            diffs = [
                (change, [replace(row, text=_visible(row.text)) for row in rows[:most]], len(rows) - len(rows[:most]))
                for change in changes
                if (rows := _caption(change) + diff_rows(change))
            ]
            parts.append(
                PartView(number, _part_title(changes), total_counts(changes), diffs, number in self.work.dropped)
            )
        return parts

    @property
    def lines(self) -> list[str]:
        lines = [self.title]
        for part in self.parts:
            if len(self.parts) > 1:
                lines.append(f"[{part.number}] {part.title}")
            lines += (f"{row.sign} {row.text}" for _, rows, _ in part.diffs for row in rows)
        return list(filter(None, [*lines, self.code, self.note]))


def _part_title(changes: tuple[Change, ...]) -> str:
    first, last = changes[0], changes[-1]
    if first.action == ChangeAction.REPLACE and last.is_tied:
        return _one_line(f"{first.place} ({'split' if last.action == ChangeAction.CREATE else 'merged with below'})")
    if changes[-1].action == ChangeAction.DELETE:
        return _one_line(f"{changes[-1].place} (deleted)")
    return _one_line(first.place + (" (new)" if first.action == ChangeAction.CREATE else ""))


def _caption(change: Change) -> list[Row]:
    """For what the lines alone do not show."""
    if change.action == ChangeAction.MOVE:
        return [Row("…", None, f"cell {change.cell} becomes cell {change.destination}")]
    if change.action == ChangeAction.RETYPE:
        return [Row("…", None, f"cell {change.cell}: {change.old_kind} becomes {change.kind}")]
    if change.is_tied:
        return [Row("…", None, "a new cell" if change.action == ChangeAction.CREATE else "the next cell goes")]
    if change.action == ChangeAction.CREATE and change.kind != "code":
        return [Row("…", None, change.kind)]
    return []


def _masked(change: Change) -> Change:
    if change.action == ChangeAction.DELETE:
        return replace(change, old="")
    old = "".join(f"{MASK}\n" for _ in change.old.splitlines())
    return replace(change, above="", below="", masked=(old, Redactor(wes_home()).output(change.new)))


def _one_line(text: str) -> str:
    """For what holds a file's name, which the model may have chosen."""
    return _visible(text).replace("\n", "‹U+000A›")


def _visible(text: str) -> str:
    """What is approved must look like what it is."""
    return _INVISIBLE.sub(lambda match: f"‹U+{ord(match[0]):04X}›", text)


def total_counts(changes: tuple[Change, ...] | list[Change]) -> tuple[int, int]:
    counts = [line_counts(change) for change in changes]
    return sum(added for added, _ in counts), sum(removed for _, removed in counts)


def changes_line(turn: Turn) -> str:
    if turn.undone:
        return turn.undone.sentence
    return f"Changed {', '.join(turn.changed_paths)}." if turn.changes else ""
