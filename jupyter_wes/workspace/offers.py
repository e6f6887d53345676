"""The histories that are stored for other folders, and may be this project's."""

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from jupyter_wes.workspace.bounds import root_of
from jupyter_wes.workspace.identity import EMPTIED, Likeness, has_left, is_clearly, is_in_place
from jupyter_wes.workspace.marks import Mark, visible
from jupyter_wes.workspace.records import Record, all_records, record_of
from jupyter_wes.workspace.root import Workspace, is_marked

_MOST_LOOK_ALIKES = 3
_BLANK_BYTES = 1000  # A new notebook has fewer.


class Kind(StrEnum):
    INSIDE = "inside"  # It was a project of its own, and its folder is now part of this one.
    MOVED = "moved"  # It is gone from where it was.
    COPIED = "copied"  # It is still there.
    ORIGIN = "origin"  # A notebook or this folder has left it, with the conversations but without the memory.


@dataclass(frozen=True)
class Offer:
    """`folder` is where the source's files are in this project."""

    source: Record
    kind: Kind
    folder: Path
    is_clear: bool = False


@dataclass(frozen=True)
class Arrival:
    """A notebook that `source` knows as `old`, and this project as `new`. The two may be one project."""

    source: Record
    old: str
    new: str


class Surroundings:
    """One look at all the projects under the home. `start` is the folder of this one that the user is in."""

    def __init__(self, workspace: Workspace, start: Path | None = None) -> None:
        self._root = root = workspace.root
        self._home = workspace.home
        self.own = record_of(workspace)
        below = [folder for folder in (start, *start.parents) if folder.is_relative_to(root)] if start else []
        sampled = ((root / name).parent for name in (*self.own.files, *self.own.notebooks) if not name.startswith("."))
        self._folders = list(dict.fromkeys([root, *below, *(root / name for name in self.own.joined), *sampled]))
        self._inodes = {mark.inode for folder in self._folders if (mark := Mark.of(folder))}
        self._times = {mark.moment for mark in (self.own.files | self.own.notebooks).values()}
        self._sizes = {(name, mark.size) for name, mark in self.own.files.items()}
        records = all_records(self._home, *self._folders)
        self._others = [record for record in records if record.key != workspace.key]
        offers = [offer for record in self._others if (offer := self._offer(record))]
        # These come whole or not at all, so none of their notebooks arrives alone.
        self._whole = {offer.source.key for offer in offers if offer.kind in (Kind.INSIDE, Kind.MOVED)}
        offers = [offer for offer in offers if offer.source.key not in self.own.declined]
        offers.sort(key=lambda offer: -offer.source.last_used)
        certain = [offer for offer in offers if offer.is_clear or offer.kind == Kind.ORIGIN]
        self.offers = certain + [offer for offer in offers if offer not in certain][:_MOST_LOOK_ALIKES]

    @property
    def clear_offer(self) -> Offer | None:
        """The history to take without asking: it is surely this project's, and there is no other to merge it with."""
        clear = [offer for offer in self.offers if offer.is_clear]
        return clear[0] if len(clear) == 1 and not self.own.has_history else None

    def arrivals(self) -> list[Arrival]:
        here = {name: mark for name, mark in (self.own.files | self.own.notebooks).items() if name.endswith(".ipynb")}
        inodes = {mark.inode for mark in here.values()}
        found = []
        for record in (self.own, *(other for other in self._others if other.key not in self._whole)):
            for old, then in record.notebooks.items():
                if then.inode not in inodes and then.moment not in self._times:
                    continue
                names = [name for name, now in here.items() if then.has_become(now)]
                names = [name for name in names if self._has_arrived(record, old, name)]
                if len(names) > 1:  # A checkout gives many files one time.
                    names = [name for name in names if Path(name).name == Path(old).name]
                if len(names) == 1 and (record is self.own or (record.state / "conversations.db").exists()):
                    found.append(Arrival(record, old, names[0]))
        return found

    def _has_arrived(self, record: Record, old: str, new: str) -> bool:
        """It may also have stayed, while a marker made its folder a project."""
        file = self._root / new
        is_gone = record is not self.own if record.root / old == file else has_left(record, record.root, old)
        return is_gone and file.exists() and root_of(file.parent, self._home) == self._root

    def _offer(self, record: Record) -> Offer | None:
        if (record.key in self.own.origins and record.has_history) or self._was_part_of(record):
            return Offer(record, Kind.ORIGIN, self._root)
        is_inside = record.root.is_relative_to(self._root)
        if not ((is_inside or self._has_anything_of(record)) and record.has_history):
            return None
        if not is_in_place(record):
            return self._of_one_that_is_gone(record)
        if is_inside and root_of(record.root, self._home) == self._root:
            return Offer(record, Kind.INSIDE, record.root, is_clear=record.root != self._root)
        if not is_inside and record.since < self.own.since and _looks_like(record, self._root):
            return Offer(record, Kind.COPIED, self._root)
        return None

    def _was_part_of(self, record: Record) -> bool:
        """For 0.1.0 and 0.2.0, a marker in the home folder made one project of all below it."""
        if record.since or record.root not in self._root.parents or is_marked(self._root):
            return False
        born = self.own.folder.born if self.own.folder else 0
        return is_marked(record.root) and born <= record.last_used and record.has_memory

    def _has_anything_of(self, record: Record) -> bool:
        """A quick look, without the disk, that rules out most records."""
        return (
            (record.folder is not None and record.folder.inode in self._inodes)
            or (record.root.name == self._root.name and not record.files.keys().isdisjoint(self.own.files))
            or any(mark.moment in self._times for mark in record.files.values())
            or 4 * sum((name, mark.size) in self._sizes for name, mark in record.files.items()) > len(record.files)
        )

    def _of_one_that_is_gone(self, record: Record) -> Offer | None:
        for folder in self._folders:
            if is_clearly(record, folder) and root_of(folder, self._home) == self._root:
                return Offer(record, Kind.MOVED, folder, is_clear=True)
        if record.since > self.own.since:
            return None
        like = Likeness.between(record, self._root)
        has_its_name = record.root == self._root or (record.root.name == self._root.name and like.named > 0)
        then, now = record.folder, self.own.folder
        may_be_itself = then == EMPTIED or (then and now and not now.born and then.inode == now.inode)
        if record.is_remade and record.root == self._root and _looks_like(record, self._root):
            return Offer(record, Kind.MOVED, self._root, is_clear=True)
        if (has_its_name and (may_be_itself or like.is_half(like.named))) or _looks_like(record, self._root):
            return Offer(record, Kind.MOVED, self._root)
        return None


def _looks_like(record: Record, folder: Path) -> bool:
    """Every repository has a description, and many a project an empty marker or a new notebook."""
    telling = {
        name: mark
        for name, mark in visible(record.files).items()
        if mark.size > (_BLANK_BYTES if Path(name).name.lower().startswith("untitled") else 0)
    }
    like = Likeness.between(Record(record.home, record.key, record.root, files=telling), folder)
    return 2 * like.sized > like.of or (like.has_own and like.is_half(like.named))
