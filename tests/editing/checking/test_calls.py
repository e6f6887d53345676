"""Each case is a project, one edit, and a comment on every line that the check must list: `!` or, unconfirmed, `?`."""

import re

import pytest

from tests.support.projects import write_files

CASES = {
    "arguments": (
        ("lib.py", "def pay(cents, note=None, *, retry=False)", "def pay(cents, /, currency, memo=None)"),
        """
        # --- lib.py
        def pay(cents, note=None, *, retry=False): ...
        # --- hub.py
        from lib import pay as settle
        # --- app.py
        import lib
        from hub import settle
        def run(args, options, rows):
            lib.pay(1)  # ! needs currency
            settle(1)  # ! needs currency
            lib.pay(1, note="a")  # ! no keyword note
            lib.pay(cents=1)  # ! no keyword cents
            lib.pay(*args)  # ? cannot tell
            lib.pay(1, **options)  # ? cannot tell
            lib.pay(*args, retry=True)  # ! no keyword retry
            rows.each(lib.pay)  # ? passed on
            lib.pay(1, 2, 3, 4)
        # --- other.py
        def pay(cents): ...
        pay(1)
        """,
    ),
    "a variable that holds a class, and later an instance": (
        ("lib.py", "(self, size)", "(self, *, size)"),
        """
        # --- lib.py
        class Box:
            def draw(self, size): ...
        class Field:
            widget = Box
            def show(self):
                widget = self.widget
                widget.draw(size=1)
                Box.draw(self, 1)  # ! positional
        """,
    ),
    "a shift": (
        ("lib.py", "cents, note=None", "cents, currency='EUR', note=None"),
        """
        # --- lib.py
        def pay(cents, note=None): ...
        pay(1)
        pay(1, note="a")
        pay(1, "a")  # ! argument 2 as currency, no longer as note
        """,
    ),
    "twice and too many": (
        ("lib.py", "(cents, fee, note)", "(note, cents)"),
        """
        # --- lib.py
        def pay(cents, fee, note): ...
        pay(1, 2, 3)  # ! takes 2 positional arguments but is given 3
        pay(1, 2, note=3)  # ! note twice
        """,
    ),
    "many arguments": (
        ("lib.py", ", n): ...", ", n, o): ..."),
        """
        # --- lib.py
        def wide(a, b, c, d, e, f, g, h, i, j, k, l, m, n): ...
        wide(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14)  # ! needs o.
        wide(a=1, b=1, c=1, d=1, e=1, f=1, g=1, h=1, i=1, j=1, k=1, l=1, m=1, n=1)  # ! needs o.
        """,
    ),
    "methods": (
        ("lib.py", "def pay(self, cents):", "def pay(self, cents, currency):"),
        """
        # --- lib.py
        class Gateway:
            def pay(self, cents): ...
            def twice(self):
                self.pay(1)  # ! needs currency
        class Battery:
            def pay(self, cents, volts): ...
        # --- app.py
        from lib import Battery, Gateway
        class Card(Gateway):
            def pay(self, cents):  # ! does not take currency
                super().pay(cents)  # ! needs currency
        class Proxy(Gateway):
            def pay(self, *args, **kwargs): ...
        def run(gateway: Gateway, thing):
            Gateway.pay(gateway, 1)  # ! needs currency
            thing.pay(1)  # ? If this calls it
            Battery().pay(1, 2)
        """,
    ),
    "an override": (
        ("lib.py", "cents):  # !", "cents, pin):  # !"),
        """
        # --- lib.py
        class Gateway:
            def pay(self, cents): ...
        class Card(Gateway):
            def pay(self, cents):  # ! it needs pin
                ...
        class Cash(Gateway): ...
        def run(gateway: Gateway, cash: Cash):
            gateway.pay(1)  # ! reached through Gateway.pay
            cash.pay(1)
        """,
    ),
    "a constructor": (
        ("lib.py", "(self, cents)", "(self, cents, currency)"),
        """
        # --- lib.py
        class Price:
            def __init__(self, cents): ...
            @classmethod
            def zero(cls):
                return cls(0)  # ! needs currency
        # --- kinds.py
        from lib import Price
        class Net(Price): ...
        class Free(Price):
            def __init__(self):
                super().__init__(0)  # ! needs currency
        # --- app.py
        from kinds import Free, Net
        Net(1)  # ! needs currency
        Free()
        """,
    ),
    "a dataclass": (
        ("lib.py", "    cents: int\n", "    amount: int\n    currency: str = field(kw_only=True)\n"),
        """
        # --- lib.py
        from dataclasses import dataclass, field
        from typing import ClassVar
        @dataclass
        class Order:
            count: ClassVar[int]
            cents: int
            seen: list = field(init=False)
        @dataclass
        class Gift(Order):
            to: str = ""
        # --- app.py
        from lib import Gift, Order
        order = Order(1)  # ! Order needs currency.
        Gift(cents=1, to="a")  # ! takes no keyword cents, and needs amount, currency
        print(order.cents)  # ! Order no longer has cents
        """,
    ),
    "a decorator": (
        ("lib.py", "(context, cents)", "(context, cents, currency)"),
        """
        # --- lib.py
        from framework import inject
        @inject
        def pay(context, cents): ...
        pay(1)  # ? @inject
        """,
    ),
    "new code": (
        (
            "app.py",
            "pass",
            "pay()  # ! needs cents\n    pay(fee)  # ! fee is not defined\n    wrapped()\n    Empty(1)  # ! 0",
        ),
        """
        # --- lib.py
        from framework import inject
        def pay(cents): ...
        @inject
        def wrapped(context): ...
        class Empty: ...
        # --- app.py
        from lib import Empty, pay, wrapped
        def run():
            pay(1, 2, unknown)
            pass
        """,
    ),
    "a call that is meant to fail, and a name defined twice": (
        ("lib.py", "pass", "pay()\nfit(1)  # ? If this calls it"),
        """
        # --- lib.py
        import pytest, sys
        def pay(cents): ...
        if sys.platform == "win32":
            def fit(a): ...
        else:
            def fit(a, b): ...
        with pytest.raises(TypeError):
            pass
        """,
    ),
    "a renamed function": (
        ("lib.py", "def pay(", "def charge("),
        """
        # --- lib.py
        __all__ = ["pay"]  # ! pay
        def pay(cents): ...
        def twice():
            pay(1)  # ! seems to be charge
        # --- app.py
        import lib
        from lib import pay  # ! no longer has pay
        handlers = [lib.pay]  # ! no longer has pay
        def run(pay):
            pay(1)
        # --- starred.py
        from lib import *
        pay(1)  # ! no longer has pay
        """,
    ),
    "a renamed method": (
        ("lib.py", "def pay(", "def charge("),
        """
        # --- lib.py
        class Gateway:
            def pay(self, cents): ...
        class Card(Gateway):
            def pay(self, cents): ...  # ! seems to be charge
        def run(gateway: Gateway):
            gateway.pay(1)  # ! no longer has pay
        def other(thing):
            thing.pay(1)  # ? If this means it
        """,
    ),
    "a constant and a class": (
        ("lib.py", "UNIT = 'kg'\nclass Base: ...\n", ""),
        """
        # --- lib.py
        UNIT = 'kg'
        class Base: ...
        # --- app.py
        import lib
        print(lib.UNIT)  # ! no longer has UNIT
        class Mine(lib.Base): ...  # ! no longer has Base
        def run(one: lib.Base): ...  # ! no longer has Base
        """,
    ),
    "a move that keeps the name": (
        ("lib.py", "def pay(cents): ...", "from core import pay"),
        """
        # --- core.py
        def pay(cents): ...
        # --- lib.py
        def pay(cents): ...
        # --- app.py
        from lib import pay
        pay(1)
        """,
    ),
    "TypeScript": (
        ("lib.ts", "pay(cents: number): void;", "pay(cents: number, currency: string): void;"),
        """
        # --- lib.ts
        export interface Gateway {
          pay(cents: number): void;
        }
        export class Card implements Gateway {
          pay(cents: number): void {}
        }
        # --- app.ts
        import { Gateway } from './lib';
        export function run(gateway: Gateway) {
          gateway.pay(1); // ! needs currency
        }
        """,
    ),
    "a renamed export": (
        ("lib.ts", "function pay", "function charge"),
        """
        # --- lib.ts
        export function pay(cents: number) {}
        # --- app.ts
        import { pay } from './lib'; // ! seems to be charge
        pay(1); // ! no longer has pay
        """,
    ),
    "JSX": (
        ("app.tsx", "null", "<Logo />"),
        """
        # --- app.tsx
        function Logo() { return 1; }
        export const App = () => null;
        """,
    ),
    "Java": (
        ("Gateway.java", "pay(int cents)", "pay(int cents, String currency)"),
        """
        # --- Gateway.java
        package shop;
        class Gateway {
          void pay(int cents) {}
          void pay() {}
          void twice() {
            pay(1); // ! needs currency
          }
        }
        # --- Card.java
        package shop;
        class Card extends Gateway {
          void pay(int cents) {} // ! does not take currency
        }
        # --- App.java
        package shop;
        class App {
          void run(Gateway gateway) {
            gateway.pay(1); // ! needs currency
            gateway.pay();
          }
        }
        """,
    ),
    "a renamed method of Java": (
        ("Gateway.java", "void pay(", "void charge("),
        """
        # --- Gateway.java
        package shop;
        class Gateway {
          void pay(int cents) {}
          void twice() {
            pay(1); // ! no longer has pay
            new Gateway().pay(1); // ! no longer has pay
          }
        }
        """,
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_the_marked_lines_are_listed_and_no_other(turn, name):
    edit, project = CASES[name]
    paths = write_files(turn.root, project)
    findings = turn.edit(*edit)
    marks = {
        (path, number): mark
        for path in paths
        for number, line in enumerate((turn.root / path).read_text().split("\n"), 1)
        if (mark := re.search(r"(?:#|//) ([!?]) (.*)", line))
    }
    found = {(item.path, item.line): item for item in findings.items}
    assert not findings.gaps
    assert {at: item.confirmed for at, item in found.items()} == {at: mark[1] == "!" for at, mark in marks.items()}
    for at, mark in marks.items():
        assert mark[2] in found[at].text.partition("\n")[0]
