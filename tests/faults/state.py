"""Filling a state folder by real use, and looking at what is there afterwards."""

import sqlite3
from contextlib import closing
from dataclasses import replace

from jupyter_wes import Assistant
from jupyter_wes.agent.hands import Hands
from jupyter_wes.chat import Chat
from jupyter_wes.graph.indexer import Index
from jupyter_wes.graph.queries import open_graph
from jupyter_wes.memory.store import Memories
from tests.chats import SETTLEMENT, ask_and_answer, edit, notes
from tests.standin import Reply

SAID = "We tried pandas and rejected it, because it was too slow."
DECISION = ("decisions", "pandas was rejected because it was too slow.", "tried pandas and rejected it")
REWORDED = ("decisions", SAID, "We tried pandas")
OLD, NEW = "def total(prices):", "def total(prices, currency=None):"
EDIT = edit("shop/orders.py", OLD, NEW)
DATABASES = ("ledger.db", "conversations.db", "memory.db", "permissions.db")


def use(workspace, model):
    """The conversation "used" edits with a lasting permission, and is settled."""
    model.script(Reply(tools=[EDIT]), "Done.")
    model.whenever(SETTLEMENT, notes(DECISION))
    chat = Chat.named(workspace, "used")
    chat.hands = Hands()
    ask_and_answer(chat, SAID, "always")
    chat.finish(chat.settle())
    Assistant(workspace.root).index()
    return chat


def reopened(workspace, name):
    chat = Chat.named(workspace, name)
    chat.refresh()
    return chat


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
