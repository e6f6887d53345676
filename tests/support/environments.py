"""The other places where Jupyter runs. Run as a module, it provides those that are missing.

Each Python environment is a folder inside the one that runs the tests.
"""

import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

FOLDER = Path(sys.prefix, "test-environments")
# What each adds to the packages of the tests' environment. Installed there, they would change every other test.
ADDITIONS = {
    "collaboration": ["jupyter-collaboration>=4"],
    "hub": ["jupyterhub>=5"],
    "ipykernel6": ["ipykernel>=6.29,<7"],
    "notebook": ["notebook>=7.4,<8"],
}
WITHOUT_WES = {"plain": ["ipykernel"]}
_PROXY = FOLDER / "proxy/node_modules/.bin/configurable-http-proxy"


def python_of(name):
    """The interpreter of one of the environments above."""
    _require((FOLDER / name / "requirements.txt").exists(), f"the environment {name}")
    return _path(FOLDER / name, "scripts") / Path(sys.executable).name


def r_program():
    _require(_has_r_kernel(), "R with IRkernel")
    return shutil.which("R")


def hub_proxy():
    _require(_PROXY.exists(), "configurable-http-proxy, which comes from npm")
    return _PROXY


def _require(is_there, what):
    if not is_there:
        (pytest.fail if os.environ.get("WES_TEST_EVERYWHERE") else pytest.skip)(f"`make test` has not provided {what}")


def _path(prefix, kind):
    return Path(sysconfig.get_path(kind, "venv", vars={"base": prefix, "platbase": prefix}))


def _link_extensions(prefix):
    """Jupyter looks for them under its own prefix. A link follows a rebuilt bundle."""
    for part in (
        "share/jupyter/lab/*",
        "share/jupyter/lab/schemas/@*/*",
        "share/jupyter/kernels",
        "share/jupyter/labextensions/*",
        "share/jupyter/labextensions/@*/*",
        "etc/jupyter/jupyter_server_config.d/*",
    ):
        for source in Path(sys.prefix).glob(part):
            link = prefix / source.relative_to(sys.prefix)
            if not (link.exists() or source.name.startswith("@")):
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(source)


def _has_r_kernel():
    check = ["R", "--no-echo", "-e", "stopifnot(nzchar(system.file(package = 'IRkernel')))"]
    return bool(shutil.which("R")) and subprocess.run(check, capture_output=True).returncode == 0


def _provide_python(name, requirements):
    prefix, wanted = FOLDER / name, "\n".join(requirements)
    done = prefix / "requirements.txt"
    if done.exists() and done.read_text() == wanted:
        return
    venv.create(prefix, clear=True, symlinks=os.name != "nt")
    if name in ADDITIONS:
        shared = f"import site; site.addsitedir({sysconfig.get_path('purelib')!r})\n"
        (_path(prefix, "purelib") / "shared.pth").write_text(shared)
    install = [sys.executable, "-m", "pip", "--python", prefix, "install", "--quiet", *requirements]
    subprocess.run(install, check=True)
    if name in ADDITIONS:
        _link_extensions(prefix)
    done.write_text(wanted)


def provide_all():
    for name, requirements in (ADDITIONS | WITHOUT_WES).items():
        _provide_python(name, requirements)
    if not _PROXY.exists() and (npm := shutil.which("npm")):
        subprocess.run([npm, "install", "--silent", "--prefix", FOLDER / "proxy", "configurable-http-proxy@5"])
    if not _has_r_kernel() and shutil.which("apt-get") and os.geteuid() == 0:
        subprocess.run(["apt-get", "update", "-qq"])
        install = ["apt-get", "install", "-y", "-qq", "--no-install-recommends", "r-cran-irkernel"]
        subprocess.run(install, stdout=subprocess.DEVNULL)


if __name__ == "__main__":
    provide_all()
