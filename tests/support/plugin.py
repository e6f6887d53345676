"""How the suite runs: what makes it fast, and the rule that a test which starts a process says so.

pyproject.toml has pytest load this before conftest.py, and so before the product.
"""

import compileall
import gc
import os
import platform
import shutil
import sys
from pathlib import Path

import pytest

_PACKAGE = Path(__file__).parents[2] / "jupyter_wes"
_MEMORY_FOLDER = Path("/dev/shm")
_ROOM_NEEDED = 2 << 30  # Bytes. A container's default is 64 MB.
_SPAWNING_FIXTURES = {"browser", "kernel"}
_SPAWNING_EVENTS = {"subprocess.Popen", "os.fork", "os.forkpty", "os.posix_spawn", "os.spawn", "os.system"}

# The commands that the running test has tried to start, or None while starting one is allowed.
_refused = None


@pytest.hookimpl(wrapper=True)
def pytest_load_initial_conftests():
    # The SDKs make hundreds of thousands of objects, which the collector would walk again and again.
    gc.set_threshold(50_000)
    # Under PYTHONDONTWRITEBYTECODE, as in many containers, each kernel and server would compile the package anew.
    compileall.compile_dir(_PACKAGE, quiet=2)
    return (yield)


def pytest_configure():
    # Every event of a conversation is a commit that waits for the disk. `--basetemp` still chooses another place.
    if _has_memory_folder():
        os.environ.setdefault("PYTEST_DEBUG_TEMPROOT", str(_MEMORY_FOLDER))
    platform.platform()  # An SDK asks for this, which runs `uname` the first time.
    sys.addaudithook(_refuse_processes)


def _has_memory_folder():
    return (
        os.access(_MEMORY_FOLDER, os.W_OK)
        and not os.statvfs(_MEMORY_FOLDER).f_flag & os.ST_NOEXEC
        and shutil.disk_usage(_MEMORY_FOLDER).free >= _ROOM_NEEDED
    )


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """Keep the test modules' rewritten bytecode, and spare the collector all that they imported."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "dont_write_bytecode", False)
        result = yield
    gc.freeze()
    return result


def pytest_itemcollected(item):
    if _SPAWNING_FIXTURES.intersection(item.fixturenames):
        item.add_marker(pytest.mark.spawns)


def _refuse_processes(event, arguments):
    if event in _SPAWNING_EVENTS and _refused is not None:
        _refused.append(arguments[1] if event == "subprocess.Popen" else event)
        raise PermissionError("Only a test with @pytest.mark.spawns may start a process.")


@pytest.hookimpl(wrapper=True)
def _watch_for_processes(item):
    global _refused
    tried = []
    _refused = None if item.get_closest_marker("spawns") else tried
    try:
        return (yield)
    finally:
        _refused = None
        if tried:  # The product may have caught the error, or met it on another thread.
            pytest.fail(
                f"This test starts a process: {tried[0]}\n"
                "Mark it with @pytest.mark.spawns, so that `make quick` leaves it out, or do without the process.",
                pytrace=False,
            )


pytest_runtest_setup = pytest_runtest_call = _watch_for_processes
