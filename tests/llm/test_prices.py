import random

import pytest

from jupyter_wes.context.accounting import CATEGORIES, WindowUse
from jupyter_wes.llm.prices import model_card
from jupyter_wes.llm.usage import Usage, dollars
from jupyter_wes.workspace.settings import Settings

USAGE = Usage(input=1000, cache_read=10_000, cache_write=3000, output=500, cache_write_1h=1000)


@pytest.mark.parametrize(
    ("settings", "per_million", "window"),
    [
        (Settings(), 1000 * 2 + 10_000 * 0.1 + 2000 * 2.5 + 1000 * 4 + 500 * 10, 1_000_000),
        (Settings("claude-opus-5-6"), 1000 * 4 + 10_000 * 0.2 + 2000 * 5 + 1000 * 8 + 500 * 20, 1_000_000),
        (Settings("openai:claude-opus-5-6"), 1000 * 4 + 10_000 * 0.2 + 2000 * 5 + 1000 * 8 + 500 * 20, 1_000_000),
        (Settings("claude-haiku-4-5"), 1000 + 10_000 * 0.1 + 2000 * 1.25 + 1000 * 2 + 500 * 5, 200_000),
        (Settings(prices={"claude-sonnet-5-6": {"input": 1, "output": 4}}), 14_000 + 500 * 4, 1_000_000),
        (Settings("local", context_window=8192, prices={"anthropic:local": {"input": 0, "output": 0}}), 0, 8192),
        # With no price of its own, a cache write costs what any input does.
        (Settings("openai:gpt-5.4"), 4000 * 2.5 + 10_000 * 0.25 + 500 * 15, 1_050_000),
        (Settings("openai:gpt-6-sol"), 1000 * 2 + 10_000 * 0.2 + 3000 * 2.5 + 500 * 10, 1_050_000),
    ],
)
def test_cost(settings, per_million, window):
    card = model_card(settings)
    assert card.cost(USAGE) == pytest.approx(per_million / 1e6)
    assert (card.window, card.window_is_assumed) == (window, False)


def test_an_unknown_model_has_no_price():
    card = model_card(Settings("behind-a-gateway"))
    assert (card.cost(USAGE), card.window_is_assumed, dollars(None)) == (None, True, "unknown")


@pytest.mark.parametrize(
    "name", ["openai:smol.gguf", "openai:gpt-oss-20b", "deepseek:deepseek-r1:8b", "openai:gpt-4o:q4"]
)
def test_a_local_model_gets_no_hosted_price_or_window(name):
    card = model_card(Settings(name))
    assert (card.cost(USAGE), card.window_is_assumed) == (None, True)


def test_deepseeks_cache_hits_cost_a_fraction():
    card = model_card(Settings("deepseek:deepseek-flash"))
    assert 0 < card.cost(Usage(cache_read=1000)) < card.cost(Usage(input=1000)) / 10
    assert card.window == 1_000_000


def test_a_small_cost_never_reads_as_zero():
    assert [dollars(x) for x in (0, 0.00001, 0.01234, 1234.5)] == ["$0.00", "<$0.0001", "$0.0123", "$1,234.50"]


def test_categories_add_up_to_the_providers_total():
    chance = random.Random(1)
    for _ in range(200):
        counted = {key: chance.choice([0, chance.randrange(5000)]) for key in CATEGORIES} | {"system": 200}
        total = chance.randrange(1, 20_000)
        scaled = WindowUse(counted, 100, 50_000).scaled_to(total)
        assert scaled.used == total == 50_000 - 100 - scaled.free
        assert all(abs(scaled.tokens[k] - n * total / sum(counted.values())) < 1 for k, n in counted.items())
