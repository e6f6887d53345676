"""What becomes of the workspace's functions and objects in a Python library's hands, by the table of libraries."""

from typing import TYPE_CHECKING

from jupyter_wes.graph.resolve import library
from jupyter_wes.graph.resolve.callbacks import Row, callbacks, name_of
from jupyter_wes.graph.resolve.changes import Mention
from jupyter_wes.graph.resolve.signatures import Call, outline
from jupyter_wes.graph.resolve.values import CLASSES, INSTANCES, UNKNOWN, Value, Values, concrete, known, union

if TYPE_CHECKING:
    from jupyter_wes.graph.resolve.inference import Types

CALLABLES = ("function", "partial", *INSTANCES, *CLASSES)


class Frameworks:
    def __init__(self, types: "Types") -> None:
        self._types = types
        self._names = types.names
        self._program = types.program

    def has_library_base(self, cls: int) -> bool:
        """A base that cannot be found counts too: `import *` from a library may have brought it."""
        return self._names.ask(self._has_library_base, False, cls)

    def entry_points(self, cls: int) -> list[int]:
        """What the `__call__` that a class inherits from a library runs."""
        if not self.has_library_base(cls):
            return []
        return next(filter(None, (self._names.methods(cls, name) for name in callbacks().called_as)), [])

    def are_in_use(self) -> bool:
        """Whether any class has such a method, so that any attribute that is called may hold a layer."""
        return self._names.ask(self._are_in_use, False)

    def method_result(self, owner: Value, name: str) -> Values:
        """What a method that is not the workspace's returns. Empty unless the table says."""
        table = callbacks()
        if name not in (table.return_instance if owner[0] in CLASSES else table.return_self):
            return ()
        if owner[0] not in (*INSTANCES, *CLASSES):
            return (owner,) if owner[0] == "holder" else ()
        cls = owner[1]
        if self._program.family(cls) != "python" or self._names.member(cls, name) or self._names.has_field(cls, name):
            return ()
        if not self.has_library_base(cls):
            return ()
        return (("instance", cls, ()),) if owner[0] in CLASSES else (owner,)

    def call_result(self, file: int, call: Call) -> Values:
        """What a library's function returns. Empty unless the table says, and it is something of ours."""
        table = callbacks()
        name = name_of(call[1])
        if name not in table.giving or self._program.family(file) != "python":
            return ()
        if name in table.holders:
            held = self.handed(file, call)
            return (("holder", table.holders[name], held),) if held else ()
        if name in table.return_parts:
            return (("list", self.handed(file, call)),)
        if name in table.return_argument:
            given = [self._types.objects(file, argument) for argument in call[2]]
            if not any(value[0] in (*INSTANCES, "holder", "function") for values in given for value in values):
                return ()
            return given[0] if len(given) == 1 else (*given[0], ("tuple", tuple(given)))
        return self._result_with_callback(file, call, table.functions[name][0])

    def _result_with_callback(self, file: int, call: Call, row: Row) -> Values:
        for place, function in row.functions(call) if row.gives or len(call[2]) == 1 else ():
            if not row.gives:  # Else it would be taken for a wrapper of the function.
                is_ours = any(value[0] == "function" for value in self._names.resolve(file, function) or ())
                return UNKNOWN if is_ours else ()
            callees = tuple(v for v in self._types.objects(file, function) if v[0] in (*CALLABLES, "fn"))
            if callees and row.gives == "partial":
                bound = outline(("call", None, *row.passed_on(call, place)))
                return tuple(("partial", callee, bound) for callee in callees)
            if callees:
                results = concrete(self._types.calls.result(file, ("call", function, (), ()))) or UNKNOWN
                return (("list", results),) if row.gives == "results" else results
        return ()

    def handed(self, file: int, call: Call) -> Values:
        """All of the workspace's objects and functions among a call's arguments, however they are packed."""
        arguments = (*call[2], *(value for _, value in call[3]))
        return known(union(contents(self._types.objects(file, argument)) for argument in arguments))

    def _has_library_base(self, cls: int) -> bool:
        return any(
            base[0] != "instance" and not (base[0] == "outside" and base[1] in library.UNIVERSAL_BASES)
            for holder in self._names.lineage(cls)
            for base in self._names.bases(holder)
        )

    def _are_in_use(self) -> bool:
        methods = (
            m for name in callbacks().called_as for m in self._program.defined(Mention.METHOD + name, ("method",))
        )
        return any(
            self._program.family(m) == "python" and self.has_library_base(self._program.parent(m)) for m in methods
        )


def contents(values: Values) -> Values:
    """What can be called or has methods among these, or inside those that are containers."""
    return union(map(_contents_of, values))


def _contents_of(value: Value) -> Values:
    if value[0] in ("list", "dict", "holder"):
        return contents(value[-1])
    if value[0] == "tuple":
        return union(map(contents, value[1]))
    return (value,) if value[0] in CALLABLES else ()
