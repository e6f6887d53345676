"""This environment's packages, and whether Jupyter finds both extensions."""

import json
import platform
import shutil
import sqlite3
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import closing
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement

from jupyter_wes import __version__
from jupyter_wes.doctor.checks import Check, command, pip_install
from jupyter_wes.kernel.installing import install_source
from jupyter_wes.workspace.root import Workspace

_LAB_NAME = "jupyter-wes"
_REINSTALL = pip_install(sys.executable, "--force-reinstall", "--no-deps", install_source())


def checks(_: Workspace) -> Iterator[Check]:
    yield Check("ok", f"jupyter_wes {__version__}, Python {platform.python_version()}, in {sys.prefix}")
    yield from _packages()
    yield from _text_search()
    yield _server_extension()
    yield _lab_extension()
    yield from _jupyter_command()


def _packages() -> Iterator[Check]:
    for needed in map(Requirement, metadata.requires("jupyter_wes") or []):
        if needed.marker and not needed.marker.evaluate({"extra": ""}):
            continue
        try:
            version = metadata.version(needed.name)
        except metadata.PackageNotFoundError:
            version = ""
        if not (version and needed.specifier.contains(version, prereleases=True)):
            text = f"Wes needs {needed}, and {version or 'none'} is installed."
            yield Check("failed", text, pip_install(sys.executable, str(needed)))


def _text_search() -> Iterator[Check]:
    try:
        with closing(sqlite3.connect(":memory:")) as db:
            db.execute("CREATE VIRTUAL TABLE probe USING fts5(text)")
    except sqlite3.OperationalError:
        text = f"This Python's SQLite {sqlite3.sqlite_version} has no FTS5, which the index and the memory need."
        yield Check("failed", text, "Use a Python from python.org, conda-forge or your system's packages.")


def _decided(section: str, *keys: str, with_fragments: bool = True) -> tuple[str, bool] | None:
    """The folder of Jupyter's configuration that has the last word on a switch, and that word.

    Jupyter's `enable` commands write at one level, which another may override. So a remedy names the folder.
    """
    from jupyter_core.paths import jupyter_config_path
    from jupyter_server.config_manager import BaseJSONConfigManager

    for folder in jupyter_config_path():
        table = BaseJSONConfigManager(config_dir=folder, read_directory=with_fragments).get(section)
        for key in keys[:-1]:
            table = table.get(key, {})
        if keys[-1] in table:
            return folder, bool(table[keys[-1]])
    return None


def _server_extension() -> Check:
    switch = ("jupyter_server_config", "ServerApp", "jpserver_extensions", "jupyter_wes")
    match _decided(*switch, with_fragments=False) or _decided(*switch):  # Any main file wins over every .d folder.
        case None:
            return Check("failed", "Jupyter cannot find the server extension.", _REINSTALL)
        case folder, False:
            remedy = 'Set "jupyter_wes" to true in jupyter_server_config.json or .d/ there, and restart Jupyter.'
            return Check("failed", f"The server extension is disabled in {folder}.", remedy)
    return Check("ok", "The server extension is enabled.")


def _lab_extension() -> Check:
    from jupyter_core.paths import jupyter_path

    manifests = (Path(folder, _LAB_NAME, "package.json") for folder in jupyter_path("labextensions"))
    manifest = next(filter(Path.is_file, manifests), None)
    if manifest is None:
        return Check("failed", "Jupyter cannot find the lab extension.", _REINSTALL)
    if (version := json.loads(manifest.read_bytes()).get("version")) != __version__:
        text = f"The lab extension in {manifest.parent} is version {version}, not {__version__}."
        return Check("failed", text, f"Delete that folder, then: {_REINSTALL}")
    if (decided := _decided("labconfig/page_config", "disabledExtensions", _LAB_NAME)) and decided[1]:
        remedy = f'Set "{_LAB_NAME}" to false in labconfig/page_config.json there, and reload the page.'
        return Check("failed", f"The lab extension is disabled in {decided[0]}.", remedy)
    return Check("ok", "The lab extension is enabled.")


def _jupyter_command() -> Iterator[Check]:
    found = shutil.which("jupyter")
    ours = (sysconfig.get_path("scripts"), sysconfig.get_path("scripts", sysconfig.get_preferred_scheme("user")))
    if found and Path(found).resolve().parent not in [Path(folder).resolve() for folder in ours]:
        text = f"`jupyter` is {found}, of another environment, which may not have Wes."
        yield Check("note", text, f"Activate this one, or start with: {command(sys.executable, '-m', 'jupyterlab')}")
