"""What each occurrence of a name in Python means. Scopes decide a plain name, and the graph an attribute or keyword."""

from collections.abc import Iterator
from functools import cache, cached_property
from pathlib import PurePosixPath

from tree_sitter import Node

from jupyter_wes.base.errors import WesError
from jupyter_wes.editing.refactoring.project import Meaning, Project, Spot
from jupyter_wes.editing.refactoring.scopes import BINDINGS, READINGS, Name, Role, Scope, Variables, scope_name, text_of
from jupyter_wes.editing.refactoring.targets import Family, Sort, candidates, has_parameter
from jupyter_wes.graph.model import place
from jupyter_wes.graph.resolve.changes import file_of
from jupyter_wes.graph.resolve.implied import Implied, Sureness
from jupyter_wes.graph.resolve.signatures import Call
from jupyter_wes.graph.resolve.values import ANY, CLASSES, OBJECTS, Value, Values
from jupyter_wes.syntax.facts import MODULE, Expr, Use
from jupyter_wes.syntax.python.statements import PythonExtractor
from jupyter_wes.syntax.text_notebooks import as_code

_Key = tuple[str, int | None, int, int]  # A kind of use, and a node's cell, start and end.
_PROSE = {Role.STRING: Meaning.STRING, Role.COMMENT: Meaning.COMMENT}


class _Recorder(PythonExtractor):
    """Facts have no columns. This notes which node each attribute and call came from, and whose code it is."""

    def __init__(self, found: dict[_Key, tuple[int, Expr]]) -> None:
        super().__init__("python")
        self._found = found

    def _reference(self, node: Node) -> Expr:
        value = super()._reference(node)
        self._found["read", self._cell, node.start_byte, node.end_byte] = (self.scope.owner.key, value)
        return value

    def use_at_end(self, kind: str, node: Node, expr: Expr) -> None:
        self._found[kind, self._cell, node.start_byte, node.end_byte] = (self.scope.owner.key, expr)


class PythonFiles:
    """Reads each file once, whichever target is asked about."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self.variables = cache(self._variables)
        self._recorded = cache(self._record)

    def holding(self, word: str) -> list[str]:
        return [
            p for p in self._project.holding(word) if (facts := self._project.facts(p)) and facts.family == "python"
        ]

    def use(self, kind: str, spot: Spot, node: Node | None) -> tuple[int, Expr]:
        """The definition that a node is in, and what it reads or calls."""
        file = self._project.files[spot.path]
        found = node and self._recorded(spot.path).get((kind, spot.cell, node.start_byte, node.end_byte))
        owner, expr = found or (MODULE, None)
        return file | owner, expr

    def _variables(self, path: str, word: str) -> Variables:
        variables = Variables(path, self._project.document(path), word)
        top = variables.bindings.get(None, [])
        top[:] = [name for name in top if name.role != Role.STAR or self._brings(name, word)]
        return variables

    def _brings(self, star: Name, word: str) -> bool:
        modules = self._project.imported(star.spot.path, star.source)
        is_hidden = word.startswith("_") and not star.source.startswith("/")
        return not is_hidden and any(m[0] == "module" and self._project.state.names.attribute(m, word) for m in modules)

    def _record(self, path: str) -> dict[_Key, tuple[int, Expr]]:
        found: dict[_Key, tuple[int, Expr]] = {}
        _Recorder(found).run(as_code(path, self._project.document(path)), "python")
        return found


class PythonNames:
    def __init__(self, project: Project, files: PythonFiles, family: Family) -> None:
        self._project = project
        self._state = project.state
        self._files = files
        self._family = family
        self._target = family.target
        self._word = family.target.name
        self._paths = files.holding(self._word)
        self._exporters: set[str] = set()
        self._renamed: set[Name] = set()  # The bindings.
        self._follow_imports()

    def meanings(self, path: str) -> dict[Spot, Meaning]:
        variables = self._files.variables(path, self._word)
        return {name.spot: self._meaning(variables, name) for name in variables.names if name.role != Role.STAR}

    def foreign_imports(self) -> set[Spot]:
        """Imports of something else into a renamed variable, as a fallback is. They need an `as`."""
        imports = [name for name in self._renamed if name.role == Role.IMPORT and not self._is_imported(name)]
        return {name.spot for name in imports if name.statement.type != "aliased_import"}

    def check_free(self, new: str) -> None:
        """Raises if a renamed name would mean something else, or would hide something that is in use."""
        for path in self._files.holding(new):
            own = self._files.variables(path, self._word)
            others = self._files.variables(path, new)
            if clash := self._clash(own, others):
                where = place(path, clash.spot.cell, clash.spot.line)
                raise WesError(f"{new} is already a name at {where}, and the two would be confused.")
        for name in self._renamed:
            if name.role == Role.STAR and new.startswith("_") and not name.source.startswith("/"):
                raise WesError(f"{name.spot.path} imports {self._word} with *, which would leave {new} out.")
        for path in self._exporters:
            for module in self._project.imported(path, ".") if path.endswith("__init__.py") else ():
                if module[0] == "module" and self._state.names.attribute(module, new):
                    raise WesError(f"The package of {path} already has a {new}.")

    def _clash(self, own: Variables, others: Variables) -> Name | None:
        def place_of(name: Name, scope: Scope) -> tuple[int | None, int] | None:
            return scope and (name.spot.cell, scope.start_byte)  # Each word has a tree of its own.

        def in_reach(variables: Variables, name: Name) -> set[tuple[int | None, int] | None]:
            scopes = name.scopes[: name.scopes.index(variables.scope_of(name)) + 1]
            visible = [s for s in scopes if s is None or s == scopes[0] or s.type != "class_definition"]
            return {place_of(name, scope) for scope in visible}

        renamed = [n for n in own.names if n.role in (*BINDINGS, *READINGS) and self._is_renamed(own, n)]
        reached = set().union(*(in_reach(own, name) for name in renamed))
        homes = {place_of(name, own.scope_of(name)) for name in renamed}
        for scope, bindings in others.bindings.items():
            if bindings and place_of(bindings[0], scope) in reached:
                return bindings[0]
        return next((n for n in others.names if n.role in READINGS and homes & in_reach(others, n)), None)

    # Plain names

    def _follow_imports(self) -> None:
        """Until no further module turns out to pass the name on."""
        while True:
            known = len(self._exporters)
            for path in self._paths:
                variables = self._files.variables(path, self._word)
                self._add_bindings(path, variables)
                if self._renamed.intersection(variables.final):
                    self._exporters.add(path)
            if len(self._exporters) == known:
                return

    def _add_bindings(self, path: str, variables: Variables) -> None:
        for scope, bindings in variables.bindings.items():
            is_home = (path, scope_name(scope)) in self._family.homes
            self._renamed.update(b for b in bindings if self._is_imported(b) or (is_home and self._is_own(b, scope)))
        if not any(self._renamed.intersection(bindings) for bindings in variables.bindings.values()):
            return
        # Bindings that one use may see are one variable, and have to keep one name.
        groups = [{*variables.seen_by(name)} for name in variables.names if name.role in READINGS]
        groups += [{b, *variables.seen_by(b)} for b in variables.bindings.get(None, ()) if self._rebinds(variables, b)]
        groups += [{*bindings} for scope, bindings in variables.bindings.items() if scope is not None]
        groups += [] if variables.runs_in_cells else [{*variables.final}]
        while joined := [group for group in groups if group & self._renamed and group - self._renamed]:
            self._renamed.update(*joined)

    def _is_own(self, binding: Name, scope: Scope) -> bool:
        """At the top of a notebook, `for f in files` has nothing to do with a function `f`."""
        if scope is not None or binding.role == Role.DEFINITION:
            return True
        if self._target.sort == Sort.DEFINITION and binding.role == Role.ASSIGNMENT:
            value = binding.statement.child_by_field_name("right")
            return value is not None and value.type == "lambda"
        return self._target.sort == Sort.VARIABLE and binding.role in (Role.ASSIGNMENT, Role.ALIAS)

    def _rebinds(self, variables: Variables, binding: Name) -> bool:
        """As `count += 1` does."""
        return binding.statement.type == "augmented_assignment" and variables.scope_of(binding) is None

    def _is_imported(self, name: Name) -> bool:
        if name.role not in (Role.IMPORT, Role.IMPORTED, Role.STAR) or not name.source:
            return False
        return any(map(self._exports, self._project.imported(name.spot.path, name.source)))

    def _exports(self, module: Value, seen: frozenset[int] = frozenset()) -> bool:
        if module[0] != "module" or module[1] is None or module[1] in seen:
            return False
        path = self._state.paths[module[1]]
        if path in self._paths:
            return path in self._exporters
        stars = self._state.program.header(module[1]).stars
        inner = (value for star in stars for value in self._state.names.resolve(module[1], star) or ())
        return any(self._exports(value, seen | {module[1]}) for value in inner)

    def _is_renamed(self, variables: Variables, name: Name) -> bool:
        return not self._renamed.isdisjoint([name] if name.role in BINDINGS else variables.seen_by(name))

    def _meaning(self, variables: Variables, name: Name) -> Meaning:
        if name.role in _PROSE:
            return _PROSE[name.role]
        if name.role == Role.ATTRIBUTE:
            return self._attribute(name)
        if name.role == Role.KEYWORD:
            return self._keyword(name)
        if name.role == Role.MODULE:
            return Meaning.NAMESAKE
        if self._is_imported(name) or (name.role != Role.IMPORTED and self._is_renamed(variables, name)):
            return Meaning.TARGET
        if self._target.scope:
            return Meaning.NAMESAKE
        bindings = variables.seen_by(name) if name.role in READINGS else [name]
        # `%run` and `%store -r` give a file names that it never binds.
        is_unbound = not bindings and not self._is_builtin(name.spot.path)
        return Meaning.GUESS if is_unbound or any(map(self._may_bind, bindings)) else Meaning.NAMESAKE

    def _is_builtin(self, path: str) -> bool:
        values = self._state.names.resolve(self._project.files[path], ("global", self._word))
        return any(value[0] == "outside" for value in values or ())

    def _may_bind(self, binding: Name) -> bool:
        """pytest passes a fixture by its name, and a changed `sys.path` may lead an import that we cannot follow."""
        if binding.role == Role.PARAMETER:
            methods = self._family.methods_of(self._target.holder, self._word)
            return any("fixture" in self._state.program.shape(ref).flags for ref in methods)
        if binding.role not in (Role.IMPORT, Role.IMPORTED) or binding.source.rpartition(".")[2] not in self._stems:
            return False
        return all(module[0] != "module" for module in self._project.imported(binding.spot.path, binding.source))

    @cached_property
    def _stems(self) -> set[str]:
        paths = map(PurePosixPath, self._exporters)
        return {path.parent.name if path.stem == "__init__" else path.stem for path in paths if path.suffix == ".py"}

    # Attributes

    def _attribute(self, name: Name) -> Meaning:
        if self._family.is_local:
            return Meaning.NAMESAKE
        owner, attribute = self._files.use("read", name.spot, name.node.parent)
        receiver = attribute[1] if attribute and attribute[0] == "attr" else _dotted(name.source)
        values = self._state.types.objects(file_of(owner), receiver) or (ANY,)
        if not self._family.is_member and self._state.is_guessed(file_of(owner), receiver):
            return Meaning.GUESS
        if not self._family.is_member:
            return self._attribute_of_module(name, values)
        found = {self._member_of(value) for value in values}
        if found - {None} == {Meaning.TARGET} or (len(found) == 1 and None not in found):
            return Meaning.TARGET if Meaning.TARGET in found else found.pop() or Meaning.GUESS
        if found != {None}:
            return Meaning.GUESS
        # The other attributes that are used on the receiver may prove its class.
        _, call = self._files.use("call", name.spot, name.node.parent)
        methods = self._reached(owner, ("call", 0, call) if call else ("read", 0, attribute))
        return _agreed({self._state.program.parent(method) in self._family.classes for method in methods})

    def _attribute_of_module(self, name: Name, values: Values) -> Meaning:
        if any(value[0] == "module" for value in values):
            return _agreed({self._exports(value) for value in values if value[0] == "module"})
        last = name.source.rpartition(".")[2]
        if last in self._stems and all(value[0] not in OBJECTS for value in values):
            return Meaning.GUESS
        if not self._stems or all(value[0] not in ("unknown", "foreign") for value in values):
            return Meaning.NAMESAKE
        # Modules are seldom passed around, so where a class has such a member, that is what is meant.
        return Meaning.NAMESAKE if self._has_member_namesake and "mod" not in name.source.lower() else Meaning.GUESS

    @cached_property
    def _has_member_namesake(self) -> bool:
        return any(Family(self._project, other).is_member for other in candidates(self._project, self._word))

    def _member_of(self, value: Value) -> Meaning | None:
        """None where nothing is known of the receiver."""
        family = self._family
        names = self._state.names
        if value[0] not in OBJECTS:
            return None if value[0] in ("unknown", "foreign", "function") else Meaning.NAMESAKE
        cls = value[1]
        if value[0] == "super" and cls in family.relatives:
            return Meaning.TARGET if family.is_inherited(cls) else Meaning.GUESS
        lineage = names.lineage(cls)
        if not family.classes.isdisjoint(lineage):
            return Meaning.TARGET
        if any(family.holds(base, self._word) for base in lineage):
            return Meaning.NAMESAKE
        if cls in family.relatives:  # A mixin or a base, which counts on what is below it.
            holders = (other.holder for other in candidates(self._project, self._word))
            has_rival = any(ref not in family.classes and cls in names.lineage(ref) for ref in holders)
            return Meaning.GUESS if has_rival else Meaning.TARGET
        is_librarys = names.has_outside_base(cls) and not names.member(cls, "__getattr__")
        return Meaning.NAMESAKE if is_librarys and value[0] == "self" else Meaning.GUESS

    def _reached(self, owner: int, use: Use) -> list[int]:
        """The functions that a use surely leads to."""
        edges = self._state.resolver.edges_of_use(owner, use)
        sure = [edge[3] for edge in edges if edge[0] in ("CALLS", "REFERENCES") and edge[4] != "guess"]
        return [ref for ref in sure if self._state.program.shape(ref).kind != "class"]

    # Keywords

    def _keyword(self, name: Name) -> Meaning:
        if self._target.sort not in (Sort.PARAMETER, Sort.FIELD):
            return Meaning.NAMESAKE
        arguments = name.statement.parent
        function = arguments.parent.child_by_field_name("function") if arguments and arguments.parent else None
        owner, call = self._files.use("call", name.spot, function)
        if call is None:  # Such as `dict(...)`.
            return Meaning.GUESS if name.spot.path in self.spreading_paths else Meaning.NAMESAKE
        callee = text_of(function).rpartition(".")[2]
        if self._target.sort == Sort.FIELD:
            return self._keyword_of_field(owner, call, callee)
        if functions := self._reached(owner, ("call", 0, call)):
            found = {self._keyword_of(function) for function in functions}
            if found != {Meaning.NAMESAKE} or any(
                has_parameter(self._state.program.shape(f), self._word) for f in functions
            ):
                return found.pop() if len(found) == 1 else Meaning.GUESS
        for implied in self._state.implied.of_use(file_of(owner), ("call", 0, call)):
            if self._is_the_function(implied.target.callee) and implied.sureness != Sureness.UNKNOWN:
                return Meaning.TARGET if self._word in dict(implied.calls[0][3]) else Meaning.NAMESAKE
        given = [self._state.types.objects(file_of(owner), one) for one in (*call[2], *(k[1] for k in call[3]))]
        if passed := [index for index, values in enumerate(given) if any(map(self._is_the_function, values))]:
            return Meaning.TARGET if passed == [0] and callee in ("partial", "partialmethod") else Meaning.GUESS
        is_unknown = not functions and any(
            t.callee == ANY for t in self._state.types.calls.targets(file_of(owner), call)
        )
        could_be_it = callee == self._family.holder.short_name or (function and function.type != "attribute")
        return Meaning.GUESS if is_unknown and could_be_it else Meaning.NAMESAKE

    def _keyword_of(self, function: int) -> Meaning:
        shape = self._state.program.shape(function)
        modes = {mode for name, _, mode, _ in shape.parameters if name == self._word}
        if function in self._family.functions:
            return Meaning.NAMESAKE if modes & {"*", "**"} else Meaning.TARGET
        if modes or function not in self._spreading[0]:
            return Meaning.NAMESAKE
        is_subclass = self._family.is_constructor and shape.short_name == "__init__"
        own_class = self._state.program.parent(self._target.holder)
        lineage = self._state.names.lineage(self._state.program.parent(function)) if is_subclass else ()
        return Meaning.TARGET if own_class in lineage else Meaning.GUESS

    def _keyword_of_field(self, owner: int, call: Call, callee: str) -> Meaning:
        """A dataclass takes its fields as keywords."""
        classes = [t.callee for t in self._state.types.calls.targets(file_of(owner), call) if t.callee[0] in CLASSES]
        if not classes:
            return Meaning.GUESS if callee in ("replace", "_replace", "evolve") else Meaning.NAMESAKE
        is_ours = all(self._member_of(cls) == Meaning.TARGET for cls in classes)
        constructors = [self._state.program.shape(ref) for ref in self._reached(owner, ("call", 0, call))]
        if not is_ours or any(has_parameter(constructor, self._word) for constructor in constructors):
            return Meaning.NAMESAKE
        return Meaning.GUESS if constructors else Meaning.TARGET

    def _is_the_function(self, value: Value) -> bool:
        if value[0] in CLASSES:
            return not self._family.functions.isdisjoint(self._state.names.methods(value[1], "__init__"))
        return value[0] == "function" and value[1] in self._family.functions

    @property
    def spread_calls(self) -> list[Spot]:
        """The calls that may pass the parameter in a dictionary."""
        return self._spreading[1]

    @cached_property
    def spreading_paths(self) -> set[str]:
        return {spot.path for spot in self.spread_calls} | set(map(self._state.program.path, self._spreading[0]))

    @cached_property
    def _spreading(self) -> tuple[set[int], list[Spot]]:
        """The functions that hand their `**keywords` on to the parameter's, and the other calls with `**`."""
        forwarders: set[int] = set()
        calls = []
        pending = list(self._family.functions) if self._target.sort == Sort.PARAMETER else []
        for function in pending:
            for caller, line in self._spreading_into(function):
                shape = self._state.program.shape(caller)
                if not any(parameter[2] == "**" for parameter in shape.parameters):
                    calls.append(Spot(self._state.program.path(caller), shape.cell, shape.line + line, -1))
                elif caller not in forwarders and not has_parameter(shape, self._word):
                    forwarders.add(caller)
                    pending.append(caller)
        return forwarders, calls

    def _spreading_into(self, function: int) -> Iterator[tuple[int, int]]:
        symbol = self._project.graph.symbol(function)
        callers = {link.symbol.id for link in self._project.graph.callers(symbol)} if symbol else set()
        for caller in filter(self._state.definition, sorted(callers)):
            for use in self._state.program.content(caller)[0]:
                kind, line, call = use
                if kind != "call" or not call:
                    continue
                is_spread = "**" in dict(call[3]) and function in self._reached(caller, use)
                if is_spread or any(
                    _spreads(one, function) for one in self._state.implied.of_use(file_of(caller), use)
                ):
                    yield caller, line


def _spreads(implied: Implied, function: int) -> bool:
    """As `Thread(target=function, kwargs=given)` does."""
    is_known = implied.sureness in (Sureness.SURE, Sureness.IF_IT_FITTED)
    return is_known and implied.target.callee == ("function", function) and "**" in dict(implied.calls[0][3])


def _agreed(is_target: set[bool]) -> Meaning:
    if len(is_target) != 1:
        return Meaning.GUESS
    return Meaning.TARGET if True in is_target else Meaning.NAMESAKE


def _dotted(text: str) -> Expr:
    """For annotations and base classes, which the extractor reads as text."""
    first, *rest = text.split(".")
    expr: Expr = ("global", first)
    for name in rest:
        expr = ("attr", expr, name)
    return expr
