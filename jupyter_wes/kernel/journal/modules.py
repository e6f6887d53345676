"""The user's own modules as this kernel loaded them, and how their files now differ.

Every Python kernel loads this, so it parses a module only when a cell reaches it. Only `reload_changed` runs any.
"""

import marshal
import os
import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache, lru_cache
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any, NamedTuple, cast
from weakref import WeakKeyDictionary

from IPython.core.getipython import get_ipython

from jupyter_wes.kernel.journal.outside import Files, Watch, read_on_import
from jupyter_wes.kernel.journal.walking import of_class
from jupyter_wes.notebook.code.bodies import compile_quietly
from jupyter_wes.notebook.code.calls import is_library
from jupyter_wes.notebook.code.definitions import TOP_LEVEL, Module, Source, Walk
from jupyter_wes.notebook.code.effects import Reach
from jupyter_wes.notebook.journal import ABSENT, Act, Kind, Subject, Value

RELOAD_CODE = "__import__('jupyter_wes.kernel.journal.modules', fromlist=['_']).reload_changed() and None or None"

_STANDARD = str(Path(os.__file__).parent) + os.sep
_OURS = str(Path(__file__).parents[2]) + os.sep
_UNKNOWN_TEXT = b"\0"  # It does not parse.
_UNKNOWN = Value("loaded from an earlier text")


class _Loaded(NamedTuple):
    spec: ModuleSpec  # An import or a reload makes a new one.
    file: str
    text: bytes


_loaded: dict[str, _Loaded] = {}
_seen: list[str] = []  # In the order of `sys.modules`, since two lists are much the quickest to compare.
_acts: WeakKeyDictionary[Reach, tuple[dict[str, Module | None], set[Act]]] = WeakKeyDictionary()
_autoreload_dates: dict[str, float | None] = {}
_files = Files()


def is_installed(file: str) -> bool:
    """Whether code from this file is Python's or a library's, and not the user's."""
    if file.startswith("<"):
        return not file.startswith(("<ipython", "<timed", "<stdin"))
    return file.startswith((_STANDARD, _OURS)) or "site-packages" in file or "dist-packages" in file


def namespace_of(module: object) -> dict[str, Any]:
    """A lazy module would load if it were asked."""
    return object.__getattribute__(module, "__dict__") if issubclass(type(module), ModuleType) else {}


def note_imports(_: object = None) -> None:
    """Called after each cell, while the files are still as they were imported."""
    modules = sys.modules
    new: set[str] = set()
    if (names := list(modules)) != _seen:
        new = set(names).difference(_seen)
        _seen[:] = names
    for name in [*new, *_loaded]:
        spec = namespace_of(modules.get(name)).get("__spec__")
        if type(spec) is not ModuleSpec or spec.name != name or not _is_users(spec):
            _loaded.pop(name, None)
        elif name not in _loaded or _loaded[name].spec is not spec:
            file = os.path.realpath(spec.origin) if spec.origin else ""
            _loaded[name] = _Loaded(spec, file, _text_as_imported(file, spec))
    if reloader := _reloader():
        _note_autoreloads(reloader)


def reached(reach: Reach, namespace: Mapping[str, object], held: Iterable[object] = ()) -> dict[Subject, Value]:
    """The definitions that a cell reaches, as loaded. Call it when the cell has run, and instead of `note_imports`.

    `held` are the functions and classes within the values that it read.
    """
    note_imports()
    return within_reach(reach, namespace, held)


def within_reach(reach: Reach, namespace: Mapping[str, object], held: Iterable[object]) -> dict[Subject, Value]:
    """As `reached`, in the modules that are known so far. It may be called before the cell runs."""
    if not _loaded:
        return {}
    names = {name for name in reach.full_names if "(" not in name and "[" not in name}
    held = list(held)
    for dotted in reach.dotted:
        root, dot, rest = dotted.partition(".")
        value = namespace.get(root)
        if issubclass(type(value), ModuleType):
            names.add(f"{namespace_of(value).get('__name__')}{dot}{rest}")
        elif issubclass(type(value), type):
            names.update(_full_names(value))
        else:
            held.append(value if type(value) is FunctionType else type(value))
    functions = {name for each in held if type(each) is FunctionType for name in _full_names(each)}
    classes = {name for each in held if type(each) is not FunctionType for name in _full_names(each)}
    attributes = reach.attributes | {name.rpartition(".")[2] for name in functions}  # They may be methods.
    texts = tuple((name, loaded.file, loaded.text) for name, loaded in _loaded.items())
    found = dict(_walked(texts, *map(frozenset, (reach.imports, names | functions, classes, attributes))))
    for file in {subject.file for subject in found} & read_on_import.keys():
        found.update((Subject(Kind.FILE, path), value) for path, value in read_on_import[file].items())
    return found


def loaded_names() -> list[str]:
    return list(_loaded)


def objects_of(subjects: Iterable[Subject]) -> Iterator[object]:
    """What those that are definitions now stand for."""
    by_file = {loaded.file: name for name, loaded in _loaded.items()}
    for subject in subjects:
        if subject.kind == Kind.CODE and subject.file in by_file:
            name, _, method = subject.name.partition(".")
            thing = namespace_of(sys.modules.get(by_file[subject.file])).get(name)
            if method and issubclass(type(thing), type):
                thing = of_class(cast(type, thing), "__dict__").get(method)
            if type(thing) is staticmethod or type(thing) is classmethod:
                thing = thing.__func__
            yield thing.fget if type(thing) is property else thing


@lru_cache(maxsize=128)
def _walked(
    texts: tuple[tuple[str, str, bytes], ...],
    imports: frozenset[str],
    names: frozenset[str],
    classes: frozenset[str],
    attributes: frozenset[str],
) -> Mapping[Subject, Value]:
    """`texts` are those of the loaded modules. While they stay, a cell that runs again need not be followed again."""
    walk = Walk(_as_loaded, attributes)
    for name in imports:
        walk.use_import(name)
    for name in names:
        walk.use(name)
    for name in classes:
        walk.use_instance(name)
    unknown = {file for _, file, text in texts if text is _UNKNOWN_TEXT}
    return {subject: _UNKNOWN if subject.file in unknown else value for subject, value in walk.finish().items()}


def on_disk(subjects: Iterable[Subject]) -> dict[Subject, Value]:
    """Of those that are definitions."""
    wanted = [subject for subject in subjects if subject.kind == Kind.CODE]
    texts = {file: _read(file) for file in {subject.file for subject in wanted}}
    return {s: ABSENT if (text := texts[s.file]) is None else Source.of(text).value(s.name) for s in wanted}


def acts_of(reaches: Sequence[Reach]) -> list[set[Act]]:
    """Of each cell, through the user's modules as the disk has them, imported or not. It is for `effects_of`."""
    find = cache(_as_saved)
    return [_acts_of_calls(reach, find) | _acts_of_imports(reach.imports, find) for reach in reaches]


def changed() -> list[str]:
    """The modules whose files differ from what was loaded, in more than comments and layout, or whose data does."""
    return sorted(name for name, loaded in _loaded.copy().items() if _differs(loaded))


def acting_reload() -> str:
    """Such as "`jobs`, whose top level uses the network", if `reload_changed` needs a yes of its own."""
    from jupyter_wes.kernel.journal.reloading import in_order
    from jupyter_wes.notebook.explaining import acts_text

    if not (names := changed()):
        return ""
    find = cache(_as_saved)
    saved = {name: module for name in _loaded.copy() if (module := find(name))}
    told = []
    for name in in_order(set(names) & saved.keys(), saved):
        module = saved[name]
        reach = module.source.top_level
        calls = map(module.absolute, reach.full_names)
        acts = module.source.acts_of(TOP_LEVEL) | _acts_of_imports(module.imported(), find)
        if acts := acts | _acts_of_names(calls, reach.attributes, find):
            told.append(f"`{name}`, whose top level {acts_text(acts)}")
    return ", and ".join(told)


def reload_changed() -> list[str]:
    """With the modules that import them. Returns their names. After a `ReloadError`, all are as they were."""
    from jupyter_wes.kernel.journal.reloading import reload_modules

    note_imports()
    if not (names := changed()):
        return []
    texts = {name: _read(loaded.file) for name, loaded in _loaded.items() if loaded.file}
    old = {name: module for name in _loaded if (module := _as_loaded(name))}
    shell: Any = get_ipython()
    namespace, history = (shell.user_ns, shell.history_manager.input_hist_parsed) if shell else ({}, [])
    data = {file: dict(paths) for file, paths in read_on_import.items()}
    outdated = {file: _outdated_data(file) for file in data}
    watch = Watch(_files, namespace, str(Path.cwd()))
    watch.start((), ())
    try:
        done = reload_modules(names, old, texts, namespace, history)
    except BaseException:
        read_on_import.update(data)
        raise
    finally:
        watch.stop()
    for file in {_loaded[name].file for name in done} & data.keys():  # It may no longer read them.
        for path in outdated[file] & _outdated_data(file):
            del read_on_import[file][path]
    for name in done:
        _loaded[name] = _loaded[name]._replace(text=texts[name] or b"")
        if reloader := _reloader():
            reloader.modules_mtimes[name] = _autoreload_dates[name] = _date(_loaded[name].file)
    note_imports()
    return done


def _acts_of_calls(reach: Reach, find: Callable[[str], Module | None]) -> set[Act]:
    if (known := _acts.get(reach)) and all(find(name) == module for name, module in known[0].items()):
        return known[1]
    asked: dict[str, Module | None] = {}
    acts = _acts_of_names(reach.full_names, reach.attributes, lambda name: asked.setdefault(name, find(name)))
    _acts[reach] = asked, acts
    return acts


def _acts_of_names(names: Iterable[str], attributes: Collection[str], find: Callable[[str], Module | None]) -> set[Act]:
    walk = Walk(find, attributes, only_calls=True, enters=False)
    for name in names:
        maker, is_made, _ = name.partition("(")
        if is_made:
            walk.use_instance(maker)
        else:
            walk.use(name.partition("[")[0])
    walk.finish()
    places = walk.followed.items()
    return {act for (_, name), place in places if place.definition for act in place.module.source.acts_of(name)}


def _acts_of_imports(imports: Iterable[str], find: Callable[[str], Module | None]) -> set[Act]:
    """A module that is loaded does not run again."""
    acts: set[Act] = set()
    queue = list(imports)
    for name in queue:
        more = {name.rpartition(".")[0]}
        if name and name not in sys.modules and (module := find(name)) and module.source.tree:
            acts |= module.source.acts_of(TOP_LEVEL)
            more |= module.imported()
        queue += more.difference(queue)
    return acts


def _full_names(value: Any) -> list[str]:
    """Of a function, or of a class and its bases. No metaclass is asked."""
    if type(value) is FunctionType:
        pairs = [
            (value.__module__, value.__qualname__),
            (value.__globals__.get("__name__"), value.__code__.co_qualname),
        ]
    elif issubclass(type(value), type):
        asked = vars(type)
        classes = asked["__mro__"].__get__(value)
        pairs = [(asked["__dict__"].__get__(c).get("__module__"), asked["__qualname__"].__get__(c)) for c in classes]
    else:
        return []
    return [f"{module}.{name}" for module, name in pairs if type(module) is str and module in _loaded]


def _is_users(spec: ModuleSpec) -> bool:
    if spec.origin is None:  # Such as a folder without an `__init__.py`.
        with suppress(KeyError):
            return any(not is_installed(folder) for folder in spec.submodule_search_locations or ())
        return False
    return spec.origin.endswith(".py") and not is_installed(spec.origin)


def _as_loaded(name: str) -> Module | None:
    loaded = _loaded.get(name)
    return Module(name, loaded.file, Source.of(loaded.text)) if loaded else None


def _as_saved(name: str) -> Module | None:
    spec = _find_spec(name)
    if spec is None or not _is_users(spec):
        return None
    return Module(name, spec.origin or "", Source.of(_read(spec.origin or "") or b""))


def _find_spec(name: str) -> ModuleSpec | None:
    """Unlike `importlib.util.find_spec`, it does not import the package."""
    if loaded := _loaded.get(name):
        return loaded.spec
    package, _, last = name.rpartition(".")
    if not last.isidentifier() or (name in sys.modules and name in _seen):
        return None
    if not package:
        return None if is_library(name) else PathFinder.find_spec(name)
    outer = _find_spec(package)
    return PathFinder.find_spec(last, list(outer.submodule_search_locations or ())) if outer else None


def _read(file: str) -> bytes | None:
    try:
        return Path(file).read_bytes()
    except OSError:
        return None


def _outdated_data(file: str) -> set[str]:
    return {path for path, value in read_on_import.get(file, {}).copy().items() if _files.version(path) != value}


def _differs(loaded: _Loaded) -> bool:
    if _outdated_data(loaded.file):
        return True
    if not loaded.file or (text := _read(loaded.file)) == loaded.text:
        return False
    return text is None or loaded.text is _UNKNOWN_TEXT or Source.of(text).digest != Source.of(loaded.text).digest


def _text_as_imported(file: str, spec: ModuleSpec) -> bytes:
    """The file may have changed since, as in a long cell, or Python may have taken old bytecode for it."""
    if not file:
        return b""
    if (text := _read(file)) is None:
        return _UNKNOWN_TEXT
    compiled = _read(spec.cached or "")
    if compiled is None:
        return text
    date, size = (int.from_bytes(compiled[start : start + 4], "little") for start in (8, 12))
    if (date, size) != (int(_date(file)) & 0xFFFFFFFF, len(text)):
        is_kept_up = (
            not sys.dont_write_bytecode and compiled[4] == 0 and os.access(Path(spec.cached or "").parent, os.W_OK)
        )
        return _UNKNOWN_TEXT if is_kept_up else text
    with suppress(OSError, SyntaxError, ValueError, EOFError):
        if _date(spec.cached or "") > max(_date(file), Path(file).stat().st_ctime):
            return text
        if marshal.loads(compiled[16:]) == compile_quietly(text):
            return text
    return _UNKNOWN_TEXT


def _note_autoreloads(reloader: Any) -> None:
    """Autoreload may patch a module without reloading it. It overlooks a change from before it was loaded."""
    for name, loaded in _loaded.copy().items():
        date = reloader.modules_mtimes.get(name)
        if date is not None and date in reloader.failed.values():
            _loaded[name] = loaded._replace(text=_UNKNOWN_TEXT)
        elif _autoreload_dates.get(name) not in (None, date) and date == _date(loaded.file):
            _loaded[name] = loaded._replace(text=_read(loaded.file) or b"")
        _autoreload_dates[name] = date


def _reloader() -> Any:
    shell: Any = get_ipython()
    return getattr(shell.magics_manager.registry.get("AutoreloadMagics"), "_reloader", None) if shell else None


def _date(file: str) -> float:
    try:
        return Path(file).stat().st_mtime
    except OSError:
        return 0
