"""Files that are never indexed, read or sent."""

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


def may_hold_secrets(path: str) -> bool:
    *folders, name = path.rstrip("/").split("/")
    return any(_SECRET_NAME.fullmatch(part) for part in (name, *(f for f in folders if f.startswith("."))))
