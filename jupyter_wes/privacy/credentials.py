"""Finds credentials in text.

`shaped_secrets` finds tokens and connection strings, and `named_secrets` the values that their names give away, in
`env` listings, settings, JSON and reprs. Outputs also quote code and data, where `token` and `key` are everyday words.
So a name is either sure to hold a secret, or counts only beside a value that looks random.
"""

import re
from collections.abc import Iterator
from enum import Enum, auto
from functools import lru_cache

from jupyter_wes.privacy.masks import Span
from jupyter_wes.privacy.signs import Signs

KEY_PREFIX = (
    r"(?:sk|xai|pplx|nvapi|tvly|GOCSPX|xapp)-|(?:hf|gsk|r8|npm|whsec|lsv2|github_pat|[sr]k_test|shpat"
    r"|dop_v1|dckr_pat)_|AIza|dapi|LTAI|AKID|ya29\.|hvs\."
)
# With the commonest shapes of detect-secrets, which is too slow for streamed output. A key may follow a colour code.
_TOKEN = re.compile(
    rf"(?:(?<![A-Za-z0-9])|(?<=[\d\[]m|\\[nt]))(?:(?:{KEY_PREFIX}|gh[pousr]_|glpat-|xox[a-z]-|pypi-|[sr]k_live_|SG\."
    r"|eyJ(?=[\w-]{8,400}+\.eyJ)|(?<=Bearer )|(?<=hooks\.slack\.com/services/)\w+/\w+/"
    r"|(?<=/api/webhooks/)\d+/)"
    r"(?P<random>[\w-]{16,}+(?:\.[\w-]{16,}+)*+)|A[KS]IA[A-Z0-9]{16}\b)",
    re.ASCII,
)
# Every token starts with one of these. Looking for them is far quicker than trying each place.
_TOKEN_STARTS = """
    sk- xai- pplx- nvapi- tvly- GOCSPX- xapp- hf_ gsk_ r8_ npm_ whsec_ lsv2_ github_pat_ sk_ rk_ shpat_ dop_v1 dckr_pat
    AIza dapi LTAI AKI ASIA ya29. hvs. ghp_ gho_ ghu_ ghs_ ghr_ glpat- xox pypi- SG. eyJ
""".split()  # noqa: SIM905
_BEFORE_TOKENS = ("Bearer ", "hooks.slack.com/services/", "/api/webhooks/")
_TOKEN_SIGNS = Signs((sign, sign) for sign in (*_TOKEN_STARTS, *_BEFORE_TOKENS))
# What is no word in any language, so that the rest need not look random.
_SURE_TOKEN = re.compile(
    r"(?:gh[pousr]_|github_pat_|glpat-|xox[a-z]-|[sr]k_live_|AIza|sk-(?=.*[A-Z\d])|hf_(?!.*_)).{20}"
)
_NO_TOKEN = re.compile(r"(?i)xxxxx|your")
# Each pattern comes after what a line must hold for it to match.
CONNECTIONS = [
    (signs, re.compile(pattern, re.ASCII))
    for signs, pattern in (
        (("://",), r"://[^\s/:@]{0,100}:(?P<value>[^\s/]{1,200})@"),
        (("://",), r"://(?<!http://)(?<!https://)[\w.-]{0,100}:(?!\d+/)(?P<value>[^\s@\"']{1,200})@"),
        (("://",), r"://(?P<value>(?=[A-Za-z]*\d)[A-Za-z0-9]{16,100})@"),
        (("@tcp(", "@unix("), r"\b\w{1,40}:(?P<value>[^\s:@]{1,100})@(?:tcp|unix)\("),
        (("jdbc:oracle:", "sqlplus "), r"(?:jdbc:oracle:\w+:|sqlplus )\w+/(?P<value>[^\s@]{1,100})@"),
        (("assword=", "ASSWORD=", "wd=", "WD="), r"(?i);\s*(?:password|pwd)=(?P<value>[^;\s\"']+)"),
        (("mysql", "mariadb"), r"\b(?:mysql\w*|mariadb)\b.{0,100} -p(?P<value>\S{4,})"),
        (
            ("sshpass ", "redis-cli", "docker login"),
            r"\b(?:sshpass -p|redis-cli\b.{0,100} -a|docker login\b.{0,100} -p) ?(?P<value>\S{4,})",
        ),
        (("curl",), r"\bcurl\b.{0,200} (?:-u|--user) ?[^\s:]+:(?P<value>\S{3,})"),
    )
]
_CONNECTION_SIGNS = Signs((sign, (sign, pattern)) for signs, pattern in CONNECTIONS for sign in signs)

_PLACEHOLDER = re.compile(
    r"(?i)(?:[<{\[(]|[$%][{(]).*|[$%][a-z_:]+\d?%?|.*(?:\.\.\.|…|xxx|\*\*\*|your|example|placeholder|redacted|masked).*"
    r"|(?:my|the|db)?[_-]?(?:pass(?:word|wd)?|pwd?|secret|token|none|null|true|false|str|string)"
)
_NO_PASSWORD = re.compile(
    r"(?i)|<.*>|\[.*\]|.*\{.*\}|[$%]\(.*|\$(?-i:[A-Z_]+|[a-z_]+)|%\w+%|%s|.*(?:\.\.\.|…|xxx|\*\*\*|your|\]\+).*"
    r"|(?:my|the|db)?[_-]?(?:pass(?:word|wd)?|secret|token|none|null)|(?-i:[A-Z]+_(?:PASS|PASSWORD|TOKEN))"
)
TECHNICAL = re.compile(
    r"(?i)(?:(?:sha|md|aes|rsa|utf|base|argon|pbkdf|oauth|ed|x|hs|rs|es|blake|ipv|u?int|float|latin|pkcs|rfc|iso|tls|ssl"
    r"|python|sqlite|ansi|cp|chacha|fido)[-_#]?v?\d+[a-z]{0,2}|1password|\d+(?:-[a-z]+|[a-z]{1,2}))(?:[-_/.+][a-z\d]+)*"
    r"|v?\d+(?:[.-]\d+)+\+?"
)

# For values that their names give away.
_NAME = re.compile(
    r"""(?<![\w.-])(?P<name>[\w.-]{2,80}+)(?:\\?["']\]?)?[ \t]{0,40}+(?P<sign>=>|:=|=(?!=)|:(?![:/]))[ \t]*+"""
    r"""|\(['"](?P<paired>[A-Z_0-9]{2,80}+)['"], (?=['"])"""  # As in `os.environ.items()`.
)
_QUOTED = re.compile(r"""[bru]?(?:(["'])((?:(?!\1)[^\\\n]|\\.)*+)|\\"((?:(?!\\")[^\n])*+))""")
_BARE = re.compile(r"""(?:(?i:bearer|basic|token) )?(?P<value>[^\s,;&"'\\]*+)""")
_REST_OF_LINE = re.compile(r"[^\r\n]*")
_STARTS_LISTING = re.compile(r"(?:^|\n)(?:[^\s:]+:)*(?:export |set |ENV |\+ |env: )?\Z")
_STARTS_LINE = re.compile(r"(?:^|\n)[ \t-]*\Z")
_LOOK_BACK = 120
_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_SURE = re.compile(
    r"(?:pass(?:word|wd|phrase)|secret|\b(?:api|access|secret|private|account|signing|encryption) ?key(?: base)?"
    r"|\b(?:api|access|auth|refresh|session|bearer|bot) ?token|\b(?:db|smtp|mysql|pg) (?:pass|pwd?))$"
)
_LIKELY = re.compile(r"(?:token|\w key|\b(?:pass|pwd?|pat|auth|authorization|credentials?|salt|cookie|sig|dsn))$")
_EVERYDAY = re.compile(
    r"\b(?:(?:sort|primary|foreign|partition|public|cache|group|join|index|row|id|object|idempotency) key"
    r"|(?:[beu]os|pad|unk|sep|cls|mask|max|per|page) token)$|^(?:has|is|use|show|ask|need|require)s? "
)
_NO_SECRET = re.compile(r"(?i)|yes|no|on|off|[01]|nan|bytes|object|secretstr|required|\W+|(?:~|\.{0,2})/[a-z_./-]*")
_EXPRESSION = re.compile(r"[A-Za-z_][\w.]*+(?:[(\[].*|\)*:?(?<=[):]))|[a-z_]+(?:\.[A-Za-z_]+)+|await|f")
_IDENTIFIER = re.compile(r"[A-Za-z_]+")


class _Secrecy(Enum):
    """How sure a name is to hold a secret."""

    SURE = auto()
    LIKELY = auto()


def shaped_secrets(text: str, vocabulary: bytes) -> Iterator[Span]:
    """Where the text has a token of a known shape, or a password in a connection string."""
    signs = _TOKEN_SIGNS.possible(vocabulary)
    starts = [at + len(sign) if sign in _BEFORE_TOKENS else at for sign in signs for at in _places(sign, text)]
    done = 0
    for start in sorted(starts):
        if start >= done and (token := _TOKEN.match(text, start)):
            done = token.end()
            yield from [token.span()] if _is_token(token) else ()
    for pattern in dict.fromkeys(pattern for sign, pattern in _CONNECTION_SIGNS.possible(vocabulary) if sign in text):
        for match in pattern.finditer(text):
            value = match["value"].strip("\"'`")
            # A quote within it shows that the match ran from a port to an address further on.
            if not _NO_PASSWORD.fullmatch(value) and not re.search(r"[\"'],|[\"'] ?\+", match["value"]):
                start = match.start("value") + match["value"].index(value)
                yield start, start + len(value)


def _places(sign: str, text: str) -> Iterator[int]:
    start = text.find(sign)
    while start >= 0:
        yield start
        start = text.find(sign, start + 1)


def _is_token(match: re.Match[str]) -> bool:
    if not match["random"] or is_random(match["random"], 16):
        return True
    return _SURE_TOKEN.match(match[0]) is not None and not _NO_TOKEN.search(match[0])


def named_secrets(text: str) -> Iterator[Span]:
    position = 0
    while named := _NAME.search(text, position):
        position = named.end()
        secrecy = _secrecy(named["name"] or named["paired"])
        if secrecy is None:
            continue
        if quoted := _QUOTED.match(text, position):
            start, end = quoted.span(quoted.lastindex or 0)
            is_secret = _may_be_secret(text[start:end], secrecy)
        else:
            start, end, is_secret = _unquoted(text, named, secrecy)
        if is_secret:
            yield start, end
        if is_secret or not quoted:
            position = end


def is_secret_variable(name: str) -> bool:
    return _secrecy(name.upper()) is _Secrecy.SURE


def words_of(name: str) -> str:
    return " ".join(_WORDS.findall(name)).lower()


def is_random(value: str, length: int) -> bool:
    """Whether some stretch is neither a word nor a number."""
    if re.fullmatch(r"(?i)[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", value):
        return True
    runs = re.findall(r"[A-Za-z0-9]{8,}", value)
    changes = sum(len(re.findall(r"\d[A-Za-z]|[A-Za-z]\d|[a-z][A-Z](?![a-z]{2})", run)) for run in runs)
    is_long_run = any(len(run) >= 20 and re.search(r"\d", run) and not run.isdigit() for run in runs)
    return len(value) >= length and (changes >= 3 or is_long_run)


def is_placeholder(value: str) -> bool:
    return _PLACEHOLDER.fullmatch(value) is not None or re.fullmatch(r"[A-Z]+(?:_[A-Z]+)+", value) is not None


@lru_cache(maxsize=4096)
def _secrecy(name: str) -> _Secrecy | None:
    words = words_of(name)
    if _EVERYDAY.search(words) or name in ("PASS", "PWD"):
        return None
    if _SURE.search(words):
        return _Secrecy.SURE
    if _LIKELY.search(words):
        return _Secrecy.SURE if name.isupper() else _Secrecy.LIKELY
    return None


def _unquoted(text: str, named: re.Match[str], secrecy: _Secrecy) -> tuple[int, int, bool]:
    """Where the value after a name starts and ends, and whether it is a secret."""
    before = text[max(named.start() - _LOOK_BACK, 0) : named.start()]
    bare = _BARE.match(text, named.end())
    assert bare
    start, end = bare.span("value")
    value = bare["value"]
    if named[0] == f"{named['name']}=" and named["name"].isupper() and _STARTS_LISTING.search(before):
        line = _REST_OF_LINE.match(text, start)
        assert line
        is_code = ("(" in value and line[0].endswith(")")) or value.startswith("os.environ")
        return start, line.end(), not is_code and _may_be_secret(line[0].strip(), secrecy)
    if _EXPRESSION.fullmatch(value) and not re.search(r"\d\)*$", value):
        return start, end, False
    value = value.rstrip(")}]")
    if _IDENTIFIER.fullmatch(value) and not is_random(value, 16):  # A variable or a word, unless this is a setting.
        if named["sign"] == ":":
            is_setting = bool(_STARTS_LINE.search(before)) and text[end : end + 1] in "\r\n"
        else:
            is_setting = before[-1:] in "\n;&?" or (named[0].endswith("=") and text[end : end + 1] in " \r\n")
        if not is_setting:
            return start, end, False
    return start, start + len(value), _may_be_secret(value, secrecy)


def _may_be_secret(value: str, secrecy: _Secrecy) -> bool:
    if _NO_SECRET.fullmatch(value) or is_placeholder(value):
        return False
    return secrecy is _Secrecy.SURE or (value.count(" ") <= 1 and is_random(value, 16))
