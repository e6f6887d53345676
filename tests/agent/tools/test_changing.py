"""The edits of one reply as one change: approved, dropped in part, mended and run."""

import json

import pytest

from jupyter_wes.agent.commands import run_command
from jupyter_wes.agent.host import Host, Run
from jupyter_wes.agent.tools.editing import edit as edit_tool
from jupyter_wes.conversation.events import RunState
from jupyter_wes.editing.checking import checker
from jupyter_wes.kernel.notebooks import focus
from jupyter_wes.syntax.document import read_document
from jupyter_wes.widgets.html import turn_parts
from jupyter_wes.widgets.terminal import answer_proposal
from tests.standin import Reply
from tests.support.asking import all_results, ask, ask_and_answer, call_tool, edit, results, set_settings, tool_context
from tests.support.projects import write_notebook

A, B, C = (edit(f"{name}.md", "one", name.upper()) for name in "abc")
FINISH = ("finish", {"message": "All done."})


class Kernel:
    """Code prints itself, and fails if it says so."""

    def __init__(self):
        self.ran = []

    async def run(self, code, cell, seconds, on_change):
        self.ran.append(code)
        state = RunState.FAILED if code == "fail" else RunState.FINISHED
        return Run(cell.id, state, [{"output_type": "stream", "name": "stdout", "text": code}])

    async def rejoin(self, run_id, seconds, on_change):
        return None


@pytest.fixture
def read(shop):
    for name in "abc":
        (shop / f"{name}.md").write_text("one\ntwo\ntwo\n")
    return lambda: [(shop / f"{name}.md").read_text().split()[0] for name in "abc"]


@pytest.fixture
def reply(session, model):
    """The results of one reply, with everything allowed."""

    def run(*calls):
        session.host = Host(yes=True)
        model.script(Reply(tools=list(calls)), "Done.")
        ask(session, "go")
        return results(model.requests[-1])

    return run


@pytest.fixture
def in_notebook(session, model, shop):
    """Gives what was run, and the cells afterwards."""

    def run(cells, calls, *answers):
        write_notebook(shop / "n.ipynb", *cells)
        session.host = Host(runner=(kernel := Kernel()), yes=not answers)
        model.script(Reply(tools=calls), "Done.")
        ask_and_answer(session, "go", *answers, notebook=focus("n.ipynb", read_document(shop / "n.ipynb"), 1))
        return kernel.ran, [part.text for part in read_document(shop / "n.ipynb").parts]

    return run


def insert(after, *sources, **more):
    return ("insert_cells", {"after": after, "sources": list(sources), **more})


def delete(cell, first_line):
    return ("call_tool", {"name": "delete", "arguments": {"path": "n.ipynb", "cell": cell, "first_line": first_line}})


def run(*cells):
    return ("run", {"cells": list(cells)})


def test_edits_have_one_approval_and_one_check_and_may_finish(session, model, shop, workspace):
    signature = edit("shop/orders.py", "def total(prices):", "def total(prices, currency):")
    model.script(Reply(tools=[signature, edit("shop/orders.py", "(total(prices))", "(total(prices, 1))"), FINISH]))
    turn = ask_and_answer(session, "go", "accepted")
    first, last, _ = (result.text for result in turn.results.values())
    assert (first, turn.answer) == ("Done.", "All done.")
    assert last.startswith("Done. Syntax, names and calls check out. Tests: `pytest ") and "\n" not in last
    assert sum(key.startswith("step") for key in turn_parts(turn, workspace, running=False, interactive=True)) == 2


def test_a_check_with_a_gap_does_not_finish(reply, monkeypatch):
    monkeypatch.setattr(checker, "CHECK_SECONDS", -1)
    assert "not complete" in reply(edit("shop/orders.py", "UNRELATED", "OTHER"), FINISH)[-1]


def test_a_dropped_part_is_not_written_and_stops_what_follows(session, model, read):
    model.script(Reply(tools=[A, B, C, ("shell", {"command": "echo"}), FINISH]), "I see.")
    turn = ask_and_answer(session, "go", ("accepted", "b is frozen", [2]))
    assert (read(), turn.changed_paths) == (["A", "one", "C"], ("a.md", "c.md"))
    *_, told, shell, finish = all_results(model)
    assert told.endswith("They said: b is frozen\n- Edit b.md: B")
    assert shell.startswith("Not run") and finish.startswith("Not run")
    run_command(session, "/undo")
    assert read() == ["one"] * 3


@pytest.mark.parametrize(
    ("typed", "left"),
    [
        (["d 1, 3"], ["one", "B", "one"]),
        (["d 4", "drop 2"], ["A", "one", "C"]),
        (["d 1 2 3"], ["one"] * 3),
        (["drop 2 of the lines"], ["one"] * 3),
    ],
)
def test_parts_are_dropped_in_a_terminal(session, model, read, typed, left):
    session.host = Host(is_attended=lambda: True)
    model.script(Reply(tools=[A, B, C]), "Done.")
    lines = iter(typed)
    session.finish(session.ask("go"), lambda: answer_proposal(session, lambda question: next(lines)))
    assert read() == left


def test_always_covers_the_files_that_were_not_dropped(session, model, read):
    model.script(Reply(tools=[A, B, C]), "Done.")
    ask_and_answer(session, "go", ("always", "", [2]))
    allowed = run_command(session, "/permissions")
    assert [f"{name}.md" in allowed for name in "abc"] == [True, False, True]


@pytest.mark.parametrize("path", [".env", ".Rprofile", ".gitignore"])
def test_a_set_is_as_strict_as_its_strictest_file(session, model, shop, read, path):
    set_settings('mode = "auto-edit"')
    (shop / path).unlink(missing_ok=True)
    model.script(Reply(tools=[A, edit(path, "", "x=1\n"), B]), "No.")
    (work,) = ask(session, "go").work.values()
    assert (work.verdict, read()) == ("unanswered", ["one"] * 3)


@pytest.mark.parametrize(
    ("again", "left"),
    [([B], "A B C"), ([A, B, C], "A B C"), ([A], "A one C"), ([edit("a.md", "one", "other"), B], "other B C")],
)
def test_when_one_edit_does_not_fit_nothing_is_written_and_the_rest_are_kept(session, model, read, again, left):
    def accept():
        assert read() == ["one"] * 3
        return "accepted"

    model.script(Reply(tools=[A, edit("b.md", "onne", "B"), C]), Reply(tools=[FINISH]), Reply(tools=again), "Done.")
    ask_and_answer(session, "go", accept)
    first, failed, last, finish, *_ = all_results(model)
    assert (first, read()) == ("Kept, not yet written.", left.split())
    assert "from line 1:\none" in failed and "Nothing is written" in last and "kept edits" in finish


def test_a_kept_addition_is_not_lost_to_another_at_its_place_nor_made_twice(session, model, shop, read):
    first, second = (edit("a.md", "", new, add=True) for new in "XY")
    other = edit("b.md", "", "Z", add=True)
    session.host = Host(yes=True)
    model.script(Reply(tools=[first, other, edit("a.md", "no", "Y", add=True)]), Reply(tools=[other, second]), "Done.")
    ask(session, "go")
    assert [(shop / f"{name}.md").read_text().split()[3:] for name in "ab"] == [["X", "Y"], ["Z"]]


def test_an_addition_is_indented_like_the_text_and_needs_its_file(reply, shop):
    (shop / "a.yml").write_text("a:\n    b: 1\n    c: 1\n")
    reply(edit("a.yml", "b: 1\nc: 1", "d: 1", add=True))
    assert (shop / "a.yml").read_text() == "a:\n    b: 1\n    c: 1\n    d: 1\n"
    assert "does not exist" in reply(edit("a.yaml", "", "e: 1", add=True))[0]


def test_a_whole_text_does_not_take_back_what_the_user_did_since_it_was_read(shop, workspace):
    set_settings('mode = "auto-edit"')
    (shop / "a.md").write_text("size = 10\n")
    context = tool_context(workspace)
    call_tool(context, "read", path="a.md")
    (shop / "a.md").write_text("size = 1\n")
    assert "has changed" in call_tool(context, "edit", path="a.md", new="size = 10\nmore = 2\n").text
    assert (shop / "a.md").read_text() == "size = 1\n"


def test_the_user_hears_of_kept_edits_that_the_turn_ends_without(reply, read, session):
    reply(A, edit("b.md", "onne", "B"))
    assert "edits to a.md were not made" in str(session.transcript.turns[-1].steps[-1])


@pytest.mark.parametrize("later", [[], [("search", {"text": "x"}), C, C]])
def test_kept_edits_that_a_pause_has_lost_are_asked_for_again(session, model, read, later):
    set_settings("step_limit = 1")
    session.host = Host(yes=True)
    model.script(Reply(tools=[A, edit("b.md", "onne", "B"), *later]), Reply(tools=[B]))
    assert ask(session, "go").end.outcome == "paused"
    turn = session.finish(session.retry())
    assert "were lost" in list(turn.results.values())[-1].text
    assert read() == ["one"] * 3


@pytest.mark.parametrize(
    ("arguments", "a", "b"),
    [
        ({"old": "one\n", "new": ""}, "two two", "one two two"),
        ({"old": "two", "new": "2", "all": True}, "one 2 2", "one two two"),
        ({"old": "one", "new": "1", "more": [{"old": "1\ntwo", "new": "3"}]}, "3 two", "one two two"),
        ({"more": [{"path": "b.md", "old": "one", "new": "1"}, {"old": "1", "new": "2"}]}, "one two two", "2 two two"),
        ({"old": "a.md:1: one  [in f]\n2- two", "new": "1\n2"}, "1 2 two", "one two two"),
    ],
)
def test_the_forms_of_edit(reply, read, shop, arguments, a, b):
    assert reply(("edit", {"path": "a.md", **arguments}))[0].startswith("Done.")
    assert [(shop / name).read_text().split() for name in ("a.md", "b.md")] == [a.split(), b.split()]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"old": "one"}, "new is missing"),
        ({"old": "one", "new": None}, "new is missing"),
        ({"old": "one", "new": "1", "more": [{"old": "two"}]}, "Edit 2: The argument new is missing"),
        ({"old": "two", "new": "2"}, "At line 2:\none\ntwo\nAt line 3:\ntwo\ntwo"),
        ({"new": "mine"}, "wipe 3 lines"),
    ],
)
def test_an_unclear_edit_changes_nothing(reply, read, arguments, words):
    assert words in reply(("edit", {"path": "a.md", **arguments}))[0]
    assert read() == ["one"] * 3


def test_a_whole_file_is_written_once_it_has_been_seen_and_keeps_its_secrets(reply, shop):
    (shop / "conf.yml").write_bytes(b"password: hunter2\r\nname: tea\r\n")
    reply(("read", {"path": "conf.yml"}))
    reply(edit("conf.yml", "", "size: 1\npassword: [masked]\n"))
    assert (shop / "conf.yml").read_bytes() == b"size: 1\r\npassword: hunter2\r\n"


def test_a_long_quote_is_answered_with_the_place_where_it_goes_wrong(reply, shop):
    text = "".join(f"line {number}\n" for number in range(60))
    (shop / "long.md").write_text(text)
    assert "line 39\nline 40\nline 41" in reply(edit("long.md", text.replace("line 40", "forty"), ""))[0]


def test_the_schema_of_edit_is_small():
    spec = edit_tool.spec
    assert len(json.dumps({"name": spec.name, "description": spec.description, "input_schema": spec.schema})) < 4 * 135


@pytest.mark.parametrize(
    ("calls", "ran", "cells"),
    [
        ([insert(0, "X"), run(2, 3)], "bc", "Xabc"),
        ([insert(0, "X"), run(1)], "", "Xabc"),
        ([insert(3, "X", "Y"), run(1, 5)], "aY", "abcXY"),
        ([delete(1, "a"), delete(2, "b"), run(3)], "c", "c"),
        ([delete(1, "a"), run(1)], "", "bc"),
        ([delete(2, "b"), insert(2, "X"), insert(1, "Y", run=True)], "Y", "aXYc"),
        ([insert(0, "X"), ("read", {"path": "n.ipynb"}), edit("n.ipynb", "", "B", cell=2)], "", "XaBc"),
        ([insert(1, "X", run=True), insert(0, "Y"), insert(2, "Z", run=True)], "XZ", "YaXbZc"),
        ([edit("n.ipynb", "", "b", cell=1), edit("n.ipynb", "b", "B", all=True), run(1)], "B", "BBc"),
    ],
)
def test_a_number_keeps_its_cell_all_through_a_reply(in_notebook, calls, ran, cells):
    assert in_notebook("abc", calls) == (list(ran), list(cells))


def test_a_kept_edit_does_not_outlast_the_numbers_that_it_used(session, model, shop):
    write_notebook(shop / "n.ipynb", *"ab")
    session.host = Host(yes=True)
    first = [insert(0, "X"), ("read", {"path": "n.ipynb"}), insert(1, "Y"), edit("n.ipynb", "nothing", "B")]
    model.script(Reply(tools=first), Reply(tools=[edit("n.ipynb", "b", "B")]), "Done.")
    ask(session, "go", notebook=focus("n.ipynb", read_document(shop / "n.ipynb"), 1))
    assert "A kept edit no longer fits" in all_results(model)[-1]
    assert [part.text for part in read_document(shop / "n.ipynb").parts] == list("Xab")


def test_a_cell_that_is_named_beside_more_alone_goes_for_each_edit(in_notebook):
    more = [{"old": "a", "new": "A", "all": True}, {"old": "b", "new": "B", "all": True}]
    assert in_notebook(["ab", "ab"], [("edit", {"path": "n.ipynb", "cell": 2, "more": more})])[1] == ["ab", "AB"]


def test_a_step_does_not_end_with_kept_edits(session, model, read):
    session.host = Host(yes=True)
    steps, done = (("call_tool", {"name": "plan", "arguments": a}) for a in ({"steps": ["1", "2"]}, {"done": "ok"}))
    replies = [[steps], [A, edit("b.md", "onne", "B")], [done], [C]]
    model.script(*(Reply(tools=calls) for calls in replies), "Done.")
    ask(session, "go")
    assert "never written" in all_results(model)[-2]
    assert read() == ["one", "one", "C"]


def test_results_say_how_the_numbers_stand(in_notebook, model):
    in_notebook("abcd", [insert(1, "X", "Y"), run(2)])
    inserted, refused = all_results(model)
    assert "2 new (X), 3 new (Y), 4-6 were 2-4" in inserted and "4-6 were 2-4" in refused


@pytest.mark.parametrize(
    ("code", "is_shown"), [("1 != 2", True), ("!pytest", False), ("x = 1\n%run a.py", False), ("pytest.main()", False)]
)
def test_a_cell_that_runs_a_command_may_have_failed_unseen(in_notebook, session, code, is_shown):
    in_notebook([code], [run(1), FINISH])
    assert (session.transcript.turns[-1].answer == "All done.") == is_shown


def test_several_cells_have_one_approval_and_stop_at_an_error(in_notebook, model):
    assert in_notebook(["a", "fail", "c"], [run(1, 2, 3)], "accepted")[0] == ["a", "fail"]
    assert all_results(model) == ["Cell 2: Failed. Not run: 3.\n[cell 1]\na\n[cell 2]\nfail"]


@pytest.mark.parametrize(
    ("answer", "ran", "cells"), [("accepted", "XY", "aXY"), ("rejected", "", "a"), (("accepted", "", [1]), "", "aY")]
)
def test_new_cells_are_added_and_run_with_one_approval_that_no_consent_to_edits_gives(in_notebook, answer, ran, cells):
    set_settings('mode = "auto-edit"')
    assert in_notebook("a", [insert(1, "X", "Y", run=True)], answer) == (list(ran), list(cells))
