"""What came of settlements in the background, kept until a front end has shown it."""

from jupyter_wes.conversation import encoding
from jupyter_wes.conversation.events import Noticed, Settled, SettledEarlier
from jupyter_wes.conversation.store import ConversationStore


def hold(store: ConversationStore, conversation: str, outcome: Settled | Noticed) -> None:
    """It takes the place of an earlier failure of the same conversation."""
    with store.database() as db, db.atomic():
        failures = """DELETE FROM unseen WHERE conversation = ? AND event NOT LIKE '{"type": "settled"%'"""
        db.execute(failures, [conversation])
        if isinstance(outcome, Noticed) or outcome.is_news:
            db.execute(
                "INSERT INTO unseen (conversation, event) VALUES (?, ?)", [conversation, encoding.dumps(outcome)]
            )


def waiting(store: ConversationStore, reader: str | None) -> dict[int, SettledEarlier | Noticed]:
    """As the conversation `reader` shows them."""
    query = """SELECT u.id, u.conversation, coalesce(c.name, c.title), u.event
               FROM unseen u JOIN conversations c ON c.id = u.conversation ORDER BY u.id"""
    with store.database() as db:
        rows = db.execute(query).fetchall()
    found: dict[int, SettledEarlier | Noticed] = {}
    for number, conversation, title, text in rows:
        event = encoding.loads(text)
        if isinstance(event, Settled):
            found[number] = SettledEarlier(event, conversation == reader)
        elif isinstance(event, Noticed):
            found[number] = Noticed(f"The conversation “{title}” is not settled. {event.text}")
    return found


def mark_shown(store: ConversationStore, number: int) -> None:
    with store.database() as db, db.atomic():
        db.execute("DELETE FROM unseen WHERE id = ?", [number])
