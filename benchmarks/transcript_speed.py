"""The sidebar with 200 turns beside the same with 2, in Chromium: opening, typing, scrolling and streaming.

Run: python benchmarks/transcript_speed.py
"""

import os
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any

from playwright.sync_api import expect, sync_playwright
from stand_in_runs import Reply, connected

from jupyter_wes.agent.session import Session
from jupyter_wes.workspace.root import Workspace
from tests.support.chromium import find_chromium
from tests.support.jupyter import Lab, Server
from tests.support.projects import SHOP, write_files, write_notebook

LENGTHS, ROUNDS = (2, 200), 3
CODE = "```python\n" + "def total(prices):\n    return sum(prices)  # In cents.\n" * 4 + "```\n"
ANSWER = f"The **total** is summed in `total`, which `checkout` calls.\n\n- One point.\n- Another.\n\n{CODE}\n" * 2
UNTIL = """async selector => {
    while (!document.querySelector(selector)) await new Promise(done => setTimeout(done, 10));
    await new Promise(requestAnimationFrame);
}"""
SCROLL = """async node => {
    for (let step = 0; step < 60; step++) {
        node.scrollTop += step < 30 ? -120 : 120;
        await new Promise(requestAnimationFrame);
    }
}"""


def converse(model: Any, root: Path, turns: int) -> None:
    write_notebook(root / f"{turns}.ipynb", "")
    session = Session(Workspace.find(root), f"{turns}.ipynb")
    for number in range(1, turns + 1):
        model.script(Reply(tools=[("read", {"symbol": "checkout"})]), f"{ANSWER}The end of {number}.")
        session.finish(session.ask(f"question {number} on `total`"))


def measure(lab: Any, model: Any, turns: int) -> dict[str, float]:
    """Opening is by the clock. The others are the time for which the page's main thread is busy."""
    devtools = lab.page.context.new_cdp_session(lab.page)
    devtools.send("Performance.enable")

    def busy() -> float:
        metrics = devtools.send("Performance.getMetrics")["metrics"]
        return float(next(metric["value"] for metric in metrics if metric["name"] == "TaskDuration"))

    def seconds(clock: Callable[[], float], work: Callable[[], object]) -> float:
        start = clock()
        work()
        return clock() - start

    def until(selector: str) -> None:
        lab.page.evaluate(UNTIL, selector)

    def show() -> None:
        lab.command("docmanager:open", path=f"{turns}.ipynb")
        until(".wes-transcript > :last-child .wes-meter")

    def stream() -> None:
        model.script(Reply(ANSWER * 3, delay=0.02))
        lab.composer.press("Enter")
        until('[data-action="stop"]:not([hidden])')
        until('[data-action="stop"][hidden]')

    lab.command("docmanager:open", path="empty.ipynb")
    expect(lab.sidebar.locator(".wes-title b")).to_have_text("empty.ipynb")
    figures = {"opening": seconds(time.perf_counter, show)}
    figures["opening, to the first turn"] = figures["opening"] + seconds(
        time.perf_counter, lambda: until(".wes-transcript > div.wes-turn:nth-of-type(2) .wes-meter")
    )
    lab.page.wait_for_timeout(500)
    figures["typing 60 keys"] = seconds(busy, lambda: lab.composer.press_sequentially("and why so? " * 5, delay=20))
    figures["scrolling 60 frames"] = seconds(busy, lambda: lab.sidebar.locator(".wes-transcript").evaluate(SCROLL))
    figures["streaming an answer"] = seconds(busy, stream)
    return figures


def main() -> None:
    with connected("settle = false\ncompact_at = 900_000\nturn_limit = inf") as (model, scratch):
        root = scratch / "shop"
        write_files(root, SHOP)
        write_notebook(root / "empty.ipynb", "")
        os.environ["JUPYTER_CONFIG_DIR"] = str(scratch / "jupyter")
        for turns in LENGTHS:
            converse(model, root, turns)
        with sync_playwright() as playwright, Server(root, scratch) as server:
            browser = playwright.chromium.launch(executable_path=find_chromium(playwright))
            lab = Lab(browser.new_page(viewport={"width": 1400, "height": 900}), server)
            lab.open("empty.ipynb").open_sidebar()
            first, *rounds = [[measure(lab, model, turns) for turns in LENGTHS] for _ in range(ROUNDS + 1)]
    rows = {"opening, in a new kernel": [figures["opening"] for figures in first]}
    rows |= {name: [median(each[side][name] for each in rounds) for side in (0, 1)] for name in first[0]}
    print(f"{'milliseconds':30}{LENGTHS[0]:>6} turns{LENGTHS[1]:>6} turns   ratio")
    for name, (short, long) in rows.items():
        print(f"{name:30}{1000 * short:12.0f}{1000 * long:12.0f}{long / short:8.1f}")


if __name__ == "__main__":
    main()
