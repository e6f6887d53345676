"""What a model answered, live or recorded, and how sure one can be of it.

Answers from the same haystack are not independent, so it is haystacks that count as observations.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import astuple, dataclass, field, fields
from itertools import count
from pathlib import Path
from statistics import NormalDist, mean
from typing import Any

from jupyter_wes import WesError
from jupyter_wes.lessons.kit.counting import without_provider
from jupyter_wes.lessons.kit.display import Remark, Summarized
from jupyter_wes.lessons.kit.exercises import checked, expect, expect_near, is_number
from jupyter_wes.lessons.kit.recordings import Recording
from jupyter_wes.lessons.needle.haystacks import POSITIONS, Task, Verdict

_DOUBT = 0.05
_Z = NormalDist().inv_cdf(1 - _DOUBT / 2)
_MARGIN = 0.05  # To which a student must narrow an interval.


@dataclass(frozen=True)
class Trial:
    """One request. `length` is the haystack's, as estimated; `sent` and `cached` are tokens as the server reported.

    Students print these, so `task` and `verdict` are plain strings: the values of a `Task` and a `Verdict`.
    """

    task: str
    round: int
    length: int
    position: int
    question: str
    expected: str
    answer: str
    verdict: str
    cut_off: bool
    sent: int
    cached: int
    seconds: float

    @property
    def right(self) -> bool:
        return self.verdict == Verdict.RIGHT


@dataclass(repr=False)
class Results(Summarized):
    """`stopped` says why a run ended early."""

    model: str
    window: int
    label: str
    trials: list[Trial] = field(default_factory=list)
    stopped: str = ""

    @classmethod
    def of(cls, recording: Recording) -> "Results":
        data = recording.data
        trials = [Trial(**dict(zip(data["columns"], row, strict=True))) for row in data["trials"]]
        if not trials:
            raise ValueError("No trials.")
        return cls(data["model"], data["window"], recording.label, trials, data.get("stopped", ""))

    def as_data(self) -> dict[str, Any]:
        columns = [column.name for column in fields(Trial)]
        rows = list(map(astuple, self.trials))
        early = {"stopped": self.stopped} if self.stopped else {}
        return {"model": self.model, "window": self.window, "columns": columns, "trials": rows, **early}

    def where(self, **values: object) -> list[Trial]:
        """Each keyword names a field of a trial, and gives its value or a tuple of values."""
        wanted = {name: value if isinstance(value, tuple) else (value,) for name, value in values.items()}
        return [trial for trial in self.trials if all(getattr(trial, name) in any_ for name, any_ in wanted.items())]

    @property
    def model_name(self) -> str:
        """Without the prefix, which for a local model names only the protocol."""
        return without_provider(self.model)

    @property
    def lengths(self) -> list[int]:
        return sorted({trial.length for trial in self.trials})

    @property
    def rounds(self) -> int:
        return len({trial.round for trial in self.trials})

    @property
    def longest(self) -> int:
        """The largest request, in tokens. Where the server reported none, it is the haystack's estimate."""
        return max(trial.sent or trial.length for trial in self.trials)

    @property
    def second_hops(self) -> list[Trial]:
        """The number that each combined question is after, where it was asked for by the person's name."""
        wanted = {(trial.round, trial.length, trial.position) for trial in self.where(task=Task.COMBINED)}
        return [trial for trial in self.where(task=Task.ALIKE) if (trial.round, trial.length, trial.position) in wanted]

    def summary(self) -> Remark:
        lengths = ", ".join(f"{length:,}" for length in self.lengths)
        cut = len(self.where(cut_off=True))
        size = f"Requests: {len(self.trials):,}. Rounds: {self.rounds}. Haystacks: {lengths} tokens (estimated)."
        if cut:
            size += f" Answers cut off at the output limit, and scored as they stand: {cut}."
        paragraphs = [self.label, size]
        if self.stopped:
            paragraphs.append(f"The run ended early, so its last round may be partial. {self.stopped}")
        return Remark("\n\n".join(paragraphs))


def recorded(file: str | Path | None = None) -> Results:
    """The results that come with the course, or a run that was saved in `file`."""
    if file is None:
        return Results.of(Recording.load("needle"))
    try:
        return Results.of(Recording.read(Path(file).expanduser()))
    except OSError as error:
        raise WesError(f"Cannot read {file}: {error.strerror}.") from None
    except (ValueError, TypeError, KeyError):
        raise WesError(f"{file} is not a saved run of this experiment.") from None


@dataclass(frozen=True)
class Share:
    """Of right answers, with its 95% interval."""

    right: int
    asked: int
    low: float
    high: float

    @classmethod
    def of(cls, trials: list[Trial]) -> "Share":
        if not trials:
            return cls(0, 0, 0, 1)
        right = sum(trial.right for trial in trials)
        return cls(right, len(trials), *wilson(right / len(trials), len(_by_haystack(trials))))

    @property
    def value(self) -> float:
        return self.right / self.asked if self.asked else math.nan

    def __str__(self) -> str:
        return f"{self.value:.0%} ({self.right} of {self.asked})" if self.asked else "not measured"


@dataclass(frozen=True)
class Contest:
    """A sign test: in how many haystacks one set of questions did better than another, and in how many worse."""

    wins: int
    losses: int

    @classmethod
    def of(cls, one: list[Trial], other: list[Trial]) -> "Contest":
        ours = _by_haystack(one)
        theirs = _by_haystack(other)
        gaps = [ours[key] - theirs[key] for key in ours.keys() & theirs.keys()]
        return cls(sum(gap > 0 for gap in gaps), sum(gap < 0 for gap in gaps))

    @property
    def by_chance(self) -> float:
        """How often a fair coin gives a split at least this uneven."""
        tosses = self.wins + self.losses
        return min(2 * sum(math.comb(tosses, n) for n in range(min(self.wins, self.losses) + 1)) / (1 << tosses), 1)

    @property
    def is_won(self) -> bool:
        return self.wins > self.losses and self.by_chance < _DOUBT

    def told(self, one: str, other: str) -> str:
        verdict = "too uneven to put down to chance" if self.by_chance < _DOUBT else "which could be chance"
        haystacks = f"{self.wins} {'haystack' if self.wins == 1 else 'haystacks'}"
        return f"{one} did better than {other} in {haystacks} and worse in {self.losses}, {verdict}."


def wilson(share: float, observations: int) -> tuple[float, float]:
    """The 95% interval. Unlike the textbook's share ± 2 errors, it holds up near 0 and 1."""
    pull = _Z**2 / observations
    half = math.sqrt(pull * (share * (1 - share) + pull / 4))
    return max((share + pull / 2 - half) / (1 + pull), 0), min((share + pull / 2 + half) / (1 + pull), 1)


def _by_haystack(trials: Iterable[Trial]) -> dict[tuple[int, int], float]:
    answers = defaultdict(list)
    for trial in trials:
        answers[trial.round, trial.length].append(trial.right)
    return {key: mean(rights) for key, rights in answers.items()}


def check_rounds(prediction: Any) -> Remark:
    def test(guess: Any) -> str:
        expect(is_number(guess) and guess >= 1, "Give a number of rounds, such as 12.")
        needed = next(rounds for rounds in count(1) if wilson(0.5, rounds)[1] - 0.5 <= _MARGIN)
        hint = f"After {guess:,.0f} rounds the interval reaches ±{(wilson(0.5, guess)[1] - 0.5) * 100:.1f} points."
        hint += " Halving it takes about four times as many."
        expect_near(guess, needed, hint, hint)
        return f"It takes {needed} rounds. The recording has {recorded().rounds}, so trust only its large differences."

    return checked(prediction, test)


def check_lures(function: Any) -> Remark:
    def test(lures: Callable[..., Any]) -> str:
        results = recorded()
        for trials in (results.where(round=0), results.where(length=results.lengths[-1]), results.trials):
            alike = [trial for trial in trials if trial.task == Task.ALIKE]
            counted = _lures(alike)
            answer = lures(list(alike))
            expect(isinstance(answer, Mapping), "Return a dict or a Counter, from a position to a count.")
            expect(answer.keys() <= set(POSITIONS), f"The keys must be positions: {POSITIONS}.")
            expect(
                sum(answer.values()) == sum(counted.values()),
                'Count each trial whose verdict is "a distractor" once, and no other trial.',
            )
            expect(
                all(answer.get(position, 0) == number for position, number in counted.items()),
                "Count the position of the needle whose number was given, not of the one that was asked for.",
            )
        told = ", ".join(f"{number} at {position}%" for position, number in counted.items())
        return f"In the recording, the distractors that misled the model lay here: {told}."

    return checked(function, test)


def _lures(alike: list[Trial]) -> dict[int, int]:
    """By position, how often a needle's number was given in place of another's."""
    counted = dict.fromkeys(POSITIONS, 0)
    for wrong in (trial for trial in alike if trial.verdict == Verdict.DISTRACTOR):
        for other in alike:
            is_beside = (other.round, other.length) == (wrong.round, wrong.length)
            if is_beside and other.expected in wrong.answer:
                counted[other.position] += 1
    return counted
