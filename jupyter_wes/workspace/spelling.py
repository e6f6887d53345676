"""One name for each file. Windows and macOS open `Data/é.csv` as `data/É.CSV`, and macOS with the accent apart."""

import os
import sys
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path


def real_place(path: Path, trusted: Path | None = None) -> Path:
    """`path` without links, and spelled as its folders list it. `trusted` is a folder that is so already."""
    real = path.resolve()
    if sys.platform != "win32":  # There, resolving asks the system for the spelling.
        place = trusted if trusted and real.is_relative_to(trusted) else Path(real.anchor)
        for name in real.parts[len(place.parts) :]:
            place /= listed_name(place, name)
        real = place
    return real


def listed_name(folder: Path, name: str) -> str:
    """The entry that `name` opens, or `name` if it opens none. A folder that tells spellings apart is not listed."""
    others = {_other_case(name), name.swapcase(), *(unicodedata.normalize(form, name) for form in ("NFC", "NFD"))}
    if any(os.path.lexists(folder / other) for other in others - {name}) and os.path.lexists(folder / name):
        with suppress(OSError):
            return best_spelling(name, os.listdir(folder))  # noqa: PTH208 (a folder may hold a data set)
    return name


def best_spelling(name: str, listing: Sequence[str]) -> str:
    if name in listing:
        return name
    composed, key = unicodedata.normalize("NFC", name), folded(name)
    alike = [entry for entry in listing if folded(entry) == key]
    return min(alike, key=lambda entry: unicodedata.normalize("NFC", entry) != composed, default=name)


def folded(text: str) -> str:
    """The same for all spellings. HFS+ also overlooks formatting characters, such as a zero-width joiner."""
    if text.isascii():
        return text.lower()
    visible = "".join(character for character in text if unicodedata.category(character) != "Cf")
    return unicodedata.normalize("NFC", unicodedata.normalize("NFD", visible).casefold())


def ignores_case(file: Path) -> bool:
    """Whether the folder of this file does. The file exists, and its name has an ASCII letter."""
    other = file.with_name(_other_case(file.name))
    with suppress(OSError):  # Some network file systems give each spelling an inode of its own.
        return other.samefile(file) or listed_name(file.parent, other.name) != other.name
    return False


def _other_case(name: str) -> str:
    return "".join(character.swapcase() if character.isascii() else character for character in name)
