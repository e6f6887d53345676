"""What cells of R and Julia may do. The graph follows their variables and functions.

The rest goes by the words of each statement, and `[kernels.words]` in `libraries.toml`: acts, changes in place, the
random generator and packages. Of any other language nothing is known but whether a cell's text is the same.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import translate
from functools import cache
from itertools import islice
from typing import NamedTuple

from tree_sitter import Node
from xxhash import xxh3_64_hexdigest

from jupyter_wes.graph.notebooks import CellEffects, effects_alone
from jupyter_wes.notebook.journal import Act, Effects, Kind, Subject, variable
from jupyter_wes.syntax.document import Document, Part, UnreadableError
from jupyter_wes.syntax.extract import extract
from jupyter_wes.syntax.facts import MODULE, FileFacts
from jupyter_wes.syntax.libraries import libraries
from jupyter_wes.syntax.parser import FileParser

_PATH = "cells.ipynb"
_SEED = Subject(Kind.STATE, "random seed")
_URL = re.compile(r"""["'](?:https?|s?ftp|s3|gs)://""")
_IDENTIFIER = "identifier"
_MOST_NAMED = 60  # Characters of a statement that loads something.
_MOST_ARGUMENTS = 50  # Words that are looked at after a call's name.


class Reading(NamedTuple):
    """`changes` are in place. What is `steady` is the same after each run that names it alike, as an import is."""

    effects: Effects
    changes: frozenset[str] = frozenset()
    deletes: frozenset[str] = frozenset()
    steady: Mapping[Subject, str] = {}


class _Word(NamedTuple):
    text: str
    kind: str
    node: Node


@dataclass
class _Deeds:
    """Of some statements, or of a function. `names` are all that it mentions."""

    names: set[str] = field(default_factory=set)
    acts: set[Act] = field(default_factory=set)
    changes: set[str] = field(default_factory=set)
    deletes: set[str] = field(default_factory=set)
    clears: bool = False
    seeds: bool = False
    draws: bool = False

    def add(self, other: "_Deeds") -> None:
        for name, value in vars(other).items():
            vars(self)[name] |= value


def read_cells(language: str, ids: Sequence[str], codes: Sequence[str]) -> list[Reading]:
    """In the order in which they stand, or in which they ran."""
    if language not in libraries()["kernels"]["words"]:
        return [_unread(code) for code in codes]
    try:
        facts = extract(_PATH, Document(tuple(Part(code, at) for at, code in enumerate(codes, 1)), language))
        reader = _Reader(language, facts)
        effects = effects_alone(_PATH, facts, len(codes))
        return [reader.read(at, ids[at - 1], code, effects[at - 1]) for at, code in enumerate(codes, 1)]
    except UnreadableError as error:
        raise UnreadableError(f"The code of the cells cannot be read: {error}.") from error


def loaded_by(cell_id: str, how: str) -> Subject:
    """All that a cell brings from files. It goes by the cell, so it stays the same subject when the path is edited."""
    return Subject(Kind.STATE, how, cell_id)


def _unread(code: str) -> Reading:
    return Reading(Effects(xxh3_64_hexdigest(code.strip().encode()), acts=frozenset({Act.IS_UNREAD})))


@cache
def _pattern(language: str, table: str) -> re.Pattern[str]:
    words = libraries()["kernels"]["words"][language].get(table, "").split()
    words += libraries()["files"].get(language, {}).get("writes", "").split() if table == "writes" else []
    return re.compile("|".join(map(translate, words)) or "(?!)")


def _nodes(root: Node) -> Iterator[Node]:
    """In the text's order, without comments."""
    pending = [root]
    while pending:
        if not (node := pending.pop()).type.endswith("comment"):
            yield node
            pending += node.children[::-1]


def _words(root: Node) -> list[_Word]:
    """A string is one word, and what is interpolated into it follows."""
    found = []
    for node in _nodes(root):
        is_whole = not node.child_count or node.type.endswith(("string", "_literal"))
        found.append(_Word((node.text or b"").decode(errors="replace") if is_whole else "", node.type, node))
    return found


class _Reader:
    def __init__(self, language: str, facts: FileFacts) -> None:
        self._language = language
        self._parser = FileParser(language)
        self._defined: defaultdict[tuple[int | None, int], list[str]] = defaultdict(list)
        for d in facts.definitions.values():
            if d.parent == MODULE and d.kind in ("function", "class"):
                self._defined[d.cell, d.start_line].append(d.short_name)
        self._functions: defaultdict[str, _Deeds] = defaultdict(_Deeds)
        self._variables: set[str] = set()
        self._loaded: set[Subject] = set()

    def _is(self, table: str, word: str) -> bool:
        return _pattern(self._language, table).match(word) is not None

    def read(self, cell: int, id: str, code: str, effects: CellEffects) -> Reading:
        root = self._parser.parse(f"{code}\n".encode())
        deeds = _Deeds(acts={Act.IS_UNREAD} if root.has_error else set())
        loads: dict[Subject, bool] = {}  # And whether it is a package.
        spelled = [code.strip()] if root.has_error else []
        functions = set()
        for statement in root.children:
            everything = _words(statement)
            spelled += (word.text or word.kind for word in everything)
            words = [word for word in everything if word.text]
            own = self._deeds(words)
            names = self._defined[cell, statement.start_point[0] + 1]
            if name := next((word.text for word in words[:8] if word.text in names), None):
                names.remove(name)
                functions.add(name)
                self._functions[name].add(own)  # Julia keeps the earlier methods.
                continue
            deeds.add(own)
            loads |= self._loads(words, id)
            self._keep_lambdas(statement, words)
        self._follow_calls(deeds)

        self._variables |= effects.binds - functions
        changes = effects.changes | (deeds.changes & self._variables)
        deletes = (self._variables if deeds.clears else deeds.deletes & self._variables) - effects.binds
        reads = {*map(variable, (effects.reads | (changes - effects.binds)) - deletes), *(self._loaded - loads.keys())}
        writes = {*map(variable, effects.binds | changes | deletes), *loads}
        reads |= {_SEED} if deeds.draws and not deeds.seeds else set()
        writes |= {_SEED} if deeds.draws or deeds.seeds else set()
        self._loaded |= loads.keys()
        digest = xxh3_64_hexdigest("\0".join(spelled).encode())
        return Reading(
            Effects(digest, frozenset(reads), frozenset(writes), frozenset(deeds.acts)),
            frozenset(changes - effects.binds),
            frozenset(deletes),
            {subject: subject.name for subject, is_package in loads.items() if is_package},
        )

    def _keep_lambdas(self, statement: Node, words: Sequence[_Word]) -> None:
        """The name that the statement starts with may hold them. Of one inside a call, only the acts count."""
        done = 0
        for word in words:
            function = word.node.parent
            if function and function.end_byte > done and self._is("lambdas", word.text):
                done = function.end_byte
                deeds = self._deeds([one for one in _words(function) if one.text])
                if function.parent != statement:
                    deeds = _Deeds(deeds.names & self._functions.keys(), deeds.acts)
                if deeds != _Deeds():
                    self._functions[words[0].text].add(deeds)

    def _follow_calls(self, deeds: _Deeds) -> None:
        """A function that is only mentioned may be called too, as by `lapply`."""
        done: set[str] = set()
        while waiting := (deeds.names & self._functions.keys()) - done:
            done |= waiting
            for name in waiting:
                deeds.add(self._functions[name])

    def _loads(self, words: Sequence[_Word], id: str) -> Iterator[tuple[Subject, bool]]:
        """Each later cell may use what a package or a file brings."""
        for word in words:
            if self._is("loads", word.text) and "call" in _call_around(word).type:
                yield loaded_by(id, f"{word.text}()"), False
            elif self._is("packages", word.text):
                call = _call_around(word)
                text = " ".join((call.text or b"").decode(errors="replace").split())
                if word.kind != _IDENTIFIER or "call" in call.type:
                    yield Subject(Kind.STATE, text[:_MOST_NAMED].replace("`", ""), text[_MOST_NAMED:]), True

    def _deeds(self, words: Sequence[_Word]) -> _Deeds:
        deeds = _Deeds({word.text for word in words if word.kind == _IDENTIFIER})
        for at, word in enumerate(words):
            following = words[at + 1].text if at + 1 < len(words) else ""
            if word.kind == "command_literal":
                deeds.acts.add(Act.SHELLS_OUT)
            if _URL.match(word.text):
                deeds.acts.add(Act.SENDS)
            if self._is("assigning", word.text):
                deeds.changes.update(_target(word.node))
            is_data = following != "(" and (word.text in self._variables or following in ("=", "<-"))
            if word.kind != _IDENTIFIER or is_data:
                continue
            owner = words[at - 2].text if at > 1 and words[at - 1].text in ("::", ".") else ""
            spellings = (word.text, f"{owner}{words[at - 1].text}{word.text}") if owner else (word.text,)
            deeds.acts.update(act for act in Act for one in spellings if self._is(act.name.lower(), one))
            deeds.seeds |= self._is("seeds", word.text)
            deeds.draws |= self._is("draws", word.text)
            self._by_arguments(deeds, word, words[at + 1 : at + _MOST_ARGUMENTS], words[0].text)
        return deeds

    def _by_arguments(self, deeds: _Deeds, word: _Word, later: Sequence[_Word], first: str) -> None:
        if not any(self._is(table, word.text) for table in ("with_a_file", "deletes", "changes")):
            return
        call = _call_around(word)
        given = [one.text.strip("\"'") for one in later if one.node.end_byte <= call.end_byte]
        names = [one.text for one in later if one.kind == _IDENTIFIER and one.node.end_byte <= call.end_byte]
        if self._is("with_a_file", word.text) and any(one.text == "file" for one in _words(call)):
            deeds.acts.add(Act.WRITES)
        if self._is("deletes", word.text):
            deeds.deletes.update(given)
            deeds.clears |= given == ["(", "list", "=", "ls", "(", ")", ")"]
        if self._is("changes", word.text) and not self._is("seeds", word.text):
            # One that is not given a variable first gets it from a pipe or a block, or after a function.
            is_plain = names and names[0] in self._variables and not self._is("changes_later", word.text)
            deeds.changes.update(names[:1] if is_plain else [*names, first] if names else [first])


def _call_around(word: _Word) -> Node:
    """Past the package's name, and the @ of a macro."""
    node = word.node.parent or word.node
    while node.parent and node.type in ("namespace_operator", "field_expression", "macro_identifier"):
        node = node.parent
    return node


def _target(operator: Node) -> list[str]:
    """The name that `x$a %<>% f` starts with, or the table in whose brackets `:=` stands."""
    node = operator.parent
    while node and operator.text == b":=" and node.type != "subset":
        node = node.parent
    names = (one for one in _nodes(node) if one.type == _IDENTIFIER) if node else iter(())
    return [(one.text or b"").decode(errors="replace") for one in islice(names, 1)]
