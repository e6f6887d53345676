"""Runs the experiment on the configured model, once the user has seen the cost and agreed."""

import asyncio
import shlex
import time
from collections.abc import Callable, Sequence
from concurrent.futures import wait
from contextlib import suppress
from datetime import date
from pathlib import Path

from jupyter_wes.agent.model import Model
from jupyter_wes.agent.replies import CUT_SHORT
from jupyter_wes.base.errors import NoModelError, WesError
from jupyter_wes.base.threads import in_thread
from jupyter_wes.context.window import Entry, Preamble, Prompt, Section
from jupyter_wes.lessons.kit.recordings import Recording
from jupyter_wes.lessons.needle.plans import MAX_OUTPUT, ROUNDS, Plan, plan
from jupyter_wes.lessons.needle.results import Results, Trial
from jupyter_wes.lessons.needle.trials import Question, round_of
from jupyter_wes.llm.messages import Message, Reply, Text
from jupyter_wes.llm.usage import dollars

COMMAND = "python -m jupyter_wes.lessons.needle"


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
        print(planned := plan(rounds, lengths, max_output), flush=True)
    except NoModelError as error:
        print(error)
        return None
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
    design = [
        "--rounds",
        results.rounds,
        "--lengths",
        *planned.lengths,
        "--max-output",
        planned.model.settings.max_output,
    ]
    command = f"{COMMAND} {shlex.join(map(str, [file.name, *design]))}"
    try:
        Recording.of_today(source or results.model, command, results.as_data()).save(file)
    except OSError as error:
        raise WesError(f"Cannot save as {file.name}: {error.strerror}.") from None


def agreed() -> bool:
    """Where nobody can answer, the answer is no. A kernel without input raises a kind of NotImplementedError."""
    with suppress(EOFError, OSError, RuntimeError, ValueError, KeyboardInterrupt):
        return input("Send these requests? [y/N] ").strip().lower() in ("y", "yes")
    return False


def measure(planned: Plan, after_round: Callable[[Results], None]) -> Results:
    """An interrupt or a fault ends the run, and what was measured is kept."""
    model = planned.model
    results = Results(model.name, model.card.window, f"Measured on {date.today()} from {model.name}")
    try:
        in_thread("import", model.provider.warm_up).result()
        for seed in range(planned.rounds):
            for question in round_of(planned.lengths, seed):
                results.trials.append(_trial(model, question))
            after_round(results)
            print(f"Round {seed + 1} of {planned.rounds} is done.", flush=True)
    except KeyboardInterrupt:
        results.stopped = "It was interrupted."
    except WesError as error:
        results.stopped = model.without_keys(str(error))
    spent = model.ledger.total(this_workspace=True)
    print(f"Requests: {spent.requests:,}. Cost, from the reported usage: {dollars(spent.cost)}.")
    return results


def _trial(model: Model, question: Question) -> Trial:
    preamble = Preamble(model.name, (Section("Instructions", question.system),), ())
    started = time.monotonic()
    reply = _reply(model, Prompt(preamble, (Entry(Message("user", (Text(question.user),)), 0),)))
    answer = " ".join(block.text for block in reply.blocks if isinstance(block, Text)).strip()
    return Trial(
        *(question.task, question.seed, question.length, question.position, question.text, question.expected),
        answer=answer,
        verdict=question.verdict(answer),
        cut_off=reply.stop_reason in CUT_SHORT,
        sent=reply.usage.prompt,
        cached=reply.usage.cache_read,
        seconds=round(time.monotonic() - started, 2),
    )


def _reply(model: Model, prompt: Prompt) -> Reply:
    """On a thread, since a kernel's own is inside an event loop. An interrupt hangs up on the model."""
    runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)
    loop = runner.get_loop()
    task = loop.create_task(model.reply_to(prompt))

    def work() -> Reply:
        with runner:
            return loop.run_until_complete(task)

    future = in_thread("needle", work)
    try:
        while not wait([future], timeout=0.1).done:  # On Windows, an endless wait cannot be interrupted.
            pass
    except KeyboardInterrupt:
        with suppress(RuntimeError):  # It has just ended.
            loop.call_soon_threadsafe(task.cancel)
        raise
    return future.result()
