"""Which imported modules differ from their files. This loads with the magic, so it imports little."""

import os
import sys
import zlib
from contextlib import suppress
from importlib.machinery import ModuleSpec
from math import inf
from pathlib import Path
from types import ModuleType
from typing import Any

from IPython.core.getipython import get_ipython

from jupyter_wes.workspace.platforms import real_place

_STANDARD = str(Path(os.__file__).parent) + os.sep
_OURS = str(Path(__file__).parents[2]) + os.sep
_specs: dict[str, object] = {}  # An import or a reload makes a new one.
_imported: dict[str, tuple[Path, int | None]] = {}  # The file and its checksum, if what was imported is known.
_autoreload_dates: dict[str, float | None] = {}


def is_installed(file: str) -> bool:
    """Whether code from this file is Python's or a library's, and not the user's."""
    if file.startswith("<"):
        return not file.startswith(("<ipython", "<timed", "<stdin"))
    return file.startswith((_STANDARD, _OURS)) or "site-packages" in file or "dist-packages" in file


def namespace_of(module: object) -> dict[str, Any]:
    """A lazy module would load if it were asked."""
    return object.__getattribute__(module, "__dict__") if issubclass(type(module), ModuleType) else {}


def note_imports(_: object = None) -> None:
    """Called after each cell."""
    for name, module in sys.modules.copy().items():
        spec = namespace_of(module).get("__spec__")
        if _specs.get(name) is not spec and type(spec) is ModuleSpec:
            _specs[name] = spec
            if spec.origin and spec.origin.endswith(".py") and not is_installed(spec.origin):
                file = real_place(Path(spec.origin))
                checksum = None if _has_outrun_its_bytecode(file, spec) else _checksum(file)
                _imported[name] = file, checksum
    if reloader := _reloader():
        _note_autoreloads(reloader)


def changed_modules(files: set[Path]) -> list[str]:
    note_imports()
    return [
        name
        for name, (file, checksum) in sorted(_imported.copy().items())
        if file in files and name in sys.modules and _checksum(file) != checksum and not _awaits_autoreload(name, file)
    ]


def _checksum(file: Path) -> int:
    """Of the content, since an Undo or a checkout brings the same text back with a new date."""
    try:
        return zlib.crc32(file.read_bytes())
    except OSError:
        return -1


def _has_outrun_its_bytecode(file: Path, spec: ModuleSpec) -> bool:
    """The file may have changed between its import and our first sight of it, as during a long cell."""
    with suppress(OSError):
        if spec.cached and not sys.dont_write_bytecode:
            with Path(spec.cached).open("rb") as compiled:
                flags, date, size = (int.from_bytes(compiled.read(n)[-4:], "little") for n in (8, 4, 4))
            now = file.stat()
            return flags == 0 and (date, size) != (int(now.st_mtime) & 0xFFFFFFFF, now.st_size)
    return False


def _note_autoreloads(reloader: Any) -> None:
    """Autoreload may patch a module without reloading it. It overlooks a change from before it was loaded."""
    for name, (file, _) in _imported.copy().items():
        date = reloader.modules_mtimes.get(name)
        is_new = _autoreload_dates.get(name) not in (None, date)
        if is_new and date == _date(file) and date not in reloader.failed.values():
            _imported[name] = file, _checksum(file)
        _autoreload_dates[name] = date


def _awaits_autoreload(name: str, file: Path) -> bool:
    """Whether the change will be taken up before the next cell runs."""
    reloader = _reloader()
    if reloader is None or not reloader.enabled or name in reloader.skip_modules:
        return False
    return (reloader.check_all or name in reloader.modules) and _date(file) > reloader.modules_mtimes.get(name, inf)


def _reloader() -> Any:
    shell: Any = get_ipython()
    return getattr(shell.magics_manager.registry.get("AutoreloadMagics"), "_reloader", None) if shell else None


def _date(file: Path) -> float:
    try:
        return file.stat().st_mtime
    except OSError:
        return 0
