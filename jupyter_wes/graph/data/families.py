"""Tells apart the columns that only share a name."""

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass

from jupyter_wes.graph.data.model import ColumnUse, Origin, Site
from jupyter_wes.graph.model import place

COLUMN = "column:"


@dataclass(frozen=True)
class Family:
    """The uses of one column, in the order of the files. Without `origins`, they are those of frames not followed."""

    uses: tuple[ColumnUse, ...]
    origins: tuple[Origin, ...]

    @property
    def is_guess(self) -> bool:
        return all(use.confidence == "guess" for use in self.uses)

    @property
    def label(self) -> str:
        """Where the column begins, as the end of a sentence."""
        if not self.origins:
            return "of an unknown frame"
        first = min(self.origins, key=lambda origin: (origin.is_loaded, origin.source is None))
        where = place(first.site.path, first.site.cell, first.site.line)
        if not first.is_loaded:
            return f"made at {where}"
        return f"from {source}" if (source := first.source or first.table) else f"loaded at {where}"

    def is_in(self, path: str) -> bool:
        """Whether it is used in that file, or comes from it. The end of a path will do."""
        paths = [*(use.site.path for use in self.uses), *(origin.source for origin in self.origins)]
        return any(f"/{each}".endswith(f"/{path}") for each in paths if each)


def column_named(text: str) -> tuple[str, str] | None:
    """The path, which may be empty, and the name in `column:NAME` or `PATH::column:NAME`. A name may hold anything."""
    if text.lstrip().startswith(COLUMN):
        return "", text.lstrip().removeprefix(COLUMN)
    path, found, name = text.partition(f"::{COLUMN}")
    return (path.strip().replace("\\", "/").removeprefix("./"), name) if found else None


def families(uses: Iterable[ColumnUse]) -> list[Family]:
    """Uses of one name belong together if they share an origin, a loaded file or table, a site or a spelling.

    A guess joins no two families. The largest comes first, and the uses of unknown frames last.
    """
    ordered = sorted(uses, key=lambda use: (use.confidence == "guess", in_order(use.site)))
    leaders = list(range(len(ordered)))

    def leader(number: int) -> int:
        while leaders[number] != number:
            leaders[number] = leaders[leaders[number]]
            number = leaders[number]
        return number

    first_with: dict[Hashable, int] = {}
    for number, use in enumerate(ordered):
        others = [first_with.setdefault(tie, number) for tie in _ties(use)]
        others = sorted(other for other in others if other != number)
        for other in others[:1] if use.confidence == "guess" else others:
            leaders[leader(number)] = leader(other)
    groups: dict[int, list[ColumnUse]] = {}
    for number, use in enumerate(ordered):
        groups.setdefault(leader(number), []).append(use)
    found = [_family(group) for group in groups.values()]
    known = sorted((family for family in found if family.origins), key=lambda f: (f.is_guess, -len(f.uses)))
    unknown = [use for family in found if not family.origins for use in family.uses]
    return [*known, _family(unknown)] if unknown else known


def in_order(site: Site) -> tuple[str, int, int, int]:
    return site.path, site.cell or 0, site.line, site.start


def _ties(use: ColumnUse) -> Iterator[Hashable]:
    yield use.site
    if use.spelled:
        yield use.spelled
    for origin in use.origins:
        yield origin
        yield from filter(None, (origin.source, origin.table))


def _family(uses: list[ColumnUse]) -> Family:
    origins = {origin for use in uses for origin in use.origins}
    return Family(
        tuple(sorted(uses, key=lambda use: in_order(use.site))),
        tuple(sorted(origins, key=lambda origin: (in_order(origin.site), origin.is_loaded, origin.source or ""))),
    )
