"""The time from a change to its stale mark in Chromium, beside the time that running the cell `0` takes there.

Run: python benchmarks/mark_speed.py
"""

import os
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any

from playwright.sync_api import sync_playwright
from stand_in_runs import connected

from tests.support.chromium import find_chromium
from tests.support.jupyter import Lab, Server
from tests.support.projects import write_notebook

LENGTHS, ROUNDS = (30, 300), 9
FIRST = "from rates import rate\nv0 = rate() * len(open('days.txt').read())"
BUSY = "import os\nwhile os.path.exists('busy'): sum(range(100_000))"
UNTIL = """async isMarked => {
    while (Boolean(document.querySelector('.wes-mark')) !== isMarked) await new Promise(done => setTimeout(done, 2));
    await new Promise(requestAnimationFrame);
}"""
SET_FIRST = "source => void jupyterapp.shell.currentWidget.model.sharedModel.cells[0].setSource(source)"


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def to_mark(lab: Any, change: Callable[[str], object], old: str, new: str) -> list[float]:
    """Each change marks every cell of the chain, and is then taken back."""
    times = []
    for turn in range(ROUNDS):
        lab.page.wait_for_timeout(600 + 37 * turn)  # Out of step with the kernel's looks at the disk.
        times.append(seconds(lambda: (change(new), lab.page.evaluate(UNTIL, True))))
        change(old)
        lab.page.evaluate(UNTIL, False)
    return times


def measure(lab: Any, root: Path, length: int) -> None:
    module, days = "def rate():\n    return 2\n", "1 2 3"
    (root / "rates.py").write_text(module)
    (root / "days.txt").write_text(days)
    chain = [f"v{number} = v{number - 1} + 1" for number in range(1, length - 2)]
    write_notebook(root / f"{length}.ipynb", FIRST, "0", BUSY, *chain)
    page = lab.open(f"{length}.ipynb").page
    page.evaluate("jupyterapp.commands.execute('notebook:run-all-cells')")

    def select(index: int) -> None:
        page.evaluate("index => void (jupyterapp.shell.currentWidget.content.activeCellIndex = index)", index)
        page.evaluate("jupyterapp.shell.currentWidget.content.scrollToItem(0)")

    select(1)
    run = "jupyterapp.commands.execute('notebook:run-cell')"
    baseline = median(seconds(lambda: page.evaluate(run)) for _ in range(ROUNDS))
    print(f"{length} cells; running `0` takes {1000 * baseline:.0f} ms")
    for state in ("idle", "beside a busy cell"):
        if state != "idle":
            (root / "busy").touch()
            select(2)
            lab.command("notebook:run-cell")
        rows = {
            "an edit": to_mark(lab, lambda text: page.evaluate(SET_FIRST, text), FIRST, f"{FIRST} + 1"),
            "a module": to_mark(lab, (root / "rates.py").write_text, module, module.replace("2", "3")),
            "a data file": to_mark(lab, (root / "days.txt").write_text, days, f"{days} 4"),
        }
        for name, times in rows.items():
            figures = f"{1000 * median(times):6.0f} ms, at most {1000 * max(times):4.0f}"
            print(f"  {f'{name}, {state}':32}{figures}; ratio {median(times) / baseline:.1f}")
    (root / "busy").unlink()


def main() -> None:
    with connected("") as (_, scratch):
        root = scratch / "project"
        root.mkdir()
        os.environ["JUPYTER_CONFIG_DIR"] = str(scratch / "jupyter")
        with sync_playwright() as playwright, Server(root, scratch) as server:
            browser = playwright.chromium.launch(executable_path=find_chromium(playwright))
            for length in LENGTHS:
                with browser.new_page(viewport={"width": 1400, "height": 900}) as page:
                    measure(Lab(page, server), root, length)


if __name__ == "__main__":
    main()
