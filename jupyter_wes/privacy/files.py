"""Hides the passwords and keys in a configuration file."""
# MERGED secrets: Files that are never indexed, read or sent.

import re

_SECRET_NAME = re.compile(
    r"(?i)\.env(rc|\.(?!example$|sample$|template$).*)?|.*\.(env|pem|key|p12|pfx|keystore|tfvars)|id_(rsa|dsa|ecdsa|ed25519)"
    r"|\.(netrc|pgpass|pypirc|npmrc|git-credentials)|\.?(credentials|secrets?)(\.(json|toml|ya?ml|ini|txt))?|kaggle\.json"
    r"|\.(ssh|aws|gnupg|kube|docker|azure|kaggle|huggingface|password-store)"
    # Where the workspace is the home folder, as it often is on a hub.
    r"|\.(\w+_history|rhistory|renviron|(ba|z)shrc|zshenv|(bash_|z)?profile)"
    r"|\.(my\.cnf|s3cfg|boto|vault-token|databrickscfg)"
    r"|jupyter_cookie_secret|(jp|nb)server-\d+(\.json|-open\.html)|kernel-[0-9a-f-]{36}\.json"
)
MASK = "[masked]"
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
_HARMLESS = re.compile(r"""(?i)["']?(?:true|false|null|none|\$\{\{?[\w. ]+\}\}?|\$\(?[A-Z_]+\)?)?["']?,?\s*""")
_CLOSERS = {'"""': '"""', "'''": "'''", "-----BEGIN": "-----END"}


def may_hold_secrets(path: str) -> bool:
    *folders, name = path.rstrip("/").split("/")
    return any(_SECRET_NAME.fullmatch(part) for part in (name, *(f for f in folders if f.startswith("."))))


def masked(lines: list[str]) -> list[str]:
    """A configuration's lines, as many as before, without the values of keys that look secret."""
    shown: list[str] = []
    closer, depth, previous = "", None, ""  # A value goes on until its closer, or while lines are indented further.
    for line in lines:
        indent = len(line) - len(line.lstrip())
        is_listed = indent == depth and line.lstrip().startswith("- ") and shown[-1].rstrip().endswith((":", MASK))
        if closer or (depth is not None and (indent > depth or is_listed or not line.strip())):
            shown.append(line[:indent] + MASK if line.strip() else line)
            closer = "" if closer in line else closer
            continue
        closer = next((end for start, end in _CLOSERS.items() if line.count(start) == 1), "")
        text, depth = line, None
        if assigned := _ASSIGNED.search(line):
            depth = None if line.lstrip().startswith(("-", "#")) and assigned[2].strip(" |>-") else indent
            if not _HARMLESS.fullmatch(assigned[2]):
                text = line[: assigned.end(1)] + MASK
        elif closer != "-----END":
            closer = ""
        if closer and closer in line.partition(closer if closer != "-----END" else "-----BEGIN")[2]:
            closer = ""
        if _NAMES_NEXT_VALUE.search(previous):
            text = _VALUE.sub(rf"\1{MASK}", text)
        shown.append(_IN_URL.sub(rf"\1{MASK}", _SPACED.sub(rf"\1{MASK}", text)))
        previous = line
    return shown
