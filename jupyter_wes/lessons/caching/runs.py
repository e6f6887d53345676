"""An agent's requests as Wes builds them, and the same requests with one mistake each."""

import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from itertools import islice

from jupyter_wes.context.accounting import count_categories
from jupyter_wes.context.window import Prompt, Section
from jupyter_wes.lessons.kit.scratch import counter
from jupyter_wes.lessons.kit.tables import Remark
from jupyter_wes.lessons.window.arguments import within
from jupyter_wes.lessons.window.rehearsal import Call, click_project, rehearse
from jupyter_wes.llm.messages import ToolResult
from jupyter_wes.llm.tokens import Count

SECONDS_A_ROUND = 10
_MOST_ROUNDS = 40
_READ_TOKENS = 1950  # With its call, a round then adds about 2,000.
_SLICE_TOKENS = 350  # And so does the first request.
_QUESTION = "Read through this package, and list the places where an error message could be clearer."
_LONGEST_PAUSE = 7 * 24 * 60


@dataclass(frozen=True)
class Round:
    """`at` is in seconds from the start. `rewrite` names what changed the history just before it."""

    prompt: Prompt
    at: float
    rewrite: str = ""


@dataclass(frozen=True, repr=False, eq=False)
class Run:
    name: str
    rounds: tuple[Round, ...]
    count: Count
    counted: str

    def __repr__(self) -> str:
        sizes = [sum(count_categories(each.prompt, self.count).values()) for each in self.rounds]
        return (
            f"{self.name}: {len(sizes)} requests, from {sizes[0]:,} to {sizes[-1]:,} {self.counted}, and "
            f"{sum(sizes):,} in all. Wes built them and its read tool really ran, but a script chose the calls, "
            "and nothing was sent."
        )

    def _repr_html_(self) -> str:
        return Remark(repr(self))._repr_html_()

    def first(self, rounds: int) -> "Run":
        kept = self.rounds[: within(rounds, 2, len(self.rounds), "rounds")]
        return replace(self, name=f"{self.name}, {rounds} rounds", rounds=kept)

    def changed(self, name: str, change: Callable[[int, Round], Round]) -> "Run":
        """`change` is given each round with its number, from 1."""
        return replace(self, name=name, rounds=tuple(change(n, each) for n, each in enumerate(self.rounds, 1)))


def reading_agent(rounds: int = 30) -> Run:
    """It reads click's source from the top, a piece in each round, and is never compacted."""
    calls = list(islice(_reads(counter().count), within(rounds, 3, _MOST_ROUNDS, "rounds") - 1))
    turn = rehearse(_QUESTION, calls, _SLICE_TOKENS)
    timed = tuple(Round(prompt, index * SECONDS_A_ROUND) for index, prompt in enumerate(turn.prompts))
    return Run("Append only", timed, turn.model.count, turn.counted)


def _reads(count: Count) -> Iterator[Call]:
    """The end of a file, which would be a shorter piece, is skipped."""
    root = click_project().root
    for file in sorted(root.rglob("*.py"), key=lambda file: (-file.stat().st_size, file.name)):
        start, size = 1, 0
        for number, line in enumerate(file.read_text("utf-8").split("\n"), 1):
            if (size := size + count(f"{line}\n")) >= _READ_TOKENS:
                yield "read", {"path": file.relative_to(root).as_posix(), "start_line": start, "end_line": number}
                start, size = number + 1, 0


def with_timestamp(run: Run) -> Run:
    def stamp(_: int, each: Round) -> Round:
        clock = Section("Clock", f"The time is {datetime.min + timedelta(hours=9, seconds=each.at):%H:%M:%S}.")
        preamble = replace(each.prompt.preamble, sections=(clock, *each.prompt.preamble.sections))
        return replace(each, prompt=replace(each.prompt, preamble=preamble))

    return run.changed("Timestamp", stamp)


def with_shuffled_tools(run: Run) -> Run:
    def shuffle(number: int, each: Round) -> Round:
        tools = each.prompt.preamble.tools
        preamble = replace(each.prompt.preamble, tools=tuple(random.Random(number).sample(tools, len(tools))))
        return replace(each, prompt=replace(each.prompt, preamble=preamble))

    return run.changed("Shuffled tools", shuffle)


def with_edit(run: Run, result: int, before_round: int) -> Run:
    """One word is put in front of the result of round `result`, and stays there from `before_round` on."""
    within(before_round, 3, len(run.rounds), "before_round")
    index = 2 * within(result, 1, before_round - 2, "result")  # After the question, calls and results alternate.

    def edit(number: int, each: Round) -> Round:
        if number < before_round:
            return each
        entries = list(each.prompt.entries)
        blocks = entries[index].message.blocks
        edited = (replace(b, text=f"Outdated: {b.text}") if isinstance(b, ToolResult) else b for b in blocks)
        entries[index] = entries[index].with_blocks(edited)
        rewrite = "an edit" if number == before_round else each.rewrite
        return Round(replace(each.prompt, entries=tuple(entries)), each.at, rewrite)

    return run.changed(f"Result {result} edited", edit)


def with_pause(run: Run, minutes: int, before_round: int) -> Run:
    within(before_round, 2, len(run.rounds), "before_round")
    seconds = 60 * within(minutes, 0, _LONGEST_PAUSE, "minutes")
    name = f"{minutes:,}-minute pause"
    return run.changed(name, lambda number, each: replace(each, at=each.at + seconds * (number >= before_round)))
