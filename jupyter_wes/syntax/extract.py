"""Which files are indexed, and by which extractor. A new language starts with a row here."""

import marshal
import re
from dataclasses import replace
from functools import lru_cache
from importlib import import_module
from posixpath import basename, splitext
from typing import TYPE_CHECKING, NamedTuple

from jupyter_wes.syntax.document import Document, Format, UnreadableError, is_notebook
from jupyter_wes.syntax.facts import MODULE, Expr, FileFacts
from jupyter_wes.syntax.shown import shown_document
from jupyter_wes.syntax.text_notebooks import as_code, languages_in

if TYPE_CHECKING:
    from jupyter_wes.syntax.extractor import Extractor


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
_KNITTED = (".qmd", ".rmd")
_ENDINGS = (*_BY_ENDING, ".ipynb", *_KNITTED)
PYTHON_CONFIGS = ("pyproject.toml", "pytest.toml", "pytest.ini", "setup.cfg", "tox.ini")
_CONFIG = re.compile(r"package\.json|[tj]sconfig[\w.-]*\.json")
_MINIFIED_BYTES = 10_000
_MINIFIED_LINE = 400


def extract(path: str, document: Document) -> FileFacts:
    """A pure function of its arguments. Broken code gives partial facts. They are stored, so they hold no secret."""
    return extract_and_show(path, document)[0]


def extract_and_show(path: str, document: Document) -> tuple[FileFacts, Document]:
    """Also gives the document with its secrets masked, so that the index need not mask it twice."""
    if is_config(path):
        from jupyter_wes.syntax.script.config import config_facts

        return config_facts(document.parts[0].text), shown_document(path, document)
    if basename(path) in PYTHON_CONFIGS:
        from jupyter_wes.syntax.python import project_config

        shown = shown_document(path, document)
        return project_config.config_facts(basename(path), shown.parts[0].text), shown
    grammar = grammar_of(path, document)
    if grammar is None:
        raise UnreadableError(f"{document.language} notebooks are not indexed" if is_notebook(path) else "no code")
    if _GRAMMARS[grammar].family == "script" and not is_notebook(path):
        if _is_minified(document.parts[0].text):
            raise UnreadableError("minified")
        if grammar == "javascript" and "/vendor/" in f"/{path}":  # What node_modules is, for a site without npm.
            raise UnreadableError("a library's copy, in a vendor folder")
    shown = shown_document(path, document)
    if not is_notebook(path):
        return _extracted(path, grammar, shown), shown
    parts = tuple(replace(part, id=None, output="", has_failed=False) for part in shown.parts)
    return _extracted_lately(path, grammar, replace(shown, parts=parts)), shown


def _extracted(path: str, grammar: str, shown: Document) -> FileFacts:
    family = _GRAMMARS[grammar].family
    code = as_code(path, shown)
    try:
        facts = _extractor(grammar, code).run(code, family)
        for other in languages_in(path, shown)[1:] if code.format else ():
            _add_language(facts, as_code(path, shown, other))
    except (RecursionError, ValueError) as error:  # marshal raises the second.
        raise UnreadableError("nested too deeply") from error
    # A script with cells is also a module, and nbdev's is nothing else.
    is_module = code.format in (None, Format.NBDEV) or (code.format == Format.SCRIPT and family != "python")
    if is_notebook(path) or not is_module:
        facts.definitions[MODULE].flags += ("notebook",)
    if family == "python":
        from jupyter_wes.syntax.python.import_path import path_settings

        facts.settings |= path_settings(path, code)
    return facts


# The index, the slice and the check after an edit each ask for the open notebook's facts.
_extracted_lately = lru_cache(maxsize=3)(_extracted)


def _extractor(grammar: str, code: Document) -> "Extractor":
    module, _, name = _GRAMMARS[grammar].extractor.partition(":")
    extractor: Extractor = getattr(import_module(f"{__package__}.{module}"), name).suited_to(code)(grammar)
    return extractor


def _add_language(facts: FileFacts, code: Document) -> None:
    """The two share a file but no names, so the second finds a free name only in the files that it loads itself."""
    extractor = _extractor(code.language, code)
    stars = extractor.stars

    def unbound(name: str) -> Expr:
        return ("either", tuple(("attr", star, name) for star in stars)) if len(stars) != 1 else ("attr", *stars, name)

    vars(extractor).update(key_prefix=code.language, unbound=unbound)
    added = extractor.run(code, code.language)
    for key, definition in added.definitions.items():
        if key != MODULE:
            definition.flags += (code.language,)
            facts.definitions[key] = definition
    facts.uses |= {key: uses for key, uses in added.uses.items() if key != MODULE}
    facts.packed_uses = marshal.dumps(facts.uses, 4)
    facts.steps |= added.steps
    facts.packed_steps = marshal.dumps(facts.steps, 2)
    facts.unparsed += added.unparsed


def has_facts(path: str, document: Document) -> bool:
    """Unlike `is_indexed`, it goes by the text too: Markdown may be a notebook, and Quarto mere prose."""
    if is_indexed(path) and not path.lower().endswith(_KNITTED):
        return True
    return basename(path) in PYTHON_CONFIGS or as_code(path, document).format is not None


def is_indexed(path: str) -> bool:
    return path.lower().endswith(_ENDINGS) or is_config(path)


def is_config(path: str) -> bool:
    """A file that says what an import means."""
    return path.endswith(".json") and _CONFIG.fullmatch(basename(path)) is not None


def grammar_of(path: str, document: Document) -> str | None:
    has_cells = is_notebook(path) or any(part.cell for part in document.parts[:1])  # So has IPython's history.
    grammar = document.language if has_cells else _by_ending(path)
    if grammar is None and (code := as_code(path, document)).format:
        return code.language
    return grammar if grammar in _GRAMMARS else None


def family_of(path: str) -> str | None:
    """By a file's name alone, so a notebook has none."""
    grammar = _by_ending(path)
    return _GRAMMARS[grammar].family if grammar else None


def _by_ending(path: str) -> str | None:
    return _BY_ENDING.get(splitext(path)[1].lower())


def _is_minified(text: str) -> bool:
    return len(text) > _MINIFIED_BYTES and len(text) > _MINIFIED_LINE * (text.count("\n") + 1)
