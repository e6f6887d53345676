"""With no page, the outputs that count are those of a cell's last run, whoever made it."""

import json
from functools import partial

import pytest

from jupyter_wes.agent.host import Host
from jupyter_wes.kernel import last_outputs
from jupyter_wes.kernel.notebooks import without_front_end
from jupyter_wes.kernel.refreshing import run_journal_action
from tests.agent.tools.test_refreshing import STALE, TRIPLE, Lab
from tests.standin import Reply
from tests.support.asking import edit
from tests.support.shells import notebook_in

SAME = edit("rates.py", "n * 3", "3 * n")


class NoPage(Lab):
    def view(self):
        return without_front_end(self.notebook.shell, self.root, "n.ipynb", "c3")

    def ask(self, *calls):
        """The last result of one reply."""
        unsaved = partial(last_outputs.unsaved_in, self.notebook.shell, file=self.root / "n.ipynb")
        self.session.host = Host(runner=self.runner, yes=True, unsaved_outputs=unsaved)
        self.model.script(Reply(tools=list(calls)), "Seen.")
        asked = self.session.ask("go", notebook=self.view())
        turn = self.session.finish(asked, lambda: self.runner.has_work and self.runner.serve())
        return list(turn.results.values())[-1].text


@pytest.fixture
def lab(root, session, model, capsys):
    (root / "rates.py").write_text("def scaled(n):\n    return n * 2\n")
    with notebook_in(root) as notebook:
        getattr(notebook.shell.history_manager, "outputs", {}).clear()  # All shells share them.
        lab = NoPage(notebook, root, session, model)
        lab.start(capsys, "from rates import scaled", "print('total', scaled(21))", "# asking")
        yield lab


def test_a_diff_and_the_request_start_from_the_run_that_wes_made(lab):
    assert "42 → 63" in lab.ask(TRIPLE, STALE)
    assert lab.view().document.parts[1].output == "total 63"
    assert "total 63" in lab.ask(("call_tool", {"name": "output", "arguments": {"cell": 2}}))
    assert "The output is the same" in lab.ask(SAME, STALE)
    assert "63 → 66" in lab.ask(edit("n.ipynb", "21", "22", cell=2), STALE)


def test_refresh_and_the_model_start_from_each_others_runs(lab, capsys):
    lab.ask(TRIPLE, STALE)
    (lab.root / "rates.py").write_text("def scaled(n):\n    return n * 10\n")
    shell = lab.notebook.shell
    shell.get_parent = lambda: {"metadata": {"cellId": "c3"}}
    shell.user_ns["__vsc_ipynb_file__"] = str(lab.root / "n.ipynb")
    run_journal_action(shell, "--refresh", None)
    assert "63 → 210" in capsys.readouterr().out
    assert "210 → 21" in lab.ask(edit("rates.py", "n * 10", "n"), STALE)


def test_outputs_past_the_limit_are_unknown_and_the_saved_ones_do_not_stand_in(lab, monkeypatch):
    monkeypatch.setattr(last_outputs, "MOST_CHARACTERS", 10)
    lab.ask(TRIPLE, STALE)
    assert lab.view().document.parts[1].output == ""
    told = lab.ask(SAME, STALE)
    assert "no earlier output" in told and "42" not in told


@pytest.mark.parametrize("is_file_newer", [False, True])
def test_a_run_that_the_user_has_not_saved_counts(lab, is_file_newer):
    lab.ask(TRIPLE, STALE)
    lab.notebook.run(id="c2")
    if is_file_newer:
        content = json.loads((lab.root / "n.ipynb").read_text())
        content["cells"][1]["execution_count"] = 2
        (lab.root / "n.ipynb").write_text(json.dumps(content))
    told = lab.ask(SAME, STALE)
    assert "42" not in told and "changed" not in told.replace("no variable changed", "")
