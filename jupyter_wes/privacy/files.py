"""Secrets in files: those that are never indexed, read or sent, and the passwords and keys in a configuration."""

import re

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
    r"|\.?(credentials?|creds|secrets?|passwords?|passwd|api[_-]?keys?|token)|token\.(txt|json)|passwords\.md"
    r"|((my|local|app)_|[._])?secrets?(_local)?\.(py|r|jl|[cm]?[jt]s|sh)"
    r"|\.(ssh|aws|gnupg|kube|docker|azure|kaggle|huggingface|password-store)"
    # Where the workspace is the home folder, as it often is on a hub.
    r"|\.(\w+_history|rhistory|renviron|(ba|z)shrc|zshenv|(bash_|z)?profile)"
    r"|\.(my\.cnf|s3cfg|boto|vault-token|databrickscfg)"
    r"|jupyter_cookie_secret|(jp|nb)server-\d+(\.json|-open\.html)|kernel-[0-9a-f-]{36}\.json"
)
_SECRET_FOLDERS = ("secret", "secrets", "credentials", "passwords")
_NO_CODE = re.compile(r"(?i)[^.]+|.*\.(json|toml|ya?ml|ini|conf|txt|csv)")
_HOLDS_VALUES = re.compile(r"(?i)(?:.*_)?(?:credentials?|creds|secrets?|passwords?|api_?keys?)\.\w+")
_DEFINES = re.compile(r"\b(?:def|class|function|interface)\b|=>")
_KEY = (
    r"(?:pass(?:word|wd|phrase)|(?<![a-z])(?:pass|pwd|pw|auth|salt|dsn)(?![a-z])|secret|token(?!s|iz)|credential"
    r"|authorization|webhook|(?:api|access|private|account|[_.-])key(?![a-z])|密码|密钥)"
)
_ASSIGNED = re.compile(rf"""(?i)({_KEY}[\w.-]{{0,40}}["']?[ \t]*(?:[:?+]?=|:|：)[ \t]*)(.*)""")
_SPACED = re.compile(
    rf"(?i)(^\s*(?:ENV|ARG)\s+\w{{0,40}}?{_KEY}\w{{0,40}}[ \t]+|--[\w-]{{0,20}}?{_KEY}[ \t]+|\brequirepass\s+"
    r"|\b(?:password|identified by)\s+(?=['\"]))\S.*"
)
_NAMES_NEXT_VALUE = re.compile(rf"(?i)\bname[\"']?:.{{0,60}}?{_KEY}")  # As Kubernetes lists its variables.
_VALUE = re.compile(r"(\bvalue[\"']?:[ \t]*).+")
_IN_URL = re.compile(r"(://[^\s/:@]{0,100}:)[^\s/]{1,200}(?=@)")
_HARMLESS = re.compile(
    r"""(?i)["']?(?:true|false|null|none|[~^]\d[\d.]*|\$\{\{?[\w. ]+\}\}?|\$\(?[A-Z_]+\)?)?["']?,?\s*"""
)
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
    for line in lines:
        indent = len(line) - len(line.lstrip())
        is_listed = indent == depth and line.lstrip().startswith("- ") and shown[-1].rstrip().endswith((":", MASK))
        is_nested = depth is not None and (indent > depth or is_listed or not line.strip())
        if closer or is_nested:
            shown.append(line[:indent] + MASK if line.strip() else line)
            if closer in line:
                closer = ""
            continue
        assigned = _ASSIGNED.search(line)
        closer = _awaited_closer(line, is_secret=assigned is not None)
        depth = None
        text = line
        if assigned:
            is_item_or_comment = line.lstrip().startswith(("-", "#"))
            if not (is_item_or_comment and assigned[2].strip(" |>-")):
                depth = indent
            if not _HARMLESS.fullmatch(assigned[2]):
                text = line[: assigned.end(1)] + MASK
        if _NAMES_NEXT_VALUE.search(previous):
            text = _VALUE.sub(rf"\1{MASK}", text)
        text = _SPACED.sub(rf"\1{MASK}", text)
        shown.append(_IN_URL.sub(rf"\1{MASK}", text))
        previous = line
    return shown


def _awaited_closer(line: str, is_secret: bool) -> str:
    """What ends the secret that this line leaves open, if it does. A PEM block is one under any name."""
    for opener, closer in _CLOSERS.items():
        if line.count(opener) == 1:
            is_open = closer not in line.partition(opener)[2]
            return closer if is_open and (is_secret or opener == _PEM_BEGIN) else ""
    return ""
