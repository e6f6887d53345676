"""What a live run would send to the configured model, and what it would cost."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from jupyter_wes.agent.briefing import conversation_model
from jupyter_wes.agent.model import Model
from jupyter_wes.base.errors import NoModelError, WesError
from jupyter_wes.conversation.transcript import Transcript, Turn
from jupyter_wes.lessons.kit.scratch import scratch_folder
from jupyter_wes.lessons.needle.haystacks import SHORTEST
from jupyter_wes.lessons.needle.trials import round_of
from jupyter_wes.llm.usage import Usage, dollars
from jupyter_wes.workspace.root import Workspace, wes_home

MOST_ROUNDS, ROUNDS, MAX_OUTPUT = 100, 3, 1000
_USUAL_LONGEST = 27_000  # Longer haystacks cost real money, so they must be asked for.
_UNKNOWN_WINDOW_LONGEST = 2700
_SHORT_ANSWER = 20  # Tokens.
_FILLABLE = 0.8  # Of the window: the model may count more tokens than the estimator.


@dataclass(frozen=True)
class Plan:
    model: Model
    lengths: Sequence[int]
    rounds: int

    def __str__(self) -> str:
        """Every round has the same sizes, give or take a sentence, so the first stands for all."""
        card, questions = self.model.card, round_of(self.lengths, 0)
        sizes = {text: self.model.count(text) for text in {question.system for question in questions}}
        seen, best, worst = set(), [], []
        for question in questions:
            size = sizes[question.system] + self.model.count(question.user)
            cached = sizes[question.system] if question.system in seen else 0
            seen.add(question.system)
            best.append(Usage(cache_read=cached, cache_write=size - cached, output=_SHORT_ANSWER))
            worst.append(Usage(cache_write=size, output=self.model.share(self.model.settings.max_output)))
        cost = "unknown, as this model has no known price"
        if card.price is not None:
            low, high = (dollars(self.rounds * sum(card.cost(one) or 0 for one in case)) for case in (best, worst))
            cost = f"{low} if the cache works and answers are short; {high} with no hits and the longest answers"
        return (
            f"Model: {self.model.name}, whose window is {'assumed to be ' * card.window_is_assumed}{card.window:,}\n"
            f"Haystacks: about {', '.join(f'{length:,}' for length in self.lengths)} tokens; rounds: {self.rounds}\n"
            f"Requests: {self.rounds * len(questions):,}, "
            f"with about {self.rounds * sum(one.prompt for one in worst):,} tokens of input\n"
            f"Estimated cost: {cost}\n"
            "It goes on your ledger, and counts towards the day's limit."
        )


def plan(rounds: int, lengths: Sequence[int] | None, max_output: int) -> Plan:
    """Sends nothing."""
    if type(rounds) is not int or not 1 <= rounds <= MOST_ROUNDS:
        raise WesError(f"rounds must be a whole number from 1 to {MOST_ROUNDS}.")
    if type(max_output) is not int or max_output < 1:
        raise WesError("max_output must be a whole number above zero.")
    folder = scratch_folder()
    model = conversation_model(Workspace(folder, wes_home()), "needle", Transcript([Turn("")]), lambda event: None)
    if model.provider.missing_setup:
        raise NoModelError(model.provider.missing_setup)
    model = replace(model, settings=replace(model.settings, max_output=max_output))
    room = int((model.card.window - model.share(max_output)) * _FILLABLE)
    if room < SHORTEST:
        raise WesError(f"A window of {model.card.window:,} tokens is too small for this experiment.")
    if lengths is None:
        longest = min(room, _UNKNOWN_WINDOW_LONGEST if model.card.window_is_assumed else _USUAL_LONGEST)
        lengths = [max(longest // part // 100 * 100, SHORTEST) for part in (9, 3, 1)]
    if (
        not isinstance(lengths, Sequence)
        or not lengths
        or any(type(n) is not int or not SHORTEST <= n <= room for n in lengths)
    ):
        raise WesError(f"For this model's window, lengths must be a list of whole numbers from {SHORTEST} to {room:,}.")
    return Plan(model, sorted(set(lengths)), rounds)
