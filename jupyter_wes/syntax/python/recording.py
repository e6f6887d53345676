"""Python with its steps written down: what each cell and function binds, changes and deletes, and its magics.

This costs time, so it is done for files with cells, and for a module only once a cell calls into it.
"""

import re
from collections.abc import Callable

from tree_sitter import Node

from jupyter_wes.syntax.cell_magics import Command, command_called, may_be_command, translate
from jupyter_wes.syntax.document import Document, Part
from jupyter_wes.syntax.extractor import Scope, children
from jupyter_wes.syntax.facts import Expr
from jupyter_wes.syntax.libraries import libraries
from jupyter_wes.syntax.python import changes
from jupyter_wes.syntax.python.flow import State
from jupyter_wes.syntax.python.statements import PythonExtractor
from jupyter_wes.syntax.steps import ANY_FIELD, SELF, CallStep, Thing

_WORD = re.compile(r"[\w\x80-\U0010ffff]+")
_SEQUENCES = ("tuple", "list", "set", "expression_list")
_PATTERNS = ("pattern_list", "tuple_pattern", "list_pattern")
_WRAPPERS = ("parenthesized_expression", "await", "list_splat")
_STATEMENT_HOLDERS = ("module", "block", "expression_statement", "list_comprehension", "lambda")
_CHOICES = {"boolean_operator": 0, "conditional_expression": 1}  # With the place of the test.
_KEYS = ("string", "integer")
_MOST_HELD = 32


class RecordingExtractor(PythonExtractor):
    def __init__(self, grammar: str) -> None:
        super().__init__(grammar)
        self.records_steps = True
        self._commands: dict[int | None, dict[int, Command]] = {}
        self._expressions["ellipsis"] = self._ellipsis
        self._text = ""

    def prepare(self, text: str, in_notebook: bool) -> str:
        self._text = text
        if in_notebook:
            text, self._commands[self._cell] = translate(text)
        return super().prepare(text, False)

    def cell(self, nodes: list[Node]) -> None:
        """Each branch copies the names, so a cell starts with only those that it mentions."""
        known = self.cell_values.latest
        text = self._text if self._cell else " ".join(map(self.text, nodes))
        self.top.names = {word: known[word] for word in _WORD.findall(text) if word in known}
        if re.match(r"\s*%%timeit\b", text):  # What it assigns is its own.
            self._branch(self.top.names, {}, lambda: self.statements(nodes))
        else:
            self.statements(nodes)

    # Names.

    def lookup(self, name: str, node: Node | None = None) -> Expr:
        if node is not None and not self._cell_number and self._step_name(name) == name:
            self.step("read", node, name)
        return super().lookup(name, node)

    def annotation(self, node: Node | None) -> Expr:
        """A base class or a type is a name that the cell reads, too."""
        pending = [node] if node is not None and self._cell_number else []
        for one in pending:
            if one.type == "identifier":
                self.lookup(self.text(one), one)
            pending += one.named_children[:1] if one.type in ("attribute", "member_type") else one.named_children
        return super().annotation(node)

    def _step_name(self, name: str) -> str:
        scope: Scope | None = self.scope
        while scope is not None and scope is not self.top:
            if scope.outer_names.get(name) is self.top:
                break
            if name in scope.names and (scope is self.scope or scope.kind != "class"):
                return SELF if scope.this and scope.names[name] is scope.this else f".{name}"
            scope = scope.parent
        return name

    def note_binding(self, name: str, value: Expr, node: Node | None, scope: Scope) -> None:
        is_import = node is None and value is not None and value[0] in ("import", "attr")
        thing = ("imported", value) if is_import else self._assigned(node)
        name = name if scope is self.top else f".{name}"
        if node is not None:
            self._mark(("name", name), node)
        self.step("bind", node, name, thing, is_import or node is not None, True)

    def _assign_name(self, target: Node, value: Expr, is_declared: bool) -> None:
        name = self.text(target)
        if self.scope.outer_names.get(name) is self.top:
            self.note_binding(name, value, target, self.top)
        super()._assign_name(target, value, is_declared)

    def _import(self, node: Node) -> None:
        super()._import(node)
        if any(child.type == "wildcard_import" for child in node.named_children):
            self.step("star", node, self.stars[0])

    def _delete(self, node: Node) -> None:
        super()._delete(node)
        targets = children(node)
        for target in targets:
            if target.type in (*_SEQUENCES, "parenthesized_expression"):
                targets += children(target)
            elif target.type == "identifier":
                self._unbind(self.text(target), target)
            elif target.type in ("attribute", "subscript"):
                self._change_in(target, None)

    def _unbind(self, name: str, node: Node) -> None:
        self._mark(("name", self._step_name(name)), node)
        self.step("delete", node, self._step_name(name))

    def _branch(self, before: State, facts: State, work: Callable[[], bool]) -> State | None:
        self.step("enter", None)
        state = super()._branch(before, facts, work)
        self.step("leave", None)
        return state

    def _return(self, node: Node) -> None:
        super()._return(node)
        self.step("return", node, self._thing(node.named_child(0)) if node.named_child_count else None)

    # Changes.

    def assign(self, target: Node | None, value: Expr, is_declared: bool = False) -> None:
        super().assign(target, value, is_declared)
        if target is not None and target.type in ("attribute", "subscript"):
            self._change_in(target, self._assigned(target))

    def _augmented(self, node: Node) -> None:
        super()._augmented(node)
        target, operator, *_, added = node.children
        if target.type != "identifier":
            self._change_in(target, None)
            return
        name = self.text(target)
        held = self.lookup(name)
        # `n += 1` makes a new number, while a list or an array is changed for all who hold it.
        is_step = added.type in _KEYS and self.text(operator) in ("+=", "-=") and not (held and held[0] == "call")
        thing = ("name", self._step_name(name))
        self._mark(thing, target)
        is_field = held is not None and held[0] in ("attr", "item") and added.type != "list"
        if is_step or is_field or _is_plain_value(held):
            self.step("bind", target, thing[1], None, True, True)
        else:
            self.step("change", target, thing, "", None)

    def _change_in(self, target: Node, content: Thing) -> None:
        owner = self._thing(target.named_child(0), is_target=True)
        self._mark(owner, target)
        self.step("change", target, owner, self._field(target), content)

    def _mark(self, thing: Thing, node: Node) -> None:
        """Makes the cell's variable for a name whose object it changes."""
        while thing and thing[0] == "part":
            thing = thing[1]
        is_named = thing is not None and thing[0] == "name" and not thing[1].startswith(".")
        runs_now = self.scope.returns is None and self.scope.owner.kind == "cell"
        if thing and is_named and runs_now:
            self.variable(thing[1], node)

    def _call(self, node: Node) -> Expr:
        before = len(self.uses[self.scope.owner.key])
        value = super()._call(node)
        function, *_, listed = node.children
        if may_be_command(self.text(function)) and (command := command_called(self.text(node))):
            self._command(command, node)
            self._run_inline(command.python, node)
            return value
        made = (expr for kind, _, expr in reversed(self.uses[self.scope.owner.key][before:]) if kind == "call")
        call = value if value and value[0] == "call" else next(made, None)
        given = self._given(node, function, listed, call[1] if call else self.dotted(self.text(function)))
        effect = changes.effect_on_receiver(given)
        changed = changes.changed_arguments(given)
        is_imported = bool(changes.dotted_name(given.callee)) and effect == "guess"
        for thing in (*changed, given.receiver) if effect and not is_imported else changed:
            self._mark(thing, node)
        for state, is_set in changes.hidden_state(given.callee):
            if is_set:
                self.step("bind", node, state, None, True, True)
            else:
                self.step("read", node, state)
        gives = changes.result_of(given)
        step = CallStep(call, given.receiver, given.arguments, given.keywords, effect, changed, gives, _result(node))
        if call and call[2] and changes.passes_receiver(given):
            direct = ("call", call[2][0], (None, *call[2][1:]), call[3])
            step = step._replace(call=direct, receiver=None, arguments=(given.receiver, *given.arguments[1:]))
        self.step("call", node, *step)
        return value

    def _given(self, node: Node, function: Node, listed: Node, callee: Expr) -> changes.Given:
        arguments = []
        keywords = []
        switches = set()
        for argument in children(listed) if listed.type == "argument_list" else ():
            if argument.type == "keyword_argument":
                keyword, *_, value = argument.children
                keywords.append((self.text(keyword), self._passed_thing(value)))
                if value.type not in ("false", "none"):
                    switches.add(self.text(keyword))
            elif argument.type != "dictionary_splat":
                arguments.append(self._passed_thing(argument))
        is_method = function.type == "attribute"
        method = self._field(function) if is_method else ""
        receiver = self._thing(function.named_child(0), is_target=True) if is_method else None
        given = (tuple(arguments), tuple(keywords), frozenset(switches))
        return changes.Given(callee, method, receiver, *given, self._is_statement(node))

    def _is_statement(self, node: Node) -> bool:
        """Whether nothing uses its result, as in `ok and x.append(1)` and `_ = x.append(1)`."""
        holder = node.parent
        if holder is None:
            return False
        if holder.type == "assignment":
            return self.text(holder.child_by_field_name("left")) == "_"
        is_a_test = holder.type in _CHOICES and node in children(holder)[_CHOICES[holder.type] :][:1]
        if holder.type in (*_WRAPPERS, *_CHOICES) and not is_a_test:
            return self._is_statement(holder)
        return holder.type in _STATEMENT_HOLDERS

    # Which object an expression is.

    def _thing(self, node: Node | None, is_target: bool = False) -> Thing:
        """In a target, any subscript is a part. Elsewhere a mask, a list or a slice mostly selects a copy."""
        kind = node.type if node is not None else ""
        if node is None or kind == "identifier":
            return ("name", self._step_name(self.text(node))) if node else None
        if kind == "call":
            return ("name", SELF if self.text(node.named_child(0)) == "super" else _result(node))
        parts = children(node)
        if kind in ("attribute", "subscript"):
            if kind == "subscript" and not is_target and not self._selects_a_part(parts):
                return None
            owner = self._thing(parts[0], is_target)
            return owner and ("part", owner, self._field(node))
        if kind == "assignment":  # In `a = b = []`, `b` has it by now.
            return self._thing(parts[0])
        if kind in _SEQUENCES:
            return _holding([(str(n), self._thing(part)) for n, part in enumerate(parts)])
        if kind == "dictionary":
            pairs = [children(pair) for pair in parts if pair.type == "pair"]
            return _holding([(self._key(pair[0]), self._thing(pair[-1])) for pair in pairs])
        if kind in ("conditional_expression", "boolean_operator"):
            return ("any", (self._thing(parts[0]), self._thing(parts[-1])))
        return self._thing(parts[-1]) if parts and kind in (*_WRAPPERS, "named_expression") else None

    def _passed_thing(self, node: Node) -> Thing:
        """A function that says `rate *= 2` changes an array that it is given, but no number."""
        held = self.lookup(self.text(node)) if node.type == "identifier" else None
        return None if held and held[0] in ("int", "outside") else self._thing(node)

    def _selects_a_part(self, parts: list[Node]) -> bool:
        if any(index.type == "slice" for index in parts[1:]):
            return changes.has_views(self.dotted(self.text(parts[0])))
        if len(parts) != 2 or parts[1].type != "identifier":
            return len(parts) == 2 and parts[1].type in _KEYS
        key = self.lookup(self.text(parts[1]))
        return key is None or key == ("outside", "str") or key[0] in ("int", "element", "unpack", "param", "typed")

    def _field(self, node: Node) -> str:
        last = children(node)[-1]
        return self.text(last) if node.type == "attribute" else self._key(last)

    def _key(self, node: Node) -> str:
        written = self.text(node).strip("'\"")
        return written if written and node.type in _KEYS and "{" not in written else ANY_FIELD

    def _assigned(self, target: Node | None) -> Thing:
        """What the statement around a target gives it."""
        parent = target.parent if target is not None else None
        kind = parent.type if parent is not None else ""
        if parent is None or target is None:
            return None
        if kind in ("assignment", "named_expression"):
            return self._thing(parent.child_by_field_name("right") or parent.child_by_field_name("value"))
        if kind in ("for_statement", "for_in_clause"):
            whole = self._thing(parent.child_by_field_name("right"))
            return whole and ("part", whole, ANY_FIELD)
        if kind in _PATTERNS and (whole := self._assigned(parent)):
            return ("unpacked", whole, str(children(parent).index(target)))
        return None

    # Magics.

    def _ellipsis(self, node: Node) -> Expr:
        if command := self._commands.get(self._cell, {}).pop(node.start_point[0], None):
            self._command(command, node)
        return None

    def _command(self, command: Command, node: Node) -> None:
        row = libraries()["magics"].get(command.name, {})
        text = f"{command.arguments}\n{command.body}"
        read, bound, deleted = (_names(row.get(key), text) for key in ("reads", "binds", "deletes"))
        for code in (*command.expanded.values(), *read):
            self._run_inline(code, node)
        for name in bound:
            self._bind_unseen(name, node)
        for name in deleted:
            self._unbind(name, node)
        words = command.words
        for specifier in (*command.modules_run, *command.scripts_started):
            self.use("import", node, module := ("import", specifier))
            self.step("run", node, module)
        for specifier in command.modules_run:
            self.stars.insert(0, module := ("import", specifier))
            self.step("star", node, module)
        if command.file_written:
            self.step("write", node, command.file_written)
            self._written_uses(command.body, node)
        elif command.is_program:
            self._written_uses(command.body, node)
        elif command.name == "aimport":
            for module_name in re.findall(r"(?<![-\w.])[^\W\d][\w.]*", command.arguments):
                self._run_inline(f"import {module_name}", node)
        elif command.name == "store":
            self._store_command(words, node)

    def _written_uses(self, body: str, node: Node) -> None:
        """The file's imports, and its calls of them, are the cell's too: its next run would undo a fix in the file."""
        facts = PythonExtractor("python").run(Document((Part(body),)), "python")
        owner = self.scope.owner
        for key, uses in facts.uses.items():
            start = node.start_point[0] + 1 + facts.definitions[key].line - owner.line
            for kind, line, expr in uses:
                if kind == "import" and _is_imported(expr):
                    self.uses[owner.key].append((kind, start + line, expr))
                elif kind == "call" and expr and _is_imported(expr[1]):
                    # Its arguments are named in the file's own scopes.
                    arguments = tuple(("spread", None) if one and one[0] == "spread" else None for one in expr[2])
                    call = ("call", expr[1], arguments, tuple((keyword, None) for keyword, _ in expr[3]))
                    self.uses[owner.key].append((kind, start + line, call))

    def _store_command(self, words: list[str], node: Node) -> None:
        names = [word for word in words if word.isidentifier()]
        if words[:1] == ["-r"]:
            for name in names or [""]:
                self.step("restore", node, name)
                if name:
                    self._bind_unseen(name, node)
        elif words and not words[0].startswith("-"):
            is_to_file = any(word.startswith(">") for word in words)
            for name in names[:1] if is_to_file else names:
                self.lookup(name, node)
                if not is_to_file and self.top.owner.kind == "cell":
                    self.settings.setdefault("stored", {})[name] = self.top.owner.key

    def _bind_unseen(self, name: str, node: Node) -> None:
        self.top.names[name] = None
        self._mark(("name", name), node)
        self.step("bind", node, name, None, True, True)

    def _run_inline(self, code: str, node: Node) -> None:
        """Code in a command's text counts as if it stood on the command's line, so it can define no function."""
        data = translate(code.strip())[0].encode()
        root = self._parser.parse(data)
        if root.has_error:
            return
        uses = self.uses[self.scope.owner.key]
        before = len(uses)
        outer = (self._source, self.line_instead, self._commands)
        line = self.line_instead or node.start_point[0] + 1
        self._source, self.line_instead, self._commands = data, line, {}
        self.statements([one for one in children(root) if not re.search(r"\b(?:def|class|lambda)\b", self.text(one))])
        self._source, self.line_instead, self._commands = outer
        uses[before:] = [(kind, line - self.scope.owner.line, expr) for kind, _, expr in uses[before:]]


def _names(pattern: str | None, text: str) -> list[str]:
    found = re.finditer(pattern, text) if pattern else ()
    return [name for match in found for group in match.groups("") for name in re.findall(r"[^\W\d]\w*", group)]


def _is_imported(expr: Expr) -> bool:
    """By an absolute import."""
    while expr and expr[0] == "attr":
        expr = expr[1]
    return expr is not None and expr[0] == "import" and not expr[1].startswith(".")


def _result(call: Node) -> str:
    """The local name that holds a call's result."""
    return f".{call.start_byte}-{call.end_byte}"


def _holding(pairs: list[tuple[str, Thing]]) -> Thing:
    held = tuple(pair for pair in pairs if pair[1])[:_MOST_HELD]
    return ("holds", held) if held else None


def _is_plain_value(value: Expr) -> bool:
    """A number, a string or a tuple, which nothing changes in place."""
    if value and value[0] == "either":
        return any(map(_is_plain_value, value[1]))
    if value and value[0] in ("typed", "call"):
        return bool(value[1]) and value[1][0] == "outside" and value[1][1] in ("int", "float", "str", "len", "tuple")
    return value is not None and value[0] in ("int", "outside", "tuple")
