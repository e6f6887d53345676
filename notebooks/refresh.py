"""Runs the lessons offline, with a home of their own, and saves them with their outputs.

python notebooks/refresh.py [NOTEBOOK ...]
"""

import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import nbformat
from nbclient import NotebookClient

from jupyter_wes.notebook.saving import drop_live_views

LESSONS = sorted(Path(__file__).parent.glob("[0-9]-*.ipynb"))
_KERNEL = {"name": "python3", "display_name": "Python 3 (ipykernel)", "language": "python"}


@contextmanager
def offline_kernel(folder: Path) -> Iterator[Callable[[Any], None]]:
    """Gives a function that fills in a notebook's outputs. The notebooks that it runs share one kernel."""
    kept = {k: v for k, v in os.environ.items() if not k.startswith(("ANTHROPIC_", "OPENAI_", "DEEPSEEK_", "WES_"))}
    empty = nbformat.v4.new_notebook()  # type: ignore[no-untyped-call]
    client = NotebookClient(empty, kernel_name="python3", timeout=170, record_timing=False)

    def execute(notebook: Any) -> None:
        client.nb = notebook
        client.reset_execution_trackers()
        for index, cell in enumerate(notebook.cells):
            client.execute_cell(cell, index, execution_count=client.code_cells_executed + 1)

    with tempfile.TemporaryDirectory() as home:
        own = dict.fromkeys(("WES_HOME", "HOME", "USERPROFILE", "XDG_CONFIG_HOME", "IPYTHONDIR"), home)
        own["WES_OFFLINE"] = "1"
        own["PYTHON_KEYRING_BACKEND"] = "keyring.backends.fail.Keyring"
        own["MPLCONFIGDIR"] = str(Path(tempfile.gettempdir(), "wes-lesson-fonts"))
        with client.setup_kernel(cwd=str(folder), env=kept | own):
            yield execute


def refresh(file: Path) -> None:
    notebook = nbformat.read(file, 4)  # type: ignore[no-untyped-call]
    with offline_kernel(file.parent) as execute:
        execute(notebook)
    notebook.metadata = {"kernelspec": _KERNEL, "language_info": {"name": "python"}}
    drop_live_views({"type": "notebook", "content": notebook})
    nbformat.write(notebook, file)  # type: ignore[no-untyped-call]


if __name__ == "__main__":
    for lesson in list(map(Path, sys.argv[1:])) or LESSONS:
        refresh(lesson.resolve())
