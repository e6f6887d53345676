import json

import pytest

from jupyter_wes.widgets import terminal
from tests.support.asking import set_settings


def test_a_rename_needs_no_model_and_is_undone(shop, run):
    (shop / "use.py").write_bytes(before := b"# coding: latin-1\r\nfrom shop.orders import total  # \xe9 total\r\n")
    result = run("rename", "total", "amount", "--yes", "--json")
    unsure = {"path": "use.py", "cell": None, "line": 2, "text": "from shop.orders import amount  # é total"}
    assert json.loads(result.stdout) == {"changed": ["shop/orders.py", "use.py"], "unsure": [unsure]}
    assert (shop / "use.py").read_bytes() == before.replace(b"import total", b"import amount")
    assert run("undo").exit_code == 0
    assert (shop / "use.py").read_bytes() == before


def test_without_yes_it_shows_the_diff_and_asks_whatever_the_mode(shop, run, monkeypatch):
    set_settings('mode = "auto"')
    result = run("rename", "total", "amount", "--json")
    assert (result.exit_code, result.stdout) == (1, "")
    assert "Nothing was renamed: nobody could be asked." in result.stderr
    assert "+ def amount(prices):" in result.stderr
    assert "amount" not in (shop / "shop/orders.py").read_text()
    monkeypatch.setattr(terminal, "has_terminal", lambda: True)
    monkeypatch.setattr("builtins.input", lambda: "n")
    assert run("rename", "total", "amount").exit_code == 1
    monkeypatch.setattr("builtins.input", lambda: "y")
    assert "Renamed total to amount in 1 file." in run("rename", "total", "amount").stdout


MISFITS = """\
from functools import cached_property

class Base:
    def load(self, path, mode): pass
    def save(self, path): pass
    @cached_property
    def parse(self):
        return lambda text: text
    @cached_property
    def reader(self):
        return read

class Sub(Base):
    def load(self, mode, path): pass
    def save(self): pass
    def use(self):
        return self.parse("a", "b"), self.reader(), read()

def read(path): pass
"""


@pytest.mark.parametrize("symbol", ["Base", "Sub", "Base.load", "Base.save", "Base.parse", "Base.reader", "read"])
def test_what_did_not_fit_before_is_not_blamed_on_a_rename(shop, run, symbol):
    (shop / "old.py").write_text(MISFITS)
    result = run("rename", f"old.py::{symbol}", "other", "--yes")
    assert (result.exit_code, "old.py:" in result.stderr) == (0, False)


def test_it_names_a_file_that_it_could_not_search(shop, run):
    (shop / "a.ipynb").write_text("<<<<<<< HEAD\ntotal(prices)\n")
    assert "Not looked at: a.ipynb (in a merge conflict)." in run("rename", "total", "amount", "--yes").stderr


def test_a_refusal_is_an_error(run):
    result = run("rename", "total", "archive", "--yes")
    assert (result.exit_code, "archive is already a name at shop/orders.py:12" in result.stderr) == (1, True)
