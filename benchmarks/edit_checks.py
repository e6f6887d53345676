"""What the check after an edit finds in real packages, against what mypy newly reports.

    python benchmarks/edit_checks.py [--functions N] [PACKAGE ...]

On a copy of each installed package, N seeded functions that are called somewhere get a required parameter, and then
another name. A site is a statement. Harmless edits give each an optional parameter, and write every file as if new.
Each disagreement is printed.
"""

import argparse
import ast
import random
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

from jupyter_wes.editing.checking.checker import Checker
from jupyter_wes.editing.checking.findings import Finding, FindingKind
from jupyter_wes.graph.indexer import Index
from jupyter_wes.syntax.document import read_document
from jupyter_wes.workspace.root import Workspace

SEED = 7
_ERROR = re.compile(r"^(.+?):(\d+): error: (.*\[(?:call-arg|attr-defined|union-attr|name-defined|override))\]$", re.M)
_IGNORE = re.compile(r"# type: ?ignore(?:\[.*?\])?")
Place = tuple[str, int]


class Package:
    def __init__(self, name: str, scratch: Path) -> None:
        spec = find_spec(name)
        if spec is None or spec.origin is None:
            raise SystemExit(f"{name} is not installed.")
        self.name, self.root = name, scratch / name
        shutil.copytree(Path(spec.origin).parent, self.root / name, ignore=shutil.ignore_patterns("__pycache__"))
        self.workspace = Workspace(self.root, scratch / "home")
        self.texts: dict[str, str] = {}
        for file in sorted(self.root.rglob("*.py")):  # What mypy is told to ignore would be missing from the truth.
            text = self.texts[file.relative_to(self.root).as_posix()] = _IGNORE.sub("", file.read_text("utf-8"))
            file.write_text(text, "utf-8")
        self.seconds: list[float] = []

    def functions(self, count: int) -> list[tuple[str, ast.FunctionDef]]:
        nodes = [(path, node) for path, text in self.texts.items() for node in ast.walk(ast.parse(text))]
        called = {ast.unparse(n.func).rpartition(".")[2] for _, n in nodes if isinstance(n, ast.Call)}
        found = [(path, n) for path, n in nodes if isinstance(n, ast.FunctionDef) and n.name in called]
        overloaded = {n.name for _, n in found if any("overload" in ast.unparse(d) for d in n.decorator_list)}
        found = [(path, n) for path, n in found if n.name not in overloaded and n.body[0].lineno > n.lineno]
        return random.Random(SEED).sample(found, min(count, len(found)))

    @contextmanager
    def edited(self, path: str, text: str, is_new: bool = False) -> Iterator[list[Finding]]:
        file, checker = self.root / path, Checker(self.workspace)
        Index.of(self.workspace).update()
        before = {path: None if is_new else read_document(file)}
        file.write_text(text, "utf-8")
        began = time.process_time()
        findings = checker.check(before, {path: read_document(file)}, {})
        self.seconds += [] if is_new else [time.process_time() - began]
        if findings.gaps:
            print(f"  {path}: {findings.gaps}")
        yield [finding for finding in findings.items if finding.kind != FindingKind.TEST]
        file.write_text(self.texts[path], "utf-8")

    def mypy_errors(self) -> set[tuple[Place, str]]:
        output = self.daemon("run", "--timeout", "600", "--", "--check-untyped-defs", "--config-file=", self.name)
        if not re.search(r"(checked|found in) \d+ source file", output):
            raise SystemExit(f"mypy failed: {output}")
        return {(self.statement(Path(path).as_posix(), int(line)), text) for path, line, text in _ERROR.findall(output)}

    def daemon(self, *arguments: str) -> str:
        command = [sys.executable, "-m", "mypy.dmypy", *arguments]
        return subprocess.run(command, cwd=self.root, capture_output=True, text=True).stdout

    def statement(self, path: str, line: int) -> Place:
        nodes = [n for n in ast.walk(ast.parse(self.texts[path])) if isinstance(n, ast.stmt)]
        decorated = [n.lineno for n in nodes for d in getattr(n, "decorator_list", ()) if d.lineno <= line < n.lineno]
        return path, max(decorated or [n.lineno for n in nodes if n.lineno <= line <= (n.end_lineno or 0)])


def with_head(text: str, node: ast.FunctionDef, edit: str) -> str:
    """The file with another `def`, on as many lines as before."""
    new = ast.parse(ast.unparse(node)).body[0]
    assert isinstance(new, ast.FunctionDef)
    added = ast.arg("added", ast.Name("int") if node.returns else None)
    if edit == "rename":
        new.name += "_renamed"
    elif edit == "required" and not (new.args.defaults or new.args.vararg):
        new.args.args.append(added)
    else:
        new.args.kwonlyargs.append(added)
        new.args.kw_defaults.append(ast.Constant(0) if edit == "optional" else None)
    new.body, new.decorator_list = [ast.Pass()], []
    first = node.body[0]
    lines, end = text.split("\n"), min(n.lineno for n in (first, *getattr(first, "decorator_list", ()))) - 1
    head = " " * node.col_offset + ast.unparse(new).split("\n")[0]
    return "\n".join([*lines[: node.lineno - 1], head, *[""] * (end - node.lineno), *lines[end:]])


def measure(package: Package, count: int) -> dict[str, Counter[str]]:
    tallies: dict[str, Counter[str]] = defaultdict(Counter)
    functions, known = package.functions(count), package.mypy_errors() if count else set()
    for path, node in functions:
        for edit in ("required", "optional") if node.name.startswith("__") else ("required", "rename", "optional"):
            label = f"{path}:{node.lineno} {node.name} {edit}"
            with package.edited(path, with_head(package.texts[path], node, edit)) as findings:
                truth = {place for place, _ in package.mypy_errors() - known}
            listed = {package.statement(f.path, f.line): f for f in sorted(findings, key=lambda f: f.confirmed)}
            sure = {place for place, finding in listed.items() if finding.confirmed}
            tallies[edit].update(
                edits=1,
                mypy=len(truth),
                confirmed=len(truth & sure),
                unconfirmed=len(truth & listed.keys() - sure),
                only_ours_confirmed=len(sure - truth),
                only_ours_unconfirmed=len(listed.keys() - sure - truth),
            )
            for place in sorted(truth ^ listed.keys()):
                print(f"  {label}: {place}: {_described(listed[place]) if place in listed else 'missed'}")
    for path, text in package.texts.items():
        with package.edited(path, text, is_new=True) as findings:
            tallies["as if new"].update(edits=1, lines=text.count("\n"))
            for finding in findings:
                tallies["as if new"]["confirmed" if finding.confirmed else "unconfirmed"] += 1
                print(f"  as if new: {finding.place}: {_described(finding)}")
    return tallies


def _described(finding: Finding) -> str:
    return ("confirmed: " if finding.confirmed else "unconfirmed: ") + finding.text.replace("\n", "  ")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("packages", nargs="*", default=["click", "jinja2"])
    parser.add_argument("--functions", type=int, default=20)
    options = parser.parse_args()
    for name in options.packages:
        with tempfile.TemporaryDirectory() as scratch:
            package = Package(name, Path(scratch).resolve())
            for edit, tally in measure(package, options.functions).items():
                print(f"{name} {version(name)}, {edit}: {dict(tally)}")
            package.daemon("stop")
        if seconds := package.seconds:
            print(f"{name}: CPU seconds a check: median {statistics.median(seconds):.2f}, most {max(seconds):.2f}")


if __name__ == "__main__":
    main()
