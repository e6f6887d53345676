"""A mentioned data file gives its schema, and its rows only by opt-in."""

import gzip
import sys

import pandas as pd
import polars as pl
import pytest

from jupyter_wes.agent.host import Host
from tests.context.slices import names, text, view, why_out
from tests.standin import Reply
from tests.support.asking import ask, set_settings

CLEAN = "城市,amount,day,paid\n北京市,1.5,2024-01-31,true\nZanzibar,20,2024-02-01,false\nOslo,,2024-02-02,true\n"
COLUMNS = "Columns: '城市': text, 'amount': float (33% missing), 'day': date, 'paid': boolean"
SEMICOLONS = CLEAN.replace(",", ";")


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("a.csv", CLEAN.encode()),
        ("a.CSV", CLEAN.replace("\n", "\r").encode()),
        ("a.csv", SEMICOLONS.replace("\n", "\r\n").encode("utf-8-sig")),
        ("a.csv", f"sep=;\n{SEMICOLONS}".encode()),
        ("a.csv", CLEAN.encode("gbk")),
        ("a.csv", f"Sales of 2024,,,\n,,,\n{CLEAN},,,\n".encode()),
        ("a.csv", CLEAN.replace("Oslo", '"Oslo,\nNorway"').encode()),
        ("a.tsv", CLEAN.replace(",", "\t").encode("utf-16")),
        ("a.csv.gz", gzip.compress(CLEAN.encode())),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_however_it_was_saved(root, choose, name, data):
    (root / name).write_bytes(data)
    (item,) = choose(f"what is in @{name}?").items
    assert "3 rows × 4 columns" in item.text
    assert item.text.endswith(COLUMNS)
    assert "Zanzibar" not in item.text


def test_decimal_commas_and_codes_are_not_called_floats_and_integers(root, choose):
    (root / "a.csv").write_text("price;zip;day\n1,5;01234;31.01.2024\n2,25;99999;01.02.2024\n")
    assert "'price': float, 'zip': digits with leading zeros, 'day': day-first date" in text(choose("@a.csv"))


@pytest.mark.parametrize("rows", ["Ann,31\nBo,45\n", "Ann,Oslo\nBo,Oslo\n", "Ann,ann@example.org\nBo,bo@example.org\n"])
def test_a_first_row_of_data_is_not_sent_as_the_header(root, choose, rows):
    (root / "a.csv").write_text(rows)
    sent = text(choose("@a.csv"))
    assert "no header" in sent
    assert "Ann" not in sent


@pytest.mark.parametrize(
    "row", ["{}, Xavier has a very bad cough.\n", '{},"Xavier has a bad cough.\nHe will come back."\n']
)
def test_a_table_of_sentences_is_no_prose(root, choose, row):
    (root / "ward.txt").write_text("id,note\n" + "".join(map(row.format, range(30))))
    sent = text(choose("@ward.txt"))
    assert "30 rows × 2 columns" in sent
    assert "Xavier" not in sent


def test_years_are_a_header(root, choose):
    (root / "a.csv").write_text(",2023,2024\nOslo,1,2\n")
    assert "'Unnamed: 0': text, '2023': integer, '2024': integer" in text(choose("@a.csv"))


@pytest.mark.parametrize("name", ["big.csv", "big.csv.gz"])
def test_a_huge_file_gives_an_estimate_from_its_start(root, choose, name):
    data = ("id,city\n" + "".join(f"{n},Zanzibar {n * 7919 % 9973:04}\n" for n in range(10**6, 14 * 10**5))).encode()
    (root / name).write_bytes(gzip.compress(data, 1) if name.endswith("gz") else data)
    estimate = int(text(choose(f"@{name}")).partition("about ")[2].split()[0].replace(",", ""))
    assert 300_000 < estimate < 500_000


@pytest.mark.parametrize("missing", [(), ("pyarrow.parquet",), ("pyarrow.parquet", "polars")])
def test_parquet_by_whichever_library_there_is(root, choose, monkeypatch, missing):
    city = pl.Series(["Zanzibar", "Oslo"], dtype=pl.Enum(["Oslo", "Zanzibar"]))
    pl.DataFrame({"n": [1, 2], "city": city}).write_parquet(root / "a.parquet")
    for name in missing:
        monkeypatch.setitem(sys.modules, name, None)
    chosen = choose("@a.parquet")
    if "polars" in missing:
        assert "pip install pyarrow" in why_out(chosen)["@a.parquet"]
    else:
        assert "2 rows × 2 columns; nothing missing\ncolumns: 'n': int64, 'city': " in text(chosen).lower()
        assert "Zanzibar" not in text(chosen)
        assert "1 | Zanzibar" in text(choose("@a.parquet:values"))


def test_json_lines(root, choose):
    (root / "a.jsonl").write_text('{"n": 1, "city": "Zanzibar"}\n\n{"n": null, "tags": []}\n')
    assert "Columns: 'n': integer (50% missing), 'city': text (50% missing), 'tags': list" in text(choose("@a.jsonl"))


def test_rows_go_only_by_opt_in(root, choose):
    (root / "data").mkdir()
    for name in ("my sales.csv", *(f"part{n:02}.csv" for n in range(12))):
        (root / "data" / name).write_text(CLEAN, "utf-8")
    pinned = ("data/part00.csv::data/part00.csv", "data/part11.csv::<schema of data/part11.csv>")
    for question, steering in [("@data", {}), ("@data", {"pinned": pinned}), ("@part00.csv", {"mode": "files"})]:
        sent = text(choose(question, **steering))
        assert COLUMNS in sent
        assert "Zanzibar" not in sent
    for question in ("@part00.csv:values", '@"my sales.csv":values', "看@part00.csv:values的内容", "@part00.csv:3-3"):
        assert "Zanzibar" in text(choose(question))
    set_settings("send_values = true")
    assert "Zanzibar | 20 | 2024-02-01 | false" in text(choose("@part00.csv"))


@pytest.mark.parametrize("send_values", [False, True])
def test_the_models_read_gives_the_schema_and_asks_for_lines(shop, session, model, send_values):
    set_settings(f"send_values = {str(send_values).lower()}")
    frame = pd.DataFrame({"city": ["Zanzibar", "Oslo"], "n": [1, 2]})
    frame.to_csv(shop / "a.csv", index=False)
    frame.to_excel(shop / "a.xlsx", index=False)
    frame.to_excel(shop / "ignored.xlsx", index=False)
    (shop / ".gitignore").write_text("ignored.xlsx\n")
    calls = [{"path": "a.csv"}, {"path": "a.xlsx", "start_line": 1}, {"path": "a.csv", "start_line": 2}]
    model.script(Reply(tools=[("read", call) for call in (*calls, {"path": "ignored.xlsx"})]), "Done.")
    session.host = Host()
    table, book, lines, ignored = ask(session, "go").results.values()
    assert all("'city': text, 'n': integer" in result.text for result in (table, book))
    assert ["Zanzibar" in result.text for result in (table, book, lines)] == [send_values] * 3
    assert ignored.is_error


def test_a_large_table_of_any_name_gives_a_sample_by_opt_in(root, choose):
    pd.DataFrame({"city": ["Zanzibar"] * 2000, "n": range(2000)}).to_json(root / "a.json", orient="records")
    assert "Zanzibar" not in text(choose("@a.json"))
    assert "'n' has 2,000 distinct values, from 0 to 1999" in text(choose("@a.json:values"))


def test_an_ignored_file_gives_its_schema_once_until_it_changes(root, choose):
    (root / ".gitignore").write_text("data/\n")
    (root / "data/raw").mkdir(parents=True)
    pd.DataFrame({"a": [1]}).to_csv(root / "data/raw/sales.csv", index=False)
    first = choose("@sales.csv")
    assert names(first) == names(choose("@data")) == ["<schema of data/raw/sales.csv>"]
    assert names(choose("@sales.csv", sent=first.items)) == []
    pd.DataFrame({"a": [1], "b": [2]}).to_csv(root / "data/raw/sales.csv", index=False)
    assert "changed since it was sent" in text(choose("@sales.csv", sent=first.items))


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("credentials.csv", b"key\nabc\n", "may hold secrets"),
        (".aws/keys.csv", b"key\nabc\n", "may hold secrets"),
        ("../outside.csv", b"a\n1\n", "outside the workspace"),
        ("a.csv", b"", "it is empty"),
        ("a.csv", b"PK\x03\x04\0\0", "not a whole workbook or zip file"),
        ("a.csv.gz", gzip.compress(CLEAN.encode(), mtime=0)[:-12], "not a whole gzip file"),
        ("a.parquet", b"version 1\n", "not a readable Parquet file"),
        ("a.jsonl", b"{1}\n", "not valid JSON"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_gives_nothing_says_why(root, choose, name, data, cause):
    (root / name).parent.mkdir(exist_ok=True)
    (root / name).write_bytes(data)
    chosen = choose(f"@{name}:values", view(""))
    assert chosen.items == ()
    assert why_out(chosen)[f"@{name}:values"].startswith(cause)
