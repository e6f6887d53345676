"""Many processes on one workspace, all from a state folder that does not exist yet."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from jupyter_wes import Assistant
from jupyter_wes.conversation.store import ConversationStore
from jupyter_wes.memory.store import Memories
from jupyter_wes.workspace.platforms import NETWORK_VARIABLE
from tests.standin import Reply
from tests.support.asking import SETTLEMENT, billed, edit, notes
from tests.support.jupyter import Server, wait_for
from tests.support.kernels import kernel_of, run_quietly
from tests.support.projects import write_notebook
from tests.support.state import DECISION, SAID, assert_graph_is_fresh, decisions, reopened, sql

KERNELS = range(8)
WORK = """
import jupyter_wes
wes = jupyter_wes.Assistant()
wes.ask("{said} Kernel {n} edits.", conversation="k{n}", yes=True)
%wes /remember Module{n} belongs to team{n}.
assert "post_order" in [caller.name for caller in wes.callers("checkout")]
%wes Kernel {n} asks.
session = Session.named(Workspace.find(wes.root), "k{n}")
assert session.finish(session.settle()).up_to == 1
"""
IMPORTS = """
%load_ext jupyter_wes
import anthropic.resources.messages
from jupyter_wes.agent.session import Session
from jupyter_wes.workspace.root import Workspace
"""


@pytest.mark.spawns
def test_eight_kernels_and_two_servers(shop, workspace, model, tmp_path):
    slots = shop / "shop/slots.py"
    slots.write_text("".join(f"def slot{n}():\n    return 'empty {n}'\n\n\n\n\n" for n in KERNELS))
    model.whenever(SETTLEMENT, notes(DECISION))
    for n in KERNELS:
        write_notebook(shop / f"{n}.ipynb", "")
        model.whenever(f"Kernel {n} edits.", Reply(tools=[edit("shop/slots.py", f"'empty {n}'", f"slot{n // 2}()")]))
    model.whenever("", "Done.")
    with ExitStack() as stack, ThreadPoolExecutor(len(KERNELS)) as each:
        servers = [stack.enter_context(Server(shop, tmp_path)) for _ in range(2)]
        kernels = [stack.enter_context(kernel_of(servers[n % 2], f"{n}.ipynb")) for n in KERNELS]
        for kernel in kernels:
            kernel.client.execute(IMPORTS)
        for kernel in kernels:
            kernel.client.execute_interactive("pass", timeout=240)
        assert not list(workspace.home.rglob("*.db"))
        working = [each.submit(run_quietly, kernels[n], WORK.format(n=n, said=SAID)) for n in KERNELS]
        assert [server.index_status()["state"] for server in servers] == ["indexing"] * 2
        for work in working:
            work.result()
        summary = Assistant(shop).index()
        wait_for(lambda: [server.index_status().get("edges") for server in servers] == [summary.edges] * 2)

    for n in KERNELS:  # Each edit is there, or its model was told that another came first.
        (result,) = reopened(workspace, f"k{n}").transcript.turns[0].results.values()
        assert result.text.startswith("Conflict: " if f"'empty {n}'" in slots.read_text() else "Done. ")
    spent = Assistant(shop).cost()
    assert (spent.requests, spent.incomplete, spent.usage) == (len(model.requests), 0, billed(model))
    sessions = [reopened(workspace, conversation.id) for conversation in ConversationStore(workspace).listed()]
    assert [turn.end.outcome for session in sessions for turn in session.transcript.turns] == ["answered"] * 16
    assert sum(session.transcript.spending.cost for session in sessions) == pytest.approx(spent.cost)
    assert (len(Memories(workspace).entries("conventions")), decisions(workspace)) == (8, [DECISION[1]])
    assert "database is locked" not in (tmp_path / "server.log").read_text()
    assert_graph_is_fresh(workspace, tmp_path)


RACE = """
import multiprocessing, pathlib, sys
from jupyter_wes.conversation.store import ConversationStore
from jupyter_wes.conversation.ledger import Ledger
from jupyter_wes.graph.indexer import Index
from jupyter_wes.graph import update
from jupyter_wes.memory.entries import Draft
from jupyter_wes.memory.store import Memories
from jupyter_wes.workspace.root import Workspace

def race(number):
    for home in sys.argv[1:]:
        workspace = Workspace(pathlib.Path.cwd(), pathlib.Path(home))
        for step in (
            lambda: Ledger(workspace).begin("c", 1, "m", "answer", 1.0),
            lambda: ConversationStore(workspace).named("shared"),
            lambda: Memories(workspace).add(Draft("A shared rule.")),
            lambda: Index(workspace).update(),
        ):
            together.wait(120)
            step()

forking = multiprocessing.get_context("fork")
together = forking.Barrier(8)
racers = [forking.Process(target=race, args=[number]) for number in range(8)]
[racer.start() for racer in racers]
[racer.join() for racer in racers]
sys.exit(any(racer.exitcode for racer in racers))
"""


@pytest.mark.spawns
def test_migrations_and_the_move_to_a_network_race_safely(shop, tmp_path, monkeypatch):
    homes = [tmp_path / f"home{number}" for number in range(4)]
    for is_on_network, some in (("0", homes[:2]), ("1", homes)):
        monkeypatch.setenv(NETWORK_VARIABLE, is_on_network)
        subprocess.run([sys.executable, "-c", RACE, *some], cwd=shop, check=True)
    for home in homes:
        tables = {"ledger": "requests", "conversations": "conversations", "memory": "entries"}
        counts = [sql(next(home.rglob(f"{name}.db")), f"SELECT count(*) FROM {tables[name]}") for name in tables]
        assert counts == [[(16 if home in homes[:2] else 8,)], [(1,)], [(1,)]]
        assert [sql(file, "PRAGMA journal_mode") for file in home.rglob("*.db")] == [[("delete",)]] * 4
