"""What the sidebar is sent of a conversation: the blocks that changed, the newest turns first."""

import sys
import time
from contextlib import suppress
from dataclasses import replace
from typing import Any

from jupyter_wes.agent.catalogue import Catalogue
from jupyter_wes.agent.events import Settled
from jupyter_wes.chat import Chat
from jupyter_wes.errors import WesError
from jupyter_wes.providers.choose import choose_provider
from jupyter_wes.providers.listings import known_models
from jupyter_wes.slash import COMMANDS
from jupyter_wes.widgets.html import render, turn_parts
from jupyter_wes.widgets.memory_view import SettlementView, fresh_start_offer
from jupyter_wes.widgets.meter import Meter
from jupyter_wes.workspace.values import EFFORTS

_FIRST_TURNS = 4  # Enough to fill the panel.
_OLDER_SECONDS = 0.03  # For how long a frame draws older turns, while it holds the chat's lock.


class Frames:
    def __init__(self, chat: Chat) -> None:
        self._chat = chat
        self._conversation: str | None = None
        self._count = 0
        self._drawn: dict[int, dict[str, int]] = {}  # Each block's hash: the view has its text.
        self._due: set[int] = set()
        self._itemised: set[int] = set()
        self._totalled: tuple[int, int] | None = None
        self._is_whole = True

    @property
    def is_behind(self) -> bool:
        return bool(self._due)

    def start_again(self) -> None:
        """A view has come that has nothing yet."""
        with self._chat.lock:
            self._is_whole = True

    def recheck(self) -> None:
        """Any turn may have changed."""
        with self._chat.lock:
            self._due.update(range(self._count))

    def recheck_shared(self) -> None:
        """Only an Undo and the memory, which other processes reach too, change how an earlier turn looks."""
        with self._chat.lock:
            for index, turn in enumerate(self._chat.transcript.turns[: self._count]):
                if turn.is_undone or any(isinstance(step, Settled) for step in turn.steps):
                    self._due.add(index)

    def itemise(self, index: int) -> None:
        """The user has opened this turn's meter."""
        with self._chat.lock:
            if index in range(self._count):
                self._itemised.add(index)
                self._due.add(index)

    def next(self, elsewhere: bool) -> dict[str, Any]:
        """`elsewhere`: another process is running the last turn."""
        chat = self._chat
        with chat.lock:
            turns, running = chat.transcript.turns, chat.running
            if self._conversation != chat.conversation:
                self._conversation, self._itemised, self._is_whole = chat.conversation, set(), True
            whole, self._is_whole = self._is_whole, False
            if whole:
                self._drawn, self._due, self._count, self._totalled = {}, set(), 0, None
            self._due.update(range(max(self._count - 1, 0), len(turns)))
            self._count = len(turns)
            frame = {
                "type": "frame",
                "conversation": chat.conversation,
                "title": chat.notebook or "No notebook",
                "subtitle": chat.workspace.name,
                "running": running,
                "outcome": turns[-1].end.outcome if turns and turns[-1].end else None,
                "count": len(turns),
                "replaced": [index for index, turn in enumerate(turns) if turn.was_replaced],
                "turns": self._changes(chat.activity == "turn" or elsewhere),
                "total": self._total(running or elsewhere),
            }
        setup = None if running and not whole else self._setup()
        return {**frame, "intro": self._intro(), "outro": self._outro(), "setup": setup}

    def _changes(self, is_busy: bool) -> list[dict[str, Any]]:
        changes, deadline = [], time.monotonic() + _OLDER_SECONDS
        for done, index in enumerate(sorted(self._due, reverse=True)):
            if done >= _FIRST_TURNS and time.monotonic() > deadline:
                break
            self._due.remove(index)
            before, parts = self._drawn.get(index, {}), self._parts(index, is_busy)
            now = {sys.intern(key): hash(html) for key, html in parts.items()}
            if list(now.items()) != list(before.items()):
                self._drawn[index] = now
                changed = {key: html for key, html in parts.items() if before.get(key) != now[key]}
                changes.append({"index": index, "keys": list(parts), "html": changed})
        return changes

    def _parts(self, index: int, is_busy: bool) -> dict[str, str]:
        """A meter itemises the whole history before its turn, so an older one is filled in when it is opened."""
        turn, is_last = self._chat.transcript.turns[index], index == self._count - 1
        is_brief = not (is_last or turn.preview or index in self._itemised)
        shown = replace(turn, prompt=None) if is_brief else turn
        running = is_last and turn.end is None and is_busy
        parts = turn_parts(shown, self._chat.workspace, running=running, interactive=True, is_last=is_last)
        if is_brief and "meter" in parts:
            parts["meter"] = render("meter", "brief_meter", Meter.of([shown]), turn.window)
        return parts

    def _total(self, is_busy: bool) -> str | None:
        turns = self._chat.transcript.turns
        over = turns[:-1] if is_busy and turns and turns[-1].end is None else turns
        state = (len(over), sum(len(turn.requests) + turn.spending.usage.output for turn in over[-1:]))
        if state == self._totalled:
            return None
        self._totalled = state
        return render("meter", "conversation_meter", Meter.of(over), True) if any(t.requests for t in over) else ""

    def _intro(self) -> str | None:
        """A new conversation shows what the last one left to memory."""
        chat = self._chat
        if chat.running:
            return None
        with suppress(WesError):
            last = Catalogue(chat.workspace).last_settlement() if len(chat.transcript.turns) <= 1 else None
            if last and last[0] != chat.conversation:
                view = SettlementView.of(chat.workspace, last[1])
                return render("memory", "settlement", view, True, " from an earlier chat") if last[1].added else ""
        return ""

    def _outro(self) -> str:
        chat = self._chat
        if chat.running:
            return "" if chat.activity == "turn" else render("turn", "working", f"The {chat.activity} is under way…")
        with suppress(WesError):
            if offer := fresh_start_offer(chat.transcript, chat.settings):
                return render("memory", "offer", offer, True)
        return ""

    def _setup(self) -> dict[str, Any] | None:
        with suppress(WesError):  # The next turn reports a faulty setting in full.
            settings, home = self._chat.settings, self._chat.workspace.home
            return {
                "model": settings.prefixed_model,
                "models": known_models(settings, home),
                "effort": settings.effort or "default",
                "efforts": ["default", *EFFORTS],
                "mode": settings.mode,
                "modes": settings.policy.modes,
                "commands": COMMANDS,
                "budget": settings.budget,
                "connected": not choose_provider(settings, home).missing_setup,
            }
        return None
