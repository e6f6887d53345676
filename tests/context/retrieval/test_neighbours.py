"""What goes with a named symbol for each kind of question, and when a list is called complete."""

import pytest

from jupyter_wes.context.retrieval import occurrences
from jupyter_wes.context.retrieval.wording import Intent, intent_of
from tests.context.slices import names, text, view
from tests.support.projects import write_files, write_notebook

COMPLETE = "occurs nowhere else"
TAX = """
# --- tax.py
RATE = 0.2
def vat(price):
    return price * RATE
# --- bill.py
from tax import vat
def bill(prices):
    first = 1
    if prices:
        return sum(
            vat(price) for price in prices
        )
def tip(price):
    return vat(price) / 2
"""


@pytest.mark.parametrize(
    ("question", "intent"),
    [
        ("what does `vat` do?", Intent.EXPLAIN),
        ("what does `vat` call?", Intent.EXPLAIN),
        ("Why is `vat` wrong? Fix it.", Intent.CHANGE),
        ("line breaks are lost in the bill", Intent.CHANGE),
        ("who calls `vat`?", Intent.CALLERS),
        ("谁调用了它？", Intent.CALLERS),
        ("add a country parameter to `vat`", Intent.SIGNATURE),
        ("rename the price argument of `vat`", Intent.SIGNATURE),
        ("please rename `vat` to `tax`", Intent.RENAME),
        ("`vat` should take a country", Intent.SIGNATURE),
        ("is `vat` still used?", Intent.CALLERS),
        ("rename the variable x in `vat`", Intent.CHANGE),
        ("what breaks if I rename `vat`?", Intent.IMPACT),
        ("add an exporter like the one for CSV", Intent.ADD),
    ],
)
def test_the_kind_of_question(question, intent):
    assert intent_of(question) == intent


def test_a_change_of_signature_gets_each_calling_statement_as_it_is_written(root, choose):
    write_files(root, TAX)
    assert text(choose("add a country parameter to `vat`")) == (
        "@@ tax.py:2-3\ndef vat(price):\n    return price * RATE\n"
        "@@ vat: all 2 calls; the name occurs nowhere else, apart from imports\n"
        "@@ bill.py:5-7 bill\n        return sum(\n            vat(price) for price in prices\n        )\n"
        "@@ line 9 tip\n    return vat(price) / 2\n"
    )


def test_an_explanation_gets_constants_and_the_signatures_of_callees(root, choose):
    write_files(root, TAX + "def total():\n    return bill([])\n")
    assert names(choose("explain `vat`"))[:2] == ["vat", "RATE"]
    assert [item.text for item in choose("explain `total`").items[1:]] == ["def bill(prices):"]


@pytest.mark.parametrize(
    ("path", "content", "row"),
    [
        ("job.py", b"f = getattr(tax, 'vat')", "job.py:1: f = getattr(tax, 'vat')"),
        ("job.py", b"from elsewhere import vat as v", "job.py:1: from elsewhere import vat as v"),
        ("page.html", b"\r\n{{ vat(3) }}\r\n", "page.html:2: {{ vat(3) }}"),
        ("notes.txt", "see vat".encode("utf-16"), "notes.txt:1: see vat"),
        ("jobs.yaml", b"run: vat\npassword: vat", "jobs.yaml:1: run: vat"),
    ],
)
def test_any_other_place_of_the_name_is_listed(root, choose, path, content, row):
    write_files(root, TAX + "# --- .env\nvat=HIDDEN\n# --- rows.csv\nvat,HIDDEN\n")
    (root / path).write_bytes(content)
    sent = text(choose("who calls `vat`?"))
    assert f"only other places, apart from imports:\n{row}\n@@" in sent
    assert COMPLETE not in sent


def test_a_list_is_not_called_complete_when_it_may_not_be(root, choose, monkeypatch):
    write_files(root, TAX + "class Bag:\n    def __len__(self): ...\n")
    question = "who calls `vat`?"
    assert COMPLETE in text(choose(question, view("%wes what is vat?")))
    assert "cell 1:1: tax.vat(1)" in text(choose(question, view("tax.vat(1)")))
    assert COMPLETE not in text(choose(question, dropped=("bill.py::tip",)))
    assert COMPLETE not in text(choose("who calls `Bag.__len__`?"))
    monkeypatch.setattr(occurrences, "_MOST_BYTES", 10)
    assert "there may be others" in text(choose(question))


def test_a_method_comes_with_its_family_and_without_its_namesakes(shop, choose):
    write_files(
        shop, "# --- cash.py\nfrom shop.payments import Pay\nclass Cash(Pay):\n    def charge(self, amount): ...\n"
    )
    chosen = choose("add a currency parameter to `Card.charge`")
    assert names(chosen) == ["Card.charge", "Pay.charge", "Cash.charge", "checkout"]
    assert f"{COMPLETE}, apart from its namesake shop/payments.py::Battery.charge" in text(chosen)


def test_a_rename_gets_the_first_line_and_the_namesakes(shop, choose):
    (item,) = choose("rename `Pay.charge` to `total`").items
    assert item.text == "    def charge(self, amount): ..."
    assert "shop/payments.py::Pay.charge, with 1 override" in item.notes
    assert "Battery.charge" in item.notes


def test_impact_goes_down_to_the_cells(root, choose):
    write_files(root, TAX)
    write_notebook(root / "a.ipynb", "from bill import tip", "x = 1\nextra = tip(3)", "print(extra)", "print(1)")
    sent = text(choose("which cells are affected if I change `vat`?"))
    assert "@@ a.ipynb cell 2:2\nextra = tip(3)\n" in sent
    assert "Cells that use the results:\na.ipynb cell 3\n" in sent


def test_impact_through_an_override_shows_where_its_class_is_made(root, choose):
    source = """
    # --- a.py
    def tint(): ...
    class Noise:
        def make(self): ...
    class Pink(Noise):
        def make(self): tint()
    def play(noise: Noise): noise.make()
    def main():
        one = Noise()
        print()
        other = Pink()
    """
    write_files(root, source)
    sent = text(choose("what is affected if I change `tint`?"))
    assert ("other = Pink()" in sent, "one = Noise()" in sent) == (True, False)


def test_a_variable_that_several_cells_bind_has_one_list_of_uses(root, choose):
    write_notebook(root / "a.ipynb", "density = [1]", "print(density)", "density = [2]", "max(density)", "min(density)")
    sent = text(choose("what is affected if I change `density`?"))
    assert [line for line in sent.split("\n") if line.startswith("@@ density")] == [
        "@@ density: all 3 uses; the name occurs nowhere else"
    ]


def test_a_variables_other_places_are_in_its_own_notebook(root, choose):
    write_notebook(root / "a.ipynb", "density = 1", "print(density)")
    (root / "notes.md").write_text("On density.\n")
    sent = text(choose("what is affected if I change `density`?"))
    assert "the name occurs nowhere else in its notebook" in sent
    assert "notes.md" not in sent


def test_of_hundreds_of_callers_a_change_gets_two_and_the_count(root, choose):
    callers = "".join(f"def caller_{n}():\n    hub()\n" for n in range(300))
    write_files(root, f"# --- a.py\ndef hub(): ...\n{callers}")
    chosen = choose("make `hub` faster", budget=50_000)
    assert (len(chosen.items), len(chosen.omitted)) == (3, 298)
    assert "hub has 300 calls in the graph, not all shown" in text(chosen)


def test_a_fix_names_the_test_file_and_sends_a_test_only_if_one_is_wanted(shop, choose):
    chosen = choose("fix `total`", rules="Run the tests with make.")
    assert ("Tests: tests/test_routes.py" in text(chosen), "test_post_order" in names(chosen)) == (True, False)
    assert "test_post_order" in names(choose("fix `total` and add a test"))
    assert "test_post_order" in names(choose("fix `total`", rules="Each fix needs a regression test."))
    assert "Tests:" not in text(choose("explain `total`"))


def test_something_new_gets_one_sibling_and_the_place(root, choose):
    body = "    def write(self, rows):\n" + "        rows.sort()\n" * 4
    classes = "".join(f"class {kind}Exporter:\n{body}" for kind in ("Csv", "Json", "Html"))
    write_files(root, f"# --- exporters.py\n{classes}# --- main.py\ndef run(exporter): ...\n")
    chosen = choose("add a new exporter for YAML")
    assert [item.label for item in chosen.items] == ["exporters.py:1-6 (a pattern)", "exporters.py:16-18 (end of file)"]
    assert "exporters.py:1 CsvExporter, :7 JsonExporter, :13 HtmlExporter" in text(chosen)
