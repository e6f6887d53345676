"""Editing closed files and notebooks through the loop, and taking it back."""

import json
import time

import pytest

from jupyter_wes import WesError
from jupyter_wes.agent.commands import run_command
from jupyter_wes.agent.host import Host
from jupyter_wes.agent.session import Session
from jupyter_wes.editing.disk import Prepared
from jupyter_wes.kernel.notebooks import focus
from jupyter_wes.syntax.document import read_document
from tests.standin import Reply
from tests.support.asking import (
    SUMMARY,
    all_results,
    ask,
    ask_and_answer,
    edit,
    everything,
    results,
    set_settings,
    texts,
)
from tests.support.projects import write_notebook

ADD_CURRENCY = edit("shop/orders.py", "def total(prices):", "def total(prices, currency):")


@pytest.fixture(autouse=True)
def approved(session):
    session.host = Host(yes=True)


def sources(file):
    return ["".join(cell["source"]) for cell in json.loads(file.read_text())["cells"]]


def files(root):
    return {file: file.read_bytes() for file in root.rglob("*") if file.is_file()}


def insert(after, *texts, path="a.ipynb"):
    return ("insert_cells", {"path": path, "after": after, "sources": list(texts)})


def delete(path, **arguments):
    return ("call_tool", {"name": "delete", "arguments": {"path": path, **arguments}})


def test_the_result_names_each_caller_until_none_is_left(session, model, shop):
    write_notebook(shop / "a.ipynb", "from shop.orders import total", "total([1])")
    model.script(
        Reply(tools=[ADD_CURRENCY]),
        Reply(tools=[edit("shop/orders.py", "(total(prices))", "(total(prices, 'EUR'))")]),
        Reply(tools=[edit("a.ipynb", "total([1])", "total([1], 'EUR')")]),
        "Done.",
    )
    turn = ask(session, "add a currency parameter to total")
    open_sites = [{(f.path, f.cell) for f in work.findings if f.kind == "call"} for work in turn.work.values()]
    assert open_sites == [{("shop/orders.py", None), ("a.ipynb", 2)}, {("a.ipynb", 2)}, set()]
    assert all(place in all_results(model)[0] for place in ("shop/orders.py:9", "a.ipynb cell 2", "Tests: `pytest "))


def test_one_undo_reverts_files_and_cells_after_a_restart_and_the_model_hears(session, model, shop, workspace):
    write_notebook(shop / "a.ipynb", "x = 1", {"source": "y", "outputs": [{"output_type": "stream", "text": "1"}]})
    before = files(shop)
    calls = [ADD_CURRENCY, edit("docs/new.md", "", "# New\n"), delete("shop/routes.py"), insert(0, "top")]
    calls += [
        edit("a.ipynb", "x = 1", "x = 2"),
        delete("a.ipynb", cell=2, first_line="y"),
        insert(0, "b", path="b.ipynb"),
    ]
    model.script(Reply(tools=calls), "Done.", "Noted.", "Fine.")
    ask(session, "change it all")
    assert (sources(shop / "a.ipynb"), sources(shop / "b.ipynb")) == (["top", "x = 2"], ["b"])
    assert not (shop / "shop/routes.py").exists()

    restarted = Session.named(workspace, "test")
    assert "Kernel state stays" in run_command(restarted, "/undo")
    assert files(shop) == before
    with pytest.raises(WesError, match="no edits to undo"):
        run_command(restarted, "/undo")
    ask(restarted, "thanks")
    ask(restarted, "bye")
    assert everything(model.requests[-1]).count("The user undid your edits of turn 1 to shop/orders.py") == 1


def test_undo_keeps_the_users_other_edits_and_does_nothing_on_a_conflict(session, model, shop):
    orders, routes = shop / "shop/orders.py", shop / "shop/routes.py"
    model.script(Reply(tools=[ADD_CURRENCY, edit("shop/routes.py", "Card(), prices", "Card(), [*prices]")]), "Done.")
    ask(session, "go")
    orders.write_text(orders.read_text().replace("UNRELATED ARCHIVE", "mine"))
    edited = routes.read_text()
    routes.write_text(edited.replace("[*prices]", "sorted(prices)"))
    before = files(shop)
    with pytest.raises(WesError, match=r"Nothing was undone.*routes\.py"):
        run_command(session, "/undo")
    assert files(shop) == before
    routes.write_text(edited)
    run_command(session, "/undo 1")
    assert "def total(prices):" in orders.read_text()
    assert '"mine"' in orders.read_text()


def test_inserts_keep_their_order_and_an_unknown_cell_is_an_error(session, model, shop):
    write_notebook(shop / "a.ipynb", *"123456")
    same_anchor = [insert(5, "A"), insert(5, "B"), insert(5, "C")]
    shifting = [insert(1, "D"), insert(2, "E", "F")]
    unknown = [insert(99, "X"), insert(-1, "X"), insert("c9", "X"), delete("a.ipynb", cell=2, first_line="2")]
    model.script(Reply(tools=same_anchor), Reply(tools=shifting), Reply(tools=unknown), "Done.")
    turn = ask(session, "go")
    assert "".join(sources(shop / "a.ipynb")) == "1D2EF345ABC6"
    assert [result.is_error for result in turn.results.values()] == [False] * 5 + [True] * 4
    assert "That line begins cell 3" in results(model.requests[-1])[-1]


def test_text_copied_from_read_matches_the_first_time(session, model, shop):
    source = 'pattern = "a\\\\d+\\"b" + \'\\n\'  # 茶'
    write_notebook(shop / "a.ipynb", source)
    model.script(Reply(tools=[("read", {"path": "a.ipynb", "cell": 1})]), "Read.")
    ask(session, "look")
    model.script(Reply(tools=[edit("a.ipynb", results(model.requests[-1])[0].split("\n")[1], "pattern = 1")]), "Done.")
    ask(session, "go")
    assert sources(shop / "a.ipynb") == ["pattern = 1"]


def test_text_that_changed_since_it_was_read_or_proposed_is_a_conflict(session, model, shop):
    orders = shop / "shop/orders.py"

    def change_then_accept():
        orders.write_text(orders.read_text().replace("total(prices):", "total(amounts):"))
        return "accepted"

    session.host = Host()
    model.script(Reply(tools=[ADD_CURRENCY]), Reply(tools=[ADD_CURRENCY]), "I cannot.")
    turn = ask_and_answer(session, "change `total`", change_then_accept)
    assert [text.startswith("Conflict") for text in all_results(model)] == [True, True]
    assert "def total(amounts):" in orders.read_text()
    assert not turn.changes


@pytest.mark.parametrize("path", ["../out.py", "link/out.py", "shop", "a\0b", "new.ipynb"])
def test_bad_paths_and_cut_off_notebooks_are_refused(session, model, shop, path):
    (shop / "link").symlink_to(shop.parent, target_is_directory=True)
    model.script(Reply(tools=[edit(path, "", '{"cells": [')]), "No.")
    (result,) = ask(session, "go").results.values()
    assert result.is_error
    assert "The tool failed" not in result.text
    assert not list(shop.parent.glob("out.py")) + list(shop.glob("*.ipynb"))


@pytest.mark.parametrize("was_written", [False, True])
def test_an_edit_that_a_crash_cut_off_can_be_undone(session, model, shop, monkeypatch, was_written):
    before, write = files(shop), Prepared.write

    def crash(self):
        if was_written:
            write(self)
        raise MemoryError

    model.script(Reply(tools=[ADD_CURRENCY]), "Hm.")
    with monkeypatch.context() as patch:
        patch.setattr(Prepared, "write", crash)
        ask(session, "go")
    run_command(session, "/undo")
    assert files(shop) == before


def test_edits_and_rejections_outlast_compaction(session, model):
    set_settings("compact_at = 9000\nsettle = false")
    session.host = Host()
    model.whenever(SUMMARY, "A summary.")
    model.script(Reply(tools=[ADD_CURRENCY]), Reply(tools=[edit("shop/routes.py", "Card(),", "None,")]), "Done.")
    ask_and_answer(session, "go", "accepted", ("rejected", "routes are frozen"))
    for number in range(8):
        model.script("word " * 1500)
        ask(session, f"question {number}")
    record = texts(model.requests[-1])[0]
    assert "Turn 1: changed shop/orders.py; rejected: Edit shop/routes.py (routes are frozen)" in record


def test_the_model_hears_of_edits_that_a_resent_question_leaves_behind(session, model):
    model.script(Reply(tools=[ADD_CURRENCY]), "Done.", "Again.")
    ask(session, "first wording")
    ask(session, "second wording", replaces=1)
    assert "first wording" not in everything(model.requests[-1])
    assert "withdrew are still in shop/orders.py" in everything(model.requests[-1])


def test_a_replaced_turn_does_not_come_back_through_compaction(session, model):
    model.whenever(SUMMARY, "No.")
    model.script(
        Reply(tools=[("read", {"path": "WITHDRAWN.py"})]), "A WITHDRAWN answer.", *["word " * 3000] * 3, "End."
    )
    ask(session, "a WITHDRAWN question")
    for replaces in (1, None, None):
        ask(session, "go on", replaces=replaces)
    assert run_command(session, "/compact").startswith("Compacted")
    ask(session, "last")
    assert "WITHDRAWN" not in "".join(map(everything, model.requests[2:]))


def test_stop_waits_for_an_edit_that_is_being_written_and_the_model_hears_of_it(session, model, workspace, monkeypatch):
    write = Prepared.write

    def slow(self):
        session.stop()
        time.sleep(0.3)
        write(self)

    monkeypatch.setattr(Prepared, "write", slow)
    model.script(Reply(tools=[ADD_CURRENCY]), "Yes.")
    assert ask(session, "go").was_stopped
    assert "currency" in (workspace.root / "shop/orders.py").read_text()
    ask(Session.named(workspace, "test"), "was it done?")
    assert all_results(model) == ["Done, just as the user stopped the turn."]


def test_cell_numbers_stay_the_models_while_the_user_adds_cells(session, model, shop):
    def add_a_cell_and_accept():
        cells = json.loads((shop / "a.ipynb").read_text())["cells"]
        write_notebook(shop / "a.ipynb", {"id": "mine", "source": "0"}, *cells)
        return "turn"

    write_notebook(shop / "a.ipynb", "1", "2", "3")
    session.host = Host()
    model.script(
        Reply(tools=[("read", {"path": "a.ipynb"}), edit("a.ipynb", "1", "9")]), Reply(tools=[insert(2, "A")]), "Done."
    )
    ask_and_answer(session, "go", add_a_cell_and_accept)
    assert "".join(sources(shop / "a.ipynb")) == "092A3"


def test_a_renamed_notebook_is_followed_and_leaves_no_stray_file(session, model, shop):
    write_notebook(shop / "b.ipynb", "1")
    session.host = Host(yes=True, notebook_path=lambda: "b.ipynb")
    model.script(
        Reply(tools=[insert(0, "X")]), Reply(tools=[("insert_cells", {"after": 1, "sources": ["2"]})]), "Done."
    )
    ask(session, "go", notebook=focus("a.ipynb", read_document(shop / "b.ipynb"), 1))
    assert "renamed a.ipynb to b.ipynb" in all_results(model)[0]
    assert [(file.name, sources(file)) for file in shop.glob("*.ipynb")] == [("b.ipynb", ["1", "2"])]


def test_a_file_that_grew_since_an_earlier_turn_read_it_is_not_deleted(session, model, shop):
    (shop / "notes.md").write_text("old\n")
    model.script(Reply(tools=[("read", {"path": "notes.md"})]), "Read.", Reply(tools=[delete("notes.md")]), "No.")
    ask(session, "look")
    (shop / "notes.md").write_text("old\nprecious\n")
    ask(session, "ok")
    assert all_results(model)[-1].startswith("Conflict")


def test_undo_names_only_what_it_took_back(session, model, shop):
    model.script(Reply(tools=[edit("n.py", "", "x = 1")]), "Done.")
    ask(session, "go")
    (shop / "n.py").unlink()
    assert run_command(session, "/undo").startswith("Not found in the project: n.py.")


def test_a_new_notebook_gets_the_kernel_of_the_one_that_asks(session, model, shop):
    write_notebook(shop / "r.ipynb", "x <- 1", kernel="ir", language="R")
    model.script(Reply(tools=[insert(0, "y <- 2", path="new.ipynb")]), "Done.")
    ask(session, "go", notebook=focus("r.ipynb", read_document(shop / "r.ipynb"), 1))
    assert json.loads((shop / "new.ipynb").read_text())["metadata"]["kernelspec"]["name"] == "ir"


def test_the_output_of_a_cell_that_the_reply_has_just_added_is_that_cells(shop, session, model):
    old = {"source": "print('old')", "outputs": [{"output_type": "stream", "name": "stdout", "text": "old"}]}
    write_notebook(shop / "n.ipynb", "a = 1", old)
    insert = ("insert_cells", {"path": "n.ipynb", "after": 1, "sources": ["b = a"]})
    model.script(Reply(tools=[insert, ("output", {"path": "n.ipynb", "cell": 2})]), "Done.")
    session.host = Host(yes=True)
    ask(session, "Add a cell")
    assert all_results(model)[-1] == "[your new cell]\nIt shows nothing."
