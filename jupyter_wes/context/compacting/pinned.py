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
_RARE = 3
_SHORT_MESSAGE = 400  # Characters.
# What sets a sentence that the user typed apart from prose that they quote.
_VOICES = [
    re.compile(pattern)
    for pattern in (
        r"(?i)\b(?:i(?!\.e|/o)|we|my|our|me|us|please|pls|thanks)\b|[我咱请你]",
        r"^[a-z]|[a-z]$|(?i:\b(?:oh|btw|fyi|ok|okay|just|stuff|anyway|yeah|nope|gonna)\b)|[吧啊哈呀嘛哦]",
        r"(?i)\b(?:here|this (?:repo|project|codebase|package|library|notebook)|team|review|prod|ci)\b|这里|项目|团队",
        r"(?i)\b(?:not|no|never|nobody|nothing)\b|n['’]t|[不别没]",
    )
]
_CHANGED_SINCE = re.compile(
    r"(?i)\b(?:now|again|instead|turns out|go ahead|(?:is|are) (?:fine|ok|okay|allowed))\b|还是|现在|重新|恢复"
)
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
        # But each "scratch that" is about something else.
        self._sentences = sorted({s if s.reverses else s.text: s for s in found}.values(), key=_order)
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

    def reminders(self, subject: str, before: int, count: Count) -> list[Sentence]:
        """The few rules from the turns before `before` that bear on `subject`, each with its amendments."""
        topics = topics_of(subject)
        scores = {
            s: sum(map(self._rarity, shared))
            for s in self._sentences
            if s.turn < before and s.weight + bool(self._voice(s)) > Weight.DIRECTIVE and (shared := s.topics & topics)
            if len(shared) > 1 or len(s.topics) < 4 or self._telling(shared)
        }
        kept: set[Sentence] = set()
        for sentence in sorted(scores, key=lambda s: (scores[s], _order(s)), reverse=True)[:_REMINDERS]:
            group = kept | self._with_amendments(sentence)
            if sum(count(s.text) for s in group) <= _REMINDER_TOKENS:
                kept = group
        return sorted(kept, key=_order)

    def _find_amendments(self) -> dict[Sentence, list[Sentence]]:
        """For each rule, the later sentences that may reverse or refine it."""
        amendments: dict[Sentence, list[Sentence]] = {}
        by_topic: dict[str, list[Sentence]] = {}
        last_rule = None
        for sentence in (s for s in self._sentences if s.weight >= Weight.PLAIN):
            # A word that has become common still names the subject of a sentence that changes something.
            is_change = sentence.reverses or _CHANGED_SINCE.search(sentence.text)
            linking = sentence.topics if is_change else self._telling(sentence.topics)
            earlier = {rule for topic in linking for rule in by_topic.get(topic, ())[-_COMMON_SENTENCES:]}
            best = max(map(self._likeness(sentence), earlier), default=0)
            closest = [rule for rule in earlier if self._likeness(sentence)(rule) == best]
            if not sentence.reverses:
                closest = [rule for rule in closest if self._revisits(sentence, rule)]
            elif not closest and last_rule:  # "Scratch that" means what was said last.
                closest = [last_rule]
            for rule in closest:
                amendments.setdefault(rule, []).append(sentence)
            if sentence.weight > Weight.PLAIN:
                last_rule = sentence
                for topic in sentence.topics:
                    by_topic.setdefault(topic, []).append(sentence)
        return amendments

    def _revisits(self, sentence: Sentence, rule: Sentence) -> bool:
        """Mostly about the same thing, as "pandas is fine here" is; or saying that something has changed."""
        shared = rule.topics & sentence.topics
        is_its_subject = 2 * len(shared) >= len(rule.topics) or any(self._frequency[t] <= _RARE for t in shared)
        is_news = is_its_subject and _CHANGED_SINCE.search(sentence.text) is not None
        return is_news or 3 * len(self._telling(shared)) >= len(sentence.topics)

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

    def _priority(self, sentence: Sentence) -> tuple[int, int, tuple[int, int]]:
        """Rules first, the latest first. Then whatever sounds most like the user's own direction.

        Among equals from long messages the short go first, so that more are kept.
        """
        voice = self._voice(sentence)
        if sentence.weight == Weight.RULE:
            score = 20
        elif sentence.weight == Weight.PASTED or not self._telling(sentence.topics):  # Or boilerplate.
            score = 0
        else:
            score = {Weight.DIRECTIVE: 5, Weight.PLAIN: 2}.get(sentence.weight, -voice) + 2 * voice
        is_by_age = sentence.weight == Weight.RULE or len(self._messages[sentence.turn]) <= _SHORT_MESSAGE
        return score, 0 if is_by_age else -len(sentence.text.encode()), _order(sentence)

    def _voice(self, sentence: Sentence) -> int:
        is_short = len(self._messages[sentence.turn]) <= _SHORT_MESSAGE
        return is_short + sum(voice.search(sentence.text) is not None for voice in _VOICES)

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
