"""Which functions changed together, from git's history.

A cloned repository's config and attributes can name programs for git to start. So git is asked one thing there, where
HEAD and the objects are. The history is then read from a bare repository of our own that borrows those objects.
"""

import os
import re
import shutil
import subprocess
import tempfile
import time
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from posixpath import splitext
from typing import NamedTuple

from jupyter_wes.workspace.git import find_git
from jupyter_wes.workspace.platforms import NO_WINDOW

SECONDS = 2.0
_COMMITS = 40
_SWEEPING_FILES = 12  # A commit that touches more is a reformatting or a move.
_DEFINITION = (
    r"^[ \t]*((async|export|default)[ \t]+)*(def|class|function|public|private|protected|static)[ \t].*$"
    r"|^[ \t]{0,4}(async[ \t]+)?[A-Za-z_.$][A-Za-z0-9_.$]*(\(.*\{|[ \t]*<-[ \t]*function.*)$"
)
_NAME = re.compile(r"\bclass\s+(\w+)|([\w.]+)\s*<-|([\w$]+)\s*(?:<[^(]*>|\[[^(]*\])?\(")
_HUNK = re.compile(r"@@ -\S+ \+(\d+)\S* @@ ?(.*)")
_BEGINS_DEFINITION = re.compile(_DEFINITION)


class Change(NamedTuple):
    """A commit changed the definition with this short name, then at about this line."""

    path: str
    name: str
    line: int


class _Repository(NamedTuple):
    git: str
    folder: Path
    prefix: str  # The workspace's folder within it.
    head: str


def recent_commits(root: Path, path: str) -> tuple[tuple[Change, ...], ...]:
    """What each of the latest commits to a file changed, newest first. Nothing, if git cannot say so in time."""
    project = next((folder for folder in (root, *root.parents) if (folder / ".git").exists()), None)
    git = find_git(project) if project else None
    if project is None or git is None:
        return ()
    try:
        # Not in the root, which may be a bare repository that was committed as plain files.
        asked = [git, "--no-pager", "-C", str(project), "rev-parse", "--git-common-dir", "HEAD"]
        folder, head = _run(asked, {}, time.monotonic() + SECONDS).split("\n")[:2]
    except (OSError, ValueError, subprocess.SubprocessError):
        return ()
    is_hash = re.fullmatch(r"[0-9a-f]{40,64}", head)
    prefix = "".join(f"{name}/" for name in root.relative_to(project).parts)
    return _read(_Repository(git, project / folder, prefix, head), path) if is_hash else ()


@lru_cache(maxsize=128)
def _read(repository: _Repository, path: str) -> tuple[tuple[Change, ...], ...]:
    """A failure is cached too, so that a slow repository costs its wait once."""
    deadline = time.monotonic() + SECONDS
    prefix = repository.prefix
    with suppress(OSError, ValueError, subprocess.SubprocessError), tempfile.TemporaryDirectory() as own:
        _make_bare(Path(own), repository)
        places = {"GIT_DIR": own, "GIT_OBJECT_DIRECTORY": str(repository.folder / "objects")}
        places |= {"GIT_CONFIG_NOSYSTEM": "1", "GIT_CONFIG_GLOBAL": os.devnull, "GIT_ATTR_NOSYSTEM": "1"}
        git = [repository.git, "--no-pager", "-C", own, "-c", f"diff.wes.xfuncname={_DEFINITION}"]
        log = ["log", f"-{_COMMITS}", "--no-merges", "--no-renames", "--full-diff", "--name-only", "--format=%x00%H"]
        listed = _run([*git, *log, repository.head, "--", f":(literal){prefix}{path}"], places, deadline)
        commits = [entry.split("\n") for entry in listed.split("\0")[1:]]
        hashes = "".join(f"{lines[0]}\n" for lines in commits if len(list(filter(None, lines[1:]))) <= _SWEEPING_FILES)
        diff = ["diff-tree", "--stdin", "-r", "-U0", "--no-ext-diff", "--no-textconv", "--diff-filter=M"]
        return _changes(_run([*git, *diff, "--", f"*{splitext(path)[1]}"], places, deadline, hashes), prefix)
    return ()


def _make_bare(own: Path, repository: _Repository) -> None:
    for folder in ("refs", "info"):
        (own / folder).mkdir()
    (own / "HEAD").write_bytes(f"{repository.head}\n".encode())
    (own / "info/attributes").write_bytes(b"* diff=wes\n")
    sha256 = "repositoryformatversion = 1\n[extensions]\nobjectformat = sha256\n" if len(repository.head) > 40 else ""
    (own / "config").write_bytes(f"[core]\nbare = true\nquotepath = false\nbigFileThreshold = 1m\n{sha256}".encode())
    if (repository.folder / "shallow").is_file():
        shutil.copyfile(repository.folder / "shallow", own / "shallow")


def _run(command: list[str], variables: dict[str, str], deadline: float, given: str = "") -> str:
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    done = subprocess.run(
        command,
        input=given.encode(),
        capture_output=True,
        check=True,
        creationflags=NO_WINDOW,
        timeout=max(deadline - time.monotonic(), 0.001),
        env={**inherited, "GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": "", **variables},
    )
    return done.stdout.decode("utf-8", "replace")


def _changes(patches: str, prefix: str) -> tuple[tuple[Change, ...], ...]:
    commits = []
    for commit in re.split(r"(?m)^[0-9a-f]{40,64}$", patches)[1:]:
        changes: dict[Change, None] = {}
        for file in commit.split("\ndiff --git ")[1:]:
            header, *hunks = re.split(r"\n(?=@@ )", file)
            path = header.rpartition("\n+++ b/")[2].rstrip("\t\n")
            for hunk in hunks if path.startswith(prefix) else ():
                place, _, body = hunk.partition("\n")
                first = body.partition("\n")[0]
                if found := _HUNK.match(place):
                    # Git names the definition above a hunk, even where the hunk itself begins one.
                    heading = first[1:300] if _BEGINS_DEFINITION.match(first[1:300]) else found[2]
                    if name := _NAME.search(heading):
                        changes[Change(path.removeprefix(prefix), name[name.lastindex or 0], int(found[1]))] = None
        commits.append(tuple(changes))
    return tuple(commits)
