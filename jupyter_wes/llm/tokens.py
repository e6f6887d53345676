"""Counts tokens, and cuts text to a number of them.

The count is tiktoken's when its vocabulary is on disk, and an estimate until then.
"""

import base64
import re
import threading
from bisect import bisect_right
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from jupyter_wes.llm import vocabulary
from jupyter_wes.llm.estimate import estimate_tokens

if TYPE_CHECKING:
    import tiktoken

Count = Callable[[str], int]

# How o200k_base cuts text into pieces. tiktoken offers this only through the function that downloads.
_LEAD = r"[^\r\n\p{L}\p{N}]?"
_UPPER_LETTER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]"
_LOWER_LETTER = r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_CONTRACTION = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
_PIECE = "|".join(
    [
        f"{_LEAD}{_UPPER_LETTER}*{_LOWER_LETTER}+{_CONTRACTION}",
        f"{_LEAD}{_UPPER_LETTER}+{_LOWER_LETTER}*{_CONTRACTION}",
        r"\p{N}{1,3}",
        r" ?[^\s\p{L}\p{N}]+[\r\n/]*",
        r"\s*[\r\n]+",
        r"\s+(?!\S)",
        r"\s+",
    ]
)
# tiktoken's pattern overflows its stack on a huge piece, so long text is counted in parts.
_PART_LENGTH = 20_000
# No piece goes on from a letter or digit into white space, so a cut there leaves the count as it is.
_UP_TO_LAST_SAFE_CUT = re.compile(r".*[^\W_](?=[ \t\r\n])", re.DOTALL)
_MOST_CHARACTERS_PER_TOKEN = 12


@dataclass(frozen=True)
class TokenCounter:
    count: Count
    exact: bool


_ESTIMATOR = TokenCounter(estimate_tokens, exact=False)
_loaded: dict[str, TokenCounter] = {}
_loading = threading.Lock()


def token_counter(home: Path) -> TokenCounter:
    """The best counter available without the network. Ask again each turn: a vocabulary may arrive."""
    path = vocabulary.find(home)
    if path is None:
        return _ESTIMATOR
    with _loading:
        if vocabulary.SHA256 not in _loaded:
            data = vocabulary.read(path)
            if data is None:
                return _ESTIMATOR
            _loaded[vocabulary.SHA256] = _exact_counter(data)
        return _loaded[vocabulary.SHA256]


def first_lines(lines: list[str], room: int, count: Count) -> list[str]:
    """As many as fit into `room` tokens."""
    kept = []
    for line in lines:
        room -= count(line[: max(room, 1) * _MOST_CHARACTERS_PER_TOKEN * 8] + "\n")
        if room < 0:
            break
        kept.append(line)
    return kept


def shortened(text: str, room: int, count: Count) -> str:
    """`text`, or its start with a mark."""
    longest = max(room, 0) * _MOST_CHARACTERS_PER_TOKEN
    if len(text) <= longest and count(text) <= room:
        return text
    length = bisect_right(range(1, min(len(text), longest)), room, key=lambda n: count(f"{text[:n]}…"))
    return f"{text[:length].rstrip()}…"


def encoding_of(data: bytes) -> "tiktoken.Encoding":
    import tiktoken

    ranks = {base64.b64decode(token): int(rank) for token, rank in map(bytes.split, data.splitlines())}
    return tiktoken.Encoding(vocabulary.NAME, pat_str=_PIECE, mergeable_ranks=ranks, special_tokens={})


def _exact_counter(data: bytes) -> TokenCounter:
    encoding = encoding_of(data)

    def count(text: str) -> int:
        return sum(len(encoding.encode_ordinary(part)) for part in _parts(text))

    return TokenCounter(count, exact=True)


def _parts(text: str) -> Iterator[str]:
    """Cut where the count stays the same. A part with no such place may be off by a token or two."""
    start = 0
    while len(text) - start > _PART_LENGTH:
        limit = start + _PART_LENGTH
        safe = _UP_TO_LAST_SAFE_CUT.match(text, start, limit)
        end = safe.end() if safe else limit
        yield text[start:end]
        start = end
    yield text[start:]
