"""Finds credentials in text.

`credential_in` judges a sentence that is about to be remembered. For the `Redactor`, `shaped_secrets` finds tokens and
connection strings, and `named_secrets` the values that their names give away, in `env` listings, settings, JSON and
reprs. Outputs also quote code and data, where `token` and `key` are everyday words. So a name is either sure to hold a
secret, or counts only beside a value that looks random.
"""

import re
from collections.abc import Iterator
from enum import Enum, auto
from functools import cache, lru_cache
from importlib import import_module
from typing import Any

from jupyter_wes.base.imports import guarded
from jupyter_wes.privacy.masks import Span

# Of detect-secrets. Left out: the entropy and keyword detectors, which flag plain sentences; public addresses,
# which are no secret; and basic_auth, which takes a placeholder for a password.
_PLUGINS = """
    artifactory aws azure_storage_key cloudant discord github_token gitlab_token ibm_cloud_iam ibm_cos_hmac jwt
    mailchimp npm openai private_key pypi_token sendgrid slack softlayer square_oauth stripe telegram_token twilio
"""
_KEY_PREFIX = (
    r"(?:sk|xai|pplx|nvapi|tvly|GOCSPX|xapp)-|(?:hf|gsk|r8|npm|whsec|lsv2|github_pat|[sr]k_test|shpat"
    r"|dop_v1|dckr_pat)_|AIza|dapi|LTAI|AKID|ya29\.|hvs\."
)
_KEY_SHAPE = re.compile(rf"(?<![A-Za-z0-9])(?:{_KEY_PREFIX})([\w-]{{16,}})", re.ASCII)
# With the commonest shapes of the plugins, which are too slow for streamed output. A key may follow a colour code.
_TOKEN = re.compile(
    rf"(?:(?<![A-Za-z0-9])|(?<=[\d\[]m|\\[nt]))(?:(?:{_KEY_PREFIX}|gh[pousr]_|glpat-|xox[a-z]-|pypi-|[sr]k_live_|SG\."
    r"|eyJ(?=[\w-]{8,400}+\.eyJ)|(?<=Bearer )|(?<=hooks\.slack\.com/services/)\w+/\w+/"
    r"|(?<=/api/webhooks/)\d+/)"
    r"(?P<random>[\w-]{16,}+(?:\.[\w-]{16,}+)*+)|A[KS]IA[A-Z0-9]{16}\b)",
    re.ASCII,
)
# Every token starts with one of these. Looking for them is far quicker than trying each place.
_TOKEN_SIGNS = """
    sk- xai- pplx- nvapi- tvly- GOCSPX- xapp- hf_ gsk_ r8_ npm_ whsec_ lsv2_ github_pat_ sk_ rk_ shpat_ dop_v1 dckr_pat
    AIza dapi LTAI AKI ASIA ya29. hvs. ghp_ gho_ ghu_ ghs_ ghr_ glpat- xox pypi- SG. eyJ
""".split()  # noqa: SIM905
_BEFORE_TOKENS = ("Bearer ", "hooks.slack.com/services/", "/api/webhooks/")
# What is no word in any language, so that the rest need not look random.
_SURE_TOKEN = re.compile(
    r"(?:gh[pousr]_|github_pat_|glpat-|xox[a-z]-|[sr]k_live_|AIza|sk-(?=.*[A-Z\d])|hf_(?!.*_)).{20}"
)
_NO_TOKEN = re.compile(r"(?i)xxxxx|your")
_PRIVATE_KEY = re.compile(r"BEGIN [A-Z ]{0,20}PRIVATE KEY")
_VALUE = r"""(?P<quote>["'`“‘「]?)(?P<value>[!#-&(-_a-~]{3,})"""
# Each pattern comes after what a line must hold for it to match.
_CONNECTIONS = [
    (signs, re.compile(pattern, re.ASCII))
    for signs, pattern in (
        (("://",), r"://[^\s/:@]{0,100}:(?P<value>[^\s/]{1,200})@"),
        (("://",), r"(?<!http)(?<!https)://[\w.-]{0,100}:(?!\d+/)(?P<value>[^\s@\"']{1,200})@"),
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

# For sentences.
_PASSWORD = (
    r"pass(?:word|wd|phrase|code)|(?<![a-z])(?:pwd|pw|pin code)(?![a-z])|_pass\b|requirepass|identified by|密码|口令"
    r"|passwort|kennwort|mot de passe|contraseña|senha|пароль|パスワード|비밀번호"
)
_KEY = (
    r"secret|token(?!s|iz)|credentials?|(?:api|access|account)key|(?<![a-z])(?:key|bearer|sig|auth)(?![a-z])"
    r"|authorization: basic|密钥|秘钥|令牌|凭证"
)
_LINK = (
    r"(?:\b(?:is|was|are|to|be|as|now|still|remains|ist|est|es|(?:re)?set|changed)\s+)+"
    r"|(?:=>|:=|[:=]|是|为|成|设置?)[:了\s]*"
)
# The value stands right after the word, or after a few more words and a link such as "is".
_NEXT = r"""["'\]]*\s*"""
_GAPS = (_NEXT, rf"{_NEXT}(?:{_LINK})", rf"[^\n,;。]{{0,50}}?(?:{_LINK})")
_NAMED_PASSWORDS = [re.compile(rf"(?:{_PASSWORD})(?={gap}{_VALUE})", re.I | re.A) for gap in _GAPS]
_NAMED_KEYS = [re.compile(rf"(?:{_KEY})(?={gap}{_VALUE})", re.I | re.A) for gap in _GAPS]
_ASSIGNED_PASSWORD = _NAMED_PASSWORDS[1]  # With the link right after the word.
_PASSWORDS = [
    re.compile(pattern, re.I | re.A)
    for pattern in (
        rf"(?<!\S){_VALUE}[\"'`]? (?:is|as) (?:the|my|our|its|your) (?:\w+ ){{0,2}}(?:{_PASSWORD})(?! \w*(?:hash|alg))",
        rf"\buser(?:name)?:? \S+ pass:? {_VALUE}",
        rf"(?:\b(?:log ?in|sign in|credentials?)\b|账号|帐号|登录)"
        rf"[^\n]{{0,40}}?(?<![\w/:.])\w+(?: / |[/:](?!/)){_VALUE}",
    )
]
_PIN = re.compile(r"\bPIN\b[^\n,.;]{0,30}?(?:is|[:=是为]) ?\d{4,8}\b", re.ASCII)
_QUOTED_PASSWORD = re.compile(
    rf"""(?i)(?:{_PASSWORD})["'\]]*\s*(?:{_LINK})["'“‘「](?P<value>[^"'”’」\n]{{4,80}})["'”’」]"""
)
_BARE_PASSWORD = re.compile(
    rf"(?i)(?:{_PASSWORD})(?:(?P<sign>=)|: ?| is |(?:设置|[设改])?[是为成] ?)(?P<value>[a-z]{{4,}})"
    r"(?:[.。]?$|[;&,，]|(?(sign)\s|(?!)))",
    re.M,
)
_PASSPHRASE = re.compile(r"(?i)(?:passphrase|seed phrase|mnemonic)(?: is|:) ((?:[a-z]{4,}[ -]){3,}[a-z]{4,})\.?$", re.M)
_CODE = re.compile(r"(?i)\b(?:door|access|unlock|recovery|backup|alarm) code(?: is|:) \d{4,}")
_UNLABELLED = re.compile(r"(?<![\w/+-])[A-Za-z0-9]{24,}(?![\w/+-])", re.ASCII)
# What else is long and random.
_PUBLIC = re.compile(
    r"(?i)commit|revision|\brev\b|sha-?\d*|md5|hash|digest|checksum|fingerprint|\b(?:uu|gu)?id\b|_id\b|\brun\b|pinned"
    r"|public|\bgit\b|@[0-9a-f]{40}|提交|哈希|校验|版本|编号"
)
_PLACEHOLDER = re.compile(
    r"(?i)(?:[<{\[(]|[$%][{(]).*|[$%][a-z_:]+\d?%?|.*(?:\.\.\.|…|xxx|\*\*\*|your|example|placeholder|redacted|masked).*"
    r"|(?:my|the|db)?[_-]?(?:pass(?:word|wd)?|pwd?|secret|token|none|null|true|false|str|string)"
)
_NO_PASSWORD = re.compile(
    r"(?i)|<.*>|\[.*\]|.*\{.*\}|[$%]\(.*|\$(?-i:[A-Z_]+|[a-z_]+)|%\w+%|%s|.*(?:\.\.\.|…|xxx|\*\*\*|your|\]\+).*"
    r"|(?:my|the|db)?[_-]?(?:pass(?:word|wd)?|secret|token|none|null)|(?-i:[A-Z]+_(?:PASS|PASSWORD|TOKEN))"
)
_REFERENCE = re.compile(
    r"[A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+|[A-Za-z_][\w.]*[(\[].*|(?:~|\.{0,2})/[\w./-]*|\w+://.*|--?[a-z-]+"
    r"|[._]*(?:[A-Za-z]+\d{0,2}[./:_-]+)+[A-Za-z]+\d?[/_]*|\.\w+"
)
TECHNICAL = re.compile(
    r"(?i)(?:(?:sha|md|aes|rsa|utf|base|argon|pbkdf|oauth|ed|x|hs|rs|es|blake|ipv|u?int|float|latin|pkcs|rfc|iso|tls|ssl"
    r"|python|sqlite|ansi|cp|chacha|fido)[-_#]?v?\d+[a-z]{0,2}|1password|\d+(?:-[a-z]+|[a-z]{1,2}))(?:[-_/.+][a-z\d]+)*"
    r"|v?\d+(?:[.-]\d+)+\+?"
)
_WEAK = frozenset(["admin", "root", "postgres", "letmein", "qwerty", "changeme", "swordfish", "guest", "welcome"])
_DESCRIBING = re.compile(
    r"(?i)\w+(?:ed|al|ory|ive|ble|ing|less|ly|ent|ary|ect|id)|\w*(?:empty|blank|wrong|weak|strong|long|short|safe|secure"
    r"|set|hidden|known|given|sent|kept|random|private|unique|here|there|below|above|fine|good|bad|text)"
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


def credential_in(text: str) -> str | None:
    """The kind of credential that the text seems to hold."""
    if _PRIVATE_KEY.search(text):
        return "a private key"
    if any(is_random(match[1], 16) for match in _KEY_SHAPE.finditer(text)):
        return "an API key"
    passwords = (match["value"].strip("\"'`") for _, pattern in _CONNECTIONS for match in pattern.finditer(text))
    if not all(map(_is_placeholder, passwords)):
        return "a password in a connection string"
    if _holds_password(text):
        return "a password"
    if any(is_random(value, 16) and not _is_reference(value) for value in _values(_NAMED_KEYS, text)):
        return "a key or token"
    if not _PUBLIC.search(text) and any(is_random(run, 24) for run in _UNLABELLED.findall(text)):
        return "a long random string, which may be a key"
    # `analyze_string` only matches patterns. It is `analyze_line` that may ask a service whether a key works.
    return next((str(detector.secret_type) for detector in _detectors() if any(detector.analyze_string(text))), None)


def shaped_secrets(text: str) -> Iterator[Span]:
    """Where the text has a token of a known shape, or a password in a connection string."""
    starts = [start for sign in _TOKEN_SIGNS for start in _places(sign, text)]
    starts += (start + len(sign) for sign in _BEFORE_TOKENS for start in _places(sign, text))
    done = 0
    for start in sorted(starts):
        if start >= done and (token := _TOKEN.match(text, start)):
            done = token.end()
            yield from [token.span()] if _is_token(token) else ()
    for signs, pattern in _CONNECTIONS:
        for match in pattern.finditer(text) if any(sign in text for sign in signs) else ():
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


def _holds_password(text: str) -> bool:
    phrases = (match[1].split()[0] for match in _PASSPHRASE.finditer(text))
    if _CODE.search(text) or any(not _DESCRIBING.fullmatch(word) for word in phrases):
        return True
    if _PIN.search(text) or any(not _is_placeholder(match["value"]) for match in _QUOTED_PASSWORD.finditer(text)):
        return True
    bare = (match["value"] for match in _BARE_PASSWORD.finditer(text))
    if any(not _is_reference(value) and not _DESCRIBING.fullmatch(value) for value in bare):
        return True
    if any(value.lower() in _WEAK for value in _values([_ASSIGNED_PASSWORD], text)):
        return True
    return any(map(_is_password, _values([*_NAMED_PASSWORDS, *_PASSWORDS], text)))


def _values(patterns: list[re.Pattern[str]], text: str) -> Iterator[str]:
    return (match["value"].rstrip(".,;:)?").lstrip("=:") for pattern in patterns for match in pattern.finditer(text))


def _is_password(value: str) -> bool:
    if len(value) < 6 or _is_reference(value) or TECHNICAL.fullmatch(value) or "=" in value.rstrip("="):
        return False
    return re.search(r"\d|\w[!@#$%^&*+]+\w|[a-z][A-Z]{3,}[a-z]", value) is not None


def is_random(value: str, length: int) -> bool:
    """Whether some stretch is neither a word nor a number."""
    if re.fullmatch(r"(?i)[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", value):
        return True
    runs = re.findall(r"[A-Za-z0-9]{8,}", value)
    changes = sum(len(re.findall(r"\d[A-Za-z]|[A-Za-z]\d|[a-z][A-Z](?![a-z]{2})", run)) for run in runs)
    is_long_run = any(len(run) >= 20 and re.search(r"\d", run) and not run.isdigit() for run in runs)
    return len(value) >= length and (changes >= 3 or is_long_run)


def _is_placeholder(value: str) -> bool:
    return _PLACEHOLDER.fullmatch(value) is not None or re.fullmatch(r"[A-Z]+(?:_[A-Z]+)+", value) is not None


def _is_reference(value: str) -> bool:
    """Whether it says where a secret is: a placeholder, a variable, a call or a path."""
    return _is_placeholder(value) or _REFERENCE.fullmatch(value) is not None


@cache
@guarded()
def _detectors() -> list[Any]:
    modules = [import_module(f"detect_secrets.plugins.{name}") for name in _PLUGINS.split()]
    return [
        detector()
        for module in modules
        for detector in vars(module).values()
        if hasattr(detector, "secret_type") and detector.__module__ == module.__name__
    ]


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
    if _NO_SECRET.fullmatch(value) or _is_placeholder(value):
        return False
    return secrecy is _Secrecy.SURE or (value.count(" ") <= 1 and is_random(value, 16))
