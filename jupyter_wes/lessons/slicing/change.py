"""One signature change in click, and the truth about what it breaks. Python itself is asked, and never the graph."""

import ast
import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cache, cached_property
from pathlib import Path
from posixpath import basename
from typing import Any, NamedTuple

from jupyter_wes import WesError
from jupyter_wes.lessons.kit.counting import Tokenizer, counting_note
from jupyter_wes.lessons.kit.display import Remark, Summarized, Table
from jupyter_wes.lessons.kit.project import Span, click_project


class Range(NamedTuple):
    """Both `first` and `last` are part of it."""

    path: str
    first: int
    last: int

    def holds(self, path: str, line: int) -> bool:
        return path == self.path and self.first <= line <= self.last

    @property
    def span(self) -> Span:
        return Span(self.path, None, self.first, self.last)

    @property
    def short_place(self) -> str:
        return self.span._replace(path=basename(self.path)).place


@dataclass(frozen=True)
class Function:
    name: str
    range: Range
    node: ast.FunctionDef


@dataclass(frozen=True)
class Site:
    """A call by the method's name. `reached` is what it ran in the trace; `breaks` says whether that is ours."""

    path: str
    line: int
    reached: tuple[str, ...]
    breaks: bool


class Codebase:
    """A copy of click: its lines, its functions, and the calls that it makes when it runs."""

    def __init__(self) -> None:
        self.project = click_project()
        self.title = self.project.name
        self.count = cache(Tokenizer.at_hand().count)
        root = self.project.root
        paths = [file.relative_to(root).as_posix() for file in sorted(root.rglob("*.py"))]
        self.lines = {path: self.project.lines(path)[None] for path in paths}

    def text(self, lines: Range) -> str:
        return "\n".join(self.lines[lines.path][lines.first - 1 : lines.last])

    def whole(self, path: str) -> Range:
        return Range(path, 1, len(self.lines[path]))

    @cached_property
    def trees(self) -> dict[str, ast.Module]:
        return {path: ast.parse("\n".join(lines)) for path, lines in self.lines.items()}

    @cached_property
    def functions(self) -> list[Function]:
        """An inner function follows its outer one, and an implementation its overloads."""
        return [function for path, tree in self.trees.items() for function in _functions(path, tree, "")]

    def function_at(self, path: str, line: int) -> Function | None:
        return next((function for function in reversed(self.functions) if function.range.holds(path, line)), None)

    @cached_property
    def trace(self) -> dict[str, Any]:
        """What workload.py prints."""
        return dict(json.loads(self.project.output_of(Path(__file__).with_name("workload.py"))))


@cache
def click_copy() -> Codebase:
    return Codebase()


def _functions(path: str, node: ast.AST, prefix: str) -> Iterator[Function]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.FunctionDef):
            yield Function(prefix + child.name, Range(path, child.lineno, child.end_lineno or child.lineno), child)
        if isinstance(child, ast.FunctionDef | ast.ClassDef):
            yield from _functions(path, child, f"{prefix}{child.name}.")
        elif not isinstance(child, ast.expr):
            yield from _functions(path, child, prefix)


class SignatureChange(Summarized):
    """A method of click gets a required parameter, and so do its overrides."""

    def __init__(self, method: str = "Command.invoke") -> None:
        self.code = click_copy()
        self.method = method
        self.short_name = str(method).rpartition(".")[2]
        self.question = f"Add a required parameter to `{method}`, and update its callers."
        methods = self.code.trace["methods"]
        self.family = sorted({names[0] for names in methods if method in names})
        if not self.family:
            close = get_close_matches(str(method), sorted({names[0] for names in methods}), 3, 0.5)
            hint = f"Did you mean {' or '.join(close)}?" if close else "Name one as Class.method."
            raise WesError(f"{self.code.title} has no method {method} that this lesson can trace. {hint}")

    @cached_property
    def sites(self) -> list[Site]:
        reached = defaultdict(set)
        for path, line, (name, *_) in self.code.trace["calls"]:
            if name.endswith(f".{self.short_name}"):
                reached[path, line].add(name)
        written = {
            (path, node.func.end_lineno or node.lineno)
            for path, tree in self.code.trees.items()
            for node in ast.walk(tree)
            if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.func.attr == self.short_name
        }
        return [
            Site(path, line, tuple(sorted(reached[path, line])), not reached[path, line].isdisjoint(self.family))
            for path, line in sorted(written | reached.keys())
        ]

    @property
    def calls(self) -> list[tuple[str, int]]:
        """The path and line of each call that breaks."""
        calls = [(site.path, site.line) for site in self.sites if site.breaks]
        if not calls:
            raise WesError(f"In the lesson's program click never calls {self.method}, so there is no truth for it.")
        return calls

    @cached_property
    def edited(self) -> set[Range]:
        """The functions that have to change."""
        callers = filter(None, (self.code.function_at(*call) for call in self.calls))
        methods = [function for function in self.code.functions if function.name in self.family]
        return {function.range for function in (*callers, *methods)}

    def summary(self) -> Remark:
        code = self.code
        tokens = sum(code.count(code.text(code.whole(path))) for path in code.lines)
        overrides = [name for name in self.family if name != self.method]
        namesakes = {f.name for f in code.functions if f.node.name == self.short_name} - set(self.family)
        return Remark(
            f"{code.title} has {len(code.lines)} files and {tokens:,} tokens. {counting_note()}\n\n"
            f"The request: {self.question}\n\n"
            f"Overrides, which change with it: {', '.join(overrides) or 'none'}. "
            f"Look-alikes, which only share the name: {', '.join(sorted(namesakes)) or 'none'}."
        )


def true_calls(change: SignatureChange) -> Table:
    overrides = set(change.family) - {change.method}

    def verdict(site: Site) -> str:
        if overrides.intersection(site.reached):
            return "yes, it reaches an override"
        if site.breaks:
            return "yes"
        return "no, a look-alike" if site.reached else "unknown: it never ran"

    def row(site: Site) -> list[str]:
        line = Range(site.path, site.line, site.line)
        return [line.short_place, change.code.text(line).strip(), ", ".join(site.reached), verdict(site)]

    sites = sorted(change.sites, key=lambda site: not site.breaks)
    unknown = sum(not site.reached for site in sites)
    return Table(
        ["Where", "The call", "What it ran", "Breaks?"],
        list(map(row, sites)),
        f"{len(change.calls)} of the {len(sites)} calls by this name break. Calls that never ran: {unknown}.",
    )
