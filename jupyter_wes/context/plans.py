"""A large change, split into steps."""

from dataclasses import dataclass, replace

from jupyter_wes.context.packing import Count
from jupyter_wes.context.shortening import shortened
from jupyter_wes.errors import WesError

MAX_PLAN_STEPS = 60
_SHORTEST_NOTE = 30  # Tokens.


@dataclass(frozen=True)
class PlanStep:
    """`outcome` is the model's note on a finished step."""

    text: str
    outcome: str | None = None


@dataclass(frozen=True)
class Plan:
    """`turn` is the one whose request it serves."""

    steps: tuple[PlanStep, ...] = ()
    turn: int = 0

    @property
    def finished(self) -> int:
        return sum(step.outcome is not None for step in self.steps)

    @property
    def current(self) -> PlanStep | None:
        return self.steps[self.finished] if self.finished < len(self.steps) else None

    def with_outcome(self, outcome: str) -> "Plan":
        if self.current is None:
            raise WesError("No step is open. Give steps to start a plan.")
        done = self.finished
        return Plan((*self.steps[:done], replace(self.current, outcome=outcome), *self.steps[done + 1 :]), self.turn)

    def with_steps(self, texts: list[str]) -> "Plan":
        """These take the place of the open steps."""
        if self.finished + len(texts) > MAX_PLAN_STEPS:
            raise WesError(f"A plan has {MAX_PLAN_STEPS} steps at most.")
        return Plan((*self.steps[: self.finished], *map(PlanStep, texts)), self.turn)

    def as_text(self, room: int, count: Count) -> str:
        """Every step, and the outcomes within `room` tokens. Each keeps a share, and the latest get what is left."""
        share = max(min(_SHORTEST_NOTE, room // max(self.finished, 1)), 1)
        outcomes = [shortened(step.outcome or "", share, count) for step in self.steps[: self.finished]]
        room -= sum(map(count, outcomes))
        for index in reversed(range(self.finished)):
            own = count(outcomes[index])
            outcomes[index] = shortened(self.steps[index].outcome or "", own + max(room, 0), count)
            room -= count(outcomes[index]) - own
        lines = [
            f"{index + 1}. [done] {step.text} -> {outcomes[index]}"
            if index < self.finished
            else f"{index + 1}. {step.text}"
            for index, step in enumerate(self.steps)
        ]
        return "\n".join(["<plan>", *lines, "</plan>"])
