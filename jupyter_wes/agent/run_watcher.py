"""Follows the runs that outlast their tool call, and logs how they go on, so that their cards stay true."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

from jupyter_wes.agent.worker import Worker
from jupyter_wes.base.errors import WesError
from jupyter_wes.base.threads import fair_share, in_thread
from jupyter_wes.conversation import events
from jupyter_wes.conversation.events import UNDER_WAY
from jupyter_wes.conversation.log import EventLog
from jupyter_wes.conversation.store import ConversationStore

LOOK_SECONDS = 0.5
_watched: set[tuple[str, str]] = set()


def is_watched(call_id: str, run_id: str) -> bool:
    """If not, nothing will say how it ends: the process that began it is gone, or is another."""
    return (call_id, run_id) in _watched


class RunWatcher:
    def __init__(self, log: EventLog, store: ConversationStore, worker: Worker) -> None:
        self._log = log
        self._store = store
        self._worker = worker

    def start(self, ran: events.Ran, look: Callable[[], events.Ran]) -> None:
        """For a run of the turn under way. `look` tells how it stands by then."""
        _watched.add((ran.call_id, ran.run_id))
        ran = replace(ran, turn=len(self._log.transcript.turns))
        in_thread("watch", partial(self._watch, self._log.conversation or "", ran, look), is_lasting=True)

    def _watch(self, conversation: str, ran: events.Ran, look: Callable[[], events.Ran]) -> None:
        try:
            while ran.state in UNDER_WAY:
                time.sleep(LOOK_SECONDS)
                with fair_share():
                    if (now := look()).state != ran.state:
                        ran = replace(now, turn=ran.turn)
                        self._log_later(conversation, ran)
        finally:
            _watched.discard((ran.call_id, ran.run_id))
            self._log.tell(ran)

    def _log_later(self, conversation: str, ran: events.Ran) -> None:
        log = self._log
        with log.lock, suppress(WesError):  # The conversation may be deleted, or the disk full.
            if self._worker.activity and log.conversation == conversation:
                log.emit(ran)
                return
            self._store.append(conversation, ran)
            if not self._worker.activity:
                log.follow(log.conversation)
        log.tell(ran)
