"""What `benchmarks/soak.py` found to grow with a conversation."""

import gc
import ssl

import pytest

from jupyter_wes.llm.endpoints import Endpoint
from jupyter_wes.widgets import chat_widget as frames_module
from jupyter_wes.widgets.chat_widget import ChatWidget, Frames
from tests.support.asking import ask
from tests.support.jupyter import wait_for


@pytest.mark.parametrize("is_loopback", [True, False])
@pytest.mark.parametrize("name", ["anthropic:claude-sonnet-5-6", "openai:gpt-5.4"])
def test_a_request_loads_no_certificates_of_its_own(session, model, use_model, monkeypatch, name, is_loopback):
    use_model(name)
    monkeypatch.setattr(Endpoint, "is_loopback", is_loopback)  # The stand-in, through a hosted model's client.
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    model.script("One.", "Two.")
    ask(session, "one")
    made = []
    monkeypatch.setattr(ssl.SSLContext, "__init__", lambda context, *_: made.append(context))
    assert (ask(session, "two").answer, made) == ("Two.", [])


def texts_within(value):
    found, seen, waiting = set(), set(), [value]
    while waiting:
        each = waiting.pop()
        if isinstance(each, str):
            found.add(each)
        elif id(each) not in seen:
            seen.add(id(each))
            waiting += gc.get_referents(each)
    return found


def test_the_kernel_keeps_no_copy_of_what_the_sidebar_was_sent(session, model):
    model.script("One.")
    ask(session, "a question to look for")
    frames = Frames(session)
    (turn,) = frames.next(False)["turns"]
    assert turn["html"]["question"] not in texts_within([each for each in vars(frames).values() if each is not session])
    assert frames.next(False)["turns"] == []


def test_a_question_does_not_draw_the_whole_conversation_again(session, model, monkeypatch):
    model.script(*"ABCD")
    for question in "abc":
        ask(session, question)
    widget, sent, drawn = ChatWidget(session), [], set()
    widget.send = sent.append
    widget.receive({"action": "sync"})
    wait_for(lambda: any(message.get("count") == 3 for message in sent))
    draw = frames_module.turn_parts
    monkeypatch.setattr(frames_module, "turn_parts", lambda t, *a, **k: drawn.add(t.question) or draw(t, *a, **k))
    ask(session, "d")
    wait_for(lambda: any(message.get("count") == 4 and not message["running"] for message in sent))
    assert drawn == {"c", "d"}
