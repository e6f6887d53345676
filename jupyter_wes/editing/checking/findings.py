"""What a check found, and how the model reads it. A finding's fields are stored in conversations.

While they run, the checks look at a `Site`, where code uses something, and report a `Problem` there.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from itertools import zip_longest
from typing import NamedTuple

from jupyter_wes.base.text import first_few, plural
from jupyter_wes.editing.checking.runners import command_for
from jupyter_wes.graph.model import place
from jupyter_wes.graph.resolve.changes import file_of
from jupyter_wes.syntax.facts import Expr, Use

_MOST_NEW = 25
_MOST_EARLIER = 15
_MOST_UNSURE = 8
_MOST_TEST_FILES = 3
_MOST_FILES = 5
_QUOTED_CHARACTERS = 500
_LONGEST_CALL = 40  # In lines.


class FindingKind(StrEnum):
    SYNTAX = "syntax"
    CALL = "call"  # Any use of a name, not only a call.
    TEST = "test"  # No problem, but a test that reaches the changed code.


@dataclass(frozen=True)
class Finding:
    """`text` is the cause, and from its second line on the code that it is about. For a test, it is the test's name."""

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
        """One line if all is well. `test_commands` are the project's ways of running all of its tests."""
        problems = [item for item in self.items if item.kind != FindingKind.TEST]
        new = [problem for problem in problems if problem not in self.earlier]
        lines = [
            *_by_cause("To mend", [problem for problem in new if problem.confirmed], _MOST_NEW),
            *_by_cause("Unconfirmed, so look", [problem for problem in new if not problem.confirmed], _MOST_UNSURE),
        ]
        for title, is_sure in (("Still open", True), ("Unconfirmed, as before", False)):
            if places := [p.place for p in problems if p in self.earlier and p.confirmed == is_sure]:
                lines.append(f"{title}: {first_few(places, _MOST_EARLIER)}.")
        if self.settled and not self.gaps and not any(problem.confirmed for problem in problems):
            lines.insert(0, f"No {'confirmed ' if problems else ''}problem remains.")
        elif not problems:
            lines.append(self.summary)
        lines += [*self.notes, *self.gaps, self._tests(test_commands)]
        return ("\n" if problems else " ").join(filter(None, lines))

    def _tests(self, commands: Sequence[str]) -> str:
        """The nearest files, since the model pays for each word of the command that it writes."""
        tests = [item for item in self.items if item.kind == FindingKind.TEST]
        if self.earlier.issuperset(tests):
            return ""
        files = list(dict.fromkeys(test.path for test in [test for test in tests if test.confirmed] or tests))
        if not (command := command_for(files[:_MOST_TEST_FILES], commands)):
            return f"Tests that reach it: {first_few(files, _MOST_TEST_FILES)}."
        more = len(files) - _MOST_TEST_FILES
        return f"Tests: `{command}`" + (f" ({plural(more, 'farther file')} left out)" if more > 0 else "")


CALLING = ("call", "implicit")  # The kinds of use whose expression is a call.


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
        return expr[1] if expr and kind in CALLING else expr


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


def statement_at(lines: list[str], line: int) -> list[str]:
    """The line, with those that follow until its brackets are closed."""
    taken = []
    depth = 0
    for text in lines[line - 1 : line + _LONGEST_CALL]:
        taken.append(text)
        least = 1 if text.rstrip().endswith("(") else 0
        depth = max(depth + text.count("(") - text.count(")"), least)
        if depth == 0:
            break
    return taken


def quoted(lines: list[str]) -> str:
    """As the file has them, so that an edit can quote them."""
    code = "\n".join(lines).rstrip()
    return code if len(code) <= _QUOTED_CHARACTERS else code[: _QUOTED_CHARACTERS - 1] + "…"


def _by_cause(title: str, findings: list[Finding], most: int) -> list[str]:
    """Each cause is told once. The room goes to all causes in turn, so that a common one hides no other."""
    causes: dict[str, list[Finding]] = {}
    for finding in findings:
        causes.setdefault(finding.text.partition("\n")[0], []).append(finding)
    shown = set([finding for row in zip_longest(*causes.values()) for finding in row if finding][:most])
    lines = [f"{title} ({len(findings)}):"] if findings else []
    for cause, some in causes.items():
        if some[0] in shown:
            lines.append(f"- {cause}")
            lines += (_with_code(finding) for finding in some if finding in shown)
    if rest := [finding.path for finding in findings if finding not in shown]:
        lines.append(f"- and {len(rest)} more, in {first_few(list(dict.fromkeys(rest)), _MOST_FILES)}")
    return lines


def _with_code(finding: Finding) -> str:
    code = finding.text.partition("\n")[2]
    if "\n" in code:
        return f"{finding.place}:\n{code}"
    return f"{finding.place}: {code}" if code else finding.place
