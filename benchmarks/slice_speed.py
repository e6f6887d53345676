"""The time to assemble a slice in process, beside reading and counting the whole files that it comes from.

Usage: slice_speed.py [PROJECT]     Django is downloaded if no project is given.
"""

import os
import random
import sys
import tempfile
import time
from pathlib import Path
from statistics import median, quantiles

from index_corpora import download_django, function_names

from jupyter_wes import Assistant
from jupyter_wes.context.slicer import build_slice
from jupyter_wes.graph.queries import open_graph
from jupyter_wes.llm.tokens import token_counter
from jupyter_wes.workspace.root import Workspace, wes_home

BUDGET = 4000
FUNCTIONS = 200
CHANGES = ("add a timeout parameter", "raise a clear error for an empty value", "cache the result", "log slow queries")
SEARCHES = (
    "where do we hash passwords?",
    "how are uploaded files stored?",
    "what happens when a session expires?",
    "where is the language picked from the request?",
    "how do migrations detect a renamed field?",
)


def measure(workspace: Workspace, home: Path, label: str, questions: list[str]) -> None:
    count, slices, files = token_counter(home).count, [], []
    for question in questions:
        began = time.perf_counter()
        with open_graph(workspace) as graph:
            chosen = build_slice(graph, question, BUDGET, count)
        assembled = time.perf_counter()
        for path in {item.path for item in chosen.items}:
            count((workspace.root / path).read_text("utf-8", "replace"))
        slices.append(1000 * (assembled - began))
        files.append(1000 * (time.perf_counter() - assembled))
    print(f"{label}: {_spread(slices)}; whole files: {_spread(files)}")


def _spread(times: list[float]) -> str:
    return f"median {median(times):.0f} ms, 95th percentile {quantiles(times, n=20, method='inclusive')[-1]:.0f} ms"


def main(project: str | None = None) -> None:
    home = wes_home()  # Only for its vocabulary.
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["WES_HOME"] = str(Path(scratch, "home"))
        root = Path(project) if project else download_django(Path(scratch, "project"))
        Assistant(root).index()
        chance, workspace = random.Random(1), Workspace.find(root)
        names = chance.sample(function_names(root), FUNCTIONS)
        changes = [f"change `{name}`: {chance.choice(CHANGES)}" for name in names]
        print("tokens are", "counted" if token_counter(home).exact else "estimated")
        measure(workspace, home, "a change to a function", changes)
        measure(workspace, home, "the same again", changes)
        measure(workspace, home, "a question that names nothing", [*SEARCHES] * 4)


if __name__ == "__main__":
    main(*sys.argv[1:])
