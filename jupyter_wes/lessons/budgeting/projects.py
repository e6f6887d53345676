"""Opens any folder for the lesson, or says why it cannot be measured. Nothing is written there."""

import os
import shutil
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from posixpath import splitext

from jupyter_wes.base.errors import WesError
from jupyter_wes.graph.indexer import Index
from jupyter_wes.graph.model import IndexSummary
from jupyter_wes.graph.queries import open_graph
from jupyter_wes.lessons.kit.scratch import installed_copy, scratch_folder, scratch_workspace
from jupyter_wes.lessons.kit.tables import Remark
from jupyter_wes.syntax.document import is_notebook
from jupyter_wes.syntax.extract import is_config, is_indexed
from jupyter_wes.workspace.files import Files
from jupyter_wes.workspace.root import Workspace

MAX_FILES, MAX_BYTES = 3000, 30_000_000
_INSTEAD = "Set FOLDER to another folder, or to None for the example."


class FolderError(WesError):
    def _render_traceback_(self) -> list[str]:
        """IPython shows this in place of a traceback."""
        return [str(self)]


@dataclass(frozen=True, repr=False)
class Project:
    name: str
    workspace: Workspace
    endings: tuple[tuple[str, int], ...]
    index: IndexSummary

    @cached_property
    def without_history(self) -> Workspace:
        """A copy of the indexed files, where the slice cannot consult git."""
        root = scratch_folder() / (self.workspace.root.name or "project")
        with open_graph(self.workspace) as graph:
            for path in graph.paths():
                with suppress(OSError):
                    (root / path).parent.mkdir(parents=True, exist_ok=True)
                    shutil.copyfile(self.workspace.root / path, root / path)
        return scratch_workspace(root)

    def _summary(self) -> Remark:
        kinds = ", ".join(f"{count:,} {ending}" for ending, count in self.endings)
        told = [f"{self.name}: {self.index.symbols:,} symbols and {self.index.edges:,} edges. Source files: {kinds}."]
        if [ending for ending, _ in self.endings] == [".ipynb"]:
            told.append("It has only notebooks, so the questions are about the functions and variables of their cells.")
        if skipped := self.index.skipped:
            told.append(f"Files skipped: {len(skipped):,}, such as {skipped[0].path} ({skipped[0].reason}).")
        return Remark(" ".join(told))

    def _repr_html_(self) -> str:
        return self._summary()._repr_html_()

    def __repr__(self) -> str:
        return repr(self._summary())


def open_project(folder: str | os.PathLike[str] | None = None) -> Project:
    """None stands for a copy of click."""
    if folder is None:
        workspace, name = installed_copy("click"), f"click {version('click')}"
    else:
        workspace = Workspace(_existing(folder), scratch_folder())
        name = workspace.name
    endings = _source_endings(workspace)
    index = Index.of(workspace).update()
    if not index.files:
        why = f" {index.skipped[0].path}: {index.skipped[0].reason}." if index.skipped else ""
        raise FolderError(f"No source file in {workspace.root} could be read.{why} {_INSTEAD}")
    return Project(name, workspace, tuple(endings.most_common()), index)


def _existing(folder: str | os.PathLike[str]) -> Path:
    try:
        root = Path(folder).expanduser().resolve()
        is_file, is_empty = root.is_file(), root.is_dir() and not any(root.iterdir())
    except (OSError, RuntimeError, TypeError, ValueError) as error:
        raise FolderError(f"Cannot open {folder!r}: {error}. {_INSTEAD}") from None
    if is_file:
        raise FolderError(f"{root} is a file. Set FOLDER to the folder of its project.")
    if not root.is_dir():
        escapes = "" if str(folder).isprintable() else ' Write a Windows path with an r before it, as r"C:\\temp".'
        raise FolderError(f"There is no folder {root}.{escapes} {_INSTEAD}")
    if is_empty:
        raise FolderError(f"{root} is empty. {_INSTEAD}")
    return root


def _source_endings(workspace: Workspace) -> Counter[str]:
    """Stops at the limits, before anything is read. A notebook's size is mostly outputs, so it does not count."""
    endings, size = Counter[str](), 0
    for path, entry in Files(workspace).walk(lambda name: is_indexed(name) and not is_config(name)):
        endings[splitext(path)[1].lower()] += 1
        with suppress(OSError):
            size += 0 if is_notebook(path) else entry.stat(follow_symlinks=False).st_size
        if endings.total() > MAX_FILES or size > MAX_BYTES:
            raise FolderError(
                f"{workspace.root} is too large for this lesson, which takes up to {MAX_FILES:,} source files and "
                f"{MAX_BYTES // 1_000_000} MB of source. Set FOLDER to one project, or to one of its subfolders."
            )
    if not endings:
        raise FolderError(
            f"{workspace.root} has no Python, TypeScript, JavaScript, Java, R or Julia code and no notebook, "
            f"outside what is ignored. {_INSTEAD}"
        )
    return endings
