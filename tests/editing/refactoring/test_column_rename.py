"""In each case `OLD` has to be renamed, `old` stays, `OLD?` has to be listed, and `«…»` is what the rename adds."""

import re

import pandas as pd
import pytest

from jupyter_wes.base.errors import WesError
from jupyter_wes.editing.refactoring.rename import plan_rename
from tests.support.projects import write_files

DATA = "# --- data.csv\nday,old\n1,2.5\n2,4.5\n"
LOADER = """
# --- load.py
import pandas as pd
def load():
    df = pd.read_csv("days.csv")
    df["OLD"] = df["minutes"] / 60
    return df
"""
CASES = {
    "made in a loader": (
        "column:old",
        LOADER
        + """# --- config.py
FEATURES = ["temp", "OLD"]
# --- n.ipynb
import seaborn as sns, statsmodels.formula.api as smf
from config import FEATURES
from load import load
days = load()
# cell
old = days.OLD.mean(), days[FEATURES], days.query("OLD > 2 and older < 1")
smf.ols("rides ~ temp + np.log(OLD)", data=days).fit()
# cell
sns.scatterplot(days, x="OLD").set_xlabel("OLD?")  # in OLD?
days.assign(OLD=lambda d: d["OLD"] * 2).groupby("day").agg(total=("OLD", "sum"))
# --- README.md
The column OLD? is in hours.
""",
    ),
    "from a file, whose loads keep the name": (
        "old",
        DATA
        + """# --- a.py
import pandas as pd
df = pd.read_csv(
    "data.csv", usecols=["day", "old"], dtype={"old": float}
)«.rename(columns={"old": "fresh"})».dropna()
total = df["OLD"].sum()
# --- b.ipynb
import polars as pl
df = pl.read_csv('data.csv')«.rename({'old': 'fresh'}, strict=False)»
# cell
df.filter(pl.col('OLD') > 1)
""",
    ),
    "from a query": (
        "column:old",
        """
# --- a.py
import pandas as pd
def read(db):
    df = pd.read_sql("SELECT day, old FROM weather", db)«.rename(columns={"old": "fresh"})»
    return df.OLD.sum()
""",
    ),
    "as the index": (
        "column:old",
        DATA
        + """# --- a.py
import pandas as pd
df = pd.read_csv("data.csv", index_col="old")«.rename_axis(index={"old": "fresh"})»
total = df.reset_index()["OLD"].sum()
""",
    ),
    "with the columns that are named after it": (
        "column:old",
        """
# --- a.py
import pandas as pd
df = pd.DataFrame({"day": [1, 2], "OLD": [3, 4]})
both = df.merge(df, on="day")
total = (both["OLD_x"] + both.OLD_y).sum()
""",
    ),
    "one of two": (
        "load.py::column:old",
        LOADER + '# --- other.py\nimport pandas as pd\nother = pd.DataFrame({"old": [1]})\nprint(other["old"])\n',
    ),
    "one of two in a file": (
        "a.py:3::column:old",
        """
# --- a.py
import pandas as pd
print(pd.DataFrame({"old": [1]}).old)
print(pd.DataFrame({"OLD": [1]}).OLD)
""",
    ),
    "under the cursor": (
        "old@load.py:4:9",
        LOADER + '# --- other.py\nimport pandas as pd\nprint(pd.DataFrame({"old": [1]}).old)\n',
    ),
    "through a file that the project writes": (
        "column:old",
        LOADER
        + """load().to_csv("clean.csv")
# --- whole.py
import pandas as pd
print(pd.read_csv("clean.csv")«.rename(columns={"old": "fresh"})»["OLD"])
# --- part.py
import pandas as pd
print(pd.read_csv("clean.csv", usecols=["OLD"]).OLD)
""",
    ),
    "a second time, through a file": (
        "column:old",
        LOADER
        + """load().to_csv("clean.csv")
# --- whole.py
import pandas as pd
pd.read_csv("clean.csv")«.rename(columns={"old": "fresh"})».rename(columns={"first": "OLD"}).OLD
""",
    ),
    "two queries of one table": (
        "column:old",
        """
# --- a.py
import pandas as pd
def first(db):
    return pd.read_sql("SELECT old FROM weather", db)«.rename(columns={"old": "fresh"})».OLD
def second(db):
    return pd.read_sql("SELECT * FROM Weather WHERE day > 1", db)«.rename(columns={"old": "fresh"})».OLD
""",
    ),
    "chosen among the keys of JSON": (
        "column:old",
        """
# --- a.py
import pandas as pd
def read(response):
    return pd.DataFrame(response.json()["rows"], columns=["old"])«.rename(columns={"old": "fresh"})».OLD
""",
    ),
    "a model's terms, and the frames that it is given": (
        "load.py:4::column:old",
        LOADER
        + """import statsmodels.formula.api as smf
from sklearn.linear_model import Ridge
fit = smf.ols("y ~ np.log(OLD)", load()).fit()
fit.params["np.log(OLD)"], fit.conf_int().loc["np.log(OLD)"], fit.predict({"OLD": [1]})
from joblib import delayed
delayed(lambda sample: sample["OLD"])(load())
ridge = Ridge()
ridge.fit(load()[["OLD"]], [1])
ridge.predict(pd.DataFrame([[1]], columns=["OLD"]))
""",
    ),
    "beside an unrelated dict, and a part of a string": (
        "column:old",
        LOADER + '{"OLD?": 1}["OLD?"]\n[name for name in load() if "OLD?" in name]\n',
    ),
    "beside a name that may be made from it": (
        "column:old",
        LOADER + 'df = load()\ndf.columns = tidy(df.columns)\ndf["OLD?_max"]\n',
    ),
    "beside a guess": ("column:old", LOADER + 'def total(thing):\n    return thing["OLD?"]\n'),
}


def before(case):
    return re.sub(r"«.*?»", "", re.sub(r"OLD\??", "old", case))


def after(case):
    return re.sub("[«»]", "", case.replace("OLD?", "old").replace("OLD", "fresh"))


@pytest.mark.parametrize(("symbol", "case"), CASES.values(), ids=CASES)
def test_each_occurrence_is_changed_listed_or_left(refactor, tmp_path, symbol, case):
    renaming, texts = refactor(before(case), plan_rename, symbol, "fresh")
    assert texts == write_files(tmp_path / "expected", after(case))
    listed = [after(line) for line in case.split("\n") if "OLD?" in line]
    assert sorted(one.text for one in renaming.unsure) == sorted(listed)


@pytest.mark.parametrize("name", [name for name, (_, case) in CASES.items() if "\ntotal = " in case])
def test_the_renamed_code_gives_the_same_result(refactor, root, monkeypatch, name):
    symbol, case = CASES[name]
    _, texts = refactor(before(case), plan_rename, symbol, "fresh")
    monkeypatch.chdir(root)
    was, now = {}, {}
    exec((root / "a.py").read_text("utf-8"), was)
    exec(texts["a.py"], now)
    assert now["total"] == was["total"]
    pd.testing.assert_frame_equal(now["df"].reset_index(), was["df"].reset_index().rename(columns={"old": "fresh"}))


# Each has to give the same `out` afterwards, with no `old` left but in its loads. `df` is data.csv.
RUNNING = {
    "a dict of labels": 'LABELS = {"old": "Hours"}\nout = [(LABELS[c], df[c].sum()) for c in ["old"]]',
    "labels for every column": 'LABELS = {"old": "Hours"}\nout = [LABELS.get(c) for c in df], df.old.sum()',
    "results by name": 'r = {f"{c}_mean": df[c].mean() for c in ["old"]}\nout = r["old_mean"]',
    "a list that is searched": 'F = ["day", "old"]\nout = df[F].size, F.index("old"), [c != "old" for c in F]',
    "a function that also takes a dict": 'def f(d):\n    return sum(d["old"])\nout = f(df), f({"old": [1]})',
    "records before their frame": 'r = [{"old": 1}]\nout = r[0]["old"], pd.concat([df, pd.DataFrame(r)]).old.sum()',
    "a new row": 'df.loc[2] = {"day": 3, "old": 1}\nout = df.old.sum()',
    "stacked with another file": 'out = pd.concat([df, pd.read_csv("more.csv")]).shape, df.old.sum()',
    "merged on all that is shared": 'out = df.merge(pd.read_csv("more.csv"), how="left").shape, df.old.sum()',
    "suffixes": 'out = df.merge(pd.read_csv("more.csv"), on="day").old_y.sum(), df.old.sum()',
    "one suffix": 'out = df.merge(pd.read_csv("more.csv"), on="day", suffixes=("", "_b")).old_b.sum(), df.old.sum()',
    "the labels of one frame on another": 'out = pd.read_csv("more.csv")[df.columns].shape, df.old.sum()',
    "subtracted": 'out = (df - pd.read_csv("more.csv")).shape, df.old.sum()',
    "a row that is dropped": 'out = df.corr()["old"].drop("old").size',
    "from one library to another": 'out = pl.from_pandas(df).select("old").shape',
    "a table's name": 'out = pl.SQLContext(t=pl.from_pandas(df)).execute("select old from t").collect().rows()',
    "labels of rows": 'out = df.corr().loc["old", "day"], df.describe().T.loc["old", "max"], df.to_dict()["old"]',
    "a series by column": 'out = pd.Series([1, 2], index=df.columns)["old"], df.old.sum()',
    "flattened levels": (
        'a = df.groupby("day").agg({"old": ["min", "max"]})\na.columns = a.columns.map("_".join)\nout = a.old_max.sum()'
    ),
    "an index by position": 'out = pd.read_csv("data.csv", index_col=1).reset_index().old.sum()',
    "one loader for several files": (
        'def load(name):\n    return pl.read_csv(f"{name}.csv")\n'
        'out = load("data")["old"].sum(), load("more")["old"].sum(), load("days").shape'
    ),
    "polars": 'out = pl.read_csv("data.csv").select(pl.when(pl.col.old > 3).then("old")).item(1, "old")',
    "a stored frame": (
        'df.to_csv("a.csv")\nshutil.copy("a.csv", "b.csv")\n'
        'out = pd.read_csv("a.csv", usecols=["old"]).old.sum(), pl.read_csv("b.csv")["old"].sum()'
    ),
    "a stored table": (
        'with closing(sqlite3.connect("a.db")) as db:\n    df.to_sql("t", db, if_exists="replace")\n'
        '    out = pd.read_sql("select sum(old) as s from t", db).s[0], list(db.execute("select old from t"))'
    ),
}
START = """# --- more.csv
day,old
1,7.5
2,4.5
# --- days.csv
day,name
1,Monday
# --- a.py
import shutil, sqlite3, pandas as pd, polars as pl
from contextlib import closing
df = pd.read_csv("data.csv")
"""


@pytest.mark.parametrize("code", RUNNING.values(), ids=RUNNING)
def test_all_that_counts_on_the_name_follows_it(refactor, root, monkeypatch, code):
    renaming, texts = refactor(f"{DATA}{START}{code}\n", plan_rename, "data.csv::column:old", "fresh")
    monkeypatch.chdir(root)
    was, now = {}, {}
    exec((root / "a.py").read_text("utf-8"), was)
    exec(texts["a.py"], now)
    assert now["out"] == was["out"]
    assert "old" not in re.sub(r"""\{['"]old['"]: ['"]fresh""", "", texts["a.py"])
    assert not renaming.unsure


def test_all_that_stores_the_column_is_to_be_run_again(refactor):
    cells = [
        "import pickle\nfrom load import load\ndays = load()",
        'pickle.dump(days, open("days.pkl", "wb"))',
        'days[["minutes"]].to_csv("other.csv")\n%store days',
    ]
    project = before(LOADER) + "# --- n.ipynb\n" + "\n# cell\n".join(cells) + "\n"
    assert refactor(project, plan_rename, "column:old", "fresh")[0].notes[:-1] == (
        "Run n.ipynb again, which writes it to %store.",
        "Run n.ipynb cell 2:1 again, which writes it to days.pkl.",
    )


def test_a_name_with_spaces_needs_quotes_everywhere(refactor):
    project = before(LOADER) + 'load().query("`old` > 1")\n'
    assert 'df["rain (h)"]' in refactor(project, plan_rename, "column:old", "rain (h)")[1]["load.py"]


FRAME = '# --- a.py\nimport pandas as pd\ndf = pd.DataFrame({"old": [1], "taken": [2]})\n'
READ = DATA + "# --- a.py\nimport pandas as pd\n"
REFUSED = [
    (FRAME, "taken", "already has a column taken, at a.py:2"),
    (FRAME + 'df["late"] = 1\n', "late", "already has a column late, at a.py:3"),
    (FRAME, "old", "already has that name"),
    (FRAME, 'a"b', "Leave out quotes"),
    (FRAME + "df.old\n", "two words", "a.py:3 writes old without quotes"),
    (FRAME + 'df.query("old > 1")\n', "class", "a.py:3 writes old without quotes"),
    (FRAME + "df.old\n", "count", "would be a member of the frame"),
    (FRAME + 'df["o" + "ld"]\n', "fresh", "would break a.py:3"),
    (FRAME + 'NAME = "old"\ndf[NAME].to_csv(f"{NAME}.csv")\n', "fresh", "also part of the path old.csv"),
    (FRAME + 'pd.DataFrame({"old": [1]})\n', "fresh", r"Name one of:\n  a.py:2::column:old .*\n  a.py:3::column:old"),
    (READ + 'pd.read_csv("data.csv").old\n', "day", "data.csv already has a column day"),
    (READ + 'NAMES = ["old"]\npd.read_csv("data.csv", usecols=NAMES)[NAMES]\n', "fresh", "both for loading"),
    (READ + 'for df in pd.read_csv("data.csv", chunksize=9):\n    df["old"]\n', "fresh", "does not give one frame"),
    (READ + 'df = pd.read_csv("x.csv")\ndf.columns = df.columns.str.lower()\ndf["old"]\n', "fresh", "is computed at"),
    (READ + 'pd.concat(map(pd.read_csv, ["data.csv"])).old\n', "fresh", "does not give one frame"),
    (READ + 'pd.read_csv("data.csv").sort_values("old").to_csv("data.csv")\n', "fresh", "back to data.csv"),
    (FRAME + 'import json\nKEY = "old"\ndf[KEY], json.loads(text)[KEY]\n', "fresh", "a.py:5 also uses old as a key"),
    *(
        (FRAME + f'KEY = "old"\ndf[KEY]\n{use}\n', "fresh", "a.py:5 also uses old as a key or a value")
        for use in (
            "df[df.kind == KEY]",
            'df[KEY != df["kind"]]',
            'df[df.kind.isin([KEY, "snow"])]',
            "df[df.kind.str.contains(KEY)]",
            "df.kind.map({KEY: 1})",
            'df.query("kind == @KEY")',
            "df.query(f\"kind == '{KEY}'\")",
            'df.groupby("kind").get_group(KEY)',
            'df.set_index("kind").loc[KEY]',
            "[row for row in df.itertuples() if row.kind == KEY]",
            "KEY in df.kind.unique()",
            'df.loc[df.kind.isna(), "kind"] = KEY',
            'import polars as pl; pl.col("kind") == KEY',
        )
    ),
    (FRAME + "def f(old, taken): ...\nf(**df.iloc[0])\n", "fresh", "a.py:4 also uses old"),
    (READ + "old = {'old': 1}['old']\n", "fresh", "No code surely uses a column named old"),
]


@pytest.mark.parametrize(("project", "new", "message"), REFUSED)
def test_what_cannot_be_renamed_safely_is_refused(refactor, project, new, message):
    with pytest.raises(WesError, match=message):
        refactor(project, plan_rename, "column:old", new)
