"""Which file a Python import means."""

import sys
from collections import defaultdict
from collections.abc import Iterable
from posixpath import dirname, join


class Modules:
    """A module is named by its *stem*: its path without `.py` or `/__init__.py`."""

    def __init__(self, paths: Iterable[str], root_name: str) -> None:
        self._files: dict[str, str] = {}
        self._packages: set[str] = set()
        self._folders: set[str] = {""}
        for path in sorted(p for p in paths if p.endswith(".py")):
            folder = dirname(path)
            if path == join(folder, "__init__.py"):
                self._packages.add(folder)
                self._files[folder] = path
            else:
                self._files.setdefault(path.removesuffix(".py"), path)
            while folder not in self._folders:
                self._folders.add(folder)
                folder = dirname(folder)
        self._top_packages: defaultdict[str, list[str]] = defaultdict(list)
        for package in sorted(self._packages):
            if not package or dirname(package) not in self._packages:
                self._top_packages[package.rpartition("/")[2] or root_name].append(package)

    def file(self, stem: str) -> str | None:
        return self._files.get(stem)

    def child(self, stem: str, dotted: str) -> str | None:
        child = join(stem, *dotted.split(".")) if dotted else stem
        return child if child in self._files or child in self._folders else None

    def find(self, importer: str, level: int, dotted: str) -> str | None:
        folder = dirname(importer)
        if level:
            for _ in range(level - 1):
                folder = dirname(folder)
            return self.child(folder, dotted)
        first, _, rest = dotted.partition(".")
        stems = [join(root, first) for root in self._roots(folder)]
        if first not in sys.stdlib_module_names:
            stems += self._top_packages.get(first, ())
        # As in Python, a folder without __init__.py comes after every real module.
        loose = [] if first in sys.stdlib_module_names else [s for s in stems if s in self._folders]
        candidates = (self.child(stem, rest) for stem in [s for s in stems if s in self._files] + loose)
        return next((stem for stem in candidates if stem is not None), None)

    def _roots(self, folder: str) -> list[str]:
        """What is likely on `sys.path` for code in `folder`: each folder above it that is no package."""
        roots = []
        while True:
            if folder not in self._packages:
                roots += [folder, join(folder, "src")]
            if not folder:
                return roots if "" in roots else [*roots, ""]
            folder = dirname(folder)
