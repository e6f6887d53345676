"""The real notebooks, copied out of their repositories."""

import json
import re
import tomllib
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

from benchmarks.columns.repositories import Repository, load_repositories

from .sessions import Cells

_LEFT_OUT = re.compile(r"^\s*(!|%%?(timeit|pip|conda|bash|sh)\b)", re.MULTILINE)


@dataclass(frozen=True)
class Notebook:
    name: str
    folder: Path
    cells: Cells  # A cell's id is its number in the file.
    sessions: int


def load_notebooks(which: str, clones: Path, scratch: Path) -> Iterator[Notebook]:
    """Without the cells that are empty, run another program or time something."""
    credited = {each.name: asdict(each) for each in load_repositories()}
    tables = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))[which]
    for name, table in tables.items():
        sessions = table.pop("sessions")
        Repository(**credited.get(name, {"name": name}) | table | {"notebooks": list(sessions)}).copy(
            clones, scratch / name
        )
        for path, count in sessions.items():
            file = scratch / name / path
            numbered = enumerate(json.loads(file.read_text(encoding="utf-8"))["cells"], 1)
            codes = {str(number): "".join(cell["source"]) for number, cell in numbered if cell["cell_type"] == "code"}
            cells = {cell: code for cell, code in codes.items() if code.strip() and not _LEFT_OUT.search(code)}
            yield Notebook(f"{name}/{path}", file.parent, cells, count)
