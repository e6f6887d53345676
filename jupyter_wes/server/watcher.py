"""The process that keeps one workspace's graph fresh. It prints a line of JSON for each change of state."""

import json
import os
import sys
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

import watchfiles

from jupyter_wes.base.errors import WesError
from jupyter_wes.base.imports import spare_data_frames
from jupyter_wes.base.threads import in_thread
from jupyter_wes.graph.indexer import Index
from jupyter_wes.graph.scanner import may_be_read
from jupyter_wes.server.indexes import IndexState
from jupyter_wes.workspace.identity import identify
from jupyter_wes.workspace.root import Workspace

_REPORT_SECONDS = 0.2
_POLL_SECONDS = 5  # Where the system cannot watch.
_RETRY_SECONDS = 60  # After a long try, such as listing a folder that is then refused. A full disk fails at once.
_RULE_FILES = (".gitignore", ".wes.toml", "pyvenv.cfg")


class Watcher:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._index = Index(workspace)
        self._began = 0.0
        self._reported = 0.0

    def run(self) -> None:
        while True:
            try:
                self._follow(self._update())
            except WesError as error:
                _report(IndexState.ERROR, message=str(error))
                time.sleep(min(1 + 20 * (time.monotonic() - self._began), _RETRY_SECONDS))
            except (OSError, RuntimeError):  # Out of watches, or a folder has just gone.
                time.sleep(_POLL_SECONDS)

    def _follow(self, folders: set[Path]) -> None:
        """Returns when there are other folders to watch."""

        def matters(_: watchfiles.Change, name: str) -> bool:
            path = Path(name)
            if path in folders or path.parent not in folders:  # A recursive watch also hears of .git and environments.
                return path in folders
            return may_be_read(path.name) or path.name in _RULE_FILES or path.is_dir()

        # Linux needs a watch for each folder, and an environment or node_modules would use them all up.
        by_folder = sys.platform == "linux"
        batches = watchfiles.watch(
            *(folders if by_folder else [self._workspace.root]),
            recursive=not by_folder,
            watch_filter=matters,
            rust_timeout=500,
            yield_on_timeout=True,
            ignore_permission_denied=True,
        )
        for number, changes in enumerate(batches):
            paths = [Path(name) for _, name in changes]
            # The first round catches what changed before the watch began. Git's own files are not watched.
            is_due = number == 0 or self._index.scanner.has_new_rules
            if paths and not is_due and all(_is_source_file(path, folders) for path in paths):
                self._update([path.relative_to(self._workspace.root).as_posix() for path in paths])
            elif (paths or is_due) and self._update() != folders:
                return
            if any(Path(name) in folders and change != watchfiles.Change.modified for change, name in changes):
                return  # A folder that was made anew has lost its watch.

    def _update(self, changed: list[str] | None = None) -> set[Path]:
        self._began = self._reported = time.monotonic()
        root = self._workspace.root
        if not root.is_dir() or identify(root, self._workspace.home).key != self._workspace.key:
            raise WesError("The project has moved.")  # What is there now must not get into its graph.
        summary = self._index.update(self._progress, changed)
        _report(
            IndexState.READY,
            files=summary.files,
            symbols=summary.symbols,
            edges=summary.edges,
            skipped=len(summary.skipped),
        )
        return {self._workspace.root / folder for folder in self._index.scanner.folders}

    def _progress(self, done: int, total: int) -> None:
        if time.monotonic() - self._reported > _REPORT_SECONDS:
            self._reported = time.monotonic()
            _report(IndexState.INDEXING, done=done, total=total)


def _is_source_file(path: Path, folders: set[Path]) -> bool:
    """Whether a change to it can be indexed without listing the workspace again."""
    if not may_be_read(path.name) or path.name in _RULE_FILES:
        return False
    return path.parent in folders and path not in folders and not path.is_dir() and path.as_posix().isprintable()


def _report(state: IndexState, **details: object) -> None:
    print(json.dumps({"state": state, **details}), flush=True)


def _take_input() -> int:
    """On Windows, a DLL that loads looks at standard input, and would wait for a read that is pending there."""
    pipe = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    return pipe


def _exit_with_the_server(pipe: int) -> None:
    with suppress(OSError):
        os.read(pipe, 1)
    os._exit(0)


if __name__ == "__main__":
    spare_data_frames()
    in_thread("parent", partial(_exit_with_the_server, _take_input()))
    Watcher(identify(Path(sys.argv[1]), Path(sys.argv[2])).workspace).run()
