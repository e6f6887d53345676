"""Python's control flow: what each variable may hold after a branch or a loop."""

from collections.abc import Callable
from functools import partial
from itertools import product

from tree_sitter import Node

from jupyter_wes.syntax.extractor import bounded, children, either
from jupyter_wes.syntax.facts import Expr
from jupyter_wes.syntax.python.expressions import Expressions

State = dict[str, Expr]
_EXITS = frozenset({"return_statement", "raise_statement"})
_JUMPS = frozenset({"continue_statement", "break_statement"})


class Flow(Expressions):
    def __init__(self, grammar: str) -> None:
        super().__init__(grammar)
        self._jumps: list[State] = []  # The states that `break` and `continue` left the current loop with.
        self.handlers: dict[str, Callable[[Node], object]] = {
            "if_statement": self._if,
            "for_statement": self._loop,
            "while_statement": self._loop,
            "try_statement": self._try,
            "match_statement": self._match,
            "as_pattern": self._as_pattern,
            "case_pattern": self._case_pattern,
            "assert_statement": self._assert,
            "return_statement": self._return,
            "raise_statement": self._raise,
            "delete_statement": self._delete,
            "with_item": self._with_item,
            **dict.fromkeys(("block", "ERROR", "expression_statement", "with_statement", "with_clause"), self.body),
            **dict.fromkeys(("else_clause", "finally_clause", "except_clause", "case_clause"), self.body),
        }

    def statements(self, nodes: list[Node]) -> bool:
        """Returns whether they leave, so that what follows does not run after them."""
        leaves = False
        for node in nodes:
            kind = node.type
            if kind == "comment":
                continue
            leaves = (self.handlers.get(kind) or self.expression)(node) is True or kind in _EXITS
            if kind in _JUMPS:
                self._jumps.append(dict(self.scope.names))
                leaves = True
        return leaves

    def body(self, node: Node | None) -> bool:
        return node is not None and self.statements(node.named_children)

    def _branch(self, before: State, facts: State, work: Callable[[], bool]) -> State | None:
        """The state after `work`, unless it leaves."""
        self.scope.names = {**before, **facts}
        self.branch_depth += 1
        leaves = work()
        self.branch_depth -= 1
        return None if leaves else self.scope.names

    def _join(self, before: State, states: list[State | None]) -> bool:
        live = [state for state in states if state is not None]
        self.scope.names = joined = live[0] if live else dict(before)
        for state in live[1:]:
            for name, value in state.items():
                held = joined.get(name, value)
                joined[name] = value if held is value else bounded(either([held, value]))
        return not live

    def _if(self, node: Node) -> bool:
        before = self.scope.names
        states = []
        tests: list[tuple[str, Expr]] = []
        failed: State = {}
        clauses = [node, *node.children_by_field_name("alternative")]
        for clause in clauses:
            condition = clause.child_by_field_name("condition")
            self.scope.names = {**before, **failed} if failed else before
            self.condition(condition)
            facts = {**failed, **self.narrowings(condition)}
            failed |= self.narrowings(condition, holds=False)
            body = clause.child_by_field_name("consequence") or clause.child_by_field_name("body")
            states.append(self._branch(self.scope.names, facts, partial(self.body, body)))
            tests += [*facts.items(), *failed.items()]
        if clauses[-1].type != "else_clause":
            states.append({**before, **failed})
        if sum(state is not None for state in states) > 1:  # A test that only some paths passed is forgotten.
            for state, (name, narrowed) in product(filter(None, states), tests):
                if state.get(name) is narrowed and name in before:
                    state[name] = before[name]
                elif state.get(name) is narrowed:
                    del state[name]
        return self._join(before, states)

    def _loop(self, node: Node) -> bool:
        condition = node.child_by_field_name("condition")
        self.condition(condition)
        element = self.iteration(node, self.expression(node.child_by_field_name("right")))
        before = self.scope.names
        outer_jumps = self._jumps
        self._jumps = []

        def iteration() -> bool:
            self.assign(node.child_by_field_name("left"), element)
            return self.body(node.child_by_field_name("body"))

        after = self._branch(before, self.narrowings(condition), iteration)
        jumps = self._jumps
        self._jumps = outer_jumps
        self._join(before, [before, after, *jumps])
        self.body(node.child_by_field_name("alternative"))
        return False

    def _try(self, node: Node) -> bool:
        before = self.scope.names
        clauses = children(node)
        main = [clause for clause in clauses if clause.type in ("block", "else_clause")]
        tried = self._branch(before, {}, lambda: self.statements(main))
        partly = {**self.scope.names, **before}
        handlers = [clause for clause in clauses if clause.type.startswith("except")]
        handled = [self._branch(partly, {}, partial(self.body, clause)) for clause in handlers]
        leaves = self._join(partly, [tried, *handled])
        return self.statements([clause for clause in clauses if clause.type == "finally_clause"]) or leaves

    def _match(self, node: Node) -> bool:
        subject = node.child_by_field_name("subject")
        self.expression(subject)
        before = self.scope.names
        states = []
        name = self.text(subject) if subject is not None and subject.type == "identifier" else ""
        for case in children(node.child_by_field_name("body")):
            cls = self._matched_class(case.named_child(0)) if case.named_child_count else None
            state = self._branch(before, {name: cls} if name and cls else {}, partial(self.body, case))
            states.append({**state, name: before[name]} if state and name in before else state)
        return self._join(before, [before, *states])

    def _matched_class(self, pattern: Node | None) -> Expr:
        while pattern is not None and pattern.type in ("case_pattern", "as_pattern") and pattern.named_child_count:
            pattern = pattern.named_child(0)
        is_class = pattern is not None and pattern.type == "class_pattern"
        return ("typed", self.annotation(pattern.named_child(0))) if pattern is not None and is_class else None

    def _case_pattern(self, node: Node) -> None:
        parts = children(node)
        if node.type == "class_pattern":
            parts = parts[1:]
        elif node.type == "as_pattern" and len(parts) == 2:
            self.assign(parts[1], self._matched_class(parts[0]))
        elif node.type in ("dotted_name", "splat_pattern") and len(parts) == 1:
            self.assign(parts[0], None)
        for part in parts:
            self._case_pattern(part)

    def _as_pattern(self, node: Node) -> None:
        """`except Error as name`"""
        self.expression(node.named_child(0))
        self.assign(node.child_by_field_name("alias"), ("typed", self.annotation(node.named_child(0))))

    def _with_item(self, node: Node) -> None:
        item = node.child_by_field_name("value")
        while item is not None and item.type == "parenthesized_expression" and item.named_child_count == 1:
            item = item.named_child(0)
        if item is None:
            return
        manager = self.expression(item.named_child(0) if item.type == "as_pattern" else item)
        enter, leave = ("__aenter__", "__aexit__") if self._is_async(node) else ("__enter__", "__exit__")
        self.use("call", item, ("call", ("attr", manager, enter), (), ()))
        self.use("call", item, ("call", ("attr", manager, leave), (None, None, None), ()))
        self.assign(item.child_by_field_name("alias"), ("enter", manager))

    def _is_async(self, item: Node) -> bool:
        statement = item.parent and item.parent.parent
        return statement is not None and statement.children[0].type == "async"

    def _assert(self, node: Node) -> None:
        self.expression(node)
        self.scope.names.update(self.narrowings(next(iter(children(node)), None)))

    def _raise(self, node: Node) -> None:
        """A class that is raised is called without arguments."""
        for raised in children(node):
            value = self.expression(raised)
            if raised.type != "call" and value and value[0] != "outside":
                self.use("implicit", raised, ("call", value, (), ()))

    def _delete(self, node: Node) -> None:
        for listed in children(node):
            for target in children(listed) if listed.type in ("expression_list", "tuple") else [listed]:
                if target.type == "subscript":
                    self._subscript(target, "__delitem__")
                else:
                    self.expression(target)

    def _return(self, node: Node) -> None:
        values = [bounded(self.expression(child)) for child in children(node)]
        if self.scope.returns is not None:
            self.scope.returns += values
