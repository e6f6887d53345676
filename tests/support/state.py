"""Filling a state folder, by real use or with drafts of memories, and looking at what is there afterwards."""

import sqlite3
from contextlib import closing
from dataclasses import replace

from jupyter_wes import Assistant
from jupyter_wes.agent.host import Host
from jupyter_wes.agent.session import Session
from jupyter_wes.graph.indexer import Index
from jupyter_wes.graph.queries import open_graph
from jupyter_wes.memory.entries import Draft
from jupyter_wes.memory.store import Memories
from tests.standin import Reply
from tests.support.asking import SETTLEMENT, ask_and_answer, edit, notes

SAID = "We tried pandas and rejected it, because it was too slow."
DECISION = ("decisions", "pandas was rejected because it was too slow.", "tried pandas and rejected it")
REWORDED = ("decisions", SAID, "We tried pandas")
OLD, NEW = "def total(prices):", "def total(prices, currency=None):"
EDIT = edit("shop/orders.py", OLD, NEW)
DATABASES = ("ledger.db", "conversations.db", "memory.db", "permissions.db")
# In parts, so that no file holds anything shaped like a key.
KEY = "-".join(["sk", "ant", "api03", "aB3dE5fG7h" * 5])


def use(workspace, model):
    """The conversation "used" edits with a lasting permission, and is settled."""
    model.script(Reply(tools=[EDIT]), "Done.")
    model.whenever(SETTLEMENT, notes(DECISION))
    session = Session.named(workspace, "used")
    session.host = Host()
    ask_and_answer(session, SAID, "always")
    session.finish(session.settle())
    Assistant(workspace.root).index()
    return session


def reopened(workspace, name):
    session = Session.named(workspace, name)
    session.refresh()
    return session


def database(workspace, name):
    return (workspace.home if name == "ledger.db" else workspace.state) / name


def sql(file, statement, *values):
    with closing(sqlite3.connect(file)) as db, db:
        return db.execute(statement, values).fetchall()


def files(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def decisions(workspace):
    return [memory.text for memory in Memories(workspace).entries("decisions", history=True)]


def edges(workspace):
    with open_graph(workspace) as graph:
        return list(graph.edges())


def assert_graph_is_fresh(workspace, scratch):
    fresh = replace(workspace, home=scratch / "fresh")
    assert Index(workspace).update() == Index(fresh).update()
    assert edges(workspace) == edges(fresh) != []


def texts(entries):
    return sorted(entry.text for entry in entries)


def settled(text, layer="conventions", **fields):
    return Draft(text, layer, "settlement", **fields)


def lesson(text, *symbols):
    return Draft(text, "experience", "agent", symbols=symbols)


def stored_bytes(workspace):
    return b"".join(file.read_bytes() for file in workspace.home.rglob("*") if file.is_file())
