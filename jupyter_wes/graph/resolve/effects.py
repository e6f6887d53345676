"""Plays steps, to learn what they change. `Functions` does it for the project's functions, and `cells.py` for cells."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import count
from typing import Any, NamedTuple

from jupyter_wes.graph.model import Confidence
from jupyter_wes.graph.resolve.changes import KEY_MASK, file_of
from jupyter_wes.graph.resolve.inference import Types
from jupyter_wes.graph.resolve.objects import Held, Object, any_of
from jupyter_wes.graph.resolve.values import CLASSES, INSTANCES
from jupyter_wes.syntax.document import Document, Part
from jupyter_wes.syntax.extractor import is_constant
from jupyter_wes.syntax.facts import Expr
from jupyter_wes.syntax.steps import ANY_FIELD, SELF, CallStep, Step, Thing

_DEPTH = 30  # Of functions that hand an argument on to one that has not been played yet.


class Name(NamedTuple):
    """The root of an object that a function is given: as a parameter, or as a variable of the notebook."""

    name: str


class Module(NamedTuple):
    """The root of a file's variables, each of which is a field."""

    file: int


class Summary(NamedTuple):
    """What a function does to the objects of its parameters and of modules.

    `reads` and `binds` are names of its own file. It puts the second of each of `keeps` into the first.
    """

    changes: dict[Object, Confidence]
    keeps: list[tuple[Object, str, Held]]
    returns: list[Held]
    reads: dict[str, None]
    binds: dict[str, None]


class Player:
    """Follows which objects the names hold. A subclass says what the file's own names are, and takes the changes."""

    def __init__(self, functions: "Functions", file: int) -> None:
        self.functions = functions
        self.file = file
        self.held: dict[str, Held] = {}
        self._skipped: list[dict[str, Held | None]] = []  # For each open branch, what its names held before it.

    def play(self, step: Step) -> None:
        kind, _, _, _, *details = step
        if kind == "bind":
            self.hold(details[0], self.value(details[1]))
        elif kind == "change":
            self._set_field(*details)
        elif kind == "call":
            self._call(CallStep(*details))
        elif kind == "enter":
            self._skipped.append({})
        elif kind == "leave":
            for name, before in self._skipped.pop().items():
                if before is not None:
                    self.held[name] = any_of([before, self.held[name]])
                if self._skipped:
                    self._skipped[-1].setdefault(name, before)

    def hold(self, name: str, value: Held) -> None:
        if self._skipped:
            self._skipped[-1].setdefault(name, self.held.get(name))
        self.held[name] = value if value.own else value._replace(own=self.functions.new_object().own)

    def named(self, name: str) -> Held:
        raise NotImplementedError

    def change(self, objects: Iterable[Object], thing: Thing, confidence: Confidence) -> None:
        raise NotImplementedError

    def keep(self, thing: Thing, field: str, content: Held) -> None:
        """`content` is put into a field of the thing."""
        while thing and thing[0] == "part":
            _, thing, field = thing
        if thing and thing[0] == "name" and content.own:
            self.held[thing[1]] = self.value(thing).holding(field, content)

    def value(self, thing: Thing) -> Held:
        match thing:
            case ("name", name):
                return self.held.get(name) or self.named(name)
            case ("part", whole, field):
                return self.value(whole).part(field)
            case ("unpacked", whole, field):
                value = self.value(whole)
                # An item of `enumerate(frames)` or `frames.items()` stands for each of its members.
                return value if value.wholes else value.part(field)
            case ("holds", pairs):
                value = self.functions.new_object()
                for field, content in pairs:
                    value = value.holding(field, self.value(content))
                return value
            case ("any", things):
                return any_of(map(self.value, things))
            case ("shared",):
                value = self.functions.new_object()
                return value.holding(ANY_FIELD, value)
            case ("imported", expr):
                return self.functions.imported(self.file, expr)
        return Held()

    def _set_field(self, thing: Thing, field: str, content: Thing) -> None:
        value = self.value(thing)
        variables = [Object(one.root, field) for one in value.own if isinstance(one.root, Module) and not one.field]
        self.change([*value.changed, *variables], thing, "exact")
        if content:
            self.keep(thing, field, self.value(content))

    def _call(self, step: CallStep) -> None:
        callees = self.functions.callees(self.file, step.call) if self.follows(step) else []
        if callees:
            results = [self._call_ours(step, function, instance) for function, instance in callees]
            self.held[step.result] = any_of(results)
            return
        receiver = self.value(step.receiver)
        is_module = any(isinstance(one.root, Module) and not one.field for one in receiver.own)
        if step.effect and not (step.effect == "guess" and (is_module or self.is_a_librarys(step))):
            changed = receiver.part(ANY_FIELD) if step.effect == "deep" else receiver
            self.change(changed.changed, step.receiver, "guess" if step.effect == "guess" else "inferred")
            if step.effect == "keep" and step.arguments:
                self.keep(step.receiver, ANY_FIELD, self.value(step.arguments[-1]))
        for thing in step.changed:
            self.change(self.value(thing).changed, thing, "inferred")
        self.held[step.result] = self.value(step.gives)

    def follows(self, step: CallStep) -> bool:
        """Whether it is worth asking what the callee is."""
        return True

    def is_a_librarys(self, step: CallStep) -> bool:
        """`plt.plot(x)` calls a module's function, though the import does not show that `plt` is a module."""
        owner = step.call[1][1] if step.call and step.call[1] and step.call[1][0] == "attr" else None
        values = self.functions.names.resolve(self.file, owner) if is_constant(owner) else None
        return any(value[0] != "variable" for value in values or ())

    def _call_ours(self, step: CallStep, function: int, instance: str) -> Held:
        """`instance` says what the function's `self` is: "receiver", "new", "first" argument, or "" for nothing."""
        summary = self.functions.summary(function)
        arguments = list(step.arguments)
        passed: dict[str, Thing] = {}
        if instance == "new":
            self.held[step.result] = self.functions.new_object()
            passed[SELF] = ("name", step.result)
        elif instance:
            passed[SELF] = arguments.pop(0) if instance == "first" and arguments else step.receiver
        keywords = dict(step.keywords)
        for index, (name, _, mode, _) in enumerate(self.functions.program.parameters(function)):
            if mode == "*":
                passed[f".{name}"] = ("holds", tuple((ANY_FIELD, one) for one in arguments[index:]))
            else:
                is_placed = mode in ("", "?") and index < len(arguments)
                passed[f".{name}"] = arguments[index] if is_placed else keywords.get(name)

        def thing_for(one: Object) -> Thing:
            name = one.root.name if isinstance(one.root, Name) else "."
            thing = passed.get(name) if name.startswith(".") else ("name", name)
            return ("part", thing, one.field) if thing and one.field else thing

        def here(value: Held) -> Held:
            own = any_of(self.value(thing_for(one)) for one in value.own)
            for field, one in value.inner:
                own = own.holding(field, self.value(thing_for(one)))
            return own

        for one, confidence in summary.changes.items():
            # `Reach` has the changes of other variables, without a copy for each caller.
            name = one.root.name if isinstance(one.root, Name) else ""
            is_made = instance == "new" and name == SELF and not one.field
            if name in passed and not is_made and (thing := thing_for(one)):
                self.change(self.value(thing).changed, thing, "guess" if confidence == "guess" else "inferred")
        for one, field, content in summary.keeps:
            self.keep(thing_for(one), field, here(content))
        return self.held[step.result] if instance == "new" else any_of(map(here, summary.returns))


class _Function(Player):
    def __init__(self, functions: "Functions", ref: int) -> None:
        super().__init__(functions, file_of(ref))
        self.summary = Summary({}, [], [], {}, {})
        for name in (SELF, *(f".{parameter[0]}" for parameter in functions.program.parameters(ref))):
            self.held[name] = Held((Object(Name(name)),))

    def play(self, step: Step) -> None:
        kind, _, _, _, *details = step
        if kind == "read":
            self.summary.reads[details[0]] = None
        elif kind in ("bind", "delete") and not details[0].startswith("."):
            self.summary.binds[details[0]] = None
        elif kind == "return":
            self.summary.returns.append(self.value(details[0]))
        else:
            super().play(step)

    def named(self, name: str) -> Held:
        if name.startswith("."):
            return Held()
        if self.file == self.functions.notebook:
            return Held((Object(Name(name)),))
        imported = self.functions.imported(self.file, ("global", name))
        return imported if imported.own else Held((Object(Module(self.file), name),))

    def change(self, objects: Iterable[Object], thing: Thing, confidence: Confidence) -> None:
        changes = self.summary.changes
        for one in objects:
            if isinstance(one.root, Name | Module) and changes.get(one, "guess") == "guess":
                changes[one] = confidence

    def keep(self, thing: Thing, field: str, content: Held) -> None:
        if any(isinstance(one.root, Name) for one in content.seen):
            holders = (one for one in self.value(thing).own if isinstance(one.root, Name))
            self.summary.keeps.extend((one, field, content) for one in holders)
        super().keep(thing, field, content)

    def follows(self, step: CallStep) -> bool:
        things = (step.receiver, *step.arguments, *(thing for _, thing in step.keywords))
        objects = (one for thing in things for one in self.value(thing).seen)
        return any(isinstance(one.root, Name) or (isinstance(one.root, Module) and one.field) for one in objects)


class Functions:
    """Lives for one notebook's pass, so that no summary depends on what was asked before it."""

    def __init__(self, types: Types, notebook: int) -> None:
        self.notebook = notebook
        self.program = types.program
        self.names = types.names
        self._types = types
        self._summaries: dict[int, Summary] = {}
        self._steps: dict[int, dict[int, list[Step]]] = {}
        self._numbers = count()
        self._depth = 0

    def new_object(self) -> Held:
        return Held((Object(next(self._numbers)),))

    def steps(self, ref: int) -> list[Step]:
        file = file_of(ref)
        if file not in self._steps:
            facts = self.program.with_steps(file)
            self._steps[file] = _steps_of_module(self.program.source(file)) if facts.source_digest else facts.steps
        return self._steps[file].get(ref & KEY_MASK, [])

    def summary(self, ref: int) -> Summary:
        if ref not in self._summaries:
            player = _Function(self, ref)
            if self._depth == _DEPTH:
                return player.summary
            self._summaries[ref] = Summary({}, [], [], {}, {})  # What a call of itself adds.
            self._depth += 1
            try:
                for step in self.steps(ref):
                    player.play(step)
            finally:
                self._depth -= 1
            self._summaries[ref] = player.summary
        return self._summaries[ref]

    def callees(self, file: int, call: Expr) -> list[tuple[int, str]]:
        """The project's functions that a call reaches, each with what its `self` is."""
        return list(dict.fromkeys(self._callees(file, call))) if call and call[1] else []

    def _callees(self, file: int, call: tuple[Any, ...]) -> Iterator[tuple[int, str]]:
        calls = self._types.calls
        is_foreign = call[1][0] == "attr" and not self.program.language(file).may_call_ours(self.program, call[1][2])
        if is_foreign and self.names.resolve(file, call[1]) is None:
            return
        for callee, owner, is_method in calls.targets(file, call):
            if callee[0] in (*CLASSES, "super"):
                yield from ((one, "new") for one in calls.constructors(file, callee, call))
            elif callee[0] in INSTANCES:
                yield from ((one, "receiver") for one in calls.call_methods(callee))
            elif callee[0] == "function" and not (is_method and owner):
                yield callee[1], ""
            elif callee[0] == "function" and owner:
                is_plain = {"staticmethod", "classmethod"}.isdisjoint(self.program.shape(callee[1]).flags)
                yield callee[1], "first" if is_plain and owner[0] in CLASSES else "receiver"

    def imported(self, file: int, expr: Expr) -> Held:
        """A module of the project other than `file`, or a variable of one."""
        found = []
        for value in self.names.resolve(file, expr) or ():
            if value[0] in ("module", "variable") and value[1] and file != value[1] == file_of(value[1]):
                module = Held((Object(Module(value[1])),))
                found.append(module if value[0] == "module" else module.part(value[2].removeprefix(".")))
        return any_of(found)


@lru_cache(maxsize=64)
def _steps_of_module(source: str) -> dict[int, list[Step]]:
    from jupyter_wes.syntax.python.recording import RecordingExtractor

    return RecordingExtractor("python").run(Document((Part(source),)), "python").steps
