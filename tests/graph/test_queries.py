import pytest

from jupyter_wes import SymbolError
from tests.support.projects import write_files, write_notebook


def names(references):
    return [reference.name for reference in references]


def test_a_call_through_the_base_class_reaches_the_override_and_not_a_look_alike(shop, wes):
    (caller,) = wes.callers("Card.charge")
    assert (caller.name, caller.path, caller.line, caller.cell) == ("checkout", "shop/orders.py", 9, None)
    assert (caller.reason, caller.confidence) == ("calls Card.charge through Pay.charge", "inferred")
    assert wes.callers("Battery.charge") == []


def test_a_protocol_is_met_by_structure(root, wes):
    write_files(
        root,
        """
        # --- a.py
        from typing import Protocol
        class Pay(Protocol):
            def charge(self, amount): ...
            def refund(self): ...
        class Card:
            def charge(self, amount): ...
            def refund(self): ...
        class Battery:
            def charge(self, amount): ...
        def checkout(p: Pay):
            p.charge(1)
    """,
    )
    assert names(wes.callers("Card.charge")) == ["checkout"]
    assert wes.callers("Battery.charge") == []


def test_super_and_a_sibling_never_reach_an_override(root, wes):
    write_files(
        root,
        """
        # --- a.py
        class Base:
            def m(self): ...
        class Mine(Base):
            def m(self): ...
        class Sibling(Base):
            def other(self):
                self.m()
                super().m()
    """,
    )
    assert wes.callers("Mine.m") == []
    assert [r.line for r in wes.callers("Base.m")] == [7, 8]


def test_impact_has_implementations_and_callers_up_to_the_tests(shop, wes):
    found = wes.impact("Pay.charge")
    assert names(found) == ["Card.charge", "checkout", "post_order", "test_post_order"]
    assert found[2].reason == "calls checkout, which calls Pay.charge"
    assert names(wes.impact("Pay.charge", depth=1)) == ["Card.charge", "checkout"]


def test_impact_goes_on_through_a_function_passed_as_a_value(root, wes):
    write_files(
        root,
        """
        # --- a.py
        def key(x): ...
        def order(xs):
            return xs.arrange(by=key)
        def rank(xs):
            return sorted(xs, key=key)
        def report(xs):
            order(xs)
        def main(pool):
            pool.schedule(report)
        """,
    )
    assert [(r.name, r.line, r.reason) for r in wes.impact("key")] == [
        ("order", 3, "uses key as a value"),
        ("rank", 5, "calls key"),
        ("report", 7, "calls order, which uses key as a value"),
        ("main", 9, "uses report as a value, which calls order, which uses key as a value"),
    ]
    assert [r.name for r in wes.callers("key")] == ["rank"]
    assert wes.impact("key", depth=2).gaps == ("Not followed beyond depth 2: the callers of report.",)


def test_callees_point_at_definitions(shop, wes):
    assert [(r.name, r.line) for r in wes.callees("checkout")] == [("total", 4), ("Pay.charge", 6)]


def test_every_kind_of_edge_is_exported_in_order(shop, wes):
    edges = [(e.kind, e.src, e.dst) for e in wes.edges()]
    assert [edge[:2] for edge in edges] == sorted(edge[:2] for edge in edges)
    assert {
        ("DEFINES", "Card", "Card.charge"),
        ("IMPORTS", "<module>", "checkout"),
        ("CALLS", "checkout", "total"),
        ("EXTENDS", "Card", "Pay"),
        ("IMPLEMENTS", "Card", "Pay"),
        ("OVERRIDES", "Card.charge", "Pay.charge"),
    } <= set(edges)


@pytest.mark.parametrize("name", ["total", "total()", "orders.total", "shop.orders.total", "./shop/orders.py::total"])
def test_ways_to_name_a_symbol(shop, wes, name):
    assert names(wes.callers(name)) == ["checkout"]


def test_an_ambiguous_name_lists_the_candidates_and_a_wrong_one_suggests(shop, wes):
    with pytest.raises(SymbolError, match=r"(?s)ambiguous.*payments.py::Pay.charge.*Card.charge.*Battery.charge"):
        wes.callers("charge")
    with pytest.raises(SymbolError, match="Did you mean checkout"):
        wes.callers("chekout")


@pytest.mark.parametrize(
    ("source", "line"),
    [
        ("%matplotlib inline\n!pip install x\ntotal([])", 3),
        ("%%time\ntotal([])", 2),
        ("x = %time total([])", 1),
        ("%timeit -n 3 total([])", 1),
        ("files = !ls \\\n  -l\n%run other.py\ntotal?\nawait total([])", 5),
        ("x = (1\n%total([]))", 2),
        ("for i in []:\n    !echo it's {i}\n    total([])", 3),
    ],
)
def test_python_among_magics_is_indexed(shop, wes, source, line):
    text = {"cell_type": "markdown", "source": "total([])"}
    write_notebook(shop / "nb/a.ipynb", text, "from shop.orders import total", "%%bash\ntotal(1)", source)
    found = [(r.name, r.cell, r.line) for r in wes.callers("total") if r.path == "nb/a.ipynb"]
    assert found == [("<cell 4>", 4, line)]
