"""A kernel is held at every awkward moment at once, each in its own project. Then it, or its server, is killed."""

import os
import signal
import threading
from contextlib import ExitStack, suppress

import psutil
import pytest

from jupyter_wes import Assistant
from jupyter_wes.agent.background import BackgroundSettler
from jupyter_wes.agent.commands import run_command
from jupyter_wes.workspace.root import Workspace
from tests.standin import Reply
from tests.support.asking import SETTLEMENT, all_results, ask, notes
from tests.support.jupyter import Server, start_kernel, wait_for
from tests.support.kernels import kernel_of, living, run_quietly
from tests.support.projects import SHOP, write_files
from tests.support.state import (
    DECISION,
    EDIT,
    NEW,
    OLD,
    REWORDED,
    SAID,
    assert_graph_is_fresh,
    decisions,
    edges,
    files,
    reopened,
)

TURNS = ("streaming", "approval", "command", "draft", "written")
SETTLEMENTS = ("settling", "settled")
HOLDING = """
import pathlib, sys, threading, jupyter_wes
from jupyter_wes.conversation import events
from jupyter_wes.agent.host import Host
from jupyter_wes.agent.session import Session
from jupyter_wes.memory.store import Memories
from jupyter_wes.workspace.root import Workspace

def hold(moment):
    (scratch / f"{moment}.reached").touch()
    threading.Event().wait()

def session_in(project, **host):
    found = Session.named(Workspace.find(scratch / project), "it")
    found.host = Host(**host)
    return found

sys.addaudithook(lambda event, names: event == "os.rename" and "/draft/shop/.wes-" in str(names[0]) and hold("draft"))
write = Memories.write
Memories.write = lambda *arguments: (write(*arguments), hold("settled"))
"""


@pytest.fixture
def projects(tmp_path):
    for name in (*TURNS, *SETTLEMENTS, "index"):
        write_files(tmp_path / name, SHOP)
    for number in range(48):  # Enough for workers.
        body = "".join(f"def f{n}():\n    return m{max(number - 1, 0)}.f{n}()  # {'.' * 300}\n" for n in range(30))
        (tmp_path / f"index/m{number}.py").write_text(f"import m{max(number - 1, 0)}\n{body}")
    return {name: Workspace.find(tmp_path / name) for name in (*TURNS, *SETTLEMENTS, "index")}


def hold_everywhere(kernel, model, projects, scratch):
    def reach(moment, code, condition=None):
        run_quietly(kernel, code)
        wait_for(condition or (scratch / f"{moment}.reached").exists, 120)

    def has_streamed(name, requests):
        turns = reopened(projects[name], "it").transcript.turns
        return turns and sum(bool(request.usage.prompt) for request in turns[-1].requests) == requests

    run_quietly(kernel, f"{HOLDING}\nscratch = pathlib.Path({str(scratch)!r})")
    model.script(Reply(tools=[EDIT], thinking="hm"))
    reach(
        "approval",
        "session_in('approval', is_attended=lambda: True).ask('Edit.')",
        lambda: any(turn.awaited for turn in reopened(projects["approval"], "it").transcript.turns),
    )
    model.script(Reply(tools=[("shell", {"command": "sleep 600 & touch ../command.reached; wait"})], thinking="hm"))
    reach("command", "session_in('command', yes=True).ask('Run.')")
    model.script(*[Reply(tools=[EDIT])] * 2)
    reach("draft", "session_in('draft', yes=True).ask('Edit.')")
    listen = "lambda event: isinstance(event, events.Checked) and hold('written')"
    reach("written", f"it = session_in('written', yes=True); it.listeners.append({listen}); it.ask('Edit.')")
    progress = "lambda done, total: done > total * 0.6 and hold('index')"
    reach(
        "index", f"threading.Thread(target=jupyter_wes.Assistant(scratch / 'index', progress={progress}).index).start()"
    )
    model.whenever(SETTLEMENT, notes(DECISION))
    reach("settled", "session_in('settled').settle()")
    model.whenever(SETTLEMENT, Reply(notes(DECISION), hold=threading.Event()))
    reach("settling", "session_in('settling').settle()", lambda: has_streamed("settling", 2))
    model.script(Reply("One half and the other half.", hold=threading.Event()))
    reach("streaming", "session_in('streaming').ask('Talk.')", lambda: has_streamed("streaming", 1))


@pytest.mark.spawns
@pytest.mark.parametrize("victim", ["kernel", "server"])
def test_nothing_is_lost_or_left_behind(victim, projects, model, tmp_path):
    before = {name: files(workspace.root) for name, workspace in projects.items()}
    for name in SETTLEMENTS:
        model.script("Noted.")
        ask(reopened(projects[name], "it"), SAID)
    with ExitStack() as stack:
        if victim == "server":
            server = stack.enter_context(Server(tmp_path, tmp_path))
            kernel, pid = stack.enter_context(kernel_of(server, "a.ipynb")), server.pid
        else:
            kernel = stack.enter_context(start_kernel(tmp_path))
            pid = kernel.manager.provisioner.pid
        hold_everywhere(kernel, model, projects, tmp_path)
        if victim == "server":  # Its watcher waits for the index that the kernel is writing.
            assert server.index_status("index/m0.py")["state"] == "indexing"
        assert all(reopened(projects[name], "it").is_busy_elsewhere for name in TURNS)
        assert len(files(projects["draft"].root)) == len(before["draft"]) + 1
        family = psutil.Process(pid).children(recursive=True)
        assert "sleep" in [process.name() for process in family]
        stack.callback(end, family)
        os.kill(pid, signal.SIGKILL)
        wait_for(lambda: not living([*family, *(p for p in psutil.Process().children() if p.pid == pid)]))

    for name in TURNS:
        workspace, session = projects[name], reopened(projects[name], "it")
        assert not session.is_busy_elsewhere
        spent = Assistant(workspace.root).cost(this_workspace=True)
        assert (spent.incomplete, spent) == (name == "streaming", session.transcript.spending)
        orders = workspace.root / "shop/orders.py"
        edited = {orders: before[name][orders].replace(OLD.encode(), NEW.encode())} if name == "written" else {}
        assert files(workspace.root) == before[name] | edited
        model.script("Going on.")
        assert ask(session, "Go on.").answer == "Going on."
        assert all_results(model) == ["Interrupted before it finished."] * (name != "streaming")
        if name in ("draft", "written"):
            run_command(session, "/undo")
            assert files(workspace.root) == before[name]

    model.whenever(SETTLEMENT, notes(REWORDED))
    for name, kept, requests in (("settling", REWORDED, (3, 1)), ("settled", DECISION, (2, 0))):
        workspace = projects[name]
        assert decisions(workspace) == [DECISION[1]] * (name == "settled")
        (settled,) = BackgroundSettler(workspace, restarted="9999").settle_due()
        spent = Assistant(workspace.root).cost(this_workspace=True)
        assert (decisions(workspace), settled.quotes) == ([kept[1]], (SAID,))
        assert (spent.requests, spent.incomplete) == requests
        run_command(reopened(workspace, "it"), "/unsettle")
        assert decisions(workspace) == []

    assert victim == "server" or edges(projects["index"]) == []
    assert_graph_is_fresh(projects["index"], tmp_path)


def end(processes):
    for process in living(processes):
        with suppress(psutil.NoSuchProcess):
            process.kill()
