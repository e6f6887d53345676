"""The ledger's views and exports, the meter's items, and the limits."""

import csv
import sqlite3
import threading
from contextlib import closing
from datetime import date

import pytest

from jupyter_wes import Assistant, LimitError, WesError
from jupyter_wes.conversation.events import Noticed
from jupyter_wes.widgets.meter import Meter
from tests.standin import Fail, Reply
from tests.support.asking import ask, billed, set_settings, sizes
from tests.support.jupyter import wait_for

READ = Reply(tools=[("read", {"symbol": "archive"})])


def test_every_view_adds_up_to_the_reported_usage(shop, wes, model, monkeypatch, tmp_path):
    model.script(Fail(529, "overloaded_error"), READ, "One.", "Two.", "Three.", "Elsewhere.")
    wes.ask("first", conversation="named")
    wes.ask("second", conversation="named")
    monkeypatch.setenv("WES_MODEL", "claude-haiku-5-5")
    wes.ask("third")
    (tmp_path / "other").mkdir()
    Assistant(tmp_path / "other").ask("fourth")
    for by, count in {"request": 6, "turn": 4, "conversation": 3, "model": 2, "day": 1}.items():
        frame = wes.ledger(by).to_dataframe()
        totals = frame[["input", "cache_read", "cache_write", "output"]].sum().to_dict()
        assert (len(frame), frame["requests"].sum(), totals) == (count, 6, billed(model).to_json())
        assert frame["cost"].sum() == pytest.approx(wes.cost().cost)
    assert [row["title"] for row in wes.ledger("turn").rows] == ["first", "second", "third", "fourth"]
    assert [row["title"] for row in wes.ledger("conversation", this_workspace=True).rows] == ["named", "third"]
    assert wes.ledger("day").rows[0]["day"] == str(date.today())
    with pytest.raises(WesError, match="no view by week"):
        wes.ledger("week")


def test_text_stays_text_in_a_spreadsheet_and_a_page(shop, wes, model, monkeypatch, tmp_path):
    questions = ["=1+1", "+cmd|' /C x'!A0", "-2", "@SUM(A1)", "1e5", "3/4", "TRUE", 'a, "b" <i>茶</i>']
    monkeypatch.setenv("WES_MODEL", "=unpriced")
    for question in questions:
        model.script("Fine.")
        wes.ask(question)
    wes.ledger().to_csv(tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_bytes().startswith(b"\xef\xbb\xbfat,")
    rows = list(csv.DictReader((tmp_path / "out.csv").read_text("utf-8-sig").splitlines()))
    assert [row["title"] for row in rows] == [*(f"'{question}" for question in questions[:-1]), questions[-1]]
    assert {(row["model"], row["cost"]) for row in rows} == {("'=unpriced", "unknown")}
    assert wes.ledger().to_dataframe()["cost"].isna().all()
    assert "&lt;i&gt;茶" in wes.ledger()._repr_html_()


def test_the_meter_traces_every_token_and_tips_on_the_largest_item(shop, session, model):
    (shop / "AGENTS.md").write_text("Use tabs.")
    (shop / "log.md").write_text("a line of the log, with some words\n" * 2000)
    model.script(Reply(tools=[("read", {"path": "log.md"})], thinking="Let me see."), "Done.")
    turn = ask(session, "explain `checkout`")
    breakdown = Meter.of([turn]).breakdown
    fixed, growing = (
        [p for segment in group for p in segment.pieces] for group in (breakdown.fixed, breakdown.accumulating)
    )
    assert sum(piece.tokens for piece in fixed + growing) == sizes(model)[-1]
    assert {("system", "AGENTS.md"), ("tools", "read")} <= {(piece.category, piece.label) for piece in fixed}
    assert ("checkout", "shop/orders.py", 8) in {(piece.label, piece.path, piece.line) for piece in growing}
    assert {"read log.md", "Thinking", "Question: explain `checkout`"} <= {piece.label for piece in growing}
    assert breakdown.tip.startswith("“read log.md” is ")
    assert turn.thinking == {0: "Let me see."}


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("step_limit = 2", "has made 2 requests"),
        ("turn_limit = 0.012", "This turn has cost $0.01"),
        ("day_limit = 0.012", "Today's requests have cost $0.01"),
        ('token_limit = 4500\nmodel = "unpriced"', "at an unknown price"),
    ],
)
def test_a_limit_pauses_before_the_request_until_the_user_agrees(session, wes, model, setting, message):
    set_settings(setting)
    wordy = Reply("word " * 400, tools=READ.tools)
    model.script(wordy, wordy, "Done.")
    end = ask(session, "hello").end
    assert (end.outcome, end.limits, len(model.requests)) == ("paused", (setting.split()[0],), 2)
    assert message in end.message
    assert session.finish(session.retry()).answer.endswith("Done.")
    assert wes.cost().requests == 3


def test_a_yes_is_for_one_more_allowance_and_one_turn(session, model):
    set_settings("step_limit = 2")
    model.script(*[READ] * 4, "Done.", "Never.")
    ask(session, "hello")
    assert (session.finish(session.retry()).end.outcome, len(model.requests)) == ("paused", 4)
    set_settings("day_limit = 0")
    assert session.finish(session.retry()).end.limits == ("day_limit",)
    assert session.finish(session.retry()).answer == "Done."
    assert (ask(session, "next").end.outcome, len(model.requests)) == ("paused", 5)


def test_retrying_a_fault_passes_no_limit_and_nor_does_an_explorer(session, model):
    model.script(Fail(400), Reply("word " * 900, tools=[("explore", {"question": "why?"})]))
    ask(session, "hello")
    set_settings("turn_limit = 0.01")
    assert (session.finish(session.retry()).end.outcome, len(model.requests)) == ("paused", 2)


def test_the_days_limit_counts_today_alone(shop, wes, workspace, model):
    model.script("word " * 900, "Tomorrow.")
    wes.ask("one")
    set_settings("day_limit = 0.01")
    with pytest.raises(LimitError, match=r"limit of \$0\.0100 \(day_limit\)"):
        wes.ask("two")
    with closing(sqlite3.connect(workspace.home / "ledger.db")) as db, db:
        db.execute("UPDATE requests SET at = strftime('%Y-%m-%dT%H:%M:%S.000+00:00', at, '-25 hours')")
    assert wes.ask("two").answer == "Tomorrow."


def test_the_token_limit_holds_where_a_priced_endpoint_reports_no_usage(session, model, use_model):
    use_model("openai:gpt-5.4")
    set_settings("token_limit = 3000")
    model.script(*[Reply(tools=READ.tools, reports_usage=False)] * 5)
    assert ask(session, "hello").end.limits == ("token_limit",)


def test_an_unpriced_request_is_unknown_from_the_moment_it_is_sent(session, wes, model):
    set_settings('model = "unpriced"')
    model.script(Fail(500, hold=threading.Event()))
    pending = session.ask("hello")
    wait_for(lambda: model.requests)
    assert (wes.cost().cost, session.transcript.spending.cost) == (None, None)
    session.stop()
    pending.result(10)


@pytest.mark.parametrize("reports_usage", [True, False])
def test_the_days_limit_counts_an_unknown_price_as_an_assumed_one(session, wes, model, use_model, reports_usage):
    use_model("openai:mystery")
    set_settings("day_limit = 0.01")
    model.whenever("", Reply("Yes.", reports_usage=reports_usage))
    turns = [ask(session, f"Is {number} a number?") for number in range(16)]
    said = [step.text for turn in turns for step in turn.steps if isinstance(step, Noticed)]
    assert [text.startswith("mystery has no known price") for text in said] == [True]
    assert (turns[0].answer, turns[-1].end.limits, wes.cost().cost) == ("Yes.", ("day_limit",), None)
    assert "no known price" in turns[-1].end.message


@pytest.mark.parametrize("setting", ['model = "qwen3:8b"', 'model = "mine"\nmodels.mine.local = true'])
def test_the_days_limit_does_not_count_a_local_model(session, model, setting):
    set_settings(f"day_limit = 0.0001\n{setting}")
    model.script("Yes.")
    assert [step.text for step in ask(session, "Is it free?").steps] == ["Yes."]
