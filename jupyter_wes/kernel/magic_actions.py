"""What `%wes` does: it reads its options, and then asks a question or runs one of its actions.

An action such as `--cost` is one function here, from which its parsing and its line of help follow. All that bills or
acts first offers to replay its stored answer, but `--new` alone is meant each time. The actions that need no agent are
in `refreshing.py`, and never get here.
"""

from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from typing import Any

from IPython.core.interactiveshell import InteractiveShell

from jupyter_wes.agent.commands import SLASH_COMMANDS, is_command, only_shows, run_command, settlement_text
from jupyter_wes.agent.session import Session
from jupyter_wes.base.commands import Commands
from jupyter_wes.base.errors import BusyError, WesError
from jupyter_wes.base.text import printable
from jupyter_wes.context.items import Steering
from jupyter_wes.conversation.ledger import Ledger
from jupyter_wes.conversation.projects import open_question
from jupyter_wes.conversation.reports import ledger_report
from jupyter_wes.conversation.store import ConversationStore
from jupyter_wes.conversation.transcript import Turn
from jupyter_wes.kernel import link, notebooks, places
from jupyter_wes.kernel.following import Output
from jupyter_wes.kernel.magic_options import CHOICES, HELP_FLAGS, QUESTION_OPTIONS, Option, parse
from jupyter_wes.kernel.open_notebook import is_batch
from jupyter_wes.kernel.refreshing import JOURNAL_ACTIONS
from jupyter_wes.kernel.replay.batch import BatchSession, batch_session
from jupyter_wes.kernel.replay.cells import Cell
from jupyter_wes.kernel.replay.replaying import Call, follow_and_keep, has_turn_to_continue
from jupyter_wes.kernel.sessions import session_at
from jupyter_wes.memory.entries import LAYERS
from jupyter_wes.notebook.live import NotebookView
from jupyter_wes.widgets.html import render
from jupyter_wes.widgets.memory_view import MemoryView
from jupyter_wes.widgets.meter import Meter
from jupyter_wes.widgets.text import conversation_line, ledger_lines, spending_line
from jupyter_wes.workspace.storage import NewerStateError

ACTIONS = Commands("%wes --")
_HELP = """\
%wes TEXT            Ask about your project. "This" means the cell above and its output.
%%wes                The same, with the rest of the cell as the question.
{actions}
%wes --help          Show this.

These go with any of the above, or alone:
{choices}

These go with a question:
{question_options}

TEXT is sent as typed. Put -- before a question that starts with two dashes.
In JupyterLab, the sidebar and %wes share the notebook's conversation."""
_FIX_QUESTION = "Fix the error in this cell."


def run_magic(shell: InteractiveShell, line: str, cell: str | None) -> None:
    action, options, text = parse(line, cell, {*ACTIONS, *JOURNAL_ACTIONS})
    if action in HELP_FLAGS or not (action or options or text.strip()):
        print(help_text())
    elif action:
        invocation = _Invocation(shell, action, options)
        ACTIONS[action.removeprefix("--")].run_with_text(invocation, text)
        invocation.put_open_question()
    elif not text and not any(options.values()):
        raise WesError(f"--{next(iter(options))} goes with a question.")
    else:
        invocation = _Invocation(shell, None, options)
        if not invocation.replay_question(text):
            invocation.ask(text)
        if text.strip() != "/project":
            invocation.put_open_question()


def help_text() -> str:
    def row(usage: str, help: str) -> str:
        return f"{usage:<20} {help}"

    def option_rows(options: dict[str, Option]) -> str:
        return "\n".join(row(f"  --{name} {option.placeholder}", option.help) for name, option in options.items())

    slash = [command.label for command in SLASH_COMMANDS.values() if not command.needs_argument]
    slash += [command.usage for command in SLASH_COMMANDS.values() if command.needs_argument]
    actions = [row(action.usage, action.help) for action in ACTIONS.values()]
    actions.insert(list(ACTIONS).index("continue"), row("%wes /COMMAND", f"{', '.join(slash[:-1])} or {slash[-1]}."))
    actions += [row(action.usage, action.help) for action in JOURNAL_ACTIONS.values()]
    return _HELP.format(
        actions="\n".join(actions), choices=option_rows(CHOICES), question_options=option_rows(QUESTION_OPTIONS)
    )


class _Invocation:
    """One use of the magic: its options, and the session and the notebook that it is in."""

    def __init__(self, shell: InteractiveShell, action: str | None, options: dict[str, str]) -> None:
        self.shell = shell
        self.steering = Steering(budget=_budget(options["budget"])) if "budget" in options else None
        self.session, self.notebook, self.live = _locate(shell)
        self.output = Output(in_notebook=hasattr(shell, "kernel"))
        self._action = action
        self._options = options
        self._choices = [options.get(name) for name in CHOICES]
        self._call: Call | None = None  # What stores the answer, once a replay has been offered.

    def replay(self, text: str = "", is_wanted_now: bool = False) -> bool:
        """Show the stored answer, if there is one. Otherwise the answer that follows will be stored."""
        values = {name: value for name, value in self._options.items() if value}  # A flag makes no other question.
        self._call = Call.of(self.shell, self.session, self.live, self._action, values, text.strip())
        return self._call is not None and not (is_wanted_now or "fresh" in self._options) and self._call.replay()

    def replay_fix(self, text: str, error: str) -> bool:
        """While an error stands that a turn has already edited for, there is nothing to do but run the cell."""
        if isinstance(self.session, BatchSession):
            return self.replay(text)
        self._call = Call.of(self.shell, self.session, self.live, self._action, text.strip(), error)
        return self._call is not None and "fresh" not in self._options and self._call.replay(only_an_edit=True)

    def replay_question(self, text: str) -> bool:
        return bool(text.strip()) and not only_shows(text) and self.replay(text)

    def put_open_question(self) -> None:
        """Under a runner nobody could answer, and it would end up in the report."""
        if not isinstance(self.session, BatchSession) and (question := open_question(self.session.workspace)):
            print(printable(question.with_answers("%wes /project")))

    def check_choices(self) -> None:
        self.session.settings.choosing(*self._choices)

    def apply_choices(self, announce: bool) -> None:
        """Set the model, effort and mode that the options name."""
        self.check_choices()
        if not any(self._choices):
            return
        self.session.choose(*self._choices)
        if announce:
            settings = self.session.settings
            effort = settings.effort or "default"
            print(f"This conversation uses {settings.model}, with {effort} effort, in the mode {settings.mode}.")

    def ask(self, text: str) -> None:
        """`text` is a question, a /command or nothing."""
        self.apply_choices(announce=not text)
        if is_command(text):
            outcome = run_command(self.session, text, self.notebook)
            if self._call:
                self._call.show_printed(outcome)
            else:
                print(printable(outcome))
        elif text:
            self.follow(lambda notebook: self.session.ask(text, notebook, self.steering))
        elif self.steering:
            raise WesError("--budget is for one question. For all of them, set budget in the settings.")

    def follow(self, start: Callable[[NotebookView], "Future[Turn]"]) -> None:
        follow_and_keep(self._call, self.session, start, self.notebook, "yes" in self._options)


def _budget(value: str) -> int:
    digits = value.replace(",", "").replace("_", "")
    if not digits.isdecimal() or not int(digits):
        raise WesError(f"--budget must be a number of tokens above zero, not {value}.")
    return int(digits)


def _locate(shell: InteractiveShell) -> tuple[Session, NotebookView, dict[str, Any] | None]:
    """The last is what the front end sent, if it answered."""
    parent: dict[str, Any] = shell.get_parent() if hasattr(shell, "get_parent") else {}
    if is_batch(parent):
        return batch_session(), Cell(shell, batch_session(), parent).after_what_ran(), None
    cell_id = (parent.get("metadata") or {}).get("cellId")
    if live := link.ask_for_notebook(cell_id):
        places.remember_front_end(live["path"])
    in_vs_code = shell.user_ns.get("__vsc_ipynb_file__")
    session = session_at(places.start.notebook or Path(in_vs_code or places.start.folder or ""))
    if live and session.notebook:
        return session, notebooks.from_front_end(session.notebook, live), live
    return session, notebooks.without_front_end(shell, session.workspace.root, session.notebook, cell_id), None


@ACTIONS.add(help="Fix the nearest failed cell above, or else this kernel's last error.")
def _fix(invocation: _Invocation, text: str = "") -> None:
    root = invocation.session.workspace.root
    failure = notebooks.at_the_failure(invocation.shell, root, invocation.notebook, bool(invocation.live))
    if failure is None or (cell := failure.active_cell) is None:
        print("There is nothing to fix: no cell above has failed, and this kernel has no error left.")
    elif notebooks.is_mended(cell):
        print(f"Cell {cell.cell} has been changed since it failed. Run it, to see whether there is still an error.")
    elif not invocation.replay_fix(text, cell.output):
        invocation.notebook = failure
        invocation.ask(f"{_FIX_QUESTION} {text}".rstrip())


@ACTIONS.add(
    help="Show the code, the exact request and its estimated cost. Nothing is sent.", misuse="The question is empty."
)
def _context(invocation: _Invocation, text: str) -> None:
    invocation.apply_choices(announce=False)
    turn = invocation.session.preview(text, invocation.notebook, invocation.steering)
    invocation.output.show_turn(invocation.session, turn, running=False)


@ACTIONS.add(help="Show what this conversation has cost, or the ledger by turn, conversation, model or day.")
def _cost(invocation: _Invocation, by: str = "") -> None:
    invocation.apply_choices(announce=not by)
    session = invocation.session
    if by:
        report = ledger_report(session.workspace, by.strip(), this_workspace=True)
        invocation.output.show(render("ledger", "table", report), "\n".join(ledger_lines(report)))
        return
    session.refresh()
    meter = Meter.of(session.transcript.turns)
    ledger = Ledger(session.workspace)
    totals = [
        f"This workspace: {spending_line(ledger.total(this_workspace=True))}",
        f"All workspaces: {spending_line(ledger.total())}",
    ]
    invocation.output.show(
        render("meter", "conversation_meter", meter, False, True) + render("ledger", "totals", totals),
        "\n".join([f"Conversation: {spending_line(meter.spending)}", *totals]),
    )


@ACTIONS.add(help="Settle this conversation, and start a new one.")
def _new(invocation: _Invocation, text: str = "") -> None:
    if invocation.replay_question(text):
        return
    invocation.check_choices()  # A typo must not end the conversation.
    remembered = _settle_now(invocation.session)
    invocation.session.start_new()
    if remembered:
        print(printable(remembered))
    print("Started a new conversation.")
    invocation.ask(text)


def _settle_now(session: Session) -> str:
    """Not in the background, since a cell has no later moment at which to show what was remembered."""
    with suppress(NewerStateError):
        session.refresh()
    if not (session.settings.settle and session.transcript.turns):
        return ""
    try:
        settled = session.finish(session.settle(asked=False))
        return settlement_text(session.workspace, settled) if settled and settled.batch else ""
    except BusyError:
        raise
    except WesError as error:
        ConversationStore(session.workspace).note_attempt(session.conversation or "", failed=True)
        return f"Nothing could be remembered yet; that is tried again later. {error}"


@ACTIONS.add(help="List the conversations, or go on with one.")
def _resume(invocation: _Invocation, name: str = "") -> None:
    invocation.check_choices()
    session = invocation.session
    store = ConversationStore(session.workspace)
    if name.strip():
        session.resume(store.find(name.strip()))
        lines = [
            f"Resumed  {c.title}  ({conversation_line(c)})" for c in store.listed() if c.id == session.conversation
        ]
    else:
        lines = [f"{c.id}  {c.title}  ({conversation_line(c)})" for c in store.listed()]
    print(printable("\n".join(lines) or "There are no conversations yet."))


@ACTIONS.add(help="Show this workspace's memory, one layer of it, or what matches TEXT.")
def _memory(invocation: _Invocation, text: str = "") -> None:
    invocation.check_choices()
    workspace = invocation.session.workspace
    words = text.strip()
    view = MemoryView.of(workspace, layer=words) if words in LAYERS else MemoryView.of(workspace, query=words)
    invocation.output.show(render("memory", "entries", view, False), "\n".join(view.lines) or "Nothing is remembered.")


@ACTIONS.add(help="Go on with a turn that a limit has paused.")
def _continue(invocation: _Invocation) -> None:
    if not invocation.replay(is_wanted_now=has_turn_to_continue(invocation.session)):
        invocation.apply_choices(announce=True)
        invocation.follow(invocation.session.retry)
