"""Scores the slice on real changes, asked for in the words of their changelog entries.

Usage: slice_described.py GIT_DIR SOURCE_FOLDER CHANGELOG [--commits 30]

A case is a commit that changed 1 to 3 existing functions and added an entry. The whole repository is checked out at its
parent. A function is *found* if all of its changed lines, docstrings aside, are sent; a pointer does not count.
"""

import argparse
import ast
import difflib
import functools
import json
import os
import re
import subprocess
import tempfile
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from statistics import mean

from jupyter_wes import Assistant, Slice

Key = tuple[str, str]  # A path and a qualified name.


@dataclass(frozen=True)
class Function:
    first: int
    last: int
    text: str
    logic: str
    parameters: str


@dataclass(frozen=True)
class Case:
    parent: str
    entry: str
    changed: dict[Key, set[int]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("repo", "folder", "changelog"):
        parser.add_argument(name)
    parser.add_argument("--commits", type=int, default=30)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")  # Old code has invalid escapes.
    found_cases = list(islice(cases(arguments.repo, arguments.folder, arguments.changelog), arguments.commits))
    scores = []
    with tempfile.TemporaryDirectory() as scratch:
        checkout = str(Path(scratch, "project"))
        os.environ["WES_HOME"] = str(Path(scratch, "home"))
        git(scratch, "clone", "-q", "--no-checkout", str(Path(arguments.repo).resolve()), checkout)
        for case in reversed(found_cases):
            git(checkout, "checkout", "-q", "-f", case.parent)
            scores.append(score(case, Assistant(checkout).context(f"Make this change: {case.entry}")))
    print(json.dumps({"cases": len(scores), **{name: round(mean(s[name] for s in scores), 3) for name in scores[0]}}))


def cases(repo: str, folder: str, changelog: str) -> Iterator[Case]:
    """Newest first."""
    for commit in git(repo, "log", "--no-merges", "--min-parents=1", "--format=%H", "HEAD", "--", changelog).split():
        diff = git(repo, "show", "--format=", commit, "--", changelog).splitlines()
        entry = " ".join(line[1:].strip() for line in diff if re.match(r"\+([-*] | )", line))
        entry = re.sub(r":(issue|pr|ghsa):`.*?`|\[?https?://\S+|:\w+:|^[-*] +", "", entry).strip()
        if 30 < len(entry) < 400:
            old, new = _snapshot(repo, f"{commit}^", folder), _snapshot(repo, commit, folder)
            kept = [key for key in old if key in new]
            keys = [k for k in kept if (old[k].logic, old[k].parameters) != (new[k].logic, new[k].parameters)]
            if 1 <= len(keys) <= 3:
                lines = {key: _changed_lines(old[key], new[key]) - _docstring_lines(old[key]) for key in keys}
                yield Case(f"{commit}^", entry, {key: lines[key] or {old[key].last} for key in keys})


def score(case: Case, chosen: Slice) -> dict[str, float]:
    sent = {(item.path, line) for item in chosen.items for line in range(item.start_line, item.end_line + 1)}
    found = {key for key, lines in case.changed.items() if all((key[0], line) in sent for line in lines)}
    pointed = {(omitted.path, omitted.name) for omitted in chosen.omitted if omitted.reason.startswith("only pointed")}
    return {
        "found": len(found) / len(case.changed),
        "found_or_pointed_at": len(found | (pointed & case.changed.keys())) / len(case.changed),
        "tokens": chosen.tokens,
    }


def git(repo: str, *arguments: str) -> str:
    command = ["git", "-C", repo, *arguments]
    return subprocess.run(command, capture_output=True, text=True, errors="replace", check=True).stdout


@functools.cache
def _functions(repo: str, blob: str) -> dict[str, Function]:
    source = git(repo, "cat-file", "-p", blob)
    lines, found = source.split("\n"), {}

    def visit(node: ast.AST, prefix: str) -> None:
        for child in ast.iter_child_nodes(node):
            if isinstance(child, ast.FunctionDef | ast.AsyncFunctionDef):
                logic = "".join(map(ast.dump, child.body[1:] if ast.get_docstring(child) else child.body))
                names = ",".join(argument.arg for argument in (*child.args.args, *child.args.kwonlyargs))
                first, last = child.lineno, child.end_lineno or child.lineno
                found[prefix + child.name] = Function(first, last, "\n".join(lines[first - 1 : last]), logic, names)
            else:
                visit(child, f"{prefix}{child.name}." if isinstance(child, ast.ClassDef) else prefix)

    try:
        visit(ast.parse(source), "")
    except SyntaxError:
        return {}
    return found


def _snapshot(repo: str, commit: str, folder: str) -> dict[Key, Function]:
    rows = [row.split("\t") for row in git(repo, "ls-tree", "-r", commit, folder).splitlines()]
    return {
        (path, name): function
        for meta, path in rows
        if path.endswith(".py")
        for name, function in _functions(repo, meta.split()[2]).items()
    }


def _changed_lines(old: Function, new: Function) -> set[int]:
    """Lines of the old function that were replaced or removed, or that new lines were put before."""
    matcher = difflib.SequenceMatcher(None, old.text.split("\n"), new.text.split("\n"), autojunk=False)
    edits = [(start, end) for tag, start, end, *_ in matcher.get_opcodes() if tag != "equal"]
    return {min(old.first + i, old.last) for start, end in edits for i in range(start, max(end, start + 1))}


def _docstring_lines(function: Function) -> set[int]:
    found = re.search(r'(?s):\n\s*r?(""".*?""")', function.text)
    if not found:
        return set()
    first, last = (function.first + function.text.count("\n", 0, offset) for offset in found.span(1))
    return set(range(first, last + 1))


if __name__ == "__main__":
    main()
