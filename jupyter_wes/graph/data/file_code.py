"""Which of the project's code is worth following for the files that it reads and writes."""

import posixpath
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from functools import cache, cached_property

from jupyter_wes.base.errors import WesError
from jupyter_wes.graph.data.model import FileUse
from jupyter_wes.graph.data.paths import start_folders
from jupyter_wes.graph.data.project import Project
from jupyter_wes.graph.data.r_files import r_file_uses
from jupyter_wes.graph.data.words import may_leave, may_read, may_write, names_a_file, short_names, spells_a_data_file
from jupyter_wes.graph.model import is_test_path
from jupyter_wes.graph.queries import Graph
from jupyter_wes.syntax.document import Document, is_notebook, read_document
from jupyter_wes.syntax.extract import family_of, grammar_of, is_indexed
from jupyter_wes.syntax.text_notebooks import as_code

_FEW_FILES = 20


class FileCode:
    def __init__(self, graph: Graph, project: Project, documents: Mapping[str, Document | None]) -> None:
        self._graph = graph
        self._project = project
        self._documents = documents
        self._writers: dict[str, list[str]] = {}
        self._has_write = cache(lambda path: may_write(project.text(path)))
        self._has_leaving = cache(lambda path: may_leave(project.text(path)))
        self._names_a_file = cache(lambda path: names_a_file(project.text(path)))

    @cached_property
    def paths(self) -> list[str]:
        """Those with frames first. Of the others, only what `is_likely` is worth a run."""
        project = self._project
        near = project.importers(project.naming(short_names("reads", "writes", "opens", "connects")))
        others = (near - project.with_frames).union(path for path in self._graph.paths() if family_of(path) == "r")
        return [*sorted(project.with_frames), *sorted(others)]

    def is_likely(self, path: str) -> bool:
        """Without frames, it must name a file, be a script, or have such a call itself."""
        if path in self._project.with_frames or family_of(path) == "r" or self._names_a_file(path):
            return True
        text = self._project.text(path)
        return not is_test_path(path) and ("__main__" in text or may_read(text) or self._has_write(path))

    def may_name(self, path: str, target: str) -> bool:
        """Whether it has frames or a string with that ending, or imports a file that has the whole name."""
        project = self._project
        name = posixpath.basename(target)
        ending = posixpath.splitext(name)[1] or name
        if path in project.with_frames or any(project.has_word(path, ending + quote) for quote in "'\""):
            return True
        return any(project.has_word(one, name) for one in project.imported_by(path, is_direct=True))

    def writers_with(self, word: str) -> list[str]:
        """The files with frames that have the word, and may leave something for another."""
        project = self._project
        if word not in self._writers:
            paths = project.with_word(word)
            self._writers[word] = [path for path in paths if any(map(self._has_leaving, project.imported_by(path)))]
        return self._writers[word]

    def may_write(self, path: str) -> bool:
        """By itself or through what it imports. R is not asked, since it costs little to follow."""
        return not self._project.code(path) or any(map(self._has_write, self._project.imported_by(path)))

    def running(self, paths: Collection[str]) -> set[str]:
        """Their importers.

        Of many without frames, only scripts, and direct importers where the one names a file and the other writes.
        """
        project = self._project
        importers = project.importers(paths)
        plain = {path for path in importers - project.with_frames if family_of(path) == "python"}
        if len(plain) <= _FEW_FILES:
            return importers
        scripts = {path for path in plain if project.has_word(path, "__main__")}
        writers = {
            path
            for path in plain
            for edited in project.imported_by(path, is_direct=True).intersection(paths)
            if (self._names_a_file(edited) and self._has_write(path))
            or (self._has_write(edited) and self._names_a_file(path))
        }
        return (importers - plain) | scripts | writers

    def has_data(self, paths: Iterable[str]) -> bool:
        """Whether these, or what they import, have frames or the name of a data file. R is taken to."""
        project = self._project
        reached = {one for path in paths for one in project.imported_by(path)}
        return any(
            path in project.with_frames or family_of(path) == "r" or spells_a_data_file(project.text(path))
            for path in reached
        )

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
