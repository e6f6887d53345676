"""An agent's requests as Wes builds them, and the same requests with one mistake each."""

import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from itertools import islice
from typing import Any

from jupyter_wes.lessons.kit.counting import DEFAULT_BUDGET, Count, Tokenizer
from jupyter_wes.lessons.kit.display import Remark, Summarized
from jupyter_wes.lessons.kit.exercises import NotYetError, checked, expect, within
from jupyter_wes.lessons.kit.project import Span, click_project
from jupyter_wes.lessons.kit.rehearsal import Call, read_call, rehearse_turn
from jupyter_wes.lessons.kit.requests import Round

_SECONDS_A_ROUND = 10
_MOST_ROUNDS = 40
_READ_TOKENS = 1950  # With its call, a round then adds about 2,000.
_QUESTION = "Read through this package, and list the places where an error message could be clearer."
_LONGEST_PAUSE = 7 * 24 * 60

# The pieces that a student arranges.
_TOOLS = ("Tool: edit", "Tool: graph", "Tool: read", "Tool: run", "Tool: search")
_INSTRUCTIONS = "You are a coding assistant."
_MESSAGES = ("Why does checkout fail?", "Call: read checkout", "Result: def checkout", "Call: run", "Result: passed")


@dataclass(frozen=True, repr=False, eq=False)
class Run(Summarized):
    name: str
    rounds: tuple[Round, ...]
    tokenizer: Tokenizer

    def summary(self) -> Remark:
        sizes = [each.request.tokens for each in self.rounds]
        return Remark(
            f"{self.name}: {len(sizes)} requests, from {sizes[0]:,} to {sizes[-1]:,} {self.tokenizer.unit}, and "
            f"{sum(sizes):,} in all. Wes built them and its read tool really ran, but a script chose the calls, "
            "and nothing was sent."
        )

    def first(self, rounds: int) -> "Run":
        kept = self.rounds[: within("rounds", rounds, 2, len(self.rounds))]
        return replace(self, name=f"{self.name}, {rounds} rounds", rounds=kept)

    def changed(self, name: str, change: Callable[[int, Round], Round]) -> "Run":
        """`change` is given each round with its number, from 1."""
        return replace(self, name=name, rounds=tuple(change(n, each) for n, each in enumerate(self.rounds, 1)))


def reading_agent(rounds: int = 30) -> Run:
    """It reads click's source from the top, a piece in each round, and is never compacted."""
    rounds = within("rounds", rounds, 3, _MOST_ROUNDS)
    tokenizer = Tokenizer.at_hand()
    calls = list(islice(_reads(tokenizer.count), rounds - 1))
    requests = rehearse_turn(click_project(), _QUESTION, calls, DEFAULT_BUDGET, tokenizer.count)
    timed = tuple(Round(request, index * _SECONDS_A_ROUND) for index, request in enumerate(requests))
    return Run("Append only", timed, tokenizer)


def _reads(count: Count) -> Iterator[Call]:
    """The end of a file, which would be a shorter piece, is skipped."""
    root = click_project().root
    for file in sorted(root.rglob("*.py"), key=lambda file: (-file.stat().st_size, file.name)):
        start = 1
        size = 0
        for number, line in enumerate(file.read_text("utf-8").split("\n"), 1):
            size += count(f"{line}\n")
            if size >= _READ_TOKENS:
                yield read_call(Span(file.relative_to(root).as_posix(), None, start, number))
                start = number + 1
                size = 0


def with_timestamp(run: Run) -> Run:
    def stamp(number: int, each: Round) -> Round:
        now = datetime.min + timedelta(hours=9, seconds=each.at)
        return replace(each, request=each.request.with_first_section("Clock", f"The time is {now:%H:%M:%S}."))

    return run.changed("Timestamp", stamp)


def with_shuffled_tools(run: Run) -> Run:
    def shuffle(number: int, each: Round) -> Round:
        return replace(each, request=each.request.with_shuffled_tools(seed=number))

    return run.changed("Shuffled tools", shuffle)


def with_edit(run: Run, result: int, before_round: int) -> Run:
    """One word is put in front of the result of round `result`, and stays there from `before_round` on."""
    before_round = within("before_round", before_round, 3, len(run.rounds))
    result = within("result", result, 1, before_round - 2)

    def edit(number: int, each: Round) -> Round:
        if number < before_round:
            return each
        rewrite = "an edit" if number == before_round else each.rewrite
        return Round(each.request.with_result_prefixed(result, "Outdated: "), each.at, rewrite)

    return run.changed(f"Result {result} edited", edit)


def with_pause(run: Run, minutes: int, before_round: int) -> Run:
    before_round = within("before_round", before_round, 2, len(run.rounds))
    seconds = 60 * within("minutes", minutes, 0, _LONGEST_PAUSE)

    def delay(number: int, each: Round) -> Round:
        return each if number < before_round else replace(each, at=each.at + seconds)

    return run.changed(f"{minutes:,}-minute pause", delay)


def check_arrange(answer: Any) -> Remark:
    def test(arrange: Callable[..., Any]) -> str:
        last: list[str] = []
        for length in range(1, len(_MESSAGES) + 1, 2):
            tools = random.Random(length).sample(_TOOLS, len(_TOOLS))
            messages = _MESSAGES[:length]
            now = f"The time is 09:0{length}."
            request = arrange(tools, _INSTRUCTIONS, list(messages), now)
            is_flat = isinstance(request, list | tuple) and all(isinstance(piece, str) for piece in request)
            expect(is_flat, "Return one flat list of strings.")
            is_whole = sorted(request) == sorted([*_TOOLS, _INSTRUCTIONS, *messages, now])
            expect(is_whole, "The model needs each tool, the instructions, each message and the time, once each.")
            expect(tuple(p for p in request if p in messages) == messages, "Keep the messages in their order.")
            shared = next((n for n, (old, new) in enumerate(zip(last, request, strict=False)) if old != new), len(last))
            if any(piece in request for piece in last[shared:]):
                raise NotYetError(f"The next request starts to differ at {last[shared]!r}. {_advice(last[shared])}")
            last = list(request)
        return f"The last request reuses {shared} pieces: all of the one before it but the time."

    return checked(answer, test)


def _advice(piece: str) -> str:
    if piece in _TOOLS:
        return "The tools need a fixed order, ahead of anything that grows."
    return "All that comes after it is lost. What never changes goes first, and what always changes last."
