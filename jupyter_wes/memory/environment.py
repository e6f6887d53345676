"""The environment layer: a few facts that code reads from the project and the kernel."""

import platform
import re
import sys
from collections import Counter
from contextlib import suppress
from importlib import metadata
from itertools import islice
from pathlib import Path
from posixpath import splitext

from jupyter_wes.graph.queries import Graph
from jupyter_wes.memory import gate
from jupyter_wes.memory.entries import Draft
from jupyter_wes.memory.manifests import VERSION, Manifests, is_package_name
from jupyter_wes.memory.store import Memories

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
_MOST_PACKAGES, _MOST_LOOKUPS = 8, 40
_FILES_READ, _BYTES_READ = 100, 100_000
_IMPORT = re.compile(rb'(?:^[ \t]*"?|"source": \[?"|\\n)(?:import|from) ([A-Za-z]\w*)', re.MULTILINE)
_KERNEL_SLOT = "environment:kernel"


def refresh_environment(memories: Memories, graph: Graph, *, in_kernel: bool) -> None:
    """`in_kernel` says that this process is the user's own environment, so that what is installed here is theirs."""
    stored = {memory.slot: memory.text for memory in memories.entries("environment")}
    root, paths = graph.workspace.root, graph.paths()
    manifests = Manifests(graph.workspace)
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
    if (commands := manifests.test_commands(paths)) or paths:
        facts["environment:tests"] = _sentence("Tests run with", [f"`{command}`" for command in commands])
    for slot, text in facts.items():
        if text != stored.get(slot, ""):
            if text and not gate.refusal(text):
                memories.add(Draft(text, "environment", "code", slot=slot))
            else:
                memories.clear_slot(slot)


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
    found = (f"{name} {version}" for name in wanted if is_package_name(name) and (version := _version(name, trusted)))
    return [f"Python {platform.python_version()}", *sorted(islice(found, _MOST_PACKAGES))]


def _version(name: str, folders: list[str]) -> str | None:
    with suppress(OSError, ValueError, KeyError, TypeError):  # A half-installed package.
        for distribution in metadata.distributions(name=name, path=folders):
            return match[0] if (match := re.match(VERSION, distribution.version, re.ASCII)) else None
    return None
