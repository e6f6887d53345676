"""Moves functions and classes from a notebook or a module to a module, with the imports that they need.

An import is left behind, so no other code has to change.
"""

import ast
import builtins
import keyword
import re
import symtable
import sys
import warnings
from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from pathlib import Path
from posixpath import dirname, join, normpath, relpath

from jupyter_wes.base.errors import WesError
from jupyter_wes.editing.applying import applied, replacement
from jupyter_wes.editing.changes import Change, ChangeAction
from jupyter_wes.editing.checking.callees import State
from jupyter_wes.editing.checking.source_errors import python_tree
from jupyter_wes.editing.refactoring.project import Project
from jupyter_wes.editing.refactoring.python_names import PythonFiles
from jupyter_wes.editing.refactoring.scopes import Name, Role, Variables
from jupyter_wes.editing.refactoring.targets import find_target, last_name
from jupyter_wes.graph.model import place
from jupyter_wes.graph.queries import Graph
from jupyter_wes.graph.resolve.languages.python_imports import search_path
from jupyter_wes.graph.sources import Sources
from jupyter_wes.syntax.cell_magics import cell_as_python
from jupyter_wes.syntax.document import Document, Format, Part
from jupyter_wes.syntax.shown import shown_text
from jupyter_wes.syntax.text_notebooks import as_code

_OF_IPYTHON = {"display": "from IPython.display import display", "get_ipython": "from IPython import get_ipython"}
_IMPORTS = (Role.IMPORT, Role.ALIAS, Role.STAR)
_COMMENT = re.compile(
    r"#(?!.*%%|\|| ?export| [+-](?: |$)| ---| COMMAND | DBTITLE | MAGIC| Databricks )"
)  # No cell's mark.
_EMPTY = Document((Part(""),))


@dataclass(frozen=True)
class Move:
    """`imports` are those that the module gains, and `left` is what stands for the code in `source`."""

    source: str
    changes: tuple[Change, ...]
    imports: tuple[str, ...]
    left: str


@dataclass(frozen=True)
class _Piece:
    """The lines of one definition, with the comments above it. `start` counts from 0."""

    name: str
    part: Part
    start: int
    end: int

    @property
    def text(self) -> str:
        return "\n".join(self.part.lines[self.start : self.end])


def plan_move(graph: Graph, unsaved: Mapping[str, Document], symbols: Sequence[str], path: str) -> Move:
    """Nothing is written. `symbols` are of one file, and `path` is a new or existing module."""
    if not symbols or not path.endswith(".py"):
        raise WesError("Give a function or class, and the path of a .py file.")
    project = Project(graph, unsaved, [last_name(symbol) for symbol in symbols])
    targets = [find_target(project, symbols[0])]
    source = targets[0].path
    targets += [find_target(project, s if "::" in s else f"{source}::{s}") for s in symbols[1:]]
    for target in targets:
        if target.scope or target.path != source or project.family_of(target.holder, target.name) != "python":
            raise WesError(f"{target.full_name} cannot be moved: only Python at the top level of one file can.")
    if source == path:
        raise WesError(f"{targets[0].name} is in {path} already.")
    exists = path in unsaved or graph.workspace.locate(path).exists()
    module = project.document(path) if exists else _EMPTY
    mover = _Mover(project, source, path, module)
    pieces = sorted(map(mover.piece, {target.name for target in targets}), key=lambda p: (p.part.cell, p.start))
    imports = mover.imports_for(pieces)
    text = _with_code(_with_imports(path, module.parts[0].text, imports), path, [piece.text for piece in pieces])
    first = replacement(path, module, module.parts[0], text) if exists else _creation(path, text)
    changes, left = mover.leave(pieces)
    return Move(source, (first, *changes), tuple(imports), left)


def _creation(path: str, text: str) -> Change:
    shown = shown_text(path, Part(text))
    return Change(path, ChangeAction.CREATE, new=text, masked=() if shown == text else ("", shown))


class _Mover:
    def __init__(self, project: Project, source: str, path: str, module: Document) -> None:
        self._project = project
        self._files = PythonFiles(project)
        self._root = project.graph.workspace.root
        self._source = source
        self._written = project.document(source)
        self._document = as_code(source, self._written)
        self._in_cells = project.state.program.in_notebook(project.files[source])
        if self._document.format == Format.MARIMO:
            raise WesError(f"Not moved: marimo wires the cells of {source} together. Edit the cell and the module.")
        self._path = path
        self._module = module

    def piece(self, name: str) -> _Piece:
        bindings = self._bindings(name)
        part = self._document.parts[(bindings[0].spot.cell or 1) - 1]
        body = _parsed(self._source, part).body
        own = [s for s in body if any(b.spot.cell == part.cell and _spans(s, b.spot.line) for b in bindings)]
        is_overloaded = all("overload" in ast.unparse(statement).partition("def ")[0] for statement in own[:-1])
        if len(own) != len(bindings) or not is_overloaded or len(own) != body.index(own[-1]) - body.index(own[0]) + 1:
            places = ", ".join(place(self._source, b.spot.cell, b.spot.line) for b in bindings)
            raise WesError(f"{name} is defined more than once, or shares a line: {places}. Keep one, and move that.")
        is_assigned = isinstance(own[-1], ast.Assign | ast.AnnAssign) and list(_stored(own[-1])) == [name]
        if not is_assigned and getattr(own[-1], "name", "") != name:
            raise WesError(f"{name} is defined inside another statement, so it cannot be moved alone.")
        start = min(node.lineno for node in [own[0], *getattr(own[0], "decorator_list", ())]) - 1
        end = own[-1].end_lineno or start
        if part.has_magics and cell_as_python(part.text).split("\n")[start:end] != part.lines[start:end]:
            raise WesError(f"{name} holds a magic or a shell command, which a module cannot run.")
        if part.lines[start:end] != self._written.parts[(part.cell or 1) - 1].lines[start:end]:
            raise WesError(f"{name} is in a cell that is indented or quoted, so it cannot be moved alone.")
        floor = max((s.end_lineno or 0 for s in body if s.lineno <= start), default=0 if part.cell else start)
        while start > floor and _COMMENT.match(part.lines[start - 1]):
            start -= 1
        self._require_free(name, f"{self._path} already has a {name}")
        return _Piece(name, part, start, end)

    def imports_for(self, pieces: list[_Piece]) -> list[str]:
        """The statements that the module lacks. Raises if the code needs more of its old place than imports."""
        moved = {piece.name for piece in pieces}
        needed: list[str] = []
        missing = []
        for name in sorted(set().union(*(_global_names(piece.text) for piece in pieces)) - moved):
            bindings = self._bindings(name)
            if own := [b for b in bindings if b.role not in _IMPORTS and not self._is_fallback(b, bindings)]:
                kind = "variable" if own[0].role == Role.ASSIGNMENT else own[0].statement.type.partition("_")[0]
                missing.append(f"the {kind} {name} ({place(self._source, own[0].spot.cell, own[0].spot.line)})")
            else:
                needed += self._imports_of(name, bindings)
        if missing:
            raise WesError(
                f"Not moved: it uses {', '.join(missing)}. Make a variable a parameter, or move these too by naming"
                " them all, separated by commas."
            )
        futures = [ast.unparse(s) for s in self._statements() if getattr(s, "module", "") == "__future__"]
        present = {ast.unparse(statement) for statement in _parsed(self._path, self._module.parts[0]).body}
        return sorted({*needed, *futures} - present, key=lambda s: ("__future__" not in s, s[:6] != "import", s))

    def leave(self, pieces: list[_Piece]) -> tuple[list[Change], str]:
        """The changes to the old place, and the import that they leave there."""
        setup, module = self._way_to_module(pieces[0])
        document = self._written
        changes: list[Change] = []
        for part in dict.fromkeys(piece.part for piece in pieces):
            own = [piece for piece in pieces if piece.part == part]
            statement = f"{'' if changes else setup}from {module} import {', '.join(piece.name for piece in own)}"
            part = self._written.parts[(part.cell or 1) - 1]
            lines = part.text.split("\n")
            for piece in reversed(own):
                is_kept = piece is own[0] and self._in_cells
                _cut(lines, piece, [statement] if is_kept else [])
            text = "\n".join(lines) if self._in_cells else _with_imports(self._source, "\n".join(lines), [statement])
            changes.append(replacement(self._source, document, part, text, does_the_same=True))
            document = applied(document, changes[-1]) or document
        return changes, f"{setup}from {module} import {', '.join(piece.name for piece in pieces)}"

    def _bindings(self, name: str) -> list[Name]:
        return self._files.variables(self._source, name).bindings.get(None, [])

    def _statements(self) -> Iterator[ast.stmt]:
        for part in self._document.parts:
            if part.kind == "code" and "import" in part.text and isinstance(tree := python_tree(part), ast.Module):
                yield from tree.body

    def _is_fallback(self, binding: Name, bindings: list[Name]) -> bool:
        """As `tqdm = None` is, after a failed import."""
        return binding.branch is not None and any(b.role in _IMPORTS and b.branch == binding.branch for b in bindings)

    def _imports_of(self, name: str, bindings: list[Name]) -> list[str]:
        if not bindings:
            statements = self._imports_of_unbound(name)
        elif all(self._is_the_module(self._source, binding.source) for binding in bindings):
            if any(binding.role == Role.ALIAS for binding in bindings):
                raise WesError(f"Not moved: it uses {name}, which {self._path} knows by another name.")
            return []
        else:
            statements = list(dict.fromkeys(self._import_of(name, binding) for binding in bindings))
            if len(statements) > 1 and not all(s.startswith(f"import {name}") for s in statements):
                statements = [
                    self._import_of(name, binding) for binding in self._files.variables(self._source, name).final
                ]
        there = Variables(self._path, self._module, name).bindings.get(None, [])
        there = [binding for binding in there if binding.role != Role.STAR]
        if not there:
            return statements
        theirs = {self._import_of(name, b, self._path) if b.role in _IMPORTS else "" for b in there}
        if statements and all(s.startswith(f"import {name}") for s in (*statements, *theirs)):
            return statements
        if theirs != set(statements):
            raise WesError(
                f"Not moved: it uses {name}, which means something else at {self._path}:{there[0].spot.line}."
            )
        return []

    def _imports_of_unbound(self, name: str) -> list[str]:
        if hasattr(builtins, name) and name != "display":
            return []
        if name in _OF_IPYTHON:
            return [_OF_IPYTHON[name]]
        imports = [s for s in self._statements() if isinstance(s, ast.ImportFrom) and s.names[0].name == "*"]
        if not imports and not name.startswith("__"):
            raise WesError(f"Not moved: it uses {name}, which nothing in {self._source} defines or imports.")
        return [self._rebased(statement, self._source) for statement in imports]

    def _import_of(self, name: str, binding: Name, path: str = "") -> str:
        """The statement that binds the name, cut down to that name. A conditional one goes whole."""
        if binding.source.startswith("/"):
            raise WesError(f"Not moved: it uses {name}, which comes from %run. Import that instead.")
        document = self._module if path else self._document
        part = document.parts[(binding.spot.cell or 1) - 1]
        line = binding.node.start_point[0] + 1
        body = [s for s in _parsed(path or self._source, part).body if _spans(s, line)]
        for statement in body:
            if isinstance(statement, ast.Import | ast.ImportFrom):
                names = [a for a in statement.names if (a.asname or a.name).partition(".")[0] in (name, "*")]
                if names:
                    own = deepcopy(statement)
                    own.names = names
                    return self._rebased(own, path or self._source)
        guard = ["from typing import TYPE_CHECKING"] if ast.unparse(body[0]).startswith("if TYPE_CHECKING") else []
        if not (guard or isinstance(body[0], ast.Try)):
            raise WesError(f"Not moved: it uses {name}, which is imported only under a condition.")
        return "\n".join([*guard, self._rebased(body[0], path or self._source)])

    def _rebased(self, statement: ast.stmt, path: str) -> str:
        """With its relative imports as the module has to write them."""
        statement = deepcopy(statement)  # Trees are cached.
        for node in ast.walk(statement):
            if isinstance(node, ast.ImportFrom) and node.level:
                stem = normpath(join(dirname(path), *[".."] * (node.level - 1), *(node.module or "").split(".")))
                is_related = self._top(self._path) == self._top(path) != dirname(self._path)
                dotted = _relative(stem, self._path) if is_related else _dotted(stem, self._top(path))
                node.level, node.module = 0, dotted
        return ast.unparse(statement)

    def _require_free(self, name: str, complaint: str) -> None:
        variables = Variables(self._path, self._module, name)
        taken = [n for n in variables.names if n.role in (Role.USE, *_IMPORTS[:2], Role.DEFINITION, Role.ASSIGNMENT)]
        if clash := next((n for n in taken if variables.scope_of(n) is None), None):
            raise WesError(f"Not moved: {complaint}, at line {clash.spot.line}.")

    def _is_the_module(self, path: str, specifier: str) -> bool:
        modules = self._project.imported(path, specifier) if specifier else ()
        return any(m[0] == "module" and m[1] == self._project.files.get(self._path, -1) for m in modules)

    def _top(self, path: str) -> str:
        """The folder that has to be on `sys.path`: the nearest one that is no package."""
        folders = Path(path).parents
        packages = [folder for folder in folders if (self._root / folder / "__init__.py").exists()]
        top = next((f for f in folders if packages and f in packages[0].parents and f not in packages), folders[0])
        return "" if top == Path() else top.as_posix()

    def _way_to_module(self, first: _Piece) -> tuple[str, str]:
        """The lines that have to run before the import, and the module's name in it."""
        stem = self._path.removesuffix(".py").removesuffix("/__init__")
        top = self._top(self._path)
        folders, own_top = self._search_path(first)
        dotted = _dotted(stem, top)
        imports = [s for s in self._statements() if isinstance(s, ast.Import | ast.ImportFrom)]
        if not self._in_cells:
            self._require_no_cycle()
        is_sibling = top == own_top and self._source.startswith(join(top, dotted.partition(".")[0], ""))
        if is_sibling and any(getattr(statement, "level", 0) for statement in imports):
            return "", _relative(stem, self._source)
        specifiers = [getattr(s, "module", None) or alias.name for s in imports for alias in s.names]
        for folder in sorted(folders, key=lambda folder: folder != top):
            below = relpath(f"/{stem}", f"/{folder}").split("/")
            is_reached = folder in (top, dirname(stem)) or ("." not in dotted and all(map(str.isidentifier, below)))
            if is_reached and not self._is_hidden(below[0], folders[: folders.index(folder)]):
                return "", _dotted(stem, folder)
        if any(self._is_under(specifier, top, dotted) for specifier in specifiers):
            return "", dotted
        if (name := dotted.partition(".")[0]) in (specifier.partition(".")[0] for specifier in specifiers):
            raise WesError(f"Not moved: in {self._source}, {name} is another module than {self._path}.")
        if not self._in_cells:
            raise WesError(f"Not moved: {self._source} could not import {self._path} from where it is.")
        return f'import sys\n\nsys.path.insert(0, "{relpath(f"/{top}", f"/{own_top}")}")\n', dotted

    def _search_path(self, first: _Piece) -> tuple[list[str], str]:
        """The folders that are surely on `sys.path` where the import will stand, and the one that it runs from."""
        project = self._project
        parts = self._written.parts[: first.part.cell or 1]
        above = replace(parts[-1], text="\n".join(parts[-1].lines[: first.start if self._in_cells else 0]))
        versions = {**project.newer, self._source: replace(self._written, parts=(*parts[:-1], above))}
        sources = Sources(project.graph, {})
        state = State(project.graph.stored_facts({}), versions, project.files, sources, self._root.name)
        if (file := project.files[self._source]) not in state.paths:
            return [dirname(self._source)], dirname(self._source)
        path = search_path(state.names, file, "")
        front, back = ([one.folder for one in side if one.confidence == "exact"] for side in (path.front, path.back))
        return [*front, path.own, *back], path.own

    def _is_hidden(self, name: str, earlier: list[str]) -> bool:
        modules = (self._project.state.program.module_at(join(folder, name)) for folder in earlier)
        return any(module and module[1] is not None for module in modules)

    def _is_under(self, specifier: str, top: str, dotted: str) -> bool:
        """Whether an import that works today shows that the module's package can be imported."""
        if specifier.partition(".")[0] != dotted.partition(".")[0]:
            return False
        modules = [m for m in self._project.imported(self._source, specifier) if m[0] == "module" and m[1]]
        paths = (self._project.state.paths[module[1]] for module in modules)
        return any(re.match(rf"{re.escape(join(top, dotted.partition('.')[0]))}[./]", path) for path in paths)

    def _require_no_cycle(self) -> None:
        for statement in _parsed(self._path, self._module.parts[0]).body:
            if isinstance(statement, ast.ImportFrom) and self._path in self._project.files:
                modules = self._project.imported(self._path, "." * statement.level + (statement.module or ""))
                if any(module[1:2] == (self._project.files[self._source],) for module in modules):
                    raise WesError(f"Not moved: {self._path} imports {self._source}, so each would import the other.")


def _dotted(stem: str, top: str) -> str:
    names = relpath(f"/{stem}", f"/{top}").split("/")
    if not all(name.isidentifier() and not keyword.iskeyword(name) for name in names):
        raise WesError(f"Python cannot import {stem}: each part of its name must be a valid name.")
    if names[0] in sys.stdlib_module_names:
        raise WesError(f"Python has a module {names[0]} of its own. Choose another name.")
    return ".".join(names)


def _relative(stem: str, importer: str) -> str:
    steps = relpath(f"/{stem}", f"/{dirname(importer)}").split("/")
    return "." * (1 + steps.count("..")) + ".".join(step for step in steps if step.strip("."))


# Reading code


def _parsed(path: str, part: Part) -> ast.Module:
    if isinstance(tree := python_tree(part), SyntaxError):
        raise WesError(f"Not moved: {path}{f', cell {part.cell},' if part.cell else ''} is not valid Python 3.")
    return tree


def _spans(statement: ast.stmt, line: int) -> bool:
    return statement.lineno <= line <= (statement.end_lineno or 0)


def _stored(statement: ast.stmt) -> Iterator[str]:
    return (n.id for n in ast.walk(statement) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store))


def _global_names(code: str) -> set[str]:
    """Python's own compiler tells which names the code takes from its module."""
    with warnings.catch_warnings(action="ignore"):
        tables = [symtable.symtable(code, "<moved>", "exec")]
    for table in tables:
        tables += table.get_children()
    return {s.get_name() for table in tables for s in table.get_symbols() if s.is_global()}


# Writing code


def _cut(lines: list[str], piece: _Piece, left: list[str]) -> None:
    """Without anything left, the blank lines on one side go too."""
    start, end = piece.start, piece.end
    if not left and any(line.strip() for line in lines[end:]):
        while not lines[end].strip():
            end += 1
    elif not left:
        while start and not lines[start - 1].strip():
            start -= 1
    lines[start:end] = left


def _with_imports(path: str, text: str, imports: list[str]) -> str:
    """After the docstring and the imports that the text opens with. Those from `__future__` come before any other."""
    for statement in imports:
        tree = _parsed(path, Part(text))
        lines = text.split("\n")
        end = next((number for number, line in enumerate(lines) if not line.startswith("#")), len(lines))
        gap = [""] if end else []
        for index, node in enumerate(tree.body):
            is_import = isinstance(node, ast.Import | ast.ImportFrom) and "__future__" not in statement
            if not (is_import or (index == 0 and ast.get_docstring(tree) is not None)):
                break
            end = node.end_lineno or end
            gap = [] if is_import else [""]
        follower = lines[end] if end < len(lines) else ""
        after = ["", ""] if follower.strip() and not follower.startswith(("import ", "from ")) else []
        lines[end:end] = [*gap, statement, *after]
        text = "\n".join(lines)
    return text


def _with_code(text: str, path: str, pieces: list[str]) -> str:
    """At the end, but above what runs when the module is a script."""
    body = _parsed(path, Part(text)).body
    lines = text.split("\n")
    is_script = bool(body) and ast.unparse(body[-1]).startswith("if __name__ ==")
    cut = body[-1].lineno - 1 if is_script else len(lines)
    blocks = ["\n".join(lines[:cut]).rstrip(), *pieces, "\n".join(lines[cut:]).rstrip()]
    return "\n\n\n".join(filter(None, blocks)) + "\n"
