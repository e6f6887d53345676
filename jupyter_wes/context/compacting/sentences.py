"""The user's messages as sentences, each with how much it looks like a rule, in English and Chinese."""

import re
from dataclasses import dataclass
from enum import IntEnum
from functools import lru_cache

from jupyter_wes.context.choosing.wording import terms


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


_LONGEST = 600  # Characters. Text that runs on for longer is cut into pieces.
_FENCED = re.compile(r"^[ \t]*(```|~~~).*?(?:^[ \t]*\1[ \t]*$|\Z)", re.DOTALL | re.MULTILINE)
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


@lru_cache(maxsize=1024)
def sentences_of(turn: int, message: str) -> tuple[Sentence, ...]:
    found: list[Sentence] = []
    for start, end, is_fenced in _spans(message):
        text = message[start:end]
        weight = Weight.PASTED if is_fenced else _weight(text)
        last = found[-1] if found else None
        if last and _is_completed_by(last, text, weight, message[last.end : start]):
            start, weight, text = found.pop().start, max(last.weight, weight), message[last.start : end]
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
    return Weight.RULE if is_rule else Weight.DIRECTIVE if _DIRECTIVE.search(text) else Weight.PLAIN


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
    spans, at = [], 0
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
