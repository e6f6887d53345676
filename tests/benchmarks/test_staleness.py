"""The truth and the scoring of the benchmark of stale cells, on a notebook of their own."""

import pandas as pd
import pytest

from benchmarks.staleness.kernels import Outcome
from benchmarks.staleness.reach import reach
from benchmarks.staleness.scoring import Case, tally
from benchmarks.staleness.sessions import Material, Step, after, draw
from benchmarks.staleness.truth import Result
from benchmarks.staleness.values import digest, pieces

CELLS = {
    "load": "rows = [1, 2]",
    "alias": "same = rows",
    "grow": "same.append(3)",
    "define": "def total():\n    return sum(rows)",
    "call": "total()",
    "reuse": "rows = []",
    "show": "rows",
    "module": "shapes.area(2)",
}
WRITES = dict.fromkeys(CELLS, ()) | {
    "load": ["rows"],
    "alias": ["same"],
    "grow": ["same", "rows"],
    "define": ["total"],
    "reuse": ["rows"],
}
MATERIAL = Material(CELLS, WRITES, callers={("shapes.py", 7): ["module"]})


@pytest.mark.parametrize(
    ("step", "reached"),
    [
        (Step("edit", "load", "rows = [5]"), "load alias grow define call"),
        (Step("delete", "grow"), "define call"),
        (Step("delete", "reuse"), "show"),
        (Step("move", "grow", to=3), "grow define call"),
        (Step("run", "call"), "call"),
        (Step("module", "shapes.py", function=("helper", 7)), "module"),
        (Step("module", "shapes.py", function=("unused", 20)), ""),
    ],
)
def test_reach_follows_aliases_and_functions_until_a_name_is_bound_anew(step, reached):
    assert reach(MATERIAL, [step], WRITES, differing=()) == set(reached.split())


def test_a_seed_gives_one_session_and_seeds_give_each_kind_of_change():
    material = Material(
        CELLS, WRITES, modules={"shapes.py": "def area(r):\n    return r * r"}, callers={("shapes.py", 1): []}
    )
    sessions = [draw(material, str(seed)) for seed in range(30)]
    assert sessions == [draw(material, str(seed)) for seed in range(30)]
    assert {step.kind for steps in sessions for step in steps} == {"edit", "delete", "move", "run", "module"}
    changes = [step for step, *_ in sessions if step.kind in ("edit", "delete", "move")]
    assert all(list(after(CELLS, [step]).items()) != list(CELLS.items()) for step in changes)


def test_a_cell_answers_for_the_columns_that_it_sets():
    def result(**columns):
        return Result("", pieces({"df": pd.DataFrame(columns)}), frozenset({("df", "'b'")}))

    assert not result(a=[1], b=[2]).differs(result(a=[9], b=[2]))
    assert result(a=[1], b=[2]).differs(result(a=[1], b=[9]))


def test_a_digest_sees_one_value_a_type_and_the_order_of_columns():
    frame = pd.DataFrame({"a": range(5000), "b": "x"})
    others = [frame.replace({"a": {2500: 0}}), frame.astype({"a": float}), frame[["b", "a"]], frame.iloc[::-1]]
    assert digest(frame) == digest(frame.copy())
    assert len({digest(each) for each in [frame, *others]}) == 5


def test_a_session_is_scored_against_its_fresh_run():
    case = Case("", [], variables={"x": "1"}, outputs={"a": ""}, differing=frozenset("ab"), reached=frozenset("abc"))
    counts = tally(case, Outcome(frozenset("acd"), {"x": "1", "left": "2"}, {"a": "old"}, ["a"], 0))
    assert (counts["equal"], counts["equal, no name left over"], counts["outputs equal"]) == (1, 0, 0)
    assert (counts["differing and marked"], counts["differing"]) == (1, 2)
    assert (counts["marks out of reach"], counts["marks"]) == (1, 3)
    assert tally(case, Outcome(frozenset(), {}, {"a": ""}, [], 0))["equal"] == 0


def test_a_session_whose_fresh_run_fails_is_counted_apart():
    counts = tally(Case("", [], "fails", failing="b"), Outcome(frozenset("b"), {}, {}, [], 0))
    assert counts == {"fails": 1, "failures marked": 1}
