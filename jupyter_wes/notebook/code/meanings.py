"""What a name may stand for, by the text alone: an import, a string, a function, or a part of another variable."""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from jupyter_wes.notebook.code import calls
from jupyter_wes.notebook.code.bodies import Body, Given, root_of
from jupyter_wes.syntax.libraries import libraries

_MOST_MEANINGS = 8  # Of one name in one cell.
_LONGEST_NAME = 200  # `df = df.dropna()` makes it longer each time.
MAKERS = ("__init__", "__new__", "__post_init__", "__init_subclass__")


class Meaning(NamedTuple):
    """What a name may stand for."""

    full_names: tuple[str, ...] = ()
    texts: tuple[str, ...] = ()
    shares: frozenset[str] = frozenset()  # The variables that a change of it may change.
    runs: frozenset[Body] = frozenset()  # The functions and classes that it is or holds.
    instance_of: frozenset[Body] = frozenset()
    made_by: frozenset[Body] = frozenset()  # To call it may run what these define.
    kept: frozenset[str] = frozenset()  # The full names of the functions that it holds.

    def joined(self, other: "Meaning") -> "Meaning":
        return Meaning(
            tuple(dict.fromkeys(self.full_names + other.full_names))[-_MOST_MEANINGS:],
            tuple(dict.fromkeys(self.texts + other.texts)),
            self.shares | other.shares,
            self.runs | other.runs,
            self.instance_of | other.instance_of,
            self.made_by | other.made_by,
            self.kept | other.kept,
        )


_UNKNOWN = Meaning(("?",))


class Outside(NamedTuple):
    """What earlier cells have left, and a note of what was `asked` of it."""

    meanings: Mapping[str, Meaning]
    star_imports: tuple[str, ...]
    asked: dict[str, Meaning | None]

    def ask(self, name: str) -> Meaning | None:
        self.asked[name] = found = self.meanings.get(name)
        return found


class Scope:
    """The names of one body. Where it binds a name twice, a use is taken for either."""

    def __init__(self, body: Body, outside: Outside, top: "Scope | None" = None) -> None:
        self.outside = outside
        self.body = body
        self.top = top
        self.any: dict[str, Meaning] = {}
        self.last: dict[str, Meaning] = {}
        for name, definitions in body.definitions.items():
            self._note(name, Meaning(("?",), runs=frozenset(definitions)))
        for name, full_name in body.imports.items():
            self._note(name, Meaning((full_name,)))
        for target, given in body.assigned:
            meaning, name = self._meaning_of(given), root_of(target)
            if name != target:  # It is put into something.
                held = meaning._replace(
                    full_names=(),
                    shares=frozenset(),
                )
                self.any[name] = self.last[name] = self.meaning(name).joined(held)
            elif given.chain == "?definition" and name in body.definitions:
                self._note(name, meaning.joined(Meaning(runs=frozenset(body.definitions[name]))))
            else:
                self._note(name, meaning)

    def _note(self, name: str, meaning: Meaning) -> None:
        body = self.body
        is_input = name in body.reads or name in body.may_read or name not in body.surely_binds
        earlier = self.any.get(name) or (self._outer(name) if is_input else None)
        self.any[name] = earlier.joined(meaning) if earlier else meaning
        is_certain = name in body.surely_binds and name not in self.last
        self.last[name] = meaning if is_certain else self.any[name]

    def _outer(self, name: str) -> Meaning | None:
        if name in self.body.local_names:
            return None
        return (self.top.any.get(name) if self.top else None) or self.outside.ask(name)

    def meaning(self, name: str) -> Meaning:
        if found := self.any.get(name) or self._outer(name):
            return found
        if name in self.body.local_names:
            return _UNKNOWN
        if name.startswith("?"):
            return Meaning((name,))
        usual = libraries()["imports"]["aliases"].get(name, name)
        return Meaning((usual, *(f"{module}.{name}" for module in self.outside.star_imports)))

    def knows(self, name: str) -> bool:
        return name in self.any or self._outer(name) is not None

    def full_names(self, chain: str) -> list[str]:
        root = root_of(chain)
        rest = chain[len(root) :]
        return [name + rest for name in self.meaning(root).full_names]

    def texts(self, given: Given) -> tuple[str, ...]:
        named = [text for name in given.names for text in self.meaning(name).texts]
        return tuple(dict.fromkeys([*given.texts, *named]))

    def shared(self, chain: str) -> set[str]:
        """The variables that a change of what the chain gives may change."""
        root = root_of(chain)
        if root.startswith("?") or not calls.shares_with_receiver(chain):
            return set()
        return {root, *self.meaning(root).shares}

    def _meaning_of(self, given: Given) -> Meaning:
        full_names = tuple(name if len(name) < _LONGEST_NAME else "?" for name in self.full_names(given.chain))
        shares = self.shared(given.chain)
        if given.chain.startswith("?holder"):
            shares.update(each for name in given.names for each in self.shared(name))
        elif any(name.endswith("()") and calls.holds_arguments(name[:-2]) for name in full_names):
            shares.update(each for name in given.mentions for each in self.shared(name))
        runs: set[Body] = set()
        instance_of: set[Body] = set()
        made_by: set[Body] = set()
        kept: set[str] = set()
        # What `df.apply(f)` gives does not hold `f`, but what `partial(f)` or `Pipeline([f])` gives does.
        is_keeper = not given.chain.endswith(")") or any(map(calls.keeps_functions, full_names))
        for mention in given.mentions:
            meaning = self.meaning(root_of(mention))
            is_called = mention.endswith("()")
            if is_called or is_keeper:
                instance_of |= meaning.instance_of
            if is_called:
                made_by |= meaning.runs
                instance_of.update(self._classes_made_by(meaning.runs))
            elif is_keeper:
                runs |= meaning.runs
                kept |= meaning.kept
                kept.update(name for name in self.full_names(mention) if not name.startswith("?") and "(" not in name)
        bodies = frozenset(runs), frozenset(instance_of), frozenset(made_by)
        return Meaning(full_names, self.texts(given), frozenset(shares), *bodies, frozenset(kept))

    def _classes_made_by(self, bodies: Iterable[Body]) -> Iterator[Body]:
        queue = list(bodies)
        seen = set(queue)
        for body in queue:
            if body.methods is not None:
                yield body
            makers = [each for name in MAKERS for each in (body.methods or {}).get(name, ())]
            for each in [*makers, *(found for name in body.reads for found in self.meaning(name).runs)]:
                if each not in seen:
                    seen.add(each)
                    queue.append(each)
