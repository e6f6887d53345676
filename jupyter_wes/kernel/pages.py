"""Questions to the browser pages that are linked to this kernel. `labextension/src/editor/` answers them.

Every page hears every question. One that is addressed is answered by that page alone, and only carried out once, so
it can be repeated until the answer gets through.
"""

import json
import queue
import time
import uuid
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from jupyter_wes.base.errors import WesError

Message = dict[str, Any]
ANSWER_SECONDS = 8.0
_REPEAT_SECONDS = 1.5
_LOST_SECONDS = 0.5  # Once no page has answered, the next question does not wait as long.
_OTHERS_SECONDS = 0.15  # How long the other pages get, once one has answered.


class SilenceError(WesError):
    def __init__(self) -> None:
        super().__init__("The browser does not answer.")


class Pages:
    def __init__(self, send: Callable[[Message], None]) -> None:
        self.preferred = ""  # Where the user last asked or approved something.
        self._send = send
        self._known: set[str] = set()
        self._is_lost = False
        self._waiting: dict[str, queue.SimpleQueue[Message]] = {}

    def heard(self, message: Message) -> None:
        self._is_lost = False
        if page := message.get("page"):
            self._known.add(page)
        if message["type"] == "desk" and (answers := self._waiting.get(message["request"])):
            answers.put(message)

    def tell(self, op: str, **fields: Any) -> None:
        self._send({"type": "desk", "op": op, "request": uuid.uuid4().hex, **fields})

    def ask(self, page: str, op: str, seconds: float = ANSWER_SECONDS, **fields: Any) -> Any:
        for answer in self._answers({"op": op, "page": page, **fields}, seconds):
            if answer and "error" in answer:
                raise WesError(answer["error"])
            if answer:
                return answer.get("result")
        raise SilenceError

    def stored(self, page: str, path: str, ids: list[str] | None, seconds: float = ANSWER_SECONDS) -> Message:
        """A notebook's JSON with those cells, or with all. It comes in pieces, which the websocket lets through."""
        ask = partial(self.ask, page, "stored", seconds, path=path, ids=ids, parcel=uuid.uuid4().hex)
        first = ask(index=0)
        others = [ask(index=index)["text"] for index in range(1, first["pieces"])]
        notebook: Message = json.loads("".join([first["text"], *others]))
        return notebook

    def ask_all(self, op: str) -> dict[str, Any]:
        """Each page's answer, the preferred one's first."""
        found: dict[str, Any] = {}
        first_answered = 0.0
        for answer in self._answers({"op": op}, _LOST_SECONDS if self._is_lost else ANSWER_SECONDS):
            if answer and "result" in answer:
                found[answer["page"]] = answer["result"]
                first_answered = first_answered or time.monotonic()
            is_missed = self.preferred in self._known - found.keys()
            patience = _REPEAT_SECONDS if is_missed else _OTHERS_SECONDS
            if found and (self._known <= found.keys() or time.monotonic() - first_answered > patience):
                break
        self._known = set(found)
        self._is_lost = not found
        return dict(sorted(found.items(), key=lambda item: item[0] != self.preferred))

    def _answers(self, question: Message, seconds: float) -> Iterator[Message | None]:
        """None now and then, while there is none."""
        request = uuid.uuid4().hex
        started = time.monotonic()
        sent = 0.0
        answers = self._waiting[request] = queue.SimpleQueue()
        try:
            while (now := time.monotonic()) - started < seconds:
                if not sent or now - sent > _REPEAT_SECONDS:
                    self._send({"type": "desk", "request": request, **question})
                    sent = now
                try:
                    yield answers.get(timeout=0.05)
                except queue.Empty:
                    yield None
        finally:
            del self._waiting[request]
