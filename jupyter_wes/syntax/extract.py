"""Which files are indexed, and by which extractor. A new language starts with a row here."""

import re
from dataclasses import replace
from functools import lru_cache
from importlib import import_module
from posixpath import basename, splitext
from typing import NamedTuple

from jupyter_wes.syntax.document import Document, UnreadableError, is_notebook
from jupyter_wes.syntax.facts import FileFacts
from jupyter_wes.syntax.shown import shown_document


class _Grammar(NamedTuple):
    family: str  # Files of one family can call one another. `graph/resolve/languages/` has a module of this name.
    extractor: str  # Imported only when a file needs it.
    endings: tuple[str, ...]


_SCRIPT = "script.declarations:ScriptExtractor"
_QUERIED = "queried:QueryExtractor"
# By tree-sitter's name for the grammar, which is also the language that a notebook declares.
_GRAMMARS = {
    "python": _Grammar("python", "python.statements:PythonExtractor", (".py",)),
    "typescript": _Grammar("script", _SCRIPT, (".ts", ".mts", ".cts")),
    "tsx": _Grammar("script", _SCRIPT, (".tsx",)),
    "javascript": _Grammar("script", _SCRIPT, (".js", ".jsx", ".mjs", ".cjs")),
    "java": _Grammar("java", "java.declarations:JavaExtractor", (".java",)),
    "r": _Grammar("r", _QUERIED, (".r",)),
    "julia": _Grammar("julia", _QUERIED, (".jl",)),
}
FAMILIES = tuple(dict.fromkeys(row.family for row in _GRAMMARS.values()))
_BY_ENDING = {ending: grammar for grammar, row in _GRAMMARS.items() for ending in row.endings}
_ENDINGS = (*_BY_ENDING, ".ipynb")
_CONFIG = re.compile(r"package\.json|[tj]sconfig[\w.-]*\.json")
_MINIFIED_BYTES = 10_000
_MINIFIED_LINE = 400


def extract(path: str, document: Document) -> FileFacts:
    """A pure function of its arguments. Broken code gives partial facts. They are stored, so they hold no secret."""
    if is_config(path):
        from jupyter_wes.syntax.script.config import config_facts

        return config_facts(document.parts[0].text)
    grammar = _by_ending(path) or document.language
    if grammar not in _GRAMMARS:
        raise UnreadableError(f"{document.language} notebooks are not indexed")
    if _GRAMMARS[grammar].family == "script" and not is_notebook(path):
        if _is_minified(document.parts[0].text):
            raise UnreadableError("minified")
        if grammar == "javascript" and "/vendor/" in f"/{path}":  # What node_modules is, for a site without npm.
            raise UnreadableError("a library's copy, in a vendor folder")
    shown = shown_document(path, document)
    if not is_notebook(path):
        return _extracted(grammar, shown)
    parts = tuple(replace(part, id=None, output="", has_failed=False) for part in shown.parts)
    return _extracted_lately(grammar, replace(shown, parts=parts))


def _extracted(grammar: str, shown: Document) -> FileFacts:
    family, extractor, _ = _GRAMMARS[grammar]
    module, _, name = extractor.partition(":")
    try:
        reader = getattr(import_module(f"{__package__}.{module}"), name).suited_to(shown)
        facts: FileFacts = reader(grammar).run(shown, family)
    except (RecursionError, ValueError) as error:  # marshal raises the second.
        raise UnreadableError("nested too deeply") from error
    return facts


# The index, the slice and the check after an edit each ask for the open notebook's facts.
_extracted_lately = lru_cache(maxsize=3)(_extracted)


def is_indexed(path: str) -> bool:
    return path.lower().endswith(_ENDINGS) or is_config(path)


def is_config(path: str) -> bool:
    """A file that says what an import means."""
    return path.endswith(".json") and _CONFIG.fullmatch(basename(path)) is not None


def grammar_of(path: str, document: Document) -> str | None:
    grammar = document.language if is_notebook(path) else _by_ending(path)
    return grammar if grammar in _GRAMMARS else None


def family_of(path: str) -> str | None:
    """By a file's name alone, so a notebook has none."""
    grammar = _by_ending(path)
    return _GRAMMARS[grammar].family if grammar else None


def _by_ending(path: str) -> str | None:
    return _BY_ENDING.get(splitext(path)[1].lower())


def _is_minified(text: str) -> bool:
    return len(text) > _MINIFIED_BYTES and len(text) > _MINIFIED_LINE * (text.count("\n") + 1)
