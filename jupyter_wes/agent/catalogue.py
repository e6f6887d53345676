"""A workspace's conversations as a whole: listed, renamed, exported, deleted, and due for settlement."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

from jupyter_wes.agent import event_json, events
from jupyter_wes.agent.conversations import Conversations, now
from jupyter_wes.agent.forgetting import blank
from jupyter_wes.agent.live_log import LiveLog
from jupyter_wes.agent.transcript import Transcript
from jupyter_wes.agent.turns import Turn
from jupyter_wes.context.accounting import call_line
from jupyter_wes.errors import WesError
from jupyter_wes.memory.store import Memories
from jupyter_wes.providers.messages import Text, ToolCall
from jupyter_wes.syntax.document import clean_text
from jupyter_wes.tokens.usage import dollars
from jupyter_wes.workspace.database import scrub
from jupyter_wes.workspace.root import Workspace

MAX_FAILURES = 5
RETRY_SECONDS = 300
_NAME_CHARACTERS = 200


@dataclass(frozen=True)
class Conversation:
    """`title` is its name, else the start of its first question. `active` is the time of its last turn."""

    id: str
    name: str | None
    title: str
    notebook: str | None
    turns: int
    active: str
    unsettled: bool


class Catalogue:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._store = Conversations(workspace)

    def listed(self) -> list[Conversation]:
        """Those with a turn, the latest first."""
        with self._store.database() as db:
            rows = db.execute(
                """SELECT c.id, name, coalesce(name, title), coalesce(min(current.notebook), c.notebook), turns, active,
                          unsettled
                   FROM conversations c LEFT JOIN current ON current.conversation = c.id
                   WHERE turns > 0 GROUP BY c.id ORDER BY active DESC"""
            ).fetchall()
        return [Conversation(*row[:-1], unsettled=bool(row[-1])) for row in rows]  # type: ignore[misc]

    def find(self, name: str) -> str:
        """The id of the conversation with that name or id."""
        with self._store.database() as db:
            query = "SELECT id FROM conversations WHERE ? IN (name, id) ORDER BY name IS NULL"
            row = db.execute(query, [clean_text(name)]).fetchone()
        if row is None:
            raise WesError(f"{self._workspace.name} has no conversation {name}. `wes conversations` lists them.")
        return str(row[0])

    def rename(self, name: str, new_name: str) -> None:
        conversation, new_name = self.find(name), " ".join(clean_text(new_name).split())
        if not 0 < len(new_name) <= _NAME_CHARACTERS:
            raise WesError(f"A conversation's name has 1 to {_NAME_CHARACTERS} characters.")
        with self._store.database() as db:
            if not db.execute(
                "UPDATE OR IGNORE conversations SET name = ? WHERE id = ?", [new_name, conversation]
            ).rowcount:
                raise WesError(f"Another conversation is named {new_name}.")

    def delete(self, name: str) -> None:
        """For good, with its account and open work. What it taught, and its rows in the ledger, stay."""
        conversation = self.find(name)
        lock = self._store.lock(conversation)
        try:
            blank(self._workspace, Memories(self._workspace).forget_conversation(conversation))
            with self._store.database() as db:
                db.execute("PRAGMA secure_delete = ON")
                with db.atomic():
                    for table, column in (
                        ("events", "conversation"),
                        ("current", "conversation"),
                        ("conversations", "id"),
                    ):
                        db.execute(f"DELETE FROM {table} WHERE {column} = ?", [conversation])
                scrub(db.conn)
        finally:
            lock.release()

    def export_markdown(self, name: str) -> str:
        transcript = self._transcript(conversation := self.find(name))
        title = next((each.title for each in self.listed() if each.id == conversation), name)
        turns = (piece for number, turn in enumerate(transcript.turns, 1) for piece in _markdown(number, turn))
        return "\n\n".join([f"# {_code(title)}", *turns]) + "\n"

    def export_log(self, name: str) -> str:
        """Every event, as JSON."""
        log = [json.loads(event_json.dumps(event)) for _, event in self._store.events(self.find(name))]
        return json.dumps({"events": log}, indent=2) + "\n"

    def is_one_off(self, conversation: str) -> bool:
        with self._store.database() as db:
            return not db.execute(
                "SELECT 1 FROM conversations WHERE id = ? AND unsettled >= 0", [conversation]
            ).fetchone()

    def due(self, idle_seconds: float, restarted: str) -> list[str]:
        """Unsettled, and left for another, idle for that long, or last used before `restarted`. The oldest first."""
        with self._store.database() as db:
            rows = db.execute(
                """SELECT id FROM conversations
                   WHERE unsettled AND (NOT failures OR (failures < ? AND failed <= ?))
                     AND (active <= ? OR (notebook IS NOT NULL AND id NOT IN (SELECT conversation FROM current)))
                   ORDER BY active""",
                [MAX_FAILURES, now(RETRY_SECONDS), max(now(idle_seconds), restarted)],
            ).fetchall()
        return [conversation for (conversation,) in rows]

    def note_attempt(self, conversation: str, *, failed: bool) -> None:
        change = "failures = failures + 1, failed = :now" if failed else "unsettled = 0"
        with self._store.database() as db:
            db.execute(f"UPDATE conversations SET {change} WHERE id = :id", {"id": conversation, "now": now()})

    def exempt(self, conversation: str) -> None:
        """Until its next turn, it is settled only on request."""
        with self._store.database() as db:
            db.execute("UPDATE conversations SET failures = ? WHERE id = ?", [MAX_FAILURES, conversation])

    def last_edit(self) -> tuple[str, int] | None:
        """The conversation and the turn of the latest edits that have not been undone."""
        with self._store.database() as db:
            rows = db.execute(
                """SELECT conversation, (SELECT count(*) FROM events t WHERE t.conversation = e.conversation
                                         AND t.id < e.id AND t.event LIKE '{"type": "turn_started"%') AS turn
                   FROM events e WHERE event LIKE '{"type": "changing"%' GROUP BY 1, 2 ORDER BY max(id) DESC"""
            ).fetchall()
        transcript = cache(self._transcript)
        turns = ((conversation, number, transcript(conversation).turns[number - 1]) for conversation, number in rows)
        return next(((c, number) for c, number, turn in turns if turn.changes and not turn.is_undone), None)

    def _transcript(self, conversation: str) -> Transcript:
        log = LiveLog(self._store, conversation)
        log.follow(conversation)
        return log.transcript

    def last_settlement(self) -> tuple[str, events.Settled] | None:
        """The latest that wrote anything, and its conversation."""
        with self._store.database() as db:
            row = db.execute(
                """SELECT conversation, event FROM events WHERE id > (SELECT max(id) - 5000 FROM events)
                   AND event LIKE '{"type": "settled"%' AND json_extract(event, '$.batch') != ''
                   ORDER BY id DESC LIMIT 1"""
            ).fetchone()
        event = event_json.loads(row[1]) if row else None
        return (row[0], event) if isinstance(event, events.Settled) else None


def _markdown(number: int, turn: Turn) -> Iterator[str]:
    fence = "`" * max(3, 1 + _longest_ticks(turn.question))
    yield f"## Turn {number}\n\n{fence}text\n{turn.question}\n{fence}"
    for step in turn.steps:
        if isinstance(step, Text):
            yield step.text
        elif isinstance(step, ToolCall):
            work = turn.work.get(step.id)
            yield (
                f"{_code(work.proposal.title)} ({work.verdict or 'unanswered'})"
                if work
                else f"Tool: {_code(call_line(step))}"
            )
        elif isinstance(step, events.StepStarted):
            yield f"### Step {step.number}: {_code(step.title)}"
        elif isinstance(step, events.Compacted):
            yield f"*{step.sentence}*"
    ending = " It did not finish." * (not turn.is_complete) + " It was asked again in other words." * turn.was_replaced
    yield f"*Cost: {dollars(turn.spending.cost)}.{ending}*"


def _code(text: str) -> str:
    ticks = "`" * (1 + _longest_ticks(text))
    return f"{ticks} {' '.join(text.split())} {ticks}"


def _longest_ticks(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)
