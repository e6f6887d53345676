"""What a refresh did to the results: the whole diff for the user's card, and as much as may be sent for the model."""

import json
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from jupyter_wes.agent.host import Run
from jupyter_wes.agent.tools.context import ToolContext
from jupyter_wes.agent.tools.freshness import Assessed, key_of
from jupyter_wes.base.errors import WesError
from jupyter_wes.base.text import clean_text
from jupyter_wes.editing.changes import unpacked
from jupyter_wes.notebook.comparison.outputs import MOST_READ, Form
from jupyter_wes.notebook.comparison.results import Change, LastShown, Results, ResultsDiff, Verdict, compare
from jupyter_wes.privacy.redactor import Redactor
from jupyter_wes.syntax.document import Outputs, output_text, read_bytes

_MOST_PICTURES = 2_000_000  # Characters in all. The conversation stores them.
_MOST_OUTPUTS = 100  # That a run inside `%wes` keeps.


class Comparison:
    """Made before the first cell runs. Its methods may block."""

    def __init__(self, context: ToolContext, before: Assessed) -> None:
        self._context = context
        self._staleness = before.staleness
        shown = _open_outputs(context, before.path)
        self._unsaved: dict[str, LastShown] = {}
        if shown is None:
            found = context.files.unsaved_outputs(before.path, before.document)
            self._unsaved = {key: found[at] for key, at in before.positions.items() if at in found}
            shown = _saved_outputs(context, before.path) | {id: run.outputs for id, run in context.runs.items()}
        cleared = _cleared_outputs(context, before.path)
        edited = {key_of(before.part(state)) for state in before.staleness.states.values() if state.is_edited}
        self._cleared = {key: cleared[key] for key in edited & cleared.keys() if not shown.get(key)}
        self._shown = shown

    def _old(self, key: str, new: Outputs) -> Outputs:
        """What an edit cleared is from the file, so it is not of a run that Wes made."""
        if (last := self._unsaved.get(key)) is None:
            return self._cleared.get(key) or self._shown.get(key, [])
        return last.to_compare_with(new) or ([] if last.has_displays else self._cleared.get(key, []))

    def finish(self, after: Assessed, runs: Mapping[str, Run], asked_for: Collection[str]) -> tuple[ResultsDiff, str]:
        """The diff of the cells that ran, which are named by their keys, and what the model hears of it."""
        context = self._context
        shown = _open_outputs(context, after.path) or {}
        places = {key: position for key, position in after.positions.items() if key in runs}
        new = {position: shown.get(key, runs[key].outputs) for key, position in places.items()}
        old = {position: self._old(key, new[position]) for key, position in places.items()}
        cut = [at for at in new if context.host.is_in_a_cell and max(len(old[at]), len(new[at])) >= _MOST_OUTPUTS]
        since = max((run.number for run in self._staleness.runs), default=0)
        written = sorted({subject for run in after.staleness.runs if run.number > since for subject in run.writes})
        was, now = ({s: each.now[s] for s in written if s in each.now} for each in (self._staleness, after.staleness))
        diff = compare(Results(old, was), Results(new, now, cut))

        redactor = context.output_redactor()
        changed = {change.cell for change in diff.outputs if change.verdict == Verdict.CHANGED}
        secret = {at for at in new if at in changed and _has_secret([*old[at], *new[at]], redactor)}
        diff = _stored(_without_values(diff, secret), redactor)
        if not context.client.settings.send_outputs:
            return diff, _without_values(diff, new).text()
        # A diff would tell it too little of these.
        whole = secret | {at for key, at in places.items() if key in asked_for or not old[at]}
        texts = {at: redactor.output(output_text(new[at])).strip() for at in sorted(whole)}
        told = [_without_moves(diff, whole).text(), *(f"[cell {at}]\n{text}" for at, text in texts.items() if text)]
        return diff, "\n".join(told)


def _open_outputs(context: ToolContext, path: str) -> dict[str, Outputs] | None:
    """In full, unlike those that a page tells of a run."""
    editor = context.host.editor
    return _by_key(editor.notebook(path)) if editor and editor.look(path) else None


def _saved_outputs(context: ToolContext, path: str) -> dict[str, Outputs]:
    with suppress(WesError, ValueError, LookupError, TypeError):  # Not saved yet, or saved as text.
        return _by_key(json.loads(read_bytes(context.workspace.locate(path)), strict=False))
    return {}


def _by_key(notebook: dict[str, Any]) -> dict[str, Outputs]:
    return {cell.get("id") or str(at): cell.get("outputs") or [] for at, cell in enumerate(notebook["cells"], 1)}


def _cleared_outputs(context: ToolContext, path: str) -> dict[str, Outputs]:
    """An edit clears its cell's outputs, and keeps them for Undo. They are what a refactoring must match."""
    changes = (change for turn in context.conversation.transcript.turns for change in turn.changes)
    cleared = {}
    for change in changes:
        if change.path == path and change.results:
            cell = json.loads(unpacked(change.results).decode(errors="surrogatepass"), strict=False)
            cleared[cell.get("id") or str(change.cell)] = cell.get("outputs") or []
    return cleared


def _has_secret(outputs: Outputs, redactor: Redactor) -> bool:
    """A diff quotes pieces, and a piece of a secret is not known for one."""
    texts = (clean_text(text[:MOST_READ]) for text in _texts(outputs))
    return any(redactor.output(text) != text for text in texts)


def _texts(outputs: Outputs) -> Iterator[str]:
    for output in outputs:
        yield output_text([output])
        yield str(output.get("evalue", ""))
        for kind, data in (output.get("data") or {}).items():
            if kind.startswith("text/") and kind != "text/plain":
                yield "".join(map(str, data)) if isinstance(data, list) else str(data)
            elif kind == "application/json":
                yield json.dumps(data, indent=1, default=str)


def _without_values(diff: ResultsDiff, cells: Collection[int]) -> ResultsDiff:
    """Even the names of a displayed table's columns are part of an output. An error's name is not."""

    def bare(change: Change) -> Change:
        is_told = change.verdict != Verdict.CHANGED or change.what == Form.ERROR
        return change if is_told or change.cell not in cells else replace(change, summary="changed")

    return _without_moves(replace(diff, outputs=[bare(change) for change in diff.outputs]), cells)


def _without_moves(diff: ResultsDiff, cells: Collection[int]) -> ResultsDiff:
    return replace(diff, outputs=[replace(c, moves=(), more_moves=0) if c.cell in cells else c for c in diff.outputs])


def _stored(diff: ResultsDiff, redactor: Redactor) -> ResultsDiff:
    """As an event holds it: masked, in tuples, and with the pictures that fit."""
    room = _MOST_PICTURES

    def kept(change: Change) -> Change:
        nonlocal room
        room -= sum(map(len, change.pictures))
        pictures = change.pictures if room >= 0 else ("", "")
        return replace(change, summary=redactor.output(change.summary), moves=tuple(change.moves), pictures=pictures)

    return replace(diff, outputs=tuple(map(kept, diff.outputs)), variables=tuple(map(kept, diff.variables)))
