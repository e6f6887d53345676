"""The faults that one version of a file has and an earlier one had not: syntax errors, and undefined names.

Python is read as CPython reads it, in a file or in a cell, and pyflakes follows its scopes. Nothing is run.
"""

import ast
import json
import re
import tomllib
import warnings
from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from posixpath import splitext
from typing import NamedTuple

from jupyter_wes.editing.checking.findings import Finding, FindingKind, Problem, quoted
from jupyter_wes.syntax.cell_magics import cell_as_python
from jupyter_wes.syntax.document import Document, Format, Part
from jupyter_wes.syntax.extract import grammar_of
from jupyter_wes.syntax.libraries import libraries
from jupyter_wes.syntax.parser import FileParser
from jupyter_wes.syntax.shown import shown_lines
from jupyter_wes.syntax.text_notebooks import as_code, languages_in

_FILE_NAME = "wes-check"
_PROMPT = re.compile(r"^(?:>>>|\.\.\.|In \[\d+\]:| *\.\.\.:)(?: |$)", re.MULTILINE)
_FUTURE = re.compile(r"^from __future__ ", re.MULTILINE)
_MOST_ERRORS = 3  # One mistake often shows as many.
_ALLOWS_COMMENTS = re.compile(r"(?:^|/)(?:[tj]sconfig[\w.-]*|\.?devcontainer|\.eslintrc|\.vscode/[^/]+)\.json$")
_DEFINES_UNSEEN = re.compile(r"^\s*%(?:run|store|pylab|load)\b|\bglobals\(\)|\bexec\(", re.MULTILINE)
_MAGIC_LINE = re.compile(r"^\s*%(?:%(?!wes\b)|store\b|R\b).*", re.MULTILINE)


class _Error(NamedTuple):
    line: int
    message: str


_Reader = Callable[[Part], list[_Error]]


def has_syntax(path: str, document: Document) -> bool:
    return _reader(path, document) is not None


def new_syntax_errors(path: str, old: Document | None, new: Document) -> list[Finding]:
    if as_code(path, new).format in (Format.MARKDOWN, Format.DATABRICKS):
        return [error for language in languages_in(path, new) for error in _in_chunks(path, old, new, language)]
    read = _reader(path, new)
    if read is None:
        return []
    before, after = _code(old), _code(new)
    texts_before = {part.text for part in before}
    texts_after = {part.text for part in after}
    gone = [part for part in before if part.text not in texts_after]
    found = []
    for part in after:
        if part.text in texts_before or not (errors := read(part)):
            continue
        # A parser stops at its first error, so in text that was broken already only a new line can be blamed.
        broken = [one for one in gone if read(one) and (None in (one.id, part.id) or one.id == part.id)]
        known = {line.strip() for one in broken for line in one.lines}
        if read is _python and broken and _line(part, errors[0].line) in known:
            errors = _by_grammar("python", part) if part.cell is None else []
        for line, message in [error for error in errors if _line(part, error.line) not in known][:_MOST_ERRORS]:
            code = quoted([shown_lines(path, part)[min(line, len(part.lines)) - 1]]) if grammar_of(path, new) else ""
            found.append(
                Finding(FindingKind.SYNTAX, path, part.cell, line, f"Syntax error: {message}.\n{code}".rstrip())
            )
    return found


def _in_chunks(path: str, old: Document | None, new: Document, language: str) -> Iterator[Finding]:
    """Each is parsed alone, as a kernel gets it."""
    read = _python if language == "python" else partial(_by_grammar, language)
    before = [cell for _, cell in _chunks(as_code(path, old, language).parts[0])] if old else []
    after = _chunks(as_code(path, new, language).parts[0])
    texts = {cell.text for cell in before}
    gone = (cell for cell in before if all(cell.text != other.text for _, other in after))
    known = {line.strip() for cell in gone if read(cell) for line in cell.lines}
    for above, cell in after:
        errors = [] if cell.text in texts else [one for one in read(cell) if _line(cell, one.line) not in known]
        for line, message in errors[:_MOST_ERRORS]:
            number = above + min(line, len(cell.lines))
            code = quoted([shown_lines(path, new.parts[0])[number - 1]])
            yield Finding(FindingKind.SYNTAX, path, None, number, f"Syntax error: {message}.\n{code}".rstrip())


def _chunks(part: Part) -> list[tuple[int, Part]]:
    """Each as a cell, with the number of lines above it."""
    lines = part.text.split("\n")
    return [(start - 1, Part("\n".join(lines[start - 1 : end]), number)) for number, start, end in part.chunks]


def newly_undefined(path: str, old: Document | None, new: Document) -> Iterator[Problem]:
    """In a module, or in a notebook that is saved as text. `from_the_top.py` plays any other."""
    written = new.parts[0]
    old, new = old and as_code(path, old), as_code(path, new)
    in_cells = new.format in (Format.MARKDOWN, Format.DATABRICKS)
    found = _undefined(path, new)
    if not found or (old and not in_cells and isinstance(python_tree(old.parts[0]), SyntaxError)):
        return
    known = {name for name, _ in _undefined(path, old)} if old else set()
    code = new.parts[0].text
    known.update(re.findall(r"\w+", " ".join(_MAGIC_LINE.findall(code))))  # `%%capture out`
    old_words = set(re.findall(r"\w+", old.parts[0].text if old else ""))
    for name, line in found:
        if name in known:
            continue
        # A kernel may hold what no cell defines.
        is_sure = not _DEFINES_UNSEEN.search(code) and (name in old_words or not in_cells)
        sentence = f"No cell above defines {name}." if in_cells else f"{name} is not defined."
        yield Problem(path, None, line, name, sentence, quoted([shown_lines(path, written)[line - 1]]), is_sure)


def python_tree(part: Part) -> ast.Module | SyntaxError:
    return _parsed(part.text, part.has_magics)


def _code(document: Document | None) -> list[Part]:
    return [part for part in document.parts if part.kind == "code" and part.text.strip()] if document else []


def _line(part: Part, line: int) -> str:
    return part.lines[min(line, len(part.lines)) - 1].strip()


# Syntax errors, by language


def _reader(path: str, document: Document) -> _Reader | None:
    if grammar := grammar_of(path, document):
        return _python if grammar == "python" else partial(_by_grammar, grammar)
    readers = {".pyi": _python, ".json": _json, ".toml": _toml, ".yaml": _yaml, ".yml": _yaml}
    return None if _ALLOWS_COMMENTS.search(path) else readers.get(splitext(path)[1].lower())


def _python(part: Part) -> list[_Error]:
    error = python_tree(part)
    return [_Error(error.lineno or 1, error.msg.rstrip("."))] if isinstance(error, SyntaxError) else []


def _by_grammar(grammar: str, part: Part) -> list[_Error]:
    if part.cell is not None and part.text.lstrip().startswith("%"):
        return []
    errors = []
    pending = [FileParser(grammar).parse(f"{part.text}\n".encode())]
    while pending:
        node = pending.pop()
        inner = [child for child in node.children if child.has_error]
        if node.is_missing:
            errors.append(_Error(node.start_point[0] + 1, f"{node.type} is missing"))
        elif node.has_error and not inner:
            errors.append(_Error(node.start_point[0] + 1, "the code from here on cannot be parsed"))
        pending += reversed(inner)
    return list(dict.fromkeys(errors))


def _json(part: Part) -> list[_Error]:
    try:
        json.loads(part.text)
    except json.JSONDecodeError as error:
        return [_Error(error.lineno, error.msg)]
    return []


def _toml(part: Part) -> list[_Error]:
    try:
        tomllib.loads(part.text)
    except tomllib.TOMLDecodeError as error:
        line = re.search(r"\(at line (\d+)", str(error))
        return [_Error(int(line[1]) if line else len(part.lines), str(error).partition(" (at ")[0])]
    return []


def _yaml(part: Part) -> list[_Error]:
    import yaml

    try:
        list(yaml.compose_all(part.text, yaml.SafeLoader))  # Composing accepts tags of any name.
    except yaml.MarkedYAMLError as error:
        is_template = "{%" in part.text or re.search(r"(?<!\$)\{\{", part.text)
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        return [] if is_template else [_Error(line, error.problem or "not valid YAML")]
    except yaml.YAMLError:
        return [_Error(1, "a character that YAML does not allow")]
    return []


# Python


@lru_cache(maxsize=32)
def _parsed(text: str, is_cell: bool) -> ast.Module | SyntaxError:
    # A warning about the code would be printed in whichever cell is running.
    warnings.filterwarnings("ignore", module=_FILE_NAME)
    flags = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT if is_cell else 0
    source = _plain(text) if is_cell else text
    try:
        # Only this refuses a stray `return`. IPython compiles each statement alone, so a future may come anywhere.
        compile(
            _FUTURE.sub("from future ", source) if is_cell else source, _FILE_NAME, "exec", flags, dont_inherit=True
        )
        return ast.parse(source, _FILE_NAME)
    except SyntaxError as error:
        return error.with_traceback(None)
    except (ValueError, RecursionError, MemoryError) as error:
        return SyntaxError(str(error) or "nested too deeply")


def _plain(text: str) -> str:
    first = next((line for line in text.split("\n") if line.strip()), "")
    if indent := first[: len(first) - len(first.lstrip())]:
        text = "\n".join(line.removeprefix(indent) for line in text.split("\n"))
    if first.lstrip().startswith((">>>", "In [")):
        text = _PROMPT.sub("", text)
    return cell_as_python(text)


@lru_cache(maxsize=64)  # Each check asks again about every file of the turn.
def _undefined(path: str, document: Document) -> list[tuple[str, int]]:
    from pyflakes import checker, messages

    body: list[ast.stmt] = []
    whole = python_tree(part := document.parts[0])
    if part.chunks and (document.format == Format.MARIMO or isinstance(whole, SyntaxError)):
        for above, cell in _chunks(part):
            # A cell's tree is changed here, so it is not the one that others share.
            if isinstance(tree := _parsed.__wrapped__(cell.text, True), ast.Module):
                body += ast.increment_lineno(tree, above).body
    elif isinstance(whole, ast.Module):
        body = whole.body
    known = libraries()["kernels"]
    given = known["names"].split() + (known["names_with_spark"].split() if document.format == Format.DATABRICKS else [])
    flakes = checker.Checker(ast.Module(body, []), filename=path, builtins=given, withDoctest=False)
    undefined = (one for one in flakes.messages if isinstance(one, messages.UndefinedName | messages.UndefinedExport))
    found = [(message.message_args[0], message.lineno) for message in undefined]
    # marimo runs a cell after those that it needs, wherever they stand.
    return [one for one in found if document.format != Format.MARIMO or one[0] not in flakes.deadScopes[-1]]
