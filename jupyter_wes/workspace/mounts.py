"""Whether other machines may see a folder too."""

import os
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path, PurePath
from typing import NamedTuple

NETWORK_VARIABLE = "WES_NETWORK_HOME"
# Network and cluster file systems are too many to list, and mistaking a local one for them only costs speed.
_LOCAL = {
    *("ext2", "ext3", "ext4", "xfs", "btrfs", "bcachefs", "zfs", "f2fs", "jfs", "ufs", "tmpfs", "ramfs", "overlay"),
    *("apfs", "hfs", "ntfs", "ntfs3", "refs", "exfat", "vfat", "fat32"),
}
_MACOS_DATA = "/System/Volumes/Data/"  # What is mounted under it is also found without it.


class Mount(NamedTuple):
    place: str
    kind: str
    options: str = ""


def is_on_network(folder: Path) -> bool:
    """Also where that cannot be told."""
    is_declared = os.environ.get(NETWORK_VARIABLE, "").strip().lower() not in ("", "0", "false", "no", "off")
    return is_declared or not _is_local(folder)


def is_local_among(mounts: Iterable[Mount], folder: PurePath) -> bool:
    """Of two mounts at one place the later is on top, as NFS is on autofs."""
    nearest, depth = None, 0
    for mount in mounts:
        place = type(folder)(mount.place.replace(_MACOS_DATA, "/"))
        if folder.is_relative_to(place) and len(place.parts) >= depth:
            nearest, depth = mount, len(place.parts)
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
