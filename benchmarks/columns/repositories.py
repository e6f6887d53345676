"""The repositories whose notebooks are run, and where the truth of each is kept."""

import argparse
import os
import subprocess
import tempfile
import tomllib
from dataclasses import dataclass
from pathlib import Path

FOLDER = Path(__file__).resolve().parent
_LARGE = 4 * 2**20  # Bytes. Larger files are left out.


@dataclass(frozen=True)
class Repository:
    name: str
    url: str
    commit: str
    licence: str
    folders: list[str]
    notebooks: list[str]
    is_held_out: bool = False

    @property
    def truth_file(self) -> Path:
        return FOLDER / "truth" / ("held_out" if self.is_held_out else "") / f"{self.name}.json.gz"

    def copy(self, clones: Path, to: Path) -> None:
        """Its notebooks and folders. A clone that is in `clones` already is used as it is."""
        clone = clones / self.name
        if not clone.exists():
            subprocess.run(["git", "clone", "--quiet", "--bare", self.url, str(clone)], check=True)
        git = ["git", "--literal-pathspecs", "-C", str(clone)]
        listing = [*git, "ls-tree", "-r", "-l", "-z", self.commit, "--", *self.folders, *self.notebooks]
        paths = []
        for row in subprocess.run(listing, check=True, capture_output=True, text=True).stdout.split("\0")[:-1]:
            about, path = row.split("\t", 1)
            size = about.split()[-1]
            if size.isdigit() and int(size) < _LARGE and (path in self.notebooks or not path.endswith(".ipynb")):
                paths.append(path)
        to.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory() as scratch:  # The clone's own index stays as it is.
            environment = {**os.environ, "GIT_INDEX_FILE": f"{scratch}/index"}
            export = [*git, "--work-tree", str(to), "checkout", self.commit, "--", *paths]
            subprocess.run(export, env=environment, check=True, capture_output=True)


def load_repositories() -> list[Repository]:
    tables = tomllib.loads((FOLDER / "repositories.toml").read_text(encoding="utf-8"))
    return [Repository(name, **table) for name, table in tables.items()]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    choices = ["development", "held-out", *(each.name for each in load_repositories())]
    parser.add_argument("names", nargs="+", choices=choices, metavar="NAME", help=", ".join(choices))
    parser.add_argument("--clones", type=Path, default=Path(tempfile.gettempdir(), "wes-clones"))


def chosen(names: list[str]) -> list[Repository]:
    return [
        each
        for each in load_repositories()
        if each.name in names or ("held-out" if each.is_held_out else "development") in names
    ]
