"""Writes a state folder with this release, for every later one to open: python -m tests.compatibility.record NAME"""

import json
import os
import shutil
import sqlite3
import sys
from base64 import b64encode
from contextlib import closing
from io import BytesIO
from pathlib import Path

from PIL import Image

from jupyter_wes.agent.session import Session
from jupyter_wes.context.items import Selection, Steering
from jupyter_wes.llm.connecting import connect
from jupyter_wes.workspace.root import Workspace
from tests.compatibility.views import KEY, STORED_QUESTION, stored_data, wes
from tests.standin import Reply, StandIn
from tests.support.asking import SETTLEMENT, SUMMARY, ask, ask_and_answer, edit, notes, set_settings
from tests.support.jupyter import start_kernel
from tests.support.projects import SHOP, write_files, write_notebook

SCRATCH = Path("/tmp/wes-release")  # The stored data names this folder, so it is nobody's own.
SETTINGS = """\
# A comment of the user's.
budget = 3000
max_output = 8000
effort = "low"
mode = "ask"
send_outputs = true
send_values = false
turn_limit = inf
day_limit = 12.5
step_limit = 30
token_limit = 500_000
compact_at = 40_000
settle = true
settle_after = 45

[prices."mine"]
input = 1.0
output = 4.0
cache_read = 0.1
"""


def converse(workspace, model):
    """So that the log holds each kind of event."""
    session = Session.named(workspace, "refactoring")
    model.script("Noted.")
    ask(session, "Never use floats for money. 金额用分。")
    session.choose(effort="high")
    signature = edit("shop/orders.py", "def total(prices", "def total(currency, prices")
    calls = [signature, ("shell", {"command": "echo checked"}), edit("shop/routes.py", "def ", "async def ")]
    model.script(Reply("Editing.", calls, thinking="Where is it called?"), "It takes a currency.")
    ask_and_answer(session, "add a currency to `total`", "accepted", "always", ("rejected", "not async"))
    model.script(Reply(tools=[edit("a.ipynb", "one", "two")]), "Changed.")
    ask_and_answer(session, "print two", "accepted")
    session.finish(session.undo())
    steps = [("plan", {"steps": ["read `checkout`", "report"]}), ("plan", {"done": "Read."})]
    model.script(*(Reply(tools=[step]) for step in steps), "Half-way.")
    ask(session, "make a plan")
    model.script(Reply(tools=[("output", {"path": "plot.ipynb", "cell": 1, "images": True})]))
    model.script(*[Reply("This is cut off half-way.", cut="drop")] * 3, "Whole. " * 400)
    ask(session, "again", steering=Steering(budget=40, selection=Selection("shop/orders.py", None, 4, 4, "def total")))
    session.finish(session.retry())
    for number in range(4):
        model.script(f"Answer {number}. " * 600)
        ask(session, f"question {number}")
    model.whenever(SUMMARY, "The function total was given a currency, and a plan is half done.")
    rule = ("conventions", "Never use floats for money.", "Never use floats for money.")
    model.whenever(SETTLEMENT, notes(rule, account="Gave total a currency."))
    assert session.finish(session.compact())
    session.finish(session.settle())


def remember(root):
    for text, *options in (["Always use pandas"], ["Never use pandas", "--pin"], ["我喜欢绿茶", "--layer=about_me"]):
        wes(root, "memory", "add", text, *options)
    wes(root, "memory", "add", "`checkout` must stay synchronous", "--layer=decisions")


def answer_in_a_cell(workspace, model):
    """Under the home, and in a second notebook's output."""
    model.script("It **sums** the prices.")
    with start_kernel(workspace.root, "a.ipynb") as kernel:
        kernel.run("%load_ext jupyter_wes")
        assert "sums" in kernel.text(STORED_QUESTION)
    with closing(sqlite3.connect(workspace.state / "conversations.db")) as db:
        (value,) = db.execute("SELECT value FROM answers").fetchone()
    output = {"output_type": "display_data", "data": {}, "metadata": {"wes": json.loads(value) | {"cell": "c2"}}}
    cell = {"source": STORED_QUESTION, "outputs": [output]}
    write_notebook(workspace.root / "shared.ipynb", "print('one')", cell)


def one_pixel():
    Image.new("RGB", (1, 1)).save(png := BytesIO(), "PNG")
    return b64encode(png.getvalue()).decode()


def record(target):
    for name in [name for name in os.environ if name.startswith(("ANTHROPIC_", "OPENAI_", "DEEPSEEK_", "WES_"))]:
        del os.environ[name]
    home, root = SCRATCH / "home", SCRATCH / "shop"
    os.environ.update(WES_HOME=str(home), WES_OFFLINE="1", PYTHON_KEYRING_BACKEND="keyring.backends.fail.Keyring")
    write_files(root, SHOP.partition("# --- tests/")[0])
    write_notebook(root / "a.ipynb", "print('one')", STORED_QUESTION)
    plot = {"output_type": "display_data", "metadata": {}, "data": {"image/png": one_pixel()}}
    write_notebook(root / "plot.ipynb", {"source": "plot()", "outputs": [plot]})
    set_settings(SETTINGS)
    ask(Session.named(Workspace.find(root), "before a model"), "who calls `total`?")
    with StandIn(api_key=KEY) as model:
        connect(home, provider="anthropic", model="", base_url=model.url, key=KEY)
        remember(root)
        converse(Workspace.find(root), model)
        answer_in_a_cell(Workspace.find(root), model)
    wes(root, "memory", "export", str(SCRATCH / "memory-export.json"))
    (SCRATCH / "seen.json").write_text(json.dumps(stored_data(root), indent=1, ensure_ascii=False) + "\n", "utf-8")
    for file in home.rglob("*.db"):
        with closing(sqlite3.connect(file)) as db:
            db.execute("VACUUM")
    no_data = shutil.ignore_patterns("graph-*", "*.lock", "locks", "__pycache__", "spare-room")
    shutil.copytree(SCRATCH, target, ignore=no_data)


if __name__ == "__main__":
    SCRATCH.mkdir()
    try:
        record(Path(__file__).parent / "releases" / sys.argv[1])
    finally:
        shutil.rmtree(SCRATCH)
