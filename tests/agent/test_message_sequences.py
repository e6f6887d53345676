"""Whatever happens to a conversation, the strict stand-in accepts each request, and each extends the last."""

import itertools
import threading
from concurrent.futures import wait
from dataclasses import dataclass

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jupyter_wes.agent.host import Host
from jupyter_wes.agent.session import Session
from jupyter_wes.conversation import events
from jupyter_wes.conversation.store import ConversationStore
from tests.standin import Fail, Reply
from tests.support.asking import SUMMARY, edit, set_settings
from tests.support.properties import examples

MODELS = ["anthropic:claude-sonnet-5-6", "anthropic:claude-haiku-5-5", "openai:gpt-5.4", "deepseek:deepseek-chat"]
NEVER = threading.Event()
READ, LONG = ("read", {"symbol": "total"}), "Words that fill the window, and are worth compacting. " * 150
CALLS = [READ, edit("made.py", "", "x = 1"), ("read", "{"), ("plan", {"steps": ["Look."]}), ("plan", {"done": "Seen."})]
ENDINGS = [
    Reply("Done.", thinking="Bound to its prompt."),
    Reply(LONG),
    Reply("Let me", [READ], stop_reason="max_tokens"),
    Reply(thinking="Nothing else."),
    Reply("No.", stop_reason="refusal"),
    Fail(429, "rate_limit_error", retry_after=3600),
    Fail(404, "not_found_error"),
    Reply("Stopped half-way through this.", thinking="Unsigned so far.", hold=NEVER),
    Fail(500, hold=NEVER),
]
steps = st.builds(
    Reply,
    text=st.sampled_from(["", "Looking."]),
    tools=st.lists(st.sampled_from(CALLS), min_size=1, max_size=3),
    thinking=st.sampled_from([None, "Which tool?"]),
    cut=st.sampled_from([None, None, None, "drop"]),
) | st.just(Fail(400, "invalid_request_error", "prompt is too long: 9 > 8"))


@dataclass
class Turn:
    """`verdict` answers each proposal. `crash` is how many of the last events never reached the log."""

    begin: str
    steps: list
    ending: object
    verdict: str
    crash: int
    then: str | None


turns = st.builds(
    Turn,
    begin=st.sampled_from(["ask", "retry", "retry", "resend", "ask the same"]),
    steps=st.lists(steps, max_size=2),
    ending=st.sampled_from(ENDINGS[:2]) | st.sampled_from(ENDINGS),
    verdict=st.sampled_from(["accepted", "rejected", "stop"]),
    crash=st.just(0) | st.integers(1, 9),
    then=st.none() | st.just("compact") | st.sampled_from(MODELS),
)


def unmarked(value):
    if isinstance(value, dict):
        return {key: unmarked(each) for key, each in value.items() if key != "cache_control"}
    return [unmarked(each) for each in value] if isinstance(value, list) else value


def extends(request, last):
    """Chat Completions joins a question to an unanswered one before it."""
    request, last = unmarked(request), unmarked(last)
    *earlier, final = last["messages"]
    same, at = request["messages"][: len(earlier)], request["messages"][len(earlier) :][:1]
    is_joined = at and isinstance(final["content"], str) and str(at[0]["content"]).startswith(final["content"])
    return request | {"messages": same} == last | {"messages": earlier} and (at == [final] or is_joined)


class Conversation:
    def __init__(self, workspace, model, name):
        self.workspace, self.model, self.name = workspace, model, name
        self.answered = None  # The epoch's last request that got a reply.
        self.restart()

    def restart(self):
        self.session = Session.named(self.workspace, self.name)
        self.session.host = Host(is_attended=lambda: True)
        self.session.listeners.append(self._hear)
        self.session.refresh()

    def _hear(self, event):
        is_epoch = isinstance(event, events.EpochStarted | events.Compacted | events.StepStarted)
        if is_epoch or (isinstance(event, events.TurnStarted) and event.replaces):
            self.answered = None
        elif isinstance(event, events.RequestReported) and event.purpose == "answer" and self.model.requests:
            self.sent = self.model.requests[-1]
        elif isinstance(event, events.MessageAdded) and event.message.role == "assistant":
            self.pairs += [(self.sent, self.answered)] if self.answered else []
            self.answered = self.sent

    def take(self, turn):
        session, model, self.pairs = self.session, self.model, []
        model.drop_script()
        model.script(*turn.steps, turn.ending)
        known = session.transcript.turns
        standing = [number for number, each in enumerate(known, 1) if not each.was_replaced]
        if turn.begin == "retry" and known and known[-1].can_retry:
            pending = session.retry()
        else:
            question = known[-1].question if known and turn.begin == "ask the same" else f"Question {len(known)}"
            replaces = standing[len(standing) // 2] if standing and turn.begin == "resend" else None
            pending = session.ask(question, replaces=replaces)
        while not wait([pending], 0.005).done:
            if (work := session.awaited) and turn.verdict != "stop":
                session.decide(work.ticket, turn.verdict)
            elif work or (turn.ending.hold and model.is_at_end and self._has_read(turn.ending)):
                session.stop()
        assert "unexpectedly" not in pending.result().end.message
        assert model.rejections == []
        assert all(extends(*pair) for pair in self.pairs)
        if turn.crash:
            self._crash(turn.crash)
        if turn.then == "compact":
            self.session.finish(self.session.compact())
        elif turn.then:
            self.session.choose(turn.then)

    def _has_read(self, ending):
        return isinstance(ending, Fail) or self.session.transcript.turns[-1].draft.startswith(ending.text[:3])

    def _crash(self, lost):
        log = ConversationStore(self.workspace)
        numbers = [number for number, _ in log.events(self.session.conversation)]
        with log.database() as db:
            db.execute("DELETE FROM events WHERE id >= ?", [numbers[1:][-lost:][0]])
        self.answered = None
        self.restart()


@pytest.fixture
def converse(shop, workspace, model, use_model):
    for name in MODELS:
        use_model(name)  # For its key.
    set_settings("day_limit = inf\nturn_limit = inf\nstep_limit = 3\ncompact_at = 6000")
    model.whenever(SUMMARY, "The user asked a few questions, and each of them has been dealt with.")
    names = itertools.count()

    def start():
        (shop / "made.py").unlink(missing_ok=True)
        model.rejections.clear()
        return Conversation(workspace, model, f"conversation {next(names)}")

    return start


@examples(15)
@given(st.sampled_from(MODELS), st.lists(turns, min_size=3, max_size=6))
def test_every_request_is_accepted_and_extends_the_last_of_its_epoch(converse, first_model, turns):
    conversation = converse()
    conversation.session.choose(first_model)
    for turn in [*turns, Turn("ask", [], Reply("The end."), "rejected", 0, None)]:
        conversation.take(turn)
    assert conversation.session.transcript.turns[-1].answer == "The end."
    live = conversation.session.transcript
    conversation.restart()
    assert conversation.session.transcript.history == live.history
