"""The settings that cells change for the whole process: Matplotlib's, pandas', the environment's, and modules' data.

Each key is a subject of its own, from the first run that changes it. So a cell depends on no setting that is only made
below it. Nothing tells who reads one, so that goes by what a run uses.
"""

import os
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from operator import is_
from sys import intern
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

from jupyter_wes.kernel.journal import modules
from jupyter_wes.kernel.journal.fingerprints import Print, fingerprint
from jupyter_wes.kernel.journal.walking import class_name, is_a_library, loaded, stored
from jupyter_wes.notebook.code.effects import Reach
from jupyter_wes.notebook.journal import ABSENT, CellRun, Kind, Subject, Value

_MATPLOTLIB = "Matplotlib's configuration"
_PANDAS = "pandas configuration"
_ENVIRONMENT = "environment"
_SET_BY_ANY_FIGURE = ("backend", "backend_fallback", "interactive")
_DRAWS = re.compile(r"plot|\b(hist|savefig)\b", re.IGNORECASE)
_FORMATS = {"print", "display", "to_string", "to_html", "set_option", "options"}
_MISSING = object()


class Use(NamedTuple):
    """What a run did that a setting may bear on."""

    libraries: frozenset[str]
    draws: bool
    shows: bool
    asks_environment: bool
    definitions: frozenset[str]  # Those that it reaches in the user's modules.

    @staticmethod
    def of(run: CellRun, reach: Reach, words: set[str], namespace: Mapping[str, object], result: object) -> "Use":
        names = (subject.name for subject in (*run.reads, *run.writes) if subject.kind == Kind.VARIABLE)
        modules = (class_name(type(thing))[0] for thing in (result, *map(namespace.get, names)))
        libraries = {name.partition(".")[0] for name in (*modules, *reach.full_names)}
        draws = "matplotlib" in libraries or "seaborn" in libraries or _DRAWS.search(" ".join(words)) is not None
        shows = result is not None or not words.isdisjoint(_FORMATS)
        asks_environment = not words.isdisjoint(("environ", "getenv", "expandvars"))
        defined = (subject.name for subject in run.reads if subject.kind == Kind.CODE)
        return Use(frozenset(libraries), draws, shows, asks_environment, frozenset(defined))

    def reads(self, setting: Subject) -> bool:
        if setting.name == _MATPLOTLIB:
            return self.draws
        if setting.name == _PANDAS:
            return "pandas" in self.libraries and (self.shows or not setting.file.startswith("display."))
        if setting.name != _ENVIRONMENT:
            return setting.name.rpartition(".")[2] in self.definitions
        return self.asks_environment or setting.file.partition("_")[0].lower() in self.libraries


class Settings:
    """`values` has those that a run has changed. A subject's `file` is its key."""

    def __init__(self) -> None:
        self.values: dict[Subject, Value] = {}
        self._seen = _current()
        self._data = ModuleData()
        self._uses: dict[int, Use] = {}  # By the run's number.

    def catch_up(self, words: Collection[str]) -> None:
        """With what was changed between runs, which is no cell's doing. `words` are those of the next run."""
        self._data.before(words)
        self.values = self.values | {subject: new for subject, (_, new) in self._changes() if subject in self.values}

    def settle(self, run: CellRun, use: Use, earlier: Sequence[CellRun], stores: Collection[str]) -> list[CellRun]:
        """All runs, this one last, with the settings that they read and wrote. `stores` are its targets."""
        self._data.after(use.definitions)
        targets = {word for chain in stores for word in re.findall(r"\w+", chain)}
        for name in self._data.digests.keys() - self._seen.keys():  # The run has imported it.
            if name.rpartition(".")[2] in targets:
                self._seen[name] = {}
        changes = dict(self._changes())
        first = {subject: old for subject, (old, _) in changes.items() if subject not in self.values}
        reads = {subject: value for subject, value in self.values.items() if use.reads(subject)}
        self.values = self.values | {subject: new for subject, (_, new) in changes.items()}
        # To set a key to what it is already leaves no trace, so a cell is taken to set what it set before.
        same = (each for each in reversed(earlier) if (each.cell_id or each.digest) == (run.cell_id or run.digest))
        last = next(same, run) if self.values else run
        writes = {subject: self.values[subject] for subject in self.values.keys() & {*changes, *last.writes}}
        reads = {each: value for each, value in reads.items() if each not in writes or _adds_to(each, run, earlier)}

        self._uses[run.number] = use
        if len(self._uses) > 2 * len(earlier) + 1:
            self._uses = {each.number: self._uses[each.number] for each in (*earlier, run) if each.number in self._uses}
        runs = [self._having_read(each, first) for each in earlier] if first else earlier
        return [*runs, replace(run, reads={**run.reads, **reads}, writes={**run.writes, **writes})]

    def _having_read(self, run: CellRun, values: Mapping[Subject, Value]) -> CellRun:
        use = self._uses.get(run.number)
        read = {subject: value for subject, value in values.items() if use and use.reads(subject)}
        return replace(run, reads={**run.reads, **read}) if read else run

    def _changes(self) -> Iterator[tuple[Subject, tuple[Value, Value]]]:
        seen, self._seen = self._seen, _current() | self._data.digests
        for name, now in self._seen.items():
            before = seen.get(name, now)
            if list(before) == list(now) and all(map(is_, before.values(), now.values())):
                continue
            for key in now.keys() | before.keys():
                if before.get(key, _MISSING) is now.get(key, _MISSING) or key in _SET_BY_ANY_FIGURE:
                    continue
                things = before.get(key, _default(name, key)), now.get(key, _MISSING)
                if things[0] is not things[1]:
                    old, new = map(_value, things)
                    if not old.matches(new):
                        yield Subject(Kind.STATE, name, os.fsdecode(key)), (old, new)


def _adds_to(setting: Subject, run: CellRun, earlier: Sequence[CellRun]) -> bool:
    """A change to a list, say, keeps what another cell has put there."""
    writers = (each.cell_id or each.digest for each in earlier if setting in each.writes)
    return setting.file == WHOLE and any(cell != (run.cell_id or run.digest) for cell in writers)


def _value(thing: object) -> Value:
    return ABSENT if thing is _MISSING else fingerprint(thing).value


def _current() -> dict[str, dict[Any, object]]:
    return {
        _MATPLOTLIB: dict(dict.items(loaded("matplotlib").get("rcParams", {}))),
        _PANDAS: dict(_flattened(loaded("pandas._config.config").get("_global_config", {}))),
        _ENVIRONMENT: dict(stored(os.environ).get("_data", {})),
    }


def _default(name: str, key: str) -> object:
    """For a library that the same run has imported."""
    if name == _MATPLOTLIB:
        return dict.get(loaded("matplotlib").get("rcParamsOrig", {}), key, _MISSING)
    option = loaded("pandas._config.config").get("_registered_options", {}).get(key) if name == _PANDAS else None
    return option.defval if option else _MISSING


def _flattened(options: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, object]]:
    for key, value in options.items():
        if type(value) is dict:
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


# The data of the user's modules that cells can change in place, as in `config.PARAMS["a"] = 2`.
# It is looked at only after a run that names it, and before the first.


WHOLE = "*"  # The key for all but the parts.


class _Seen(NamedTuple):
    id: int
    found: Print


class ModuleData:
    """`digests` has each by its full name and then by key, column or attribute. Equal ones are the same object."""

    def __init__(self) -> None:
        self.digests: dict[str, dict[str, object]] = {}
        self._seen: dict[str, _Seen] = {}

    def before(self, words: Collection[str]) -> None:
        """Also takes in what a reload has made anew."""
        for name in {*self._seen, *_named(words)}:
            if name not in self._seen or self._seen[name].id != id(_thing(name)):
                self._look(name)

    def after(self, words: Collection[str]) -> None:
        for name in _named(words):
            seen = self._seen.get(name)
            if seen is None or seen.found.holds or seen.id != id(_thing(name)):
                self._look(name)

    def _look(self, name: str) -> None:
        thing, seen = _thing(name), self._seen.get(name)
        attributes = {} if is_a_library(class_name(type(thing))[0]) else stored(thing)
        is_record = attributes and not issubclass(type(thing), dict | list | set)
        found = fingerprint(attributes if is_record else thing)
        found = found.following(seen.found) if seen else found
        self._seen[name] = _Seen(id(thing), found)
        if found.holds:
            digests = {f"[{key}]": part for key, part in found.value.parts.items()} | {WHOLE: found.value.digest}
            self.digests[name] = {key: intern(digest) for key, digest in digests.items()}
        else:
            self.digests.pop(name, None)


def _named(words: Collection[str]) -> Iterator[str]:
    for module in modules.loaded_names():
        members = loaded(module)
        for name in members.keys() & words:
            if not name.startswith("__") and not issubclass(type(members[name]), FunctionType | ModuleType | type):
                yield f"{module}.{name}"


def _thing(name: str) -> object:
    module, _, member = name.rpartition(".")
    return loaded(module).get(member)
