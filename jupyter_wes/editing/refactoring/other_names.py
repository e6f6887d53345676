"""What each occurrence of a name means in the graph's other languages.

The graph knows a use's line and not its column. So a line is changed only if the graph accounts for every occurrence
on it, and is sure that they all mean the target.
"""

from collections import defaultdict
from collections.abc import Iterator

from tree_sitter import Node

from jupyter_wes.base.errors import WesError
from jupyter_wes.editing.refactoring.project import Meaning, Project, Spot
from jupyter_wes.editing.refactoring.scopes import ancestry, text_of
from jupyter_wes.editing.refactoring.targets import Family
from jupyter_wes.graph.model import place
from jupyter_wes.syntax.extract import grammar_of
from jupyter_wes.syntax.facts import Definition
from jupyter_wes.syntax.parser import FileParser
from jupyter_wes.syntax.text_notebooks import as_code

_Line = tuple[int | None, int]
_SPECIFIERS = ("import_specifier", "export_specifier")
_AROUND_TYPES = ("constructor_declaration", "generic_type", "extends_clause", "class_heritage")
_SIGNATURES = ("function_signature", "method_signature")


class OtherNames:
    def __init__(self, project: Project, family: Family) -> None:
        self._project = project
        self._state = project.state
        self._family = family
        self._word = family.target.name
        holders = family.classes if family.is_member else family.redefinitions(family.target.holder)
        self._language = project.family_of(family.target.holder, self._word)
        self._refs = {ref for holder in holders for ref in family.methods_of(holder, self._word)}
        self._changed: set[str] = set()

    def meanings(self, path: str) -> dict[Spot, Meaning]:
        found = {}
        lines: dict[_Line, list[Spot]] = defaultdict(list)
        definitions = self._state.definitions(self._project.files[path])
        for spot, node in self._nodes(path, self._word):
            if meaning := self._by_itself(spot, node, definitions):
                found[spot] = meaning
            else:
                lines[spot.cell, spot.line].append(spot)
        uses = self._uses(path)
        for line, spots in lines.items():
            is_sure = len(set(uses[line])) == 1 and len(uses[line]) >= len(spots)
            found.update(dict.fromkeys(spots, uses[line][0] if is_sure else Meaning.GUESS))
        if Meaning.TARGET in found.values():
            self._changed.add(path)
        return found

    def check_free(self, new: str) -> None:
        """Without these languages' scopes, any other use of the new name in a changed file counts."""
        for path in sorted(self._changed) if not self._family.is_member else ():
            for spot, node in self._nodes(path, new):
                if node.type.endswith("identifier") and node.type != "property_identifier":
                    where = place(path, spot.cell, spot.line)
                    raise WesError(f"{new} is already a name at {where}, and the two could be confused.")

    def _nodes(self, path: str, word: str) -> Iterator[tuple[Spot, Node]]:
        document = as_code(path, self._project.document(path), self._language)
        parser = FileParser(document.language if document.format else grammar_of(path, document) or "")
        parts = {part.cell: part for part in document.parts if part.kind == "code" and word in part.text}
        roots = {cell: parser.parse(part.text.encode()) for cell, part in parts.items()}
        lines = {cell: part.lines for cell, part in parts.items()}
        for spot in self._project.spots(path, word):
            line = "".join(lines.get(spot.cell, [])[spot.line - 1 : spot.line])
            if (root := roots.get(spot.cell)) and line.startswith(word, spot.column):
                start = len(line[: spot.column].encode())
                row = spot.line - 1
                yield spot, root.descendant_for_point_range((row, start), (row, start + len(word.encode()))) or root

    def _by_itself(self, spot: Spot, node: Node, definitions: dict[int, Definition]) -> Meaning | None:
        """For what is no use in the graph: prose, definitions, exports and the names of types."""
        parent = node.parent or node
        if "comment" in node.type:
            return Meaning.COMMENT
        if "identifier" not in node.type:
            is_module = parent.parent is not None and parent == parent.parent.child_by_field_name("source")
            return Meaning.NAMESAKE if is_module else Meaning.STRING
        if text_of(node) != self._word:  # Such as `total.price` in R, or `total!` in Julia.
            return Meaning.NAMESAKE
        if node.type.startswith("shorthand"):  # `{ total }` is a key as well.
            return Meaning.GUESS
        file = self._project.files[spot.path]
        if parent.type in _SPECIFIERS:
            return self._specifier(file, node)
        is_type = node.type == "type_identifier" and node != parent.child_by_field_name("name")
        if is_type or parent.type in _AROUND_TYPES or _is_static_owner(node):
            return self._of_type(file, parent, definitions)
        is_first = self._word not in self._project.line(spot)[: spot.column]
        for ref, d in definitions.items():
            is_overload = parent.type in _SIGNATURES and d.start_line <= spot.line <= d.line
            is_name = d.line == spot.line and (is_first or node == parent.child_by_field_name("name"))
            if d.short_name == self._word and d.cell == spot.cell and (is_name or is_overload):
                return Meaning.TARGET if ref in self._refs else Meaning.NAMESAKE
        return None

    def _specifier(self, file: int, node: Node) -> Meaning:
        statement = next(parent for _, parent in ancestry(node) if parent.type.endswith("_statement"))
        if node.prev_named_sibling is not None:  # After `as`.
            return Meaning.NAMESAKE
        source = text_of(statement.child_by_field_name("source")).strip("'\"")
        expr = ("attr", ("import", source), self._word) if source else ("global", self._word)
        return self._of_refs([v[1] for v in self._state.names.resolve(file, expr) or () if v[0] != "unknown"])

    def _of_type(self, file: int, parent: Node, definitions: dict[int, Definition]) -> Meaning:
        if self._family.target.scope and not any(self._state.program.shape(r).kind != "method" for r in self._refs):
            return Meaning.NAMESAKE
        if parent.type in ("nested_type_identifier", "scoped_type_identifier"):
            return Meaning.GUESS
        own = [ref for ref, d in definitions.items() if d.short_name == self._word and d.kind != "method"]
        values = self._state.names.resolve(file, ("global", self._word)) or ()
        return self._of_refs(own or [value[1] for value in values if value[0] != "unknown"])

    def _uses(self, path: str) -> dict[_Line, list[Meaning]]:
        found: dict[_Line, list[Meaning]] = defaultdict(list)
        for site in self._state.sites(self._project.files[path]):
            if site.name == self._word and site.use[0] in ("call", "read", "write", "import"):
                edges = self._state.resolver.edges_of_use(site.owner, site.use)
                named = [edge for edge in edges if self._state.program.shape(edge[3]).short_name == self._word]
                # A guess among overloads is no doubt about the name.
                is_sure = all(edge[4] != "guess" for edge in named) or self._are_overloads([e[3] for e in named])
                found[site.cell, site.line].append(self._of_refs([edge[3] for edge in named if is_sure]))
        return found

    def _are_overloads(self, refs: list[int]) -> bool:
        return len(set(refs)) > 1 and len(set(map(self._state.program.parent, refs))) == 1

    def _of_refs(self, refs: list[int]) -> Meaning:
        found = {Meaning.TARGET if ref in self._refs else Meaning.NAMESAKE for ref in refs}
        return found.pop() if len(found) == 1 else Meaning.GUESS


def _is_static_owner(node: Node) -> bool:
    """As `Cart` is in `Cart.empty()`."""
    is_owner = node.parent is not None and node == node.parent.child_by_field_name("object")
    return is_owner and text_of(node)[:1].isupper()
