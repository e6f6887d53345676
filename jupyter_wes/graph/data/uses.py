"""Notes each use of a column as a run meets it. How sure a use is can be told only once the run is over."""

import ast
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from jupyter_wes.graph.data.code import At
from jupyter_wes.graph.data.model import Action, ColumnUse, Match, Origin, Site
from jupyter_wes.graph.data.values import (
    HOLE,
    RECORDS,
    Evidence,
    Expression,
    Frame,
    Items,
    Named,
    Origins,
    Pairs,
    Text,
    Value,
    leaves,
    options,
    texts,
)
from jupyter_wes.graph.model import CONFIDENCES, Confidence

NOWHERE: Origins = frozenset()


class _Noted(NamedTuple):
    named: Named
    action: Action
    origins: Origins
    evidence: Evidence
    is_missing: bool
    top: Site | None


class Uses:
    def __init__(self) -> None:
        self.top: Site | None = None  # The statement of the file being run that led here.
        self.guards = 0  # Within `try`, or after a test for the column, one that is missing breaks nothing.
        self._known: dict[str, set[Origin]] = {}  # Seen to be made, or in a schema.
        self._assumed: dict[str, set[Origin]] = {}  # Read from a frame whose columns are not all known.
        self._doubted: list[tuple[Frame, Named, Site | None]] = []  # Later code may show these to be columns.
        self._noted: list[_Noted] = []
        self._waiting: dict[Named, bool] = {}  # Named by an expression, and whether that has met no frame yet.
        self._matched: list[tuple[At, tuple[Value, ...]]] = []

    def find(self, frame: Frame, name: str) -> Origins | None:
        """Where the column comes from, if anything has shown that the frame has it."""
        if name in frame.columns:
            return frame.columns[name]
        if name in frame.gone:
            return None
        assumed = self._assumed.get(name)
        shown = [group for group in frame.rest if not assumed.isdisjoint(group)] if assumed else []
        return NOWHERE.union(*shown) if shown else None

    def read(self, frame: Frame, text: Text, at: At, action: Action = Action.READ, may_lack: bool = False) -> Origins:
        name = text.value
        if not text.is_known or not name:
            return NOWHERE
        may_lack |= text.may_lack
        origins = self.find(frame, name)
        if origins is None:
            origins = next((made for pattern, made in frame.patterns.items() if Text(pattern).could_be(name)), None)
        is_missing = origins is None and (name in frame.gone or not (frame.rest or frame.is_open))
        if origins is None:
            origins = frame.gone.get(name, NOWHERE.union(*frame.rest))
            if len(frame.rest) == 1 and not is_missing and not may_lack:
                self._assumed.setdefault(name, set()).update(origins)
        if text.owner and origins != text.owner.columns.get(name):  # The label of one frame is used on another.
            self._matched.append((at, (text, Frame({name: origins}))))
        if text.owner and action == Action.LOADED:
            self._matched.append((at, (text, RECORDS)))
        if text.owner is None and not (is_missing and may_lack and not origins):
            self._note(frame, Named(text, at), action, origins, is_missing and not may_lack and not self.guards)
        return origins

    def read_all(
        self, frame: Frame, value: Value | None, at: At, action: Action = Action.READ, may_lack: bool = False
    ) -> dict[str, Origins]:
        """The names in a string, a list or a dict's keys, and those that expressions wait with."""
        found = {}
        for leaf in leaves(value):
            if isinstance(leaf, Text) and leaf.is_known:
                found[leaf.value] = self.read(frame, leaf, at, action, may_lack)
            elif isinstance(leaf, Expression):
                for named in leaf.reads:
                    self._waiting[named] = False
                    found[named.text.value] = self.read(frame, *named, action, may_lack)
        return found

    def read_known(self, frame: Frame, value: Value, at: At) -> None:
        """For strings that may as well be colours or titles."""
        for leaf in leaves(value):
            if not isinstance(leaf, Text):
                continue
            if leaf.value in frame.gone or self.find(frame, leaf.value) is not None:
                self.read(frame, leaf, at)
            elif frame.rest and leaf.owner is None:
                self._doubted.append((replace(frame, columns={}), Named(leaf, at), self.top))

    def make(self, frame: Frame, text: Text, at: At, is_new: bool = False, may_exist: bool = False) -> None:
        """A column that is assigned again stays the same column. One that is set in part `may_exist` unseen."""
        name = text.value
        if not text.is_known or not name:
            if name.strip(HOLE):
                frame.patterns[name] = frozenset({Origin(at.site, False)})
            elif text.owner is None:
                frame.is_open = True
            return
        origins = None if is_new else self.find(text.owner or frame, name)
        if not origins:
            origin = Origin(_site(Named(text, at)), False)
            self._known.setdefault(name, set()).add(origin)
            origins = frozenset({origin}).union(*(frame.rest if may_exist and name not in frame.gone else ()))
        frame.columns[name] = origins
        frame.gone.pop(name, None)
        if text.owner is None:
            self._note(frame, Named(text, at), Action.MADE, origins, False)

    def wait(self, names: Iterable[Named]) -> None:
        for named in names:
            self._waiting.setdefault(named, True)

    def confirm(self, frame: Frame, names: Iterable[str]) -> None:
        """A schema says that the frame has these."""
        for name in names:
            origins = frame.columns.get(name, NOWHERE.union(*frame.rest))
            self._known.setdefault(name, set()).update(origins)

    def look_up(self, key: Value | None, holder: Value | None, at: At) -> None:
        """A string is looked for in a dict or a list, or is compared with another."""
        for text in texts(key):
            for option in options(holder):
                if isinstance(option, Items) and option.owner:
                    found: list[Value] = [option.owner]
                elif isinstance(option, Pairs) and text.is_known:
                    found = [*option.entries.get(text.value, ())[:1]]
                else:
                    found = [*leaves(option, 1)]
                is_any_label = text.owner is not None and not text.is_known
                for other in found:
                    is_same = (
                        isinstance(other, Text) and other is not text and (is_any_label or other.value == text.value)
                    )
                    if is_same or other is RECORDS or (option is not other and isinstance(other, Frame)):
                        self._matched.append((at, (text, other)))

    def as_data(self, value: Value | None, at: At) -> None:
        """Its strings are compared with a column's values, or become such values. No rename reaches those."""
        inner = [item for one in options(value) if isinstance(one, Pairs) for _, item in one.entries.values()]
        for leaf in leaves(Items([*options(value), *inner]), 4):
            if isinstance(leaf, Text) and leaf.pieces and leaf.is_known and leaf.owner is None:
                self._matched.append((at, (leaf, RECORDS)))

    def align(self, frames: Iterable[Value], at: At) -> None:
        """Their columns are paired by name, as when they are stacked."""
        self._matched.append((at, tuple(one.copy() if isinstance(one, Frame) else one for one in frames)))

    def matches(self, name: str) -> Iterator[Match]:
        """Also of a longer string of which it is a part, as in `f"{name}_mean"`."""
        for at, sides in self._matched:
            known = [side for side in sides if isinstance(side, Text) and side.is_known]
            if any(name not in text.value for text in known):
                continue
            start = known[0].value.find(name) if known else 0
            spellings = frozenset(filter(None, (text.cut(start, start + len(name)).spelled for text in known)))
            origins = NOWHERE
            for side in sides if all(text.value == name for text in known) else ():
                frame = side.owner if isinstance(side, Text) else side
                if isinstance(frame, Frame) and name not in frame.gone:
                    origins |= self.find(frame, name) or NOWHERE.union(*frame.rest)
            yield Match(at.site, spellings, origins, RECORDS in sides)

    def finished(self) -> Iterator[ColumnUse]:
        for frame, named, top in self._doubted:
            if origins := self.find(frame, named.text.value):
                self._noted.append(_Noted(named, Action.READ, origins, frame.evidence, False, top))
        alone = (named for named, is_waiting in self._waiting.items() if is_waiting and named.text.is_known)
        unapplied = [_Noted(named, Action.READ, NOWHERE, Evidence(), False, None) for named in alone]
        for named, action, origins, evidence, is_missing, top in dict.fromkeys([*self._noted, *unapplied]):
            text, at = named
            confidence: Confidence = "guess"
            if evidence.is_frame:
                is_known = is_missing or not origins.isdisjoint(self._known.get(text.value, ()))
                confidence = "exact" if is_known else "inferred"
            elif text.pieces and isinstance(text.pieces[0].at.node, ast.Attribute):
                continue
            else:
                origins, is_missing = NOWHERE, False
            tops = frozenset({top} if top else ())
            site = _site(named)
            yield ColumnUse(text.value, action, site, text.spelled, at.symbol, origins, confidence, is_missing, tops)

    def _note(self, frame: Frame, named: Named, action: Action, origins: Origins, is_missing: bool) -> None:
        self._noted.append(_Noted(named, action, origins, frame.evidence, is_missing, self.top))


def merged(uses: Iterable[ColumnUse]) -> list[ColumnUse]:
    """One for each place, however many calls led there, in the order of the files."""
    found: dict[tuple[object, ...], list[ColumnUse]] = {}
    for use in uses:
        found.setdefault((use.name, use.site, use.action, use.spelled), []).append(use)
    single = [
        replace(
            min(same, key=lambda use: CONFIDENCES.index(use.confidence)),
            origins=_surest(NOWHERE.union(*(use.origins for use in same))),
            # A loader of several files may rename what only some of them have.
            is_missing=(all if same[0].action == Action.RENAMED else any)(use.is_missing for use in same),
            reached_from=frozenset(top for use in same for top in use.reached_from),
        )
        for same in found.values()
    ]
    return sorted(single, key=lambda use: (use.site.path, use.site.cell or 0, *use.site[2:], use.name, use.action))


def _surest(origins: Origins) -> Origins:
    """A loader that is also run by itself, without its caller's path, loads no other file for that."""
    sourced = {origin.site for origin in origins if origin.source}
    return frozenset(origin for origin in origins if origin.source or origin.site not in sourced)


def _site(named: Named) -> Site:
    """The name itself where it is written within the use, which may be a list of many lines."""
    spelled = named.text.spelled
    return spelled if spelled and named.at.holds(spelled) else named.at.site
