"""What runs leave where no variable shows it: the global random generators, the working folder, and the attributes
that cells assign in the user's own modules. The first are named as in `syntax/libraries.toml`.
"""

import os
import sys
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from types import ModuleType

from xxhash import xxh3_128_hexdigest

from jupyter_wes.kernel.journal.fingerprints import fingerprint
from jupyter_wes.kernel.journal.walking import is_a_library, loaded, stored
from jupyter_wes.notebook.journal import Kind, Subject, Value

WORKING_FOLDER = Subject(Kind.STATE, "working folder")
_RANDOM = Subject(Kind.STATE, "random seed")
_NUMPY = Subject(Kind.STATE, "NumPy's random seed")
_TORCH = Subject(Kind.STATE, "PyTorch's random seed")


class States:
    def __init__(self) -> None:
        self._assigned: dict[Subject, tuple[int, Value] | None] = {}  # Each with its object's id.

    def now(self) -> dict[Subject, Value]:
        """This is asked twice for each run, so the usual generators are hashed directly."""
        found = {}
        if generator := loaded("random").get("_inst"):
            _, twister, spare = generator.getstate()
            found[_RANDOM] = Value(f"{hash(twister)} {spare}")
        if generator := loaded("numpy.random.mtrand").get("_rand"):
            state = generator.get_state(legacy=False)
            if state["bit_generator"] == "MT19937":
                state["state"]["key"] = xxh3_128_hexdigest(state["state"]["key"])
            found[_NUMPY] = _digest(repr(state))
        if generator := loaded("torch").get("default_generator"):
            found[_TORCH] = fingerprint(generator).value
        with suppress(OSError):
            found[WORKING_FOLDER] = _digest(os.getcwd())  # noqa: PTH109
        for subject, known in self._assigned.items():
            module, _, name = subject.name.rpartition(".")
            thing = loaded(module).get(name)
            if known is None or known[0] != id(thing):
                known = self._assigned[subject] = id(thing), fingerprint(thing).value
            found[subject] = known[1]
        return found

    def note_assigned(self, targets: Iterable[str], namespace: Mapping[str, object]) -> set[Subject]:
        """Those of a run's targets that are like `config.LIMIT`."""
        subjects = set()
        for target in targets:
            root, *path = target.split(".")
            owner = namespace.get(root)
            for name in path[:-1]:
                owner = stored(owner).get(name) if type(owner) is ModuleType else None
            if path and type(owner) is ModuleType and path[-1] in stored(owner):
                module = stored(owner).get("__name__")
                if type(module) is str and sys.modules.get(module) is owner and not is_a_library(module):
                    subjects.add(Subject(Kind.STATE, f"{module}.{path[-1]}"))
        self._assigned.update(dict.fromkeys(subjects))
        return subjects

    def named(self, words: Collection[str]) -> list[Subject]:
        """The assigned attributes that code with these words in it may read."""
        return [subject for subject in self._assigned if subject.name.rpartition(".")[2] in words]


def _digest(text: str) -> Value:
    return Value(xxh3_128_hexdigest(os.fsencode(text)))
