"""`ModelClient` on its own, with no conversation around it."""

import asyncio

import pytest

from jupyter_wes import LimitError, NoModelError, WesError
from jupyter_wes.agent.client import ModelClient, kept_message, text_of
from jupyter_wes.context.window import Entry, Preamble, Prompt, Section
from jupyter_wes.conversation.store import ConversationStore
from jupyter_wes.llm.messages import Message, Text
from jupyter_wes.workspace.settings import load_settings
from tests.standin import Fail, Reply
from tests.support.asking import billed, set_settings, system, texts


@pytest.fixture
def send(workspace):
    async def answer(question):
        client = ModelClient.of(workspace, load_settings(workspace.home))
        await client.connect()
        preamble = Preamble(client.name, (Section("Instructions", "Be brief."),), ())
        reply = await client.reply_to(Prompt(preamble, (Entry(Message("user", (Text(question),)), 1),)))
        return text_of(kept_message(reply))

    return lambda question: asyncio.run(answer(question))


@pytest.mark.parametrize("name", ["anthropic:claude-sonnet-5-6", "openai:gpt-5.4"])
def test_a_request_is_on_the_ledger_and_starts_no_conversation(send, wes, workspace, model, use_model, name):
    use_model(name)
    model.script("Because.")
    assert send("Why?") == "Because."
    (row,) = wes.ledger().rows
    assert row["cost"] == wes.cost().cost > 0
    assert (wes.cost().usage, wes.cost().incomplete) == (billed(model), 0)
    assert ConversationStore(workspace).listed() == []


def test_only_the_prompt_is_sent(send, model):
    model.script("One.", "Two.")
    send("first")
    send("second")
    request = model.requests[-1]
    assert (system(request), texts(request), request.get("tools")) == ("Be brief.", ["second"], None)


def test_a_passing_fault_is_tried_again(send, wes, model):
    model.script(Fail(529, "overloaded_error"), Reply("Half an answer", cut="drop"), "Whole.")
    assert send("Why?") == "Whole."
    assert (wes.cost().requests, wes.cost().incomplete) == (3, 2)


def test_a_lasting_fault_is_not(send, model):
    model.script(Fail(400, "invalid_request_error", "Not like that."))
    with pytest.raises(WesError, match="Not like that"):
        send("Why?")
    assert len(model.requests) == 1


def test_the_days_limit_holds(send, model):
    model.script("Because.")
    send("Why?")
    set_settings("day_limit = 0.000001")
    with pytest.raises(LimitError, match="day"):
        send("And why is that?")
    assert len(model.requests) == 1


def test_a_prompt_beyond_the_window_is_not_sent(send, wes, model, monkeypatch):
    monkeypatch.setenv("WES_CONTEXT_WINDOW", "8000")
    with pytest.raises(WesError, match="window holds 8,000"):
        send("why " * 10_000)
    assert (model.requests, wes.cost().requests) == ([], 0)


def test_without_a_key_it_says_what_to_set_up(send, model, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    with pytest.raises(NoModelError):
        send("Why?")
    assert model.headers == []
