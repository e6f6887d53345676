"""The user's own words, verbatim and in order, within a bound.

Nothing here judges what a sentence means. That is the model's work, in a settlement, whose verdicts are passed in.
"""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby

from jupyter_wes.llm.tokens import Count

_LONGEST = 600  # Characters. Text that runs on for longer is cut into pieces.
# Known by its format: a fenced block, or a line of a quotation, a traceback or a log.
_PASTED = re.compile(
    r"^[ \t]*(`{3,}|~{3,})(?![^\n]*\1).*?(?:^[ \t]*\1[ \t]*$|\Z)"
    r'|^[ \t]*(?:>|File "|Traceback \(|at \S+\(|\[?\d{4}-\d\d-\d\d[ T]\d\d:|\[?(?:DEBUG|INFO|WARN(?:ING)?|ERROR)[]:]'
    r"|[\w.]+(?:Error|Warning|Exception):)[^\n]*",
    re.DOTALL | re.MULTILINE,
)
# A line that ends in mid-sentence and goes on in lower case was only wrapped.
_END = re.compile(
    r"""(?<!\be\.g)(?<!\bi\.e)(?<!\bvs)(?<!\betc)(?<!^\d)(?<!^\d\d)[.!?]+["')”’]*(?=\s)|[。！？]+[”’」）]*"""
    r"|(?<![a-z,])\n|\n(?![a-z])",
    re.MULTILINE,
)
_GAP = " […] "
_LABEL_TOKENS = 7
_GAP_TOKENS = 3
_NOTICE_TOKENS = 30


@dataclass(frozen=True, order=True)
class Sentence:
    """`text` is `message[start:end]`."""

    turn: int
    start: int
    end: int
    text: str
    is_pasted: bool


@lru_cache(maxsize=1024)
def sentences_of(turn: int, message: str) -> tuple[Sentence, ...]:
    return tuple(Sentence(turn, start, end, message[start:end], is_pasted) for start, end, is_pasted in _spans(message))


def _spans(message: str) -> Iterator[tuple[int, int, bool]]:
    at = 0
    for first, last in [*(block.span() for block in _PASTED.finditer(message)), (len(message), len(message))]:
        for end in [*(match.end() for match in _END.finditer(message, at, first)), first]:
            for start in range(at, end, _LONGEST):
                piece = message[start : min(start + _LONGEST, end)]
                if stripped := piece.strip():
                    offset = start + len(piece) - len(piece.lstrip())
                    yield offset, offset + len(stripped), False
            at = end
        if last > first:
            yield first, last, True
        at = last


@dataclass(frozen=True)
class Pinned:
    text: str
    kept: int
    dropped: int


class UsersWords:
    """`messages` is by turn. `standing` are the sentences of rules that hold, and `ended` those of the others."""

    def __init__(
        self, messages: Mapping[int, str], standing: Collection[Sentence] = (), ended: Collection[Sentence] = ()
    ) -> None:
        self._messages = messages
        self._standing = standing
        self._all = [sentence for turn, message in messages.items() for sentence in sentences_of(turn, message)]
        self._sentences = [sentence for sentence in self._all if sentence not in ended]

    def pinned(self, bound: int, count: Count) -> Pinned:
        """All of them if they fit. Otherwise the standing rules, and then the latest without a hole.

        So a sentence that no model has judged never stays while a later one, which may take it back, goes.
        """
        if sum(len(sentence.text) for sentence in self._sentences) < bound * 8:
            whole = "\n".join(self._lines(self._sentences))
            if count(whole) <= bound:
                return Pinned(whole, len(self._sentences), len(self._all) - len(self._sentences))
        room = bound - _NOTICE_TOKENS
        kept: set[Sentence] = set()
        turns: set[int] = set()
        for sentence in self._by_preference(bound, count):
            if sentence not in kept:
                room -= count(sentence.text) + _GAP_TOKENS + (0 if sentence.turn in turns else _LABEL_TOKENS)
                if room < 0:
                    break
                kept.add(sentence)
                turns.add(sentence.turn)
        dropped = len(self._all) - len(kept)
        notice = f"[Left out for space: {dropped:,} sentences. recall has them.]"
        return Pinned("\n".join([*self._lines(kept), notice]), len(kept), dropped)

    def _by_preference(self, bound: int, count: Count) -> Iterator[Sentence]:
        """A message that would take most of the room is a document, and what is asked stands at its ends."""
        latest_first = [sentence for sentence in reversed(self._sentences) if not sentence.is_pasted]
        yield from (sentence for sentence in latest_first if sentence in self._standing)
        for _, group in groupby(latest_first, lambda sentence: sentence.turn):
            own = list(group)
            if len(_within(own, bound * 2 // 3, count)) == len(own):
                yield from own
            else:
                yield from _within(own, bound // 6, count)
                yield from reversed(_within(own[::-1], bound // 6, count))

    def _lines(self, kept: Collection[Sentence]) -> list[str]:
        lines = []
        for turn, sentences in groupby(sorted(kept), lambda sentence: sentence.turn):
            message = self._messages[turn]
            text = ""
            at = 0
            for sentence in sentences:
                between = message[at : sentence.start]
                text += (_GAP if between.strip() else between[:8]) + sentence.text
                at = sentence.end
            lines.append(f"Turn {turn}: {text.strip()}{_GAP.rstrip() if message[at:].strip() else ''}")
        return lines


def _within(sentences: list[Sentence], room: int, count: Count) -> list[Sentence]:
    """The first of them that fit."""
    for index, sentence in enumerate(sentences):
        room -= count(sentence.text)
        if room < 0:
            return sentences[:index]
    return sentences
