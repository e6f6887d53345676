"""What a command prints, as a terminal would leave it, in bounded memory."""

import codecs
import re
import threading

_ESCAPE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[ -/]*[0-~])")
_UNFINISHED_ESCAPE = re.compile(r"\x1b(?:\[[0-?]{0,64}|\][^\x07\x1b\n]{0,2000}\x1b?|[ -/]{0,4})\Z")
_TO_LINE_START = re.compile(r"\x1b\[(?:2K|[01]?G)")
_MOVE = re.compile(r"\x1b\[(\d{0,3})[AF]|(\x08+)")
_REDRAWN = re.compile(r"(?m)^.*\r(?=[^\r\n])")
_RETURNS = re.compile(r"\r+(\n?)")
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f]")
_SURROGATE = re.compile("[\ud800-\udfff]")
_PROGRESS = r"(?:\S+\.py )?[.sxXFEu]+ +\[ *\d+%\]|[.sxXFEu]{40,}"
_CARETS = r" +~*\^[~^]*"
_LIBRARY_FRAME = r"\S*/(?:site-packages|lib/python[\d.]+)/\S+:\d+: in \S+(?:\n    .*)*"
_NOISE = re.compile(rf"(?m)^(?:{_PROGRESS}|{_CARETS}|{_LIBRARY_FRAME})\n")
_RULE = re.compile(r"(?m)^([=_-])\1{5,}(?:( .* )\1{5,})?$")
_TEST_TOTALS = re.compile(r"(?m)^(?:=* ?\d+ (?:passed|failed|errors?)\b.* in [\d.]+s|Ran \d+ tests? in [\d.]+s)")
_PIECE_CHARACTERS = 65_536


def without_test_noise(output: str) -> str:
    """A run of pytest or unittest without its rows of dots, its rules and its libraries' frames. Other text stays."""
    if not _TEST_TOTALS.search(output):
        return output
    return _RULE.sub(lambda rule: rule[1] * 3 + (rule[2] or "").rstrip(), _NOISE.sub("", output))


class CappedText:
    """Keeps the start and the end, without colour codes and with only the last state of a redrawn line."""

    def __init__(self, limit: int = 20_000) -> None:
        self._head_size = limit * 2 // 5
        self._tail_size = limit - self._head_size
        self._head = ""
        self._tail = ""
        self._unfinished = ""  # The start of an escape sequence.
        self._cut = 0
        self._lock = threading.Lock()

    def add(self, text: str) -> None:
        """From any thread. A piece may end anywhere."""
        with self._lock:
            for start in range(0, len(text), _PIECE_CHARACTERS):
                self._add(text[start : start + _PIECE_CHARACTERS])

    @property
    def text(self) -> str:
        with self._lock:
            kept = (self._head + self._tail).removesuffix("\r")
            cut = self._cut
            head_size = len(self._head) or self._head_size
        if not cut and len(kept) <= self._head_size + self._tail_size:
            return kept
        head = kept[:head_size]
        tail = kept[head_size:][-self._tail_size :]
        # Whole lines, unless that would cost much of what is left.
        if head.rfind("\n") > len(head) // 2:
            head = head[: head.rfind("\n") + 1]
        if 0 <= tail.find("\n") < len(tail) // 2:
            tail = tail[tail.find("\n") + 1 :]
        cut += len(kept) - len(head) - len(tail)
        return "\n".join((head.removesuffix("\n"), f"[… {cut:,} characters cut …]", tail))

    def _add(self, text: str) -> None:
        text = self._unfinished + text
        unfinished = _UNFINISHED_ESCAPE.search(text)
        end = unfinished.start() if unfinished else len(text)
        text, self._unfinished = text[:end], text[end:]
        done = 0
        for move in _MOVE.finditer(text):
            self._write(text[done : move.start()])
            lines_up, backspaces = move.groups()
            if backspaces:
                line_start = self._tail.rfind("\n") + 1
                self._tail = self._tail[: max(len(self._tail) - len(backspaces), line_start)]
            else:  # The cursor goes up: the lines below it are about to be drawn again.
                self._tail = self._tail.rsplit("\n", int(lines_up or 1))[0].removesuffix("\r") + "\r"
            done = move.end()
        self._write(text[done:])
        self._trim()

    def _write(self, text: str) -> None:
        text = _CONTROL.sub("", _ESCAPE.sub("", _TO_LINE_START.sub("\r", text)))
        start = self._tail.rfind("\n") + 1
        line = self._tail[start:] + _SURROGATE.sub("\ufffd", text)
        if "\r" in line:
            line = _RETURNS.sub(lambda returns: returns[1] or "\r", _REDRAWN.sub("", line))
        self._tail = self._tail[:start] + line

    def _trim(self) -> None:
        """Twice the tail is held, so that it is still full after a redrawing has shortened it."""
        if not self._head and len(self._tail) > self._head_size + 2 * self._tail_size:
            self._head, self._tail = self._tail[: self._head_size], self._tail[self._head_size :]
        excess = len(self._tail) - 2 * self._tail_size
        if self._head and excess > 0:
            self._tail = self._tail[excess:]
            self._cut += excess


class MixedDecoder:
    """UTF-8, but for the lines of programs that keep to the system's legacy code page."""

    def __init__(self, legacy: str) -> None:
        self._utf8 = codecs.getincrementaldecoder("utf-8")()
        self._legacy = codecs.getincrementaldecoder(legacy)("replace")
        self._is_legacy = False  # Until the line ends.

    def decode(self, data: bytes, final: bool = False) -> str:
        return "".join(self._line(line, final) for line in data.splitlines(keepends=True) or [b""])

    def _line(self, line: bytes, final: bool) -> str:
        if not self._is_legacy:
            begun = self._utf8.getstate()[0]
            try:
                return self._utf8.decode(line, final)
            except UnicodeDecodeError:
                self._utf8.reset()
                line = begun + line
        self._is_legacy = not line.endswith((b"\r", b"\n"))
        return self._legacy.decode(line, final)
