"""The symbols that a question names."""

import re
from typing import NamedTuple

from jupyter_wes.context.retrieval.candidates import is_aside
from jupyter_wes.context.retrieval.wording import EVERYDAY, both_ends
from jupyter_wes.graph.model import Symbol
from jupyter_wes.graph.queries import Graph
from jupyter_wes.graph.scanner import may_be_read
from jupyter_wes.syntax.extract import is_indexed

_MAX_NAMES = 200  # A pasted log has thousands of words, and the question's own come first or last.
_MAX_MEANINGS = 3
_MAX_SEEDS = 8
# Chinese and Japanese put no spaces around a name, so their characters end one unless it is in backticks.
_LETTER = r"[^\W\u3040-\u30ff\u3400-\u9fff]"
_QUOTED = re.compile(r"`{1,2}([^`\n]{1,300})`{1,2}")
_NAME = re.compile(rf"(?:[\w./\\-]{{1,200}}::)?{_LETTER}+(?:[.-]{_LETTER}+)*\(?")
_ANY_SCRIPT_NAME = re.compile(r"(?:[^`\n]*\.\w+::)?\w+(?:\.\w+)*")
_SAID_TO_BE_CODE = re.compile(r"\b(\w+) (?:in|of|from) `?[\w./-]+\.[A-Za-z]|\b[Tt]he (\w+) (?:function|method|class)\b")
# A parameter, or the name that something is to get.
_NO_SYMBOL = re.compile(
    r"(?i)(?<![\w.])(\w+)`* (?:keyword )?(?:param(?:eter)?|arg(?:ument)?|kwarg)\b|\b(?:parameter|argument) `+(\w+)`"
    r"|\brename\b.{1,200}?\w.{0,80}? to `*(\w+)"
)
_PATH = re.compile(r"(?<![@A-Za-z0-9_./\\-])[A-Za-z0-9_./\\-]{3,300}(?::\d{1,7}(?:-\d{1,7})?)?")


class Name(NamedTuple):
    """A word of a question, where it stands, and what it can mean. A plain word may be just a word."""

    word: str
    at: int
    meanings: list[Symbol]
    is_plain: bool = False
    is_misspelled: bool = False


def names_in_question(graph: Graph, question: str, notebook: str | None) -> list[Name]:
    """In their order. In a notebook, a variable is that notebook's."""
    question = both_ends(question)
    quoted = [name for span in _QUOTED.findall(question) for name in _ANY_SCRIPT_NAME.findall(span)][:_MAX_NAMES]
    words = [word for word in dict.fromkeys(_NAME.findall(question)) if "-" not in word.rpartition("::")[2]]
    if len(words) > _MAX_NAMES:
        words = words[: _MAX_NAMES // 2] + words[-_MAX_NAMES // 2 :]
    as_code = {*quoted, *(word.removesuffix("(") for word in words if _looks_like_code(word))}
    said = {placed or called for placed, called in _SAID_TO_BE_CODE.findall(question)} - EVERYDAY
    plain = {word for word in words if word.lower() not in EVERYDAY and not _looks_like_code(word)}
    others = {word for groups in _NO_SYMBOL.findall(question) for word in groups}
    found = []
    guesses = _MAX_SEEDS
    for word in sorted((as_code | plain) - others):
        if symbols := meanings(graph, word, question, notebook):
            found.append(Name(word, _place(question, word), symbols, word not in as_code and word not in said))
        elif word in as_code and guesses and (symbols := _nearly_named(graph, word)):
            found.append(Name(word, _place(question, word), symbols, is_misspelled=True))
        guesses = max(guesses - (word in as_code and not symbols), 0)  # Each reads all the names.
    return sorted(found, key=lambda name: name.at)


def _nearly_named(graph: Graph, word: str) -> list[Symbol]:
    """A single word in another case, such as `path` for `Path`, is more likely a variable."""
    owner, _, name = word.rpartition(".")
    alike = [s for s in graph.pairs.once(graph.search.spelled_like(name)) if s.short_name != name and not is_aside(s)]
    if owner:
        return [s for s in alike if s.name.lower().startswith(f"{owner.lower()}.")]
    return [s for s in alike if _looks_like_code(name) or s.short_name.removeprefix("_") == name]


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
    """An abbreviation such as URL or URLs is prose."""
    has_inner_capital = any(letter.isupper() for letter in word[1:]) and not word.removesuffix("s").isupper()
    return has_inner_capital or any(mark in word for mark in "._(:")


def meanings(graph: Graph, name: str, question: str, notebook: str | None) -> list[Symbol]:
    found = graph.matching(name)
    if not found and "." in name and not is_indexed(name):
        found = _through_an_object(graph, *name.rsplit(".", 1))
    in_named_file = [s for s in found if s.path in question] or [
        s for s in found if s.path.rpartition("/")[2] in question
    ]
    found = [s for s in in_named_file if s.name == name] or in_named_file or found
    found = [symbol for symbol in found if symbol.kind != "variable" or notebook in (None, symbol.path)]
    return [symbol for symbol in found if not is_aside(symbol)] or found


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
