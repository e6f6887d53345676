"""One kernel serves most of these tests, since starting one and importing a model's SDK takes seconds.

A test that is about a kernel's start or its imports, or that leaves something behind in it, uses `start_kernel`.
"""

import os
from contextlib import ExitStack
from functools import cache

import pytest

from tests.support.jupyter import start_kernel

# Wes is forgotten whole, so that whatever state it keeps is new. The libraries stay loaded.
_START_AGAIN = """
def start_again(shell, folder, environment):
    import os, sys

    if background := sys.modules.get("jupyter_wes.agent.background"):
        background.BackgroundSettler.settle_due = lambda self: []  # Its thread would ask the next test's model.
    for callbacks in shell.events.callbacks.values():
        callbacks[:] = [each for each in callbacks if not each.__module__.startswith("jupyter_wes")]
    for name, module in sys.modules.copy().items():
        if name.startswith("jupyter_wes") or str(vars(module).get("__file__")).startswith(os.getcwd()):
            del sys.modules[name]
    shell.extension_manager.loaded.discard("jupyter_wes")
    shell.reset()
    sys.last_value = None
    backend = os.environ["MPLBACKEND"]  # ipykernel has set this.
    os.environ.clear()
    os.environ.update(environment, MPLBACKEND=backend)
    os.chdir(folder)
    sys.path_importer_cache.clear()

start_again(get_ipython(), {folder!r}, {environment!r})
"""


@pytest.fixture(scope="session")
def _shared_kernel(tmp_path_factory):
    """Started by its first user, and so without the developer's keys and settings."""
    with ExitStack() as stack:
        yield cache(lambda: stack.enter_context(start_kernel(tmp_path_factory.mktemp("kernel"))))


@pytest.fixture
def restart(_shared_kernel, root, model):
    """Gives the kernel as if it had just been started for this notebook, or for none. Wes is not loaded yet."""

    def restart(notebook=None):
        kernel = _shared_kernel()
        kernel.client.session.metadata = {}
        environment = os.environ | {"JPY_SESSION_NAME": str(root / notebook) if notebook else ""}
        code = _START_AGAIN.format(folder=str(root), environment=environment)
        assert kernel.client.execute_interactive(code, silent=True, timeout=90)["content"]["status"] == "ok"
        return kernel

    return restart


@pytest.fixture
def kernel(restart):
    return restart("a.ipynb")
