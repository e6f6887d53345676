"""What the user lets out of files, cells, outputs and commands, and the one way by which it leaves."""

import os
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import chain
from pathlib import Path

from jupyter_wes.base.errors import WesError
from jupyter_wes.base.text import clean_text
from jupyter_wes.privacy.credentials import is_secret_variable, named_secrets
from jupyter_wes.privacy.files import masked
from jupyter_wes.privacy.literals import all_literals, is_noise, private_keys, written_secrets
from jupyter_wes.privacy.masks import Span, line_by_line, without_spans
from jupyter_wes.privacy.tables import secret_cells
from jupyter_wes.workspace.keys import keys_read, stored_keys
from jupyter_wes.workspace.providers import PROVIDERS
from jupyter_wes.workspace.settings import Settings, load_settings

WITH_VALUES = ":values"  # After a mention, it opts in for that one.
WITHHELD = "[Withheld: the user's setting send_outputs is off.]"
_SHORTEST = 8  # Local servers are given keys such as "none" or "ollama", which are also words.
_PIECE = 20  # Longer than what all keys of a provider start with.
_ARGUMENT = re.compile(r"[\w+-]+")


@dataclass(frozen=True)
class Redactor:
    """The way out for text. The methods for files keep the lines as they are, so that an edit can quote them.

    `known` are secrets that were found elsewhere, which an output may show with no name beside them. Each comes after
    the text that must precede it to give it away, if any.
    """

    home: Path
    known: frozenset[tuple[str, str]] = frozenset()

    def output(self, text: str) -> str:
        """An output, a value or a description of data, without anything that looks like a secret.

        For streamed output, pass all the text so far: a secret that is split between two calls is not seen.
        """
        text = clean_text(text)
        known = chain(_occurrences(_secret_variables(), text), self._known_in(text))
        found = chain(private_keys(text, whole=True), written_secrets(text), named_secrets(text), secret_cells(text))
        return without_spans(text, chain(self._keys_in(text), known, found))

    def command(self, text: str) -> str:
        """One that is sent unasked, and so also without any argument that looks random."""
        text = self.output(self.configuration(text))
        return without_spans(text, (word.span() for word in _ARGUMENT.finditer(text) if is_noise(word[0], _PIECE)))

    def source(self, text: str) -> str:
        """Code, or text of no known kind. Whatever is sent or logged as a message passes at least this."""
        return line_by_line(text, chain(self._keys_in(text), written_secrets(text)))

    def prose(self, text: str) -> str:
        return line_by_line(text, chain(self._keys_in(text), written_secrets(text, is_prose=True), secret_cells(text)))

    def configuration(self, text: str) -> str:
        return self.source("\n".join(masked(text.split("\n"))))

    def values(self, text: str) -> str:
        """A module that is there to hold secrets, under whatever names."""
        return line_by_line(text, chain(self._keys_in(text), written_secrets(text), all_literals(text)))

    def keys(self, text: str) -> str:
        """Only without the user's keys to models: for what the model wrote, which the user must see to approve it."""
        return line_by_line(text, self._keys_in(text))

    def _known_in(self, text: str) -> Iterator[Span]:
        for before, secret in self.known:
            for start, end in _occurrences([before + secret], text):
                if before:
                    is_it = not text[end : end + 1].isalnum()
                else:
                    is_it = _is_distinctive(secret) or _is_line(text, start, end)
                if is_it:
                    yield start + len(before), end

    def _keys_in(self, text: str) -> Iterator[Span]:
        """A long line may have been cut in the middle of a key, so a long piece of one counts too."""
        half = _PIECE // 2
        for key in self._own_keys:
            if any(key[start : start + half] in text for start in range(0, max(len(key) - half, 0) + 1, half)):
                yield from _occurrences({key, *(key[at : at + _PIECE] for at in range(len(key) - _PIECE + 1))}, text)

    @property
    def _own_keys(self) -> set[str]:
        """Looked up at each call, since a cell may set one. Of the keyring's, those that a request has read."""
        variables = (os.environ.get(name, "").strip() for spec in PROVIDERS.values() for name in spec.key_variables)
        return {key for key in (*variables, *self._stored_keys, *keys_read) if len(key) >= _SHORTEST}

    @cached_property
    def _stored_keys(self) -> list[str]:
        with suppress(WesError):  # A damaged file is reported when a model is connected.
            return [key.secret for key in stored_keys(self.home)]
        return []


class Consent:
    """What the user lets out at all. The settings are read once, and only when there is something to disclose."""

    def __init__(self, home: Path) -> None:
        self._home = home

    @property
    def to_outputs(self) -> bool:
        return self._settings.send_outputs

    @property
    def to_values(self) -> bool:
        return self._settings.send_values

    @cached_property
    def _settings(self) -> Settings:
        return load_settings(self._home)


def _secret_variables() -> set[str]:
    values = (os.environ.get(name, "").strip() for name in list(os.environ) if is_secret_variable(name))
    return set(filter(_is_distinctive, values))


@lru_cache(maxsize=64)
def _is_distinctive(value: str) -> bool:
    """A password such as "postgres" is masked only beside its name, and so is the path of a key file."""
    with suppress(OSError, ValueError):
        if Path(value).is_absolute() and Path(value).exists():
            return False
    shortest = _SHORTEST - 2 if re.search(r"[A-Za-z]\d", value) else _SHORTEST
    return len(value) >= shortest and not re.fullmatch(r"[A-Za-z][a-z]{0,11}", value)


def _is_line(text: str, start: int, end: int) -> bool:
    """Whether that is all of a line, as when a cell shows a variable."""
    above, below = text[max(start - 2, 0) : start], text[end : end + 2]
    return not (above.rpartition("\n")[2] + below.partition("\n")[0]).strip("\"'")


def _occurrences(secrets: Collection[str], text: str) -> Iterator[Span]:
    for secret in secrets:
        start = text.find(secret)
        while start >= 0:
            yield start, start + len(secret)
            start = text.find(secret, start + len(secret))
