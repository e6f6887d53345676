"""The user's own words, verbatim and in order, within a bound.

Messages are cut into sentences, each weighed by how much it looks like a rule, in English and Chinese.
"""

import math
import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import lru_cache
from itertools import groupby

from jupyter_wes.context.retrieval.wording import terms
from jupyter_wes.llm.tokens import Count

_LONGEST = 600  # Characters. Text that runs on for longer is cut into pieces.
_FENCED = re.compile(r"^[ \t]*(`{3,}|~{3,}).*?(?:^[ \t]*\1[ \t]*$|\Z)", re.DOTALL | re.MULTILINE)
# A line that ends in mid-sentence and goes on in lower case was only wrapped.
_END = re.compile(
    r"""(?<!\be\.g)(?<!\bi\.e)(?<!\bvs)(?<!\betc)(?<!^\d)(?<!^\d\d)[.!?]+["')”’]*(?=\s)|[。！？]+[”’」）]*"""
    r"|(?<![a-z,])\n|\n(?![a-z])",
    re.MULTILINE,
)
_LOOKS_PASTED = re.compile(
    r"""^(?:>|\.\.\.|File "|at \S+\(|Traceback|\[?\d{4}-\d\d-\d\d|\[?(?:DEBUG|INFO|WARN(?:ING)?|ERROR)\b(?! [a-z])"""
    r"|[\w.]+(?:Error|Warning|Exception):|(?:def|class) \w+[(:]|(?:from \S+ )?import [\w., ]+$"
    r"|[\w.\[\]]+ [-+]?= (?!.*[a-z]+ [a-z]+ [a-z]+))"
)
_LEAD = r"(?:^|[,;:(—–-] ?)[\s*•\d.)-]*(?:(?:and|also|but|so|oh|ok|okay|now|then|just|please|pls|btw)\b[ ,]*)*"
_REVERSAL = re.compile(
    rf"(?i){_LEAD}(?:actually|no|wait|correction|update|forget|disregard|ignore)\b(?=[,:]| (?:what|that|my|the|about))"
    r"|\b(?:scratch that|never ?mind|changed? (?:of plans?|my mind|our minds?)|on second thoughts?|after all|no longer"
    r"|any ?more|take (?:that|it) back|i was wrong|(?:go|going|switch|switching|revert) back|(?:fine|allowed|ok|okay) "
    r"(?:now|again)|(?:rule|ban|restriction) (?:is|was) (?:lifted|dropped|gone|off))\b"
    r"|改主意|算了|不再|撤回|收回|作废|取消|更正|纠正|改回|换回|还是用|其实|不对|说错|现在可以|又可以|当我没说"
)
_RULE = re.compile(
    rf"(?i){_LEAD}(?:never|always|do not|don['’]?t|avoid|stop \w+ing|only use|no (?!idea|problem|luck|worries)\w+"
    r"|remember|make sure|be sure|stick (?:to|with)|prefer|under no)\b"
    r"|\b(?:must(?! (?:have been|be something))|mustn['’]t|from now on|going forward|in (?:the )?future|ruled? out"
    r"|rejected|forbidden|banned|off[- ]limits|not allowed|not an option|out of the question"
    r"|(?:we|i)(?:['’]ve| have)? (?:decided|agreed|chose|settled on|prefer)|(?:we|i|you) (?:never|always|only ever)"
    r"|(?:we|i) (?:do not|don['’]?t|won['’]?t|will not|can['’]?t|cannot) (?:want|use|allow|touch|like|add|support|ship)"
    r"|(?:we['’]re|we are) not \w+ing|off the table|should(?: always| never| not|n['’]t)"
    r"|(?:rule|convention|policy|constraint|requirement|decision)s?(?::| is\b))"
    r"|不要|(?<![区特分识类级个性告辨差])别(?![的人名处])|不准|不许|不得|不能用|不允许|不用|不想|禁止|严禁|必须|务必"
    r"|一律|一定要|始终|永远|统一|只用|只能|以后|今后|从现在|记住|约定|规定|规则[：:是]|决定|放弃|排除|否决|避免"
    r"|请勿|切勿|都要|都用|都得|偏好"
)
_DIRECTIVE = re.compile(
    rf"(?i){_LEAD}(?:use|keep|leave|write|name|call me|answer|reply|respond|put|store|treat|follow|skip|drop|switch"
    r"|let['’]s|go with|all|every|each)\b|\b(?:instead|rather than|should|ha(?:s|ve) to|needs? to|at (?:most|least)"
    r"|no more than|(?:we|i) (?:use|want|like|need|tried|keep)|i['’]d (?:like|rather)"
    r"|(?:didn['’]t|did not|doesn['’]t) work|(?:is|are|gets?) (?:always )?(?:written|named|stored|kept|spelled))|, not "
    r"|换成|而不是|应该|应当|保持|保留|优先|最多|至少|不超过|尽量|喜欢|试过|不行|^所有|^每"
    r"|(?<![作应费信通调引有没])用(?![户于例法途来到了过])"
)
_REASON = re.compile(
    r"(?i)(?:because|since|the reason|reason:|otherwise|it|its|they|their|that|we (?:tried|had|got)|last time)\b"
    r"|因为|原因|理由|否则|不然|它|那样|上次"
)
_QUESTION = re.compile(r"[?？]\W*$")
_ASKS_FOR = re.compile(r"(?i)\b(?:can|could|would) (?:you|we)\b|能不能|可以")
_LASTING = re.compile(r"(?i)\b(?:stop|not|never|always|avoid|keep|only|instead)\b")
# The words that make a rule say nothing of its subject.
_CUE_WORDS = frozenset(
    """never always must avoid stop prefer remember sure stick actually forget don longer anymore rule going
    forward keep fine allowed mind changed back said earlier scratch every
    不要 必须 一律 以后 禁止 务必 记住 统一 不再 改用 使用 不用 之前 还是""".split()  # noqa: SIM905
)
_GAP = " […] "
_LABEL_TOKENS = 7
_GAP_TOKENS = 3
_NOTICE_TOKENS = 60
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
_REMINDERS = 3
_REMINDER_TOKENS = 200


class Weight(IntEnum):
    PASTED = 0
    QUESTION = 1
    PLAIN = 2
    DIRECTIVE = 3
    RULE = 4


@dataclass(frozen=True)
class Sentence:
    """`text` is `message[start:end]`. A rule's takes in the reason that follows it."""

    turn: int
    start: int
    end: int
    text: str
    weight: Weight
    topics: frozenset[str]
    reverses: bool = False


@lru_cache(maxsize=1024)
def sentences_of(turn: int, message: str) -> tuple[Sentence, ...]:
    found: list[Sentence] = []
    for start, end, is_fenced in _spans(message):
        text = message[start:end]
        weight = Weight.PASTED if is_fenced else _weight(text)
        last = found[-1] if found else None
        if last and _is_completed_by(last, text, weight, message[last.end : start]):
            start = found.pop().start
            weight = max(last.weight, weight)
            text = message[last.start : end]
        is_own = weight > Weight.PASTED
        topics = topics_of(text) if is_own else frozenset()
        found.append(Sentence(turn, start, end, text, weight, topics, is_own and bool(_REVERSAL.search(text))))
    return tuple(found)


def topics_of(text: str) -> frozenset[str]:
    return frozenset(term.removesuffix("s") for term in terms(text) if term not in _CUE_WORDS)


def _weight(text: str) -> Weight:
    if _LOOKS_PASTED.match(text):
        return Weight.PASTED
    is_rule = _RULE.search(text) or _REVERSAL.search(text)
    if _QUESTION.search(text):
        return Weight.DIRECTIVE if (is_rule or _LASTING.search(text)) and _ASKS_FOR.search(text) else Weight.QUESTION
    if is_rule:
        return Weight.RULE
    return Weight.DIRECTIVE if _DIRECTIVE.search(text) else Weight.PLAIN


def _is_completed_by(last: Sentence, text: str, weight: Weight, between: str) -> bool:
    """A rule by its reason, a heading such as "Rules:" by its items, or "Scratch that." by what holds instead."""
    if last.weight < Weight.DIRECTIVE or weight == Weight.PASTED or len(last.text) + len(text) > _LONGEST:
        return False
    if last.text.endswith((":", "：")) or (":\n" in last.text and re.match(r"[-*•\d]", text)):
        return True
    if "\n\n" in between or _QUESTION.search(text):
        return False
    is_first_addition = not _END.search(last.text.rstrip(".!。！"))
    return is_first_addition and (bool(_REASON.match(text)) or (last.reverses and len(last.topics) < 2))


def _spans(message: str) -> list[tuple[int, int, bool]]:
    spans = []
    at = 0
    for first, last in [*(fence.span() for fence in _FENCED.finditer(message)), (len(message), len(message))]:
        for end in [*(match.end() for match in _END.finditer(message, at, first)), first]:
            for start in range(at, end, _LONGEST):
                piece = message[start : min(start + _LONGEST, end)]
                if stripped := piece.strip():
                    offset = start + len(piece) - len(piece.lstrip())
                    spans.append((offset, offset + len(stripped), False))
            at = end
        if last > first:
            spans.append((first, last, True))
        at = last
    return spans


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
                    kept |= group
                    room -= tokens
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
            message = self._messages[turn]
            text = ""
            at = 0
            for sentence in sentences:
                between = message[at : sentence.start]
                text += (_GAP if between.strip() else between[:2]) + sentence.text
                at = sentence.end
            lines.append(f"Turn {turn}: {text.strip()}{_GAP.rstrip() if message[at:].strip() else ''}")
        return lines


def _order(sentence: Sentence) -> tuple[int, int]:
    return sentence.turn, sentence.start
