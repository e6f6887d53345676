"""What a question's plain words say, in English and Chinese."""

import re
from enum import StrEnum
from functools import lru_cache
from itertools import pairwise

from jupyter_wes.syntax.words import searchable

_MAX_TERMS = 32
_EVERYDAY_WEIGHT = 0.5
_CODE_WEIGHT = 1.3
_PAIR_WEIGHT = 0.3
_READ_CHARACTERS = 4000  # Of each end: a pasted log is long, and the question's own words come first or last.


class Intent(StrEnum):
    """What a question wants, which decides what goes with it."""

    EXPLAIN = "explain"
    CHANGE = "change"
    ADD = "add"  # Something new, like what there is.
    CALLERS = "callers"  # To know them.
    SIGNATURE = "signature"  # A change that every caller has to follow.
    RENAME = "rename"
    IMPACT = "impact"

    @property
    def is_about_uses(self) -> bool:
        return self in (Intent.CALLERS, Intent.SIGNATURE, Intent.RENAME, Intent.IMPACT)


_BEFORE_ORDER = r"(?:^|[.!?:;,\n]\s*|\b(?:please|pls|you|and|now|to|let's) )"


class Cue(StrEnum):
    """Something that a text may point at or ask for, as the pattern of the words that show it."""

    QUESTION = (
        r"(?:^|[.!?:,]\s)\W*(?:what|who|where|which|how|why|explain|describe|summari[sz]e|show|list|does|is|are)\b"
        r"|[?？吗呢]\s*$|解释"
    )
    ORDER = (
        rf"{_BEFORE_ORDER}(?:add|change|fix|remove|rename|refactor|rewrite|replace|delete|move|make|update|support"
        r"|implement|write|create|plot|convert|drop)\b|[改加删修换]|重构"
    )
    # It might be asked in any project, as "how do I merge two frames?" might.
    GENERAL = (
        r"^\W*(?:how (?:do|can|would|should) (?:i|you|one)|how to|what(?:'s| is) (?:an?|the (?:difference|best way)))\b"
        r"(?!.*\b(?:our|we|my|this|these|here|project|repo)\b)"
    )
    STORY = r"\b(?:(?-i:I)|my|me)\b|我"  # It tells what its writer saw, rather than what the code should do.
    SEQUEL = r"^\s*(?:(?:now|and|also|then|but|ok|okay|(?:what|how) about)\b|再|还|那|然后|现在|继续)"
    THIS_CELL = (
        r"\b(?:this(?! (?:project|repo|package|library|codebase|workspace))|these|here|above|cell|error|output"
        r"|traceback)\b|这(?!个?项目)|此|上面|报错"
    )
    # It tells of trouble, or points at what is in front.
    FAILURE = (
        r"\b(?:why|fail\w*|\w*errors?|exceptions?|traceback|fix\w*|wrong|broken?|crash\w*|(?:de)?bug\w*|rais\w+"
        r"|throw\w*|work(?:s|ing)?|problem|issue|happen\w*|help|output|this|these|here|above"
        r"|(?:the|that|my|current|last|previous) cell)\b|[这此错修]|上面|失败|异常|为什么|问题|不行"
    )
    READERS = r"\b(?:(?:who|what|which \w+)(?: else)? (?:reads?|loads?)|readers|read by)\b|谁.{0,2}读"
    THIS_FILE = (
        r"\b(?:this(?! (?:project|repo|package|library|codebase|workspace|cell|notebook))|here)\b|这(?!个?项目)|此"
    )
    WHOLE_FILE = r"\b(?:file|module|script)\b|文件|模块|脚本"
    CELLS_ABOVE = r"\b(?:above|previous|earlier|preceding|so far)\b|上面|前面"
    NEW_CELL = (
        r"\b(?:add|insert|new|another)\b[^.?!]{0,20}\bcells?\b|(?<!the )(?<!this )\b(?:plot|chart|draw)\b"
        r"|加.{0,4}单元格|画"
    )
    DEPENDENTS = r"\bre-?run|\bdepend|\bdownstream|\baffect|\b(?:cells|everything) (?:below|after)|依赖|重新运行"
    THIS_NOTEBOOK = r"\b(?:notebook|section|heading)\b|笔记本|章节|[一这那]节"
    OTHER_NOTEBOOKS = r"\b(?:another|other|which) notebook|\b(?:notebooks|chapter|project)\b|[他哪]个?笔记本"
    CALLEES = r"\b(?:callees?|does \S+ call)\b|调用了(?!它)"
    FAMILY = r"\b(?:implementations|implements|overrides?|subclass(?:es)?)\b|子类|实现类|重写"
    DOCUMENTS = r"\b(?:docs?|docstrings?|document\w*|overloads?|readme|manual|guide)\b|文档|注释"
    CHANGELOG = r"\bchange ?log|\brelease notes|\bCHANGES\.\w"
    TESTS = r"\b(?:with|have|has|update|its|their|which|what|any)\b(?: [\w-]+){0,2} tests\b|\btested\b|测试|单测"
    NEW_TEST = (
        r"\b(?:add|write|gets?|needs?|include|with|must have)\b(?: [\w-]+){0,2} tests?\b(?! client)|[写加].{0,4}测试"
    )

    def is_in(self, text: str) -> bool:
        return re.search(self, text, re.IGNORECASE) is not None


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Words that say nothing of what a question is about.
_FILLERS = _words(
    """a about above actually after again all also always am an and another any anything are aren as at be because
    been before being below both but by can cannot cause could did didn do does doesn doing don done each either else
    even ever every everywhere exactly explain few fine fix fixed fixes for from give gives go goes got had happen
    happens has have here how however i if in instead into is isn issue it its just let like ll longer look make many
    may me mean means might more most much must my need no nor not now of on once one ones only or other others our
    out own please pls properly re really same say says see seen should since so some something still such tell than
    that the their them then there these they thing things this those though to too unless until up us use used uses
    using ve very want was way we were what whatever when where whether which while who why will with without won work
    works would you your bug correctly change changes"""
)
# Words of any question about code, which are also common names of functions.
EVERYDAY = _FILLERS | _words(
    """add argument arguments break breaks call called callee callees caller callers calls cell cells notebook
    notebooks take takes check class code data defined error fail file files find function functions get help
    implement implementation implementations implemented list method module name new next output parameter parameters
    project read remove rename return run set show test tested tests type update value write"""
)
# With these alone, a message greets, thanks, or says to go on.
_SMALL_TALK = _words(
    """a afternoon again all amazing awesome bye cheers cool day evening excellent fine good goodbye got great hello
    helped helpful helps hey hi it job lot makes many morning much nice night no nope now ok okay perfect see sense
    so sorry sure thank thanks that there thx very was well wes worked works yeah yep yes you s
    ahead carry continue do finish go going keep next on please proceed resume retry sounds try"""
)
_CHINESE_SMALL_TALK = re.compile(
    "你好|您好|谢谢|多谢|感谢|非常|再见|好的|明白|懂了|收到|辛苦|早上好|晚上好|太好|很好|不错|你是谁|继续|接着|重试|[你您了啦啊呀哦嗯吗嗨]"
)
# Taken out before the rest is cut into pairs, which would otherwise straddle them.
_CHINESE_EVERYDAY = re.compile(
    "为什么|怎么样|在哪里|在哪儿|是什么|有没有|调用者|调用方|单元格|什么|怎么|怎样|如何|哪里|哪儿|哪些|哪个|我们|你们|它们|"
    "这个|那个|这些|那些|这里|这段|一下|一个|现在|然后|还有|可以|应该|需要|是否|请问|帮我|给我|看看|解释|代码|函数|方法|"
    "项目|文件|测试|调用|实现|地方|[的了吗呢吧啊是在它我你请把和与谁]"
)
_REFERS_BACK = re.compile(
    r"(?i)\b(?:it(?! \w+ to\b)|its|them|they|their|those|same|that (?:function|method|class|one)"
    r"|(?:last|next|another) one)\b"
    r"|它|其中|(?<!应)该|那个"
)
_PARAMETER = r"(?:param(?:eter)?s?|arg(?:ument)?s?|kwargs?)"
# The first that matches holds.
_INTENTS = {
    Intent.IMPACT: r"\b(?:what|which|who|anything)\b[^.?!]{0,80}\b(?:breaks?|affect(?:s|ed)?|depends? on"
    r"|would (?:\w+ )?(?:change|differ\w*|fail))\b"
    r"|\bimpact\b|\bsafe(?:ly)? (?:to )?(?:change|remove|delete)|影响|会怎样",
    Intent.SIGNATURE: rf"\b(?:add|remove|drop|rename|reorder|swap|make|give|change)\b[^.?!:]{{0,50}}\b{_PARAMETER}\b"
    r"|\bsignature of|\b(?:its|the|'s) signature|\b(?:keyword|positional)-only|\breturn type"
    r"|\b(?:should|to) (?:take|accept)\b|\b(?:swap|change|reverse) the order of"
    r"|\brename\b.{1,99}\band (?:make|add|let)\b"
    r"|\b(?:fix|update)\b[^.?!]{0,20}"
    r"\b(?:callers|calls|call sites|usages)\b|^\W*(?:delete|remove|inline|move) (?:the )?[`@]|[加删改].{0,9}参数",
    Intent.RENAME: rf"{_BEFORE_ORDER}rename\b(?!.{{0,40}}\b(?:variable|local|column|key|field)s?\b)|重命名|改名",
    Intent.CALLERS: r"\b(?:callers|call sites|usages of|(?:who|what|which \w+)(?: else)? (?:calls?|uses?)"
    r"|where\b.{1,99}\b(?:used|called)|still (?:used|called)|unused)\b|调用[者方]|谁.{0,2}调用",
    Intent.ADD: r"\b(?:add|write|create|need|implement)\b[^.?!]{0,20}\b(?:new|another)\b"
    r"|\b(?:add|write|create|implement)\b.{0,80}\b(?:like|similar to|modell?ed on|alongside|next to)\b|仿照|类似",
}
_AS_CODE = re.compile(r"`+([^`\n]{1,80})`{1,2}|(\w+(?:[._-]\w+)+|[A-Za-z][a-z0-9]+[A-Z]\w*)", re.ASCII)
_IN_QUOTES = re.compile(r"""(["'`])(.{1,80}?)\1""")
_DESCRIBED_CELL = re.compile(r"(?i)\bthe `?(\w+)`? cell\b")
_BY_POSITION = _words("current first second third last previous preceding following next top bottom whole empty code")
_ENDING = re.compile(r"(?:ations?|ing|ies|ied|ed|es|[esy])$")


def both_ends(text: str) -> str:
    return text if len(text) <= 2 * _READ_CHARACTERS else f"{text[:_READ_CHARACTERS]}\n{text[-_READ_CHARACTERS:]}"


def terms(text: str) -> list[str]:
    """The words that say what a text is about."""
    return _first_and_last([word for word in _split(text) if _is_telling(word) and word not in EVERYDAY])


def weighted_terms(text: str) -> dict[str, float]:
    """What to search for: words, and as phrases the identifiers and the words that stand side by side."""
    words = _split(text)
    weights = {
        word: _EVERYDAY_WEIGHT if word in EVERYDAY else 1 for word in _first_and_last([*filter(_is_telling, words)])
    }
    pairs = [f"{one} {other}" for one, other in pairwise(words) if one in weights and other in weights]
    weights |= dict.fromkeys(_first_and_last([pair for pair in pairs if pair.isascii()]), _PAIR_WEIGHT)
    for code in _first_and_last([quoted or bare for quoted, bare in _AS_CODE.findall(both_ends(text))]):
        for name in re.findall(r"[\w-]+", code):
            if len(phrase := " ".join(_split(name))) > 1 and not phrase.isdigit():
                weights[phrase] = _CODE_WEIGHT
    return weights


def _split(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", searchable(_CHINESE_EVERYDAY.sub(" ", both_ends(text))).lower())


def _is_telling(word: str) -> bool:
    return len(word) > (2 if word.isdigit() else 1) and word not in _FILLERS


def _first_and_last(words: list[str]) -> list[str]:
    found = list(dict.fromkeys(words))
    return found if len(found) <= _MAX_TERMS else found[: _MAX_TERMS // 2] + found[-_MAX_TERMS // 2 :]


def column_words(text: str) -> set[str]:
    """What may be a column's name in a question or in code."""
    text = both_ends(text)
    return {*re.findall(r"\w+", text), *re.findall(r"[A-Za-z0-9_]+", text), *(m[1] for m in _IN_QUOTES.findall(text))}


def is_small_talk(text: str) -> bool:
    text = _CHINESE_SMALL_TALK.sub(" thanks ", re.sub(r"(?i)\b(?:how|who) are you\b", "hi", both_ends(text)))
    words = re.findall(r"[\w`@(]+", text.lower())
    return bool(words) and _SMALL_TALK.issuperset(words)


def has_word(text: str, word: str) -> bool:
    """Roughly what the index's stemmer would say."""
    return _stem(word) in text.lower()


@lru_cache(maxsize=256)
def _stem(word: str) -> str:
    stem = _ENDING.sub("", word)
    return stem if len(stem) > 2 else word


def without_name(text: str, name: str) -> str:
    return re.sub(rf"(?<![A-Za-z0-9_]){re.escape(name)}(?![A-Za-z0-9_])", " ", text) if name in text else text


def described_cell(text: str) -> re.Match[str] | None:
    """As in "the monthly cell", where the first group tells a cell by what it holds."""
    found = _DESCRIBED_CELL.search(text)
    is_telling = found and terms(found[1]) and found[1].lower() not in _BY_POSITION and not Cue.FAILURE.is_in(found[1])
    return found if is_telling else None


def refers_back(text: str, first_name: int) -> bool:
    """Whether a pronoun means something from an earlier turn, and not what the text has just named."""
    pronoun = _REFERS_BACK.search(text, 0, first_name)
    return pronoun is not None and (len(terms(text[: pronoun.start()])) <= 1 or not terms(text[pronoun.end() :]))


def intent_of(text: str) -> Intent:
    if not Cue.CALLEES.is_in(text):
        for intent, pattern in _INTENTS.items():
            if re.search(pattern, text, re.IGNORECASE):
                return intent
    return Intent.EXPLAIN if Cue.QUESTION.is_in(text) and not Cue.ORDER.is_in(text) else Intent.CHANGE


def kind_to_add(text: str) -> list[str]:
    """The words for what a new thing is to be."""
    found = re.search(r"(?i)\b(?:new|another|existing|other)((?: [\w-]+){1,3})", text)
    return terms(found[1]) if found else []
