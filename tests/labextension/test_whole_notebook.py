"""Whole-notebook operations in real Chromium: in the live document, across a restart, and in a second kernel."""

from playwright.sync_api import expect

from tests.agent.tools.test_whole_notebook import do
from tests.standin import Reply
from tests.support.asking import all_results, edit
from tests.support.lab_work import accept, proposal, saved_cells
from tests.support.projects import write_notebook


def test_rearranging_its_undo_a_restart_and_a_second_notebook(root, start_lab, model):
    def shown(source):
        output = {"output_type": "stream", "name": "stdout", "text": f"of {source}"}
        return {"source": source, "outputs": [output], "execution_count": 1, "metadata": {"tags": ["mine"]}}

    def cells():
        fields = ("id", "cell_type", "source", "outputs", "execution_count")
        return [[*map(cell.get, fields), cell["metadata"].get("tags")] for cell in saved_cells(root / "a.ipynb")]

    write_notebook(root / "a.ipynb", *map(shown, ["x = 1\ny = 2", "'Notes'", "z = x + y", "z += 1", "print(z)"]))
    lab = start_lab().open("a.ipynb").open_sidebar()
    lab.save()
    before = cells()
    calls = [do("split", 1, at=["y ="]), do("markdown", 2), do("merge", 3, last=4), do("move", 5, after=0)]
    model.script(Reply(tools=calls), "Tidied.")
    lab.ask("tidy it")
    accept(lab.sidebar, "Edit a.ipynb")
    expect(lab.turns.last).to_contain_text("Tidied.")
    assert lab.sources() == ["print(z)", "x = 1", "y = 2", "'Notes'", "z = x + y\n\nz += 1"]
    assert (cells()[0], cells()[3]) == (before[4], ["c2", "markdown", ["'Notes'"], None, None, ["mine"]])
    expect(lab.output(1)).to_have_text("of print(z)")
    lab.button("Undo").click()
    expect(lab.turns.last).to_contain_text("Took back")
    assert cells() == before

    scratch = "x = 5\nk = [x * n for n in (1, 2)]\nimport sys; sys.old = True\nk"
    state = "import sys\n'k' in dir(), x, hasattr(sys, 'old'), list(Out.values())"
    model.script(Reply(tools=[edit("a.ipynb", "x = 1", "x = 10")]))
    model.script(Reply(tools=[("run", {"code": scratch}), ("run", {"code": state})]))
    model.script(Reply(tools=[do("restart"), ("run", {"code": state})]))
    sources = ["%%markdown\n# Report", "print('x' in dir())"]
    model.script(Reply(tools=[("insert_cells", {"path": "sub/b.ipynb", "after": 0, "sources": sources, "run": True})]))
    model.script(Reply(tools=[do("run", path="sub/b.ipynb")]), "All ran.")
    lab.ask("go")
    accept(lab.sidebar, "Edit cell 1", "Accept and run")
    accept(lab.sidebar, "Run code", "Always allow runs here")
    expect(proposal(lab.sidebar, "Restart the kernel")).to_contain_text("All variables are lost")
    accept(lab.sidebar, "Restart the kernel", "Restart and run")
    accept(lab.sidebar, "run the new cell", "Accept and run")
    accept(lab.sidebar, "Run cell 2 of sub/b.ipynb", "Run")
    expect(lab.turns.last).to_contain_text("All ran.")
    edited, tried, kept, restarted, fresh, made, again = all_results(model)[-7:]
    assert edited.endswith("The user also ran the cell that this wrote.\nFinished.")
    assert (tried, kept) == ("Finished.\n[5, 10]", "Finished.\n(False, 10, True, [])")
    assert restarted == "Restarted. Finished.\n[cell 2]\n'Notes'\n[cell 5]\n13"
    assert fresh == "Finished.\n(False, 10, False, ['Notes'])"
    assert made.endswith("Finished.\nFalse") and again == "Finished.\nFalse"
    expect(lab.cells.nth(4).locator(".jp-InputPrompt")).to_have_text("[5]:")
