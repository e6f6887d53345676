"""A haystack to read, with its needles marked."""

import re
from dataclasses import dataclass
from html import escape

from jupyter_wes.base.errors import WesError
from jupyter_wes.lessons.kit.pictures import BLUE, GREEN, ORANGE
from jupyter_wes.lessons.needle.haystacks import SHORTEST, Haystack, haystack

_READABLE = 10_000


@dataclass(frozen=True)
class Sample:
    stack: Haystack

    def _repr_html_(self) -> str:
        stack = self.stack
        kinds = {"lone": (stack.lone, BLUE), "alike": (stack.alike, ORANGE), "link": ((stack.link,), GREEN)}
        colours = {needle.sentence: colour for needles, colour in kinds.values() for needle in needles}
        parts = re.split(f"({'|'.join(map(re.escape, colours))})", stack.text)
        text = "".join(_marked(part, colours[part]) if part in colours else escape(part) for part in parts)
        asked = "<br>".join(
            f"{_marked(kind, colour)} {escape(needles[0].question)}" for kind, (needles, colour) in kinds.items()
        )
        return f'<div style="max-width: 60em; line-height: 1.6"><p>{text}</p><p>{asked}</p></div>'

    def __repr__(self) -> str:
        return self.stack.text


def sample(length: int = SHORTEST, seed: int = 0) -> Sample:
    """`seed` is the round in which the experiment uses this haystack."""
    if type(length) is not int or not SHORTEST <= length <= _READABLE or type(seed) is not int:
        raise WesError(f"Give whole numbers, with a length from {SHORTEST} to {_READABLE:,}.")
    return Sample(haystack(length, seed))


def _marked(text: str, colour: str) -> str:
    return f'<b style="background: {colour}44; padding: 0 0.2em">{escape(text)}</b>'
