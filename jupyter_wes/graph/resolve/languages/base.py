"""`Language`: what the resolver asks of a language family, with the answers that hold unless it says otherwise.

A language keeps no state and reaches facts only through its arguments, so an update knows all that it has read.
The resolver's classes are imported for their types alone: a query loads a language too, and must stay light.
"""

from __future__ import annotations

from posixpath import dirname, join, normpath
from typing import TYPE_CHECKING

from jupyter_wes.graph.model import Confidence, Symbol
from jupyter_wes.graph.resolve import library
from jupyter_wes.graph.resolve.changes import Mention, file_of
from jupyter_wes.graph.resolve.signatures import Call
from jupyter_wes.graph.resolve.values import UNKNOWN, Value, Values
from jupyter_wes.syntax.facts import FUNCTION_KINDS, TYPE_KINDS, Definition, FileFacts

if TYPE_CHECKING:
    from jupyter_wes.graph.resolve.guesses import Guesser
    from jupyter_wes.graph.resolve.inference import Types
    from jupyter_wes.graph.resolve.names import Names
    from jupyter_wes.graph.resolve.program import Program

Callees = list[tuple[int, Confidence]]


class Language:
    # Classes.
    constructor = ""  # The member that making an instance calls.
    has_overloads = False  # Methods of one name are told apart by their parameters; see `best_overloads`.
    has_protocols = False  # A class may meet a protocol just by having its methods.
    has_structural_interfaces = False  # A class meets an interface without saying so.
    has_anonymous_classes = False  # `new` may name an interface.
    is_declared_in_full = False  # A type has only the bases and members that it declares or inherits.
    super_has_fields = False

    # Calls.
    follows_arguments = False  # A parameter without a type holds what its callers pass.
    has_explicit_self = False  # `Class.method(instance)` passes the instance as an argument.
    has_implied_calls = False  # Syntax and libraries call the workspace's code, as `implied.py` describes.
    has_loose_arity = False  # A call may leave arguments out, and a function may ignore some.

    # The standard library.
    common_methods: frozenset[str] = frozenset()  # On an unknown receiver, more often the library's than ours.
    maps_yield_entries = False  # A loop over a map gets its pairs, not its keys.
    map_callbacks_take_key_first = False

    # Names and imports.

    def global_name(self, names: Names, file: int, name: str) -> Values:
        """What a name means at the top of a file."""
        return names.binding(file, name) or names.star_imported(file, name) or UNKNOWN

    def imported(self, names: Names, file: int, specifier: str) -> Values:
        """What the expression `("import", specifier)` means."""
        if not specifier:
            return (("module", file, None),)
        module = names.ask(self.find_module, None, names.program, dirname(names.program.paths[file]), specifier)
        return (module or ("outside", specifier.rpartition(".")[2]),)

    def find_module(self, program: Program, folder: str, specifier: str) -> Value | None:
        """The module that code in `folder` imports. By default, the specifier is `/` and then a file's path."""
        file = program.file_at(normpath(join(folder, specifier[1:])))
        return None if file is None else ("module", file, None)

    def is_private(self, name: str) -> bool:
        """Whether importing all of a module's names leaves this one out."""
        return False

    def mention(self, facts: FileFacts, definition: Definition) -> str | None:
        """The key under which other files find a definition that is no method, without importing it."""
        if definition.kind in ("function", "namespace", *TYPE_KINDS):
            return Mention.DEFINITION + definition.short_name
        return None

    def callable_fields(self, facts: FileFacts, cls: Definition) -> list[str]:
        """The fields that are seen to hold a function, where `may_call_ours` has to know them."""
        return []

    def is_named(self, symbol: Symbol, dotted: str) -> bool:
        """Whether a user who writes `dotted` may mean the symbol."""
        return f".{symbol.name}".endswith(f".{dotted}")

    # Types and values.

    def generic_instance(self, name: str, parameters: list[Values]) -> Values:
        """A value of the library's type `name[parameters]`."""
        return library.generic_instance(name, parameters)

    def referenced(self, values: Values) -> Values:
        """Which of a name's meanings are used where it is passed on as a value."""
        return values

    def lambda_methods(self, names: Names, interface: int) -> list[int]:
        """The method that an anonymous function stands for, where an interface is wanted."""
        return []

    # What a call reaches.

    def may_call_ours(self, program: Program, name: str) -> bool:
        """False spares the work of evaluating the receiver in `receiver.name()`."""
        return True

    def best_overloads(self, types: Types, file: int, functions: list[int], call: Call) -> list[int]:
        return functions

    def undeclared_method(self, types: Types, owner: Value, name: str) -> Value | None:
        """What `owner.name()` calls where no class has that method. With None, it is what an attribute holds."""
        return None

    def dispatch(self, types: Types, guesser: Guesser, file: int, call: Call) -> Callees | None:
        """All that a call reaches, by the language's own rules. With None, the resolver's apply."""
        return None

    def unbound_function(self, guesser: Guesser, file: int, name: str, call: Call) -> Callees:
        """What `name()` may call where nothing in the file says what the name is."""
        return []


class SharedScope(Language):
    """A language whose files may use one another's names without importing them."""

    def global_name(self, names: Names, file: int, name: str) -> Values:
        values = names.binding(file, name) or names.star_imported(file, name)
        if any(value[0] != "function" for value in values):
            return values
        return (*self._only_type(names, file, name), *values) or UNKNOWN

    def has_name(self, program: Program, ref: int, name: str) -> bool:
        """Whether `name` means a definition, given that the two end alike."""
        return True

    def functions_named(self, guesser: Guesser, file: int, name: str) -> list[int]:
        """The top-level functions and types of that name. A notebook's are its own."""
        program = guesser.program
        found = guesser.visible(file, _mention_of(name), (*FUNCTION_KINDS, *TYPE_KINDS))
        return [
            ref
            for ref in found
            if self.has_name(program, ref, name)
            and program.shape(program.parent(ref)).kind in ("module", "namespace")
            and (file_of(ref) == file or not program.in_notebook(ref))
        ]

    def _only_type(self, names: Names, file: int, name: str) -> Values:
        """The class or module of that name, if there is just one."""
        program = names.program
        found = [
            ref
            for ref in program.defined(_mention_of(name), (*TYPE_KINDS, "namespace"))
            if program.family(ref) == program.family(file)
            and not program.in_notebook(ref)
            and self.has_name(program, ref, name)
        ]
        return (names.definition(found[0]),) if len(found) == 1 else ()


def _mention_of(name: str) -> str:
    return Mention.DEFINITION + name.rpartition(".")[2]


LANGUAGE = Language()
