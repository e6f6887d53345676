"""A run's card says how the run stands, also after its call has returned."""

from dataclasses import dataclass, field, replace

import pytest

from jupyter_wes.agent import run_watcher
from jupyter_wes.agent.host import Run
from jupyter_wes.agent.session import Session
from jupyter_wes.conversation.events import RunState
from jupyter_wes.notebook.live import NotebookView
from jupyter_wes.syntax.document import read_document
from jupyter_wes.widgets.html import turn_parts
from jupyter_wes.widgets.work_view import WorkView
from tests.standin import Reply
from tests.support.asking import ask, set_settings
from tests.support.jupyter import wait_for
from tests.support.projects import write_notebook


@dataclass
class SlowRunner:
    now: Run = field(default_factory=lambda: Run("c1", RunState.QUEUED))

    async def run(self, code, cell, seconds, on_change):
        return self.now

    async def rejoin(self, run_id, seconds, on_change):
        return None

    def follower(self, run_id):
        return lambda: self.now


def card(session):
    turn = session.transcript.turns[0]
    ((call_id, work),) = turn.work.items()
    view = WorkView.of(turn, work, turn.results[call_id], running=False)
    return view.label, view.output, view.message


@pytest.fixture
def runner(shop, session, model, monkeypatch):
    """With a run of two cells left waiting, and a later turn after it."""
    monkeypatch.setattr(run_watcher, "LOOK_SECONDS", 0.01)
    set_settings('mode = "auto"')
    write_notebook(shop / "a.ipynb", "train()", "report()")
    runner = SlowRunner()
    session.host = replace(session.host, runner=runner)
    model.script(Reply(tools=[("run", {"cells": [1, 2]})]), "It waits.", "Hello.")
    ask(session, "run both", notebook=NotebookView("a.ipynb", read_document(shop / "a.ipynb"), 1, None))
    ask(session, "hello")
    yield runner
    runner.now = Run("c1", RunState.UNKNOWN)
    wait_for(lambda: not run_watcher._watched)


@pytest.mark.parametrize(
    ("state", "label"),
    [(RunState.FINISHED, "Done in part"), (RunState.FAILED, "Failed"), (RunState.UNKNOWN, "Outcome unknown")],
)
def test_the_card_follows_the_run_and_is_stored(runner, session, workspace, state, label):
    assert card(session) == ("Queued", "", "Not run: cell 2.")
    runner.now = Run("c1", RunState.RUNNING)
    wait_for(lambda: card(session)[0] == "Still running")
    runner.now = Run("c1", state, [{"text": "epoch 9"}])
    wait_for(lambda: card(session)[:2] == (label, "epoch 9"))
    reopened = Session.named(workspace, "test")
    reopened.refresh()
    assert card(reopened) == card(session)


def test_a_run_whose_watcher_died_with_its_kernel_is_not_said_to_go_on(runner, session):
    run_watcher._watched.clear()
    assert card(session)[0] == "Outcome unknown"


def test_code_is_not_said_to_be_sent_until_it_is(session, model):
    def context(turn):
        return turn_parts(turn, session.workspace, running=False, interactive=True)["context"]

    set_settings("day_limit = 0.000001")
    turn = ask(session, "explain `total`")
    assert turn.end.limits and not model.requests and "Code chosen" in context(turn)
    model.script("It sums.")
    assert "Code sent" in context(session.finish(session.retry()))
