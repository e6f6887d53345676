"""Disks that really refuse, for the superuser too.

Run as a program, with a small disk of its own and a step in bytes, it uses Wes there with a little more room each time.
"""

import ctypes
import json
import os
import resource
import sys
from contextlib import contextmanager
from pathlib import Path

from click.testing import CliRunner

from jupyter_wes.cli import main
from jupyter_wes.llm.sdk_provider import SdkProvider
from tests.support.projects import SHOP, write_files

_CAPABILITIES_V3 = 0x20080522
_OVERRIDES_MODES = 0b110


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


def _run(*arguments):
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    return {"code": result.exit_code, "out": result.stdout, "err": result.stderr}


def _texts(folder):
    return {str(file): file.read_text() for file in folder.rglob("*") if file.is_file()}


def _sweep(disk, step):
    filler, project = disk / "filler", disk / "project"
    write_files(project, SHOP)
    os.chdir(project)
    before = _texts(project)
    for room in range(0, 400 * 1024, step):
        name, space = f"with {room}", os.statvfs(disk)
        filler.write_bytes(bytes(space.f_bavail * space.f_frsize - room))
        tight = [_run("ask", "Add a currency.", "--yes", "--conversation", name), _run("settle", name)]
        filler.unlink()
        roomy = [_run("ask", "Go on.", "--conversation", name), _run("settle", name)]
        _run("undo", name)
        yield {"tight": tight, "roomy": roomy, "is_undone": _texts(project) == before}


def _fill_during_an_answer(disk):
    """The disk stays full, so the export shows only what was written."""
    stream = SdkProvider.stream

    async def filling(*arguments):
        space = os.statvfs(disk)
        (disk / "filler").write_bytes(bytes(space.f_bavail * space.f_frsize))
        await stream(*arguments)

    SdkProvider.stream = filling
    return [_run("ask", "At length, please.", "--conversation", "long"), _run("conversations", "export", "long")]


if __name__ == "__main__":
    rounds = list(_sweep(Path(sys.argv[1]), int(sys.argv[2])))
    last = _fill_during_an_answer(Path(sys.argv[1]))
    print(json.dumps({"rounds": rounds, "last": last, "cost": json.loads(_run("cost", "--json")["out"])}))
