"""Records the lesson's summaries and settlements from the configured model, after showing the cost and asking."""

import argparse
import sys
from pathlib import Path

from jupyter_wes import Usage, WesError
from jupyter_wes.lessons.forgetting import runs
from jupyter_wes.lessons.forgetting.runs import COMMAND, Ask, Method, of_this_script, read_recording
from jupyter_wes.lessons.forgetting.script import script_digest
from jupyter_wes.lessons.kit.counting import dollars, estimate, without_provider
from jupyter_wes.lessons.kit.live import LiveModel, is_agreed
from jupyter_wes.lessons.kit.recordings import Recording

_LONGEST_REPLY = 4000  # Tokens, with any thinking.


class _Recorder:
    """Saves each reply as it comes and never asks for one twice, so an interrupted recording can be finished."""

    def __init__(self, file: Path, only: str | None, note: str) -> None:
        self.model = LiveModel("forgetting", _LONGEST_REPLY, for_summaries=True)
        self._file = file
        self._only = only
        self._name = without_provider(self.model.name)
        self._source = f"{self._name} ({note})" if note else self._name
        self._replies: dict[str, str] = {}
        self._failure: WesError | None = None
        if file.exists():
            earlier = of_this_script(read_recording(file))
            if earlier.source != self._source:
                raise WesError(f"{file} holds the replies of {earlier.source}. Name another file.")
            self._replies = earlier.data["replies"]

    def offer(self) -> str:
        """What the missing replies would cost. Empty if there are none."""
        sizes = []

        async def measure(step: str, system: str, user: str) -> str:
            if self._wants(step):
                sizes.append(estimate(system) + estimate(user))
            return self._replies.get(step, "")

        _every_step(measure)
        if not sizes:
            return ""
        least = self.model.cost([Usage(sum(sizes))])
        most = self.model.cost([Usage(sum(sizes), output=self.model.max_output * len(sizes))])
        cost = "Its price is unknown" if most is None else f"That costs about {dollars(least)} to {dollars(most)}"
        return f"{len(sizes)} requests to {self._name}, with about {sum(sizes):,} tokens of input. {cost}."

    def record(self) -> None:
        self._save()  # A file that cannot be written shows before anything is paid for.
        _every_step(self._ask)
        if self._failure:
            raise WesError(f"{self._failure} The replies so far are saved: run the same command to go on.")

    def _wants(self, step: str) -> bool:
        kind = "settlements" if step.startswith(Method.SETTLEMENT) else "summaries"
        return step not in self._replies and self._only in (None, kind)

    async def _ask(self, step: str, system: str, user: str) -> str:
        if self._wants(step) and not self._failure:
            try:
                reply = await self.model.reply_to(system, user)
                self._replies[step] = "\n\n".join(reply.texts)
                self._save()
                print(f"Recorded the {step}.", file=sys.stderr)
            except WesError as error:  # Compaction would carry on without a summary.
                self._failure = error
        return self._replies.get(step, "")

    def _save(self) -> None:
        data = {"script": script_digest(), "replies": self._replies}
        try:
            Recording.of_today(self._source, f"{COMMAND} {self._file.name}", data).save(self._file)
        except OSError as error:
            raise WesError(f"Cannot write {self._file}: {error.strerror}.") from None


def _every_step(ask: Ask) -> None:
    runs.summarized(ask)
    runs.compacted(ask)
    runs.three_short(ask)


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog=COMMAND, description=__doc__)
    parser.add_argument("file", type=Path, help="where the replies go; an unfinished recording is continued")
    parser.add_argument("--only", choices=("summaries", "settlements"), help="leave the others for a later run")
    parser.add_argument("--note", default="", help="for the label: what ran the model, and how")
    parser.add_argument("--yes", action="store_true", help="do not ask")
    options = parser.parse_args(arguments)
    try:
        recorder = _Recorder(options.file, options.only, options.note)
        offer = recorder.offer()
        if not offer:
            print(f"{options.file} has these replies already.")
            return
        print(offer)
        if not (options.yes or is_agreed("Send them?")):
            raise WesError("Nothing was sent.")
        recorder.record()
    except WesError as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit("Stopped. Any replies so far are saved: run the same command to go on.")
    cost = dollars(recorder.model.spent().cost)
    print(f"Cost: {cost}. In the notebook: lesson.recorded({str(options.file)!r})")


if __name__ == "__main__":
    main()
