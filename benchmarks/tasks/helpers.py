"""For the scripts of tasks. They run in a checkout's root with its Python, so only the standard library is at hand."""

import ast
import json
import os
import re
import subprocess
import sys
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

_MAGIC = re.compile(r"^([ \t]*)[%!][a-z].*$", re.MULTILINE)


def text(path: str, at_start: bool = False) -> str:
    return _git("show", f"HEAD:{path}") if at_start else Path(path).read_text("utf-8")


def cells(path: str, at_start: bool = False) -> list[str]:
    """The code cells of a notebook, with `pass` for each magic. A module is one cell."""
    if not path.endswith(".ipynb"):
        return [text(path, at_start)]
    code = [cell for cell in json.loads(text(path, at_start))["cells"] if cell["cell_type"] == "code"]
    return [_MAGIC.sub(r"\1pass", "".join(cell["source"])) for cell in code]


def cells_through(path: str, marker: str) -> list[str]:
    """Up to the first code cell that holds `marker`, and that one."""
    code = cells(path)
    return code[: 1 + next(position for position, cell in enumerate(code) if marker in cell)]


def added_cells(path: str) -> list[str]:
    """The new code cells. All the old ones must be as they were."""
    before, now = cells(path, at_start=True), cells(path)
    lost = Counter(before) - Counter(now)
    assert not lost, f"Cells were changed or deleted: {list(lost)}"
    return [cell for cell in now if cell not in before]


def run_cells(path: str, code: Iterable[str], variables: dict[str, Any] | None = None) -> dict[str, Any]:
    """Runs the code in the notebook's folder, and gives its variables."""
    variables = {"display": print} if variables is None else variables
    root, folder = Path.cwd(), Path(path).resolve().parent
    sys.path.insert(0, str(folder))
    os.chdir(folder)
    try:
        for cell in code:
            exec(cell, variables)
    finally:
        os.chdir(root)
    return variables


def added_charts(path: str, marker: str) -> list[Any]:
    """The axes that the new cells draw, when run after the old ones up to `marker`."""
    added = added_cells(path)
    assert added, "No cell was added."
    variables = run_cells(path, [cell for cell in cells_through(path, marker) if cell not in added])
    pyplot = sys.modules["matplotlib.pyplot"]
    charts = []
    for cell in added:
        pyplot.close("all")
        run_cells(path, [cell], variables)
        charts += [axes for number in pyplot.get_fignums() for axes in pyplot.figure(number).axes]
    return charts


def nodes(path: str, at_start: bool = False) -> list[ast.AST]:
    return [node for cell in cells(path, at_start) for node in ast.walk(ast.parse(cell))]


def count_name(path: str, name: str, at_start: bool = False) -> int:
    """How often the code defines, imports or uses the name. Comments and strings do not count."""
    fields = ("id", "attr", "name")
    return sum(any(getattr(node, field, None) == name for field in fields) for node in nodes(path, at_start))


def assert_renamed(old: str, new: str, namesakes: Mapping[str, int]) -> None:
    """Each file keeps its number of namesakes and has `new` for the rest. No other file loses `old`."""
    for path in {*namesakes, *_changed_code()}:
        before = count_name(path, old, at_start=True)
        kept = namesakes.get(path, before)
        assert count_name(path, old) == kept, f"{path} should have {old} {kept} times."
        assert count_name(path, new) >= before - kept, f"{path} should have {new} {before - kept} times."


def assert_code_changed_only_in(*paths: str) -> None:
    """Of the modules and notebooks that were there at the start. Outputs do not count."""
    others = [path for path in _changed_code() if path not in paths and cells(path) != cells(path, at_start=True)]
    assert not others, f"It changed {others}"


def assert_no_test_lost(*paths: str) -> None:
    for path in paths:
        before, now = (re.findall(r"def test_|\bassert", text(path, at_start)) for at_start in (True, False))
        assert len(now) >= len(before), f"{path} lost tests or assertions."


def substitute(path: str, pattern: str, replacement: str) -> None:
    """A regular expression, which must match. In a notebook it applies to each code cell."""
    if path.endswith(".ipynb"):
        notebook = json.loads(text(path))
        for cell in notebook["cells"]:
            if cell["cell_type"] == "code":
                cell["source"] = re.sub(pattern, replacement, "".join(cell["source"])).splitlines(keepends=True)
        assert any(re.search(pattern, cell) for cell in cells(path)), f"{path} lacks {pattern}"
        _save(path, notebook)
    else:
        assert re.search(pattern, text(path)), f"{path} lacks {pattern}"
        Path(path).write_text(re.sub(pattern, replacement, text(path)), "utf-8")


def append(path: str, more: str) -> None:
    Path(path).write_text(text(path) + more, "utf-8")


def insert_cell(path: str, after: int, source: str) -> None:
    notebook = json.loads(text(path))
    cell: dict[str, Any] = {
        "cell_type": "code",
        "execution_count": None,
        "metadata": {},
        "outputs": [],
        "source": source,
    }
    notebook["cells"].insert(after, {**cell, "id": f"added-{len(notebook['cells'])}"})
    _save(path, notebook)


def _save(path: str, notebook: Any) -> None:
    Path(path).write_text(json.dumps(notebook, indent=1, ensure_ascii=False) + "\n", "utf-8")


def _changed_code() -> list[str]:
    return _git("diff", "--name-only", "--no-renames", "--diff-filter=MD", "HEAD", "*.py", "*.ipynb").splitlines()


def _git(*arguments: str) -> str:
    return subprocess.run(["git", *arguments], check=True, capture_output=True, encoding="utf-8").stdout
