"""What differs between operating systems and between file systems.

- Windows has names that are no files, junctions, files that other programs hold open, and console windows.
- Windows and macOS open `Data/é.csv` as `data/É.CSV`, and macOS with the accent apart. Wes gives each file one name.
- Other machines may see a folder too, and then SQLite cannot share memory there.
"""

import os
import re
import sys
import time
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path, PurePath, PureWindowsPath
from typing import NamedTuple

from jupyter_wes.base.errors import WesError
from jupyter_wes.base.text import means_yes

# `creationflags` for a child, which would get a console window of its own under a desktop application.
NO_WINDOW = 0x08000000 if sys.platform == "win32" else 0
LONGEST_FOLDER = 247  # Characters of a full path, unless long paths are turned on. A file's may have 259.
PATIENCE_SECONDS = 2.0
_DEVICE = re.compile(r"(?i)(CON|PRN|AUX|NUL|CONIN\$|CONOUT\$|(COM|LPT)[1-9¹²³]) *(\..*)?")
_FORBIDDEN = re.compile(r'[<>:"|?*\x00-\x1f]')
_IN_USE = (5, 32, 33)  # Access denied, which a replacement gets; a sharing violation; a lock violation.
_JUNCTION = 0xA0000003

NETWORK_VARIABLE = "WES_NETWORK_HOME"
# Network and cluster file systems are too many to list, and mistaking a local one for them only costs speed.
_LOCAL = {
    *("ext2", "ext3", "ext4", "xfs", "btrfs", "bcachefs", "zfs", "f2fs", "jfs", "ufs", "tmpfs", "ramfs", "overlay"),
    *("apfs", "hfs", "ntfs", "ntfs3", "refs", "exfat", "vfat", "fat32"),
}
_MACOS_DATA = "/System/Volumes/Data/"  # What is mounted under it is also found without it.


def require_ordinary(folder: Path, given: str) -> None:
    """Call this before the disk is asked about `folder / given`: looking at a share signs in to its host."""
    if sys.platform == "win32" and (fault := name_fault(PureWindowsPath(folder), given)):
        raise WesError(f"{given} {fault}.")


def name_fault(folder: PureWindowsPath, given: str) -> str | None:
    """Why `given` names no ordinary file on a drive, or on the share of `folder`."""
    path = folder / given
    is_remote = given.replace("/", "\\").startswith("\\\\")
    if is_remote and not (path.drive.startswith("\\\\") and PureWindowsPath(given).is_relative_to(folder)):
        return "is a network or device path outside the workspace"
    known_parts = len(folder.parts) if path.is_relative_to(folder) else 1
    for name in path.parts[known_parts:]:
        if found := _FORBIDDEN.search(name):  # `.env::$DATA` is `.env`, and `a.py:b` a hidden stream.
            return f"cannot be used: on Windows a name cannot hold {found[0]!r}"
        if name != ".." and name.endswith((".", " ")):
            return "cannot be used: on Windows a name cannot end in a dot or a space"
        if found := _DEVICE.fullmatch(name):
            return f"cannot be used: on Windows {found[1]} is a device"
    return None


def is_junction(folder: str | os.PathLike[str]) -> bool:
    """A link to a folder, which Python takes for the folder itself."""
    if sys.platform == "win32":
        with suppress(OSError):
            return os.lstat(folder).st_reparse_tag == _JUNCTION
    return False


def is_in_use(error: OSError) -> bool:
    return getattr(error, "winerror", None) in _IN_USE


def patiently(change: Callable[[], object]) -> None:
    """Try `change` again for a while.

    On Windows an open file can be neither replaced nor deleted, and a virus scanner opens each for a moment.
    """
    deadline = time.monotonic() + PATIENCE_SECONDS
    while True:
        try:
            change()
            return
        except OSError as error:
            if not is_in_use(error) or time.monotonic() > deadline:
                raise
        time.sleep(0.05)


def real_place(path: Path, trusted: Path | None = None) -> Path:
    """`path` without links, and spelled as its folders list it. `trusted` is a folder that is so already."""
    real = path.resolve()
    if sys.platform != "win32":  # On Windows, resolving asks the system for the spelling.
        place = trusted if trusted and real.is_relative_to(trusted) else Path(real.anchor)
        for name in real.parts[len(place.parts) :]:
            place /= listed_name(place, name)
        real = place
    return real


def listed_name(folder: Path, name: str) -> str:
    """The entry that `name` opens, or `name` if it opens none. A folder that tells spellings apart is not listed."""
    others = {_other_case(name), name.swapcase(), *(unicodedata.normalize(form, name) for form in ("NFC", "NFD"))}
    if any(os.path.lexists(folder / other) for other in others - {name}) and os.path.lexists(folder / name):
        with suppress(OSError):
            return best_spelling(name, os.listdir(folder))  # noqa: PTH208 (a folder may hold a data set)
    return name


def best_spelling(name: str, listing: Sequence[str]) -> str:
    if name in listing:
        return name
    composed = unicodedata.normalize("NFC", name)
    key = folded(name)
    alike = [entry for entry in listing if folded(entry) == key]
    return min(alike, key=lambda entry: unicodedata.normalize("NFC", entry) != composed, default=name)


def folded(text: str) -> str:
    """The same for all spellings. HFS+ also overlooks formatting characters, such as a zero-width joiner."""
    if text.isascii():
        return text.lower()
    visible = "".join(character for character in text if unicodedata.category(character) != "Cf")
    return unicodedata.normalize("NFC", unicodedata.normalize("NFD", visible).casefold())


def ignores_case(file: Path) -> bool:
    """Whether the folder of this file does. The file exists, and its name has an ASCII letter."""
    other = file.with_name(_other_case(file.name))
    with suppress(OSError):  # Some network file systems give each spelling an inode of its own.
        return other.samefile(file) or listed_name(file.parent, other.name) != other.name
    return False


def _other_case(name: str) -> str:
    return "".join(character.swapcase() if character.isascii() else character for character in name)


class Mount(NamedTuple):
    place: str
    kind: str
    options: str = ""


def is_on_network(folder: Path) -> bool:
    """Also where that cannot be told."""
    return means_yes(os.environ.get(NETWORK_VARIABLE, "")) or not _is_local(folder)


def is_local_among(mounts: Iterable[Mount], folder: PurePath) -> bool:
    """Of two mounts at one place the later is on top, as NFS is on autofs."""
    nearest = None
    depth = 0
    for mount in mounts:
        place = type(folder)(mount.place.replace(_MACOS_DATA, "/"))
        if folder.is_relative_to(place) and len(place.parts) >= depth:
            nearest = mount
            depth = len(place.parts)
    return nearest is not None and nearest.kind.lower() in _LOCAL and "remote" not in nearest.options.split(",")


@lru_cache(maxsize=64)
def _is_local(folder: Path) -> bool:
    import psutil

    try:
        real = Path(os.fspath(folder.resolve()).removeprefix("\\\\?\\"))
        device = real.stat().st_dev  # Before the list is read, since it sets off an automount.
        mounts = [Mount(m.mountpoint, m.fstype, m.opts) for m in psutil.disk_partitions(all=True)]
        while real != real.parent and real.parent.stat().st_dev == device:  # Past any mount that a later one hides.
            real = real.parent
    except (OSError, psutil.Error):
        return False
    return is_local_among(mounts, real)
