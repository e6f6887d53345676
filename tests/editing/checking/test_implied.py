"""Calls that syntax or a library makes. A comment marks each line that is listed once `added` is a parameter."""

import re

import pytest

from tests.support.projects import write_files, write_notebook

# In each, `<, added>` marks what the edit writes.
CASES = {
    "raise": """
        class Empty(Exception):
            def __init__(self<, added>): ...
        def take(error: Empty):
            raise Empty  # ! needs added
            raise error
        """,
    "a lambda": """
        gross = lambda net<, added>: net * 1.2
        gross(1)  # ! gross needs added
        map(gross, [1])  # ! gross, which is called by map, needs added
        """,
    "iteration": """
        class Deck:
            def __iter__(self<, added>): ...
        def deal(deck):
            for card in deck: ...  # ! Deck.__iter__, which is called here, needs added
            a, b = deck  # ! needs added
            sorted(deck)  # ! needs added
        deal(Deck())
        """,
    "subscripts and operators": """
        class Grid:
            def __setitem__(self, at, value<, added>): ...
            def __getitem__(self, at): ...
            def __radd__(self, other<, added>): ...
        grid = Grid()
        grid[1, 2] = 3  # ! needs added
        grid[1, 2]
        1 + grid  # ! needs added
        """,
    "with": """
        class Lock:
            def __enter__(self): ...
            def __exit__(self, kind, error, trace<, added>): ...
        with Lock(): ...  # ! needs added
        """,
    "a property": """
        class Box:
            @property
            def area(self<, added>): ...
        Box().area  # ! needs added
        """,
    "a dataclass": """
        from dataclasses import InitVar, dataclass
        @dataclass
        class Order:
            rate: InitVar[float]
            def __post_init__(self, rate<, added>): ...
        Order(1)  # ! needs added
        """,
    "decorators": """
        def retry(times):
            def decorate(function<, added>): return function
            return decorate  # ? passed on
        def logged(function):
            def wrapper(self, x<, added>): return function(self, x)
            return wrapper  # ? passed on
        @retry(3)  # ! needs added
        def load(): ...
        class Shop:
            @logged
            def pay(self, x): ...
        Shop().pay(1)  # ! logged.wrapper, which is called here, needs added
        """,
    "layers": """
        from torch import nn
        class Block(nn.Module):
            def forward(self, x<, added>): ...
        Block().to("cpu")(1)  # ! Block.forward needs added
        net = nn.Sequential(Block())  # ! called by Sequential
        net(1)  # ! needs added
        """,
    "Keras passes training by itself": """
        import keras
        class Drop(keras.Layer):
            def call(self, x<, training>): ...
        Drop()(1)
        """,
    "a pipeline": """
        from sklearn.base import TransformerMixin
        from sklearn.pipeline import make_pipeline
        class Clip(TransformerMixin):
            def fit(self, X<, y>): ...
            def transform(self, X<, added>): ...
        pipe = make_pipeline(Clip())  # ! Clip.transform, which is called by make_pipeline, needs added
        pipe.predict(1)  # ! needs added
        """,
    "hooks": """
        import lightning as L
        class Net(L.LightningModule):
            def training_step(self, batch<, batch_idx>): ...
            def on_train_batch_end(self, outputs<, batch>): ...
        class Other(L.LightningModule):
            def training_step(self, batch, batch_idx<, added>): ...
        L.Trainer().fit(Net())
        L.Trainer().fit(Other())  # ! needs added
        """,
    "functions that are handed over": """
        from functools import partial
        from threading import Thread
        from joblib import delayed
        from scipy.optimize import curve_fit, minimize
        def f(x, y<, added>): ...
        def use(df, pool, xs, options):
            df.pipe(f, 1)  # ! called by pipe, needs added
            df.apply(f, axis=1, y=1)  # ! needs added
            df.apply(f, args=(1,))  # ! needs added
            df.apply(f, **options)  # ? cannot tell
            pool.submit(f, 1, y=2)  # ! needs added
            pool.map(f, xs, xs)  # ! needs added
            Thread(target=f, args=(1, 2), daemon=True)  # ! needs added
            minimize(f, 0, args=(1,))  # ! needs added
            delayed(f)(1, 2)  # ! needs added
            bound = partial(f, y=1)
            bound(1)  # ! needs added
            df.each(partial(f, 1))  # ? cannot tell
            df.map(f)  # ? cannot tell
            curve_fit(f, xs, xs)  # ? cannot tell
        """,
    "callers that are mended by the same edit": """
        from functools import partial
        from threading import Thread
        def f(x<, added>): ...
        class Job:
            def work(self, x<, added>): ...
            def start(self, df):
                Thread(target=self.work, args=(1,< 2>))
                df.pipe(f<, added=1>)
                df.apply(f, axis=1<, args=(2,)>)
                bound = partial(f<, added=1>)
                bound(1)
                sorted(df, key=partial(f<, added=1>))
        """,
    "a dependency is given whatever it asks for": """
        from fastapi import Depends
        def current(token<, db>): ...
        def me(who=Depends(current)): ...
        """,
    "new code": """
        def f(x, y): ...
        def use(df, pairs):
            <df.pipe(f)>  # ! needs y
            <pairs.map(f)>
            return df
        """,
}
_WRITTEN = re.compile(r"<(.*?)>")


@pytest.mark.parametrize("name", CASES)
def test_the_marked_lines_are_listed_and_no_other(turn, name):
    [marked] = write_files(turn.root, f"\n        # --- app.py{CASES[name]}").values()
    (turn.root / "app.py").write_text(_WRITTEN.sub("", marked))
    findings = turn.write("app.py", _WRITTEN.sub(r"\1", marked))
    lines = enumerate(marked.split("\n"), 1)
    marks = {number: mark for number, line in lines if (mark := re.search(r"# ([!?]) (.*)", line))}
    assert not findings.gaps
    assert sorted((item.line, item.confirmed) for item in findings.items) == [
        (n, m[1] == "!") for n, m in marks.items()
    ]
    for item in findings.items:
        assert marks[item.line][2] in item.text.partition("\n")[0]


def test_a_special_method_is_followed_into_a_file_that_never_names_it(turn):
    write_files(
        turn.root,
        """
        # --- cards.py
        class Deck:
            def __iter__(self): ...
        # --- game.py
        def deal(deck):
            for card in deck: ...
        # --- main.py
        import cards, game
        game.deal(cards.Deck())
        """,
    )
    assert [(item.path, item.line) for item in turn.edit("cards.py", "(self)", "(self, n)").items] == [("game.py", 2)]
    [item] = turn.edit("cards.py", "__iter__(self, n)", "cards(self)").items
    assert (item.path, item.line, item.confirmed) == ("game.py", 2, True)
    assert "no longer has __iter__" in item.text


def test_the_check_follows_an_operand_that_the_graph_of_a_large_project_passes_over(turn, wes, monkeypatch):
    monkeypatch.setattr("jupyter_wes.graph.resolve.implied._MOST_DEFINITIONS", 0)
    write_files(
        turn.root,
        """
        # --- cards.py
        class Deck:
            def __iter__(self): ...
        # --- game.py
        from cards import Deck
        def deal(deck):
            list(deck)
            list(Deck())
        deal(Deck())
        """,
    )
    assert [row.line for row in wes.callers("Deck.__iter__")] == [4]
    assert [item.line for item in turn.edit("cards.py", "(self)", "(self, n)").items] == [3, 4]


def test_a_cell_that_writes_a_file_is_checked(root, turn):
    write_files(root, "# --- lib.py\ndef clean(a): ...\n")
    write_notebook(root / "a.ipynb", "%%writefile w.py\nimport lib\ndef go(x):\n    lib.clean(*x)\n    lib.clean(x)")
    found = turn.edit("lib.py", "(a)", "(a, added)").items
    assert [(one.path, one.cell, one.line) for one in found if one.confirmed] == [("a.ipynb", 1, 5)]
