"""Where one run of a task happens: a copy of the repository with no history, a Python for it, and perhaps a kernel."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tarfile
import tempfile
import venv
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import nbformat
from filelock import FileLock
from jupyter_client.kernelspec import KernelSpec, KernelSpecManager
from jupyter_client.manager import KernelManager

from .catalogue import FOLDER, Repository, Task

_SECONDS = 3600  # For a turn, which includes a relay's waits.
_OUTPUTS = ("stream", "display_data", "execute_result", "error")
_COLOURS = re.compile(r"\x1b\[[0-9;]*m")
_GIT = ("git", "-c", "user.name=user", "-c", "user.email=user@example.org", "-c", "gc.auto=0")


class Cache:
    """Clones, releases and packages, which all runs share. A clone that is there already is used as it is."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder.resolve()
        self._folder.mkdir(parents=True, exist_ok=True)

    def copy(self, repository: Repository, revision: str, to: Path, files: Sequence[str] = ()) -> None:
        """All of the revision, or only `files`."""
        if repository.url:
            export = ["git", "-C", str(self._clone(repository)), "--work-tree", str(to), "checkout", revision, "--"]
            with tempfile.TemporaryDirectory() as scratch:  # The clone's own index stays as it is.
                environment = {**os.environ, "GIT_INDEX_FILE": f"{scratch}/index"}
                paths = files or [".", *(f":(exclude){path}" for path in repository.left_out)]
                subprocess.run([*export, *paths], env=environment, check=True, capture_output=True)
        elif files:
            for file in files:
                (to / file).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(self._release(repository, revision) / file, to / file)
        else:
            shutil.copytree(self._release(repository, revision), to, dirs_exist_ok=True)

    def packages(self, repository: Repository) -> Path:
        with self._making(f"{repository.name}-packages") as (folder, is_missing):
            if is_missing and repository.packages:
                _pip("install", "--target", str(folder / "site-packages"), *repository.packages)
        return folder / "site-packages"

    def _clone(self, repository: Repository) -> Path:
        with self._making(repository.name) as (folder, is_missing):
            if is_missing:
                subprocess.run(["git", "clone", "--quiet", "--bare", repository.url, str(folder)], check=True)
        return folder

    def _release(self, repository: Repository, version: str) -> Path:
        with self._making(f"{repository.name}-{version}") as (folder, is_missing):
            if is_missing:
                name = repository.name
                _pip("download", "--no-deps", "--no-binary", name, "--dest", str(folder), f"{name}=={version}")
                with tarfile.open(next(folder.glob("*.tar.gz"))) as archive:
                    archive.extractall(folder, filter="data")
        return next(path for path in folder.iterdir() if path.is_dir())

    @contextmanager
    def _making(self, name: str) -> Iterator[tuple[Path, bool]]:
        with FileLock(self._folder / f"{name}.lock"):
            yield self._folder / name, not (self._folder / name).exists()


def _pip(*arguments: str) -> None:
    subprocess.run([sys.executable, "-m", "pip", "--quiet", *arguments], check=True)


class Checkout:
    """Its commands see none of the user's variables, so no key of theirs can be spent."""

    def __init__(self, task: Task, cache: Cache, scratch: Path) -> None:
        self.task = task
        self.root = scratch / task.repository.name
        self.python = scratch / "venv/bin/python"
        self.environment = {
            "PATH": f"{self.python.parent}{os.pathsep}{os.defpath}",
            "HOME": str(scratch),
            "LANG": "C.UTF-8",
            "PYTHONDONTWRITEBYTECODE": "1",
        }
        self._cache = cache
        self.root.mkdir()
        cache.copy(task.repository, task.revision, self.root)
        self._make_python(scratch / "venv")
        if task.setup:
            self.run_python(task.setup).check_returncode()
        self.shell("git init --quiet").check_returncode()
        self.commit()

    def commit(self) -> None:
        self.shell(f"git add --all && {' '.join(_GIT)} commit --quiet --allow-empty -m Start").check_returncode()

    def shell(self, command: str, seconds: int = 600) -> subprocess.CompletedProcess[str]:
        return self.run(["bash", "-c", command], seconds)

    def run_python(self, script: str) -> subprocess.CompletedProcess[str]:
        """The script can import `helpers`, which the agent cannot."""
        return self.run(["env", f"PYTHONPATH={FOLDER.resolve()}", str(self.python), "-c", script])

    def run(self, command: list[str], seconds: int = _SECONDS) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            command,
            cwd=self.root,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            timeout=seconds,
        )

    def take_from_fix(self, files: Sequence[str]) -> None:
        if files:
            self._cache.copy(self.task.repository, self.task.fixed_in, self.root, files)

    def _make_python(self, prefix: Path) -> None:
        repository = self.task.repository
        venv.create(prefix, symlinks=True)
        packages = self._cache.packages(repository)
        lines = [*(str(self.root / folder) for folder in repository.source_folders), str(packages)]
        if self.task.notebook:  # ipykernel, and Wes for its magic.
            lines.append(f"import site; site.addsitedir({sysconfig.get_path('purelib')!r})")
        (next(prefix.glob("lib/*/site-packages")) / "task.pth").write_text("\n".join(lines) + "\n")
        for script in packages.glob("bin/*"):  # Each names the Python that installed it.
            copy = prefix / "bin" / script.name
            copy.write_bytes(f"#!{self.python}\n".encode() + script.read_bytes().partition(b"\n")[2])
            copy.chmod(0o755)


class Kernel:
    """The live kernel of a task's notebook."""

    def __init__(self, client: Any) -> None:
        self._client = client

    def run(self, code: str, cell_id: str | None = None) -> list[Any]:
        """The outputs, as a saved notebook holds them."""
        content = {"code": code, "silent": False, "store_history": True, "allow_stdin": False, "stop_on_error": False}
        request = self._client.session.msg("execute_request", content, metadata={"cellId": cell_id})
        self._client.shell_channel.send(request)
        outputs = []
        while True:
            message = self._client.get_iopub_msg(timeout=_SECONDS)
            if message["parent_header"].get("msg_id") != request["header"]["msg_id"]:
                continue
            if message["msg_type"] in _OUTPUTS:
                outputs.append(nbformat.v4.output_from_msg(message))  # type: ignore[no-untyped-call]
            elif message["content"].get("execution_state") == "idle":
                return outputs


def output_text(outputs: list[Any]) -> str:
    texts = (
        each.get("text") or "\n".join(each.get("traceback", ())) or each.get("data", {}).get("text/plain", "")
        for each in outputs
    )
    return _COLOURS.sub("", "\n".join(texts))


class _OneSpec(KernelSpecManager):
    python = ""

    def get_kernel_spec(self, kernel_name: str) -> KernelSpec:
        return KernelSpec(argv=[self.python, "-m", "ipykernel_launcher", "-f", "{connection_file}"], language="python")


@contextmanager
def live_kernel(checkout: Checkout, first: str = "") -> Iterator[Kernel | None]:
    """Runs `first` and then the notebook up to its cursor, and saves the outputs. None for a task with no notebook."""
    if not checkout.task.notebook:
        yield None
        return
    file = checkout.root / checkout.task.notebook
    specs = _OneSpec()
    specs.python = str(checkout.python)
    manager = KernelManager(kernel_spec_manager=specs)
    environment = {**checkout.environment, "JPY_SESSION_NAME": str(file)}
    manager.start_kernel(cwd=str(file.parent), env=environment, stderr=subprocess.DEVNULL)
    client = manager.client()
    client.start_channels()
    try:
        client.wait_for_ready(120)
        kernel = Kernel(client)
        kernel.run(first)
        notebook = read_notebook(file)
        for position, cell in enumerate(notebook.cells, 1):
            if cell.cell_type == "code":
                cell.outputs = kernel.run(cell.source, cell.id) if position <= checkout.task.cursor else []
        write_notebook(file, notebook)
        checkout.commit()
        yield kernel
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)


def read_notebook(file: Path) -> Any:
    """With an id for each cell, as JupyterLab gives them."""
    return nbformat.v4.upgrade(nbformat.read(file, 4))  # type: ignore[no-untyped-call]


def write_notebook(file: Path, notebook: Any) -> None:
    nbformat.write(notebook, file)  # type: ignore[no-untyped-call]


def why_unsolved(checkout: Checkout, kernel: Kernel | None, answer: str) -> str:
    """Empty if the task's check passes."""
    check = checkout.task.check
    if check.changes_nothing and (changed := checkout.shell("git diff --name-only HEAD").stdout):
        return f"It changed {changed}"
    if missing := [pattern for pattern in check.answer_has if not re.search(pattern, answer)]:
        return f"The answer lacks {missing}"
    if wrong := [pattern for pattern in check.answer_lacks if re.search(pattern, answer)]:
        return f"The answer has {wrong}"
    if kernel and check.in_kernel:
        outputs = kernel.run(check.in_kernel)
        if any(output.output_type == "error" for output in outputs):
            return output_text(outputs)
    if check.script and (ran := checkout.run_python(check.script)).returncode:
        return ran.stdout or "The script failed."
    checkout.take_from_fix(check.tests)
    if check.command and (ran := checkout.shell(check.command)).returncode:
        return ran.stdout or "The command failed."
    return ""
