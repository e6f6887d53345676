"""A model's price and window: from the user, else genai-prices, else our own dated entries."""

import re
from dataclasses import dataclass
from decimal import Decimal
from typing import TYPE_CHECKING

from jupyter_wes.llm.usage import Usage
from jupyter_wes.workspace.settings import Settings

if TYPE_CHECKING:
    from genai_prices.types import ModelPrice

ASSUMED_WINDOW = 200_000

# genai-prices matches some open weights, and Ollama tags of them, to a price that only a host would charge.
_SELF_HOSTED = re.compile(r"^gpt-oss|^deepseek-r1|\.gguf$|^(?!ft:)[^:]+:[\w.-]+$", re.IGNORECASE)

# US dollars per million tokens on 2026-12-25, for models that genai-prices 0.4 lacks. Input and output
# are list prices. The cache rates are those of the 5.5 models, which have the same list prices.
_OWN_WINDOW = 1_000_000
_OWN_RATES: dict[str, dict[str, float]] = {
    "claude-sonnet-5-6": {
        "input": 2,
        "output": 10,
        "cache_read": 0.1,
        "cache_write": 2.5,
        "cache_write_1h": 4,
    },
    "claude-opus-5-6": {"input": 4, "output": 20, "cache_read": 0.2, "cache_write": 5, "cache_write_1h": 8},
}


@dataclass(frozen=True)
class ModelCard:
    name: str
    window: int
    window_is_assumed: bool
    price: "ModelPrice | None"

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


def model_card(settings: Settings) -> ModelCard:
    import genai_prices
    from genai_prices.types import ModelPrice

    def from_rates(rates: dict[str, float]) -> ModelPrice:
        return ModelPrice(**{f"{key}_mtok": Decimal(str(rate)) for key, rate in rates.items()})

    name = settings.model_name
    price: ModelPrice | None
    try:
        listed = genai_prices.calc_price(genai_prices.Usage(), name, provider_id=settings.provider)
        price, window = listed.model_price, listed.model.context_window
    except LookupError:
        price, window = (from_rates(_OWN_RATES[name]), _OWN_WINDOW) if name in _OWN_RATES else (None, None)
    if settings.model_facts.get("local", bool(_SELF_HOSTED.search(name))):
        price = window = None  # The window too is the server's choice.
    if rates := settings.prices.get(settings.prefixed_model) or settings.prices.get(name):
        price = from_rates({"cache_read": rates["input"], "cache_write": rates["input"], **rates})
    window = settings.context_window or settings.model_facts.get("window") or window
    return ModelCard(name, window or ASSUMED_WINDOW, window is None, price)
