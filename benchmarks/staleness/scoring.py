"""Sessions with their truth, and what a tool's outcomes on them add up to.

The rule for failures was fixed before any run. A session is counted apart if its notebook fails from the top, or gives
two results there. It then has no truth, and all that is asked is whether the cell that fails had been marked.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

from .kernels import Kernel, NoAnswerError, Outcome, each_session, modules_restored
from .reach import reach
from .sessions import Material, Step, draw
from .truth import FreshRun, Result, Witness, fresh_run, unsteady_cells
from .values import GENERATORS


@dataclass(frozen=True)
class Case:
    """`apart` says why it has no truth. Variables and outputs are those of the fresh run."""

    seed: str
    steps: list[Step]
    apart: str = ""
    failing: str = ""
    variables: dict[str, str] = field(default_factory=dict)
    outputs: dict[str, str] = field(default_factory=dict)
    differing: frozenset[str] = frozenset()
    reached: frozenset[str] = frozenset()
    seconds: float = 0


def make_cases(folder: Path, material: Material, seed: str, wanted: int) -> list[Case]:
    """Sessions are drawn until `wanted` of them have a truth."""
    drawn: list[tuple[Case, FreshRun | None]] = []
    for number in count():
        drawn.append(_with_fresh_run(folder, material, f"{seed}/{number}"))
        if sum(fresh is not None for _, fresh in drawn) == wanted:
            break
    sessions = [case.steps for case, fresh in drawn if fresh]
    held = filter(None, each_session(Witness, Witness.results_after, folder, material.cells, sessions))
    return [_with_truth(case, material, fresh, next(held)) if fresh else case for case, fresh in drawn]


def _with_fresh_run(folder: Path, material: Material, seed: str) -> tuple[Case, FreshRun | None]:
    steps = draw(material, seed)
    is_random = any(GENERATORS in names for names in material.writes.values())
    try:
        with modules_restored(folder, steps):
            fresh = fresh_run(folder, material.cells, steps)
            if fresh.errors:
                return Case(seed, steps, "fails", failing=next(iter(fresh.errors))), None
            if is_random and unsteady_cells(fresh, fresh_run(folder, material.cells, steps)):
                return Case(seed, steps, "unsteady"), None
    except NoAnswerError:
        return Case(seed, steps, "endless"), None
    return Case(seed, steps), fresh


def _with_truth(case: Case, material: Material, fresh: FreshRun, held: dict[str, Result]) -> Case:
    differing = {cell for cell, result in fresh.results.items() if result.differs(held[cell])}
    writes = {cell: set(names) for cell, names in material.writes.items()}
    for cell, result in [*held.items(), *fresh.results.items()]:
        writes[cell].update(name for name, _ in result.written)
    return Case(
        case.seed,
        case.steps,
        variables=fresh.variables,
        outputs={cell: result.output for cell, result in fresh.results.items()},
        differing=frozenset(differing),
        reached=frozenset(reach(material, case.steps, writes, differing)),
        seconds=fresh.seconds,
    )


def play(tool: type[Kernel], folder: Path, material: Material, cases: Sequence[Case]) -> list[Outcome]:
    without_truth = [[], *(case.steps for case in cases if case.apart)]

    def outcome(kernel: Kernel, steps: Sequence[Step]) -> Outcome:
        return kernel.play(steps, runs_stale=steps not in without_truth)

    control, *outcomes = each_session(tool, outcome, folder, material.cells, [[], *(case.steps for case in cases)])
    if control is None or control.variables != material.variables or control.marked:
        print(f"  {tool.__name__} marks cells, or differs from a plain shell, before any change.")
    if None in outcomes:
        print(f"  {tool.__name__} crashed in {outcomes.count(None)} sessions, which count against it.")
    return [each or Outcome(frozenset(), {}, {}, [], 0) for each in outcomes]


def wrong_variables(case: Case, outcome: Outcome) -> list[str]:
    return [name for name, digest in case.variables.items() if outcome.variables.get(name) != digest]


def tally(case: Case, outcome: Outcome) -> Counter[str]:
    if case.apart:
        return Counter({case.apart: 1, "failures marked": case.failing in outcome.marked})
    is_equal = not wrong_variables(case, outcome)
    has_module = any(step.kind == "module" for step in case.steps)
    return Counter(
        {
            "sessions": 1,
            "equal": is_equal,
            "with a module changed": has_module,
            "equal, with a module changed": has_module and is_equal,
            "equal, no name left over": is_equal and outcome.variables.keys() == case.variables.keys(),
            "outputs equal": all(outcome.outputs.get(cell) == output for cell, output in case.outputs.items()),
            "differing": len(case.differing),
            "differing and marked": len(case.differing & outcome.marked),
            "marks": len(outcome.marked),
            "marks out of reach": len(outcome.marked - case.reached),
            "marks on the same result": len(outcome.marked - case.differing),
            "cells": len(case.outputs),
            "cells in reach": len(case.reached),
            "cells run": len(outcome.ran),
            "microseconds": round(outcome.seconds * 1e6),
            "microseconds of Run All": round(case.seconds * 1e6),
        }
    )
