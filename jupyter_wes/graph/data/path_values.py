"""What `pathlib`, `os.path`, `glob` and `argparse` give. A path is a string, so it can be formatted and added to."""

import posixpath
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import islice, product
from pathlib import Path

from jupyter_wes.graph.data.paths import is_absolute, joined
from jupyter_wes.graph.data.values import HOLE, Call, Items, Outside, Text, Unknown, Value, either, options, texts

_MOST_PATHS = 50
_MOST_PARENTS = 6
_CONSTANTS = {"os.sep": "/", "os.path.sep": "/", "os.pardir": "..", "os.path.pardir": "..", "os.curdir": "."}


@dataclass(frozen=True)
class PathText(Text):
    pass


@dataclass(eq=False)
class Options(Value):
    """A parser of the command line, or its result. The defaults stand for what is given."""

    defaults: dict[str, Value] = field(default_factory=dict)


class PathValues:
    """`folders` are where the code may be running, from the root."""

    def __init__(self, root: Path, folders: tuple[str, ...]) -> None:
        self.folders = folders
        self._root = root.as_posix()

    def call(self, call: Call) -> Value | None:
        given = [argument.value for argument in call.positional]
        if isinstance(call.receiver, Options):
            return _option(call.receiver, call)
        if isinstance(call.receiver, Text):
            return self._method(call.name, call.receiver, given)
        if call.receiver is not None:
            return None
        match call.name:
            case "pathlib.Path" | "pathlib.PurePath" | "pathlib.PosixPath" | "os.path.join":
                return computed(joined, given) if given else PathText(".")
            case "os.getcwd" | "pathlib.Path.cwd":
                return PathText(self._absolute("."))
            case "pathlib.Path.home":
                return PathText("~")
            case "argparse.ArgumentParser":
                return Options()
            case "os.getenv" | "os.environ.get" if texts(default := call.given("1 default")):
                return default
            case "glob.glob" | "glob.iglob" if given:
                return Items([computed(_pattern, given[:1])], False)
            case "os.listdir":
                return Items([PathText("*")], False)
            case "os.path.abspath" | "os.path.realpath" if given:
                return computed(self._absolute, given[:1])
            case "os.fspath" | "os.path.normpath" | "os.path.expanduser" if given:
                return given[0]
            case "os.path.dirname" if given:
                return computed(_parent, given[:1])
            case "os.path.basename" if given:
                return computed(posixpath.basename, given[:1])
            case "os.path.splitext" if given:
                return Items([computed(_without_ending, given[:1]), computed(_ending, given[:1])])
        return None

    def attribute(self, holder: Value, name: str) -> Value | None:
        if isinstance(holder, Options):
            return holder.defaults.get(name) or Unknown()
        if isinstance(holder, Outside):
            return Text(constant) if (constant := _CONSTANTS.get(f"{holder.name}.{name}")) else None
        if not isinstance(holder, PathText):
            return None
        match name:
            case "parent":
                return PathText(_parent(holder.value))
            case "parents":
                paths = [_parent(holder.value)]
                for _ in range(_MOST_PARENTS):
                    paths.append(_parent(paths[-1]))
                return Items([PathText(path) for path in paths])
            case "name":
                return Text(posixpath.basename(holder.value))
            case "stem":
                return Text(_without_ending(posixpath.basename(holder.value)))
            case "suffix":
                return Text(_ending(holder.value))
        return None

    def _method(self, name: str, path: Text, given: list[Value]) -> Value | None:
        match name:
            case "resolve" | "absolute":
                return computed(self._absolute, [path])
            case "expanduser" | "as_posix":
                return path
            case "joinpath":
                return computed(joined, [path, *given])
            case "with_suffix" if given:
                return computed(lambda old, ending: _without_ending(old) + ending, [path, given[0]])
            case "with_name" if given:
                return computed(lambda old, new: joined(_parent(old), new), [path, given[0]])
            case "with_stem" if given:
                return computed(lambda old, new: joined(_parent(old), new + _ending(old)), [path, given[0]])
            case "glob" | "rglob" | "iterdir":
                below = [Text("**")] if name == "rglob" else []
                return Items([computed(joined, [path, *below, computed(_pattern, given[:1] or [Text("*")])])], False)
        return None

    def _absolute(self, path: str) -> str:
        """Where the folder is in doubt, the path stays relative, so that the disk can still decide."""
        if len(self.folders) > 1 or path.startswith(HOLE):
            return path
        return posixpath.normpath(joined(self._root, self.folders[0], path))


def computed(function: Callable[..., str], values: list[Value]) -> Value:
    """For each combination of the strings that the values may be."""
    ways = product(*(strings(value) or [HOLE] for value in values))
    return either(PathText(path) for path in dict.fromkeys(function(*way) for way in islice(ways, _MOST_PATHS)))


def strings(value: Value | None) -> list[str]:
    return list(dict.fromkeys(text.value for text in texts(value)))[:_MOST_PATHS]


def _option(parser: Options, call: Call) -> Value | None:
    if call.name == "add_argument" and any(isinstance(one, Text) for one in options(call.given("default"))):
        flags = [flag for argument in call.all_given("dest *") for flag in strings(argument.value)]
        name = min(flags, key=lambda flag: flag.startswith("-") and not flag.startswith("--"), default="")
        parser.defaults[name.lstrip("-").replace("-", "_")] = computed(str, [call.keywords["default"].value])
    return Items([parser, Unknown()]) if call.name == "parse_known_args" else parser


def _parent(path: str) -> str:
    path = posixpath.normpath(path.replace("\\", "/"))
    if path == HOLE:
        return path
    if posixpath.basename(path) in (".", "..") and not is_absolute(path):
        return posixpath.normpath(f"{path}/..")
    return posixpath.dirname(path) or "."


def _pattern(glob: str) -> str:
    return re.sub(r"(?:\?|\[[^\]/]+\])+", "*", glob)


def _without_ending(path: str) -> str:
    return posixpath.splitext(path)[0]


def _ending(path: str) -> str:
    return posixpath.splitext(path)[1]
