"""What the model must know beyond the code: which results are out of date, and what the variables have been through.

All of it comes from the kernel's journal. Where the kernel holds what a fresh run would, there is nothing to send.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from jupyter_wes.base.text import clean_text, first_few
from jupyter_wes.context.items import Item
from jupyter_wes.context.retrieval.candidates import (
    EARLIER_CODE,
    HISTORY,
    VARIABLE,
    WARNING,
    Candidate,
    cell_symbol,
    span,
)
from jupyter_wes.notebook.cell_states import FOLLOWING, CellState, Why
from jupyter_wes.notebook.explaining import UP_TO_DATE, Explainer
from jupyter_wes.notebook.history import Names, Standing, history_of, runs_behind
from jupyter_wes.notebook.journal import ABSENT, CellRun, Kind, Subject, variable
from jupyter_wes.notebook.live import NotebookView
from jupyter_wes.notebook.staleness import Staleness
from jupyter_wes.privacy.files import may_hold_secrets
from jupyter_wes.privacy.known import output_redactor
from jupyter_wes.privacy.masks import MASK
from jupyter_wes.privacy.redactor import Consent
from jupyter_wes.syntax.document import Part
from jupyter_wes.syntax.shown import shown_text
from jupyter_wes.workspace.files import Files
from jupyter_wes.workspace.root import Workspace

EARLIER_KERNEL = "from an earlier kernel"
_REASON = "the kernel's state when this was asked"
_SHARE = 0.1
_MOST_CELLS = 4
_MOST_HISTORIES = 3
_MOST_CULPRITS = 4
_SETTLED = (Standing.FRESH, Standing.UNCOMPARED, Standing.DELETED)
_TIMED = re.compile(r"\s*%%(?:time|capture)\b")
_NO_PYTHON = re.compile(r"\s*(?:[!%]|[\w, ]+= *[!%]|$)")
_STRING_OR_COMMENT = re.compile(r"""(?s)#[^\n]*|('''.*?'''|\"\"\".*?\"\"\"|'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*")""")


def explainer_for_model(staleness: Staleness, workspace: Workspace) -> Explainer:
    """A private file is named only if a cell spells its name anyway."""
    files = Files(workspace)

    def may_name(file: str) -> bool:
        if any(Path(file).name in state.cell.code for state in staleness.states.values()):
            return True
        with suppress(ValueError, OSError):
            path = workspace.relative(Path(file))
            return not may_hold_secrets(path) and files.includes(path)
        return False

    return Explainer(staleness, workspace.root, may_name)


def cell_ranges(positions: Collection[int]) -> str:
    """Such as "cells 2, 5-7"."""
    runs: list[list[int]] = []
    for position in sorted(positions):
        if runs and runs[-1][-1] == position - 1:
            runs[-1].append(position)
        else:
            runs.append([position])
    told = [f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs]
    return f"{'cell' if len(positions) == 1 else 'cells'} {first_few(told, 12)}"


def is_from_earlier_kernel(staleness: Staleness, position: int) -> bool:
    """Of a cell that shows an output."""
    return position in staleness.states and staleness.states[position].run is None


class KernelState:
    def __init__(self, staleness: Staleness, notebook: NotebookView, workspace: Workspace) -> None:
        self._staleness = staleness
        self._notebook = notebook
        self._workspace = workspace

    def dated(self, candidate: Candidate) -> Candidate:
        symbol = candidate.symbol
        is_output = symbol.kind == "output" and symbol.path == self._notebook.path
        is_old = is_output and is_from_earlier_kernel(self._staleness, symbol.cell or 0)
        return replace(candidate, hint=EARLIER_KERNEL) if is_old else candidate

    def about(self, subjects: Sequence[Candidate], prose: str, sent: Sequence[Item]) -> list[Candidate]:
        """`subjects` are what the question points at or matches. `sent` is what the model has, oldest first."""
        staleness = self._staleness
        if not (staleness.marked or any(staleness.differing()) or staleness.left_over()):
            return self._all_clear(sent)
        states, variables = self._behind(*self._in_question(subjects, prose))
        marked = [state for state in states if state.causes]
        histories = list(self._histories(variables))[:_MOST_HISTORIES]
        if not (marked or histories):
            return []
        culprits = [(run, subject) for subject, _ in histories for run in runs_behind(staleness, subject)[::-1]]
        culprits += [
            (c.by, c.subject) for state in marked for c in state.causes if c.by and c.subject and _is_odd(c.why)
        ]
        found = [*self._warnings(marked), *(candidate for _, candidate in histories), *self._code_of(culprits)]
        # What a cell once spelled out may since have become a column's name, or be used without its name.
        codes = [part.text for part in self._notebook.document.parts] + [run.code for run, _ in culprits]
        redactor = output_redactor(self._workspace, codes)
        return [replace(each, text=redactor.output(each.text)) if each.text else each for each in found]

    def _all_clear(self, sent: Sequence[Item]) -> list[Candidate]:
        """Once, if the last that the model has heard is a warning."""
        told = [item for item in sent if item.name.startswith((WARNING, HISTORY)) and item.path == self._notebook.path]
        if not told or told[-1].text == UP_TO_DATE or not self._staleness.runs:
            return []
        return [self._text(f"{HISTORY}run {self._staleness.runs[-1].number}>", None, UP_TO_DATE)]

    def _in_question(self, subjects: Sequence[Candidate], prose: str) -> tuple[list[int], list[Subject]]:
        symbols = [c.symbol for c in subjects if not c.passed_over and c.symbol.path == self._notebook.path]
        cells = [symbol.cell for symbol in symbols if symbol.cell]
        names = [symbol.name for symbol in symbols if symbol.kind == "variable"]
        names += [s.name.removeprefix(VARIABLE)[:-1].partition(".")[0] for s in symbols if s.name.startswith(VARIABLE)]
        # "Why is it 44.6?" is about the cell that shows that, wherever the cursor is.
        for figure in _figures(prose):
            cells += [part.cell or 0 for part in self._notebook.document.parts if figure.search(part.output)]
        return cells, [variable(name) for name in names]

    def _behind(self, cells: list[int], named: list[Subject]) -> tuple[list[CellState], list[Subject]]:
        """All that they rest on: in a fresh run, and as it has happened. The nearest variables come first."""
        staleness = self._staleness
        variables = dict.fromkeys(named)
        cells = cells + [staleness.expected[subject].source for subject in named if subject in staleness.expected]
        pending = [position for position in dict.fromkeys(cells) if position in staleness.states]
        seen = set(pending)
        for position in pending:
            state = staleness.states[position]
            read = [*state.needs, *(state.run.reads if state.run else ())]
            variables.update(dict.fromkeys(subject for subject in read if subject.kind == Kind.VARIABLE))
            sources = sorted({expected.source for expected in state.needs.values()} - seen, reverse=True)
            pending += sources
            seen.update(sources)
        return [staleness.states[position] for position in sorted(seen)], list(variables)

    def _warnings(self, marked: list[CellState]) -> Iterator[Candidate]:
        """A name holds the number of a run, so that the same words are sent again for a new occurrence."""
        explainer = explainer_for_model(self._staleness, self._workspace)
        everywhere = self._staleness.marked  # A list of only some would read as if the rest were up to date.
        skipped = [state for state in everywhere if state.run is None]
        origins = [s for s in marked if s.run and any(cause.why not in FOLLOWING for cause in s.causes)][:_MOST_CELLS]
        for state in origins:
            position = state.cell.position
            text = f"Cell {position} is out of date: {'; '.join(explainer.causes(state))}."
            yield self._text(f"{WARNING}run {_last_run([state])} of cell {position}>", position, text)
        if others := [state for state in everywhere if state.run and state not in origins]:
            text = f"{'Also out' if origins else 'Out'} of date: {cell_ranges([s.cell.position for s in others])}."
            yield self._text(f"{WARNING}cells up to run {_last_run(others)}>", None, text)
        if skipped:
            text = f"Not run in this kernel: {cell_ranges([state.cell.position for state in skipped])}."
            yield self._text(f"{WARNING}cells not run>", None, text)

    def _histories(self, variables: list[Subject]) -> Iterator[tuple[Subject, Candidate]]:
        names = Names.ALL if Consent(self._workspace.home).to_values else Names.COLUMNS
        for subject in variables:
            runs = runs_behind(self._staleness, subject)
            history = history_of(self._staleness, subject.name, names) if self._is_news(subject, runs) else None
            if history and history.standing not in _SETTLED:
                name = f"{HISTORY}{subject.name}, to run {runs[-1].number}>"
                yield subject, self._text(name, None, f"{history.story} {history.standing}")

    def _is_news(self, subject: Subject, runs: list[CellRun]) -> bool:
        """Whether anything happened to it but each of its cells once, from the top down."""
        positions = [self._staleness.past.position_of(run) or 0 for run in runs]
        is_in_order = all(above < below for above, below in pairwise([0, *positions]))
        return bool(runs) and not (
            is_in_order and runs[-1].writes[subject].matches(self._staleness.now.get(subject, ABSENT))
        )

    def _code_of(self, culprits: list[tuple[CellRun, Subject]]) -> Iterator[Candidate]:
        """Of the runs that changed these variables. What the notebook no longer has comes first."""
        staleness = self._staleness
        explainer = Explainer(staleness)
        written: dict[str, list[tuple[CellRun, Subject]]] = {}
        for run, subject in culprits:
            if subject.kind == Kind.VARIABLE:
                written.setdefault(run.digest, []).append((run, subject))
        standing = {state.cell.effects.digest: position for position, state in staleness.states.items()}
        for digest in sorted(written, key=lambda digest: digest in standing)[:_MOST_CULPRITS]:
            run, subject = written[digest][0]
            reason = f"changed {subject.name}"
            if part := self._notebook.document.part(standing.get(digest, 0)):
                yield Candidate(cell_symbol(self._notebook.path, part), reason, share=_SHARE)
            elif code := self._earlier_code(run, [subject for _, subject in written[digest]]):
                name = f"{EARLIER_CODE}{explainer.place(run)}, run {run.number}>"
                symbol = span(self._notebook.path, name, "live", staleness.past.position_of(run), 1, 1)
                yield Candidate(symbol, reason, text=code, share=_SHARE)

    def _earlier_code(self, run: CellRun, subjects: list[Subject]) -> str:
        """A cell is often deleted or edited because it spelled out a secret, which no pattern may know.

        So comments and commands go. A string stays only on a line that names a table which the run changed, as a
        filter does.
        """
        if run.code.lstrip().startswith("%%") and not _TIMED.match(run.code):
            return ""
        tables = [s.name for s in subjects if len(run.reads.get(s, ABSENT).shape) == 2]
        code = _STRING_OR_COMMENT.sub(
            lambda found: found[1] or "", shown_text(self._notebook.path, Part(clean_text(run.code)))
        )
        bare = _STRING_OR_COMMENT.sub(lambda found: f'"{MASK}"' + "\n" * found[0].count("\n"), code)
        kept = (
            line if set(re.findall(r"\w+", without)).intersection(tables) else without
            for line, without in zip(code.split("\n"), bare.split("\n"), strict=True)
        )
        return "\n".join(line.rstrip() for line in kept if not _NO_PYTHON.match(line))

    def _text(self, name: str, cell: int | None, text: str) -> Candidate:
        """It has no label. As an item, it is sent and shown only once."""
        return Candidate(span(self._notebook.path, name, "warning", cell, 1, 1), _REASON, text=text, share=_SHARE)


def _is_odd(why: Why) -> bool:
    return why in (Why.OUT_OF_ORDER, Why.UNDEFINED)


def _last_run(states: Sequence[CellState]) -> int:
    return max(state.run.number for state in states if state.run)


def _figures(prose: str) -> list[re.Pattern[str]]:
    """A pattern for each number of three digits or more, which an output may show with more decimals."""
    found = [number for number in re.findall(r"(?<![\w.])\d+(?:\.\d+)?", prose) if len(number.replace(".", "")) > 2]
    return [re.compile(rf"(?<![\d.]){re.escape(n)}{'' if '.' in n else r'(?![0-9])'}") for n in found[:_MOST_CELLS]]
