import pytest

from jupyter_wes.memory.store import Memories


@pytest.fixture
def memories(workspace):
    return Memories(workspace)
