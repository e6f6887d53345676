"""The symbols that a question names."""

import re
from typing import NamedTuple

from jupyter_wes.context.retrieval.wording import EVERYDAY, both_ends, terms
from jupyter_wes.graph.model import Symbol
from jupyter_wes.graph.queries import Graph
from jupyter_wes.graph.scanner import may_be_read
from jupyter_wes.syntax.extract import is_indexed

_MAX_NAMES = 200  # A pasted log has thousands of words, and the question's own come first or last.
_MAX_MEANINGS = 3
_MAX_SEEDS = 8
_TERSE_WORDS = 2  # In a longer question, some plain word is bound to be the name of some method.
# Chinese and Japanese put no spaces around a name, so their characters end one unless it is in backticks.
_LETTER = r"[^\W\u3040-\u30ff\u3400-\u9fff]"
_QUOTED = re.compile(r"`([^`\n]{1,300})`")
_NAME = re.compile(rf"(?:[\w./\\-]{{1,200}}::)?{_LETTER}+(?:\.{_LETTER}+)*\(?")
_ANY_SCRIPT_NAME = re.compile(r"(?:[^`\n]*\.\w+::)?\w+(?:\.\w+)*")
_PLACED = re.compile(r"\b(\w+) (?:in|of|from) `?[\w./-]+\.[A-Za-z]")
_PATH = re.compile(r"(?<![@A-Za-z0-9_./\\-])[A-Za-z0-9_./\\-]{3,300}(?::\d{1,7}(?:-\d{1,7})?)?")


class Named(NamedTuple):
    """`passed_over` are further meanings of a name. `at` is where the first name stands in the question."""

    symbols: list[Symbol]
    passed_over: list[Symbol]
    is_plain: bool
    at: int


def named_symbols(graph: Graph, question: str, notebook: str | None, plain_words: bool = True) -> Named:
    """A plain word counts only where nothing is written as code, and only if it has few meanings.

    In a notebook, a variable is that notebook's.
    """
    question = both_ends(question)
    quoted = [name for span in _QUOTED.findall(question) for name in _ANY_SCRIPT_NAME.findall(span)]
    words = list(dict.fromkeys(_NAME.findall(question)))
    if len(words) > _MAX_NAMES:
        words = words[: _MAX_NAMES // 2] + words[-_MAX_NAMES // 2 :]
    as_code = {*quoted[:_MAX_NAMES], *(word.removesuffix("(") for word in words if _looks_like_code(word))}
    found = {name: m for name in sorted(as_code) if (m := meanings(graph, name, question, notebook))}
    is_plain = not found
    if plain_words:
        # "Change parse in cli.py" names `parse`, whatever else is written as code.
        placed = _PLACED.findall(question)
        is_terse = len(terms(question)) <= _TERSE_WORDS
        plain = [
            w for w in words if w in placed or (is_plain and w.lower() not in EVERYDAY and not _looks_like_code(w))
        ]
        for word in plain:
            m = meanings(graph, word, question, notebook)
            if word not in placed:
                m = [s for s in m if not s.is_test and ("." not in s.name or (s.kind == "method" and is_terse))]
            elif word.lower() in EVERYDAY or not is_plain:
                m = [s for s in m if s.path.rpartition("/")[2] in question]
            if 0 < len({s.full_name for s in m}) <= _MAX_MEANINGS:
                found[word] = m
                is_plain = is_plain and word not in placed
    places = {name: _place(question, name) for name in found}
    names = sorted(found, key=places.__getitem__)
    chosen = list(dict.fromkeys(symbol for name in names for symbol in first_meanings(found[name])))[:_MAX_SEEDS]
    passed_over = dict.fromkeys(symbol for name in names for symbol in found[name] if symbol not in chosen)
    return Named(chosen, list(passed_over), is_plain, min(places.values(), default=len(question)))


def _place(question: str, name: str) -> int:
    found = re.search(rf"(?<![A-Za-z0-9_.]){re.escape(name)}(?![A-Za-z0-9_]|\.\w)", question)
    return found.start() if found else question.find(name)


def file_names(question: str) -> list[str]:
    """The words that look like a source file's name."""
    words = dict.fromkeys(word.rstrip(".") for word in _PATH.findall(both_ends(question)))
    return [word for word in words if may_be_read(word.partition(":")[0])][:_MAX_SEEDS]


def first_meanings(found: list[Symbol]) -> list[Symbol]:
    """A name that one file defines several times has one meaning. A variable's last definition matters most."""
    full_names = list(dict.fromkeys(symbol.full_name for symbol in found))[:_MAX_MEANINGS]
    kept = [symbol for symbol in found if symbol.full_name in full_names]
    return kept[::-1] if all(symbol.kind == "variable" for symbol in kept) else kept


def _looks_like_code(word: str) -> bool:
    return any(mark in word for mark in "._(:") or any(letter.isupper() for letter in word[1:])


def meanings(graph: Graph, name: str, question: str, notebook: str | None) -> list[Symbol]:
    found = graph.matching(name)
    if not found and "." in name and not is_indexed(name):
        found = _through_an_object(graph, *name.rsplit(".", 1))
    in_named_file = [s for s in found if s.path in question] or [
        s for s in found if s.path.rpartition("/")[2] in question
    ]
    found = [s for s in in_named_file if s.name == name] or in_named_file or found
    found = [symbol for symbol in found if symbol.kind != "variable" or notebook in (None, symbol.path)]
    return [symbol for symbol in found if not symbol.is_test] or found


def _through_an_object(graph: Graph, owner: str, attribute: str) -> list[Symbol]:
    """`Card.refund` where a base class defines it, or `cart.total` for a method of `Cart`."""
    methods = [symbol for symbol in graph.matching(attribute) if symbol.kind == "method"]
    classes = [symbol for symbol in graph.matching(owner) if symbol.kind in ("class", "interface")]
    if classes:
        inherited = {member for cls in classes for base in graph.ancestors(cls) for member in graph.members(base)}
        return [method for method in methods if method in inherited] or classes
    variable = owner.rpartition(".")[2].replace("_", "").lower()
    return [m for m in methods if variable == "self" or _abbreviates(variable, m.name.split(".")[-2].lower())]


def _abbreviates(short: str, full: str) -> bool:
    letters = iter(full)
    return len(short) > 2 and (short in full or (short[0] == full[0] and all(c in letters for c in short)))
