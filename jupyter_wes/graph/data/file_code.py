"""Which of the project's code is worth following for the files that it reads and writes."""

from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property

from jupyter_wes.base.errors import WesError
from jupyter_wes.graph.data.model import FileUse
from jupyter_wes.graph.data.paths import start_folders
from jupyter_wes.graph.data.project import Project
from jupyter_wes.graph.data.r_files import r_file_uses
from jupyter_wes.graph.data.words import may_read, may_write, names_a_file, short_names
from jupyter_wes.graph.model import is_test_path
from jupyter_wes.graph.queries import Graph
from jupyter_wes.syntax.document import Document, is_notebook, read_document
from jupyter_wes.syntax.extract import family_of, grammar_of, is_indexed
from jupyter_wes.syntax.text_notebooks import as_code


class FileCode:
    def __init__(self, graph: Graph, project: Project, documents: Mapping[str, Document | None]) -> None:
        self._graph = graph
        self._project = project
        self._documents = documents

    @cached_property
    def paths(self) -> list[str]:
        """Those with frames first. Any other must name a file, be a script, or have such a call itself."""
        project = self._project
        near = project.importers(project.naming(short_names("reads", "writes", "opens", "connects")))
        others = [path for path in near - project.with_frames if self._is_likely(path)]
        others += (path for path in self._graph.paths() if family_of(path) == "r")
        return [*sorted(project.with_frames), *sorted(others)]

    def writers_with(self, word: str) -> list[str]:
        """The files with frames that have the word, and may leave something for another."""
        return [path for path in self._project.with_word(word) if path in self._writing]

    def r_uses(self, path: str) -> list[FileUse]:
        if (
            not is_indexed(path)
            or family_of(path) not in (None, "r")
            or (is_notebook(path) and self._project.code(path))
        ):
            return []
        workspace = self._graph.workspace
        with suppress(WesError):
            document = self._documents[path] if path in self._documents else read_document(workspace.locate(path))
            document = document and as_code(path, document, "r")
            if document and grammar_of(path, document) == "r":
                folders = start_folders(path, not path.lower().endswith(".r"))
                return list(r_file_uses(workspace.root, path, document, folders))
        return []

    @cached_property
    def _writing(self) -> set[str]:
        project = self._project
        stores = {path for path in project.with_word("%store") if project.has_word(path, "%store")}
        return project.importers(project.naming(short_names("writes", "tables"))) | stores

    def _is_likely(self, path: str) -> bool:
        text = "\n".join(source.text for source in self._project.code(path))
        return names_a_file(text) or (
            not is_test_path(path) and ("__main__" in text or may_read(text) or may_write(text))
        )
