"""Pins, drops and modes, and what the conversation already holds."""

import random

import pytest

from jupyter_wes.context.items import Item
from jupyter_wes.context.slicer import ALREADY_SENT, STALE
from tests.context.slices import names, text, view, why_out
from tests.support.projects import write_files


def edit(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


def read(root, path):
    """What the `read` tool gives for a path."""
    source = (root / path).read_text().removesuffix("\n")
    return Item(path, path, None, 1, source.count("\n") + 1, source, 1, "read", True)


def test_pins_come_first_and_drops_stay_out(shop, choose):
    write_files(shop, "# --- .env\nHIDDEN\n")
    pinned = ("shop/orders.py::archive", "shop/orders.py::total", "shop/orders.py::gone", ".env::.env")
    chosen = choose("`checkout`", pinned=pinned, dropped=("shop/routes.py::post_order",))
    assert names(chosen) == ["archive", "total", "checkout", "Pay.charge"]
    assert "not all shown" in text(chosen)
    assert why_out(chosen) == {
        "gone": "no longer there",
        ".env": "may hold secrets",
        "post_order": "dropped by the user",
    }


def test_a_pin_makes_an_excerpt_whole_and_brings_back_what_was_left_out(root, choose):
    filler = "    x = 1\n" * 100
    callers = "".join(f"def caller_{n}():\n{filler}    hub()\n" for n in range(40))
    write_files(root, f"# --- a.py\ndef hub(): ...\n{callers}")
    plain = choose("`hub`", budget=2000)
    chosen = choose("`hub`", budget=2000, pinned=(plain.items[1].key, plain.omitted[-1].key))
    assert [item.end_line - item.start_line for item in chosen.items[:2]] == [101, 101]


def test_whole_files_are_those_of_the_confirmed_slice(shop, choose):
    chosen = choose("@cell 2", view("from shop.orders import archive", "archive()", "# Notes"), mode="files")
    assert names(chosen) == ["<cell 1>", "<cell 2>", "<cell 3>", "shop/orders.py"]
    assert chosen.items[-1].text + "\n" == (shop / "shop/orders.py").read_text()


def test_unchanged_code_is_not_sent_again_even_if_it_moved(shop, choose):
    first = choose("`checkout`")
    edit(shop / "shop/orders.py", "def total", "# New\n\n\ndef total")
    again = choose("`checkout`", sent=first.items)
    assert (again.items, why_out(again)) == ((), dict.fromkeys(names(first), ALREADY_SENT))


def test_a_larger_range_holds_what_has_not_changed_in_it(shop, choose):
    sent = [read(shop, "shop/orders.py")]
    assert not {"checkout", "total"} & set(names(choose("`checkout`", sent=sent)))
    edit(shop / "shop/orders.py", "sum(prices)", "sum(prices) + 1")
    chosen = choose("`checkout`", sent=sent)
    assert why_out(chosen) == {"checkout": ALREADY_SENT}
    assert [item.name for item in chosen.items if STALE in item.block] == ["total"]


@pytest.mark.parametrize(
    "other", ["    return 0", "    return sum(prices)\n    more()", "    pass\n    return sum(prices)"]
)
def test_a_change_and_a_change_back_are_both_sent(shop, choose, other):
    sent, file = list(choose("`total`").items), shop / "shop/orders.py"
    for old, new in (("    return sum(prices)", other), (other, "    return sum(prices)")):
        edit(file, old, new)
        chosen = choose("`total`", sent=sent)
        assert [(item.name, item.reason) for item in chosen.items] == [("total", f"named in the question; {STALE}")]
        sent += chosen.items
    again = choose("`total`", sent=sent)
    assert (again.items, set(why_out(again).values())) == ((), {ALREADY_SENT})


def test_what_changed_and_is_not_in_this_slice_is_listed(shop, choose):
    sent = choose("`checkout`").items
    edit(shop / "shop/orders.py", "sum(prices)", "0")
    (shop / "shop/routes.py").unlink()
    assert why_out(choose("`archive`", sent=sent)) == {"total": STALE, "post_order": STALE}


def test_the_same_text_under_another_name_is_other_code(root, choose):
    write_files(root, "# --- a.py\nclass A:\n    def close(self): ...\nclass B:\n    def close(self): ...\n")
    assert names(choose("explain `B.close`", sent=choose("`A.close`").items[:1])) == ["B.close"]


def test_a_cell_is_known_after_it_moved_and_its_new_output_is_sent(choose):
    sent = choose("explain this", view("rate = 1", active=1, output="old")).items
    assert names(choose("explain this", view("x = 0", "rate = 1", active=2), sent=sent)) == []
    assert names(choose("explain this", view("rate = 1", active=1, output="new"), sent=sent)) == ["<output of cell 1>"]
    assert STALE in text(choose("explain this", view("rate = 2", active=1), sent=sent))


def test_the_mark_of_a_change_does_not_push_the_target_out(root, choose):
    write_files(root, "# --- a.py\ndef long():\n    y = 0\n" + "    x = 1\n" * 500)
    sent = choose("`long`", budget=300).items
    edit(root / "a.py", "y = 0", "y = 1")
    (item,) = choose("`long`", budget=300, sent=sent).items
    assert ("y = 1" in item.text, STALE in item.reason) == (True, True)


def test_what_is_held_back_frees_no_room(root, choose):
    callers = "".join(f"def caller_{n}():\n    hub()\n" for n in range(20))
    write_files(root, f"# --- a.py\ndef hub(): ...\n{callers}")
    first = choose("who calls `hub`?", budget=200)
    assert first.omitted
    assert choose("who calls `hub`?", budget=200, sent=first.items).items == ()


def test_the_model_always_ends_up_with_the_current_text_and_never_gets_it_twice(root, choose):
    chance = random.Random(11)
    bodies = {f"f{n}": [f"    v = {n}{k}" for k in range(3)] for n in range(5)}
    sent, has = [], {}
    for _ in range(120):
        body = bodies[chance.choice(sorted(bodies))]
        at = chance.randrange(len(body) + 1)
        body[at : at + chance.randrange(2) * (len(body) > 1)] = [f"    v = {chance.randrange(2)}"][
            : chance.randrange(2)
        ]
        texts = {name: "\n".join([f"def {name}():", *lines]) for name, lines in bodies.items()}
        write_files(root, "# --- a.py\n" + "\n" * chance.randrange(9) + "\n\n".join(texts.values()))
        name = chance.choice(sorted(bodies))
        items = choose(f"explain `{name}`", sent=sent, mode="graph").items
        assert [item.text for item in items] == ([] if has.get(name) == texts[name] else [texts[name]])
        sent += items
        has[name] = texts[name]
