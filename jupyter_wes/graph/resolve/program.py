"""The resolver's only way to the facts. It notes each fact that is read, so that we know what an edit affects.

`Program` reads and notes. `Memo` remembers an answer together with the facts that it rests on, and notes those again
whenever it gives the answer.
"""

import marshal
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from itertools import count
from posixpath import dirname, join
from typing import Any, NamedTuple, Protocol, TypeVar
from zlib import crc32

from jupyter_wes.graph.model import Confidence
from jupyter_wes.graph.resolve.changes import (
    ABSENT,
    ANNOTATED,
    ASSUMED,
    CONFIG_NAMES,
    CONFIGS,
    FILE,
    IMPORTS,
    KEY_MASK,
    LAYOUT,
    MEMBERS,
    MENTIONS,
    RESULT,
    SHAPE,
    SIGNATURE,
    STEPS,
    Mention,
    count_fact,
    fact,
    fact_seed,
    file_of,
    folders_of,
)
from jupyter_wes.graph.resolve.languages import language_of
from jupyter_wes.graph.resolve.languages.base import Language
from jupyter_wes.graph.resolve.values import Value
from jupyter_wes.syntax.facts import MODULE, Definition, Expr, FileFacts, Parameter, Use

_T = TypeVar("_T")
_MAX_ANSWER_BYTES = 4000
_ANY_ASSUMED = fact(ASSUMED, "")
_CONFIGS = fact(LAYOUT, CONFIGS)


class Reads:
    """The facts that the question now being answered has read, as numbers from `changes.fact`."""

    def __init__(self) -> None:
        self.current: set[int] = set()
        self.question = 0  # Tells one `current` from another.
        self._questions = count(1)

    def begin(self) -> set[int]:
        self.current = set()
        self.question = next(self._questions)
        return self.current


@dataclass(slots=True)
class _Known:
    answer: Any
    reads: tuple[int, ...]
    height: int  # How deep its questions nested; more than there was room for, if it met the limit.
    told: int = 0  # The question that these were last added to.


class Memo:
    """Questions nest `depth` deep at most, which also ends every cycle.

    An answer that met that limit is kept for its depth alone. So no answer depends on the order of the
    questions, and an updated graph equals a fresh one.
    """

    def __init__(self, reads: Reads, depth: int, shrink: Callable[[Any], Any]) -> None:
        self.room = self.depth = depth
        self._reads = reads
        self._shrink = shrink
        self._least_room = depth
        self._answers: dict[Hashable, _Known] = {}

    def ask(self, compute: Callable[..., _T], nothing: Any, *question: Any) -> _T:
        """`compute(*question)`, or `nothing` past the limit."""
        room = self.room
        key = (compute, *question)
        known = self._answers.get(key)
        if known is None or known.height > room:
            known = self._answers.get((key, room)) or self._work_out(nothing, key)
        reads = self._reads
        if known.told != reads.question:
            reads.current.update(known.reads)
            known.told = reads.question
        if room - known.height < self._least_room:
            self._least_room = room - known.height
        answer: _T = known.answer
        return answer

    def _work_out(self, nothing: Any, key: tuple[Any, ...]) -> _Known:
        room = self.room
        reads = self._reads
        if room == 0:
            return _Known(nothing, (), 1)
        outer = (reads.current, reads.question, self._least_room)
        own = reads.begin()
        self.room = self._least_room = room - 1
        try:
            answer = key[0](*key[1:])
            if answer and len(marshal.dumps(answer, 2)) > _MAX_ANSWER_BYTES:  # A recursive type doubles at each level.
                answer = self._shrink(answer)
            known = _Known(answer, tuple(own), room - self._least_room)
        finally:
            self.room = room
            reads.current, reads.question, self._least_room = outer
        self._answers[key if known.height <= room else (key, room)] = known
        return known


class FactSource(Protocol):
    """A file is named by its module's ref."""

    @property
    def files(self) -> dict[str, int]: ...

    @property
    def kernel_imports(self) -> dict[str, dict[str, str]]: ...

    def facts(self, file: int) -> FileFacts: ...

    def source(self, file: int) -> str: ...

    def mentioning(self, mention: str) -> list[int]: ...


class Program:
    def __init__(self, source: FactSource, root_name: str) -> None:
        self.root_name = root_name
        self.reads = Reads()
        self.paths = {file: path for path, file in source.files.items()}
        self._source = source
        self._facts = cache(source.facts)
        self._definition = cache(self._find_definition)
        self._calls = cache(self._find_calls)
        self.language: Callable[[int], Language] = cache(lambda ref: language_of(self.family(ref)))
        self._files_with = cache(source.mentioning)
        self._is_over = cache(self._count_mentions)
        self._module_at = cache(self._find_module)
        self._mentioning: dict[str, tuple[list[int], int]] = {}

    def shape(self, ref: int) -> Definition:
        """For a definition's name, kind, parent, flags, bases, type parameters and decorators only."""
        definition, shape, _ = self._definition(ref)
        self.reads.current.add(shape)
        return definition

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

    def path(self, ref: int) -> str:
        return self.paths[file_of(ref)]

    def in_notebook(self, ref: int) -> bool:
        return "notebook" in self.shape(file_of(ref)).flags

    def result(self, ref: int) -> tuple[Expr, Expr]:
        definition = self._read(ref, RESULT)
        return definition.annotation, definition.returns

    def bound(self, ref: int, name: str) -> tuple[Expr, Expr]:
        """What a body binds `name` to, and the field or export of that name. Either may be `ABSENT`."""
        definition, _, seed = self._definition(ref)  # `_read`, spelt out on the hottest path.
        self.reads.current.add(crc32(name.encode(), seed))
        return definition.names.get(name, ABSENT), definition.fields.get(name, ABSENT)

    def interface_members(self, ref: int) -> list[str]:
        return list(self._read(ref, MEMBERS).names)

    def header(self, file: int) -> FileFacts:
        """For a file's family, star imports and settings only."""
        self.reads.current.add(fact(file, FILE))
        return self._facts(file)

    def with_steps(self, file: int) -> FileFacts:
        """For all that a file's code does."""
        self.reads.current.add(fact(file, STEPS))
        return self._facts(file)

    def source(self, file: int) -> str:
        """The text of a module whose facts have a `source_digest`."""
        self.reads.current.add(fact(file, STEPS))
        return self._source.source(file)

    def imports(self, file: int) -> list[str]:
        self.reads.current.add(fact(file, IMPORTS))
        return self._facts(file).imports

    def kernel_import(self, file: int, name: str) -> str | None:
        """Where the notebook's live kernel found a top-level module: at a stem, or with "" outside the workspace."""
        self.reads.current.add(fact(file, FILE))
        return self._source.kernel_imports.get(self.paths[file], {}).get(name)

    def assume(self, stem: str, confidence: Confidence) -> None:
        """The mark goes wherever the answer's facts go, so all that rests on this import can tell."""
        if confidence != "exact":
            self.reads.current.update((_ANY_ASSUMED, fact(ASSUMED, f"{confidence} {stem}")))

    @property
    def has_assumed(self) -> bool:
        return _ANY_ASSUMED in self.reads.current

    def confidence_in(self, ref: int) -> Confidence:
        """How surely the imports that were followed for this question lead to a definition's file."""
        stem = self.path(ref).removesuffix(".py") if self.has_assumed else ""
        while stem:
            if fact(ASSUMED, f"guess {stem}") in self.reads.current:
                return "guess"
            if fact(ASSUMED, f"inferred {stem}") in self.reads.current:
                return "inferred"
            stem = dirname(stem)
        return "exact"

    def content(self, ref: int) -> tuple[list[Use], list[int]]:
        """The uses and the methods of the definition being resolved. `changed_content` watches these."""
        facts = self._facts(file_of(ref))
        key = ref & KEY_MASK
        return facts.uses.get(key, []), facts.methods.get(key, [])

    def file_at(self, path: str) -> int | None:
        self.reads.current.add(fact(LAYOUT, path))
        return self._source.files.get(path)

    def module_at(self, stem: str) -> Value | None:
        """The Python module or package at a path, which lacks `.py` or `/__init__.py`."""
        module, facts = self._module_at(stem)
        self.reads.current.update(facts)
        return module

    def _find_module(self, stem: str) -> tuple[Value | None, list[int]]:
        facts = []
        for path, folder in ((join(stem, "__init__.py"), stem), (f"{stem}.py", None)):
            facts.append(fact(LAYOUT, path))
            if (file := self._source.files.get(path)) is not None:
                return ("module", file, folder), facts
        facts.append(fact(LAYOUT, f"{stem}/"))
        return ("module", None, stem) if stem in self._layout.folders else None, facts

    def places_named(self, name: str) -> list[str]:
        """The files and folders with that last name."""
        self.reads.current.add(fact(LAYOUT, "*" + name))
        return self._layout.by_last_name.get(name, [])

    def configs_in(self, folder: str) -> list[int]:
        """The files there that say how a Python project is laid out."""
        self.reads.current.add(_CONFIGS)
        return [self._source.files[path] for path in self._layout.configs.get(folder, ())]

    def mentioning(self, mention: str) -> list[int]:
        known = self._mentioning.get(mention)
        if known is None:
            files = sorted(self._files_with(mention), key=self.paths.__getitem__)
            known = self._mentioning[mention] = (files, fact(MENTIONS, mention))
        self.reads.current.add(known[1])
        return known[0]

    def is_mentioned(self, *mentions: str, more_than: int = 0) -> bool:
        """Whether more files than that have them, in sum. Most edits to those files leave this as it is."""
        is_over, facts = self._is_over(mentions, more_than)
        self.reads.current.update(facts)
        return is_over

    def _count_mentions(self, mentions: tuple[str, ...], limit: int) -> tuple[bool, list[int]]:
        """Each mention gets a share of the limit, so the sum cannot cross it unless one of them crosses its share."""
        counts = {mention: len(self._files_with(mention)) for mention in mentions}
        total = sum(counts.values())
        if total > limit:
            return True, [count_fact(m, (count * (limit + 1) - 1) // total) for m, count in counts.items() if count]
        return False, [count_fact(m, count + (limit - total) // len(counts)) for m, count in counts.items()]

    def defined(self, mention: str, kinds: tuple[str, ...]) -> list[int]:
        """The definitions behind a mention, in the order of their files."""
        letter = mention[0]
        name = mention[1:].rpartition(".")[2]
        found: list[int] = []
        for file in self.mentioning(mention):
            facts = self._facts(file)
            if name:
                definitions = facts.named.get(name, [])
            else:
                definitions = [d for d in facts.definitions.values() if "protocol" in d.flags]
            if letter == Mention.QUALIFIED_TYPE:
                definitions = [d for d in definitions if d.parent == MODULE]
            found += (file | d.key for d in definitions if d.kind in kinds)
        return found

    def calls_of(self, name: str, max_files: int) -> list[tuple[int, tuple[Any, ...]]]:
        if self.is_mentioned(Mention.CALL + name, more_than=max_files):
            return []
        self.mentioning(Mention.CALL + name)  # Notes the fact, which `_calls` does only the first time.
        return self._calls(name)

    def _read(self, ref: int, name: str) -> Definition:
        definition, _, seed = self._definition(ref)
        self.reads.current.add(crc32(name.encode(), seed))
        return definition

    def _find_definition(self, ref: int) -> tuple[Definition, int, int]:
        """With the number of its shape, and what those of its other facts start from."""
        return self._facts(file_of(ref)).definitions[ref & KEY_MASK], fact(ref, SHAPE), fact_seed(ref)

    def _find_calls(self, name: str) -> list[tuple[int, tuple[Any, ...]]]:
        return [(file, call) for file in self.mentioning(Mention.CALL + name) for call in self._facts(file).calls[name]]

    @cached_property
    def _layout(self) -> "_Layout":
        return _layout_of(frozenset(self._source.files))


class _Layout(NamedTuple):
    folders: set[str]
    by_last_name: dict[str, list[str]]  # Files and folders.
    configs: dict[str, list[str]]  # By folder.


@lru_cache(maxsize=2)  # An edit seldom adds or removes a file.
def _layout_of(paths: frozenset[str]) -> _Layout:
    layout = _Layout(folders_of(paths), {}, {})
    for place in sorted([*paths, *layout.folders]):
        layout.by_last_name.setdefault(place.rpartition("/")[2], []).append(place)
    for name in CONFIG_NAMES:
        for path in paths.intersection(layout.by_last_name.get(name, ())):
            layout.configs.setdefault(dirname(path), []).append(path)
    return layout
