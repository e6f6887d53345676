import keyring
import pytest

from tests.support.keyrings import MemoryKeyring


@pytest.fixture
def home(workspace):
    return workspace.home


@pytest.fixture
def ring(monkeypatch):
    backend = MemoryKeyring()
    monkeypatch.setattr(keyring.core, "_keyring_backend", backend)
    yield backend
    backend.awake.set()
