import json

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
    assert json.loads(result.stdout)["changed"] == []
    assert "+ def amount(prices):" in result.stderr
    assert "amount" not in (shop / "shop/orders.py").read_text()
    monkeypatch.setattr(terminal, "has_terminal", lambda: True)
    monkeypatch.setattr("builtins.input", lambda: "y")
    assert "Renamed total to amount in 1 file." in run("rename", "total", "amount").stdout


def test_a_refusal_is_an_error(run):
    result = run("rename", "total", "archive", "--yes")
    assert (result.exit_code, "archive is already a name at shop/orders.py:12" in result.stderr) == (1, True)
