"""The same questions get the same answers in each language."""

import random
from pathlib import Path

import pytest

from jupyter_wes.graph.resolve.languages import language_of
from jupyter_wes.graph.resolve.languages.base import Language
from jupyter_wes.syntax.extract import FAMILIES
from tests.support.projects import write_files

GATEWAYS = {
    "python": """
        # --- pay.py
        from typing import Protocol
        class Gateway(Protocol):
            def pay(self, cents): ...
        class Card:
            def pay(self, cents): ...
        class Wage:
            def pay(self, cents): ...
        def checkout(card: Card): card.pay(1)
        def renew(): Card().pay(1)
        def job(gateway: Gateway): gateway.pay(1)
        def refund(wage: Wage): wage.pay(1)
        # --- wiring.py
        import pay
        pay.job(pay.Card())
    """,
    "typescript": """
        # --- pay.ts
        export interface Gateway { pay(cents: number): void }
        export class Card implements Gateway { pay(cents: number) {} }
        export class Wage { pay(cents: number) {} }
        export function checkout(card: Card) { card.pay(1); }
        export function renew() { new Card().pay(1); }
        export function job(gateway: Gateway) { gateway.pay(1); }
        export function refund(wage: Wage) { wage.pay(1); }
    """,
    "java": """
        # --- Pay.java
        interface Gateway { void pay(int cents); }
        class Card implements Gateway { public void pay(int cents) {} }
        class Wage { public void pay(int cents) {} }
        class Shop {
          void checkout(Card card) { card.pay(1); }
          void renew() { new Card().pay(1); }
          void job(Gateway gateway) { gateway.pay(1); }
          void refund(Wage wage) { wage.pay(1); }
        }
    """,
}


@pytest.mark.parametrize("language", GATEWAYS)
def test_impact_through_an_interface(root, wes, language):
    write_files(root, GATEWAYS[language])
    found = {r.name.removeprefix("Shop."): r.reason for r in wes.impact("Gateway.pay", depth=1)}
    assert found.keys() == {"Card.pay", "checkout", "renew", "job"}
    assert found["job"] == "calls Gateway.pay"
    assert found["checkout"].startswith("calls Card.pay, which ")
    assert found["checkout"].endswith(" Gateway.pay")
    assert [r.name.removeprefix("Shop.") for r in wes.callers("Card.pay")] == ["checkout", "renew", "job"]
    assert [r.name.removeprefix("Shop.") for r in wes.callers("Wage.pay")] == ["refund"]


def test_an_object_or_a_class_meets_a_typescript_interface_without_saying_so(root, wes):
    write_files(
        root,
        """
        # --- a.ts
        interface Gateway { pay(): void }
        const cash: Gateway = { pay() {} };
        class Card { pay() {} }
        function job(gateway: Gateway) { gateway.pay(); }
        job(new Card());
    """,
    )
    assert [r.name for r in wes.callers("cash.pay")] == [r.name for r in wes.callers("Card.pay")] == ["job"]


def test_javas_overloads_are_told_apart(root, wes):
    write_files(
        root,
        """
        # --- A.java
        class A {
          void put(int n) {}
          void put(String s) {}
          void put(A a) {}
          void put(Object o, Object... more) {}
          void f(B b, short small) {
            put(small);
            put("a" + 1);
            put(b);
            put(1, 2, 3);
          }
        }
        class B extends A { void put(String s) {} }
    """,
    )
    edges = list(wes.edges())
    assert [(e.src_line, e.dst_line) for e in edges if e.kind == "CALLS"] == [(7, 2), (8, 3), (9, 4), (10, 5)]
    assert [(e.src, e.dst_line) for e in edges if e.kind == "OVERRIDES"] == [("B.put", 3)]


@pytest.mark.parametrize("cases", ["python_names", "python_receivers", "typescript", "java"])
def test_code_with_a_piece_cut_out_is_still_indexed(root, wes, cases):
    chance = random.Random(cases)
    text = Path(__file__).with_name("cases").joinpath(f"{cases}.txt").read_text("utf-8")
    for number, case in enumerate(text.split("=== ")[1:]):
        for path, source in write_files(root / str(number), case).items():
            for copy in range(0 if path.endswith(".json") else 12):
                start = chance.randrange(len(source) + 1)
                cut = source[:start] + source[start + chance.choice([1, 3, 20, 10_000]) :]
                (root / str(number) / path).with_stem(f"cut{copy}{Path(path).stem}").write_text(cut, "utf-8")
    assert wes.index().skipped == ()


@pytest.mark.parametrize("family", FAMILIES)
def test_each_family_has_a_language_of_its_own(family):
    assert type(language_of(family)) is not Language


@pytest.mark.parametrize("name", ["ky.ts::Ky.()", "Ky.()", "Ky.()()"])
def test_a_call_signature_is_named_as_the_export_prints_it(root, wes, name):
    (root / "ky.ts").write_text("interface Ky {\n  (url: string): void;\n}\nfunction load(ky: Ky) { ky('a'); }\n")
    assert [edge.dst for edge in wes.edges() if edge.kind == "CALLS"] == ["Ky.()"]
    assert [caller.name for caller in wes.callers(name)] == ["load"]
