"""Which files are documents, SQL or configuration, and their sections, which the search finds one by one."""

import re
from collections import Counter
from collections.abc import Iterator
from posixpath import basename, splitext
from typing import NamedTuple

from jupyter_wes.syntax.document import Document
from jupyter_wes.syntax.file_kinds import is_data, kind_by_name
from jupyter_wes.syntax.shown import shown_lines
from jupyter_wes.syntax.words import MAX_CHARACTERS, searchable

_ENDINGS = {
    "markdown": ".md .markdown .mdx .qmd .rmd .myst .mnb",
    "prose": ".rst .txt .adoc",
    "sql": ".sql",
    "tables": ".toml .ini .cfg .conf .properties",
    "yaml": ".yaml .yml",
    "make": ".mk",
    "plain": ".dockerfile",
}
_FORMATS = {ending: name for name, endings in _ENDINGS.items() for ending in endings.split()}
_STEMS = {
    "readme": "prose",
    **dict.fromkeys(("makefile", "gnumakefile", "justfile", "snakefile"), "make"),
    **dict.fromkeys(("dockerfile", "containerfile", "procfile"), "plain"),
}
_NOT_WORTH_READING = re.compile(r"(?:^|[.-])lock\.|^(?:licen[cs]e|copying|notice|authors)\b|^\.wes\.toml$")
_DATA_FOLDERS = frozenset({"data", "dataset", "datasets", "fixtures", "testdata", "cassettes", "mlruns", "wandb"})
_ALL_ENDINGS = tuple(_FORMATS)
_ALL_STEMS = tuple(_STEMS)
MAX_BYTES = 1_000_000
_LONG_LINES = 60
_LONG_CHARACTERS = 3000
_SHORT_LINES = 8
_TITLE_CHARACTERS = 60
# What begins a section, with its title as the last group that matches.
_STARTS = {
    "markdown": re.compile(r" {0,3}#{1,6}[ \t]+(.+)"),
    "prose": re.compile(r"[#=]{1,6}[ \t]+(\w.*)"),
    "sql": re.compile(
        r"(?i)((?:create|alter)\s(?:\w+\s){0,3}?(?:table|view|index|function|procedure|trigger|type)\s"
        r"(?:if not exists\s)?[^\s(;]+)|--\s*name:\s*(\w+)"
    ),
    "tables": re.compile(r"\[+([^\]]+)\]+\s*(?:[#;].*)?$"),
    "yaml": re.compile(r"""["']?(\w[\w./ -]{0,80})["']?:(?:\s|$)"""),
    "make": re.compile(r"(\w[^:=#\t]{0,80}):(?!=)"),
    "plain": re.compile(r"(FROM\s.+)"),
}
_UNDERLINE = re.compile(r"([=~^*#+-])\1{2,}\s*")
_ROWS = re.compile(r"(?i)\s*(?:insert into\s.{0,500}?\svalues|copy\s.{0,500}?\sfrom stdin)\b")


def text_format(path: str) -> str | None:
    """By the file's name alone."""
    name = path.rpartition("/")[2].lower()
    if not (name.endswith(_ALL_ENDINGS) or name.startswith(_ALL_STEMS)):  # A scan asks this of every file.
        return None
    stem, ending = splitext(name)
    if ending in _FORMATS:
        return _FORMATS[ending]
    return _STEMS.get(stem) if not ending or (stem == "dockerfile" and ending not in (".py", ".js", ".ts")) else None


def is_searched(path: str) -> bool:
    """Whether this is a document, SQL or configuration, as opposed to data."""
    kind = text_format(path)
    *folders, name = path.lower().split("/")
    if kind is None or _NOT_WORTH_READING.search(name) or any(f.endswith(".egg-info") for f in folders):
        return False
    return kind_by_name(path) is not None and (kind != "yaml" or _DATA_FOLDERS.isdisjoint(folders))


class Section(NamedTuple):
    name: str
    cell: int | None
    start_line: int
    end_line: int


def sections(path: str, document: Document) -> list[Section]:
    """Those of a searched file, or a notebook's Markdown cells. Their names differ."""
    kind = text_format(path)
    if kind is None:
        cells = (part for part in document.parts if part.kind == "markdown" and part.text.strip())
        return [Section(f"<cell {part.cell}>", part.cell, 1, len(part.lines)) for part in cells]
    if is_data(path, document.parts[0].text) or _is_mostly_numbers(kind, document.parts[0].text):
        return []
    lines = shown_lines(path, document.parts[0])
    starts = {0: basename(path), **dict(_titles(kind, lines))}
    found: list[Section] = []
    seen: Counter[str] = Counter()
    for (start, title), end in zip(starts.items(), [*list(starts)[1:], len(lines)], strict=True):
        title = " ".join(re.sub(r'[`"<>*#]|::', " ", title[: 2 * _TITLE_CHARACTERS]).split())[:_TITLE_CHARACTERS]
        for first, last in _pieces(lines, start, end):
            seen[title] += 1
            found.append(Section(f"§ {title}" + (f" ({seen[title]})" if seen[title] > 1 else ""), None, first, last))
    return found


def section_words(path: str, document: Document, found: list[Section]) -> list[str]:
    """Each section's lines, after its title and the file's name, which say what a later piece of it is about."""
    cells = {section.cell for section in found}
    lines = {part.cell: shown_lines(path, part) for part in document.parts if part.cell in cells}
    texts = []
    for name, cell, start, end in found:
        about = [] if cell else [splitext(basename(path))[0], name]
        texts.append(searchable(" ".join([*about, *lines[cell][start - 1 : end]])[:MAX_CHARACTERS]))
    return texts


def _is_mostly_numbers(kind: str, text: str) -> bool:
    sample = text[:5000]
    return kind != "markdown" and len(sample) > 500 and sum(map(str.isdigit, sample)) > sum(map(str.isalpha, sample))


def _titles(kind: str, lines: list[str]) -> Iterator[tuple[int, str]]:
    is_prose = kind in ("markdown", "prose")
    is_fenced = False
    last = -_SHORT_LINES
    for number, line in enumerate(lines):
        if is_prose and line.lstrip().startswith("```" if kind == "prose" else ("```", "~~~")):
            is_fenced = not is_fenced
        elif is_fenced:
            continue
        elif kind == "sql" and _ROWS.match(line):
            yield number, "rows"
        elif start := _STARTS[kind].match(line):
            # Settings of one line each stay together.
            if kind != "yaml" or line.rstrip().endswith(":") or lines[number - 1][:1] in " -" or last < 0:
                last = number
                while not is_prose and number and lines[number - 1].startswith(("#", "--", ";", ".PHONY")):
                    number -= 1
                yield number, start[start.lastindex or 0]
        elif is_prose and number and _UNDERLINE.fullmatch(line) and lines[number - 1][:1].isalnum():
            yield number - 1, lines[number - 1]


def _pieces(lines: list[str], start: int, end: int) -> Iterator[tuple[int, int]]:
    """A long section is cut, at a blank line if there is one. Lines count from 1. A dump's rows are no section."""
    while start < end and not _ROWS.match(lines[start]):
        stop = start
        size = 0
        blank = 0
        while stop < end and stop - start < _LONG_LINES and size < _LONG_CHARACTERS:
            size += len(lines[stop])
            if not lines[stop].strip() and stop - start > _SHORT_LINES:
                blank = stop
            stop += 1
        stop = blank if blank and stop < end else stop
        if filled := [n for n in range(start, stop) if lines[n].strip()]:
            yield filled[0] + 1, filled[-1] + 1
        start = stop
