"""What the text of one Python cell says, in the order in which it runs. It knows nothing of other cells."""

import ast
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache

from jupyter_wes.notebook.code.bodies import Body, Call, Given, Keys, digest_of, parse_quietly, root_of
from jupyter_wes.notebook.code.magics import Magic, read_magic, with_automagic
from jupyter_wes.notebook.journal import Act

Transform = Callable[[str], str]
Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda

_REBOUND = "'"  # After `df = df.copy()`, a parameter is `df'`, and no longer what the caller gave.
_PUTS_IN = (".append", ".extend", ".insert", ".add", ".update", ".setdefault", ".register")
_MAKES_TEXT = {
    "format",
    "join",
    "replace",
    "strip",
    "dedent",
    "text",
    "SQL",
    "urljoin",
    "str",
    "get",
    "items",
    "values",
}
_PASSES_ELEMENTS = {"enumerate", "zip", "reversed", "sorted", "list", "tuple", "tqdm"}


@dataclass(frozen=True, eq=False)
class CellCode:
    """`digest` is the same for texts that differ only in comments and layout. The body is shared: do not change it."""

    digest: str
    body: Body

    @staticmethod
    @lru_cache(maxsize=4096)
    def of(code: str, transform: Transform) -> "CellCode":
        """`transform` is IPython's `transform_cell`. A cell that does not parse does nothing."""
        try:
            tree, is_quiet = _parse(code, transform)
            body = read_body(tree.body, transform)
            return CellCode(digest_of(tree.body, ";" if is_quiet else ""), body)
        except (SyntaxError, ValueError):
            body = Body()
        except (RecursionError, MemoryError):
            words = set(re.findall(r"[^\W\d]\w*", code))
            body = Body(reads=words, acts={Act.WRITES}, binds_unknown=True, reads_unknown=True)
        return CellCode(digest_of([], code.strip()), body)


def read_body(statements: Sequence[ast.stmt], transform: Transform = str) -> Body:
    reader = _Reader(transform)
    reader.visit_all(statements)
    for name, keys in reader.body.keys.items():  # What it may not write is left as it was found.
        keys.read.update(key for key in keys.written if f"{name}[{key}]" not in reader.sure)
    reader.body.surely_binds = frozenset(name for name in reader.sure if "[" not in name)
    return reader.body


def _parse(code: str, transform: Transform) -> tuple[ast.Module, bool]:
    """And whether a semicolon hides its result. The transform costs more than all the rest, and few cells need it."""
    code = with_automagic(code)
    try:
        tree = parse_quietly(code)
    except SyntaxError:
        try:
            code = transform(code)
        except Exception as error:
            raise SyntaxError(str(error)) from error
        tree = parse_quietly(code)
    if ";" not in code or not tree.body or not isinstance(last := tree.body[-1], ast.Expr):
        return tree, False
    line = code.encode().splitlines()[(last.end_lineno or 1) - 1]
    return tree, line[last.end_col_offset :].lstrip().startswith(b";")


class _Reader:
    def __init__(self, transform: Transform) -> None:
        self.transform = transform
        self.body = Body()
        self.sure: frozenset[str] = frozenset()  # The names, and keys such as `df[a]`, that are bound on every path.
        self.inner: dict[str, str] = {}  # The names of a comprehension or the like, and the chains that they stand for.
        self.declared_global: set[str] = set()
        self.mentions: list[str] = []
        self.is_function = False
        self.is_nested = False  # What is bound here is not bound in the body.

    def visit(self, node: ast.AST) -> str:
        """Returns the chain."""
        if method := _VISITS.get(type(node)):
            return method(self, node) or "?"
        self.visit_all(ast.iter_child_nodes(node))
        return "?"

    def visit_all(self, nodes: Iterable[ast.AST | None]) -> None:
        for node in nodes:
            if node is not None:
                self.visit(node)

    def given(self, node: ast.expr, keyword: str | None = None) -> Given:
        start = len(self.mentions)
        chain = self.visit(node)
        texts: list[str] = []
        names: list[str] = []
        self.gather_texts(node, texts, names)
        return Given(chain, tuple(texts), tuple(names), tuple(self.mentions[start:]), keyword)

    def gather_texts(self, node: ast.AST | None, texts: list[str], names: list[str]) -> None:
        inside: Sequence[ast.AST | None] = ()
        match node:
            case ast.Constant(value=str(text)):
                texts.append(text)
            case ast.Name(id=name):
                names.append(root_of(self.inner.get(name, name)))
            case ast.Attribute() | ast.Subscript() | ast.FormattedValue() | ast.Starred():
                inside = [node.value]
            case ast.BinOp():
                inside = [node.left, node.right]
            case ast.JoinedStr() | ast.Dict() | ast.BoolOp():
                inside = node.values
            case ast.List() | ast.Tuple() | ast.Set():
                inside = node.elts
            case ast.IfExp():
                inside = [node.body, node.orelse]
            case ast.ListComp() | ast.GeneratorExp():
                inside = [node.elt, node.generators[0].iter]
            case ast.Call(func=ast.Attribute(attr=name) | ast.Name(id=name)):
                inside = [node.func, *node.args] if name in _MAKES_TEXT or name in _PASSES_ELEMENTS else ()
        for each in inside:
            self.gather_texts(each, texts, names)

    # ---- Names ----

    def read(self, name: str, rest: str = "", is_whole: bool = True) -> str:
        if name in self.inner:
            return self.inner[name] + rest
        body, dotted = self.body, name + rest
        if name not in self.sure:
            (body.may_read if name in body.binds else body.reads).add(name)
        if is_whole:
            body.used_whole.add(name)
        self.use(dotted)
        return name + _REBOUND + rest if name in body.parameters and name in self.sure else dotted

    def use(self, dotted: str) -> None:
        earlier = self.body.uses.get(dotted, self.sure)
        self.body.uses[dotted] = earlier if earlier <= self.sure else earlier & self.sure
        self.mentions.append(dotted)

    def bind(self, name: str | None, given: Given | None = None) -> None:
        if name is None:
            return
        if self.is_nested and name not in self.declared_global:
            self.inner[name] = given.chain if given else "?"
            return
        self.body.binds.add(name)
        self.body.assigned.append((name, given or Given("?")))
        if name in self.body.parameters:
            self.body.assigned.append((name + _REBOUND, given or Given("?")))
        if name not in self.sure:
            self.sure |= {name}

    def assign(self, target: ast.expr, given: Given) -> None:
        if isinstance(target, ast.Name):
            self.bind(target.id, given)
        elif isinstance(target, ast.Tuple | ast.List):
            for each in target.elts:
                self.assign(each, given._replace(chain=given.chain + "[]"))
        elif isinstance(target, ast.Starred):
            self.assign(target.value, given)
        elif isinstance(target, ast.Attribute | ast.Subscript):
            chain = self.visit(target)
            self.body.stores.add(chain)
            self.body.assigned.append((chain, given))

    def visit_Name(self, node: ast.Name) -> str:
        return self.read(node.id)

    def visit_Constant(self, node: ast.Constant) -> str:
        value = node.value
        if type(value) is str and 0 < len(value) < 1024 and "\n" not in value:
            self.body.strings.add(value)
        return "?False" if value is False or value is None else "?"

    def visit_Attribute(self, node: ast.Attribute, is_called: bool = False) -> str:
        names = []
        base: ast.expr = node
        while isinstance(base, ast.Attribute):
            names.append(base.attr)
            base = base.value
        self.body.attributes.update(names)
        rest = "." + ".".join(reversed(names))
        if not isinstance(base, ast.Name):
            return self.visit(base) + rest
        is_key = isinstance(node.ctx, ast.Load) and not (is_called and len(names) == 1)
        if is_key and base.id not in self.inner:
            keys = self.keys_of(base.id)
            keys.read.add(names[-1])
            keys.attributes.add(names[-1])
        return self.read(base.id, rest, is_whole=not is_key)

    def visit_Subscript(self, node: ast.Subscript) -> str:
        base, index = node.value, node.slice
        listed = index.elts if isinstance(index, ast.List) else [index]
        keys = [each.value for each in listed if isinstance(each, ast.Constant) and type(each.value) is str]
        is_by_keys = len(keys) == len(listed) and not isinstance(node.ctx, ast.Del)
        if is_by_keys and isinstance(base, ast.Name) and base.id not in self.inner:
            used = self.keys_of(base.id)
            if isinstance(node.ctx, ast.Store):
                used.written.update(keys)
                self.sure |= {f"{base.id}[{key}]" for key in keys}
            else:
                used.read.update(key for key in keys if f"{base.id}[{key}]" not in self.sure)
            return self.read(base.id, is_whole=False) + "[]"
        chain = self.visit(base)
        self.visit(index)
        return chain + "[]"

    def keys_of(self, name: str) -> Keys:
        return self.body.keys.setdefault(name, Keys(set(), set(), set()))

    # ---- Statements that bind ----

    def visit_Assign(self, node: ast.Assign) -> None:
        first = node.targets[0]
        if isinstance(node.value, ast.Lambda) and isinstance(first, ast.Name) and len(node.targets) == 1:
            self.define(first.id, node.value)
            return
        given = self.given(node.value)
        for target in node.targets:
            self.assign(target, given)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> None:
        self.visit(node.annotation)
        if node.value:
            self.assign(node.target, self.given(node.value))

    def visit_AugAssign(self, node: ast.AugAssign) -> None:
        target = node.target
        chain = self.visit(target)
        given = self.given(node.value)
        self.body.stores.add(chain)
        if isinstance(target, ast.Name) and target.id not in self.inner:
            self.bind(target.id, given._replace(chain=chain, names=(chain, *given.names)))
        elif keys := self.body.keys.get(root_of(chain)):
            keys.read.update(keys.written)

    def visit_NamedExpr(self, node: ast.NamedExpr) -> str:
        given = self.given(node.value)
        self.bind(node.target.id, given)
        return given.chain

    def visit_Delete(self, node: ast.Delete | ast.Tuple | ast.List) -> None:
        for target in node.targets if isinstance(node, ast.Delete) else node.elts:
            if isinstance(target, ast.Tuple | ast.List):
                self.visit_Delete(target)
            elif not isinstance(target, ast.Name):
                self.body.stores.add(self.visit(target))
            elif target.id not in self.inner:
                if target.id not in self.body.binds:  # It fails without it.
                    self.body.reads.add(target.id)
                self.body.deletes.add(target.id)
                self.sure -= {target.id}

    def visit_Global(self, node: ast.Global) -> None:
        self.declared_global.update(node.names)

    def visit_Import(self, node: ast.Import) -> None:
        for alias in node.names:
            top = alias.name.partition(".")[0]
            self.bind_import(alias.asname or top, alias.name if alias.asname else top)
            self.body.modules.add(alias.name)

    def visit_ImportFrom(self, node: ast.ImportFrom) -> None:
        prefix = "." * node.level + (f"{node.module}." if node.module else "")
        for alias in node.names:
            self.body.modules.add(prefix + alias.name)
            if alias.name == "*":
                self.body.star_imports.append("." * node.level + (node.module or ""))
                self.body.binds_unknown = True
            else:
                self.bind_import(alias.asname or alias.name, prefix + alias.name)

    def bind_import(self, name: str, full_name: str) -> None:
        self.body.imports[name] = full_name
        self.inner.pop(name, None)
        self.body.binds.add(name)
        self.sure |= {name}

    # ---- Branches and loops ----

    def branches(self, *branches: Sequence[ast.AST]) -> None:
        """One of them runs."""
        before = self.sure
        ends = []
        for branch in branches:
            self.sure = before
            self.visit_all(branch)
            if not (branch and isinstance(branch[-1], ast.Raise | ast.Continue | ast.Break | ast.Return)):
                ends.append(self.sure)
        self.sure = frozenset.intersection(*ends) if ends else before

    def visit_If(self, node: ast.If | ast.While) -> None:
        self.visit(node.test)
        self.branches(node.body, node.orelse)

    visit_While = visit_If

    def visit_IfExp(self, node: ast.IfExp) -> str:
        self.visit(node.test)
        before = self.sure
        chains = self.visit(node.body), self.visit(node.orelse)
        self.sure = before
        return chains[1] if chains[0].startswith("?") else chains[0]

    def visit_BinOp(self, node: ast.BinOp) -> str:
        """A path stays one after `/`."""
        chain = self.visit(node.left)
        self.visit(node.right)
        return chain + ".__truediv__()" if isinstance(node.op, ast.Div) else "?"

    def visit_BoolOp(self, node: ast.BoolOp) -> None:
        self.visit(node.values[0])
        self.branches(node.values[1:], [])

    def visit_For(self, node: ast.For | ast.AsyncFor) -> None:
        given = self.given(node.iter)
        before = self.sure
        self.assign_elements(node.target, node.iter, given)
        self.visit_all(node.body)
        self.body.loop_binds |= self.sure - before
        self.sure &= before
        self.branches(node.orelse, [])

    visit_AsyncFor = visit_For

    def assign_elements(self, target: ast.expr, source: ast.expr, given: Given) -> None:
        """A change of `row` in `for i, row in enumerate(rows)` is a change of `rows`."""
        is_passed = isinstance(source, ast.Call) and root_of(given.chain) in _PASSES_ELEMENTS
        if (is_passed or isinstance(source, ast.List | ast.Tuple)) and given.names:
            given = given._replace(chain="?holder")
        self.assign(target, given._replace(chain=given.chain + "[]"))

    def visit_With(self, node: ast.With | ast.AsyncWith) -> None:
        for item in node.items:
            given = self.given(item.context_expr)
            if item.optional_vars:
                self.assign(item.optional_vars, given)
        self.visit_all(node.body)

    visit_AsyncWith = visit_With

    def visit_Try(self, node: ast.Try | ast.TryStar) -> None:
        handlers = [[handler, *handler.body] for handler in node.handlers]
        self.branches([*node.body, *node.orelse], *handlers)
        for handler in node.handlers:
            self.inner.pop(handler.name or "", None)
        self.visit_all(node.finalbody)

    visit_TryStar = visit_Try

    def visit_ExceptHandler(self, node: ast.ExceptHandler) -> None:
        self.visit_all([node.type])
        if node.name:
            self.inner[node.name] = "?"

    def visit_Match(self, node: ast.Match) -> None:
        self.visit(node.subject)
        cases: list[list[ast.AST]] = [[c.pattern, *([c.guard] if c.guard else []), *c.body] for c in node.cases]
        last = node.cases[-1]
        has_default = isinstance(last.pattern, ast.MatchAs) and not last.pattern.pattern and not last.guard
        self.branches(*cases, *([] if has_default else [[]]))

    def visit_MatchAs(self, node: ast.MatchAs | ast.MatchStar | ast.MatchMapping) -> None:
        self.visit_all(ast.iter_child_nodes(node))
        self.bind(node.rest if isinstance(node, ast.MatchMapping) else node.name)

    visit_MatchStar = visit_MatchMapping = visit_MatchAs

    # ---- Scopes ----

    @contextmanager
    def scope(self, is_nested: bool = True) -> Iterator[None]:
        before = self.inner, self.is_nested, self.sure
        self.inner, self.is_nested = dict(self.inner), is_nested
        yield
        self.inner, self.is_nested, self.sure = before

    def visit_ListComp(self, node: ast.ListComp | ast.SetComp | ast.GeneratorExp | ast.DictComp) -> None:
        was_nested = self.is_nested
        with self.scope(was_nested):
            for loop in node.generators:
                given = self.given(loop.iter)
                self.is_nested = True
                self.assign(loop.target, given._replace(chain=self.element_of(given)))
                self.is_nested = was_nested  # A walrus binds outside.
                self.visit_all(loop.ifs)
            self.visit_all([node.key, node.value] if isinstance(node, ast.DictComp) else [node.elt])

    visit_SetComp = visit_GeneratorExp = visit_DictComp = visit_ListComp

    def element_of(self, given: Given) -> str:
        """Through a name of its own, which leads to all that it may be."""
        name = f"<element {len(self.body.assigned)}>"
        is_held = given.chain.startswith("?") or root_of(given.chain) in _PASSES_ELEMENTS
        self.body.assigned.append((name, given._replace(chain="?holder[]" if is_held else given.chain + "[]")))
        return name

    def visit_List(self, node: ast.List | ast.Tuple | ast.Dict) -> str:
        self.visit_all([*node.keys, *node.values] if isinstance(node, ast.Dict) else node.elts)
        return "?holder"

    visit_Tuple = visit_Dict = visit_List

    def visit_Await(self, node: ast.Await | ast.Starred) -> str:
        return self.visit(node.value)

    visit_Starred = visit_Await

    def visit_Lambda(self, node: ast.Lambda) -> None:
        """Whatever it is given to is taken to call it."""
        self.visit_all([*node.args.defaults, *node.args.kw_defaults])
        self.inline(node)
        if not self.is_function:  # And so may what keeps it.
            name = f"<lambda {digest_of([node])}>"
            self.body.definitions[name] = [self.function(node)]
            self.mentions.append(name)

    def visit_FunctionDef(self, node: ast.FunctionDef | ast.AsyncFunctionDef) -> None:
        self.define(node.name, node)

    visit_AsyncFunctionDef = visit_FunctionDef

    def define(self, name: str, node: Function) -> None:
        start = len(self.mentions)
        self.visit_signature(node)
        self.bind(name, Given("?definition", mentions=tuple(self.mentions[start:])))
        if self.is_function or self.is_nested:
            self.inline(node)
            return
        self.body.definitions.setdefault(name, []).append(self.function(node))
        if any("interact" in mention for mention in self.mentions[start:]):  # That decorator calls it at once.
            self.use(name)

    def visit_signature(self, node: Function) -> None:
        self.visit_all([*node.args.defaults, *node.args.kw_defaults])
        if not isinstance(node, ast.Lambda):
            with self.scope():
                self.inner.update((each.name, "?") for each in getattr(node, "type_params", ()))
                self.visit_all([*(each.annotation for each in _parameters(node)), node.returns])
            for decorator in node.decorator_list:
                self.body.calls.append(Call(self.visit(decorator), (), False))

    def inline(self, node: Function) -> None:
        with self.scope():
            self.inner.update((each.arg, "?") for each in _parameters(node))
            self.visit_all([node.body] if isinstance(node, ast.Lambda) else node.body)

    def function(self, node: Function) -> Body:
        reader = _Reader(self.transform)
        reader.is_function = True
        body = reader.body
        body.parameters = tuple(each.arg for each in _parameters(node))
        positional = [*node.args.posonlyargs, *node.args.args]
        defaults = [*zip(reversed(positional), reversed(node.args.defaults), strict=False)]
        for parameter, default in [*defaults, *zip(node.args.kwonlyargs, node.args.kw_defaults, strict=True)]:
            if default:
                body.assigned.append((parameter.arg, _Reader(self.transform).given(default)))
        reader.visit_all([node.body] if isinstance(node, ast.Lambda) else node.body)
        body.local_names = frozenset({*body.parameters, *body.binds} - reader.declared_global)
        body.reads = (body.reads | body.may_read) - body.local_names
        body.may_read = set()
        body.binds -= body.local_names
        body.deletes -= body.local_names
        return body

    def visit_ClassDef(self, node: ast.ClassDef) -> None:
        start = len(self.mentions)
        bases = tuple(self.visit(base) for base in node.bases)
        self.visit_all([*node.decorator_list, *node.keywords])
        methods: dict[str, list[Body]] = {}
        with self.scope():
            for statement in node.body:
                if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef) and not self.is_function:
                    self.visit_signature(statement)
                    self.bind(statement.name)
                    methods.setdefault(statement.name, []).append(self.function(statement))
                else:
                    self.visit(statement)
        _add_calls_through_self([body for bodies in methods.values() for body in bodies])
        self.bind(node.name, Given("?definition", mentions=tuple(self.mentions[start:])))
        if not self.is_function and not self.is_nested:
            self.body.definitions.setdefault(node.name, []).append(Body(methods=methods, bases=bases))

    def visit_TypeAlias(self, node: ast.AST) -> None:
        name, *_, value = ast.iter_child_nodes(node)
        self.visit(value)
        self.bind(getattr(name, "id", None))

    # ---- Calls and magics ----

    def visit_Expr(self, node: ast.Expr) -> None:
        value = node.value.value if isinstance(node.value, ast.Await) else node.value
        if isinstance(value, ast.Call):
            self.visit_Call(value, is_statement=True)
        else:
            self.visit(value)

    def visit_Call(self, node: ast.Call, is_statement: bool = False) -> str:
        if magic := read_magic(node):
            self.run_magic(magic, node)
            return "?"
        callee = node.func
        chain = self.visit_Attribute(callee, True) if isinstance(callee, ast.Attribute) else self.visit(callee)
        if self.mentions and self.mentions[-1] == chain:
            self.mentions[-1] += "()"
        arguments = [self.given(each, "*" if isinstance(each, ast.Starred) else None) for each in node.args]
        arguments += [self.given(each.value, each.arg or "*") for each in node.keywords]
        self.body.calls.append(Call(chain, tuple(arguments), is_statement))
        if chain.endswith(_PUTS_IN) and is_statement:
            self.body.assigned += [(chain, given) for given in arguments]
        if chain in ("eval", "exec", "globals") or (chain in ("vars", "locals") and not self.is_function):
            self.body.reads_unknown |= not arguments or chain != "vars"
            self.body.binds_unknown |= chain in ("exec", "globals")
        if chain in ("eval", "exec") and arguments:
            for text in arguments[0].texts:
                self.visit_text(text)
        elif chain == "getattr" and len(arguments) > 1:
            self.body.attributes.update(arguments[1].texts if not arguments[1].names else ["*"])
        elif chain.endswith((".query", ".eval")) and arguments:
            for name in re.findall(r"@([^\W\d]\w*)", " ".join(arguments[0].texts)):
                self.read(name)
        return chain + "()"

    def visit_text(self, code: str) -> str | None:
        """Returns its digest, if it parses."""
        with suppress(SyntaxError, ValueError):
            tree, is_quiet = _parse(code, self.transform)
            self.visit_all(tree.body)
            return digest_of(tree.body, ";" if is_quiet else "")
        return None

    def run_magic(self, magic: Magic, node: ast.Call) -> None:
        body = self.body
        for expression in magic.expands:
            self.visit_text(expression)
        if magic.keeps_names:
            digests = [self.visit_text(code) for code in magic.python]
        else:
            with self.scope():
                digests = [self.visit_text(code) for code in magic.python]
        if len(node.args) == 3 and digests and digests[-1]:  # So that comments in its body do not count either.
            node.args[2] = ast.Constant(digests[-1])
        for name in magic.binds:
            self.bind(name)
        body.deletes.update(magic.deletes)
        self.sure -= set(magic.deletes)
        body.acts.update(magic.acts)
        body.strings.update(magic.paths)
        body.calls += [Call(chain, (), True) for chain in magic.like_calls]
        body.binds_unknown |= magic.binds_unknown


def _add_calls_through_self(methods: Sequence[Body]) -> None:
    """After `self.web = requests.Session()` in any method, `self.web.get()` is also `requests.Session().get()`."""
    held = {
        target: given.chain
        for body in methods
        for target, given in body.assigned
        if target.startswith("self.") and given.chain.endswith("()") and root_of(given.chain) not in body.local_names
    }
    for body in methods if held else ():
        for call in list(body.calls):
            target = ".".join(call.chain.split(".")[:2])
            if target in held:
                body.calls.append(call._replace(chain=held[target] + call.chain[len(target) :]))


def _parameters(node: Function) -> list[ast.arg]:
    given = node.args
    return [each for each in (*given.posonlyargs, *given.args, given.vararg, *given.kwonlyargs, given.kwarg) if each]


_VISITS: dict[type, Callable[..., str | None]] = {
    kind: method
    for name, method in vars(_Reader).items()
    if name.startswith("visit_") and name[6].isupper() and (kind := getattr(ast, name[6:], None))
}
