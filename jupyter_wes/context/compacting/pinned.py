"""The user's own words, verbatim and in order, within a bound."""

import math
import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from itertools import groupby

from jupyter_wes.context.compacting.sentences import Sentence, Weight, sentences_of, topics_of
from jupyter_wes.context.packing import Count

_GAP = " […] "
_LABEL_TOKENS, _GAP_TOKENS, _NOTICE_TOKENS = 7, 3, 60
_COMMON_SENTENCES = 6  # A word in more of the user's sentences than this, and than one in twenty, links nothing.
_SHORT_MESSAGE = 400  # Characters.
_PERSONAL = re.compile(r"(?i)\b(?:i|we|my|our|me|us|please)\b|[我咱请]")
_REMINDERS, _REMINDER_TOKENS = 3, 200


@dataclass(frozen=True)
class Pinned:
    text: str
    kept: int
    dropped: int
    dropped_rules: int


class UsersWords:
    """`messages` is by turn. `quotes` are words that a settlement found to matter, whatever their form."""

    def __init__(self, messages: Mapping[int, str], quotes: Collection[str] = ()) -> None:
        self._messages = messages
        found = [sentence for turn, message in messages.items() for sentence in sentences_of(turn, message)]
        self._frequency = Counter(topic for sentence in found for topic in sentence.topics)
        self._common = max(_COMMON_SENTENCES, len(found) // 20)
        found = [
            replace(s, weight=Weight.RULE) if s.topics and any(q in s.text or s.text in q for q in quotes) else s
            for s in found
        ]
        # Of a sentence said twice the later counts, since it may undo a reversal between the two.
        self._sentences = sorted({s.text: s for s in found}.values(), key=_order)
        self._all = found
        self._amendments = self._find_amendments()

    def pinned(self, bound: int, count: Count) -> Pinned:
        """All of them if they fit. Otherwise rules first, the latest first, and never a rule without its amendments."""
        if sum(len(message) for message in self._messages.values()) < bound * 8:
            whole = "\n".join(f"Turn {turn}: {message}" for turn, message in self._messages.items())
            if count(whole) <= bound:
                return Pinned(whole, len(self._sentences), 0, 0)
        kept: set[Sentence] = set()
        room = bound - _NOTICE_TOKENS
        for sentence in sorted(self._sentences, key=self._priority, reverse=True):
            group = self._with_amendments(sentence) - kept
            if room > _GAP_TOKENS and group and sum(len(s.text) for s in group) < room * 8:
                turns = {s.turn for s in group} - {s.turn for s in kept}
                tokens = sum(count(s.text) + _GAP_TOKENS for s in group) + _LABEL_TOKENS * len(turns)
                if tokens <= room:
                    kept, room = kept | group, room - tokens
        dropped = [s for s in self._sentences if s not in kept]
        rules = [s for s in dropped if s.weight == Weight.RULE]
        lines = self._lines(kept)
        if dropped:
            among = (
                f", {len(rules)} of them like rules, from turns {rules[0].turn} to {rules[-1].turn}" if rules else ""
            )
            lines.append(f"[Left out for space: {len(dropped):,} sentences{among}. recall has them.]")
        return Pinned("\n".join(lines), len(kept), len(dropped), len(rules))

    def reminders(self, subject: str, before: int, count: Count) -> list[str]:
        """The few rules from the turns before `before` that bear on `subject`, each with its amendments."""
        topics = topics_of(subject)
        scores = {
            s: sum(map(self._rarity, shared))
            for s in self._sentences
            if s.turn < before and s.weight + self._is_own_voice(s) > Weight.DIRECTIVE and (shared := s.topics & topics)
            if len(shared) > 1 or len(s.topics) < 4 or self._telling(shared)
        }
        kept: set[Sentence] = set()
        for sentence in sorted(scores, key=lambda s: (scores[s], _order(s)), reverse=True)[:_REMINDERS]:
            group = kept | self._with_amendments(sentence)
            if sum(count(s.text) for s in group) <= _REMINDER_TOKENS:
                kept = group
        return [f"Turn {s.turn}: {s.text}" for s in sorted(kept, key=_order)]

    def _find_amendments(self) -> dict[Sentence, list[Sentence]]:
        """For each rule, the later sentences that may reverse or refine it."""
        amendments: dict[Sentence, list[Sentence]] = {}
        by_topic: dict[str, list[Sentence]] = {}
        last_rule = None
        for sentence in (s for s in self._sentences if s.weight >= Weight.PLAIN):
            telling = self._telling(sentence.topics)
            earlier = {rule for topic in telling for rule in by_topic.get(topic, ())}
            best = max(map(self._likeness(sentence), earlier), default=0)
            closest = [rule for rule in earlier if self._likeness(sentence)(rule) == best]
            if not sentence.reverses:  # Then it must be mostly about the same thing, as "pandas is fine here" is.
                closest = [rule for rule in closest if 3 * len(rule.topics & telling) >= len(sentence.topics)]
            elif not closest and last_rule:  # "Scratch that" means what was said last.
                closest = [last_rule]
            for rule in closest:
                amendments.setdefault(rule, []).append(sentence)
            if sentence.weight > Weight.PLAIN:
                last_rule = sentence
                for topic in telling:
                    by_topic.setdefault(topic, []).append(sentence)
        return amendments

    def _with_amendments(self, sentence: Sentence) -> set[Sentence]:
        group = [sentence]
        for member in group:
            group += [later for later in self._amendments.get(member, ()) if later not in group]
        return set(group)

    def _likeness(self, sentence: Sentence) -> Callable[[Sentence], float]:
        return lambda rule: round(sum(map(self._rarity, sorted(rule.topics & sentence.topics))), 6)

    def _telling(self, topics: frozenset[str]) -> set[str]:
        return {topic for topic in topics if self._frequency[topic] <= self._common}

    def _rarity(self, topic: str) -> float:
        return math.log(1 + len(self._all) / self._frequency[topic])

    def _priority(self, sentence: Sentence) -> tuple[Weight, bool, int, tuple[int, int]]:
        """Within a weight, what is surely the user's own voice goes first, the latest first.

        The rest of a long message may be quoted from elsewhere. There the short go first, so that more are kept.
        """
        is_own_voice = self._is_own_voice(sentence)
        # One with no word of its own is boilerplate, unless it is a rule.
        weight = sentence.weight if sentence.weight == Weight.RULE or self._telling(sentence.topics) else Weight.PASTED
        return weight, is_own_voice, 0 if is_own_voice else -len(sentence.text.encode()), _order(sentence)

    def _is_own_voice(self, sentence: Sentence) -> bool:
        return len(self._messages[sentence.turn]) <= _SHORT_MESSAGE or bool(_PERSONAL.search(sentence.text))

    def _lines(self, kept: set[Sentence]) -> list[str]:
        lines = []
        for turn, sentences in groupby(sorted(kept, key=_order), lambda s: s.turn):
            message, text, at = self._messages[turn], "", 0
            for sentence in sentences:
                between = message[at : sentence.start]
                text, at = text + (_GAP if between.strip() else between[:2]) + sentence.text, sentence.end
            lines.append(f"Turn {turn}: {text.strip()}{_GAP.rstrip() if message[at:].strip() else ''}")
        return lines


def _order(sentence: Sentence) -> tuple[int, int]:
    return sentence.turn, sentence.start
