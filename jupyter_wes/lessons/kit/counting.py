"""Tokens and prices, as Wes counts them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from jupyter_wes import Usage, WesError
from jupyter_wes.base.text import clean_text
from jupyter_wes.llm import usage, vocabulary
from jupyter_wes.llm.estimate import estimate_tokens
from jupyter_wes.llm.prices import ModelCard, model_card
from jupyter_wes.llm.tokens import encoding_of, token_counter
from jupyter_wes.workspace.root import wes_home
from jupyter_wes.workspace.settings import Settings, load_settings

if TYPE_CHECKING:
    import tiktoken

VOCABULARY = vocabulary.NAME
# Wes's settings, for a user who has changed none.
DEFAULT_MODEL = Settings.model
DEFAULT_BUDGET = Settings.budget
COMPACT_AT = Settings.compact_at

Count = Callable[[str], int]
estimate: Count = estimate_tokens  # The same on every machine.
dollars = usage.dollars


@dataclass(frozen=True)
class Tokenizer:
    """Exact where tiktoken's vocabulary is on disk. Otherwise an estimator, which the lesson must say."""

    count: Count
    is_exact: bool

    @classmethod
    def at_hand(cls) -> "Tokenizer":
        counter = token_counter(wes_home())
        return cls(counter.count, counter.exact)

    @property
    def unit(self) -> str:
        return f"tokens of {VOCABULARY}" if self.is_exact else "estimated tokens"


def counting_note() -> str:
    if Tokenizer.at_hand().is_exact:
        return f"Tokens are counted with tiktoken's {VOCABULARY}."
    return "Token counts are estimates."


def as_sent(text: str) -> str:
    """What a model would get of text that a student typed."""
    return clean_text(text)


def split_into_tokens(text: str) -> list[bytes] | None:
    """None without the vocabulary."""
    path = vocabulary.find(wes_home())
    encoding = _encoding_at(path) if path else None
    return encoding.decode_tokens_bytes(encoding.encode_ordinary(text)) if encoding else None


@cache
def _encoding_at(path: Path) -> "tiktoken.Encoding | None":
    data = vocabulary.read(path)
    return encoding_of(data) if data else None


@dataclass(frozen=True)
class Tariff:
    """A model whose price is known. `setting` is how settings.toml names it."""

    setting: str
    _card: ModelCard = field(repr=False)

    @classmethod
    def of(cls, model: str) -> "Tariff":
        """At the student's own prices, where they have set some."""
        settings = Settings(prices=load_settings(wes_home()).prices).choosing(model, None)
        card = model_card(settings)
        if card.price is None:
            raise WesError(f"The price of {model} is unknown. Choose another, or add its prices to settings.toml.")
        return cls(settings.model, card)

    @classmethod
    def listed(cls, model: str) -> "Tariff":
        """At the prices that are listed for this hour. `model` is `provider:name`."""
        card = model_card(Settings(model))
        if card.price is None:
            raise WesError(f"The installed genai-prices has no price for {card.name}.")
        return cls(model, card)

    @property
    def name(self) -> str:
        return self._card.name

    def cost(self, requests: Iterable[Usage]) -> float:
        """In US dollars, as the ledger would have it."""
        return sum(self._card.cost(request) or 0.0 for request in requests)


def without_provider(model: str) -> str:
    return Settings(model).model_name
