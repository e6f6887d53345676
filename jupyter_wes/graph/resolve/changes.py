"""How definitions and facts are numbered, and which facts an edit changes.

A *ref* names a definition: its file's id above, and its key in the lower 32 bits.
"""

import zlib
from collections.abc import Iterable
from enum import StrEnum
from posixpath import basename, dirname
from typing import Any

from jupyter_wes.graph.resolve.languages import language_of
from jupyter_wes.syntax.extract import PYTHON_CONFIGS
from jupyter_wes.syntax.facts import Definition, Expr, FileFacts

KEY_BITS = 32
KEY_MASK = (1 << KEY_BITS) - 1
ABSENT: Expr = ("absent",)
# The names of the facts about a definition, besides those that its body binds; and of the two about a file.
SHAPE = "<shape>"
SIGNATURE = "<signature>"
ANNOTATED = "<annotated>"
RESULT = "<result>"
MEMBERS = "<members>"
FILE = "<file>"
IMPORTS = "<imports>"
STEPS = "<steps>"
# Of the layout: which folders have one of `CONFIG_NAMES`. Every import asks, so it is one fact for all of them.
CONFIGS = "<configs>"
CONFIG_NAMES = (*PYTHON_CONFIGS, "setup.py")
# In place of a ref, for the facts that are about no one definition.
MENTIONS = 0
LAYOUT = 1
ASSUMED = 2  # No fact, but a mark among those read: an import was led by a guess.


class Mention(StrEnum):
    """A *mention* is a key under which other files look a file up: one of these letters, and then a name."""

    METHOD = "m"
    PROPERTY = "g"
    CALLABLE_FIELD = "h"
    DEFINITION = "f"
    CALL = "c"
    QUALIFIED_TYPE = "t"
    CHANGES_PATH = "u"  # A module of that name changes `sys.path`.
    ON_PATH = "d"  # With a folder that the file puts there.
    STORED = "s"  # By `%store`.
    PROTOCOL = "p"  # Without a name.


def file_of(ref: int) -> int:
    """The ref of the module that holds a definition."""
    return ref & ~KEY_MASK


def fact(ref: int, name: str) -> int:
    """A fact's number. Two may share one, which only costs needless work."""
    return zlib.crc32(name.encode(), fact_seed(ref))


def fact_seed(ref: int) -> int:
    return (ref ^ (ref >> KEY_BITS) * 0x9E3779B1) & KEY_MASK


def count_fact(mention: str, count: int) -> int:
    """The fact that more than `count` files have a mention."""
    return fact(MENTIONS, f"{count} {mention}")


def changed_counts(mention: str, before: int, after: int) -> set[int]:
    return {count_fact(mention, count) for count in range(min(before, after), max(before, after))}


def mentions_of(facts: FileFacts) -> set[str]:
    return set(_mentioned(facts))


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
    before = old.definitions if old else {}
    after = new.definitions if new else {}
    changed = {fact(file, FILE)} if _header(old) != _header(new) else set()
    if _steps(old) != _steps(new):
        changed.add(fact(file, STEPS))
    if (old and old.imports) != (new and new.imports):
        changed.add(fact(file, IMPORTS))
    for key in before.keys() | after.keys():
        was = _meaning(old, before.get(key))
        now = _meaning(new, after.get(key))
        if was != now:
            changed.update(fact(file | key, name) for name in _differing(_facets(was), _facets(now)))
    return changed | {fact(MENTIONS, mention) for mention in _differing(_mentioned(old), _mentioned(new))}


def _header(facts: FileFacts | None) -> object:
    return facts and (facts.family, facts.stars, facts.settings)


def _steps(facts: FileFacts | None) -> object:
    if facts is None or not facts.packed_steps:
        return facts and facts.source_digest
    return facts.packed_steps, facts.uses, [(d.key, d.cell, d.start_line) for d in facts.definitions.values()]


def _meaning(facts: FileFacts | None, definition: Definition | None) -> tuple[Any, ...]:
    """All of a definition but its place."""
    if facts is None or definition is None:
        return ()
    identity = (facts.family, definition.name, definition.kind, definition.parent)
    shape = (*identity, definition.flags, definition.bases, definition.type_parameters, definition.decorators)
    result = (definition.annotation, definition.returns)
    return (shape, definition.parameters, result, list(definition.names), definition.names, definition.fields)


def _facets(meaning: tuple[Any, ...]) -> dict[str, object]:
    if not meaning:
        return {}
    shape, parameters, result, members, names, fields = meaning
    bound = {name: (names.get(name, ABSENT), fields.get(name, ABSENT)) for name in (*names, *fields)}
    is_annotated = any(parameter[1] for parameter in parameters)
    return {SHAPE: shape, SIGNATURE: parameters, ANNOTATED: is_annotated, RESULT: result, MEMBERS: members, **bound}


def _mentioned(facts: FileFacts | None) -> dict[str, Any]:
    """For each mention, the keys of the definitions or the calls behind it."""
    if facts is None:
        return {}
    language = language_of(facts.family)
    found: dict[str, list[Any]] = {}
    for key, definition in facts.definitions.items():
        if definition.kind == "method":
            found.setdefault(Mention.METHOD + definition.short_name, []).append(key)
            if "property" in definition.flags:
                found.setdefault(Mention.PROPERTY + definition.short_name, []).append(key)
        elif mention := language.mention(facts, definition):
            found.setdefault(mention, []).append(key)
        for name in language.callable_fields(facts, definition) if definition.kind == "class" else ():
            found.setdefault(Mention.CALLABLE_FIELD + name, []).append(key)
    if facts.packed_steps:
        found.update((Mention.STORED + name, [cell]) for name, cell in facts.settings.get("stored", {}).items())
    if "path_steps" in facts.settings:
        found[Mention.CHANGES_PATH + facts.settings["module"]] = []
        found.update((Mention.ON_PATH + folder, []) for folder in facts.settings["on_path"])
    if language.follows_arguments:
        found.update((Mention.CALL + name, calls) for name, calls in facts.calls.items())
    return found


def _differing(before: dict[str, object], after: dict[str, object]) -> list[str]:
    return [name for name in before.keys() | after.keys() if before.get(name, ABSENT) != after.get(name, ABSENT)]


def changed_layout(old: Iterable[str], new: Iterable[str]) -> set[int]:
    """The numbers of the facts that differ between two lists of files."""
    before = set(old)
    after = set(new)
    places = (before ^ after) | {f"{folder}/" for folder in folders_of(before) ^ folders_of(after)}
    keys = {key for place in places for key in (place, "*" + basename(place.rstrip("/")))}
    if any(basename(place) in CONFIG_NAMES for place in places):
        keys.add(CONFIGS)
    return {fact(LAYOUT, key) for key in keys}


def folders_of(paths: Iterable[str]) -> set[str]:
    folders = {""}
    for folder in {path.rpartition("/")[0] for path in paths}:
        while folder not in folders:
            folders.add(folder)
            folder = dirname(folder)
    return folders
