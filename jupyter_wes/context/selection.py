"""What the user has selected, without the secrets of the text around it, of which it may hold only a piece."""

from contextlib import suppress
from dataclasses import replace

from jupyter_wes.base.errors import WesError
from jupyter_wes.base.text import clean_text
from jupyter_wes.context.items import Selection
from jupyter_wes.notebook.live import NotebookView
from jupyter_wes.privacy.files import may_hold_secrets
from jupyter_wes.privacy.masks import MASK, hidden, line_by_line
from jupyter_wes.syntax.document import Part, read_document
from jupyter_wes.syntax.shown import shown_lines, shown_text
from jupyter_wes.workspace.root import Workspace


def shown_selection(workspace: Workspace, notebook: NotebookView | None, selection: Selection) -> Selection:
    path = selection.path
    text = clean_text(selection.text)
    if not text.strip():
        return selection
    if may_hold_secrets(path):
        return replace(selection, text=MASK)
    part = None
    with suppress(WesError):
        document = notebook.document if notebook and notebook.path == path else read_document(workspace.locate(path))
        part = document.part(selection.cell)
    if part:
        text = _without_secrets_of(path, part, text, selection.start_line)
    return replace(selection, text=shown_text(path, Part(text, kind=part.kind if part else "code")))


def _without_secrets_of(path: str, part: Part, text: str, first_line: int) -> str:
    secrets = []
    offset = 0
    for shown, real in zip(shown_lines(path, part), part.lines, strict=True):
        secrets += [(offset + start, offset + end) for start, end in hidden(shown, real)] if shown != real else []
        offset += len(real) + 1
    at = part.text.find(text, sum(len(line) + 1 for line in part.lines[: max(first_line - 1, 0)]))
    if at >= 0:
        inside = [(max(start - at, 0), min(end - at, len(text))) for start, end in secrets]
        return line_by_line(text, [(start, end) for start, end in inside if start < end])
    for start, end in secrets:  # The editor has unsaved text.
        text = text.replace(part.text[start:end], MASK) if end - start > 3 else text
    return text
