"""What the journal records of a run, on a shell in this process."""

import gc
import os
import socket
import weakref

import pytest

from jupyter_wes.kernel.journal import recorder, variables
from jupyter_wes.kernel.scratch import keep_scratch_apart
from jupyter_wes.notebook.history import history_of
from jupyter_wes.notebook.journal import ABSENT, Act, Kind, Subject, variable
from tests.support.shells import notebook_in

FRAME = "import pandas as pd, numpy as np; df = pd.DataFrame({'a': [1.0, 2], 'b': [3.0, 4]})"
BIG = "import numpy as np; big = np.zeros(10**7)"
BIG_FRAME = "import pandas as pd; df = pd.DataFrame({'a': 0.0, 'b': 1.0}, index=range(5 * 10**6))"


@pytest.fixture
def notebook(tmp_path):
    with notebook_in(tmp_path) as notebook:
        yield notebook


def names(used, kind=Kind.VARIABLE):
    there = (subject for subject, value in used.items() if subject.kind == kind and value != ABSENT)
    return " ".join(sorted(subject.name.rpartition(os.sep)[2] for subject in there))


@pytest.mark.parametrize(
    ("cells", "reads", "writes"),
    [
        (["a = 1; b = 2", "c = a + 1"], "a", "c"),
        (["a = 1", "a = 1"], "", "a"),
        (["a = [1]", "len(a)"], "a", ""),
        (["a = [1]; b = a; c = {'k': [a]}; d = [1]", "a.append(2)"], "a b c", "a b c"),
        (["a = [1]; b = [a]", "b.pop().append(2)"], "a b", "a b"),
        (["a = [1]; b = a", "a.append(2); a = None"], "a b", "a b"),
        (["a = [1]; b = [a]", "b.append(2)"], "b", "b"),
        (["import numpy as np; a = np.zeros(4); v = a[:2]; w = a[2:]", "v += 1"], "a v", "a v"),
        ([FRAME, "y = df; z = df.copy()", "df.dropna(inplace=True); df['c'] = 1"], "df y", "df y"),
        ([FRAME, "df.dropna(inplace=True)"], "df", ""),
        (["def f(): return g()\ndef g(): return k", "k = 1; j = 2", "f()"], "f g k", ""),
        (["def f(): return k", "k = 1", "k = 2; f()"], "f", "k"),
        (["exec('def f(): return k')", "k = 1", "f()"], "f k", ""),
        (["exec('def f(): rows.append(1)')", "rows = []", "f()"], "f rows", "rows"),
        (["class A:\n def m(self): return k\n def n(self): return j", "k = j = 1; a = [A()]", "a[0].m()"], "a k", ""),
        (["def f():\n global n\n n = 5", "f()"], "f", "n"),
        (["exec('a = 1')"], "", "a"),
        (["from math import pi; globals()['b'] = 1"], "", "b pi"),
        (["from colorsys import *"], "", "hls_to_rgb hsv_to_rgb rgb_to_hls rgb_to_hsv rgb_to_yiq yiq_to_rgb"),
        (["a = 1", "if False: a = 2"], "a", "a"),
        (["i = 7", "for i in range(3): pass\nj = i"], "", "i j"),
        (["a = 1", "%%capture\nb = a"], "a", "b"),
        (["a = 1", "%time b = a"], "a", "b"),
        (["rows = iter([1, 2])", "list(rows)"], "rows", "rows"),
        ([BIG, "big.sum()"], "big", ""),
        ([BIG, "view = big[1:3]; other = big; n = 1", "big[2] = 1"], "big other view", "big other view"),
        ([BIG, "view = big[1:3]", "view[0] = 1"], "big view", "big view"),
    ],
)
def test_the_variables_that_the_last_cell_reads_and_writes(notebook, cells, reads, writes):
    run = notebook.run_all(*cells)[-1]
    assert (names(run.reads), names(run.writes)) == (reads, writes)


def test_only_a_change_of_the_same_object_is_in_place(notebook):
    run = notebook.run_all("a = [1]; b = [1]; n = 1.5", "a += [2]; b = b + [2]; n += 1; n += 1")[-1]
    assert run.in_place == {variable("a")}


def test_a_deleted_name_is_written_as_absent(notebook):
    assert notebook.run_all("a = 1", "del a")[-1].writes == {variable("a"): ABSENT}


@pytest.mark.parametrize("code", ["if c: a = 1", "for a in range(1, 1 + c)[:1]: pass"])
def test_a_name_that_keeps_its_object_is_read_unless_the_same_inputs_have_bound_it(notebook, code):
    notebook.run_all("c = 1", code, "a = 1")
    run = notebook.run(code)
    assert (variable("a") in run.reads, names(run.writes)) == (False, "a")
    run = notebook.run_all("c = 2", code)[-1]
    assert (variable("a") in run.reads, names(run.writes)) == (True, "a")


def test_an_unnamed_binding_of_the_same_object_stays_with_its_last_writer(notebook):
    notebook.run("globals().update(a=1)")
    assert names(notebook.run(id="c1").writes) == "a"
    notebook.run("a = 1")
    assert names(notebook.run(id="c1").writes) == ""


def test_a_failed_cell_wrote_only_what_it_got_to(notebook):
    notebook.run("b = 0")
    run = notebook.run("a = 1; 1 / 0; b = 2", may_fail=True)
    assert (run.has_failed, names(run.writes)) == (True, "a")


@pytest.mark.parametrize(
    ("code", "parts"),
    [
        ("df['c'] = df.a * 2", ({"a"}, {"c"})),
        ("df.shape, df['a']", None),
        ("df['nope'] if False else 0", None),
    ],
)
def test_columns_count_apart_only_where_nothing_else_was_used(notebook, code, parts):
    assert notebook.run_all(FRAME, code)[-1].parts.get(variable("df")) == parts


def test_a_write_to_a_big_frame_renews_only_that_column_under_each_name(notebook):
    first, _, run = notebook.run_all(BIG_FRAME, "alias = df", "df['b'] = df['a'] + 1")
    for name in ("df", "alias"):
        before, after = run.reads[variable(name)], run.writes[variable(name)]
        assert (before.matches(after, ["a"]), before.matches(after, ["b"])) == (True, False)
    assert not notebook.run(id="c1").writes[variable("df")].matches(first.writes[variable("df")])


def test_a_write_to_a_derived_frame_leaves_its_big_source_alone(notebook):
    run = notebook.run_all(BIG_FRAME, "other = df.rename(columns=str.upper)", "other.iloc[5, 0] = 1")[-1]
    assert names(run.writes) == "other"


def test_a_change_between_runs_is_not_the_next_cells(notebook):
    notebook.run("rows = list(range(50_000)); n = 1")
    notebook.shell.run_cell("rows.append(1); n = 2", silent=True)
    assert len(notebook.journal.runs) == 1
    assert notebook.journal.now[variable("n")] != notebook.journal.runs[0].writes[variable("n")]
    assert names(notebook.run("len(rows), n").writes) == ""


@pytest.mark.parametrize(
    ("cells", "reads", "writes"),
    [
        (["import random; random.seed(1)", "random.seed(1)"], "", "random seed"),
        (["import random", "random.random()"], "random seed", "random seed"),
        (["import numpy as np; np.random.seed(1); np.random.rand()"], "", "NumPy's random seed"),
        ([FRAME, "np.random.seed(1)", "df.sample(1)"], "NumPy's random seed", "NumPy's random seed"),
        ([FRAME, "np.random.seed(1)", "df.sample(1, random_state=0)"], "", ""),
        (["import os; os.mkdir('in')", "%cd -q in"], "", "working folder"),
        (["open('a.txt', 'w').close()"], "working folder", ""),
    ],
)
def test_hidden_state(notebook, cells, reads, writes):
    run = notebook.run_all(*cells)[-1]
    assert (names(run.reads, Kind.STATE), names(run.writes, Kind.STATE)) == (reads, writes)


def test_an_attribute_that_a_cell_sets_in_a_module_marks_its_readers(notebook, tmp_path):
    (tmp_path / "limits.py").write_text("TOP = 1\ndef double(): return TOP * 2\ndef other(): return 0")
    notebook.run_all("import limits", "limits.TOP = 2", "a = limits.double()", "b = limits.TOP", "c = limits.other()")
    notebook.run(id="c2")
    assert notebook.marked() == []
    notebook.run("limits.TOP = 3", id="c2")
    assert notebook.marked() == ["c3", "c4"]


@pytest.mark.parametrize(
    ("cells", "reads", "writes"),
    [
        (["open('data/in.csv').read()"], "in.csv", ""),
        (["import pandas as pd; pd.read_csv('data/in.csv').to_csv('out.csv')"], "in.csv", "out.csv"),
        (["import polars as pl; pl.read_csv('data/in.csv').write_parquet('out.pq')"], "in.csv", "out.pq"),
        (["import polars as pl, pathlib; D = pathlib.Path('data')", "pl.read_csv(D / 'in.csv')"], "in.csv", ""),
        (["import polars as pl; D = 'data'", "pl.read_csv(f'{D}/in.csv')"], "in.csv", ""),
        (["import polars as pl; c = ['data/*.csv']\ndef f(): pl.read_csv(c[0])", "f()"], "*.csv in.csv", ""),
        (["path = 'data/in.csv'"], "", ""),
        (["import glob; glob.glob('data/*.csv'), glob.glob('*')"], "data", ""),
        (["import pathlib; p = pathlib.Path('out.txt'); p.write_text('a'); p.read_text()"], "", "out.txt"),
        (["import os; open('part', 'w').close(); os.replace('part', 'out.txt')"], "", "out.txt"),
        (["f = open('out.txt', 'w')", "f.write('a'); f.close()"], "", "out.txt"),
        (["%%writefile out.txt\na"], "", "out.txt"),
        (["import tempfile\nwith tempfile.TemporaryDirectory() as d: open(d + '/a', 'w').close()"], "", ""),
        (["import helper, json; open(json.__file__).close(); import inspect; inspect.getsource(helper)"], "", ""),
        (["import pathlib as p, threading as t", "a = t.Timer(0, p.Path('o').touch); a.start(); a.join()"], "", "o"),
    ],
)  # fmt: skip
def test_files(notebook, tmp_path, cells, reads, writes):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/in.csv").write_text("a\n1\n")
    (tmp_path / "helper.py").write_text("open('log.txt', 'w').close()")
    run = notebook.run_all(*cells)[-1]
    assert (names(run.reads, Kind.FILE), names(run.writes, Kind.FILE)) == (reads, writes)
    assert run.acts == ({Act.WRITES} if writes else set())


@pytest.mark.parametrize(
    ("code", "file", "is_marked"),
    [
        ("glob.glob('*.csv')", "new.csv", True),
        ("glob.glob('*.csv')", "plot.png", False),
        ("glob.glob('**/*.csv', recursive=True)", "new.csv", True),
        ("list(pathlib.Path().glob('n*'))", "new.csv", True),
        ("list(pathlib.Path.cwd().rglob('*.csv'))", "new.csv", True),
        ("pl.scan_csv('data/*.csv')", "data/new.csv", True),
        ("pl.scan_csv('data/*.csv')", "data/plot.png", False),
        ("pl.scan_csv('data')", "data/in.csv", True),
        ("pl.scan_csv('data')", "data/new.csv", True),
        ("[pl.read_csv(f'data/{n}.csv') for n in ['in']]", "data/in.csv", True),
        ("pl.read_csv(pathlib.Path('data', 'in.csv'))", "data/new.csv", False),
    ],
)
def test_a_set_of_files_is_watched(notebook, tmp_path, code, file, is_marked):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/in.csv").write_text("a\n1\n")
    notebook.run_all("import glob, pathlib, polars as pl", f"found = {code}")
    assert notebook.marked() == []
    (tmp_path / file).write_text("a\n22\n")
    assert notebook.marked() == (["c2"] if is_marked else [])


@pytest.mark.parametrize("code", ["import loading; n = loading.count()", "from loading import count; n = count()"])
def test_a_file_that_compiled_code_reads_in_a_module_is_watched(notebook, tmp_path, code):
    (tmp_path / "in.csv").write_text("a\n1\n")
    module = "import polars as pl\nFILE = 'in.csv'\ndef get(): return pl.read_csv(FILE)\ndef count(): return len(get())"
    (tmp_path / "loading.py").write_text(module)
    notebook.run_all(*code.split("; "))
    assert notebook.marked() == []
    (tmp_path / "in.csv").write_text("a\n1\n2\n")
    assert notebook.marked() == ["c2"]


def test_a_file_is_known_by_its_content(notebook, tmp_path):
    file = tmp_path / "in.txt"
    notebook.run("try: text = open('in.txt').read()\nexcept OSError: text = ''")
    file.write_text("a")
    assert notebook.marked() == ["c1"]
    notebook.run(id="c1")
    os.utime(file, (1, 1))
    assert notebook.marked() == []
    file.write_text("b")
    os.utime(file, (1, 1))
    assert notebook.marked() == ["c1"]


@pytest.mark.parametrize("mode", ["delete", "wal"])
def test_a_database_marks_its_connection_only_when_another_writes_it(notebook, tmp_path, mode):
    import sqlite3

    connect = f"import sqlite3; db = sqlite3.connect('a.db'); db.execute('pragma journal_mode={mode}');"
    notebook.run_all(connect, "db.execute('create table t (x)'); db.commit()")
    assert notebook.marked() == []
    other = sqlite3.connect(tmp_path / "a.db")
    other.execute("create table u (x)")
    other.close()
    assert "c1" in notebook.marked()
    notebook["db"].close()


@pytest.mark.spawns
def test_a_program_and_a_connection_are_acts(notebook):
    with socket.create_server(("127.0.0.1", 0)) as server:
        run = notebook.run(f"import socket; socket.create_connection({server.getsockname()}).close()")
    assert run.acts == {Act.SENDS}
    run = notebook.run("import subprocess, sys; subprocess.run([sys.executable, '-S', '-c', ''])")
    assert run.acts == {Act.SHELLS_OUT}


def test_a_run_inside_wes_is_its_own(notebook):
    def wes(line):
        notebook.shell.run_cell("a.append(1); b = 1", cell_id="inner")

    notebook.shell.register_magic_function(wes)
    notebook.run_all("a = []", "%wes go on", "c = len(a)\n%wes go on\nd = 1")
    written = [(run.cell_id, names(run.writes)) for run in notebook.journal.runs]
    assert written == [("c1", "a"), ("inner", "a b"), ("inner", "a b"), ("c3", "c d")]
    assert list(notebook.journal.sent) == ["c1", "c2", "c3", "inner"]


def test_cells_from_before_the_journal_are_recovered(tmp_path):
    with notebook_in(tmp_path, with_journal=False) as notebook:
        notebook.run_all("a = [1]", "a.append(2)", "b = len(a)")
        notebook.run("from jupyter_wes.kernel.journal.recorder import register; j = register(get_ipython()); c = b")
        notebook.journal = notebook["j"]
        assert [names(run.writes) for run in notebook.journal.runs] == ["a", "a", "b", "c j register"]
        assert not notebook.journal.runs[0].writes[variable("a")].is_exact
        assert notebook.marked() == []
        notebook.run("a = [1, 5]", id="c1")
        assert notebook.marked() == ["c2", "c3", "c4"]


def test_the_journal_is_bounded_and_keeps_each_cells_last_run(notebook, monkeypatch):
    monkeypatch.setattr(recorder, "MAX_RUNS", 10)
    notebook.run_all("a = 1", "print(a)", "b = 0")
    for n in range(30):
        notebook.run(f"b = {n}", id="c3")
    assert [run.cell_id for run in notebook.journal.runs] == ["c1", "c2", *["c3"] * 10]


def test_a_cell_can_free_what_it_reads(notebook):
    notebook.run("class A: pass\na = A()")
    notebook.shell.user_ns["alive"] = weakref.ref(notebook["a"])
    gc.disable()
    try:
        notebook.run("a.x = 1; del a; is_freed = alive() is None")
    finally:
        gc.enable()
    assert notebook["is_freed"]


def test_listeners_hear_of_each_run_once_it_can_be_assessed(notebook):
    heard = []
    notebook.journal.listeners.append(lambda run: heard.append((run.code, notebook.marked())))
    notebook.run_all("a = 1", "b = a")
    notebook.run("a = 2", id="c1")
    assert heard == [("a = 1", []), ("b = a", []), ("a = 2", ["c2"])]


def test_a_fault_is_told_once_and_breaks_no_cell(notebook, monkeypatch, capsys):
    with monkeypatch.context() as patch:
        patch.setattr(variables, "fingerprint", None)
        notebook.run_all("a = 1", "b = a")
    assert capsys.readouterr().err.count("Wes could not record") == 1
    notebook.journal.fault = None
    assert names(notebook.run("c = b").reads) == "b"
    assert Subject(Kind.VARIABLE, "c") in notebook.journal.now


def test_scratch_code_counts_only_for_what_it_changes_in_place(notebook):
    keep_scratch_apart(notebook.shell)
    notebook.run_all("rows = [1]", "n = 1", "total = sum(rows) + n")

    def scratch(code):
        notebook.shell.run_cell(code, cell_id=f"code:{len(notebook.journal.runs)}").raise_error()
        return names(notebook.journal.runs[-1].writes)

    assert (scratch("n = 5; del total; rows = [*rows, n]"), notebook.marked()) == ("", [])
    notebook.cells["c2"] = "n = 2"
    assert (scratch("n = 2"), notebook.marked()[:1]) == ("", ["c2"])
    assert scratch("alias = rows; alias.append(2); rows = None") == "rows"
    assert "after Wes's scratch code" in history_of(notebook.assess(), "rows").story
