"""What a project declares. Its files may be a stranger's, so only package names and version numbers come out."""

import json
import re
import tomllib
from collections.abc import Callable
from functools import cached_property
from os.path import lexists
from typing import Any

from jupyter_wes.errors import WesError
from jupyter_wes.graph.model import is_test_path
from jupyter_wes.memory.planting import plants_instructions
from jupyter_wes.syntax.document import read_document
from jupyter_wes.workspace.root import Workspace

VERSION = r"\d{1,8}(?:\.\d{1,8}){0,3}(?:(?:a|b|rc|\.post|\.dev)\d{1,8})?"
_BOUND = re.compile(rf"(?:==?|[<>~]=?|\^)?{VERSION}(?:\.[*x])?", re.ASCII)
_NAME = re.compile(r"(?:@[a-z0-9]{1,16}/)?[a-z0-9]{1,20}(?:[._-][a-z0-9]{1,20}){0,2}")
_REQUIREMENT = re.compile(r"\s*([\w.-]+)(?:\[[\w, -]*\])?\s*\(?([<>=~!][^;#)\\]*)?\)?\s*(?:[;#\\].*)?")
_CONDA_ITEM = re.compile(r"^[ \t]*- (?:[\w-]{1,40}::)?(.+)$", re.MULTILINE)
_NODE_RUNNERS = {"pnpm-lock.yaml": "pnpm test", "yarn.lock": "yarn test"}
_OTHER_RUNNERS = {"pom.xml": "mvn test", "build.gradle": "gradle test", "build.gradle.kts": "gradle test"}


class Manifests:
    """A file that is missing, broken or of an unexpected shape declares nothing."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    def python_packages(self) -> dict[str, str]:
        """Each name with its bounds, which may be empty."""
        conda = self._text("environment.yml").partition("dependencies:")[2]
        lines = [
            *_inside(self._pyproject, list, "project", "dependencies"),
            *self._text("requirements.txt").splitlines(),
            *_CONDA_ITEM.findall(conda),
        ]
        matches = (_REQUIREMENT.fullmatch(line) for line in lines if isinstance(line, str) and len(line) < 200)
        poetry = _inside(self._pyproject, dict, "tool", "poetry", "dependencies")
        python = {"python": _inside(self._pyproject, str, "project", "requires-python")}
        declared = _checked([*python.items(), *poetry.items(), *((m[1], m[2]) for m in matches if m)])
        return {name: bounds for name, bounds in declared.items() if bounds or name not in ("python", "pip")}

    def node_packages(self) -> dict[str, str]:
        return _checked(list(_inside(self._package_json, dict, "dependencies").items()))

    def test_commands(self, paths: list[str]) -> list[str]:
        """Chosen among fixed commands, never copied from a file."""
        if re.search(r"^test[ \t]*:(?!=)", self._text("Makefile"), re.MULTILINE):
            return ["make test"]
        commands = []
        configured = "".join(map(self._text, ("pyproject.toml", "setup.cfg", "tox.ini", "requirements.txt")))
        has_tests = any(path.endswith(".py") and is_test_path(path) for path in paths)
        if "pytest" in configured or self._has("pytest.ini") or has_tests:
            commands.append(
                "python manage.py test" if self._has("manage.py") and "pytest" not in configured else "pytest"
            )
        script = _inside(self._package_json, str, "scripts", "test")
        if script and "no test specified" not in script:
            commands.append(next((run for lock, run in _NODE_RUNNERS.items() if self._has(lock)), "npm test"))
        commands += dict.fromkeys(run for file, run in _OTHER_RUNNERS.items() if self._has(file))
        if self._has("tests/testthat.R"):
            commands.append("Rscript -e 'devtools::test()'")
        if self._has("test/runtests.jl"):
            commands.append("julia --project -e 'using Pkg; Pkg.test()'")
        return commands

    @cached_property
    def _pyproject(self) -> Any:
        return self._parsed("pyproject.toml", tomllib.loads)

    @cached_property
    def _package_json(self) -> Any:
        return self._parsed("package.json", json.loads)

    def _parsed(self, name: str, parse: Callable[[str], Any]) -> Any:
        try:
            return parse(self._text(name))
        except (ValueError, RecursionError):
            return None

    def _has(self, name: str) -> bool:
        return lexists(self._workspace.root / name)

    def _text(self, name: str) -> str:
        file = self._workspace.root / name
        try:
            return "" if file.is_symlink() else "".join(part.text for part in read_document(file).parts)
        except (WesError, OSError):
            return ""


def is_package_name(name: str) -> bool:
    return _NAME.fullmatch(name) is not None and not plants_instructions(re.sub(r"[._/-]", " ", name))


def _inside(value: Any, kind: type, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, kind) else kind()


def _checked(declared: list[tuple[str, Any]]) -> dict[str, str]:
    packages: dict[str, str] = {}
    for name, wanted in declared[:200]:
        bounds = wanted.replace(" ", "").strip().split(",")[:2] if isinstance(wanted, str) else []
        if is_package_name(name.lower()):
            packages[name.lower()] = ",".join(filter(_BOUND.fullmatch, bounds)) or packages.get(name.lower(), "")
    return packages
