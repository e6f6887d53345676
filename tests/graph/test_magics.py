"""What magics and shell lines bind, read and run. Cells are divided by ` | `."""

import pytest

from tests.support.projects import write_files, write_notebook

FILES = """
# --- u.py
def f(): ...
def main(): ...
main()
# --- my lib/v.py
def g(): ...
"""


def notebook(root, case):
    write_files(root, FILES)
    write_notebook(root / "a.ipynb", *case.split(" | "))


@pytest.mark.parametrize(
    "case",
    [
        "%run u | f()",
        "run u | f()",
        "if True:\n    %run ./u.py --fast 1  # why | f()",
        "%run -i -t -N 3 'u' | f()",
        "%run -m u | f()",
        '%run "my lib/v" | g()',
        "%run my\\ lib/v.py | g()",
        "%run \\\n  u | f()",
        "%%capture\n%run u | f()",
        "%time %run u | f()",
        "%load u.py | f()",
        "get_ipython().run_line_magic('run', 'u') | f()",
        "get_ipython().magic(u'run -i u.py') | f()",
        "from u import f | get_ipython().run_cell_magic('time', '', 'x = 1\\nf()\\n')",
        "from u import f | %%timeit -n 1 -r2 x = f()\nx",
        "from u import f | x = %timeit -o -q f()",
        "from u import f | !echo {f()}",
        "import u\nfrom importlib import reload\nu = reload(u) | u.f()",
        "import importlib\nw = importlib.reload(importlib.import_module('u')) | w.f()",
        "w = __import__('u') | w.f()",
        "exec(open('u.py').read()) | f()",
        "s = util.spec_from_file_location('w', 'u.py')\nw = util.module_from_spec(s) | w.f()",
        "from u import f | %%snakeviz\nf()",
        "f = 1 | %%writefile w.py\nfrom u import f\ndef h(a):\n    f(a)",
        "f = 1 | %%python\nfrom u import f\nf()",
        "%aimport os, u | u.f()",
        "%%writefile u.py\ndef f(): ... | from u import f\nf()",
    ],
)
def test_the_second_cell_calls_the_module(root, wes, case):
    notebook(root, case)
    assert [(r.path, r.cell) for r in wes.callers("g" if "g()" in case else "f")] == [("a.ipynb", 2)]


@pytest.mark.parametrize("line", ["%run b", "%run ./b.ipynb"])
def test_a_notebook_that_is_run(root, wes, line):
    write_notebook(root / "b.ipynb", "def load(): ...", "df = load()")
    write_notebook(root / "a.ipynb", line, "df")
    assert [r.cell for r in wes.impact("load") if r.path == "a.ipynb"] == [1, 2]


@pytest.mark.parametrize(
    ("lines", "cells"),
    [("import import_ipynb\nfrom b import load", [2]), ("from ipynb.fs.full.b import *", [2]), ("from b import *", [])],
)
def test_a_notebook_is_a_module_only_with_a_loader(root, wes, lines, cells):
    write_notebook(root / "b.ipynb", "def load(): ...")
    write_notebook(root / "a.ipynb", lines, "load()")
    assert [r.cell for r in wes.callers("load")] == cells


@pytest.mark.parametrize("line", ["pm.execute_notebook('b.ipynb', 'out.ipynb')", "dbutils.notebook.run('./b', 60)"])
def test_a_notebook_that_is_started(root, wes, line):
    write_notebook(root / "b.ipynb", "def load(): ...", "load()")
    write_notebook(root / "a.ipynb", line)
    assert [r.cell for r in wes.impact("load") if r.path == "a.ipynb"] == [1]


@pytest.mark.parametrize(
    "cell",
    [
        "!python u.py --fast",
        "!cd . && CUDA=1 python3 -u -m u",
        "x = !{sys.executable} u.py",
        "%%bash\nset -e\npython u.py",
        "get_ipython().system('python u.py')",
        "os.system(f'python u.py --n {n}')",
        "subprocess.run([sys.executable, '-m', 'u'], check=True)",
        "runpy.run_path('u.py')",
    ],
)
def test_a_script_that_is_started_gives_no_names(root, wes, cell):
    notebook(root, f"{cell} | f()")
    assert [(r.cell, r.reason) for r in wes.impact("main") if r.cell] == [(1, "runs u.py, which calls main")]
    assert not wes.callers("f")


@pytest.mark.parametrize(
    "case",
    [
        "%%capture --no-stderr x\nprint(1) | x.stdout",
        "x = !ls | x",
        "x = %sql select 1 | x",
        "%%sql x <<\nselect 1 | x",
        "%sql x << select 1 | x",
        "%%bigquery x --project p\nselect 1 | x",
        "%%bash --out x\nls | x",
        "%%python --out x\nprint(1) | x",
        "%%R -o y,x\nx <- 1 | x",
        "%xdel x | x",
        "%run u | f()",
        "%%writefile w.py\ndef h(): ... | import w",
        "%%writefile w.py\nprint(1) | !python w.py",
        "x = make() | class Kid(x): ...",
        "import x | class Kid(x.Base): ...",
        "x = make() | y: list[x] = []",
        "x = 1 | !ls $x",
        "x = 1 | for n in y:\n    !cp {x.name} {n}",
        "x = 1 | %cd {x + 'a'}",
        "x = 1 | %%bash -s $x\nls",
        "x = 1 | %%sql\nselect * from t where a = :x",
        "x = 1 | %%R -i x\nx",
        "x = 1 | %%timeit y = x\ny",
        "x = 1 | %store x",
        "x = {} | x['a'] = !ls",
        "x = 1 | print('a = %s' % x)",
    ],
)
def test_the_second_cell_rests_on_the_first(root, wes, case):
    notebook(root, case)
    assert (2, 1) in [(e.src_cell, e.dst_cell) for e in wes.edges() if e.kind == "USES"]


@pytest.mark.parametrize(
    "cell",
    [
        "!echo $$x {{x}} x",
        "!echo '$x'",
        "os.system('echo $x')",
        "%%bash\necho $x",
        "%%python\nprint(x)",
        "%wes what is {x}",
        "s = '''\n!ls $x\n'''",
    ],
)
def test_what_ipython_does_not_expand_is_no_use(root, wes, cell):
    notebook(root, f"x = 1 | {cell}")
    assert not wes.callers("x")


def test_a_program_in_a_cell_gives_the_notebook_no_names(root, wes):
    notebook(root, "x = 1 | %%python\nx = 2 | x")
    assert [(e.src_cell, e.dst_cell) for e in wes.edges() if e.kind == "USES"] == [(3, 1)]


@pytest.mark.parametrize("restore", ["%store -r y df", "%store -r"])
def test_store_links_notebooks(root, wes, restore):
    write_notebook(root / "a.ipynb", "def load(): ...", "df = load()", "%store df")
    write_notebook(root / "b.ipynb", restore, "df.head()")
    assert [r.cell for r in wes.impact("load") if r.path == "b.ipynb"] == [1, 2]
    write_notebook(root / "a.ipynb", "def load(): ...", "df = load()", "%store df > df.txt")
    assert [r.cell for r in wes.impact("load") if r.path == "b.ipynb"] == []
