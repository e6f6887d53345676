"""Data files: where they are, and the description that is sent in their place. Live tables get the same words."""

import time
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress

from jupyter_wes.base.errors import WesError
from jupyter_wes.base.text import first_few, plural
from jupyter_wes.privacy.literals import is_secret_name
from jupyter_wes.privacy.masks import MASK
from jupyter_wes.privacy.redactor import Redactor
from jupyter_wes.syntax.document import UnreadableError
from jupyter_wes.syntax.file_kinds import holds_data
from jupyter_wes.tables.columnar import type_text
from jupyter_wes.tables.model import FIRST_ROWS, Detail, Table, Values
from jupyter_wes.tables.reading import NoTableError, is_data_file, is_secret_table, read_data
from jupyter_wes.workspace.files import Files
from jupyter_wes.workspace.root import Workspace

SAMPLE_ROWS = FIRST_ROWS
SAMPLE_COLUMNS = 20
MANY_COLUMNS = 100
FEW_COLUMNS = 25
_LAST_COLUMNS = 3  # A target or a new column is usually at the end.
_CELL_CHARACTERS = 60
_TYPE_CHARACTERS = 400
_TABLES_WITH_VALUES = 5
_NAMED_TABLES = 100
_CODE_SECONDS = 1

Column = tuple[object, str]  # A name and a type.


def data_files(workspace: Workspace, folder: str = "") -> Iterator[str]:
    """Ignored ones too, as data usually is."""
    return Files(workspace).with_ignored(is_data_file, folder)


def describe_file(workspace: Workspace, path: str, with_values: bool, words: Collection[str] = ()) -> tuple[str, str]:
    """The schema, and the values or "". The ignore rules are the caller's to apply."""
    try:
        return describe_tables(workspace, path, with_values, words)
    except NoTableError:
        size = _size(workspace.locate(path).stat().st_size)
        return f"{path}: {size}, data, which read shows once the user approves", ""


def describe_tables(workspace: Workspace, path: str, with_values: bool, words: Collection[str] = ()) -> tuple[str, str]:
    """Like `describe_file`, but raises `NoTableError` for such data as a log."""
    file = workspace.locate(path)
    real = file.relative_to(workspace.root).as_posix()
    if is_secret_table(path) or is_secret_table(real):
        raise UnreadableError("may hold secrets")
    if not (is_data_file(real) or holds_data(workspace.root, real)):
        raise UnreadableError("not a data file")
    detail = Detail.VALUES if with_values else Detail.SCHEMA
    data = read_data(file, detail)
    is_numbered = data.format.startswith("CSV") and all(isinstance(one.name, int) for one in data.tables[0].columns)
    if is_numbered and (in_code := _columns_in_code(workspace, real)):
        data = read_data(file, detail, in_code)
    described = [table for table in data.tables if table.size]
    most = MANY_COLUMNS if len(described) < 4 else FEW_COLUMNS
    texts = [_table_text(table, most, words) for table in described]
    if rest := [table.name for table in data.tables if not table.size]:
        texts.append(f"Not described: {first_few(rest, _NAMED_TABLES)}")
    is_single = len(described) == 1 and not described[0].name
    heading = ", ".join([f"{path}: {_size(file.stat().st_size)}", data.format, *data.facts])
    text = f"{heading}, {texts[0]}" if is_single else "\n".join([heading, *texts])
    redactor = Redactor(workspace.home)
    with_rows = [table for table in described if table.first_rows][:_TABLES_WITH_VALUES]
    return redactor.output(text), "\n\n".join(_values_text(table, words, redactor) for table in with_rows)


def _columns_in_code(workspace: Workspace, path: str) -> frozenset[str]:
    """Those that the indexed code reads from the file. None without an index, or if it takes long to tell."""
    from jupyter_wes.graph.data.flow import DataFlow  # Most files have a header that speaks for itself.
    from jupyter_wes.graph.queries import open_graph

    with suppress(WesError), open_graph(workspace) as graph:
        flow = DataFlow(graph, deadline=time.thread_time() + _CODE_SECONDS)
        uses = flow.affected_by(flow.project.with_word(path.rpartition("/")[2]))
        return frozenset(use.name for use in uses if any(origin.source == path for origin in use.origins))
    return frozenset()


def _table_text(table: Table, most: int, words: Collection[str]) -> str:
    size = f"{table.size} × {plural(len(table.columns), 'column')}" if table.columns else table.size
    shares = {column.missing for column in table.columns}
    facts = [size, *table.facts, *(["nothing missing"] if shares == {0} else [])]
    lines = [f"{f'{table.name}: ' if table.name else ''}{'; '.join(facts)}"]
    if table.load and not table.load.endswith("(path)"):
        lines.append(f"Load: {table.load}")
    if table.columns:
        typed = [(each.name, clipped(each.type, _TYPE_CHARACTERS) + _missing(each.missing)) for each in table.columns]
        lines.append(f"Columns: {columns_text(typed, most, words)}")
    return "\n".join(lines)


def _missing(share: float | None) -> str:
    if not share:
        return ""
    rounded = "under 1%" if share < 0.01 else "over 99%" if 0.99 < share < 1 else f"{share:.0%}"
    return f" ({rounded} missing)"


def _values_text(table: Table, words: Collection[str], redactor: Redactor) -> str:
    lines = [redactor.output(rows_text([column.name for column in table.columns], table.first_rows))]
    for n, column in enumerate(table.columns):
        is_wanted = n < SAMPLE_COLUMNS or str(column.name) in words
        if is_wanted and column.values and column.values.distinct and not is_secret_name(str(column.name)):
            lines.append(redactor.output(f"{clipped(repr(column.name))} has {_summary(column.values, redactor)}"))
    return "\n".join([table.name, *lines] if table.name else lines)


def _summary(values: Values, redactor: Redactor) -> str:
    def shown(value: object) -> str:
        return clipped(redactor.output(str(value)[: _CELL_CHARACTERS * 10])).replace("\n", "\\n")

    text = plural(values.distinct, "distinct value")
    if values.span:
        text += f", from {shown(values.span[0])} to {shown(values.span[1])}"
    if values.frequent:
        text += f"; most often {', '.join(f'{shown(value)} ({count:,})' for value, count in values.frequent)}"
    return text


def _size(size: int) -> str:
    for unit, scale in (("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if size >= scale:
            return f"{size / scale:.1f} {unit}"
    return f"{size} bytes"


# A table as text


def columns_text(columns: Sequence[Column], most: int = MANY_COLUMNS, words: Collection[str] = ()) -> str:
    """Names are quoted, so that a stray space shows. Of many: those among `words`, the first and the last."""
    wanted = [n for n, (name, _) in enumerate(columns) if str(name) in words][: most // 2]
    ranked = [*wanted, *range(len(columns))[-_LAST_COLUMNS:], *range(len(columns))[:most]]
    kept = set(list(dict.fromkeys(ranked))[:most])
    shown = []
    for n in sorted(kept):
        gap = "…, " if n and n - 1 not in kept else ""
        shown.append(f"{gap}{clipped(repr(columns[n][0]))}: {columns[n][1]}")
    rest = Counter(kind.partition(" (")[0] for n, (_, kind) in enumerate(columns) if n not in kept)
    if not rest:
        return ", ".join(shown)
    kinds = ", ".join(f"{number:,} {kind}" for kind, number in rest.most_common(5))
    return f"{', '.join(shown)}\nNot listed: {plural(rest.total(), 'column')} ({kinds})"


def rows_text(names: Sequence[object], rows: Iterable[Sequence[object]]) -> str:
    """What stands under a name such as `password` is masked."""
    secret = {n for n, name in enumerate(names) if is_secret_name(str(name))}
    masked = ([MASK if n in secret and cell is not None else cell for n, cell in enumerate(row)] for row in rows)
    lines = []
    for row in (names, *masked):
        cells = [clipped(str(cell)).replace("\n", "\\n") for cell in row[:SAMPLE_COLUMNS]]
        if len(row) > SAMPLE_COLUMNS:
            cells.append("…")
        lines.append(" | ".join(cells))
    return "\n".join(lines)


def type_name(dtype: object) -> str:
    return clipped(type_text(dtype), 2 * _CELL_CHARACTERS)


def clipped(text: str, most: int = _CELL_CHARACTERS) -> str:
    return text if len(text) <= most else f"{text[:most]}…"
