"""What a check found, and how the model reads it. A finding's fields are stored in conversations.

While they run, the checks look at a `Site`, where code uses something, and report a `Problem` there.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from jupyter_wes.graph.model import place
from jupyter_wes.graph.resolve.changes import file_of
from jupyter_wes.syntax.facts import Expr, Use

_MOST_NEW = 25
_MOST_EARLIER = 15
_MOST_UNSURE = 8
_MOST_TESTS = 8
_MOST_FILES = 5
_QUOTED_CHARACTERS = 140
_LONGEST_CALL = 40  # In lines.


class FindingKind(StrEnum):
    SYNTAX = "syntax"
    CALL = "call"  # Any use of a name, not only a call.
    TEST = "test"  # No problem, but a test that reaches the changed code.


@dataclass(frozen=True)
class Finding:
    """`text` is one sentence, and on a second line the code that it is about. For a test, it is the test's name."""

    kind: FindingKind
    path: str
    cell: int | None
    line: int
    text: str
    confirmed: bool = True

    @property
    def place(self) -> str:
        return place(self.path, self.cell, self.line)


@dataclass(frozen=True)
class Findings:
    """`items` is all that the turn's edits have left open so far, and then the tests that reach them.

    `earlier` are those that a former check listed too, and `settled` counts the problems that have gone since.
    `gaps` say what could not be checked.
    """

    items: tuple[Finding, ...] = ()
    earlier: frozenset[Finding] = frozenset()
    settled: int = 0
    notes: tuple[str, ...] = ()
    gaps: tuple[str, ...] = ()
    summary: str = ""

    def text(self, test_commands: Sequence[str] = ()) -> str:
        problems = [item for item in self.items if item.kind != FindingKind.TEST]
        sure = [p for p in problems if p.confirmed]
        unsure = [p for p in problems if not p.confirmed]
        lines = [
            *_listed("New problems", [p for p in sure if p not in self.earlier], _MOST_NEW, quoted=True),
            *_listed("Still open from earlier edits", [p for p in sure if p in self.earlier], _MOST_EARLIER),
            *_listed("Unconfirmed, so look", [p for p in unsure if p not in self.earlier], _MOST_UNSURE, quoted=True),
        ]
        if repeated := [p.place for p in unsure if p in self.earlier]:
            lines.append(f"Unconfirmed, as before: {_joined(repeated, _MOST_UNSURE)}.")
        if not sure and self.settled and not self.gaps:
            what = "confirmed problem" if unsure else "problem"
            lines.insert(0, f"No {what} from this turn's edits remains open.")
        elif not problems and self.summary:
            lines.insert(0, self.summary)
        return "\n".join([*lines, *self.notes, *self.gaps, *self._tests()])

    def _tests(self) -> list[str]:
        tests = [item for item in self.items if item.kind == FindingKind.TEST]
        if self.earlier.issuperset(tests):
            return []
        names = [_test_label(test) for test in tests]
        return [f"Tests that reach the changed code: {_joined(names, _MOST_TESTS)}."]


class Site(NamedTuple):
    """`owner` is the definition that holds it, and `name` the last name in what it uses."""

    owner: int
    cell: int | None
    line: int
    use: Use
    name: str

    @property
    def file(self) -> int:
        return file_of(self.owner)

    @property
    def kind(self) -> str:
        return self.use[0]

    @property
    def used(self) -> Expr:
        """For a call, its callee."""
        kind, _, expr = self.use
        return expr[1] if expr and kind == "call" else expr


@dataclass(frozen=True)
class Problem:
    """`subject` is the name that it is about. A line has one problem at most for each."""

    path: str
    cell: int | None
    line: int
    subject: str
    sentence: str
    code: str
    confirmed: bool

    def finding(self) -> Finding:
        return Finding(
            FindingKind.CALL, self.path, self.cell, self.line, f"{self.sentence}\n{self.code}", self.confirmed
        )


def statement_at(lines: list[str], line: int) -> str:
    """The line, with those that follow until its brackets are closed."""
    taken = []
    depth = 0
    for text in lines[line - 1 : line + _LONGEST_CALL]:
        taken.append(text.strip())
        least = 1 if text.rstrip().endswith("(") else 0
        depth = max(depth + text.count("(") - text.count(")"), least)
        if depth == 0:
            break
    return " ".join(taken)


def shortened(code: str) -> str:
    code = code.strip()
    return code if len(code) <= _QUOTED_CHARACTERS else code[: _QUOTED_CHARACTERS - 1] + "…"


def _test_label(test: Finding) -> str:
    name = f"{test.path}::{test.text}" if test.text else test.path
    return name if test.confirmed else f"{name} (unconfirmed)"


def _listed(title: str, findings: list[Finding], most: int, quoted: bool = False) -> list[str]:
    lines = [f"{title} ({len(findings)}):"] if findings else []
    for finding in findings[:most]:
        sentence, _, code = finding.text.partition("\n")
        lines.append(f"- {finding.place}: {sentence}")
        if quoted and code:
            lines.append(f"    {code}")
    if rest := findings[most:]:
        lines.append(f"- and {len(rest)} more, in {_joined(list(dict.fromkeys(f.path for f in rest)), _MOST_FILES)}")
    return lines


def _joined(names: list[str], most: int) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")
