"""What happens in a turn. The sidebar, the magic and the CLI only draw these; the log stores them."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from jupyter_wes.context.accounting import WindowUse
from jupyter_wes.context.items import Item, Slice, Steering
from jupyter_wes.context.window import Entry, Plan, Preamble
from jupyter_wes.editing.changes import Change
from jupyter_wes.editing.checking.findings import Finding
from jupyter_wes.llm.messages import Message, ToolResult
from jupyter_wes.llm.usage import Usage
from jupyter_wes.notebook.comparison.results import ResultsDiff


class ProposalKind(StrEnum):
    EDIT = "edit"
    RUN = "run"
    SHELL = "shell"
    RESTART = "restart"  # And run all. No consent to runs covers it, since the variables are lost.
    ACT = "act"  # A cell of a refresh that writes, sends, shells out or is billed. Only a person can allow it.
    PRIVATE = "private"  # A file that may hold secrets or is ignored. Only a person can allow reading or changing it.


class Verdict(StrEnum):
    ACCEPTED = "accepted"
    ALWAYS = "always"  # Accepted, with the same subject from now on.
    TURN = "turn"  # Accepted, with all of its kind in this turn.
    AND_RUN = "and_run"  # Accepted, and the code cells that it writes are to be run.
    REJECTED = "rejected"
    ALLOWED = "allowed"  # Without asking.
    UNANSWERED = "unanswered"


class RunState(StrEnum):
    FINISHED = "finished"
    FAILED = "failed"
    RUNNING = "running"
    QUEUED = "queued"
    UNKNOWN = "unknown"  # Nothing saw it end.


class Outcome(StrEnum):
    ANSWERED = "answered"
    STOPPED = "stopped"
    FAILED = "failed"
    NO_MODEL = "no_model"
    PAUSED = "paused"


class Purpose(StrEnum):
    """Why a request is sent."""

    ANSWER = "answer"
    EXPLORE = "explore"
    SUMMARY = "summary"
    SETTLEMENT = "settlement"


CONFLICT = "Conflict: "  # How a result starts if what the model saw has changed since.
UNDER_WAY = (RunState.RUNNING, RunState.QUEUED)
YES = (Verdict.ACCEPTED, Verdict.ALWAYS, Verdict.TURN, Verdict.AND_RUN, Verdict.ALLOWED)


@dataclass(frozen=True)
class Proposal:
    """`subject` is the file, notebook or command that "always allow" covers. `note` says what accepting does.

    `parts` has the number of each change's part, which the user may drop. A run with `changes` makes them first.
    An edit that `can_run` writes code cells of the user's notebook, which they may have run as they accept it.
    """

    kind: ProposalKind
    title: str
    subject: str
    note: str = ""
    changes: tuple[Change, ...] = ()
    code: str = ""
    parts: tuple[int, ...] = ()
    can_run: bool = False

    @property
    def part_numbers(self) -> range:
        return range(1, max(self.parts, default=1) + 1)

    @property
    def paths(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(change.path for change in self.changes))

    def part(self, number: int) -> tuple[Change, ...]:
        """A proposal from before there were parts is all one."""
        parts = self.parts or (1,) * len(self.changes)
        return tuple(change for change, part in zip(self.changes, parts, strict=True) if part == number)


@dataclass
class Work:
    """What a tool call proposed, what was decided, and what came of it.

    `ticket` is what an answer must quote; a proposal that needs none has none. `further` are the questions that
    came up while it was carried out, and `diff` is what a refresh did to the results.
    """

    proposal: Proposal
    ticket: str
    verdict: Verdict | None = None
    comment: str = ""
    changes: tuple[Change, ...] = ()
    findings: tuple[Finding, ...] = ()
    output: str = ""
    run_id: str = ""
    run_state: RunState | None = None
    cells_left: tuple[int, ...] = ()
    dropped: tuple[int, ...] = ()
    gaps: tuple[str, ...] = ()
    further: tuple["Work", ...] = ()
    diff: ResultsDiff | None = None

    @property
    def latest(self) -> "Work":
        """The one that an answer is for."""
        return self.further[-1] if self.further else self


@dataclass(frozen=True)
class ModelChosen:
    """The conversation's own choice. None leaves it to the settings."""

    model: str | None = None
    effort: str | None = None
    mode: str | None = None


@dataclass(frozen=True)
class TurnStarted:
    """With `replaces`, the conversation goes back to how it was before the turn of that number."""

    question: str
    steering: Steering = Steering()  # noqa: RUF009 (it is frozen)
    replaces: int | None = None


@dataclass(frozen=True)
class TurnResumed:
    """The last turn goes on, past the limits that paused it. If it had no reply, its question is laid out anew."""


@dataclass(frozen=True)
class EpochStarted:
    """From here on each request extends the last. The history stays, without its thinking.

    `withdrawn` holds how each memory's block starts that leaves the history.
    """

    preamble: Preamble
    withdrawn: tuple[str, ...] = ()


@dataclass(frozen=True)
class Kept:
    """How many of the user's sentences a compaction pinned and dropped, and how many turns stayed.

    `dropped_rules` is 0, except in what earlier versions stored.
    """

    sentences: int
    dropped: int
    dropped_rules: int
    turns: int
    summary_fault: str = ""


@dataclass(frozen=True)
class Compacted:
    """A new epoch, with `entries` as its history: a record of the turns `up_to` that one, then those that stay.

    `before` and `after` are estimates. `ceiling` is the new threshold, if the provider refused the prompt.
    """

    cause: str
    preamble: Preamble
    entries: tuple[Entry, ...]
    before: int
    after: int
    summary: str
    up_to: int
    kept: Kept
    ceiling: int | None = None

    @property
    def sentence(self) -> str:
        return f"Compacted from about {self.before:,} to {self.after:,} tokens."


@dataclass(frozen=True)
class Settled:
    """Memory was drawn from the turns `up_to` that one. Only ids are logged, so that an entry can be forgotten.

    `quotes` are the user's words that the model found to be rules, and `revoked` those that it found taken back.
    """

    up_to: int
    batch: str = ""
    added: tuple[int, ...] = ()
    merged: tuple[int, ...] = ()
    superseded: tuple[int, ...] = ()
    refused: tuple[str, ...] = ()
    quotes: tuple[str, ...] = ()
    revoked: tuple[str, ...] = ()

    @property
    def is_news(self) -> bool:
        return bool(self.added or self.superseded or self.refused)


@dataclass(frozen=True)
class SettledEarlier:
    """Shows a settlement that took place in the background. `is_own` if it was of this conversation."""

    settled: Settled
    is_own: bool = False


@dataclass(frozen=True)
class PlanChanged:
    plan: Plan


@dataclass(frozen=True)
class StepStarted:
    """A new epoch, in which `record` and `opening` take the place of the whole history. `number` counts from 1."""

    number: int
    title: str
    preamble: Preamble
    record: str
    opening: Message
    chosen: Slice


@dataclass(frozen=True)
class Noticed:
    text: str


@dataclass(frozen=True)
class TextStreamed:
    """Not stored: the finished message holds the same text."""

    text: str


@dataclass(frozen=True)
class MessageAdded:
    """A question with the code chosen for it, or a reply."""

    message: Message
    chosen: Slice | None = None


@dataclass(frozen=True)
class ToolAnswered:
    """`items` is the code that the result shows."""

    result: ToolResult
    items: tuple[Item, ...] = ()


@dataclass(frozen=True)
class Proposed:
    """With a `ticket`, the turn waits for the user. `others` are the calls before this one that share the proposal.

    One that `is_further` comes up while the call's first proposal is carried out.
    """

    call_id: str
    proposal: Proposal
    ticket: str = ""
    others: tuple[str, ...] = ()
    is_further: bool = False


@dataclass(frozen=True)
class Decided:
    """`dropped` are the parts that the user left out of what they accepted."""

    call_id: str
    verdict: Verdict
    comment: str = ""
    dropped: tuple[int, ...] = ()


@dataclass(frozen=True)
class Changing:
    """Stored before the changes are made. A later one for the same call corrects it."""

    call_id: str
    changes: tuple[Change, ...]


@dataclass(frozen=True)
class Checked:
    """`gaps` say what could not be checked."""

    call_id: str
    findings: tuple[Finding, ...]
    gaps: tuple[str, ...] = ()


@dataclass(frozen=True)
class OutputStreamed:
    """All that a run shows so far. Not stored."""

    call_id: str
    text: str


@dataclass(frozen=True)
class Ran:
    """How a run stood when its call returned. With `turn`, how that turn's run has gone on since.

    `earlier` is the output of the call's earlier cells, and `cells_left` are its later ones, which had not run by then.
    """

    call_id: str
    state: RunState
    run_id: str = ""
    output: str = ""
    earlier: str = ""
    cells_left: tuple[int, ...] = ()
    turn: int = 0


@dataclass(frozen=True)
class Compared:
    """For the user's card. The model has heard only what the call's result says of it."""

    call_id: str
    diff: ResultsDiff


@dataclass(frozen=True)
class Undone:
    """Some edits to the files `left` stay, at the user's word. The files `lost` could not be found."""

    turn: int
    paths: tuple[str, ...]
    had_runs: bool = False
    left: tuple[str, ...] = ()
    lost: tuple[str, ...] = ()

    @property
    def is_whole(self) -> bool:
        return not (self.left or self.lost)

    @property
    def label(self) -> str:
        if self.is_whole:
            return "Undone"
        return "Undone in part" if self.paths else "Not undone"

    @property
    def sentence(self) -> str:
        told = []
        if self.paths:
            told.append(f"Took back {'edits' if self.left else 'the edits'} to {', '.join(self.paths)}.")
        if self.left:
            told.append(f"Left what could not be taken back in {', '.join(self.left)}.")
        if self.lost:
            told.append(f"Not found in the project: {', '.join(self.lost)}.")
        runs = ", as does whatever the turn’s runs did" if self.had_runs else ""
        return f"{' '.join(told) or 'None of its edits was still there.'} Kernel state stays as it is{runs}."


@dataclass(frozen=True)
class Rerooted:
    """The conversation has come to a project with another root. `former` is the old root, seen from the new."""

    former: str


@dataclass(frozen=True)
class RequestReported:
    """A copy of the ledger's row for the request under way, with where the tokens went.

    `at` is when it was sent, in Unix time. `cache_miss` says why the cache did not serve the last request's prompt.
    `endpoint` is the fingerprint of where it went. Before 0.3, neither that nor `provider` was stored.
    """

    model: str
    usage: Usage
    cost: float | None
    complete: bool
    window: WindowUse
    at: float
    purpose: Purpose = Purpose.ANSWER
    effort: str | None = None
    cache_miss: str = ""
    provider: str = ""
    endpoint: str = ""


@dataclass(frozen=True)
class RequestStarted:
    """Stored before sending, so that a request stays on the meter, as incomplete, if the process dies."""

    request: RequestReported


@dataclass(frozen=True)
class AnswerCut:
    """What the user had read of a reply that then failed. The model is not sent it."""

    text: str


@dataclass(frozen=True)
class Previewed:
    """A request that was not sent. `cost` is an estimate for its input, of which `cached` tokens should be cached."""

    model: str
    body: dict[str, Any]
    window: WindowUse
    cost: float | None
    cached: int = 0


@dataclass(frozen=True)
class TurnEnded:
    """`limits` names the settings that paused it. `may_pass` says that its fault was a passing one."""

    outcome: Outcome
    message: str = ""
    seconds: float = 0.0
    first_token_seconds: float | None = None
    limits: tuple[str, ...] = ()
    may_pass: bool = False


Event = (
    ModelChosen
    | TurnStarted
    | TurnResumed
    | EpochStarted
    | Compacted
    | Settled
    | SettledEarlier
    | PlanChanged
    | StepStarted
    | Noticed
    | TextStreamed
    | MessageAdded
    | ToolAnswered
    | Proposed
    | Decided
    | Changing
    | Checked
    | OutputStreamed
    | Ran
    | Compared
    | Undone
    | Rerooted
    | RequestReported
    | RequestStarted
    | AnswerCut
    | Previewed
    | TurnEnded
)


NOT_STORED = (TextStreamed, OutputStreamed)
