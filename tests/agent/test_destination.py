"""A conversation is settled only where it was held."""

import pytest

from jupyter_wes import WesError
from jupyter_wes.agent.background import BackgroundSettler
from jupyter_wes.agent.session import Session
from jupyter_wes.conversation.events import Noticed
from jupyter_wes.conversation.store import ConversationStore, now
from tests.standin import StandIn
from tests.support.asking import SETTLEMENT, ask, notes, set_settings

SAID = "Never name the client in a report."


@pytest.fixture
def servers(monkeypatch):
    monkeypatch.delenv("WES_BASE_URL")
    with StandIn(api_key=None) as local, StandIn(api_key=None) as other:
        for server in (local, other):
            server.whenever(SETTLEMENT, notes())
            server.whenever("", "Noted.")
        use("openai:qwen3:8b", openai=local)
        yield local, other


def use(model, **servers):
    set_settings("\n".join([f'model = "{model}"', *(f'endpoints.{name} = "{s.url}"' for name, s in servers.items())]))


def sweep(workspace):
    return BackgroundSettler(workspace, restarted=now()).settle_due()


def notices(session):
    session.refresh()
    return [step.text for step in session.transcript.turns[-1].steps if isinstance(step, Noticed)]


@pytest.mark.parametrize("pinned", [False, True])
def test_it_waits_for_its_endpoint_to_be_back(session, workspace, servers, pinned):
    local, other = servers
    if pinned:
        session.choose("openai:qwen3:8b")
    ask(session, SAID)
    use("openai:qwen3:8b", openai=other)
    assert sweep(workspace) == sweep(workspace) == []
    with pytest.raises(WesError, match="is settled only there"):
        session.finish(session.settle())
    assert [local.url.removeprefix("http://") in text for text in notices(session)] == [True]
    use("openai:qwen3:8b", openai=local)
    assert (len(sweep(workspace)), len(local.requests), other.headers) == (1, 2, [])


@pytest.mark.parametrize("new", ["deepseek:m:1b", "openai:big:cloud"])
@pytest.mark.parametrize("pinned", [False, True])
def test_its_own_model_settles_it_after_a_switch(session, workspace, servers, new, pinned):
    local, other = servers
    ask(session, SAID)
    use("openai:qwen3:8b" if pinned else new, openai=local, deepseek=other)
    if pinned:
        session.choose(new)
    assert len(sweep(workspace)) == 1
    assert ([request["model"] for request in local.requests], other.headers) == (["qwen3:8b"] * 2, [])


def test_going_on_elsewhere_moves_it_there(session, workspace, servers):
    local, other = servers
    ask(session, SAID)
    use("openai:qwen3:8b", openai=other)
    ask(session, "And keep the reports short.")
    assert (len(sweep(workspace)), len(local.requests), len(other.requests)) == (1, 1, 2)


def test_those_that_wait_hold_up_no_other(shop, workspace, servers):
    for name in "abcde":
        if name == "e":
            use("openai:qwen3:8b", openai=servers[1])
        ask(Session.named(workspace, name), SAID)
    assert len(sweep(workspace)) == 1


def test_one_whose_endpoint_was_not_stored_is_sent_only_on_request(session, workspace, servers):
    local, _ = servers
    ask(session, SAID)
    with ConversationStore(workspace).database() as db:
        db.execute(
            """UPDATE events SET event = json_remove(event, '$.provider', '$.endpoint', '$.request.provider',
               '$.request.endpoint') WHERE event LIKE '{"type": "request_%'"""
        )
    old = Session.named(workspace, "test")
    assert (sweep(workspace), len(local.requests)) == ([], 1)
    assert "/settle" in notices(old)[0]
    use("openai:gpt-5.4")
    with pytest.raises(WesError, match="held with openai:qwen3:8b at another endpoint"):
        old.finish(old.settle())
    use("openai:gpt-5.4", openai=local)
    assert (old.finish(old.settle()).up_to, local.requests[1]["model"]) == (1, "qwen3:8b")
