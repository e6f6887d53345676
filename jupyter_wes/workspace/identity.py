"""Which stored project a folder is, wherever it has gone.

The evidence is what the file system says of the folder and its files: inodes, times of birth and times of change.
Nothing that a repository can hold brings a history to it. Equal names and sizes lead to a question (`offers.py`).
"""

import os
import time
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from itertools import product
from pathlib import Path
from posixpath import dirname
from typing import NamedTuple

from jupyter_wes.base.errors import WesError
from jupyter_wes.workspace.marks import REPOSITORY, WORKTREE, Mark, are_same_cells, cell_ids, listing, sample, visible
from jupyter_wes.workspace.records import MOST_NOTEBOOKS, Record, all_records, changing_records, read_record
from jupyter_wes.workspace.root import first_key, is_marked

EMPTIED = Mark()  # In place of a folder that another project has filled.
_MOST_FORMER_ROOTS = 10
_keys: dict[tuple[Path, Path], str] = {}  # By home and root, where to look first.


class Likeness(NamedTuple):
    """How many of a record's files a folder has: by name, also by size, and also by time."""

    of: int
    named: int
    sized: int
    unchanged: int
    has_own: bool  # Among the unchanged is one that no clone or archive could have brought.
    has_same_file: bool
    has_same_repository: bool
    has_other_repository: bool

    @classmethod
    def between(cls, record: Record, folder: Path) -> "Likeness":
        present = [name for name in record.files if os.access(f"{folder}/{name}", os.F_OK)]  # Quick where few are.
        found = {name: (record.files[name], now) for name in present if (now := Mark.of(folder / name))}
        unchanged = {name: then for name, (then, now) in found.items() if then.is_unchanged(now)}
        return cls(
            of=len(record.files),
            named=len(found),
            sized=sum(then.size == now.size for then, now in found.values()),
            unchanged=len(unchanged),
            has_own=any(mark.is_own for mark in unchanged.values()),
            has_same_file=any(then.is_same_file(now) for then, now in found.values()),
            has_same_repository=REPOSITORY in unchanged,
            has_other_repository=REPOSITORY not in unchanged and Mark.of(folder / REPOSITORY) is not None,
        )

    def is_half(self, count: int) -> bool:
        return 2 * count >= self.of


def identify(root: Path, home: Path, joined: Path | None = None, notebook: Path | None = None) -> Record:
    """The record of the project at `root`, brought up to date. It is made if the project is new.

    `joined` is a subfolder, and `notebook` a file, that the record is to hold.
    """
    known = read_record(home, _keys.get((home, root)) or first_key(root))
    folder = Mark.of(root)
    if known and known.root == root and known.folder == folder and not known.is_displaced:
        seen = _seen(known, root, joined, notebook)
        if seen == known:
            return known
    record = None
    with suppress(WesError), changing_records(home):  # A full or read-only home can still be read.
        records = all_records(home, root)
        record = _seen(record_at(records, root) or _new(records, root, home), root, joined, notebook)
        for other in records:
            if other.key != record.key:
                _keep_up(other, record)
        record.save()
    if record is None:
        records = all_records(home, root)
        record = _seen(record_at(records, root) or _new(records, root, home), root, joined, notebook)
    _keys[home, root] = record.key
    return record


def is_in_place(record: Record) -> bool:
    """Whether the project is still where it was last seen."""
    if _is_folder_itself(record, record.root):
        return not _has_moved_out(record)
    return _has_stayed(record)


def is_clearly(record: Record, folder: Path) -> bool:
    if _is_folder_itself(record, folder):
        return True
    return _has_stayed(record) if record.root == folder else _has_come(record, folder)


def has_left(record: Record, root: Path, name: str) -> bool:
    """Another notebook may have taken its name."""
    return not os.path.lexists(root / name) or _is_other_notebook(record, root, name)


def written_anew(record: Record, root: Path, notebooks: dict[str, Mark]) -> dict[str, Mark]:
    """The record's notebooks that are gone, each with the mark of the one newcomer that has its cells."""
    gone = [name for name in record.notebooks if record.cells.get(name) and not os.path.lexists(root / name)]
    come = [name for name in notebooks if name not in record.files and name not in record.notebooks] if gone else []
    cells = {name: cell_ids(root / name) for name in come}
    pairs = [(old, new) for old, new in product(gone, come) if are_same_cells(record.cells[old], cells[new])]
    counts = Counter(name for pair in pairs for name in pair)
    moved = [old for old in gone if any(record.notebooks[old].has_become(mark) for mark in notebooks.values())]
    return {old: notebooks[new] for old, new in pairs if counts[old] == counts[new] == 1 and old not in moved}


def follow_folder(home: Path, old: Path, new: Path) -> None:
    """Jupyter has moved a folder, so no evidence is needed for the projects in it."""
    with changing_records(home):
        for record in all_records(home, old):
            if record.root.is_relative_to(old) and not record.is_displaced:
                root = new / record.root.relative_to(old)
                if record.folder is None or record.folder.inode == (Mark.of(root) or Mark()).inode:
                    _seen(record, root).save()


def record_at(records: list[Record], root: Path) -> Record | None:
    """Like `identify`, for a folder that may be no project. Nothing is stored."""
    inode = (Mark.of(root) or Mark()).inode
    numbered = [record for record in records if record.folder and record.folder.inode == inode]
    itself = [record for record in numbered if _is_folder_itself(record, root)]
    stayed = [record for record in records if record.root == root and _has_stayed(record)]
    if found := itself or stayed:
        return min(found, key=lambda record: (record.is_displaced, record.root != root))
    # Whatever has come has a file whose time is known, and a look at the folder finds that for all records at once.
    times = {mark.moment for mark in sample(root).values()}
    timed = [record for record in records if any(mark.moment in times for mark in record.files.values())]
    come = [record for record in timed if record.root != root and _has_come(record, root)]
    return come[0] if len(come) == 1 else None


def _keep_up(other: Record, seen: Record) -> None:
    if other.root == seen.root and not other.is_displaced:
        if renamed := _beside(other):
            _seen(other, renamed).save()
        else:
            was_emptied = seen.folder and _was_its_folder(other, seen.folder)
            replace(other, is_displaced=True, folder=EMPTIED if was_emptied else other.folder).save()
    elif not other.is_stored:  # An earlier release's, which from now on can be followed like any other.
        (_seen(other, other.root) if _has_stayed(other) else other).save()


def _is_folder_itself(record: Record, folder: Path) -> bool:
    mark = Mark.of(folder)
    if not (record.folder and mark and record.folder.is_same_file(mark)):
        return False
    return not _was_refilled(record, folder)


def _was_its_folder(record: Record, folder: Mark) -> bool:
    """An earlier release kept no mark, but a folder that is older than the history is the one that it was held in."""
    return record.folder.is_same_file(folder) if record.folder else 0 < folder.born <= record.last_used


def _was_refilled(record: Record, folder: Path) -> bool:
    """Whether all that the project had has made way for something else. Another branch is the same project."""
    own = visible(record.files)
    if not own or _holds_any(record, folder):
        return False
    if repository := Mark.of(folder / REPOSITORY):
        if record.folder is None and repository.born <= record.last_used:
            return False
        if REPOSITORY in record.files:  # It is another clone.
            return True
    named = [name for name in own if _may_be_the_same(record, folder, name)]
    others = [name for name in own if _is_other_notebook(record, folder, name)]
    are_few = 2 * len(named) < len(own) + len(others) if record.folder else not named  # 0.2.0 noted no inodes.
    return are_few and bool(visible(sample(folder)))


def _holds_any(record: Record, folder: Path) -> bool:
    """Whether the repository is still in the folder, or one of the files under whatever name."""
    own = {name: mark for name, mark in record.files.items() if name != ".wes.toml"}
    for name, then in own.items():
        now = Mark.of(folder / name)
        if now and (then.is_unchanged(now) or then.is_same_file(now)):
            return True
    if WORKTREE in own and os.path.isfile(folder / WORKTREE):  # noqa: PTH113 (git rewrites it after a move)
        return True
    files = visible(sample(folder))
    if any(then.has_become(now) for then, now in product(own.values(), files.values())):
        return True
    if REPOSITORY in own and Mark.of(folder / REPOSITORY):  # Another clone has the same cells.
        return False
    cells = [cell_ids(folder / name) for name in files if name.endswith(".ipynb")]
    return any(are_same_cells(then, now) for then, now in product(record.cells.values(), cells))


def _may_be_the_same(record: Record, folder: Path, name: str) -> bool:
    """Some editors replace a file with each save, which leaves only its name. Any project may have a README."""
    is_telling = not name.lower().startswith("readme") or len(visible(record.files)) == 1
    return is_telling and not has_left(record, folder, name)


def _is_other_notebook(record: Record, folder: Path, name: str) -> bool:
    then, now = record.notebooks.get(name), Mark.of(folder / name)
    if not (then and now and record.cells.get(name)) or then.has_become(now):
        return False
    return set(record.cells[name]).isdisjoint(cell_ids(folder / name))


def _has_moved_out(record: Record) -> bool:
    """As after `mv old/* new`. A notebook that leaves alone takes only its conversations."""
    own = visible(record.files)
    return (
        len(own) > 1
        and not any(os.path.lexists(record.root / name) for name in own)
        and not _holds_any(record, record.root)
    )


def _has_stayed(record: Record) -> bool:
    """For a folder whose numbers say nothing: a container or a network gives new ones, and a deletion frees them."""
    now = Mark.of(record.root)
    if now is None or record.root.is_symlink():
        return False
    then = record.folder
    like = Likeness.between(record, record.root)
    if then is None:
        is_itself = _was_its_folder(record, now) and not _was_refilled(record, record.root)
        seems_alike = like.is_half(like.sized) if now.born else like.is_half(like.named)
        return not record.is_displaced and (is_itself or like.has_own or seems_alike)
    if then.is_same_file(now):
        return not _was_refilled(record, record.root)
    if _beside(record):
        return False
    if like.has_own and (like.has_same_repository or like.is_half(like.named)):
        return True
    is_made_anew = then.device == now.device and then.born and now.born  # Perhaps from the same template.
    if not is_made_anew and (like.has_same_repository or 0 < like.of == like.unchanged):
        return True
    if record.is_displaced or (like.has_other_repository and REPOSITORY in record.files):
        return False
    if then.born and now.born:
        return then.born == now.born and like.is_half(like.named)
    if then.device != now.device:
        return like.is_half(like.named) and not like.has_other_repository
    return then.inode == now.inode and (not record.files or _has_a_file_of(record, like))


def _has_a_file_of(record: Record, like: Likeness) -> bool:
    """One that was only renamed, or only written to."""
    pairs = product(record.files.items(), sample(record.root).items())
    return any(
        then.inode == now.inode and (then.is_unchanged(now) or (old == new and not like.has_other_repository))
        for (old, then), (new, now) in pairs
    )


def _has_come(record: Record, folder: Path) -> bool:
    """From another file system, which keeps only the files' times."""
    if not record.files or (_is_folder_itself(record, record.root) and not _has_moved_out(record)):
        return False
    like = Likeness.between(record, folder)
    is_alike = like.has_own and (like.has_same_repository or like.is_half(like.unchanged))
    # Files that were never written here prove less, so all must be as they were, to a fraction of a second.
    has_fine_times = any(mark.modified % 10**9 for mark in record.files.values())
    is_other_disk = record.folder and record.folder.device != (Mark.of(folder) or record.folder).device
    is_whole = bool(is_other_disk) and has_fine_times and like.unchanged == like.of
    return (is_alike or is_whole) and not is_in_place(record) and not _beside(record)


def _beside(record: Record) -> Path | None:
    """Where the folder itself is if it was only renamed, so that one with the same files is a copy."""
    folder = record.folder
    if folder is None or not folder.born:
        return None
    others = (entry for entry in listing(record.root.parent) if entry.name != record.root.name)
    places = (Path(entry) for entry in others if entry.is_dir(follow_symlinks=False))
    return next((place for place in places if _is_folder_itself(record, place)), None)


def _new(records: list[Record], root: Path, home: Path) -> Record:
    """Processes that cannot store it still agree on its key."""
    taken = {record.key for record in records}
    key = first = first_key(root)
    number = 1
    while key in taken:
        number += 1
        key = f"{first}-{number}"
    return Record(home, key, root, since=time.time_ns())


def _seen(record: Record, root: Path, joined: Path | None = None, notebook: Path | None = None) -> Record:
    """The record as of now, with the project at `root`."""
    files = {name: mark.after(record.files.get(name)) for name, mark in sample(root).items()}
    if not visible(files):  # An emptied folder keeps its last sample, against which to judge what is put into it next.
        files = visible(record.files) | files
    subfolders = {name for name in record.joined if (root / name).is_dir()}
    if joined:
        subfolders.add(joined.relative_to(root).as_posix())
    names = [name for name in files if name.endswith(".ipynb")]
    if not is_marked(root):
        names = [name for name in names if dirname(name) in ("", *subfolders)]
    if notebook:
        names.append(notebook.relative_to(root).as_posix())
    notebooks, cells = _notebooks_seen(record, root, files, names)
    former = record.former_roots
    if root != record.root:
        former = [*(each for each in former if each != str(record.root)), str(record.root)][-_MOST_FORMER_ROOTS:]
    return replace(
        record,
        root=root,
        folder=Mark.of(root),
        files=files,
        notebooks=notebooks,
        cells=cells,
        joined=sorted(subfolders),
        former_roots=former,
        is_displaced=False,
    )


def _notebooks_seen(
    record: Record, root: Path, files: dict[str, Mark], names: list[str]
) -> tuple[dict[str, Mark], dict[str, list[str]]]:
    """A notebook that was written anew gets its successor's mark, and so is followed like one that was renamed."""
    marks = {name: files.get(name) or Mark.of(root / name) for name in (*record.notebooks, *names)}
    present = {name: mark.after(record.notebooks.get(name)) for name, mark in marks.items() if mark}
    sampled = {name: mark for name, mark in files.items() if name.endswith(".ipynb")}
    for name in [name for name in present if _is_other_notebook(record, root, name)]:
        then = record.notebooks[name]
        places = [place for place, now in (sampled | present).items() if then.has_become(now)]
        if any(then.has_become(record.notebooks.get(place, then)) for place in places):  # Unlike a swap of names.
            del present[name]  # Its conversation is yet to follow it there.
    notebooks = record.notebooks | written_anew(record, root, sampled | present) | present
    notebooks = dict(list(notebooks.items())[-MOST_NOTEBOOKS:])
    changed = [name for name, mark in present.items() if name not in record.cells or mark != record.notebooks.get(name)]
    cells = record.cells | {name: cell_ids(root / name) for name in changed}
    return notebooks, {name: cells[name] for name in notebooks if name in cells}
