"""Whatever a model, a file or an endpoint says stays text in a terminal, an approval and a spreadsheet."""

import csv
import io
import re

import pytest
from click.testing import CliRunner

from jupyter_wes.cli import main
from jupyter_wes.widgets.html import turn_parts
from jupyter_wes.widgets.work_view import WorkView
from tests.standin import Fail, Reply
from tests.support.asking import ask, edit
from tests.support.projects import write_files

ESCAPES = "\x1b]0;title\x07\x9b2J"


def test_no_command_passes_a_terminal_escape_on(shop, model, monkeypatch):
    monkeypatch.chdir(shop)
    write_files(shop, f"# --- a{ESCAPES}.py\ndef total():\n    return '{ESCAPES}'\ndef odd():\n    total()\n")
    (shop / f"b{ESCAPES}.ipynb").write_text("[]")
    calls = [("search", {"text": ESCAPES}), edit(f"c{ESCAPES}.py", "", ESCAPES), ("plan", {"steps": [ESCAPES]})]
    model.script(Reply(ESCAPES, calls), Reply(tools=[("plan", {"done": ESCAPES})]), ESCAPES, Fail(400, message=ESCAPES))
    commands = [
        *(["index"], ["graph", "export"], ["callees", "odd"], ["callers", "total"], ["context", "`odd`"]),
        *(["ask", "--yes", "--conversation", "one", f"`odd` {ESCAPES}"], ["ask", "again"], ["undo"]),
        *(["conversations"], ["conversations", "export", "one"], ["conversations", "export", "one", "--json"]),
        *(["cost", "--by", "turn"], ["cost", "--by", "turn", "--csv"]),
        *(["memory", "add", f"Write {ESCAPES} first."], ["memory", "list"], ["memory", "export"]),
    ]
    shown = {" ".join(command): CliRunner().invoke(main, command, color=True).output for command in commands}
    assert [command for command, text in shown.items() if re.search("[\x1b\x07\x9b]", text)] == []
    assert all("]0;title" in shown[name] for name in ("index", "callers total", "ask again", "cost --by turn --csv"))


def test_a_proposals_title_cannot_disguise_its_file(session, model, workspace):
    model.script(Reply(tools=[edit("notes\u202etxt.sh\n+ harmless", "", "a\u200f\u2028b\U000e0041")]), "No.")
    turn = ask(session, "go")
    (work,) = turn.work.values()
    title = "Create notes‹U+202E›txt.sh‹U+000A›+ harmless"
    assert WorkView(work, "waiting", "").lines == [title, "+ a‹U+200F›‹U+2028›b‹U+E0041›"]
    assert f"<b>{title}</b>" in "".join(turn_parts(turn, workspace, running=False, interactive=True).values())


@pytest.mark.parametrize("start", ["=", "+", "-", "@", "＝", "\t=", 'a",=', "a\r="])
def test_no_cell_of_the_ledger_is_a_formula(shop, wes, model, monkeypatch, start):
    monkeypatch.setenv("WES_MODEL", "=HYPERLINK(1)")
    model.script("Fine.")
    wes.ask(f"{start}SUM(A1)")
    (row,) = csv.DictReader(io.StringIO(wes.ledger("request").to_csv(), newline=""))
    assert ("SUM(A1)" in row["title"], "HYPERLINK" in row["model"]) == (True, True)
    assert [cell for cell in row.values() if re.match(r"[\s\0]*[-=+@＝]", cell)] == []


def test_the_index_holds_no_model_key(shop, wes, workspace):
    secret = "q7w8e9r0t1y2u3i4o5p6a7s8"
    write_files(shop, f"# --- a.py\ndef client():\n    return Anthropic(api_key='sk-ant-api03-{secret}')\n")
    write_files(shop, f"# --- README.md\n# Setting up\nAsk-the-administrator-about-the-gateway for sk-{secret}\n")
    wes.index()
    stored = b"".join(file.read_bytes() for file in workspace.state.glob("graph-*"))
    assert (b"api_key" in stored, b"the-gateway" in stored, secret.encode() in stored) == (True, True, False)
