"""A proposal and its outcome, in the terms that the sidebar, a cell's output and a terminal share."""

import re
from dataclasses import dataclass, replace

from jupyter_wes.conversation.events import CONFLICT, YES, Work
from jupyter_wes.conversation.transcript import Turn
from jupyter_wes.editing.changes import Change
from jupyter_wes.editing.checking.findings import Finding
from jupyter_wes.editing.diffs import Row, diff_rows, line_counts
from jupyter_wes.llm.messages import ToolResult
from jupyter_wes.privacy.files import MASK
from jupyter_wes.privacy.redactor import Redactor
from jupyter_wes.workspace.root import wes_home

ALWAYS = {"edit": "Always allow this file", "run": "Always allow runs here", "shell": "Always allow this command"}
_INVISIBLE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2060\u2066-\u2069\U000e0000-\U000e007f]"
)
_SETTLED_ROWS = 60
_RUN_STATES = {"finished": "Done", "failed": "Failed", "running": "Still running", "queued": "Queued"}


@dataclass(frozen=True)
class WorkView:
    """`tone` is waiting, done, refused or failed. `message` is a fault, or the user's reason."""

    work: Work
    tone: str
    label: str
    message: str = ""
    output: str = ""
    findings: tuple[Finding, ...] = ()

    @classmethod
    def of(cls, turn: Turn, work: Work, result: ToolResult | None, running: bool) -> "WorkView":
        if work.verdict is None:
            return (
                cls(work, "waiting", "Needs approval") if running and not result else cls(work, "refused", "Not done")
            )
        if work.verdict == "rejected":
            return cls(work, "refused", "Rejected", work.comment)
        if work.verdict not in YES:
            return cls(work, "refused", "Not done", "Nobody could be asked for approval.")
        if result is None:
            return cls(work, "busy", "Running…", output=work.output) if running else cls(work, "failed", "Cut off")
        if result.is_error:
            label = "Conflict" if result.text.startswith(CONFLICT) else "Stopped" if turn.was_stopped else "Failed"
            return cls(work, "failed", label, result.text * (label != "Stopped"), work.output)
        if work.run_state in ("running", "queued") and turn.was_stopped:
            return cls(work, "failed", "Stopped", output=work.output)
        if work.run_state:
            tone = {"finished": "done", "failed": "failed"}.get(work.run_state, "busy")
            status, _, output = result.text.partition("\n")
            label = (
                status.rstrip(".")
                if work.proposal.kind == "shell" and tone == "failed"
                else _RUN_STATES[work.run_state]
            )
            return cls(work, tone, label, output=output or work.output)
        if work.changes and turn.is_undone:
            return cls(work, "refused", "Undone")
        # Each check covers the whole turn so far, so only the last is still true.
        is_last = work is next((each for each in reversed(turn.work.values()) if each.changes), None)
        return cls(work, "done", "Applied" if work.changes else "Read", findings=work.findings * is_last)

    def for_saving(self) -> "WorkView":
        """A cell's output is saved with the notebook, so it shows no more of a private file than an approval needs."""
        proposal = self.work.proposal
        if proposal.kind != "private":
            return self
        changes = tuple(
            replace(
                c,
                above="",
                below="",
                masked=(f"{MASK}\n" * len(c.old.splitlines()), Redactor(wes_home()).output(c.new)),
            )
            for c in proposal.changes
            if self.tone == "waiting" and c.action != "delete"
        )
        note = proposal.note + " Its secrets are masked here." * bool(changes)
        work = replace(self.work, proposal=replace(proposal, changes=changes, note=note))
        return replace(self, work=work, message=self.message * (self.tone != "failed"), findings=())

    @property
    def title(self) -> str:
        """It holds a file's name, which the model may have chosen."""
        return visible(self.work.proposal.title).replace("\n", "‹U+000A›")

    @property
    def code(self) -> str:
        return visible(self.work.proposal.code)

    @property
    def counts(self) -> tuple[int, int]:
        return total_counts(self.work.proposal.changes)

    @property
    def diffs(self) -> list[tuple[Change, list[Row], int]]:
        """Each change with its rows, and how many more there are. What is to be approved is shown whole."""
        most = None if self.tone == "waiting" else _SETTLED_ROWS
        diffs = ((change, diff_rows(change)) for change in self.work.proposal.changes)
        return [
            (change, [replace(row, text=visible(row.text)) for row in rows[:most]], len(rows) - len(rows[:most]))
            for change, rows in diffs
            if rows
        ]

    @property
    def lines(self) -> list[str]:
        proposal = self.work.proposal
        rows = [f"{row.sign} {row.text}" for _, rows, _ in self.diffs for row in rows]
        return list(filter(None, [self.title, *rows, self.code, proposal.note]))


def visible(text: str) -> str:
    """What is approved must look like what it is."""
    return _INVISIBLE.sub(lambda match: f"‹U+{ord(match[0]):04X}›", text)


def total_counts(changes: tuple[Change, ...] | list[Change]) -> tuple[int, int]:
    counts = [line_counts(change) for change in changes]
    return sum(added for added, _ in counts), sum(removed for _, removed in counts)


def changes_line(turn: Turn) -> str:
    if turn.undone:
        return turn.undone.sentence
    return f"Changed {', '.join(turn.changed_paths)}." if turn.changes else ""
