"""The plan of a rename, be it of a symbol or a column: its edits, and the lines that it leaves to the user."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from posixpath import splitext
from typing import NamedTuple

from jupyter_wes.editing.applying import applied, replacement
from jupyter_wes.editing.changes import Change, ConflictError
from jupyter_wes.editing.hunks import Text
from jupyter_wes.editing.refactoring.project import Meaning, Project, Spot
from jupyter_wes.editing.unmasking import require_still_masked
from jupyter_wes.graph.model import place
from jupyter_wes.privacy.masks import MASK, Span, without_spans
from jupyter_wes.syntax.document import Document
from jupyter_wes.syntax.extract import is_indexed
from jupyter_wes.syntax.text_notebooks import MARKDOWN_ENDINGS, as_code, languages_in

_PROSE_ENDINGS = ("", *MARKDOWN_ENDINGS, ".mdx", ".rst", ".txt", ".adoc", ".tex", ".po")
_LINE_CHARACTERS = 200
UNSURE = (Meaning.GUESS, Meaning.STRING, Meaning.TEXT, Meaning.COMMENT, Meaning.DOC)  # The riskiest first.


class Edit(NamedTuple):
    """What takes the place of `length` characters."""

    length: int
    text: str

    def made_at(self, line: str, column: int) -> str:
        return line[:column] + self.text + line[column + self.length :]


@dataclass(frozen=True)
class Unsure:
    """A line that needs a decision. `text` and `columns`, where the old name stands, are as the rename leaves them."""

    number: int
    path: str
    cell: int | None
    line: int
    text: str
    kind: Meaning
    columns: tuple[int, ...]
    secrets: tuple[Span, ...] = ()

    @property
    def shown(self) -> str:
        return without_spans(self.text, self.secrets)

    @property
    def place(self) -> str:
        return place(self.path, self.cell, self.line)

    @property
    def excerpt(self) -> str:
        """The line, or what is around the name in a long one."""
        shown = self.shown
        column = self.columns[0] if len(shown) > _LINE_CHARACTERS and self.columns else 0
        column -= sum(end - start - len(MASK) for start, end in self.secrets if start < column)
        start = max(column - _LINE_CHARACTERS // 2, 0)
        return shown[start : start + _LINE_CHARACTERS].strip()

    @property
    def is_code(self) -> bool:
        return self.kind in (Meaning.GUESS, Meaning.STRING)


@dataclass(frozen=True)
class Renaming:
    """`places` counts the occurrences that change. `namesakes` has the path of each that means something else.

    `gaps` say which files may hold the name, but were not searched. `notes` say what the user has yet to do.
    """

    symbol: str
    old: str
    new: str
    changes: tuple[Change, ...]
    unsure: tuple[Unsure, ...]
    places: int
    namesakes: tuple[str, ...]
    gaps: tuple[str, ...]
    notes: tuple[str, ...] = ()


def plan_unsure(documents: Mapping[str, Document], old: str, new: str, chosen: Sequence[Unsure]) -> tuple[Change, ...]:
    """The changes that take places along after their rename. A line that has moved since is found again."""
    edits: dict[Spot, Edit] = {}
    for one in chosen:
        part = documents[one.path].part(one.cell)
        numbers = [number for number, text in enumerate(part.lines if part else (), 1) if text == one.text]
        if not one.columns or (one.line not in numbers and len(numbers) != 1):
            raise ConflictError(f"{one.place} has changed, or does not hold {old}. Edit it instead.")
        line = one.line if one.line in numbers else numbers[0]
        edits |= {Spot(one.path, one.cell, line, column): Edit(len(old), new) for column in one.columns}
    return changes_of(documents, edits)


def outside_code(project: Project, spot: Spot, has_code: bool) -> Meaning:
    """In a document, a template, another language, or a magic that is not Python."""
    document = project.document(spot.path)
    part = document.part(spot.cell)
    codes = (as_code(spot.path, document, language).parts[0] for language in languages_in(spot.path, document))
    in_chunk = any(start <= spot.line <= end for code in codes for _, start, end in code.chunks)
    if (part and part.kind != "code") or (splitext(spot.path)[1].lower() in _PROSE_ENDINGS and not in_chunk):
        return Meaning.DOC
    if project.line(spot).lstrip().startswith("#"):
        return Meaning.COMMENT
    return Meaning.GUESS if has_code or spot.cell or in_chunk else Meaning.STRING


def changes_of(documents: Mapping[str, Document], edits: Mapping[Spot, Edit]) -> tuple[Change, ...]:
    """One for each file or cell."""
    spots: dict[tuple[str, int | None], list[Spot]] = defaultdict(list)
    for spot in sorted(edits):
        spots[spot.path, spot.cell].append(spot)
    current = dict(documents)
    changes = []
    for (path, cell), own in spots.items():
        part = current[path].parts[(cell or 1) - 1]
        lines = part.text.split("\n")
        for spot in reversed(own):
            lines[spot.line - 1] = edits[spot].made_at(lines[spot.line - 1], spot.column)
        text = "\n".join(lines)
        require_still_masked(path, Text(path, part.text, part.kind), Text(path, text, part.kind))
        changes.append(replacement(path, current[path], part, text, does_the_same=True))
        current[path] = applied(current[path], changes[-1]) or current[path]
    return tuple(changes)


def unsure_lines(project: Project, meanings: dict[Spot, Meaning], edits: dict[Spot, Edit]) -> tuple[Unsure, ...]:
    lines: dict[Spot, list[Spot]] = defaultdict(list)
    for spot in sorted({*meanings, *edits}):
        lines[replace(spot, column=0)].append(spot)
    found = []
    for start, spots in lines.items():
        if kinds := [meanings[spot] for spot in spots if meanings.get(spot) in UNSURE]:
            text = project.line(start)
            shift = 0
            columns = []
            secrets = project.secrets(start)
            for spot in spots:
                if spot in edits:
                    text = edits[spot].made_at(text, spot.column + shift)
                    growth = len(edits[spot].text) - edits[spot].length
                    secrets = [(a + growth, b + growth) if a > spot.column + shift else (a, b) for a, b in secrets]
                    shift += growth
                elif meanings[spot] in UNSURE and spot.column >= 0:
                    columns.append(spot.column + shift)
            kind = min(kinds, key=UNSURE.index)
            found.append(Unsure(0, start.path, start.cell, start.line, text, kind, (*columns,), (*secrets,)))
    unread_code = (one for one in project.unread if is_indexed(one.path))
    found += (Unsure(0, one.path, None, 1, f"(not read: {one.reason})", Meaning.GUESS, ()) for one in unread_code)
    found.sort(key=lambda one: UNSURE.index(one.kind))
    return tuple(replace(one, number=number) for number, one in enumerate(found, 1))
