"""The uses of columns and data files that the edits have left without what they read."""

from collections import Counter
from collections.abc import Iterator, Sequence

from jupyter_wes.editing.checking.callees import Versions
from jupyter_wes.editing.checking.comparison import Comparison
from jupyter_wes.editing.checking.findings import Problem, quoted, statement_at
from jupyter_wes.graph.data.families import in_order
from jupyter_wes.graph.data.flow import DataFlow, OutOfTimeError
from jupyter_wes.graph.data.lineage import uses_of
from jupyter_wes.graph.data.model import Action, ColumnUse, Site
from jupyter_wes.graph.data.paths import ANYWHERE
from jupyter_wes.graph.data.words import file_names
from jupyter_wes.graph.model import place

_GIVING = (Action.MADE, Action.LOADED)
_TAKING = (Action.DROPPED, Action.RENAMED)


def lost_columns(before: Sequence[ColumnUse], after: Sequence[ColumnUse]) -> dict[ColumnUse, bool]:
    """The uses in `after` that have lost their column or never had it, and whether that is sure.

    A frame whose columns are not all known cannot be seen to lack one. There it tells that the code which made the
    column is gone, and that it would now have to come from a load which did not give it before.
    """
    was_missing = Counter((use.name, use.site.path) for use in before if use.is_missing)
    still_made = _makers(after)
    unmade = _makers(before) - still_made
    was_loaded = {load for use in before if not _rests_on_code(use) for load in _loads(use)}
    was_renamed = {(use.name, use.site.path) for use in before if use.action == Action.RENAMED}
    lost = {}
    for use in after:
        if use.is_missing:
            was_missing[use.name, use.site.path] -= 1  # Lines and cells move, so they are counted.
            if was_missing[use.name, use.site.path] < 0:
                lost[use] = True
        elif use.action == Action.RENAMED and (use.name, use.site.path) not in was_renamed:
            continue  # A new rename after a load lets a file from before the edits be read.
        elif use.name in unmade and use.action != Action.MADE and not _rests_on_code(use):
            if use.origins and was_loaded.isdisjoint(_loads(use)):
                lost[use] = True
            elif not use.origins and use.name not in still_made and not any(n == use.name for n, *_ in was_loaded):
                lost[use] = False
    return lost


def _makers(uses: Sequence[ColumnUse]) -> Counter[str]:
    return Counter(use.name for use in uses if use.action == Action.MADE and use.confidence != "guess")


def _rests_on_code(use: ColumnUse) -> bool:
    return any(not origin.is_loaded for origin in use.origins)


def _loads(use: ColumnUse) -> list[tuple[str, str, str | None]]:
    return [(use.name, origin.site.path, origin.source) for origin in use.origins]


class DataCheck:
    """`old`, `new` and `unsaved` are as for the comparison. `deadline` is in this thread's CPU time."""

    def __init__(
        self, comparison: Comparison, old: Versions, new: Versions, unsaved: Versions, deadline: float
    ) -> None:
        self._state = comparison.now
        self._files = {path: file for file, path in comparison.now.paths.items()}
        self._then = DataFlow(comparison.graph, {**unsaved, **old}, deadline=deadline)
        self._now = DataFlow(comparison.graph, {**unsaved, **new}, deadline=deadline)
        self._edited = [path for path in old if old[path] != new[path]]
        self._unchecked = ""
        self.has_columns = False

    def problems(self) -> Iterator[Problem]:
        try:
            self._unchecked = "columns and data files"
            yield from self._columns()
            self._unchecked = "data files"
            yield from self._unwritten_files()
        except OutOfTimeError:
            return
        self._unchecked = ""

    def gaps(self) -> tuple[str, ...]:
        if self._unchecked:
            return (f"The check ran out of time, so not looked at: {self._unchecked}.",)
        return tuple(f"For columns: {gap}" for gap in self._now.unread()) if self.has_columns else ()

    def notes(self) -> tuple[str, ...]:
        """No gap: most calls into a library's helpers go this deep, and a gap costs the model a request."""
        return tuple(f"For columns: {gap}" for gap in self._now.too_deep()) if self.has_columns else ()

    def _columns(self) -> Iterator[Problem]:
        before = self._then.affected_by(self._edited)
        # A file that no longer gets a frame from the edited ones is still of interest.
        after = self._now.affected_by({*self._edited, *(top.path for use in before for top in use.reached_from)})
        self.has_columns = any(use.confidence != "guess" for use in (*before, *after))
        causes: dict[str, str] = {}
        for use, is_sure in lost_columns(before, after).items():
            if use.name not in causes:
                causes[use.name] = _cause(use, before, after)
            opening = "" if is_sure else "If this means it: "
            sentence = f"{opening}The frame has no column {use.name} here{causes[use.name]}."
            for site in dict.fromkeys([use.site, use.spelled or use.site]):
                yield self._problem(site, use.name, sentence, is_sure)

    def _unwritten_files(self) -> Iterator[Problem]:
        """A reader that goes on finding the old file is the worse for it, since nothing fails."""
        paths = self._then.running(self._edited)
        if not (self._takes_a_path() or self._then.has_data(paths)):
            return
        were = self._then.writes(paths)
        are = self._now.writes(paths) if any(use.target != ANYWHERE for use in were) else []
        gone = {use.target: use for use in were if use.target != ANYWHERE and not uses_of(use.target, are)}
        if not gone:
            return
        everywhere = self._now.files()
        added = {use.target for use in are if not uses_of(use.target, were)}
        hint = f"; it seems to be {min(added)} now" if len(added) == len(gone) == 1 and ANYWHERE not in added else ""
        for target, write in gone.items():
            uses = uses_of(target, everywhere)
            if not any(use.is_write for use in uses):
                for read in sorted(uses, key=lambda use: in_order(use.site)):
                    is_sure = "guess" not in (read.confidence, write.confidence) and ANYWHERE not in added
                    yield self._problem(read.sites[0], target, f"Nothing writes {target} any more{hint}.", is_sure)

    def _takes_a_path(self) -> bool:
        then, now = self._then.project, self._now.project
        return any(file_names(then.text(path)) - file_names(now.text(path)) for path in self._edited)

    def _problem(self, site: Site, subject: str, sentence: str, is_sure: bool) -> Problem:
        code = quoted(statement_at(self._state.lines(self._files[site.path], site.cell), site.line))
        return Problem(site.path, site.cell, site.line, subject, sentence, code, is_sure)


def _cause(use: ColumnUse, before: list[ColumnUse], after: list[ColumnUse]) -> str:
    lines = {one.site[:3] for one in before if one.name == use.name and one.action in _GIVING}
    lines |= {one.site[:3] for one in after if one.name == use.name and one.action == Action.RENAMED}
    known = {one.name for one in before}
    names = {one.name for one in after if one.action in _GIVING and one.site[:3] in lines} - known
    if len(names) == 1:
        return f"; it seems to be {names.pop()} now"
    for one in after:
        if one.name == use.name and one.action in _TAKING and not one.is_missing and one.origins & use.origins:
            return f"; it is {one.action} at {place(*one.site[:3])}"
    return ""
