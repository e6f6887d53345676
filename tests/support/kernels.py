"""Working in real kernels: a notebook that is asked about, a server's kernel, and what outlives a process."""

import json
from contextlib import contextmanager, suppress

import psutil
from jupyter_client import BlockingKernelClient, find_connection_file

from tests.support.asking import texts
from tests.support.jupyter import Kernel

_ASK = """
def _ask(question, notebook):
    import json, pathlib
    from jupyter_wes.kernel import notebooks, places, sessions
    session = sessions.session_at(places.start.notebook)
    turn = session.finish(session.ask(question, notebooks.from_front_end(session.notebook, json.loads(notebook))))
    from jupyter_wes.widgets import text
    print(json.dumps([text.notices(turn), turn.end.outcome, turn.end.message]))
"""


class LiveNotebook:
    """`notices` are those of the last question."""

    def __init__(self, kernel, model):
        self.kernel, self.model, self.cells, self.notices = kernel, model, [], []
        assert kernel.run("%load_ext jupyter_wes") == kernel.run(_ASK) == []

    def add(self, *sources, run=True):
        for source in sources:
            self.cells.append({"id": f"c{len(self.cells)}", "cell_type": "code", "source": source, "outputs": []})
            if run:
                self.run(len(self.cells))

    def edit(self, number, source):
        self.cells[number - 1]["source"] = source

    def run(self, number):
        cell, session = self.cells[number - 1], self.kernel.client.session
        plain = session.msg
        session.msg = lambda *arguments, **options: plain(*arguments, **{**options, "metadata": {"cellId": cell["id"]}})
        try:
            cell["outputs"] = self.kernel.run(cell["source"])
        finally:
            del session.msg

    def ask(self, question, *replies, active=None):
        """What the model was sent with the question."""
        self.model.script(*replies, "Fine.")
        before = len(self.model.requests)
        notebook = json.dumps({"cells": self.cells, "active": active or len(self.cells)})
        outputs = self.kernel.run(f"_ask({question!r}, {notebook!r})")  # Autoreload may write to stderr.
        self.notices, *end = json.loads("".join(o["text"] for o in outputs if o.get("name") == "stdout"))
        assert end == ["answered", ""]
        return "".join(texts({"messages": self.model.requests[before]["messages"][-1:]}))


@contextmanager
def kernel_of(server, notebook):
    status, session = server.request("api/sessions", "POST", {"path": notebook, "name": notebook, "type": "notebook"})
    assert status == 201
    client = BlockingKernelClient(connection_file=find_connection_file(f"kernel-{session['kernel']['id']}.json"))
    client.load_connection_file()
    client.start_channels(hb=False)
    try:
        client.wait_for_ready(120)  # Until then, another server may pick the same ports.
        yield Kernel(None, client)
    finally:
        client.stop_channels()


def run_quietly(kernel, code):
    assert [output for output in kernel.run(code) if "ename" in output or output.get("name") == "stderr"] == []


def living(processes):
    found = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                found.append(process)
    return found
