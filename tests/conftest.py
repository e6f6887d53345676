import os
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
from click.testing import CliRunner
from playwright.sync_api import sync_playwright

from jupyter_wes import Assistant
from jupyter_wes.agent import client
from jupyter_wes.agent.session import Session
from jupyter_wes.cli import main
from jupyter_wes.workspace.root import Workspace
from tests.standin import StandIn
from tests.support.asking import SETTLEMENT, notes
from tests.support.chromium import find_chromium
from tests.support.jupyter import Lab, Server
from tests.support.projects import SHOP, write_files

_OUTSIDE = ("ANTHROPIC_", "OPENAI_", "DEEPSEEK_", "WES_", "JPY_", "JUPYTER", "DATA_GYM_")
NOTHING_LISTENS = "http://127.0.0.1:9"


@pytest.fixture(autouse=True)
def isolated(monkeypatch, tmp_path):
    """No test sees the user's keys, keyring, settings or data, and none can reach a hosted model."""
    for name in [name for name in os.environ if name.startswith(_OUTSIDE) and not name.startswith("WES_TEST_")]:
        monkeypatch.delenv(name)
    folders = (
        "WES_HOME",
        "JUPYTER_CONFIG_DIR",
        "JUPYTER_DATA_DIR",
        "IPYTHONDIR",
        "TIKTOKEN_CACHE_DIR",
        "XDG_CONFIG_HOME",
    )
    for name in folders:
        monkeypatch.setenv(name, str(tmp_path / name.lower()))
    (tmp_path / "user").mkdir()
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path / "user"))
    monkeypatch.setenv("PYTHON_KEYRING_BACKEND", "keyring.backends.fail.Keyring")
    monkeypatch.setenv("WES_OFFLINE", "1")
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setenv("WES_BASE_URL", NOTHING_LISTENS)
    monkeypatch.setattr(client, "RETRY_WAITS", (0.01, 0.01))


@pytest.fixture
def root(tmp_path):
    folder = tmp_path / "project"
    folder.mkdir()
    (folder / ".wes.toml").touch()
    return folder


@pytest.fixture
def shop(root):
    write_files(root, SHOP)
    return root


@pytest.fixture
def workspace(root):
    return Workspace.find(root)


@pytest.fixture
def wes(root):
    return Assistant(root)


@pytest.fixture
def session(shop, workspace):
    return Session.named(workspace, "test")


@pytest.fixture
def run(shop, monkeypatch):
    monkeypatch.chdir(shop)
    return lambda *arguments: CliRunner().invoke(main, arguments, catch_exceptions=False)


@pytest.fixture
def model(monkeypatch):
    """The stand-in model, connected. A request that the real API would refuse fails the test."""
    with StandIn(api_key="sk-ant-sentinel-0123456789") as standin:
        monkeypatch.setenv("WES_BASE_URL", standin.url)
        monkeypatch.setenv("ANTHROPIC_API_KEY", standin.api_key)
        for provider in ("ANTHROPIC", "OPENAI", "DEEPSEEK"):  # So that it gets a key variable for any model's name.
            monkeypatch.setenv(f"{provider}_BASE_URL", standin.url)
        standin.whenever(SETTLEMENT, notes())  # A new chat settles the last one, at a moment of its own.
        yield standin
    assert standin.rejections == []


@pytest.fixture
def use_model(model, monkeypatch):
    """Choose a model such as `openai:gpt-5.4` on the stand-in, with its provider's key."""

    def use(name):
        monkeypatch.setenv("WES_MODEL", name)
        monkeypatch.setenv(f"{name.partition(':')[0].upper()}_API_KEY", model.api_key)

    return use


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        executable = find_chromium(playwright)
        assert executable, "No Chromium was found; `make test` provides one."
        browser = playwright.chromium.launch(executable_path=executable, args=["--disable-quic"])
        yield browser
        browser.close()


@pytest.fixture
def start_lab(browser, root, tmp_path, model):
    with ExitStack() as stack:

        def start(**options):
            server = stack.enter_context(Server(root, tmp_path, **options))
            page = stack.enter_context(browser.new_context(viewport={"width": 1400, "height": 900})).new_page()
            return Lab(page, server)

        yield start
