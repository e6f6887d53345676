"""How definitions and facts are numbered, and which facts an edit changes.

A *ref* names a definition: its file's id above, and its key in the lower 32 bits.
"""

import zlib
from collections.abc import Iterable
from posixpath import basename, dirname
from typing import Any

from jupyter_wes.syntax.facts import FUNCTION_KINDS, MODULE, TYPE_KINDS, Definition, Expr, FileFacts

KEY_BITS = 32
KEY_MASK = (1 << KEY_BITS) - 1
ABSENT: Expr = ("absent",)
SHAPE, SIGNATURE, ANNOTATED, RESULT = "<shape>", "<signature>", "<annotated>", "<result>"
MEMBERS, FILE = "<members>", "<file>"


def file_of(ref: int) -> int:
    """The ref of the module that holds a definition."""
    return ref & ~KEY_MASK


def fact(ref: int, name: str) -> int:
    """A fact's number. Two may share one, which only costs needless work."""
    return zlib.crc32(name.encode(), (ref ^ (ref >> KEY_BITS) * 0x9E3779B1) & KEY_MASK)


def mentions_of(facts: FileFacts) -> set[str]:
    """The names under which other files look this one up, each behind a letter.

    They are its methods (m), properties (g), functions (f), calls (c), Java types (t) and protocols (p).
    """
    found = set(_defined(facts))
    return found | {"c" + name for name in facts.calls}


def _defined(facts: FileFacts) -> dict[str, list[int]]:
    found: dict[str, list[int]] = {}
    for d in facts.definitions.values():
        if d.kind == "method":
            for letter in "mg" if "property" in d.flags else "m":
                found.setdefault(letter + d.short_name, []).append(d.key)
        elif d.kind in (*FUNCTION_KINDS, *TYPE_KINDS, "namespace") and facts.family not in ("python", "java"):
            found.setdefault("f" + d.short_name, []).append(d.key)
        elif facts.family == "java" and d.parent == MODULE:
            found.setdefault(f"t{facts.settings['package']}.{d.name}", []).append(d.key)
        elif "protocol" in d.flags:
            found.setdefault("p", []).append(d.key)
    return found


def changed_content(old: FileFacts | None, new: FileFacts) -> set[int]:
    """The keys of the definitions that are new, or whose own code is."""
    if old is None or old.family != new.family:
        return set(new.definitions)
    return {
        key
        for key in new.definitions
        if key not in old.definitions
        or (old.uses.get(key), old.methods.get(key)) != (new.uses.get(key), new.methods.get(key))
    }


def changed_facts(file: int, old: FileFacts | None, new: FileFacts | None) -> set[int]:
    """The numbers of the facts that differ between two states of a file."""
    before, after = (facts.definitions if facts else {} for facts in (old, new))
    changed = {fact(file, FILE)} if _header(old) != _header(new) else set()
    for key in before.keys() | after.keys():
        was, now = _meaning(old, before.get(key)), _meaning(new, after.get(key))
        if was != now:
            changed.update(fact(file | key, name) for name in _differing(_facets(was), _facets(now)))
    return changed | {fact(0, mention) for mention in _differing(_mentioned(old), _mentioned(new))}


def _header(facts: FileFacts | None) -> object:
    return facts and (facts.family, facts.stars, facts.settings)


def _meaning(facts: FileFacts | None, d: Definition | None) -> tuple[Any, ...]:
    """All of a definition but its place."""
    if facts is None or d is None:
        return ()
    shape = (facts.family, d.name, d.kind, d.parent, d.flags, d.bases, d.type_parameters, d.decorators)
    return (shape, d.parameters, (d.annotation, d.returns), list(d.names), d.names, d.fields)


def _facets(meaning: tuple[Any, ...]) -> dict[str, object]:
    if not meaning:
        return {}
    shape, parameters, result, members, names, fields = meaning
    bound = {name: (names.get(name, ABSENT), fields.get(name, ABSENT)) for name in (*names, *fields)}
    is_annotated = any(parameter[1] for parameter in parameters)
    return {SHAPE: shape, SIGNATURE: parameters, ANNOTATED: is_annotated, RESULT: result, MEMBERS: members, **bound}


def _mentioned(facts: FileFacts | None) -> dict[str, object]:
    return {**_defined(facts), **{"c" + name: calls for name, calls in facts.calls.items()}} if facts else {}


def _differing(before: dict[str, object], after: dict[str, object]) -> list[str]:
    return [name for name in before.keys() | after.keys() if before.get(name, ABSENT) != after.get(name, ABSENT)]


def changed_layout(old: Iterable[str], new: Iterable[str]) -> set[int]:
    """The numbers of the facts that differ between two lists of files."""
    before, after = set(old), set(new)
    places = (before ^ after) | {f"{folder}/" for folder in folders_of(before) ^ folders_of(after)}
    return {fact(1, key) for place in places for key in (place, "*" + basename(place.rstrip("/")))}


def folders_of(paths: Iterable[str]) -> set[str]:
    folders = {""}
    for folder in {path.rpartition("/")[0] for path in paths}:
        while folder not in folders:
            folders.add(folder)
            folder = dirname(folder)
    return folders
