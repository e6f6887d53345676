"""Tells when two texts say the same, or plainly the opposite.

Only words that carry nothing are dropped, and order is kept. A wrong merge loses a rule; a missed one costs a line.
"""

import hashlib
import re
import unicodedata
from dataclasses import dataclass
from functools import lru_cache

from jupyter_wes.memory.terms import UNSPACED

_NOT, _OVER = "\x02", "\x03"
_REWRITES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"(?<=\w)’(?=\w)", "'"),
        (r"\bcan't\b|\bcannot\b", "can not"),
        (r"\bwon't\b", "will not"),
        (r"n't\b|(?<=\bdo)nt\b", " not"),
        (r"\bnot always\b|不总是", " not_always "),
        (r"\b(?:instead of|rather than|over)\b|(?:,|\band|\bbut) (?:not|never)\b(?! use)|而不是|而非", f" {_OVER} "),
        (r"\b(?:avoid|stop) using\b|\bavoid\b|^no\b(?! longer)", f" {_NOT} use "),
        (r"\b(?:not|never|no longer)\b", f" {_NOT} "),
        (r"\b(?:uses|using)\b", "use"),
        (r"\b(prefer|want|like)s\b", r"\1"),
        (r"\b(?:from now on|going forward|make sure to|be sure to|remember to|any ?more|you (?=should|must))", " "),
        (r"(?<=[a-z])-(?=[a-z])", " "),
        (r"\ba(?= (?!(?:and|or|to|is|for|in|as|before|after|then|than|with)\b)\w)", " "),  # The article, not a name.
        (r"不(?:要|能|得|许|准(?!确)|可以|允许|应该?|再)再?|禁止|严禁|切勿|请勿|避免|停止(?=使?用)", f" {_NOT} "),
        (r"(?<![区分特类级识个性差告辨])别(?![名人的处])再?|不(?![^,。;]*[时的])", f" {_NOT} "),
        (r"使用|采用", "用"),
        (r"请(?!求)|一律|总是|始终|永远|必须|务必|应该|我们|以后|今后|(?<![重主需必只摘概])要(?!求)|[都的了]", " "),
    )
]
_FILLERS = frozenset(["the", "an", "please", "we", "always", "should", "must", "do", "does", "ever"])
_CONDITIONS = frozenset(["if", "when", "unless", "while", "where", "that", "which", "who", "because", "果", "若", "当"])
_CHOOSING = frozenset(["use", "prefer", "choose", "chose", "favor", "favour", "pick", "用", "选"])
_LETTER = rf"[^\W{UNSPACED}]"
_TOKEN = re.compile(
    rf"""(?<=["'`“‘])[^\w\s]{{1,3}}(?=["'`”’])|(?<=\s)["'`,;:.]+(?=\s)"""  # Punctuation that is itself the subject.
    rf"|(?:(?<!{_LETTER})(?:--?|\.+(?<!\w\.)))?{_LETTER}+(?:(?:\.|(?<=\d)[,:-](?=\d)){_LETTER}+)*"
    r"""|!=|[^\s.,;:!?'"`()“”‘’。、「」《》—–-]"""
)


@dataclass(frozen=True)
class Statement:
    """`negated` holds the places among `words` before which a negation stands."""

    words: tuple[str, ...]
    negated: tuple[int, ...]

    @staticmethod
    @lru_cache(maxsize=256)
    def of(text: str) -> "Statement":
        text = " ".join(unicodedata.normalize("NFKC", text).casefold().split()).removeprefix("- ")
        for pattern, replacement in _REWRITES:
            text = pattern.sub(replacement, text)
        words: list[str] = []
        negated = []
        for token in _TOKEN.findall(text):
            if token == _NOT:
                negated.append(len(words))
            elif token not in _FILLERS:
                words.append(token)
        return Statement(tuple(words), tuple(negated))

    @property
    def gist(self) -> str:
        """Equal for statements that may be the same or opposite, so that an index finds them."""
        return hashlib.sha256(" ".join(sorted(self.words)).encode()).hexdigest()[:16]

    def contradicts(self, other: "Statement") -> bool:
        if self.words != other.words:
            return self.negated == other.negated and self._swaps(other)
        differing = set(self.negated) ^ set(other.negated)
        # "Retry if it is cached" and "Retry if it is not cached" can both hold.
        return len(differing) == 1 and _CONDITIONS.isdisjoint(self.words[: min(differing)])

    def _swaps(self, other: "Statement") -> bool:
        """Whether this chooses A over B, and the other B over A."""
        words = self.words
        if self.negated or words.count(_OVER) != 1 or _CHOOSING.isdisjoint(words) or _OVER not in other.words:
            return False
        at = words.index(_OVER)
        for start in range(at):
            end = at + 1 + other.words.index(_OVER) - start
            if end > at + 1 and other.words == (
                *words[:start],
                *words[at + 1 : end],
                _OVER,
                *words[start:at],
                *words[end:],
            ):
                return True
        return False
