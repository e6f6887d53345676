"""What our threads leave behind in the user's process. It is a fresh one, since other tests leave threads."""

import subprocess
import sys

import pytest

PROGRAM = """
import sys
from pathlib import Path
from jupyter_wes.agent.background import BackgroundSettler
from jupyter_wes.agent.session import Session
from jupyter_wes.base.threads import fair_share
from jupyter_wes.workspace.root import Workspace
from tests.support.jupyter import wait_for

sys.setswitchinterval(0.004)
session = Session.named(Workspace.find(Path(sys.argv[1])), "test")
BackgroundSettler(session.workspace).watch(session)
assert session.finish(session.ask("Hello?")).answer == "Yes."
wait_for(lambda: sys.getswitchinterval() == 0.004)
with fair_share():
    assert sys.getswitchinterval() < 0.001
    sys.setswitchinterval(0.02)
assert sys.getswitchinterval() == 0.02
"""


@pytest.mark.spawns
def test_the_switch_interval_is_the_users_between_turns(shop, model, request):
    model.script("Yes.")
    assert subprocess.run([sys.executable, "-c", PROGRAM, shop], cwd=request.config.rootpath).returncode == 0
