"""Score a call graph against the known calls of real packages.

Downloads the pinned package that each truth file names, runs the command in a copy of it, and reads
one JSON edge a line. Recall is the share of true caller-to-function pairs that the graph has, directly
or through a method that the target overrides. Precision is, among reported pairs whose call sites are
all known, the share that is true or in the same override family. make_truth.py describes the files.
"""

import argparse
import gzip
import json
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import Any

Json = dict[str, Any]
Span = tuple[str, int, int, str]  # Name, first line, last line, and the outermost function around it.
SUFFIX = ".json.gz"
CORPORA = Path(tempfile.gettempdir(), "wes-corpora")


def run(*command: str | Path, cwd: Path) -> str:
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{' '.join(map(str, command))} failed: {(done.stderr or done.stdout).strip()[-600:]}")
    return done.stdout


def download(label: str, origin: Json, site: Path) -> Path:
    """Return the folder under `site` that holds the package's folder."""
    if "npm" in origin:
        with tarfile.open(site / run("npm", "pack", "--silent", origin["npm"], cwd=site).strip()) as archive:
            archive.extractall(site, filter="data")
        return site / "package"
    if "git" in origin:
        run("git", "init", "--quiet", cwd=site)
        run("git", "fetch", "--quiet", "--depth=1", origin["git"], origin["commit"], cwd=site)
        run("git", "checkout", "--quiet", "FETCH_HEAD", cwd=site)
        return Path(site, origin["folder"])
    pin = "==".join(label.rsplit("-", 1))
    run(sys.executable, "-m", "pip", "install", "--no-deps", "--no-compile", "--target", ".", pin, cwd=site)
    return site


def corpus(label: str, origin: Json, package: str, given: Path | None = None) -> Path:
    """Return a folder that holds only the pinned package's source. `given` stands in for the download."""
    root = CORPORA / label
    if given and not (given / package).is_dir():
        sys.exit(f"{given} has no folder {package}, so it is not the source of {label}.")
    if given or not root.exists():
        CORPORA.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory() as site, tempfile.TemporaryDirectory(dir=CORPORA) as staging:
            # Renamed into place, so that an interrupted copy is never taken for the corpus.
            shutil.copytree((given or download(label, origin, Path(site))) / package, Path(staging, label, package))
            shutil.rmtree(root, ignore_errors=True)
            Path(staging, label).rename(root)
    return root


def add_corpus_option(parser: argparse.ArgumentParser) -> None:
    def pair(text: str) -> tuple[str, Path]:
        name, _, folder = text.partition("=")
        if not folder:
            raise argparse.ArgumentTypeError("expected NAME=DIR")
        return name, Path(folder)

    parser.add_argument(
        "--corpus",
        type=pair,
        action="append",
        default=[],
        metavar="NAME=DIR",
        help="take a package from DIR, which the truth's paths are relative to: gson-2.10.1=gson/src/main/java",
    )


def score(truth: Json, edges: list[Json]) -> tuple[int, list[str], int, list[str]]:
    """Return (observed edges, those missed, reported edges that can be judged, those wrong)."""
    spans: defaultdict[str, list[Span]] = defaultdict(list)
    for path, name, first, last, owner in truth["defs"]:
        spans[path].append((name, first, last, owner))

    def innermost(path: str, line: int) -> Span | None:
        around = [s for s in spans[path] if s[1] <= line <= s[2]]
        return max(around, key=lambda s: s[1], default=None)

    reported: defaultdict[tuple[str, str], set[str]] = defaultdict(set)
    for edge in edges:
        src = innermost(edge["src_path"], edge["src_line"] or 0)
        dst = innermost(edge["dst_path"], edge["dst_line"] or 0)
        if src and dst:
            reported[f"{edge['src_path']}::{src[3]}", dst[0].split(".")[-1]].add(f"{edge['dst_path']}::{dst[0]}")

    def lineage(function: str) -> set[str]:
        return {function, *truth["overrides"].get(function, ())}

    observed, judged = 0, 0
    missed: list[str] = []
    wrong: list[str] = []
    for call in truth["calls"]:
        found = reported[call["caller"], call["name"]]
        protocols = found & set(truth["protocol_methods"])
        observed += len(call["targets"])
        missed += [f"{call['caller']} -> {t}" for t in call["targets"] if not (lineage(t) & found or protocols)]
        if call["all_sites_ran"] and call["name"] not in ("__init__", "constructor"):
            related = set[str]().union(*map(lineage, call["targets"]))
            unrelated = [t for t in sorted(found - protocols) if not lineage(t) & related]
            # Listing every override earns no more credit than the targets that were seen.
            judged += len(unrelated) + min(len(found - protocols) - len(unrelated), len(call["targets"]))
            wrong += [f"{call['caller']} -> {t}" for t in unrelated]
    return observed, missed, judged, wrong


def call_edges(command: str, source: Path) -> list[Json]:
    with tempfile.TemporaryDirectory() as scratch:
        root = shutil.copytree(source, Path(scratch, "project"))
        env = {**os.environ, "WES_HOME": str(Path(scratch, "home"))}
        done = subprocess.run(command, shell=True, cwd=root, env=env, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{command!r} failed on {source.name}: {done.stderr.strip()[-300:]}")
    edges = (json.loads(line) for line in done.stdout.splitlines() if line)
    return [edge for edge in edges if edge.get("kind", "CALLS") == "CALLS"]


def summary(name: str, observed: int, missed: int, judged: int, wrong: int) -> str:
    precision = 1 - wrong / judged if judged else 0.0
    return f"{name}: recall {1 - missed / observed:.3f} of {observed}, precision {precision:.3f} of {judged}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("truth", type=Path, nargs="+")
    parser.add_argument("--command", default="wes index >&2 && wes graph export")
    parser.add_argument("--show", type=int, default=0, help="print this many missed and wrong edges")
    add_corpus_option(parser)
    args = parser.parse_args()
    files = {file.name.removesuffix(SUFFIX): file for file in args.truth}
    given = dict(args.corpus)
    if unknown := given.keys() - files.keys():
        parser.error(f"--corpus names none of the truth files: {', '.join(sorted(unknown))}")
    totals = [0, 0, 0, 0]
    for label, file in files.items():
        truth = json.loads(gzip.decompress(file.read_bytes()))
        package = truth["defs"][0][0].split("/")[0]
        edges = call_edges(args.command, corpus(label, truth, package, given.get(label)))
        observed, missed, judged, wrong = score(truth, edges)
        counts = [observed, len(missed), judged, len(wrong)]
        totals = [a + b for a, b in zip(totals, counts, strict=True)]
        print(summary(label, *counts), f"({len(edges)} call edges in all)")
        for kind, rows in (("missed", missed), ("wrong", wrong)):
            for row in rows[: args.show]:
                print(f"  {kind}: {row}")
    print(summary("all", *totals))


if __name__ == "__main__":
    main()
