"""What a change to a column, a file, or the code that writes a file can break, and which of these a name means."""

import difflib
import posixpath
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

from jupyter_wes.base.errors import SymbolError, WesError
from jupyter_wes.base.text import first_few
from jupyter_wes.graph.data.families import COLUMN, Family, column_named, families
from jupyter_wes.graph.data.lineage import Lineage, Stage, holder, uses_of
from jupyter_wes.graph.data.model import Action, ColumnUse, FileUse, Site
from jupyter_wes.graph.data.paths import ANYWHERE, word_of
from jupyter_wes.graph.data.words import has_frames, may_write, may_write_in_r, names_a_file, trait
from jupyter_wes.graph.diagram import DataImpact, Diagram, Group, diagram_of
from jupyter_wes.graph.model import (
    CONFIDENCES,
    Confidence,
    Link,
    References,
    Role,
    Symbol,
    place,
)
from jupyter_wes.graph.queries import IMPACT_DEPTH, Graph
from jupyter_wes.graph.sources import Sources
from jupyter_wes.syntax.extract import family_of, is_indexed

if TYPE_CHECKING:
    from jupyter_wes.graph.data.flow import DataFlow

Live = Callable[[str], Mapping[str, Sequence[str]]]  # For a notebook, the columns of each variable in its kernel.
VERBS = {
    Action.LOADED: "loads",
    Action.MADE: "makes",
    Action.RENAMED: "renames",
    Action.DROPPED: "drops",
    Action.READ: "reads",
}
_NEAR_NAMES = 3
_DIRECT = ("written by", "read by", "uses its code")


def impact_of(
    graph: Graph, sources: Sources, name: str, depth: int = IMPACT_DEPTH, folder: str = "", live: Live | None = None
) -> tuple[References, Diagram | DataImpact]:
    """As rows and as a drawing. `name` is a symbol, a column or a path, which may start from `folder`."""
    data = DataQueries(graph, sources, live, depth)
    if (column_named(name) or not graph.matching(name)) and (found := data.named(name, folder)):
        return References((row for group in found.groups for row in group.references()), found.gaps), found
    rows = graph.related("impact", name, depth)
    diagram = data.diagram(graph.find(name))
    rows += [row for group in diagram.files for row in group.references()]
    return rows, diagram


def callers_of(graph: Graph, sources: Sources, name: str, folder: str = "", live: Live | None = None) -> References:
    """Of a column, its uses; and of a file, the code that uses it directly."""
    data = DataQueries(graph, sources, live, 1)
    if (column_named(name) or not graph.matching(name)) and (found := data.named(name, folder)):
        groups = [group for group in found.groups if found.kind == "column" or group.title in _DIRECT]
        return References((row for group in groups for row in group.references()), found.gaps)
    return graph.related("callers", name)


class DataQueries:
    def __init__(self, graph: Graph, sources: Sources, live: Live | None = None, depth: int = IMPACT_DEPTH) -> None:
        self._graph = graph
        self._sources = sources
        self._live = live
        self._depth = depth
        self._asked_for = ""  # A word of the file's name.

    @cached_property
    def flow(self) -> "DataFlow":
        from jupyter_wes.graph.data.flow import DataFlow  # Most questions about a symbol do without.

        return DataFlow(self._graph, self._sources.unsaved, self._live)

    def diagram(self, targets: list[Symbol]) -> Diagram:
        """A symbol's diagram, with the files that it or its callers write."""
        stages = self._written_by(targets, self._graph.impact(targets, self._depth))
        return replace(diagram_of(self._graph, targets, self._depth), files=tuple(_groups(stages)))

    def named(self, text: str, folder: str = "") -> DataImpact | None:
        """What a name that is no symbol means. None if it is nothing. A path may start from `folder`."""
        if column := column_named(text):
            return self.column(*column)
        if target := self._target(text.strip(), folder):
            return self.file(target)
        if _looks_like_path(text):
            uses = self.flow.files_like(text.strip().replace("\\", "/"))
            near = _did_you_mean(text, {use.target for use in uses} - {ANYWHERE}, "")
            if "::" not in text and not self.flow.column(text):
                missing = f"There is no file {text} in {self._graph.workspace.name}, and no code reads or writes one."
                raise SymbolError(" ".join(filter(None, [missing, near, *self.flow.gaps(), *_computed(uses)])))
        is_column = text.strip() and self._has_frames and self.flow.column(text)
        return self.column("", text) if is_column else None

    def at(self, path: str, cell: int | None, line: int, word: str) -> DataImpact | None:
        """The column or file whose name holds `word` on that line, unless the word is a symbol's there too."""
        symbols = self._graph.in_file(path)
        if not word or not symbols or any(at == [cell, line] for _, *at in self._graph.used_in(symbols[0].id, word)):
            return None
        if any((s.short_name, s.cell, s.line) == (word, cell, line) for s in symbols):
            return None
        here = (path, cell, line)
        for use in self.flow.affected_by([path]):
            if here in (use.site[:3], use.spelled and use.spelled[:3]) and word in re.findall(r"\w+", use.name):
                return self.column("", use.name)
        for file in self.flow.files([path]):
            if any(site[:3] == here for site in file.sites) and word in re.findall(r"\w+", file.target):
                return self.file(file.target)
        return None

    def column(self, path: str, name: str) -> DataImpact:
        if not name:
            raise SymbolError(f"Give the column's name, as in {COLUMN}price.")
        found = [family for family in families(self.flow.column(name)) if not path or family.is_in(path)]
        gaps = self.flow.gaps()
        if not found:
            near = _did_you_mean(name, self.flow.column_names() - {name}, COLUMN)
            where = f"in {path}" if path else f"in {self._graph.workspace.name}"
            raise SymbolError(" ".join(filter(None, [f"No code {where} uses a column named {name}.", near, *gaps])))
        groups = [Group(f.label, surest(self._uses(f)), _source_of(f), f", {f.label}") for f in found]
        return DataImpact("column", name, f"{path}::{COLUMN}{name}".removeprefix("::"), groups, gaps)

    def file(self, target: str) -> DataImpact:
        if symbols := [symbol for symbol in self._graph.in_file(target) if symbol.kind != "section"]:
            links = [link for link in self._graph.impact(symbols, self._depth) if link.symbol.path != target]
            groups = [Group("uses its code", surest(links)), *_groups(self._written_by(symbols, links))]
            gaps = self._graph.gaps([s for s in symbols if s.kind != "method"], links, self._depth)
        else:
            first, *later = self._lineage().of_file(target)
            groups = [
                Group("written by", surest(first.writers)),
                Group("read by", surest(first.readers)),
                Group("depends on it", surest(first.dependents)),
                *_groups(later),
            ]
            gaps = self.flow.gaps() + _computed(self.file_uses)
        return DataImpact("file", target, target, [group for group in groups if group.links], gaps)

    def uses_named(self, name: str, notebook: str) -> list[FileUse]:
        """Those of the file that a question names. None if that is ambiguous."""
        with suppress(SymbolError):
            if target := self._target(name, posixpath.dirname(notebook)):
                return uses_of(target, self.file_uses)
        return []

    def files_of(self, path: str, cell: int | None) -> list[FileUse]:
        """What a cell or a script reads and writes, also through the functions that it calls."""
        uses = [use for use in self.flow.files([path]) if use.sites[0][:2] == (path, cell)]
        return [use for use in uses if use.target != ANYWHERE]

    def writers_of(self, read: FileUse) -> list[FileUse]:
        self._asked_for = word_of(read.target)
        writes = [use for use in self.file_uses if use.is_write]
        return list(dict.fromkeys(use for target in read.targets for use in uses_of(target, writes)))

    @cached_property
    def file_uses(self) -> list[FileUse]:
        return self.flow.files(first=self._asked_for)

    def _lineage(self) -> Lineage:
        return Lineage(self._graph, self._sources, self.file_uses, self._depth)

    def _written_by(self, targets: list[Symbol], reached: list[Link]) -> list[Stage]:
        code: dict[Symbol, Confidence] = {link.symbol: link.confidence for link in reversed(surest(reached))}
        code |= dict.fromkeys(targets, "exact")
        paths = [path for path in dict.fromkeys(s.path for s in code if not s.is_test) if self._may_write(path)]
        writes = [use for use in self.flow.writes(paths) if use.target != ANYWHERE] if paths else []
        if any(holder(self._sources, site) in code for write in writes for site in write.sites):
            return self._lineage().of_code(code)
        return []

    def _may_write(self, path: str) -> bool:
        """Without frames, only where a file is named. A notebook or a script may write through what it imports."""
        with suppress(WesError):
            parts = self._sources.document(path).parts
            texts = [part.text for part in parts if part.cell or self._has_frames or names_a_file(part.text)]
            is_script = family_of(path) is None or any("__main__" in text for text in texts)
            test = may_write_in_r if family_of(path) == "r" else may_write
            return is_script or (family_of(path) in ("python", "r") and any(map(test, texts)))
        return False

    @cached_property
    def _has_frames(self) -> bool:
        return has_frames(self._graph)

    def _uses(self, family: Family) -> Iterator[Link]:
        for use in family.uses:
            yield self._link(use.site, described(use), use.confidence)
        lines = {use.site[:3] for use in family.uses}
        for use in family.uses:
            if use.spelled and use.spelled[:3] not in lines:
                yield self._link(use.spelled, f"names {use.name}", use.confidence)

    def _link(self, site: Site, reason: str, confidence: Confidence) -> Link:
        return Link(holder(self._sources, site), site.line, reason, confidence, Role.CALLER)

    def _target(self, text: str, folder: str) -> str | None:
        """A file that is there or that code names, or else the one such file whose path ends so."""
        workspace = self._graph.workspace
        path = text.replace("\\", "/")
        if not path or "::" in path or not path.isprintable():
            return None
        self._asked_for = word_of(path)
        places = [posixpath.normpath(posixpath.join(start, path)) for start in dict.fromkeys((folder, ""))]
        for number, each in enumerate(places):
            with suppress(WesError, OSError):
                file = workspace.locate(each)
                places[number] = file.relative_to(workspace.root).as_posix()
                if file.exists() and file != workspace.root:
                    return places[number]
        if not _looks_like_path(path):
            return None
        uses = self.flow.files_like(path)
        named = {target for use in uses for target in use.targets}
        if exact := [each for each in (*places, path) if each in named]:
            return exact[0]
        endings = sorted({use.target for use in uses if use.target.endswith(f"/{path}")})
        endings = [each for each in endings if not each.startswith(ANYWHERE)] or endings
        endings = endings or [each for each in self._graph.paths() if each.endswith(f"/{path}")]
        if len(endings) > 1:
            raise SymbolError("\n  ".join([f"{text} is ambiguous. Name one of:", *endings]))
        sure = [use for use in uses if use.confidence != "guess"]
        fitting = (each for each in places if uses_of(each, sure))
        return endings[0] if endings else next(fitting, None)


def _computed(uses: list[FileUse]) -> tuple[str, ...]:
    places = [place(*use.sites[0][:3]) for use in uses if use.target == ANYWHERE]
    return (f"Not followed: a computed path at {first_few(list(dict.fromkeys(places)), 4)}.",) if places else ()


def described(use: ColumnUse, article: str = "") -> str:
    return f"{VERBS[use.action]} {article}{use.name}{' where the frame lacks it' if use.is_missing else ''}"


def surest(links: Iterable[Link]) -> list[Link]:
    """One for each line and reason, in their order."""
    best: dict[tuple[Symbol, int, str], Link] = {}
    for link in links:
        known = best.setdefault(key := (link.symbol, link.line, link.reason), link)
        best[key] = min(known, link, key=lambda each: CONFIDENCES.index(each.confidence))
    return list(best.values())


def _groups(stages: Sequence[Stage]) -> list[Group]:
    return [Group(f"then {s.target}", surest([*s.writers, *s.readers, *s.dependents]), s.target) for s in stages]


def _source_of(family: Family) -> str:
    return next((origin.source for origin in family.origins if origin.source), "")


def _looks_like_path(text: str) -> bool:
    return (
        "/" in text or "\\" in text or is_indexed(text) or posixpath.splitext(text)[1][1:].lower() in trait("endings")
    )


def _did_you_mean(name: str, known: set[str], prefix: str) -> str:
    by_folded = {each.casefold().strip(): each for each in sorted(known)}
    close = difflib.get_close_matches(name.casefold().strip(), by_folded, _NEAR_NAMES, 0.6)
    return f"Did you mean {' or '.join(prefix + by_folded[each] for each in close)}?" if close else ""
