"""What an answer from the graph has not looked at. Whatever says "none" or "all" says these sentences beside it."""

from collections.abc import Collection, Iterable

from jupyter_wes.base.text import first_few
from jupyter_wes.graph.lookup import Lookup, may_hold_code
from jupyter_wes.graph.model import MOST_GUESSED_CLASSES, Skipped, Symbol, not_looked_at
from jupyter_wes.graph.resolve.languages import language_of
from jupyter_wes.syntax.extract import family_of, is_config


def unread_code(graph: Lookup, paths: Iterable[str], names: Collection[str]) -> list[Skipped]:
    """What could use these names of these files unseen: a skipped file or folder, or code that does not parse."""
    families = set(map(family_of, paths))

    def could_use_them(path: str) -> bool:
        family = "script" if is_config(path) else family_of(path)
        return may_hold_code(path) and (family is None or family in families)  # A notebook may be in any language.

    return [one for one in graph.unread(names) if could_use_them(one.path)]


def unread_around(graph: Lookup, symbols: Collection[Symbol]) -> tuple[str, ...]:
    return not_looked_at(unread_code(graph, {s.path for s in symbols}, {s.short_name for s in symbols}))


def not_followed(symbols: Iterable[Symbol], depth: int) -> tuple[str, ...]:
    names = [symbol.full_name if symbol.name.startswith("<") else symbol.name for symbol in symbols]
    listed = first_few(list(dict.fromkeys(names)))
    return (f"Not followed beyond depth {depth}: the callers of {listed}.",) if names else ()


def not_guessed(method: Symbol, classes: int) -> tuple[str, ...]:
    """`classes` is how many unrelated classes have a method of that name."""
    name = method.short_name
    is_common = classes > MOST_GUESSED_CLASSES or name in language_of(family_of(method.path)).common_methods
    if not is_common or name in ("__init__", "constructor"):
        return ()
    return (f"Not listed: calls of {name} on an object of unknown class, since the name is too common.",)
