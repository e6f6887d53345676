"""The two steps of indexing that need no database, `read_file` and `resolve`. As a program, a worker of `Pool`."""

import gc
import marshal
import os
import re
import sys
import zlib
from array import array
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from jupyter_wes.graph.fact_sources import FreshFacts
from jupyter_wes.graph.resolve.changes import KEY_MASK, mentions_of
from jupyter_wes.graph.resolve.edges import Resolver
from jupyter_wes.graph.results import Reading, Resolution, Words, receive, send
from jupyter_wes.syntax.document import (
    IN_CONFLICT,
    Document,
    UnreadableError,
    has_conflict_marks,
    is_notebook,
    parse_document,
    read_bytes,
    source_digest,
)
from jupyter_wes.syntax.extract import extract_and_show, has_facts, is_indexed
from jupyter_wes.syntax.facts import MODULE, Definition, FileFacts
from jupyter_wes.syntax.sections import MAX_BYTES, is_searched, section_words, sections
from jupyter_wes.syntax.shown import shown_document, shown_text
from jupyter_wes.syntax.text_notebooks import as_code
from jupyter_wes.syntax.words import definition_words, name_words


def read_file(path: str, real_path: str, old_digest: str | None) -> Reading:
    def read() -> Reading:
        if path.endswith("/"):
            raise UnreadableError(_why_not_entered(real_path))
        if Path(real_path).is_symlink():
            raise UnreadableError("a link; links are not followed")
        if not real_path.replace(os.sep, "/").endswith(path):
            raise UnreadableError("its name is not valid UTF-8")
        if not is_indexed(path) and Path(real_path).stat().st_size > MAX_BYTES:
            raise UnreadableError(f"larger than {MAX_BYTES // 1_000_000} MB, so not searched")
        document = parse_document(path, read_bytes(Path(real_path)))
        digest = source_digest(document)
        return Reading(digest) if digest == old_digest else _reading(path, document, digest)

    return _or_skipped(read)


def _why_not_entered(folder: str) -> str:
    try:
        os.scandir(folder).close()
    except OSError as error:
        return error.strerror or str(error)
    return "the first of too many folders"


def read_open_document(path: str, document: Document) -> Reading:
    return _or_skipped(lambda: _reading(path, document, source_digest(document)))


def _or_skipped(read: Callable[[], Reading]) -> Reading:
    try:
        return read()
    except UnreadableError as error:
        return Reading(skipped=str(error))
    except Exception as error:  # One odd file must not stop the rest.
        return Reading(skipped=f"could not be read ({error!r})")


def _reading(path: str, document: Document, digest: str) -> Reading:
    if not has_facts(path, document):
        rows, words = _sections(path, document, set())
        return Reading(digest, words=words, sections=rows)
    facts, shown = extract_and_show(path, document)
    if facts.family == "config":
        rows, words = _sections(path, document, set()) if is_searched(path) else ([], [])
        return Reading(digest, None, facts.to_bytes(), words=words, sections=rows)
    symbols = sorted(map(_symbol_row, facts.definitions.values()))
    has_prose = is_notebook(path) or is_searched(path)
    rows, words = _sections(path, document, set(facts.definitions)) if has_prose else ([], [])
    code = shown_document(path, as_code(path, document)) if is_searched(path) else shown  # Prose is found by section.
    words = sorted([*definition_words(path, facts, code), *words])
    mentions = frozenset(mentions_of(facts))
    flaw = _flaw(path, document, facts)
    return Reading(digest, None, facts.to_bytes(), mentions, symbols, words, rows, *flaw, facts.source)


def _flaw(path: str, document: Document, facts: FileFacts) -> tuple[str | None, str | None]:
    if not facts.unparsed:
        return None, None
    if any(has_conflict_marks(part.text) for part in document.parts):
        why = IN_CONFLICT
        # The marks upset the indentation all around them.
        text = "\n".join(shown_text(path, part) for part in document.parts)
    else:
        cell, line, _ = facts.unparsed[0]
        why = f"the code around a syntax error {f'in cell {cell}' if cell else f'at line {line}'}"
        text = "\n".join(one.text for one in facts.unparsed)
    return why, " ".join(sorted(set(re.findall(r"(?<![\w$])(?!\d)[\w$]+", text))))


def _symbol_row(d: Definition) -> tuple[Any, ...]:
    lines = (d.line, d.start_line, d.head_line, d.end_line)
    return (d.key, max(d.parent, MODULE), d.name, d.short_name, d.kind, d.cell, *lines)


def _sections(path: str, document: Document, taken: set[int]) -> tuple[list[tuple[Any, ...]], list[Words]]:
    """Their rows and their words, under keys that no definition has."""
    found = sections(path, document)
    rows = []
    words = []
    for (name, cell, start, end), text in zip(found, section_words(path, document, found), strict=True):
        key = zlib.crc32(name.encode())
        while key in taken:
            key = (key + 1) & KEY_MASK
        taken.add(key)
        rows.append((key, key, name, None, "section", cell, start, start, start, end))
        words.append((key, text, name_words(path, name)))
    return rows, words


def resolve(resolver: Resolver, file: int, keys: Iterable[int], kept: dict[int, bytes]) -> Resolution:
    """Resolve some definitions of a file. `kept` is what its other definitions have read."""
    rows = []
    by_key = dict(kept)
    all_reads = set(array("I", b"".join(kept.values())))
    for key in keys:
        edges, reads = resolver.edges(file | key)
        rows += [(key, *edge) for edge in edges]
        by_key[key] = array("I", reads).tobytes()
        all_reads |= reads
    return rows, array("I", all_reads).tobytes(), marshal.dumps(by_key)


class Tasks:
    """Arguments and results are what `marshal` can carry."""

    def run(self, task: str, jobs: Sequence[tuple[Any, ...]]) -> list[Any]:
        return [getattr(self, task)(*job) for job in jobs]

    def read(self, path: str, real_path: str, old_digest: str | None) -> tuple[Any, ...]:
        return tuple(read_file(path, real_path, old_digest))

    def load(self, root_name: str, *facts: Any) -> None:
        """`facts` are the arguments of `FreshFacts`."""
        self._source = FreshFacts(*facts)
        self._resolver = Resolver(self._source, root_name)

    def resolve(self, file: int) -> Resolution:
        return resolve(self._resolver, file, self._source.facts(file).definitions, {})


def _serve() -> None:
    gc.disable()
    tasks = Tasks()
    with suppress(EOFError, OSError, KeyboardInterrupt):
        while True:
            task, jobs = receive(sys.stdin.buffer)
            send(sys.stdout.buffer, marshal.dumps(tasks.run(task, jobs)))


if __name__ == "__main__":
    _serve()
