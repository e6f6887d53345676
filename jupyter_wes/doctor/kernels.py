"""What Wes can do in each installed kernel."""

import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from string import Template
from typing import Any

from jupyter_client.kernelspec import KernelSpecManager

from jupyter_wes import __version__
from jupyter_wes.doctor.checks import Check, pip_install
from jupyter_wes.kernel.installing import install_source
from jupyter_wes.workspace.root import Workspace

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


def checks(_: Workspace) -> Iterator[Check]:
    specs = {name: entry["spec"] for name, entry in sorted(KernelSpecManager().get_all_specs().items())}
    with ThreadPoolExecutor(4) as pool:
        yield from pool.map(_kernel, specs, specs.values())


def _kernel(name: str, spec: dict[str, Any]) -> Check:
    if spec["language"].lower() != "python":
        return Check("ok", f"{name} runs {spec['language']}. {_HELPER}")
    program = next(iter(spec["argv"]), "")
    if not re.fullmatch(r"python[\d.]*t?(\.exe)?", Path(program).name.lower()):
        # A wrapper may start a container or a cluster's job.
        return Check("note", f"{name} starts through {program}, and was not tried.", "In it, try %wes --help.")
    major, minor = sys.version_info[:2]
    python = sys.executable if program in ("python", f"python{major}", f"python{major}.{minor}") else program
    try:
        found = _probe(python, spec.get("env") or {})
    except (OSError, ValueError, IndexError, subprocess.SubprocessError) as error:
        why = error.strerror if isinstance(error, OSError) else "it failed, or did not answer"
        remedy = f"If that environment is gone: jupyter kernelspec remove {name}"
        return Check("note", f"{name} cannot start {python}: {why}.", remedy)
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
    install = f"{pip_install(python, install_source())}, and restart the kernel."
    if "ipykernel" not in found:
        return Check("note", f"{name} has no working ipykernel.", pip_install(python, "--upgrade", "ipykernel"))
    if fault := found.get("jupyter_wes fault"):
        return Check("failed", f"{name} has a jupyter_wes that does not load: {fault}", install)
    if "jupyter_wes" not in found:
        remedy = install if found["python"] >= [3, 11] else "Those need a kernel of Python 3.11 or later."
        return Check("note", f"{name} has no jupyter_wes. {_HELPER}", remedy)
    if found["jupyter_wes"] != __version__:
        return Check("note", f"{name} has jupyter_wes {found['jupyter_wes']}, not {__version__}.", install)
    if int(found["ipykernel"].partition(".")[0]) < 7:
        text = f"{name} has ipykernel {found['ipykernel']}, where the chat waits while a cell runs."
        return Check("note", text, pip_install(python, "ipykernel>=7"))
    return Check("ok", f"{name} has jupyter_wes, and ipykernel {found['ipykernel']}.")
