"""What columns and data files bring into a slice."""

from dataclasses import replace
from types import SimpleNamespace

import pandas
import pytest

from jupyter_wes.graph.data import flow
from jupyter_wes.kernel.inspection.kernel import ThisKernel
from tests.context.slices import text, view, why_out
from tests.support.projects import write_files, write_notebook, write_weather

LOAD = "import pandas as pd\ndf = pd.read_parquet('data/clean.parquet')"


@pytest.fixture(autouse=True)
def weather(root):
    write_weather(root)


def reasons(chosen):
    return {item.reason for item in chosen.items if item.confirmed}


@pytest.mark.parametrize("question", ["How is the wet column computed?", "why is `wet` empty", "@column:wet 是什么"])
def test_a_named_column_brings_its_maker_and_its_readers(choose, question):
    chosen = choose(question, mode="graph")
    assert {"makes the column wet", "reads the column wet"} <= reasons(chosen)
    assert 'days["wet"] = days.rain_hours > 1' in text(chosen) and "beds" not in text(chosen)


@pytest.mark.parametrize(
    "error",
    [
        "KeyError: 'wet'",
        "KeyError: \"['wet'] not in index\"",
        "KeyError: 'Column not found: wet'",
        "KeyError: \"None of [Index(['wet'], dtype='object')] are in the [columns]\"",
        "AttributeError: 'DataFrame' object has no attribute 'wet'",
        'polars.exceptions.ColumnNotFoundError: unable to find column "wet"; valid columns: ["day", "damp"]',
        "ColumnNotFoundError: wet",
        "ValueError: Could not interpret value `wet` for `x`. An entry with this name does not appear in `data`.",
    ],
)
def test_a_missing_column_brings_the_cell_that_renamed_it(choose, error):
    cells = (LOAD, "df.rename(columns={'wet': 'damp'}, inplace=True)", *["pass"] * 9, "show(df['wet'])")
    chosen = choose("Fix the error in this cell.", view(*cells, active=len(cells), output=error))
    assert "makes the column wet" in reasons(chosen) and "{'wet': 'damp'}" in text(chosen)


def test_of_namesakes_the_notebooks_own_column_is_meant(choose):
    chosen = choose("What breaks if I drop rain_hours?", view(LOAD, "df.rain_hours", active=1), mode="graph")
    assert "FEATURES = " in text(chosen) and "beds" not in text(chosen)
    assert (
        "@@ column rain_hours: all 3 uses. The name's only other places:\n"
        "another frame's column: garden.py:3, garden.py:4\n"
        "perhaps this column, in an untraced frame: garden.py:8\n"
    ) in text(chosen)


def test_a_columns_uses_are_called_whole_only_if_they_are(root, choose):
    question = "What breaks if I drop the wet column?"
    assert "column wet: all 2 uses; the name occurs nowhere else" in text(choose(question))
    dropped = text(choose(question, dropped=("work/train.ipynb::<cell 3>",)))
    assert "nowhere else" not in dropped and "there may be more than are shown" in dropped
    write_files(root, "# --- days.sql\nselect wet from days\n")
    assert "that the graph knows. The name's only other places:\ndays.sql:1: select wet" in text(choose(question))


@pytest.mark.parametrize(
    ("question", "is_sent"),
    [
        ("Who reads the file that the monthly cell writes, and which columns do they need?", True),
        ("What breaks if I change @cell 2?", True),
        ("What is affected if I change `monthly`?", True),
        ("Explain the monthly cell", False),
        ("What breaks if I change @cell 3?", False),
    ],
)
def test_a_question_about_uses_brings_the_readers_of_what_its_subject_writes(root, choose, question, is_sent):
    write_files(root, "# --- report.py\nimport pandas as pd\nm = pd.read_csv('sums.csv')\nprint(m['rides'])\n")
    cells = (LOAD, "monthly = df.groupby('day').sum()\nmonthly.to_csv('sums.csv')", "n = len(df)")
    write_notebook(root / "open.ipynb", *cells)
    sent = text(choose(question, view(*cells, active=3), mode="graph"))
    assert ("m = pd.read_csv" in sent, "file sums.csv: 1 read; the name occurs nowhere else" in sent) == (is_sent,) * 2
    assert ("m['rides']" in sent) == ("columns" in question)


def test_a_cell_that_loads_a_file_brings_its_writer(choose):
    chosen = choose("Explain this cell", view(LOAD, active=1))
    assert "writes data/clean.parquet, which cell 1 reads" in reasons(chosen)
    assert 'save(days, "clean")' in text(chosen)


def test_a_named_file_brings_its_writer_and_if_asked_its_readers(choose):
    assert reasons(choose("Where does model.pkl come from?")) == {"writes work/model.pkl"}
    assert "reads work/model.pkl" in reasons(choose("Who reads model.pkl?", mode="graph"))


def test_an_unknown_column_is_reported(choose):
    assert why_out(choose("@column:snow")) == {"@column:snow": "no code is known to use such a column"}


def test_a_question_about_other_things_follows_no_data(choose, monkeypatch):
    monkeypatch.delattr(flow, "DataFlow")
    assert choose("What does `loose` do?").items
    assert choose("Explain this cell", view("x = 1", "print(x)", active=2)).items


def test_a_live_frame_confirms_a_use(choose):
    shell = SimpleNamespace(user_ns={"thing": pandas.DataFrame({"snow": [1]})}, user_ns_hidden={})
    notebook = view("import pandas\nthing = fetch()", "thing['snow']")
    assert "reads the column snow" not in reasons(choose("Where is the snow column?", notebook, mode="graph"))
    live = replace(notebook, kernel=ThisKernel(shell))
    assert "reads the column snow" in reasons(choose("Where is the snow column?", live, mode="graph"))
