import importlib
import os
import sys
from textwrap import dedent

import pytest
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

from jupyter_wes.kernel.journal import modules
from jupyter_wes.kernel.journal.reloading import ReloadError
from jupyter_wes.notebook.code.effects import CellCode, Names, effects_of
from jupyter_wes.notebook.journal import Act

SHAPES = """
    import os
    from kit.sizes import SCALE, grow

    LIMIT = 10
    TABLE = {}
    TABLE["a"] = 11
    NOTHING = object()

    def f(): return LIMIT + 12
    def g(): return 13
    def h(): return grow(SCALE)
    def is_nothing(x=NOTHING): return x is NOTHING
    def make(): return Box()
    def wipe(path): os.remove(path)

    class Base:
        def area(self): return 14

    class Box(Base):
        sides = 15
        def __init__(self): self.width = 16
        def area(self): return super().area() + self.edge()
        def edge(self): return 17
        def name(self): return 18
        def tidy(self): wipe("a")

    if __name__ == "__main__":
        os.system("19")
"""
SIZES = """
    SCALE = 20
    def grow(x): return x + 21
    def shrink(x): return x - 22
"""


class Project:
    def __init__(self, folder, shell):
        self.folder, self.shell, self.names = folder, shell, Names()

    def write(self, name, text):
        (self.folder / name).parent.mkdir(exist_ok=True)
        (self.folder / name).write_text(dedent(text))
        importlib.invalidate_caches()

    def edit(self, old, new):
        """It keeps the date, so that Python would take the old bytecode."""
        (file,) = (each for each in self.folder.rglob("*.py") if old in each.read_text())
        before = file.stat()
        file.write_text(file.read_text().replace(old, new))
        os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))

    def run(self, code):
        result = self.shell.run_cell(code, store_history=True)
        result.raise_error()
        self.read = modules.reached(self.names.follow(CellCode.of(code, str)), self.shell.user_ns)
        return result.result

    def is_stale(self):
        return modules.on_disk(self.read) != self.read


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    shell = InteractiveShell(config=Config(HistoryManager={"enabled": False}))
    monkeypatch.setattr(modules, "get_ipython", lambda: shell)
    monkeypatch.setattr(modules, "_is_users", lambda spec: str(tmp_path) in str(spec))
    for state in ("_loaded", "_seen", "_autoreload_dates"):
        monkeypatch.setattr(modules, state, type(getattr(modules, state))())
    project = Project(tmp_path, shell)
    project.write("shapes.py", SHAPES)
    project.write("kit/sizes.py", SIZES)
    yield project
    for name in ("shapes", "kit", "kit.sizes", "other"):
        sys.modules.pop(name, None)


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        ("import shapes", ""),
        ("import shapes | shapes.f()", "10 12"),
        ("import shapes as s | s.h()", "20 21"),
        ("import shapes | shapes.TABLE", "11"),
        ("from shapes import f", "12"),
        ("from shapes import SCALE", "20"),
        ("from shapes import f as other | other()", "10 12"),
        ("from shapes import * | g()", "13"),
        ("import kit.sizes | kit.sizes.shrink(1)", "22"),
        ("import shapes | def mine(): return shapes.g() | mine()", "13"),
        ("def mine():\n  from shapes import g\n  return g() | mine()", "13"),
        ("import shapes | x = shapes.f() | x + 1", ""),
        ("import shapes | box = shapes.make()", "15 16"),
        ("import shapes | box = shapes.make() | box.area()", "14 15 17"),
        ("import shapes | class Mine(shapes.Box): pass | box = Mine() | box.name()", "15 18"),
        ("from kit import sizes | getattr(sizes, 'gr' + 'ow')(1)", "20 21 22"),
    ],
)
def test_a_cell_is_stale_for_the_edits_that_it_reaches(project, cells, numbers):
    for code in cells.split(" | "):
        project.run(code)
    marking = []
    for number in range(10, 23):
        project.edit(str(number), "99")
        marking += [str(number)] if project.is_stale() else []
        project.edit("99", str(number))
    assert " ".join(marking) == numbers


def test_a_comment_changes_nothing_and_a_syntax_error_everything(project):
    project.run("import shapes; shapes.g()")
    project.edit("def f():", "# Why.\ndef  f( ):")
    assert not project.is_stale() and modules.changed() == []
    project.edit("def  f( ):", "def f(:")
    assert project.is_stale() and modules.changed() == ["shapes"]


def test_a_function_that_is_registered_is_reached_through_its_registry(project):
    project.write(
        "other.py",
        """
        STEPS = []
        def step(f):
            STEPS.append(f)
            return f
        @step
        def one(): return 31
        def run(): return [each() for each in STEPS]
        """,
    )
    project.run("import other; other.run()")
    project.edit("31", "32")
    assert project.is_stale()
    modules.reload_changed()
    assert project.run("other.run()") == [32]


def test_old_bytecode_that_an_import_took_counts_as_changed(project):
    importlib.import_module("shapes")
    del sys.modules["shapes"]
    project.edit("13", "99")
    assert project.run("import shapes; shapes.g()") == 13
    assert project.is_stale()
    modules.reload_changed()
    assert project.run("shapes.g()") == 99 and not project.is_stale()


def test_a_reload_reaches_importers_and_imported_names(project):
    project.run("import shapes\nfrom shapes import h, SCALE as size\nfrom kit.sizes import *")
    project.run("SCALE = 20")
    project.edit("20", "30")
    project.edit("21", "41")
    held = set(project.shell.user_ns)
    assert project.shell.ev(modules.RELOAD_CODE) is None
    assert set(project.shell.user_ns) == held
    assert project.run("h(), shapes.h(), grow(0), size, SCALE") == (71, 71, 41, 30, 20)
    assert modules.changed() == []


def test_a_reload_keeps_what_did_not_change(project):
    project.run("import shapes; box = shapes.Box(); shapes.LIMIT = 0")
    project.edit("17", "27")
    project.edit("def name(", "def word(")
    project.edit("def g(", "def k(")
    assert modules.reload_changed() == ["shapes"]
    assert project.run("isinstance(box, shapes.Box), box.area(), box.word()") == (True, 41, 18)
    assert project.run("hasattr(box, 'name'), hasattr(shapes, 'g')") == (False, False)
    assert project.run("shapes.LIMIT, shapes.is_nothing(), shapes.is_nothing(shapes.NOTHING)") == (0, True, True)


def test_a_reload_reads_again_what_a_module_took_from_a_file(project):
    project.write("n.txt", "one")
    project.write(
        "other.py", f"import pathlib\nTEXT = pathlib.Path({str(project.folder)!r}, 'n.txt').read_text()\nN = 31"
    )
    project.run("from other import TEXT")
    project.write("n.txt", "two")
    project.edit("31", "32")
    modules.reload_changed()
    assert project.run("TEXT") == "two"


def test_a_class_that_is_registered_is_made_anew_and_so_are_its_instances(project):
    project.write(
        "other.py",
        """
        KINDS = []
        class Base:
            def __init_subclass__(cls): KINDS.append(cls)
            def n(self): return 1
        class One(Base):
            def n(self): return super().n() + 31
        """,
    )
    project.run("import other; one = other.One()")
    project.edit("31", "32")
    assert project.is_stale()
    modules.reload_changed()
    assert project.run("other.KINDS == [other.One], other.KINDS[0]().n()") == (True, 33)


def test_a_class_is_made_anew_when_a_constant_in_it_changes(project):
    project.write("other.py", "import dataclasses, shapes\n@dataclasses.dataclass\nclass A:\n  n: int = shapes.LIMIT")
    project.run("from other import A")
    project.edit("10", "30")
    assert modules.reload_changed() == ["shapes", "other"]
    assert project.run("A().n") == 30


@pytest.mark.parametrize(("broken", "reason"), [("if (:", "SyntaxError"), ("if 1 / 0:", "ZeroDivisionError")])
def test_a_reload_that_fails_names_the_file_and_leaves_all_as_it_was(project, broken, reason):
    project.run("import shapes, kit.sizes; box = shapes.Box()")
    project.edit("21", "31")
    project.edit("17", "27")
    project.edit('if __name__ == "__main__":', broken)
    with pytest.raises(ReloadError, match=rf"shapes\.py, line 28: {reason}"):
        modules.reload_changed()
    assert project.run("box.edge(), kit.sizes.grow(0), shapes.h()") == (17, 21, 41)
    assert modules.changed() == ["kit.sizes", "shapes"]


def test_a_deleted_module_holds_up_no_reload(project):
    project.run("import shapes; shapes.g()")
    (project.folder / "shapes.py").unlink()
    assert project.is_stale()
    modules.reload_changed()
    assert "shapes" not in sys.modules and modules.changed() == []


def test_beside_autoreload(project):
    project.shell.run_cell("%load_ext autoreload\n%autoreload 2")
    project.run("import shapes; box = shapes.Box()")
    file = project.folder / "shapes.py"
    for number, reloads in ((27, False), (37, True), (47, False)):
        project.edit(str(number - 10), str(number))
        os.utime(file, (file.stat().st_mtime + 5,) * 2)
        assert modules.changed() == ["shapes"]
        if reloads:
            modules.reload_changed()
        assert project.run("box.edge()") == number
        assert not project.is_stale() and modules.changed() == []


def test_an_act_that_an_edit_adds_to_a_module_is_seen(project):
    def acts():
        return effects_of(["import shapes", "shapes.h()"], str, modules.acts_of)[-1].acts

    assert not acts()
    project.edit("x + 21", "x.to_sql('t')")
    assert acts() == {Act.WRITES}


@pytest.mark.parametrize(
    ("cells", "acts"),
    [
        ("import shapes", set()),
        ("import shapes | shapes.f()", set()),
        ("from shapes import wipe", set()),
        ("from shapes import wipe as w | w('a')", {Act.WRITES}),
        ("from shapes import * | def mine(): wipe('a') | mine()", {Act.WRITES}),
        ("import shapes | box = shapes.make() | box.area()", set()),
        ("import shapes | box = shapes.make() | box.tidy()", {Act.WRITES}),
        ("import other", {Act.SENDS}),
        ("import other | other.size()", set()),
        ("import other | other.clear()", {Act.WRITES}),
    ],
)
def test_acts_through_modules_that_are_not_imported_yet(project, cells, acts):
    text = "import shapes, requests\nA = requests.get(1)\ndef size(): return len(A)\ndef clear(): shapes.wipe(1)"
    project.write("other.py", text)
    assert effects_of(cells.split(" | "), str, modules.acts_of)[-1].acts == acts
    assert "shapes" not in sys.modules


@pytest.mark.parametrize(
    ("top", "acts"),
    [
        ("open(LOG, 'a').close()", True),
        ("def note(): open(LOG, 'a').close()\nnote()", True),
        ("from noting import note\nnote(LOG)", True),
        ("def note(): open(LOG, 'a').close()\nif __name__ == '__main__': note()", False),
        ("from noting import note\ndef later(): note(LOG)", False),
    ],
)
def test_a_reload_tells_of_an_importer_whose_top_level_acts(project, top, acts):
    project.write("noting.py", "def note(file): open(file, 'a').close()")
    project.write("other.py", f"import shapes\nLOG = {str(project.folder / 'log')!r}\n{top}")
    project.run("import other")
    assert modules.acting_reload() == ""
    project.edit("return 13", "return 99")
    assert modules.acting_reload() == ("`other`, whose top level writes to a file or a database" if acts else "")


def test_a_cell_that_runs_again_after_a_reload_reaches_the_new_definitions(project):
    project.run("import shapes")
    project.run("shapes.g()")
    project.edit("return 13", "return f()")
    modules.reload_changed()
    assert project.run("shapes.g()") == 22
    assert not project.is_stale()
    project.edit("LIMIT = 10", "LIMIT = 99")
    assert project.is_stale()
