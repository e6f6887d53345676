"""Score the call graph on PyCG's micro-benchmark, given a checkout of github.com/vitsalis/PyCG.

Each snippet is indexed as a project of its own. A pair counts if both of its ends are the snippet's own modules,
functions, methods or lambdas, so calls of builtins and of libraries do not. Edges of every confidence count.
"""

import argparse
import ast
import json
import shutil
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

from jupyter_wes.graph.indexer import Index
from jupyter_wes.graph.queries import open_graph
from jupyter_wes.workspace.root import Workspace

Pair = tuple[str, str]
Place = tuple[str, int, str]  # A file, a line, and the name that is defined there.


def definitions(snippet: Path) -> Iterator[tuple[Place, str]]:
    """Where each module, function and lambda is, and what PyCG calls it."""
    for file in sorted(snippet.rglob("*.py")):
        path = file.relative_to(snippet).as_posix()
        module = path.removesuffix(".py").removesuffix("__init__").strip("/").replace("/", ".")
        yield (path, 1, "<module>"), module
        for line, name, dotted in _inside(ast.parse(file.read_text("utf-8")), module, Counter()):
            yield (path, line, name), dotted


def _inside(node: ast.AST, scope: str, lambdas: Counter[str]) -> Iterator[tuple[int, str, str]]:
    for child in ast.iter_child_nodes(node):
        inner = scope
        if isinstance(child, ast.Lambda):
            lambdas[scope] += 1
            inner = f"{scope}.<lambda{lambdas[scope]}>"
            yield child.lineno, "<lambda>", inner
        elif isinstance(child, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            inner = f"{scope}.{child.name}".lstrip(".")
            if not isinstance(child, ast.ClassDef):
                yield child.lineno, child.name, inner
        yield from _inside(child, inner, lambdas)


def pairs(snippet: Path) -> tuple[set[Pair], set[Pair]]:
    """The true pairs, and the graph's."""
    named = dict(definitions(snippet))
    own = set(named.values())
    listed = json.loads((snippet / "callgraph.json").read_text("utf-8"))
    truth = {(caller, callee) for caller, callees in listed.items() for callee in callees if {caller, callee} <= own}
    with tempfile.TemporaryDirectory() as scratch:
        root = shutil.copytree(snippet, Path(scratch, "project").resolve())
        workspace = Workspace(root, Path(scratch, "home"))
        Index(workspace).update()
        with open_graph(workspace) as graph:
            edges = list(graph.edges())

    def dotted(path: str, line: int, name: str) -> str | None:
        """A lambda has the name of the variable that holds it."""
        return named.get((path, line, name.rpartition(".")[2])) or named.get((path, line, "<lambda>"))

    defined = {(e.dst_path, e.dst): dotted(e.dst_path, e.dst_line, e.dst) for e in edges if e.kind == "DEFINES"}
    found = set()
    for edge in edges:
        callee = dotted(edge.dst_path, edge.dst_line, edge.dst)
        if edge.kind == "CALLS" and callee is not None:  # A class is called through its `__init__`.
            found.add((defined.get((edge.src_path, edge.src)) or named[edge.src_path, 1, "<module>"], callee))
    return truth, found


def summary(name: str, tally: Counter[str]) -> str:
    recall = tally["right"] / (tally["true"] or 1)
    precision = tally["right"] / (tally["found"] or 1)
    return f"{name}: recall {recall:.3f} of {tally['true']}, precision {precision:.3f} of {tally['found']}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("--show", action="store_true", help="print each missed and wrong pair")
    options = parser.parse_args()
    snippets = sorted(file.parent for file in options.checkout.glob("micro-benchmark/snippets/*/*/callgraph.json"))
    if not snippets:
        parser.error(f"{options.checkout} has no micro-benchmark/snippets, so it is no checkout of PyCG.")
    tallies = defaultdict[str, Counter[str]](Counter)
    for snippet in snippets:
        truth, found = pairs(snippet)
        tallies[snippet.parent.name].update(true=len(truth), found=len(found), right=len(truth & found))
        for pair in sorted(truth ^ found) if options.show else ():
            print(f"{snippet.parent.name}/{snippet.name}: {'missed' if pair in truth else 'wrong'} {' -> '.join(pair)}")
    for name, tally in tallies.items():
        print(summary(name, tally))
    print(summary(f"all {len(snippets)} snippets", sum(tallies.values(), Counter())))


if __name__ == "__main__":
    main()
