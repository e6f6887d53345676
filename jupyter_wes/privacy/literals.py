"""Finds the secrets that are written out in code, comments and prose, in any language.

Masking ordinary code would mislead the model, so a name alone is never enough: the value must be a literal, and the
less the name says, the more the value must look like a secret. All indexed text passes here, so only the places
that have a telling word are looked at.
"""

import hashlib
import re
from collections.abc import Iterator
from enum import IntEnum
from functools import lru_cache

from jupyter_wes.privacy.credentials import TECHNICAL, is_random, shaped_secrets, words_of
from jupyter_wes.privacy.masks import MASK, Span
from jupyter_wes.privacy.signs import Signs, vocabulary_of

_NAME_SIGNS = Signs(
    (sign, sign.encode() + rb"[\w-]{0,60}+(?=[\\\"'`\])*]{0,3}(?:[ \t]|[:=(,>?|\[]|<-|<<-))")
    for sign in ("pass", "pw", "secret", "token", "key", "auth", "cred", "cookie", "_pat", "salt", "senha", "kennwort")
)
_NAME_BACKWARDS = re.compile(r"(?:yek\.)?[A-Za-z0-9_-]{0,60}")  # `key` is read with the word before its dot.
_SURE = re.compile(
    r"(?:pass(?:wor[dt]|wd|phrase|code)|kennwort|\bsenha|mot de passe|secret|\b(?:pwd|pw)|\w pass"
    r"|(?:api|access|secret|private|account|signing"
    r"|encryption|master|license|subscription) ?key|(?:api|access|auth|refresh|session|bearer|bot) ?token)"
    r"(?: (?:prod|production|dev|test|staging|local|old|new|base|value|str))?$"
)
_LIKELY = re.compile(
    r"pass(?:word|wd)|secret|api ?key|token$"
    r"|\b(?:pass|git\w+ pat|gh pat|auth|authorization|creds?|credentials?|cookie)$"
)
_ABOUT_ONE = re.compile(
    r"\b(?:file|path|dir|url|uri|name|field|env|var|label|prompt|id|arn|type|length|len|pattern|regex|re|format|version"
    r"|algorithm|hashers?|header|error|message|text|chars)s?$|^(?:has|is|use|show|ask|need|require)s? "
    r"|\b(?:[beu]os|pad|unk|sep|cls|mask|page|next|start|end|special) token$|\b(?:public|cache|idempotency) key$"
    r"|\b(?:first|second|last|one|two|single|multi|low|high|band|all|forward|backward|render|num|n) pass$"
)

# What may stand between a name and its value.
_GAP = r"(?:\s|(?:#|//|-- )[^\n]{0,500}+\n|/\*(?s:.{0,500}?)\*/)*+"  # Comments too.
_CLOSE = r"""(?P<closed>\\?["'`])?(?:\[\d*\]|\]{0,2})"""
_TYPE = r"(?:[ \t]*::?[ \t]*[\w.\[\]|&?<> ]{1,40}?(?==|[ \t]=)| string| \{[ a-z;]+\})?"
_FALLBACK = r"""[\w.]*get(?:env)?\(["']\w+["'], *(?:default=)?|[\w.]+(?:\(["']\w+["']\))? (?:or|\|\||\?\?) """
_MAKES_TEXT = r"c|Secret\w*|Field|field|new String|String::from|\[\]byte|bytes|str|quote(?:_plus)?"
_WRAPPER = rf"(?:(?P<opened>(?:{_MAKES_TEXT})?\(|\[){_GAP}(?:default=)?|\\\n\s*|(?:{_FALLBACK}){_GAP})?"
_ASSIGNS = re.compile(
    rf"{_CLOSE}(?:{_TYPE}[ \t]*(?:=>|:=|<<?-|[=!]==?|=){_GAP}|(?P<colon>[ \t]*:)(?(closed){_GAP}|[ \t]*)){_WRAPPER}"
)
_FOLLOWS = re.compile(
    rf"""\(|["'],{_GAP}(?:(?:default|unset) ?= ?)?|(?P<otherwise>(?:["'][)\]])? *(?:or|\|\||\?\?) *|["'] value=)| +"""
)
_GIVES_DEFAULT = re.compile(
    r"""(?i)(?:get|env|default|put|set|option|config|property|header|define|fill)\w*\(["'][\w.#]*$|(?:env|#define) $"""
)
_ENTRIES = re.compile(r"""["']? *[:=] *\{([^{}]{0,2000})\}""")
_ENTRY = re.compile(r""": *(["'])(?P<value>[^"'\n]+)\1""")
_SETTER = re.compile(r"(?:set|with)_?[A-Za-z]")
_TARGETS = re.compile(r"(?:\S+[:-] )?\s*(?:[\w.]+, )+")
_APOSTROPHE = re.compile(r"\\.|(?<=[A-Za-z])'(?=(?:s|t|ll|re|ve) )")
_LITERAL = re.compile(
    r"""(?:[bBrRuUfF]{1,2}|raw|@)?(?:(?P<three>"{3}|'{3})(?P<long>(?s:.{0,5000}?))(?P=three)"""
    r"""|(?P<one>["'`])(?P<short>(?:(?!(?P=one))[^\\\n]|\\.)*+)(?:(?P=one)|$)|\\"(?P<escaped>[^\\\n]*+)\\")""",
    re.MULTILINE,
)
_JOINED = re.compile(rf"[ \t]*(?:[+*]{_GAP}|\\\n\s*)")
_JOINED_IN_BRACKETS = re.compile(rf"{_GAP}[+,]?{_GAP}")
_BARE = re.compile(
    r"""(?P<link>\**[ \t]*(?:=|:(?![:/])|\|)\**[ \t]*|>|[ \t]+(?:(?:(?:for|of|to) [\w .-]{1,30}? )?is:? )?)`?"""
    r"""(?:(?i:bearer|basic|token) )?(?P<value>[^\s"'`,;&<>\\=][^\s"'`,;&<>\\]{0,300}+)"""
)
_COMMAND = re.compile(r"\s*(?:[%!]|\$ |export |set |ENV )")
_COMMENT = re.compile(r"(?:^|\s)(?:#|//|--) ")
_SCHEME = re.compile(r"(?i)(?:bearer|basic|token) ")
_SENTENCE = re.compile(r"[A-Z]\S* [a-z]")
_LOOK_BACK = 200

# Secrets that no name announces, each with a word that it cannot be without.
_PAIR = rf"""{_GAP}(["'])[^"'\n]*\1,{_GAP}(["'])(?P<value>[^"'\n]+)\2,?{_GAP}[)\]]"""
_UNNAMED = Signs(
    (sign.decode(), (sign, pattern))
    for sign, pattern in (
        (b"auth", rf"auth(?: ?[=:] ?[(\[]|enticate\(){_PAIR}"),
        (b"auth", rf"Auth(?:(?<=BasicAuth)|(?<=DigestAuth)|entication)\({_PAIR}"),
        (b"login(", rf"login\({_PAIR}"),
        (b"getconnection(", rf"getConnection\([^,\n]+,{_PAIR}"),
        (b"identified ", r"""(?i)(?:user|grant) .{1,100} identified (?:with \w+ )?by ["'](?P<value>[^"'\n]+)"""),
        (b"identified ", r"(?i)user \S+ identified by (?P<value>[\w$#]+) *(?:;|\n|$)"),
        (
            b"password '",
            r"(?i)(?:with|login|encrypted|superuser|(?:user|role) \S+|^ *,?) ?password '(?P<value>[^'\n]+)",
        ),
        (b"secret '", r"(?m)(?:^ *|, )SECRET '(?P<value>[^'\n]+)"),
        (b"password is ", r"""(?i)password is:? (["'`])(?P<value>[^\s"'`]+)\1"""),
        (b".connect(", r"""\.connect\(["']\w+/(?P<value>[^\s@/"']+)@"""),  # Oracle's.
        (b"send_keys(", r"""(?i)passw.{0,40}\.send_keys\(["'](?P<value>[^"'\n]+)"""),
        (b"securestring ", r"""(?i)ConvertTo-SecureString (?:-String )?["'](?P<value>[^"'\n]+)"""),
        (b"--password-stdin", r"""echo ["']?(?P<value>[^\s"']+)["']? *\|.{0,100}--password-stdin"""),
        (b"wandb login ", r"wandb login (?:--\w+ )*(?P<value>[\w-]{20,})"),
        (b"machine ", r"machine \S+\s+login \S+\s+password (?P<value>\S+)"),
        (b"pwd={", r"(?i)pwd=\{(?P<value>[^{}\n]*\d[^{}\n]*)\}"),
        (b":aa", r"(?<=\d{8}):(?P<value>AA[\w-]{30,})"),  # A Telegram bot's.
        (b"sig=", r"[?&]sig=(?P<value>[\w%+/=]{20,})"),
    )
)
_BEYOND_ASCII = re.compile(
    r"""(?i)(?:密[码碼钥]|口令|パスワード|비밀번호|пароль|contraseña)["']? ?[:：=是为] ?"""
    r"""(?:["'`“]|(?![\w.]+[(\[]|\w+\.\w))(?P<value>(?a:[!#-&(-_a-~]){4,})"""
)
_ITS_SIGNS = "密口パ비пПñÑ"
_BREAK = r"(?:[\s\"',>|#]|\\+[rn\n]|\+(?=[\s\"])|\bb(?=[\"']))"  # Between a key's lines, also in code or a quotation.
_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY[A-Z ]{0,6}-----"
    rf"(?P<lines>(?:{_BREAK}*+(?:(?:Proc-Type|DEK-Info|Version|Comment): [^\n\\]{{1,80}}|[A-Za-z0-9+/=]{{16,}}+))++"
    rf"(?:(?:{_BREAK}*+[A-Za-z0-9+/=]{{1,15}}+){{1,2}}(?={_BREAK}*+-----END))?)"
    rf"(?:{_BREAK}*+-----END [A-Z ]{{1,40}}-----)?"
)
_KEY_LINE = re.compile(r"(?<!\\)[A-Za-z0-9+/][A-Za-z0-9+/=]{2,}+(?:\\+n[A-Za-z0-9+/=]++)*+|(?<=\\n)[A-Za-z0-9+/=]{3,}+")
# Its start may have been cut off, as by `tail`.
_KEY_END = re.compile(r"-----END [A-Z ]{0,20}PRIVATE KEY[A-Z ]{0,6}-----")
_KEY_LINES_BACKWARDS = re.compile(r"\s*+[A-Za-z0-9+/=]++(?:\s++[A-Za-z0-9+/=]{40,}+)++")

_STANDS_IN = re.compile(
    r"(?i)<.*>|\[.*\]|\(.*\)|.*(?:\{[^{}]*\}|\$\(.*\)|%[sd]|\[\^|\(\?|\]\+|%\(\w+\)s|\.\.\.|…|xxxx|\*\*\*"
    r"|\byour(?!\d)|placeholder"
    r"|redacted).*|\$(?-i:[A-Z_]+|[a-z_]+)|%\w+%|xxx|[\W_]{0,4}|(?:~|\.{0,2})/[a-z_./-]*|/(?:home|users|tmp|mnt)/\S*|\w+://[^@]*|--?[a-z-]+"
    r"|#[0-9a-f]{6}"
    r"|none|null|nil|true|false|yes|no|on|off|str|string|bytes|text|required|optional|empty|dummy|n/a|todo|auto|default|string\?"
)
_CODE = re.compile(
    r"[\W\d]*|.*[(\[{].*|[\w$]+(?:(?:\.|::|\$|->|[-+*/|])[A-Za-z_]\w*)*[)\]}:]+|[A-Za-z_]\w*(?:(?:\.|::|\$)[A-Za-z_]\w*)+"
    r"|(?i:\w*(?:pass|pw|secret|token|key|auth|cred)[a-z_]*\d?)|(?:[A-Z][a-z]+\d*){2,}|[a-z]{1,4}_?\d|[*&_]\w+"
    r"|\w+\$\d"
)

# By a digest, so that no text is kept. Each request repeats the history, and indexing asks twice of each file.
_found: dict[tuple[bytes, bool], tuple[Span, ...]] = {}
_MOST_REMEMBERED = 20_000


class _Secrecy(IntEnum):
    """What a name asks of a value, for that to be a secret."""

    POSSIBLE = 1  # That it is random.
    LIKELY = 2  # That it is no word.
    SURE = 3  # Only that it is written out.


def written_secrets(text: str, is_prose: bool = False) -> tuple[Span, ...]:
    """The spans may overlap. In prose a plain word can be a password; in code it would be a variable or a type."""
    key = (hashlib.sha256(text.encode("utf-8", "surrogatepass")).digest(), is_prose)
    spans = _found.get(key)
    if spans is None:
        if len(_found) >= _MOST_REMEMBERED:
            _found.clear()
        spans = _found[key] = tuple(_secrets(text, is_prose))
    return spans


def _secrets(text: str, is_prose: bool) -> Iterator[Span]:
    lowered = text.encode("ascii", "replace").lower()  # Unlike `text.lower()`, it keeps each character's place.
    vocabulary = vocabulary_of(text)
    yield from shaped_secrets(text, vocabulary)
    for end in {match.end() for name in _NAME_SIGNS.possible(vocabulary) for match in re.finditer(name, lowered)}:
        yield from _named(text, end, is_prose)
    patterns = [re.compile(pattern) for sign, pattern in _UNNAMED.possible(vocabulary) if sign in lowered]
    for pattern in [*patterns, _BEYOND_ASCII] if any(sign in text for sign in _ITS_SIGNS) else patterns:
        yield from (
            m.span("value") for m in pattern.finditer(text) if _is_secret("password", m["value"], _Secrecy.SURE)
        )
    if b"private" in vocabulary and b"private key" in lowered:
        for start, end in private_keys(text, whole=False):
            yield from (line.span() for line in _KEY_LINE.finditer(text, start, end))


def _named(text: str, end: int, is_prose: bool) -> list[Span]:
    """The secrets that are given to the name which ends at `end`."""
    start = max(end - _LOOK_BACK, 0)
    backwards = _NAME_BACKWARDS.match(text[start:end][::-1])
    name = backwards[0][::-1] if backwards else ""
    # Beside "fail", it is a grade. Without quotes, PASS is a test's result and PWD a folder.
    is_short = name.lower() in ("pass", "pwd") and "fail" not in text[start : end + _LOOK_BACK].lower()
    secrecy = _secrecy(name)
    if not (secrecy or is_short):
        return []
    before = text[start : end - len(name)].rpartition("\n")[2]
    if is_short and (found := _quoted(text, before, name, end, _Secrecy.SURE)):
        return found
    if not secrecy:
        return []
    if name[-1] in "sS" and is_secret_name(name[:-1]) and (entries := _ENTRIES.match(text, end)):
        values = _ENTRY.finditer(text, *entries.span(1))
        return [each.span("value") for each in values if _is_secret(name, each["value"], _Secrecy.SURE)]
    return _quoted(text, before, name, end, secrecy) or _bare(text, before, name, end, secrecy, is_prose)


def private_keys(text: str, whole: bool) -> Iterator[Span]:
    """`whole` takes in the lines that begin and end each."""
    yield from (match.span(0 if whole else "lines") for match in _PRIVATE_KEY.finditer(text))
    previous = 0
    for end in _KEY_END.finditer(text):
        if lines := _KEY_LINES_BACKWARDS.match(text[previous : end.start()][::-1]):
            yield end.start() - lines.end(), end.end() if whole else end.start()
        previous = end.end()


def all_literals(text: str) -> Iterator[Span]:
    """For a module that is there to hold secrets. Keys, and the names of variables to look up, stay."""
    for literal in _LITERAL.finditer(text):
        start, end = _content(literal)
        if not text.startswith(":", literal.end()) and not re.fullmatch(r"[A-Z_]*", text[start:end]):
            yield start, end


def is_secret_name(name: str) -> bool:
    return _secrecy(name) == _Secrecy.SURE


@lru_cache(maxsize=4096)
def _secrecy(name: str) -> _Secrecy | None:
    words = words_of(name)
    if _ABOUT_ONE.search(words) or name in ("PASS", "PWD"):
        return None
    if _SURE.search(words):
        return _Secrecy.SURE
    if _LIKELY.search(words):
        return _Secrecy.LIKELY
    return _Secrecy.POSSIBLE if re.search(r"\b(?:keys?|tokens|salt)$", words) else None


def _quoted(text: str, before: str, name: str, end: int, secrecy: _Secrecy) -> list[Span]:
    """The string that is given to the name which ends at `end`, and those that are joined to it."""
    if link := _ASSIGNS.match(text, end):
        if link["colon"] and ("->" in before or (link["colon"] != ":" and "?" in before)):  # `a ? "password" : "text"`
            return []
    elif link := _FOLLOWS.match(text, end):
        is_given = name.startswith("--") or _GIVES_DEFAULT.search(before) or (link[0] == "(" and _SETTER.match(name))
        if not (is_given or link["otherwise"]):
            secrecy = _Secrecy.LIKELY if link[0] == "(" and secrecy == _Secrecy.SURE else _Secrecy.POSSIBLE
    if not link or not (literal := _LITERAL.match(text, link.end())):
        return []
    if link[0][0] not in "\"'`\\" and _ends_a_string(before, literal[0].lstrip("bBrRuUfFaw@")[0]):
        return []
    if link[0] == "(" and not text.startswith(")", literal.end()):
        return []
    if link[0] == " = " and (targets := _TARGETS.fullmatch(before)):
        row = list(_LITERAL.finditer(text, link.end(), text.find("\n", link.end()) % (len(text) + 1)))
        literal = row[min(targets[0].count(","), len(row) - 1)] if row else literal
    opened = link.groupdict().get("opened") or ""
    is_in_brackets = (opened or link[0] == "(") and not link[0].endswith("default=")
    joint = _JOINED_IN_BRACKETS if is_in_brackets else _JOINED
    spans = [_content(literal)]
    while (joined := joint.match(text, literal.end())) and (following := _LITERAL.match(text, joined.end())):
        literal = following
        spans.append(_content(literal))
    if scheme := _SCHEME.match(text, *spans[0]):
        spans[0] = scheme.end(), spans[0][1]
        secrecy = _Secrecy.SURE
    values = [text[start:stop].strip() for start, stop in spans]
    is_list = opened in ("[", "c(")
    return spans if any(_is_secret(name, each, secrecy) for each in (values if is_list else ["".join(values)])) else []


def _ends_a_string(before: str, quote: str) -> bool:
    """As in `input("Password: ")` or `"password=" + given`, where the quote opens nothing."""
    return quote in "\"'`" and _APOSTROPHE.sub("", before).count(quote) % 2 == 1


def _content(literal: re.Match[str]) -> Span:
    return next(literal.span(group) for group in ("long", "short", "escaped") if literal[group] is not None)


def _bare(text: str, before: str, name: str, end: int, secrecy: _Secrecy, is_prose: bool) -> list[Span]:
    """A value without quotes: in a command, a connection string, a comment or a sentence."""
    if not (found := _BARE.match(text, end)):
        return []
    link = found["link"]
    value = found["value"].rstrip(".")
    after = text[found.end() : found.end() + 1]
    is_command = _COMMAND.match(before) is not None
    if link == ">":
        is_setting = before.endswith("<") and after == "<"
        if not is_setting:
            return []
    elif not link.strip():
        is_setting = before.strip() in ("%env", "%set_env", "ENV") or (name.startswith("--") and is_command)
        if not (is_setting or name.startswith("--") or is_prose or is_command or name.lower() == "password"):
            return []
    elif link == "=":
        is_in_string = before.count('"') % 2 or before.count("'") % 2
        is_setting = is_command or before.endswith((";", "?", "&")) or bool(is_in_string and after in " ;&\"'")
        is_setting = is_setting or (name.isupper() and not before.strip("#/ ") and after in "\n" and value.islower())
    else:
        is_setting = False
    if link.strip() in ("=", ":", ":**") and after in "\n`" and (is_prose or _COMMENT.search(before)):
        is_setting = True
    is_setting = is_setting or (value.isdigit() and len(value) > 3 and "pass" in name.lower() and bool(link.strip()))
    if is_setting and not re.search(r"^\$|[(\[{]|\)$|^(?:self|os|process|settings|config)\.", value):
        if name.isupper() and secrecy == _Secrecy.LIKELY:
            secrecy = _Secrecy.SURE
    else:
        value = value.rstrip(")]}") if re.search(r"\d{2}|\d[A-Za-z]|[a-z]{5}\d", value) else value
        if (_CODE.fullmatch(value) and not (value.isalnum() and is_noise(value, 20))) or not is_no_word(value, 6):
            return []
    start = found.start("value")
    return [(start, start + len(value))] if _is_secret(name, value, secrecy) else []


def _is_secret(name: str, value: str, secrecy: _Secrecy) -> bool:
    if len(value) < 3 or MASK in value or _STANDS_IN.fullmatch(value):
        return False
    own, its = words_of(name).split(), words_of(value).split()
    if name.isupper() and re.fullmatch(r"[A-Z]+(?:_[A-Z]+)+", value) and its[-1] == own[-1]:  # A variable's name.
        return False
    if secrecy == _Secrecy.POSSIBLE:
        if name.isupper() and value.isalnum() and is_no_word(value, 10):
            return True
        is_encoded = re.fullmatch(r"[\w+/=-]+", value) is not None
        return is_encoded and is_noise(value, 32 if name.lower() in ("key", "keys") else 20)
    if secrecy == _Secrecy.LIKELY:
        is_phrase = (
            re.fullmatch(r"[a-z]{16,}|[a-z]{2,}(?:-[a-z]+){2,}|(?i:[a-z_-]{5,}(?:token|secret)[a-z_-]*)", value)
            is not None
        )
        return (
            is_phrase or is_no_word(value, 6 if own[-1] == "token" else 8) or (value.isalpha() and is_noise(value, 16))
        )
    is_like_name = set(its) <= {*own, "my"} or value.lower() in ("password", "secret", "token")
    is_a_name = is_like_name and re.fullmatch(r"[A-Za-z_. -]+:? ?", value)
    is_a_sentence = _SENTENCE.match(value) and (own[-1] in its or value.endswith((".", ":", "?")) or len(its) > 8)
    return not (is_a_name or (is_a_sentence and not re.search(r"[A-Za-z]\d", value)))


def is_no_word(value: str, length: int) -> bool:
    """Whether it mixes letters with digits or signs, as no word, path or version does."""
    if len(value) < length or re.search(r"\s|^[./~]|\.[a-z]{2,5}$", value) or TECHNICAL.fullmatch(value):
        return False
    return bool(re.search(r"[A-Za-z]", value) and re.search(r"\d|\w[!@#$%^&*]+\w|\w!$", value))


def is_noise(value: str, length: int) -> bool:
    """Unlike a long identifier, it is not mostly made of words."""
    in_words = sum(map(len, re.findall(r"[A-Z]?[a-z]{3,}|(?<![A-Za-z\d])[A-Z]{3,}(?![A-Za-z\d])", value)))
    return is_random(value, length) and 2 * in_words <= len(value)
