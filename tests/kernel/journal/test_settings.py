"""Cells depend on the libraries' settings and the environment variables that cells above them have set."""

import os
from unittest.mock import patch

import matplotlib
import pandas as pd
import pytest

from jupyter_wes.notebook.planning import Goal, plan
from tests.support.shells import notebook_in

IMPORTS = "import os, pandas as pd, matplotlib.style; from matplotlib.lines import Line2D"
USERS = [
    "df = pd.DataFrame({'a': [1.23456]})",  # c3
    "df",
    "width = Line2D([], []).get_linewidth()",
    "folder = os.getenv('WEATHER_DATA')",
    "n = 1",
]


@pytest.fixture
def notebook(tmp_path):
    with (
        patch.dict(os.environ),
        matplotlib.rc_context(),
        pd.option_context("display.precision", 6),
        notebook_in(tmp_path) as notebook,
    ):
        yield notebook


SETTINGS = [
    ("pd.set_option('display.precision', {})", "c4"),
    ("matplotlib.rcParams['lines.linewidth'] = {}", "c5"),
    ("os.environ['WEATHER_DATA'] = '{}'", "c6"),
]


@pytest.mark.parametrize(("setting", "reader"), SETTINGS)
@pytest.mark.parametrize("was_set", [True, False])
def test_a_new_value_marks_only_the_cells_that_it_bears_on(notebook, setting, reader, was_set):
    notebook.run_all(IMPORTS, setting.format(2) if was_set else "pass", *USERS)
    notebook.run(id="c2")
    assert notebook.marked() == []
    notebook.run(setting.format(3), id="c2")
    assert notebook.marked() == [reader]
    notebook.run(id=reader)
    assert plan(notebook.assess(), Goal()) == []


@pytest.mark.parametrize(("setting", "reader"), SETTINGS)
def test_a_setting_counts_only_below_its_cell(notebook, setting, reader):
    notebook.run_all(IMPORTS, "pass", *USERS, setting.format(2))
    assert notebook.marked() == []
    notebook.cells = dict.fromkeys(["c1", "c8"]) | notebook.cells
    assert notebook.marked() == [reader]


def test_a_style_that_is_set_again_marks_nothing(notebook):
    notebook.run_all(IMPORTS, "matplotlib.style.use('ggplot')", *USERS)
    notebook.run(id="c2")
    assert notebook.marked() == []


def test_a_cell_is_run_under_its_own_setting_and_the_last_one_is_put_back(notebook):
    setting = SETTINGS[1][0]
    notebook.run_all(IMPORTS, setting.format(2), USERS[2], setting.format(3))
    notebook.cells["c3"] += " + 1"
    assert [state.cell.id for state in plan(notebook.assess(), Goal())] == ["c2", "c3", "c4"]
