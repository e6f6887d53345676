"""`run` with `stale`, and reloading before any run, on a real shell with a real journal."""

import json

import pytest

from jupyter_wes.agent.host import Host, Run
from jupyter_wes.conversation import encoding, events
from jupyter_wes.conversation.events import RunState
from jupyter_wes.kernel.in_process import InProcess
from jupyter_wes.kernel.notebooks import focus
from jupyter_wes.kernel.scratch import keep_scratch_apart
from jupyter_wes.syntax.document import read_document
from jupyter_wes.widgets.html import turn_parts
from tests.standin import Reply
from tests.support.asking import edit, everything, set_settings
from tests.support.shells import notebook_in

STALE = ("run", {"stale": True})
FINISH = ("finish", {"message": "All done."})
TRIPLE = edit("rates.py", "* 2", "* 3")
CELLS = ["from rates import scaled", "x = scaled(21)", "other = 5", "print('total', x)", "print('other', other)"]


class Lab:
    """A saved notebook whose cells have all run, and the turns that are asked in it."""

    def __init__(self, notebook, root, session, model):
        self.notebook, self.root, self.session, self.model = notebook, root, session, model
        self.runner = InProcess(notebook.shell, lambda *_: None)
        self.outputs = {}
        keep_scratch_apart(notebook.shell)

    def start(self, capsys, *cells):
        for code in cells:
            id = self.notebook.run(code).cell_id
            printed = capsys.readouterr().out
            self.outputs[id] = [{"output_type": "stream", "name": "stdout", "text": printed}] if printed else []
        self.save()

    def save(self, **edited):
        self.notebook.cells.update(edited)
        cells = [
            {"id": id, "cell_type": "code", "source": code, "metadata": {}, "outputs": self.outputs.get(id, [])}
            for id, code in self.notebook.cells.items()
        ]
        content = {"cells": cells, "metadata": {}, "nbformat": 4, "nbformat_minor": 5}
        (self.root / "n.ipynb").write_text(json.dumps(content, indent=1))

    def reply(self, *calls, answers=None, yes=True):
        """The results of one reply. `asked` has the proposals that waited, and `ran` the ids of the cells."""
        left = list(answers or ())
        self.asked = []
        since = self.notebook.journal.runs[-1].number if self.notebook.journal.runs else 0

        def tick():
            if self.runner.has_work:
                self.runner.serve()
            if work := self.session.awaited:
                self.asked.append(work.proposal)
                answer = left.pop(0)
                self.session.decide(work.ticket, answer() if callable(answer) else answer)

        self.session.host = Host(runner=self.runner, yes=yes, is_attended=lambda: answers is not None)
        self.model.script(Reply(tools=list(calls)), "Seen.")
        view = focus("n.ipynb", read_document(self.root / "n.ipynb"), 1)
        self.turn = self.session.finish(self.session.ask("go", notebook=view), tick)
        assert not left
        runs = self.notebook.journal.runs
        self.ran = [run.cell_id for run in runs if run.number > since and run.cell_id in self.notebook.cells]
        return [result.text for result in self.turn.results.values()]

    @property
    def card(self):
        return "".join(turn_parts(self.turn, self.session.workspace, running=False, interactive=True).values())


@pytest.fixture
def lab(root, session, model):
    (root / "rates.py").write_text("def scaled(n):\n    return n * 2\n")
    with notebook_in(root) as notebook:
        yield Lab(notebook, root, session, model)


def test_one_approval_shows_the_plan_and_the_result_is_a_diff(lab, capsys):
    lab.start(capsys, *CELLS)
    edited, refreshed, finished = lab.reply(TRIPLE, STALE, FINISH, answers=["accepted"] * 2, yes=False)
    plan = lab.asked[1]
    assert plan.title.startswith("Run up to 3 cells, which took ")
    assert plan.code.startswith("# Reload `rates`\n\n# cell 1 (")
    assert "last time): `x` comes from cell 2, which is out of date\nprint('total', x)" in plan.code
    assert (lab.ran, lab.notebook["x"], "Out of date" in edited) == (["c1", "c2", "c4"], 63, False)
    assert refreshed.startswith("Reloaded `rates`. Ran cells 1-2, 4.\nThe output changed; 1 variable changed.")
    assert "total: 42 → 63" in refreshed
    assert "results have changed" in finished
    assert "<del>42</del> → <ins>63</ins>" in lab.card
    (work,) = (work for work in lab.turn.work.values() if work.diff)
    stored = events.Compared("id", work.diff)
    assert encoding.loads(encoding.dumps(stored)).diff.text() == work.diff.text()


def test_a_refactoring_finishes_in_one_request_and_skips_what_stays_the_same(lab, capsys):
    lab.start(capsys, *CELLS)
    cell = edit("n.ipynb", "print('other', other)", "print(f'other {other}')")
    results = lab.reply(edit("rates.py", "n * 2", "n + n"), cell, STALE, FINISH)
    assert (lab.ran, lab.turn.answer) == (["c1", "c2", "c5"], "All done.")
    assert results[2] == "Reloaded `rates`. Ran cells 1-2, 5.\nThe output is the same; no variable changed."
    assert "Not run" not in lab.card


def test_named_cells_run_with_what_they_need_and_show_their_output(lab, capsys):
    lab.start(capsys, *CELLS)
    lab.save(c2="x = scaled(1)", c3="other = 6")
    (result,) = lab.reply(("run", {"cells": [5], "stale": True}))
    assert (lab.ran, result.endswith("[cell 5]\nother 6")) == (["c3", "c5"], True)


def test_a_cell_that_the_turn_added_at_the_end_is_run(lab, capsys):
    lab.start(capsys, *CELLS)
    lab.save(unrun="never = 1")
    _, result = lab.reply(("insert_cells", {"after": 5, "sources": ["print(x + 1)"]}), STALE)
    assert (result.endswith("[cell 6]\n43"), "never" in lab.notebook.shell.user_ns) == (True, False)


@pytest.mark.parametrize(("answer", "ran", "temps"), [("accepted", ["c1", "c2"], [30]), ("rejected", [], [20])])
def test_accept_and_run_never_makes_a_change_in_place_twice(lab, capsys, answer, ran, temps):
    lab.start(capsys, "temps = [10]", "temps[0] *= 2", "print(temps)")
    (result,) = lab.reply(edit("n.ipynb", "*= 2", "*= 3"), answers=["and_run", answer], yes=False)
    assert f"Out of date: {'cell 3' if ran else 'cells 2-3'} (run with stale)." in result
    assert "makes `temps` again for cell 2" in lab.asked[1].code
    assert (lab.ran, lab.notebook["temps"]) == (ran, temps)

    lab.reply(edit("n.ipynb", "[10]", "[1]"), answers=["and_run"], yes=False)
    assert lab.ran == ["c1"]


def test_it_stops_at_the_first_error(lab, capsys):
    lab.start(capsys, *CELLS)
    lab.save(c2="x = 1", c3="other = 1 / 0")
    result, later = lab.reply(STALE, ("run", {"code": "1"}))
    assert lab.ran == ["c2", "c3"]
    assert "Cell 3: Failed. Not run: cells 4-5." in result
    assert result.endswith("ZeroDivisionError: division by zero")
    assert later.startswith("Not run, since")


@pytest.mark.parametrize("answers", [None, ["rejected", "rejected"]])
def test_a_cell_that_writes_is_not_run_without_its_own_yes(lab, capsys, root, answers):
    set_settings('mode = "auto"')
    lab.start(capsys, "x = 1", "open('out.txt', 'w').write(str(x));", "print(x)")
    lab.save(c1="x = 2")
    replies = [Reply(tools=[STALE, FINISH]), Reply(tools=[("run", {"cells": [2]})]), "Seen."]
    script, lab.model.script = lab.model.script, lambda *_: script(*replies)
    stopped, finished, named = lab.reply(answers=answers)
    assert (lab.ran, (root / "out.txt").read_text()) == (["c1"], "1")
    assert "Run cell 2, which writes to a file" in stopped
    assert stopped.endswith("Not run: cells 2-3.")
    assert finished.startswith("Not run, since")
    assert "held back" in named
    assert "Done in part" in lab.card


def test_no_always_covers_a_cell_that_writes(lab, capsys, root):
    lab.start(capsys, "x = 1", "open('out.txt', 'w').write(str(x));")
    lab.save(c1="x = 2")
    lab.reply(STALE, answers=["always", "always"], yes=False)
    assert ([each.kind for each in lab.asked], (root / "out.txt").read_text()) == (["run", "act"], "2")
    lab.save(c1="x = 3")
    lab.reply(STALE, answers=["accepted"], yes=False)
    assert ([each.kind for each in lab.asked], (root / "out.txt").read_text()) == (["act"], "3")


def test_a_cell_that_changes_after_its_yes_is_not_run(lab, capsys, root):
    lab.start(capsys, "x = 1", "open('out.txt', 'w').write(str(x));")
    change = edit("n.ipynb", "x = 1", "x = 2")
    _, result = lab.reply(
        change, STALE, answers=[lambda: lab.save(c1="x = 2", c2="open('out.txt', 'w').write('no')") or "accepted"]
    )
    assert ("Cell 2 was changed" in result, (root / "out.txt").read_text()) == (True, "1")


@pytest.mark.parametrize(
    ("settings", "printed", "hidden"),
    [("send_outputs = false", "f'salary {x}'", ["salary", "4321"]), ("", "f'password = tea{x}pot'", ["1234", "4321"])],
)
def test_the_diff_stays_within_what_may_be_sent(lab, capsys, settings, printed, hidden):
    set_settings(settings)
    lab.start(capsys, "x = 617 * 2", f"print({printed})")
    lab.save(c1="x = 4320 + 1")
    (result,) = lab.reply(STALE)
    assert "- Cell 2, text: changed" in result
    assert [word for word in hidden if word in result] == []
    assert "4321" not in everything(lab.model.requests[-1]["messages"]).replace(printed, "")
    assert ("4321" in lab.card) == bool(settings)


def test_a_long_cell_goes_on_and_the_rest_is_named(lab, capsys):
    async def slow(code, cell, seconds, on_change):
        return Run(cell.id, RunState.RUNNING)

    lab.start(capsys, *CELLS)
    lab.save(c2="x = 1")
    lab.runner.run = slow
    (result,) = lab.reply(STALE)
    assert result.startswith("Cell 2: It is still running")
    assert result.endswith("Not run: cell 4. Once it has ended, run with stale again.")


def test_nothing_to_run_and_no_journal_are_said(lab, capsys, monkeypatch):
    lab.save(c1="x = 1")
    assert lab.reply(STALE)[0].startswith("No cell has run in this kernel.")
    lab.notebook.run(id="c1")
    assert lab.reply(STALE) == ["No cell is out of date."]
    monkeypatch.setenv("WES_HELPER_KERNEL", "1")
    assert "no journal" in lab.reply(STALE)[0]


@pytest.mark.parametrize(
    "call",
    [
        ("run", {"cells": [2]}),
        ("run", {"code": "print(scaled(21))"}),
        ("insert_cells", {"after": 5, "sources": ["print(scaled(21))"], "run": True}),
    ],
)
def test_no_run_meets_the_old_code(lab, capsys, root, call):
    lab.start(capsys, *CELLS)
    (root / "rates.py").write_text("def scaled(n):\n    return n * 3\n")
    (result,) = lab.reply(call, answers=["accepted"], yes=False)
    assert "it reloads `rates`" in lab.asked[0].note
    assert "Reloaded `rates`. Finished." in result
    assert result.endswith("63") or lab.notebook["x"] == 63
    assert lab.notebook["scaled"](1) == 3


def test_a_module_that_does_not_load_stops_the_run(lab, capsys):
    lab.start(capsys, *CELLS)
    _, result = lab.reply(edit("rates.py", "def scaled", "1 / 0\ndef scaled"), ("run", {"cells": [2]}))
    assert (lab.ran, result.startswith("Not run, since `rates` changed and could not be reloaded.")) == ([], True)
    assert "line 1: ZeroDivisionError" in result


def test_an_edit_says_once_what_it_has_outdated(lab, capsys):
    lab.start(capsys, *CELLS)
    assert lab.reply(TRIPLE)[0].endswith("\nOut of date: cells 1-2, 4 (run with stale).")
    assert "Out of date" not in lab.reply(("run", {"code": "other"}))[0]
    assert lab.reply(("run", {"cells": [1, 2]})) == ["Finished. Out of date: cell 4 (run with stale)."]


@pytest.mark.parametrize(
    ("calls", "doubt"),
    [
        ([("run", {"cells": [2]}), TRIPLE], "the kernel ran the old code"),
        ([TRIPLE, ("run", {"cells": [4]})], "the run leaves cell 4 out of date"),
        ([TRIPLE, ("run", {"code": "x"})], "still holds results of the old code"),
        ([TRIPLE, ("run", {"cells": [2, 4]})], "Shown."),
    ],
)
def test_a_run_on_old_results_does_not_finish(lab, capsys, calls, doubt):
    lab.start(capsys, *CELLS)
    assert doubt in lab.reply(*calls, FINISH)[-1]


def test_a_changed_module_does_not_outdate_the_users_of_other_imports(lab, capsys):
    imports = "import math\nfrom fractions import Fraction\nfrom json import dumps\nfrom rates import scaled"
    lab.start(capsys, imports, "a = math.pi, Fraction(1), dumps(1)", "b = scaled(1)")
    assert lab.reply(TRIPLE)[0].endswith("Out of date: cells 1, 3 (run with stale).")
    lab.reply(("run", {"cells": [3]}))
    assert (lab.notebook.marked(), lab.notebook["b"]) == (["c1"], 3)


def test_a_reload_is_no_run_that_a_variable_could_be_blamed_on(lab, capsys, root):
    (root / "limits.py").write_text("MOST = 2\n")
    lab.start(capsys, "from limits import MOST", "x = MOST * 2")
    lab.reply(edit("limits.py", "2", "30"), ("run", {"cells": [2]}))
    assert (lab.notebook["x"], [run.cell_id for run in lab.notebook.journal.runs]) == (60, ["c1", "c2", "c2"])
    lab.reply(STALE)
    assert (lab.ran, lab.notebook.marked()) == (["c1"], [])


def test_a_module_whose_top_level_writes_is_not_reloaded_without_its_own_yes(lab, capsys, root):
    set_settings('mode = "auto"')
    lab.start(capsys, *CELLS)
    (root / "rates.py").write_text("open('out.txt', 'w').close()\ndef scaled(n):\n    return n * 3\n")
    (stopped,) = lab.reply(STALE)
    assert "Reload `rates`, whose top level writes" in stopped
    assert (lab.ran, (root / "out.txt").exists()) == ([], False)
    lab.reply(STALE, answers=["accepted"])
    assert ([each.kind for each in lab.asked], lab.notebook["x"]) == (["act"], 63)
