"""Run the notebooks under the tracer, and write the truth files. They run on this machine, with no sandbox.

A file is gzipped JSON, with names and positions only. A statement is `path, cell, first line`.

    ran        [statement, last line] of each statement that ran whole
    uses       [column, statement, actions], for the names that the code spells somewhere
    undecided  [column, statement, why], which count neither for an answer nor against it
    failed     for each notebook, the cells that raised an error

The misses in truth/held_out are not for reading: their totals show whether tuning generalises.
"""

import argparse
import gzip
import json
import os
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import Any

from .repositories import FOLDER, Repository, add_arguments, chosen


def run_notebook(python: str, root: Path, notebook: str) -> Any:
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch, "findings.json")
        environment = {  # None of the user's variables.
            "PATH": os.defpath,
            "HOME": scratch,
            "JOBLIB_MULTIPROCESSING": "0",  # Another process would have no tracer.
            "LANG": "C.UTF-8",
            "MPLBACKEND": "agg",
            "OMP_NUM_THREADS": "1",
            "PLOTLY_RENDERER": "json",
            "PYTHONHASHSEED": "0",
            "PYTHONPATH": str(FOLDER.parents[1]),
        }
        command = [python, "-B", "-m", "benchmarks.columns.run_notebook", str(root), notebook, str(out)]
        done = subprocess.run(command, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True)
        if done.returncode:
            sys.exit(f"{notebook} could not be run: {done.stderr[-600:]}")
        return json.loads(out.read_text())


def merge(runs: dict[str, Any]) -> dict[str, Any]:
    """One truth from the findings of each notebook, since notebooks share modules."""
    spelled = {name for run in runs.values() for name in run["spelled"]}
    uses: defaultdict[tuple[Any, ...], set[str]] = defaultdict(set)
    undecided = {}
    for run in runs.values():
        for *use, actions in run["uses"]:
            uses[tuple(use)].update(actions)
        undecided.update({tuple(use): why for *use, why in run["undecided"]})
    return {
        "ran": sorted({tuple(statement) for run in runs.values() for statement in run["ran"]}),
        "uses": [[*use, sorted(uses[use])] for use in sorted(uses) if use[0] in spelled],
        "undecided": [[*use, undecided[use]] for use in sorted(undecided.keys() - uses) if use[0] in spelled],
        "failed": {notebook: [int(cell) for cell in run["failures"]] for notebook, run in runs.items()},
    }


def make(repository: Repository, clones: Path, python: str) -> None:
    runs = {}
    with tempfile.TemporaryDirectory() as scratch:
        repository.copy(clones, Path(scratch))
        for notebook in repository.notebooks:
            run = runs[notebook] = run_notebook(python, Path(scratch), notebook)
            print(f"{repository.name}/{notebook}: {len(run['uses'])} uses, {run['seconds']} s", flush=True)
            for cell, error in run["failures"].items():
                print(f"  cell {cell}: {error.splitlines()[0]}")
    credit = {"git": repository.url, "commit": repository.commit, "licence": repository.licence}
    repository.truth_file.parent.mkdir(parents=True, exist_ok=True)
    repository.truth_file.write_bytes(gzip.compress(json.dumps(credit | merge(runs)).encode(), mtime=0))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add_arguments(parser)
    parser.add_argument("--python", required=True, help="of an environment that has requirements.txt installed")
    args = parser.parse_args()
    for repository in chosen(args.names):
        make(repository, args.clones, args.python)


if __name__ == "__main__":
    main()
