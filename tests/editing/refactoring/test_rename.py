"""In each case `OLD` has to be renamed, `old` is a namesake, and `OLD?` has to be listed and left."""

import re

import pytest

from jupyter_wes.base.errors import WesError
from jupyter_wes.editing.refactoring.rename import plan_rename
from jupyter_wes.syntax.document import Document, Part
from tests.support.projects import write_files

CASES = {
    "a lambda with a name": (
        "tax.old",
        """
# --- tax.py
OLD = lambda net: net * 1.2
# --- app.py
from tax import OLD
OLD(1), lambda old: old
""",
    ),
    "a lambda's parameter, and keywords that a library passes on": (
        "gross.old",
        """
# --- app.py
from functools import partial
from threading import Thread
gross = lambda net, OLD: net * OLD
def use(df):
    gross(1, OLD=2)
    df.pipe(gross, OLD=2)
    partial(gross, 1)(OLD=2)
    Thread(target=gross, args=(1, 2), old=3)
""",
    ),
    "imports and re-exports": (
        "pkg.core.old",
        """
# --- pkg/__init__.py
from .core import OLD as OLD
__all__ = ["OLD"]
# --- pkg/core.py
from typing import overload
@overload
def OLD(a: int): ...
@overload
def OLD(a: str): ...
def OLD(a):
    "Like OLD?, but slower."
    return OLD(a - 1)  # OLD? again
# --- pkg/everything.py
from pkg.core import *
# --- other.py
def old(): ...
__all__ = ["old"]
# --- app.py
import other, pkg.core as c
from pkg import OLD as short
from pkg.everything import *
print("é", short(1), c.OLD(other.old()), f"{OLD(1)} OLD?", map(OLD, []), dict(old=OLD))
@OLD
def f(old, g=OLD):
    return old, [old for old in old]
def g():
    from other import old
    return lambda: old()
class A:
    old = OLD
    x = old
    def m(self):
        return OLD(self.old), [old for old in OLD()], getattr(c, "OLD?")
# --- README.md
Call OLD?.
""",
    ),
    "a family of overrides": (
        "Card.old",
        """
# --- pay.py
class Pay:
    def OLD(self): ...
class Card(Pay):
    def OLD(self):
        return super().OLD()
    again = OLD
class Logged:
    def OLD(self):
        return super().OLD()
class Runs:
    def run(self):
        return self.OLD()
class Cash(Logged, Runs, Pay): ...
class Battery:
    def old(self): ...
def f(pay: Pay, battery: Battery, anything, either: Pay | Battery):
    print(pay.OLD(), battery.old(), Card.OLD, Battery().old)
    anything.OLD?()
    either.OLD?()
# --- n.ipynb
from pay import *
class Fake(Pay):
    def OLD(self): ...
# cell
%timeit -n 3 Fake().OLD(), Battery().old()
x = %time Card().OLD()
# cell
%%time
print Card().OLD()
# cell
!echo {Card().OLD?()}
""",
    ),
    "a protocol, named by any of its family": (
        "old",
        """
# --- m.py
from typing import Protocol
class Shape(Protocol):
    def OLD(self): ...
    def edge(self): ...
class Square:
    def OLD(self): ...
    def edge(self): ...
def f(shape: Shape):
    return shape.OLD()
""",
    ),
    "a property": (
        "A.old",
        """
# --- m.py
class A:
    @property
    def OLD(self): ...
    @OLD.setter
    def OLD(self, old):
        self._x = old
a = A()
a.OLD += a.OLD
""",
    ),
    "a class in annotations": (
        "m.py::old",
        """
# --- m.py
class OLD:
    def copy(self) -> "list[OLD]": ...
# --- use.py
import m
from typing import Literal, cast
from m import OLD
class B(m.OLD, OLD): ...
def f(a: "m.OLD", b: m.OLD | None, d: dict[str, OLD]):
    c: Literal["OLD?"]
    match cast("OLD", a):
        case OLD() | m.OLD(): ...
""",
    ),
    "a parameter": (
        "Base.send.old",
        """
# --- m.py
from functools import partial
class Base:
    def send(self, OLD, other=1):
        "OLD?: what to send"
        return f"{OLD}", lambda old: old, self.old
class Child(Base):
    def send(self, OLD: int = 0):
        return super().send(OLD=OLD)
class Wide(Base):
    def send(self, **more): ...
def send(old): ...  # An OLD? namesake.
def wrap(base: Base, **options):
    return base.send(**options)
def f(base: Base, unknown, old):
    base.send(OLD=old), Child().send(OLD=send(old=1)), Wide().send(OLD=1), partial(base.send, OLD=1)
    unknown.send(OLD?=1)
    unknown.other(old=1)  # The old way.
    wrap(base, OLD?=1)
""",
    ),
    "a constructor's parameter": (
        "A.__init__.old",
        """
# --- m.py
class A:
    def __init__(self, OLD):
        self.old = OLD
class B(A):
    def __init__(self, **rest):
        super().__init__(**rest)
class C(A):
    def __init__(self, old):
        super().__init__(OLD=old)
A(OLD=1).old, B(OLD=1), C(old=1)
""",
    ),
    "a field": (
        "A.old",
        """
# --- m.py
from dataclasses import dataclass
@dataclass
class A:
    OLD: int
    def f(self, old):
        self.OLD = old
A(OLD=1).OLD
""",
    ),
    "a module's variable": (
        "settings.old",
        """
# --- settings.py
OLD = 1
def bump():
    global OLD
    OLD += 1
def own():
    old = 2
    return old
# --- n.ipynb
import settings
from settings import OLD
# cell
settings.OLD = OLD
# cell
old = 5
old
""",
    ),
    "a notebook's variable": (
        "a.ipynb::old",
        """
# --- a.ipynb
def show():
    return OLD
# cell
OLD, b = 1, 2
for OLD in range(3):
    del OLD
# --- b.ipynb
old = 1  # The old one.
""",
    ),
    "a notebook's own copy": (
        "lib.old",
        """
# --- lib.py
def OLD(): ...
# --- a.ipynb
%run lib.py
OLD()
# cell
def old(): ...
old()
""",
    ),
    "redefinitions in a notebook": (
        "old",
        """
# --- a.ipynb
def OLD(): ...
# cell
def OLD(): ...
OLD()
# cell
for a in "b":
    print([old for old in a])
""",
    ),
    "TypeScript": (
        "a.ts::old",
        """
# --- a.ts
export function OLD(n: number) { return n; }  // OLD?
export class K { old() {} }
# --- b.ts
import { OLD, K } from './a';
export { OLD as other } from './a';
OLD(OLD(1));
new K().old();
const both = { OLD? };
""",
    ),
    "a TypeScript class": (
        "old",
        """
# --- a.ts
export class OLD {}
# --- b.ts
import { OLD } from './a';
class B extends OLD {}
function f(a: OLD): OLD[] { return [new OLD()]; }
""",
    ),
    "Java": (
        "Card.old",
        """
# --- Pay.java
interface Pay { void OLD(int n); }
# --- Card.java
class Card implements Pay {
    public void OLD(int n) {}
    void run(Pay pay, Battery battery) {
        pay.OLD(1);
        battery.old(1);
        OLD(2);
    }
}
# --- Battery.java
class Battery { void old(int n) {} }
""",
    ),
    "R": ("old", "# --- a.R\nOLD <- function(x) x\nf <- function() OLD(old.price)\n"),
}


def written(case, name):
    return case.replace("OLD?", "old").replace("OLD", name)


@pytest.mark.parametrize(("symbol", "case"), CASES.values(), ids=CASES)
def test_each_occurrence_is_changed_listed_or_left(refactor, tmp_path, symbol, case):
    renaming, texts = refactor(written(case, "old"), plan_rename, symbol, "fresh")
    assert texts == write_files(tmp_path / "expected", written(case, "fresh"))
    listed = [written(line, "fresh") for line in case.split("\n") if "OLD?" in line]
    assert sorted(one.text for one in renaming.unsure) == sorted(listed)
    assert renaming.places == len(re.findall(r"OLD(?!\?)", case))


def test_a_fallback_keeps_the_variable_whole(refactor):
    fallback = "try:\n    from fast import {}\nexcept ImportError:\n    from slow import {}\n{}()\n"
    project = "# --- slow.py\ndef old(): ...\n# --- m.py\n" + fallback.format("old", "old", "old")
    assert refactor(project, plan_rename, "old", "new")[1]["m.py"] == fallback.format("old as new", "new", "new")


def test_unsaved_text_is_what_is_renamed(refactor):
    unsaved = {"m.py": Document((Part("\n\ndef typed(): ...\ntyped()\n"),))}
    _, texts = refactor("# --- m.py\n# --- u.py\nfrom m import typed\n", plan_rename, "typed", "new", unsaved=unsaved)
    assert texts == {"m.py": "\n\ndef new(): ...\nnew()\n", "u.py": "from m import new\n"}


def test_private_files_are_neither_read_nor_changed(refactor):
    project = "# --- m.py\ndef old(): ...\n# --- .env\nA=old\n# --- .gitignore\nx.py\n# --- x.py\nfrom m import old\n"
    renaming, _ = refactor(project, plan_rename, "old", "new")
    assert ([change.path for change in renaming.changes], renaming.unsure) == (["m.py"], ())


def test_a_call_with_a_dictionary_is_listed(refactor):
    renaming, _ = refactor("# --- m.py\ndef f(old): ...\nd = dict(old=1)\nf(**d)\n", plan_rename, "f.old", "new")
    assert [one.line for one in renaming.unsure] == [2, 3]


def test_a_visitor_of_a_class_is_listed(refactor):
    renaming, _ = refactor(
        "# --- m.py\nclass Old: ...\nclass V:\n    def visit_Old(self): ...\n", plan_rename, "Old", "N"
    )
    assert [(one.line, one.is_code) for one in renaming.unsure] == [(3, True)]


PROJECT = """
# --- m.py
def old(a, b):
    return len(a)
def taken(): ...
class A:
    def __init__(self):
        self.field = 1
    def old(self): ...
class B(A):
    def below(self): ...
# --- use.py
from m import *
def f(local):
    spare = old(local, 1)
    return A().old(), spare
"""


@pytest.mark.parametrize(
    ("symbol", "new", "complaint"),
    [
        ("m.py::old", "class", "not a valid name"),
        ("m.py::old", "A.b", "not a valid name"),
        ("m.py::old", "old", "already has that name"),
        ("m.py::old", "taken", "already a name at m.py:3"),
        ("m.py::old", "local", "already a name at use.py:2"),
        ("m.py::old", "len", "already a name at m.py:2"),
        ("m.py::old", "_hidden", "with \\*"),
        ("old.a", "b", "already a name at m.py:1"),
        ("old.a", "len", "already a name at m.py:2"),
        ("A.old", "field", "already has a member"),
        ("A.old", "below", "B .* already has a member"),
        ("A.__init__", "start", "cannot be renamed"),
        ("old", "new", "ambiguous"),
        ("takne", "new", "Did you mean taken"),
        ("old@use.py:1:1", "new", "not sure"),
    ],
)
def test_a_name_that_would_break_something_is_refused(refactor, symbol, new, complaint):
    with pytest.raises(WesError, match=complaint):
        refactor(PROJECT, plan_rename, symbol, new)


@pytest.mark.parametrize(
    ("cursor", "changed"),
    [
        ("old@use.py:3:13", ["def new(a, b):", "spare = new(local, 1)"]),
        ("old@use.py:4:16", ["def new(self): ...", "return A().new(), spare"]),
        ("a@m.py:2:16", ["def old(new, b):", "return len(new)"]),
        ("spare@use.py:3:5", ["new = old(local, 1)", "return A().old(), new"]),
    ],
)
def test_a_cursor_names_the_symbol_under_it(refactor, cursor, changed):
    _, texts = refactor(PROJECT, plan_rename, cursor, "new")
    assert [line.strip() for text in texts.values() for line in text.split("\n") if "new" in line] == changed
