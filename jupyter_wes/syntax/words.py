"""Text as the search index sees it: identifiers split into words, and Chinese and Japanese into pairs."""

import re
from functools import lru_cache
from posixpath import basename, splitext

from jupyter_wes.syntax.document import Document
from jupyter_wes.syntax.facts import FileFacts

_INNER_CAPITAL = re.compile(r"([A-Z])(?<=[a-z0-9].)")
_UNSPACED = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]{2,}")
MAX_CHARACTERS = 50_000


def searchable(text: str) -> str:
    text = _INNER_CAPITAL.sub(lambda match: " " + match[1], text)
    if text.isascii():
        return text
    # Many Chinese words have two characters, which a trigram index cannot find.
    return _UNSPACED.sub(lambda run: f" {' '.join(run[0][i : i + 2] for i in range(len(run[0]) - 1))} ", text)


def name_words(path: str, name: str) -> str:
    """A method is also found by its class's name, and by its module's."""
    return _module_words(path) if name.startswith("<") else f"{_module_words(path)} {searchable(name)}"


@lru_cache(maxsize=1)
def _module_words(path: str) -> str:
    return searchable(splitext(basename(path.removesuffix("/__init__.py")))[0])


def definition_words(path: str, facts: FileFacts, shown: Document) -> list[tuple[int, str, str]]:
    """Each definition's key, its own lines without those of the definitions inside it, and its name.

    They are stored, so `shown` has its secrets masked.
    """
    lines = {part.cell: searchable(part.text).split("\n") for part in shown.parts}
    inner_first = sorted(
        facts.definitions.values(), key=lambda d: (d.end_line - d.start_line, d.kind in ("module", "cell"))
    )
    words = []
    for d in inner_first:
        if d.kind != "variable" and d.cell in lines:
            own = lines[d.cell][d.start_line - 1 : d.end_line]
            lines[d.cell][d.start_line - 1 : d.end_line] = [""] * len(own)
            text = " ".join(filter(None, map(str.strip, own)))[:MAX_CHARACTERS]
            words.append((d.key, text, name_words(path, d.name)))
    return words
