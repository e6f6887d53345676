"""The tools that look through the whole project: `search` and `list_files`."""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import accumulate, groupby
from typing import NamedTuple

import regex
from pydantic import Field

from jupyter_wes.agent.tools.base import Arguments, Offer, Whole, tool
from jupyter_wes.agent.tools.context import ToolContext
from jupyter_wes.base.errors import WesError
from jupyter_wes.base.text import first_few, plural
from jupyter_wes.context.retrieval.candidates import innermost
from jupyter_wes.graph.model import Symbol, place
from jupyter_wes.graph.queries import open_graph
from jupyter_wes.graph.sources import Sources
from jupyter_wes.llm.messages import ToolCall
from jupyter_wes.notebook.live import has_content
from jupyter_wes.syntax.document import Document
from jupyter_wes.syntax.extract import is_indexed
from jupyter_wes.syntax.file_kinds import FileKind, kind_by_name, passed_over_text, start_of
from jupyter_wes.syntax.shown import shown_lines

SEARCH_SECONDS = 10.0
_MATCHES_SHOWN = 40
_FEW = 10  # Of more matches, only the first in each file or cell has its path.
_SLACK = 1.3  # The last few matches cost less than the request that would fetch them.
_MOST_MATCHES = 5000
_MOST_CONTEXT = 30
_FILES_NAMED = 8
_DATA_LOOKED_AT = 200
_CHARACTERS_AROUND = 100


class ListFilesArguments(Arguments):
    path: str = Field("", description="a folder, or a glob such as *.ipynb")
    skip: Whole = 0


@tool("", Offer.DEFERRED)
def list_files(context: ToolContext, call: ToolCall, arguments: ListFilesArguments) -> str:
    found = sorted(context.files.paths(arguments.path), key=lambda name: (name.count("/"), name))
    listing = context.limit.listing(found, arguments.skip) or "No files match."
    if passed_over := sorted(context.files.passed_over):
        return f"{listing}\n[not listed: {first_few(passed_over, 3)} and more like it, a data set]"
    return listing


class SearchArguments(Arguments):
    text: str
    path: str = ""
    regex: bool = False
    word: bool = False
    context: Whole = 0
    skip: Whole = 0


class _Match(NamedTuple):
    """`lines` are those of its file or cell, and `span` is where it is in line `number`."""

    path: str
    cell: int | None
    number: int
    span: tuple[int, int]
    lines: list[str]

    @property
    def line(self) -> str:
        return self.lines[self.number - 1]


@tool("Search files and cells. path may be a glob.")
def search(context: ToolContext, call: ToolCall, arguments: SearchArguments) -> str:
    if "\n" in arguments.text:
        raise WesError("Each line is searched by itself. Search for one, with context.")
    data: list[str] = []
    matches, unsearched, unread = _matches(context, _pattern(arguments, regex.IGNORECASE), arguments.path, data)
    unread += sorted(context.files.unreadable)
    remarks = [f"could not read {first_few(unread)}"] if unread else []
    if passed_over := passed_over_text(context.files.passed_over):
        remarks.append(f"not searched: {first_few(passed_over, 3)} and more like it")
    if not arguments.text.islower():
        exactly = _pattern(arguments)
        exact = [match for match in matches if exactly.search(match.line, timeout=SEARCH_SECONDS)]
        if 0 < len(exact) < len(matches):
            remarks.append(f"{len(matches) - len(exact):,} more in another case")
            matches = exact
    if arguments.skip >= max(len(matches), 1):
        raise WesError(f"Cannot skip {arguments.skip} matches: there are {len(matches)}.")
    wanted = matches[arguments.skip :][:_MATCHES_SHOWN]
    limit = replace(context.limit, tokens=context.limit.tokens // 2)
    with open_graph(context.workspace) as graph:
        sources = Sources(graph, context.files.unsaved)
        rows = list(_rows(wanted, min(arguments.context, _MOST_CONTEXT), sources))
        if arguments.context and len(wanted) > _FEW and limit.count("\n".join(rows)) > limit.tokens:
            remarks.append("too many for context")
            rows = list(_rows(wanted, 0, sources))
    used = list(accumulate(map(limit.count, rows)))
    is_nearly_all = not used or used[-1] <= limit.tokens * _SLACK
    shown = rows if is_nearly_all else rows[: max(sum(tokens <= limit.tokens for tokens in used), 1)]
    end = arguments.skip + len(shown)
    if rest := Counter(match.path for match in matches[end:]):
        files = ", ".join(f"{path} ({count})" for path, count in rest.most_common(_FILES_NAMED))
        others = " and others" if len(rest) > _FILES_NAMED else ""
        remarks.append(f"{rest.total():,} more in {files}{others}; read on with skip={end}")
    if moved := [match.path for match in wanted if _is_new_to_model(context, match)]:
        remarks.append(f"{first_few(list(dict.fromkeys(moved)))} has changed: read it before you name a cell")
    if unsearched:
        remarks.append(f"stopped at {unsearched}; narrow the search")
    elif not (matches or unread or passed_over):
        texts = [path for path in data[:_DATA_LOOKED_AT] if start_of(context.workspace.root / path)]
        return _nothing_found(arguments) + (f" Data is not searched: {first_few(texts, 3)}." if texts else "")
    elif not rest:
        remarks.insert(0, f"{plural(len(matches), 'line')} in all")
    return "\n".join([*shown, f"[{'; '.join(remarks)}]"])


def _is_new_to_model(context: ToolContext, match: _Match) -> bool:
    """A match has today's number of its cell, but the other tools count the cells as the model last read them."""
    if match.cell is None or match.path not in context.files.seen:
        return False
    part = context.files.seen[match.path].part(match.cell)
    return part is None or shown_lines(match.path, part) != match.lines


def _nothing_found(arguments: SearchArguments) -> str:
    if arguments.regex and "\\n" in arguments.text:
        return "No matches. Each line is searched by itself."
    looks_like_pattern = not arguments.regex and any(mark in arguments.text for mark in ("|", "\\", ".*"))
    return "No matches. The text was taken literally; a pattern needs regex." if looks_like_pattern else "No matches."


def _pattern(arguments: SearchArguments, flags: int = 0) -> "regex.Pattern[str]":
    """The regex package can be given a time limit, which `re` cannot."""
    text = arguments.text if arguments.regex else regex.escape(arguments.text)
    try:
        return regex.compile(rf"(?<!\w)(?:{text})(?!\w)" if arguments.word else text, regex.MULTILINE | flags)
    except regex.error as error:
        raise WesError(f"That is not a valid regular expression: {error}.") from error


def _matches(
    context: ToolContext, pattern: "regex.Pattern[str]", within: str, data: list[str]
) -> tuple[list[_Match], str, list[str]]:
    """Also the file at which a limit ended the search, if one did, and the code or prose that could not be read."""
    deadline = time.monotonic() + SEARCH_SECONDS
    found: list[_Match] = []
    unread: list[str] = []
    for path, document in context.files.documents(within, data):
        if len(found) >= _MOST_MATCHES or time.monotonic() > deadline:
            return found, path, unread
        try:
            if document:
                found += _matches_in(path, document, pattern, deadline)
            elif is_indexed(path) or kind_by_name(path) in (FileKind.SOURCE, FileKind.PROSE):
                unread.append(path)
        except TimeoutError:
            return found, path, unread
    return found, "", unread


def _matches_in(path: str, document: Document, pattern: "regex.Pattern[str]", deadline: float) -> Iterator[_Match]:
    def find(text: str) -> "regex.Match[str] | None":
        return pattern.search(text, timeout=max(deadline - time.monotonic(), 0.001))

    for part in document.parts:
        if has_content(part) and find(part.text):
            lines = shown_lines(path, part)  # What is masked must not be found.
            for number, line in enumerate(lines, 1):
                if match := find(line):
                    yield _Match(path, part.cell, number, match.span(), lines)


def _rows(matches: list[_Match], around: int, sources: Sources) -> Iterator[str]:
    """One for each match, with its context. No line is shown twice, and a symbol is named at its first match."""
    for (path, cell), group in groupby(matches, lambda match: (match.path, match.cell)):
        here = list(group)
        symbols: list[Symbol] = []
        with suppress(WesError):
            symbols = sources.symbols(path)
        named = None
        shown_to = 0
        for match, following in zip(here, [*here[1:], None], strict=True):
            start, end = match.span
            line = match.line[max(start - _CHARACTERS_AROUND, 0) : end + _CHARACTERS_AROUND]
            where = place(path, cell, match.number) if match is here[0] or len(matches) <= _FEW else f":{match.number}"
            row = f"{where}: {line if around else line.strip()}"
            symbol = innermost(symbols, cell, match.number)
            if symbol and symbol != named and symbol.name not in line:
                row += f"  [in {symbol.name}]"
            named = symbol
            first = max(match.number - around, shown_to + 1)
            shown_to = min(match.number + around, following.number - 1 if following else len(match.lines))
            numbered = {n: f"{n}- {match.lines[n - 1][: 2 * _CHARACTERS_AROUND]}" for n in range(first, shown_to + 1)}
            if match is here[0] and first < match.number:
                numbered[first] = place(path, cell, first) + numbered[first].removeprefix(str(first))
            yield "\n".join((numbered | {match.number: row[: 10 * _CHARACTERS_AROUND]}).values())
