"""Changes the lines of a plain file within its bytes, whatever its encoding and line ends."""

import re
from contextlib import suppress
from dataclasses import replace

from jupyter_wes.base.errors import WesError
from jupyter_wes.base.text import clean_text
from jupyter_wes.editing.changes import Change, packed, unpacked
from jupyter_wes.editing.lines import StoredLine, shared_ends, spliced, split_lines
from jupyter_wes.syntax.document import declared_encoding, decode

_UNDECODED = "\ufffd"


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
    start = change.line - 1
    count = len(split_lines(change.old))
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
        self.line_feed = self.ends[1]
        body = data[len(self.mark) :]
        width = len(self.line_feed)
        # In UTF-16 and UTF-32, a line end counts only where a character starts.
        wide_line = rb"(?s)(?:.{%d})*?(?:%b)|.+" % (width, b"|".join(map(re.escape, self.ends)))
        self.lines: list[bytes] = re.findall(wide_line, body) if width > 1 else body.splitlines(keepends=True)

    def with_bytes(self, start: int, end: int, middle: bytes) -> bytes:
        return b"".join([self.mark, *self.lines[:start], middle, *self.lines[end:]])

    def with_lines(self, change: Change) -> bytes:
        """A line on either side is taken along, for its line end."""
        start, end = max(change.line - 2, 0), change.line + len(split_lines(change.old))
        stored = [self._stored(line) for line in self.lines[start:end]]
        usual_end = next((line.end for line in stored if line.end), self.line_feed)
        try:
            lines = spliced(stored, change.line - start, change.old, change.new, self._spell, usual_end)
        except UnicodeEncodeError as error:
            raise _cannot_hold(change, self.encoding, error) from None
        return self.with_bytes(start, end, b"".join(line.body + line.end for line in lines))

    def _stored(self, line: bytes) -> StoredLine[bytes]:
        end = next((end for end in self.ends if line.endswith(end)), b"")
        return StoredLine(line.removesuffix(end), end)

    def _spell(self, text: str, replaced: list[bytes]) -> bytes:
        return _with_undecoded_bytes(text, replaced, self.encoding)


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


def _with_undecoded_bytes(text: str, replaced: list[bytes], encoding: str) -> bytes:
    """Encode a line. Each U+FFFD in it becomes the bytes that it stood for in the most similar replaced line."""
    if _UNDECODED not in text:
        return text.encode(encoding)
    decoded = [(raw, raw.decode(encoding, "replace")) for raw in replaced]
    sources = [(raw, was) for raw, was in decoded if _UNDECODED in was]
    if not sources:
        return text.encode(encoding)
    raw, was = max(sources, key=lambda source: sum(shared_ends(source[1], text)))
    known = _undecoded(raw, encoding)
    pieces = text.split(_UNDECODED)
    if len(known) != len(pieces) - 1:  # Those in the unchanged start keep their bytes. The rest count from the end.
        head = text[: shared_ends(was, text)[0]].count(_UNDECODED)
        rest = len(pieces) - 1 - head
        repeated = known * len(pieces)
        known = known[:head] + repeated[len(repeated) - rest :]
    return b"".join(piece.encode(encoding) + bad for piece, bad in zip(pieces, [*known, b""], strict=True))


def _undecoded(raw: bytes, encoding: str) -> list[bytes]:
    """The bytes behind each U+FFFD of a line, which may also have been written as such."""
    written = _UNDECODED.encode(encoding, "replace")
    found: list[bytes] = []
    while True:
        try:
            return found + [written] * raw.decode(encoding).count(_UNDECODED)
        except UnicodeDecodeError as error:
            found += [written] * raw[: error.start].decode(encoding).count(_UNDECODED)
            found.append(raw[error.start : error.end])
            raw = raw[error.end :]
