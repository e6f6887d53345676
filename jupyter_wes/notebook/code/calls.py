"""What a call of a library does, by its full name and the tables of `libraries.toml`.

A full name is a chain that starts at a module, as `requests.Session().get` does, or at `?` if that is not known.
"""

import builtins
import re
import sys
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from functools import cache, lru_cache
from typing import NamedTuple

from jupyter_wes.notebook.journal import Act
from jupyter_wes.syntax.libraries import libraries

_URL = re.compile(r"\s*(?!file:|sqlite|duckdb)[a-z][a-z0-9+]*://", re.IGNORECASE)
_WILDCARD = re.compile(r"[*?]+|\[.*?\]")
_SQL_ASIDES = re.compile(r"--[^\n]*|/\*.*?\*/|'[^']*'|\"[^\"]*\"", re.DOTALL)
_SQL_READS = re.compile(r"[\s(]*(?:select|with|from|show|describe|explain|values|summarize|pragma(?!.*=))\b", re.I)
_SQL_CHANGES = re.compile(
    r"(?:\A|[;()\n])\s*(?:insert|update|delete|merge|replace|create|drop|alter|truncate|copy|grant|revoke|vacuum|call"
    r"|exec|execute|upsert|unload|export)\s+[\w(*`\[{]|\binto\s+\w",
    re.IGNORECASE,
)
_IN_MEMORY = ("io.StringIO", "io.BytesIO", "sys.std", "?False")


class Argument(NamedTuple):
    """`texts` are the strings that it is known to be put together from. The keyword of `*args` or `**kwargs` is `*`."""

    keyword: str | None
    full_name: str
    texts: tuple[str, ...]


class Change(NamedTuple):
    """What a call may change in place."""

    receiver: bool = False
    first_argument: bool = False


def acts_of_call(name: str, arguments: Sequence[Argument]) -> set[Act]:
    acts = set(acts_by_name(name))
    if name == "print" and any(a.keyword == "file" and not a.full_name.startswith(_IN_MEMORY) for a in arguments):
        acts.add(Act.WRITES)
    if is_harmless(name):
        return acts
    if _matches("acts.move_a_path", name) and [argument.keyword for argument in arguments] in ([None], ["target"]):
        acts.add(Act.WRITES)
    if any(_URL.match(text) for argument in arguments for text in argument.texts):
        acts.add(Act.SENDS)
    if place := _row("writes", name):
        target = _argument(arguments, place)
        is_in_memory = target and target.full_name.startswith(_IN_MEMORY)
        if not is_in_memory and (target or not _matches("acts.give_text_without_a_file", name)):
            acts.add(Act.WRITES)
    if (place := _row("opens", name)) and _opens_to_write(name, _argument(arguments, place.partition(",")[2])):
        acts.add(Act.WRITES)
    if place := _row("queries", name):
        query = _argument(arguments, place.partition(",")[0])
        text = " x ".join(query.texts) if query else ""
        is_unknown = query is not None and not _SQL_READS.match(_SQL_ASIDES.sub(" x ", _without_comments(text)))
        if changes_database(text) or (is_unknown and _matches("acts.run_any_sql", name)):
            acts.add(Act.WRITES)
    return acts


@lru_cache(maxsize=8192)
def acts_by_name(name: str) -> frozenset[Act]:
    """Whatever its arguments are."""
    if is_harmless(name):
        return frozenset()
    acts = {act for act in Act if _matches(f"acts.{act.name.lower()}", name)}
    if _row("tables", name):
        acts.add(Act.WRITES)
    if Act.IS_BILLED in acts:
        acts.add(Act.SENDS)
    return frozenset(acts)


def is_harmless(name: str) -> bool:
    return _matches("acts.harmless", name)


def acts_of_client(name: str) -> frozenset[Act]:
    """Of an object, such as a session, that is handed to other code to use."""
    return acts_by_name(f"{name}.any_method") if name.endswith("()") else frozenset()


def acts_of_reference(name: str) -> frozenset[Act]:
    """Of a function that is handed to something else to call, as in `map(os.remove, paths)`."""
    last = name.rpartition(".")[2]
    if not last.islower() or not last.isidentifier() or _matches("acts.are_data", name):
        return frozenset()
    is_writer = _row("writes", name) and not is_harmless(name)
    return acts_by_name(name) | ({Act.WRITES} if is_writer else set())


def changes_database(sql: str) -> bool:
    return bool(_SQL_CHANGES.search(_SQL_ASIDES.sub(" x ", _without_comments(sql))))


def _without_comments(sql: str) -> str:
    return _SQL_ASIDES.sub(lambda found: found[0] if found[0][0] in "'\"" else " ", sql)


def _opens_to_write(name: str, mode: Argument | None) -> bool:
    if mode is None:
        return name == "pandas.HDFStore"
    if name.endswith(".open") and _row("opens", name) == _row("opens", "?.open") and not name.startswith("pathlib."):
        return any(re.fullmatch(r"[wax][bt+]*|r[bt]?\+[bt]?", text) for text in mode.texts)  # It may be a file's name.
    return not mode.texts or any(re.match(r"[bt]?[wax]|r[bt]?\+", text) for text in mode.texts)


def _argument(arguments: Sequence[Argument], place: str) -> Argument | None:
    position, *keywords = place.split()
    positional = [argument for argument in arguments if argument.keyword is None]
    if position.isdigit() and int(position) < len(positional):
        return positional[int(position)]
    return next((argument for argument in arguments if argument.keyword in (*keywords, "*")), None)


@lru_cache(maxsize=8192)
def change_by(name: str, is_statement: bool) -> Change:
    method = name.rpartition(".")[2] if "." in name else ""
    first_argument = _fits("functions", name) or _fits("methods_that_change_an_argument", method)
    if not method or (is_library(name) and "(" not in name and "[" not in name):
        return Change(first_argument=first_argument)
    if _fits("methods", method) or _fits("deep_methods", method):
        return Change(True, first_argument)
    if not is_statement:
        return Change(is_generator(name.rpartition(".")[0]), first_argument)
    maker = name.partition("(")[0]
    if _fits("statements", method) or _fits("statements_that_keep", method):
        return Change(True, first_argument)
    if _fits("changed_by_any_statement", maker) or is_generator(name.rpartition(".")[0]):
        return Change(True, first_argument)
    is_accessor = any(f".{accessor}." in name for accessor in libraries()["changes"]["accessors"])
    only_looks = is_accessor or _fits("looks", method) or _fits("changed_by_no_other_statement", maker)
    return Change(not only_looks, first_argument)


def is_generator(name: str) -> bool:
    """A random generator itself, and not what has been drawn from one."""
    return _fits("generators", name)


@lru_cache(maxsize=8192)
def shares_with_receiver(chain: str) -> bool:
    """Whether a change of what the chain gives may be a change of what it starts from."""
    methods = re.findall(r"(\w*)\(\)", chain.removeprefix(re.split(r"[.(\[]", chain)[0]))
    return all(_fits("same_as_receiver", method) or _fits("part_of_receiver", method) for method in methods)


@lru_cache(maxsize=8192)
def holds_arguments(name: str) -> bool:
    return any(_fits(table, name) for table in ("holders", "same_as_argument", "same_elements"))


@lru_cache(maxsize=8192)
def keeps_functions(name: str) -> bool:
    """Whether the result of a call may hold a function that it was given. A class's name has a capital."""
    called = name.removesuffix("()")
    last = called.rpartition(".")[2]
    return last[:1].isupper() or called == "?" or holds_arguments(called) or _fits("keep_functions", last)


def is_called_unnamed(method: str) -> bool:
    """Whether Python or a library may call a method that the code does not name."""
    return method.startswith(("__", "_repr_")) or _fits("called_by_libraries", method)


@lru_cache(maxsize=8192)
def states_of(name: str) -> tuple[frozenset[str], frozenset[str]]:
    """Those that it sets, and those that it reads."""
    states = libraries()["changes"]["states"]
    name = "?" + name.rpartition(")")[2] if ")" in name else name  # A method of what `read_csv` gave reads no file.
    sets = {state for state in states if name in _state_names(state, "set_by")}
    reads = {state for state in states if name in _state_names(state, "read_by")}
    return frozenset(sets), frozenset(reads - sets)


def is_library(name: str) -> bool:
    """Whether the full name starts at a builtin, or at a module that is known not to be the user's."""
    return re.split(r"[.(\[]", name, maxsplit=1)[0] in _libraries()


@cache
def _libraries() -> frozenset[str]:
    known = libraries()
    names = [*known["imports"]["installed"].split(), *known["kernels"]["names"].split()]
    return frozenset([*names, *sys.stdlib_module_names, *vars(builtins)])


def _longest_literal(pattern: str) -> str:
    """A pattern is compiled only for a name that has this in it. To compile them all would hold up the first cell."""
    return max(_WILDCARD.split(pattern), key=len)


class _Names:
    def __init__(self, patterns: Iterable[str]) -> None:
        self.plain = set(patterns)
        self.wild = [(_longest_literal(each), each) for each in self.plain if "*" in each or "[" in each]

    def __contains__(self, name: str) -> bool:
        return name in self.plain or any(fnmatchcase(name, each) for literal, each in self.wild if literal in name)


@cache
def _state_names(state: str, role: str) -> _Names:
    patterns = libraries()["changes"]["states"][state][role]
    return _Names(f"*{pattern}" if pattern.startswith(".") else pattern for pattern in patterns)


@cache
def _changes_table(table: str) -> _Names:
    return _Names(libraries()["changes"][table])


def _fits(table: str, name: str) -> bool:
    return name in _changes_table(table)


@cache
def _acts_table(table: str) -> dict[str, list[tuple[str, str]]]:
    """Each pattern after its longest literal, by the module that it starts at. Methods are under the empty name."""
    patterns: dict[str, list[tuple[str, str]]] = {}
    for pattern in libraries()["acts"].get(table.removeprefix("acts."), "").split():
        literal = max(pattern.split("*"), key=len) if "*" in pattern else pattern
        patterns.setdefault(_module_of(pattern), []).append((literal, pattern))
    return patterns


def _module_of(name: str) -> str:
    return name.partition(".")[0].partition("(")[0]


@cache
def _acts_pattern(pattern: str) -> re.Pattern[str]:
    start = "" if pattern.startswith(".") else r"\A"
    return re.compile(start + re.escape(pattern).replace(r"\*\*", ".*").replace(r"\*", "[^()]*") + r"\Z")


@lru_cache(maxsize=16384)
def _matches(table: str, name: str) -> bool:
    patterns = _acts_table(table)
    candidates = [*patterns.get(_module_of(name), ()), *patterns.get("", ())]
    return any(_acts_pattern(pattern).search(name) for literal, pattern in candidates if literal in name)


@cache
def _rows(table: str) -> dict[str, str]:
    return {name: place for names, place in libraries()["files"][table].items() for name in names.split()}


@lru_cache(maxsize=16384)
def _row(table: str, name: str) -> str | None:
    rows, words = _rows(table), name.split(".")
    return rows.get(name) or rows.get("." + ".".join(words[1:][-2:])) or rows.get("." + ".".join(words[1:][-1:]))
