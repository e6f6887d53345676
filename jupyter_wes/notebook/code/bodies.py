"""What is known of a stretch of Python from its text, and a digest of it that ignores comments and layout.

An expression is written as a chain: `df.groupby("a")["b"].sum` is `df.groupby()[].sum`, and `?` is any other value.
"""

import ast
import re
import warnings
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple, cast

from xxhash import xxh3_64_hexdigest

from jupyter_wes.notebook.journal import Act

_FILE_NAME = "<jupyter_wes>"
_ROOT = re.compile(r"[^.(\[]*")


def root_of(chain: str) -> str:
    return _ROOT.match(chain)[0]  # type: ignore[index]


class Given(NamedTuple):
    """An argument, or what is assigned. `texts` are the strings that it is put together from, and `names` the rest."""

    chain: str
    texts: tuple[str, ...] = ()
    names: tuple[str, ...] = ()
    mentions: tuple[str, ...] = ()  # Every dotted name in it. One that is called ends in "()".
    keyword: str | None = None


class Call(NamedTuple):
    chain: str
    arguments: tuple[Given, ...]
    is_statement: bool  # Its result is not used.


class Keys(NamedTuple):
    """`attributes` are among those `read`. They are keys only of a table that has such columns and no such members."""

    read: set[str]
    written: set[str]
    attributes: set[str]


@dataclass(eq=False)
class Body:
    """A cell's top level, or a function. `reads`, `binds` and `deletes` are of global names only."""

    reads: set[str] = field(default_factory=set)  # Before it binds them.
    may_read: set[str] = field(default_factory=set)  # After a branch or a loop that binds them.
    binds: set[str] = field(default_factory=set)
    surely_binds: frozenset[str] = frozenset()
    loop_binds: set[str] = field(default_factory=set)  # Whenever a `for` loop goes round.
    deletes: set[str] = field(default_factory=set)
    stores: set[str] = field(default_factory=set)  # The chains that it assigns into, or applies `+=` to.
    uses: dict[str, frozenset[str]] = field(default_factory=dict)  # Dotted names, and what was surely bound by then.
    attributes: set[str] = field(default_factory=set)
    keys: dict[str, Keys] = field(default_factory=dict)
    used_whole: set[str] = field(default_factory=set)
    calls: list[Call] = field(default_factory=list)
    imports: dict[str, str] = field(default_factory=dict)  # A name, and the full name of what it stands for.
    modules: set[str] = field(default_factory=set)  # All that its imports name, in full.
    star_imports: list[str] = field(default_factory=list)
    assigned: list[tuple[str, Given]] = field(default_factory=list)
    definitions: dict[str, list["Body"]] = field(default_factory=dict)
    methods: dict[str, list["Body"]] | None = None  # Of a class.
    bases: tuple[str, ...] = ()
    parameters: tuple[str, ...] = ()
    local_names: frozenset[str] = frozenset()
    strings: set[str] = field(default_factory=set)  # Those that may be paths.
    acts: set[Act] = field(default_factory=set)  # Of its magics.
    binds_unknown: bool = False
    reads_unknown: bool = False  # As `eval` and `globals()` do.


def digest_of(nodes: Iterable[ast.AST], more: str = "") -> str:
    """Several times as fast as `ast.dump`, and without recursion."""
    words: list[object] = [more]
    queue: list[object] = list(nodes)
    for node in queue:
        if type(node) is ast.Constant:
            words.append((node.value,))
        elif isinstance(node, ast.AST):
            words.append(type(node).__name__)
            for name in node._fields:
                queue.append(getattr(node, name, None))
        elif type(node) is list:
            words.append(len(node))
            queue += node
        else:
            words.append(node)
    return xxh3_64_hexdigest(ascii(words).encode())


def parse_quietly(code: str | bytes) -> ast.Module:
    return cast(ast.Module, compile_quietly(code, ast.PyCF_ONLY_AST))


def compile_quietly(code: str | bytes, flags: int = 0) -> object:
    """Python warns of an odd escape when it runs the code. `catch_warnings` is not for threads."""
    if not warnings.filters or getattr(warnings.filters[0][3], "pattern", None) != _FILE_NAME:
        warnings.filterwarnings("ignore", module=_FILE_NAME)
    return compile(code, _FILE_NAME, "exec", flags, dont_inherit=True)
