"""One signature change, and the truth about what it breaks."""

import ast
import difflib
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

from jupyter_wes.base.errors import WesError
from jupyter_wes.lessons.estimates import counting_note
from jupyter_wes.lessons.kit.tables import Remark
from jupyter_wes.lessons.slicing.codebase import Range, click_copy


@dataclass(frozen=True)
class Site:
    """A call by the method's name. `reached` is what it ran in the trace; `breaks` says whether that is ours."""

    path: str
    line: int
    reached: tuple[str, ...]
    breaks: bool


class SignatureChange:
    """A method of click gets a required parameter, and so do its overrides."""

    def __init__(self, method: str = "Command.invoke") -> None:
        self.code = click_copy()
        self.method = method
        self.short_name = str(method).rpartition(".")[2]
        self.question = f"Add a required parameter to `{method}`, and update its callers."
        methods = self.code.trace["methods"]
        self.family = sorted({names[0] for names in methods if method in names})
        if not self.family:
            close = difflib.get_close_matches(str(method), sorted({names[0] for names in methods}), 3, 0.5)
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
        if not (calls := [(site.path, site.line) for site in self.sites if site.breaks]):
            raise WesError(f"In the lesson's program click never calls {self.method}, so there is no truth for it.")
        return calls

    @cached_property
    def edited(self) -> set[Range]:
        """The functions that have to change."""
        callers = filter(None, (self.code.function_at(*call) for call in self.calls))
        return {f.range for f in (*callers, *(f for f in self.code.functions if f.name in self.family))}

    def _summary(self) -> Remark:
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

    def _repr_html_(self) -> str:
        return self._summary()._repr_html_()

    def __repr__(self) -> str:
        return repr(self._summary())
