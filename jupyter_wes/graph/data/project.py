"""The project's Python as the runs see it, and which of its files are worth a run."""

import re
from collections.abc import Collection, Iterable, Mapping
from functools import cached_property, lru_cache
from pathlib import Path

from jupyter_wes.base.errors import WesError
from jupyter_wes.graph.data import table
from jupyter_wes.graph.data.code import Source, Unit, parse, sources_of
from jupyter_wes.graph.data.outcomes import Recorder
from jupyter_wes.graph.data.values import Imported, Module
from jupyter_wes.graph.model import Skipped
from jupyter_wes.graph.queries import Graph
from jupyter_wes.graph.resolve.changes import KEY_BITS, KEY_MASK
from jupyter_wes.graph.resolve.edges import Resolver
from jupyter_wes.graph.sources import packed_facts
from jupyter_wes.syntax.document import Document, read_document
from jupyter_wes.syntax.extract import family_of, has_facts

_Code = tuple[Source, ...]


class Project:
    """`documents` take the place of their files. None is a file that does not exist."""

    def __init__(self, graph: Graph, documents: Mapping[str, Document | None]) -> None:
        self._graph = graph
        self._documents = {path: one for path, one in documents.items() if one is None or has_facts(path, one)}
        self._facts = graph.stored_facts({})
        self._code: dict[str, _Code] = {}
        self._units: dict[str, list[Unit]] = {}
        self._modules: dict[tuple[str, str], Module | None] = {}
        self._with_word: dict[str, list[str]] = {}
        self._texts: dict[str, str] = {}
        self._stamps: dict[str, int] = {}
        self.recorder = Recorder()
        self.skipped: list[Skipped] = []
        for number, (path, document) in enumerate(self._documents.items()):
            file = self._facts.files.get(path, ((KEY_MASK >> 1) - number) << KEY_BITS)
            self._facts.remove(path)
            if document and (packed := packed_facts(path, document)):
                self._facts.put(path, file, *packed)
        self._paths = {file: path for path, file in self._facts.files.items()}

    def units(self, path: str) -> list[Unit]:
        self.recorder.note(("code", path), self.stamp(path))
        if path not in self._units:
            self._units[path] = [parse(path, source) for source in self.code(path)]
        return self._units[path]

    def stamp(self, path: str) -> int:
        """Differs if a run would see the file otherwise."""
        if path not in self._stamps:
            code = self.code(path)
            # The cells of a text notebook share the lines of their file.
            written = {source.cell: source.written for source in code}
            sources = tuple((source.cell, source.text, source.symbol, source.above) for source in code)
            self._stamps[path] = hash((sources, *map(tuple, written.values()), path in self.with_frames))
        return self._stamps[path]

    def code(self, path: str) -> _Code:
        """Nothing for a file that is not Python, or not in the index."""
        if path not in self._code:
            self._code[path] = ()
            try:
                if document := self._documents.get(path):
                    self._code[path] = sources_of(path, document)
                elif path in self._facts.files and family_of(path) in (None, "python"):
                    file = self._graph.workspace.locate(path)
                    status = file.stat()
                    self._code[path] = _read(file, path, (status.st_mtime_ns, status.st_ctime_ns, status.st_size))
            except (WesError, OSError):
                self.skipped.append(Skipped(path, "could not be read"))
        return self._code[path]

    def module(self, imported: Imported) -> Module | None:
        """As the graph resolves the import."""
        key = (imported.importer, imported.module)
        if key not in self._modules:
            file = self._facts.files.get(imported.importer)
            values = () if file is None else self._resolver.names.resolve(file, ("import", imported.module))
            found = [self._paths.get(value[1]) for value in values or () if value and value[0] == "module"]
            self._modules[key] = Module(found[0], Imported(*key)) if found else None
        return self.recorder.note(("module", imported), self._modules[key])

    @cached_property
    def with_frames(self) -> set[str]:
        """The files that may handle a frame: by a library that they or their imports name, or by their own words."""
        direct = self.naming(table.words("libraries"))
        cells = {path for path in self._facts.files if family_of(path) is None and not path.endswith(".json")}
        return self.importers(direct) | self.naming(table.words("telling_names")) | cells

    def naming(self, names: Collection[str]) -> set[str]:
        """The Python files whose facts may hold one of these names, and those that are not as the index has them."""
        stored = {self._paths[file] for file in self._graph.files_naming(names) if file in self._paths}
        newer = {path for path in self._documents if set(re.findall(r"\w+", self.text(path))).intersection(names)}
        return {path for path in stored | newer if family_of(path) in (None, "python")}

    def that_may_use(self, name: str) -> list[str]:
        """The files with frames that have the name, then those that could build it."""
        candidates = self.with_frames
        parts = re.findall(r"[^\W\d_]+", name.lower())
        holders = [{path for path in self._readable if part in self.text(path).lower()} for part in parts]
        building = candidates.intersection(*map(self.importers, holders)) if parts else set()
        groups = (self.with_word(name), sorted(building))
        return list(dict.fromkeys(path for group in groups for path in group))

    def with_word(self, word: str) -> list[str]:
        """The files with frames whose text has it, then those whose imports' text has."""
        if word not in self._with_word:
            spelling = {path for path in self._readable if self.has_word(path, word)}
            found = self.importers(spelling) & self.with_frames
            self._with_word[word] = sorted(found, key=lambda path: (path not in spelling, path))
        return self._with_word[word]

    def has_word(self, path: str, word: str) -> bool:
        return bool(self.code(path)) and word in self.text(path)

    def importers(self, paths: Iterable[str]) -> set[str]:
        """These, and all that import them, however indirectly."""
        found = set(paths)
        return self._closure(found, self._imported_by) if found else found

    def imported_by(self, path: str, is_direct: bool = False) -> set[str]:
        """The file, and what it imports."""
        return {path, *self._imports.get(path, ())} if is_direct else self._closure([path], self._imports)

    def text(self, path: str) -> str:
        if path not in self._texts:
            self._texts[path] = "\n".join(source.text for source in self.code(path))
        return self._texts[path]

    def _closure(self, paths: Iterable[str], links: Mapping[str, set[str]]) -> set[str]:
        pending = list(found := set(paths))
        for path in pending:
            pending += (new := links.get(path, set()) - found)
            found |= new
        return found

    @cached_property
    def _readable(self) -> set[str]:
        return self._closure(self.with_frames, self._imports) if self.with_frames else set()

    @cached_property
    def _imports(self) -> dict[str, set[str]]:
        links: dict[str, set[str]] = {}
        for importer, imported in self._graph.imports():
            links.setdefault(importer, set()).add(imported)
        for path in self._documents:
            if (file := self._facts.files.get(path)) is not None:
                uses = self._facts.facts(file).uses
                imports = [(file | key, use) for key in uses for use in uses[key] if use[0] == "import"]
                edges = [edge for ref, use in imports for edge in self._resolver.edges_of_use(ref, use)]
                links.setdefault(path, set()).update(self._paths[edge[3] & ~KEY_MASK] for edge in edges)
        return links

    @cached_property
    def _imported_by(self) -> dict[str, set[str]]:
        links: dict[str, set[str]] = {}
        for importer, imported in self._imports.items():
            for path in imported:
                links.setdefault(path, set()).add(importer)
        return links

    @cached_property
    def _resolver(self) -> Resolver:
        return Resolver(self._facts, self._graph.workspace.root.name)


@lru_cache(maxsize=4096)
def _read(file: Path, path: str, stamp: tuple[int, ...]) -> _Code:
    return sources_of(path, read_document(file))
