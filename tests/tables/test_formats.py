"""JSON, workbooks, Parquet, Feather and SQLite."""

import json
import shutil
import sqlite3
import subprocess
import sys
import zipfile
from contextlib import closing
from pathlib import Path

import openpyxl
import pandas as pd
import polars as pl
import pytest

from jupyter_wes.syntax.document import UnreadableError
from jupyter_wes.tables import xlsx
from jupyter_wes.tables.reading import column_names
from tests.tables.saying import loaded, said

FRAME = pd.DataFrame({"site": ["Zanzibar", "Quito", None, "Quito"], "crates": [3, 4, 5, 6]})


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ({"Xavier": 3, "Ann": 4}, "2 keys withheld"),
        ({"user1": 3, "user2": 4}, "2 keys withheld"),
        ({"xavier": "a", "ann": "b"}, "2 keys withheld"),
        ({"Xavier": [1, 2], "Ann": [3, 4]}, "2 keys withheld"),
        ({"Xavier": {"age": 3, "pet": "cat"}, "Ann": {"age": 4, "pet": "dog"}}, "'age': integer, 'pet': text"),
        ({"Xavier": {"age": 3}}, "1 key withheld"),
        ({"age": {"Xavier": 3, "Ann": 4}, "pet": {"Xavier": "cat", "Ann": "dog"}}, "'age': integer, 'pet': text"),
        ({"maths": {"Xavier": 3, "Ann": 4}, "art": {"Xavier": 1, "Ann": 2}}, "withheld"),
        ({"Xavier": {"2023": 3, "2024": 4}, "Ann": {"2023": 1, "2024": 2}}, "withheld"),
        ({"Xavier": [{"day": 1}, {"day": 2}], "Ann": [{"day": 3}]}, "3 rows × 1 column"),
        ({"Xavier": [{"day": 1}, {"day": 2}]}, "'day': integer"),
        ([{"Xavier": 3}, {"Ann": 4}], "2 keys withheld"),
        ([{"id": 1, "votes": {"Xavier": 1, "Ann": 2}}] * 3, "'votes': object"),
        ([{"id": 1, "xavier@example.org": 2}] * 3, "1 key withheld"),
        ([{"id": 1, "user": {"name": "Xavier", "age": 3}}], "'user': {'name': text, 'age': integer}"),
        ({"page": 1, "hits": [{"who": "Xavier", "n": 1}] * 2}, "List at ['hits']: 2 rows"),
        ({"users": [{"name": "Xavier"}], "orders": [{"id": 1}] * 2}, "List at ['users']: 1 row"),
        ([["Xavier", 1], ["Ann", 2]], "0: text, 1: integer"),
        ([], "0 rows"),
        ({"xavier": 3, "ann": "absent", "bo": 4}, "3 keys withheld"),
        ({"xavier": [{"day": 1}], "ann": [{"day": 2}], "count": 2}, "2 lists under withheld keys"),
        ({"train": [{"day": 1}], "test": [{"day": 2}] * 2}, "List at ['test']: 2 rows"),
        ([{"id": 1, "marks": {"Xavier": 1, "Ann": mark}} for mark in (2, "n/a")], "'marks': object"),
        ([{"Xavier": 3}, {"Ann": 4}, {"Xavier": 5}], "2 keys withheld"),
        ([{"id": 1, "xavier 370400440532": 2}] * 3, "1 key withheld"),
        ([{"id": 1, "day": 2}] * 6 + [{"id": 1, "day": 2, "Snowfall": 3}] * 3, "'Snowfall': integer (67% missing)"),
        ([{"id": 1, "text": "Xavier \ud83d"}, {"id": 2, "text": "\\ud83d 😀"}], "2 rows × 2 columns"),
    ],
)
def test_keys_that_are_values_stay_home(workspace, content, words):
    text = said(workspace, "a.json", json.dumps(content, indent=1))
    assert words in text
    assert "xavier" not in text.lower()


def test_the_graph_gets_all_names_or_none(tmp_path):
    (tmp_path / "a.json").write_text(json.dumps([{"id": 1, "day": 2}] * 3))
    (tmp_path / "b.json").write_text(json.dumps([{"id": 1, "day": 2}] * 3 + [{"id": 1, "Snowfall": 2}]))
    assert column_names(tmp_path / "a.json") == ("id", "day")
    assert column_names(tmp_path / "b.json") == ()


def test_json_that_is_huge_or_damaged(workspace):
    record = {"site": "Zanzibar" * 20, "crates": 3}
    assert "about 60,000 rows (estimated) × 2 columns" in said(workspace, "a.json", json.dumps([record] * 60_000))
    assert "perhaps cut short" in said(workspace, "b.json", json.dumps([record] * 3)[:-20])
    lines = f"{json.dumps(record)}\n" * 3 + '{"site": "Zanz'
    assert "1 line of invalid JSON" in said(workspace, "c.jsonl", lines)
    assert "3 rows × 2 columns" in said(workspace, "c.jsonl", f"{json.dumps(record)}\r" * 3)
    with pytest.raises(UnreadableError, match=r"^not valid JSON, at line 1 column \d+$"):
        said(workspace, "d.json", "{'site': 'Zanzibar'}")


def write_ods(file):
    def cell(value):
        kind = f'"float" office:value="{value}"' if isinstance(value, int) else '"string"'
        return f"<table:table-cell office:value-type={kind}><text:p>{value}</text:p></table:table-cell>"

    rows = [["site", "crates"], ["Zanzibar", 3], ["Quito", 4]]
    table = "".join(f"<table:table-row>{''.join(map(cell, row))}</table:table-row>" for row in rows)
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr(
            "content.xml", f'<office:body><table:table table:name="Stock">{table}</table:table></office:body>'
        )


@pytest.mark.parametrize("name", ["a.xls", "a.ods"])
def test_older_and_open_workbooks(workspace, name):
    file = workspace.root / name
    write_ods(file) if name == "a.ods" else shutil.copy(Path(__file__).with_name("stock.xls"), file)
    text = said(workspace, name)
    assert "Sheet 'Stock': 2 rows × 2 columns" in text
    assert text.endswith("Columns: 'site': text, 'crates': integer")


@pytest.mark.parametrize("whole_bytes", [10**7, 0], ids=["whole", "in part"])
def test_each_sheet(workspace, monkeypatch, whole_bytes):
    monkeypatch.setattr(xlsx, "_WHOLE_BYTES", whole_bytes)
    monkeypatch.setattr(xlsx, "_START_BYTES", 20_000)
    with pd.ExcelWriter(workspace.root / "a.xlsx") as book:
        FRAME.to_excel(book, sheet_name="Stock", index=False, startrow=2)
        pd.DataFrame({"n": range(1200)}).to_excel(book, sheet_name="Long", index=False)
        book.book.create_sheet("Spare").sheet_state = "hidden"
    text = said(workspace, "a.xlsx")
    assert "Sheet 'Stock': 4 rows × 2 columns; header on row 3" in text
    assert "'site': text (25% missing), 'crates': integer" in text
    assert ("1,200 rows × 1" if whole_bytes else "about 1,200 rows (estimated)") in text
    assert "Hidden sheet 'Spare': empty" in text
    assert column_names(workspace.root / "a.xlsx") == ("site", "crates", "n")
    assert loaded(text, workspace.root / "a.xlsx").equals(FRAME)


def test_names_are_those_of_the_loaded_frame(workspace):
    book = openpyxl.Workbook()
    for row in (["site", 2023, "2024", None, "Made by", "Xavier"], ["Quito", 3, 4], ["Oslo", 5, 6]):
        book.active.append(row)
    book.save(workspace.root / "a.xlsx")
    text = said(workspace, "a.xlsx")
    assert text.endswith("Columns: 'site': text, 2023: integer, '2024': integer")
    assert list(loaded(text, workspace.root / "a.xlsx")) == ["site", 2023, "2024"]
    FRAME.set_index("site").to_parquet(workspace.root / "a.parquet")
    assert "pandas makes 'site' the index" in said(workspace, "a.parquet")


def test_a_cell_in_the_far_corner_takes_no_memory(workspace):
    book = openpyxl.Workbook()
    for row in (["site", "crates"], ["Quito", 3]):
        book.active.append(row)
    book.active["XFD1048576"] = "x"
    book.save(workspace.root / "a.xlsx")
    assert "Columns: 'site': text, 'crates': integer" in said(workspace, "a.xlsx")


def write_sqlite(frame, file):
    with closing(sqlite3.connect(file)) as database:
        frame.to_sql("stock", database, index=False)


WRITERS = {
    "xlsx": lambda frame, file: frame.to_excel(file, index=False),
    "parquet": pd.DataFrame.to_parquet,
    "feather": pd.DataFrame.to_feather,
    "sqlite": write_sqlite,
}


@pytest.mark.parametrize("ending", WRITERS)
def test_whole_misnamed_and_cut_short(workspace, ending):
    WRITERS[ending](FRAME, workspace.root / f"a.{ending}")
    data = (workspace.root / f"a.{ending}").read_bytes()
    for name in (f"a.{ending}", "b.csv", "c.bin"):
        text = said(workspace, name, data)
        assert "4 rows × 2 columns" in text
        assert "(25% missing), 'crates'" in text
        assert ("despite its name" in text) == (name == "b.csv")
        assert "Quito" not in text
    values = said(workspace, f"a.{ending}", with_values=True)
    assert "most often Quito (2)" in values
    assert "from 3 to 6" in values
    with pytest.raises(UnreadableError, match="cut short"):
        said(workspace, f"d.{ending}", data[: len(data) // 2])
    with pytest.raises(UnreadableError, match="may hold secrets"):
        said(workspace, f"passwords.{ending}", data)


def test_feather_without_pyarrow(workspace, monkeypatch):
    pl.DataFrame({"crates": [3, None]}).write_ipc(workspace.root / "a.arrow")
    monkeypatch.setitem(sys.modules, "pyarrow.feather", None)
    assert "'crates': Int64 (50% missing)" in said(workspace, "a.arrow")
    monkeypatch.setitem(sys.modules, "polars", None)
    with pytest.raises(UnreadableError, match="needs pyarrow or polars where Wes is installed: pip install pyarrow"):
        said(workspace, "b.arrow", (workspace.root / "a.arrow").read_bytes())


def test_an_arrow_stream(workspace):
    pl.DataFrame({"crates": [3, None]}).write_ipc_stream(workspace.root / "a.arrow")
    text = said(workspace, "a.arrow")
    assert "2 rows × 1 column" in text
    assert "'crates': int64 (50% missing)" in text
    assert loaded(text, workspace.root / "a.arrow").shape == (2, 1)
    assert column_names(workspace.root / "a.arrow") == ("crates",)


def test_a_database_gives_its_tables_and_links_but_no_defaults(workspace):
    with closing(sqlite3.connect(workspace.root / "a #1?.db")) as database:
        database.executescript("""
            CREATE TABLE "my ""sites" (id INTEGER PRIMARY KEY, name TEXT DEFAULT 'Zanzibar', since TEXT, photo BLOB);
            CREATE TABLE visits (site INTEGER REFERENCES "my ""sites" (id));
            CREATE VIEW endless AS WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r) SELECT n FROM r;
            CREATE VIEW picked AS SELECT id, name = 'Zanzibar' FROM "my ""sites";
            CREATE TABLE copied AS SELECT 'Zanzibar', 1 AS "owner's share";
            INSERT INTO "my ""sites" VALUES (1, CAST(x'ff' AS TEXT), '31/01/2024', zeroblob(1000));
        """)
    text = said(workspace, "a #1?.db")
    assert "'id': INTEGER primary key, 'name': TEXT, 'since': TEXT of day-first date" in text
    assert "'site': INTEGER references my \"sites.id" in text
    assert '0: untyped, "owner\'s share": untyped' in text
    assert "View 'endless': rows not counted × 1 column" in text
    assert "Zanzibar" not in text


def files_of(folder):
    return {file.name: file.read_bytes() for file in folder.glob("*.db*") if not file.name.endswith("shm")}


@pytest.mark.parametrize("journal", ["wal", "delete"])
def test_a_database_is_left_as_it_was_and_read_during_a_write(workspace, journal):
    root = workspace.root
    with closing(sqlite3.connect(root / "a.db", isolation_level=None)) as writer:
        writer.executescript(f"PRAGMA journal_mode = {journal}; CREATE TABLE t (n); INSERT INTO t VALUES (1), (2)")
        for name, data in files_of(root).items():
            (root / name.replace("a", "copied", 1)).write_bytes(data)
        writer.executescript("BEGIN EXCLUSIVE; INSERT INTO t VALUES (3)")
        assert "Table 't': 2 rows" in said(workspace, "a.db")
        writer.execute("COMMIT")
        assert "Table 't': 3 rows" in said(workspace, "a.db")
    before = files_of(root)
    assert "Table 't': 3 rows" in said(workspace, "a.db")
    assert "Table 't': 2 rows" in said(workspace, "copied.db")
    assert {file.name: file.read_bytes() for file in root.glob("*.db*")} == before


@pytest.mark.spawns
def test_a_lock_of_the_kernels_own_connection_outlasts_the_reading(workspace):
    file = workspace.root / "a.db"
    write_sqlite(FRAME, file)
    other = "import sqlite3, sys; sqlite3.connect(sys.argv[1], timeout=0).execute('DELETE FROM stock')"
    with closing(sqlite3.connect(file, isolation_level=None)) as own:
        own.execute("BEGIN IMMEDIATE")
        assert "4 rows" in said(workspace, "a.db")
        assert b"locked" in subprocess.run([sys.executable, "-c", other, file], capture_output=True).stderr
