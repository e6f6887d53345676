"""The ways to reach turn 30, and a real model's summaries and settlements along the way.

Those replies are recorded by step. They belong to the script, whatever Wes's prompts become.
"""

from collections.abc import Callable, Coroutine, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cache, partial
from itertools import pairwise
from pathlib import Path
from typing import Any

from jupyter_wes import WesError
from jupyter_wes.lessons.forgetting.script import BREAKS, RULES, SCRIPT, SIZES, kept, script_digest
from jupyter_wes.lessons.kit.conversation import Exchange, History, ScriptedConversation
from jupyter_wes.lessons.kit.display import Remark, Summarized
from jupyter_wes.lessons.kit.exercises import checked, expect
from jupyter_wes.lessons.kit.memory import ThrowawayMemory
from jupyter_wes.lessons.kit.project import ScratchProject
from jupyter_wes.lessons.kit.recordings import Recording
from jupyter_wes.lessons.kit.rehearsal import finished

COMMAND = "python -m jupyter_wes.lessons.forgetting"
BUDGET = 4000  # Tokens of history. The system prompt and the tools come on top.
_PLAIN_TASK = (
    "Summarize this conversation for the assistant who continues it. Keep every rule and decision of the user."
)
# For the exercise: the sizes of some turns, and a budget.
_CASES = (([5, 9, 3, 4], 13), ([5, 9, 3, 4], 12), ([2, 1, 8, 3], 7), ([2, 2, 2], 50), (list(SIZES), BUDGET))

# A model's reply, from the name of a step, the system prompt and the user's message.
Ask = Callable[[str, str, str], Coroutine[Any, Any, str]]


class Method(StrEnum):
    """Of carrying a conversation over a break with a model's help."""

    PLAIN = "plain summary"
    COMPACTION = "compaction"
    SETTLEMENT = "settlement"

    def after(self, turn: int) -> str:
        """The name of that step, as recordings have it."""
        return f"{self} after turn {turn}"


STEPS = tuple(method.after(turn) for method in Method for turn in BREAKS)


@dataclass(frozen=True)
class Run:
    """`last` is what goes with turn 30. `sent` is tokens by turn, and `notes` are by break."""

    last: History
    sent: Sequence[int] = ()
    notes: dict[int, str] = field(default_factory=dict)


def first_that_fits(sizes: Sequence[int], budget: int) -> int:
    """The index of the oldest turn in a sliding window. The last turn always stays."""
    return next((index for index in range(len(sizes)) if sum(sizes[index:]) <= budget), len(sizes) - 1)


def sliding_window(budget: int) -> Run:
    return Run(History.of(SCRIPT[first_that_fits(SIZES, budget) :]))


def summarized(ask: Ask) -> Run:
    """At each break the summary so far and the turns since become a new summary. Like Wes's, it reads no table."""
    summary = ""
    since = 0
    notes = {}
    for turn in BREAKS:
        earlier = f"Summary of what came before: {summary}\n\n" if summary else ""
        dialogue = "".join(f"User: {each.user}\nAssistant: {each.assistant}\n" for each in SCRIPT[since:turn])
        summary = finished(ask(Method.PLAIN.after(turn), "", f"{earlier}{dialogue}\n{_PLAIN_TASK}"))
        notes[turn] = summary
        since = turn
    # To be fair, it gets all of the budget too.
    first = first_that_fits(SIZES, BUDGET - History.of([], summary).tokens)
    return Run(History.of(SCRIPT[min(first, since) :], summary), notes=notes)


def compacted(ask: Ask) -> Run:
    conversation = ScriptedConversation(ScratchProject.with_files({}))
    notes = {}
    for exchange in SCRIPT:
        last = conversation.play(exchange)
        if exchange.number in BREAKS:
            step = Method.COMPACTION.after(exchange.number)
            notes[exchange.number] = conversation.compact(BUDGET, partial(ask, step))
    return Run(last, conversation.sent, notes)


@cache
def compacted_by_code(budget: int) -> Run:
    """Compacted just before the last question, the worst moment, and as if the summary had failed."""
    conversation = _all_but_the_last().copy()
    conversation.compact(budget)
    return Run(conversation.play(SCRIPT[-1]))


@cache
def one_long() -> Run:
    conversation = _all_but_the_last().copy()
    return Run(conversation.play(SCRIPT[-1]), conversation.sent)


@cache
def _all_but_the_last() -> ScriptedConversation:
    conversation = ScriptedConversation(ScratchProject.with_files({}))
    for exchange in SCRIPT[:-1]:
        conversation.play(exchange)
    return conversation


def three_short(ask: Ask | None) -> Run:
    """Without `ask` nothing is settled, and the user keeps each rule with /remember."""
    project = ScratchProject.with_files({})
    sent = []
    notes = {}
    for start, end in pairwise((0, *BREAKS, len(SCRIPT))):
        conversation = ScriptedConversation(project)
        for exchange in SCRIPT[start:end]:
            last = conversation.play(exchange)
            if ask is None:
                _remember_rules(ThrowawayMemory(project), exchange)
        if ask and end in BREAKS:
            try:
                notes[end] = conversation.settle(partial(ask, Method.SETTLEMENT.after(end)))
            except WesError as error:
                notes[end] = f"Nothing was remembered. {error}"
        sent += conversation.sent
    return Run(last, sent, notes)


def _remember_rules(memory: ThrowawayMemory, exchange: Exchange) -> None:
    for rule in RULES:
        if rule.says in exchange.user:
            memory.remember(rule.says)
        elif rule.last_word in exchange.user:
            memory.forget(rule.says)
            memory.remember(rule.reversal)


@dataclass(frozen=True, eq=False, repr=False)
class Replies(Summarized):
    recording: Recording

    def __getitem__(self, step: str) -> str:
        return str(self.recording.data["replies"][step])

    async def ask(self, step: str, system: str, user: str) -> str:
        return self[step]

    def summary(self) -> Remark:
        return Remark(self.recording.label)


def recorded(file: str | Path | None = None) -> Replies:
    """The replies that come with the lesson, or those in a file of your own."""
    recording = Recording.load("forgetting") if file is None else read_recording(Path(file).expanduser())
    if missing := [name for name in STEPS if name not in recording.data["replies"]]:
        raise WesError(f"The recording lacks the {missing[0]}. Run {COMMAND} on the same file to finish it.")
    return Replies(of_this_script(recording))


def read_recording(file: Path) -> Recording:
    try:
        recording = Recording.read(file)
        if all(isinstance(text, str) for text in (recording.data["script"], *recording.data["replies"].values())):
            return recording
    except OSError as error:
        raise WesError(f"Cannot read {file}: {error.strerror}. {COMMAND} FILE makes a recording.") from None
    except (ValueError, TypeError, KeyError, AttributeError):
        pass
    raise WesError(f"{file} is not a recording of this lesson.")


def of_this_script(recording: Recording) -> Recording:
    if recording.data["script"] != script_digest():
        raise WesError(f"The script has changed since these replies were recorded. Run {COMMAND} with a new file.")
    return recording


def check_both_ends(both_ends: Any) -> Remark:
    def test(function: Callable[[list[int], int], Any]) -> str:
        for sizes, budget in _CASES:
            chosen = function(list(sizes), budget)
            case = f"For {sizes if len(sizes) < 9 else 'the script'} within {budget:,}, you keep {chosen}."
            is_indexes = isinstance(chosen, list) and all(type(n) is int and 0 <= n < len(sizes) for n in chosen)
            expect(is_indexes, f"{case} Return a list of positions, counted from 0.")
            expect(chosen == sorted(set(chosen)), f"{case} Name each turn once, the oldest first.")
            expect(0 in chosen, f"{case} The first turn always stays.")
            expect(sum(sizes[n] for n in chosen) <= budget, f"{case} That is too much: the first turn counts too.")
            first = 1 + first_that_fits(sizes[1:], budget - sizes[0])
            expect(all(n >= first for n in chosen[1:]), f"{case} Go back from the end, and stop at the first misfit.")
            expect(len(chosen) - 1 == len(sizes) - first, f"{case} Another of the latest turns would fit.")
        yours = kept(History.of(SCRIPT[n] for n in chosen).text)
        plain = kept(sliding_window(BUDGET).last.text)
        won = [rule.name for rule in yours if rule not in plain] or ["none"]
        lost = [rule.name for rule in plain if rule not in yours] or ["none"]
        return f"Against the sliding window, rules won: {', '.join(won)}. Rules lost: {', '.join(lost)}."

    return checked(both_ends, test)
