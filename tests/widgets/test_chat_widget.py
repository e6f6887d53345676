"""The widget's Python half, with the messages that a page would send."""

import queue
import threading
from dataclasses import replace

import pytest

from jupyter_wes.agent.session import Session
from jupyter_wes.widgets.actions import CHAT_ACTIONS
from jupyter_wes.widgets.chat_widget import ChatWidget
from tests.standin import Reply
from tests.support.asking import SUMMARY, ask, everything
from tests.support.jupyter import wait_for


class Page:
    def __init__(self, session):
        self.session = session
        self.frames = []
        self._replies = queue.Queue()
        self._widget = ChatWidget(session)
        self._widget.send = lambda sent: (self.frames.append if sent["type"] == "frame" else self._replies.put)(sent)

    def act(self, action, **fields):
        self._widget.receive({"action": action, **fields})
        return self._replies.get(timeout=30)

    def resend(self, number, text):
        assert "error" not in self.act("ask", text=text, replaces=number, conversation=self.session.conversation)
        wait_for(lambda: not self.session.running)

    @property
    def changes(self):
        return [change for frame in self.frames for change in frame["turns"]]


@pytest.fixture
def idle_buttons(monkeypatch):
    """The buttons on proposals and runs do nothing but name their thread."""

    def name_the_thread(chat):
        return {"notice": threading.current_thread().name}

    for name in ("decide", "interrupt", "undo"):
        monkeypatch.setitem(CHAT_ACTIONS, name, replace(CHAT_ACTIONS[name], function=name_the_thread))


def test_decisions_are_taken_at_once_and_an_undo_on_a_thread(session, idle_buttons):
    page = Page(session)
    here = threading.current_thread().name
    assert [page.act(name)["notice"] for name in ("decide", "interrupt", "undo")] == [here, *["wes-action"] * 2]
    assert all("has no action" in page.act(name)["error"] for name in ("missing", "_steering", "__init__"))
    assert "outside this chat's workspace" in page.act("ask", text="Explain", about_selection=True)["error"]


def test_the_newest_turns_come_first_and_an_undo_sends_only_what_changed(session, model, idle_buttons):
    for number in range(7):
        model.script(f"Answer {number}.")
        ask(session, f"question {number}")
    page = Page(session)
    page.act("sync")
    wait_for(lambda: len(page.changes) == 7)
    assert [change["index"] for change in page.changes] == [6, 5, 4, 3, 2, 1, 0]
    assert ["Last prompt" in change["html"]["meter"] for change in page.changes] == [True] + [False] * 6
    session.transcript.turns[0].question = "changed"
    page.act("undo")
    wait_for(lambda: len(page.changes) > 7)
    assert [(change["index"], list(change["html"])) for change in page.changes[7:]] == [(0, ["question"])]


@pytest.mark.parametrize("restarts", [False, True])
@pytest.mark.parametrize("number", [1, 3, 7])
def test_a_resent_question_takes_the_history_back(session, shop, workspace, model, number, restarts):
    (shop / "log.md").write_text("an entry of the log\n" * 900)
    model.whenever(SUMMARY, "THE SUMMARY: the user had the log read page by page, and each request is finished.")
    for turn in range(1, 8):
        reads = [Reply(tools=[("read", {"path": "log.md"})], thinking="Read it.")] * (turn < 4)
        model.script(*reads, Reply(f"Answer {turn}.", thinking="Hm."))
        ask(session, f"page {turn}")
        if turn == 5:
            assert session.finish(session.compact())
    spent = session.transcript.spending.cost
    page = Page(Session.named(workspace, "test") if restarts else session)
    page.act("sync")
    model.script(Reply("Anew.", thinking="Again."), "And on.")
    page.resend(number, "what does `total` do?")

    sent = everything(model.requests[-1]["messages"])
    assert not any(f"page {turn}" in sent or f"Answer {turn}." in sent for turn in range(number, 8))
    assert (f"Answer {number - 1}." in sent, "THE SUMMARY" in sent) == (number > 1, number > 5)
    assert '"thinking"' not in sent
    assert "def total" in sent
    assert page.session.transcript.spending.cost > spent
    wait_for(lambda: page.frames[-1]["replaced"] == list(range(number - 1, 7)))
    ask(page.session, "and then?")
    assert "Anew." in everything(model.requests[-1])
    for stale in ({"replaces": number, "conversation": session.conversation}, {"replaces": 8, "conversation": "other"}):
        assert "no longer part" in page.act("ask", text="once more", **stale)["error"]
