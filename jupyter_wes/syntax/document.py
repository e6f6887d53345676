"""A file's bytes as text: one part for a plain file, and one for each cell of a notebook, with its outputs."""

import codecs
import hashlib
import json
import re
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Any, NamedTuple

from jupyter_wes.base.errors import WesError
from jupyter_wes.base.text import clean_text
from jupyter_wes.syntax.encodings import likely_encodings
from jupyter_wes.syntax.kernels import notebook_language

MAX_TEXT_BYTES = 5_000_000
MAX_NOTEBOOK_BYTES = 100_000_000
IN_CONFLICT = "in a merge conflict"
_CODING = re.compile(rb"(?:[ \t\f]*(?:#[^\r\n]*)?(?:\r\n?|\n))??[ \t\f]*#[^\r\n]*?coding[:=][ \t]*([-\w.]+)")
_OTHER_SCRIPT = re.compile(rb"[\x80-\xff]{3}|(?:\x83[\x40-\x7e]){2}")  # The second is katakana in Shift-JIS.
_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
    (codecs.BOM_UTF8, "utf-8"),
)
_KINDS = {"code": "code", "markdown": "markdown", "heading": "markdown"}  # A later format may add others.
_COLOUR_CODE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
Outputs = list[dict[str, Any]]  # As nbformat has them.


class UnreadableError(WesError):
    """A file cannot be used. The message is the reason, without the file's name."""


class Decoded(NamedTuple):
    """`encoding` is that of the bytes after `mark`, the byte order mark."""

    text: str
    encoding: str
    mark: bytes = b""


class Format(StrEnum):
    """Of a notebook that is saved as text."""

    MARKDOWN = "markdown"
    SCRIPT = "script"
    MARIMO = "marimo"
    DATABRICKS = "databricks"
    NBDEV = "nbdev"


class Chunk(NamedTuple):
    """A cell of such a notebook, with its first and last line."""

    number: int
    start: int
    end: int


@dataclass(frozen=True)
class Part:
    """`cell` is the position from 1, or None for a plain file. `kind` is code, markdown or raw.

    Only `text_notebooks.as_code` gives `chunks`, and `wiring`: the lines on which marimo hands names between cells.
    """

    text: str
    cell: int | None = None
    kind: str = "code"
    id: str | None = None
    output: str = ""
    has_failed: bool = False
    chunks: tuple[Chunk, ...] = ()
    wiring: tuple[int, ...] = ()

    @property
    def has_magics(self) -> bool:
        """Whether it may, since a kernel runs it."""
        return self.cell is not None or bool(self.chunks)

    @property
    def lines(self) -> list[str]:
        # Not splitlines(): a form feed or U+2028 ends no line for Python or an editor.
        return self.text.removesuffix("\n").split("\n")


@dataclass(frozen=True)
class Document:
    parts: tuple[Part, ...]
    language: str = "python"
    format: Format | None = None

    def part(self, cell: int | None) -> Part | None:
        if cell and 0 < cell <= len(self.parts) and self.parts[cell - 1].cell == cell:
            return self.parts[cell - 1]
        return next((part for part in self.parts if part.cell == cell), None)


def source_digest(document: Document) -> str:
    """Changes with the source, but not with a notebook's outputs."""
    digest = hashlib.sha256(document.language.encode())
    for part in document.parts:
        digest.update(f"\0{part.kind}\0{part.text}".encode())
    return digest.hexdigest()[:32]


def is_notebook(path: str) -> bool:
    return path.lower().endswith(".ipynb")


def read_bytes(file: Path) -> bytes:
    limit = MAX_NOTEBOOK_BYTES if is_notebook(file.name) else MAX_TEXT_BYTES
    try:
        if not file.is_file():
            raise UnreadableError("not a file")
        if file.stat().st_size > limit:
            raise UnreadableError(f"larger than {limit // 1_000_000} MB")
        return file.read_bytes()
    except OSError as error:
        raise UnreadableError(error.strerror or str(error)) from error


def read_document(file: Path) -> Document:
    return parse_document(file.name, read_bytes(file))


def parse_document(path: str, data: bytes) -> Document:
    text = decode(data).text
    if not is_notebook(path):
        return Document((Part(clean_text(text)),))
    try:
        return notebook_document(json.loads(text, strict=False))
    except (ValueError, RecursionError) as error:
        why = IN_CONFLICT if has_conflict_marks(text) else f"not valid notebook JSON ({error})"
        raise UnreadableError(why) from error


def has_conflict_marks(text: str) -> bool:
    return re.search(r"(?m)^(?:<{7}|>{7})(?: |\r?$)", text) is not None


def decode(data: bytes) -> Decoded:
    for mark, encoding in _BYTE_ORDER_MARKS:
        if data.startswith(mark):
            return Decoded(data[len(mark) :].decode(encoding, "replace"), encoding, mark)
    if b"\0" in data[:8192]:
        raise UnreadableError("binary, or UTF-16 without a byte order mark")
    for encoding in filter(None, (declared_encoding(data), "utf-8")):
        try:
            return Decoded(data.decode(encoding), encoding)
        except (ValueError, LookupError):
            continue
    # A lone accent tells too little, and the guess would change with the next edit.
    encoding = likely_encodings(data)[0] if _OTHER_SCRIPT.search(data) else "cp1252"
    return Decoded(data.decode(encoding, "replace"), encoding)


def declared_encoding(data: bytes) -> str | None:
    declared = _CODING.match(data[:1024])
    return declared[1].decode() if declared else None


def notebook_document(notebook: Any) -> Document:
    """Read nbformat 3 or 4. Only the parts that we use need to be well formed."""
    try:
        sheets = notebook.get("worksheets") or [notebook]
        cells = [cell for sheet in sheets for cell in _listed(sheet["cells"])]
    except (AttributeError, KeyError, TypeError) as error:
        raise UnreadableError("not a notebook: it has no valid list of cells") from error
    parts = tuple(_cell_part(position, cell) for position, cell in enumerate(cells, 1))
    return Document(parts, notebook_language(notebook.get("metadata"), (p.text for p in parts if p.kind == "code")))


def saved_outputs(file: Path, position: int) -> Outputs:
    """A cell's outputs as the file has them, images included."""
    try:
        return list(json.loads(read_bytes(file), strict=False)["cells"][position - 1]["outputs"])
    except (ValueError, LookupError, TypeError):  # Markdown, or not saved yet.
        return []


def output_text(outputs: Outputs) -> str:
    """What a cell showed, as plain text. Images are named, never included."""
    pieces = (piece for piece in map(_output_piece, outputs) if piece is not None)
    text = _COLOUR_CODE.sub("", "\n".join(piece.rstrip("\n") for piece in pieces))
    # A progress bar redraws its line after each carriage return; only the last state was visible.
    return clean_text("\n".join(line.rstrip("\r").rpartition("\r")[2] for line in text.split("\n")))


def _output_piece(output: dict[str, Any]) -> str | None:
    try:
        if "ename" in output:
            return "\n".join(output.get("traceback") or [f"{output['ename']}: {output.get('evalue')}"])
        if "text" in output:
            return _joined(output["text"])
        if data := output.get("data"):
            image = next((kind for kind in data if kind.startswith("image/")), None)
            return f"[{image}]" if image else _joined(data.get("text/plain", "[rich output]"))
    except (AttributeError, TypeError):
        return "[damaged output]"
    return None


def _cell_part(position: int, cell: dict[str, Any]) -> Part:
    try:
        source = _joined(cell.get("source") or cell.get("input") or "")
        kind = _KINDS.get(cell["cell_type"], "raw")
    except (AttributeError, KeyError, TypeError) as error:
        raise UnreadableError(f"not a notebook: cell {position} has no valid type or source") from error
    cell_id = clean_text(cell["id"]) if isinstance(cell.get("id"), str) else None
    outputs = cell["outputs"] if isinstance(cell.get("outputs"), list) else []
    has_failed = any(isinstance(output, dict) and "ename" in output for output in outputs)
    return Part(clean_text(source), position, kind, cell_id, output_text(outputs), has_failed)


def _joined(text: str | list[str]) -> str:
    return text if isinstance(text, str) else "".join(_listed(text))


def _listed(value: object) -> list[Any]:
    """An object or a string would iterate too."""
    if not isinstance(value, list):
        raise TypeError("not a list")
    return value
