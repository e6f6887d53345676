"""Renames a symbol wherever the graph is sure of it, and lists the places where it is not.

Every occurrence of the word in the workspace gets one `Meaning`. So nothing is missed in silence: an occurrence is
changed, listed, or counted as a namesake's.
"""

import keyword
import re
from collections.abc import Collection, Iterator, Mapping
from difflib import SequenceMatcher
from posixpath import basename, dirname, join, normpath
from typing import NamedTuple, TypeVar

from jupyter_wes.base.errors import SymbolError, WesError
from jupyter_wes.editing.refactoring.column_rename import ColumnRename
from jupyter_wes.editing.refactoring.other_names import OtherNames
from jupyter_wes.editing.refactoring.project import Meaning, Project, Spot, word_pattern
from jupyter_wes.editing.refactoring.python_names import PythonFiles, PythonNames
from jupyter_wes.editing.refactoring.renaming import UNSURE, Edit, Renaming, changes_of, outside_code, unsure_lines
from jupyter_wes.editing.refactoring.scopes import BINDINGS, READINGS, Role, scope_name
from jupyter_wes.editing.refactoring.targets import Family, Sort, Target, candidates, find_target, last_name
from jupyter_wes.graph.data.families import column_named
from jupyter_wes.graph.model import not_looked_at, place
from jupyter_wes.graph.queries import Graph
from jupyter_wes.graph.resolve.callbacks import callbacks
from jupyter_wes.syntax.cell_magics import translate
from jupyter_wes.syntax.document import Document, Part, is_notebook
from jupyter_wes.syntax.extract import grammar_of
from jupyter_wes.syntax.parser import FileParser
from jupyter_wes.syntax.text_notebooks import languages_in

_AT_CURSOR = re.compile(r"(\w+)@(.+?)(?::(\d+))?:(\d+):(\d+)")  # NAME@PATH[:CELL]:LINE:COLUMN, all from 1.
_LOOKED_BACK = 20  # Characters.
_BEFORE_IN_SENTENCE = re.compile(r"""(?<!import)(?<!%)(?:[^\W\d][,.:]? |["'])$""")
_AFTER_IN_SENTENCE = re.compile(r"""[,.:]? [^\W\d]|[.!?]?(?:\\n|["'])""")


def plan_rename(
    graph: Graph, unsaved: Mapping[str, Document], symbol: str, new: str, also: Collection[str] = ()
) -> Renaming:
    """Nothing is written. `also` names the kinds of unsure places, or their paths, that are to change too.

    `symbol` may be a column, as `column:NAME`, under the cursor, or by a name that no symbol has.
    """
    if column := column_named(symbol):
        return ColumnRename(graph, unsaved, new).named(symbol, *column, also)
    cursor = _AT_CURSOR.fullmatch(symbol)
    old = cursor[1] if cursor else last_name(symbol)
    if not old or not new:
        raise WesError("Give a symbol and its new name.")
    if cursor and (renaming := ColumnRename(graph, unsaved, new).at(symbol, _spot(cursor), also)):
        return renaming
    project = Project(graph, unsaved, (old, new))
    written = WrittenFiles(project.documents)
    if written.missing:
        project = Project(graph, {**unsaved, **written.missing}, (old, new))
    is_unknown = not cursor and not any(candidates(project, old))
    if is_unknown and (renaming := ColumnRename(graph, unsaved, new).if_used(symbol, also)):
        return renaming
    files = PythonFiles(project)
    target = _target_at(project, files, cursor) if cursor else find_target(project, symbol)
    family = Family(project, target)
    _check_name(project, family, new)
    names = _names(project, files, family)
    meanings = written.stored(_meanings(project, family, names))
    names.check_free(new)
    for spot, meaning in meanings.items():
        if meaning in UNSURE and spot.column >= 0 and (meaning in also or spot.path in also):
            meanings[spot] = Meaning.TARGET
    aliased = written.stored(dict.fromkeys(names.foreign_imports() if isinstance(names, PythonNames) else ()))
    targets = [spot for spot, meaning in meanings.items() if meaning == Meaning.TARGET]
    edits = {spot: Edit(len(old), f"{old} as {new}" if spot in aliased else new) for spot in targets}
    changes = changes_of({spot.path: project.document(spot.path) for spot in edits}, edits)
    namesakes = tuple(spot.path for spot, meaning in meanings.items() if meaning == Meaning.NAMESAKE)
    unsure = unsure_lines(project, meanings, edits)
    return Renaming(symbol, old, new, changes, unsure, len(edits), namesakes, not_looked_at(project.unread))


def _names(project: Project, files: PythonFiles, family: Family) -> PythonNames | OtherNames:
    is_python = project.family_of(family.target.holder, family.target.name) == "python"
    return PythonNames(project, files, family) if is_python else OtherNames(project, family)


def _spot(cursor: re.Match[str]) -> Spot:
    _, path, cell, line, column = cursor.groups()
    return Spot(path, int(cell) if cell else None, int(line), int(column) - 1)


def _target_at(project: Project, files: PythonFiles, cursor: re.Match[str]) -> Target:
    """The symbol whose rename would change the word under the cursor."""
    word, path = cursor[1], cursor[2]
    spot = _spot(cursor)
    if path not in project.holding(word) or (facts := project.facts(path)) is None:
        raise SymbolError(f"{path} has no {word} in code that Wes has indexed.")
    found = [t for t in candidates(project, word) if project.state.program.family(t.holder) == facts.family]
    if facts.family == "python":
        variables = files.variables(path, word)
        name = next((n for n in variables.names if n.spot == spot and n.role in (*BINDINGS, *READINGS)), None)
        scope = scope_name(variables.scope_of(name)) if name else ""
        holder = next((key for key, d in facts.definitions.items() if d.name == scope), None)
        is_imported = name and any(binding.role == Role.IMPORT for binding in variables.seen_by(name))
        if holder is not None and not is_imported:
            own = [t for t in found if (t.path, t.scope) == (path, scope)]
            return own[0] if own else Target(path, scope, word, Sort.LOCAL, project.files[path] | holder)
    for target in sorted(found, key=lambda t: (t.sort.value, t.path != path)):
        if _names(project, files, Family(project, target)).meanings(path).get(spot) == Meaning.TARGET:
            return target
    raise SymbolError(f"It is not sure which {word} of this project that is. Rename it where it is defined.")


def _check_name(project: Project, family: Family, new: str) -> None:
    target = family.target
    old = target.name
    grammar = grammar_of(target.path, project.document(target.path)) or "python"
    if (own := project.family_of(target.holder, old)) in languages_in(target.path, project.document(target.path)):
        grammar = own
    if new == old:
        raise WesError(f"{target.dotted} already has that name.")
    if not _is_a_name(new, grammar):
        raise WesError(f"{new} is not a valid name. Give the new name alone, without its class or module.")
    if family.is_member and (old == "constructor" or (old.startswith("__") and old.endswith("__"))):
        raise WesError(f"The language calls {old} by that name, so it cannot be renamed.")
    if grammar == "java" and not target.scope and basename(target.path) == f"{old}.java":
        raise WesError(f"Java wants {old} in a file of that name, and a rename moves no files.")
    if grammar == "python" and family.is_member and new.startswith("__") and not old.startswith("__"):
        raise WesError(f"Python treats a member named {new} in a special way, so its uses would break.")
    for cls in sorted(family.relatives) if family.is_member else ():
        if family.holds(cls, new):
            shape = project.state.program.shape(cls)
            where = place(project.state.program.path(cls), shape.cell, shape.line)
            raise WesError(f"{shape.name} ({where}) already has a member {new}.")


def _is_a_name(new: str, grammar: str) -> bool:
    if grammar == "python":
        return new.isidentifier() and not keyword.iskeyword(new)
    # The grammar knows its language's reserved words.
    language = FileParser(grammar).language
    is_reserved = language.id_for_node_kind(new, False) or new in ("true", "false", "null", "this", "super")
    return re.fullmatch(r"[^\W\d][\w.]*" if grammar == "r" else r"[^\W\d]\w*", new) is not None and not is_reserved


def _meanings(project: Project, family: Family, names: PythonNames | OtherNames) -> dict[Spot, Meaning]:
    target = family.target
    language = project.family_of(target.holder, target.name)
    others = (t for t in candidates(project, target.name) if t.scope and (t.path, t.scope) not in family.homes)
    strangers = {last_name(t.scope) for t in others} - {last_name(scope) for _, scope in family.homes}
    found: dict[Spot, Meaning] = {}
    for path in project.holding(target.name):
        facts = project.facts(path)
        has_language = facts and language in (facts.family, *languages_in(path, project.document(path)))
        in_code = names.meanings(path) if has_language else {}
        is_changed = Meaning.TARGET in in_code.values()
        if target.sort == Sort.VARIABLE and not family.is_local:  # The file may get it by `%store -r`.
            is_changed |= Meaning.GUESS in in_code.values()
        for spot in project.spots(path, target.name):
            meaning = in_code.get(spot) or outside_code(project, spot, bool(in_code))
            if spot not in in_code or meaning in (Meaning.STRING, Meaning.COMMENT):
                before = project.line(spot)[: spot.column]
                is_qualified = before.endswith(".") and re.split(r"\W", before[:-1])[-1] in strangers
                if is_qualified or not _may_speak_of(project, family, names, spot, is_changed):
                    meaning = Meaning.NAMESAKE
                elif meaning == Meaning.STRING and _is_in_sentence(project.line(spot), spot.column, target.name):
                    meaning = Meaning.TEXT
            found[spot] = meaning
    if isinstance(names, PythonNames):
        found |= dict.fromkeys(names.spread_calls, Meaning.GUESS)
    return found | dict.fromkeys(found_by_name(project, family), Meaning.GUESS)


def _is_in_sentence(line: str, column: int, word: str) -> bool:
    """Unlike `"total"`, `"orders.total"` and `"total(x)"`, which a program may look up."""
    before = _BEFORE_IN_SENTENCE.search(line[:column][-_LOOKED_BACK:])
    after = _AFTER_IN_SENTENCE.match(line, column + len(word))
    return before is not None and after is not None and " " in before[0] + after[0]


def _may_speak_of(
    project: Project, family: Family, names: PythonNames | OtherNames, spot: Spot, is_changed: bool
) -> bool:
    """Text cannot mean a local name or a notebook's variable from just anywhere."""
    target = family.target
    if not family.is_local:
        return is_changed or target.sort != Sort.VARIABLE or not project.state.program.in_notebook(target.holder)
    line = project.line(spot)
    owner = target.scope.removesuffix(".__init__")
    if word_pattern(last_name(owner)).search(line):
        return True
    is_key = re.search(rf"""["']{target.name}["']""", line)
    if is_key and isinstance(names, PythonNames) and spot.path in names.spreading_paths:
        return True
    facts = project.facts(spot.path)
    for d in facts.definitions.values() if facts and is_changed else ():
        is_documented = family.is_constructor and (spot.path, d.name) == (target.path, owner)  # By its class.
        end = max(d.line, family.holder.line) if is_documented else d.end_line
        is_home = is_documented or (spot.path, d.name) in family.homes
        if is_home and d.cell == spot.cell and d.start_line <= spot.line <= end:
            return True
    return False


# The code in `%%writefile` cells. A rename judges it as the file that it becomes, and changes it in the cell.
# A `%%python` cell is judged as a file beside its notebook.


_T = TypeVar("_T")


class _Body(NamedTuple):
    """`start` is the line of the magic."""

    notebook: str
    cell: int | None
    start: int
    file: str
    lines: list[str]


class WrittenFiles:
    """`missing` are the files that are not among the documents, as their cells would write them."""

    def __init__(self, documents: Mapping[str, Document]) -> None:
        bodies = [body for path in filter(is_notebook, documents) for body in _bodies(path, documents[path])]
        texts: dict[str, list[str]] = {}
        for body in bodies:
            if body.file not in documents:
                texts.setdefault(body.file, []).extend(body.lines)
        self.missing = {file: Document((Part("\n".join(lines) + "\n"),)) for file, lines in texts.items()}
        self._cells: dict[tuple[str, int], list[tuple[_Body, int]]] = {}
        for body in bodies:
            written = (self.missing.get(body.file) or documents[body.file]).parts[0].lines
            # The file may have been edited since, or be made by several cells.
            for first, second, size in SequenceMatcher(None, written, body.lines, False).get_matching_blocks():
                for step in range(size):
                    self._cells.setdefault((body.file, first + step + 1), []).append((body, second + step + 1))

    def _in_cells(self, spot: Spot) -> list[Spot]:
        in_cells = self._cells.get((spot.path, spot.line), ())
        return [Spot(body.notebook, body.cell, body.start + line, spot.column) for body, line in in_cells]

    def stored(self, found: Mapping[Spot, _T]) -> dict[Spot, _T]:
        """What is found of a file's line also holds for the cells that write it. A missing file has only those."""
        kept = {spot: value for spot, value in found.items() if spot.path not in self.missing}
        return kept | {place: value for spot, value in found.items() for place in self._in_cells(spot)}


def _bodies(path: str, document: Document) -> Iterator[_Body]:
    for part in document.parts:
        commands = translate(part.text)[1] if part.kind == "code" and "%%" in part.text else {}
        for row, command in commands.items():
            file = normpath(join(dirname(path), command.file_written))
            if command.file_written and not file.startswith(("/", "../")):
                yield _Body(path, part.cell, row + 1, file, command.body.split("\n"))
            elif command.is_program:
                yield _Body(path, part.cell, row + 1, f"{path} cell {part.cell}.py", command.body.split("\n"))


# Lines that rest on a name because a library looks it up. No rename can change the library, so they are listed.


def found_by_name(project: Project, family: Family) -> Iterator[Spot]:
    yield from _visitors(project, family)
    if project.state.program.family(family.target.holder) != "python":
        return
    if family.is_member and callbacks().calls_by_name(family.target.name):
        yield from _called_back(project, family)
    if family.is_constructor and family.target.sort == Sort.PARAMETER:
        yield from _estimator_parameter(project, family)


def _visitors(project: Project, family: Family) -> Iterator[Spot]:
    """A method such as `visit_Block` is found by the name of the class `Block`."""
    own = family.methods_of(family.target.holder, family.target.name)
    if any(project.state.program.shape(ref).kind == "class" for ref in own):
        for symbol in project.graph.matching(f"visit_{family.target.name}"):
            yield Spot(symbol.path, symbol.cell, project.current(symbol).line, -1)


def _called_back(project: Project, family: Family) -> Iterator[Spot]:
    """A method such as `forward`, and the calls that reach it without its name, such as `model(x)`."""
    program = project.state.program
    word = word_pattern(family.target.name)
    for cls in family.classes:
        for method in family.methods_of(cls, family.target.name):
            if project.state.types.calls.frameworks.has_library_base(cls):
                yield Spot(program.path(method), program.shape(method).cell, program.shape(method).line, -1)
            symbol = project.graph.symbol(method)
            for link in project.graph.callers(symbol) if symbol else ():
                caller = link.symbol
                spot = Spot(caller.path, caller.cell, link.line + project.current(caller).line - caller.line, -1)
                part = project.document(spot.path).part(spot.cell)
                if part and spot.line <= len(part.lines) and not word.search(project.line(spot)):
                    yield spot


def _estimator_parameter(project: Project, family: Family) -> Iterator[Spot]:
    """scikit-learn wants an attribute of the parameter's name, and takes that name in `set_params` and in a grid."""
    names = project.state.names
    lineage = names.lineage(project.state.program.parent(family.target.holder))
    bases = {base[1] for cls in lineage for base in names.bases(cls) if base[0] == "outside"}
    if bases.isdisjoint(callbacks().read_parameters):
        return
    name = re.escape(family.target.name)
    by_name = re.compile(rf"""\w__{name}\b|["']{name}["']|\bset_params\(.*\b{name} *=""")
    stored = re.compile(rf"\.{name} *=(?!=)")
    own = family.holder
    for path, document in project.documents.items():
        for part in (part for part in document.parts if part.kind == "code"):
            for number, line in enumerate(part.lines, 1):
                is_inside = (path, part.cell) == (family.target.path, own.cell) and own.line <= number <= own.end_line
                if by_name.search(line) or (is_inside and stored.search(line)):
                    yield Spot(path, part.cell, number, -1)
