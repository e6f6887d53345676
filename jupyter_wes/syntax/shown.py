"""The text of a file or a cell as it may be indexed and sent: line for line, with its secrets masked."""

import re
from dataclasses import replace
from posixpath import basename
from typing import TYPE_CHECKING

from jupyter_wes.privacy.files import is_store_of_secrets, may_hold_secrets
from jupyter_wes.syntax.document import Document, Part, is_notebook
from jupyter_wes.syntax.file_kinds import FileKind, kind_by_name
from jupyter_wes.workspace.root import wes_home

if TYPE_CHECKING:
    from jupyter_wes.privacy.redactor import Redactor

_WRITES_FILE = re.compile(r"\s*%%(?:writefile|file) +(?:-a +)?(\S+)")
_IN_SHELL = re.compile(r"\s*%%(?:bash|sh|script)\b")


def shown_text(path: str, part: Part) -> str:
    return _masked(_redactor(), path, part)


def _redactor() -> "Redactor":
    from jupyter_wes.privacy.redactor import Redactor  # Its patterns are slow to compile, and a look-up needs none.

    return Redactor(wes_home())


def _masked(redactor: "Redactor", path: str, part: Part) -> str:
    if is_notebook(path):
        if part.kind != "code":
            return redactor.prose(part.text)
        if _IN_SHELL.match(part.text):
            return redactor.configuration(part.text)
        if not (written := _WRITES_FILE.match(part.text)):
            return redactor.source(part.text)
        path = written[1]
    kind = kind_by_name(path)
    if kind == FileKind.SOURCE:
        return (
            redactor.values(part.text) if is_store_of_secrets(basename(path), part.text) else redactor.source(part.text)
        )
    is_prose = kind == FileKind.PROSE or (kind is None and path.lower().endswith(".txt"))
    return redactor.prose(part.text) if is_prose and not may_hold_secrets(path) else redactor.configuration(part.text)


def shown_lines(path: str, part: Part) -> list[str]:
    return Part(shown_text(path, part)).lines


def shown_document(path: str, document: Document) -> Document:
    """Outputs stay as they are. They are masked where they are sent."""
    redactor = _redactor()
    return replace(document, parts=tuple(replace(part, text=_masked(redactor, path, part)) for part in document.parts))
