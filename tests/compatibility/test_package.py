import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

import jupyter_wes

CHECKOUT = Path(__file__).parents[2]


@pytest.mark.spawns
def test_the_wheel_holds_all_that_one_install_must_enable(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=CHECKOUT, check=True
    )
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        names = [name.partition(".data/data/")[2] or name for name in wheel.namelist()]
    assert {
        "etc/jupyter/jupyter_server_config.d/jupyter_wes.json",
        "share/jupyter/labextensions/jupyter-wes/package.json",
        "jupyter_wes/widgets/static/chat.js",
        "jupyter_wes/widgets/templates/turn.html",
        "jupyter_wes/syntax/queries/r.scm",
        "jupyter_wes/py.typed",
        "jupyter_wes/lessons/course/5-turn-30.ipynb",
        "jupyter_wes/lessons/course/solutions/5-turn-30.md",
        "jupyter_wes/lessons/course/shop/.wes.toml",
    } <= set(names)
    assert any("static/remoteEntry" in name for name in names)


def test_every_public_name_loads():
    assert [getattr(jupyter_wes, name).__name__ for name in jupyter_wes.__all__] == jupyter_wes.__all__
