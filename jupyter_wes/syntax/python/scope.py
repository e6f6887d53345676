"""The extractor's place in a file, and the recording of what it finds there."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from tree_sitter import Node

from jupyter_wes.syntax.facts import END, Binding, Expr, FileFacts, Use


def text_of(node: Node | None) -> str:
    return (node.text or b"").decode("utf-8", "replace") if node is not None else ""


def children(node: Node | None) -> list[Node]:
    return [] if node is None else [child for child in node.named_children if not child.is_extra or child.is_error]


@dataclass
class Scope:
    """`owner` is the definition whose code this is; `index` the one whose names it binds."""

    facts: FileFacts
    index: int
    owner: int
    cell: int | None
    offset: int
    self_name: str | None = None
    self_class: int = 0
    until: int = END
    outer_names: dict[str, int] = field(default_factory=dict)

    def start(self, node: Node) -> int:
        return self.offset + node.start_byte

    def end(self, node: Node) -> int:
        return self.offset + node.end_byte

    @contextmanager
    def block(self, node: Node) -> Iterator[None]:
        """What is bound inside holds for sure only to the end of `node`."""
        outer, self.until = self.until, self.end(node)
        yield
        self.until = outer

    def bind(self, name: str, value: Expr, position: int, kind: str = "assigned") -> None:
        if name in self.outer_names and kind != "narrowed":
            # It happens whenever this function runs, so it replaces nothing.
            binding, index = Binding(END - 1, 0, ("local", self.index, value)), self.outer_names[name]
        else:
            binding, index = Binding(position, self.until, value, kind), self.index
        self.facts.definitions[index].names.setdefault(name, []).append(binding)

    def bind_attribute(self, name: str, value: Expr, kind: str) -> None:
        binding = Binding(0, 0, ("local", self.index, value), kind)
        self.facts.definitions[self.self_class].attributes.setdefault(name, []).append(binding)

    def use(self, kind: str, node: Node, value: Expr) -> None:
        if value is not None:
            self.facts.uses.append(Use(kind, self.owner, node.start_point[0] + 1, value))
