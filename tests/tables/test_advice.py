"""A table is saved in a random way. The call that Wes gives must load it, and nothing of its rows may be said."""

import bz2
import csv
import gzip
import io
import lzma
import os
import random
from datetime import datetime, timedelta

import openpyxl
import pandas as pd
import pytest

from tests.tables.saying import loaded, said

SEEDS = range(150 * int(os.environ.get("WES_TEST_EXAMPLES", "1")))
# An encoding, the names of the five columns, and words for the cells.
LANGUAGES = [
    ("ascii", "who amount count day zip", "Zanzibar Quito Ouagadougou Tromso Valparaiso"),
    ("cp1252", "Empfänger Betrag Größe Buchungstag PLZ", "Müller Köln Düsseldorf Gießen Würzburg"),
    ("cp1250", "Příjemce Částka Množství Datum PSČ", "Dvořák Plzeň Třebíč Děčín Přerov"),
    ("cp1251", "Получатель Сумма Количество Дата Индекс", "Иванов Москва Казань Новосибирск Самара"),
    ("koi8_r", "Получатель Сумма Количество Дата Индекс", "Иванов Москва Казань Новосибирск Самара"),
    ("cp932", "名前 金額 数量 日付 郵便番号", "山田太郎 東京都 さくら商店 ソフト開発 大阪府"),
    ("cp949", "이름 금액 수량 날짜 우편번호", "김철수 서울특별시 부산광역시 이영희 대전"),
    ("big5", "姓名 金額 數量 日期 郵遞區號", "王小明 臺北市 高雄市 許功蓋 新竹縣"),
    ("gbk", "姓名 金额 数量 日期 邮编", "王小明 北京市 上海市 广州市 张三丰"),
]
PREAMBLES = [
    [],
    [["Quarterly statement of Xavier"], []],
    [["Account:", "DE89370400440532013000"], ["Holder:", "Xavier Quux"], ["Balance:", "9876.54"], []],
    [["Account", "DE89370400440532013000"], ["Holder", "Xavier Quux"]],
    [["# exported by Xavier"], ["# on a Tuesday"]],
    [["Account", "Holder", "Branch"], ["DE89370400440532013000", "Xavier Quux", "Quuxton"], []],
]
FOOTERS = [[], [[], ["Source: Xavier Quux"]], [["Total", "9876.54", "", "", ""]], [[], ["Rows", "9876"], ["Xavier"]]]
PACKERS = {"": bytes, ".gz": gzip.compress, ".bz2": bz2.compress, ".xz": lzma.compress}


def table(chance):
    encoding, names, words = chance.choice(LANGUAGES)
    rows = []
    for n in range(chance.choice([6, 40])):
        who = chance.choice([" ", ", ", "; ", ' "', "\n"]).join(chance.sample(words.split(), chance.choice([1, 1, 2])))
        amount = None if n % 5 == 3 else chance.randrange(-(10**8), 10**8) / 100
        day = datetime(2023, 12, 25) + timedelta(days=7 * n)
        rows.append([who, amount, chance.randrange(5000), day, f"0{chance.randrange(1000, 9999)}"])
    return encoding, names.split(), words.split(), rows


def check(text, path, names, words, rows):
    for value in (*words, "Xavier", "Quux", "DE89", "9876", *(row[4] for row in rows)):
        assert value not in text
    assert f"{len(rows)} rows × 5 columns" in text
    frame = loaded(text, path)
    assert list(frame.columns) == names
    assert [[None if pd.isna(cell) else cell for cell in row] for row in frame.to_numpy().tolist()] == rows


@pytest.mark.parametrize("seeds", [SEEDS[n::3] for n in range(3)])
def test_a_delimited_file(workspace, seeds):
    for seed in seeds:
        chance = random.Random(seed)
        encoding, names, words, rows = table(chance)
        encoding = chance.choice([encoding, encoding, encoding, "utf-8", "utf-8-sig", "utf-16", "utf-16-le"])
        marks = str.maketrans(
            dict(zip(".,", chance.choice([(".", ""), (",", ""), (",", "."), (".", ",")]), strict=True))
        )
        day = chance.choice(["%Y-%m-%d", "%d.%m.%Y", "%m/%d/%Y", "%d/%m/%y", "%d-%b-%Y", "%m/%d/%Y %I:%M %p"])
        missing = chance.choice(["", "NA", "-", "?"])
        cells = [
            [who, missing if amount is None else f"{amount:,.2f}".translate(marks), count, when.strftime(day), code]
            for who, amount, count, when, code in rows
        ]
        has_header = chance.random() < 0.8
        lines = [*chance.choice(PREAMBLES), *[names] * has_header, *cells, *chance.choice(FOOTERS)]
        lines = [[str(cell).translate(marks) if cell == "9876.54" else cell for cell in line] for line in lines]
        if width := chance.choice([0, 0, 5, 7]):
            lines = [[*line, *[""] * (width - len(line))] for line in lines]
        out = io.StringIO()
        quoting = chance.choice([csv.QUOTE_MINIMAL, csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
        ending = chance.choice(["\n", "\r\n"])
        csv.writer(out, delimiter=chance.choice(",;\t|"), lineterminator=ending, quoting=quoting).writerows(lines)
        packing = chance.choice(["", "", *PACKERS])
        name = f"{seed}.csv{chance.choice([packing, packing, ''])}"
        text = said(workspace, name, PACKERS[packing](out.getvalue().encode(encoding)))
        print(f"seed {seed}, {encoding}", out.getvalue()[:500], text, sep="\n")
        check(text, workspace.root / name, names if has_header else list(range(5)), words, rows)


def test_a_sheet(workspace):
    for seed in SEEDS[::5]:
        chance = random.Random(seed)
        _, names, words, rows = table(chance)
        has_header = chance.random() < 0.8
        lines = [*chance.choice(PREAMBLES), *[names] * has_header, *rows, *chance.choice(FOOTERS)]
        left = chance.choice([0, 0, 2])
        book = openpyxl.Workbook()
        for row, line in enumerate(lines, chance.choice([1, 1, 4])):
            for column, cell in enumerate(line, 1 + left):
                book.active.cell(row, column, None if cell == "" else cell)
        book.save(workspace.root / f"{seed}.xlsx")
        text = said(workspace, f"{seed}.xlsx")
        print(f"seed {seed}", lines[:8], text, sep="\n")
        check(text, workspace.root / f"{seed}.xlsx", names if has_header else list(range(left, left + 5)), words, rows)


@pytest.mark.parametrize("orient", ["records", "columns", "index", "split", "table", "lines"])
def test_json_as_pandas_writes_it(workspace, orient):
    frame = pd.DataFrame({"Rainfall": [1.5, 2.5], "Gauge": ["01234", "04321"]}, index=["Zanzibar", "Quito"])
    path = workspace.root / "rain.json"
    frame.to_json(path, orient=orient.replace("lines", "records"), lines=orient == "lines")
    text = said(workspace, "rain.json")
    assert "'Rainfall': float, 'Gauge': text" in text
    assert "Zanzibar" not in text
    assert loaded(text, path)[["Rainfall", "Gauge"]].to_numpy().tolist() == frame.to_numpy().tolist()
