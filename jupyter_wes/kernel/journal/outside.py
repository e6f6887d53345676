"""What a run does outside the kernel: the files that it reads and writes, its connections and its programs.

Python's own calls are heard by an audit hook. Native code makes none, so the paths that a cell names are watched too.
"""

# ruff: noqa: PTH100, PTH111, PTH116, PTH117, PTH120, PTH207, PTH208
# Paths are strings here, since `Path` would cost each call that is heard several times as much.

import glob
import os
import re
import site
import stat
import sys
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from functools import cache
from importlib.machinery import SourceFileLoader
from itertools import islice
from pathlib import Path
from threading import get_ident
from types import FrameType
from typing import Any, NamedTuple

from xxhash import xxh3_128, xxh3_128_hexdigest

from jupyter_wes.notebook.journal import ABSENT, Act, Value

MAX_FILES = 500  # Of one run.
MAX_HASHED_BYTES = 32 * 2**20  # A larger file is known by its size and date.
_MAX_HASHED_IN_A_RUN = 8 * MAX_HASHED_BYTES
_MAX_NAMED = 200
_MAX_KNOWN = 20_000
_TICK_NANOSECONDS = 20_000_000  # A second write this soon after the first may get the same date.
_CACHE_FOLDERS = ("__pycache__", ".ipynb_checkpoints", ".cache", "site-packages", "dist-packages", ".git")
_HOME_FOLDERS = (".config", ".ipython", ".jupyter", ".local", ".matplotlib", "Library/Caches", "AppData/Local")
_SYSTEM_FOLDERS = ("/dev", "/etc", "/proc", "/sys", "/usr/lib", "/usr/share", "/System")
# What these do on a cell's behalf is none of its business.
_HOUSEKEEPING = re.compile(
    r"""(importlib|zipimport|linecache|inspect|platform|ctypes.util|uuid|tempfile|multiprocessing|threadpoolctl
    |joblib.(externals|_memmapping_reducer|disk)|numba.core|matplotlib.(font_manager|texmanager|dviread)|graphviz.backend
    |IPython.(core.history|core.ultratb|extensions)|debugpy|_pydev\w+|jupyter_wes)\b""",
    re.VERBOSE,
)
_PATH = type(Path())
_IMPORTER = SourceFileLoader.get_data.__globals__
_PATTERN = re.compile(r"[*?[]")
_DATA_ENDINGS = (".parquet", ".pq", ".csv", ".tsv", ".gz", ".feather", ".arrow", ".ipc", ".orc", ".ndjson", ".jsonl")
_KERNELS_OWN = ("IPython", "ipykernel", "tornado")


class _Stamp(NamedTuple):
    size: int
    modified: int
    changed: int
    inode: int
    is_folder: bool


def _stamp(path: str) -> _Stamp | None:
    """None also for a pipe or a device, which must not be read."""
    try:
        found = os.stat(path)
    except (OSError, ValueError):
        return None
    is_folder = stat.S_ISDIR(found.st_mode)
    is_usual = is_folder or stat.S_ISREG(found.st_mode)
    return _Stamp(found.st_size, found.st_mtime_ns, found.st_ctime_ns, found.st_ino, is_folder) if is_usual else None


class Files:
    """The versions of files, for any thread. A folder's is the names in it, and a pattern's those that match."""

    def __init__(self) -> None:
        self._known: dict[str, tuple[_Stamp, Value]] = {}
        self.temporary: set[str] = set()
        self.databases: set[str] = set()

        self.patterns: dict[str, str] = {}  # By how each is shown. The folder in it is escaped.

    def stamp(self, path: str) -> _Stamp | None:
        """A commit may be only in the database's write-ahead log."""
        stamp = _stamp(path)
        if stamp and (log := self._log_of(path)):
            return stamp._replace(size=stamp.size + log.size, changed=max(stamp.changed, log.changed))
        return stamp

    def signs_of(self, path: str) -> list[str]:
        """The paths whose dates change when its version does."""
        if pattern := self.patterns.get(path):
            return glob.glob(os.path.split(pattern)[0])
        return [path, f"{path}-wal"] if path in self.databases else [path]

    def _log_of(self, path: str) -> _Stamp | None:
        log = _stamp(f"{path}-wal") if path in self.databases else None
        return log if log and log.size else None

    def version(self, path: str, may_hash: bool = True) -> Value:
        if pattern := self.patterns.get(path):
            names = sorted(name for name in glob.iglob(pattern) if not name.endswith((".ipynb", "__pycache__")))
            return Value(xxh3_128_hexdigest(ascii(names).encode()), type="folder")
        if (stamp := self.stamp(path)) is None:
            return ABSENT
        if (known := self._known.get(path)) and known[0] == stamp:
            return known[1]
        is_settled = time.time_ns() - stamp.changed > _TICK_NANOSECONDS
        value = Value(f"{stamp.size} {stamp.modified}", is_exact=False, type="file")
        with suppress(OSError):
            if stamp.is_folder:
                names = sorted(name for name in os.listdir(path) if name[0] != "." and name != "__pycache__")
                value = Value(xxh3_128_hexdigest(ascii(names).encode()), type="folder")
            elif log := self._log_of(path):
                value = Value(f"{stamp.size} {log.modified}", is_exact=False, type="file")
            elif may_hash and stamp.size <= MAX_HASHED_BYTES:
                value = Value(_content(path), type="file")
        if len(self._known) > _MAX_KNOWN:
            self._known.clear()
        if is_settled or not may_hash:
            self._known[path] = stamp, value
        return value

    def keep_version(self, path: str, before: _Stamp | None) -> None:
        """What a notebook writes through an open connection is no reason to connect again."""
        if (known := self._known.get(path)) and known[0] == before and (stamp := self.stamp(path)):
            self._known[path] = stamp, known[1]

    def pin(self, path: str) -> Value:
        value = self.version(path)
        if stamp := self.stamp(path):
            self._known[path] = stamp, value
        return value


def _content(path: str) -> str:
    digest = xxh3_128()
    with Path(path).open("rb", buffering=0) as file:
        while piece := file.read(2**18):
            digest.update(piece)
    return digest.hexdigest()


# What the top levels of the user's modules have read, as it was then. It goes by each module's real path.
read_on_import: dict[str, dict[str, Value]] = {}


class Watch:
    """Of one run. Only the latest one that has not ended hears anything."""

    def __init__(self, files: Files, namespace: dict[str, Any], home: str) -> None:
        self.read: dict[str, Value] = {}
        self.written: dict[str, Value] = {}
        self.acts: set[Act] = set()
        self.uses_folder = False  # Whether it gave a relative path.
        self.seconds = 0.0  # Spent on what it heard.
        self._files = files
        self._namespace = namespace
        self._home = home
        self._existed: dict[str, bool] = {}  # The files that it wrote, and whether they were there before.
        self._named: dict[str, _Stamp | None] = {}
        self._strings: list[str] = []
        self._relative: set[str] = set()
        self._databases = {path: files.stamp(path) for path in files.databases}
        self._connected: list[str] = []
        self._bytes = 0
        self._busy: set[int] = set()

    def start(self, texts: Collection[str], values: Collection[str]) -> None:
        """`texts` are the strings in its code, and `values` those in its variables."""
        self._strings = [each for each in dict.fromkeys([*texts, *values]) if _may_be_a_path(each)][:_MAX_NAMED]
        for text in islice(_possible_paths(self._strings), _MAX_NAMED):
            if path := self._users_file(text):
                self._named[path] = _stamp(path)
                if not os.path.isabs(text):
                    self._relative.add(path)
        _hear_events()
        _watches.append(self)

    def stop(self) -> None:
        if self in _watches:
            _watches.remove(self)

    def settle(self, may_read: bool, may_write: bool) -> None:
        """The flags tell whether native code may have used the files that it names."""
        for path, before in self._named.items():
            after = _stamp(path)
            if path in self._existed or path in self._databases or (after and after.is_folder):
                continue
            if after != before and may_write:
                self._existed[path] = before is not None
            elif before and may_read and path not in self.read:
                self.read[path] = self._version(path) if after == before else Value(f"{before}", is_exact=False)
            else:
                continue
            self.uses_folder |= path in self._relative
        if may_read:
            self._settle_sets()
        for path, existed in self._existed.items():
            if (version := self._version(path)) != ABSENT or existed:
                self.written[path] = version
                self.acts.add(Act.WRITES)
        for path, before in self._databases.items():
            if self._files.stamp(path) != before and path not in self.written:
                self._files.keep_version(path, before)
        for path in self._connected:
            if self.read.get(path) == ABSENT:  # It has made the database.
                self.read[path] = self._files.pin(path)

    def settle_tests(self) -> None:
        """For a run that asks whether a path exists, which makes no event."""
        for path, before in self._named.items():
            if path not in self.read and path not in self.written and _stamp(path) == before:
                self.read[path] = self._version(path)
                self.uses_folder |= path in self._relative

    def _settle_sets(self) -> None:
        """Native code reads all that matches a pattern, or the data in a folder if no file of it is known."""
        for text in self._strings:
            if 0 < text.count("*") <= 2 and text.endswith(_DATA_ENDINGS):
                self._reads_pattern(self._users_file(os.path.expanduser(text)), os.getcwd())  # noqa: PTH109
        for text in () if self.read or self._existed else _folders(self._strings):
            if not (folder := self._users_file(text)) or f"{self._home}{os.sep}".startswith(folder + os.sep):
                continue
            for ending in ("*", "*=*/*", "*=*/*=*/*"):  # Partitions are named like `year=2020`.
                found = islice(glob.iglob(os.path.join(glob.escape(folder), ending)), _MAX_NAMED)  # noqa: PTH118
                for path in found:
                    if path.endswith(_DATA_ENDINGS) and len(self.read) < _MAX_NAMED:
                        self.read[path] = self._version(path)
                        self.read.setdefault(folder, self._version(folder))
                        self.uses_folder |= not os.path.isabs(text)

    def _reads_pattern(self, path: str | None, folder: str) -> None:
        """The path is no pattern as far as it lies in the `folder`."""
        if path and len(self.read) < MAX_FILES and not os.path.lexists(path):
            inside = path.startswith(folder + os.sep)
            self._files.patterns[path] = glob.escape(folder) + path[len(folder) :] if inside else path
            self.read.setdefault(path, self._files.version(path))

    def hear(self, handle: Callable[..., None], arguments: tuple[Any, ...]) -> None:
        thread = get_ident()
        if thread not in self._busy:
            self._busy.add(thread)
            start = time.process_time()
            try:
                caller = sys._getframe(1).f_back
                if not (caller and caller.f_globals is _IMPORTER):  # An import opens thousands of files.
                    handle(self, *arguments)
            except Exception:  # It would be raised in the user's call.
                return
            finally:
                self._busy.discard(thread)
                self.seconds += time.process_time() - start

    def opened(self, file: object, mode: object, flags: int) -> None:
        access = flags & (os.O_WRONLY | os.O_RDWR)
        if access != os.O_WRONLY and not flags & (os.O_TRUNC | os.O_EXCL):
            self._reads(file, is_folder=False)
        if access:
            self.changed(file)

    def listed(self, folder: object) -> None:
        self._reads(folder, is_folder=True)

    def listed_names(self, folder: object) -> None:
        """The notebook's own folder counts only if the user's code lists it, and then without its notebooks."""
        folder = "." if folder is None else folder
        self.listed(folder)
        if self._heard_file(folder) == self._home:
            caller = sys._getframe(3)  # Beyond `hear` and the hook.
            if caller.f_globals is self._namespace or caller.f_code.co_name == "iterdir":
                self._reads_pattern(self._home + os.sep + "*", self._home)

    def globbed(self, pattern: object, *_: object) -> None:
        """Only for the notebook's own folder, since any other is watched whole."""
        if type(pattern) is str and (path := self._heard_file(pattern)):
            top, *below = path.removeprefix(self._home + os.sep).split(os.sep)  # noqa: PTH206
            name = below[-1] if top == "**" and below else top
            if _PATTERN.search(top) and name.strip("*."):
                self._reads_pattern(self._home + os.sep + name, self._home)

    def globbed_in(self, folder: object, pattern: object) -> None:
        if type(folder) is _PATH and type(pattern) is str:
            self.globbed(f"{folder}{os.sep}{pattern}")

    def changed(self, file: object, *_: object) -> None:
        if (path := self._heard_file(file)) and path not in self._existed:
            if len(self._existed) < MAX_FILES:
                self._existed[path] = _stamp(path) is not None
            else:
                self.acts.add(Act.WRITES)

    def removed(self, file: object, folder: object) -> None:
        if folder in (None, -1):  # Else the path is relative to a descriptor.
            self.changed(file)

    def renamed(self, source: object, target: object, *_: object) -> None:
        self.changed(source)
        self.changed(target)

    def made_temporary(self, path: object) -> None:
        if type(path) is str:
            if len(self._files.temporary) > _MAX_KNOWN:
                self._files.temporary.clear()
            self._files.temporary.add(path)

    def connected_database(self, file: object) -> None:
        if file not in ("", ":memory:") and (path := self._heard_file(file)) and "file:" not in path:
            self._files.databases.add(path)
            self.read.setdefault(path, self._files.pin(path))
            self._databases.setdefault(path, self._files.stamp(path))
            self._connected.append(path)

    def connected(self, socket: object, address: object) -> None:
        if type(address) is tuple and self._is_users_doing():  # Any other is a local socket's path.
            self.acts.add(Act.SENDS)

    def spawned(self, *_: object) -> None:
        if self._is_users_doing():
            self.acts.add(Act.SHELLS_OUT)

    def _version(self, path: str) -> Value:
        if (stamp := _stamp(path)) and stamp.size <= MAX_HASHED_BYTES:
            self._bytes += stamp.size
        return self._files.version(path, may_hash=self._bytes <= _MAX_HASHED_IN_A_RUN)

    def _reads(self, file: object, is_folder: bool) -> None:
        if len(self.read) >= MAX_FILES or not (path := self._heard_file(file, is_read=True)):
            return
        stamp = _stamp(path)
        is_readable = stamp.is_folder == is_folder if stamp else not os.path.lexists(path)
        # The notebook's own folder changes with all that is saved in it.
        if is_readable and path not in self.read and path not in self._existed and path != self._home:
            self.read[path] = self._version(path)

    def _heard_file(self, file: Any, is_read: bool = False) -> str | None:
        kind = type(file)
        if not (kind is str or kind is bytes or kind is _PATH):  # Another's `__fspath__` is the user's code.
            return None
        text = os.fsdecode(file)
        if (path := self._users_file(text)) is None:
            return None
        if is_read and path != self._home and (module := self._loading_module()):
            if len(known := read_on_import.setdefault(module, {})) < MAX_FILES:
                known[path] = self._files.version(path)
            return None
        if not self._is_users_doing():
            return None
        self.uses_folder |= not os.path.isabs(text)
        return path

    def _users_file(self, text: str) -> str | None:
        try:
            path = os.path.abspath(text)
        except OSError:  # The working folder is gone.
            return None
        # A project may itself lie in one of those folders.
        inside = self._home + os.sep if (path + os.sep).startswith(self._home + os.sep) else ""
        if path.startswith(_foreign_folders(len(inside))):
            return None
        place = path
        while len(place) > len(inside):
            above, name = os.path.split(place)
            if name in _CACHE_FOLDERS or place in self._files.temporary:
                return None
            place = above if name else ""
        return path

    def _loading_module(self) -> str | None:
        """The file of the user's module whose top level has made the call."""
        frame: FrameType | None = sys._getframe()
        while frame and frame.f_globals is globals():
            frame = frame.f_back
        while frame and frame.f_globals is not self._namespace:
            name = dict.get(frame.f_globals, "__name__")
            if type(name) is not str or _HOUSEKEEPING.match(name):
                return None
            if frame.f_code.co_name == "<module>" and name != "__main__" and name in sys.modules:
                return os.path.realpath(frame.f_code.co_filename)
            frame = frame.f_back
        return None

    def _is_users_doing(self) -> bool:
        """A thread that has no cell's frame counts, unless it is the kernel's or ours: it may be a library's pool."""
        frame: FrameType | None = sys._getframe()
        while frame and frame.f_globals is globals():
            frame = frame.f_back
        is_kernels = False
        while frame:
            if frame.f_globals is self._namespace:
                return True
            module = dict.get(frame.f_globals, "__name__")
            if type(module) is str:
                if _HOUSEKEEPING.match(module):
                    return False
                is_kernels |= module.startswith(_KERNELS_OWN)
            frame = frame.f_back
        return not is_kernels


def _possible_paths(strings: Collection[str]) -> Iterator[str]:
    """Each string, and each folder among them with each file's name. Patterns are expanded."""
    names = [each for each in strings if "." in each[-10:]]
    joined = (f"{folder}/{name}" for folder in _folders(strings) for name in names)
    yield from _expanded(names)
    yield from _expanded(joined)


def _folders(strings: Iterable[str]) -> list[str]:
    return [each for each in strings if (stamp := _stamp(each)) and stamp.is_folder and each.strip("/.")]


def _may_be_a_path(text: str) -> bool:
    """To look for a network share could take seconds."""
    return bool(text) and text.isprintable() and "://" not in text and not text.startswith(("//", "\\\\"))


def _expanded(paths: Iterable[str]) -> Iterator[str]:
    for path in paths:
        path = os.path.expanduser(path)
        yield from glob.iglob(path) if 0 < path.count("*") <= 2 else [path]


@cache
def _foreign_folders(longer_than: int) -> tuple[str, ...]:
    folders = [os.path.dirname(os.__file__), site.getusersitepackages(), *_SYSTEM_FOLDERS]
    folders += [f"{prefix}/{name}" for prefix in (sys.prefix, sys.base_prefix) for name in ("etc", "lib", "share")]
    folders += [f"~/{name}" for name in _HOME_FOLDERS]
    folders += filter(None, map(os.environ.get, ("XDG_CACHE_HOME", "MPLCONFIGDIR", "IPYTHONDIR", "WES_HOME")))
    whole = (os.path.abspath(os.path.expanduser(folder)) + os.sep for folder in folders)
    return tuple(folder for folder in whole if len(folder) > longer_than)


_watches: list[Watch] = []
_HANDLERS: dict[str, Callable[..., None]] = {
    "open": Watch.opened,
    "os.listdir": Watch.listed_names,
    "os.scandir": Watch.listed,
    "glob.glob": Watch.globbed,
    "pathlib.Path.glob": Watch.globbed_in,
    "pathlib.Path.rglob": Watch.globbed_in,
    "os.remove": Watch.removed,
    "os.rename": Watch.renamed,
    "os.truncate": Watch.changed,
    "shutil.rmtree": Watch.changed,
    "tempfile.mkstemp": Watch.made_temporary,
    "tempfile.mkdtemp": Watch.made_temporary,
    "sqlite3.connect": Watch.connected_database,
    "socket.connect": Watch.connected,
    "socket.sendto": Watch.connected,
    **dict.fromkeys(("subprocess.Popen", "os.system", "os.posix_spawn", "os.spawn", "os.forkpty"), Watch.spawned),
}


@cache
def _hear_events() -> None:
    """Once, since a hook cannot be removed. Even `id` calls it, so it decides at once."""

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if event in _HANDLERS:
            for watch in _watches[-1:]:
                watch.hear(_HANDLERS[event], arguments)

    sys.addaudithook(hook)
