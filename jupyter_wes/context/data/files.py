"""Data files: which they are, where they are, and what is said of them."""

import os
import re
from collections.abc import Collection, Iterator
from pathlib import Path

from jupyter_wes.context.data.parquet import parquet_schema
from jupyter_wes.context.data.schema import columns_text, rows_text
from jupyter_wes.context.data.text_tables import delimited_schema, json_lines_schema
from jupyter_wes.context.disclosure import outgoing
from jupyter_wes.syntax.document import UnreadableError
from jupyter_wes.workspace.files import NEVER_ENTERED
from jupyter_wes.workspace.root import Workspace
from jupyter_wes.workspace.secrets import may_hold_secrets
from jupyter_wes.workspace.windows import is_junction

_ENDING = re.compile(r"(?i)(?<=.)\.(?:(?P<delimited>csv|tsv)|(?P<json>jsonl|ndjson))(?:\.gz)?$|(?<=.)\.(?:parquet|pq)$")
_SEARCHED_ENTRIES = 50_000


def is_data_file(path: str) -> bool:
    return _ENDING.search(path) is not None


def data_files(workspace: Workspace, folder: str = "") -> Iterator[str]:
    """Ignored ones too, as data usually is."""
    seen = 0
    for parent, folders, names in os.walk(workspace.root / folder):
        is_environment = "pyvenv.cfg" in names or "conda-meta" in folders
        folders[:] = [] if is_environment else sorted(f for f in folders if f not in NEVER_ENTERED and f[0] != ".")
        folders[:] = [f for f in folders if not is_junction(Path(parent, f))]
        yield from (Path(parent, n).relative_to(workspace.root).as_posix() for n in sorted(names) if is_data_file(n))
        if (seen := seen + len(names) + len(folders)) > _SEARCHED_ENTRIES:
            return


def describe_file(workspace: Workspace, path: str, with_rows: bool, words: Collection[str] = ()) -> tuple[str, str]:
    """The schema, and the first rows or "". The ignore rules are the caller's to apply."""
    file = workspace.locate(path)
    real = file.relative_to(workspace.root).as_posix()
    if any(may_hold_secrets(name) or may_hold_secrets(_ENDING.sub("", name)) for name in (path, real)):
        raise UnreadableError("may hold secrets")
    try:
        if (ending := _ENDING.search(real)) is None or not file.is_file():
            raise UnreadableError("not a data file")
        if ending["delimited"]:
            schema = delimited_schema(file)
        else:
            schema = json_lines_schema(file) if ending["json"] else parquet_schema(file, with_rows)
        size = _size(file.stat().st_size)
    except OSError as error:
        raise UnreadableError(error.strerror or str(error)) from error
    text = f"{path}: {size}, {schema.summary}\nColumns: {columns_text(schema.columns, words=words)}"
    rows = rows_text([name for name, _ in schema.columns], schema.rows) if with_rows else ""
    return outgoing(text), outgoing(rows)


def _size(size: int) -> str:
    unit, scale = next(((u, s) for u, s in (("GB", 1e9), ("MB", 1e6), ("kB", 1e3)) if size >= s), ("", 0))
    return f"{size / scale:.1f} {unit}" if scale else f"{size} bytes"
