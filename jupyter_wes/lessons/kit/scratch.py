"""Throwaway state, so that no lesson touches the student's memory or conversations."""

import atexit
import shutil
import tempfile
from importlib.util import find_spec
from pathlib import Path

from jupyter_wes.base.errors import WesError
from jupyter_wes.graph.indexer import Index
from jupyter_wes.llm.tokens import TokenCounter, token_counter
from jupyter_wes.workspace.root import Workspace, wes_home


def scratch_folder() -> Path:
    """It is deleted when the kernel ends."""
    folder = Path(tempfile.mkdtemp(prefix="wes-lesson-")).resolve()
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder


def scratch_workspace(root: Path) -> Workspace:
    """Indexed. Nothing is written into `root`."""
    workspace = Workspace(root.resolve(), scratch_folder())
    Index.of(workspace).update()
    return workspace


def installed_copy(package: str) -> Workspace:
    """The source of an installed package, as a project of its own."""
    spec = find_spec(package)
    if spec is None or not spec.submodule_search_locations:
        raise WesError(f"There is no installed package named {package}.")
    root = scratch_folder() / package
    shutil.copytree(spec.submodule_search_locations[0], root / package, ignore=shutil.ignore_patterns("__pycache__"))
    return scratch_workspace(root)


def counter() -> TokenCounter:
    """Exact where tiktoken's vocabulary is on disk. Otherwise an estimator, which the lesson must say."""
    return token_counter(wes_home())
