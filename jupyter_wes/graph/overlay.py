"""The graph as it would be if the open documents were saved, and with what a live kernel has really imported."""

import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path

from jupyter_wes.graph.model import Imported
from jupyter_wes.graph.queries import Graph, open_graph
from jupyter_wes.graph.resolve.edges import Resolver
from jupyter_wes.graph.update import Update
from jupyter_wes.graph.workers import read_open_document
from jupyter_wes.syntax.document import Document, source_digest
from jupyter_wes.syntax.extract import has_facts
from jupyter_wes.workspace.root import Workspace


@contextmanager
def open_live_graph(
    workspace: Workspace, unsaved: Mapping[str, Document], imported: Imported | None = None
) -> Iterator[Graph]:
    """What differs goes into a copy in memory. A file that the index leaves out, such as an ignored one, stays out."""
    with open_graph(workspace) as stored:
        newer = {
            path: read_open_document(path, document)
            for path, document in unsaved.items()
            if has_facts(path, document) and stored.digest(path) not in (None, source_digest(document))
        }
        stored.kernel_imports = _kernel_imports(stored, imported) if imported else {}
        corrected = _corrected(stored)
        if not newer and not corrected:
            yield stored
            return
        with closing(sqlite3.connect(":memory:")) as copy:
            stored.copy_to(copy)
            Update(copy, {}, workspace.root.name).overlay(newer, stored.kernel_imports, corrected)
            live = Graph(copy, workspace)
            live.kernel_imports = stored.kernel_imports
            yield live


def _kernel_imports(graph: Graph, imported: Imported) -> dict[str, dict[str, str]]:
    """They hold for the notebook, and for the loose modules that it has loaded."""
    root = graph.workspace.root
    own = {name: Path(file) for name, file in imported.modules.items() if file.startswith(str(root))}
    paths = {name: file.relative_to(root).as_posix() for name, file in own.items() if file.is_relative_to(root)}
    stems = dict.fromkeys(imported.modules, "")
    stems |= {name: path.removesuffix(".py").removesuffix("/__init__") for name, path in paths.items()}
    stems = {name: stem for name, stem in stems.items() if stem != "__init__"}
    return dict.fromkeys([imported.notebook, *paths.values()], stems)


def _corrected(graph: Graph) -> set[str]:
    """The files with an import for which the stored graph has another module than the kernel, or is not sure."""
    if not graph.kernel_imports:
        return set()
    source = graph.stored_facts({})
    source.kernel_imports = {}
    resolver = Resolver(source, graph.workspace.root.name)
    program = resolver.program
    found = set()
    for path, stems in graph.kernel_imports.items():
        file = source.files.get(path)
        uses = [use for own in source.facts(file).uses.values() for use in own if use[0] == "import"] if file else []
        imports = (expr[1] if expr[0] == "attr" else expr for _, _, expr in uses if expr)
        for name in {expr[1].partition(".")[0] for expr in imports} & stems.keys():
            program.reads.begin()
            ours = [
                value for value in resolver.names.resolve(file or 0, ("import", name)) or () if value[0] == "module"
            ]
            real = program.module_at(stems[name]) if stems[name] else None
            if next(iter(ours), None) != real or program.has_assumed:
                found.add(path)
    return found
