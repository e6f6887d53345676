"""Follow docs/user/tutorial.md in Chromium, and save its pictures beside this file.

After `make test`, run `.venv/bin/python -m docs.pictures.make` in the repository's root.
With the argument `stale`, it makes only the picture of docs/user/stale.md.
The model is the tests' stand-in, so its answers are scripted below and nothing leaves the machine.
"""

import io
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import expect, sync_playwright

from tests.standin import Reply, StandIn
from tests.support.asking import edit
from tests.support.chromium import find_chromium
from tests.support.jupyter import Lab, Server
from tests.support.lab_work import accept, proposal
from tests.support.projects import write_notebook

QUESTION = "What breaks if I add a parameter to `checkout`?"
ANSWER = """A required parameter breaks three calls:

- `renew_subscriptions`, in `shop/orders.py`
- cell 2 of `sales.ipynb`
- the gift card test, in `tests/test_orders.py`"""
SIGNATURE = [edit("shop/orders.py", "gateway: Gateway) -> Order:", "gateway: Gateway, currency: str) -> Order:")]
CALLERS = [
    edit("sales.ipynb", "CardGateway())", 'CardGateway(), "EUR")'),
    edit("shop/orders.py", "checkout(basket, gateway)", 'checkout(basket, gateway, "EUR")'),
    edit("tests/test_orders.py", "2}, card)", '2}, card, "EUR")'),
]
DISCOUNT = "Ten or more of one tea cost a tenth less (`shop/pricing.py:8`), so the oolong is 7,380 cents, not 8,200."


def save(name, first, last=None, hover=None):
    """Save the part of the page from the top of `first` to the bottom of `last`."""
    page = first.page
    last = last or first
    last.scroll_into_view_if_needed()
    page.mouse.move(0, 0)
    if hover:
        hover.hover()
    page.wait_for_timeout(500)
    top = first.bounding_box()
    bottom = last.bounding_box()
    margin = 0 if top["x"] == 0 else 6
    clip = {
        "x": top["x"] - margin,
        "y": top["y"] - margin,
        "width": top["width"] + 2 * margin,
        "height": bottom["y"] + bottom["height"] - top["y"] + 2 * margin,
    }
    picture = Image.open(io.BytesIO(page.screenshot(clip=clip))).convert("RGB")
    picture.quantize(method=Image.Quantize.FASTOCTREE).save(Path(__file__).with_name(f"{name}.png"), optimize=True)


def connect_and_ask(lab, model):
    lab.ask(QUESTION)
    expect(lab.button("Connect")).to_be_visible()
    turn = lab.turns.last
    save("no-model", turn.locator(".wes-question"), turn.locator(".wes-preview"))

    lab.button("Connect").click()
    lab.sidebar.get_by_label("API key").fill(model.api_key)
    save("connect", lab.sidebar.get_by_role("heading", name="Connect a model"), lab.button("Test and save"))
    lab.button("Test and save").click()
    expect(lab.sidebar.locator(".wes-said")).to_be_visible()

    model.script(ANSWER)
    lab.button("Retry").click()
    expect(turn).to_contain_text("This turn: $")
    turn.get_by_text("Code sent").click()
    save("answer", turn.locator(".wes-question"), turn.locator(".wes-meter"))
    turn.get_by_text("Code sent").click()
    turn.get_by_text("This turn").click()
    expect(turn.locator(".wes-breakdown")).to_be_visible()
    save("meter", turn.locator(".wes-meter"))
    turn.get_by_text("This turn").click()


def ask_for_a_change(lab, model):
    """Accept the first edit, and return the second while it waits."""
    model.script(Reply(tools=SIGNATURE), Reply(tools=CALLERS), "`checkout` takes a currency, and all callers pass one.")
    lab.ask("Add a required `currency` parameter to `checkout`. We sell in euros.")
    accept(lab.sidebar, "Edit shop/orders.py")
    waiting = proposal(lab.sidebar, "Change 3 files")
    lab.turns.last.get_by_text("places to mend").click()
    waiting.scroll_into_view_if_needed()
    return waiting


def edit_and_undo(lab, model):
    waiting = ask_for_a_change(lab, model)
    turn = lab.turns.last
    save("approve", waiting)

    accept(lab.sidebar, "Change 3 files", "Accept all in this turn")
    expect(turn).to_contain_text("all callers pass one")
    expect(lab.button("Undo")).to_be_visible()
    save("undo", turn.locator(".wes-answer").last, turn.locator(".wes-changed"))
    lab.button("Undo").click()
    expect(lab.cells.nth(1)).not_to_contain_text("EUR")


def ask_in_a_cell_and_remember(lab, model):
    model.script(DISCOUNT)
    lab.cells.nth(1).locator(".cm-content").press("Shift+Enter")
    lab.type_cell(3, "%wes why is this not 9500 cents?")
    lab.run_cell(3)
    expect(lab.output(3)).to_contain_text("This turn: $")
    save("magic", lab.cells.nth(1), lab.cells.nth(2))

    lab.ask("/remember Keep money in whole cents, never in floats.")
    expect(lab.sidebar.locator(".wes-said")).to_contain_text("Remembered")
    lab.button("Memory").click()
    rule = lab.sidebar.locator(".wes-list li", has_text="whole cents")
    expect(rule).to_be_visible()
    save("memory", lab.sidebar.get_by_label("Search memory"), rule)


def show_everything(lab, model):
    """The README's picture."""
    lab.button("Chat").click()
    lab.output(3).get_by_text("Code sent").click()
    ask_for_a_change(lab, model)
    save("overview", lab.page.locator("#main"))


def show_a_mark(browser, scratch):
    """A module has changed under a notebook that has run."""
    root = scratch / "rides"
    root.mkdir()
    (root / "days.csv").write_text("temp,rides\n41,1520\n50,2480\n59,0\n68,4010\n77,4870\n")
    (root / "utils.py").write_text("def clean(days):\n    return days\n")
    write_notebook(
        root / "rides.ipynb",
        "import pandas as pd\nimport utils",
        'raw = pd.read_csv("days.csv")',
        "daily = utils.clean(raw)\ndaily.tail(4)",
        'print(f"{daily.rides.mean():,.0f} rides a day")',
    )
    with Server(root, scratch) as server:
        lab = Lab(browser.new_page(viewport={"width": 900, "height": 700}), server).open("rides.ipynb")
        lab.command("application:toggle-left-area")
        lab.command("notebook:run-all-cells")
        expect(lab.output(4)).to_contain_text("rides a day")
        (root / "utils.py").write_text("def clean(days):\n    return days[days.rides > 0]\n")
        bar = lab.cells.nth(3).locator(".wes-mark-bar")
        expect(bar).to_be_visible()
        save("stale", lab.page.locator(".jp-NotebookPanel-toolbar"), lab.cells.nth(3), hover=bar)


def widen_the_sidebar(lab):
    lab.command("application:toggle-left-area")
    lab.page.locator("#jp-main-split-panel > .lm-SplitPanel-handle:visible").last.hover()
    lab.page.mouse.down()
    lab.page.mouse.move(700, 400)
    lab.page.mouse.up()


def isolate(scratch, model):
    """Keep the user's keys, settings and data out of reach."""
    for name in list(os.environ):
        if name not in ("PATH", "LANG"):
            del os.environ[name]
    for name in ("HOME", "WES_HOME", "JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR"):
        os.environ[name] = str(scratch / name.lower())
    os.environ.update(WES_OFFLINE="1", WES_BASE_URL=model.url, PYTHON_KEYRING_BACKEND="keyring.backends.fail.Keyring")


def main():
    with tempfile.TemporaryDirectory() as folder, StandIn() as model, sync_playwright() as playwright:
        scratch = Path(folder)
        browser = playwright.chromium.launch(executable_path=find_chromium(playwright))
        isolate(scratch, model)
        show_a_mark(browser, scratch)
        if sys.argv[1:] == ["stale"]:
            return
        subprocess.run([Path(sys.executable).with_name("wes"), "lessons", scratch / "course"], check=True)
        with Server(scratch / "course/shop", scratch) as server:
            lab = Lab(browser.new_page(viewport={"width": 1280, "height": 860}), server)
            lab.open("sales.ipynb").open_sidebar()
            widen_the_sidebar(lab)
            lab.run_cell(2)
            expect(lab.output(2)).to_contain_text("8680")
            expect(lab.status).to_contain_text("ready")
            connect_and_ask(lab, model)
            edit_and_undo(lab, model)
            ask_in_a_cell_and_remember(lab, model)
            show_everything(lab, model)


if __name__ == "__main__":
    main()
