"""What a model answered, live or recorded."""

import json
from dataclasses import astuple, dataclass, field, fields
from pathlib import Path
from typing import Any

from jupyter_wes.base.errors import WesError
from jupyter_wes.lessons.kit.recordings import Recording
from jupyter_wes.lessons.kit.tables import Remark
from jupyter_wes.lessons.needle.trials import CORRECT
from jupyter_wes.workspace.settings import Settings


@dataclass(frozen=True)
class Trial:
    """One request. `length` is the haystack's, as estimated; `sent` and `cached` are tokens as the server reported."""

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
        return self.verdict == CORRECT


@dataclass
class Results:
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
        columns, rows = [column.name for column in fields(Trial)], list(map(astuple, self.trials))
        early = {"stopped": self.stopped} if self.stopped else {}
        return {"model": self.model, "window": self.window, "columns": columns, "trials": rows, **early}

    def where(self, **values: object) -> list[Trial]:
        """Each keyword names a field of a trial, and gives its value or a tuple of values."""
        wanted = {name: value if isinstance(value, tuple) else (value,) for name, value in values.items()}
        return [trial for trial in self.trials if all(getattr(trial, name) in any_ for name, any_ in wanted.items())]

    @property
    def model_name(self) -> str:
        """Without the prefix, which for a local model names only the protocol."""
        return Settings(self.model).model_name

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
        wanted = {(trial.round, trial.length, trial.position) for trial in self.where(task="combined")}
        return [trial for trial in self.where(task="alike") if (trial.round, trial.length, trial.position) in wanted]

    def __repr__(self) -> str:
        lengths, cut = ", ".join(f"{length:,}" for length in self.lengths), len(self.where(cut_off=True))
        size = f"Requests: {len(self.trials):,}. Rounds: {self.rounds}. Haystacks: {lengths} tokens (estimated)."
        if cut:
            size += f" Answers cut off at the output limit, and scored as they stand: {cut}."
        early = self.stopped and f"The run ended early, so its last round may be partial. {self.stopped}"
        return "\n\n".join(filter(None, [self.label, size, early]))

    def _repr_html_(self) -> str:
        return Remark(repr(self))._repr_html_()


def recorded(file: str | Path | None = None) -> Results:
    """The results that come with the course, or a run that was saved in `file`."""
    if file is None:
        return Results.of(Recording.load("needle"))
    try:
        return Results.of(Recording(**json.loads(Path(file).expanduser().read_bytes())))
    except OSError as error:
        raise WesError(f"Cannot read {file}: {error.strerror}.") from None
    except (ValueError, TypeError, KeyError):
        raise WesError(f"{file} is not a saved run of this experiment.") from None
