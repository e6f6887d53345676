"""What a file does to `sys.path` and the working folder, in order with its imports. Nothing is run.

Paths are worked out as strings, below made-up folders that stand for what only a run would know.
"""

import ast
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice, pairwise, product
from posixpath import basename, dirname, join, normpath, relpath, split
from typing import Any

from jupyter_wes.syntax.cell_magics import Command, translate
from jupyter_wes.syntax.document import Document, Part
from jupyter_wes.syntax.facts import PathStep

_START = "/\1" * 16  # The working folder when the file begins to run.
_OWN = "/\2" * 16  # The file's folder.
_UNKNOWN = "/\3"
_IMPORTED = "/\4"  # Then the dotted name of another module's variable.
_FROM_OWN_FILE = re.compile(r"^\w[^\n=]*=[^\n]*\b__file__", re.MULTILINE)
_SHORT_CHARACTERS = 8000  # A module that names the project's folders for others is short.
_RUN = "__run__"  # The call that stands for `%run`.
_MOST_VALUES = 12
_MOST_CALLS = 200
_SIGNS = ("sys.path", "chdir", "addsitedir", "from sys import", "import sys as", '"sys").path', "'sys').path")
_MAGICS = re.compile(r"%cd\b|%pushd\b|\A\s*cd |\bpip3? install .*(?:-e|--editable) ")
_GO_BACK = "__back__"  # The call that stands for `%cd -` and `%popd`.
_PACKAGE_DIR = re.compile(r"""package_dir\s*=\s*\{\s*(?:""|'')\s*:\s*["']([^"'\n]+)""")
_AS_IT_IS = ("str", "fspath", "normpath", "normcase", "expanduser", "as_posix", "list", "tuple", "sorted")
_ABSOLUTE = ("abspath", "realpath", "resolve", "absolute")
_JOINS = ("join", "joinpath", "Path", "PurePath", "PosixPath", "PurePosixPath")
_CONSTANTS = {"os.pardir": "..", "os.path.pardir": "..", "os.curdir": ".", "os.sep": "/", "os.path.sep": "/"}
_Values = list[str]  # Any of them; or of a list, all.


def path_settings(path: str, document: Document) -> dict[str, Any]:
    """Its steps, as `PathStep`s; and how other files find them. Nothing for a file that only imports."""
    folder, name = split(path)
    parts = [part for part in document.parts if part.kind == "code"]
    settings: dict[str, Any] = {"roots": _PACKAGE_DIR.findall(parts[0].text)} if name == "setup.py" else {}
    text = parts[0].text if len(parts) == 1 and len(parts[0].text) < _SHORT_CHARACTERS else ""
    names_folders = "__file__" in text and _FROM_OWN_FILE.search(text)
    if not names_folders and not any(map(_may_change_the_path, parts)):
        return settings
    run = _Run(name, any(part.has_magics for part in parts))
    with suppress(RecursionError):
        for part in parts:
            run.block(_statements(part))
        run.finish()
    if names_folders:
        own = {name: values[0] for name, values in run.variables.items() if values and values[0].startswith(_OWN[:2])}
        settings["folders"] = {name: relpath(value, _OWN) for name, value in own.items()}
    if changes := [step for step in run.steps if step.action != "import"]:
        added = (step.text for step in changes if step.action in ("front", "back") and step.anchor in ("start", "file"))
        settings["path_steps"] = list(map(tuple, run.steps))
        settings["on_path"] = sorted({normpath(join("/", folder, text))[1:] for text in added})
        settings["module"] = basename(folder) if name == "__init__.py" else name.removesuffix(".py")
    return settings


def _may_change_the_path(part: Part) -> bool:
    return any(sign in part.text for sign in _SIGNS) or (part.has_magics and _MAGICS.search(part.text) is not None)


def _statements(part: Part) -> list[ast.stmt]:
    text, commands = translate(part.text) if part.has_magics else (part.text, {})
    lines = text.split("\n")
    for row, command in commands.items():
        lines[row] = lines[row].replace("...", _as_call(command))
    if (body := _parsed("\n".join(lines))) is not None:
        return body
    # Python 2, or code that is being written: the lines that matter mostly parse alone.
    return [statement for line in lines for statement in _parsed(line.strip()) or ()]


def _as_call(command: Command) -> str:
    words = [re.sub(r"\$\{?(\w+)\}?", r"{\1}", word) for word in command.words if word != "-q"]
    if command.name == "popd" or (command.name, words) == ("cd", ["-"]):
        return f"{_GO_BACK}({command.name == 'popd'})"
    if command.name in ("cd", "pushd"):
        return f"chdir(f{' '.join(words)!r}, pushes={command.name == 'pushd'})"
    if "install" in words and (edited := [b for a, b in pairwise(words) if a in ("-e", "--editable")]):
        return "; ".join(f"addsitedir(f{folder.partition('[')[0]!r})" for folder in edited)
    return f"{_RUN}({', '.join(map(repr, command.modules_run))})"


def _parsed(text: str) -> list[ast.stmt] | None:
    with suppress(SyntaxError, ValueError, MemoryError), warnings.catch_warnings(action="ignore"):
        return ast.parse(text).body
    return None


class _Run:
    """Every branch is taken, since a guard around such a change mostly asks whether it is still needed."""

    def __init__(self, file_name: str, is_notebook: bool) -> None:
        self.steps: list[PathStep] = []
        self._is_notebook = is_notebook
        self._cwd = self._last_cwd = _START
        self._pushed: list[str] = []
        self._returned: _Values = []
        self.variables: dict[str, _Values] = {"__file__": [join(_OWN, file_name)]}
        self._aliases: dict[str, str] = {}
        self._functions: dict[str, ast.FunctionDef] = {}
        self._called: set[str] = set()
        self._pending: list[tuple[str, str]] = []  # Python makes an entry absolute at the next import.
        self._calls = 0
        self._branches = 0
        self._is_over = False

    def block(self, statements: Sequence[ast.stmt]) -> None:
        for statement in statements:
            self._statement(statement)

    def finish(self) -> None:
        """Other files may call the functions that this one has not."""
        self._settle()
        self._is_over = True
        for name in [name for name in self._functions if name not in self._called]:
            self._call(name, [], {})
        self._settle()

    def _statement(self, node: ast.stmt) -> None:
        match node:
            case ast.Import(names):
                for alias in names:
                    self._aliases[alias.asname or alias.name] = alias.name
                    self._import(alias.name)
            case ast.ImportFrom(module, names, level):
                for alias in names:
                    self._aliases[alias.asname or alias.name] = f"{module}.{alias.name}"
                    self._import("." * level + ".".join(filter(None, (module, alias.name.strip("*")))))
            case ast.FunctionDef(name):
                self._functions[name] = node
            case ast.Assign([target, *_], value) | ast.AnnAssign(target, _, ast.expr() as value):
                if not self._is_own_call(value):  # That one runs when its value is asked for.
                    self._effects(value)
                self._assign(target, value)
            case ast.Delete([ast.Subscript(owner, index)]) if self._is_path(owner):
                self._take_back(index)
            case ast.Return(ast.expr() as value):
                self._returned += self._values(value)
            case ast.AugAssign(target, _, value) if self._is_path(target):
                self._add("back", self._values(value))
            case ast.AugAssign(target, operator, value):
                self._assign(target, ast.BinOp(target, operator, value))
            case ast.Expr(value):
                self._effects(value)
            case ast.For(ast.Name(name), source, body):
                for item in self._values(source):
                    self.variables[name] = [item]
                    self._either(body)
            case ast.If(_, body, otherwise) | ast.While(_, body, otherwise):
                self._either(body, otherwise)
            case ast.Try(body, handlers, otherwise, last):
                # An import that fails is tried again once the handler has mended the path.
                self._either(*(handler.body for handler in handlers), [*body, *otherwise])
                self.block(last)
            case ast.With(items, body):
                start = self._cwd
                for entered in items:
                    self._effects(entered.context_expr)
                has_moved = self._cwd != start
                self.block(body)
                if has_moved:
                    self._change_folder([start])

    def _either(self, *branches: Sequence[ast.stmt]) -> None:
        start = end = self._cwd
        self._branches += 1
        for branch in branches:
            self._cwd = start
            self.block(branch)
            end = end if self._cwd == start else self._cwd
        self._branches -= 1
        self._cwd = end

    def _assign(self, target: ast.expr, value: ast.expr) -> None:
        match target:
            case ast.Subscript(owner, ast.Slice(start)) if self._is_path(owner):
                is_end = start is not None and not isinstance(start, ast.Constant)
                self._add_around(value, "back" if is_end else "front")
            case ast.Subscript(owner) if self._is_path(owner):
                self._add("front", self._values(value))
            case _ if self._is_path(target):
                self._add_around(value, "front")
            case ast.Tuple(targets) if isinstance(value, ast.Tuple):
                for one, given in zip(targets, value.elts, strict=False):
                    self._assign(one, given)
            case ast.Name(name):
                earlier = self.variables.get(name, []) if self._branches else []
                self.variables[name] = list(dict.fromkeys([*self._values(value), *earlier]))[:_MOST_VALUES]

    def _add_around(self, value: ast.expr, side: str) -> None:
        """As in `["a"] + sys.path + ["b"]`."""
        front: _Values = []
        for piece in _pieces(value):
            if any(isinstance(node, ast.expr) and self._is_path(node) for node in ast.walk(piece)):
                side = "back"
            elif side == "back":
                self._add(side, self._values(piece))
            else:
                front += self._values(piece)
        self._add("front", front)

    def _effects(self, node: ast.expr) -> None:
        """A change may be written as an expression: `p in sys.path or sys.path.append(p)`."""
        match node:
            case ast.Call():
                self._effect(node)
            case ast.BoolOp(_, parts):
                self._either(*([ast.Expr(part)] for part in parts))
            case ast.IfExp(_, first, second):
                self._either([ast.Expr(first)], [ast.Expr(second)])
            case ast.ListComp(ast.Call() as call, [ast.comprehension(ast.Name(name), source)]):
                outer = self.variables
                for item in self._values(source):
                    self.variables = outer | {name: [item]}
                    self._effect(call)
                self.variables = outer

    def _effect(self, call: ast.Call) -> None:
        name = self._dotted(call.func).rpartition(".")[2]
        if isinstance(call.func, ast.Attribute) and self._is_path(call.func.value):
            if name == "pop":
                self._take_back(call.args[0] if call.args else None)
            elif name == "insert" and call.args:
                is_early = isinstance(call.args[0], ast.Constant)
                self._add("front" if is_early else "back", self._values(call.args[-1]))
            elif name in ("append", "extend", "remove") and call.args:
                self._add("drop" if name == "remove" else "back", self._values(call.args[0]))
        elif name == _RUN:
            for specifier in self._values(ast.List(call.args)):
                self._import(specifier)
        elif name == "addsitedir" and call.args:
            self._add("back", self._values(call.args[0]))
        elif name == "chdir" and call.args and not self._is_over:
            if any(ast.unparse(keyword) == "pushes=True" for keyword in call.keywords):
                self._pushed.append(self._cwd)
            self._change_folder([self._absolute(value) for value in self._values(call.args[0])])
        elif name == _GO_BACK:
            pops = ast.unparse(call.args[0]) == "True"
            self._change_folder([self._pushed.pop()] if pops and self._pushed else [] if pops else [self._last_cwd])
        elif self._is_own_call(call):
            self._call_written(call)

    def _take_back(self, index: ast.expr | None) -> None:
        """`pop(0)` undoes the latest addition at the front, and `pop()` the latest at the back."""
        self._settle()
        side = "front" if isinstance(index, ast.Constant) else "back"
        dropped = [step[1:] for step in self.steps if step.action == "drop"]
        added = [step for step in self.steps if step.action == side and step[1:] not in dropped]
        self.steps += (step._replace(action="drop") for step in added[-1:])

    def _call_written(self, call: ast.Call) -> _Values:
        name = ast.unparse(call.func)
        keywords = {keyword.arg: self._values(keyword.value) for keyword in call.keywords if keyword.arg}
        return self._call(name, [self._values(argument) for argument in call.args], keywords)

    def _call(self, name: str, arguments: list[_Values], keywords: dict[str, _Values]) -> _Values:
        """Gives what the function returns."""
        self._calls += 1
        if self._calls > _MOST_CALLS:
            return [_UNKNOWN]
        self._called.add(name)
        function = self._functions.pop(name)  # So that it cannot call itself.
        parameters = [parameter.arg for parameter in function.args.args]
        outer = self.variables
        self.variables = outer | {parameter: [_UNKNOWN] for parameter in parameters}
        self.variables.update(zip(parameters[::-1], map(self._values, function.args.defaults[::-1]), strict=False))
        self.variables.update(zip(parameters, arguments, strict=False), **keywords)
        outer_returned = self._returned
        returned = self._returned = []
        self.block(function.body)
        self._returned = outer_returned
        self.variables = outer
        self._functions[name] = function
        # A loop mostly searches upwards, and where it stops is not known.
        searches = any(isinstance(node, ast.For | ast.While) for node in ast.walk(function))
        return returned if len(returned) == 1 and not searches else [_UNKNOWN]

    def _change_folder(self, folders: _Values) -> None:
        near = [folder for folder in folders if folder[1:2] in ("\1", "\2")]
        if near or (folders and not self._branches):  # Under a guard, any other is a folder of another machine.
            self._last_cwd = self._cwd
            self._cwd = (near or folders)[0]
            self.steps.append(PathStep("cd", *_anchored(self._cwd)))

    def _add(self, action: str, folders: _Values) -> None:
        self._pending += ((action, folder) for folder in (folders[::-1] if action == "front" else folders))

    def _import(self, specifier: str) -> None:
        self._settle()
        self.steps.append(PathStep("import", "", specifier))

    def _settle(self) -> None:
        self.steps += (PathStep(action, *_anchored(self._absolute(folder))) for action, folder in self._pending)
        self._pending = []

    def _absolute(self, path: str) -> str:
        return normpath(join(self._cwd, re.sub(r"^(?:[A-Za-z]:|~)", _UNKNOWN, path)))

    def _is_own_call(self, node: ast.expr) -> bool:
        return isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id in self._functions

    def _is_path(self, node: ast.expr) -> bool:
        return self._dotted(node) in ("sys.path", "os.sys.path")

    def _dotted(self, node: ast.expr) -> str:
        if isinstance(node, ast.Attribute):
            return f"{self._dotted(node.value)}.{node.attr}"
        match node:
            case ast.Call(ast.Name("__import__"), [ast.Constant(str(module))]):
                return module
        return self._aliases.get(node.id, node.id) if isinstance(node, ast.Name) else ""

    def _values(self, node: ast.expr) -> _Values:
        match node:
            case ast.Constant(str(text)):
                return [text.replace("\\", "/")]
            case ast.Name(name) if name in self.variables:
                return self.variables[name]
            case ast.List(items) | ast.Tuple(items) | ast.BoolOp(_, items):
                return [value for item in items for value in self._values(item)][:_MOST_VALUES]
            case ast.IfExp(_, first, second):
                return self._values(ast.List([first, second]))
            case ast.FormattedValue(inner) | ast.NamedExpr(_, inner):
                return self._values(inner)
            case ast.JoinedStr(pieces):
                return ["".join(texts) for texts in self._combinations(pieces)]
            case ast.BinOp(left, ast.Add(), right):
                return ["".join(texts) for texts in self._combinations([left, right])]
            case ast.BinOp(ast.Constant(str(template)), ast.Mod(), given):
                return self._filled(template.split("%s"), given.elts if isinstance(given, ast.Tuple) else [given])
            case ast.Call(ast.Attribute(ast.Constant(str(template)), "format"), given):
                return self._filled(re.split(r"\{0?\}", template), given)
            case ast.Call(ast.Attribute(glue, "join"), [ast.List(items) | ast.Tuple(items)]):
                return [between.join(texts) for between, *texts in self._combinations([glue, *items])]
            case ast.BinOp(left, ast.Div(), right):
                return [join(*texts) for texts in self._combinations([left, right])]
            case ast.Attribute(owner, "parent"):
                return [_above(value, 1) for value in self._values(owner)]
            case ast.Subscript(ast.Attribute(owner, "parents"), ast.Constant(int(level))):
                return [_above(value, min(level + 1, _MOST_VALUES)) for value in self._values(owner)]
            case ast.Subscript(ast.Call(function, [inner]), ast.Constant(0)) if self._dotted(function).endswith(
                "path.split"
            ):
                return [dirname(value) for value in self._values(inner)]
            case ast.Subscript(owner, ast.Constant(0)) if self._is_path(owner) or self._dotted(owner) == "_dh":
                return [_START if self._is_notebook else _OWN]
            case ast.Call():
                return self._result(node)
        dotted = self._dotted(node)
        is_imported = "." in dotted and any(f"{dotted}.".startswith(f"{name}.") for name in self._aliases.values())
        return [_CONSTANTS.get(dotted, f"{_IMPORTED}{dotted}" * 6 if is_imported else _UNKNOWN)]

    def _result(self, call: ast.Call) -> _Values:
        module, _, name = self._dotted(call.func).rpartition(".")
        if self._is_own_call(call):
            return self._call_written(call)
        arguments = [one for given in call.args for one in _spread(given)]
        if isinstance(call.func, ast.Attribute) and module not in ("os", "os.path", "posixpath", "pathlib"):
            arguments = [call.func.value, *arguments]
            name = "" if name == "join" else name  # A string's.
        if name in ("getcwd", "cwd"):
            return [self._cwd]
        if name in _JOINS:
            return [join("", *texts) for texts in self._combinations(arguments)]
        if name in ("getenv", "get") and len(call.args) == 2:
            return self._values(call.args[1])
        if name == "getfile":  # Of the current frame, in programs from before `__file__` could be trusted.
            return self.variables["__file__"]
        values = self._values(arguments[0]) if arguments else [_UNKNOWN]
        if name in _ABSOLUTE:
            return [self._absolute(value) for value in values]
        if name == "with_name":
            return [join(dirname(texts[0]), *texts[1:]) for texts in self._combinations(arguments)]
        if name == "dirname":
            return [dirname(value) for value in values]
        return values if name in _AS_IT_IS else [_UNKNOWN]

    def _filled(self, pieces: list[str], given: Sequence[ast.expr]) -> _Values:
        if len(pieces) != len(given) + 1:
            return [_UNKNOWN]
        rows = (zip(pieces, (*texts, ""), strict=True) for texts in self._combinations(given))
        return ["".join(piece + text for piece, text in row) for row in rows]

    def _combinations(self, nodes: Sequence[ast.expr]) -> Iterator[tuple[str, ...]]:
        short = ([value for value in self._values(node) if len(value) < 1000] for node in nodes)
        return islice(product(*short), _MOST_VALUES)


def _pieces(node: ast.expr) -> list[ast.expr]:
    if isinstance(node, ast.BinOp):
        return [*_pieces(node.left), *_pieces(node.right)]
    return list(node.elts) if isinstance(node, ast.List) else [node]


def _spread(node: ast.expr) -> list[ast.expr]:
    return _pieces(node.value) if isinstance(node, ast.Starred) else [node]


def _above(path: str, levels: int) -> str:
    for _ in range(levels):
        path = dirname(path.rstrip("/").removesuffix("/."))
    return path


def _anchored(path: str) -> tuple[str, str]:
    """What an absolute path starts from, and the rest."""
    if "\3" not in path and path.startswith(_IMPORTED):
        dotted = path.split("/")[1][1:]
        return f"={dotted}", relpath(path, f"{_IMPORTED}{dotted}" * 6)
    if "\3" not in path and "\4" not in path:
        for anchor, base in (("start", _START), ("file", _OWN)):
            if path.startswith(base[:2]):
                return anchor, relpath(path, base)
    return "elsewhere", re.split(r"\x03|\x04[\w.]*", path)[-1].strip("/")
