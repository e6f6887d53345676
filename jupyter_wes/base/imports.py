"""Keeps our lazy imports away from the user's project.

A kernel has the notebook's folder on `sys.path`, so a cloned `anthropic.py` would run when we import
the SDK. Editing `sys.path` would break a cell that runs beside us; the guard is therefore a finder
that acts only for code inside `guarded()` and the threads that it starts.
"""

import contextvars
import os
import site
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any

_active = contextvars.ContextVar("jupyter_wes_import_guard", default=False)


@contextmanager
def guarded() -> Iterator[None]:
    """Inside, no import is served from the current folder. Also usable as `@guarded()`."""
    if _Guard not in sys.meta_path:
        finders: list[object] = list(sys.meta_path)
        sys.meta_path.insert(finders.index(PathFinder) if PathFinder in finders else len(finders), _Guard)
    token = _active.set(True)
    try:
        yield
    finally:
        _active.reset(token)


@contextmanager
def unguarded() -> Iterator[None]:
    """For the user's own code, run from within ours."""
    token = _active.set(False)
    try:
        yield
    finally:
        _active.reset(token)


def spare_data_frames() -> None:
    """sqlite-utils imports pandas and NumPy if it can, for half a second and 45 MB. Any other code still gets them.

    Not for a kernel, whose user may hand sqlite-utils NumPy's numbers.
    """
    if _NoDataFrames not in sys.meta_path:
        sys.meta_path.insert(0, _NoDataFrames)


class _Guard:
    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if isinstance(path, list) or not _active.get():
            return None
        trusted = _trusted_path()
        if path is not None:  # A namespace package, to which any folder of that name on `sys.path` belongs.
            own = {Path(entry, *name.split(".")[:-1]) for entry in trusted}
            trusted = [portion for portion in path if Path(portion) in own]
        spec = PathFinder.find_spec(name, trusted)
        if spec is None:
            local = PathFinder.find_spec(name, path)
            if local is not None and local.origin:
                raise ModuleNotFoundError(f"No module named {name!r} outside the project", name=name)
        return spec

    @staticmethod
    def find_distributions(context: Any) -> tuple[()]:
        """Libraries load the plugins that any `.dist-info` declares. The next finder searches this same context."""
        if _active.get():
            vars(context).setdefault("path", _trusted_path())
        return ()


def _trusted_path() -> list[str]:
    """`sys.path` without the current folder, and with the environment ahead of what a notebook added."""
    environment = (sys.prefix + os.sep, sys.base_prefix + os.sep, site.getusersitepackages())
    inherited = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    entries = [entry for entry in map(str, sys.path) if Path(entry).is_absolute() and not _is_current_folder(entry)]
    trusted = [entry for entry in entries if entry.startswith(environment) or entry in inherited]
    return trusted + [entry for entry in entries if entry not in trusted]


def _is_current_folder(entry: str) -> bool:
    """Also in another case, or through a link such as macOS's /tmp."""
    try:
        return Path(entry).samefile(os.curdir)
    except (OSError, ValueError):
        return False


class _NoDataFrames:
    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> None:
        importer = sys.modules.get("sqlite_utils.db")
        if name in ("numpy", "pandas") and importer is not None and not hasattr(importer, "Database"):
            raise ModuleNotFoundError(f"{name} is not needed here", name=name)


def module_files() -> dict[str, str]:
    """The file of each top-level module that this process has imported. A lazy one would load if it were asked."""
    tops = {name: module for name, module in sys.modules.copy().items() if type(name) is str and "." not in name}
    modules = {name: module for name, module in tops.items() if issubclass(type(module), ModuleType)}
    files = {name: object.__getattribute__(module, "__dict__").get("__file__") for name, module in modules.items()}
    return {
        name: file if "site-packages" in file or name in sys.stdlib_module_names else os.path.realpath(file)
        for name, file in files.items()
        if type(file) is str
    }
