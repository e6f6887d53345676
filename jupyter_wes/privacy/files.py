"""Secrets in files: those that are never indexed, read or sent, and the passwords and keys in a configuration."""

import re

from jupyter_wes.privacy.credentials import is_random, words_of
from jupyter_wes.privacy.masks import MASK

_SECRET_NAME = re.compile(
    r"(?i)\.env(rc)?|\.env[._-](?!(.*[._-])?(example|sample|template|dist)$).*"
    r"|env\.(local|dev|development|test|staging|prod|production)"
    r"|.*\.(env|pem|key|p8|p12|pfx|ppk|jks|keystore|keytab|kdbx|ovpn|tfvars|tfstate|secrets?)(\.(bak|backup|old|orig)|~)?"
    r"|id_(rsa|dsa|ecdsa|ed25519)(?!.*\.pub$).*|[._](netrc|pgpass|pypirc|npmrc|git-credentials|htpasswd)|kaggle\.json"
    # Under any ending but that of code or of a document about them.
    r"|(?!.*[._-](example|sample|template)\b)(.*[._ -])?(credentials?|creds|secrets?|passwords?|passwd|api[_-]?keys?"
    r"|service[_-]?account|(access|auth|api)[_-]?tokens?)([._ -].*)?"
    r"(\.(json|toml|ya?ml|ini|cfg|conf|properties|txt|csv|tsv|xml|bak))"
    r"|\.?(credentials?|creds|secrets?|passwords?|passwd|api[_-]?keys?|token)|token\.(txt|json)"
    r"|(passwords|logins)\.(md|txt)"
    r"|((my|local|app)_|[._])?secrets?(_local)?\.(py|r|jl|[cm]?[jt]s|sh)"
    r"|\.(ssh|aws|gnupg|kube|docker|azure|kaggle|huggingface|password-store)"
    # Where the workspace is the home folder, as it often is on a hub.
    r"|\.(\w+_history|rhistory|renviron|(ba|z)shrc|zshenv|(bash_|z)?profile)"
    r"|\.(my\.cnf|s3cfg|boto|vault-token|databrickscfg)"
    r"|jupyter_cookie_secret|(jp|nb)server-\d+(\.json|-open\.html)|kernel-[0-9a-f-]{36}\.json"
)
_SECRET_FOLDERS = ("secret", "secrets", "credentials", "passwords")
_NO_CODE = re.compile(r"(?i)[^.]+|.*\.(json|toml|ya?ml|ini|conf|txt|csv)")
_HOLDS_VALUES = re.compile(r"(?i)(?:.*_)?(?:credentials?|creds|secrets?|passwords?|api_?keys?)\.\w+|keys\.py")
_DEFINES = re.compile(r"\b(?:def|class|function|interface)\b|=>")
_KEY = (
    r"(?:pass(?:word|wd|phrase)|(?<![a-z])(?:pass|pwd|pw|auth|salt|dsn)(?![a-z])|secret|token(?!s|iz)|credential"
    r"|passwort|kennwort|senha|contraseña|authorization|webhook"
    r"|(?:api|access|private|account|[_.-])key(?![a-z])|api[_-]?keys|密码|密钥)"
)
_ASSIGNED = re.compile(rf"""(?i)({_KEY}[\w.-]{{0,40}})["']?[ \t]*(?:[:?+]?=|:|：)[ \t]*""")
_SPACED = re.compile(
    rf"(?i)(^\s*(?:ENV|ARG)\s+\w{{0,40}}?{_KEY}\w{{0,40}}|(?:--|\bset )[\w-]{{0,20}}?{_KEY}(?= +[^\s-])|\brequirepass"
    r"|^\s*password(?=\s+[^\s=:]+\s*$)|\b(?:password|identified by)(?=\s+['\"]))[ \t]+"
)
_NAME_SO_FAR = re.compile(r"[\w.-]{0,60}\$?")  # Read backwards.
# A setting about a secret, or another sense of the word.
_NO_SECRET = re.compile(
    r"\b(?:file|path|dir|name|field|env|var|label|length|len|limit|size|count|type|format|version|algorithm|id|ttl"
    r"|expiry|expiration|lifetime|timeout|second|minute|day|method|mode|provider|enabled|required|column|col)s?$"
    r"|\b(?:sort|primary|foreign|unique|partition|public|cache|group|join|index|row|label|input|output|target|text"
    r"|image|data|metric|batch|time|date) key$|\b(?:[beu]os|pad|unk|sep|cls|mask|start|end|special|max|per) token$"
    r"|\b(?:first|second|last|one|two|single|multi|low|high|band|forward|backward|num|n) pass$"
)
_NAMES_NEXT_VALUE = re.compile(rf"(?i)\bname[\"']?:.{{0,60}}?{_KEY}")  # As Kubernetes lists its variables.
_VALUE = re.compile(r"(\bvalue[\"']?:[ \t]*).+")
_DECLARES = re.compile(rf'(?i)variable "(\w*{_KEY}\w*)"')  # As Terraform does.
_DEFAULT = re.compile(r'(\bdefault *= *)"[^"]+"')
_SECRET_MANIFEST = re.compile(r"kind: *Secret\s*")
_ITS_DATA = re.compile(r"(?:data|stringData):\s*")
_IN_URL = re.compile(r"(://[^\s/:@]{0,100}:)[^\s/]{1,200}(?=@)")
_HARMLESS = re.compile(
    r"""(?i)["']?(?:true|false|null|none|yes|no|on|off|inherit|read|write"""
    r"|[~^]\d[\d.]*|[=<>~!]*\d+(?:\.[\d*]+)+(?:[,<>=!]+[\d.]+)*"  # A version, as of `tiktoken`.
    r"|\$?\{\{[\w. ]+\}\}|\$\{[\w. ]+\}|\$(?:[A-Z_]+|\d)|\$\((?!echo|printf)[^()]*\)"  # Where to get it.
    r""")?["']?,?\s*"""
)
_NEAR = 200  # Characters. A line may be a whole file.
_PEM_BEGIN = "-----BEGIN"
_CLOSERS = {'"""': '"""', "'''": "'''", _PEM_BEGIN: "-----END"}


def may_hold_secrets(path: str) -> bool:
    *folders, name = path.rstrip("/").split("/")
    hidden_folders = [folder for folder in folders if folder.startswith(".")]
    is_among_secrets = bool(folders) and folders[-1].lower() in _SECRET_FOLDERS and bool(_NO_CODE.fullmatch(name))
    return is_among_secrets or any(map(_SECRET_NAME.fullmatch, (name, *hidden_folders)))


def is_store_of_secrets(name: str, code: str) -> bool:
    """Whether a module such as `credentials.py` holds only values, as opposed to code that handles credentials."""
    return _HOLDS_VALUES.fullmatch(name) is not None and not _DEFINES.search(code)


def masked(lines: list[str]) -> list[str]:
    """A configuration's lines, as many as before, without the values of keys that look secret."""
    shown: list[str] = []
    closer = ""  # A secret value goes on until this text,
    depth = None  # or while lines are indented further than this.
    previous = ""
    is_declaring = False
    is_manifest = False
    for line in lines:
        indent = len(line) - len(line.lstrip())
        is_listed = indent == depth and line.lstrip().startswith("- ") and shown[-1].rstrip().endswith((":", MASK))
        is_nested = depth is not None and (indent > depth or is_listed or not line.strip())
        if closer or is_nested:
            shown.append(line[:indent] + MASK if line.strip() else line)
            if closer in line:
                closer = ""
            continue
        assigned = _first_secret(_ASSIGNED, line)
        closer = _awaited_closer(line, is_secret=assigned is not None)
        depth = None
        text = line
        if assigned:
            is_item_or_comment = line.lstrip().startswith(("-", "#"))
            if not (is_item_or_comment and line[assigned.end() :].strip(" |>-")):
                depth = indent
            if not _HARMLESS.fullmatch(line, assigned.end()):
                text = line[: assigned.end()] + MASK
        if line.startswith("kind:"):
            is_manifest = _SECRET_MANIFEST.fullmatch(line) is not None
        elif is_manifest and _ITS_DATA.fullmatch(line):
            depth = 0
        if declared := _DECLARES.match(line):
            is_declaring = not _NO_SECRET.search(words_of(declared[1]))
        if is_declaring:
            text = _DEFAULT.sub(rf'\1"{MASK}"', text)
            is_declaring = not line.rstrip().endswith("}")
        if _NAMES_NEXT_VALUE.search(previous):
            text = _VALUE.sub(rf"\1{MASK}", text)
        if (spaced := _first_secret(_SPACED, text)) and not _HARMLESS.fullmatch(text, spaced.end()):
            text = text[: spaced.end()] + MASK
        shown.append(_IN_URL.sub(rf"\1{MASK}", text))
        previous = line
    return shown


def _first_secret(pattern: re.Pattern[str], line: str) -> re.Match[str] | None:
    """Where the line first gives a value to a name that says it is a secret."""
    for found in pattern.finditer(line):
        before = line[max(found.start() - _NEAR, 0) : found.start()]
        value = line[found.end() : found.end() + _NEAR]
        start = _NAME_SO_FAR.match(before[::-1])
        name = (start[0][::-1] if start else "") + found[1]
        ends_a_prompt = value[:2] in ('"', '" ') and (before + found[0]).count('"') % 2 == 1
        is_about_one = _NO_SECRET.search(words_of(name)) and not is_random(value.strip("\"', ").partition(" ")[0], 16)
        is_used = name.startswith("$") and not (
            "=" in found[0] and (before + found[1]).lstrip() == name
        )  # Not PowerShell's.
        if not (ends_a_prompt or is_about_one or is_used):
            return found
    return None


def _awaited_closer(line: str, is_secret: bool) -> str:
    """What ends the secret that this line leaves open, if it does. A PEM block is one under any name."""
    for opener, closer in _CLOSERS.items():
        if line.count(opener) == 1:
            is_open = closer not in line.partition(opener)[2]
            return closer if is_open and (is_secret or opener == _PEM_BEGIN) else ""
    return ""
