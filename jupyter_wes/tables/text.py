"""The start and the end of a text file, unpacked and decoded, and how many lines it has."""

import bz2
import codecs
import gzip
import io
import lzma
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import IO, cast

from jupyter_wes.syntax.document import UnreadableError
from jupyter_wes.syntax.encodings import likely_encodings
from jupyter_wes.tables.model import Detail

_SAMPLE_BYTES = 1_000_000
_NAMES_BYTES = 64_000
_END_BYTES = 16_000
_PROBED_BYTES = 4000
_FEWEST_LINES = 20  # The sample grows until it has so many,
_MOST_BYTES = 8_000_000  # up to this size. As much of a packed file is unpacked.
_SCANNED_BYTES = 64_000_000  # Searched for line ends, and for a letter that shows the encoding.
_COMPRESSIONS = {b"\x1f\x8b": "gzip", b"BZh91AY": "bz2", b"\xfd7zXZ": "xz", b"PK\x03\x04": "zip"}
_ENDINGS = {"gzip": ".gz", "bz2": ".bz2", "xz": ".xz", "zip": ".zip"}
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}


class BinaryError(UnreadableError):
    pass


@dataclass(frozen=True)
class Text:
    """`times` is how many times as many lines the file has as `start`. `options` are those that pandas needs."""

    start: str
    end: str  # Empty if `start` is all, or the end is out of reach.
    is_whole: bool
    times: float
    facts: list[str]
    options: dict[str, object]


@dataclass
class _Bytes:
    start: bytes
    foreign: bytes = b""  # Later lines that are not ASCII.
    end: bytes = b""
    is_whole: bool = True
    is_scanned: bool = True
    times: float = 1


def read_text(file: Path, detail: Detail) -> Text:
    with file.open("rb") as raw:
        magic = raw.read(8)
        magic = b"BZh9" + magic[4:] if magic.startswith(b"BZh") else magic  # The digit is a block size.
        compression = next((name for mark, name in _COMPRESSIONS.items() if magic.startswith(mark)), None)
        raw.seek(0)
        try:
            data = _scan(_unpacked(raw, compression), raw, file.stat().st_size, detail)
        except (EOFError, OSError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
            if compression is None:
                raise
            raise UnreadableError(f"not a whole {compression} file: it is cut short, damaged or locked") from error
    encoding, fact, is_damaged = _encoding(data)
    facts = [f"packed with {compression}", fact] if compression else [fact]
    options: dict[str, object] = {} if encoding == "utf-8" else {"encoding": encoding}
    if is_damaged:
        options["encoding_errors"] = "replace"
    named = next((name for name, ending in _ENDINGS.items() if file.suffix.lower() == ending), None)
    if compression != named:
        options["compression"] = compression
    start = data.start.decode(encoding, "replace")
    if start.count("\0") * 100 > len(start):
        raise BinaryError("binary, in no format that Wes reads")
    end = data.end.decode(encoding, "replace") if b"\0" not in data.end else ""
    return Text(start, end.partition("\n")[2], data.is_whole, data.times, facts, options)


def _unpacked(raw: IO[bytes], compression: str | None) -> IO[bytes]:
    if compression is None:
        return raw
    if compression != "zip":
        return cast(IO[bytes], {"gzip": gzip, "bz2": bz2, "xz": lzma}[compression].open(raw))
    archive = zipfile.ZipFile(raw)
    members = [each for each in archive.infolist() if not each.is_dir()]
    if len(members) != 1:
        raise BinaryError(f"a zip archive of {len(members)} files: unpack it first")
    return archive.open(members[0])


def _scan(stream: IO[bytes], raw: IO[bytes], size: int, detail: Detail) -> _Bytes:
    step = _NAMES_BYTES if detail == Detail.NAMES else _SAMPLE_BYTES
    start = stream.read(step)
    while _lines(start) < _FEWEST_LINES and len(start) < _MOST_BYTES and (more := stream.read(len(start))):
        start += more
    data = _Bytes(start)
    limit = 0 if detail == Detail.NAMES else _SCANNED_BYTES if stream is raw else _MOST_BYTES
    lines = _lines(start)
    scanned = len(start)
    last = start
    while chunk := stream.read(step):
        data.is_whole = False
        lines += _lines(chunk)
        scanned += len(chunk)
        last = last[-_END_BYTES:] + chunk
        if not chunk.isascii() and (not data.foreign or (_is_utf8(data.foreign) and not _is_utf8(_inner(last)))):
            data.foreign = _inner(last)
        if scanned > limit:
            data.is_scanned = False
            break
    if data.is_whole:
        return data
    data.times = lines / _lines(start) if _lines(start) > 1 else scanned / len(start)
    data.times *= 1 if data.is_scanned else size / raw.tell()
    if data.is_scanned:
        data.end = last[-_END_BYTES:]
    elif stream is raw:
        raw.seek(-_END_BYTES, io.SEEK_END)
        data.end = raw.read()
    return data


def _lines(data: bytes) -> int:
    return data.count(b"\n") or data.count(b"\r")


def _inner(data: bytes) -> bytes:
    """Without the first and the last line, which may be cut within a character."""
    return data.partition(b"\n")[2].rpartition(b"\n")[0]


def _is_utf8(data: bytes) -> bool:
    """The last character may be cut."""
    try:
        codecs.getincrementaldecoder("utf-8")().decode(data)
    except UnicodeDecodeError:
        return False
    return True


def _encoding(data: _Bytes) -> tuple[str, str, bool]:
    """Its name, what to say of it, and whether some bytes do not fit it."""
    marked = next((name for mark, name in _MARKS.items() if data.start.startswith(mark)), None)
    wide = marked if marked != "utf-8-sig" else None
    if wide := wide or _unmarked_utf16(data.start):
        return wide, f"encoding {wide}", False
    if data.start.count(b"\0") * 100 > len(data.start):
        raise BinaryError("binary, in no format that Wes reads")
    start = data.start if data.is_whole else data.start.rstrip(bytes(range(0x30, 0x100))) or data.start
    sample = b"\n".join([start, data.foreign, _inner(data.end), b""])
    if _is_utf8(sample):
        name = marked or "utf-8"
        return name, f"encoding {name}{'' if data.is_scanned else ', as far as it was read'}", False
    text = sample.decode("utf-8", "replace")
    bad = text.count("\ufffd")
    good = len(text) - len(text.encode("ascii", "ignore")) - bad
    if marked or good > 3 * bad:
        return "utf-8-sig" if marked else "utf-8", "encoding utf-8, but some bytes are not", True
    best, *others = likely_encodings(sample)
    if others:
        doubt = f"the encoding cannot be told: {best} is assumed, but {' or '.join(others)} may be right"
        return best, f"{doubt}, so letters outside ASCII may be wrong", False
    return best, f"encoding {best} (detected)", False


def _unmarked_utf16(start: bytes) -> str | None:
    if b"\0" not in start[:_PROBED_BYTES]:
        return None
    import chardet

    name = chardet.detect(start[:_PROBED_BYTES], compat_names=False)["encoding"]
    return name if name in ("utf-16-le", "utf-16-be") else None
