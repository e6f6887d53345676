"""The chat as an anywidget: it runs the actions that its views send, and sends them frames while anything changes."""

import sys
import threading
import time
from contextlib import suppress
from dataclasses import replace
from typing import Any

import anywidget
import traitlets

from jupyter_wes.agent.commands import SLASH_COMMANDS, is_command
from jupyter_wes.agent.session import Session
from jupyter_wes.agent.worker import Activity
from jupyter_wes.base.commands import Commands
from jupyter_wes.base.errors import WesError
from jupyter_wes.base.imports import guarded
from jupyter_wes.base.threads import in_thread
from jupyter_wes.conversation import unseen
from jupyter_wes.conversation.events import Event, Ran, Settled, SettledEarlier, TurnResumed, TurnStarted
from jupyter_wes.conversation.projects import open_question
from jupyter_wes.conversation.store import ConversationStore
from jupyter_wes.conversation.transcript import Turn
from jupyter_wes.llm.providers import choose_provider, known_models
from jupyter_wes.widgets.actions import CHAT_ACTIONS, Chat, KernelAccess, Message, Trait
from jupyter_wes.widgets.html import render, static_text, turn_parts
from jupyter_wes.widgets.memory_view import fresh_start_offer
from jupyter_wes.widgets.meter import Meter
from jupyter_wes.widgets.page_actions import PAGE_ACTIONS
from jupyter_wes.workspace.values import EFFORTS

_FIRST_TURNS = 4  # Enough to fill the panel.
_OLDER_SECONDS = 0.03  # For how long a frame draws older turns, while it holds the session's lock.
_FRAME_SECONDS = 0.06
_ELSEWHERE_SECONDS = 0.5  # How often to look at a turn that another process is running.
_VIEW_ACTIONS = Commands()  # The widget's own methods.


class ChatWidget(anywidget.AnyWidget):
    _esm = static_text("chat.js")
    _css = "".join(static_text(f"{name}.css") for name in ("turn", "work", "chat"))
    draft_key = traitlets.Unicode().tag(sync=True)

    def __init__(self, session: Session, kernel: KernelAccess | None = None) -> None:
        super().__init__(draft_key=f"{session.workspace.key}/{session.notebook}")
        self.session = session
        self._frames = Frames(session)
        self._chat = Chat(session, kernel)
        self._actions = _VIEW_ACTIONS | CHAT_ACTIONS | PAGE_ACTIONS
        self._is_stale = threading.Event()
        self._painter = threading.Lock()
        session.listeners.append(self._on_event)
        self.on_msg(lambda widget, content, buffers: self.receive(content))

    @guarded()
    def receive(self, message: Message) -> None:
        """Never blocks for long: Stop arrives by the same way."""
        name = str(message.get("action"))
        if name == "ask" and is_command(str(message.get("text"))):
            name = "command"
        if self._has_trait(name, Trait.IN_ORDER):
            self._answer(name, message)
        else:
            in_thread("action", lambda: self._answer(name, message))

    def is_from_the_user(self, message: Message) -> bool:
        return self._has_trait(str(message.get("action")), Trait.FROM_THE_USER)

    def _has_trait(self, name: str, trait: Trait) -> bool:
        return name in self._actions and trait in self._actions[name].traits

    def _answer(self, name: str, message: Message) -> None:
        try:
            reply = self._act(name, message) or {}
        except WesError as error:
            reply = {"error": str(error)}
        except Exception as error:  # The front end waits for a reply. Only the kind is told: a key may be in the rest.
            reply = {"error": f"Wes failed unexpectedly ({type(error).__name__})."}
        self.send({"type": "done", "id": message.get("id"), **reply})

    def _act(self, name: str, message: Message) -> Message | None:
        if name not in self._actions:
            raise WesError(f"This kernel's jupyter_wes has no action {name}. If it was upgraded, restart the kernel.")
        if name in ("sync", "ask", "preview") or self._has_trait(name, Trait.REDRAWS):
            self._chat.kernel.relocate()
        try:
            reply: Message | None = self._actions[name].run(self if name in _VIEW_ACTIONS else self._chat, message)
            return reply
        finally:
            if self._has_trait(name, Trait.REDRAWS):
                self._frames.recheck()
                self.session.refresh()

    @_VIEW_ACTIONS.add(Trait.IN_ORDER)
    def _sync(self) -> None:
        self._frames.start_again()
        self.session.refresh()

    @_VIEW_ACTIONS.add(Trait.IN_ORDER)
    def _itemise(self, index: int) -> None:
        self._frames.itemise(index)
        self.session.refresh()

    def _on_event(self, event: Event | None) -> None:
        if isinstance(event, TurnStarted | TurnResumed):
            self._frames.recheck_shared()
        elif (isinstance(event, Ran) and event.turn) or (event is not None and self.session.activity != Activity.TURN):
            self._frames.recheck()
        self._invalidate()

    def _invalidate(self) -> None:
        self._is_stale.set()
        if self._painter.acquire(blocking=False):
            in_thread("draw", self._paint)

    def _paint(self) -> None:
        try:
            while self._is_stale.is_set() or self._frames.is_behind:
                self._is_stale.clear()
                elsewhere = self.session.is_busy_elsewhere
                self.send(self._frames.next(elsewhere))
                time.sleep(_ELSEWHERE_SECONDS if elsewhere and not self._frames.is_behind else _FRAME_SECONDS)
                if elsewhere:
                    self.session.refresh()
        finally:
            self._painter.release()
        if self._is_stale.is_set():
            self._invalidate()


class Frames:
    """What the sidebar is sent of a conversation: the blocks that changed, the newest turns first."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._workspace = session.workspace
        self._conversation: str | None = None
        self._count = 0
        self._drawn: dict[int, dict[str, int]] = {}  # Each block's hash: the view has its text.
        self._due: set[int] = set()
        self._itemised: set[int] = set()
        self._totalled: tuple[int, int] | None = None
        self._is_whole = True
        self._question: str | None = None  # About the project's history. None while it has to be looked up.

    @property
    def is_behind(self) -> bool:
        return bool(self._due)

    def start_again(self) -> None:
        """A view has come that has nothing yet."""
        with self._session.lock:
            self._question = None
            self._is_whole = True

    def recheck(self) -> None:
        """Any turn may have changed."""
        with self._session.lock:
            self._question = None
            self._due.update(range(self._count))

    def recheck_shared(self) -> None:
        """Only an Undo and the memory, which other processes reach too, change how an earlier turn looks."""
        with self._session.lock:
            for index, turn in enumerate(self._session.transcript.turns[: self._count]):
                if turn.is_undone or any(isinstance(step, Settled | SettledEarlier) for step in turn.steps):
                    self._due.add(index)

    def itemise(self, index: int) -> None:
        """The user has opened this turn's meter."""
        with self._session.lock:
            if index in range(self._count):
                self._itemised.add(index)
                self._due.add(index)

    def next(self, elsewhere: bool) -> dict[str, Any]:
        """`elsewhere`: another process is running the last turn."""
        session = self._session
        with session.lock:
            turns = session.transcript.turns
            running = session.running
            if self._workspace != session.workspace:
                self._workspace = session.workspace
                self.start_again()
            if self._conversation != session.conversation:
                self._conversation = session.conversation
                self._itemised = set()
                self._is_whole = True
            whole = self._is_whole
            if whole:
                self._forget_what_was_sent()
            self._due.update(range(max(self._count - 1, 0), len(turns)))
            self._count = len(turns)
            frame = {
                "type": "frame",
                "conversation": session.conversation,
                "title": session.notebook or "No notebook",
                "subtitle": session.workspace.name,
                "running": running,
                "outcome": turns[-1].end.outcome if turns and turns[-1].end else None,
                "count": len(turns),
                "replaced": [index for index, turn in enumerate(turns) if turn.was_replaced],
                "turns": self._changes(session.activity == Activity.TURN or elsewhere),
                "total": self._total(running or elsewhere),
            }
        setup = None if running and not whole else self._setup()
        return {**frame, "intro": self._intro(), "outro": self._outro(), "setup": setup}

    def _forget_what_was_sent(self) -> None:
        self._drawn = {}
        self._due = set()
        self._count = 0
        self._totalled = None
        self._is_whole = False

    def _changes(self, is_busy: bool) -> list[dict[str, Any]]:
        changes = []
        deadline = time.monotonic() + _OLDER_SECONDS
        for done, index in enumerate(sorted(self._due, reverse=True)):
            if done >= _FIRST_TURNS and time.monotonic() > deadline:
                break
            self._due.remove(index)
            before = self._drawn.get(index, {})
            parts = self._parts(index, is_busy)
            now = {sys.intern(key): hash(html) for key, html in parts.items()}
            if list(now.items()) != list(before.items()):
                self._drawn[index] = now
                changed = {key: html for key, html in parts.items() if before.get(key) != now[key]}
                changes.append({"index": index, "keys": list(parts), "html": changed})
        return changes

    def _parts(self, index: int, is_busy: bool) -> dict[str, str]:
        """A meter itemises the whole history before its turn, so an older one is filled in when it is opened."""
        turn = self._session.transcript.turns[index]
        is_last = index == self._count - 1
        is_brief = not (is_last or turn.preview or index in self._itemised)
        shown = replace(turn, prompt=None) if is_brief else turn
        running = is_last and turn.end is None and is_busy
        parts = turn_parts(shown, self._session.workspace, running=running, interactive=True, is_last=is_last)
        if is_brief and "meter" in parts:
            parts["meter"] = render("meter", "brief_meter", Meter.of([shown]), turn.window)
        return parts

    def _total(self, is_busy: bool) -> str | None:
        turns = self._session.transcript.turns
        over = turns[:-1] if is_busy and turns and turns[-1].end is None else turns
        state = (len(over), sum(len(turn.requests) + turn.spending.usage.output for turn in over[-1:]))
        if state == self._totalled:
            return None
        self._totalled = state
        return render("meter", "conversation_meter", Meter.of(over), True) if any(t.requests for t in over) else ""

    def _intro(self) -> str | None:
        """A new conversation shows what earlier ones left to memory, until its first turn does."""
        session = self._session
        turns = session.transcript.turns
        if len(turns) > 1 or any(isinstance(step, SettledEarlier) for turn in turns for step in turn.steps):
            return ""
        if session.running:
            return None
        with suppress(WesError):
            store = ConversationStore(session.workspace)
            outcomes = [] if turns else list(unseen.waiting(store, session.conversation).values())
            conversation, last = store.last_settlement() or (None, None)
            if not outcomes and last and last.is_news and conversation != session.conversation:
                outcomes = [SettledEarlier(last)]
            parts = turn_parts(Turn("", steps=[*outcomes]), session.workspace, running=True, interactive=True)
            return "".join(html for key, html in parts.items() if key.startswith("step"))
        return ""

    def _outro(self) -> str:
        session = self._session
        activity = session.activity
        if activity == Activity.TURN:
            return ""
        if activity:
            return render("turn", "working", f"The {activity} is under way…")
        if question := self._open_question():
            return question
        with suppress(WesError):
            if offer := fresh_start_offer(session.transcript, session.settings):
                return render("memory", "offer", offer, True)
        return ""

    def _open_question(self) -> str:
        with self._session.lock:
            if self._question is None:
                question = open_question(self._session.workspace)
                self._question = render("project", "question", question) if question else ""
            return self._question

    def _setup(self) -> dict[str, Any] | None:
        with suppress(WesError):  # The next turn reports a faulty setting in full.
            settings = self._session.settings
            home = self._session.workspace.home
            return {
                "model": settings.prefixed_model,
                "models": known_models(settings, home),
                "effort": settings.effort or "default",
                "efforts": ["default", *EFFORTS],
                "mode": settings.mode,
                "modes": settings.policy.modes,
                "commands": {name: command.help for name, command in SLASH_COMMANDS.items()},
                "budget": settings.budget,
                "connected": not choose_provider(settings, home).missing_setup,
            }
        return None
