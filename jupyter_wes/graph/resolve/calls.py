"""What a call reaches, what it returns, and what it passes to the parameters."""

from typing import TYPE_CHECKING, Any, NamedTuple

from jupyter_wes.graph.resolve import library
from jupyter_wes.graph.resolve.changes import KEY_MASK, file_of
from jupyter_wes.graph.resolve.frameworks import Frameworks
from jupyter_wes.graph.resolve.languages import language_of
from jupyter_wes.graph.resolve.names import container_base
from jupyter_wes.graph.resolve.signatures import Call, argument_for
from jupyter_wes.graph.resolve.values import (
    ANY,
    CLASSES,
    CONTAINERS,
    INSTANCES,
    OBJECTS,
    UNKNOWN,
    Bindings,
    Value,
    Values,
    concrete,
    elements,
    is_open,
    known,
    substitute,
    unify,
    union,
)
from jupyter_wes.syntax.extract import FAMILIES
from jupyter_wes.syntax.extractor import is_constant
from jupyter_wes.syntax.facts import FUNCTION_KINDS

if TYPE_CHECKING:
    from jupyter_wes.graph.resolve.inference import Types

CONSTRUCTORS = {family: language_of(family).constructor for family in FAMILIES if language_of(family).constructor}
_CALL_METHODS = ("__call__", "()")
# Following arguments costs a look at every call of that name, so a common name is not followed.
_MAX_CALLING_FILES = 8
_MAX_CALLS = 24


class Target(NamedTuple):
    """`owner` is what the callee was taken from. `is_method` unless it is a value that a field holds."""

    callee: Value
    owner: Value | None = None
    is_method: bool = False


class Calls:
    def __init__(self, types: "Types") -> None:
        self._types = types
        self._names = types.names
        self._program = types.program
        self._ask = types.memo.ask
        self._local_results: dict[int, Values] = {}
        self.frameworks = Frameworks(types)

    def forget_local_results(self) -> None:
        self._local_results.clear()

    def targets(self, file: int, call: Call) -> list[Target]:
        callee = self._names.expand(file, call[1])
        if callee is None or callee[0] != "attr":
            found = [Target(value) for value in self._types.objects(file, callee)]
        else:
            owners = self._types.objects(file, callee[1])
            found = [target for owner in owners for target in self._taken_from(owner, callee[2])]
        language = self._program.language(file)
        if not language.has_overloads:
            return found
        overloads = [target for target in found if target.callee[0] == "function"]
        if not overloads:
            return found
        best = language.best_overloads(self._types, file, [target.callee[1] for target in overloads], call)
        return [target for target in overloads if target.callee[1] in best]

    def constructors(self, file: int, cls: Value, call: Call) -> list[int]:
        language = self._program.language(cls[1])
        found = self._names.methods(cls[1], language.constructor, cls[0] == "super")
        return language.best_overloads(self._types, file, found, call)

    def call_methods(self, instance: Value) -> list[int]:
        own = [method for name in _CALL_METHODS for method in self._names.methods(instance[1], name)]
        if own or not self._program.language(instance[1]).has_implied_calls:
            return own
        return self.frameworks.entry_points(instance[1])

    def result(self, file: int, call: Call) -> Values:
        # A local variable's call is met at each use of the variable.
        memo = self._types.memo
        if memo.room == memo.depth and id(call) in self._local_results:
            return self._local_results[id(call)][1:]
        values = union([self._called(file, target, call) for target in self.targets(file, call)])
        if memo.room == memo.depth:
            self._local_results[id(call)] = (call, *values)  # Holding the call keeps its id its own.
        return values

    def returned(self, function: int, owner: Value | None, file: int = 0, call: Call | None = None) -> Values:
        values = self._ask(self._result, (), function)
        return substitute(values, self._bindings(function, owner, file, call)) if is_open(values) else values

    def method_result(self, owner: Value, *names: str) -> Values:
        methods = [method for name in names for method in self._names.methods(owner[1], name)]
        return union(self.returned(method, owner) for method in methods)

    def decorated(self, function: int) -> Values:
        """The object that decorators have made of a function."""
        return self._ask(self._decorated, (), function) or UNKNOWN

    def wrappers(self, function: int) -> Values:
        """The functions of the workspace that decorators have put in its place."""
        return self._ask(self._wrappers, (), function)

    def passed(self, function: int, index: int) -> Values:
        """What callers pass for a parameter without a type. Others may pass more."""
        return union([self._ask(self._passed, (), function, index), UNKNOWN])

    def sites(self, name: str) -> list[tuple[int, Call]]:
        calls = self._program.calls_of(name, _MAX_CALLING_FILES)
        return calls if len(calls) <= _MAX_CALLS else []

    def expected(self, file: int, expr: tuple[Any, ...]) -> Values:
        """What a call wants as one of its arguments."""
        _, callee, earlier, index = expr
        call = ("call", callee, earlier, ())
        found = []
        open_call = ("call", callee, (*earlier, ("fn", (), None), ("spread", None)), ())
        for value, owner, _ in self.targets(file, open_call):
            functions = [value[1]] if value[0] == "function" else []
            if value[0] in (*CLASSES, "super"):
                functions = self.constructors(file, value, open_call)
                owner = None
            for function in functions:
                parameters = self._program.parameters(function)
                if index >= 0 and parameters and (index < len(parameters) or parameters[-1][2] == "*"):
                    declared = self._names.typed(file_of(function), parameters[min(index, len(parameters) - 1)][1])
                    found.append(substitute(declared, self._bindings(function, owner, file, call)))
            if owner and owner[0] in CONTAINERS and value[0] == "outside":
                key_first = self._program.language(file).map_callbacks_take_key_first
                found.append((library.callback_of(owner, value[1], key_first),))
            elif value[0] == "outside" and earlier:  # Such as sorted(items, key=...) or each(items, ...).
                given = self._types.objects(file, earlier[0])
                found += [(("fn", (elements((v,)),), ()),) for v in given if v[0] == "list"]
            elif value[0] == "fn" and index < len(value[1]):
                found.append(value[1][index])
        return union(found) or UNKNOWN

    def parameter_of(self, functions: Values, index: int) -> Values:
        found = []
        for value in concrete(functions):
            if value[0] == "fn":
                found += value[1][index : index + 1]
            for function in self._functions_behind(value):
                for _, declared, _, _ in self._program.parameters(function)[index : index + 1]:
                    values = self._names.typed(file_of(function), declared)
                    found.append(substitute(values, self._bindings(function, value)))
        return union(found) or UNKNOWN

    def _functions_behind(self, wanted: Value) -> list[int]:
        """What an anonymous function stands for, where a function or an interface is wanted."""
        if wanted[0] == "function":
            return [wanted[1]]
        if wanted[0] != "instance":
            return []
        return self.call_methods(wanted) or self._program.language(wanted[1]).lambda_methods(self._names, wanted[1])

    def _taken_from(self, owner: Value, name: str) -> list[Target]:
        if owner == ANY:
            return [Target(ANY, ANY)]
        if result := self.frameworks.method_result(owner, name):
            return [Target(("fn", (), result), owner)]
        if owner[0] in OBJECTS:
            members = self._names.member(owner[1], name, owner[0] == "super")
            if methods := [v for v in members if v[0] == "function" and not self._types.is_property(v[1])]:
                return [Target(method, owner, True) for method in methods]
            if owner[0] in INSTANCES and not members and (bases := container_base(self._names, owner)):
                return [Target(("outside", name), base) for base in bases]
            if undeclared := self._program.language(owner[1]).undeclared_method(self._types, owner, name):
                return [Target(undeclared, owner)]
        elif owner[0] in CONTAINERS:
            return [Target(("outside", name), owner)]
        elif owner[0] == "function" and name in ("call", "apply", "bind"):
            return [Target(("fn", (), (owner,)) if name == "bind" else owner)]
        elif owner[0] == "foreign" or (owner[0] == "fn" and name in ("apply", "get", "call")):
            return [Target(owner, owner)]
        return [Target(value, owner) for value in concrete(self._types.attribute(owner, name))]

    def _called(self, file: int, target: Target, call: Call) -> Values:
        callee, owner, _ = target
        kind = callee[0]
        if kind == "function":
            return self.returned(callee[1], owner, file, call)
        if kind in CLASSES:
            return (("self" if kind == "cls" else "instance", callee[1], ()),)
        if kind in INSTANCES:
            return union(self.returned(method, callee, file, call) for method in self.call_methods(callee)) or UNKNOWN
        if kind == "fn":
            return tuple(callee[2])
        if kind == "partial":
            return self._called(file, Target(callee[1]), ("call", None, (("spread", None),), ()))
        is_librarys = kind in ("outside", "unknown", "foreign")
        if is_librarys and (result := self.frameworks.call_result(file, call)):
            return result
        if is_librarys and len(call[2]) == 1 and call[2][0] and is_constant(call[2][0]):
            # Given only a function, a library mostly returns a wrapper of it.
            wrapped = tuple(v for v in self._names.resolve(file, call[2][0]) or () if v[0] == "function")
            if wrapped:
                return (*wrapped, ANY)
        if kind != "outside":
            return () if kind in ("namespace", "module") else UNKNOWN
        if owner and owner[0] in CLASSES and callee[1] in ("values", "valueOf"):  # An enum of Java.
            constant: Values = (("instance", owner[1], ()),)
            return (("list", constant),) if callee[1] == "values" else constant
        if owner == ("outside", "str"):
            return (("list", (owner,)),) if "split" in callee[1] else (owner,)
        arguments = [self._types.objects(file, argument) for argument in call[2]]
        if owner and owner[0] in CONTAINERS:
            return library.method_result(owner, callee[1], arguments)
        return library.call_result(callee[1], arguments)

    def _result(self, function: int) -> Values:
        annotation, returns = self._program.result(function)
        file = file_of(function)
        declared = self._names.typed(file, annotation)
        if ANY not in declared:
            return declared
        # A parameter that is handed back is whatever each call passes.
        alternatives = returns[1] if returns and returns[0] == "either" else (returns,)
        own = ("param", function & KEY_MASK)
        found = [
            (("var", f"#{e[2]}", ()),) if e and e[:2] == own else self._types.evaluate(file, e) for e in alternatives
        ]
        return union([known(declared), *found]) or UNKNOWN

    def _bindings(self, function: int, owner: Value | None, file: int = 0, call: Call | None = None) -> Bindings:
        bindings: Bindings = {}
        if owner and owner[0] in OBJECTS and self._program.shape(function).kind == "method":
            instance = owner
            if owner[0] not in INSTANCES:
                instance = ("instance" if owner[0] == "class" else "self", owner[1], ())
            bindings = {**self._names.bindings(instance, self._program.parent(function)), "self": (instance,)}
            for name in self._program.shape(function).type_parameters:
                bindings.pop(name, None)
        if call is None:
            return bindings
        parameters = self._program.parameters(function)
        handed_back = self._ask(self._result, (), function)
        for index, (_, annotation, _, _) in enumerate(parameters):
            untyped: Value = ("var", f"#{index}", ())
            declared = self._names.typed(file_of(function), annotation) if annotation else (untyped,)
            if is_open(declared) and (annotation or untyped in handed_back):
                for argument in argument_for(parameters, index, call):
                    unify(declared, self._types.evaluate(file, argument), bindings)
        return bindings

    def _decorated(self, function: int) -> Values:
        decorators = self._program.shape(function).decorators
        if not decorators:
            return ()
        call = ("call", decorators[0], (("def", function & KEY_MASK),), ())
        return tuple(value for value in self._types.objects(file_of(function), call) if value[0] == "instance")

    def _wrappers(self, function: int) -> Values:
        for decorator in self._program.shape(function).decorators:
            made = self._types.objects(file_of(function), ("call", decorator, (("def", function & KEY_MASK),), ()))
            # The outermost is the one that callers reach. A decorator's own function is nested in it.
            functions = (value for value in made if value[0] == "function" and value[1] != function)
            shape = self._program.shape
            if found := tuple(v for v in functions if shape(self._program.parent(v[1])).kind in FUNCTION_KINDS):
                return found
        return ()

    def _passed(self, function: int, index: int) -> Values:
        shape = self._program.shape(function)
        parameters = self._program.parameters(function)
        found = [
            self.parameter_of(self.expected(file_of(function), ("expected", decorator, (), 0)), index)
            for decorator in shape.decorators[-1:]
        ]
        calls = self.sites(self._site_name(function))
        if calls:
            for number, skip in self._ask(self._call_sites, [], function):
                file, call = calls[number]
                found += [self._types.evaluate(file, expr) for expr in argument_for(parameters, index, call, skip)]
        return tuple(("instance", v[1], ()) if v[0] == "self" else v for v in known(concrete(union(found))))

    def _site_name(self, function: int) -> str:
        name = self._program.shape(function).short_name
        return self._program.shape(self._program.parent(function)).short_name if name in CONSTRUCTORS.values() else name

    def _call_sites(self, function: int) -> list[tuple[int, int]]:
        """The number of each of the `sites` that reaches a function, and 1 if it passes `self` as well."""
        is_method = self._program.shape(function).kind == "method"
        lineage = self._names.lineage(self._program.parent(function)) if is_method else ()
        sites = []
        for number, (file, call) in enumerate(self.sites(self._site_name(function))):
            for target in self.targets(file, call):
                callee = target.callee
                if callee[0] in CLASSES and function in self.constructors(file, callee, call):
                    sites.append((number, 0))
                elif callee[0] == "function" and (
                    callee[1] == function or (target.is_method and self._program.parent(callee[1]) in lineage)
                ):
                    sites.append((number, 1 if self._passes_self(file, target, function) else 0))
        return sites

    def _passes_self(self, file: int, target: Target, function: int) -> bool:
        """As in `Base.method(self)`."""
        is_from_class = target.is_method and target.owner is not None and target.owner[0] in CLASSES
        takes_instance = {"staticmethod", "classmethod"}.isdisjoint(self._program.shape(function).flags)
        return is_from_class and takes_instance and self._program.language(file).has_explicit_self
