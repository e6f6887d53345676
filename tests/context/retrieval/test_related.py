"""What comes after the confirmed items, and what does not."""

import os
import shutil
import subprocess

import pytest

from jupyter_wes.graph import history
from tests.context.slices import names, text, why_out
from tests.support.projects import write_files

ORDERS = """
# --- services.py
class Stock:
    def reserve(self, order_items): ...
    def release(self, order_items): ...
class Payments:
    def charge(self, user_id, total_cents): ...
    def pay_back(self, user_id, total_cents): ...
class Mailer:
    def send(self, user_id, subject): ...
# --- orders.py
from services import Mailer, Payments, Stock
class Orders:
    def __init__(self, stock: Stock, payment_service: Payments, mailer: Mailer):
        self.stock, self.payment_service, self.mailer = stock, payment_service, mailer
    def create_order(self, user_id, order_items, total_cents):
        self.stock.reserve(order_items)
        self.payment_service.charge(user_id, total_cents)
        self.mailer.send(user_id, "order")
# --- refund.py
from services import Mailer, Payments, Stock
class Refunds:
    def __init__(self, stock: Stock, payment_service: Payments, mailer: Mailer):
        self.stock, self.payment_service, self.mailer = stock, payment_service, mailer
    def create_order_refund(self, user_id, order_items, total_cents):
        self.stock.release(order_items)
        self.payment_service.pay_back(user_id, total_cents)
        self.mailer.send(user_id, "order")
# --- routes.py
from orders import Orders
def post(orders: Orders):
    orders.create_order(1, [], 2)
# --- test_routes.py
from routes import post
def test_post():
    post(None)
"""


def test_a_look_alike_stays_out(root, choose):
    write_files(root, ORDERS)
    chosen = choose("add a coupon parameter to `create_order`")
    confirmed = {"Orders.create_order", "post", "test_post", "Stock.reserve", "Payments.charge", "Mailer.send"}
    assert {item.name for item in chosen.items if item.confirmed} == confirmed
    assert [item.name for item in chosen.items if not item.confirmed] == ["Orders.__init__"]
    assert chosen.tokens < 1000


CART = """
# --- cart.py
MAX_LINES = (
    20
)
class Cart:
    def put(self, tea):
        if len(self.line_items) < MAX_LINES:
            self.line_items.append({"unit_price": tea})
    def size(self):
        return len(self.line_items)
    def owner(self):
        return "me"
def unrelated(tea):
    return tea
# --- receipt.py
def render(row):
    return row["unit_price"]
def voucher():
    return "a discount"
"""


def test_each_related_item_names_its_evidence_and_follows_the_confirmed(root, choose):
    write_files(root, CART)
    chosen = choose("make `Cart.put` give a discount")
    assert {item.name: item.reason for item in chosen.items} == {
        "Cart.put": "named in the question",
        "MAX_LINES": "related: a constant that Cart.put uses",
        "Cart.size": "related: shares line_items with Cart.put, same class",
        "Cart.owner": "related: same class as Cart.put",
        "render": "related: shares unit_price with Cart.put",
        "voucher": "related: has the question's word discount",
    }
    assert chosen.items[1].text == "MAX_LINES = (\n    20\n)"
    assert choose("make `Cart.put` give a discount", mode="graph").items == chosen.items[:1]
    assert "Cart.owner" not in names(choose("what does `Cart.put` do?"))


def test_long_callees_come_by_signature_and_short_ones_whole(root, choose):
    body = "    x = 1\n" * 40
    write_files(root, f"# --- a.py\ndef long(a):\n{body}def short():\n    return 2\ndef top():\n    long(short())\n")
    assert {item.text for item in choose("`top`").items[1:]} == {"def long(a):", "def short():\n    return 2"}


def test_of_hundreds_of_callers_the_best_are_shown_and_the_rest_counted(root, choose):
    callers = "".join(f"def caller_{n}():\n    hub()\n" for n in range(300))
    write_files(root, f"# --- a.py\ndef hub(): ...\n# --- b.py\nfrom a import hub\n{callers}def z():\n    hub('vat')\n")
    chosen = choose("make `hub` handle vat", budget=50_000)
    assert chosen.items[0].reason == "named in the question; has 301 callers"
    assert names(chosen)[1] == "z"
    assert len(chosen.items) + len(chosen.omitted) == 302
    assert (len(chosen.items) < 40, set(why_out(chosen).values())) == (True, {"one of many"})


def git(root, *arguments):
    command = ["git", "-c", "user.name=t", "-c", "user.email=t@example.org", *arguments]
    return subprocess.run(command, cwd=root, check=True, capture_output=True, text=True).stdout.strip()


def commit_versions(root, *versions):
    for rate, label, other in versions:
        write_files(root, f"# --- a.py\nclass Tax:\n    def rate(self):\n        return {rate}\n")
        write_files(root, f"# --- é b.py\ndef label():\n    return {label}\n\n\ndef other():\n    return {other}\n")
        git(root, "add", "-A")
        git(root, "commit", "-qm", "change")


@pytest.fixture
def repository(root):
    git(root, "init", "-qb", "main")
    commit_versions(root, (1, 1, 1), (2, 2, 1), (2, 2, 2), (3, 3, 2))
    return root


TOGETHER = "related: changed with Tax.rate in 2 commits"


@pytest.mark.spawns
def test_functions_that_changed_together_on_the_way_to_head(repository, choose):
    git(repository, "switch", "-qc", "later")
    commit_versions(repository, (4, 3, 3), (5, 3, 4))
    assert set(names(choose("change `Tax.rate`"))) == {"Tax.rate", "label", "other"}
    git(repository, "switch", "-q", "main")
    assert [(item.name, item.reason) for item in choose("change `Tax.rate`").items[1:]] == [("label", TOGETHER)]


@pytest.mark.spawns
def test_a_workspace_inside_a_repository(root, choose):
    git(root.parent, "init", "-q")
    commit_versions(root, (1, 1, 1), (2, 2, 1), (3, 3, 1))
    assert TOGETHER in text(choose("change `Tax.rate`"))


@pytest.mark.spawns
def test_a_repository_cannot_start_a_program(repository, choose, tmp_path, monkeypatch):
    program, mark = repository / "git", tmp_path / "started"
    program.write_text(f"#!/bin/sh\necho > {mark}\n")
    program.chmod(0o755)
    for name in (".gitattributes", ".git/info/attributes"):
        (repository / name).write_text("* diff=own filter=own\n")
    settings = "diff.external diff.own.command diff.own.textconv filter.own.clean core.fsmonitor core.pager pager.log"
    for name in (*settings.split(), "pager.rev-parse", "gpg.program", "core.sshCommand", "remote.origin.uploadpack"):
        git(repository, "config", name, str(program))
    for name in ("log.showSignature", "remote.origin.promisor"):
        git(repository, "config", name, "true")
    git(repository, "config", "remote.origin.url", str(tmp_path))
    first = git(repository, "rev-parse", "HEAD~3:a.py")
    monkeypatch.chdir(repository)
    monkeypatch.setenv("PATH", os.pathsep.join([".", "", str(repository), os.environ["PATH"]]))
    assert TOGETHER in text(choose("change `Tax.rate`"))
    (repository / ".git/objects" / first[:2] / first[2:]).unlink()  # As in a partial clone, which would fetch it.
    assert names(choose("change `label`")) == ["label"]
    assert not mark.exists()


@pytest.mark.spawns
@pytest.mark.parametrize("fault", ["no git", "no objects", "no commit", "slow", "shallow"])
def test_history_that_cannot_be_read_is_harmless(repository, choose, monkeypatch, fault):
    if fault == "no git":
        monkeypatch.setenv("PATH", "")
    elif fault == "no objects":
        shutil.rmtree(repository / ".git/objects")
    elif fault == "no commit":
        git(repository, "update-ref", "-d", "HEAD")
    elif fault == "slow":
        monkeypatch.setattr(history, "SECONDS", 0)
    else:
        (repository / ".git/shallow").write_text(git(repository, "rev-parse", "HEAD") + "\n")
    assert names(choose("change `Tax.rate`")) == ["Tax.rate"]
