"""Stored keys, each bound to a provider and an endpoint.

`keys.json` holds a key itself only where there is no usable keyring. Otherwise it names the keyring's account, so
the keyring is never opened in vain: it may be missing or locked, or wait for ever on a prompt that nobody sees.
"""

import json
import secrets
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from jupyter_wes.base.errors import WesError
from jupyter_wes.base.threads import in_thread
from jupyter_wes.workspace.config_files import exclusively, write_private

if TYPE_CHECKING:
    from keyring.backend import KeyringBackend

WAIT_SECONDS = 10.0
_KEYRING_SERVICE = "jupyter_wes"

# An account is never reused for another key, so a key is read once, and the user prompted once.
_readings: dict[str, "Future[str | None]"] = {}
# So that a key from the keyring can be masked without opening the keyring for that.
keys_read: set[str] = set()


@dataclass(frozen=True)
class StoredKey:
    provider: str
    endpoint: str
    account: str = ""
    secret: str = field(default="", repr=False)

    def read(self) -> str:
        """May wait some seconds for the keyring."""
        return _read_from_keyring(self.account) if self.account else self.secret


def key_file(home: Path) -> Path:
    return home / "keys.json"


def find_key(home: Path, provider: str, endpoint: str) -> StoredKey | None:
    return next((key for key in stored_keys(home) if (key.provider, key.endpoint) == (provider, endpoint)), None)


@contextmanager
def storing_key(home: Path, provider: str, endpoint: str, secret: str) -> Iterator[StoredKey]:
    """Store a key. If the body fails, the earlier one is back."""
    with exclusively(key_file(home)):
        before = stored_keys(home)
        earlier = find_key(home, provider, endpoint)
        account = f"{provider} {endpoint} {secrets.token_hex(4)}"
        if _store_in_keyring(account, secret):
            stored = StoredKey(provider, endpoint, account=account)
        else:
            stored = StoredKey(provider, endpoint, secret=secret)
        unused: StoredKey | None = stored
        try:
            _save(home, [*(key for key in before if key != earlier), stored])
            try:
                yield stored
            except BaseException:
                _save(home, before)
                raise
            unused = earlier
        finally:
            if unused and unused.account:
                _delete_from_keyring(unused.account)


def forget_keys(home: Path, provider: str) -> bool:
    """Delete the provider's keys for every endpoint. False if there was none."""
    if not key_file(home).exists():
        return False
    with exclusively(key_file(home)):
        keys = stored_keys(home)
        doomed = [key for key in keys if key.provider == provider]
        stuck = [key for key in doomed if key.account and not _delete_from_keyring(key.account)]
        _save(home, [key for key in keys if key not in doomed or key in stuck])
    if stuck:
        raise WesError("The key is still in the system keyring, which is locked or out of reach. Unlock it and retry.")
    return bool(doomed)


def stored_keys(home: Path) -> list[StoredKey]:
    file = key_file(home)
    try:
        entries = json.loads(file.read_bytes())
        if all(isinstance(value, str) for entry in entries for value in entry.values()):
            return [StoredKey(**entry) for entry in entries]
    except (FileNotFoundError, NotADirectoryError):
        return []
    except OSError as error:
        raise WesError(f"Cannot read {file}: {error.strerror}.") from None
    except (ValueError, TypeError, AttributeError):
        pass  # Not chained: a parser's error holds the text, keys and all.
    raise WesError(f"{file} is damaged. Delete it and connect again.")


def _save(home: Path, keys: list[StoredKey]) -> None:
    if keys:
        write_private(key_file(home), json.dumps([asdict(key) for key in keys], indent=2) + "\n")
    else:
        key_file(home).unlink(missing_ok=True)


def _store_in_keyring(account: str, key: str) -> bool:
    """False if there is no usable keyring."""

    def write() -> bool:
        backend = _backend()
        backend.set_password(_KEYRING_SERVICE, account, key)
        return backend.get_password(_KEYRING_SERVICE, account) == key

    writing = in_thread("keyring", write)
    with suppress(Exception):  # Each backend has errors of its own.
        if writing.result(WAIT_SECONDS):
            return True
    # A prompt that is answered late must not leave a copy that nothing refers to.
    writing.add_done_callback(lambda _: in_thread("keyring", lambda: _remove(account)))
    return False


def _read_from_keyring(account: str) -> str:
    if account not in _readings:
        _readings[account] = in_thread("keyring", lambda: _backend().get_password(_KEYRING_SERVICE, account))
    try:
        key = _readings[account].result(WAIT_SECONDS)
        if key:
            return key
        problem = "The key is no longer in the system keyring. Connect again"
    except TimeoutError:
        raise WesError("The system keyring, which holds the key, does not answer. Unlock it and retry.") from None
    except Exception:
        problem = "The system keyring, which holds the key, is locked or out of reach. Unlock it, or connect again"
    _readings.pop(account, None)
    raise WesError(f"{problem}.")


def _delete_from_keyring(account: str) -> bool:
    """False if the key may still be there."""
    _readings.pop(account, None)
    try:
        in_thread("keyring", lambda: _remove(account)).result(WAIT_SECONDS)
    except Exception:
        return False
    return True


def _remove(account: str) -> None:
    backend = _backend()
    if backend.get_password(_KEYRING_SERVICE, account) is not None:
        backend.delete_password(_KEYRING_SERVICE, account)


def _backend() -> "KeyringBackend":
    """Below priority 1 are the backends that keep nothing, keep plain text or ask on the terminal."""
    import keyring

    chosen = keyring.get_keyring()
    chained: list[KeyringBackend] = getattr(chosen, "backends", [chosen])
    for backend in chained:
        if backend.priority >= 1:
            return backend
    raise LookupError("There is no usable keyring.")
