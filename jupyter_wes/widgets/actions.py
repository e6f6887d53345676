"""What the chat's front end can ask for. Each action returns the fields of its reply."""

import math
from collections.abc import Callable
from dataclasses import asdict
from typing import Any

from jupyter_wes.agent.ledger import Ledger
from jupyter_wes.agent.protocols import NotebookHost
from jupyter_wes.agent.reports import GROUPINGS, Report, ledger_report
from jupyter_wes.chat import Chat
from jupyter_wes.context.items import MODES, Selection, Steering
from jupyter_wes.errors import WesError
from jupyter_wes.providers.choose import choose_provider
from jupyter_wes.slash import is_command, run_command
from jupyter_wes.widgets.breakdown import Breakdown
from jupyter_wes.widgets.completion import Completer
from jupyter_wes.widgets.html import render

Message = dict[str, Any]
_PROVIDERS = {"anthropic": "Anthropic", "openai": "OpenAI, Ollama, llama.cpp or compatible", "deepseek": "DeepSeek"}


class Actions:
    """`host_for` and `selection_for` read what the front end sends along about the notebook and the selection.

    `variables` gives the name and type of each variable in the notebook's kernel.
    """

    def __init__(
        self,
        chat: Chat,
        host_for: Callable[[Any], NotebookHost | None],
        selection_for: Callable[[Any], Selection | None],
        variables: Callable[[], list[tuple[str, str]]] = list,
    ) -> None:
        self._chat = chat
        self._host_for = host_for
        self._selection_for = selection_for
        self._completer = Completer(chat.workspace, variables)

    def command(self, message: Message) -> Message:
        def steps() -> int:
            return sum(len(turn.steps) for turn in self._chat.transcript.turns)

        before, outcome = steps(), run_command(self._chat, message["text"], self._host_for(message.get("notebook")))
        return {"notice": outcome if steps() == before else ""}  # Otherwise the transcript shows it.

    def ask(self, message: Message) -> None:
        steering, replaces = self._steering(message), message.get("replaces")
        if message.get("about_selection") and steering.selection is None:
            raise WesError(f"That file is outside this chat's workspace, {self._chat.workspace.name}.")
        if replaces is not None and (
            type(replaces) is not int or message.get("conversation") != self._chat.conversation
        ):
            raise WesError("That question is no longer part of the conversation.")
        self._chat.ask(str(message.get("text")), self._host_for(message.get("notebook")), steering, replaces=replaces)

    def retry(self, message: Message) -> None:
        self._chat.retry(self._host_for(message.get("notebook")))

    def stop(self, _: Message) -> None:
        self._chat.stop()

    def new(self, _: Message) -> None:
        self._chat.start_new()

    def choose(self, message: Message) -> None:
        self._chat.choose(message.get("model"), message.get("effort"), message.get("mode"))

    def complete(self, message: Message) -> Message:
        return {"completions": [asdict(found) for found in self._completer.complete(str(message.get("text", "")))]}

    def warm_up(self, _: Message) -> None:
        provider = choose_provider(self._chat.settings, self._chat.workspace.home)
        if not provider.missing_setup:
            provider.warm_up()

    def preview(self, message: Message) -> Message:
        if is_command(str(message.get("text"))):
            raise WesError("A command sends no question.")
        steering, host = self._steering(message), self._host_for(message.get("notebook"))
        turns = self._chat.preview_modes(str(message.get("text")), host, steering)
        turn = turns[steering.mode]
        if not (turn.preview and turn.prompt):
            raise WesError(turn.end.message if turn.end else "There is no preview.")
        parts = Breakdown.of(turn.prompt, turn.preview.window)
        return {"modes": render("preview", "modes", turns, steering), "items": render("preview", "items", turn, parts)}

    def ledger(self, message: Message) -> Message:
        ledger, everywhere = Ledger(self._chat.workspace), bool(message.get("everywhere"))
        limit = self._chat.settings.day_limit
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
        settings = self._chat.settings
        allowed = {name: label for name, label in _PROVIDERS.items() if settings.policy.allows_provider(name)}
        return {"page": render("connect", "page", allowed, settings.provider, settings.endpoints, settings.policy)}

    def connect(self, message: Message) -> Message:
        from jupyter_wes.providers.connecting import connect

        provider, model, url, key = (str(message.get(f, "")).strip() for f in ("provider", "model", "base_url", "key"))
        home = self._chat.workspace.home
        connection = connect(home, provider=provider, model=model, base_url=url or None, key=key or None)
        if self._chat.transcript.choice.model:
            self._chat.choose("default")
        self._chat.refresh()
        return {"page": "", "notice": connection.message}

    def _report(self, message: Message) -> Report:
        return ledger_report(self._chat.workspace, message.get("by") or "turn", not message.get("everywhere"))

    def _steering(self, message: Message) -> Steering:
        given = message.get("steering") or {}
        mode, budget = given.get("mode", "related"), given.get("budget")
        if mode not in MODES or not (budget is None or (type(budget) is int and budget > 0)):
            raise WesError("The preview's choices are not valid. Reset them.")
        pinned, dropped = (tuple(map(str, given.get(name, ()))) for name in ("pinned", "dropped"))
        return Steering(mode, budget, pinned, dropped, self._selection_for(message.get("selection")))
