import pytest

from jupyter_wes.agent.session import Session
from jupyter_wes.agent.tools.running import exit_code_tells_all
from tests.standin import Reply
from tests.support.asking import ask, ask_and_answer, edit, notes, results, texts

FINISH = ("finish", {"message": "It is done."})
HARMLESS = edit("shop/orders.py", "sum(prices)", "sum(prices, 0)")


def test_a_clean_change_takes_one_request_and_the_conversation_goes_on(session, model, workspace):
    model.script(Reply(tools=[HARMLESS, FINISH]), "Nothing else.")
    turn = ask_and_answer(session, "Start the sum at 0", "accepted")
    assert (turn.answer, turn.is_complete, len(model.requests)) == ("It is done.", True, 1)
    reopened = Session.named(workspace, "test")
    assert ask(reopened, "Anything else?").answer == "Nothing else."
    assert reopened.transcript.turns[0].answer == "It is done."


@pytest.mark.parametrize(
    ("calls", "verdicts"),
    [
        ([HARMLESS, FINISH], ["rejected"]),
        ([edit("shop/orders.py", "not there", "x"), FINISH], []),
        ([edit("shop/orders.py", "def total(prices)", "def total(prices, currency)"), FINISH], ["accepted"]),
        ([("search", {"text": "total"}), FINISH], []),
        ([FINISH, ("search", {"text": "total"})], []),
        ([("no_such_tool", {}), FINISH], []),
        pytest.param([("shell", {"command": "exit 3"}), FINISH], ["accepted"], marks=pytest.mark.spawns),
        pytest.param([("shell", {"command": "false | cat"}), FINISH], ["accepted"], marks=pytest.mark.spawns),
    ],
)
def test_the_message_is_not_shown_if_the_model_has_something_to_see(session, model, calls, verdicts):
    model.script(Reply(tools=calls), "It is not done.")
    assert ask_and_answer(session, "Do it", *verdicts).answer == "It is not done."


@pytest.mark.parametrize(("symbol", "answer"), [("total", "It is done."), ("no_such_name", "It is not done.")])
def test_a_note_that_was_kept_needs_no_reading(shop, session, model, symbol, answer):
    note = ("call_tool", {"name": "remember", "arguments": {"text": "Its prices are in cents.", "symbol": symbol}})
    model.script(Reply(tools=[note, FINISH]), "It is not done.")
    assert ask(session, "Note what you learn").answer == answer
    model.drop_script()


def test_a_settlement_on_the_cache_is_told_the_message(session, model):
    model.script(Reply(tools=[HARMLESS, FINISH]), notes())
    ask_and_answer(session, "Start the sum at 0", "accepted")
    session.finish(session.settle())
    assert model.usages[1]["cache_read_input_tokens"]
    assert texts(model.requests[1])[-2] == "It is done."


def test_a_message_that_was_held_back_need_not_be_written_again(session, model):
    bare = Reply(tools=[("finish", {})])
    model.script(Reply(tools=[("search", {"text": "total"}), FINISH]), bare, bare, "There was none.")
    assert ask(session, "Look for it").answer == "It is done."
    assert ask(session, "And now?").answer == "There was none."


@pytest.mark.spawns
def test_a_failed_test_is_told_without_the_noise(shop, session, model):
    (shop / "test_it.py").write_text("import json\n\ndef test_it():\n    unrelated = 1\n    json.loads('{')\n")
    model.script(Reply(tools=[("shell", {"command": "python -m pytest test_it.py"})]), "It fails.")
    ask_and_answer(session, "Run it", "accepted")
    (told,) = results(model.requests[1])
    assert "___ test_it\ntest_it.py:5: in test_it\n    json.loads('{')\nE   json.decoder.JSONDecodeError" in told
    assert not any(noise in told for noise in ("100%", "unrelated", "====", "decoder.py"))


@pytest.mark.spawns
def test_nothing_is_changed_or_run_after_a_failure_but_reading_goes_on(shop, session, model):
    calls = [
        ("shell", {"command": "exit 1"}),
        HARMLESS,
        ("shell", {"command": "touch ran"}),
        ("read", {"symbol": "total"}),
    ]
    model.script(Reply(tools=calls), "It failed.")
    turn = ask_and_answer(session, "Do it", "accepted")
    assert [text[:7] for text in results(model.requests[1])] == ["Exit co", "Not run", "Not run", "shop/or"]
    assert not turn.changes
    assert not (shop / "ran").exists()


@pytest.mark.parametrize(
    ("command", "tells"),
    [
        ("pytest -q 2>&1", True),
        ("cd tests && X=1 python run.py  # all; of them", True),
        ("python -c 'a; b | c'", True),
        ("python - <<'E'\na; b | c\nE", True),
        ("pytest | tail -3", False),
        ("pytest; echo over", False),
        ("pytest\necho over", False),
        ("pytest || true", False),
        ("pytest &", False),
        ("for f in a b\ndo pytest $f\ndone", False),
        ("(pytest\necho over)", False),
    ],
)
def test_whose_exit_code_tells_all(command, tells):
    assert exit_code_tells_all(command) == tells
