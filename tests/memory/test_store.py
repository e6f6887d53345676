import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from jupyter_wes.base.errors import WesError
from jupyter_wes.memory import rows
from jupyter_wes.memory.entries import LAYERS, Draft
from jupyter_wes.memory.gate import RefusedError
from jupyter_wes.memory.recall import recall, standing
from jupyter_wes.memory.store import Memories
from jupyter_wes.memory.transfer import export_text
from jupyter_wes.workspace.root import Workspace
from tests.support.state import KEY, settled, texts


def test_reading_creates_nothing(memories, workspace):
    assert memories.entries(query="x") == standing(memories, len) == recall(memories, "polars", [], [], len) == []
    assert (memories.by_ids([1]), memories.is_undone("b"), memories.undo("b")) == ({}, False, 0)
    assert memories.counts() == dict.fromkeys(LAYERS, 0)
    memories.clear_slot("plan")
    memories.forget_conversation("c")
    export_text(memories)
    assert [file.name for file in workspace.state.iterdir()] == ["project.json"]


def test_nothing_crosses_workspaces(memories, tmp_path):
    memories.add(Draft("Always use polars"))
    assert Memories(Workspace(tmp_path / "other" / "project", memories.workspace.home)).entries() == []


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("Always use polars", "always use Polars!"),
        ("Use polars for the tables.", "Please use polars for tables"),
        ("Don't use pandas", "Never use pandas."),
        ("Do not use pandas", "Avoid pandas"),
        ("Use polars instead of pandas", "Use polars, not pandas"),
        ("Write type-hints", "We always write type hints"),
        ("Use `polars` here", 'Use "polars" here'),
        ("金额使用 Decimal。", "金额一律用Decimal"),
        ("不要用 pandas", "禁止使用pandas！"),
    ],
)
def test_a_duplicate_merges(memories, first, second):
    entry = memories.add(Draft(first))
    assert memories.write([settled(second, "decisions")], "b").merged == (entry.id,)
    assert memories.entries(history=True) == [entry]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("Lines are 100 wide", "Lines are 120 wide"),
        ("Use Python 3.11", "Use Python 3.1.1"),
        ("The offset is -1", "The offset is 1"),
        ("Keep x > 0", "Keep x < 0"),
        ("Keep x != 0", "Keep x = 0"),
        ("Write it in C++", "Write it in C#"),
        ("Use http for it", "Use https for it"),
        ("Ignore .env here", "Ignore env here"),
        ('Use "," as separator', 'Use ";" as separator'),
        ("Use plan A for imports", "Use plan for imports"),
        ("Run lint before tests", "Run tests before lint"),
        ("Log if the cache is warm", "Log if the cache is not warm"),
        ("Don't always use mocks", "Don't use mocks"),
        ("Use polars for tables", "Never use pandas for tables"),
        ("列表为空时记录日志", "列表不为空时记录日志"),
        ("金额保留两位小数", "金额保留四位小数"),
    ],
)
def test_different_statements_both_stand(memories, first, second):
    memories.write([settled(first), settled(second)], "b")
    assert texts(memories.entries()) == sorted([first, second])


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("Always use pandas", "Never use pandas"),
        ("Don't use mocks in tests.", "Use mocks in tests"),
        ("We use black", "We no longer use black"),
        ("I like long answers", "I don't like long answers"),
        ("Prefer polars over pandas", "Prefer pandas over polars"),
        ("Use tabs instead of four spaces here", "Use four spaces instead of tabs here"),
        ("使用 pandas", "不要使用 pandas"),
        ("别用 pandas 了", "要用pandas"),
        ("用 polars 而不是 pandas", "用 pandas 而不是 polars"),
    ],
)
def test_a_plain_contradiction_supersedes(memories, first, second):
    old, new = memories.add(Draft(first)), memories.add(Draft(second, "decisions"))
    assert memories.entries() == [new]
    assert memories.by_ids([old.id])[old.id].superseded_by == new.id


def test_saying_it_again_brings_it_back_with_its_pin(memories):
    old = memories.add(Draft("Tables go through pandas", pinned=True))
    written = memories.write([settled("Tables go through polars", supersedes=(old.id, 999, 10**30))], "b")
    assert written.superseded == (old.id,)
    again = memories.add(Draft("Tables go through pandas"))
    assert memories.entries() == [again]
    assert again.pinned
    assert len(memories.entries(history=True)) == 3


def test_an_entry_cannot_supersede_itself(memories):
    entry = memories.add(Draft("Always use polars"))
    memories.write([settled("Always use polars", supersedes=(entry.id,))], "b")
    assert memories.entries() == [entry]


@pytest.mark.parametrize("source", ["agent", "settlement"])
def test_a_lesson_never_supersedes_a_rule(memories, source):
    rule = memories.add(Draft("Always use polars"))
    memories.add(Draft("Never use polars", "experience", source, supersedes=(rule.id,)))
    assert memories.entries("conventions") == [rule]


def test_who_writes_which_layer(memories):
    def may(source):
        written = memories.write([Draft(f"{source} wrote to {layer}", layer, source) for layer in LAYERS], source)
        return {entry.layer for entry in memories.by_ids(written.added).values()}

    assert may("code") == {"environment"}
    assert may("agent") == {"experience", "working"}
    assert may("settlement") == set(LAYERS) - {"environment", "working"}
    assert may("user") == may("import") == set(LAYERS) - {"environment"}
    assert may("tool") == set()
    with pytest.raises(RefusedError, match="cannot be edited"):
        memories.edit(memories.entries("environment")[0].id, "Python 2 only", "conventions")


def test_refusals_are_collected_and_name_no_secret(memories):
    written = memories.write([settled(f"Use {KEY}"), settled("Use polars"), settled("Use ruff", evidence=KEY)], "b")
    assert texts(memories.entries()) == ["Use polars"]
    assert ["evidence" in reason for reason in written.refused] == [False, True]
    assert KEY[-10:] not in str(written)


def test_a_slot_is_replaced_in_place_and_ids_are_not_reused(memories):
    first = memories.add(Draft("Step one is open", "working", "agent", slot="plan"))
    second = memories.add(Draft("Step two is open", "working", "agent", slot="plan"))
    assert memories.entries(history=True) == [second]
    assert second.id == first.id
    assert memories.entries(query="one") == []
    memories.clear_slot("plan")
    assert memories.entries() == []
    assert memories.add(Draft("Always use polars")).id > first.id


def test_open_work_expires_unless_pinned_or_renewed(memories, monkeypatch):
    plain, pinned, edited, repeated = (memories.add(Draft(f"Finish part {n}", "working")) for n in range(4))
    memories.pin(pinned.id, True)
    now = rows.now
    monkeypatch.setattr(rows, "now", lambda days=0: now(days + 6))
    assert memories.counts()["working"] == 4
    monkeypatch.setattr(rows, "now", lambda days=0: now(days + 8))
    memories.edit(edited.id, "Finish the other part")
    memories.add(Draft(repeated.text, "working"))
    assert {entry.id for entry in memories.entries()} == {pinned.id, edited.id, repeated.id}
    assert memories.by_ids([plain.id]) == {plain.id: plain}


def test_editing(memories):
    entry = memories.add(Draft("Finish the loader", "working", "agent", slot="plan"))
    with pytest.raises(RefusedError, match="credential"):
        memories.edit(entry.id, f"Use {KEY}")
    assert memories.entries() == [entry]
    edited = memories.edit(entry.id, "Loaders are lazy", "conventions")
    assert (edited.layer, edited.source, edited.expires) == ("conventions", "user", None)
    memories.clear_slot("plan")
    assert memories.entries(query="lazy") == [edited]


@pytest.mark.parametrize("id", [0, -1, 2, 10**30])
def test_an_unknown_id(memories, id):
    memories.add(Draft("Always use polars"))
    for action in (lambda: memories.edit(id, "Use ruff"), lambda: memories.pin(id, True), lambda: memories.forget(id)):
        with pytest.raises(WesError, match=f"no memory {id}"):
            action()


def test_search(memories):
    english, chinese = "Invoices are rounded in applyDiscount", "金额用Decimal保存"
    memories.write([settled(english), settled(chinese)], "b")
    for query in ("rounding invoice", "discount", "APPLYDISC"):
        assert texts(memories.entries(query=query)) == [english]
    for query in ("金额", "额", "decimal", "保存 金额"):
        assert texts(memories.entries(query=query)) == [chinese]
    for query in ('"', "NOT (", "x* OR", "%", "_", "\0", "\ud800", "words:", "z " * 5000):
        assert memories.entries(query=query) == []
    assert texts(memories.entries(limit=1)) == [chinese]


def test_a_newer_or_damaged_database_is_refused_and_kept(memories):
    memories.add(Draft("Always use polars"))
    file = memories.workspace.state / "memory.db"
    with closing(sqlite3.connect(file)) as db, db:
        db.execute("INSERT INTO _sqlite_migrations (migration_set, name, applied_at) VALUES ('memory', '999', '')")
    with pytest.raises(WesError, match="newer jupyter_wes"):
        memories.entries()
    file.write_bytes(b"rubbish" * 1000)
    with pytest.raises(WesError, match="Cannot use"):
        memories.add(Draft("Always use ruff"))
    assert file.read_bytes() == b"rubbish" * 1000


_WRITER = """
import itertools, pathlib, sys
from jupyter_wes.memory.entries import Draft
from jupyter_wes.memory.store import Memories
from jupyter_wes.workspace.root import Workspace
memories, name = Memories(Workspace.find(pathlib.Path(sys.argv[1]))), sys.argv[2]
for n in itertools.count():
    memories.write([Draft("A shared rule"), *(Draft(f"{name} batch{n} part{k}") for k in range(20))], f"{name}{n}")
    print(n, flush=True)
"""


@pytest.mark.spawns
def test_processes_write_together_and_are_killed(memories, root):
    names = ("left", "right")
    writers = [subprocess.Popen([sys.executable, "-c", _WRITER, root, name], stdout=subprocess.PIPE) for name in names]
    try:
        finished = [[writer.stdout.readline() for _ in range(5)] for writer in writers]
    finally:
        for writer in writers:
            writer.kill()
    for name, writer, lines in zip(names, writers, finished, strict=True):
        batches, rest = divmod(len(memories.entries(query=name)), 20)
        assert rest == 0
        assert batches >= len(lines + writer.communicate()[0].split())
    assert len(memories.entries(query="shared")) == 1
