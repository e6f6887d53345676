"""The environment layer: a few facts that code reads from the project and the kernel.

The project's files may be a stranger's, so only package names and version numbers come out of them.
"""

import json
import platform
import re
import sys
import tomllib
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from importlib import metadata
from itertools import islice
from os.path import lexists
from pathlib import Path
from posixpath import splitext
from typing import Any

from jupyter_wes.base.errors import WesError
from jupyter_wes.graph.model import is_test_path
from jupyter_wes.graph.queries import Graph
from jupyter_wes.memory import gate
from jupyter_wes.memory.entries import Draft, Layer, Source
from jupyter_wes.memory.prompt_injection import is_prompt_injection
from jupyter_wes.memory.store import Memories
from jupyter_wes.syntax.document import read_document
from jupyter_wes.workspace.root import Workspace

_VERSION = r"\d{1,8}(?:\.\d{1,8}){0,3}(?:(?:a|b|rc|\.post|\.dev)\d{1,8})?"
_BOUND = re.compile(rf"(?:==?|[<>~]=?|\^)?{_VERSION}(?:\.[*x])?", re.ASCII)
_NAME = re.compile(r"(?:@[a-z0-9]{1,16}/)?[a-z0-9]{1,20}(?:[._-][a-z0-9]{1,20}){0,2}")
_REQUIREMENT = re.compile(r"\s*([\w.-]+)(?:\[[\w, -]*\])?\s*\(?([<>=~!][^;#)\\]*)?\)?\s*(?:[;#\\].*)?")
_CONDA_ITEM = re.compile(r"^[ \t]*- (?:[\w-]{1,40}::)?(.+)$", re.MULTILINE)
_NODE_RUNNERS = {"pnpm-lock.yaml": "pnpm test", "yarn.lock": "yarn test"}
_OWN_RUNNERS = ("runtests.py", "tests/runtests.py")
# Only so much of a command is kept, since its other words may come from anywhere.
_TEST_RUN = re.compile(
    r"(?:cd [\w./-]{1,40} && )?(?:PYTHONPATH=[\w./:-]{1,40} )?(?:(?:uv|poetry|pdm|hatch|pixi) run )?(?:\.?venv/bin/)?"
    r"(?:pytest|python3? (?:-m pytest|-m unittest|manage\.py test|(?:tests/)?runtests\.py)"
    r"|(?:npm|pnpm|yarn|mvn|gradle|make) test|npx (?:jest|vitest run|mocha))(?= |$)",
    re.ASCII,
)
_TESTS_SLOT = "environment:tests"
_HAVE_PASSED = "Tests have passed with"
_OTHER_RUNNERS = {"pom.xml": "mvn test", "build.gradle": "gradle test", "build.gradle.kts": "gradle test"}
_LANGUAGES = {
    ".py": "Python",
    ".ipynb": "notebooks",
    **dict.fromkeys((".ts", ".tsx"), "TypeScript"),
    **dict.fromkeys((".js", ".jsx", ".mjs", ".cjs"), "JavaScript"),
    ".java": "Java",
    ".r": "R",
    ".jl": "Julia",
}
_DISTRIBUTIONS = {
    "sklearn": "scikit-learn",
    "skimage": "scikit-image",
    "cv2": "opencv-python",
    "PIL": "pillow",
    "yaml": "pyyaml",
    "bs4": "beautifulsoup4",
    "dateutil": "python-dateutil",
}
_MOST_PACKAGES = 8
_MOST_LOOKUPS = 40
_FILES_READ = 100
_BYTES_READ = 100_000
_IMPORT = re.compile(rb'(?:^[ \t]*"?|"source": \[?"|\\n)(?:import|from) ([A-Za-z]\w*)', re.MULTILINE)
_KERNEL_SLOT = "environment:kernel"


def refresh_environment(memories: Memories, graph: Graph, *, in_kernel: bool) -> None:
    """`in_kernel` says that this process is the user's own environment, so that what is installed here is theirs."""
    stored = {memory.slot: memory.text for memory in memories.entries(Layer.ENVIRONMENT)}
    root = graph.workspace.root
    paths = graph.paths()
    manifests = _Manifests(graph.workspace)
    declared = manifests.python_packages()
    knows_kernel = in_kernel or _KERNEL_SLOT in stored
    facts = {
        "environment:pins": "" if knows_kernel else _sentence("The project asks for", _pins(declared)),
        "environment:node": _sentence("package.json asks for", _pins(manifests.node_packages())),
    }
    if in_kernel:
        facts[_KERNEL_SLOT] = _sentence("The kernel has", _installed(root, [*_imported(root, paths), *declared]))
    if paths:  # With none, the first index may still be under way.
        facts["environment:languages"] = _sentence("Languages:", _languages(paths))
    commands = manifests.test_commands(paths)
    if (commands or paths) and not stored.get(_TESTS_SLOT, "").startswith(_HAVE_PASSED):
        facts[_TESTS_SLOT] = _sentence("Tests run with", [f"`{command}`" for command in commands])
    for slot, text in facts.items():
        if text == stored.get(slot, ""):
            continue
        if text and not gate.refusal(text):
            memories.add(Draft(text, Layer.ENVIRONMENT, Source.CODE, slot=slot))
        else:
            memories.clear_slot(slot)


def note_passed_command(memories: Memories, command: str) -> None:
    """A way of running the tests that has worked takes the place of the one that the manifests suggest."""
    if runner := _TEST_RUN.match(command):
        memories.add(Draft(f"{_HAVE_PASSED} `{runner[0]}`.", Layer.ENVIRONMENT, Source.CODE, slot=_TESTS_SLOT))


def known_test_commands(memories: Memories) -> list[str]:
    """Those that the model is told of."""
    told = (memory.text for memory in memories.entries(Layer.ENVIRONMENT) if memory.slot == _TESTS_SLOT)
    return re.findall("`([^`]+)`", next(told, ""))


def _sentence(start: str, items: list[str]) -> str:
    return f"{start} {', '.join(items)}." if items else ""


def _languages(paths: list[str]) -> list[str]:
    counts = Counter(filter(None, (_LANGUAGES.get(splitext(path)[1].lower()) for path in paths)))
    return [language for language, _ in counts.most_common(4)]


def _pins(declared: dict[str, str]) -> list[str]:
    """Sorted, so that a file cannot arrange its names into a sentence."""
    return sorted([f"{name} {bounds}" for name, bounds in declared.items() if bounds][:_MOST_PACKAGES])


def _imported(root: Path, paths: list[str]) -> list[str]:
    """What the files nearest to the root import from outside the project, the most used first."""
    sources = sorted((path for path in paths if path.endswith((".py", ".ipynb"))), key=lambda path: path.count("/"))
    own = {splitext(part)[0] for path in sources[:_FILES_READ] for part in path.split("/") if path.endswith(".py")}
    counts: Counter[str] = Counter()
    for path in sources[:_FILES_READ]:
        with suppress(OSError):
            if (root / path).is_file():
                with (root / path).open("rb") as file:
                    counts.update({name.decode() for name in _IMPORT.findall(file.read(_BYTES_READ))})
    names = sorted(counts.keys() - own - sys.stdlib_module_names, key=lambda name: (-counts[name], name))
    return [_DISTRIBUTIONS.get(name, name) for name in names]


def _installed(root: Path, names: list[str]) -> list[str]:
    # A kernel has the project's folder on its path, and metadata found there would be the project's own word.
    folders = [Path(entry) for entry in sys.path if Path(entry).is_absolute()]
    trusted = [str(f) for f in folders if f.is_relative_to(sys.prefix) or not f.resolve().is_relative_to(root)]
    wanted = list(dict.fromkeys(name.lower().replace("_", "-") for name in names))[:_MOST_LOOKUPS]
    found = (f"{name} {version}" for name in wanted if _is_package_name(name) and (version := _version(name, trusted)))
    return [f"Python {platform.python_version()}", *sorted(islice(found, _MOST_PACKAGES))]


def _version(name: str, folders: list[str]) -> str | None:
    with suppress(OSError, ValueError, KeyError, TypeError):  # A half-installed package.
        for distribution in metadata.distributions(name=name, path=folders):
            match = re.match(_VERSION, distribution.version, re.ASCII)
            return match[0] if match else None
    return None


class _Manifests:
    """What a project declares. A file that is missing, broken or of an unexpected shape declares nothing."""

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
        own_runner = next(filter(self._has, _OWN_RUNNERS), None)
        if own_runner and "pytest" not in configured:
            commands.append(f"python {own_runner}")
        elif "pytest" in configured or self._has("pytest.ini") or has_tests:
            is_django = self._has("manage.py") and "pytest" not in configured
            commands.append("python manage.py test" if is_django else "pytest")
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


def _is_package_name(name: str) -> bool:
    return _NAME.fullmatch(name) is not None and not is_prompt_injection(re.sub(r"[._/-]", " ", name))


def _inside(value: Any, kind: type, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, kind) else kind()


def _checked(declared: list[tuple[str, Any]]) -> dict[str, str]:
    packages: dict[str, str] = {}
    for name, wanted in declared[:200]:
        bounds = wanted.replace(" ", "").strip().split(",")[:2] if isinstance(wanted, str) else []
        if _is_package_name(name.lower()):
            packages[name.lower()] = ",".join(filter(_BOUND.fullmatch, bounds)) or packages.get(name.lower(), "")
    return packages
