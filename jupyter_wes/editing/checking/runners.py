"""One command that runs some test files, in the way of the project's own runner."""

import re
import shlex
from collections.abc import Sequence
from posixpath import basename, dirname, relpath, splitext

_SCRIPTS = (".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx")
_FOLDER = re.compile(r"cd (\S+) && ")


def command_for(files: Sequence[str], known: Sequence[str]) -> str:
    """`known` are commands that run all tests. Empty if none of them can be told to run these files."""
    for command in known or ["pytest"]:
        folder = match[1] if (match := _FOLDER.match(command)) else "."
        inside = [path for file in files if not (path := relpath(file, folder)).startswith("..")]
        if arguments := _arguments(command, [f"./{path}" if path.startswith("-") else path for path in inside]):
            return f"{command} {shlex.join(arguments)}"
    return ""


def _arguments(command: str, files: list[str]) -> list[str]:
    *_, before, last = ["", *command.split()]
    python = [file for file in files if file.endswith(".py")]
    scripts = [file for file in files if file.endswith(_SCRIPTS)]
    classes = [splitext(basename(file))[0] for file in files if file.endswith(".java")]
    if last.endswith(("pytest", "unittest")):
        return python
    if before == "manage.py" or last.endswith("runtests.py"):  # They take the names of modules.
        return [splitext(relpath(file, dirname(last) or "."))[0].replace("/", ".") for file in python]
    if before == "npm":
        return scripts and ["--", *scripts]
    if before in ("pnpm", "yarn", "npx", "vitest"):
        return scripts
    if before == "mvn":
        return classes and [f"-Dtest={','.join(classes)}"]
    if before == "gradle":
        return [argument for name in classes for argument in ("--tests", name)]
    return []
