"""Real commits as cases for context selection, and the baselines to compare with."""

import ast
import difflib
import functools
import math
import re
import subprocess
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import mean

Key = tuple[str, str]  # A path and a qualified name.
Span = tuple[str, int, int]  # A path, a first line and a last line.


@dataclass(frozen=True)
class Function:
    first: int
    last: int
    text: str
    logic: str
    parameters: str

    @functools.cached_property
    def words(self) -> Counter[str]:
        return Counter(re.findall(r"\w+", self.text.lower()))


@dataclass(frozen=True)
class Case:
    """A commit that changed 2 to 8 functions. The request names `seed`; `wanted` has the others' changed lines."""

    parent: str
    request: str
    code: dict[Key, Function]
    seed: Key
    wanted: dict[Key, set[int]]


def git(repo: str, *arguments: str) -> str:
    command = ["git", "-C", repo, *arguments]
    return subprocess.run(command, capture_output=True, text=True, errors="replace", check=True).stdout


def cases(repo: str, folder: str) -> Iterator[Case]:
    """Newest first."""
    for row in git(repo, "log", "--no-merges", "--min-parents=1", "--format=%H %s", "HEAD", "--", folder).splitlines():
        commit, _, subject = row.partition(" ")
        old, new = _snapshot(repo, f"{commit}^", folder), _snapshot(repo, commit, folder)
        kept = [key for key in old if key in new]
        changed = [k for k in kept if (old[k].logic, old[k].parameters) != (new[k].logic, new[k].parameters)]
        if 2 <= len(changed) <= 8:
            seeds = [key for key in changed if old[key].parameters != new[key].parameters] or changed
            seed = seeds[int(commit, 16) % len(seeds)]
            wanted = {key: _changed_lines(old[key], new[key]) for key in changed if key != seed}
            yield Case(f"{commit}^", f"Change {seed[1]} in {seed[0]}: {subject}", old, seed, wanted)


def baselines(case: Case, characters: int) -> dict[str, list[Span]]:
    code, seed = case.code, case.seed
    frequency = Counter(word for function in code.values() for word in function.words)
    average = mean(function.words.total() for function in code.values())

    def bm25(query: set[str]) -> list[Key]:
        def relevance(key: Key) -> float:
            words = code[key].words
            norm = 1.2 * (0.25 + 0.75 * words.total() / average)
            return sum(
                math.log(1 + (len(code) - frequency[w] + 0.5) / (frequency[w] + 0.5)) * words[w] / (words[w] + norm)
                for w in sorted(query & words.keys())
            )

        return sorted(code, key=relevance, reverse=True)

    asked = set(re.findall(r"\w+", case.request.lower()))
    nearby = sorted((k for k in code if k[0] == seed[0]), key=lambda k: abs(code[k].first - code[seed].first))
    fused: dict[Key, float] = {}
    for ranking in (bm25(asked | set(code[seed].words)), nearby):
        for rank, key in enumerate(ranking):
            fused[key] = fused.get(key, 0) + 1 / (5 + rank)
    rankings = {"bm25": bm25(asked), "nearby": nearby, "similar+nearby": sorted(fused, key=lambda k: -fused[k])}
    return {name: _pack(code, [seed, *ranking], characters) for name, ranking in rankings.items()}


def _pack(code: dict[Key, Function], ranking: list[Key], characters: int) -> list[Span]:
    spans = []
    for key in dict.fromkeys(ranking):
        if len(code[key].text) <= characters:
            characters -= len(code[key].text)
            spans.append((key[0], code[key].first, code[key].last))
    return spans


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
