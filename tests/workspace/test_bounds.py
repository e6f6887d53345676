"""Where a project without a marker begins."""

import shutil
import subprocess
from pathlib import Path

import pytest

from jupyter_wes import Assistant
from jupyter_wes.workspace.root import Workspace
from tests.support.projects import write_notebook

UP = "import sys; sys.path.append('..')\n"
# The notebook's folder, its code, the other files, and the root. The home folder is `user`.
CASES = [
    ("p/notebooks", "import geom", ["p/geom.py"], "p"),
    ("p/notebooks", "import numpy as np, geom as g", ["p/geom.py"], "p"),
    ("p/notebooks", f"{UP}%matplotlib inline\nfrom geom import (\n  area)", ["p/geom.py"], "p"),
    ("p/notebooks", "try:\n    from shapes.geom import *", ["p/shapes/__init__.py", "p/shapes/geom.py"], "p"),
    ("p/notebooks", "from src import geom", ["p/src/geom.py"], "p"),
    ("p/notebooks", "import sys; sys.path.append('../src'); import geom", ["p/src/geom.py"], "p"),
    ("p/notebooks", "%run ../geom.py", ["p/geom.py"], "p"),
    ("p/notebooks", 'source("../R/geom.R")', ["p/R/geom.R"], "p"),
    ("p/notebooks/eda", f"{UP}import geom", ["p/geom.py"], "p"),
    ("user/p/notebooks", "import geom", ["user/p/geom.py", "user/geom.py"], "user/p"),
    ("p/notebooks/eda", "import geom", ["p/geom.py"], "p/notebooks/eda"),
    ("p/notebooks", "import other", ["p/geom.py"], "p/notebooks"),
    ("p/notebooks", "# import geom", ["p/geom.py"], "p/notebooks"),
    ("p/notebooks", "import geom", ["p/geom.py", "p/notebooks/geom.py"], "p/notebooks"),
    ("p/notebooks", "import random", ["p/random.py"], "p/notebooks"),
    ("p/notebooks", "import data", ["p/data/rows.csv"], "p/notebooks"),
    ("code/scratch", "import geom", ["code/geom.py", "code/shop/pyproject.toml"], "code/scratch"),
    ("user/notebooks", f"{UP}import geom", ["user/geom.py"], "user/notebooks"),
    ("user/Downloads/p", f"{UP}import geom", ["user/Downloads/geom.py"], "user/Downloads/p"),
    ("user/p/notebooks", "import geom", ["user/p/geom.py", "user/pyproject.toml"], "user/p"),
    ("user/p", "x = 1", ["user/.wes.toml"], "user"),
]


@pytest.mark.parametrize(("folder", "code", "files", "expected"), CASES)
def test_a_folder_is_part_of_the_one_that_it_imports_from(tmp_path, folder, code, files, expected):
    for file in (tmp_path / name for name in (*files, f"{folder}/b.ipynb")):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("{")
    write_notebook(tmp_path / folder / "a.ipynb", code)
    starts = (tmp_path / folder / name for name in ("b.ipynb", "a.ipynb", ""))
    assert {Workspace.find(start).root for start in starts} == {tmp_path / expected}


@pytest.mark.spawns
@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_a_repository_in_the_home_folder_holds_only_the_folders_that_it_tracks():
    home = Path.home()
    for name in ("tracked/a.ipynb", "tracked/new/a.ipynb", "p/a.ipynb"):
        write_notebook(home / name, "def area(): ...\narea()")
    (home / ".gitignore").write_text("*\n")
    for command in ("init", "add -f .gitignore tracked/a.ipynb"):
        subprocess.run(["git", *command.split()], cwd=home, check=True, capture_output=True)
    assert [Workspace.find(home / name).root for name in ("", "tracked/new", "p")] == [home, home, home / "p"]
    assert [call.path for call in Assistant(home / "p").callers("area")] == ["a.ipynb"]


def test_it_stays_so_without_the_import_and_its_neighbour_stays_apart(tmp_path):
    project = tmp_path / "p"
    for name, code in (("notebooks", "from geom import area\narea()"), ("unrelated", "x = 1")):
        (project / name).mkdir(parents=True)
        write_notebook(project / name / "a.ipynb", code)
    (project / "geom.py").write_text("def area(): ...\n")
    assert [call.path for call in Assistant(project / "notebooks").callers("area")] == ["notebooks/a.ipynb"]
    write_notebook(project / "notebooks/a.ipynb", "x = 1")
    assert Workspace.find(project / "notebooks") == Workspace.find(project)
    assert Workspace.find(project / "unrelated").root == project / "unrelated"
