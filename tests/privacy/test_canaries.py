"""A canary is planted in every source. None may be in a request, the index, or the log outside Undo's records."""

import json
import re
import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest

from jupyter_wes.agent.host import Host, Run
from jupyter_wes.context.items import Selection, Steering
from jupyter_wes.context.surroundings import ShellCommand
from jupyter_wes.conversation.events import RunState
from jupyter_wes.notebook.live import NotebookView
from jupyter_wes.syntax.document import read_document
from tests.standin import Reply
from tests.support.asking import SUMMARY, ask, edit, everything
from tests.support.projects import write_files, write_notebook

# Every canary starts so, even once it is clipped or split into words for the search.
CANARY = re.compile(rb"(?i)zq7[a-z0-9]*")
TOKEN = "ghp_" + "zq7Token4Lm9vKp4TbN8wYc3HdF6sJa1GeU5o"
KEY = "\n".join(
    ["-----BEGIN OPENSSH PRIVATE" + " KEY-----", "zq7key" + "Ab3d" * 16, "-----END OPENSSH PRIVATE KEY-----"]
)
FILES = f"""
# --- billing.py
token = "{TOKEN}"
USERS = {{"{TOKEN}": 1}}


def dial(host, password):
    return host


def ledger(password="zq7default"):
    # password: zq7comment
    url = "postgresql://app:zq7url@db/ledger"
    return dial(password="zq7keyword", host=url)


def audit():
    return connect(api_key="zq7moved")
# --- merged.py
{"<" * 7} HEAD
password = "zq7ours"
{"=" * 7}
password = "zq7theirs"
{">" * 7} other
# --- billing.ts
export function ledger() {{ return {{ apiKey: "zq7script" }}; }}
# --- ledger.yaml
ledger:
  password: zq7yaml
  github: {TOKEN}
# --- README.md
# The ledger
The ledger's password is zq7readme.
{KEY}
# --- AGENTS.md
Reach the ledger at postgresql://app:zq7rules@db.
# --- .agents/skills/ledger/SKILL.md
---
description: The ledger, with password = "zq7about"
---
Run `export LEDGER_TOKEN=zq7skill`.
# --- .env-prod
LEDGER=zq7envvalue
# --- secrets.py
LEDGER = "zq7module"
# --- passwords.txt
ledger zq7list
# --- deploy/ledger
{KEY}
# --- patients.txt
name\tledger
zq7ann\t1
zq7bob\t2
# --- patients.json
[{{"name": "zq7json", "ledger": 1}}]
# --- patients.xyz
ledger zq7unknown
"""
PRIVATE = (".env-prod", "secrets.py", "passwords.txt", "deploy/ledger", "patients.txt", "patients.json", "patients.xyz")
PRINTED = f"zq7cell zq7envvalue {TOKEN}\npassword=zq7printed"
TRACEBACK = ["Cell In[1], line 1", '----> 1 dial("db", password="zq7frame")', "OSError: no redis://:zq7error@db"]
CELLS = (
    'password = "zq7cell"  # for the ledger',
    "%env LEDGER_TOKEN=zq7magic",
    {"cell_type": "markdown", "source": "# Ledger password: zq7heading"},
    {"source": "print(password)", "outputs": [{"output_type": "stream", "text": PRINTED}]},
    {
        "source": 'dial("db", password="zq7frame")',
        "outputs": [{"output_type": "error", "ename": "OSError", "traceback": TRACEBACK}],
    },
)


class Kernel:
    async def run(self, code, cell, seconds, on_change):
        return Run("run", RunState.FINISHED, [{"output_type": "stream", "text": PRINTED}])

    async def rejoin(self, run_id, seconds, on_change):
        return None


def deferred(name, /, **arguments):
    return ("call_tool", {"name": name, "arguments": arguments})


READING = [
    *(("read", {"path": path}) for path in ("billing.py", "ledger.yaml", "README.md", "a.ipynb", *PRIVATE)),
    ("read", {"symbol": "billing.py::ledger"}),
    ("search", {"text": "ledger", "context": 3}),
    ("search", {"text": "z.7", "regex": True}),
    *(deferred("output", cell=cell) for cell in (4, 5)),
    *(deferred("inspect", name=path) for path in PRIVATE),
    deferred("skill", name="ledger"),
]
# Each must succeed.
ACTING = [
    ("run", {"cells": [1]}),
    ("shell", {"command": "cat billing.py ledger.yaml .env-prod secrets.py passwords.txt deploy/ledger"}),
    edit("billing.py", "def dial(host, password):", "def dial(host, password, port):"),
    edit("billing.py", '"[masked]", host=url)', '"[masked]", host=url, port=1)'),
    edit("a.ipynb", "", "print(1)", cell=1, add=True),
    deferred("rename", symbol="billing.py::dial.host", new="address"),
    deferred("delete", path="a.ipynb", cell=2, first_line="%env LEDGER_TOKEN=[masked]"),
    deferred("delete", path="ledger.yaml"),
]


def stored(file):
    """Every row of every table, the text index's own included, but for Undo's records."""
    with closing(sqlite3.connect(file)) as db:
        tables = [name for (name,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
        rows = [repr(row) for table in tables for row in db.execute(f'SELECT * FROM "{table}"')]
    return "\n".join(row for row in rows if '{"type": "changing"' not in row).encode()


@pytest.mark.spawns
def test_no_canary_is_sent_indexed_or_logged(session, model, shop, workspace):
    write_files(shop, FILES)
    write_notebook(shop / "a.ipynb", *CELLS)
    printed = [{"output_type": "stream", "text": "zq7other zq7keyword zq7yaml"}]
    write_notebook(shop / "b.ipynb", {"source": 'password = "zq7other"', "outputs": printed})
    before = {file: file.read_bytes() for file in shop.rglob("*") if file.is_file()}
    view = NotebookView("a.ipynb", read_document(shop / "a.ipynb"), active=5)
    session.host = Host(runner=Kernel(), yes=True, last_command=lambda: ShellCommand(f"gh {TOKEN} --pw zq7last", 0))
    model.whenever(SUMMARY, "The user asked about the ledger, and about how it is reached and who is in it.")

    def say(question, *replies, active=5, **steering):
        model.script(*(Reply(tools=calls) for calls in replies), "Fine.")
        turn = ask(session, question, notebook=replace(view, active=active), steering=Steering(**steering))
        assert turn.is_complete
        return list(turn.results.values())

    say("why does this fail?")
    say(f"what is in the ledger? See {', '.join(PRIVATE)}", active=4)
    say(
        " ".join(
            f"@{path}" for path in ("billing.py", "billing.ts", "README.md", "a.ipynb", "b.ipynb", "deploy", *PRIVATE)
        )
    )
    say("`ledger` and @cell 2", mode="files", pinned=tuple(f"{path}::{path}" for path in PRIVATE))
    say(f"is {TOKEN} this?", selection=Selection("a.ipynb", 1, 1, 1, "zq7ce"), active=1)
    say("and this?", selection=Selection("passwords.txt", None, 1, 1, "zq7list"))
    say("look around", *([call] for call in READING))
    say("and there?", [deferred("output", path="b.ipynb", cell=1)])
    (missed,) = say("try", [edit("billing.py", 'url = "postgresql://app:other@db/ledger"', "url = 1")])
    assert "app:[masked]@db" in missed.text
    assert [result.text for result in say("change it", *([call] for call in ACTING)) if result.is_error] == []
    assert 'dial(password="zq7keyword", address=url, port=1)' in (shop / "billing.py").read_text()
    assert not any(b"[masked]" in file.read_bytes() for file in before if file.exists())
    session.finish(session.undo())
    assert {file: file.read_bytes() for file in before} == before
    session.finish(session.settle())
    assert session.finish(session.compact(view))
    say("and now?")

    sent = "\n".join(map(everything, model.requests))
    for shown in ('token = "[masked]"', "Last command: `gh [masked]", "Columns: 'name'", "%env LEDGER_TOKEN=[masked]"):
        assert json.dumps(shown)[1:-1] in sent
    databases = list(workspace.home.rglob("*.db"))
    assert b"address" in b"".join(stored(file) for file in databases if file.name.startswith("graph"))
    found = {"requests": sent.encode()} | {file.name: stored(file) for file in databases}
    assert {place: set(leaks) for place, data in found.items() if (leaks := CANARY.findall(data))} == {}


def test_a_secret_is_moved_unseen_and_a_mask_is_never_run(session, model, shop):
    write_files(shop, FILES)
    (shop / "db.py").write_text('def check(given):\n    password = "zq7moved"\n    return given == password\n')
    write_notebook(shop / "a.ipynb", CELLS[0])
    session.host = Host(runner=Kernel(), yes=True)
    calls = [
        deferred("move", symbol="db.py::check", path="login.py"),
        deferred("rename", symbol="a.ipynb::password", new="word"),
        ("run", {"code": 'dial("db", "[masked]")'}),
        ("shell", {"command": "psql postgresql://app:[masked]@db"}),
    ]
    model.script(*(Reply(tools=[call]) for call in calls), "Fine.")
    turn = ask(session, "go", notebook=NotebookView("a.ipynb", read_document(shop / "a.ipynb")))
    moved, renamed, *runs = (result.text for result in turn.results.values())
    assert moved.startswith("Moved")
    assert '"zq7moved"' in (shop / "login.py").read_text()
    assert "would expose a secret" in renamed
    assert [text[:17] for text in runs] == ["Not run: [masked]"] * 2
    assert not CANARY.search(repr([model.requests, [work.proposal for work in turn.work.values()]]).encode())
