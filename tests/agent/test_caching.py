"""The prompt's stable prefix, and what the meter says when the cache misses."""

import time
from datetime import date
from types import SimpleNamespace

import pytest

from jupyter_wes.agent import client
from jupyter_wes.context.items import Steering
from tests.standin import Fail, Reply
from tests.support.asking import ask, everything, results, sizes, system, usage_of


def test_ten_turns_with_tool_calls_read_85_percent_from_the_cache(session, model):
    calls = [("read", {"path": "shop/payments.py"}), ("call_tool", {"name": "list_files"}), ("search", {"text": "def"})]
    for number in range(10):
        model.script(Reply("Let me look.", tools=[calls[number % 3]], thinking="hm"), "An answer of some length. " * 20)
        turn = ask(session, ["explain `checkout`", "now its tests", "and `Battery.charge`?"][number % 3])
        assert not any(request.cache_miss for request in turn.requests)
    assert usage_of(model.usages[1:]).cache_hit_rate > 0.85


def test_a_deferred_tool_is_described_and_called_under_the_same_prefix(session, model):
    describe = ("call_tool", {"name": "list_files", "arguments": {"folder": "tests"}})
    call = ("call_tool", {"name": "list_files", "arguments": {"path": "tests"}})
    model.script(Reply(tools=[describe]), Reply(tools=[call]), "One test file.")
    ask(session, "hello")
    names = [tool["name"] for tool in model.requests[0]["tools"]]
    assert names == sorted(names)
    assert "list_files" not in names
    assert "\nlist_files(path)\n" in system(model.requests[0])
    assert '"path": {"type": "string"' in results(model.requests[1])[0]
    assert results(model.requests[2]) == ["tests/test_routes.py"]
    assert [usage["cache_read_input_tokens"] for usage in model.usages[1:]] == sizes(model)[:-1]


def test_what_varies_is_at_the_end_and_said_only_when_it_changes(shop, session, model, monkeypatch):
    model.script("One.", "Two.", "Three.")
    for folder in (shop, shop, shop / "tests"):
        monkeypatch.chdir(folder)
        ask(session, "hello")
    *_, note, question = (block["text"] for block in model.requests[-1]["messages"][-1]["content"])
    assert (note.startswith(f"<note>Date: {date.today()}; System: "), question) == (True, "hello")
    assert note.endswith("Working folder: tests</note>\n")
    assert everything(model.requests[-1]).count("Date:") == 2
    assert str(date.today().year) not in system(model.requests[0])


def test_code_that_the_model_has_read_is_not_sent_with_the_next_question(session, model):
    model.script(Reply(tools=[("read", {"path": "shop/orders.py"})]), "Read.", "Yes.")
    ask(session, "hello")
    ask(session, "explain `archive`")
    assert everything(model.requests[-1]).count("UNRELATED ARCHIVE") == 1


def later(monkeypatch, seconds):
    monkeypatch.setattr(client, "time", SimpleNamespace(time=lambda: time.time() + seconds))


@pytest.mark.parametrize(
    ("change", "why"),
    [
        (lambda session, patch: later(patch, 1200), "it expired: 20 minutes had passed, and it lasts about 5"),
        (lambda session, patch: session.choose("claude-haiku-5-5"), "the model changed from claude-sonnet-5-6"),
        (lambda session, patch: session.choose(effort="low"), "the effort changed"),
        (lambda session, patch: None, "nothing changed, so it expired or the provider dropped it"),
    ],
)
def test_a_miss_is_explained(session, model, monkeypatch, change, why):
    model.script("One.", "Two.", "Three.")
    ask(session, "one")
    change(session, monkeypatch)
    model.expire_cache()
    assert [ask(session, text).requests[0].cache_miss for text in ("two", "three")] == [why, ""]


def test_a_changed_system_prompt_is_named(shop, session, model):
    model.script(
        Reply(tools=[("read", {"symbol": "total"})]), "One.", Reply(tools=[("plan", {"steps": ["a"]})]), "Two."
    )
    ask(session, "one")
    (shop / "AGENTS.md").write_text("Use tabs.")
    assert ask(session, "two").requests[1].cache_miss == "the system prompt changed (AGENTS.md)"


def test_a_failed_request_is_not_taken_for_a_miss(session, model):
    model.script("One.", Fail(529, "overloaded_error"), "Two.")
    ask(session, "one")
    assert [request.cache_miss for request in ask(session, "two").requests] == ["", ""]


def test_the_preview_is_the_request_and_knows_what_is_cached(session, model, monkeypatch):
    model.script("One.", "Two.")
    ask(session, "explain `Battery.charge`")
    steering = Steering("graph", 300, ("shop/orders.py::archive",), ("shop/orders.py::total",))
    modes = session.preview_modes("explain `checkout`", None, steering)
    preview = modes["graph"].preview
    assert preview.cached == min(sizes(model)[0], preview.window.used)
    assert preview.cost == pytest.approx((preview.cached * 0.1 + (preview.window.used - preview.cached) * 2.5) / 1e6)
    assert "import Card" in everything(modes["files"].preview.body)
    with monkeypatch.context() as patch:
        later(patch, 1200)
        assert session.preview("explain `checkout`").preview.cached == 0
    turn = ask(session, "explain `checkout`", steering=steering)
    assert model.requests[1:] == [preview.body]
    names = {item.name for item in turn.chosen.items}
    assert ("archive" in names, "total" in names) == (True, False)
