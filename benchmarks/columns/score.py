"""Score what Wes says of each column, and a search for its quoted name, against what running the notebooks showed.

The unit is a column's name and a statement. Only statements that ran are scored. make_truth.py describes the files.
"""

import argparse
import gzip
import json
import os
import re
import tempfile
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from jupyter_wes import Assistant, WesError

from .repositories import add_arguments, chosen

WES, WITH_GUESSES, QUOTED, WORD = "Wes", "Wes, with guesses", "quoted name", "whole word"


class Use(NamedTuple):
    name: str
    path: str
    cell: int | None
    line: int


@dataclass(frozen=True)
class Score:
    found: set[Use]
    missed: set[Use]
    wrong: set[Use]


class Truth:
    def __init__(self, recorded: dict[str, Any], root: Path) -> None:
        self.root = root
        self.actions = {Use(*row[:4]): row[4] for row in recorded["uses"]}
        self.names = sorted({use.name for use in self.actions})
        self._undecided = {Use(*row[:4]) for row in recorded["undecided"]}
        self._firsts = {
            (path, cell, line): first for path, cell, first, last in recorded["ran"] for line in range(first, last + 1)
        }
        parts = {path: _parts(root / path) for path in {path for path, _, _ in self._firsts}}
        self.texts = {
            (path, cell, first): "\n".join(parts[path][cell][first - 1 : last])
            for path, cell, first, last in recorded["ran"]
        }

    def score(self, answers: Iterable[Use]) -> Score:
        """An answer may give any line of a statement."""
        reported = {each._replace(line=self._firsts[each[1:]]) for each in answers if each[1:] in self._firsts}
        true = set(self.actions)
        return Score(true & reported, true - reported, reported - true - self._undecided)

    def search(self, template: str) -> list[Use]:
        patterns = {name: re.compile(template.format(re.escape(name))) for name in self.names}
        return [Use(name, *at) for name in self.names for at, text in self.texts.items() if patterns[name].search(text)]


def _parts(file: Path) -> dict[int | None, list[str]]:
    text = file.read_text(encoding="utf-8")
    if file.suffix != ".ipynb":
        return {None: text.split("\n")}
    return {number: "".join(cell["source"]).split("\n") for number, cell in enumerate(json.loads(text)["cells"], 1)}


def ask_wes(root: Path, names: list[str]) -> tuple[list[Use], list[Use]]:
    """Its answers that are no guesses, and its guesses."""
    assistant = Assistant(root)
    sure: list[Use] = []
    guesses: list[Use] = []
    for name in names:
        with suppress(WesError):  # It knows no such column.
            for row in assistant.impact(f"column:{name}"):
                (guesses if row.confidence == "guess" else sure).append(Use(name, row.path, row.cell, row.line))
    return sure, guesses


def score_all(truth: Truth) -> dict[str, Score]:
    sure, guesses = ask_wes(truth.root, truth.names)
    return {
        WES: truth.score(sure),
        WITH_GUESSES: truth.score(sure + guesses),
        QUOTED: truth.score(truth.search(r"""(["']){}\1""")),
        WORD: truth.score(truth.search(r"(?<!\w){}(?!\w)")),
    }


def summary(title: str, scores: dict[str, list[Score]]) -> str:
    figures = []
    for way, each in scores.items():
        found, missed = sum(len(score.found) for score in each), sum(len(score.missed) for score in each)
        reported = found + sum(len(score.wrong) for score in each)
        figures.append(f"  {way:18} recall {found / (found + missed):.3f}, precision {found / max(reported, 1):.3f}")
    return "\n".join([f"{title}: {found + missed} uses", *figures])


def show(truth: Truth, scores: dict[str, Score], most: int) -> None:
    kinds = {
        "missed": scores[WITH_GUESSES].missed,
        "only guessed": scores[WES].missed - scores[WITH_GUESSES].missed,
        "wrong": scores[WES].wrong,
    }
    for kind, uses in kinds.items():
        names = defaultdict(list)
        for use in sorted(uses):
            names[use[1:]].append(use.name)
        for path, cell, line in sorted(names)[:most]:
            print(f"  {kind} {names[path, cell, line]} at {path}{f' cell {cell}' if cell else ''}:{line}")
            print(f"      {' '.join(truth.texts[path, cell, line].split())[:200]}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_arguments(parser)
    parser.add_argument("--show", type=int, default=0, help="print this many statements with each kind of error")
    args = parser.parse_args()
    repositories = chosen(args.names)
    if args.show and any(each.is_held_out for each in repositories):
        parser.error("The errors in the held-out set are not for reading.")
    totals = defaultdict(list)
    for repository in repositories:
        with tempfile.TemporaryDirectory() as scratch:
            root = Path(scratch, "project").resolve()
            repository.copy(args.clones, root)
            truth = Truth(json.loads(gzip.decompress(repository.truth_file.read_bytes())), root)
            # A script that never ran could pass other names to a function that did.
            ran = {root / path for path, _, _ in truth.texts}
            for script in set(root.rglob("*.py")) - ran - set(root.rglob("__init__.py")):
                script.unlink()
            os.environ["WES_HOME"] = str(Path(scratch, "home"))
            scores = score_all(truth)
        print(summary(repository.name, {way: [score] for way, score in scores.items()}), flush=True)
        show(truth, scores, args.show)
        for way, score in scores.items():
            totals[way].append(score)
    print(summary("all", totals))


if __name__ == "__main__":
    main()
