"""One long conversation in a real kernel with the chat widget attached, beside a kernel that only runs its cells.

Each turn reads a function of a copy of Python's `email` and `logging` packages. One in three then edits a file, and
one in three edits a cell and runs it. Compaction and settlement come as the default settings have it.

Run: python benchmarks/soak.py [TURNS]
"""

import ast
import os
import random
import shutil
import sys
import sysconfig
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil
from soak_page import Page
from stand_in_runs import SETTLEMENT, SUMMARY, Reply, connected

from jupyter_wes import Assistant
from jupyter_wes.kernel.places import SERVER_ROOT_VARIABLE
from tests.support.asking import edit, everything, notes
from tests.support.jupyter import start_kernel
from tests.support.projects import write_notebook

TURNS = 500
SAMPLES = 10
PACKAGES = ("email", "logging")
CELL = "print(sum(range(2_000_000 + {})))"  # Enough work to show how the machine's speed drifts.
ANSWER = "`{0}` is read, with its callers. In turn {1} nothing else **matters**.\n\n```python\n{0}({1})\n```\n\n"
IDLE_SECONDS = 11  # ipykernel gives each thread that sends a socket, and closes those of ended ones every 10 s.
HEAP = "import gc, sys; gc.collect(); print(len(gc.get_objects()), sys.getallocatedblocks())"
COLUMNS = ("resident MB", "objects", "heap blocks", "threads", "open files", "CPU ms/turn")


@dataclass
class Gauge:
    kernel: Any
    turn: int = 0
    cpu: float = 0.0

    def read(self, turn: int) -> list[float]:
        """In the order of `COLUMNS`. CPU is the mean since the last reading, without the readings' own."""
        process = psutil.Process(self.kernel.manager.provisioner.pid)
        cpu = (sum(process.cpu_times()[:2]) - self.cpu) / max(turn - self.turn, 1)
        heap = map(int, self.kernel.text(HEAP).split())
        figures = [process.memory_info().rss / 1e6, *heap, process.num_threads(), process.num_fds(), 1000 * cpu]
        self.turn = turn
        self.cpu = sum(process.cpu_times()[:2])
        return figures


def make_project(root: Path) -> list[str]:
    """Returns its methods, in the order in which they are asked about."""
    for name in PACKAGES:
        source = Path(sysconfig.get_path("stdlib"), name)
        shutil.copytree(source, root / "src" / name, ignore=shutil.ignore_patterns("__pycache__"))
    (root / ".wes.toml").touch()
    (root / "version.py").write_text("def version():\n    return 0\n")
    write_notebook(root / "soak.ipynb", CELL.format(0))
    methods = {
        f"{file.relative_to(root).as_posix()}::{cls.name}.{method.name}"
        for file in root.glob("src/**/*.py")
        for cls in ast.parse(file.read_bytes()).body
        if isinstance(cls, ast.ClassDef)
        for method in cls.body
        if isinstance(method, ast.FunctionDef)
    }
    Assistant(root).index()
    return random.Random(0).sample(sorted(methods), len(methods))


def take_turn(model: Any, page: Page, plain: Any, turn: int, method: str) -> None:
    done = turn // 3
    name = method.partition("::")[2]
    calls: list[Any] = [("read", {"symbol": method})]
    if turn % 3 == 1:
        calls.append(edit("version.py", f"return {done}", f"return {done + 1}"))
    elif turn % 3 == 2:
        calls += [edit("soak.ipynb", CELL.format(done), CELL.format(done + 1)), ("run", {"cell": 1})]
        plain.run(CELL.format(done + 1))
    model.script(*(Reply(tools=[call]) for call in calls), ANSWER.format(name, turn) * 4)
    page.ask(f"What does `{name}` do?")


def show(label: str, figures: list[float], digits: int = 0) -> None:
    print(f"{label:28}" + "".join(f"{figure:13,.{digits}f}" for figure in figures), flush=True)


def main(turns: int) -> None:
    with connected('mode = "auto"\nturn_limit = inf') as (model, scratch):
        root = scratch / "project"
        methods = make_project(root)
        os.environ[SERVER_ROOT_VARIABLE] = str(root)
        model.whenever(SETTLEMENT, notes())
        model.whenever(SUMMARY, "The user asked what several methods do, and each request is finished.")
        with start_kernel(root, "soak.ipynb") as kernel, start_kernel(root) as plain:
            page = Page(kernel, root / "soak.ipynb")
            gauges = (Gauge(kernel), Gauge(plain))
            readings = {}
            compactions = 0
            print(f"{'':28}" + "".join(f"{name:>13}" for name in COLUMNS))
            for turn in range(1, turns + 1):
                take_turn(model, page, plain, turn, methods[turn % len(methods)])
                last_messages = [request["messages"][-1] for request in model.requests]
                if failed := [b for m in last_messages for b in m["content"] if b.get("is_error")]:
                    raise SystemExit(f"A tool failed in turn {turn}: {failed[0]['content']}")
                compactions += sum(SUMMARY in everything(message) for message in last_messages)
                model.requests.clear()
                if turn % (turns // SAMPLES) == 0:
                    time.sleep(IDLE_SECONDS)
                    readings[turn] = [gauge.read(turn) for gauge in gauges]
                    show(f"turn {turn}", readings[turn][0])
            _, first, *_, last = readings  # The first tenth is spent warming up.
            for side, label in enumerate(("Wes", "baseline")):
                pairs = zip(readings[last][side], readings[first][side], strict=True)
                show(f"{label}, {last} over {first}", [late / (early or 1) for late, early in pairs], 2)
            show(f"baseline, turn {last}", readings[last][1])
            page.new_chat()
            time.sleep(IDLE_SECONDS)
            show("Wes, after New chat", gauges[0].read(turns)[:-1])
    print(f"{compactions} compactions")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else TURNS)
