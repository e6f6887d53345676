"""Files that are never indexed, read or sent."""

import re

_SECRET_NAME = re.compile(
    r"(?i)\.env(rc|\.(?!example$|sample$|template$).*)?|.*\.(env|pem|key|p12|pfx|keystore|tfvars)|id_(rsa|dsa|ecdsa|ed25519)"
    r"|\.(netrc|pgpass|pypirc|npmrc|git-credentials)|\.?(credentials|secrets?)(\.(json|toml|ya?ml|ini|txt))?|kaggle\.json"
    r"|\.(ssh|aws|gnupg|kube|docker)"
)


def may_hold_secrets(path: str) -> bool:
    *folders, name = path.rstrip("/").split("/")
    return any(_SECRET_NAME.fullmatch(part) for part in (name, *(f for f in folders if f.startswith("."))))
