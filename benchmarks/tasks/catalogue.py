"""The tasks and their repositories, as the TOML files beside this one describe them."""

import tomllib
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict

FOLDER = Path(__file__).parent


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Repository(_Strict):
    """A revision is a commit of `url`, or without that a release of the PyPI project `name`."""

    name: str
    url: str = ""
    source_folders: tuple[str, ...] = ()  # Put on Python's path, as an editable install would.
    packages: tuple[str, ...] = ()
    left_out: tuple[str, ...] = ()  # Files of 4 MiB or more, which some mirrors of `url` lack.


class Check(_Strict):
    """All that is given must hold. The agent sees none of it."""

    tests: tuple[str, ...] = ()  # These files are first taken from the revision `fixed_in`.
    command: str = ""  # Exits with 0.
    script: str = ""  # Python, run in the checkout. `git show HEAD:PATH` gives a file as it was.
    in_kernel: str = ""  # Python, run in the live kernel.
    answer_has: tuple[str, ...] = ()  # Regular expressions, for the last answer.
    answer_lacks: tuple[str, ...] = ()
    changes_nothing: bool = False


class Solution(_Strict):
    """One way to pass the check, which shows that it can be passed."""

    files: tuple[str, ...] = ()  # Taken from the revision `fixed_in`.
    script: str = ""
    in_kernel: str = ""
    answer: str = ""


class Task(_Strict):
    """A small task has one place to read or change. A large one has several, or several turns."""

    id: str
    kind: Literal["bug", "refactoring", "question", "notebook", "conversation"]
    size: Literal["small", "large"]
    is_held_out: bool
    repository: Repository
    revision: str
    fixed_in: str = ""
    asks: tuple[str, ...]  # One for each turn.
    setup: str = ""  # Python, run in the checkout before anything else.
    notebook: str = ""  # It is open in a live kernel.
    cursor: int = 0  # The cells up to this one, counted from 1, have been run.
    check: Check
    solution: Solution


def load_tasks() -> dict[str, Task]:
    repositories = _read("repositories.toml")
    tasks = {}
    for file, is_held_out in (("development.toml", False), ("held_out.toml", True)):
        for name, fields in _read(file).items():
            repository = {"name": fields["repository"], **repositories[fields["repository"]]}
            given = {**fields, "id": name, "is_held_out": is_held_out, "repository": repository}
            tasks[name] = Task.model_validate(given)
    return tasks


def _read(name: str) -> dict[str, dict[str, str]]:
    return tomllib.loads((FOLDER / name).read_text("utf-8"))
