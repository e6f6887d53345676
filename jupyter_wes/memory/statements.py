"""The words by which an entry is found, and whether two texts say the same or plainly the opposite.

To compare, only words that carry nothing are dropped, and order is kept. A wrong merge loses a rule; a missed one
costs a line.
"""

import hashlib
import re
import unicodedata
from dataclasses import dataclass
from functools import lru_cache

from jupyter_wes.syntax.words import searchable

UNSPACED = r"\u3040-\u30ff\u3400-\u9fff"
_RUN = re.compile(rf"[{UNSPACED}]+")
_WORD = re.compile(r"[^\W_]+")
_IDENTIFIER = re.compile(r"\w+")
_DOTTED = re.compile(r"(?<![\w.])[^\W\d]\w*(?:\.[^\W\d]\w*)*")
_COMMON_ENGLISH = """
    a about add after again all also always an and another any are as at avoid back be because been before being best
    better both but by call called can change check class code could create d did do does doing don done each else even
    every explain file files find first fix for from function functions get give go going good had has have he hello
    help her here hi him his how i if in instead into is it its just keep know let like line ll look m make many may me
    mean means method might more most much must my need needs never new next no not now of off ok okay on once one only
    or other our out over please prefer project put py re really right run s same say see set she should show so some
    something still such sure t take tell than thank thanks that the their them then there these they thing things think
    this those through time to too try two under up us use used user uses using ve very want was way we well were what
    when where whether which while who why will with without work works would write wrong yes yet you your
"""
_COMMON_CHINESE = """
    什么 怎么 怎样 如何 为什 为何 这个 那个 这些 那些 这里 那里 这样 那样 哪里 哪个 哪些 一个 一下 一些 一律 可以
    可能 能否 不能 不要 不用 不是 不会 是否 没有 使用 需要 应该 必须 我们 你们 他们 帮我 请问 请帮 谢谢 你好 现在
    然后 但是 因为 所以 如果 还是 或者 就是 已经 所有 时候 问题 代码 文件 函数 方法 项目 修改 添加 解释 看看 进行
    总是 用户 继续 要用 都用
"""
_COMMON = frozenset(_COMMON_ENGLISH.split())
# Cut out before pairing, or the halves of two common words would make a rare pair.
_COMMON_UNSPACED = re.compile("|".join([*_COMMON_CHINESE.split(), *"的了吗呢吧啊是我你这那把"]))
_STEM = 5
_NOT = "\x02"
_OVER = "\x03"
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


def split_words(text: str) -> list[str]:
    """Identifiers come in their parts, and Chinese in pairs."""
    return _WORD.findall(searchable(_spaced(text)).lower())


def indexed_words(text: str) -> str:
    return " ".join([*split_words(text), *_whole_identifiers(text)])


def telling_words(question: str) -> list[str]:
    """The words that say what a question is about, once each."""
    words = dict.fromkeys([*_whole_identifiers(question), *split_words(_COMMON_UNSPACED.sub(" ", question))])
    return [w for w in words if len(w) > 1 and w not in _COMMON and not _is_count(w)]


def stems(text: str) -> set[str]:
    """The telling words, without their endings. A number counts, since it may be all that a rule is about."""
    numbers = (word for word in split_words(text) if _is_count(word))
    return {word.removesuffix("s")[:_STEM] for word in (*telling_words(text), *numbers)}


def code_names(text: str) -> set[str]:
    """What a text writes as a name in code. A plain "charge" is only a word; `charge()` and `Card.charge` are names."""
    text = _RUN.sub(" x ", text)
    names = set()
    for match in _DOTTED.finditer(text):
        name = match[0]
        before = text[: match.start()]
        after = text[match.end() : match.end() + 1]
        is_proper = name[0].isupper() and before.rstrip()[-1:].isalnum()
        if is_proper or after in ("(", "`") or "." in name or is_compound(name):
            parts = name.split(".")
            names |= {name, ".".join(parts[-2:]), *(p for p in parts if is_compound(p) or p[0].isupper())}
    return names


def is_compound(name: str) -> bool:
    return len(split_words(name)) > 1


def _is_count(word: str) -> bool:
    return word.isdigit() and len(word) < 3


def _spaced(text: str) -> str:
    return _RUN.sub(r" \g<0> ", unicodedata.normalize("NFKC", text))


def _whole_identifiers(text: str) -> list[str]:
    """So that `dataframe` finds `DataFrame`, and a whole name counts for more than its parts."""
    found = _IDENTIFIER.findall(_RUN.sub(" ", unicodedata.normalize("NFKC", text)))
    return [
        name.replace("_", "").lower() for name in found if not (name.isalpha() and name.islower()) and is_compound(name)
    ]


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
