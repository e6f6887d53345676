"""What all lessons' checks share: numbers of any library, and how near a prediction must be."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from jupyter_wes.lessons import budgeting, forgetting, needle, window
from jupyter_wes.lessons.budgeting import costs
from jupyter_wes.lessons.kit.exercises import RIGHT, plain


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (np.int64(3), 3),
        (np.float32(0.5), 0.5),
        (np.ceil(2.5), 3),
        (np.array(7), 7),
        (Decimal("1.25"), 1.25),
        (np.arange(2), [0, 1]),
        ([np.uint8(1), (np.str_("a"),)], [1, ("a",)]),
        (pd.Series(["a", "b"]), ["a", "b"]),
        (pd.Series([25, 25, 50]).value_counts(), {25: 2, 50: 1}),
        (np.True_, True),
    ],
    ids=repr,
)
def test_an_answer_is_read_in_pythons_own_types(given, expected):
    assert repr(plain(given)) == repr(expected)


def test_right_answers_pass_as_numpy_gives_them():
    def day_limit(dollars, students, weeks, days):
        return np.float32(np.floor(dollars * 100 / (students * weeks * days)) / 100)

    def both_ends(sizes, budget):
        fitting = np.sum(np.cumsum(sizes[:0:-1]) <= budget - sizes[0])
        return np.r_[0, len(sizes) - fitting : len(sizes)]

    verdicts = [
        budgeting.check_day_limit(day_limit),
        forgetting.check_both_ends(both_ends),
        needle.check_rounds(np.int64(384)),
        window.check_rounds_that_fit(lambda room, kept, first, more: np.maximum((room - kept - first) // more + 1, 0)),
    ]
    assert [verdict.text for verdict in verdicts if not verdict.text.startswith(RIGHT)] == []
    assert budgeting.Habits(questions_a_day=np.int8(100)) == budgeting.Habits(questions_a_day=100)


@pytest.mark.parametrize(
    ("saved", "right", "wrong"),
    [(9, [7, np.float64(9), 11], [0, 0.09, 5, 18, np.nan]), (0.4, [0, 0.4, 1], [3, -2]), (40, [32, 50], [25, 55])],
)
def test_a_predicted_saving_must_be_near_the_real_one(saved, right, wrong, monkeypatch):
    monkeypatch.setattr(costs, "month", lambda sizes, habits, budget, *_: (100 if budget == 4000 else 100 - saved, 0))
    passed = [guess for guess in (*right, *wrong) if budgeting.check_saving(guess, None).text.startswith(RIGHT)]
    assert passed == right
