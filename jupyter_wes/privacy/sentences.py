"""Judges whether a sentence that is about to be remembered holds a credential."""

import re
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from typing import Any

from jupyter_wes.base.imports import guarded
from jupyter_wes.privacy.credentials import CONNECTIONS, KEY_PREFIX, TECHNICAL, is_placeholder, is_random

# Of detect-secrets. Left out: the entropy and keyword detectors, which flag plain sentences; public addresses,
# which are no secret; and basic_auth, which takes a placeholder for a password.
_PLUGINS = """
    artifactory aws azure_storage_key cloudant discord github_token gitlab_token ibm_cloud_iam ibm_cos_hmac jwt
    mailchimp npm openai private_key pypi_token sendgrid slack softlayer square_oauth stripe telegram_token twilio
"""
_KEY_SHAPE = re.compile(rf"(?<![A-Za-z0-9])(?:{KEY_PREFIX})([\w-]{{16,}})", re.ASCII)
_PRIVATE_KEY = re.compile(r"BEGIN [A-Z ]{0,20}PRIVATE KEY")
_VALUE = r"""(?P<quote>["'`“‘「]?)(?P<value>[!#-&(-_a-~]{3,})"""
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
_REFERENCE = re.compile(
    r"[A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+|[A-Za-z_][\w.]*[(\[].*|(?:~|\.{0,2})/[\w./-]*|\w+://.*|--?[a-z-]+"
    r"|[._]*(?:[A-Za-z]+\d{0,2}[./:_-]+)+[A-Za-z]+\d?[/_]*|\.\w+"
)
_WEAK = frozenset(["admin", "root", "postgres", "letmein", "qwerty", "changeme", "swordfish", "guest", "welcome"])
_DESCRIBING = re.compile(
    r"(?i)\w+(?:ed|al|ory|ive|ble|ing|less|ly|ent|ary|ect|id)|\w*(?:empty|blank|wrong|weak|strong|long|short|safe|secure"
    r"|set|hidden|known|given|sent|kept|random|private|unique|here|there|below|above|fine|good|bad|text)"
)


def credential_in(text: str) -> str | None:
    """The kind of credential that the text seems to hold."""
    if _PRIVATE_KEY.search(text):
        return "a private key"
    if any(is_random(match[1], 16) for match in _KEY_SHAPE.finditer(text)):
        return "an API key"
    passwords = (match["value"].strip("\"'`") for _, pattern in CONNECTIONS for match in pattern.finditer(text))
    if not all(map(is_placeholder, passwords)):
        return "a password in a connection string"
    if _holds_password(text):
        return "a password"
    if any(is_random(value, 16) and not _is_reference(value) for value in _values(_NAMED_KEYS, text)):
        return "a key or token"
    if not _PUBLIC.search(text) and any(is_random(run, 24) for run in _UNLABELLED.findall(text)):
        return "a long random string, which may be a key"
    # `analyze_string` only matches patterns. It is `analyze_line` that may ask a service whether a key works.
    return next((str(detector.secret_type) for detector in _detectors() if any(detector.analyze_string(text))), None)


def _holds_password(text: str) -> bool:
    phrases = (match[1].split()[0] for match in _PASSPHRASE.finditer(text))
    if _CODE.search(text) or any(not _DESCRIBING.fullmatch(word) for word in phrases):
        return True
    if _PIN.search(text) or any(not is_placeholder(match["value"]) for match in _QUOTED_PASSWORD.finditer(text)):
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


def _is_reference(value: str) -> bool:
    """Whether it says where a secret is: a placeholder, a variable, a call or a path."""
    return is_placeholder(value) or _REFERENCE.fullmatch(value) is not None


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
