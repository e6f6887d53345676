"""Which file an import means. Where it can be, the answer is taken from Python itself."""

import subprocess
import sys

import pytest

from jupyter_wes.graph.model import Imported
from jupyter_wes.graph.overlay import open_live_graph
from tests.support.projects import write_files, write_notebook

CLEAN = "def clean(): print(__file__)\n"
USE = "from utils import clean\nclean()"
HEAD = "import os, sys, site\nimport os.path as osp\nfrom pathlib import Path\n"
SETUPS = """
# --- nb/_paths.py
import os.path as osp, sys
def add(path):
    if path not in sys.path:
        sys.path.insert(0, path)
add(osp.join(osp.dirname(__file__), "..", "lib"))
# --- nb/setup_nb.py
import sys
from pathlib import Path
ROOT = Path(__file__).resolve().parents[1]
sys.path.append(str(ROOT / "other"))
# --- nb/folders.py
from pathlib import Path
ROOT = Path(__file__).resolve().parent.parent
LIB = ROOT / "lib"
# --- nb/up.py
import os
os.chdir("../lib")
"""
WAYS = [
    ("sys.path.insert(0, '../lib')", "lib"),
    ("sys.path.append('../lib')", "lib"),
    ("sys.path += ['../lib', '../other']", "lib"),
    ("sys.path.extend(['../other', '../lib'])", "other"),
    ("sys.path[:0] = ['../other', '../lib']", "other"),
    ("sys.path = ['../lib'] + sys.path + ['../other']", "lib"),
    ("sys.path = [*sys.path, '../other']", "other"),
    ("sys.path.append('../lib'); sys.path.insert(1, '../other')", "other"),
    ("sys.path.insert(0, '../lib'); sys.path.insert(0, '../other')", "other"),
    ("sys.path.insert(0, '..'); sys.path.append('../lib')", ""),
    ("sys.path.append('../lib'); sys.path.append('..'); sys.path.remove('../lib')", ""),
    ("p = os.path.abspath(os.path.join('..', 'lib'))\nif p not in sys.path:\n    sys.path.append(p)", "lib"),
    ("sys.path.append(osp.join(osp.dirname(os.getcwd()), 'lib'))", "lib"),
    ("sys.path.append(os.getcwd() + '/../lib/')", "lib"),
    ("root = Path.cwd().parent\nsys.path.insert(0, f'{root}/other')", "other"),
    ("sys.path.insert(0, Path().resolve().parents[0].joinpath('lib').as_posix())", "lib"),
    ("sys.path.insert(0, str(Path(os.pardir) / 'lib'))", "lib"),
    ("for d in ('lib', 'other'):\n    sys.path.insert(0, '../' + d)", "other"),
    ("from sys import path\npath.append('../lib')", "lib"),
    ("site.addsitedir('../lib')", "lib"),
    ("os.chdir('../lib')", "lib"),
    ("root = Path.cwd().parent\nos.chdir(root / 'lib')\nsys.path.insert(0, str(root / 'other'))", "other"),
    ("sys.path.insert(0, 'lib')\nos.chdir('..')", "lib"),
    ("if 'google.colab' in sys.modules:\n    os.chdir('/content/x')\nelse:\n    os.chdir('../other')", "other"),
    ("try:\n    import utils\nexcept ImportError:\n    sys.path.append('../lib')", "lib"),
    ("sys.path.append('../lib')\nimport utils\nsys.path.insert(0, '../other')", "lib"),
    ("[sys.path.insert(0, p) for p in ['../lib', '../other']]", "other"),
    ("'../lib' in sys.path or sys.path.insert(0, '../lib')", "lib"),
    ("sys.path.append('../lib') if '../lib' not in sys.path else None", "lib"),
    ("_ = __import__('sys').path.insert(0, '../lib')", "lib"),
    ("sys.path.insert(0, '../lib'); sys.path.pop(0); sys.path.append('../other')", "other"),
    ("sys.path.append('../lib'); del sys.path[-1]; sys.path.append('../other')", "other"),
    ("sys.path.append(osp.join(*['..', 'lib']))", "lib"),
    ("sys.path.append('{}/lib'.format(osp.dirname(os.getcwd())))", "lib"),
    ("sys.path.append('%s/%s' % (os.pardir, 'lib'))", "lib"),
    ("sys.path.append(os.sep.join([os.getcwd(), '..', 'lib']))", "lib"),
    ("sys.path.append(str(Path.cwd().with_name('lib')))", "lib"),
    ("a, b = '../other', '../lib'\nsys.path.append(b)", "lib"),
    ("def at(name): return '../' + name\nsys.path.append(at(name='lib'))", "lib"),
    ("import contextlib\nwith contextlib.chdir('../lib'):\n    import utils", "lib"),
    ("import contextlib\nwith contextlib.chdir('../lib'): pass\nsys.path.append('../other')", "other"),
    ("import _paths", "lib"),
    ("from setup_nb import ROOT", "other"),
    ("import up", "lib"),
    ("from folders import LIB\nsys.path.insert(0, str(LIB))", "lib"),
    ("import folders as f\nsys.path.insert(0, str(f.LIB.parent / 'other'))", "other"),
]


@pytest.fixture
def project(root):
    write_files(root, SETUPS)
    write_files(root, "".join(f"# --- {folder}utils.py\n{CLEAN}" for folder in ("", "lib/", "other/")))
    (root / "lib/__init__.py").touch()
    return root


def reached(wes, path):
    return [(e.dst_path, e.confidence) for e in wes.edges() if e.kind == "CALLS" and e.src_path == path != e.dst_path]


def test_a_notebook_reaches_the_file_that_its_path_leads_to(project, wes):
    for number, (code, _) in enumerate(WAYS):
        write_notebook(project / f"nb/{number}.ipynb", HEAD + code, USE)
    found = [(code, reached(wes, f"nb/{number}.ipynb")) for number, (code, _) in enumerate(WAYS)]
    assert found == [(code, [(f"{folder}/utils.py".lstrip("/"), "exact")]) for code, folder in WAYS]


@pytest.mark.spawns
def test_python_agrees_with_the_expected_folders(project):
    for code, folder in WAYS:
        command = [sys.executable, "-S", "-E", "-c", f"{HEAD}{code}\n{USE}"]
        printed = subprocess.run(command, cwd=project / "nb", capture_output=True, text=True, check=True).stdout
        assert (project / "nb" / printed.strip()).resolve() == (project / folder / "utils.py").resolve(), code


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("%cd ../lib", ("lib/utils.py", "exact")),
        ("d = '../other'\n%cd -q $d\n!ls", ("other/utils.py", "exact")),
        ("%cd ../lib\n%cd -\n%cd ../other", ("other/utils.py", "exact")),
        ("%pushd ../lib\n%cd ..\n%popd\nsys.path.append('../other')", ("other/utils.py", "exact")),
        ("%pip install -q -e ../lib", ("lib/utils.py", "exact")),
        ("sys.path.insert(0, somewhere())", ("utils.py", "guess")),
        ("sys.path.append('..'); sys.path.insert(0, somewhere())", ("utils.py", "inferred")),
        ("%run _paths.py", ("lib/utils.py", "exact")),
        ("%cd ..\n%run nb/_paths", ("lib/utils.py", "exact")),
        ("sys.path.append('..\\\\lib')\nprint 'two'", ("lib/utils.py", "exact")),
        ("sys.path.append('/home/me/{root}/lib')", ("lib/utils.py", "exact")),
        ("sys.path.append(find_root() + '/other')", ("other/utils.py", "inferred")),
    ],
)
def test_magics_and_paths_that_only_one_machine_knows(project, wes, code, expected):
    write_notebook(project / "nb/a.ipynb", HEAD + code.format(root=project.name), USE)
    assert reached(wes, "nb/a.ipynb") == [expected]


@pytest.mark.parametrize(
    ("name", "folder", "code", "confidence"),
    [
        ("seaborn", "scripts", "", None),
        ("seaborn", ".", "", None),
        ("seaborn", "scripts", "sys.path.append('../scripts')", None),
        ("seaborn", "scripts", "sys.path.insert(0, '../scripts')", "exact"),
        ("seaborn", "nb", "", "exact"),
        ("statistics", "nb", "", None),
        ("statistics", "scripts", "sys.path.insert(0, '../scripts')", "exact"),
        ("json", "scripts", "sys.path.insert(0, '../scripts')", None),
        ("rare_library", "scripts", "", None),
        ("helpers", "scripts", "", "guess"),
        ("helpers", "scripts", "sys.path.append(somewhere())", "inferred"),
        ("helpers", "nb", "sys.path.append('../scripts')", "exact"),
    ],
)
def test_an_installed_module_wins_where_python_would_choose_it(root, wes, name, folder, code, confidence):
    write_files(root, f"# --- {folder}/{name}.py\n{CLEAN}")
    (root / "pyproject.toml").write_text("[project]\ndependencies = ['Rare-Library>=2']\n")
    write_notebook(root / "nb/a.ipynb", HEAD + code, f"import {name}\n{name}.clean()")
    assert [found for _, found in reached(wes, "nb/a.ipynb")] == ([confidence] if confidence else [])


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("pyproject.toml", "[tool.pytest.ini_options]\npythonpath = ['lib']"),
        ("pyproject.toml", "[tool.setuptools]\npackage-dir = {'' = 'lib'}"),
        ("pyproject.toml", "[tool.poetry]\npackages = [{include = 'utils.py', from = 'lib'}]"),
        ("pytest.ini", "[pytest]\npythonpath = lib other"),
        ("setup.cfg", "[options]\npackage_dir =\n    = lib"),
        ("setup.py", "setup(package_dir={'': 'lib'})"),
        ("tests/conftest.py", HEAD + "sys.path.insert(0, str(Path(__file__).parent.parent / 'lib'))"),
    ],
)
def test_a_source_root_counts_while_it_is_declared(project, wes, path, text):
    write_files(project, f"# --- tests/test_a.py\n{USE}\n# --- {path}\n")
    assert reached(wes, "tests/test_a.py") == [("utils.py", "exact")]
    (project / path).write_text(text)
    assert reached(wes, "tests/test_a.py") == [("lib/utils.py", "exact")]
    (project / path).write_text("[[")
    assert reached(wes, "tests/test_a.py") == [("utils.py", "exact")]


def test_an_update_follows_a_change_to_a_setup_module_or_to_its_import(project, wes):
    function = "from utils import clean\ndef f():\n    clean()\n"
    write_files(project, f"# --- nb/s.py\n{function}")
    assert reached(wes, "nb/s.py") == [("utils.py", "exact")]
    write_files(project, f"# --- nb/s.py\nimport _paths\n{function}")
    assert reached(wes, "nb/s.py") == [("lib/utils.py", "exact")]
    (project / "nb/_paths.py").write_text("import sys\nsys.path.append('../other')")
    assert reached(wes, "nb/s.py") == [("other/utils.py", "exact")]


@pytest.mark.parametrize(
    ("cells", "folder"),
    [
        (["%cd ../other", "%run utils.py", "%cd ../lib"], "other"),
        (["%run\n/Repos/me/{root}/lib/utils", "%sql\nselect * from t", "%md It's so"], "lib"),
    ],
)
def test_run_starts_from_the_working_folder_or_takes_a_full_path(project, wes, cells, folder):
    write_notebook(project / "nb/a.ipynb", *(cell.format(root=project.name) for cell in cells), "%%spark\nclean()")
    assert reached(wes, "nb/a.ipynb") == [(f"{folder}/utils.py", "exact")]
    assert not wes.callers("lib/utils.py::clean").gaps


def test_a_folder_on_the_path_is_so_for_its_own_modules(project, wes):
    write_files(project, f"# --- lib/report.py\n{USE}\n")
    assert reached(wes, "lib/report.py") == [("lib/utils.py", "exact")]


@pytest.mark.parametrize(("file", "callers_of"), [("{}/other/utils.py", ["other"]), ("/site-packages/utils.py", [])])
def test_a_live_kernel_decides(project, wes, workspace, file, callers_of):
    write_notebook(project / "nb/a.ipynb", "import _paths", USE)
    wes.index()
    with open_live_graph(workspace, {}, Imported("nb/a.ipynb", {"utils": file.format(workspace.root)})) as graph:
        called = [folder for folder in ("lib", "other") if graph.related("callers", f"{folder}/utils.py::clean")]
    assert called == callers_of
    assert reached(wes, "nb/a.ipynb") == [("lib/utils.py", "exact")]
