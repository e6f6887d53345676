"""The resolver's only way to the facts. It notes each fact that is read, so that we know what an edit affects."""

from functools import cache, cached_property
from typing import Any, Protocol

from jupyter_wes.graph.resolve.changes import (
    ABSENT,
    ANNOTATED,
    FILE,
    KEY_MASK,
    MEMBERS,
    RESULT,
    SHAPE,
    SIGNATURE,
    fact,
    file_of,
    folders_of,
)
from jupyter_wes.graph.resolve.memo import Reads
from jupyter_wes.syntax.facts import MODULE, Definition, Expr, FileFacts, Parameter, Use


class FactSource(Protocol):
    """A file is named by its module's ref."""

    @property
    def files(self) -> dict[str, int]: ...

    def facts(self, file: int) -> FileFacts: ...

    def mentioning(self, mention: str) -> list[int]: ...


class Program:
    def __init__(self, source: FactSource, root_name: str) -> None:
        self.root_name = root_name
        self.reads = Reads()
        self.paths = {file: path for path, file in source.files.items()}
        self._source = source
        self._facts = cache(source.facts)
        self._definitions: dict[int, tuple[Definition, int]] = {}
        self._mentioning: dict[str, tuple[list[int], int]] = {}

    def shape(self, ref: int) -> Definition:
        """For a definition's name, kind, parent, flags, bases, type parameters and decorators only."""
        known = self._definitions.get(ref)
        if known is None:
            known = self._definitions[ref] = (self._facts(file_of(ref)).definitions[ref & KEY_MASK], fact(ref, SHAPE))
        self.reads.current.add(known[1])
        return known[0]

    def parent(self, ref: int) -> int:
        return file_of(ref) | max(self.shape(ref).parent, MODULE)

    def parameters(self, ref: int) -> tuple[Parameter, ...]:
        return self._read(ref, SIGNATURE).parameters

    def typed_parameters(self, ref: int) -> tuple[Parameter, ...]:
        """The parameters if any has a type, so that a caller of an untyped function does not rest on them."""
        return self.parameters(ref) if any(parameter[1] for parameter in self._read(ref, ANNOTATED).parameters) else ()

    def family(self, ref: int) -> str:
        """Part of each definition's shape, so there is nothing more to note."""
        return self._facts(ref & ~KEY_MASK).family

    def result(self, ref: int) -> tuple[Expr, Expr]:
        definition = self._read(ref, RESULT)
        return definition.annotation, definition.returns

    def bound(self, ref: int, name: str) -> tuple[Expr, Expr]:
        """What a body binds `name` to, and the field or export of that name. Either may be `ABSENT`."""
        self.reads.current.add(fact(ref, name))  # `_read`, spelt out on the hottest path.
        definition = self._facts(ref & ~KEY_MASK).definitions[ref & KEY_MASK]
        return definition.names.get(name, ABSENT), definition.fields.get(name, ABSENT)

    def interface_members(self, ref: int) -> list[str]:
        return list(self._read(ref, MEMBERS).names)

    def header(self, file: int) -> FileFacts:
        """For a file's family, star imports and settings only."""
        self.reads.current.add(fact(file, FILE))
        return self._facts(file)

    def content(self, ref: int) -> tuple[list[Use], list[int]]:
        """The uses and the methods of the definition being resolved. `changed_content` watches these."""
        facts, key = self._facts(file_of(ref)), ref & KEY_MASK
        return facts.uses.get(key, []), facts.methods.get(key, [])

    def file_at(self, path: str) -> int | None:
        self.reads.current.add(fact(1, path))
        return self._source.files.get(path)

    def has_folder(self, folder: str) -> bool:
        self.reads.current.add(fact(1, f"{folder}/"))
        return folder in self._folders

    def places_named(self, name: str) -> list[str]:
        """The files and folders with that last name."""
        self.reads.current.add(fact(1, "*" + name))
        return self._by_last_name.get(name, [])

    def mentioning(self, mention: str) -> list[int]:
        known = self._mentioning.get(mention)
        if known is None:
            files = sorted(self._source.mentioning(mention), key=self.paths.__getitem__)
            known = self._mentioning[mention] = (files, fact(0, mention))
        self.reads.current.add(known[1])
        return known[0]

    def defined(self, mention: str, kinds: tuple[str, ...]) -> list[int]:
        """The definitions behind a mention, in the order of their files."""
        name = mention[1:].rpartition(".")[2]
        return [
            file | d.key
            for file in self.mentioning(mention)
            for d in (self._facts(file).named.get(name, ()) if name else self._facts(file).definitions.values())
            if d.kind in kinds and (name or "protocol" in d.flags) and (mention[0] != "t" or d.parent == MODULE)
        ]

    def calls_of(self, name: str, max_files: int) -> list[tuple[int, tuple[Any, ...]]]:
        files = self.mentioning("c" + name)
        return [] if len(files) > max_files else [(f, call) for f in files for call in self._facts(f).calls[name]]

    def _read(self, ref: int, name: str) -> Definition:
        self.reads.current.add(fact(ref, name))
        return self._facts(ref & ~KEY_MASK).definitions[ref & KEY_MASK]

    @cached_property
    def _folders(self) -> set[str]:
        return folders_of(self._source.files)

    @cached_property
    def _by_last_name(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for place in sorted([*self._source.files, *self._folders]):
            found.setdefault(place.rpartition("/")[2], []).append(place)
        return found
