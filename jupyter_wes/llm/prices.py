"""A model's price, window and longest reply: from the user's settings, else from genai-prices."""

import re
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import TYPE_CHECKING

from jupyter_wes.llm.endpoints import Endpoint
from jupyter_wes.llm.usage import Usage
from jupyter_wes.workspace.providers import PROVIDERS
from jupyter_wes.workspace.settings import Settings

if TYPE_CHECKING:
    from genai_prices.types import ModelPrice

_ASSUMED_WINDOW = 200_000
_USUAL_OUTPUT = 64_000  # A model that allows less says so, for nothing, and is asked again.
_CAUTIOUS_OUTPUT = 16_000  # In a window of unknown size, more could leave no room for the prompt.
# US dollars for a million tokens, near those of the dearer hosted models.
ASSUMED_RATES = {"input": 5.0, "cache_read": 0.5, "output": 25.0}

# genai-prices matches some open weights, and Ollama tags of them, to a price that only a host would charge.
_SELF_HOSTED = re.compile(r"^gpt-oss|^deepseek-r1|\.gguf$|^(?!ft:)[^:]+:[\w.-]+$", re.IGNORECASE)
# These have their maker's price under any prefix, as behind a gateway that speaks another API.
_PRICED_BY_NAME = ("claude-sonnet-5-6", "claude-opus-5-6")


@dataclass(frozen=True)
class ModelCard:
    name: str
    window: int
    window_is_assumed: bool
    price: "ModelPrice | None"
    max_output: int = _USUAL_OUTPUT

    def cost(self, usage: Usage) -> float | None:
        """US dollars for one request, or None if the price is unknown."""
        import genai_prices

        if usage == Usage():
            return 0.0
        if self.price is None:
            return None
        reported = genai_prices.Usage(
            input_tokens=usage.prompt,
            cache_read_tokens=usage.cache_read,
            cache_write_tokens=usage.cache_write,
            cache_write_1h_tokens=usage.cache_write_1h,
            output_tokens=usage.output,
        )
        return float(self.price.calc_price(reported)["total_price"])

    def assumed_cost(self, usage: Usage) -> float:
        """At its price, or else at `ASSUMED_RATES`."""
        return replace(self, price=self.price or _users_price(ASSUMED_RATES)).cost(usage) or 0.0


def is_billed(settings: Settings, endpoint: Endpoint) -> bool:
    """False only where the model is known to run on a server of the user's own."""
    looks_local = bool(_SELF_HOSTED.search(settings.model_name)) and not endpoint.is_hosted
    return not settings.model_facts.get("local", looks_local and not settings.model_name.endswith("cloud"))


def model_card(settings: Settings) -> ModelCard:
    name = settings.model_name
    price, window = _listed(settings.provider, name)
    if settings.model_facts.get("local", bool(_SELF_HOSTED.search(name))):
        price = window = None  # The window too is the server's choice.
    if rates := settings.prices.get(settings.prefixed_model) or settings.prices.get(name):
        price = _users_price(rates)
    window = settings.context_window or settings.model_facts.get("window") or window
    listed = next((spec.max_output for spec in PROVIDERS.values() if name in spec.main_models), None)
    max_output = settings.model_facts.get("max_output") or listed or (_USUAL_OUTPUT if window else _CAUTIOUS_OUTPUT)
    return ModelCard(name, window or _ASSUMED_WINDOW, window is None, price, max_output)


def _listed(provider: str, name: str) -> tuple["ModelPrice | None", int | None]:
    """The price and the window, as far as genai-prices knows them."""
    import genai_prices

    provider_id = None if name in _PRICED_BY_NAME else PROVIDERS[provider].priced_as
    try:
        listed = genai_prices.calc_price(genai_prices.Usage(), name, provider_id=provider_id)
    except LookupError:
        return None, None
    return listed.model_price, listed.model.context_window


def _users_price(rates: dict[str, float]) -> "ModelPrice":
    """Without a rate of its own, cached input costs what any input does."""
    from genai_prices.types import ModelPrice

    rates = {"cache_read": rates["input"], "cache_write": rates["input"], **rates}
    return ModelPrice(**{f"{key}_mtok": Decimal(str(rate)) for key, rate in rates.items()})
