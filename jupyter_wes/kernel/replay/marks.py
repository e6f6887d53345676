"""Notes what a question was about, and later says what of that has changed. It reads files, and never the index."""

import hashlib
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import PurePosixPath

from jupyter_wes.base.errors import WesError
from jupyter_wes.context.retrieval.candidates import NOT_SOURCE
from jupyter_wes.context.slicer import ALREADY_SENT
from jupyter_wes.conversation.transcript import Turn
from jupyter_wes.kernel.replay.answers import MAX_LISTED, Marks
from jupyter_wes.privacy.files import may_hold_secrets
from jupyter_wes.syntax.document import Document, Part, read_document
from jupyter_wes.syntax.extract import extract, is_indexed
from jupyter_wes.syntax.sections import is_searched, sections
from jupyter_wes.workspace.root import Workspace

_CELL = re.compile(r"<cell (\d+)>")
_COMPARED = 8000  # Characters at each end of an output. A front end cuts out the middle of a long one.
# What differs from one run to the next: warnings that show once, progress, addresses, times, counts, temporary names.
_INCIDENTAL = re.compile(
    r"(?m)^.*:\d+: \w*Warning: .*(?:\n  .*)?|^.*\d%\|.*|^(?:CPU times|Wall time): .*|^.* per loop \(.*"
    r"|\b0x[0-9a-fA-F]{6,}|\b(?:\d{4}-\d\d-\d\d[ T])?\d\d?:\d\d:\d\d(?:[.,]\d+)?"
    r"|(?<![\d.])\d[\d.]*+ ?(?:[nµμum]?s|secs?|seconds|it/s)\b|\bIn ?\[\d+\]|ipykernel_\d+[/\\]\d+|\btmp\w{8}\b"
)


@dataclass(frozen=True)
class Scene:
    """The notebook around the asking cell. `ran` and `shown` are the output of the code above, where known."""

    workspace: Workspace
    path: str
    document: Document | None
    above: Part | None
    ran: str | None
    shown: str | None


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]


def marks_of(turn: Turn, before: Scene, after: Scene) -> Marks:
    """As things stand after the turn. Its edits will change the output once they run, so that is then not marked."""
    above, ran, shown = _of_the_cell_above(after)
    code = tuple(dict.fromkeys(_code_marks(turn, before, after)))[:MAX_LISTED]
    return Marks(above, "", "", code) if turn.changes else Marks(above, ran, shown, code)


def changes_since(marks: Marks, scene: Scene) -> list[str]:
    changes = []
    if marks.above and marks.above != _of_the_cell_above(scene)[0]:
        changes.append("the cell above")
    elif has_other_output(marks, scene):
        changes.append("the output of the cell above")
    files = _Files(scene)
    for path, name, then in marks.code:
        if (path or scene.document) and not any(then in files.pieces(p).values() for p in _spellings(path, scene)):
            changes.append(name if name == path else f"{name} in {path or 'this notebook'}")
    return list(dict.fromkeys(changes))


def _spellings(path: str, scene: Scene) -> list[str]:
    """The workspace's root may have been another then, as before `git init` above the project."""
    if not path:
        return [path]
    below = [(folder / path).as_posix() for folder in PurePosixPath(scene.path).parents]
    parts = path.split("/")
    above = ["/".join(parts[n:]) for n in range(1, len(parts)) if scene.workspace.root.parts[-n:] == tuple(parts[:n])]
    return [path, *below, *above]


def has_other_cell_above(marks: Marks, scene: Scene) -> bool:
    """Not if there was none then."""
    return marks.above not in ("", digest(""), _of_the_cell_above(scene)[0])


def has_other_cells_sent(marks: Marks, scene: Scene) -> bool:
    now = _Files(scene).pieces("").values()
    return scene.document is not None and any(not path and then not in now for path, _, then in marks.code)


def has_other_output(marks: Marks, scene: Scene) -> bool:
    _, ran, shown = _of_the_cell_above(scene)
    return any(then and now and then != now for then, now in ((marks.ran, ran), (marks.shown, shown)))


def output_digest(output: str | None) -> str:
    return "" if output is None else digest(_substance(output))


def _of_the_cell_above(scene: Scene) -> tuple[str, str, str]:
    above = digest(scene.above.text.strip() if scene.above else "")
    return above, output_digest(scene.ran), output_digest(scene.shown)


def _substance(output: str) -> str:
    kept = output if len(output) <= 2 * _COMPARED else output[:_COMPARED] + output[-_COMPARED:]
    return "".join(_INCIDENTAL.sub("", kept).split())


def _code_marks(turn: Turn, before: Scene, after: Scene) -> Iterator[tuple[str, str, str]]:
    sent = [(item.path, item.name, item.cell) for item in turn.items]
    for chosen in turn.slices:
        for omitted in chosen.omitted:
            if omitted.reason == ALREADY_SENT:
                cell = _CELL.match(omitted.name)
                sent.append((omitted.path, omitted.name, int(cell[1]) if cell else None))
    files = _Files(after)
    for path, name, position in sent:
        if name.startswith(NOT_SOURCE):
            continue
        path = "" if path == after.path else path
        pieces = files.pieces(path)
        if name not in pieces:
            position = position if path else _moved(position, before, after)
            name = f"cell {position}" if position else path
        if name in pieces:
            yield path, name, pieces[name]


def _moved(position: int | None, before: Scene, after: Scene) -> int | None:
    """Where a cell is after the turn's insertions. None for the cell above, which has a mark of its own."""
    was = before.document.part(position) if before.document else None
    if was is None or after.document is None:
        return None
    for part in after.document.parts:
        is_it = part.id == was.id if was.id else part.text == was.text
        if is_it:
            return None if part == after.above else part.cell
    return None


class _Files:
    def __init__(self, scene: Scene) -> None:
        self._scene = scene
        self._pieces: dict[str, dict[str, str]] = {}

    def pieces(self, path: str) -> dict[str, str]:
        """By name, the digests of a file, or of each cell, and of each definition and section in it."""
        if path not in self._pieces:
            self._pieces[path] = {}
            with suppress(WesError):  # What is gone or unreadable has none.
                for name, text in self._texts(path):
                    self._pieces[path][name] = digest(self._pieces[path].get(name, "") + text.strip())
        return self._pieces[path]

    def _texts(self, path: str) -> Iterator[tuple[str, str]]:
        scene = self._scene
        if path and may_hold_secrets(scene.workspace.locate(path).relative_to(scene.workspace.root).as_posix()):
            return
        document = read_document(scene.workspace.locate(path)) if path else scene.document
        if document is None:
            return
        lines = {part.cell: part.lines for part in document.parts}
        for part in document.parts:
            if not part.cell or "%wes" not in part.text:  # Taking out --fresh is no change of context.
                yield f"cell {part.cell}" if part.cell else path, part.text
        places: list[tuple[str, int | None, int, int]] = list(sections(path, document)) if is_searched(path) else []
        if is_indexed(path or scene.path):
            definitions = extract(path or scene.path, document).definitions.values()
            places += [(d.name, d.cell, d.start_line, d.end_line) for d in definitions if not d.name.startswith("<")]
        for name, cell, start, end in places:
            yield name, "\n".join(lines.get(cell, [])[start - 1 : end])
