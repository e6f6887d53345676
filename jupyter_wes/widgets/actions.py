"""What the chat's front end can ask for. Each action returns the fields of its reply."""
# MERGED work_actions: The buttons on proposals and runs, in the sidebar and under a `%wes` cell.

import math
from collections.abc import Callable
from dataclasses import asdict
from typing import Any

from jupyter_wes.agent.commands import is_command, run_command
from jupyter_wes.agent.session import Session
from jupyter_wes.base.errors import WesError
from jupyter_wes.context.items import MODES, Selection, Steering
from jupyter_wes.conversation.events import Verdict
from jupyter_wes.conversation.ledger import Ledger
from jupyter_wes.conversation.reports import GROUPINGS, Report, ledger_report
from jupyter_wes.llm.providers import choose_provider
from jupyter_wes.notebook.live import NotebookView
from jupyter_wes.widgets.completion import Completer
from jupyter_wes.widgets.html import render
from jupyter_wes.widgets.meter import Breakdown

Message = dict[str, Any]
_PROVIDERS = {"anthropic": "Anthropic", "openai": "OpenAI, Ollama, llama.cpp or compatible", "deepseek": "DeepSeek"}


class Actions:
    """`notebook_for` and `selection_for` read what the front end sends along about the notebook and the selection.

    `variables` gives the name and type of each variable in the notebook's kernel.
    """

    def __init__(
        self,
        session: Session,
        notebook_for: Callable[[Any], NotebookView | None],
        selection_for: Callable[[Any], Selection | None],
        variables: Callable[[], list[tuple[str, str]]] = list,
    ) -> None:
        self._session = session
        self._notebook_for = notebook_for
        self._selection_for = selection_for
        self._completer = Completer(session.workspace, variables)

    def command(self, message: Message) -> Message:
        def steps() -> int:
            return sum(len(turn.steps) for turn in self._session.transcript.turns)

        before, outcome = (
            steps(),
            run_command(self._session, message["text"], self._notebook_for(message.get("notebook"))),
        )
        return {"notice": outcome if steps() == before else ""}  # Otherwise the transcript shows it.

    def ask(self, message: Message) -> None:
        steering, replaces = self._steering(message), message.get("replaces")
        if message.get("about_selection") and steering.selection is None:
            raise WesError(f"That file is outside this chat's workspace, {self._session.workspace.name}.")
        if replaces is not None and (
            type(replaces) is not int or message.get("conversation") != self._session.conversation
        ):
            raise WesError("That question is no longer part of the conversation.")
        self._session.ask(
            str(message.get("text")), self._notebook_for(message.get("notebook")), steering, replaces=replaces
        )

    def retry(self, message: Message) -> None:
        self._session.retry(self._notebook_for(message.get("notebook")))

    def stop(self, _: Message) -> None:
        self._session.stop()

    def new(self, _: Message) -> None:
        self._session.start_new()

    def choose(self, message: Message) -> None:
        self._session.choose(message.get("model"), message.get("effort"), message.get("mode"))

    def complete(self, message: Message) -> Message:
        return {"completions": [asdict(found) for found in self._completer.complete(str(message.get("text", "")))]}

    def warm_up(self, _: Message) -> None:
        provider = choose_provider(self._session.settings, self._session.workspace.home)
        if not provider.missing_setup:
            provider.warm_up()

    def preview(self, message: Message) -> Message:
        if is_command(str(message.get("text"))):
            raise WesError("A command sends no question.")
        steering, notebook = self._steering(message), self._notebook_for(message.get("notebook"))
        turns = self._session.preview_modes(str(message.get("text")), notebook, steering)
        turn = turns[steering.mode]
        if not (turn.preview and turn.prompt):
            raise WesError(turn.end.message if turn.end else "There is no preview.")
        parts = Breakdown.of(turn.prompt, turn.preview.window)
        return {"modes": render("preview", "modes", turns, steering), "items": render("preview", "items", turn, parts)}

    def ledger(self, message: Message) -> Message:
        ledger, everywhere = Ledger(self._session.workspace), bool(message.get("everywhere"))
        limit = self._session.settings.day_limit
        figures = (
            ledger.total(this_workspace=not everywhere),
            ledger.today()[0],
            limit if limit < math.inf else None,
        )
        return {
            "page": render("ledger", "page", self._report(message), GROUPINGS, everywhere, *figures),
            "tab": "ledger",
        }

    def export_ledger(self, message: Message) -> Message:
        report = self._report(message)
        return {"download": {"name": f"wes-ledger-by-{report.by}.csv", "text": "\ufeff" + report.to_csv()}}

    def connect_form(self, _: Message) -> Message:
        settings = self._session.settings
        allowed = {name: label for name, label in _PROVIDERS.items() if settings.policy.allows_provider(name)}
        return {"page": render("connect", "page", allowed, settings.provider, settings.endpoints, settings.policy)}

    def connect(self, message: Message) -> Message:
        from jupyter_wes.llm.connecting import connect

        provider, model, url, key = (str(message.get(f, "")).strip() for f in ("provider", "model", "base_url", "key"))
        home = self._session.workspace.home
        connection = connect(home, provider=provider, model=model, base_url=url or None, key=key or None)
        if self._session.transcript.choice.model:
            self._session.choose("default")
        self._session.refresh()
        return {"page": "", "notice": connection.message}

    def _report(self, message: Message) -> Report:
        return ledger_report(self._session.workspace, message.get("by") or "turn", not message.get("everywhere"))

    def _steering(self, message: Message) -> Steering:
        given = message.get("steering") or {}
        mode, budget = given.get("mode", "related"), given.get("budget")
        if mode not in MODES or not (budget is None or (type(budget) is int and budget > 0)):
            raise WesError("The preview's choices are not valid. Reset them.")
        pinned, dropped = (tuple(map(str, given.get(name, ()))) for name in ("pinned", "dropped"))
        return Steering(mode, budget, pinned, dropped, self._selection_for(message.get("selection")))


class WorkActions:
    def __init__(self, session: Session) -> None:
        self._session = session

    def decide(self, message: Message) -> None:
        if (verdict := message.get("verdict")) not in ("accepted", "always", "turn", "rejected"):
            raise WesError("That is no answer to a proposal.")
        self._session.decide(str(message.get("ticket")), Verdict(verdict), str(message.get("comment") or ""))

    def undo(self, message: Message) -> Message:
        """A turn is named by its time: a cell's output may outlive its conversation."""
        session = self._session
        session.refresh()
        numbers = (n for n, turn in enumerate(session.transcript.turns, 1) if turn.asked == message.get("asked"))
        if (number := next(numbers, None)) is None:
            raise WesError("That turn is of another conversation. Resume it from History to undo it.")
        return {"outcome": session.finish(session.undo(number)).sentence}

    def interrupt(self, message: Message) -> Message:
        runner = self._session.host.runner
        is_stopped = runner is not None and runner.interrupt(str(message.get("run")))
        return {"notice": "That run was stopped." if is_stopped else "The kernel is not running that now."}
