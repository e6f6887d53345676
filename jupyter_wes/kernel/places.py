"""Where this kernel's notebook is, which `%cd` does not change, and which of its errors are over."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jupyter_wes.base.errors import WesError

HELPER_VARIABLE = "WES_HELPER_KERNEL"
SERVER_STARTED_VARIABLE = "WES_SERVER_STARTED"
SERVER_ROOT_VARIABLE = "WES_SERVER_ROOT"


@dataclass
class _Start:
    folder: Path | None = None
    notebook: Path | None = None
    server_root: Path | None = None


start = _Start()
mended: set[int] = set()  # The execution counts of errors that are over, since their cell has run well after them.
failed: dict[str, list[int]] = {}  # The counts of the others, by a cell's id or else its source.


def remember_start() -> None:
    if start.folder is None:
        start.folder = Path.cwd()
        # A child process inherits the variable, so it is believed only in that notebook's folder.
        named = Path(os.environ.get("JPY_SESSION_NAME", ""))
        is_ours = named.suffix == ".ipynb" and named.is_absolute() and named.parent.is_dir()
        if is_ours and (_is_kernel() or named.parent.samefile(start.folder)):
            start.notebook = named


def remember_result(result: Any) -> None:
    if result is None or result.info is None:
        return
    cell = getattr(result.info, "cell_id", None) or result.info.raw_cell
    if result.success:
        mended.update(failed.pop(cell, []))
    elif result.execution_count:
        failed.setdefault(cell, []).append(result.execution_count)


def remember_front_end(path: str) -> None:
    """`path` is the server's name for this kernel's notebook, or "" in a helper kernel."""
    remember_start()
    if root := os.environ.get(SERVER_ROOT_VARIABLE):
        start.server_root = Path(root)
    elif start.server_root is None and start.notebook and path:
        parents = start.notebook.parents
        start.server_root = parents[min(path.count("/"), len(parents) - 1)]
    if path and start.server_root:
        start.notebook = from_server(path)


def from_server(path: str) -> Path:
    if start.server_root is None:
        raise WesError("The Wes server extension is off. `wes doctor` says how to turn it on.")
    return start.server_root / path


def _is_kernel() -> bool:
    from IPython.core.getipython import get_ipython

    return hasattr(get_ipython(), "kernel")
