"""What the lessons that estimate a bill share: a model's prices, and the part of a request that never changes."""

from collections.abc import Iterable
from dataclasses import dataclass

from jupyter_wes.agent.session import Session
from jupyter_wes.base.errors import WesError
from jupyter_wes.lessons.kit.scratch import counter
from jupyter_wes.llm.prices import ModelCard, model_card
from jupyter_wes.llm.usage import Usage
from jupyter_wes.workspace.root import Workspace, wes_home
from jupyter_wes.workspace.settings import Settings, load_settings


@dataclass(frozen=True)
class Tariff:
    """A model whose price is known."""

    card: ModelCard

    @classmethod
    def of(cls, model: str) -> "Tariff":
        card = model_card(Settings(prices=load_settings(wes_home()).prices).choosing(model, None))
        if card.price is None:
            raise WesError(f"The price of {model} is unknown. Choose another, or add its prices to settings.toml.")
        return cls(card)

    def cost(self, requests: Iterable[Usage]) -> float:
        return sum(self.card.cost(usage) or 0.0 for usage in requests)


def fixed_tokens(workspace: Workspace, question: str) -> int:
    """All but the code of a real first request, which is built and not sent."""
    turn = Session(workspace).preview(question)
    if turn.preview is None:
        raise WesError(turn.end.message if turn.end else "The request could not be built.")
    return turn.preview.window.used - turn.preview.window.tokens["code"]


def counting_note() -> str:
    return "Tokens are counted with tiktoken's o200k_base." if counter().exact else "Token counts are estimates."


def whole_number(name: str, value: object, least: int = 1, most: int = 1_000_000) -> None:
    if type(value) is not int or not least <= value <= most:
        raise WesError(f"{name} must be a whole number from {least:,} to {most:,}, not {value!r}.")
