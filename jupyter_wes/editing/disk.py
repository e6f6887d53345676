"""Makes changes to a file on disk: all of them or none, and no byte besides."""

import os
import secrets
import shutil
import stat
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from jupyter_wes.base.errors import WesError
from jupyter_wes.editing.applying import applied, located
from jupyter_wes.editing.changes import Change, ConflictError, file_digest, packed, within_limits
from jupyter_wes.editing.notebook_bytes import NotebookText
from jupyter_wes.editing.text_bytes import new_file, with_replacement
from jupyter_wes.syntax.document import Document, UnreadableError, parse_document, read_bytes
from jupyter_wes.workspace.platforms import LONGEST_FOLDER, is_in_use, patiently

DRAFTS = f".wes-{'[0-9a-f]' * 12}.tmp"  # What `Prepared.write` leaves if it is killed.


@dataclass(frozen=True)
class Prepared:
    """`before` and `after` are None where there is no file. `mode` is for a file that does not exist yet."""

    file: Path
    changes: tuple[Change, ...]
    before: bytes | None = field(repr=False)
    after: bytes | None = field(repr=False)
    mode: int | None = None

    def write(self) -> None:
        with _explained(self.changes[0].path):
            if self.after is None:
                self._finish(lambda: self.file.unlink(missing_ok=True))
                for folder in self.file.parents[: self.changes[-1].new_folders]:
                    with suppress(OSError):  # It holds something else by now.
                        folder.rmdir()
                return
            target = self.file.resolve()  # A symbolic link stays one.
            target.parent.mkdir(parents=True, exist_ok=True)
            draft = target.with_name(f".wes-{secrets.token_hex(6)}.tmp")
            try:
                self._write_draft(draft, target, self.after)
                self._finish(lambda: draft.replace(target))
            finally:
                with suppress(OSError):  # It must not hide why the change failed.
                    patiently(draft.unlink)

    def _finish(self, last_step: Callable[[], object]) -> None:
        path = self.changes[0].path

        def attempt() -> None:  # Whoever holds the file up may be writing to it.
            if _read(self.file) != self.before:
                raise ConflictError(f"{path} has changed on disk since it was read. Read it again.")
            _check_writable(self.file, path)
            last_step()

        patiently(attempt)

    def _write_draft(self, draft: Path, target: Path, data: bytes) -> None:
        is_new = not target.exists()
        draft.touch(0o666 if is_new and self.mode is None else 0o600, exist_ok=False)
        with draft.open("wb") as stream:
            stream.write(data)
            stream.flush()
            os.fsync(stream.fileno())
        if not is_new:
            _copy_attributes(target, draft)
        elif self.mode is not None:
            draft.chmod(self.mode)


def prepare(file: Path, changes: Sequence[Change]) -> Prepared:
    """The file's new bytes, not yet written. `changes` are all for this file, in order."""
    path = changes[0].path
    with _explained(path):
        data = before = _read(file)
        _check_writable(file, path)
        document = None if data is None else parse_document(path, data)
        notebook: NotebookText | None = None
        made = []
        mode = None
        for change in changes:
            change = located(document, change)
            document = applied(document, change)
            part = document.part(change.cell) if document else None
            if data is None:
                data = new_file(change)
                mode = change.mode
                change = replace(change, new_folders=sum(not folder.exists() for folder in file.parents))
            elif document is None:
                change = _with_file(change, file, notebook.encode() if notebook else data)
                data = notebook = None
            elif change.cell is None:
                data, change = with_replacement(data, change, document.parts[0].text)
            else:
                notebook = notebook or NotebookText(data)
                change = notebook.make(change, part.text if part else "")
            made.append(within_limits(change))
        data = notebook.encode() if notebook else data
        if data is not None and document and not _reads_back(path, data, document):
            raise WesError(f"{path} was not changed: it would not read back as written. Check its encoding.")
    return Prepared(file, tuple(made), before, data, mode)


def has_other_names(file: Path) -> bool:
    """Hard links keep the old text: they may lie outside the workspace, in a package cache or a backup."""
    with suppress(OSError):
        return file.stat().st_nlink > 1
    return False


def _reads_back(path: str, data: bytes, document: Document) -> bool:
    return file_digest(path, parse_document(path, data)) == file_digest(path, document)


def _with_file(deletion: Change, file: Path, data: bytes) -> Change:
    if file.is_symlink():
        raise WesError(f"{deletion.path} is a symbolic link, which Undo could not bring back. It was not deleted.")
    mode = stat.S_IMODE(file.stat().st_mode) if file.exists() else None
    return replace(deletion, original=packed(data), mode=mode)


def _read(file: Path) -> bytes | None:
    return read_bytes(file) if os.path.lexists(file) else None


def _check_writable(file: Path, path: str) -> None:
    """Replacing a file needs no permission on it, and the superuser needs none at all."""
    if file.exists() and not (file.stat().st_mode & 0o222 and os.access(file, os.W_OK)):
        raise WesError(f"{path} is read-only. It was not changed.")


def _copy_attributes(source: Path, draft: Path) -> None:
    if hasattr(os, "chown"):
        status = source.stat()
        for owner, group in ((-1, status.st_gid), (status.st_uid, -1)):
            with suppress(OSError):
                os.chown(draft, owner, group)
    with suppress(OSError):  # Some network and FAT file systems have no modes.
        shutil.copystat(source, draft)
    draft.touch()


@contextmanager
def _explained(path: str) -> Iterator[None]:
    try:
        yield
    except UnreadableError as error:
        raise WesError(f"Cannot change {path}: {error}.") from error
    except UnicodeError as error:
        raise WesError(f"Cannot change {path}: its encoding cannot hold the result ({error}).") from error
    except (FileExistsError, NotADirectoryError) as error:
        raise WesError(f"Cannot write {path}: one of its folders is a file.") from error
    except OSError as error:
        raise WesError(f"Cannot write {path}: {_cause(error)}. It was not changed.") from error


def _cause(error: OSError) -> str:
    if is_in_use(error):
        return "another program has it open, or access is denied"
    if os.name == "nt" and max(len(str(name)) for name in (error.filename, error.filename2)) > LONGEST_FOLDER:
        return f"{error.strerror}. Its full path may be too long: turn on long paths in Windows, or move the project"
    return str(error.strerror or error)
