"""How much of a real commit is in the slice for one of its functions, beside baselines of the same size.

Usage: slice_recall.py GIT_DIR SOURCE_FOLDER [--commits 80] [--budget 4000]
"""

import argparse
import os
import tempfile
import warnings
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from statistics import mean

from commit_cases import Case, Span, baselines, cases, git

from jupyter_wes import Assistant, WesError
from jupyter_wes.context.items import Item

CHARACTERS_PER_TOKEN = 4


def recall(case: Case, spans: list[Span]) -> float:
    return mean(_is_covered(spans, path, lines) for (path, _), lines in case.wanted.items())


def _is_covered(spans: list[Span], path: str, lines: set[int]) -> bool:
    return all(any(p == path and first <= line <= last for p, first, last in spans) for line in lines)


def _spans(items: Sequence[Item]) -> list[Span]:
    return [(item.path, item.start_line, item.end_line) for item in items]


def _first_characters(items: Sequence[Item], characters: int) -> list[Item]:
    kept = []
    for item in items:
        if len(item.text) <= characters:
            characters -= len(item.text)
            kept.append(item)
    return kept


def _overlaps(case: Case, item: Item, key: tuple[str, str]) -> bool:
    return item.path == key[0] and item.start_line <= case.code[key].last and case.code[key].first <= item.end_line


def _touched_tokens(case: Case, items: Sequence[Item]) -> int:
    return sum(item.tokens for item in items if any(_overlaps(case, item, key) for key in (case.seed, *case.wanted)))


def _count_dependants(case: Case, wes: Assistant, items: Sequence[Item], counts: Counter[str]) -> None:
    """The changed functions that the graph knows to call or override the seed, and how many the slice shows."""
    try:
        found = wes.impact("::".join(case.seed), depth=1)
    except WesError:
        return
    dependants = {(r.path, r.name) for r in found if "as a value" not in r.reason}
    for key in dependants & case.wanted.keys():
        counts["changed callers and overrides"] += 1
        counts["in the slice"] += any(_overlaps(case, item, key) for item in items)
        counts["with every changed line"] += _is_covered(_spans(items), key[0], case.wanted[key])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repo")
    parser.add_argument("folder")
    parser.add_argument("--commits", type=int, default=80)
    parser.add_argument("--budget", type=int, default=4000)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    characters = args.budget * CHARACTERS_PER_TOKEN
    recalls: dict[str, list[float]] = defaultdict(list)
    tokens: Counter[str] = Counter()
    touched: Counter[str] = Counter()
    dependants: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as scratch:
        checkout = str(Path(scratch, "project"))
        os.environ["WES_HOME"] = str(Path(scratch, "home"))
        git(scratch, "clone", "-q", "--no-checkout", "--no-tags", str(Path(args.repo).resolve()), checkout)
        git(checkout, "sparse-checkout", "set", args.folder)
        # No ref leads to a later commit, and cases run oldest first, so no cache can know the answer.
        git(checkout, "remote", "remove", "origin")
        git(checkout, "update-ref", "-d", "HEAD")
        for case in reversed(list(islice(cases(args.repo, args.folder), args.commits))):
            for name, spans in baselines(case, characters).items():
                recalls[name].append(recall(case, spans))
            git(checkout, "checkout", "-q", "-f", case.parent)
            wes = Assistant(checkout)
            # Labels and tokenizers differ, so this asks for more than fits and keeps the baselines' characters.
            generous = wes.context(case.request, budget=2 * args.budget).items
            slices = {
                "wes, same characters": _first_characters(generous, characters),
                "wes": wes.context(case.request, budget=args.budget).items,
                "wes, graph only": wes.context(case.request, budget=args.budget, graph_only=True).items,
            }
            for name, items in slices.items():
                recalls[name].append(recall(case, _spans(items)))
                tokens[name] += sum(item.tokens for item in items)
                touched[name] += _touched_tokens(case, items)
            _count_dependants(case, wes, slices["wes"], dependants)
    for name, values in recalls.items():
        used = (
            f"  {tokens[name] / len(values):6,.0f} tokens, {touched[name] / tokens[name]:.0%} touched"
            if tokens[name]
            else ""
        )
        print(f"{name:<22}{mean(values):.3f}{used}")
    print(", ".join(f"{count} {what}" for what, count in dependants.items()))


if __name__ == "__main__":
    main()
