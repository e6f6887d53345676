"""The impact of a column, of a data file, and of code that writes one."""

import pytest

from jupyter_wes import Assistant, WesError
from jupyter_wes.graph.model import place
from tests.support.projects import write_files, write_notebook, write_weather


@pytest.fixture
def weather(root, wes):
    write_weather(root)
    return wes


def rows(found):
    return [f"{place(row.path, row.cell, row.line)} {row.reason}" for row in found]


def test_a_columns_uses_are_grouped_by_where_it_begins(weather):
    found = weather.impact("column:rain_hours")
    assert rows(found) == [
        "garden.py:3 makes rain_hours, made at garden.py:3",
        "garden.py:4 reads rain_hours, made at garden.py:3",
        "prepare.py:16 reads rain_hours, from data/raw.csv",
        "work/train.ipynb cell 3:1 reads rain_hours, from data/raw.csv",
        "config.py:4 names rain_hours, from data/raw.csv",
        "garden.py:8 reads rain_hours, of an unknown frame",
    ]
    assert [row.confidence for row in found] == [*["exact"] * 5, "guess"]
    assert weather.impact("raw.csv::column:rain_hours") == found[2:5]
    assert weather.impact("rain_hours") == found


@pytest.mark.parametrize("name", ["Rain (mm)", "a::b", "column:x", "降雨 量", " padded", "a/b.csv"])
def test_a_columns_name_may_hold_anything(root, wes, name):
    write_files(root, f"# --- a.py\nimport pandas as pd\nd = pd.DataFrame({{{name!r}: [1]}})\nd[{name!r}]\n")
    assert [row.line for row in wes.impact(f"column:{name}")] == [2, 3]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("column:Rain_Hour", "uses a column named Rain_Hour. Did you mean column:rain_hours?"),
        ("column:", "Give the column's name"),
        ("score.ipynb::column:wet", "No code in score.ipynb uses a column named wet."),
        ("data/claen.parquet", "no code reads or writes one. Did you mean data/clean.parquet"),
        ("../elsewhere.csv", "There is no file ../elsewhere.csv"),
        ("laod", "Did you mean load?"),
    ],
)
def test_an_unknown_name_gets_near_ones(weather, name, message):
    with pytest.raises(WesError) as raised:
        weather.impact(name)
    assert message in str(raised.value)


def test_the_callers_of_a_column_or_a_file_use_it_directly(weather):
    assert weather.callers("column:rain_hours") == weather.impact("column:rain_hours")
    found = weather.callers("data/clean.parquet")
    assert {" ".join(row.reason.split()[:2]) for row in found} == {
        "writes data/clean.parquet",
        "reads data/clean.parquet",
    }


def test_a_chain_of_files_is_followed_to_its_end_and_no_further(weather):
    found = rows(weather.impact("data/raw.csv", depth=1))
    assert found == [
        "prepare.py:15 reads data/raw.csv through load",
        "prepare.py:7 reads data/raw.csv",
        "prepare.py:17 writes data/clean.parquet from data/raw.csv through save",
        "prepare.py:11 writes data/clean.parquet from data/raw.csv",
        "work/train.ipynb cell 2:1 reads data/clean.parquet",
        "work/train.ipynb cell 3:1 uses df from <cell 2>, which depends on data/clean.parquet",
        "work/train.ipynb cell 4:1 uses model from <cell 3>, which depends on data/clean.parquet",
        "work/train.ipynb cell 4:1 writes work/model.pkl from data/clean.parquet",
        "work/score.ipynb cell 1:2 reads work/model.pkl",
        "work/score.ipynb cell 2:1 uses model from <cell 1>, which depends on work/model.pkl",
        "work/score.ipynb cell 2:1 writes work/scores.csv from work/model.pkl",
    ]


def test_a_path_may_be_given_from_the_current_folder_or_by_its_end(root, weather):
    found = weather.impact("work/model.pkl")
    assert rows(found)[:2] == [
        "work/train.ipynb cell 4:1 writes work/model.pkl",
        "work/score.ipynb cell 1:2 reads work/model.pkl",
    ]
    assert weather.impact("model.pkl") == weather.impact(str(root / "work/model.pkl")) == found
    assert Assistant(root / "data").impact("../work/model.pkl") == found


@pytest.mark.parametrize("code", ["load", "prepare.py", "train.ipynb::<cell 3>"])
def test_the_impact_of_code_goes_on_through_the_files_that_it_writes(weather, code):
    assert "work/score.ipynb cell 1:2 reads work/model.pkl" in rows(weather.impact(code))


def test_a_file_that_is_written_back_ends_the_chain(root, wes):
    code = "import pandas as pd\npd.read_csv('{}.csv').to_csv('{}.csv')\n"
    write_files(root, f"# --- a.py\n{code.format('a', 'b')}# --- b.py\n{code.format('b', 'a')}")
    assert {row.path for row in wes.impact("a.csv")} == {"a.py", "b.py"}


def test_a_computed_path_is_a_guess_or_a_gap(root, wes):
    write_notebook(root / "n.ipynb", "open('a.csv', 'w')", "open(folder + '/a.csv')", "open(input())")
    found = wes.impact("a.csv")
    assert [(row.cell, row.confidence) for row in found] == [(1, "exact"), (2, "guess")]
    assert found.gaps == ("Not followed: a computed path at n.ipynb cell 3:1.",)


@pytest.mark.parametrize(
    ("out", "back"),
    [
        ("df.to_csv('a.csv')", "df = pd.read_csv('a.csv')"),
        ("pickle.dump(df, open('a.pkl', 'wb'))", "with open('a.pkl', 'rb') as f:\n    df = pickle.load(f)"),
        ("df.to_sql('t', sqlite3.connect('a.db'))", "df = pd.read_sql('SELECT * FROM t', sqlite3.connect('a.db'))"),
        ("%store df", "%store -r df"),
        ("%store df", "%store -r"),
    ],
)
def test_a_frame_keeps_its_columns_on_the_way_to_another_notebook(root, wes, out, back):
    imports = "import pickle, sqlite3, pandas as pd"
    write_notebook(root / "a.ipynb", imports, "df = pd.DataFrame({'wet': [1]})", out)
    write_notebook(root / "b.ipynb", imports, back, "df['wet']")
    found = wes.impact("column:wet")
    assert rows(found)[-1] == "b.ipynb cell 3:1 reads wet, made at a.ipynb cell 2:1"
    assert found[-1].confidence != "guess"
