"""What `%wes` does."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from IPython.core.interactiveshell import InteractiveShell

from jupyter_wes.agent.catalogue import Catalogue
from jupyter_wes.agent.ledger import Ledger
from jupyter_wes.agent.reports import ledger_report
from jupyter_wes.chat import Chat
from jupyter_wes.context.items import Steering
from jupyter_wes.errors import BusyError, WesError
from jupyter_wes.kernel import link, notebooks, places
from jupyter_wes.kernel.chats import chat_at
from jupyter_wes.kernel.fixing import at_the_failure, fix_question
from jupyter_wes.kernel.following import Output
from jupyter_wes.kernel.replay.replaying import Call, follow_and_keep, has_turn_to_continue
from jupyter_wes.memory.entries import LAYERS
from jupyter_wes.slash import is_command, run_command, settlement_text
from jupyter_wes.widgets import html, text
from jupyter_wes.widgets.ledger_text import ledger_lines
from jupyter_wes.widgets.memory_view import MemoryView
from jupyter_wes.widgets.meter import Meter
from jupyter_wes.wording import printable
from jupyter_wes.workspace.storage import NewerStateError

_CHOICES = ("model", "effort", "mode")
_FLAGS = ("fresh", "yes")


def carry_out(shell: InteractiveShell, option: str | None, values: dict[str, str], question: str) -> None:
    if option == "--continue" and question:
        raise WesError("%wes --continue takes no text.")
    steering = Steering(budget=_budget(values["budget"])) if "budget" in values else None
    chat, host, live = _locate(shell)
    call = None
    if _is_replayed(option, question):
        options = {name: value for name, value in values.items() if name not in _FLAGS}
        call = Call.of(shell, chat, live, option, options, question.strip())
        is_wanted_now = "fresh" in values or (option == "--continue" and has_turn_to_continue(chat))
        if call and not is_wanted_now and call.replay():
            return None
    elif option == "--fix":
        if (failure := at_the_failure(shell, chat.workspace.root, host, bool(live))) is None:
            return print("There is nothing to fix: no cell above has failed, and this kernel has no error left.")
        host, question = failure, fix_question(question)
    elif option is None and not question and values.keys() <= set(_FLAGS):
        raise WesError(f"--{next(iter(values))} goes with a question.")

    output = Output(in_notebook=hasattr(shell, "kernel"))
    choices = [values.get(name) for name in _CHOICES]
    chat.settings.choosing(*choices)  # A typo must not end the conversation.
    if option == "--resume":
        return _resume(chat, question.strip())
    if option == "--memory":
        return _show_memory(chat, question.strip(), output)
    if option == "--new":
        print(printable(_start_new(chat)))
    if any(choices):
        chat.choose(*choices)
        if not question:
            model, effort, mode = chat.settings.model, chat.settings.effort or "default", chat.settings.mode
            print(f"This conversation uses {model}, with {effort} effort, in the mode {mode}.")
    if option == "--cost":
        _show_ledger(chat, question.strip(), output) if question else _show_cost(chat, output)
    elif option == "--context":
        output.show_turn(chat, chat.preview(question, host, steering), running=False)
    elif option == "--continue":
        follow_and_keep(call, chat, chat.retry, host, "yes" in values)
    elif is_command(question):
        _say(run_command(chat, question, host), call)
    elif question:
        follow_and_keep(call, chat, lambda host: chat.ask(question, host, steering), host, "yes" in values)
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


def _start_new(chat: Chat) -> str:
    """Settled here and now, since a cell has no later moment at which to show what was remembered."""
    with suppress(NewerStateError):
        chat.refresh()
    lines = []
    if chat.settings.settle and chat.transcript.turns:
        try:
            if (settled := chat.finish(chat.settle())) and settled.batch:
                lines.append(settlement_text(chat.workspace, settled))
        except BusyError:
            raise
        except WesError as error:
            Catalogue(chat.workspace).note_attempt(chat.conversation or "", failed=True)
            lines.append(f"Nothing could be remembered yet; that is tried again later. {error}")
    chat.start_new()
    return "\n".join([*lines, "Started a new conversation."])


def _resume(chat: Chat, name: str) -> None:
    catalogue = Catalogue(chat.workspace)
    if name:
        chat.resume(catalogue.find(name))
    listed = [c for c in catalogue.listed() if not name or c.id == chat.conversation]
    lines = [f"{'Resumed' if name else c.id}  {c.title}  ({text.conversation_line(c)})" for c in listed]
    print(printable("\n".join(lines) or "There are no conversations yet."))


def _show_memory(chat: Chat, words: str, output: Output) -> None:
    view = MemoryView.of(chat.workspace, layer=words) if words in LAYERS else MemoryView.of(chat.workspace, query=words)
    output.show(html.render("memory", "entries", view, False), "\n".join(view.lines) or "Nothing is remembered.")


def _budget(value: str) -> int:
    digits = value.replace(",", "").replace("_", "")
    if not digits.isdecimal() or not int(digits):
        raise WesError(f"--budget must be a number of tokens above zero, not {value}.")
    return int(digits)


def _locate(shell: InteractiveShell) -> tuple[Chat, notebooks.Snapshot, dict[str, Any] | None]:
    """The last is what the front end sent, if it answered."""
    parent: dict[str, Any] = shell.get_parent() if hasattr(shell, "get_parent") else {}
    cell_id = (parent.get("metadata") or {}).get("cellId")
    if live := link.ask_for_notebook(cell_id):
        places.remember_front_end(live["path"])
    in_editor = shell.user_ns.get("__vsc_ipynb_file__")
    chat = chat_at(places.start.notebook or Path(in_editor or places.start.folder or ""))
    if live and chat.notebook:
        return chat, notebooks.from_front_end(chat.notebook, live), live
    return chat, notebooks.without_front_end(shell, chat.workspace.root, chat.notebook, cell_id), None


def _show_cost(chat: Chat, output: Output) -> None:
    chat.refresh()
    meter, ledger = Meter.of(chat.transcript.turns), Ledger(chat.workspace)
    totals = {"This workspace": ledger.total(this_workspace=True), "All workspaces": ledger.total()}
    lines = [f"{name}: {text.spending_line(spending)}" for name, spending in totals.items()]
    output.show(
        html.render("meter", "conversation_meter", meter, False, True) + html.render("ledger", "totals", lines),
        "\n".join([f"Conversation: {text.spending_line(meter.spending)}", *lines]),
    )


def _show_ledger(chat: Chat, by: str, output: Output) -> None:
    report = ledger_report(chat.workspace, by, this_workspace=True)
    output.show(html.render("ledger", "table", report), "\n".join(ledger_lines(report)))
