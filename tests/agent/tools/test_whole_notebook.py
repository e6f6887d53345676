"""Rearranging closed notebooks, running ranges, Accept and run, and the two halves of a restart."""

import json
import random
from dataclasses import replace

import pytest

from jupyter_wes import WesError
from jupyter_wes.agent.commands import run_command
from jupyter_wes.agent.host import Host
from jupyter_wes.agent.session import Session
from jupyter_wes.editing.applying import applied
from jupyter_wes.editing.change_sets import ChangeSet
from jupyter_wes.editing.documents import Documents
from jupyter_wes.editing.rearranging import propose_merge, propose_move, propose_split, propose_type
from jupyter_wes.editing.reversing import reversal
from jupyter_wes.kernel.notebooks import focus
from jupyter_wes.syntax.document import read_document
from tests.agent.tools.test_changing import FINISH, Kernel, insert, run
from tests.editing import documents
from tests.standin import Reply
from tests.support.asking import all_results, ask_and_answer, edit
from tests.support.projects import write_notebook

SHOWN = [{"output_type": "stream", "name": "stdout", "text": ["shown"]}]


def do(what, first=None, **more):
    return ("call_tool", {"name": "notebook", "arguments": {"do": what, "first": first, **more}})


def markdown(text):
    return {"cell_type": "markdown", "source": text}


@pytest.fixture
def file(shop):
    return shop / "n.ipynb"


@pytest.fixture
def turn(session, model, file):
    """One reply, asked from a notebook with these cells. Gives what was run."""

    def take(cells, calls, *answers, **host):
        write_notebook(file, *cells)
        session.host = Host(runner=(kernel := Kernel()), yes=not answers, **host)
        model.script(Reply(tools=calls), "Done.")
        ask_and_answer(session, "go", *answers, notebook=focus("n.ipynb", read_document(file), 1))
        return kernel.ran

    return take


def layout(file):
    return " ".join(("#" if part.kind == "markdown" else "") + part.text for part in read_document(file).parts)


@pytest.mark.parametrize(
    ("calls", "expected"),
    [
        ([insert(1, "%%markdown\nT", "x", "%%md U")], "a #T x #U b c d\ne"),
        ([do("move", 3, last=4, after=0)], "c d\ne a b"),
        ([do("move", 1, last=2, after=3), insert(1, "x"), edit("n.ipynb", "c", "B", cell=3)], "B a x b d\ne"),
        ([do("move", 4, after=1), do("move", 3, after=1), insert(1, "x"), insert(2, "y")], "a x d\ne c b y"),
        ([do("move", 3, after=1), insert(1, "x"), insert(3, "y")], "a x c y b d\ne"),
        ([insert(1, "x"), do("move", 3, after=1), insert(3, "y")], "a x c y b d\ne"),
        ([do("split", 4, at=[2]), insert(None, "x"), insert(None, "y")], "a b c d e x y"),
        ([do("merge", 1, last=3), do("markdown", 4), insert(2, "x")], "a\n\nb\n\nc x #d\ne"),
        ([do("split", 4, at=["e"]), insert(4, "x"), do("move", 1, after=4)], "b c d e x a"),
        ([do("markdown", 1, last=3), do("code", 2)], "#a b #c d\ne"),
    ],
)
def test_numbers_keep_their_meaning_and_undo_restores_every_byte(turn, session, file, calls, expected):
    cells = [{"source": text, "outputs": SHOWN} for text in ("a", "b", "c", "d\ne")]
    write_notebook(file, *cells)
    before = file.read_bytes()
    turn(cells, calls, "accepted")
    assert layout(file) == expected
    run_command(Session.named(session.workspace, "test"), "/undo")
    assert file.read_bytes() == before


def test_last_cells_go_above_the_one_that_asks_and_are_named(turn, model, file):
    turn(["a", "%wes add two", ""], [insert(None, "%%markdown\n## Totals"), insert(None, "token = 'Zq81xkPw02mm'")])
    assert layout(file) == "a ### Totals token = 'Zq81xkPw02mm' %wes add two "
    told = all_results(model)[-1]
    assert "2 new (## Totals), 3 new (token = " in told and "Zq81" not in told


def test_only_the_call_that_does_not_fit_is_an_error(turn, session):
    turn(["a", "b"], [insert(1, "x"), do("split", 1, at=[9]), insert(2, "y")])
    results = session.transcript.turns[-1].results.values()
    assert [result.is_error for result in results] == [False, True, False]


def test_a_move_keeps_the_cell_whole_and_its_undo_keeps_later_edits(turn, session, model, file):
    turn(["a", "b", {"source": "c", "outputs": SHOWN}], [do("move", 3, after=0)])
    assert "1 was 3, 2-3 were 1-2" in all_results(model)[0]
    content = json.loads(file.read_text())
    moved, _, b = content["cells"]
    assert (moved["id"], moved["outputs"]) == ("c3", SHOWN)
    moved["source"] = "mine"
    content["cells"].remove(b)
    file.write_text(json.dumps(content))
    run_command(session, "/undo")
    assert layout(file) == "a mine"


def test_half_a_split_is_neither_dropped_nor_undone(turn, session, file):
    calls = [do("move", 3, after=0), do("split", 1, at=["b = 2"]), insert(0, "x")]
    turn(["a = 1\nb = 2", "c", "d"], calls, ("accepted", "", [1]))
    assert layout(file) == "x a = 1 b = 2 c d"
    assert session.transcript.turns[-1].work.popitem()[1].proposal.parts == (1, 2, 2, 3)
    file.write_text(file.read_text().replace("b = 2", "mine()"))
    run_command(Session.named(session.workspace, "test"), "/undo 1 rest")
    assert layout(file) == "a = 1 mine() c d"


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (do("move", 1, last=2, after=2), "one of the cells to move"),
        (do("move", 2, after=1), "Nothing would change"),
        (do("split", 1, at=[9]), "no line 9"),
        (do("move", 1), "needs `after`"),
        (do("move", 9, after=0), "no cell 9"),
        (do("merge", 1), "two or more"),
        (do("merge", 2, last=3), "one type"),
        (do("merge", 1, last=2), "%% magic"),
        (do("merge", 3, last=4), "attached image"),
        (do("code", 4), "attached image"),
        (do("split", 1), "`at` needs"),
        (do("split", 1, at=["y"]), "No line"),
        (do("split", 1, at=["x"]), "2 lines"),
        (do("split", 5, at=["'''"]), "no longer be masked"),
        (do("run", 3, last=4), "no code"),
        (do("run", path="other.ipynb"), "Only a JupyterLab page"),
        (do("restart"), "Restart Kernel and Run All Cells"),
    ],
)
def test_what_cannot_be_done_is_refused_with_its_cause(turn, model, call, words):
    secret = "password = '''\nhunter2\nZq81xkfoo\n'''"
    assert not turn(["w\nx\nx", "%%time\nz", markdown("m"), markdown("![](attachment:a.png)"), secret], [call])
    assert words in all_results(model)[0]


@pytest.mark.parametrize("writer", documents.WRITERS)
def test_random_rearrangements_come_back_byte_for_byte(workspace, file, writer):
    for seed in range(10):
        chance = random.Random(seed)
        sources = [chance.choice(["twin\nof", f"a{n}\nb{n}"]) for n in range(5)]
        file.write_bytes(data := documents.WRITERS[writer](documents.notebook(sources, minor=chance.choice([4, 5]))))
        made = []
        for _ in range(4):
            document = read_document(file)
            start = chance.randrange(len(document.parts))
            parts = document.parts[start : start + 2]
            propose, *arguments = chance.choice(
                [
                    (propose_move, parts, chance.randint(0, len(document.parts))),
                    (propose_merge, parts),
                    (propose_split, parts[0], parts[0].lines[-1:]),
                    (propose_type, parts, chance.choice(["code", "markdown"])),
                ]
            )
            try:
                changes = propose(file.name, document, *arguments)
            except WesError:
                continue
            if changes:
                assert set(ChangeSet(Documents(workspace, None), changes).parts) == {1}
                moves_a_twin = layout_of(applied(document, changes[0])) == layout_of(document)
                assert moves_a_twin or reversal(document, changes[0]) is None, seed
                made += documents.make(file, *changes)
        documents.undo(file, made)
        assert file.read_bytes() == data, seed


def layout_of(document):
    return [(part.kind, part.text) for part in document.parts]


def test_a_range_passes_over_prose_and_questions_and_stops_at_a_failure(turn, model):
    cells = ["a", "b", markdown("m"), "%wes why?", "", "fail", "c"]
    assert turn(cells, [insert(2, "new"), do("run", 2, last=7)], "accepted", "accepted") == ["b", "new", "fail"]
    assert all_results(model)[1].startswith("Cell 7: Failed. Not run: 8.")


def test_accept_and_run_runs_the_written_code_once_and_the_model_reads_it(turn, model):
    calls = [edit("n.ipynb", "c", "C"), insert(0, "%%markdown\nT", "x"), do("move", 2, after=0), FINISH]
    assert turn(["a", "b", "c"], calls, "and_run") == ["x", "C"]
    *_, told, finish = all_results(model)
    assert told.endswith("Finished.\n[cell 2]\nx\n[cell 5]\nC") and "read the output" in finish
    assert turn(["a"], [edit("n.ipynb", "a", "A"), run(1)], "and_run") == ["A"]
    assert turn(["a", "b"], [edit("n.ipynb", "a", "A"), run(1, 2)], "and_run", "accepted") == ["A", "b"]
    assert turn(["a", "b"], [edit("n.ipynb", "a", "A"), edit("n.ipynb", "b", "B")], ("and_run", "", [1])) == []
    assert turn([markdown("a")], [edit("n.ipynb", "a", "A")], "and_run") == []


class Page:
    def __init__(self):
        self.tickets = []

    def restart_after_turn(self, ticket):
        self.tickets.append(ticket)

    def has_restarted(self, ticket):
        return ticket in self.tickets


@pytest.mark.parametrize("is_edited", [False, True])
def test_a_restart_pauses_the_turn_and_runs_only_what_was_approved(session, model, file, monkeypatch, is_edited):
    monkeypatch.setattr(Host, "is_own_kernel", True)
    write_notebook(file, "a")
    host = Host(runner=(kernel := Kernel()), kernels=Page(), is_attended=lambda: True)
    session.host = host
    model.script(Reply(tools=[run(1), insert(1, "b"), do("restart")]), "It runs from the top.")
    view = focus("n.ipynb", read_document(file), 1)
    paused = ask_and_answer(session, "go", "always", "accepted", "accepted", notebook=view)
    assert (paused.end.outcome, kernel.ran) == ("paused", ["a"])

    if is_edited:
        write_notebook(file, "a", "other")
    successor = Session.named(session.workspace, "test")
    successor.host = replace(host, is_attended=lambda: False)
    assert successor.finish(successor.retry(focus("n.ipynb", read_document(file), 1))).is_complete
    assert kernel.ran == (["a"] if is_edited else ["a", "a", "b"])
    assert all_results(model)[-1].startswith("Not done: it needs" if is_edited else "Restarted. Finished.")
