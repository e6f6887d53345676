"""What a cell may do, given the imports, functions and classes of the cells before it. Nothing is run to find out.

`Names` takes cells one at a time: in the notebook's order for `effects_of`, or in the order in which a kernel ran them.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple
from weakref import WeakKeyDictionary

from jupyter_wes.notebook.code import calls
from jupyter_wes.notebook.code.bodies import Body, Call, Given, Keys, root_of
from jupyter_wes.notebook.code.cell_code import CellCode, Transform
from jupyter_wes.notebook.code.meanings import MAKERS, Meaning, Outside, Scope
from jupyter_wes.notebook.journal import Act, Effects, Kind, Subject, variable
from jupyter_wes.syntax.libraries import libraries

__all__ = ["CellCode", "Names", "Reach", "effects_of"]

ModuleActs = Callable[[Sequence["Reach"]], Sequence[set[Act]]]  # Of each cell, through the user's modules.


@dataclass(eq=False)
class Reach:
    """What one cell may do, also through the notebook's functions. The names include builtins and undefined ones.

    `may_read` are read after a branch or loop of its own that binds them: inputs only if another cell made them.
    `keys` has the variables that it uses by constant keys or attributes alone, and never binds.
    """

    digest: str
    reads: set[str] = field(default_factory=set)
    may_read: set[str] = field(default_factory=set)
    binds: set[str] = field(default_factory=set)  # Surely or not.
    surely_binds: frozenset[str] = frozenset()
    deletes: set[str] = field(default_factory=set)
    changes: set[str] = field(default_factory=set)  # May be changed in place.
    keys: dict[str, Keys] = field(default_factory=dict)
    dotted: set[str] = field(default_factory=set)  # As written, such as `pd.read_csv`.
    full_names: set[str] = field(default_factory=set)  # What it uses of imports, such as `pandas.read_csv`.
    attributes: set[str] = field(default_factory=set)  # With `*` if it may use any.
    imports: set[str] = field(default_factory=set)  # Such as `m`, `m.f` and `m.*`.
    strings: set[str] = field(default_factory=set)  # Those that may be paths.
    seeds: set[str] = field(default_factory=set)  # The states that it sets.
    states_read: set[str] = field(default_factory=set)
    acts: set[Act] = field(default_factory=set)
    binds_unknown: bool = False
    reads_unknown: bool = False


class _Followed(NamedTuple):
    """It holds for as long as the names that were `asked` for mean the same."""

    asked: dict[str, Meaning | None]
    star_imports: tuple[str, ...]
    reach: Reach
    left: dict[str, Meaning]


_followed: WeakKeyDictionary[CellCode, _Followed] = (
    WeakKeyDictionary()
)  # A notebook is followed at each pause in typing.


def effects_of(codes: Sequence[str], transform: Transform, module_acts: ModuleActs | None = None) -> list[Effects]:
    """Of a notebook's code cells, in order. `transform` is IPython's `transform_cell`."""
    names = Names()
    cells = [CellCode.of(code, transform) for code in codes]
    reaches = [names.follow(cell) for cell in cells]
    further: Sequence[set[Act]] = module_acts(reaches) if module_acts else [set()] * len(reaches)
    bound: set[str] = set()
    found = []
    for cell, reach, acts in zip(cells, reaches, further, strict=True):
        reads = reach.reads | (bound if reach.reads_unknown else reach.may_read & bound)
        bound |= reach.binds
        writes = reach.binds | reach.deletes | (reach.changes & bound)
        drawn = {state for state in reach.states_read if state != "working folder"}
        found.append(
            Effects(
                reach.digest,
                _subjects(reads, reach.states_read - reach.seeds),
                _subjects(writes, reach.seeds | drawn),
                frozenset(reach.acts | acts),
                reach.binds_unknown,
                _subjects(cell.body.imports, ()),
                _subjects(() if reach.binds_unknown else writes - reach.binds - reach.deletes, ()),
            )
        )
    return found


def _subjects(names: Iterable[str], states: Iterable[str]) -> frozenset[Subject]:
    return frozenset([*map(variable, names), *(Subject(Kind.STATE, state) for state in states)])


class Names:
    """What the names of a notebook stand for, as far as the cells so far say."""

    def __init__(self) -> None:
        self.meanings: dict[str, Meaning] = {}
        self.star_imports: tuple[str, ...] = ()
        self._sharers: defaultdict[str, set[str]] = defaultdict(set)

    def look(self, body: Body) -> Reach:
        """At a function, which binds nothing here."""
        return _Walk(self, body, "").reach

    def follow(self, cell: CellCode) -> Reach:
        """And remember what it binds. The answer is shared: do not change it."""
        body = cell.body
        self.star_imports = tuple(dict.fromkeys([*self.star_imports, *body.star_imports]))
        last = _followed.get(cell)
        is_as_before = last and all(self.meanings.get(name) == meaning for name, meaning in last.asked.items())
        if last is None or not is_as_before or last.star_imports != self.star_imports:
            last = _followed[cell] = self._follow_anew(cell)

        for rebound in body.surely_binds - body.stores:
            for name in self._sharers.pop(rebound, ()):
                if meaning := self.meanings.get(name):
                    self.meanings[name] = meaning._replace(shares=meaning.shares - {rebound})
        for name, meaning in last.left.items():
            self.meanings[name] = meaning
            for shared in meaning.shares:
                self._sharers[shared].add(name)
        for name in body.deletes - body.surely_binds:
            self.meanings.pop(name, None)
        return last.reach

    def _follow_anew(self, cell: CellCode) -> _Followed:
        body = cell.body
        walk = _Walk(self, body, cell.digest)
        reach, top = walk.reach, walk.top
        reach.may_read -= reach.reads
        not_by_keys = body.used_whole | reach.binds | walk.used_otherwise
        if not reach.reads_unknown:
            reach.keys = {name: keys for name, keys in body.keys.items() if name not in not_by_keys}
        left = {
            name: scope.last[name] for scope in walk.scopes.values() for name in scope.body.binds & scope.last.keys()
        }
        left.update((name, meaning) for name, meaning in top.last.items() if name.isidentifier())
        return _Followed(walk.outside.asked, self.star_imports, reach, left)


class _Walk:
    """From a cell through all the functions and methods that it may run."""

    def __init__(self, names: Names, body: Body, digest: str) -> None:
        self.outside = Outside(names.meanings, names.star_imports, {})
        self.reach = Reach(digest, may_read=set(body.may_read), surely_binds=body.surely_binds)
        self.top = Scope(body, self.outside)
        self.scopes = {body: self.top}
        self.bound: dict[Body, frozenset[str]] = {}  # What the cell has surely bound whenever this runs.
        self.classes: dict[Body, frozenset[str]] = {}
        self.queue: list[Body] = []
        self.changed: dict[Body, set[str]] = {}
        self.used_otherwise: set[str] = set()
        self._run(self.top)

    def _run(self, top: Scope) -> None:
        self._enter(top, None)
        while self.queue:
            while self.queue:
                body = self.queue.pop()
                if body not in self.scopes:
                    self.scopes[body] = Scope(body, self.outside, top)
                self._enter(self.scopes[body], self.bound[body])
            for body, bound in list(self.classes.items()):  # More attributes may have been named.
                self._want_methods(body, bound)
        for scope in self.scopes.values():
            self._judge_acts(scope)
            changed = self._changed_by(scope.body) - scope.body.local_names
            self.reach.changes.update(name for name in changed if name.isidentifier())

    def _enter(self, scope: Scope, bound: frozenset[str] | None) -> None:
        body, reach = scope.body, self.reach
        for name in body.reads - (bound or frozenset()):
            is_own = bound is not None and name in self.top.body.binds and name not in self.top.body.surely_binds
            (reach.may_read if is_own else reach.reads).add(name)
        if bound is not None:
            self.used_otherwise |= body.reads
        reach.binds |= body.binds
        reach.deletes |= body.deletes
        reach.attributes |= body.attributes
        reach.imports |= body.modules
        reach.strings |= body.strings
        reach.acts |= body.acts
        reach.binds_unknown |= body.binds_unknown
        reach.reads_unknown |= body.reads_unknown
        for dotted, bound_then in body.uses.items():
            root = root_of(dotted)
            meaning = scope.meaning(root)
            if root not in body.local_names:
                reach.dotted.add(dotted)
            reach.full_names.update(name for name in scope.full_names(dotted) if not name.startswith("?"))
            reach.full_names |= meaning.kept
            for each in meaning.runs:
                self._want(each, bound_then if bound is None else bound)
            for each in meaning.instance_of:
                self._want_methods(each, bound_then if bound is None else bound)
        for call in body.calls:
            if "." not in call.chain:
                for each in scope.meaning(root_of(call.chain)).made_by:
                    if each.methods is None:
                        self._want(each, bound or frozenset())

    def _want(self, body: Body, bound: frozenset[str]) -> None:
        if body in self.bound and self.bound[body] <= bound:
            return
        self.bound[body] = bound = self.bound.get(body, bound) & bound
        if body.methods is None:
            self.queue.append(body)
            return
        for each in [*(method for name in MAKERS for method in body.methods.get(name, ())), *self._bases(body)]:
            self._want(each, bound)
        self._want_methods(body, bound)

    def _want_methods(self, start: Body, bound: frozenset[str]) -> None:
        """Those that are named, the special ones, and those that a library's base class may call."""
        family = [start]
        for body in family:
            family += [base for base in self._bases(body) if base not in family]
        attributes = self.reach.attributes
        is_open = "*" in attributes or any(
            not self.top.meaning(root_of(base)).runs and base not in ("object", "ABC", "abc.ABC")
            for body in family
            for base in body.bases
        )
        for body in family:
            self.classes[body] = self.classes.get(body, bound) & bound
            for name, methods in (body.methods or {}).items():
                if name not in MAKERS and (is_open or name in attributes or calls.is_called_unnamed(name)):
                    for method in methods:
                        self._want(method, bound)

    def _bases(self, body: Body) -> list[Body]:
        return [
            each for base in body.bases for each in self.top.meaning(root_of(base)).runs if each.methods is not None
        ]

    def _judge_acts(self, scope: Scope) -> None:
        reach = self.reach
        for call in scope.body.calls:
            arguments = [
                calls.Argument(given.keyword, scope.full_names(given.chain)[-1], scope.texts(given))
                for given in call.arguments
            ]
            for name in scope.full_names(call.chain):
                reach.acts |= calls.acts_of_call(name, arguments)
                sets, reads = calls.states_of(name)
                reach.seeds |= sets
                reach.states_read |= reads
            handed = [name for given in call.arguments for name in scope.full_names(given.chain)]
            is_held = "." not in call.chain or call.chain.endswith((".fit", ".transform", ".compute"))
            if not all(map(calls.is_harmless, scope.full_names(call.chain))):
                reach.acts.update(act for name in handed for act in calls.acts_of_client(name))
            for name in [*handed, *(scope.meaning(root_of(call.chain)).kept if is_held else ())]:
                reach.acts |= calls.acts_of_reference(name)

    def _changed_by(self, body: Body) -> set[str]:
        """Its parameters too."""
        if body in self.changed or body not in self.scopes:
            return self.changed.get(body, set())
        scope = self.scopes[body]
        changed = self.changed[body] = set()
        for chain in body.stores:
            changed |= scope.shared(chain)
            if root_of(chain) + "[]" != chain:
                self.used_otherwise |= scope.shared(chain)
            self.used_otherwise |= scope.meaning(root_of(chain)).shares
        for call in body.calls:
            for chain in self._chains_changed(scope, call):
                changed |= scope.shared(chain)
                self.used_otherwise |= scope.shared(chain)
        return changed

    def _chains_changed(self, scope: Scope, call: Call) -> Iterator[str]:
        table = libraries()["changes"]
        receiver, _, method = call.chain.rpartition(".")
        meaning = scope.meaning(root_of(call.chain))
        positional = [given.chain for given in call.arguments if given.keyword is None]
        for given in call.arguments:
            if given.keyword in table["keywords"]:
                yield given.chain
            elif given.keyword in table["switches"] and given.chain != "?False":
                yield from (
                    [receiver, *positional[:1]] if calls.is_library(scope.full_names(call.chain)[-1]) else [receiver]
                )
            elif any(map(calls.is_generator, scope.full_names(given.chain))):
                yield given.chain
        if method in table["pass_their_object"] and positional:
            yield from self._chains_changed(scope, Call(positional[0], (Given(receiver), *call.arguments[1:]), False))

        classes = [body for body in (*meaning.instance_of, *meaning.runs) if body.methods is not None]
        own: list[tuple[Body, list[str]]] = [
            (body, []) for body in meaning.runs if body.methods is None and not receiver
        ]
        wanted = (method,) if receiver else ("__init__", "__call__")
        own += [
            (each, [receiver]) for body in classes for name in wanted for each in (body.methods or {}).get(name, ())
        ]
        for body, first in own:
            changed = self._changed_by(body)
            passed = dict(zip(body.parameters, [*first, *positional], strict=False))
            passed.update((given.keyword, given.chain) for given in call.arguments if given.keyword)
            yield from (chain for name, chain in passed.items() if name in changed or (name == "*" and changed))
        if own and not receiver:
            return
        for name in scope.full_names(call.chain):
            change = calls.change_by(name, call.is_statement and not own)
            is_imported = set(name).isdisjoint("?([") and (not receiver or scope.knows(root_of(call.chain)))
            is_function = is_imported and (not receiver or name.count(".") == 1 or not change.receiver)
            if change.receiver and not is_function:
                yield receiver
            if change.first_argument:
                yield from positional[:1]
            if is_imported and not calls.is_library(name):  # Its code is not at hand.
                yield from (given.chain for given in call.arguments)
