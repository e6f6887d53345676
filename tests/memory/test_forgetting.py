import sqlite3
from contextlib import closing

import pytest

from jupyter_wes.base.errors import WesError
from jupyter_wes.conversation.events import MessageAdded
from jupyter_wes.conversation.store import ConversationStore
from jupyter_wes.llm.messages import Message, Text
from jupyter_wes.memory.entries import Draft
from tests.support.state import settled, stored_bytes, texts


def said(text):
    return MessageAdded(Message("user", (Text(text),)))


def test_no_byte_is_left_even_while_the_database_is_open_elsewhere(memories, workspace):
    memories.add(Draft("Always use polars"))
    with closing(sqlite3.connect(workspace.state / "memory.db")) as other:  # This keeps the write-ahead log alive.
        other.execute("SELECT * FROM entries").fetchall()
        old = memories.add(Draft("The client is zqold_name 甲乙", evidence="zqquote said"))
        (new,) = memories.write([settled("It is zqfirst now", slot="s", supersedes=(old.id,))], "a").added
        memories.write([settled(f"Filler rule {n}") for n in range(300)], "b")
        memories.write([settled("It is zqsecond now " + "and long " * 200, slot="s")], "c")
        traces = [word.encode() for word in ("zqold", "qoldname", "甲乙", "qquote", "qfirst", "qsecond")]
        assert all(trace in stored_bytes(workspace) for trace in traces[2:])
        assert memories.forget(new) == [old.id, new]
        assert [trace for trace in traces if trace in stored_bytes(workspace)] == []
    assert memories.undo("c") == 0
    assert len(memories.entries(query="filler")) == 300


def test_a_conversation_takes_its_account_and_work_but_not_its_rules(memories, workspace):
    for layer in ("conversations", "working", "decisions"):
        memories.add(Draft(f"Gone zq{layer}", layer, conversation="gone"))
    memories.add(Draft("Another account", "conversations", conversation="other"))
    memories.forget_conversation("gone")
    assert texts(memories.entries()) == ["Another account", "Gone zqdecisions"]
    assert b"qworking" not in stored_bytes(workspace)


def test_it_is_blanked_in_every_conversation(memories, workspace):
    old = memories.add(Draft('Call it "zqclient"\nor 甲乙 \\ <b>'))
    new = memories.add(Draft("Call it zqother", supersedes=(old.id,)))
    kept = memories.by_ids(memories.write([settled(f"Rule number {n}") for n in range(10)], "b").added)[11]
    log = ConversationStore(workspace)
    first, second = log.named("first"), log.named("second")
    with closing(sqlite3.connect(workspace.state / "conversations.db")) as other:
        other.execute("SELECT * FROM events").fetchall()
        log.append(first, said(f"before {old.block}{kept.block} after"))
        log.append(second, said(f"{new.block[:-10]}\n{kept.block}"))
        assert ConversationStore(workspace).forget_memory(new.id) == [1, 2]
        assert b"zqclient" not in stored_bytes(workspace)
        assert b"zqothe" not in stored_bytes(workspace)
    assert log.events(first)[0][1] == said(f'before <memory id="1" said="{old.said}"></memory>{kept.block} after')
    assert log.events(second)[0][1] == said(f'<memory id="2" said="{new.said}">\n{kept.block}')


def test_forgetting_again_finishes_one_that_was_cut_short(memories, workspace):
    entry, log = memories.add(Draft("Call it zqclient")), ConversationStore(workspace)
    log.append(log.named("first"), said(entry.block))
    memories.forget(entry.id)
    with pytest.raises(WesError, match="no memory 1"):
        ConversationStore(workspace).forget_memory(entry.id)
    assert b"zqclient" not in stored_bytes(workspace)
