"""Make the truth files that score_callgraph.py reads. Python runs each package's tests, in a scratch environment.

A file is gzipped JSON, with names and line numbers only. A function is written `path::Class.method`.

    defs              [path, name, first line, last line, outermost function around it]
    calls             for each caller and called word: the functions of that name that it reaches, and
                      `all_sites_ran`, whether every such call in the caller is known
    overrides         for each method, those that it overrides or implements
    protocol_methods  methods of Protocols, which any target of that name satisfies
    npm, or git, commit and folder: the origin, unless the file's name is a release on PyPI

A Java overload has its parameters before its name, as in `Gson.(String,Class).fromJson`.
The misses of the packages in truth/held_out are not for reading: their totals show whether tuning generalises.
"""

import argparse
import gzip
import json
import shutil
import sys
import tarfile
import tempfile
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from score_callgraph import SUFFIX, Json, add_corpus_option, corpus, run

HERE = Path(__file__).resolve().parent
TYPESCRIPT = "typescript@5.9.3"
BUILD_TOOLS = ("setuptools<80", "wheel")  # Old sdists import pkg_resources.


@dataclass(frozen=True)
class Python:
    package: str
    tests: tuple[str, ...]
    needs: tuple[str, ...] = ("pytest<9",)

    def origin(self) -> Json:
        return {}

    def facts(self, label: str, source: Path, scratch: Path) -> str:
        python = scratch / "venv/bin/python"
        run(sys.executable, "-m", "venv", "venv", cwd=scratch)
        pip, pin = (python, "-m", "pip"), "==".join(label.rsplit("-", 1))
        # The release is installed for its dependencies and entry points; the traced copy comes first on the path.
        run(*pip, "install", pin, *BUILD_TOOLS, *self.needs, cwd=scratch)
        run(*pip, "download", "--no-deps", "--no-build-isolation", "--no-binary", ":all:", pin, cwd=scratch)
        with tarfile.open(next(scratch.glob("*.tar.gz"))) as archive:
            archive.extractall(scratch / "sdist", filter="data")
        (project,) = (scratch / "sdist").iterdir()
        # Line numbers must be those of the files that are scored.
        shutil.copytree(source, project, dirs_exist_ok=True)
        output = scratch / "facts.json"
        report = run(python, HERE / "trace_calls.py", self.package, output, "-q", "--tb=no", *self.tests, cwd=project)
        print(f"{label}: {report.splitlines()[-1]}")
        return output.read_text()


@dataclass(frozen=True)
class TypeScript:
    package: str
    npm: str

    def origin(self) -> Json:
        return {"npm": self.npm}

    def facts(self, label: str, source: Path, scratch: Path) -> str:
        shutil.copytree(source, scratch, dirs_exist_ok=True)
        run("npm", "install", "--silent", "--ignore-scripts", "--prefix", ".", TYPESCRIPT, self.npm, cwd=scratch)
        return run("node", HERE / "resolve_calls.cjs", self.package, cwd=scratch)


@dataclass(frozen=True)
class Java:
    package: str
    git: str
    commit: str
    folder: str

    def origin(self) -> Json:
        return {"git": self.git, "commit": self.commit, "folder": self.folder}

    def facts(self, label: str, source: Path, scratch: Path) -> str:
        return run("java", HERE / "ResolveCalls.java", cwd=source)


# By each file's place under truth/.
RECIPES: dict[str, Python | TypeScript | Java] = {
    # Its tests are unittest cases, and pytest would stumble over an imported TestSuite.
    "markdown-3.3.7": Python("markdown", ("tests", "-o", "python_classes=None"), ("pytest<9", "pyyaml")),
    "parso-0.8.4": Python("parso", ("test",)),
    "mako-1.3.10": Python("mako", ("test",), ("pytest<9", "babel", "pygments")),
    # Its collectors need an old pytest, which cannot rewrite the assertions of a new Python.
    "html5lib-1.1": Python(
        "html5lib", ("html5lib/tests", "--assert=plain", "-m", "not namespaced"), ("pytest<6", "pytest-expect", "mock")
    ),
    "held_out/mistune-2.0.5": Python("mistune", ("tests",)),
    "held_out/pycparser-2.22": Python("pycparser", ("tests",)),
    "held_out/marshmallow-2.21.0": Python("marshmallow", ("tests",), ("pytest<9", "pytz", "simplejson")),
    "held_out/pyflakes-3.2.0": Python("pyflakes", ("pyflakes/test",)),
    "mobx-7.1.8": TypeScript("src", "mobx@7.1.8"),
    "ajv-8.20.0": TypeScript("lib", "ajv@8.20.0"),
    "held_out/lumino-datagrid-2.6.0": TypeScript("src", "@lumino/datagrid@2.6.0"),
    "held_out/tanstack-query-core-5.108.9": TypeScript("src", "@tanstack/query-core@5.108.9"),
    "gson-2.10.1": Java(
        "com", "https://github.com/google/gson", "2ce6a6106c22bf0cce2e39f68b0da2f117d6e66b", "gson/src/main/java"
    ),
    "held_out/jsoup-1.18.1": Java(
        "org", "https://github.com/jhy/jsoup", "19e8539fbfae80432fc4d8e9b562a39f786f547e", "src/main/java"
    ),
}


def group_sites(sites: list[tuple[str, str, list[str], bool]]) -> list[Json]:
    """One row for each caller and called word, from rows of (caller, word, targets, whether they are known)."""
    targets: defaultdict[tuple[str, str], set[str]] = defaultdict(set)
    unknown = set()
    for caller, name, reached, known in sites:
        if known:
            targets[caller, name].update(reached)
        else:
            unknown.add((caller, name))
    return [
        {"caller": caller, "name": name, "targets": sorted(reached), "all_sites_ran": (caller, name) not in unknown}
        for (caller, name), reached in sorted(targets.items())
    ]


def make(place: str, given: Path | None) -> None:
    label, recipe = Path(place).name, RECIPES[place]
    source = corpus(label, recipe.origin(), recipe.package, given)
    with tempfile.TemporaryDirectory() as scratch:
        facts = json.loads(recipe.facts(label, source, Path(scratch).resolve()))
    calls = group_sites(facts.pop("sites"))
    text = json.dumps({**recipe.origin(), **facts, "calls": calls}, sort_keys=True)
    (HERE / "truth" / f"{place}{SUFFIX}").write_bytes(gzip.compress(text.encode(), mtime=0))
    print(f"{label}: {len(facts['defs'])} functions, {sum(len(call['targets']) for call in calls)} pairs")


def main() -> None:
    places = {Path(place).name: place for place in RECIPES}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="+", choices=places, metavar="NAME", help=", ".join(places))
    add_corpus_option(parser)
    args = parser.parse_args()
    for name in args.names:
        make(places[name], dict(args.corpus).get(name))


if __name__ == "__main__":
    main()
