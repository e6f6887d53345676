"""The data of the user's modules that cells can change in place, as in `config.PARAMS["a"] = 2`.

It is looked at only after a run that names it, and before the first.
"""

from collections.abc import Collection, Iterator
from sys import intern
from types import FunctionType, ModuleType
from typing import NamedTuple

from jupyter_wes.kernel.journal import modules
from jupyter_wes.kernel.journal.fingerprints import Print, fingerprint
from jupyter_wes.kernel.journal.walking import class_name, is_a_library, loaded, stored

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
