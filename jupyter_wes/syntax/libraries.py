"""What Wes knows of other people's libraries, which is all in `libraries.toml`."""

import re
from functools import cache
from pathlib import Path
from typing import Any

_HEADER = re.compile(r"^(?=\[+(\w+))", re.MULTILINE)


class _Tables(dict[str, Any]):
    """Each is parsed when it is first asked for: a kernel's first cell needs a quarter of the file."""

    def __init__(self, text: str) -> None:
        _, *pieces = _HEADER.split(text)
        self._sections = list(zip(pieces[::2], pieces[1::2], strict=True))

    def __missing__(self, name: str) -> Any:
        import tomllib  # A query of the graph does without.

        self[name] = tomllib.loads("".join(text for table, text in self._sections if table == name))[name]
        return self[name]


@cache
def libraries() -> _Tables:
    return _Tables(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
