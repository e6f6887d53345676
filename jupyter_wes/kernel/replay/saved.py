"""A notebook as its file has it, and which file nbconvert, papermill or nbclient is running: they do not say."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any

from jupyter_wes.base.errors import WesError
from jupyter_wes.base.text import clean_text
from jupyter_wes.kernel.replay.answers import METADATA_KEY
from jupyter_wes.kernel.replay.marks import digest
from jupyter_wes.syntax.document import Document, Part, UnreadableError, decode, notebook_document, read_bytes
from jupyter_wes.workspace.root import Workspace, private_folder

_FLAG = re.compile(r"[ \t]+--(?:fresh|yes)(?=\s|$)")
_MAX_NOTEBOOKS = 200
_PARAMETERS = "# Parameters\n"  # How the cell begins that papermill runs, and that the file lacks.


def plain_source(source: str) -> str:
    """The same with and without the options that leave a question as it is."""
    return _FLAG.sub("", clean_text(source)).strip()


@dataclass(frozen=True)
class SavedNotebook:
    file: Path
    document: Document
    cells: list[Any]
    papermill: dict[str, Any]  # What papermill notes in a notebook that it writes.

    @classmethod
    def read(cls, file: Path) -> "SavedNotebook | None":
        with suppress(UnreadableError, ValueError, KeyError, RecursionError):
            notebook = json.loads(decode(read_bytes(file)).text, strict=False)
            papermill = _metadata(notebook).get("papermill")
            papermill = papermill if isinstance(papermill, dict) else {}
            return cls(file, notebook_document(notebook), notebook["cells"], papermill)
        return None

    def answers_in(self, part: Part) -> list[Any]:
        """Those of its outputs, and that which releases up to 0.2.0 put in the cell's own metadata."""
        cell = self.cells[(part.cell or 1) - 1]
        outputs = cell["outputs"] if isinstance(cell.get("outputs"), list) else []
        return [value for holder in (cell, *outputs) if (value := _metadata(holder).get(METADATA_KEY)) is not None]

    def cells_with(self, source: str) -> list[Part]:
        return [part for part in self.document.parts if part.kind == "code" and plain_source(part.text) == source]

    def code_above(self, part: Part) -> str:
        above = reversed(self.document.parts[: (part.cell or 1) - 1])
        return next((plain_source(p.text) for p in above if p.kind == "code" and p.text.strip()), "")

    def runnable(self, *, with_parameters: bool = True) -> tuple[str, ...]:
        """What a runner would send to the kernel."""
        left_out = ["skip-execution"] if with_parameters else ["skip-execution", "injected-parameters"]
        sources = []
        for part, cell in zip(self.document.parts, self.cells, strict=False):
            tags = _metadata(cell).get("tags")
            is_left_out = isinstance(tags, list) and any(tag in left_out for tag in tags)
            if part.kind == "code" and part.text.strip() and not is_left_out:
                sources.append(plain_source(part.text))
        return tuple(sources)

    def begins_with(self, ran: Sequence[str]) -> bool:
        return self.runnable()[: len(ran)] == tuple(ran)

    def begins_like(self, ran: Sequence[str]) -> bool:
        """But for papermill's parameters."""
        own = self.runnable(with_parameters=False)
        rest = tuple(source for source in ran if source not in parameters_among(ran, own))
        return own[: len(rest)] == rest

    @property
    def is_a_result(self) -> bool:
        return self.papermill.get("input_path") != self.papermill.get("output_path")

    @property
    def is_being_written(self) -> bool:
        return self.is_a_result and "start_time" in self.papermill and not self.papermill.get("end_time")


def parameters_among(ran: Sequence[str], own: Sequence[str]) -> list[str]:
    """The cells that papermill has added to a notebook's `own`."""
    return [source for source in ran if source.startswith(_PARAMETERS) and source not in own]


def _metadata(holder: Any) -> dict[str, Any]:
    metadata = holder.get("metadata") if isinstance(holder, dict) else None
    return metadata if isinstance(metadata, dict) else {}


def notebooks_being_run(workspace: Workspace, folder: Path, ran: Sequence[str]) -> list[SavedNotebook]:
    """`ran` ends with the asking cell. Several, if they differ only further down and nothing else tells them apart."""
    import psutil

    with suppress(psutil.Error, OSError):
        for runner in psutil.Process().parents()[:2]:  # On Windows, a launcher stands between.
            # nbconvert keeps a notebook open while it runs it. It may have been told to leave cells out.
            for saved in _read(Path(file.path) for file in runner.open_files()):
                if saved.cells_with(ran[-1]):
                    return [saved]
            named = [s for s in _read(Path(runner.cwd(), word) for word in runner.cmdline()) if s.begins_like(ran)]
            if named:
                return [_next_in_turn(workspace, named, f"{runner.pid} {runner.create_time()}")]
    return _likeliest(folder, ran)


def _read(files: Iterable[Path]) -> Iterator[SavedNotebook]:
    for file in files:
        if file.suffix == ".ipynb" and (saved := SavedNotebook.read(file)) and not saved.is_being_written:
            yield saved


def _next_in_turn(workspace: Workspace, named: list[SavedNotebook], runner: str) -> SavedNotebook:
    """A runner takes its notebooks in order, each with a new kernel. So each kernel notes which one it has had."""
    if len(named) > 1:
        with suppress(OSError, WesError):
            for saved in named:
                note = private_folder(workspace.state / "locks") / f"run-{digest(str(saved.file))}"
                if not note.exists() or note.read_text("utf-8") != runner:
                    note.write_text(runner, "utf-8")
                    return saved
    return named[0]


def _likeliest(folder: Path, ran: Sequence[str]) -> list[SavedNotebook]:
    """A script names no notebook, so it is one in or just under the kernel's folder that has the cells that ran."""

    def unlikeness(saved: SavedNotebook) -> tuple[bool, bool, int]:
        return not saved.begins_with(ran), saved.is_a_result, len(saved.file.parts)

    below = (file for file in folder.glob("*/*.ipynb") if not file.parent.name.startswith("."))
    # Of equals, the shortest name: copies and results are named after their original.
    files = sorted(islice(chain(folder.glob("*.ipynb"), below), _MAX_NOTEBOOKS), key=lambda f: (len(f.name), f))
    fitting = [saved for saved in _read(files) if saved.begins_like(ran)]
    best = min(map(unlikeness, fitting), default=None)
    distinct: dict[tuple[str, ...], SavedNotebook] = {}
    for saved in fitting:
        if unlikeness(saved) == best:
            distinct.setdefault(saved.runnable(), saved)
    return list(distinct.values())
