"""What Wes knows of other people's libraries, which is all in `libraries.toml`."""

from functools import cache
from pathlib import Path
from typing import Any


@cache
def libraries() -> dict[str, Any]:
    import tomllib  # A query of the graph does without.

    return tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
