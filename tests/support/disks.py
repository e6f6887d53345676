"""Disks that really refuse, for the superuser too."""

import ctypes
import resource
from contextlib import contextmanager

_CAPABILITIES_V3, _OVERRIDES_MODES = 0x20080522, 0b110


class Disk:
    """Full while no file of this process may grow past no bytes. That is how a used-up quota fails, too."""

    def __enter__(self):
        self._usual = resource.getrlimit(resource.RLIMIT_FSIZE)
        return self

    def fill(self):
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, self._usual[1]))

    def __exit__(self, *_):
        resource.setrlimit(resource.RLIMIT_FSIZE, self._usual)


@contextmanager
def full_disk():
    with Disk() as disk:
        disk.fill()
        yield


@contextmanager
def read_only(folder):
    """For this thread and those that it starts."""
    modes = {path: path.stat().st_mode for path in (folder, *folder.rglob("*"))}
    libc, header, sets = ctypes.CDLL(None), (ctypes.c_uint32 * 2)(_CAPABILITIES_V3, 0), (ctypes.c_uint32 * 6)()
    assert libc.capget(header, sets) == 0
    effective = sets[0]
    for path, mode in modes.items():
        path.chmod(mode & ~0o222)
    sets[0] &= ~_OVERRIDES_MODES
    assert libc.capset(header, sets) == 0
    try:
        yield
    finally:
        sets[0] = effective
        libc.capset(header, sets)
        for path, mode in modes.items():
            if path.exists():
                path.chmod(mode)
