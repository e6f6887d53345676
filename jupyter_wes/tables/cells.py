"""What a cell's text looks like: missing, a number, a date, or the name of a column."""

import re
from functools import cache, lru_cache
from itertools import pairwise
from pathlib import Path

from jupyter_wes.privacy.credentials import words_of

# What pandas takes for missing, and other marks that it has to be told of.
MISSING = frozenset(
    {"", "#N/A", "#N/A N/A", "#NA", "-1.#IND", "-1.#QNAN", "-NaN", "-nan", "1.#IND", "1.#QNAN", "<NA>", "N/A", "NA"}
    | {"NULL", "NaN", "None", "n/a", "nan", "null"}
)
OTHER_MISSING = re.compile(
    r"(?i)\s*(?:[-–—?*:]{1,3}|\.{1,3}|…|\\N|n[./]?[ad]\.?|k\.\s?a\.|nan|nat|null|nil|none|missing"
    r"|#(?:DIV/0!|VALUE!|REF!|NUM!|NAME\?|NULL!))?\s*"
)
_CURRENCY = r"(?:[$€£¥₹₩₽]|R\$|USD|EUR|GBP|CHF|kr|zł|元|円)"
_KINDS = re.compile(
    r"(?P<date>(?:\d{4}[-/.年] ?\d\d?[-/.月] ?\d\d?日?|\d\d?[-/.]\d\d?[-/.](?:\d{4}|\d\d)|\d{4}-(?:\d\d|Q\d)"
    r"|\d\d?[- /][^\W\d]{3,9}\.?[- /]\d{2,4}|[^\W\d]{3,9}\.? \d\d?,? \d{4})(?:,?[T ]\d\d?:\d\d.{0,20})?"
    r"|\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[AaPp][Mm])?)"
    rf"|(?P<number>[-+−(]?{_CURRENCY}?\s?[-+−]?(?:\d[\d.,\s'’]*|[.,]\d+)(?:[eE][-+]?\d+)?\s?(?:%|{_CURRENCY})?[-)]?"
    r"|[-+]?[Ii]nf)"
    r"|(?P<boolean>(?i:true|false))"
    r"|(?P<address>[^\s@]+@\S+\.\w+|\w+://\S*|(?i:[0-9a-f]{8}(?:-?[0-9a-f]{4}){3}-?[0-9a-f]{12})|\+?\d[\d ()./-]{6,})"
)
_LONGEST_TYPED = 300
_ACCOUNT = re.compile(r"\d{5}|\d{4} \d{4}")
# Chinese, Japanese and Korean join their words, and end a name with what it is a name, a number or a kind of.
_JOINED_NAME = re.compile(
    r"\w{1,6}(?:名|名称|名稱|编号|編號|番号|コード|类型|類型|类别|類別|地址|区分|이름|번호|코드|유형)|\w{2,6}명"
)
_IDENTIFIER = re.compile(r"_?[a-z][a-zA-Z0-9_]*")
_ACCOUNT_NUMBER = re.compile(r"(?<![\d.])\d{9}|\d{4}[ -]\d{4}[ -]\d{4}|[*xX]{4}[ -]?\d{4}")
# What people type where they have no number.
_STAND_IN = re.compile(
    r"(?i)[<>≤≥~]=? ?\d[\d.,]*|(?:not|no) \w+|absent|pending|unknown|refused|withdrawn|cancell?ed|excused|exempt|failed"
    r"|invalid|undefined|trace|free|tb[acd]|dn[fsq]|[a-z]\d{3,}(?<!19\d\d)(?<!20\d\d)"
)
# Columns are named by these, but cells hold them too.
_ALSO_VALUES = re.compile(
    r"(?i)\w|no|(?:manager|student|teacher|owner|member|parent|child|employee|customer|client|user|patient|author|actor"
    r"|director|artist|vendor|supplier|sale|active|enabled|high|low|open|close|first|last|full|train|test|error|food"
    r"|income|salary|payment|phone|mobile|mail|email|store|shop|school|company|family|book|movie|film)s?"
)
_HEADS_NAMES = re.compile(r"(?i)(?:feature|variable|metric|field|column|attribute|key|category|item|term|word|type)s?")
_CAPTION = re.compile(r"\w[:：] +(?P<label>[^\W\d]\w+)|\b(?:for|of|by|from|to|at) (?P<name>[A-ZÀ-Þ][a-zß-ÿ]+)")
_MONTH = re.compile(r"\b(?:Jan|Feb|Mar|Apr|May|Ju[nl]|Aug|Sep|Oct|Nov|Dec)[a-z]* (?:19|20)\d\d\b")
_WHO = re.compile(
    r"(?i)(?:\w+ )?(?:name|patient|client|customer|employee|student|person|user|author|owner|holder|contact|company"
    r"|account|kunde|nom|nombre|nome|naam|имя|姓名|氏名|이름)"
)


@lru_cache(maxsize=4096)  # The same rows are asked about again and again.
def _kind_of_short(cell: str) -> str:
    if cell in MISSING or OTHER_MISSING.fullmatch(cell):
        return ""
    found = _KINDS.fullmatch(cell)
    return (found and found.lastgroup) or "text"


def kind_of(cell: str) -> str:
    """date, number, boolean, address or text. Empty for a missing value."""
    cell = cell.strip()
    return "text" if len(cell) > _LONGEST_TYPED else _kind_of_short(cell)


def has_long_number(cell: str) -> bool:
    """As an account or a customer has, and few columns."""
    return _ACCOUNT.search(cell) is not None


def is_account_number(cell: str) -> bool:
    """Also a card's, which may be masked."""
    return _ACCOUNT_NUMBER.search(cell) is not None


def is_stand_in(cell: str) -> bool:
    return _STAND_IN.fullmatch(cell.strip()) is not None


def is_also_value(cell: str) -> bool:
    return _ALSO_VALUES.fullmatch(cell.strip()) is not None


def asks_who(cell: str) -> bool:
    """Whether a form would have a name beside it."""
    return _WHO.fullmatch(cell.strip()) is not None


def heads_names(cell: str) -> bool:
    """Whether words such as `age` and `salary` may be the values under it."""
    return _HEADS_NAMES.fullmatch(cell.strip()) is not None


def may_be_proper_name(cell: str) -> bool:
    """Capitalised words, by none of which columns are named."""
    words = cell.split()
    is_capitalised = cell.istitle() and all(re.fullmatch(r"[^\W\d_]+(?:[-'’][^\W\d_]+)*[.,]?", word) for word in words)
    return is_capitalised and len(words) < 4 and not any(is_usual_name(word) and len(word) > 2 for word in words)


def is_caption(cell: str) -> bool:
    """Whether it tells whom or when a table is about, as `Ward: East`, `Report for Ann` and `March 2024` do."""
    named = (word for found in _CAPTION.finditer(cell) if (word := found["label"] or found["name"]))
    return any(not is_usual_name(word) for word in named) or _MONTH.search(cell) is not None


def has_full_name(cell: str) -> bool:
    return any(may_be_proper_name(f"{first} {second}") for first, second in pairwise(cell.split()))


def without_digits(cell: str) -> str:
    return re.sub(r"\d+", "", cell)


def is_identifier(cell: str) -> bool:
    return _IDENTIFIER.fullmatch(cell) is not None and not has_long_number(cell)


def is_usual_name(cell: str) -> bool:
    """Whether it is made of words that columns are named by. Not "Kansas City", but "home_city"."""
    cell = cell.strip()
    if len(cell) > 60 or has_long_number(cell) or kind_of(cell) != "text":
        return False
    if _JOINED_NAME.fullmatch(cell):
        return True
    words = words_of(cell).split() if cell.isascii() else re.findall(r"[^\W\d_]+", cell.lower())
    known = [word in _usual_words() or word.removesuffix("s") in _usual_words() for word in words if word.isalpha()]
    return bool(known) and (all(known) or (is_identifier(cell) and known[-1]))


@cache
def _usual_words() -> frozenset[str]:
    return frozenset(Path(__file__).with_name("column_words.txt").read_text(encoding="utf-8").split())
