"""This process as a `LiveKernel`: it describes variables, functions, classes and modules for the model.

Every look has two limits: it enters no frame of the user's code, and it is given up if it takes long.
"""

import inspect
import linecache
import platform
import re
import sys
from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import Future, wait
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property, partial
from importlib import metadata
from types import BuiltinFunctionType, FrameType, FunctionType, MethodType, ModuleType
from typing import Any, TypeVar

from jupyter_wes.base.errors import WesError
from jupyter_wes.base.imports import module_files
from jupyter_wes.base.threads import in_thread
from jupyter_wes.context.data_files import clipped
from jupyter_wes.kernel.inspection.objects import (
    MISSING,
    Reached,
    class_attribute,
    column_names,
    first_rows,
    full_type,
    is_a,
    is_table,
    reach,
    short_type,
    structure_text,
    table_text,
    value_text,
)
from jupyter_wes.kernel.journal import modules, recorder
from jupyter_wes.kernel.journal.modules import is_installed, namespace_of
from jupyter_wes.notebook.live import ObjectKind, Origin, Seen
from jupyter_wes.notebook.staleness import Staleness
from jupyter_wes.syntax.document import Document

_T = TypeVar("_T")
PATIENCE_SECONDS = 2.0
_DOC_CHARACTERS = 1500
_BRIEF_CHARACTERS = 160
_SIGNATURE_CHARACTERS = 1200
_VALUE_CHARACTERS = 4000
_WRAPPERS = 8  # How many decorators are looked through.
_COMPILED = ("ufunc", "cython_function_or_method", "method_descriptor", "wrapper_descriptor")
_CELL_FILE = re.compile(r"^<|ipykernel_\d+[/\\]")

_stuck: dict[int, "Future[Any]"] = {}  # The looks that were given up and still run, by their object's id.


@dataclass(frozen=True)
class ThisKernel:
    shell: Any

    def variables(self) -> list[tuple[str, str]]:
        names = sorted(name for name in self.shell.user_ns.copy() if type(name) is str and name.isidentifier())
        found = ((name, self._variable(name)) for name in names if not name.startswith("_"))
        return [(name, short_type(thing)) for name, thing in found if not (thing is MISSING or is_a(thing, ModuleType))]

    def look(self, name: str, *, brief: bool = False, words: Collection[str] = ()) -> Seen | None:
        first, *attributes = name.split(".")
        return _seen(name, _reached(self._variable(first), attributes), brief, words)

    def look_in_modules(self, name: str) -> Seen | None:
        parts = name.split(".")
        for length in range(len(parts), 0, -1):
            if parts[0] != "__main__" and (module := sys.modules.get(".".join(parts[:length]))) is not None:
                return _seen(name, _reached(module, parts[length:]), False, ())
        return None

    def values(self, name: str) -> str:
        first, *attributes = name.split(".")
        steps = [_reached(self._variable(first), attributes[:length]) for length in range(len(attributes) + 1)]
        if steps[-1] is None:
            return ""
        # That way lie the environment's keys, and all else that the process holds.
        is_in_a_module = any(step and is_a(step.thing, ModuleType) for step in steps)
        if is_in_a_module or any(each.startswith("_") for each in attributes):
            return "Not shown: it is a module's, or private."
        thing = steps[-1].thing
        try:
            text = _carefully(thing, lambda: first_rows(thing) if is_table(thing) else f"{name} = {value_text(thing)}")
        except _UnseenError as error:
            return f"Not shown: {error}."
        return clipped(text, _VALUE_CHARACTERS)

    def columns(self) -> Mapping[str, Sequence[str]]:
        found = {}
        for name, _ in self.variables():
            if is_table(thing := self._variable(name)):
                with suppress(_UnseenError):
                    found[name] = _carefully(thing, partial(column_names, thing))
        return {name: columns for name, columns in found.items() if columns}

    def assess(self, document: Document, reached: int = 0) -> Staleness | None:
        cells = [(part.cell, part.id, part.text) for part in document.parts if part.cell and part.kind == "code"]
        return journal.assess(cells, reached) if (journal := recorder.current()) else None

    def module_files(self) -> Mapping[str, str]:
        return module_files()

    def changed_modules(self) -> list[str]:
        return modules.changed()

    def acting_reload(self) -> str:
        return modules.acting_reload()

    @property
    def reload_code(self) -> str:
        return modules.RELOAD_CODE

    def _variable(self, name: str) -> Any:
        """IPython's own names, such as `Out` and `_`, hold outputs."""
        thing = self.shell.user_ns.get(name, MISSING)
        return MISSING if self.shell.user_ns_hidden.get(name, MISSING) is thing else thing


def _reached(start: object, attributes: Sequence[str]) -> Reached | None:
    if start is MISSING:
        return None
    if not attributes:
        return Reached(start)
    try:
        return _carefully(start, lambda: reach(start, attributes))
    except _UnseenError:
        return None


def _seen(name: str, reached: Reached | None, brief: bool, words: Collection[str]) -> Seen | None:
    if reached is None:
        return None
    try:
        return _carefully(reached.thing, lambda: _described(name, reached, brief, words))
    except _UnseenError as error:
        kind = ObjectKind.TABLE if is_table(reached.thing) else ObjectKind.OBJECT
        return Seen(kind, f"{name}: {full_type(reached.thing)}; not looked into, since {error}")


def _described(name: str, reached: Reached, brief: bool, words: Collection[str]) -> Seen:
    thing = reached.thing
    if is_a(thing, ModuleType):
        return Seen(ObjectKind.MODULE, *_module_text(name, thing, brief))
    if _is_code(reached):
        is_method = reached.is_of_class and not is_a(reached.owner, type)
        return Seen(ObjectKind.METHOD if is_method else ObjectKind.CODE, *_code_text(name, reached, brief))
    head = f"{name}: {full_type(thing)}"
    origin = _origin_of(type(thing))
    if is_table(thing):
        return Seen(ObjectKind.TABLE, f"{head}, {table_text(thing, brief, words)}", origin)
    return Seen(ObjectKind.OBJECT, ", ".join(filter(None, [head, structure_text(thing, brief)])), origin)


# The limits of a look.


class _UnseenError(WesError):
    """The message is the cause, and holds nothing of the object."""


class _UsersCode(BaseException):
    """No library's `except Exception` swallows it."""


def _carefully(subject: object, look: Callable[[], _T]) -> _T:
    """Looks are static, but a library may call back: polars tries a lambda out to learn a lazy column's type."""
    was_stopped = False

    def stop_users_code(frame: FrameType, *_: object) -> None:
        nonlocal was_stopped
        if not is_installed(frame.f_code.co_filename) and not _is_finalizing(frame):
            was_stopped = True
            raise _UsersCode

    def watched() -> _T:
        sys.setprofile(stop_users_code)
        return look()

    key = id(subject)
    if key not in _stuck:
        future = in_thread("look", watched)
        if wait([future], PATIENCE_SECONDS).done:
            if was_stopped:
                raise _UnseenError("that would run the project's code")
            if error := future.exception():
                raise _UnseenError(f"that raised {type(error).__name__}")
            return future.result()
        _stuck[key] = future  # One thread at most waits for each object.
        future.add_done_callback(lambda _: _stuck.pop(key, None))
    raise _UnseenError("that takes too long")


def _is_finalizing(frame: FrameType | None) -> bool:
    """The garbage collector may run on any thread, and must not be stopped."""
    while frame and frame.f_code.co_name != "__del__":
        frame = frame.f_back
    return frame is not None


# Functions, classes and modules: where the user's are defined, and what a library's say of themselves.


def _is_code(reached: Reached) -> bool:
    thing = reached.thing
    if is_a(thing, type, FunctionType, MethodType, BuiltinFunctionType) or short_type(thing) in _COMPILED:
        return True
    is_descriptor = reached.is_of_class and inspect.getattr_static(type(thing), "__get__", None) is not None
    return is_descriptor or _inner(thing) is not None


def _code_text(name: str, reached: Reached, brief: bool) -> tuple[str, Origin | None]:
    thing = _unwrapped(reached.thing)
    origin = _origin_of(thing)
    is_computed = is_a(reached.thing, property, cached_property) or not (callable(thing) or is_a(thing, classmethod))
    label = _qualified(thing) or name.rpartition(".")[2]
    if is_computed:
        head = f"{name} is the property {label}, which was not evaluated"
    else:
        shows_defaults = origin is None and getattr(thing, "__module__", "") != "__main__"
        signature = _signature(_unwrapped(reached.thing, until="__signature__"), shows_defaults)
        head = f"{name} is {label}{clipped(signature, _BRIEF_CHARACTERS if brief else _SIGNATURE_CHARACTERS)}"
    if origin is None:
        head += f", from {_release(_module_name(thing, reached.owner))}"
    if reached.is_of_class and not is_a(reached.owner, type):
        head += f"; {name.rpartition('.')[0]} is a {full_type(reached.owner)}"
    doc = "" if origin else _doc(inspect.getdoc(thing), brief)
    return "\n".join(filter(None, [head, doc])), origin


def _module_name(thing: object, owner: object) -> str:
    """A compiled function may not name its module."""
    named = getattr(thing, "__module__", None) or getattr(getattr(thing, "__objclass__", None), "__module__", None)
    if named:
        return str(named)
    return str(namespace_of(owner).get("__name__")) if is_a(owner, ModuleType) else full_type(owner)


def _module_text(name: str, module: object, brief: bool) -> tuple[str, Origin | None]:
    names = namespace_of(module)
    own_name = str(names.get("__name__"))
    file = names.get("__file__")
    if isinstance(file, str) and not is_installed(file):
        return f"{name} is the module {own_name}", Origin("", file)
    head = f"{name} is the module {own_name}, from {_release(own_name)}"
    return f"{head}\n{_doc(names.get('__doc__'), brief)}".rstrip(), None


def _origin_of(thing: object) -> Origin | None:
    """None for a library's."""
    if is_a(thing, FunctionType):
        code = thing.__code__  # type: ignore[attr-defined]
        if is_installed(code.co_filename):
            return None
        if not _CELL_FILE.search(code.co_filename):
            return Origin(_qualified(thing), code.co_filename, code.co_firstlineno)
        lines = linecache.getlines(code.co_filename)[code.co_firstlineno - 1 :]
        return Origin(_qualified(thing), None, code.co_firstlineno, "".join(inspect.getblock(lines)).rstrip())
    if not isinstance(thing, type):
        return None
    module = class_attribute(thing, "__module__")
    file = namespace_of(sys.modules.get(module)).get("__file__")
    if module == "__main__":
        return Origin(_qualified(thing), None)
    return Origin(_qualified(thing), file) if isinstance(file, str) and not is_installed(file) else None


def _inner(thing: Any) -> Any:
    if is_a(thing, MethodType, staticmethod, classmethod):
        return thing.__func__
    if is_a(thing, property, cached_property):
        return thing.fget if is_a(thing, property) else thing.func
    wrapped = MISSING if is_a(thing, type) else inspect.getattr_static(thing, "__wrapped__", MISSING)
    return wrapped if callable(wrapped) else None


def _unwrapped(thing: Any, until: str = "") -> Any:
    """The function inside decorators, or the first layer with the attribute `until`."""
    for _ in range(_WRAPPERS):
        if (inner := _inner(thing)) is None or inspect.getattr_static(thing, until, None) is not None:
            break
        thing = inner
    return thing


def _qualified(thing: Any) -> str:
    name = class_attribute(thing, "__qualname__") if is_a(thing, type) else getattr(thing, "__qualname__", "")
    return str(name).replace("<locals>.", "")


def _signature(thing: Any, shows_defaults: bool) -> str:
    """Without annotations, which are long. The defaults of the user's own function may be the user's data."""
    try:
        signature = inspect.signature(thing)
    except (TypeError, ValueError):
        return ""
    bare = [
        p.replace(annotation=p.empty, default=p.default if shows_defaults or p.default is p.empty else ...)
        for p in signature.parameters.values()
    ]
    text = str(signature.replace(parameters=bare, return_annotation=signature.empty))
    return re.sub(r" at 0x[0-9a-fA-F]+", "", text).replace("=Ellipsis", "=...")


def _doc(doc: object, brief: bool) -> str:
    text = inspect.cleandoc(doc) if isinstance(doc, str) else ""
    return clipped(text.partition("\n\n")[0], _BRIEF_CHARACTERS) if brief else clipped(text, _DOC_CHARACTERS)


@cache
def _release(module: str) -> str:
    """The version that is loaded, which after an upgrade is not the one on disk."""
    library = module.partition(".")[0]
    if library in sys.stdlib_module_names or library not in sys.modules:
        return f"Python {platform.python_version()}"
    version = namespace_of(sys.modules[library]).get("__version__")
    with suppress(metadata.PackageNotFoundError):
        version = version if isinstance(version, str) else metadata.version(library)
    return f"{library} {version}" if isinstance(version, str) else library
