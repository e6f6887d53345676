"""Live objects in a slice and through `inspect`. The namespace is a dict of this process; the looks are real."""

import collections
import dataclasses
import functools
import os
import threading
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from jupyter_wes.agent.tools.reading import describe, inspect
from jupyter_wes.base.errors import WesError
from jupyter_wes.context.items import Selection
from jupyter_wes.context.layout import notices
from jupyter_wes.kernel.inspection import kernel as guard
from jupyter_wes.kernel.inspection.kernel import ThisKernel
from jupyter_wes.llm.estimate import estimate_tokens
from tests.context.slices import names, text, view, why_out
from tests.support.asking import set_settings, tool_context
from tests.support.projects import write_files

VALUE = "Zanzibar"
FRAME = pd.DataFrame({"city": pd.Categorical([VALUE]), "n ": [1.5]}, index=pd.Index([VALUE], name="key"))
POLARS = pl.DataFrame({"city": [[VALUE]]}, schema={"city": pl.List(pl.Enum([VALUE, "a'])"]))})


def live(*cells, active=None, **variables):
    kernel = ThisKernel(SimpleNamespace(user_ns=variables, user_ns_hidden={}))
    return dataclasses.replace(view(*cells, active=active), kernel=kernel)


@pytest.mark.parametrize(
    ("question", "has_docs"),
    [("Bring the notebook up to date.", False), ("explain this cell", True), ("what does groupby return?", True)],
)
def test_the_cursor_alone_brings_no_library_docs(choose, question, has_docs):
    chosen = choose(question, live("sums = df.groupby('city').sum()", active=1, df=FRAME))
    assert any("DataFrame.groupby(" in item.text for item in chosen.items) == has_docs


def test_a_variable_in_question_comes_with_the_output_that_shows_it(choose):
    notebook = live("coef = fit()\nround(coef, 1)", "other = 1\nother", "x = 2", active=3, coef=29.98)
    parts = [dataclasses.replace(p, output=o) for p, o in zip(notebook.document.parts, ("30.0", "1", ""), strict=True)]
    notebook = dataclasses.replace(notebook, document=dataclasses.replace(notebook.document, parts=tuple(parts)))
    chosen = choose("Why did coef jump? It was about 16 before.", notebook)
    assert [item.text for item in chosen.items if item.name.startswith("<output")] == ["30.0"]


@pytest.fixture
def look(workspace, wes):
    return lambda notebook, name="": describe(tool_context(workspace, notebook), name)


@pytest.mark.parametrize(
    ("thing", "expected"),
    [
        (
            FRAME,
            "pandas.DataFrame, 1 row × 2 columns; index: Index('key': str)\nColumns: 'city': category, 'n ': float64",
        ),
        (FRAME.loc[VALUE], "pandas.Series, 2 rows of object; index: Index(str)"),
        (
            FRAME.set_index("city", append=True).index,
            "pandas.MultiIndex, 1 label; MultiIndex('key': str, 'city': category)",
        ),
        (POLARS, "polars.DataFrame, 1 row × 1 column\nColumns: 'city': List(Enum)"),
        (POLARS["city"], "polars.Series, 1 row of List(Enum)"),
        (pa.table({"city": [VALUE]}), "pyarrow.Table, 1 row × 1 column\nColumns: 'city': string"),
        (np.array([[VALUE] * 3] * 2), "numpy.ndarray, shape (2, 3), dtype <U8"),
        (np.array([(VALUE,)], dtype=[("city", "U8")]), "numpy.ndarray, shape (1,), records\nColumns: 'city': <U8"),
        ([VALUE, 1] * 10**4, "list, 20,000 items: int | str (in the first 1,000)"),
        (collections.Counter([VALUE]), "collections.Counter, 1 item: str → int"),
        (collections.namedtuple("Row", "city")(VALUE), "tests.Row, attributes city: str"),
        (SimpleNamespace(city=VALUE, _key=1), "types.SimpleNamespace, attributes city: str"),
        (functools.partial(print, VALUE), "functools.partial, attributes func: builtin_function_or_method"),
        (VALUE, "str, length 8"),
    ],
    ids=lambda value: value.partition(",")[0] if isinstance(value, str) else "",
)
def test_a_variable_gives_its_make_up_and_values_only_by_opt_in(choose, thing, expected):
    notebook = live("other = 1", "x = load()", x=thing)
    chosen = choose("what is @x?", notebook)
    assert chosen.items[0].text.startswith(f"x: {expected}")
    assert [item.text for item in chosen.items[1:]] == ["x = load()"]
    assert VALUE not in text(chosen)
    assert VALUE in text(choose("what is @x:values?", notebook))


def test_a_million_rows_and_five_thousand_columns_fit(choose):
    long = pd.DataFrame({"a": np.arange(10**6), "b": 0.5})
    wide = pd.DataFrame(np.zeros((3, 5000)), columns=[f"gene_{n}" for n in range(5000)])
    notebook = live("", df=long, wide=wide)
    chosen = choose("@df:values", notebook)
    assert "1,000,000 rows × 2 columns" in text(chosen)
    assert chosen.tokens < 200
    chosen = choose("is gene_2500 of @wide skewed?", notebook)
    assert all(part in text(chosen) for part in ("'gene_0'", "'gene_2500'", "'gene_4999'", "(4,900 float64)"))
    assert chosen.tokens < 1100
    assert "3 rows × 5,000 columns" in text(choose("@wide:values", notebook, budget=400))


def test_no_code_of_the_project_runs(choose, look):
    ran = []

    def trap(*_):
        ran.append(True)
        raise RuntimeError(VALUE)

    class Meta(type):
        __getattr__ = __repr__ = trap

    class Wary(metaclass=Meta):
        __repr__ = __str__ = __getattr__ = __len__ = __eq__ = __bool__ = __dir__ = trap
        __class__ = size = property(trap)

        def __init__(self):
            self.table = FRAME

    class Frame(pd.DataFrame):
        shape = _constructor_sliced = property(trap)

    class Items(list):
        __len__ = __iter__ = __repr__ = trap

    things = {
        "wary": Wary(),
        "frame": Frame({"a": [1]}),
        "items": Items([Wary()]),
        "holder": pd.DataFrame({"a": pd.Series([None], dtype=object)}),
        "lazy": POLARS.lazy().filter(pl.col("city").map_batches(trap, pl.Boolean)),
        "untyped": POLARS.lazy().pipe_with_schema(trap),
    }
    things["holder"].iat[0, 0] = type("Shy", (), {"__repr__": trap})()
    notebook = live("wary.size, wary.gone, frame, lazy, untyped", active=1, **things)
    sent = text(choose(" ".join(f"@{n}:values" for n in [*things, "wary.table.city", "wary.gone"]), notebook))
    assert "wary.table.city: pandas.Series" in sent
    assert "frame: tests.Frame, 1 row × 1 column" in sent
    assert "items = [Wary(table=<DataFrame>)]" in sent
    assert "lazy: polars.LazyFrame, not collected, 1 column\nColumns: 'city': List(Enum)" in sent
    assert "untyped: polars.LazyFrame; not looked into, since that would run the project's code" in sent
    assert "Not shown: that would run the project's code" in sent
    assert "is the property" in look(notebook, "wary.size")
    assert "<variable frame>" in names(choose("explain this", notebook))
    assert ran == []


def test_a_look_that_hangs_is_given_up_once(choose, monkeypatch):
    monkeypatch.setattr(guard, "PATIENCE_SECONDS", 0.5)
    never = threading.Event()
    slow = POLARS.lazy()
    slow.collect_schema = never.wait  # As for a scan of a server that does not answer.
    try:
        for _ in range(2):
            assert "that takes too long" in text(choose("@slow", live("", slow=slow)))
        assert [thread.name for thread in threading.enumerate()].count("wes-look") == 1
    finally:
        never.set()


def test_the_cells_tables_go_unasked_and_again_only_when_changed(choose):
    set_settings("send_values = true")
    cells = ("df = load()", "rate = 2", "df.n * rate  # unused")
    first = choose("explain this", live(*cells, active=3, df=FRAME, rate=2, unused=FRAME))
    assert [name for name in names(first) if name.startswith("<v")] == ["<variable df>"]
    assert choose("explain this", live(*cells, active=3, df=FRAME.copy()), sent=first.items).items == ()
    (again,) = choose("explain this", live(*cells, active=3, df=FRAME.assign(b=1)), sent=first.items).items
    assert again.reason.endswith("changed since it was sent")
    assert VALUE in text(choose("how large is df?", live(*cells, df=FRAME)))


def test_a_follow_up_sees_the_variable_as_it_is_now(choose):
    first = choose("@df", live("df = load()", df=FRAME))
    second = choose("and now sort it", live("df = load()", df=FRAME.head(0)), earlier=first.seeds, sent=first.items)
    assert "0 rows" in text(second)


def test_a_variable_out_of_sight_gives_its_cell_and_the_cause(choose):
    for notebook, cause in [
        (view("df = 1"), "does not run in this notebook's kernel"),
        (live("df = 1"), "not have it"),
    ]:
        chosen = choose("@df", notebook)
        assert [item.text for item in chosen.items] == ["df = 1"]
        assert cause in notices(chosen)[0]
    assert why_out(choose("@df.csv", live("df = 1", df=FRAME))) == {"@df.csv": "no such variable, symbol or file"}


def test_the_live_class_says_which_method_it_is(root, choose):
    source = "class Base:\n    def fit(self): ...\nclass Model:\n    def fit(self): ...\nclass Tree(Base): ...\n"
    write_files(root, f"# --- models.py\n{source}")
    classes = {}
    exec(compile(source, str(root / "models.py"), "exec"), classes)
    notebook = live("model = pick()", "model.fit()", active=2, model=classes["Tree"]())
    selection = Selection(notebook.path, 2, 1, 1, "model.fit()")
    for chosen in (
        choose("what does model.fit do?", notebook),
        choose("explain this", notebook),
        choose("why?", notebook, selection=selection),
    ):
        assert [(item.name, item.confirmed) for item in chosen.items if item.path == "models.py"] == [
            ("Base.fit", True)
        ]
    chosen = choose("what does model.sum take?", live("", model=FRAME))
    assert "model.sum is DataFrame.sum(self, *, axis=0, skipna=True" in text(chosen)
    assert f"from pandas {pd.__version__}; model is a pandas.DataFrame\nReturn the sum" in text(chosen)
    assert chosen.tokens < 700


def test_inspect(root, look):
    write_files(root, "# --- .gitignore\nraw/\n# --- a.csv\ncity\nZanzibar\n# --- raw/b.csv\ncity\nZanzibar\n")
    notebook = live("", df=FRAME, os=os, _own=1, rate=0.5)
    assert estimate_tokens(inspect.description) < 50
    assert look(notebook) == "df: DataFrame\nrate: float"
    assert "'city': category" in look(notebook, "df")
    assert "'city': text" in look(None, "a.csv")
    assert all(VALUE not in look(notebook, name) for name in ("df:values", "df.index", "a.csv:values"))
    assert f"from numpy {np.__version__}\n" in look(notebook, "numpy.linalg.norm")
    assert "from Python 3." in look(notebook, "os.path.join")
    for name, refusal in [
        ("df.head(1)", "not evaluated"),
        ("this.s", "Nothing is imported"),
        ("raw/b.csv", "ignored by the project"),
        ("../c.csv", "outside the workspace"),
        ("c.csv", "no file c.csv"),
    ]:
        with pytest.raises(WesError, match=refusal):
            look(notebook, name)
    with pytest.raises(WesError, match="does not run in this notebook's kernel"):
        look(view(""), "df")
    set_settings("send_values = true")
    assert VALUE in look(notebook, "df")
    assert VALUE in look(notebook, "a.csv")
    assert all("WES_HOME" not in look(notebook, name) for name in ("os.environ", "os.environ._data"))


def test_a_variable_that_is_at_issue_twice_is_described_once(choose):
    failure = "Cell In[2], line 1\n----> 1 daily['x']\nKeyError: 'x'"
    notebook = live("daily = load()", "daily['x']", active=2, daily=FRAME)
    notebook = dataclasses.replace(
        notebook, document=view("daily = load()", "daily['x']", active=2, output=failure).document
    )
    for question in ("Why does this fail on daily?", "Why does this fail on @daily?"):
        assert text(choose(question, notebook)).count("@@ variable daily") == 1
