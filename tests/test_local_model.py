"""A turn against a real model on loopback. Opt in as docs/development.md describes."""

import os

import pytest

pytestmark = [pytest.mark.local_model, pytest.mark.timeout(900)]


def test_two_turns_with_a_real_model(shop, wes, workspace, monkeypatch):
    monkeypatch.setenv("WES_BASE_URL", os.environ["WES_TEST_LOCAL_URL"])
    monkeypatch.setenv("WES_MODEL", "anthropic:local")
    monkeypatch.setenv("WES_CONTEXT_WINDOW", "8192")
    (workspace.state.parents[1] / "settings.toml").write_text("max_output = 150")
    first = wes.ask("What does `total` return?", conversation="real")
    second = wes.ask("Which function calls it?", conversation="real")
    print(first, second, sep="\n")
    assert first.answer.strip()
    assert second.answer.strip()
    assert first.usage.output > 0
    assert second.usage.cache_read > second.usage.input
    assert first.cost is None
    assert wes.cost().usage == first.usage + second.usage
