"""What a question's plain words say, in English and Chinese."""

import re
from functools import lru_cache

from jupyter_wes.syntax.words import searchable

_MAX_TERMS = 24
_READ_CHARACTERS = 4000  # Of each end: a pasted log is long, and the question's own words come first or last.


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Words of a question about code, which are also common names of functions.
EVERYDAY = _words(
    """a about above add after again all also an and any anything are argument arguments as at be because been before
    being below break breaks but by call called callee callees caller callers calls can cell cells change changes check
    class code could data defined did do does doing done each else error explain fail file files find fix for from
    function functions get give go goes had happen happens has have help here how i if implement implementation
    implementations implemented in instead into is it its just let like list look make many me mean means method module
    more much my name need new next no not now of on one only or other our out output parameter parameters please
    project read remove rename return run same say see set should show so some something such tell test tested tests
    than that the their them then there these they this those to too type up update us use used uses using value very
    want was we were what when where whether which who why will with work works would write you your""",
)
# Those of them that can still be what a question is about, as in "how do I run the tests?"
_MAY_MATTER = _words("add check error fail file files list name output read remove rename run test tests update write")
_SMALL_TALK = _words(
    """a afternoon again all amazing awesome bye cheers cool day evening excellent fine good goodbye got great hello
    helped helpful helps hey hi it job lot makes many morning much nice night no nope now ok okay perfect see sense
    so sorry sure thank thanks that there thx very was well wes worked works yeah yep yes you s"""
)
_CHINESE_SMALL_TALK = re.compile(
    "你好|您好|谢谢|多谢|感谢|非常|再见|好的|明白|懂了|收到|辛苦|早上好|晚上好|太好|很好|不错|你是谁|[你您了啦啊呀哦嗯吗嗨]"
)
# Taken out before the rest is cut into pairs, which would otherwise straddle them.
_CHINESE_EVERYDAY = re.compile(
    "为什么|怎么样|在哪里|在哪儿|是什么|有没有|调用者|调用方|单元格|什么|怎么|怎样|如何|哪里|哪儿|哪些|哪个|我们|你们|它们|"
    "这个|那个|这些|那些|这里|这段|一下|一个|现在|然后|还有|可以|应该|需要|是否|请问|帮我|给我|看看|解释|代码|函数|方法|"
    "项目|文件|测试|调用|实现|地方|[的了吗呢吧啊是在它我你请把和与谁]"
)
_POINTS_AT_CELL = re.compile(
    r"(?i)\b(?:this(?! (?:project|repo|package|library|codebase|workspace))|these|here|above|cell|error|output"
    r"|traceback)\b|这(?!个?项目)|此|上面|报错"
)
_POINTS_AT_NOTEBOOK = re.compile(r"(?i)\b(?:notebook|section|heading)\b|笔记本|章节|[一这那]节")
_REFERS_BACK = re.compile(
    r"(?i)\b(?:it(?! \w+ to\b)|its|them|they|their|those|same|that (?:function|method|class|one))\b"
    r"|它|其中|(?<!应)该|那个"
)
_GOES_ON = re.compile(r"(?i)\s*(?:(?:now|and|also|then|but|ok|okay|(?:what|how) about)\b|再|还|那|然后|现在|继续)")
_ASKS = re.compile(
    r"(?i)^\W*(?:what|who|where|which|how|why|explain|describe|show|list|does|is|are)\b|[?？吗呢]\s*$|解释"
)
_CHANGES = re.compile(
    r"(?i)\b(?:add|chang|break|fix|remov|renam|refactor|rewrit|replac|delet|mov|mak|updat|support|affect|impact|depend)"
    r"(?:e?[sd]?|ing)\b|[改加删修换]|重构|影响"
)
_IN_QUOTES = re.compile(r"""(["'`])(.{1,80}?)\1""")
_ENDING = re.compile(r"(?:ations?|ing|ies|ied|ed|es|[esy])$")
_ASKS_FOR = {
    "test": re.compile(r"(?i)\b(?:tests?|tested|covered)\b|测试|单测"),
    "caller": re.compile(
        r"(?i)\b(?:callers?|call sites?|usages?|(?:who|what)(?: else)? (?:calls|uses)|where\b.{1,99}\b(?:used|called))"
        r"\b|调用[者方]|谁.{0,2}调用"
    ),
    "callee": re.compile(r"(?i)\b(?:callees?|does \S+ call)\b|调用了"),
    "implementation": re.compile(r"(?i)\b(?:implementations|overrides|subclasses)\b|子类|实现类|重写"),
}


def both_ends(text: str) -> str:
    return text if len(text) <= 2 * _READ_CHARACTERS else f"{text[:_READ_CHARACTERS]}\n{text[-_READ_CHARACTERS:]}"


def terms(text: str, with_everyday: bool = False) -> list[str]:
    """The words that say what a text is about."""
    words = re.findall(r"[^\W_]+", searchable(_CHINESE_EVERYDAY.sub(" ", both_ends(text))).lower())
    left_out = EVERYDAY - _MAY_MATTER if with_everyday else EVERYDAY
    found = list(dict.fromkeys(w for w in words if len(w) > 1 and w not in left_out and not w.isdigit()))
    return found if len(found) <= _MAX_TERMS else found[: _MAX_TERMS // 2] + found[-_MAX_TERMS // 2 :]


def column_words(text: str) -> set[str]:
    """What may be a column's name in a question or in code."""
    text = both_ends(text)
    return {*re.findall(r"\w+", text), *re.findall(r"[A-Za-z0-9_]+", text), *(m[1] for m in _IN_QUOTES.findall(text))}


def is_small_talk(text: str) -> bool:
    text = _CHINESE_SMALL_TALK.sub(" thanks ", re.sub(r"(?i)\b(?:how|who) are you\b", "hi", both_ends(text)))
    words = re.findall(r"[\w`@(]+", text.lower())
    return bool(words) and _SMALL_TALK.issuperset(words)


def points_at_cell(text: str) -> bool:
    return _POINTS_AT_CELL.search(text) is not None


def points_at_notebook(text: str) -> bool:
    return _POINTS_AT_NOTEBOOK.search(text) is not None


def has_word(text: str, word: str) -> bool:
    """Roughly what the index's stemmer would say."""
    return _stem(word) in text.lower()


@lru_cache(maxsize=256)
def _stem(word: str) -> str:
    stem = _ENDING.sub("", word)
    return stem if len(stem) > 2 else word


def without_name(text: str, name: str) -> str:
    return re.sub(rf"(?<![A-Za-z0-9_]){re.escape(name)}(?![A-Za-z0-9_])", " ", text) if name in text else text


def refers_back(text: str, first_name: int) -> bool:
    """Whether a pronoun means something from an earlier turn, and not what the text has just named."""
    pronoun = _REFERS_BACK.search(text, 0, first_name)
    return pronoun is not None and (len(terms(text[: pronoun.start()])) <= 1 or not terms(text[pronoun.end() :]))


def goes_on(text: str) -> bool:
    return _GOES_ON.match(text) is not None


def only_asks(text: str) -> bool:
    """Whether it wants code explained or found, and nothing changed."""
    return _ASKS.search(text) is not None and _CHANGES.search(text) is None


def asked_roles(text: str) -> list[str]:
    """The kinds of neighbour that a question asks for."""
    return [role for role, pattern in _ASKS_FOR.items() if pattern.search(text)]
