"""Kernels that a real server has started, and what outlives a process."""

from contextlib import contextmanager, suppress

import psutil
from jupyter_client import BlockingKernelClient, find_connection_file

from tests.support.jupyter import Kernel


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
