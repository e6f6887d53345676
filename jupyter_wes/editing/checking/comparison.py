"""The workspace before the turn's edits and now: what differs, and where that can matter."""

import re
from collections.abc import Iterator
from functools import cache, cached_property
from posixpath import basename, dirname, splitext

from jupyter_wes.editing.checking.callees import Callees, State, Versions
from jupyter_wes.editing.checking.findings import Site
from jupyter_wes.graph.fact_sources import FactCache
from jupyter_wes.graph.queries import Graph
from jupyter_wes.graph.resolve.calls import CONSTRUCTORS
from jupyter_wes.graph.resolve.changes import KEY_BITS, KEY_MASK, changed_content, file_of
from jupyter_wes.graph.sources import Sources
from jupyter_wes.syntax.document import is_notebook
from jupyter_wes.syntax.extractor import is_constant
from jupyter_wes.syntax.facts import FUNCTION_KINDS, TYPE_KINDS, Definition

_FIRST_UNSTORED = 1 << 30  # The number of a file that the graph does not hold.


class Comparison:
    """`old` and `new` are the edited files. `unsaved` are other open notebooks, which count in both states."""

    def __init__(self, graph: Graph, old: Versions, new: Versions, unsaved: Versions, facts: FactCache) -> None:
        stored = graph.stored_facts(facts)
        disk = Sources(graph, {})
        paths = enumerate(sorted({*old, *unsaved}), _FIRST_UNSTORED)
        numbers = {path: stored.files.get(path, number << KEY_BITS) for number, path in paths}
        self.graph = graph
        self.then = State(stored, {**unsaved, **old}, numbers, disk, graph.workspace.root.name)
        self.now = State(graph.stored_facts(facts), {**unsaved, **new}, numbers, disk, graph.workspace.root.name)
        self.callees_then = Callees(self.then)
        self.callees_now = Callees(self.now)
        self.edited = [numbers[path] for path in old if old[path] != new[path]]
        self._overlaid = set(numbers.values())
        self._former_sites = cache(self._sites_by_code)
        self.successor = cache(self._successor)

    @cached_property
    def changed(self) -> set[int]:
        """The functions and classes that take other arguments than they did."""
        kept = [
            ref
            for file in self.edited
            for ref, definition in self.now.definitions(file).items()
            if definition.kind in (*FUNCTION_KINDS, *TYPE_KINDS) and self.then.definition(ref)
        ]
        found = set(filter(self._has_changed, kept))
        classes = [symbol for ref in found if (symbol := self.graph.symbol(ref)) and symbol.kind in TYPE_KINDS]
        subclasses = {link.symbol.id for symbol in classes for link in self.graph.implementations(symbol)}
        kept = [ref for ref in subclasses if self.then.definition(ref) and self.now.definition(ref)]
        return found | set(filter(self._has_changed, kept))

    @cached_property
    def gone(self) -> dict[int, set[str]]:
        """By module or class, the names that it no longer has."""
        found = {}
        for file in self.edited:
            for ref, was in self.then.definitions(file).items():
                now = self.now.definition(ref)
                if now and was.kind in ("module", "namespace", *TYPE_KINDS):
                    found[ref] = ({*was.names} - {*now.names}) | ({*was.fields} - {*now.fields})
                    if was.bases != now.bases:
                        lost = set(self.then.names.lineage(ref)) - set(self.now.names.lineage(ref))
                        found[ref].update(*(_members(self.then.program.shape(base)) for base in lost))
                elif was.kind == "module":
                    found[ref] = _members(was)
        return found

    @cached_property
    def names(self) -> set[str]:
        """Code that the edits affect nearly always spells one of these."""
        found = {self.now.program.shape(ref).short_name for ref in self.changed}.union(*self.gone.values())
        for file in self.edited:
            old, new = self.then.definitions(file), self.now.definitions(file)
            if old and new:
                found.update(d.short_name for ref, d in new.items() if ref not in old and d.kind == "method")
                was = old[file].names  # A name may now lead somewhere else.
                found.update(n for n, held in new[file].names.items() if is_constant(held) and was.get(n, held) != held)
            elif old:
                path = self.then.paths[file]
                stem = splitext(basename(path))[0]
                found.add(basename(dirname(path)) if stem in ("__init__", "index") else stem)
        return found - {""}

    @cached_property
    def files(self) -> list[int]:
        """Those in which something may have broken, the edited ones first."""
        # No use spells a special method, so look wherever its class is named.
        paths = (self.now.program.shape(ref).name.split(".") for ref in self.changed)
        classes = {path[-2] for path in paths if len(path) > 1 and path[-1].startswith("__")}
        named = self.graph.files_naming((self.names | classes) - {*CONSTRUCTORS.values()})
        others = (named | self._overlaid | set(map(file_of, self._callers))) & self.now.paths.keys()
        return sorted(others, key=lambda file: (file not in self.edited, self.now.paths[file]))

    def suspects(self, file: int) -> Iterator[Site]:
        facts = self.now.facts(file)
        rewritten = changed_content(self.then.facts(file), facts) if facts and file in self.edited else set()
        is_all = file in self._overlaid and is_notebook(self.now.paths[file])
        for site in self.now.sites(file):
            is_named = site.name in self.names or any(name in self.names for name in _names_before(site))
            if is_all or is_named or site.owner in self._callers or site.owner & KEY_MASK in rewritten:
                yield site

    def former(self, site: Site) -> Site | None:
        """The same site before the edits, unless its code has been written since."""
        if site.file not in self.edited:
            return site
        sites = self._former_sites(site.file)
        code = self.now.code(site)
        as_it_was = re.sub(r"[\w$]+", lambda word: self._former_names.get(word[0], word[0]), code)
        name = self._former_names.get(site.name, site.name)
        same = sites.get((site.kind, site.name, code)) or sites.get((site.kind, name, as_it_was), [])
        return min(same, key=lambda one: (one.owner != site.owner, one.use[2] != site.use[2]), default=None)

    def predecessor(self, ref: int) -> int:
        """The same definition before it, or what holds it, was renamed."""
        return self._predecessors.get(ref, ref)

    def _successor(self, holder: int, name: str) -> str | None:
        """What a definition seems to have been renamed to: the one new sibling that is like it."""
        old, new = self.then.definitions(file_of(holder)), self.now.definitions(file_of(holder))
        key = holder & KEY_MASK
        was = next((d for d in old.values() if d.parent == key and d.short_name == name), None)
        if was is None:
            return None
        added = [d for ref, d in new.items() if ref not in old and (d.parent, d.kind) == (key, was.kind)]
        alike = [d for d in added if _parameter_names(d) == _parameter_names(was) or d.line == was.line]
        alike = [d for d in alike if (d.cell, d.line) == (was.cell, was.line)] or alike
        return alike[0].short_name if len(alike) == 1 else None

    @cached_property
    def _predecessors(self) -> dict[int, int]:
        found: dict[int, int] = {}
        for file in self.edited:
            old = self.then.definitions(file)
            gone = {(file | d.parent, d.short_name): ref for ref, d in old.items() if not self.now.definition(ref)}
            # Classes come before their members, so a member's holder is already known by its former ref.
            for ref, definition in sorted(self.now.definitions(file).items(), key=lambda one: one[1].name.count(".")):
                if ref in old or not gone:
                    continue
                holder = found.get(file | definition.parent, file | definition.parent)
                renamed = (
                    was
                    for (parent, name), was in gone.items()
                    if parent == holder and self.successor(holder, name) == definition.short_name
                )
                if was := gone.get((holder, definition.short_name)) or next(renamed, None):
                    found[ref] = was
        return found

    @cached_property
    def _former_names(self) -> dict[str, str]:
        then, now = self.then.program.shape, self.now.program.shape
        pairs = ((now(ref).short_name, then(was).short_name) for ref, was in self._predecessors.items())
        return {new: old for new, old in pairs if new != old}

    @cached_property
    def _callers(self) -> set[int]:
        """They may know what has changed by another name."""
        symbols = filter(None, map(self.graph.symbol, self.changed))
        return {link.symbol.id for symbol in symbols for link in self.graph.callers(symbol)}

    def _has_changed(self, ref: int) -> bool:
        is_property = "property" in self.now.program.shape(ref).flags and self.now.names.family(ref) == "python"
        if is_property and self.then.program.parameters(ref) != self.now.program.parameters(ref):
            return True
        return self.callees_then.signatures(ref) != self.callees_now.signatures(ref) or any(
            (flag in self.then.program.shape(ref).flags) != (flag in self.now.program.shape(ref).flags)
            for flag in ("staticmethod", "classmethod")
        )

    def _sites_by_code(self, file: int) -> dict[tuple[str, str, str], list[Site]]:
        found: dict[tuple[str, str, str], list[Site]] = {}
        for site in self.then.sites(file):
            found.setdefault((site.kind, site.name, self.then.code(site)), []).append(site)
        return found


def _members(holder: Definition) -> set[str]:
    return {*holder.names, *holder.fields}


def _parameter_names(definition: Definition) -> list[str]:
    return [name for name, *_ in definition.parameters]


def _names_before(site: Site) -> Iterator[str]:
    """`a` and `b` in `a.b.c`, and the last part of an import's specifier."""
    expr = site.used
    while expr and expr[0] in ("attr", "field"):
        yield expr[2]
        expr = expr[1]
    if expr and expr[0] in ("global", "import"):
        yield from expr[1].replace("/", ".").split(".")[-2:]
