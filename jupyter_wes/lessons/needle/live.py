"""Runs the experiment on the configured model, once the user has seen the cost and agreed."""

import shlex
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from jupyter_wes import NoModelError, Usage, WesError
from jupyter_wes.lessons.kit.counting import dollars
from jupyter_wes.lessons.kit.exercises import plain
from jupyter_wes.lessons.kit.live import LiveModel, is_agreed, without_keys
from jupyter_wes.lessons.kit.recordings import Recording
from jupyter_wes.lessons.kit.rehearsal import finished
from jupyter_wes.lessons.needle.haystacks import SHORTEST, Question, round_of
from jupyter_wes.lessons.needle.results import Results, Trial

COMMAND = "python -m jupyter_wes.lessons.needle"
ROUNDS = 3
MAX_OUTPUT = 1000
_MOST_ROUNDS = 100
_USUAL_LONGEST = 27_000  # Longer haystacks cost real money, so they must be asked for.
_UNKNOWN_WINDOW_LONGEST = 2700
_SHORT_ANSWER = 20  # Tokens.
_FILLABLE = 0.8  # Of the window: the model may count more tokens than the estimator.


def run(
    rounds: int = ROUNDS,
    lengths: Sequence[int] | None = None,
    *,
    max_output: int = MAX_OUTPUT,
    save_as: str | Path | None = None,
) -> Results | None:
    """Shows the cost and asks. None means that nothing was measured, and the reason is printed.

    `lengths` are in tokens, and by default fit the model's window. `max_output` includes a model's thinking.
    `save_as` names a new file, which `recorded` reads back.
    """
    file = None if save_as is None else new_file(save_as)
    try:
        planned = plan(rounds, lengths, max_output)
    except NoModelError as error:
        print(error)
        return None
    print(planned, flush=True)
    if not agreed():
        print("Nothing was sent.")
        return None

    def keep(results: Results) -> None:
        if file:
            save(planned, results, file)

    results = measure(planned, keep)
    if not results.trials:
        print(f"Nothing was measured. {results.stopped}")
        return None
    if results.stopped:
        with suppress(WesError):  # Saving may be what failed, and the results must still come back.
            keep(results)
    return results


@dataclass(frozen=True)
class Plan:
    """What a run would send. `max_output` is as the user gave it."""

    model: LiveModel
    lengths: Sequence[int]
    rounds: int
    max_output: int

    def __str__(self) -> str:
        """Every round has the same sizes, give or take a sentence, so the first stands for all."""
        model = self.model
        questions = round_of(self.lengths, 0)
        sizes = {text: model.count(text) for text in {question.system for question in questions}}
        seen = set()
        best = []
        worst = []
        for question in questions:
            size = sizes[question.system] + model.count(question.user)
            cached = sizes[question.system] if question.system in seen else 0
            seen.add(question.system)
            best.append(Usage(cache_read=cached, cache_write=size - cached, output=_SHORT_ANSWER))
            worst.append(Usage(cache_write=size, output=model.max_output))
        low, high = model.cost(best), model.cost(worst)
        cost = "unknown, as this model has no known price"
        if low is not None and high is not None:
            cost = (
                f"{dollars(self.rounds * low)} if the cache works and answers are short; "
                f"{dollars(self.rounds * high)} with no hits and the longest answers"
            )
        assumed = "assumed to be " if model.window_is_assumed else ""
        return (
            f"Model: {model.name}, whose window is {assumed}{model.window:,}\n"
            f"Haystacks: about {', '.join(f'{length:,}' for length in self.lengths)} tokens; rounds: {self.rounds}\n"
            f"Requests: {self.rounds * len(questions):,}, "
            f"with about {self.rounds * sum(one.prompt for one in worst):,} tokens of input\n"
            f"Estimated cost: {cost}\n"
            "It goes on your ledger, and counts towards the day's limit."
        )


def plan(rounds: int, lengths: Sequence[int] | None, max_output: int) -> Plan:
    """Sends no prompt."""
    rounds, lengths, max_output = plain((rounds, lengths, max_output))
    if type(rounds) is not int or not 1 <= rounds <= _MOST_ROUNDS:
        raise WesError(f"rounds must be a whole number from 1 to {_MOST_ROUNDS}.")
    if type(max_output) is not int or max_output < 1:
        raise WesError("max_output must be a whole number above zero.")
    model = LiveModel("needle", max_output)
    room = int((model.window - model.max_output) * _FILLABLE)
    if room < SHORTEST:
        raise WesError(f"A window of {model.window:,} tokens is too small for this experiment.")
    if lengths is None:
        longest = min(room, _UNKNOWN_WINDOW_LONGEST if model.window_is_assumed else _USUAL_LONGEST)
        lengths = [max(longest // part // 100 * 100, SHORTEST) for part in (9, 3, 1)]
    if (
        not isinstance(lengths, Sequence)
        or not lengths
        or any(type(n) is not int or not SHORTEST <= n <= room for n in lengths)
    ):
        raise WesError(f"For this model's window, lengths must be a list of whole numbers from {SHORTEST} to {room:,}.")
    return Plan(model, sorted(set(lengths)), rounds, max_output)


def agreed() -> bool:
    with suppress(KeyboardInterrupt):
        return is_agreed("Send these requests?")
    return False


def measure(planned: Plan, after_round: Callable[[Results], None]) -> Results:
    """An interrupt or a fault ends the run, and what was measured is kept."""
    model = planned.model
    results = Results(model.name, model.window, f"Measured on {date.today()} from {model.name}")
    try:
        finished(model.connect())
        for seed in range(planned.rounds):
            for question in round_of(planned.lengths, seed):
                results.trials.append(_trial(model, question))
            after_round(results)
            print(f"Round {seed + 1} of {planned.rounds} is done.", flush=True)
    except KeyboardInterrupt:
        results.stopped = "It was interrupted."
    except WesError as error:
        results.stopped = without_keys(error)
    spent = model.spent()
    print(f"Requests: {spent.requests:,}. Cost, from the reported usage: {dollars(spent.cost)}.")
    return results


def _trial(model: LiveModel, question: Question) -> Trial:
    started = time.monotonic()
    reply = finished(model.reply_to(question.system, question.user))
    answer = " ".join(reply.texts).strip()
    return Trial(
        task=question.task.value,
        round=question.seed,
        length=question.length,
        position=question.position,
        question=question.text,
        expected=question.expected,
        answer=answer,
        verdict=question.verdict(answer).value,
        cut_off=reply.was_cut_off,
        sent=reply.usage.prompt,
        cached=reply.usage.cache_read,
        seconds=round(time.monotonic() - started, 2),
    )


def new_file(name: str | Path) -> Path:
    """Checked before any money is spent. An earlier run may have cost some too, so it is never replaced."""
    file = Path(name).expanduser()
    try:
        file.touch(exist_ok=False)
        file.unlink()
    except OSError as error:
        raise WesError(f"Cannot save as {name}: {error.strerror}. Choose another name.") from None
    return file


def save(planned: Plan, results: Results, file: Path, source: str | None = None) -> None:
    design = ["--rounds", results.rounds, "--lengths", *planned.lengths, "--max-output", planned.max_output]
    command = f"{COMMAND} {shlex.join(map(str, [file.name, *design]))}"
    try:
        Recording.of_today(source or results.model, command, results.as_data()).save(file)
    except OSError as error:
        raise WesError(f"Cannot save as {file.name}: {error.strerror}.") from None
