"""How edges, time and memory grow with a notebook, whose functions read a global that is reassigned again and again.

Usage: big_notebook.py [CELLS ...]     Each size runs in a process of its own, and is compared with the first.
"""

import json
import resource
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

from stand_in_runs import Reply, connected

from jupyter_wes import Assistant
from tests.support.projects import write_files, write_notebook

SIZES = (750, 1500, 3000)
ROUND = (
    "df = load({n})",
    "def step_{n}(rate):\n    return df.head({n}) * rate",
    "result_{n} = step_{n}({n})\nif result_{n}:\n    results.append(result_{n})",
)


def measure(size: int) -> dict[str, float]:
    cells = [cell.format(n=n) for n in range(size // len(ROUND)) for cell in ROUND]
    figures: dict[str, float] = {}
    with connected() as (model, scratch):
        root = Path(scratch, "project")
        write_files(root, "# --- pyproject.toml\n# --- data.py\ndef load(n): ...\n")
        write_notebook(root / "big.ipynb", "from data import load\nresults = []", *cells[1:])
        wes = Assistant(root)
        edits = [{"path": "big.ipynb", "cell": 3 * n + 1, "old": f"load({n})", "new": f"load(-{n})"} for n in (1, 2)]
        model.script(*(Reply(tools=[("edit", edit)]) for edit in edits), "Done.")
        jobs: dict[str, Callable[[], object]] = {
            "index, s": wes.index,
            "impact, s": lambda: wes.impact("load"),
            "slice, s": lambda: wes.context(f"What is wrong in @big.ipynb cell {len(cells)}?"),
            "turn of two edits, s": lambda: wes.ask("Negate the numbers in @big.ipynb cell 4 and cell 7", yes=True),
        }
        for label, job in jobs.items():
            began = time.process_time()
            job()
            figures[label] = time.process_time() - began
        if (root / "big.ipynb").read_text().count("load(-") != len(edits):
            raise SystemExit("The edits were not made.")
        figures["edges"] = wes.index().edges
    return {**figures, "peak memory, MB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024}


def main(*sizes: str) -> None:
    first: dict[str, float] = {}
    for size in sizes or map(str, SIZES):
        figures = json.loads(subprocess.check_output([sys.executable, __file__, "--one", size]))
        first = first or figures
        print(f"{size} cells")
        for label, figure in figures.items():
            print(f"  {label}: {round(figure, 2):,} ({figure / first[label]:.1f} times the first)")


if __name__ == "__main__":
    if sys.argv[1:2] == ["--one"]:
        print(json.dumps(measure(int(sys.argv[2]))))
    else:
        main(*sys.argv[1:])
