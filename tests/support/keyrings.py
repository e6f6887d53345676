"""A keyring in memory, so that no test touches a real one."""

import threading

from keyring.backend import KeyringBackend
from keyring.errors import KeyringLocked


class MemoryKeyring(KeyringBackend):
    """It waits while `awake` is clear, as for a prompt that nobody answers, and raises while `is_locked`."""

    priority = 5

    def __init__(self):
        super().__init__()
        self.secrets = {}
        self.uses = 0
        self.is_locked = False
        self.awake = threading.Event()
        self.awake.set()

    def _open(self):
        self.uses += 1
        self.awake.wait()
        if self.is_locked:
            raise KeyringLocked

    def get_password(self, service, username):
        self._open()
        return self.secrets.get((service, username))

    def set_password(self, service, username, password):
        self._open()
        self.secrets[service, username] = password

    def delete_password(self, service, username):
        self._open()
        del self.secrets[service, username]
