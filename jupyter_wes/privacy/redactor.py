"""What the user lets out of files, cells, outputs and commands, and the one way by which it leaves."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import chain
from pathlib import Path

from jupyter_wes.base.errors import WesError
from jupyter_wes.base.text import clean_text
from jupyter_wes.privacy.credentials import Span, is_secret_variable, named_secrets, shaped_secrets
from jupyter_wes.privacy.files import MASK
from jupyter_wes.workspace.keys import keys_read, stored_keys
from jupyter_wes.workspace.providers import PROVIDERS
from jupyter_wes.workspace.settings import Settings, load_settings

WITH_VALUES = ":values"  # After a mention, it opts in for that one.
WITHHELD = "[Withheld: the user's setting send_outputs is off.]"
_SHORTEST = 8  # Local servers are given keys such as "none" or "ollama", which are also words.
_PIECE = 20  # Longer than what all keys of a provider start with.
_BREAK = r"(?:[\s\"',>|#]|\\+[rn])"  # Between a key's lines, also in JSON, a repr or a quotation.
_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY[A-Z ]{0,6}-----"
    rf"(?:{_BREAK}*+(?:(?:Proc-Type|DEK-Info|Version|Comment): [^\n\\]{{1,80}}|[A-Za-z0-9+/=]{{16,}}+))++"
    rf"(?:(?:{_BREAK}*+[A-Za-z0-9+/=]{{1,15}}+){{0,2}}{_BREAK}*+-----END [A-Z ]{{1,40}}-----)?"
)
# Its start may have been cut off, as by `tail`.
_KEY_END = re.compile(r"-----END [A-Z ]{0,20}PRIVATE KEY[A-Z ]{0,6}-----")
_KEY_LINES_BACKWARDS = re.compile(r"\s*+[A-Za-z0-9+/=]++(?:\s++[A-Za-z0-9+/=]{40,}+)++")


@dataclass(frozen=True)
class Redactor:
    """The way out for text. It runs before anything is logged, so a replayed request is the same as the first."""

    home: Path

    def output(self, text: str) -> str:
        """An output, a value or a description of data, without anything that looks like a secret.

        For streamed output, pass all the text so far: a secret that is split between two calls is not seen.
        """
        text = clean_text(text)
        known = _occurrences(_own_keys(self.home) | _secret_variables(), text)
        return _without_spans(text, chain(known, _private_keys(text), shaped_secrets(text), named_secrets(text)))

    def source(self, text: str) -> str:
        """Code, or any text that an edit may quote, without the user's keys to models.

        A long line may have been cut in the middle of a key, so a long piece of one counts too.
        """
        keys = _own_keys(self.home)
        pieces = {key[start : start + _PIECE] for key in keys for start in range(len(key) - _PIECE + 1)}
        return _without_spans(text, _occurrences(keys | pieces, text))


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


def _stored_keys(home: Path) -> list[str]:
    with suppress(WesError):  # A damaged file is reported when a model is connected.
        return [key.secret for key in stored_keys(home)]
    return []


def _own_keys(home: Path) -> set[str]:
    """Looked up at each call, since a cell may set one. Of the keyring's, those that a request has read."""
    variables = (os.environ.get(name, "").strip() for spec in PROVIDERS.values() for name in spec.key_variables)
    return {key for key in (*variables, *_stored_keys(home), *keys_read) if len(key) >= _SHORTEST}


def _secret_variables() -> set[str]:
    values = (os.environ.get(name, "").strip() for name in list(os.environ) if is_secret_variable(name))
    return set(filter(_is_distinctive, values))


@lru_cache(maxsize=64)
def _is_distinctive(value: str) -> bool:
    """A password such as "postgres" is masked only beside its name, and so is the path of a key file."""
    with suppress(OSError, ValueError):
        if Path(value).is_absolute() and Path(value).exists():
            return False
    return len(value) >= _SHORTEST and not re.fullmatch(r"[A-Za-z][a-z]{0,11}", value)


def _occurrences(secrets: set[str], text: str) -> Iterator[Span]:
    for secret in secrets:
        start = text.find(secret)
        while start >= 0:
            yield start, start + len(secret)
            start = text.find(secret, start + len(secret))


def _private_keys(text: str) -> Iterator[Span]:
    yield from (match.span() for match in _PRIVATE_KEY.finditer(text))
    previous = 0
    for end in _KEY_END.finditer(text):
        if lines := _KEY_LINES_BACKWARDS.match(text[previous : end.start()][::-1]):
            yield end.start() - lines.end(), end.end()
        previous = end.end()


def _without_spans(text: str, spans: Iterable[Span]) -> str:
    parts = []
    done = 0
    for start, end in sorted(spans):
        if start >= done:
            parts += [text[done:start], MASK]
        done = max(done, end)
    return "".join([*parts, text[done:]])
