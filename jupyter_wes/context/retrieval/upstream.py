"""The cells that one cell rests on, to the start of the chain. A wrong value often begins far from where it shows."""

import re
from contextlib import suppress

from jupyter_wes.base.errors import WesError
from jupyter_wes.context.retrieval.candidates import Candidate, Form, length, note
from jupyter_wes.graph.model import Symbol
from jupyter_wes.graph.notebooks import Source
from jupyter_wes.graph.sources import Sources
from jupyter_wes.notebook.cells import Cells
from jupyter_wes.syntax.document import Part

_AT_EACH_END = 6
_MOST_SENT = 100
_MOST_RANGES = 20
_MOST_FUNCTIONS = 3
_FUNCTION_LINES = 25
_MESSAGE_CHARACTERS = 300
_QUOTED = re.compile(r"""['"`]([^'"`\n]{1,60})['"`]""")


def upstream(cells: Cells, sources: Sources, path: str, cell: Part) -> list[Candidate]:
    """The budget may not hold them all, so those that name what an error quotes come first, and then both ends."""
    chain: dict[Symbol, Source] = {}
    for source in cells.upstream(path, cell.cell or 0):
        if (source.symbol.path, source.symbol.cell) != (path, cell.cell):
            chain.setdefault(source.symbol, source)
    found = list(chain.values())
    words = _QUOTED.findall(cell.output.rstrip().rpartition("\n")[2][:_MESSAGE_CHARACTERS]) if cell.has_failed else []
    suspects = [source for source in found if words and _names_any(sources, source, words)]
    ranked = list(dict.fromkeys([*suspects[:_AT_EACH_END], *found[:_AT_EACH_END], *found[-_AT_EACH_END:], *found]))
    candidates = [_statements(source) for source in ranked[:_MOST_SENT]]
    if cell.has_failed:
        candidates[_AT_EACH_END:_AT_EACH_END] = _changers(cells, path, found)
    if rest := ranked[_MOST_SENT:]:
        text = f"It also rests on cells {_ranges(sorted({source.symbol.cell or 0 for source in rest}))}."
        candidates.insert(1, note(rest[0].symbol, "more cells upstream", text, "from the graph"))
    return candidates


def _statements(source: Source) -> Candidate:
    user = f"cell {source.user.cell}" if source.user.kind == "cell" else source.user.name
    verb = "may change" if source.confidence == "guess" and source.verb == "changes" else source.verb
    reason = f"{verb} {source.symbol.name}, which {user} uses"
    return Candidate(source.symbol, reason, Form.STATEMENTS, list(source.lines or [source.symbol.line]))


def _names_any(sources: Sources, source: Source, words: list[str]) -> bool:
    with suppress(WesError):
        text = "\n".join(sources.lines(source.symbol.path, source.symbol.cell))
        return any(re.search(rf"(?<!\w){re.escape(word)}(?!\w)", text) for word in words)
    return False


def _changers(cells: Cells, path: str, chain: list[Source]) -> list[Candidate]:
    """Where a cell changes a variable by calling a function, the call alone does not show how."""
    found: dict[Symbol, Candidate] = {}
    changes = [s.symbol for s in chain if s.verb == "changes" and s.confidence != "exact" and s.symbol.path == path]
    for changed in changes[:_AT_EACH_END]:
        for used in cells.used_by(path, changed.cell or 0):
            if used.kind in ("function", "method") and length(used) <= _FUNCTION_LINES:
                reason = f"called by cell {changed.cell}, which changes {changed.name}"
                found.setdefault(used, Candidate(used, reason, Form.BODY))
    return list(found.values())[:_MOST_FUNCTIONS]


def _ranges(numbers: list[int]) -> str:
    runs: list[list[int]] = []
    for number in numbers:
        if runs and (runs[-1][-1] == number - 1 or len(runs) == _MOST_RANGES):
            runs[-1][1:] = [number]
        else:
            runs.append([number])
    return ", ".join("-".join(map(str, run)) for run in runs)
