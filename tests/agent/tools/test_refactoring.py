import pytest

from jupyter_wes.agent.session import Session
from jupyter_wes.syntax.document import MAX_TEXT_BYTES
from tests.standin import Reply
from tests.support.asking import all_results, ask, ask_and_answer, everything
from tests.support.projects import write_files, write_notebook

FINISH = ("finish", {"message": "It is done."})
LOOSE = """
# --- loose.py
def bill(thing):
    return thing.charge(1)  # charge once
print("the charge is due", getattr(bill, "charge"))
"""


def deferred(name, **arguments):
    return ("call_tool", {"name": name, "arguments": arguments})


def rename(symbol, new, **more):
    return deferred("rename", symbol=symbol, new=new, **more)


def test_a_sure_rename_takes_one_request(shop, session, model):
    write_files(shop, '# --- README.md\ntotal\n# --- say.py\nprint("The total is due")\n')
    model.script(Reply(tools=[rename("total", "amount"), FINISH]))
    turn = ask_and_answer(session, "Rename total to amount", "accepted")
    assert (turn.answer, len(model.requests)) == ("It is done.", 1)
    assert "pay.charge(amount(prices))" in (shop / "shop/orders.py").read_text()


def test_the_result_says_that_the_name_is_gone(session, model):
    model.script(Reply(tools=[rename("total", "amount")]), "Done.")
    ask_and_answer(session, "Rename total to amount", "accepted")
    summary = "Renamed `total` to `amount`: 2 places in shop/orders.py:4, 9. The name occurs nowhere else."
    assert all_results(model)[0].startswith(summary)


def test_the_result_lists_the_changed_cells_and_no_question_to_wes(shop, session, model):
    asking = ("%%wes\nRename tally to count", "x = 1\n%wes what is tally?")
    write_notebook(shop / "b.ipynb", "def tally(): ...", "tally()\nprint()\ntally()", *asking)
    model.script(Reply(tools=[rename("tally", "count")]), "Done.")
    ask_and_answer(session, "Rename tally to count", "accepted")
    assert "3 places in b.ipynb cell 1:1, cell 2:1, cell 2:3. The name occurs nowhere else." in all_results(model)[0]


def test_unsure_code_is_seen_and_can_be_taken_along_by_its_number(shop, session, model):
    write_files(shop, LOOSE)
    model.script(
        Reply(tools=[rename("Pay.charge", "debit"), FINISH]),
        Reply(tools=[rename("Pay.charge", "debit", also=[7])]),
        Reply(tools=[rename("Pay.charge", "debit", also=[1]), FINISH]),
    )
    assert ask_and_answer(session, "Rename it", "accepted", "accepted").answer == "It is done."
    listed, finish, mistaken = all_results(model)
    assert "Left 1 use of other symbols, in " in listed
    assert "1 guess loose.py:2: return thing.charge(1)  # charge once" in listed
    assert listed.count("thing.charge(1)") == 1
    assert "unsure places" in finish
    assert "is called 7" in mistaken
    assert (shop / "loose.py").read_text().count("debit") == 2


def test_guesses_can_go_along_at_once(shop, session, model):
    write_files(shop, LOOSE)
    model.script(Reply(tools=[rename("Pay.charge", "debit", also=["guess", "string"]), FINISH]))
    assert ask_and_answer(session, "Rename it", "accepted").answer == "It is done."
    expected = 'thing.debit(1)  # charge once\nprint("the charge is due", getattr(bill, "debit"))'
    assert expected in (shop / "loose.py").read_text()


def test_a_data_files_rows_are_not_quoted(shop, session, model):
    (shop / "people.csv").write_text("name,total\nAda,total secret\n")
    model.script(Reply(tools=[rename("total", "amount")]), "Done.")
    ask_and_answer(session, "Rename it", "accepted")
    assert "people.csv:2" in all_results(model)[0]
    assert "Ada" not in everything(model.requests[-1])


def test_a_move_is_one_change_that_undo_takes_back(shop, session, model):
    write_notebook(shop / "a.ipynb", "import math", "def area(r):\n    return math.pi * r**2", "area(1)")
    before = (shop / "a.ipynb").read_bytes()
    model.script(Reply(tools=[deferred("move", symbol="area", path="shapes.py"), FINISH]))
    assert ask_and_answer(session, "Move area to shapes.py", "accepted").answer == "It is done."
    assert (shop / "shapes.py").read_text() == "import math\n\n\ndef area(r):\n    return math.pi * r**2\n"
    assert "from shapes import area" in (shop / "a.ipynb").read_text()
    session.finish(session.undo())
    assert ((shop / "a.ipynb").read_bytes(), (shop / "shapes.py").exists()) == (before, False)


@pytest.mark.parametrize(
    ("text", "verdicts", "told"),
    [
        ("/rename Pay.charge debit", ["accepted"], "1 guess loose.py:2"),
        ("/rename Pay.charge debit", ["rejected"], "Nothing was renamed."),
        ("/rename Pay.charge", [], "Give the symbol and its new name"),
        ("/rename charge debit", [], "ambiguous"),
    ],
)
def test_the_command_sends_nothing_and_the_chat_goes_on(shop, workspace, session, model, text, verdicts, told):
    write_files(shop, LOOSE)
    turn = ask_and_answer(session, text, *verdicts)
    assert told in turn.answer + turn.end.message
    assert model.requests == []
    model.script("Yes.")
    assert ask(Session.named(workspace, "test"), "Is it done?").answer == "Yes."


def test_code_that_holds_the_name_and_cannot_be_read_is_listed(shop, session, model):
    (shop / "merged.ipynb").write_text('<<<<<<< HEAD\n{"cells": ["total(1)"]}')
    (shop / "huge.py").write_text("#" * (MAX_TEXT_BYTES + 1) + "\ntotal(1)\n")
    (shop / "other.ipynb").write_text("{")
    model.script(Reply(tools=[rename("total", "amount"), FINISH]), "Two files are left.")
    assert ask_and_answer(session, "Rename total to amount", "accepted").answer == "Two files are left."
    told = all_results(model)[0]
    assert "merged.ipynb:1: (not read: in a merge conflict" in told and "huge.py:1: (not read: larger" in told
    assert "other.ipynb:1" not in told and "nowhere else" not in told
