"""`%wes --stale`, `--refresh` and `--why`. They need only the journal, so they load no agent and store no answer."""

import sys
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from IPython.core.error import StdinNotImplementedError

from jupyter_wes.base.commands import Commands
from jupyter_wes.base.errors import WesError
from jupyter_wes.base.imports import unguarded
from jupyter_wes.base.text import first_few, plural, printable
from jupyter_wes.kernel.capturing import CapturedRun
from jupyter_wes.kernel.journal import modules, recorder
from jupyter_wes.kernel.magic_options import parse
from jupyter_wes.kernel.open_notebook import OpenNotebook, open_notebook
from jupyter_wes.notebook.cell_states import CellState
from jupyter_wes.notebook.comparison.results import Results, compare
from jupyter_wes.notebook.explaining import UP_TO_DATE, Explainer, acts_text, plan_lines
from jupyter_wes.notebook.history import Names, history_of
from jupyter_wes.notebook.journal import ABSENT, variable
from jupyter_wes.notebook.planning import Goal, Refresh
from jupyter_wes.notebook.staleness import Staleness
from jupyter_wes.syntax.document import Outputs
from jupyter_wes.widgets.results_view import results_html

JOURNAL_ACTIONS = Commands("%wes --")
_HARMLESS_OPTIONS = ("yes", "fresh")
_is_refreshing = False


def run_journal_action(shell: Any, line: str, cell: str | None) -> bool:
    """False if the line asks for something else."""
    try:
        action, options, text = parse(line, cell, JOURNAL_ACTIONS)
    except WesError:
        return False
    if (command := JOURNAL_ACTIONS.get((action or "").removeprefix("--"))) is None:
        return False
    if others := [name for name in options if name not in _HARMLESS_OPTIONS]:
        raise WesError(f"{command.label} uses no model, so it takes no --{others[0]}.")
    command.run_with_text(shell, text.partition("#")[0].strip())
    return True


@JOURNAL_ACTIONS.add(help="List the cells that are out of date, and why.")
def _stale(shell: Any) -> None:
    notebook = _notebook(shell)
    _say(_standing(notebook.assess(), notebook) or [UP_TO_DATE])


@JOURNAL_ACTIONS.add(help="Run the fewest cells that bring all up to date, or one cell (by number) or variable.")
def _refresh(shell: Any, target: str = "") -> None:
    global _is_refreshing
    if _is_refreshing:  # From a cell that is being run again.
        return
    _is_refreshing = True
    try:
        notebook = _notebook(shell)
        notebook.cells = [cell for cell in notebook.cells if cell.cell != notebook.asking]
        _Refreshing(shell, notebook, _goal(notebook, target)).run()
    finally:
        _is_refreshing = False


@JOURNAL_ACTIONS.add(
    help="Tell how a variable came to be, and whether a fresh run would give it.",
    misuse="%wes --why needs the name of a variable.",
)
def _why(shell: Any, name: str) -> None:
    if not name.isidentifier():
        raise WesError("%wes --why takes the name of one variable. To ask a question, leave out the dashes.")
    history = history_of(_notebook(shell).assess(), name, Names.ALL)
    if history is None:
        raise WesError(f"No cell has made a variable `{name}` since Wes was loaded in this kernel.")
    _say([history.text, *([f"To run that: %wes --refresh {name}"] if history.rebuild else [])])


def _notebook(shell: Any) -> OpenNotebook:
    if (journal := recorder.current()) is None:
        raise WesError("This kernel keeps no journal of its runs.")
    notebook = open_notebook(shell, journal)
    _say([notebook.note] if notebook.note else [])
    return notebook


def _goal(notebook: OpenNotebook, target: str) -> Goal:
    if not target:
        return Goal()
    number = target.removeprefix("cell ").strip()
    if number.isdecimal() and len(number) < 10:
        if int(number) not in notebook.assess().states:
            raise WesError(f"There is no cell {number} with code to run. Cells count from the top, Markdown included.")
        return Goal(cell=int(number))
    if not target.isidentifier():
        raise WesError("%wes --refresh takes a cell's number, a variable's name, or nothing.")
    expected = notebook.assess().expected.get(variable(target))
    if expected is None or expected.value == ABSENT:
        raise WesError(f"`{target}` cannot be rebuilt: no cell above this one, or that has run, leaves it defined.")
    return Goal(name=target)


def _standing(staleness: Staleness, notebook: OpenNotebook) -> list[str]:
    explainer = Explainer(staleness, notebook.folder)
    failed = [str(position) for position, state in staleness.states.items() if state.has_failed]
    failures = [f"The last run failed in {'cell' if len(failed) == 1 else 'cells'} {first_few(failed)}."]
    return [*explainer.cell_lines(), *explainer.variable_lines(), *(failures if failed else [])]


def _say(lines: Iterable[str]) -> None:
    for line in lines:
        print(printable(line), flush=True)


class _Refreshing:
    def __init__(self, shell: Any, notebook: OpenNotebook, goal: Goal) -> None:
        self._shell = shell
        self._notebook = notebook
        self._refresh = Refresh(goal)
        self._old: dict[int, Outputs] = {}
        self._new: dict[int, Outputs] = {}
        self._ran: list[str] = []

    def run(self) -> None:
        first = self._assess()
        values = dict(first.now)
        steps = Explainer(first, self._notebook.folder).steps(self._refresh.goal)
        changed = modules.changed()
        _say(plan_lines(steps, changed))
        if acting := modules.acting_reload():
            answer = _ask(self._shell, f"Reload {acting}? [y/N] ")
            if not _is_yes(answer):
                nobody = " Nobody is here to say yes." if answer is None else ""
                _say([f"Stopped before reloading {acting}.{nobody} Nothing ran, and the old code is still loaded."])
                return
        if changed:
            with unguarded():
                modules.reload_changed()
        stop = ""
        while not stop and (state := self._refresh.next(self._assess())):
            stop = self._refusal(state) or self._run(state)
        last = self._assess()
        if self._ran:
            _say([f"Ran {plural(len(self._ran), 'cell')}: {first_few(self._ran, 30)}."])
        _say([stop] if stop else [] if self._ran else ["Nothing needs to run."])
        if self._ran:
            self._show_diff(Results(self._old, values), Results(self._new, last.now))
        if self._notebook.keeps_old_outputs and any(self._new.values()):
            _say(["The new outputs are above. This front end still shows the old ones under their cells."])
        standing = _standing(last, self._notebook)
        heading = ["Still out of date:"] if last.marked else [] if stop else [UP_TO_DATE]
        _say([*heading, *standing])

    def _assess(self) -> Staleness:
        return self._notebook.assess(self._refresh.goal.cell or 0)

    def _refusal(self, state: CellState) -> str:
        if not state.acts:
            return ""
        position, acts = state.cell.position, acts_text(state.acts)
        answer = _ask(self._shell, f"Cell {position} {acts}. Run it? [y/N] ")
        if answer is None:
            return f"Stopped before cell {position}. It {acts}, and nobody is here to say yes. Run it to go on."
        return "" if _is_yes(answer) else f"Stopped before cell {position}, which did not run."

    def _run(self, state: CellState) -> str:
        """Why to stop, if so."""
        position = state.cell.position
        run = CapturedRun(state.cell.code, state.cell.id)
        result = run.run(self._shell)
        self._ran.append(str(position))
        self._new[position] = run.outputs
        if position not in self._old:
            self._old[position] = self._notebook.outputs(state, run.outputs)
        self._notebook.show(state, run.outputs)
        error = result.error_before_exec or result.error_in_exec
        if isinstance(error, KeyboardInterrupt):
            raise WesError(f"%wes --refresh was interrupted in cell {position}.")
        return "" if result.success else f"Stopped at cell {position}, which failed with {type(error).__name__}."

    def _show_diff(self, before: Results, after: Results) -> None:
        diff = compare(before, after)
        if hasattr(self._shell, "kernel"):
            self._shell.display_pub.publish({"text/html": results_html(diff), "text/plain": diff.text()})
        else:
            _say([diff.text()])


def _is_yes(answer: str | None) -> bool:
    return answer is not None and answer.strip().lower() in ("y", "yes")


def _ask(shell: Any, question: str) -> str | None:
    """None where nobody can answer. A pipe is nobody: its next line is meant for something else."""
    if hasattr(shell, "kernel") or (sys.stdin and sys.stdin.isatty()):
        with suppress(StdinNotImplementedError, EOFError):
            return input(question)
    return None
