import keyring
import pytest

from jupyter_wes.chat import Chat
from tests.keyrings import MemoryKeyring


@pytest.fixture
def home(workspace):
    return workspace.home


@pytest.fixture
def chat(shop, workspace):
    return Chat.named(workspace, "test")


@pytest.fixture
def ring(monkeypatch):
    backend = MemoryKeyring()
    monkeypatch.setattr(keyring.core, "_keyring_backend", backend)
    yield backend
    backend.awake.set()
