"""Finds the text that an edit quotes: exactly, else allowing for whitespace, and never by likeness."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from difflib import get_close_matches

from jupyter_wes.base.errors import WesError
from jupyter_wes.editing.lines import differences

_SPACE = r"[ \t]*+"
_GUTTER = re.compile(
    r"^(?:\S+\.\w+(?::| cell \d+:)\d+[:-] |:\d+: |\d+- )"
)  # As a search or a check puts it before a line.
_ENCLOSING = re.compile(r"  \[in \S+\]$")
_COMPARED_LINES = 5000
_COMPARED_CHARACTERS = 200


@dataclass(frozen=True)
class Match:
    """`indent` is what the text's lines have beyond the quoted ones, and `outdent` what they lack."""

    start: int
    end: int
    indent: str = ""
    outdent: str = ""


Matcher = Callable[[str, str], Iterator[Match]]


def _exact(text: str, old: str) -> Iterator[Match]:
    start = text.find(old)
    while start >= 0:
        yield _whole_line(text, old, start) or Match(start, start + len(old))
        start = text.find(old, start + 1)


def _despite_trailing_space(text: str, old: str) -> Iterator[Match]:
    lines = old.removesuffix("\n").split("\n")
    pattern = rf"{_SPACE}\n".join(re.escape(line.rstrip(" \t")) for line in lines)
    if old[0] in " \t":
        pattern = "^" + pattern
    if old[-1] in " \t\n":
        pattern += _line_end(old)
    return (Match(*found.span()) for found in _search(pattern, text, old))


def despite_indentation(text: str, old: str) -> Iterator[Match]:
    """Whole lines, all shifted alike."""
    lines = old.removesuffix("\n").split("\n")
    pattern = rf"{_SPACE}\n".join(_SPACE + re.escape(line.strip(" \t")) for line in lines)
    for found in _search("^" + pattern + _line_end(old), text, old):
        pairs = zip(found[0].split("\n"), lines, strict=False)
        shifts = {_shift(_margin(line), _margin(quoted)) for line, quoted in pairs if quoted.strip()}
        if len(shifts) == 1:
            yield Match(*found.span(), *shifts.pop())


MATCHERS: tuple[Matcher, ...] = (_exact, _despite_trailing_space, despite_indentation)


def without_gutters(old: str, new: str) -> tuple[str, str] | None:
    """For an `old` that was copied from a result with the place of each line. None if it was not."""

    def bare(text: str) -> str:
        return "\n".join(_ENCLOSING.sub("", _GUTTER.sub("", line)) for line in text.split("\n"))

    is_copied = all(_GUTTER.match(line) or _ENCLOSING.search(line) for line in old.rstrip("\n").split("\n"))
    return (bare(old), bare(new)) if is_copied and bare(old).strip() else None


def apart(matches: Iterator[Match]) -> list[Match]:
    """Without those that overlap an earlier one."""
    found: list[Match] = []
    for match in matches:
        if not found or found[-1].end <= match.start:
            found.append(match)
    return found


def substituted(text: str, match: Match, old: str, new: str) -> str:
    """A line that `old` and `new` share stays as `text` has it."""
    found = text[match.start : match.end]
    lacks_line_end = old.endswith("\n") and found.count("\n") < old.count("\n")
    if lacks_line_end:
        found += "\n"
    lines = found.split("\n")
    wanted = new.split("\n")
    for run in reversed(differences(old.split("\n"), wanted)):
        lines[run.old_start : run.old_end] = (shifted(line, match) for line in wanted[run.new_start : run.new_end])
    result = text[: match.start] + "\n".join(lines) + text[match.end :]
    return result.removesuffix("\n") if lacks_line_end else result


def nearest(lines: list[str], old: str) -> int | None:
    """The index in `lines` at which `old` most nearly starts."""
    stripped = [line.strip()[:_COMPARED_CHARACTERS] for line in lines]
    quoted = [line.strip()[:_COMPARED_CHARACTERS] for line in old.split("\n")]
    offsets = {line: offset for offset, line in reversed(list(enumerate(quoted))) if line}
    votes: Counter[int] = Counter()
    for index, line in enumerate(stripped):
        if line in offsets:
            votes[index - offsets[line]] += len(line)
    longest = max(quoted, key=len)
    if 2 * max(votes.values(), default=0) < len(longest):
        words = set(re.findall(r"\w+", longest))
        related = [line for line in stripped if not words.isdisjoint(re.findall(r"\w+", line))] or stripped
        if close := get_close_matches(longest, set(related[:_COMPARED_LINES]) - {""}, n=1, cutoff=0.4):
            return max(stripped.index(close[0]) - offsets[longest], 0)
    return max(max(votes, key=votes.__getitem__), 0) if votes else None


def _whole_line(text: str, old: str, start: int) -> Match | None:
    """One line that is quoted with too little indentation is a piece of the real one, but `new` needs the rest."""
    if old[0] not in " \t" or not old.strip() or "\n" in old.rstrip("\n"):
        return None
    line_start = text.rfind("\n", 0, start) + 1
    rest = text[line_start:start]
    # One space before a word is more likely to mark the word's start than to be indentation.
    is_indented = not rest.strip() and _margin(old) != " "
    return Match(line_start, start + len(old), rest) if is_indented else None


def _line_end(old: str) -> str:
    return _SPACE + (r"(?:\n|\Z)" if old.endswith("\n") else "$")


def _search(pattern: str, text: str, old: str) -> Iterator[re.Match[str]]:
    """Overlapping matches too."""
    if not old.strip() or max(old.split(), key=len) not in text:
        return
    if old.startswith("\n"):
        pattern = r"(?<![ \t])" + pattern
    compiled = re.compile(pattern, re.MULTILINE)
    position = 0
    while found := compiled.search(text, position):
        yield found
        position = found.start() + 1


def _margin(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def _shift(real: str, quoted: str) -> tuple[str, str]:
    while real and quoted and real[-1] == quoted[-1]:
        real = real[:-1]
        quoted = quoted[:-1]
    return real, quoted


def shifted(line: str, match: Match) -> str:
    """A new line, indented as the text is where the quoted lines were not."""
    if not line.strip():
        return line
    if not line.startswith(match.outdent):
        raise WesError("`old` is indented further than the text, and `new` cannot be shifted to fit. Copy it exactly.")
    return match.indent + line.removeprefix(match.outdent)
