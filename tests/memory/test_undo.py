import random

import pytest

from jupyter_wes.memory.entries import Draft
from tests.support.state import settled, texts


def account(text):
    return settled(text, "conversations", slot="account")


def test_undo_restores_what_was_superseded_or_replaced(memories):
    memories.write([settled("Use pandas"), account("We began the loader")], "first")
    before = memories.entries(history=True)
    memories.write([settled("Never use pandas"), settled("Use ruff"), account("We ended the loader")], "second")
    assert memories.undo("second") == 3
    assert memories.entries(history=True) == before
    assert (memories.is_undone("first"), memories.is_undone("second"), memories.undo("second")) == (False, True, 0)


def test_what_the_user_touched_stays(memories):
    drafts = [settled(f"Use {tool}") for tool in ("ruff", "mypy", "uv", "tox")]
    edited, pinned, *_ = memories.write(drafts, "b").added
    memories.edit(edited, "Use ruff format")
    memories.pin(pinned, True)
    memories.add(Draft("use uv"))
    assert memories.undo("b") == 1
    assert texts(memories.entries()) == ["Use mypy", "Use ruff format", "use uv"]


def test_undoing_an_earlier_batch_leaves_the_later_one(memories):
    memories.add(Draft("Use pandas"))
    memories.write([settled("Never use pandas"), settled("Use ruff"), account("We began the loader")], "first")
    memories.write([settled("Always use pandas"), settled("Use ruff"), account("We ended the loader")], "second")
    memories.undo("first")
    assert texts(memories.entries()) == ["Always use pandas", "Use ruff", "We ended the loader"]
    memories.undo("second")
    assert texts(memories.entries()) == texts(memories.entries(history=True)) == ["Use pandas"]


def test_undo_does_not_bring_back_what_was_forgotten(memories):
    old = memories.add(Draft("Use pandas"))
    memories.write([settled("Never use pandas")], "b")
    memories.forget(old.id)
    memories.undo("b")
    assert memories.entries(history=True) == []


@pytest.mark.parametrize("seed", range(25))
def test_undoing_every_batch_in_any_order_restores_the_start(memories, seed):
    chance = random.Random(seed)
    rules = [f"{verb} {tool}" for verb in ("Use", "Never use") for tool in ("ruff", "uv", "tox")]
    memories.write([*map(settled, chance.sample(rules, 3)), account("We began it")], "start")
    before = memories.entries(history=True)
    batches = [f"batch {n}" for n in range(5)]
    for batch in batches:
        drafts = [settled(rule, supersedes=(chance.randrange(25),)) for rule in chance.choices(rules, k=3)]
        drafts = [d for d in drafts if not set(d.supersedes) & {m.id for m in memories.entries("conversations")}]
        memories.write([*drafts, account(f"We reached step {chance.randrange(3)}")], batch)
    chance.shuffle(batches)
    for batch in batches:
        memories.undo(batch)
        current = texts(memories.entries())
        assert len({text.split()[-1] for text in current}) == len(current), "a rule stands twice, or with its opposite"
    assert memories.entries(history=True) == before
