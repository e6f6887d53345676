"""What `%wes` does."""
# MERGED fixing: The cell that `%wes --fix` is about.

import sys
import traceback
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from IPython.core.interactiveshell import InteractiveShell

from jupyter_wes.agent.commands import is_command, run_command, settlement_text
from jupyter_wes.agent.session import Session
from jupyter_wes.base.errors import BusyError, WesError
from jupyter_wes.base.text import clean_text, printable
from jupyter_wes.context.items import Steering
from jupyter_wes.conversation.ledger import Ledger
from jupyter_wes.conversation.reports import ledger_report
from jupyter_wes.conversation.store import ConversationStore
from jupyter_wes.kernel import link, notebooks, places
from jupyter_wes.kernel.following import Output
from jupyter_wes.kernel.magic import mended
from jupyter_wes.kernel.replay.replaying import Call, follow_and_keep, has_turn_to_continue
from jupyter_wes.kernel.sessions import session_at
from jupyter_wes.memory.entries import LAYERS
from jupyter_wes.notebook.live import NotebookView
from jupyter_wes.syntax.document import Part
from jupyter_wes.widgets import html, text
from jupyter_wes.widgets.memory_view import MemoryView
from jupyter_wes.widgets.meter import Meter
from jupyter_wes.widgets.text import ledger_lines
from jupyter_wes.workspace.storage import NewerStateError

_QUESTION = "Fix the error in this cell."
_CHOICES = ("model", "effort", "mode")
_FLAGS = ("fresh", "yes")


def fix_question(text: str) -> str:
    return f"{_QUESTION} {text}".rstrip()


def at_the_failure(shell: Any, root: Path, view: NotebookView, is_live: bool) -> NotebookView | None:
    """With the nearest failed cell above as the active one, or else the cell of this kernel's last error."""
    history = notebooks.without_front_end(shell, root, view.path, None)
    errors = _errors(shell, history)
    ran = {part.text.strip() for part in history.document.parts}
    by_source = {part.text.strip(): part for part in errors}

    def failed(part: Part) -> Part | None:
        """A saved notebook's errors hold only for the cells that have not run since."""
        if is_live or part.text.strip() not in ran:
            return part if part.has_failed else None
        error = by_source.get(part.text.strip()) if view.path != history.path else None
        return error and replace(part, output=error.output, has_failed=True)

    above = (part for part in reversed(view.document.parts) if (part.cell or 0) <= (view.active or 0))
    if nearest := next(filter(None, map(failed, above)), None):
        return _on(view, nearest)
    if not errors:
        return None
    last = errors[-1]
    cells = view.document.parts if view.path != history.path else ()
    if cell := next((part for part in cells if part.text.strip() == last.text.strip()), None):
        return _on(view, replace(cell, output=last.output, has_failed=True))
    return _on(history, last)


def _on(view: NotebookView, cell: Part) -> NotebookView:
    parts = tuple(cell if part.cell == cell.cell else part for part in view.document.parts)
    return replace(view, document=replace(view.document, parts=parts), active=cell.cell)


def _errors(shell: Any, history: NotebookView) -> list[Part]:
    """Oldest first, without those that are over and the magic's own complaints."""
    raised = getattr(shell.history_manager, "exceptions", None) or {}
    parts = [
        part
        for part in history.document.parts
        if part.cell in raised and not (raised[part.cell]["ename"] == "UsageError" and "%wes" in part.text)
    ]
    return [replace(p, has_failed=True) for p in parts or _last_raised(shell, history) if p.cell not in mended]


def _last_raised(shell: Any, history: NotebookView) -> list[Part]:
    """Before IPython 9 the history has no errors, but Python keeps the last one."""
    error, counts = getattr(sys, "last_value", None), getattr(shell.compile, "_filename_map", {})
    frames = traceback.walk_tb(error.__traceback__) if error else ()
    files = [*(frame.f_code.co_filename for frame, _ in frames), getattr(error, "filename", None)]
    part = history.document.part(next((counts[file] for file in files if file in counts), 0))
    if error is None or part is None or "%wes" in part.text:
        return []
    return [replace(part, output=clean_text("".join(traceback.format_exception(error))))]


def carry_out(shell: InteractiveShell, option: str | None, values: dict[str, str], question: str) -> None:
    if option == "--continue" and question:
        raise WesError("%wes --continue takes no text.")
    steering = Steering(budget=_budget(values["budget"])) if "budget" in values else None
    session, view, live = _locate(shell)
    call = None
    if _is_replayed(option, question):
        options = {name: value for name, value in values.items() if name not in _FLAGS}
        call = Call.of(shell, session, live, option, options, question.strip())
        is_wanted_now = "fresh" in values or (option == "--continue" and has_turn_to_continue(session))
        if call and not is_wanted_now and call.replay():
            return None
    elif option == "--fix":
        if (failure := at_the_failure(shell, session.workspace.root, view, bool(live))) is None:
            return print("There is nothing to fix: no cell above has failed, and this kernel has no error left.")
        view, question = failure, fix_question(question)
    elif option is None and not question and values.keys() <= set(_FLAGS):
        raise WesError(f"--{next(iter(values))} goes with a question.")

    output = Output(in_notebook=hasattr(shell, "kernel"))
    choices = [values.get(name) for name in _CHOICES]
    session.settings.choosing(*choices)  # A typo must not end the conversation.
    if option == "--resume":
        return _resume(session, question.strip())
    if option == "--memory":
        return _show_memory(session, question.strip(), output)
    if option == "--new":
        print(printable(_start_new(session)))
    if any(choices):
        session.choose(*choices)
        if not question:
            model, effort, mode = session.settings.model, session.settings.effort or "default", session.settings.mode
            print(f"This conversation uses {model}, with {effort} effort, in the mode {mode}.")
    if option == "--cost":
        _show_ledger(session, question.strip(), output) if question else _show_cost(session, output)
    elif option == "--context":
        output.show_turn(session, session.preview(question, view, steering), running=False)
    elif option == "--continue":
        follow_and_keep(call, session, session.retry, view, "yes" in values)
    elif is_command(question):
        _say(run_command(session, question, view), call)
    elif question:
        follow_and_keep(call, session, lambda view: session.ask(question, view, steering), view, "yes" in values)
    elif steering:
        raise WesError("--budget is for one question. For all of them, set budget in the settings.")
    return None


def _is_replayed(option: str | None, question: str) -> bool:
    """All that bills or acts is. But --fix is about the error of the moment, and --new alone is meant each time."""
    return option == "--continue" or (option in (None, "--new") and question.strip() not in ("", "/permissions"))


def _say(result: str, call: Call | None) -> None:
    print(printable(result))
    if call:
        call.keep_printed(result)


def _start_new(session: Session) -> str:
    """Settled here and now, since a cell has no later moment at which to show what was remembered."""
    with suppress(NewerStateError):
        session.refresh()
    lines = []
    if session.settings.settle and session.transcript.turns:
        try:
            if (settled := session.finish(session.settle())) and settled.batch:
                lines.append(settlement_text(session.workspace, settled))
        except BusyError:
            raise
        except WesError as error:
            ConversationStore(session.workspace).note_attempt(session.conversation or "", failed=True)
            lines.append(f"Nothing could be remembered yet; that is tried again later. {error}")
    session.start_new()
    return "\n".join([*lines, "Started a new conversation."])


def _resume(session: Session, name: str) -> None:
    store = ConversationStore(session.workspace)
    if name:
        session.resume(store.find(name))
    listed = [c for c in store.listed() if not name or c.id == session.conversation]
    lines = [f"{'Resumed' if name else c.id}  {c.title}  ({text.conversation_line(c)})" for c in listed]
    print(printable("\n".join(lines) or "There are no conversations yet."))


def _show_memory(session: Session, words: str, output: Output) -> None:
    view = (
        MemoryView.of(session.workspace, layer=words)
        if words in LAYERS
        else MemoryView.of(session.workspace, query=words)
    )
    output.show(html.render("memory", "entries", view, False), "\n".join(view.lines) or "Nothing is remembered.")


def _budget(value: str) -> int:
    digits = value.replace(",", "").replace("_", "")
    if not digits.isdecimal() or not int(digits):
        raise WesError(f"--budget must be a number of tokens above zero, not {value}.")
    return int(digits)


def _locate(shell: InteractiveShell) -> tuple[Session, NotebookView, dict[str, Any] | None]:
    """The last is what the front end sent, if it answered."""
    parent: dict[str, Any] = shell.get_parent() if hasattr(shell, "get_parent") else {}
    cell_id = (parent.get("metadata") or {}).get("cellId")
    if live := link.ask_for_notebook(cell_id):
        places.remember_front_end(live["path"])
    in_editor = shell.user_ns.get("__vsc_ipynb_file__")
    session = session_at(places.start.notebook or Path(in_editor or places.start.folder or ""))
    if live and session.notebook:
        return session, notebooks.from_front_end(session.notebook, live), live
    return session, notebooks.without_front_end(shell, session.workspace.root, session.notebook, cell_id), None


def _show_cost(session: Session, output: Output) -> None:
    session.refresh()
    meter, ledger = Meter.of(session.transcript.turns), Ledger(session.workspace)
    totals = {"This workspace": ledger.total(this_workspace=True), "All workspaces": ledger.total()}
    lines = [f"{name}: {text.spending_line(spending)}" for name, spending in totals.items()]
    output.show(
        html.render("meter", "conversation_meter", meter, False, True) + html.render("ledger", "totals", lines),
        "\n".join([f"Conversation: {text.spending_line(meter.spending)}", *lines]),
    )


def _show_ledger(session: Session, by: str, output: Output) -> None:
    report = ledger_report(session.workspace, by, this_workspace=True)
    output.show(html.render("ledger", "table", report), "\n".join(ledger_lines(report)))
