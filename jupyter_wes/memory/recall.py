"""Chooses what a conversation starts with, and what a question brings."""

import json
import math
import sqlite3
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cache
from itertools import chain, zip_longest

from jupyter_wes.memory import rows
from jupyter_wes.memory.entries import LAYERS, RECALL_TOKENS, RULE_LAYERS, STANDING_TOKENS, Layer, Memory
from jupyter_wes.memory.rows import AMONG, CURRENT
from jupyter_wes.memory.statements import is_compound, telling_words
from jupyter_wes.memory.store import Memories

_SHARES = {
    Layer.CONVENTIONS: 0.32,
    Layer.DECISIONS: 0.26,
    Layer.ABOUT_ME: 0.14,
    Layer.ENVIRONMENT: 0.15,
    Layer.WORKING: 0.13,
}
_CANDIDATES = 100
_MOST_RECALLED = 6
_QUESTION_CHARACTERS = 1_000
_QUESTION_WORDS = 40
_SYMBOLS = 40
_POSTINGS = 4_000  # How many matches of the question's rarest words are scored.
_NEAR_THE_BEST = 0.4
_STALE_WEIGHT = 0.7


def standing(memories: Memories, count: Callable[[str], int], budget: int = STANDING_TOKENS) -> list[Memory]:
    """The pinned, then each layer's share, then more rules and the latest conversation while there is room."""
    with memories.reading() as db:
        if db is None:
            return []
        newest = "created DESC, id DESC LIMIT :most"
        pinned = rows.select(db, f"pinned AND {CURRENT} ORDER BY {newest}", most=_CANDIDATES)
        of_layer = f"layer = :layer AND NOT pinned AND {CURRENT} ORDER BY source != 'user', {newest}"
        found = {layer: rows.select(db, of_layer, layer=layer, most=_CANDIDATES) for layer in _SHARES}
        account = rows.select(db, f"layer = 'conversations' AND {CURRENT} ORDER BY {newest}", most=1)
    selection = _Selection(count, budget)
    selection.take(pinned)
    room = selection.left
    for layer, share in _SHARES.items():
        selection.take(found[layer], int(room * share))
    selection.take(filter(None, chain.from_iterable(zip_longest(*(found[layer] for layer in RULE_LAYERS)))))
    selection.take([*found[Layer.WORKING], *found[Layer.ENVIRONMENT], *account])
    return in_order(selection.taken.values())


def in_order(memories: Iterable[Memory]) -> list[Memory]:
    """As they are sent: by layer, but all rules together and in the order in which they were given."""
    return sorted(
        memories, key=lambda m: (LAYERS.index(RULE_LAYERS[0] if m.layer in RULE_LAYERS else m.layer), m.created, m.id)
    )


def recall(
    memories: Memories,
    question: str,
    symbols: Sequence[str],
    exclude: Collection[int],
    count: Callable[[str], int],
    budget: int = RECALL_TOKENS,
) -> list[Memory]:
    """The few entries that bear on a question or on its slice's `symbols`, the best first."""
    with memories.reading() as db:
        if db is None:
            return []
        by_text = _text_scores(db, question)
        by_symbol = _symbol_scores(db, symbols[:_SYMBOLS])
        found = _best(db, by_text, exclude, _NEAR_THE_BEST) | _best(db, by_symbol, exclude, 0)
    top = max(by_text.values(), default=1)
    scores = {entry: by_text.get(entry, 0) / top + by_symbol.get(entry, 0) for entry in found}
    selection = _Selection(count, budget)
    for entry in sorted(
        found, key=lambda entry: (-scores[entry] * (_STALE_WEIGHT if found[entry].stale else 1), -entry)
    ):
        if len(selection.taken) < _MOST_RECALLED:
            selection.take([found[entry]])
    return list(selection.taken.values())


class _Selection:
    """The entries that are taken, within a budget of tokens."""

    def __init__(self, count: Callable[[str], int], budget: int) -> None:
        self._count = cache(count)
        self.left = budget
        self.taken: dict[int, Memory] = {}

    def take(self, memories: Iterable[Memory], share: int | None = None) -> None:
        """Each that still fits, in order."""
        floor = 0 if share is None else max(self.left - share, 0)
        for memory in memories:
            tokens = self._count(memory.block)
            if memory.id not in self.taken and tokens <= self.left - floor:
                self.taken[memory.id] = memory
                self.left -= tokens


def _best(db: sqlite3.Connection, scores: dict[int, float], exclude: Collection[int], near: float) -> dict[int, Memory]:
    """An entry that was already sent still sets the bar, so a repeated question does not dredge up ever worse ones."""
    ranked = sorted(scores, key=lambda entry: (-scores[entry], -entry))
    current: list[int] = []
    for start in range(0, len(ranked), _CANDIDATES):
        some = ranked[start : start + _CANDIDATES]
        values = {"ids": json.dumps(some), "now": rows.now()}
        valid = {entry for (entry,) in db.execute(f"SELECT id FROM entries WHERE {AMONG} AND {CURRENT}", values)}
        current += [entry for entry in some if entry in valid]
        if len(current) >= _CANDIDATES // 2:
            break
    wanted = [entry for entry in current if entry not in exclude and scores[entry] >= near * scores[current[0]]]
    return rows.by_ids(db, wanted[: 3 * _MOST_RECALLED])


def _text_scores(db: sqlite3.Connection, question: str) -> dict[int, float]:
    """An entry needs one rare word of the question, or two that are not common. Rarer words count for more."""
    if len(question) > _QUESTION_CHARACTERS:  # What is asked stands before or after what is pasted.
        question = f"{question[: _QUESTION_CHARACTERS // 2]} {question[-_QUESTION_CHARACTERS // 2 :]}"
    words = telling_words(question)
    if len(words) > _QUESTION_WORDS:
        words = words[: _QUESTION_WORDS // 2] + words[-_QUESTION_WORDS // 2 :]
    (total,) = db.execute("SELECT count(*) FROM entries").fetchone()
    rare = max(12, total // 100)
    common = max(30, total // 10)
    query = "SELECT count(*), json_group_array(rowid) FROM (SELECT rowid FROM search WHERE search MATCH ? LIMIT ?)"
    matches = sorted(db.execute(query, [f'"{word}"', common + 1]).fetchone() for word in words)
    scores: dict[int, float] = {}
    votes: Counter[int] = Counter()
    scored = 0
    for number, listed in matches:
        if 0 < number <= common and scored < _POSTINGS:
            scored += number
            entries = json.loads(listed)
            weight = math.log(1 + total / number)
            votes.update(entries * 2 if number <= rare else entries)
            for entry in entries:
                scores[entry] = scores.get(entry, 0) + weight
    return {entry: score for entry, score in scores.items() if votes[entry] > 1}


def _symbol_scores(db: sqlite3.Connection, symbols: Sequence[str]) -> dict[int, float]:
    """Up to 1, like the best match by text: less further down the slice, and less for a name than for a tie."""
    scores: dict[int, float] = {}
    tied = "SELECT entry FROM ties WHERE path = ? AND name = ? ORDER BY entry DESC LIMIT ?"
    naming = "SELECT entry FROM names WHERE name = ? ORDER BY entry DESC LIMIT ?"
    for place, symbol in enumerate(symbols):
        path, _, name = symbol.encode(errors="replace").decode().partition("::")
        owner, _, short = name.rpartition(".")
        lookups = [(1.0, tied, [path, name]), (0.7, naming, [name])]
        if owner:
            lookups += [(0.6, tied, [path, owner]), (0.6 if is_compound(short) else 0.4, naming, [short])]
        for weight, query, values in lookups:
            for (entry,) in db.execute(query, [*values, _CANDIDATES]):
                scores[entry] = max(scores.get(entry, 0), weight / (1 + place / 8))
    return scores
