"""Which file an absolute import means, in the order in which Python would look.

What the importer and its set-up modules put on `sys.path` is known, as are its own folder and the source roots.
The folders above it are taken on trust, and a file anywhere else is only assumed.
"""

from __future__ import annotations

import sys
from collections.abc import Iterator
from functools import cache
from posixpath import basename, dirname, join, normpath
from typing import TYPE_CHECKING, Any, NamedTuple

from jupyter_wes.graph.model import Confidence, is_test_path
from jupyter_wes.graph.resolve.changes import Mention
from jupyter_wes.graph.resolve.values import Value
from jupyter_wes.syntax.libraries import libraries

if TYPE_CHECKING:
    from jupyter_wes.graph.resolve.names import Names
    from jupyter_wes.graph.resolve.program import Program

_SETUP_DEPTH = 3


class Entry(NamedTuple):
    """A folder on the path. One that is only `inferred` ends like a path that could not be worked out."""

    folder: str
    confidence: Confidence = "exact"


class SearchPath(NamedTuple):
    """`own` is the script's folder, a kernel's working folder, or the folder that holds the importer's package."""

    own: str
    in_kernel: bool = False
    front: tuple[Entry, ...] = ()
    back: tuple[Entry, ...] = ()
    has_unknown_entry: bool = False


def imported_module(names: Names, file: int, specifier: str) -> Value | None:
    program = names.program
    first, *rest = specifier.split(".")
    if (stem := program.kernel_import(file, first)) is not None:
        return program.module_at(join(stem, *rest)) if stem else None
    folder = dirname(program.paths[file])
    module: Value | None = names.ask(find_absolute, None, program, folder, specifier, search_path(names, file, first))
    if module is None and not rest and not program.in_notebook(file) and _is_package(program, folder):
        return _beside_a_script(program, file, first)
    return module or _notebook(program, file, specifier)


def _notebook(program: Program, file: int, specifier: str) -> Value | None:
    """Some libraries let a notebook be imported."""
    prefix = next((one for one in _known("notebook_packages") if specifier.startswith(f"{one}.")), "")
    names = specifier.removeprefix(prefix).lstrip(".").split(".")
    folder = dirname(program.paths[file])
    if (notebook := program.file_at(join(folder, *names) + ".ipynb")) is None:
        return None
    has_loader = any(one.partition(".")[0] in _known("notebook_loaders") for one in program.imports(file))
    is_hidden = names[0] in sys.stdlib_module_names or _is_installed(program, folder, names[0])
    return ("module", notebook, None) if prefix or (has_loader and not is_hidden) else None


def script_run(names: Names, file: int, specifier: str) -> Value | None:
    """What `%run` finds. The specifier is a slash, and then the path."""
    folders = [search_path(names, file, specifier).own, dirname(names.program.paths[file])]
    return _script_at(names.program, folders if names.program.in_notebook(file) else folders[1:], specifier)


def _script_at(program: Program, folders: list[str], specifier: str) -> Value | None:
    path = specifier[1:]
    places: list[tuple[str, Confidence]] = [(normpath(join(folder, path)), "exact") for folder in folders]
    if path.startswith("/"):
        places = [(join(one.folder, basename(path)), one.confidence) for one in _ending_like(program, dirname(path))]
    for place, confidence in places:
        if (file := program.file_at(place)) is not None:
            program.assume(place.removesuffix(".py"), confidence)
            return ("module", file, None)
    return None


def search_path(names: Names, file: int, name: str) -> SearchPath:
    """As it is when the file first imports the top-level module `name`, or runs that script; or else at its end."""
    program = names.program
    path = program.paths[file]
    folder = dirname(path)
    in_kernel = program.in_notebook(file)
    is_test = is_test_path(path)
    top, *setups = names.ask(_surroundings, (folder,), program, folder, is_test)
    start = SearchPath(folder if in_kernel else top, in_kernel)
    # A package's modules count on whoever imports them, unless they change the path themselves.
    runs_itself = start.own == folder or is_test or "path_steps" in program.header(file).settings
    if not setups and not runs_itself:
        return start
    replay = _Replay(program, start, folder)
    for setup in setups:
        if setup != file:
            replay.run(setup, "", 1)
    if runs_itself:
        replay.run(file, name, 0)
    return replay.path


def find_absolute(program: Program, folder: str, specifier: str, path: SearchPath) -> Value | None:
    first, *rest = specifier.split(".")
    is_standard = first in sys.stdlib_module_names
    if is_standard and first in _known("preloaded_in_kernels" if path.in_kernel else "preloaded"):
        return None
    if not (program.places_named(first) or program.places_named(f"{first}.py") or first == program.root_name):
        return None
    is_installed = is_standard or _is_installed(program, folder, first)
    found = [(program.module_at(stem), stem, how) for stem, how in _stems(program, folder, first, path, is_installed)]
    # As in Python, a folder without __init__.py comes after every real module, an installed one too.
    real = [(stem, how) for top, stem, how in found if top and top[1] is not None]
    plain = [(stem, how) for top, stem, how in found if top and top[1] is None and not is_installed]
    for stem, how in (*real, *plain):
        if module := program.module_at(join(stem, *rest)):
            confidence = how
            # A folder that could not be worked out may hold a namesake.
            has_rival = path.has_unknown_entry and len(program.places_named(f"{first}.py")) > 1
            if has_rival:
                is_on_path = dirname(stem) in (path.own, *(entry.folder for entry in (*path.front, *path.back)))
                confidence = "inferred" if is_on_path or dirname(stem) in _declared_roots(program, folder) else "guess"
            program.assume(stem, confidence)
            return module
    return None if is_installed else _on_no_path(program, specifier, path)


def _stems(
    program: Program, folder: str, name: str, path: SearchPath, is_installed: bool
) -> Iterator[tuple[str, Confidence]]:
    """Where the top-level module could be, less the places that an installed one of its name comes before."""
    is_standard = name in sys.stdlib_module_names
    entries = list(path.front)
    # IPython puts the working folder after the standard library. A root that is a package is itself on no path.
    if not (is_standard and (path.in_kernel or _is_package(program, path.own))):
        entries.append(Entry(path.own))
    if not is_standard:
        entries += map(Entry, _declared_roots(program, folder))
    if not is_installed:
        is_put_on_path = folder != path.own and program.mentioning(Mention.ON_PATH + folder)
        entries[len(path.front) : len(path.front)] = [Entry(folder)] if is_put_on_path else []
        entries += path.back
    yield from ((join(root, name), confidence) for root, confidence in entries)
    if is_standard:
        return
    for above in _upwards(folder):
        for root in () if _is_package(program, above) and above else (above, join(above, "src")):
            # A project may be the very library that is well known.
            if not is_installed or _is_package(program, join(root, name)) or _project_name(program, above) == name:
                yield join(root, name), "exact"
    for package in program.places_named(name):
        if _is_package(program, package) and not _is_package(program, home := dirname(package)):
            if _is_project(program, home):
                yield package, "exact"
            elif not is_installed:
                yield package, "inferred"
    if name == program.root_name and _is_package(program, ""):
        yield "", "exact"


def _on_no_path(program: Program, specifier: str, path: SearchPath) -> Value | None:
    """PYTHONPATH, or a change that was not followed, may lead to the only file of that name."""
    first, *rest = specifier.split(".")
    stems = [place.removesuffix(".py") for place in program.places_named(f"{first}.py") + program.places_named(first)]
    stems = [stem for stem in stems if (module := program.module_at(join(stem, *rest))) and module[1] is not None]
    likely = [stem for stem in stems if program.mentioning(Mention.ON_PATH + dirname(stem))]
    stems = likely or [stem for stem in stems if path.has_unknown_entry or not _is_package(program, dirname(stem))]
    if len(stems) != 1:
        return None
    program.assume(stems[0], "inferred" if likely or path.has_unknown_entry else "guess")
    return program.module_at(join(stems[0], *rest))


def _beside_a_script(program: Program, file: int, name: str) -> Value | None:
    """A file in a package that imports nothing by the package's name is a script, with its folder on the path."""
    folder = dirname(program.paths[file])
    if name in sys.stdlib_module_names or not (module := program.module_at(join(folder, name))):
        return None
    own = ("", *folder.split("/"))
    if module[1] in (None, file) or any(one.partition(".")[0] in own for one in program.imports(file)):
        return None
    if _is_installed(program, folder, name):
        return None
    program.assume(join(folder, name), "inferred")
    return module


class _Replay:
    """Goes through the steps of `syntax/python/import_path.py`."""

    def __init__(self, program: Program, path: SearchPath, folder: str) -> None:
        self.path = path
        self._program = program
        self._folder = folder
        self._cwd = folder
        self._done: set[int] = set()

    def run(self, file: int, until: str, depth: int) -> None:
        program = self._program
        self._done.add(file)
        header = program.header(file)
        start = self._cwd
        scripts = [star[1] for star in header.stars if star and star[1].startswith("/")]
        steps = header.settings.get("path_steps") or [("import", "", one) for one in scripts + program.imports(file)]
        for action, anchor, text in steps:
            if action != "import":
                self._change(action, self._entries(anchor, text, start, file))
            elif until and (
                text == until if until[0] == "/" else text.partition(".")[0] == until and self._finds(until)
            ):
                return
            else:
                before = self._cwd
                self._import(file, text, depth)
                start = start if self._cwd == before else self._cwd

    def _finds(self, name: str) -> bool:
        """If not, the cell was run after a later one that mends the path."""
        folders = (self.path.own, *(entry.folder for entry in (*self.path.front, *self.path.back)))
        is_known = name in sys.stdlib_module_names or name in _known("installed")
        return is_known or any((self._program.module_at(join(one, name)) or (0, None))[1] for one in folders)

    def _import(self, file: int, specifier: str, depth: int) -> None:
        program = self._program
        if specifier.startswith("/"):
            self._enter(_script_at(program, [self._cwd, dirname(program.paths[file])], specifier), depth)
            return
        dots = len(specifier) - len(specifier.lstrip("."))
        names = specifier[dots:].split(".")
        for count, name in enumerate(names, 1):
            if not program.mentioning(Mention.CHANGES_PATH + name):
                continue
            if dots:
                stem = normpath(join(dirname(program.paths[file]), *[".."] * (dots - 1), *names[:count]))
                self._enter(program.module_at(stem), depth)
            else:
                self._enter(find_absolute(program, self._folder, ".".join(names[:count]), self.path), depth)

    def _enter(self, module: Value | None, depth: int) -> None:
        if module and module[1] is not None and module[1] not in self._done and depth < _SETUP_DEPTH:
            self.run(module[1], "", depth + 1)

    def _change(self, action: str, entries: tuple[Entry, ...]) -> None:
        path = self.path
        if not entries:
            self.path = path._replace(has_unknown_entry=True)
        elif action == "front":
            self.path = path._replace(front=(*entries, *path.front))
        elif action == "back":
            self.path = path._replace(back=(*path.back, *entries))
        elif action == "drop":
            front, back = (tuple(one for one in side if one not in entries) for side in (path.front, path.back))
            self.path = path._replace(front=front, back=back)
        else:
            self._cwd = entries[0].folder
            self.path = path._replace(own=self._cwd) if path.in_kernel else path

    def _entries(self, anchor: str, text: str, start: str, file: int) -> tuple[Entry, ...]:
        program = self._program
        if anchor == "elsewhere":
            return _ending_like(program, text)
        bases = [dirname(program.paths[file]) if anchor == "file" else start]
        if anchor.startswith("="):
            specifier, _, name = anchor[1:].rpartition(".")
            module = find_absolute(program, self._folder, specifier, self.path)
            named = program.header(module[1]).settings.get("folders", {}).get(name) if module and module[1] else None
            if module is None or named is None:
                return _ending_like(program, text)
            bases = [join(dirname(program.paths[module[1]]), named)]
        if anchor == "start" and not self.path.in_kernel and start == self._folder:
            bases.append("")  # A script is started from its own folder, or from the project's.
        root = f"/{program.root_name}/"
        places = (normpath(join(root, base, text)) + "/" for base in bases)
        return tuple(Entry(place.removeprefix(root).rstrip("/")) for place in places if place.startswith(root))


def _ending_like(program: Program, path: str) -> tuple[Entry, ...]:
    """An absolute path is one machine's, and the project may lie elsewhere on this one."""
    names = path.split("/")
    for start in range(len(names) + 1):
        folder = "/".join(names[start:])
        is_in_root = start > 0 and names[start - 1] == program.root_name
        if (folder or is_in_root) and program.module_at(folder) and "site-packages" not in names:
            return (Entry(folder, "exact" if is_in_root else "inferred"),)
    return ()


def _surroundings(program: Program, folder: str, is_test: bool) -> tuple[Any, ...]:
    """The folder that holds this one's package; then the files that run before its own, if they change the path."""
    top = next((above for above in _upwards(folder) if not _is_package(program, above)), "")
    before = [join(above, "__init__.py") for above in _upwards(folder) if len(above) > len(top)]
    before += [join(above, "conftest.py") for above in _upwards(folder) if is_test]
    files = filter(None, map(program.file_at, sorted(before, key=lambda path: path.count("/"))))
    return (top, *(file for file in files if "path_steps" in program.header(file).settings))


def _configs(program: Program, folder: str) -> list[dict[str, Any]]:
    return [program.header(file).settings for file in program.configs_in(folder)]


def _declared_roots(program: Program, folder: str) -> Iterator[str]:
    for above in _upwards(folder):
        for config in _configs(program, above):
            yield from (normpath(join("/", above, root))[1:] for root in config.get("roots", ()))


def _project_name(program: Program, folder: str) -> str:
    return next((config["name"] for config in _configs(program, folder) if config.get("name")), "")


def _is_project(program: Program, folder: str) -> bool:
    """Whether the packages in a folder are meant to be installed."""
    is_source_root = basename(folder) == "src" or folder in _declared_roots(program, folder)
    return is_source_root or bool(_configs(program, folder))


def _is_installed(program: Program, folder: str, name: str) -> bool:
    configs = (config for above in _upwards(folder) for config in _configs(program, above))
    return name in _known("installed") or any(name.lower() in config.get("requires", ()) for config in configs)


def _is_package(program: Program, folder: str) -> bool:
    return program.file_at(join(folder, "__init__.py")) is not None


def _upwards(folder: str) -> Iterator[str]:
    while folder:
        yield folder
        folder = dirname(folder)
    yield ""


@cache
def _known(kind: str) -> frozenset[str]:
    return frozenset(libraries()["imports"][kind].split())
