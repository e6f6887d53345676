"""A case is a project, an edit and a finding. The check must name lines marked `# lost`, and doubt `# maybe`."""

import pytest

from jupyter_wes.editing.checking import checker
from jupyter_wes.editing.checking.findings import FindingKind
from tests.support.projects import write_files, write_notebook

LOADER = """
# --- load.py
import pandas as pd
def load():
    df = pd.read_csv("days.csv")
    df["rain_hours"] = df["minutes"] / 60
    return df
"""
USER = """# --- fit.py
import pandas as pd, seaborn as sns, statsmodels.formula.api as smf
from load import load
days = load()
smf.ols("rides ~ rain_hours", data=days)  # lost
sns.scatterplot(days, x="rain_hours")  # lost
pd.read_csv("other.csv")["rain_hours"]
pd.DataFrame({"rain_hours": [1]}).rain_hours
"""
HEADER = "# --- days.csv\nminutes,rides\n1,2\n3,4\n"
RENAMED = ("load.py", '"rain_hours"', '"wet"')
LACKS = "The frame has no column rain_hours here"
SAVED = LOADER + 'load().to_csv("clean.csv")\n# --- fit.py\nimport pandas as pd\n'
CASES = {
    "renamed in a loader": (LOADER + USER, RENAMED, f"{LACKS}; it seems to be wet now."),
    "renamed, with the file there": (LOADER + USER + HEADER, RENAMED, f"{LACKS}; it seems to be wet now."),
    "no longer made": (LOADER + USER, ("load.py", '    df["rain_hours"] = df["minutes"] / 60\n', ""), f"{LACKS}."),
    "dropped": (
        LOADER + USER,
        ("load.py", "return df", 'return df.drop(columns="rain_hours")'),
        f"{LACKS}; it is dropped at load.py:5.",
    ),
    "renamed by a call": (
        LOADER + USER,
        ("load.py", "return df", 'return df.rename(columns={"rain_hours": "wet"})'),
        f"{LACKS}; it seems to be wet now.",
    ),
    "left out of a selection": (LOADER + USER, ("load.py", "return df", 'return df[["rides"]]'), f"{LACKS}."),
    "named by a constant": (
        LOADER + '# --- fit.py\nfrom load import load\nFEATURES = ["rain_hours"]  # lost\nload()[FEATURES]  # lost\n',
        RENAMED,
        f"{LACKS}; it seems to be wet now.",
    ),
    "behind a file that still has the old name": (
        SAVED + 'pd.read_csv("clean.csv").rain_hours  # lost\n# --- clean.csv\nminutes,rain_hours\n1,2\n3,4\n',
        RENAMED,
        f"{LACKS}; it seems to be wet now.",
    ),
    "in what may be a frame": (
        LOADER + 'def total(thing):\n    return thing["rain_hours"]  # maybe\n',
        RENAMED,
        f"If this means it: {LACKS}; it seems to be wet now.",
    ),
    "misspelt in new code": (
        LOADER + HEADER,
        ("load.py", "    return df", '    return df["ride"]  # lost'),
        "The frame has no column ride here.",
    ),
    "a file that is written elsewhere": (
        SAVED + 'pd.read_csv("clean.csv")  # lost\npd.read_csv("days.csv")\n',
        ("load.py", "clean.csv", "out/tidy.csv"),
        "Nothing writes clean.csv any more; it seems to be out/tidy.csv now.",
    ),
}
HARMLESS = {
    "another formula": (LOADER + USER, ("load.py", "/ 60", "/ 60.0")),
    "made another way": (
        LOADER + USER,
        ("load.py", 'df["rain_hours"] = df["minutes"] / 60', "df = df.assign(rain_hours=1)"),
    ),
    "through a call that is not followed": (
        LOADER + USER,
        ("load.py", "return df", "import lib\n    return lib.f(df)"),
    ),
    "what was wrong before": (LOADER + 'load()["ride"]\n' + HEADER, ("load.py", "import pandas", "\n\nimport pandas")),
    "a column that the file has anyway": (
        LOADER + USER + "# --- days.csv\nminutes,rides,rain_hours\n1,2,3\n4,5,6\n",
        ("load.py", '    df["rain_hours"] = df["minutes"] / 60\n', ""),
    ),
    "a loader of several files that renames": (
        HEADER + "# --- rides.csv\nrides,day\n1,2\n# --- a.py\nimport pandas as pd\n"
        'def load(path):\n    return pd.read_csv(path)\nload("days.csv"), load("rides.csv")\n',
        ("a.py", "read_csv(path)", 'read_csv(path).rename(columns={"minutes": "m"})'),
    ),
    "a file that nothing reads": (SAVED, ("load.py", "clean.csv", "tidy.csv")),
}
WORKING = [
    'import statsmodels.formula.api as smf\nknots = 3\nsmf.ols("rides ~ bs(minutes, knots)", df)',
    'df.set_index("rides").sum(axis=1)["label"], df["2020":"2021"]',
    'df.merge(df, on="rides", indicator=True)["_merge"], df.merge(df, how="cross").rides_x',
    "df.merge(df, left_index=True, right_index=True).rides_y",
    'pd.DataFrame({"n": df.groupby("rides").minutes.sum()}).reset_index().rides',
    'df[[name for name in ["rides", "wind"] if name in df]]',
    'for name in ["wind"]:\n    if name not in df:\n        continue\n    df[name]',
    'if hasattr(df, "wind") and df.wind.any() or {"sun"}.issubset(df.columns):\n    df["sun"]',
    'import polars as pl\nd = pl.read_csv("days.csv")\nd.describe()["statistic"], d.with_row_index()["index"]',
    'import polars as pl\npl.read_csv("days.csv").select(s=pl.struct("rides")).unnest("s")["rides"]',
]
HARMLESS |= {
    code: (HEADER + '# --- a.py\nimport pandas as pd\ndf = pd.read_csv("days.csv")\npass\n', ("a.py", "pass", code))
    for code in WORKING
}


def problems_of(findings):
    return [item for item in findings.items if item.kind != FindingKind.TEST]


@pytest.mark.parametrize(("project", "edit", "sentence"), CASES.values(), ids=CASES)
def test_each_use_that_an_edit_breaks_is_named(root, turn, project, edit, sentence):
    paths = write_files(root, project)
    problems = problems_of(turn.edit(*edit))
    lines = [(path, n, text) for path in paths for n, text in enumerate((root / path).read_text().split("\n"), 1)]
    marked = {(path, n, "# lost" in text) for path, n, text in lines if text.endswith(("# lost", "# maybe"))}
    assert {(one.path, one.line, one.confirmed) for one in problems} == marked
    assert {one.text.partition("\n")[0] for one in problems} == {sentence}


@pytest.mark.parametrize(("project", "edit"), HARMLESS.values(), ids=HARMLESS)
def test_a_harmless_edit_passes(root, turn, project, edit):
    write_files(root, project)
    assert turn.edit(*edit).text() == "Syntax, names, columns and calls check out."


def test_a_notebook_is_mended_in_the_same_turn(root, turn):
    write_files(root, LOADER)
    write_notebook(root / "n.ipynb", "from load import load\ndays = load()", "days.rain_hours.plot()")
    assert [one.place for one in problems_of(turn.edit(*RENAMED))] == ["n.ipynb cell 2:1"]
    assert turn.edit("n.ipynb", "rain_hours", "wet").text() == "No problem remains."


def test_columns_are_checked_within_the_checks_time(root, turn, monkeypatch):
    write_files(root, LOADER + USER)
    monkeypatch.setattr(checker, "CHECK_SECONDS", -1)
    findings = turn.edit(*RENAMED)
    assert not problems_of(findings)
    assert "The check ran out of time, so not looked at: columns and data files." in findings.gaps


def test_in_a_large_library_the_scripts_and_the_near_writers_are_checked(root, turn):
    library = "".join(f"# --- m{n}.py\nimport names\n" for n in range(30))
    names = "# --- names.py\nA = 'a.csv'\nB = 'b.csv'\n"
    near = "# --- near.py\nimport names\ndef save(): open(names.A, 'w')\n"
    script = "# --- job.py\nimport m0\nif __name__ == '__main__': open(m0.names.B, 'w')\n"
    write_files(root, f"{library}{names}{near}{script}# --- use.py\na = open('a.csv')\nb = open('b.csv')\n")
    problems = problems_of(turn.edit("names.py", "'a.csv'\nB = 'b.csv'", "'c.csv'\nB = 'd.csv'"))
    assert [one.place for one in problems] == ["use.py:1", "use.py:2"]


def test_code_without_frames_or_data_files_is_not_run(root, turn, monkeypatch):
    runs = []
    monkeypatch.setattr("jupyter_wes.graph.data.run.Run.start", lambda run: runs.append(run.path))
    write_files(root, "# --- a.py\ndef endfor(path, ending='.txt'):\n    open(path, 'w')\n# --- b.py\nimport a\n")
    assert not problems_of(turn.edit("a.py", "(path, ending", "(path, more=1, ending"))
    assert not runs


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [("'a.state'", "a.state", "b.state"), ("'out/a'", "out/a", "out/b"), ("'a' + '.csv'", "'w'", "'r'")],
)
def test_a_file_of_plain_code_is_missed_by_its_reader(root, turn, path, old, new):
    write_files(root, f"# --- a.py\nopen({path}, 'w')\n# --- use.py\nfile = open({path})\n")
    assert "use.py:1" in [one.place for one in problems_of(turn.edit("a.py", old, new))]
