"""Makes changes to a file on disk: all of them or none, and no byte besides."""
# MERGED text_bytes: Changes the lines of a plain file within its bytes.

import base64
import os
import re
import secrets
import shutil
import stat
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from jupyter_wes.base.errors import WesError
from jupyter_wes.base.text import clean_text
from jupyter_wes.editing.applying import applied, located
from jupyter_wes.editing.changes import Change, ConflictError, file_digest, within_limits
from jupyter_wes.editing.lines import StoredLine, spliced, split_lines, with_undecoded_bytes
from jupyter_wes.editing.notebook_bytes import NotebookText
from jupyter_wes.syntax.document import UnreadableError, declared_encoding, decode, parse_document, read_bytes
from jupyter_wes.workspace.platforms import LONGEST_FOLDER, is_in_use, patiently

DRAFTS = f".wes-{'[0-9a-f]' * 12}.tmp"  # What `Prepared.write` leaves if it is killed.


def packed(data: bytes) -> str:
    return base64.b64encode(zlib.compress(data)).decode()


def unpacked(text: str) -> bytes:
    return zlib.decompress(base64.b64decode(text))


def new_file(change: Change) -> bytes:
    if change.original:
        return unpacked(change.original)
    encoding = declared_encoding(change.new[:1024].encode()) or "utf-8"
    try:
        return change.new.encode(encoding)
    except LookupError:
        return change.new.encode()
    except UnicodeEncodeError as error:
        raise _cannot_hold(change, encoding, error) from None


def with_replacement(data: bytes, change: Change, expected: str) -> tuple[bytes, Change]:
    """The bytes that read as `expected`, and the change with its `original` if `old` does not say it all."""
    file = _File(data)
    start, count = change.line - 1, len(split_lines(change.old))
    if change.is_reversal and change.original:
        restored = file.with_bytes(start, start + count, unpacked(change.original))
        if _reads_as(restored, expected):
            return restored, change
    result = file.with_lines(change)
    if not _reads_as(result, expected) or (not change.is_reversal and _is_misdeclared(data, result)):
        raise WesError(
            f"{change.path} was not changed: its encoding ({file.encoding}) or its line ends would be misread "
            "after this edit. Convert the file first."
        )
    if change.is_reversal:
        return result, change
    with suppress(WesError):
        if _File(result).with_lines(replace(change, old=change.new, new=change.old)) == data:
            return result, replace(change, original="")
    return result, replace(change, original=packed(b"".join(file.lines[start : start + count])))


class _File:
    def __init__(self, data: bytes) -> None:
        _, self.encoding, self.mark = decode(data)
        self.ends = [end.encode(self.encoding) for end in ("\r\n", "\n", "\r")]
        body, width = data[len(self.mark) :], len(self.ends[1])
        wide_line = rb"(?s)(?:.{%d})*?(?:%b)|.+" % (width, b"|".join(map(re.escape, self.ends)))
        self.lines: list[bytes] = re.findall(wide_line, body) if width > 1 else body.splitlines(keepends=True)

    def with_bytes(self, start: int, end: int, middle: bytes) -> bytes:
        return b"".join([self.mark, *self.lines[:start], middle, *self.lines[end:]])

    def with_lines(self, change: Change) -> bytes:
        """A line on either side is taken along, for its line end."""
        start, end = max(change.line - 2, 0), change.line + len(split_lines(change.old))
        stored = [self._stored(line) for line in self.lines[start:end]]
        usual_end = next((line.end for line in stored if line.end), self.ends[1])
        try:
            lines = spliced(stored, change.line - start, change.old, change.new, self._spell, usual_end)
        except UnicodeEncodeError as error:
            raise _cannot_hold(change, self.encoding, error) from None
        return self.with_bytes(start, end, b"".join(line.body + line.end for line in lines))

    def _stored(self, line: bytes) -> StoredLine[bytes]:
        end = next((end for end in self.ends if line.endswith(end)), b"")
        return StoredLine(line.removesuffix(end), end)

    def _spell(self, text: str, replaced: list[bytes]) -> bytes:
        return with_undecoded_bytes(text, replaced, self.encoding)


def _reads_as(data: bytes, expected: str) -> bool:
    return clean_text(decode(data).text) == expected


def _is_misdeclared(before: bytes, after: bytes) -> bool:
    """Our reading forgives a wrong coding line, and Python's does not."""
    declared = declared_encoding(after)
    is_changed = declared != declared_encoding(before) and not after.isascii()
    return is_changed and decode(after).encoding != (declared or "utf-8")


def _cannot_hold(change: Change, encoding: str, error: UnicodeEncodeError) -> WesError:
    character = error.object[error.start]
    return WesError(
        f"{change.path} is encoded as {encoding}, which cannot hold {character!r} (U+{ord(character):04X}). "
        "Write it as an escape or leave it out."
    )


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
    """`changes` are all for this file, in order."""
    path = changes[0].path
    with _explained(path):
        data = before = _read(file)
        _check_writable(file, path)
        document = None if data is None else parse_document(path, data)
        notebook: NotebookText | None = None
        made, mode = [], None
        for change in changes:
            change = located(document, change)
            document = applied(document, change)
            part = document.part(change.cell) if document else None
            if data is None:
                data, mode = new_file(change), change.mode
                change = replace(change, new_folders=sum(not folder.exists() for folder in file.parents))
            elif document is None:
                change = _with_file(change, file, notebook.encode() if notebook else data)
                data = notebook = None
            elif change.cell is None:
                data, change = with_replacement(data, change, document.parts[0].text)
            else:
                notebook = notebook or NotebookText(path, data)
                change = notebook.make(change, part.text if part else "")
            made.append(within_limits(change))
        data = notebook.encode() if notebook else data
        if (
            data is not None
            and document
            and file_digest(path, parse_document(path, data)) != file_digest(path, document)
        ):
            raise WesError(f"{path} was not changed: it would not read back as written. Check its encoding.")
    return Prepared(file, tuple(made), before, data, mode)


def has_other_names(file: Path) -> bool:
    """Hard links keep the old text: they may lie outside the workspace, in a package cache or a backup."""
    with suppress(OSError):
        return file.stat().st_nlink > 1
    return False


def _with_file(deletion: Change, file: Path, data: bytes) -> Change:
    if file.is_symlink():
        raise WesError(f"{deletion.path} is a symbolic link, which Undo could not bring back. It was not deleted.")
    return replace(deletion, original=packed(data), mode=stat.S_IMODE(file.stat().st_mode) if file.exists() else None)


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
