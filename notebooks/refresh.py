"""Runs the lessons offline, with a home of their own, and saves them with their outputs.

python notebooks/refresh.py [NOTEBOOK ...]
"""

import os
import sys
import tempfile
from pathlib import Path
from typing import Any

import nbformat
from nbclient import NotebookClient

from jupyter_wes.lessons.kit.display import WIDGET_VIEW

LESSONS = sorted(Path(__file__).parent.glob("[0-9]-*.ipynb"))
_KERNEL = {"name": "python3", "display_name": "Python 3 (ipykernel)", "language": "python"}


def executed(notebook: Any, folder: Path) -> Any:
    kept = {k: v for k, v in os.environ.items() if not k.startswith(("ANTHROPIC_", "OPENAI_", "DEEPSEEK_", "WES_"))}
    with tempfile.TemporaryDirectory() as home:
        own = {"WES_HOME": home, "WES_OFFLINE": "1", "HOME": home, "USERPROFILE": home, "IPYTHONDIR": home}
        own["MPLCONFIGDIR"] = str(Path(tempfile.gettempdir(), "wes-lesson-fonts"))
        client = NotebookClient(notebook, timeout=170, record_timing=False, store_widget_state=False)
        return client.execute(cwd=str(folder), env=kept | own)


def refresh(file: Path) -> None:
    notebook = executed(nbformat.read(file, 4), file.parent)  # type: ignore[no-untyped-call]
    notebook.metadata = {"kernelspec": _KERNEL, "language_info": {"name": "python"}}
    for output in (output for cell in notebook.cells for output in cell.get("outputs", ())):
        output.get("data", {}).pop(WIDGET_VIEW, None)  # Its picture stays.
    nbformat.write(notebook, file)  # type: ignore[no-untyped-call]


if __name__ == "__main__":
    for lesson in list(map(Path, sys.argv[1:])) or LESSONS:
        refresh(lesson.resolve())
