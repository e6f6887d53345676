"""The symbols that a question names."""

import re

from jupyter_wes.graph.model import Symbol
from jupyter_wes.graph.queries import Graph
from jupyter_wes.syntax.extract import is_indexed

_MAX_NAMES = 200  # A pasted log has thousands of words, and the question's own come first or last.
_MAX_MEANINGS = 3
_MAX_SEEDS = 8
_MAX_TEXT_MATCHES = 3
# Chinese and Japanese put no spaces around a name, so their characters end one unless it is in backticks.
_LETTER = r"[^\W\u3040-\u30ff\u3400-\u9fff]"
_QUOTED = re.compile(r"`([^`\n]{1,300})`")
_NAME = re.compile(rf"(?:[\w./\\-]{{1,200}}::)?{_LETTER}+(?:\.{_LETTER}+)*\(?")
_ANY_SCRIPT_NAME = re.compile(r"(?:[^`\n]*\.\w+::)?\w+(?:\.\w+)*")
_POINTS_AT_CELL = re.compile(r"(?i)\b(?:this|these|here|above|cell|error|output|traceback)\b|这|此|上面|报错")
# Words of a question about code, which are also common names of functions.
_EVERYDAY = frozenset(
    """a add all an and any are argument arguments at be break breaks by call called caller callers calls can cell
    change check class code data do does error explain fail file find fix for from function get give has have help
    here how i if in is it its list make me method module my name new no not now of on one or output parameter
    parameters project read remove rename return run say see set should show so test tests that the them then there
    these this to type up update use used value was we what when where which who why will with work write
    you""".split()  # noqa: SIM905
)


def points_at_cell(question: str) -> bool:
    return _POINTS_AT_CELL.search(question) is not None


def named_symbols(graph: Graph, question: str, notebook: str | None) -> tuple[list[Symbol], list[Symbol]]:
    """The symbols to start from, and those passed over because a name has too many meanings.

    A plain word counts only where nothing is written as code, and only if it has few meanings.
    In a notebook, a variable is that notebook's.
    """
    quoted = [name for span in _QUOTED.findall(question) for name in _ANY_SCRIPT_NAME.findall(span)]
    words = list(dict.fromkeys(_NAME.findall(question)))
    if len(words) > _MAX_NAMES:
        words = words[: _MAX_NAMES // 2] + words[-_MAX_NAMES // 2 :]
    as_code = [*quoted[:_MAX_NAMES], *(word.removesuffix("(") for word in words if _looks_like_code(word))]
    meanings = [_meanings(graph, name, question, notebook) for name in dict.fromkeys(as_code)]
    if not any(meanings):
        plain = (word for word in words if word.lower() not in _EVERYDAY and not _looks_like_code(word))
        meanings = [
            m
            for m in (_meanings(graph, word, question, notebook) for word in plain)
            if len({s.full_name for s in m}) <= _MAX_MEANINGS
        ]
    chosen = list(dict.fromkeys(symbol for found in meanings for symbol in _first_meanings(found)))[:_MAX_SEEDS]
    passed_over = dict.fromkeys(symbol for found in meanings for symbol in found if symbol not in chosen)
    return chosen, list(passed_over)


def matching_text(graph: Graph, question: str) -> list[Symbol]:
    """For a question that names nothing: the code that has its words."""
    words = [word for word in re.findall(r"\w+", question)[:_MAX_NAMES] if word.lower() not in _EVERYDAY]
    return graph.search(words, _MAX_TEXT_MATCHES)


def _first_meanings(found: list[Symbol]) -> list[Symbol]:
    """A name that one file defines several times has one meaning. A variable's last definition matters most."""
    meanings = list(dict.fromkeys(symbol.full_name for symbol in found))[:_MAX_MEANINGS]
    kept = [symbol for symbol in found if symbol.full_name in meanings]
    return kept[::-1] if all(symbol.kind == "variable" for symbol in kept) else kept


def _looks_like_code(word: str) -> bool:
    return any(mark in word for mark in "._(:") or any(letter.isupper() for letter in word[1:])


def _meanings(graph: Graph, name: str, question: str, notebook: str | None) -> list[Symbol]:
    found = graph.matching(name)
    if not found and "." in name and not is_indexed(name):
        found = _through_an_object(graph, *name.rsplit(".", 1))
    in_named_file = [s for s in found if s.path in question] or [
        s for s in found if s.path.rpartition("/")[2] in question
    ]
    found = in_named_file or found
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
