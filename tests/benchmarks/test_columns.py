"""The tracer and the scorer of the benchmark of columns, on a notebook of their own."""

import json
import sys

import pytest

from benchmarks.columns.make_truth import merge
from benchmarks.columns.repositories import load_repositories
from benchmarks.columns.run_notebook import trace
from benchmarks.columns.score import QUOTED, WES, Truth, Use, score_all

LOADER = """import pandas as pd

def load():
    return pd.DataFrame({"city": ["x", "y"], "rain": [1, 2], "sun": [3, 4]})
"""
# Each cell, with what its last statement does with columns.
CELLS = {
    "import pandas as pd, polars as pl\nfrom weather_loader import load\ndf = load()": {},
    "\n\ndf.rain": {"rain": "read"},
    "%matplotlib inline\ndf['wet'] = df['rain'] > 1": {"wet": "made", "rain": "read"},
    "WANTED = ['city', 'sun']\ndf[WANTED]": {"city": "read", "sun": "read"},
    "sun = 1\ndf.query('rain > @sun')": {"rain": "read"},
    "df.groupby('city').agg(\n    most=('sun', 'max'),\n)": {"city": "read", "sun": "read", "most": "made"},
    "df.rename(columns={'sun': 'light'})": {"sun": "renamed", "light": "made"},
    "df.drop(columns='wet', inplace=True)": {"wet": "dropped"},
    "df.apply(lambda row: row['sun'], axis=1)": {"sun": "read"},
    "[row.city for row in df.itertuples()]": {"city": "read"},
    "df.describe()": {},
    "for name in df.columns:\n    df[name]": {},
    "{'rain': 1}['rain']": {},
    "df[df.city == 'sun']": {"city": "read"},
    "if False:\n    df['rain']": {},
    "for name in ['rain', 'snow']:\n    df[name]": {},
    "table = pl.DataFrame({'a': [1], 'b': [2]})\ntable.lazy().group_by('a').agg((pl.col('b') + 1).alias('c'))": {
        "a": "read",
        "b": "read",
        "c": "made",
    },
}


@pytest.fixture
def recorded(tmp_path):
    root = tmp_path.resolve() / "project"
    root.mkdir()
    (root / "weather_loader.py").write_text(LOADER)
    cells = [{"cell_type": "code", "source": source} for source in CELLS]
    (root / "study.ipynb").write_text(json.dumps({"nbformat": 4, "cells": cells}))
    yield merge({"study.ipynb": trace(root, "study.ipynb")}), root
    del sys.modules["weather_loader"]


def test_the_tracer_sees_what_each_statement_does_with_columns(recorded):
    truth, _ = recorded
    for number, (source, expected) in enumerate(CELLS.items(), 1):
        last = max((line for _, cell, line, _ in truth["ran"] if cell == number), default=None)
        seen = {name: actions for name, _, cell, line, actions in truth["uses"] if (cell, line) == (number, last)}
        assert seen == {name: [action] for name, action in expected.items()}, source
    assert ["rain", "study.ipynb", 2, 3, ["read"]] in truth["uses"]
    assert ["rain", "weather_loader.py", None, 4, ["made"]] in truth["uses"]
    assert truth["failed"] == {"study.ipynb": [16]}


def test_an_answer_counts_once_for_a_statement_and_only_where_the_run_decides(recorded):
    truth = Truth(*recorded)
    places = {"twice": (6, 1), "in one statement": (6, 2), "constant": (4, 1), "value": (14, 1), "not run": (15, 2)}
    score = truth.score(Use("sun", "study.ipynb", *place) for place in places.values())
    assert score.found == {Use("sun", "study.ipynb", 6, 1)}
    assert score.wrong == {Use("sun", "study.ipynb", 14, 1)}
    assert Use("sun", "study.ipynb", 4, 2) in score.missed


def test_wes_and_the_search_are_both_scored(recorded):
    scores = score_all(Truth(*recorded))
    attribute, key = Use("rain", "study.ipynb", 2, 3), Use("rain", "study.ipynb", 13, 1)
    assert attribute in scores[WES].found & scores[QUOTED].missed
    assert key in scores[QUOTED].wrong - scores[WES].wrong


def test_each_repository_has_its_truth_and_at_least_ten_notebooks_are_held_out():
    repositories = load_repositories()
    assert all(each.truth_file.is_file() for each in repositories)
    assert sum(len(each.notebooks) for each in repositories if each.is_held_out) >= 10
