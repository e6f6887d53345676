"""Renames a column wherever code spells it. One that comes from a file or a query is renamed after loading.

The flow of columns is followed again over the result, and a plan that would break a use or join two columns is refused.
"""

import keyword
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace

from jupyter_wes.base.errors import SymbolError, WesError
from jupyter_wes.base.text import first_few
from jupyter_wes.editing.checking.data import lost_columns
from jupyter_wes.editing.documents import after_all
from jupyter_wes.editing.refactoring.project import Meaning, Project, Spot
from jupyter_wes.editing.refactoring.renaming import UNSURE, Edit, Renaming, changes_of, outside_code, unsure_lines
from jupyter_wes.graph.data.families import COLUMN, Family, families, in_order
from jupyter_wes.graph.data.flow import DataFlow
from jupyter_wes.graph.data.frames import may_be_column
from jupyter_wes.graph.data.model import Action, ColumnUse, Origin, Site
from jupyter_wes.graph.data.uses import NOWHERE
from jupyter_wes.graph.data.values import frame_of
from jupyter_wes.graph.model import not_looked_at, place
from jupyter_wes.graph.queries import Graph
from jupyter_wes.syntax.document import Document
from jupyter_wes.syntax.file_kinds import holds_data

_NEEDS_ESCAPING = re.compile(r"""["'`\\{}]""")
_STRING_OR_COMMENT = re.compile(r"""(?:"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')|#.*""")


@dataclass
class _Column:
    """All that changes its name together. `keys` spell it without using a column, each for the code at some site."""

    name: str
    uses: list[ColumnUse] = field(default_factory=list)
    origins: set[Origin] = field(default_factory=set)
    keys: dict[Site, Site] = field(default_factory=dict)
    sites: set[Site] = field(default_factory=set)  # Of its origins and spellings.

    def add(self, family: Family) -> None:
        uses = [use for use in family.uses if use.confidence != "guess"]
        self.uses += uses
        self.origins |= {origin for use in uses for origin in use.origins}
        self.sites |= {*_spellings(family), *(origin.site for origin in self.origins)}

    def meets(self, spellings: Iterable[Site], origins: Iterable[Origin]) -> bool:
        """A call that loads several files renames the column in all of them, so its site stands for them all."""
        return any(site in self.sites or site in self.keys for site in (*spellings, *(one.site for one in origins)))


class ColumnRename:
    """Each way of naming the column gives a plan. Nothing is written."""

    def __init__(self, graph: Graph, unsaved: Mapping[str, Document], new: str) -> None:
        self._graph = graph
        self._unsaved = unsaved
        self._new = new
        self._flow = DataFlow(graph, unsaved)

    def named(self, symbol: str, path: str, old: str, also: Collection[str]) -> Renaming:
        """`path` may end in a cell or a line, as in `a.ipynb cell 3` and `load.py:12`."""
        found = [family for family in self._families(old) if not path or _is_at(family, path)]
        if not found:
            where = f" in {path}" if path else ""
            raise SymbolError(" ".join([f"No code{where} surely uses a column named {old}.", *self._flow.gaps()]))
        if len(found) > 1:
            rows = [f"  {_own_place(family, found)}::{COLUMN}{old}   ({family.label})" for family in found]
            raise SymbolError("\n".join([f"Unrelated frames have a column {old}. Name one of:", *rows]))
        return self._plan(symbol, found[0], also)

    def if_used(self, name: str, also: Collection[str]) -> Renaming | None:
        return self.named(name, "", name, also) if self._families(name) else None

    def at(self, symbol: str, spot: Spot, also: Collection[str]) -> Renaming | None:
        """Of the column whose name is under the cursor."""
        for use in self._flow.affected_by([spot.path]):
            if use.spelled and _covers(use.spelled, spot):
                for family in self._families(use.name):
                    if any(one.spelled == use.spelled for one in family.uses):
                        return self._plan(symbol, family, also)
        return None

    def _families(self, name: str) -> list[Family]:
        found = [family for family in families(self._flow.column(name)) if not family.is_guess] if name else []
        return [family for family in found if family.origins] or found

    def _plan(self, symbol: str, family: Family, also: Collection[str]) -> Renaming:
        old = family.uses[0].name
        if self._new == old:
            raise WesError(f"The column {old} already has that name.")
        if not self._new.strip() or not self._new.isprintable() or _NEEDS_ESCAPING.search(self._new):
            raise WesError(f"{self._new!r} cannot be written into code as it is. Leave out quotes, braces and \\.")
        project = Project(self._graph, self._unsaved, (old,))
        column = self._with_its_like(family)
        edits = self._edits(project, column)
        paths = {spot.path for spot in edits}
        before = self._flow.affected_by(paths)
        after = self._after(project, edits)
        if derived := dict(self._derived(project, old, before, after.affected_by(paths), edits)):
            edits |= derived
            after = self._after(project, edits)
        self._verify(column, before, after, paths)

        meanings = self._meanings(project, column, edits) | dict.fromkeys(
            _maybe_derived(old, before, edits), Meaning.GUESS
        )
        for spot, meaning in meanings.items():
            if meaning in UNSURE and (meaning in also or spot.path in also):
                meanings[spot] = Meaning.TARGET
                edits[spot] = Edit(len(old), self._new)
        changes = changes_of({spot.path: project.document(spot.path) for spot in edits}, edits)
        namesakes = tuple(spot.path for spot, meaning in meanings.items() if meaning == Meaning.NAMESAKE)
        gaps = self._flow.gaps() or not_looked_at(project.unread)
        unsure = unsure_lines(project, meanings, edits)
        return Renaming(symbol, old, self._new, changes, unsure, len(edits), namesakes, gaps, self._notes(column))

    # The edits

    def _with_its_like(self, family: Family) -> _Column:
        """With all that must keep the same name: a dict's key, or the column of a frame that is stacked with this."""
        old = family.uses[0].name
        matches = self._flow.matches(old)
        others = [other for other in self._families(old) if other != family and other.origins]
        column = _Column(old)
        column.add(family)
        while True:
            joining = [other for other in others if column.meets(_spellings(other), other.origins)]
            met = [match for match in matches if column.meets(match.spellings, match.origins)]
            if not joining and not met:
                return column
            for other in joining:
                others.remove(other)
                column.add(other)
            for match in met:
                if match.is_fixed:
                    raise WesError(
                        f"{_place(match.site)} also uses {old} as a key or a value in data, or as a parameter, which "
                        "would keep the old name. Give it a name of its own there, and then rename."
                    )
                matches.remove(match)
                column.keys |= dict.fromkeys(match.spellings, match.site)
                column.origins |= {origin for origin in match.origins if origin.renamer}
                column.sites |= {origin.site for origin in match.origins}

    def _edits(self, project: Project, column: _Column) -> dict[Spot, Edit]:
        old = column.name
        kept = {use.spelled for use in column.uses if _is_in_data(use)}
        respelled = [use for use in column.uses if not _is_in_data(use)]
        for spelled, site in [*((use.spelled, use.site) for use in respelled), *column.keys.items()]:
            if spelled and spelled in kept:
                raise WesError(
                    f"{_place(spelled)} names {old} both for loading the data and for {_place(site)}. "
                    "Give the load a name of its own, and then rename."
                )
        edits = {_spot(key): self._respelled(project, key, old, old) for key in column.keys}
        edits |= {_spot(u.spelled): self._respelled(project, u.spelled, old, old) for u in respelled if u.spelled}
        # A load that names a column which the project stores can suit the old file or the next, not both.
        following = {origin for use in respelled for origin in _loads_naming(use)}
        loads = {origin for origin in column.origins if origin.is_loaded} - following
        for origin in sorted(loads, key=lambda one: (_spot(one.site), one.renamer or "")):
            if origin.end is None or origin.renamer is None:
                raise WesError(
                    f"{old} is loaded at {_place(origin.site)}, which does not give one frame whose column could be "
                    "renamed. Rename it there yourself."
                )
            quote = "'" if "'" in (line := project.line(_spot(origin.site))) and '"' not in line else '"'
            names = {"OLD": repr(old) if _NEEDS_ESCAPING.search(old) else f"{quote}{old}{quote}"}
            names["NEW"] = f"{quote}{self._new}{quote}"
            code = "".join(names.get(piece, piece) for piece in re.split("(OLD|NEW)", origin.renamer))
            edits[_spot(origin.end)] = Edit(0, code)
        return edits

    def _respelled(self, project: Project, site: Site, name: str, old: str) -> Edit:
        """`old` is the column that is renamed, from whose name `name` may be derived."""
        new = name.replace(old, self._new)
        line = project.line(_spot(site))
        is_quoted = line[: site.start].endswith(("`", "'", '"', "{")) and line[site.end :].startswith(
            ("`", "'", '"', "}")
        )
        if not is_quoted and (not new.isidentifier() or keyword.iskeyword(new)):
            raise WesError(f"{_place(site)} writes {name} without quotes, where {new} cannot stand.")
        if line[: site.start].endswith(".") and not may_be_column(new):
            raise WesError(f"{_place(site)} reads .{name}, and .{new} would be a member of the frame itself.")
        return Edit(site.end - site.start, new)

    def _derived(
        self, project: Project, old: str, before: list[ColumnUse], after: list[ColumnUse], edits: dict[Spot, Edit]
    ) -> Iterator[tuple[Spot, Edit]]:
        """The uses of columns that are named after this one, as by a merge's suffix."""
        made = {(use.name, use.site[:3]) for use in after if use.action == Action.MADE}
        gone = {(use.name, use.site[:3]) for use in before if use.action == Action.MADE} - made
        gone |= {(use.name, use.site[:3]) for use in lost_columns(before, after)}
        for name in sorted({name for name, _ in gone if old in name} - {old}):
            for family in self._families(name):
                if any((name, use.site[:3]) in gone for use in family.uses):
                    sites = [site for site in _spellings(family) if _spot(site) not in edits]
                    yield from ((_spot(site), self._respelled(project, site, name, old)) for site in sites)

    # The result

    def _after(self, project: Project, edits: dict[Spot, Edit]) -> DataFlow:
        documents = {spot.path: project.document(spot.path) for spot in edits}
        changes = changes_of(documents, edits)
        edited = {path: after_all(was, [c for c in changes if c.path == path]) for path, was in documents.items()}
        return DataFlow(self._graph, {**self._unsaved, **edited})

    def _verify(self, column: _Column, before: list[ColumnUse], after: DataFlow, paths: set[str]) -> None:
        """Edits keep each line where it is, so uses are known again by their lines."""
        old = column.name
        uses = column.uses
        for origin in sorted(column.origins, key=lambda one: _spot(one.site)):
            is_named = any(use.action == Action.MADE and use.spelled and origin in use.origins for use in uses)
            if not origin.is_loaded and not is_named:
                raise WesError(f"The name {old} is computed at {_place(origin.site)}. Rename it there yourself.")
            if origin.source and self._new in (self._flow.header(origin.source) or ()):
                raise WesError(f"{origin.source} already has a column {self._new}.")
        for target, where, origins in self._stored(column):
            if any(origin.source == target and not origin.is_written for origin in origins):
                raise WesError(f"{where} writes the frame back to {target}, whose column would change.")
        lines = {use.site[:3] for use in uses}
        others = {use.site[:3] for use in self._flow.column(self._new) if use.confidence != "guess"}
        for family in families(after.column(self._new)):
            here = {use.site[:3] for use in family.uses}
            if family.origins and here & lines and (taken := sorted(here & others, key=str)):
                raise WesError(f"That frame already has a column {self._new}, at {place(*taken[0])}.")
        if lost := [use for use, is_sure in lost_columns(before, after.affected_by(paths)).items() if is_sure]:
            places = first_few(list(dict.fromkeys(_place(use.site) for use in lost)))
            raise WesError(f"The rename would break {places}, where the name {lost[0].name} is put together.")
        files = [{(use.target, use.site[:3]) for use in flow.files(paths)} for flow in (self._flow, after)]
        if moved := sorted(files[0] - files[1], key=str):
            raise WesError(f"The name {old} is also part of the path {moved[0][0]}, at {place(*moved[0][1])}.")

    def _stored(self, column: _Column) -> Iterator[tuple[str, str, set[Origin]]]:
        """Each file or store that gets the column: its name, where it is written, and where the column came from."""
        runs = {path: run for path in self._flow.project.that_may_use(column.name) if (run := self._flow.run(path))}
        for path, run in runs.items():
            for key, value in run.leavings.items():
                if (frame := frame_of(value)) and column.name not in frame.gone:
                    origins = column.origins & frame.columns.get(column.name, NOWHERE.union(*frame.rest))
                    target = key.partition(":")[2]
                    writes = [_place(use.sites[0]) for use in run.files if use.is_write and use.target == target]
                    if origins and (writes or target.startswith("%")):
                        yield target, first_few(writes or [path]), origins

    def _notes(self, column: _Column) -> tuple[str, ...]:
        loads = sorted((origin for origin in column.origins if origin.is_loaded), key=lambda one: _spot(one.site))
        notes = [f"Run {where} again, which writes it to {target}." for target, where, _ in self._stored(column)]
        if sources := list(dict.fromkeys(o.source or o.table or _place(o.site) for o in loads if not o.is_written)):
            notes.append(f"It is renamed after loading, so the data keeps its name: {first_few(sources)}.")
        return *sorted(set(notes)), "Frames in a running kernel have the old name until their cells run again."

    def _meanings(self, project: Project, column: _Column, edits: dict[Spot, Edit]) -> dict[Spot, Meaning]:
        """Of each occurrence of the name that is not edited, and not in the data."""
        old = column.name
        own = set(column.uses)
        known: dict[Spot, Meaning | None] = {}
        for other in families(self._flow.column(old)):
            for use in other.uses:
                is_sure = use.confidence != "guess" and (use.origins or use in own)
                meaning = Meaning.GUESS if not is_sure else None if use in own else Meaning.NAMESAKE
                if use.spelled and (is_sure or _spot(use.spelled) not in known):
                    known[_spot(use.spelled)] = meaning
        found = {}
        for path in project.holding(old):
            for spot in () if holds_data(self._graph.workspace.root, path) else project.spots(path, old):
                if spot not in edits and (meaning := known.get(spot, _by_looks(project, spot, old))):
                    found[spot] = meaning
        return found


def _by_looks(project: Project, spot: Spot, name: str) -> Meaning | None:
    """An occurrence that the flow of columns did not meet. None is a variable."""
    facts = project.facts(spot.path)
    meaning = outside_code(project, spot, has_code=False)
    if facts is None or meaning in (Meaning.DOC, Meaning.COMMENT):
        return meaning
    line = project.line(spot)
    for match in _STRING_OR_COMMENT.finditer(line):
        if match.start() <= spot.column < match.end():
            if match[0].startswith("#"):
                return Meaning.COMMENT
            return Meaning.TEXT if re.search(r"\w \w", match[0]) and match[0][1:-1] != name else Meaning.STRING
    if line[: spot.column].endswith((".", "$")) or re.match("=[^=]", line[spot.column + len(name) :]):
        return Meaning.GUESS
    return Meaning.TEXT if re.search(r"\w $", line[: spot.column]) and not _follows_keyword(line, spot) else None


def _follows_keyword(line: str, spot: Spot) -> bool:
    return keyword.iskeyword(line[: spot.column].split()[-1])


def _is_in_data(use: ColumnUse) -> bool:
    return any(not origin.is_written for origin in _loads_naming(use))


def _loads_naming(use: ColumnUse) -> list[Origin]:
    """The call within which it stands, and not those from which a stored frame came."""
    loads = [origin for origin in use.origins if origin.is_loaded and use.action == Action.LOADED]
    return [one for one in loads if one.end and in_order(one.site) <= in_order(use.site) <= in_order(one.end)]


def _spellings(family: Family) -> list[Site]:
    return [use.spelled for use in family.uses if use.spelled and use.confidence != "guess" and not _is_in_data(use)]


def _maybe_derived(old: str, uses: list[ColumnUse], edits: Collection[Spot]) -> Iterator[Spot]:
    """The name within that of a column which was not seen to be made, and which some code may have computed."""
    part = re.compile(rf"(?<![^\W_]){re.escape(old)}(?![^\W_])")
    made = {(use.name, use.origins) for use in uses if use.action == Action.MADE}
    for use in uses:
        is_computed = (use.name, use.origins) not in made and any(not origin.is_loaded for origin in use.origins)
        if is_computed and use.spelled and _spot(use.spelled) not in edits and use.name != old:
            yield from (
                _spot(use.spelled._replace(start=use.spelled.start + m.start())) for m in part.finditer(use.name)
            )


def _is_at(family: Family, where: str) -> bool:
    places = {each for use in family.uses for each in _places(use.site)}
    return family.is_in(where) or any(f"/{each}".endswith(f"/{where}") for each in places)


def _own_place(family: Family, among: list[Family]) -> str:
    """The shortest that tells it from the others."""
    places = sorted((each for use in family.uses for each in _places(use.site)), key=len)
    return next((each for each in places if sum(_is_at(one, each) for one in among) == 1), places[-1])


def _places(site: Site) -> tuple[str, ...]:
    return site.path, f"{site.path} cell {site.cell}" if site.cell else site.path, _place(site)


def _place(site: Site) -> str:
    return place(site.path, site.cell, site.line)


def _spot(site: Site) -> Spot:
    return Spot(site.path, site.cell, site.line, site.start)


def _covers(site: Site, spot: Spot) -> bool:
    return replace(spot, column=site.start) == _spot(site) and site.start <= spot.column < site.end
