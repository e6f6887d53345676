"""These tests share servers: each xdist worker starts one for each set of options, all on one folder.

A test finds that folder empty, and has its own WES_HOME, environment, settings, kernels and browser context.
"""

import shutil
from contextlib import ExitStack

import pytest

from tests.support.jupyter import VIEWPORT, Lab, Server, SharedServer


@pytest.fixture(scope="session")
def served_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served") / "project"
    folder.mkdir()
    return folder


@pytest.fixture(scope="session")
def shared_server(served_folder, tmp_path_factory):
    servers = {}
    with ExitStack() as stack:

        def server_with(**options):
            key = frozenset(options.items())
            if key not in servers:
                scratch = tmp_path_factory.mktemp("server")
                servers[key] = stack.enter_context(SharedServer(served_folder, scratch, **options))
            return servers[key]

        yield server_with


@pytest.fixture
def root(served_folder):
    # The folder itself stays, since it is the servers' working folder.
    for entry in served_folder.iterdir():
        if entry.is_dir() and not entry.is_symlink():
            shutil.rmtree(entry)
        else:
            entry.unlink()
    (served_folder / ".wes.toml").touch()
    return served_folder


@pytest.fixture
def start_lab(browser, shared_server, root, tmp_path, model):
    """A test asks for its `own_server` if it depends on when the server started, or leaves state in it."""
    with ExitStack() as stack:

        def start(own_server=False, **options):
            server = stack.enter_context(
                Server(root, tmp_path, **options) if own_server else shared_server(**options).for_one_test()
            )
            return Lab(stack.enter_context(browser.new_context(viewport=VIEWPORT)).new_page(), server)

        yield start
