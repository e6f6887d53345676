"""Records the lesson's summaries and settlements from the configured model, after showing the cost and asking."""

import argparse
import asyncio
import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from jupyter_wes.agent.limits import check_limits
from jupyter_wes.agent.replies import text_of
from jupyter_wes.base.errors import NoModelError, WesError
from jupyter_wes.conversation.ledger import Ledger
from jupyter_wes.conversation.transcript import Turn
from jupyter_wes.lessons.forgetting.replies import COMMAND, of_this_script, read_recording
from jupyter_wes.lessons.forgetting.runs import SETTLEMENT, compacted, plain_summary, three_short
from jupyter_wes.lessons.forgetting.script import script_digest
from jupyter_wes.lessons.forgetting.stage import Ask, count
from jupyter_wes.lessons.kit.recordings import Recording
from jupyter_wes.lessons.kit.scratch import scratch_folder
from jupyter_wes.llm.messages import Message, Reply, Request, Text
from jupyter_wes.llm.prices import model_card
from jupyter_wes.llm.providers import choose_provider
from jupyter_wes.llm.usage import Usage, dollars
from jupyter_wes.workspace.root import Workspace, wes_home
from jupyter_wes.workspace.settings import load_settings

_LONGEST_REPLY = 4000  # Tokens, with any thinking.


class Recorder:
    """Saves each reply as it comes and never asks for one twice, so an interrupted recording can be finished."""

    def __init__(self, file: Path, only: str | None, note: str) -> None:
        self._file, self._only, self._settings = file, only, load_settings(wes_home())
        self._provider, self._card = choose_provider(self._settings, wes_home()), model_card(self._settings)
        if self._provider.missing_setup:
            raise NoModelError(self._provider.missing_setup)
        self._source = self._card.name + f" ({note})" * bool(note)
        self._most = min(self._settings.max_output, _LONGEST_REPLY)
        self._replies: dict[str, str] = {}
        self._failure: WesError | None = None
        self.ledger = Ledger(Workspace(scratch_folder(), wes_home()))
        if file.exists():
            earlier = of_this_script(read_recording(file))
            if earlier.source != self._source:
                raise WesError(f"{file} holds the replies of {earlier.source}. Name another file.")
            self._replies = earlier.data["replies"]

    def offer(self) -> str:
        """What the missing replies would cost. Empty if there are none."""
        sizes = []

        async def measure(step: str, request: Request) -> str:
            if self._wants(step):
                sizes.append(_size(request))
            return self._replies.get(step, "")

        asyncio.run(_every_step(measure))
        least, most = (self._card.cost(Usage(sum(sizes), output=n * len(sizes))) for n in (0, self._most))
        cost = "Its price is unknown" if most is None else f"That costs about {dollars(least)} to {dollars(most)}"
        offer = f"{len(sizes)} requests to {self._card.name}, with about {sum(sizes):,} tokens of input. {cost}."
        return offer if sizes else ""

    def record(self) -> None:
        self._save()  # A file that cannot be written shows before anything is paid for.
        asyncio.run(_every_step(self._ask))
        if self._failure:
            raise WesError(f"{self._failure} The replies so far are saved: run the same command to go on.")

    def _wants(self, step: str) -> bool:
        kind = "settlements" if step.startswith(SETTLEMENT) else "summaries"
        return step not in self._replies and self._only in (None, kind)

    async def _ask(self, step: str, request: Request) -> str:
        if self._wants(step) and not self._failure:
            request = replace(request, model=self._card.name, max_output=self._most, effort=self._settings.effort)
            try:
                reply = await self._send(request)
                self._replies[step] = text_of(Message("assistant", tuple(reply.blocks)))
                self._save()
                print(f"Recorded the {step}.", file=sys.stderr)
            except WesError as error:  # Compaction would carry on without a summary.
                self._failure = error
        return self._replies.get(step, "")

    async def _send(self, request: Request) -> Reply:
        reply, size = Reply(), _size(request)
        check_limits(self._settings, self.ledger, Turn(""), size, self._card.cost(Usage(size)))
        row = self.ledger.begin("forgetting", 1, self._card.name, "summary", None if self._card.price is None else 0.0)
        try:
            await self._provider.stream(request, reply, lambda text: None)
        finally:
            is_reported = reply.was_refused or reply.usage != Usage()
            cost = self._card.cost(reply.usage) if is_reported else None
            self.ledger.finish(row, reply.usage, cost, reply.was_refused or (is_reported and bool(reply.stop_reason)))
        return reply

    def _save(self) -> None:
        data = {"script": script_digest(), "replies": self._replies}
        try:
            Recording.of_today(self._source, f"{COMMAND} {self._file.name}", data).save(self._file)
        except OSError as error:
            raise WesError(f"Cannot write {self._file}: {error.strerror}.") from None


def _size(request: Request) -> int:
    texts = (block.text for message in request.messages for block in message.blocks if isinstance(block, Text))
    return count(request.system) + sum(map(count, texts))


async def _every_step(ask: Ask) -> None:
    for run in (plain_summary, compacted, three_short):
        await run(ask)


def _is_agreed() -> bool:
    with suppress(EOFError):
        return input("Send them? [y/N] ").strip().lower() in ("y", "yes")
    return False


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog=COMMAND, description=__doc__)
    parser.add_argument("file", type=Path, help="where the replies go; an unfinished recording is continued")
    parser.add_argument("--only", choices=("summaries", "settlements"), help="leave the others for a later run")
    parser.add_argument("--note", default="", help="for the label: what ran the model, and how")
    parser.add_argument("--yes", action="store_true", help="do not ask")
    options = parser.parse_args(arguments)
    try:
        recorder = Recorder(options.file, options.only, options.note)
        if not (offer := recorder.offer()):
            print(f"{options.file} has these replies already.")
            return
        print(offer)
        if not (options.yes or _is_agreed()):
            raise WesError("Nothing was sent.")
        recorder.record()
    except WesError as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit("Stopped. Any replies so far are saved: run the same command to go on.")
    cost = dollars(recorder.ledger.total(this_workspace=True).cost)
    print(f"Cost: {cost}. In the notebook: lesson.recorded({str(options.file)!r})")


if __name__ == "__main__":
    main()
