"""The files that R code reads and writes. A path is followed through the file's own variables, and no further."""

from collections.abc import Iterator
from pathlib import Path

from tree_sitter import Node

from jupyter_wes.graph.data.model import FileUse, Site
from jupyter_wes.graph.data.paths import folders_after, joined, locate
from jupyter_wes.graph.data.values import HOLE
from jupyter_wes.syntax.document import Document
from jupyter_wes.syntax.libraries import libraries
from jupyter_wes.syntax.parser import FileParser

_ASSIGNMENTS = ("<-", "<<-", "=")


def r_file_uses(root: Path, path: str, document: Document, folders: tuple[str, ...]) -> Iterator[FileUse]:
    table = {name: row.split() for name, row in libraries()["files"]["r"].items()}
    reader = _Paths(root, table)
    parser = FileParser("r")
    for part in (part for part in document.parts if part.kind == "code"):
        pending = [parser.parse(part.text.encode())]
        while pending:
            node = pending.pop()
            pending += reversed(node.named_children)
            if node.type == "binary_operator" and _text(node, "operator") in _ASSIGNMENTS:
                reader.variables[_text(node, "lhs")] = reader.written(node.child_by_field_name("rhs"))
            elif node.type == "call" and (name := _called(node)) in table["changes_folder"]:
                folders = folders_after(root, reader.of_call(node) or HOLE, folders)
            elif node.type == "call" and name in table["reads"] + table["writes"] and (written := reader.of_call(node)):
                target, confidence, others = locate(root, written, folders)
                line = node.start_point.row + 1
                site = Site(path, part.cell, line, 0, len(part.lines[line - 1]))
                is_write = name in table["writes"]
                yield FileUse(target, is_write, site, "", confidence, others)


class _Paths:
    def __init__(self, root: Path, table: dict[str, list[str]]) -> None:
        self.variables: dict[str, str] = {}
        self._root = root
        self._table = table

    def of_call(self, call: Node) -> str:
        """A pipe shifts the positions, so the path is the argument that is named so, or else the first text."""
        arguments = _arguments(call)
        named = [self.written(value) or HOLE for name, value in arguments if name in self._table["keywords"]]
        return next(filter(None, [*named, *(self.written(value) for name, value in arguments if not name)]), "")

    def written(self, node: Node | None) -> str:
        """Empty for what is not known to be text."""
        if node is None:
            return ""
        if node.type == "string":
            return _text(node, "content").replace("\\\\", "/")
        if node.type == "call":
            name = _called(node)
            parts = [self.written(value) or HOLE for keyword, value in _arguments(node) if not keyword]
            if name in self._table["from_root"]:
                return joined(self._root.as_posix(), *parts)
            if name in self._table["joins"]:
                return joined(*parts)
            return "".join(parts) if name in self._table["pastes"] else ""
        return self.variables.get((node.text or b"").decode(), "") if node.type == "identifier" else ""


def _called(call: Node) -> str:
    return _text(call, "function").rpartition("::")[2]


def _arguments(call: Node) -> list[tuple[str, Node | None]]:
    listed = call.child_by_field_name("arguments")
    arguments = listed.children_by_field_name("argument") if listed else []
    return [(_text(argument, "name"), argument.child_by_field_name("value")) for argument in arguments]


def _text(node: Node, field: str) -> str:
    child = node.child_by_field_name(field)
    return (child.text or b"").decode() if child else ""
