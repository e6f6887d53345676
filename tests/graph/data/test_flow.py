"""What `DataFlow` does beside following columns: notebooks, other versions of files, schemas and limits."""

from itertools import count
from types import SimpleNamespace

import pytest

from jupyter_wes import WesError
from jupyter_wes.graph.data import flow as flow_module
from jupyter_wes.graph.data import outcomes
from jupyter_wes.graph.data.flow import DataFlow, OutOfTimeError
from jupyter_wes.graph.data.run import Run
from jupyter_wes.graph.data.words import may_write
from jupyter_wes.graph.queries import open_graph
from jupyter_wes.syntax.document import Document, Part
from tests.support.projects import write_files, write_notebook

LOAD = 'import pandas as pd\ndf = pd.read_csv("days.csv")\n'


@pytest.fixture
def ask(wes, workspace):
    def ask(name, **given):
        wes.index()
        with open_graph(workspace) as graph:
            flow = DataFlow(graph, **given)
            return flow.column(name), flow.gaps()

    return ask


def test_places_in_a_notebook_count_characters_of_the_cell_as_it_is_written(wes, ask):
    cells = [LOAD, '!ls\n%time df["größe"], df["größe"]', "  df.größe", '%%time\ndf.query("""1 <\n größe""")']
    write_notebook(wes.root / "a.ipynb", *cells, "def f():\n    print df.assign(größe=1)")
    uses, gaps = ask("größe")
    assert [(use.symbol, *use.spelled[1:]) for use in uses] == [
        ("<cell 2>", 2, 2, 10, 15),
        ("<cell 2>", 2, 2, 23, 28),
        ("<cell 3>", 3, 1, 5, 10),
        ("<cell 4>", 4, 3, 1, 6),
        ("f", 5, 2, 20, 25),
    ]
    assert not gaps


def test_a_script_that_is_run_shares_its_frames(wes, ask):
    write_files(wes.root, f"# --- prepare.py\n{LOAD}days = df.assign(wet=1)")
    write_notebook(wes.root / "a.ipynb", "%run prepare.py", "days.wet")
    (read, made), _ = ask("wet")
    assert (read.site.path, made.site.path) == ("a.ipynb", "prepare.py")
    assert read.origins == made.origins


def test_other_versions_of_files_take_their_place(wes, ask):
    write_files(wes.root, f"# --- load.py\n{LOAD}# --- use.py\nfrom load import df\ndf.rain")
    renamed = Document((Part(f'{LOAD}df = df.rename(columns={{"rain": "wet"}})'),))
    new = Document((Part("from load import df as days\ndays.rain"),))
    uses, _ = ask("rain", documents={"load.py": renamed, "use.py": None, "new.py": new})
    assert [(use.site.path, use.is_missing) for use in uses] == [("load.py", False), ("new.py", True)]


@pytest.mark.parametrize(
    ("header", "confidence", "is_missing"),
    [(None, "inferred", False), (["rain", "day"], "exact", False), (["wet", "day"], "exact", True)],
)
def test_a_header_confirms_a_column_or_shows_it_missing(wes, ask, header, confidence, is_missing):
    write_files(wes.root, f"# --- days.csv\n# --- a.py\n{LOAD}df.rain")
    if header:
        (wes.root / "days.csv").write_text(",".join(header) + "\n" + ",".join("1" * len(header)) + "\n")
    (use,), _ = ask("rain")
    assert (use.confidence, use.is_missing) == (confidence, is_missing)


def test_a_live_frame_confirms_a_guess(wes, ask):
    write_notebook(wes.root / "a.ipynb", "import store\ndays = store.fetch()", 'days["rain"]')
    assert [use.confidence for use in ask("rain")[0]] == ["guess"]
    assert [use.confidence for use in ask("rain", live=lambda path: {"days": ["rain"]})[0]] == ["exact"]


def test_a_line_that_does_not_parse_is_named_and_the_rest_counts(wes, ask):
    write_notebook(wes.root / "a.ipynb", LOAD, "df.rain\nx = = 1\ndf.rain")
    uses, gaps = ask("rain")
    assert [use.site.line for use in uses] == [1, 3]
    assert gaps == ("Not looked at: a.ipynb (lines that do not parse).",)


def test_a_statement_that_goes_too_far_is_named_and_the_rest_counts(wes, ask):
    code = "def f0(): pass\n" + "".join(f"def f{n + 1}(): {f'f{n}(), ' * 9}\n" for n in range(11)) + "f11()"
    write_notebook(wes.root / "a.ipynb", LOAD, code, "df.rain")
    uses, gaps = ask("rain")
    assert [use.site.cell for use in uses] == [3]
    assert "a.ipynb" in gaps[0]


def test_values_that_double_stay_small(wes, ask):
    doubling = 'text = text + text; names = names + names; pair = [pair, pair]; text = text.replace("a", text)\n'
    write_files(
        wes.root, f'# --- a.py\n{LOAD}text = "a"; names = ["rain"]; pair = []\n{doubling * 60}df[names], df[pair]'
    )
    assert [use.site.line for use in ask("rain")[0]] == [64]


def test_files_past_the_limit_are_named_and_those_without_the_name_are_not_run(wes, ask, monkeypatch):
    monkeypatch.setattr(flow_module, "MOST_STEPS", 1)
    write_files(wes.root, f"# --- a.py\n{LOAD}# --- b.py\n{LOAD}df.rain\n# --- c.py\n{LOAD}df.rain")
    uses, gaps = ask("rain")
    assert [use.site.path for use in uses] == ["b.py"]
    assert gaps == ("Not looked at: c.py (past the limit of one search).",)


def test_code_that_has_nothing_to_do_with_frames_is_entered_for_a_name_but_not_far(wes, ask):
    fanning = "def f0(): pass\n" + "".join(f"def f{n + 1}(): {f'f{n}(), ' * 9}\n" for n in range(11))
    helper = f'# --- helper.py\n{fanning}def name(): return "rain"\n'
    write_files(wes.root, f"{helper}# --- a.py\n{LOAD}import helper\nhelper.f11(), df[helper.name()]")
    uses, gaps = ask("rain")
    assert [(use.site.path, use.spelled.path) for use in uses] == [("a.py", "helper.py")]
    assert gaps == ("Not followed beyond 3 calls into code without frames: helper.py::f8.",)


@pytest.fixture
def started(monkeypatch):
    paths = []
    start = Run.start
    monkeypatch.setattr(Run, "start", lambda run: (paths.append(run.path), start(run)))
    return paths


CHAIN = f"""
# --- days.csv
rain,day
1,2
# --- names.py
OLD = "rain"
# --- prepare.py
{LOAD}from names import OLD
df.rename(columns={{OLD: "wet"}}).to_csv("clean.csv")
# --- jobs/fit.py
import pandas as pd
pd.read_csv("clean.csv")["wet"], pd.read_csv("more.csv")["wet"]
# --- plot.py
import pandas as pd, matplotlib.pyplot as plt
pd.DataFrame({{"clean": [1]}}).copy()
plt.savefig("clean.png")
"""


def test_a_file_is_run_once_and_only_if_it_has_the_name_or_could_store_the_frame(wes, ask, started):
    write_files(wes.root, CHAIN)
    assert ask("wet") == ask("wet")
    assert started == ["jobs/fit.py", "prepare.py"]


@pytest.mark.parametrize(
    ("change", "live"),
    [
        ("# --- names.py\nOLD = 'day'\n", None),
        ("# --- names/__init__.py\nOLD = 'day'\n", None),
        ("# --- days.csv\nsnow,day\n1,2\n", None),
        ("# --- jobs/more.csv\nwet,day\n1,2\n", None),
        ("# --- more.py\nimport pandas as pd\npd.DataFrame({'wet': [1]}).to_csv('more.csv')\n", None),
        ("# --- prepare.py\n", None),
        ("# --- other.txt\n", lambda path: {"table": ["wet"]}),
    ],
)
def test_an_earlier_run_is_not_used_once_what_it_looked_up_has_changed(wes, ask, change, live):
    write_files(wes.root, f"{CHAIN}# --- a.py\nimport pandas, store\ntable = store.fetch()\ntable['wet']\n")

    def answers(**given):
        return ask("wet", **given), ask("rain", **given)

    before = answers()
    write_files(wes.root, change)
    after = answers(live=live)
    outcomes._kept.clear()
    assert before != after == answers(live=live)


def test_a_run_that_passes_the_deadline_gives_no_answer_and_is_not_kept(wes, ask, monkeypatch):
    write_files(wes.root, f"# --- a.py\n{LOAD}def f(): return df.rain\nf()")
    with monkeypatch.context() as patch, pytest.raises(OutOfTimeError):
        patch.setattr(flow_module, "time", SimpleNamespace(thread_time=count().__next__))
        ask("rain", deadline=1)
    uses, gaps = ask("rain")
    assert ([use.site.line for use in uses], gaps) == ([3], ())


@pytest.mark.parametrize(
    ("code", "can_write"),
    [
        ("df.copy(); name.replace(a, b); sys.stdout.write(a); open(a, 'rb')", False),
        ("import shutil as sh\nsh.copy(a, b)", True),
        ("from common import (\n  np,\n)\nnp.savetxt(a, b)", True),
        ("from common import *\nnp.savetxt(a, b)", True),
        ("%run setup.ipynb\njoblib_.dump(a, b)", True),
        ("(df.write\n  .csv(a))", True),
        ("open(a, 'w')", True),
        ("open(a, mode)", True),
        ("%%writefile a.txt", True),
        ("!cp a.csv b.csv", True),
    ],
)
def test_which_code_could_write_a_file(code, can_write):
    assert may_write(code) == can_write


def test_a_large_library_is_searched_for_a_file_where_it_could_be_named(wes, started, monkeypatch):
    monkeypatch.setattr(flow_module, "_FEW_STEPS", 10)
    others = "".join(f"# --- a{n}.py\ndef read(a): return open(a + 'out.txt').read()\n" for n in range(30))
    job = "# --- names.py\nOUT = 'out.csv'\n# --- z.py\nfrom names import OUT\nopen(OUT, 'w')\n"
    write_files(wes.root, others + job)
    with pytest.raises(WesError, match=r"There is no file nope\.csv.*past the limit of one search"):
        wes.impact("nope.csv")
    assert len(started) < 5
    assert [row.path for row in wes.impact("out.csv")] == ["z.py"]
