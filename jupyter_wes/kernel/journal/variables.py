"""The notebook's variables as last seen, and what one run does to them."""

import dis
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import _lru_cache_wrapper, lru_cache
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

from jupyter_wes.kernel.journal.fingerprints import Print, fingerprint
from jupyter_wes.kernel.journal.modules import is_installed
from jupyter_wes.kernel.journal.walking import BUDGET, class_name, has_member, stored
from jupyter_wes.notebook.code.calls import is_called_unnamed
from jupyter_wes.notebook.code.effects import Reach
from jupyter_wes.notebook.code.meanings import MAKERS
from jupyter_wes.notebook.journal import ABSENT, CellRun, PartsUsed, Subject, Value, variable

_IPYTHONS = re.compile(r"_{1,3}|_i{1,3}|_i?\d+|_[iod]h|__\w+__|_exit_code|In|Out|get_ipython|exit|quit|open")
_CHEAP = BUDGET // 500
_MAX_FOLLOWED = 100
_PATH = type(Path())


class Variables:
    """`prints` has each variable that a run has touched."""

    def __init__(self, namespace: dict[str, Any]) -> None:
        self.namespace = namespace
        self.prints: dict[str, Print] = {}
        self._ids = self.identities()
        self._checked: set[str] = set()  # Since other code last ran, such as a widget's callback.

    def identities(self) -> dict[str, int]:
        return {name: id(thing) for name, thing in self.namespace.copy().items() if type(name) is str}

    def rebound(self) -> set[str]:
        """The names that have appeared, vanished or got another object since this was last asked."""
        before, self._ids = self._ids, self.identities()
        return {name for name, _ in before.items() ^ self._ids.items() if is_users(name)}

    def distrust(self) -> None:
        self._checked.clear()

    def catch_up(self) -> None:
        """With what was bound between runs."""
        for name in self.rebound() & self.prints.keys():
            self.take(name, is_written=True)

    def before_use(self, name: str) -> Print | None:
        """A small list or the like is looked at again in any case, since a thread may have changed it."""
        known = self.prints.get(name)
        if known is None or name not in self._checked or (len(known.holds) == 1 and known.cost <= _CHEAP):
            return self.take(name)
        return known

    def take(self, name: str, is_written: bool = False, parts: Collection[str] | None = None) -> Print | None:
        """If it `is_written`, in those `parts` or all over, what is inexact there gets a new token."""
        before = self.prints.pop(name, None)
        if name not in self.namespace:
            return None
        found = fingerprint(self.namespace[name])
        if before and (parts is not None or not is_written):
            found = found.following(before, parts if is_written and parts else ())
        self.prints[name] = found
        self._checked.add(name)
        return found

    def shares(self, written: Collection[Subject]) -> dict[Subject, frozenset[Subject]]:
        """As in `CellRun`."""
        mutable = {name: (self._ids.get(name), found.exposes) for name, found in self.prints.items() if found.exposes}
        shares = {}
        for subject in written:
            if subject.name in mutable:
                own_id, own = mutable[subject.name]
                others = {name for name, (key, exposes) in mutable.items() if key in own or own_id in exposes}
                if others := others - {subject.name}:
                    shares[subject] = frozenset(map(variable, others))
        return shares


def is_users(name: str) -> bool:
    return not _IPYTHONS.fullmatch(name)


def value_of(found: Print | None) -> Value:
    return found.value if found else ABSENT


class Touch:
    """What one run reads and writes of the variables. It is made before the run, and settled after it."""

    def __init__(self, variables: Variables, reach: Reach) -> None:
        self.reads: dict[Subject, Value] = {}
        self.writes: dict[Subject, Value] = {}
        self.in_place: set[Subject] = set()
        self.parts: dict[Subject, PartsUsed] = {}
        self.found: dict[str, Print | None] = {}  # All that it may read, as it was.
        self.words = set(reach.attributes) | reach.reads  # The names in its code and in the functions that it reaches.
        self.strings = set(reach.strings)
        self.rebound: set[str] = set()
        self._kept: dict[Subject, Value] = {}  # It may have bound these, but they hold the same object, of this value.
        self._variables = variables
        self._reach = reach
        self._binds = reach.binds | reach.deletes
        self._changes = set(reach.changes)
        self._whole: set[str] = set()  # Those that a live function reads, in whatever way.
        everything = variables.prints.keys() - reach.surely_binds if reach.reads_unknown else ()
        self._look([*reach.reads, *reach.may_read, *everything])
        self._look_in_modules()
        for name, keys in reach.keys.items():
            if name not in self._whole and self._are_parts(name, keys.read | keys.written, keys.attributes):
                self.parts[variable(name)] = PartsUsed(frozenset(keys.read), frozenset(keys.written))

    def include(self, inner: Reach) -> None:
        """Code that the cell runs through the shell, as `%run other.ipynb` does."""
        self.rebound |= self._variables.rebound()
        self._look((inner.reads | inner.may_read) - self.rebound)
        self._binds |= inner.binds
        self._changes |= inner.changes

    @property
    def globals_read(self) -> set[Subject]:
        """By the notebook's functions that it reaches."""
        return {variable(name) for name in self._whole if name in self._variables.prints}

    def excuse(self, names: Iterable[str]) -> None:
        """Another run has written them meanwhile."""
        for name in self.found.keys() & names:
            self.reads[variable(name)] = value_of(self.found.pop(name))

    def _look(self, names: Iterable[str]) -> None:
        """At those variables, and at the globals of the notebook's functions that they hold."""
        queue = list(names)
        functions: dict[FunctionType, bool] = {}  # And whether it came with a class that the cell may call.
        while True:
            for name in queue:
                if name not in self.found and is_users(name):
                    found = self.found[name] = self._variables.before_use(name)
                    is_class = issubclass(type(self._variables.namespace.get(name)), type)
                    for each in found.code if found else ():
                        if type(each) is FunctionType:
                            functions[each] = is_class or functions.get(each, False)
            queue = []
            if not (called := [each for each in functions if self._may_call(each.__code__, functions[each])]):
                return
            for function in called:
                del functions[function]
                used = _names_in(function.__code__)
                is_notebooks = function.__globals__ is self._variables.namespace
                if is_notebooks or "-packages" not in function.__code__.co_filename:
                    self.words |= used.words
                    self.strings |= used.strings
                if is_notebooks:
                    self._whole |= used.loads
                    self._binds |= used.stores
                    queue += used.loads - self._reach.surely_binds - self._reach.may_read

    def _look_in_modules(self) -> None:
        """For the readers and paths in the user's modules, since compiled code opens files unheard."""
        queue: list[Any] = [self._variables.namespace.get(name) for name in self.found]
        seen = set()
        for each in queue:
            if type(each) is ModuleType and id(each) not in seen and _is_own(names := stored(each)):
                queue += _named(names, self.words)
            elif type(each) is _lru_cache_wrapper and id(each) not in seen:
                queue.append(stored(each).get("__wrapped__"))
            elif type(each) is FunctionType and id(each) not in seen and _is_own(each.__globals__):
                used = _names_in(each.__code__)
                self.words |= used.words
                self.strings |= used.strings
                held = [*_named(each.__globals__, used.loads), *(each.__defaults__ or ())]
                self.strings |= {str(value) for value in held if _is_short_text(value)}
                queue += held
            else:
                continue
            seen.add(id(each))
            if len(seen) >= _MAX_FOLLOWED:
                return

    def _may_call(self, code: CodeType, may_construct: bool) -> bool:
        owner, _, name = code.co_qualname.rpartition(".")
        if not owner or owner.endswith(">") or name in self.words or "*" in self.words:
            return True
        return may_construct if name in MAKERS else is_called_unnamed(name)

    def _are_parts(self, name: str, keys: Collection[str], attributes: Collection[str]) -> bool:
        """A subclass may do anything with a key, and `df.shape` is no column even if there is one of that name."""
        kind = type(self._variables.namespace.get(name))
        if not (found := self.found.get(name)) or not found.value.parts:
            return False
        if kind is dict:
            return not attributes
        module, _ = class_name(kind)
        is_member = any(has_member(kind, each) for each in attributes)
        is_table = module.partition(".")[0] in ("pandas", "polars", "pyarrow")
        written = self._reach.keys[name].written
        return is_table and not is_member and all(key in found.value.parts or key in written for key in keys)

    def settle(self, has_failed: bool, own: Collection[str]) -> None:
        """`own` are the variables that this same cell was the last to write."""
        variables, reach = self._variables, self._reach
        self.rebound |= variables.rebound()
        rebound = self.rebound | (set() if has_failed else set(filter(is_users, reach.surely_binds)))
        may_bind = set(filter(is_users, self._binds)) | set(own if reach.binds_unknown else ())
        before = variables.prints | self.found
        changed: set[int] = set()  # What a change may have reached.
        written: dict[int, Collection[str] | None] = {}  # What may have been written unseen, and in which parts.

        for name in sorted(rebound | may_bind | self.found.keys()):
            subject, old = variable(name), before.get(name)
            is_read = name in self.found and not (name in reach.may_read and (name in rebound or name in own))
            may_change = old is not None and name in self.found and (name in self._changes or old.has_iterator)
            is_bound = name in rebound or name in may_bind
            used = self.parts.get(subject)
            parts = used.written if used and old and not old.has_iterator and not is_bound else None
            if old and not old.holds and not is_bound:
                new: Print | None = old  # Nothing in it can change.
            else:
                new = variables.take(name, may_change or is_bound, parts)
            differs = not value_of(new).matches(value_of(old))
            if is_read:
                self.reads[subject] = value_of(old)
            if old and name in self.found and (differs or name in self.rebound):
                changed |= old.holds
            if old and may_change:
                written.update((key, parts if written.get(key, parts) == parts else None) for key in old.exposes)
            is_same_object = old is not None and new is not None and name not in self.rebound
            if old and is_same_object and differs and old.holds and (is_read or not is_bound):
                self._note_change(subject, old.value, value_of(new))
            elif name in rebound or differs or (name in may_bind and name in own):
                self.writes[subject] = value_of(new)
            if old and is_same_object and name in self._binds and not (is_read or has_failed or name in rebound):
                self._kept[subject] = old.value
                self.writes[subject] = value_of(new)
            if used and old and new and not _differs_only_in(old.value, new.value, used.written):
                del self.parts[subject]
        if changed or written:
            self._settle_aliases(before, changed, written, rebound | may_bind)

    def passed_on(self, reads: Mapping[Subject, Value], runs: Sequence[CellRun]) -> dict[Subject, Value]:
        """What it reads beside `reads`. Where `if c: n = 1` finds 1 in `n`, nothing shows whether it bound the name.

        So it depends on the value that it found, unless the same code has bound the name before, on the same inputs.
        """
        alike = [run for run in runs if run.digest == self._reach.digest and reads.items() <= run.reads.items()]
        bound = {subject for run in alike for subject in run.writes if subject not in run.reads}
        return {subject: value for subject, value in self._kept.items() if subject not in bound}

    def _settle_aliases(
        self,
        before: Mapping[str, Print | None],
        changed: set[int],
        written: Mapping[int, Collection[str] | None],
        bound: Collection[str],
    ) -> None:
        for name, old in before.items():
            subject = variable(name)
            if old is None or name in bound or subject in self.writes:
                continue
            is_written = not written.keys().isdisjoint(old.unseen)
            if is_written or (name not in self.found and not changed.isdisjoint(old.holds)):
                parts = written.get(id(self._variables.namespace.get(name))) if old.value.parts else None
                new = value_of(self._variables.take(name, is_written, parts))
                if not new.matches(old.value):
                    self.parts.pop(subject, None)
                    self._note_change(subject, old.value, new)

    def _note_change(self, subject: Subject, old: Value, new: Value) -> None:
        self.reads[subject] = old
        self.writes[subject] = new
        self.in_place.add(subject)


def _is_own(module: dict[str, Any]) -> bool:
    file = dict.get(module, "__file__")
    return type(file) is str and not is_installed(file)


def _is_short_text(value: object) -> bool:
    return type(value) is _PATH or (type(value) is str and len(value) < 400)


def _named(module: dict[str, Any], names: Iterable[str]) -> list[object]:
    return [dict.get(module, name) for name in sorted(names) if dict.__contains__(module, name)]


def _differs_only_in(old: Value, new: Value, written: Collection[str]) -> bool:
    others = (old.parts.keys() | new.parts.keys()) - set(written)
    return old.matches(new, others) and all(name in new.parts for name in written)


class _Used(NamedTuple):
    loads: frozenset[str]
    stores: frozenset[str]
    words: frozenset[str]
    strings: frozenset[str]


@lru_cache(maxsize=2048)
def _names_in(code: CodeType) -> _Used:
    loads, stores, words, strings = (set[str]() for _ in range(4))
    for each in _nested(code):
        words.update(each.co_names)
        strings.update(constant for constant in each.co_consts if type(constant) is str and len(constant) < 400)
        for instruction in dis.get_instructions(each):
            if instruction.opname == "LOAD_GLOBAL":
                loads.add(instruction.argval)
            elif instruction.opname in ("STORE_GLOBAL", "DELETE_GLOBAL"):
                stores.add(instruction.argval)
    return _Used(frozenset(loads - stores), frozenset(stores), frozenset(words), frozenset(strings))


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if type(constant) is CodeType:
            yield from _nested(constant)
