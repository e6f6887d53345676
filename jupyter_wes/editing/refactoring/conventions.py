"""Lines that rest on a name because a library looks it up. No rename can change the library, so they are listed."""

import re
from collections.abc import Iterator

from jupyter_wes.editing.refactoring.project import Project, Spot, word_pattern
from jupyter_wes.editing.refactoring.targets import Family, Sort
from jupyter_wes.graph.resolve.callbacks import callbacks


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
