"""python -m benchmarks.staleness --help"""

import argparse
import gc
import importlib
import io
import os
import pkgutil
import socket
import tempfile
import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import starmap
from pathlib import Path
from statistics import median
from unittest.mock import Mock

# Before the libraries load: one thread each, so that they can be forked and their sums come out the same.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", POLARS_MAX_THREADS="1")

import matplotlib.pyplot as plt
import pandas as pd

from .kernels import Outcome, forked
from .notebooks import load_notebooks
from .scoring import Case, make_cases, play, tally, wrong_variables
from .sessions import Material
from .truth import prepare

TOOLS = {"no tool": "kernels:Kernel", "ipyflow": "peer:Ipyflow", "Wes": "wes:Wes"}
_LIBRARIES = (
    "altair matplotlib_inline.backend_inline seaborn sklearn.linear_model statsmodels.api statsmodels.formula.api"
)
_SHARES = {
    "Sessions whose variables equal a fresh run's": ("equal", "sessions"),
    "  and with no name left over": ("equal, no name left over", "sessions"),
    "  of those that change a module": ("equal, with a module changed", "with a module changed"),
    "Sessions whose outputs equal a fresh run's": ("outputs equal", "sessions"),
    "Cells that would differ and are marked": ("differing and marked", "differing"),
    "Marks out of the change's reach": ("marks out of reach", "marks"),
    "Marks on a cell whose result is the same": ("marks on the same result", "marks"),
    "Cells in reach": ("cells in reach", "cells"),
    "Cells run": ("cells run", "cells"),
    "Failing notebooks whose failing cell is marked": ("failures marked", "fails"),
    "Time against Run All": ("microseconds", "microseconds of Run All"),
}


def warm_up() -> None:
    for library in _LIBRARIES.split():
        importlib.import_module(library)
    table = pd.DataFrame({"a": [1, 2]})
    table.to_html()
    table.plot().figure.savefig(io.BytesIO())  # This loads the fonts.
    plt.close()
    warnings.simplefilter("ignore")
    socket.getaddrinfo = Mock(side_effect=OSError("The notebooks run offline."))
    gc.freeze()  # Or else each child's first collection copies all of the parent's memory.


def show_faults(case: Case, outcome: Outcome) -> None:
    faults = {
        "wrong": wrong_variables(case, outcome),
        "unmarked": sorted(case.differing - outcome.marked, key=int),
        "out of reach": sorted(outcome.marked - case.reached, key=int),
    }
    if not case.apart and any(faults.values()):
        steps = ", ".join(f"{step.kind} {step.target}" for step in case.steps)
        print(f"  {case.seed}: {steps}", {what: found for what, found in faults.items() if found})


def report(scored: Mapping[str, Sequence[tuple[Case, Outcome]]]) -> None:
    totals = {tool: sum(starmap(tally, pairs), Counter[str]()) for tool, pairs in scored.items()}
    print(f"\n{'':48}" + "".join(f"{tool:>26}" for tool in totals))
    for title, (part, whole) in _SHARES.items():
        shares = (f"{each[part] / max(each[whole], 1):.3f} ({each[part]}/{each[whole]})" for each in totals.values())
        print(f"{title:48}" + "".join(f" {share:>25}" for share in shares))
    times = (median(got.seconds / case.seconds for case, got in pairs if not case.apart) for pairs in scored.values())
    print(f"{'  in the median session':48}" + "".join(f"{each:26.3f}" for each in times))
    counts = next(iter(totals.values()))
    print("Counted apart:", {why: counts[why] for why in ("fails", "unsteady", "endless")})


def score(tool: str, prepared: Sequence[tuple[Path, Material, list[Case]]]) -> list[tuple[Case, Outcome]]:
    """To be called in a child, so that no tool is imported where another one runs."""
    kind = pkgutil.resolve_name(f"{__package__}.{TOOLS[tool]}")
    scored: list[tuple[Case, Outcome]] = []
    for folder, material, cases in prepared:
        print(f"{tool}: {len(cases)} sessions in {folder.name}", flush=True)
        scored += zip(cases, play(kind, folder, material, cases), strict=True)
    return scored


def main() -> None:
    parser = argparse.ArgumentParser(description="Score stale marks and Run stale on random sessions.")
    parser.add_argument("set", choices=["development", "held-out"])
    parser.add_argument("--clones", type=Path, default=Path(tempfile.gettempdir(), "wes-clones"))
    parser.add_argument("--seed", default="0")
    parser.add_argument("--tools", nargs="+", choices=TOOLS, default=list(TOOLS))
    parser.add_argument("--show", choices=TOOLS, help="list the sessions that this tool gets wrong")
    args = parser.parse_args()
    warm_up()
    with tempfile.TemporaryDirectory() as scratch:
        prepared = []
        for notebook in load_notebooks(args.set, args.clones.resolve(), Path(scratch).resolve()):
            material = prepare(notebook.folder, notebook.cells)
            print(f"{notebook.name}: {len(material.cells)} of {len(notebook.cells)} cells", flush=True)
            cases = make_cases(notebook.folder, material, f"{args.seed}/{notebook.name}", notebook.sessions)
            prepared.append((notebook.folder, material, cases))
        scored = {tool: forked(partial(score, tool, prepared)) for tool in args.tools}
    for case, outcome in scored.get(args.show, ()):
        show_faults(case, outcome)
    report(scored)


if __name__ == "__main__":
    main()
