"""The tools that only read: `read`, `graph` and `inspect`. A sub-agent has these, and those of searching.py."""

import textwrap
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import groupby
from pathlib import Path

from pydantic import Field

from jupyter_wes.agent.tools.base import Arguments, Offer, ToolOutput, Whole, tool
from jupyter_wes.agent.tools.context import LINE_CHARACTERS, PrivateFileError, ResultLimit, ToolContext
from jupyter_wes.agent.tools.searching import list_files, search
from jupyter_wes.base.errors import WesError
from jupyter_wes.context.data_files import describe_file, describe_tables
from jupyter_wes.context.items import Item
from jupyter_wes.context.retrieval.candidates import DEFINITIONS, Candidate, Form
from jupyter_wes.context.retrieval.excerpts import Piece, pieces_of
from jupyter_wes.graph.data.families import column_named
from jupyter_wes.graph.data.impact import callers_of, impact_of
from jupyter_wes.graph.indexer import refresh_briefly
from jupyter_wes.graph.model import Relation, Symbol, place
from jupyter_wes.graph.overlay import open_live_graph
from jupyter_wes.graph.queries import Graph, open_graph
from jupyter_wes.graph.sources import Sources
from jupyter_wes.llm.messages import ToolCall
from jupyter_wes.notebook.live import NO_KERNEL, LiveKernel, Origin, has_content
from jupyter_wes.privacy.literals import is_secret_name
from jupyter_wes.privacy.masks import MASK
from jupyter_wes.privacy.redactor import WITH_VALUES, Consent
from jupyter_wes.syntax.document import Document, Part, UnreadableError
from jupyter_wes.syntax.file_kinds import holds_data, kind_by_name
from jupyter_wes.syntax.shown import shown_document, shown_lines
from jupyter_wes.tables.reading import NoTableError, has_text, is_data_file, is_secret_table
from jupyter_wes.workspace.files import Files

SYMBOL = "name, Class.method or path::Class.method"
_OUTLINE_CHARACTERS = 100
_MEANINGS_READ = 3
_LABEL_TOKENS = 5
_SEVERAL = 2  # Several symbols may take the room of so many results.
_RANGE = ("start_line", "end_line")
_MOSTLY = 0.8  # Less of a source file than this is seldom the part that was wanted.
_FEWEST_DEFINITIONS = 3
_READ = "read by the model"


class GraphArguments(Arguments):
    relation: Relation
    symbol: str = Field(description=SYMBOL)
    skip: Whole = 0


@tool("callers, callees, implementations or impact (also of a path or column:NAME).", Offer.DEFERRED)
def graph(context: ToolContext, call: ToolCall, arguments: GraphArguments) -> str:
    delay = refresh_briefly(context.workspace)
    with open_live_graph(context.workspace, context.files.unsaved, context.host.imported) as opened:
        sources = Sources(opened, context.files.unsaved)
        live = context.host.notebook.live_columns if context.host.notebook else None
        if arguments.relation == "callers":
            found = callers_of(opened, sources, arguments.symbol, live=live)
        elif arguments.relation == "impact" or column_named(arguments.symbol):
            found, _ = impact_of(opened, sources, arguments.symbol, live=live)
        else:
            found = opened.related(arguments.relation, arguments.symbol)
    found.sort(key=lambda row: row.confidence == "guess")
    rows = [f"{r.name} at {place(r.path, r.cell, r.line)}: {r.reason} ({r.confidence})" for r in found]
    listing = context.limit.listing(rows, arguments.skip) or "The graph has none."
    return "\n".join(filter(None, [listing, *found.gaps, delay]))


class ReadArguments(Arguments):
    symbol: str = ""
    path: str = ""
    start_line: Whole = 1
    end_line: Whole | None = None
    cell: Whole | None = None
    end_cell: Whole | None = None
    skip: Whole = 0


@tool('Read symbols ("f, Class.g, path::h"), lines or cells.')
async def read(context: ToolContext, call: ToolCall, arguments: ReadArguments) -> ToolOutput:
    if not (arguments.symbol or arguments.path or arguments.cell):
        raise WesError("Give a symbol or a path.")
    reader = _read_symbols if arguments.symbol else _read_file
    return await context.reading(call, lambda: reader(context, arguments))


def _read_file(context: ToolContext, arguments: ReadArguments) -> ToolOutput:
    if schema := _schema(context, arguments):
        return ToolOutput(schema)
    path, document = context.files.open(arguments.path or context.files.notebook_path(None))
    part = document.part(None) or document.part(arguments.cell)
    if part is None and arguments.cell is None:
        cells = _cells(context, path, document.parts)
        if len(cells.items) == sum(map(has_content, document.parts)) > 0 and not arguments.skip:
            return cells
        return ToolOutput(_outline(context, path, document, arguments.skip))
    if part is None:
        raise WesError(f"{path} has {len(document.parts)} cells.")
    if part.cell and (arguments.end_cell or 0) > part.cell:
        return _cells(context, path, document.parts[part.cell - 1 : arguments.end_cell])
    lines = shown_lines(path, part)
    start = max(arguments.start_line, 1)
    end = len(lines) if arguments.end_line is None else min(arguments.end_line, len(lines))
    if start > end:
        raise WesError(f"That range is empty; there are {len(lines)} lines.")
    if start == end and len(lines[start - 1]) > LINE_CHARACTERS:
        pieces = context.limit.listing(context.limit.wrapped([lines[start - 1]]), arguments.skip)
        return ToolOutput(f"{place(path, part.cell, start)}, wrapped at {LINE_CHARACTERS} characters\n{pieces}")
    is_ranged = part.cell or not arguments.model_fields_set.isdisjoint(_RANGE)
    if (
        not is_ranged
        and len(context.limit.fitting(lines)) < len(lines) * _MOSTLY
        and (rows := _definitions(context, path))
    ):
        listing = context.limit.listing(rows, arguments.skip)
        return ToolOutput(f"{path} has {len(lines)} lines, too many for one read. It defines, by line:\n{listing}")
    output = _range(context.limit, path, path, part.cell, lines, start, end)
    return replace(output, items=()) if path in context.files.approved else output


def _schema(context: ToolContext, arguments: ReadArguments) -> str:
    """Of a table, unless its lines are asked for, or may be read, and it has lines to give."""
    if not arguments.path or arguments.path in context.files.unsaved:
        return ""
    path = context.files.path_of(arguments.path)
    file = context.workspace.root / path
    if not (file.is_file() and holds_data(context.workspace.root, path)) or is_secret_table(path):
        return ""
    if path not in context.files.approved and (why := context.files.why_private(path)):
        raise PrivateFileError(path, why)
    has_lines = has_text(file)
    is_allowed = path in context.files.approved or not context.files.withholds(path)
    is_ranged = not arguments.model_fields_set.isdisjoint(_RANGE)
    if has_lines and (is_ranged or (is_allowed and not is_data_file(path))):
        return ""
    try:
        schema, values = describe_tables(context.workspace, path, not context.files.withholds(path))
    except UnreadableError as error:
        if has_lines or isinstance(error, NoTableError):
            return ""
        raise WesError(f"Cannot read {arguments.path}: {error}.") from error
    hint = "[for its text, give start_line and end_line; the user may be asked]" if has_lines else ""
    return _fitted(context, "\n".join(filter(None, [schema, values, hint])))


def _definitions(context: ToolContext, path: str) -> list[str]:
    """A row for each function or class, with its members. None of a file that has hardly any, or is private."""
    with suppress(UnreadableError), open_graph(context.workspace) as graph:
        symbols = Sources(graph, context.files.unsaved).symbols(path)
        named = [s for s in symbols if s.kind in DEFINITIONS and s.name.count(".") <= 1]
        rows = []
        for owner, group in groupby(named, lambda symbol: symbol.name.partition(".")[0]):
            names = [f"{symbol.line} {symbol.name.removeprefix(owner) or owner}" for symbol in group]
            rows += textwrap.wrap(", ".join(names), LINE_CHARACTERS)
        return rows if len(named) >= _FEWEST_DEFINITIONS else []
    return []


def _cells(context: ToolContext, path: str, parts: Sequence[Part]) -> ToolOutput:
    """As many as fit whole."""
    texts = [path]
    items = []
    room = context.limit.tokens
    for part in filter(has_content, parts):
        lines = shown_lines(path, part)
        text = "\n".join(lines)
        tokens = context.limit.count(text)
        room -= tokens + _LABEL_TOKENS
        if room < 0:
            texts.append(f"[cut; read on with cell={part.cell}]")
            break
        texts.append(f"[cell {part.cell}{'' if part.kind == 'code' else f', {part.kind}'}]\n{text}")
        items.append(Item(path, path, part.cell, 1, len(lines), text, tokens, _READ, True, True))
    return ToolOutput("\n".join(texts), () if path in context.files.approved else tuple(items))


def _meanings(graph: Graph, name: str, path: str) -> list[Symbol]:
    """A few namesakes cost less than the request that would choose among them."""
    name = f"{path}::{name}" if path and "::" not in name else name
    found = graph.matching(name)
    if 1 < len({symbol.full_name for symbol in found}) <= _MEANINGS_READ:
        return found
    return graph.find(name)[-_MEANINGS_READ:]


def _read_symbols(context: ToolContext, arguments: ReadArguments) -> ToolOutput:
    with open_graph(context.workspace) as graph:
        sources = Sources(graph, context.files.unsaved)
        names = [arguments.symbol] if graph.matching(arguments.symbol) else arguments.symbol.split(",")
        found: list[Symbol] = []
        faults = []
        for name in names:
            try:
                found += map(sources.current, _meanings(graph, name.strip(), arguments.path))
            except WesError as error:
                faults.append(str(error))
        if not found:
            raise WesError("\n".join(faults))
        outputs = []
        room = context.limit.tokens * _SEVERAL
        for symbol in found:
            if room < context.limit.tokens // 2:
                faults.append(f"No room is left for {symbol.name}: read it in another call.")
                continue
            share = replace(context.limit, tokens=min(room, context.limit.tokens))
            outputs.append(_symbol(share, symbol, sources.lines(symbol.path, symbol.cell), arguments))
            room -= context.limit.count(outputs[-1].text)
    items = tuple(item for output in outputs for item in output.items if item.path not in context.files.approved)
    return ToolOutput("\n\n".join([*(output.text for output in outputs), *faults]), items)


def _symbol(limit: ResultLimit, symbol: Symbol, lines: list[str], arguments: ReadArguments) -> ToolOutput:
    """Without its overloads and the rest of a long docstring, unless lines of it are asked for."""
    start = max(arguments.start_line, symbol.start_line)
    end = min(arguments.end_line or symbol.end_line, symbol.end_line)
    is_ranged = start <= end and not arguments.model_fields_set.isdisjoint(_RANGE)
    pieces = [Piece(start, end)] if is_ranged else pieces_of(Candidate(symbol, _READ, Form.WHOLE), lines)
    texts: list[str] = []
    items: list[Item] = []
    for piece in pieces:
        if limit.tokens <= 0 and texts:
            texts.append(f"[cut; read on with start_line={piece.start}]")
            break
        output = _range(limit, symbol.name, symbol.path, symbol.cell, lines, piece.start, piece.end)
        heading, _, text = output.text.partition("\n")
        if texts:
            heading = f"[from line {piece.start}, {piece.mark}]"
        texts += [heading, text]
        items += output.items
        if not output.items or output.items[0].end_line < piece.end:
            break
        limit = replace(limit, tokens=limit.tokens - limit.count(output.text))
    whole = (symbol.start_line, symbol.end_line)
    return ToolOutput("\n".join(texts), tuple(replace(i, is_whole=(i.start_line, i.end_line) == whole) for i in items))


def _range(
    limit: ResultLimit, name: str, path: str, cell: int | None, lines: list[str], start: int, end: int
) -> ToolOutput:
    kept = limit.fitting(lines[start - 1 : end])
    last = start + len(kept) - 1
    text = "\n".join(kept)
    shown = f"{place(path, cell, start, last)} of {len(lines)} lines\n{text}"
    if last < end:
        shown += f"\n[cut; read on with start_line={last + 1}, end_line={end}]"
    if kept != lines[start - 1 : last]:
        return ToolOutput(f"{shown}\n[read a long line alone to get all of it]")
    is_whole = len(kept) == len(lines)
    item = Item(name, path, cell, start, last, text, limit.count(text), _READ, True, is_whole)
    return ToolOutput(shown, (item,))


def _outline(context: ToolContext, path: str, document: Document, skip: int) -> str:
    rows = [
        f"cell {part.cell} ({part.kind}, {len(part.lines)} lines): {part.text.strip()[:_OUTLINE_CHARACTERS]!r}"
        for part in shown_document(path, document).parts
    ]
    return f"{path}: {len(rows)} cells\n{context.limit.listing(rows, skip)}"


class InspectArguments(Arguments):
    name: str = ""


@tool("Describe a data file. Or a live variable, or a library's function.", Offer.DEFERRED_WITHOUT_KERNEL)
async def inspect(context: ToolContext, call: ToolCall, arguments: InspectArguments) -> str:
    return await context.reading(call, lambda: describe(context, arguments.name))


def describe(context: ToolContext, name: str) -> str:
    name = name.strip().removeprefix("@").removesuffix(WITH_VALUES).removesuffix("()")  # Only the user can opt in.
    kernel = context.host.notebook.kernel if context.host.notebook else None
    is_file = is_data_file(name) or ("." in name and not (kernel and kernel.look(name)) and kind_by_name(name) is None)
    if is_file and (path := _existing(context, name)):
        text = _describe_file(context, path)
    elif is_data_file(name) and not (kernel and (kernel.look(name) or kernel.look_in_modules(name))):
        raise WesError(f"There is no file {name}.")
    elif context.host.notebook is None:
        raise WesError("No notebook is open, so there are no variables.")
    elif kernel is None:
        raise WesError(f"{NO_KERNEL}. To look at one, run {context.host.notebook.document.language.title()} code.")
    elif name:
        text = _describe_object(context, kernel, name)
    else:
        text = "\n".join(f"{variable}: {kind}" for variable, kind in kernel.variables()) or "There are no variables."
    return _fitted(context, text)


def _fitted(context: ToolContext, text: str) -> str:
    rows = text.split("\n")
    kept = context.limit.fitting(pieces := context.limit.wrapped(rows))
    return text if len(kept) == len(pieces) else "\n".join([*kept, f"[{len(pieces) - len(kept):,} more lines]"])


def _existing(context: ToolContext, name: str) -> str | None:
    """From the root, or from the notebook's folder as its code would write it."""
    beside = [(Path(context.host.notebook.path).parent / name).as_posix()] if context.host.notebook else []
    refusal = None
    for path in (name, *beside):
        try:
            with suppress(OSError):
                if (file := context.workspace.locate(path)).exists():
                    return file.relative_to(context.workspace.root).as_posix()
            refusal = None
        except WesError as error:
            refusal = error
    if refusal:
        raise refusal
    return None


def _describe_file(context: ToolContext, path: str) -> str:
    if path not in context.files.approved and not Files(context.workspace).includes(path):
        raise PrivateFileError(path, "is ignored by the project")
    try:
        return "\n".join(
            filter(None, describe_file(context.workspace, path, Consent(context.workspace.home).to_values))
        )
    except UnreadableError as error:
        raise WesError(f"Cannot inspect {path}: {error}.") from error


def _describe_object(context: ToolContext, kernel: LiveKernel, name: str) -> str:
    if not all(part.isidentifier() for part in name.split(".")):
        raise WesError("Give a name such as df or model.fit. Expressions are not evaluated.")
    seen = kernel.look(name) or kernel.look_in_modules(name)
    if seen is None:
        raise WesError(f"The kernel has no {name}. Nothing is imported, and no property is evaluated, to find it.")
    lines = [seen.text, _whereabouts(context, seen.origin) if seen.origin else ""]
    if seen.is_data and Consent(context.workspace.home).to_values:
        lines.append(MASK if is_secret_name(name.rpartition(".")[2]) else kernel.values(name))
    elif seen.is_data:
        lines.append(f"Values are withheld. The user can send them by writing @{name}{WITH_VALUES}.")
    return context.output_redactor().output("\n".join(filter(None, lines)))


def _whereabouts(context: ToolContext, origin: Origin) -> str:
    where = "a cell"
    if origin.file:
        try:
            where = context.workspace.relative(Path(origin.file))
        except ValueError:
            where = "a file outside the workspace"
    return f"{origin.name or 'It'} is defined in {where}."


READING_TOOLS = (graph, inspect, list_files, read, search)
