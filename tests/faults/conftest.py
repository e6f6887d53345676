import sys

import pytest
from click.testing import CliRunner

from jupyter_wes.cli import main

collect_ignore_glob = [] if sys.platform == "linux" else ["test_*.py"]


@pytest.fixture
def run(shop, monkeypatch):
    monkeypatch.chdir(shop)
    return lambda *arguments: CliRunner().invoke(main, arguments, catch_exceptions=False)
