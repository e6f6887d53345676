import random

import pytest

from jupyter_wes.llm.estimate import estimate_tokens as count
from jupyter_wes.memory.entries import LAYERS, Draft
from jupyter_wes.memory.recall import recall, standing
from tests.support.state import lesson, settled, texts

ROUNDING = "Invoices are rounded half up"
CHINESE = "金额一律用Decimal保存"
NAMING = "Never call apply_discount twice"
FRAMES = "A DataFrame is copied before it is changed"


@pytest.fixture
def stocked(memories):
    others = ["You should use this when the code does not work", "这个函数不要使用全局变量", "We charge by the hour"]
    memories.write(map(settled, [ROUNDING, CHINESE, NAMING, FRAMES, *others]), "b")
    return memories


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("How should I do the rounding of an invoice?", [ROUNDING]),
        ("订单的金额怎么算？", [CHINESE]),
        ("why decimal?", [CHINESE]),
        ("where is applyDiscount?", [NAMING]),
        ("is a discount possible?", [NAMING]),
        ("my dataframe is slow", [FRAMES]),
        ("zzz " * 5000 + "invoices?", [ROUNDING]),
        ("What should I use when this code does not work?", []),
        ("这个函数怎么使用？", []),
        ('" OR * NEAR( \0 \ud800', []),
        ("", []),
    ],
    ids=range(11),
)
def test_by_text(stocked, question, expected):
    assert texts(recall(stocked, question, [], [], count)) == expected


def test_by_the_slices_symbols(shop, stocked):
    tied = stocked.add(lesson("It is not idempotent", "shop/payments.py::Card.charge"))
    of_class = stocked.add(lesson("It holds no state", "shop/payments.py::Card"))
    found = recall(stocked, "fix it", ["shop/payments.py::Card.charge", "a.py::Cart.apply_discount"], [], count)
    assert [entry.text for entry in found] == [tied.text, of_class.text, NAMING]
    assert recall(stocked, "fix it", ["other.py::Card.charge", "other.py::charge"], [], count) == []


def test_not_what_was_sent_or_superseded(stocked):
    (old,) = recall(stocked, "invoices", [], [], count)
    assert recall(stocked, "invoices", [], {old.id}, count) == []
    new = stocked.add(Draft("Invoices are truncated", supersedes=(old.id,)))
    assert recall(stocked, "are invoices rounded half up?", [], [], count) == [new]


def test_a_word_that_many_entries_have_is_common(memories):
    memories.write([settled(f"Shop table t{n}x is partitioned") for n in range(60)], "b")
    assert recall(memories, "the shop table", [], [], count) == []
    assert texts(recall(memories, "the shop table t7x", [], [], count)) == ["Shop table t7x is partitioned"]


def test_standing_memory_gives_each_layer_a_share(memories):
    pinned = memories.add(Draft("The loader is fragile", "experience", pinned=True))
    own = memories.add(Draft("Answer briefly, in English"))
    for layer in LAYERS:
        source = {"environment": "code", "working": "agent"}.get(layer, "settlement")
        memories.write([Draft(f"Entry {n} of {layer}", layer, source) for n in range(50)], layer)
    found = standing(memories, count)
    assert pinned in found
    found.remove(pinned)
    assert own in found
    assert {entry.layer for entry in found} >= set(LAYERS) - {"experience", "conversations"}
    assert "experience" not in {entry.layer for entry in found}
    assert 1950 < sum(count(entry.block) for entry in found) <= 2000


def test_only_the_latest_account_stands(memories):
    for slot, text in (("a", "We began the loader"), ("b", "We drew the plots"), ("c", "We ended the loader")):
        memories.add(settled(text, "conversations", slot=slot))
    assert texts(standing(memories, count)) == ["We ended the loader"]


def test_no_budget_is_exceeded(memories):
    chance = random.Random(0)
    for n in range(40):
        text = f"topic{n % 8} rule{n} " + "word " * chance.randrange(100)
        memories.add(Draft(text, chance.choice(LAYERS[1:]), pinned=chance.random() < 0.2))
    for budget in (0, *chance.sample(range(1500), 20)):
        for choose in (standing, lambda m, c, b: recall(m, "topic1 topic2", [], [], c, b)):
            found = choose(memories, count, budget)
            assert sum(count(entry.block) for entry in found) <= budget
            assert found == choose(memories, count, budget)
            assert found or budget < 200
