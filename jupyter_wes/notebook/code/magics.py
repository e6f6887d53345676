"""What a magic or a shell line does, by the tables of `libraries.toml`."""

import ast
import re
from dataclasses import dataclass, field

from jupyter_wes.notebook.code.calls import changes_database
from jupyter_wes.notebook.journal import Act
from jupyter_wes.syntax.libraries import libraries

_EXPANDED = re.compile(r"(?<!\{)\{([^{}]+)\}|(?<!\$)\$([^\W\d][\w.]*)")
_OPTIONS = re.compile(r"\A(?:\s*(?:-[nrplsTDfv] *[^\s-]\S*|--?[a-zA-Z][\w-]*)(?=\s|\Z))*\s*")
_AUTOMAGIC = re.compile(r"\s*([a-z]+) +(?:[\w\"'~$]|[-./]+[\w\s]*[\w/.])[^\n]*\s*")


@dataclass
class Magic:
    python: list[str] = field(default_factory=list)
    keeps_names: bool = True  # What its Python binds.
    expands: list[str] = field(default_factory=list)  # The expressions whose values it takes.
    binds: list[str] = field(default_factory=list)
    deletes: list[str] = field(default_factory=list)
    binds_unknown: bool = False
    paths: list[str] = field(default_factory=list)
    like_calls: list[str] = field(default_factory=list)
    acts: set[Act] = field(default_factory=set)


def with_automagic(code: str) -> str:
    """IPython takes a cell of the one line `pip install x` for `%pip install x`."""
    found = _AUTOMAGIC.fullmatch(code) if code.strip().count("\n") == 0 and len(code) < 1000 else None
    is_magic = found and found[1] in libraries()["acts"]["magics"]["without_percent"].split()
    return f"%{code.strip()}" if is_magic and not re.match(r"\s*\w+ +(?:if|in|is|and|or|not|[-/]) ", code) else code


def read_magic(node: ast.Call) -> Magic | None:
    """Of a call as IPython's transform writes it."""
    match node.func:
        case ast.Attribute(value=ast.Call(func=ast.Name(id="get_ipython")), attr=method):
            texts = [str(each.value) for each in node.args if isinstance(each, ast.Constant)]
        case _:
            return None
    if not texts or len(texts) != len(node.args):
        return None
    if method in ("system", "getoutput"):
        return _magic("system", texts[0], None)
    if method == "magic":
        name, _, line = texts[0].lstrip("%").partition(" ")
        return _magic(name, line, None)
    if method in ("run_line_magic", "run_cell_magic") and len(texts) > 1:
        return _magic(texts[0], texts[1], texts[2] if len(texts) > 2 else None)
    return None


def _magic(name: str, line: str, cell: str | None) -> Magic:
    tables = libraries()
    known = tables["acts"]["magics"]
    text = line if cell is None else f"{line}\n{cell}"
    magic = Magic(acts={act for act in Act if name in known.get(act.name.lower(), "").split()})
    is_python = name in tables["commands"]["python_lines" if cell is None else "python_cells"]
    if is_python and not magic.acts:
        statement = _OPTIONS.sub("", line) if cell is None or name == "timeit" else ""
        magic.python = [statement] if cell is None else [statement, cell]
        magic.keeps_names = name != "timeit"
    else:
        magic.expands = [braced or named.rstrip(".") for braced, named in _EXPANDED.findall(line)]
        magic.paths = [word.strip("\"'") for word in line.split() if not word.startswith("-")]
        is_known = magic.acts or name in known["harmless"].split()
        if not is_known:
            magic.acts.add(Act.SHELLS_OUT)

    for role, names in (("binds", magic.binds), ("deletes", magic.deletes), ("reads", magic.expands)):
        if pattern := tables["magics"].get(name, {}).get(role):
            found = (group for each in re.finditer(pattern, text) for group in each.groups() if group)
            names += [word for group in found for word in re.findall(r"[^\W\d]\w*", group)]

    words = [word for word in line.split() if word.isidentifier()]
    if name == "store" and "-r" in line.split():
        magic.binds += words
        magic.binds_unknown = not words
    elif name == "store" and line.strip():
        magic.expands += words[:1] if ">" in line else words
        magic.acts.add(Act.WRITES)
    elif name == "sql" and changes_database(text):
        magic.acts.add(Act.WRITES)
    elif name in ("cd", "pushd", "popd"):
        magic.like_calls.append("os.chdir")
    magic.binds_unknown |= name in known["bind_unknown"].split()
    return magic
