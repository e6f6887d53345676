"""Finds characters that a model reads and a person cannot see."""

import re
import unicodedata

_PICTURE = r"[\u00a9\u00ae\u203c\u2049\u2100-\u27ff\u2900-\u2bff\u3030\u303d\u3297\u3299\U0001f000-\U0001faff]"
_JOINING = r"[\u0620-\u06ff\u0750-\u077f\u0900-\u0dff\u1000-\u109f\u1780-\u17ff]"  # Arabic and Indic scripts.
_RIGHT_TO_LEFT = r"[\u0590-\u06ff]"
_FLAGS = "|".join("".join(chr(0xE0000 + ord(c)) for c in region) for region in ("gbeng", "gbsct", "gbwls"))
# Each allows a single mark in the one place where writing needs it, so none can carry a message.
_NEEDED = re.compile(
    rf"\U0001f3f4(?:{_FLAGS})\U000e007f|[0-9#*]\ufe0f\u20e3"
    rf"|{_PICTURE}[\ufe0e\ufe0f]?(?:\u200d(?={_PICTURE}))?"
    rf"|(?<={_JOINING})[\u200c\u200d](?={_JOINING})|(?<=[\u094d\u09cd\u0d4d\u0dca])[\u200c\u200d]"
    rf"|(?<={_RIGHT_TO_LEFT})[\u200e\u200f]|[\u200e\u200f](?={_RIGHT_TO_LEFT})"
    r"|(?<=[\u3400-\u9fff])[\ufe00-\ufe02\U000e0100-\U000e0102]"
)
# Letters and marks by their category, yet blank.
_BLANK = re.compile(
    r"[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2065\u2800\u3164\ufe00-\ufe0f\uffa0\U000e0000-\U000e0fff]"
)
_UNSEEN = ("Cc", "Cf", "Cs", "Co", "Zl", "Zp")


def invisible_in(text: str) -> str | None:
    """The first such character."""
    if text.isascii() and text.isprintable():
        return None
    rest = _NEEDED.sub("", text)
    unseen = (c for c in rest if c not in "\n\t" and (unicodedata.category(c) in _UNSEEN or _BLANK.match(c)))
    return next(unseen, None)
