"""Changes to many files, which are validated, approved and written as one.

A set falls into *parts*, any of which can be left out. Changes that touch the same lines, or a cell or a file that one
of them creates, deletes, moves or retypes, are one part. So are those that are tied.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace

from jupyter_wes.editing.applying import aimed, applied, located, placed, replacement, with_lines
from jupyter_wes.editing.changes import Change, ChangeAction
from jupyter_wes.editing.documents import Documents, Log
from jupyter_wes.editing.lines import split_lines
from jupyter_wes.syntax.document import Document, Part


@dataclass
class _Step:
    """A change, and how it lies among the others. A cell's key stays the same while its position shifts."""

    change: Change
    key: int | None
    group: int
    start: int  # The lines that it wrote, where they are by now.
    end: int
    keys_above: tuple[int, ...]
    steps_above: tuple["_Step", ...] = ()  # Earlier ones, in the same file or cell.

    @property
    def growth(self) -> int:
        return len(split_lines(self.change.new)) - len(split_lines(self.change.old))

    def depends_on(self, earlier: "_Step") -> bool:
        """Both are of one file, and this one's lines are still those that it replaces."""
        for step in (self, earlier):
            if step.change.action != ChangeAction.REPLACE and (step.key is None or self.key == earlier.key):
                return True
        if self.key != earlier.key:
            return False
        if self.start == self.end or earlier.start == earlier.end:
            return self.start <= earlier.end and earlier.start <= self.end
        return self.start < earlier.end and earlier.start < self.end


class ChangeSet:
    """Each change is made for the text that the earlier ones leave. Methods may block.

    `before` and `after` hold each changed file, with None for one that does not exist.
    """

    def __init__(self, documents: Documents, changes: Iterable[Change] = ()) -> None:
        self.before: dict[str, Document | None] = {}
        self.after: dict[str, Document | None] = {}
        self._documents = documents
        self._found: dict[str, tuple[Document | None, bool]] = {}
        self._keys: dict[str, list[int]] = {}
        self._steps: list[_Step] = []
        for change in changes:
            self.add(change)

    @property
    def changes(self) -> tuple[Change, ...]:
        return tuple(step.change for step in self._steps)

    @property
    def parts(self) -> tuple[int, ...]:
        """The number of each change's part, from 1."""
        numbers: dict[int, int] = {}
        return tuple(numbers.setdefault(step.group, len(numbers) + 1) for step in self._steps)

    def document(self, path: str) -> Document | None:
        """As the changes so far would leave it."""
        if path not in self._found:
            self._found[path] = self._documents.current(path)
        return self.after.get(path, self._found[path][0])

    def written_cells(self, path: str) -> list[Part]:
        """The cells of `after` whose text or type is new."""
        rewriting = (ChangeAction.CREATE, ChangeAction.REPLACE, ChangeAction.RETYPE)
        keys = {step.key for step in self._steps if step.change.path == path and step.change.action in rewriting}
        document = self.after.get(path)
        cells = zip(document.parts, self._keys[path], strict=True) if document else ()
        return [part for part, key in cells if part.cell and key in keys]

    def is_open(self, path: str) -> bool:
        return self._found[path][1]

    def add(self, change: Change) -> Change:
        """Returns it with today's position of its cell. Raises `ConflictError` if it was made for other text."""
        path = change.path
        document = self.document(path)
        change = located(document, change)
        self.after[path] = applied(document, change)
        self.before.setdefault(path, document)
        keys = self._keys.setdefault(path, _first_keys(document))
        index = (change.cell or 1) - 1
        if change.cell is None:
            key = None
            self._keys[path] = _first_keys(self.after[path])
        elif change.action == ChangeAction.CREATE:
            keys.insert(index, key := -1 - len(self._steps))
        elif change.action == ChangeAction.MOVE:
            key = keys.pop(index)
            keys.insert(index := change.destination - 1, key)
        else:
            key = keys.pop(index) if change.action == ChangeAction.DELETE else keys[index]
        end = change.line + len(split_lines(change.old))
        self._join(_Step(change, key, len(self._steps), change.line, end, tuple(keys[:index])))
        return change

    def _join(self, step: _Step) -> None:
        growth = step.growth
        joined = {self._steps[-1].group} if step.change.is_tied else set()
        for earlier in (each for each in self._steps if each.change.path == step.change.path):
            if step.depends_on(earlier):
                joined.add(earlier.group)
                if earlier.key == step.key:
                    earlier.start = min(earlier.start, step.start)
                    earlier.end = max(earlier.end, step.end) + growth
            elif earlier.key == step.key and earlier.end <= step.start:
                step.steps_above += (earlier,)
            elif earlier.key == step.key:
                earlier.start += growth
                earlier.end += growth
        for earlier in self._steps:
            if earlier.group in joined:
                earlier.group = step.group
        step.end += growth
        self._steps.append(step)

    def without(self, parts: Collection[int]) -> "ChangeSet":
        """The other parts, made anew for the text that lacks these."""
        dropped = {step.group for step, part in zip(self._steps, self.parts, strict=True) if part in parts}
        affected = {step.change.path for step in self._steps if step.group in dropped}
        keys = {path: _first_keys(self.before[path]) for path in affected}
        moves = [step for step in self._steps if step.group in dropped and step.change.action == ChangeAction.MOVE]
        rest = ChangeSet(self._documents)
        rest._found = self._found
        for step in (step for step in self._steps if step.group not in dropped):
            path = step.change.path
            document = rest.document(path)
            if document and path in affected:
                unmoved = {move.key for move in moves if move.change.path == path}  # They no longer mark the place.
                step = replace(step, keys_above=tuple(key for key in step.keys_above if key not in unmoved))
                rest.add(_remade(step, document, keys[path], dropped))
            else:
                rest.add(step.change)
        return rest

    def write(self, log: Log = lambda changes: None) -> dict[str, Document | None]:
        """All or nothing; see `Documents.change`."""
        return self._documents.change(self.changes, log)


def _first_keys(document: Document | None) -> list[int]:
    return list(range(len(document.parts))) if document else []


def _remade(step: _Step, document: Document, keys: list[int], dropped: set[int]) -> Change:
    """Keeps `keys`, those of the document's cells, up to date."""
    change = step.change
    after = next((keys.index(key) + 1 for key in reversed(step.keys_above) if key in keys), 0)
    if step.key is not None and change.action == ChangeAction.CREATE:
        keys.insert(after, step.key)
        return placed(change, document, after + 1)
    index = 0 if step.key is None else keys.index(step.key)
    if change.action == ChangeAction.MOVE:
        change = placed(aimed(change, document, after), document, index + 1)
        keys.insert(change.destination - 1, keys.pop(index))
        return change
    if change.action == ChangeAction.RETYPE:
        return placed(change, document, index + 1)
    if change.action == ChangeAction.DELETE:
        del keys[index]
        return placed(change, document, index + 1)
    part = document.parts[index]
    line = change.line - sum(above.growth for above in step.steps_above if above.group in dropped)
    text = with_lines(part.text, line, change.old, change.new)
    return replacement(change.path, document, part, text, does_the_same=change.keeps_results)
