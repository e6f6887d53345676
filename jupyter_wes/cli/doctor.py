"""The checks of `wes doctor`: the install, the kernels, the stored data, the index and the model. Nothing is billed.

A missing or broken package is among the things to report. So whatever needs one is imported inside its check.
"""

import json
import os
import platform
import re
import shlex
import shutil
import sqlite3
import stat
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from enum import StrEnum
from importlib import metadata
from pathlib import Path
from string import Template
from typing import TYPE_CHECKING, Any

from jupyter_wes import __version__
from jupyter_wes.base.errors import WesError
from jupyter_wes.graph.indexer import Index
from jupyter_wes.kernel.installing import install_source
from jupyter_wes.widgets.text import index_line
from jupyter_wes.workspace.config_files import place_of, read_toml, settings_file
from jupyter_wes.workspace.platforms import is_on_network
from jupyter_wes.workspace.root import MARKERS, Workspace
from jupyter_wes.workspace.settings import Settings, load_settings, overriding_variables
from jupyter_wes.workspace.storage import explained, try_writing

if TYPE_CHECKING:
    from jupyter_wes.llm.endpoints import Endpoint

_LAB_NAME = "jupyter-wes"
_LITTLE_ROOM = 100 * 2**20
_SKIPPED_SHOWN = 3
_PATIENCE_SECONDS = 60
_HELPER = "The sidebar works through its helper kernel, without variables or %wes."
# Any Python 3 can run this.
_PROBE = """
import json, sys
found = {"python": list(sys.version_info[:2])}
for name, module in ("ipykernel", "ipykernel"), ("jupyter_wes", "jupyter_wes.kernel.magic"):
    try:
        found[name] = __import__(module).__version__
    except Exception as error:
        found[name + " fault"] = None if getattr(error, "name", None) == name else repr(error)
print("\\n" + json.dumps(found))
"""


class Status(StrEnum):
    OK = "ok"
    NOTE = "note"  # Wes works, but could work better.
    FAILED = "failed"


@dataclass(frozen=True)
class Check:
    status: Status
    text: str
    remedy: str = ""


def examine(workspace: Workspace) -> Iterator[tuple[str, Check]]:
    """Runs the checks of every area, whatever an earlier one found."""
    for area, checks in AREAS.items():
        try:
            for check in checks(workspace):
                yield area, check
        except WesError as error:  # Its message says what to do.
            yield area, Check(Status.FAILED, str(error))
        except Exception as error:
            yield area, Check(Status.FAILED, f"This could not be checked: {error!r}", "Mend any fault above first.")


def _pip_install(python: str, *arguments: str) -> str:
    """Names the interpreter, since a bare `pip` may belong to another."""
    return _command_line(python, "-m", "pip", "install", *arguments)


def _command_line(*words: str) -> str:
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)


# This environment's packages, and whether Jupyter finds both extensions.


def _check_install(_: Workspace) -> Iterator[Check]:
    yield Check(Status.OK, f"jupyter_wes {__version__}, Python {platform.python_version()}, in {sys.prefix}")
    yield from _packages()
    yield from _text_search()
    yield _server_extension()
    yield _lab_extension()
    yield from _jupyter_command()


def _packages() -> Iterator[Check]:
    from packaging.requirements import Requirement

    for needed in map(Requirement, metadata.requires("jupyter_wes") or []):
        if needed.marker and not needed.marker.evaluate({"extra": ""}):
            continue
        try:
            version = metadata.version(needed.name)
        except metadata.PackageNotFoundError:
            version = ""
        if not (version and needed.specifier.contains(version, prereleases=True)):
            text = f"Wes needs {needed}, and {version or 'none'} is installed."
            yield Check(Status.FAILED, text, _pip_install(sys.executable, str(needed)))


def _text_search() -> Iterator[Check]:
    try:
        with closing(sqlite3.connect(":memory:")) as db:
            db.execute("CREATE VIRTUAL TABLE probe USING fts5(text)")
    except sqlite3.OperationalError:
        text = f"This Python's SQLite {sqlite3.sqlite_version} has no FTS5, which the index and the memory need."
        yield Check(Status.FAILED, text, "Use a Python from python.org, conda-forge or your system's packages.")


def _deciding_folder(section: str, *keys: str, with_fragments: bool = True) -> tuple[str, bool] | None:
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
    # Any main file wins over every .d folder.
    match _deciding_folder(*switch, with_fragments=False) or _deciding_folder(*switch):
        case None:
            return Check(Status.FAILED, "Jupyter cannot find the server extension.", _reinstall())
        case folder, False:
            remedy = 'Set "jupyter_wes" to true in jupyter_server_config.json or .d/ there, and restart Jupyter.'
            return Check(Status.FAILED, f"The server extension is disabled in {folder}.", remedy)
    return Check(Status.OK, "The server extension is enabled.")


def _lab_extension() -> Check:
    from jupyter_core.paths import jupyter_path

    manifests = (Path(folder, _LAB_NAME, "package.json") for folder in jupyter_path("labextensions"))
    manifest = next(filter(Path.is_file, manifests), None)
    if manifest is None:
        return Check(Status.FAILED, "Jupyter cannot find the lab extension.", _reinstall())
    if (version := json.loads(manifest.read_bytes()).get("version")) != __version__:
        text = f"The lab extension in {manifest.parent} is version {version}, not {__version__}."
        return Check(Status.FAILED, text, f"Delete that folder, then: {_reinstall()}")
    folder, is_disabled = _deciding_folder("labconfig/page_config", "disabledExtensions", _LAB_NAME) or ("", False)
    if is_disabled:
        remedy = f'Set "{_LAB_NAME}" to false in labconfig/page_config.json there, and reload the page.'
        return Check(Status.FAILED, f"The lab extension is disabled in {folder}.", remedy)
    return Check(Status.OK, "The lab extension is enabled.")


def _jupyter_command() -> Iterator[Check]:
    found = shutil.which("jupyter")
    ours = (sysconfig.get_path("scripts"), sysconfig.get_path("scripts", sysconfig.get_preferred_scheme("user")))
    if found and Path(found).resolve().parent not in [Path(folder).resolve() for folder in ours]:
        text = f"`jupyter` is {found}, of another environment, which may not have Wes."
        yield Check(
            Status.NOTE, text, f"Activate this one, or start with: {_command_line(sys.executable, '-m', 'jupyterlab')}"
        )


def _reinstall() -> str:
    return _pip_install(sys.executable, "--force-reinstall", "--no-deps", install_source())


# What Wes can do in each installed kernel.


def _check_kernels(_: Workspace) -> Iterator[Check]:
    from jupyter_client.kernelspec import KernelSpecManager

    specs = {name: entry["spec"] for name, entry in sorted(KernelSpecManager().get_all_specs().items())}
    with ThreadPoolExecutor(4) as pool:
        yield from pool.map(_kernel, specs, specs.values())


def _kernel(name: str, spec: dict[str, Any]) -> Check:
    if spec["language"].lower() != "python":
        return Check(Status.OK, f"{name} runs {spec['language']}. {_HELPER}")
    program = next(iter(spec["argv"]), "")
    if not re.fullmatch(r"python[\d.]*t?(\.exe)?", Path(program).name.lower()):
        # A wrapper may start a container or a cluster's job.
        return Check(Status.NOTE, f"{name} starts through {program}, and was not tried.", "In it, try %wes --help.")
    major, minor = sys.version_info[:2]
    python = sys.executable if program in ("python", f"python{major}", f"python{major}.{minor}") else program
    try:
        found = _probe(python, spec.get("env") or {})
    except (OSError, ValueError, IndexError, subprocess.SubprocessError) as error:
        why = error.strerror if isinstance(error, OSError) else "it failed, or did not answer"
        remedy = f"If that environment is gone: jupyter kernelspec remove {name}"
        return Check(Status.NOTE, f"{name} cannot start {python}: {why}.", remedy)
    return _judged(name, python, found)


def _probe(python: str, variables: dict[str, str]) -> Any:
    """In an empty folder, since Python imports from the current one."""
    environment = os.environ | {key: Template(value).safe_substitute(os.environ) for key, value in variables.items()}
    with tempfile.TemporaryDirectory() as folder:
        ran = subprocess.run(
            [python, "-c", _PROBE],
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_PATIENCE_SECONDS,
        )
    return json.loads(ran.stdout.splitlines()[-1])


def _judged(name: str, python: str, found: dict[str, Any]) -> Check:
    install = f"{_pip_install(python, install_source())}, and restart the kernel."
    if "ipykernel" not in found:
        return Check(Status.NOTE, f"{name} has no working ipykernel.", _pip_install(python, "--upgrade", "ipykernel"))
    if fault := found.get("jupyter_wes fault"):
        return Check(Status.FAILED, f"{name} has a jupyter_wes that does not load: {fault}", install)
    if "jupyter_wes" not in found:
        remedy = install if found["python"] >= [3, 11] else "Those need a kernel of Python 3.11 or later."
        return Check(Status.NOTE, f"{name} has no jupyter_wes. {_HELPER}", remedy)
    if found["jupyter_wes"] != __version__:
        return Check(Status.NOTE, f"{name} has jupyter_wes {found['jupyter_wes']}, not {__version__}.", install)
    if int(found["ipykernel"].partition(".")[0]) < 7:
        text = f"{name} has ipykernel {found['ipykernel']}, where the chat waits while a cell runs."
        return Check(Status.NOTE, text, _pip_install(python, "ipykernel>=7"))
    return Check(Status.OK, f"{name} has jupyter_wes, and ipykernel {found['ipykernel']}.")


# The state folder, the settings and the user's data.


def _check_state(workspace: Workspace) -> Iterator[Check]:
    from jupyter_wes.agent.approvals import Permissions
    from jupyter_wes.conversation.ledger import Ledger
    from jupyter_wes.conversation.store import ConversationStore
    from jupyter_wes.memory.store import Memories
    from jupyter_wes.workspace.keys import stored_keys

    yield _room(workspace)
    yield from _privacy(workspace)
    openers: dict[str, Callable[[], object]] = {
        "settings": lambda: load_settings(workspace.home),
        "keys": lambda: stored_keys(workspace.home),
        "conversations": ConversationStore(workspace).listed,
        "memory": Memories(workspace).counts,
        "permissions": Permissions(workspace).described,
        "ledger": Ledger(workspace).total,
    }
    opened = []
    for name, opener in openers.items():
        try:
            opener()
            opened.append(name)
        except WesError as error:
            yield Check(Status.FAILED, str(error))
    if opened:
        yield Check(Status.OK, f"These open: {', '.join(opened)}.")


def _room(workspace: Workspace) -> Check:
    home = workspace.home
    if error := try_writing(workspace.state):
        return Check(Status.FAILED, str(explained(workspace.state, error)))
    if (free := shutil.disk_usage(workspace.state).free) < _LITTLE_ROOM:
        return Check(
            Status.NOTE, f"{home} has only {free // 2**20} MB of room.", "Free some, or set WES_HOME elsewhere."
        )
    kind = "a network folder, without SQLite's write-ahead log" if is_on_network(home) else "a local disk"
    return Check(Status.OK, f"{home} can be written to, and is used as {kind}.")


def _privacy(workspace: Workspace) -> Iterator[Check]:
    """A copy or a restored backup may have lost the permissions. Windows keeps them in another way."""
    if os.name == "nt" or not workspace.home.stat().st_mode & (stat.S_IXGRP | stat.S_IXOTH):
        return
    ours = (workspace.home / name for name in ("workspaces", "ledger.db", "keys.json"))
    if exposed := [str(path) for path in ours if path.exists() and path.stat().st_mode & 0o077]:
        yield Check(Status.FAILED, "Other users can read your stored data.", _command_line("chmod", "go-rwx", *exposed))


# The workspace and its graph.


def _check_index(workspace: Workspace) -> Iterator[Check]:
    root = workspace.root
    summary = Index(workspace).update()
    yield Check(Status.OK, f"{root}: {index_line(summary)}")
    if not any((root / marker).exists() for marker in MARKERS):
        text = "No project is marked here, so a subfolder that imports nothing from here is a project of its own."
        yield Check(Status.NOTE, text, "Put an empty .wes.toml in your project's top folder.")
    elif not summary.files:
        yield Check(Status.NOTE, "Nothing is indexed.", "If there is code here, see .gitignore and .wes.toml.")
    own = root / ".wes.toml"
    keys = set() if own.is_symlink() else set(read_toml(own))
    for key in sorted(keys - {"exclude"})[:_SKIPPED_SHOWN]:
        text = f"{place_of(own, key)}: {key} is ignored, since a project sets only exclude."
        yield Check(Status.NOTE, text, f"Your own settings go in {workspace.home / 'settings.toml'}.")
    if summary.skipped:
        named = "; ".join(f"{each.path} ({each.reason})" for each in summary.skipped[:_SKIPPED_SHOWN])
        remedy = "`wes index` lists them all. Mend them, or name them under exclude in .wes.toml."
        yield Check(Status.NOTE, f"Skipped {len(summary.skipped):,}, such as {named}.", remedy)


# The model in force: its endpoint, its key, its window and its price.


def _check_model(workspace: Workspace) -> Iterator[Check]:
    from jupyter_wes.agent.limits import unpriced_under_limit
    from jupyter_wes.llm.endpoints import Endpoint, endpoint_for
    from jupyter_wes.llm.prices import is_billed, model_card

    try:
        settings = load_settings(workspace.home)
    except WesError:
        yield Check(Status.NOTE, "Not checked, since the settings do not open.")
        return
    if fixed := settings.policy.fixed:
        shown = dict(fixed)
        if "base_url" in fixed:
            shown["base_url"] = Endpoint("", fixed["base_url"]).host
        yield Check(Status.OK, f"Your administrator has fixed {json.dumps(shown, ensure_ascii=False)}.")
    if variables := overriding_variables():
        yield Check(Status.OK, f"These variables override your settings: {', '.join(variables.values())}.")
    endpoint = endpoint_for(settings, workspace.home)
    if endpoint.lacks_key_for(settings.model_name):
        remedy = f"Run `wes connect`, or use the sidebar's Connect form. {endpoint.variable_advice}"
        yield Check(Status.FAILED, f"{settings.prefixed_model} at {endpoint.host} has no key.", remedy)
        return
    yield from _connection(endpoint, settings)
    if model_card(settings).price is None:
        if settings.policy.day_limit is not None:
            yield Check(Status.FAILED, unpriced_under_limit(settings))
        else:
            remedy = f'Give [prices."{settings.model_name}"] an input and an output in {settings_file(workspace.home)}.'
            how = "at an assumed price" if is_billed(settings, endpoint) else "as free, since it runs locally"
            yield Check(Status.NOTE, f"Its price is unknown. The daily limit counts it {how}.", remedy)


def _connection(endpoint: "Endpoint", settings: Settings) -> Iterator[Check]:
    from jupyter_wes.llm.connecting import try_endpoint
    from jupyter_wes.llm.endpoints import is_providers_own
    from jupyter_wes.llm.prices import model_card
    from jupyter_wes.llm.served import knowing

    again = f"wes connect {settings.provider} --model {settings.model_name}"
    try:
        found, said = try_endpoint(endpoint, settings.model_name)
    except WesError as error:
        remedy = "Tell your administrator." if settings.policy.base_url else "`wes connect` saves another model or key."
        if endpoint.key_variable and is_providers_own(endpoint):
            remedy += f" {endpoint.key_variable} wins over a saved key until you unset it."
        yield Check(Status.FAILED, str(error), remedy)
        return
    yield Check(Status.OK, said)
    card = model_card(knowing(settings, found))
    served = found.window
    if served and served < card.window:
        text = f"Wes would fill a window of {card.window:,} tokens, but the server has {served:,}."
        yield Check(Status.FAILED, text, f"Remove any context_window or WES_CONTEXT_WINDOW, and run: {again}")
    elif card.window_is_assumed:
        text = f"A window of {card.window:,} tokens is only assumed."
        yield Check(Status.NOTE, text, "Set context_window to the model's.")


AREAS: dict[str, Callable[[Workspace], Iterator[Check]]] = {
    "install": _check_install,
    "kernels": _check_kernels,
    "state": _check_state,
    "index": _check_index,
    "model": _check_model,
}
