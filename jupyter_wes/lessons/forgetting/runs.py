"""The ways to reach turn 30. Each gives the last request."""

from collections.abc import Iterable, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cache

from jupyter_wes.agent.commands import run_command, settlement_text
from jupyter_wes.agent.session import Session
from jupyter_wes.base.errors import WesError
from jupyter_wes.context.accounting import tokens_of
from jupyter_wes.context.window import Entry, Prompt
from jupyter_wes.lessons.forgetting.script import BREAKS, RULES, SCRIPT, Exchange
from jupyter_wes.lessons.forgetting.stage import Ask, Stage, count, finished, no_model
from jupyter_wes.lessons.kit.scratch import scratch_folder, scratch_workspace
from jupyter_wes.llm.messages import Message, Request, Text, ToolResult
from jupyter_wes.memory.store import Memories
from jupyter_wes.workspace.root import Workspace

BUDGET = 4000  # Tokens of history. The system prompt and the tools come on top.
PLAIN, COMPACTION, SETTLEMENT = "plain summary", "compaction", "settlement"
_PLAIN_TASK = (
    "Summarize this conversation for the assistant who continues it. Keep every rule and decision of the user."
)


@dataclass(frozen=True)
class Run:
    """`memory` is what the system prompt has of it. `sent` is tokens by turn, and `notes` are by break."""

    entries: Sequence[Entry]
    memory: Sequence[str] = ()
    sent: Sequence[int] = ()
    notes: dict[int, str] = field(default_factory=dict)

    @classmethod
    def of(cls, prompt: Prompt, sent: Sequence[int], notes: dict[int, str] | None = None) -> "Run":
        memory = [section.text for section in prompt.preamble.sections if section.category == "memory"]
        return cls(prompt.entries, memory, tuple(sent), notes or {})

    @property
    def text(self) -> str:
        blocks = (block for entry in self.entries for block in entry.message.blocks)
        return "\n".join([*self.memory, *(block.text for block in blocks if isinstance(block, Text | ToolResult))])

    @property
    def all_memory(self) -> list[str]:
        """With what the questions brought."""
        blocks = (block for entry in self.entries for block in entry.message.blocks)
        return [
            *self.memory,
            *(block.text for block in blocks if isinstance(block, Text) and block.category == "memory"),
        ]

    @property
    def tokens(self) -> int:
        return tokens_of(self.entries, count) + sum(map(count, self.memory))


def step(kind: str, turn: int) -> str:
    return f"{kind} after turn {turn}"


def entries_of(exchanges: Iterable[Exchange]) -> list[Entry]:
    return [Entry(message, exchange.number) for exchange in exchanges for message in exchange.messages]


SIZES = tuple(tokens_of(entries_of([exchange]), count) for exchange in SCRIPT)


def first_that_fits(sizes: Sequence[int], budget: int) -> int:
    """The index of the oldest turn in a sliding window. The last turn always stays."""
    return next((index for index in range(len(sizes)) if sum(sizes[index:]) <= budget), len(sizes) - 1)


def sliding_window(budget: int) -> Run:
    return Run(entries_of(SCRIPT[first_that_fits(SIZES, budget) :]))


async def plain_summary(ask: Ask) -> Run:
    """At each break the summary so far and the turns since become a new summary. Like Wes's, it reads no table."""
    summary, since, notes = "", 0, {}
    for turn in BREAKS:
        dialogue = "".join(f"User: {e.user}\nAssistant: {e.assistant}\n" for e in SCRIPT[since:turn])
        text = f"Summary of what came before: {summary}\n\n" * bool(summary) + f"{dialogue}\n{_PLAIN_TASK}"
        summary = await ask(step(PLAIN, turn), Request("", "", (), (Message("user", (Text(text),)),), 0))
        since, notes[turn] = turn, summary
    head = Entry(Message("user", (Text(summary),)), 0)
    first = first_that_fits(SIZES, BUDGET - tokens_of([head], count))  # To be fair, it gets all of the budget too.
    return Run([head, *entries_of(SCRIPT[min(first, since) :])], notes=notes)


async def compacted(ask: Ask) -> Run:
    stage, notes = Stage(_empty_project(), ask), {}
    for exchange in SCRIPT:
        prompt = await stage.play(exchange)
        if exchange.number in BREAKS:
            notes[exchange.number] = (await stage.compact(BUDGET, step(COMPACTION, exchange.number))).summary
    return Run.of(prompt, stage.sent, notes)


async def one_long() -> Run:
    stage = Stage(_empty_project(), no_model)
    prompts = [await stage.play(exchange) for exchange in SCRIPT]
    return Run.of(prompts[-1], stage.sent)


async def three_short(ask: Ask | None) -> Run:
    """Without `ask` nothing is settled, and the user keeps each rule with /remember."""
    workspace, sent, notes = _empty_project(), [], {}
    for start, end in zip((0, *BREAKS), (*BREAKS, len(SCRIPT)), strict=True):
        stage = Stage(workspace, ask or no_model)
        for exchange in SCRIPT[start:end]:
            prompt = await stage.play(exchange)
            if ask is None:
                _remember_rules(workspace, exchange)
        if ask and end in BREAKS:
            try:
                notes[end] = settlement_text(workspace, await stage.settle(step(SETTLEMENT, end)))
            except WesError as error:
                notes[end] = f"Nothing was remembered. {error}"
        sent += stage.sent
    return Run.of(prompt, sent, notes)


def _remember_rules(workspace: Workspace, exchange: Exchange) -> None:
    session = Session(workspace)
    for rule in RULES:
        if rule.says in exchange.user:
            run_command(session, f"/remember {rule.says}")
        elif rule.last_word in exchange.user:
            for outdated in Memories(workspace).entries(query=rule.says):
                run_command(session, f"/forget {outdated.id}")
            run_command(session, f"/remember {rule.reversal}")


def _empty_project() -> Workspace:
    return scratch_workspace(scratch_folder())


@cache
def _all_but_the_last() -> Stage:
    async def play() -> Stage:
        stage = Stage(_empty_project(), no_model)
        for exchange in SCRIPT[:-1]:
            await stage.play(exchange)
        return stage

    return finished(play())


@cache
def compacted_by_code(budget: int) -> Run:
    """Compacted just before the last question, the worst moment, and as if the summary had failed."""
    earlier = _all_but_the_last()

    async def go_on() -> Run:
        stage = Stage(earlier.workspace, no_model, deepcopy(earlier.transcript))
        await stage.compact(budget)
        return Run.of(await stage.play(SCRIPT[-1]), ())

    return finished(go_on())
