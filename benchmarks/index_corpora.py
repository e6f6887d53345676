"""The projects that index_speed.py indexes, and the edits that it makes to them."""

import ast
import random
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

DJANGO = "django==5.2.7"
# Each with the folder of its sources; about 100,000 lines together.
TYPESCRIPT = {
    "rxjs@7.8.2": "src",
    "mobx@7.1.8": "src",
    "ajv@8.20.0": "lib",
    "@lumino/widgets@2.11.0": "src",
    "@lumino/datagrid@2.6.0": "src",
    "@jupyterlab/notebook@4.4.0": "src",
    "@jupyterlab/ui-components@4.4.0": "src",
}

Splice = tuple[int, int, int, str]  # A line, the columns to replace in it, and their new text.
Edit = Callable[[ast.Module, random.Random], Splice]


def download_django(root: Path) -> Path:
    with tempfile.TemporaryDirectory() as site:
        pip = [sys.executable, "-m", "pip", "install", "--no-deps", "--no-compile", "--target", site, DJANGO]
        subprocess.run(pip, check=True, stdout=subprocess.DEVNULL)
        shutil.copytree(Path(site, "django"), root / "django")
    return root


def download_typescript(root: Path) -> Path:
    for pin, folder in TYPESCRIPT.items():
        with tempfile.TemporaryDirectory() as site:
            packed = subprocess.check_output(["npm", "pack", "--silent", pin], cwd=site, text=True).strip()
            with tarfile.open(Path(site, packed)) as archive:
                archive.extractall(site, filter="data")
            shutil.copytree(Path(site, "package", folder), root / packed.removesuffix(".tgz") / folder)
    return root


def copy_project(source: Path, root: Path) -> Path:
    shutil.copytree(source, root, ignore=shutil.ignore_patterns(".codegraph", "__pycache__"))
    (root / ".wes.toml").touch()
    return root


def multiply_django(source: Path, root: Path, copies: int) -> Path:
    """Each copy is a package of its own that imports only itself."""
    for number in range(copies):
        package = shutil.copytree(source / "django", root / f"django{number}")
        for file in package.rglob("*.py"):
            file.write_bytes(re.sub(rb"\bdjango\b", package.name.encode(), file.read_bytes()))
    (root / ".wes.toml").touch()
    return root


def count_lines(root: Path, *suffixes: str) -> int:
    return sum(file.read_bytes().count(b"\n") for suffix in suffixes for file in root.rglob(f"*{suffix}"))


def function_names(root: Path) -> list[str]:
    """Every top-level function and method, as `path::Class.method`."""
    names: set[str] = set()
    for file in root.rglob("*.py"):
        path, module = file.relative_to(root).as_posix(), ast.parse(file.read_bytes())
        names.update(f"{path}::{function.name}" for function in _functions(module))
        names.update(f"{path}::{cls.name}.{method.name}" for cls in _classes(module) for method in _functions(cls))
    return sorted(names)


def make_edits(root: Path, count: int, seed: int) -> Iterator[tuple[str, bool]]:
    """Edit one file for each step. Yields its path, and whether an interface changed, as every third does."""
    rng = random.Random(seed)
    files = sorted(root.rglob("*.py"))
    sizes = [file.stat().st_size for file in files]
    interface_edits = (_rename, _add_parameter, _add_method, _change_base)
    for step in range(count):
        interface = step % 3 == 2
        edit = interface_edits[step // 3 % len(interface_edits)] if interface else _insert_call
        while not _apply(edit, file := rng.choices(files, sizes)[0], rng):
            pass
        yield file.relative_to(root).as_posix(), interface


def _apply(edit: Edit, file: Path, rng: random.Random) -> bool:
    source = file.read_bytes()
    # The file may have nothing to choose from, or a layout that the edit breaks.
    with suppress(IndexError, SyntaxError):
        line, start, end, text = edit(ast.parse(source), rng)
        lines = source.splitlines(keepends=True)
        lines[line - 1] = lines[line - 1][:start] + text.encode() + lines[line - 1][end:]
        ast.parse(edited := b"".join(lines))
        file.write_bytes(edited)
        return edited != source
    return False


def _functions(scope: ast.Module | ast.ClassDef) -> list[ast.FunctionDef]:
    return [node for node in scope.body if isinstance(node, ast.FunctionDef)]


def _classes(module: ast.Module) -> list[ast.ClassDef]:
    return [node for node in module.body if isinstance(node, ast.ClassDef)]


def _any_function(module: ast.Module, rng: random.Random) -> tuple[ast.Module | ast.ClassDef, ast.FunctionDef]:
    scopes: list[ast.Module | ast.ClassDef] = [module, *_classes(module)]
    return rng.choice([(scope, function) for scope in scopes for function in _functions(scope)])


def _before(statement: ast.stmt, *lines: str) -> Splice:
    first = min(node.lineno for node in (statement, *getattr(statement, "decorator_list", ())))
    return first, 0, 0, "".join(f"{' ' * statement.col_offset}{line}\n" for line in lines)


def _insert_call(module: ast.Module, rng: random.Random) -> Splice:
    scope, function = _any_function(module, rng)
    receiver = "" if scope is module else f"{function.args.args[0].arg}."
    return _before(function.body[-1], f"{receiver}{rng.choice(_functions(scope)).name}()")


def _rename(module: ast.Module, rng: random.Random) -> Splice:
    _, function = _any_function(module, rng)
    start = function.col_offset + len("def ")
    return function.lineno, start, start, "renamed_"


def _add_parameter(module: ast.Module, rng: random.Random) -> Splice:
    arguments = _any_function(module, rng)[1].args
    last = (arguments.defaults or arguments.args)[-1]
    end = last.end_col_offset or 0
    return last.end_lineno or last.lineno, end, end, f", added_{rng.randrange(1000)}=None"


def _add_method(module: ast.Module, rng: random.Random) -> Splice:
    """Under a name that a neighbouring class has: no call could be affected by an unheard-of one."""
    cls = rng.choice(_classes(module))
    names = {method.name for other in _classes(module) for method in _functions(other)}
    name = rng.choice(sorted(names - {method.name for method in _functions(cls)}))
    return _before(rng.choice(_functions(cls)), f"def {name}(self):", "    return self")


def _change_base(module: ast.Module, rng: random.Random) -> Splice:
    cls = rng.choice([cls for cls in _classes(module) if cls.bases])
    earlier = [other.name for other in _classes(module) if other.lineno < cls.lineno]
    base = cls.bases[0]
    return base.lineno, base.col_offset, base.end_col_offset or 0, rng.choice(earlier or ["object"])
