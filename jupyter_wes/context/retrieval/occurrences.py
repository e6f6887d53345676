"""Every line that holds a name, in any file or cell. It is what lets a list from the graph be called complete."""

import codecs
import os
import re
from io import FileIO

from jupyter_wes.base.errors import WesError
from jupyter_wes.context.retrieval.candidates import Line
from jupyter_wes.graph.sources import Sources
from jupyter_wes.notebook.live import has_content
from jupyter_wes.privacy.files import may_hold_secrets
from jupyter_wes.syntax.document import MAX_NOTEBOOK_BYTES, MAX_TEXT_BYTES, is_notebook
from jupyter_wes.syntax.extract import is_indexed
from jupyter_wes.syntax.file_kinds import holds_data, passed_over_text
from jupyter_wes.workspace.layout import KeptListing
from jupyter_wes.workspace.root import Workspace

_MOST_BYTES = 400_000_000
_MOST_FILES = 500
_ROW_CHARACTERS = 120
_WIDE_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)


def occurrences(workspace: Workspace, sources: Sources, unsaved: list[str], name: str) -> list[Line] | None:
    """None if that cannot be known: there is too much to read, or code that cannot be read. Data is not searched."""
    try:
        paths = _files_with(workspace, name)
    except (WesError, OSError):
        return None
    if paths is None or len(paths) > _MOST_FILES:
        return None
    word = re.compile(rf"(?<![A-Za-z0-9_]){re.escape(name)}(?![A-Za-z0-9_])")
    found = []
    for path in sorted({*paths, *unsaved}):
        try:
            parts = sources.document(path).parts
        except WesError:
            if is_indexed(path):
                return None
            continue
        for part in parts:
            if name in part.text and (part.cell is None or has_content(part)):
                lines = enumerate(sources.lines(path, part.cell), 1)
                found += [(path, part.cell, number) for number, line in lines if name in line and word.search(line)]
    return found


def excerpt(sources: Sources, line: Line, name: str) -> str:
    """The line, or what is around the name in a long one."""
    text = sources.lines(line[0], line[1])[line[2] - 1].strip()
    start = max(text.find(name) - _ROW_CHARACTERS // 2, 0) if len(text) > _ROW_CHARACTERS else 0
    return text[start : start + _ROW_CHARACTERS]


def _files_with(workspace: Workspace, name: str) -> list[str] | None:
    """Those that may hold it, by their bytes."""
    needle = max(re.findall(r"[ -~]*", name), key=len).encode()  # Other characters depend on the encoding.
    paths = []
    room = _MOST_BYTES
    listing = KeptListing.of(workspace).current()
    if passed_over_text(listing.passed_over):
        return None
    for path in listing.paths:
        if holds_data(workspace.root, path):
            continue
        place = f"{workspace.root}/{path}"
        size = os.lstat(place).st_size
        if size > (MAX_NOTEBOOK_BYTES if is_notebook(path) else MAX_TEXT_BYTES):
            if is_indexed(path):
                return None
            continue
        room -= size
        if room < 0:
            return None
        with FileIO(place) as file:
            data = file.read(size)
        if (needle in data or data.startswith(_WIDE_MARKS)) and not may_hold_secrets(path):
            paths.append(path)
    return paths
