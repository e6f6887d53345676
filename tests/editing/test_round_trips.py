"""Seeded random edits: each reads back as proposed, and their reversals restore every byte."""

import codecs
import random

import pytest

from jupyter_wes.editing.applying import applied
from jupyter_wes.editing.diffs import diff_rows, line_counts
from jupyter_wes.editing.proposing import propose_delete, propose_edit, propose_insert
from jupyter_wes.editing.reversing import reversal
from tests.editing.documents import WRITERS, cells, make, notebook, on_disk, text, texts, undo

ROUNDS = 12
PLAIN = ["", "", "x = 1", "x = 1", "    return x", "pass  ", "\tdeep", 'say("a\\n", "b")', "a\x0cb", "\\", '", "']
ENCODINGS = {
    "utf-8": (b"", "", "茶 é\u2028😀"),
    "utf-16-le": (codecs.BOM_UTF16_LE, "", "茶\u0a0d\u0d00😀"),
    "utf-16-be": (codecs.BOM_UTF16_BE, "", "茶\u0d0a"),
    "utf-32-le": (codecs.BOM_UTF32_LE, "", "茶"),
    "gbk": (b"", "# 计算订单的总金额", "总额"),
    "cp1252": (b"", "# déjà vu ", "café €"),
    "shift_jis": (b"", "# coding: shift_jis", "表示"),
}


def some_lines(chance, pool, most=4):
    return [chance.choice([*pool, f"n{chance.randrange(99)}"]) for _ in range(chance.randint(0, most))]


def random_edit(chance, path, document, part, pool, keep=0):
    """Replaces the whole text by one that differs in a place or two, after its first `keep` lines."""
    new = part.text
    while new == part.text:
        lines = part.text.split("\n")
        for _ in range(chance.randint(1, 2)):
            start = chance.randint(keep, len(lines))
            lines[start : start + chance.randint(0, 2)] = some_lines(chance, pool, 2)
        new = "\n".join(lines)
    return propose_edit(path, document, part.text, new, part.cell)


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_files_come_back_byte_for_byte(tmp_path, encoding):
    mark, first, foreign = ENCODINGS[encoding]
    file, pool = tmp_path / "m.py", [*PLAIN, foreign]
    for seed in range(ROUNDS):
        chance = random.Random(seed)
        ends = chance.choice([["\n"], ["\r\n"], ["\r"], ["\n", "\r\n"], ["\r\n", "\r\r\n"]])
        content = "".join(line + chance.choice(ends) for line in [first, *some_lines(chance, pool, 12)])
        data = mark + (content + chance.choice(["", "last"])).encode(encoding)
        file.write_bytes(data)
        made = []
        for _ in range(3):
            document = on_disk(file)
            change = random_edit(chance, file.name, document, document.parts[0], pool, keep=1)
            made += make(file, change)
            assert on_disk(file) == applied(document, change), seed
        if seed % 3 == 0:
            made += make(file, propose_delete(file.name, on_disk(file)))
        undo(file, made)
        assert file.read_bytes() == data, seed


@pytest.mark.parametrize("writer", WRITERS)
def test_notebooks_come_back_byte_for_byte(tmp_path, writer):
    file, pool = tmp_path / "n.ipynb", [*PLAIN, "茶\u2028😀"]
    for seed in range(ROUNDS):
        chance = random.Random(seed)
        sources = [chance.choice(["\n", "\r\n"]).join(some_lines(chance, pool)) for _ in range(chance.randint(0, 4))]
        content = notebook(sources, minor=chance.choice([4, 5]), as_list=chance.random() < 0.7)
        for cell in content["cells"]:
            if "id" in cell and chance.random() < 0.3:
                cell["id"] = "twin"
        file.write_bytes(data := WRITERS[writer](content))
        made = []
        for _ in range(4):
            document = on_disk(file)
            part, action = chance.choice(document.parts or [None]), chance.random()
            if part is None or action < 0.3:
                sources = ["\n".join(some_lines(chance, pool, 2)) for _ in range(2)]
                changes = propose_insert(file.name, document, chance.randint(0, len(document.parts)), sources)
            elif action < 0.55:
                changes = [propose_delete(file.name, document, part.cell)]
            else:
                changes = [random_edit(chance, file.name, document, part, pool)]
            assert reversal(document, changes[0]) is None, seed
            made += make(file, *changes)
            for change in changes:
                document = applied(document, change)
            assert texts(on_disk(file)) == texts(document), seed
        if seed % 3 == 0:
            made += make(file, propose_delete(file.name, on_disk(file)))
        undo(file, made)
        assert file.read_bytes() == data, seed


def test_an_edit_far_away_survives_the_reversal():
    for seed in range(300):
        chance = random.Random(seed)
        body = "\n".join(some_lines(chance, PLAIN, 8))
        fence = [f"fence {n}\n" for n in range(4)]

        def around(middle, top="", bottom="", fence=fence):
            return text(f"{top}{fence[0]}{fence[1]}{middle}\n{fence[2]}{fence[3]}{bottom}")

        new = applied(text(body), random_edit(chance, "m.py", text(body), text(body).parts[0], PLAIN)).parts[0].text
        change = propose_edit("m.py", around(body), texts(around(body))[0], texts(around(new))[0])
        today, expected = around(new, "mine\n", "too"), around(body, "mine\n", "too")
        assert applied(today, reversal(today, change)) == expected, seed
        assert reversal(expected, change) is None, seed


def test_a_reversal_among_equal_cells_never_loses_one():
    for seed in range(300):
        chance = random.Random(seed)
        before = cells(*(chance.choice(["a", "b", ""]) for _ in range(chance.randint(1, 6))))
        (change,) = propose_insert("n.ipynb", before, chance.randint(0, len(before.parts)), [chance.choice("ab")])
        today = cells("mine", *texts(applied(before, change)), "too")
        assert texts(applied(today, reversal(today, change))) == ["mine", *texts(before), "too"], seed
        assert reversal(before, change) is None, seed


def test_a_diff_is_minimal_and_numbers_the_lines_of_both_texts():
    for seed in range(200):
        chance = random.Random(seed)
        old, new = ([*some_lines(chance, PLAIN, 20), last] for last in ("was", "is"))
        change = propose_edit("m.py", text("\n".join(old)), "\n".join(old), "\n".join(new))
        rows = [row for row in diff_rows(change) if row.sign != "…"]
        assert all(row.text == (old if row.sign == "-" else new)[row.number - 1] for row in rows), seed
        shared = longest_shared(old, new)
        assert line_counts(change) == (len(new) - shared, len(old) - shared), seed


def longest_shared(old, new):
    lengths = [0] * (len(new) + 1)
    for line in old:
        above, lengths = lengths, [0]
        for n, other in enumerate(new):
            lengths.append(above[n] + 1 if line == other else max(above[n + 1], lengths[n]))
    return lengths[-1]
