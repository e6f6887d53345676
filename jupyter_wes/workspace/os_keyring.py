"""The operating system's keyring, which may be missing or locked, or wait for ever on a prompt that nobody sees."""

from concurrent.futures import Future
from contextlib import suppress
from typing import TYPE_CHECKING

from jupyter_wes.errors import WesError
from jupyter_wes.threads import in_thread

if TYPE_CHECKING:
    from keyring.backend import KeyringBackend

WAIT_SECONDS = 10.0
SERVICE = "jupyter_wes"

# An account is never reused for another key, so a key is read once, and the user prompted once.
_readings: dict[str, "Future[str | None]"] = {}


def store(account: str, key: str) -> bool:
    """False if there is no usable keyring."""

    def write() -> bool:
        backend = _backend()
        backend.set_password(SERVICE, account, key)
        return backend.get_password(SERVICE, account) == key

    writing = in_thread("keyring", write)
    with suppress(Exception):  # Each backend has errors of its own.
        if writing.result(WAIT_SECONDS):
            return True
    # A prompt that is answered late must not leave a copy that nothing refers to.
    writing.add_done_callback(lambda _: in_thread("keyring", lambda: _remove(account)))
    return False


def read(account: str) -> str:
    if account not in _readings:
        _readings[account] = in_thread("keyring", lambda: _backend().get_password(SERVICE, account))
    try:
        if key := _readings[account].result(WAIT_SECONDS):
            return key
        problem = "The key is no longer in the system keyring. Connect again"
    except TimeoutError:
        raise WesError("The system keyring, which holds the key, does not answer. Unlock it and retry.") from None
    except Exception:
        problem = "The system keyring, which holds the key, is locked or out of reach. Unlock it, or connect again"
    _readings.pop(account, None)
    raise WesError(f"{problem}.")


def delete(account: str) -> bool:
    """False if the key may still be there."""
    _readings.pop(account, None)
    try:
        in_thread("keyring", lambda: _remove(account)).result(WAIT_SECONDS)
    except Exception:
        return False
    return True


def _remove(account: str) -> None:
    backend = _backend()
    if backend.get_password(SERVICE, account) is not None:
        backend.delete_password(SERVICE, account)


def _backend() -> "KeyringBackend":
    """Below priority 1 are the backends that keep nothing, keep plain text or ask on the terminal."""
    import keyring

    chosen = keyring.get_keyring()
    chained: list[KeyringBackend] = getattr(chosen, "backends", [chosen])
    for backend in chained:
        if backend.priority >= 1:
            return backend
    raise LookupError("There is no usable keyring.")
