"""`rename` and `move`: changes to many files that the graph writes, so that the model need not."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from pydantic import Field

from jupyter_wes.agent.tools.base import Arguments, Offer, tool
from jupyter_wes.agent.tools.changing import make_changes
from jupyter_wes.agent.tools.context import ToolContext
from jupyter_wes.base.errors import WesError
from jupyter_wes.base.text import first_few, plural
from jupyter_wes.base.threads import off_loop
from jupyter_wes.conversation.transcript import Turn
from jupyter_wes.editing.changes import Change
from jupyter_wes.editing.refactoring.move import Move, plan_move
from jupyter_wes.editing.refactoring.rename import plan_rename
from jupyter_wes.editing.refactoring.renaming import Renaming, Unsure, plan_unsure
from jupyter_wes.graph.indexer import Index
from jupyter_wes.graph.overlay import open_live_graph
from jupyter_wes.llm.messages import ToolCall
from jupyter_wes.syntax.document import Document, is_notebook

_LISTED_TOKENS = 1200
_HOW_TO_TAKE = 'Unsure, so unchanged. To rename any, repeat the call with also: numbers, kinds ("guess") or paths.'


class RenameArguments(Arguments):
    symbol: str = Field(
        description="name, Class.method, function.parameter, column:name; path::name if there are several"
    )
    new: str
    also: list[int | str] = Field([], description="unsure places: numbers, paths, guess, string, text, comment or doc")


@tool(
    "a symbol, func.param or column:name everywhere, listing all that it leaves. Namesakes stay.",
    Offer.DEFERRED,
    acts=True,
)
async def rename(context: ToolContext, call: ToolCall, arguments: RenameArguments) -> str:
    also = {str(each) for each in arguments.also}
    turn = context.conversation.transcript.turns[-1]
    if also and (earlier := _made_earlier(context, arguments)):
        return await _take_along(context, call, earlier, also)

    def plan() -> Renaming:
        Index.of(context.workspace).update()
        with open_live_graph(context.workspace, {}, context.host.imported) as graph:
            return plan_rename(graph, _unsaved(context), arguments.symbol, arguments.new, also)

    renaming = turn.renamings[call.id] = await off_loop("rename", plan)
    places = [one.place for one in renaming.unsure]
    report = await make_changes(context, call, renaming.changes, f"Rename {renaming.old} to {renaming.new}", places)
    rows = await off_loop("look", lambda: _rows(context, renaming.unsure))
    return "\n".join(filter(None, [_summary(context, call), _HOW_TO_TAKE if rows else "", *rows, report]))


def told_to_user(context: ToolContext, call: ToolCall) -> str:
    """What a rename did, in Markdown."""
    rows = _rows(context, context.conversation.transcript.turns[-1].renamings[call.id].unsure)
    listing = ["Unsure, so left for you to decide:", "", *(f"    {row}" for row in rows)] if rows else []
    return "\n".join([_summary(context, call), "", *listing]).strip()


def leaves_unsure_code(turn: Turn, call: ToolCall) -> bool:
    """Whether the call was a rename that lists, for the first time, places that may now be broken."""
    renaming = turn.renamings.get(call.id)
    return renaming is not None and bool(renaming.changes) and any(one.is_code for one in renaming.unsure)


def _made_earlier(context: ToolContext, arguments: RenameArguments) -> Renaming | None:
    for turn in reversed(context.conversation.transcript.turns):
        for call_id, renaming in reversed(turn.renamings.items()):
            stands = call_id in turn.work and turn.work[call_id].changes and not turn.is_undone
            if stands and (renaming.symbol, renaming.new) == (arguments.symbol, arguments.new):
                return renaming
    return None


async def _take_along(context: ToolContext, call: ToolCall, renaming: Renaming, also: set[str]) -> str:
    """The symbol has its new name by now, so the places are those that its rename listed, under the same numbers."""
    chosen = [one for one in renaming.unsure if also & {str(one.number), one.kind, one.path} and one.columns]
    unknown = also - {name for one in chosen for name in (str(one.number), one.kind, one.path)}
    if not chosen or any(map(str.isdecimal, unknown)):
        raise WesError(f"No unsure place that holds {renaming.old} is called {', '.join(sorted(unknown))}.")

    def plan() -> tuple[Change, ...]:
        documents = {path: context.files.current_notebook(path)[1] for path in {one.path for one in chosen}}
        return plan_unsure(documents, renaming.old, renaming.new, chosen)

    changes = await context.reading(call, plan)
    report = await make_changes(context, call, changes, f"Rename more of {renaming.old} to {renaming.new}")
    if context.work_of(call).dropped:
        return report
    left = tuple(one for one in renaming.unsure if one not in chosen)
    context.conversation.transcript.turns[-1].renamings[call.id] = replace(renaming, changes=(), unsure=left)
    return f"Renamed in {plural(len(chosen), 'more line')}; {len(left) or 'none'} left.\n{report}".strip()


def _summary(context: ToolContext, call: ToolCall) -> str:
    renaming = context.conversation.transcript.turns[-1].renamings[call.id]
    done = f"Renamed `{renaming.old}` to `{renaming.new}`"
    if context.work_of(call).dropped:
        return f"{done}, but for the parts that were dropped."
    sentences = [f"{done}: {plural(renaming.places, 'place')} in {_changed_lines(renaming.changes)}."]
    if namesakes := renaming.namesakes:
        where = first_few(list(dict.fromkeys(namesakes)))
        sentences.append(f"Left {plural(len(namesakes), 'use')} of other symbols, in {where}.")
    sentences += renaming.gaps or ["All files were searched." if renaming.unsure else "The name occurs nowhere else."]
    return " ".join([*sentences, *renaming.notes])


def _changed_lines(changes: Sequence[Change]) -> str:
    """As in `load.py:5, 9, plots.ipynb cell 3:1, cell 4:2`. A rename adds and removes no line."""
    files: dict[str, list[str]] = {}
    for change in changes:
        pairs = enumerate(zip(change.old.split("\n"), change.new.split("\n"), strict=False), change.line)
        cell = f"cell {change.cell}:" if change.cell else ""
        files.setdefault(change.path, []).extend(f"{cell}{number}" for number, (old, new) in pairs if old != new)
    return first_few([f"{path}{' ' if is_notebook(path) else ':'}{first_few(lines)}" for path, lines in files.items()])


def _rows(context: ToolContext, unsure: Sequence[Unsure]) -> list[str]:
    """Each line is as the file has it, so that an edit can quote it."""
    rows: list[str] = []
    room = context.client.budget.share(_LISTED_TOKENS)
    for one in unsure:
        text = "(data)" if context.files.withholds(one.path) else one.excerpt
        row = f"{one.number} {one.kind} {one.place}: {text}"
        room -= context.client.count(row)
        if room < 0:
            rest = unsure[len(rows) :]
            kinds = ", ".join(f"{count} {kind}" for kind, count in Counter(each.kind for each in rest).items())
            return [*rows, f"and {kinds}, in {first_few(list(dict.fromkeys(each.path for each in rest)))}"]
        rows.append(row)
    return rows


class MoveArguments(Arguments):
    symbol: str = Field(description="a function or class; several with commas")
    path: str = Field(description="a new or existing .py file")


@tool("to a module. Its imports go with it. An import is left in its place.", Offer.DEFERRED, acts=True)
async def move(context: ToolContext, call: ToolCall, arguments: MoveArguments) -> str:
    symbols = [symbol.strip() for symbol in arguments.symbol.split(",") if symbol.strip()]
    path = context.files.path_of(arguments.path)

    def plan() -> Move:
        Index.of(context.workspace).update()
        with open_live_graph(context.workspace, {}, context.host.imported) as graph:
            return plan_move(graph, _unsaved(context), symbols, path)

    planned = await off_loop("move", plan)
    report = await make_changes(context, call, planned.changes, f"Move {', '.join(symbols)} to {path}")
    if context.work_of(call).dropped:
        return report
    gained = f", with `{'; '.join(planned.imports)}`" if planned.imports else ""
    places = ", ".join(change.place for change in planned.changes[1:])
    left = "; ".join(filter(None, planned.left.split("\n")))
    return f"Moved to {path}{gained}. In {places} now: `{left}`.\n{report}".strip()


def _unsaved(context: ToolContext) -> dict[str, Document]:
    """Only an editor's text can be changed in place. Without one, a change is made to the saved file."""
    unsaved = context.host.editor.unsaved() if context.host.editor else None
    return {path: document for path, document in (unsaved or {}).items() if not context.files.why_private(path)}
