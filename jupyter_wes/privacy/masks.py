"""The mask that stands for a secret: putting it in, and telling afterwards what it hides."""

import re
from collections.abc import Iterable

MASK = "[masked]"
# `values[masked]` is code. So no mask is put right after a name, except after an option or an escape.
MASKS = re.compile(r"(?:(?<![A-Za-z0-9_\])])|(?<= -p)|(?<=\\n))\[masked\]")
_NAME_END = re.compile(r"[A-Za-z0-9_\])]")
_VARIABLE = re.compile(r"\bmasked(?:, \w+)* (?:=|in) ")
_QUOTED_MASK = re.compile(r"""["':]\[masked\]|\[masked\]["'@]""")

Span = tuple[int, int]


def without_spans(text: str, spans: Iterable[Span]) -> str:
    parts = []
    done = 0
    for start, end in sorted(spans):
        if start >= done:
            parts += [text[done:start], MASK]
        done = max(done, end)
    return "".join([*parts, text[done:]])


def line_by_line(text: str, spans: Iterable[Span]) -> str:
    """Without the spans, but with every line still there and indented as it was, so that it can be edited."""
    pieces = []
    for start, end in spans:
        while start and _NAME_END.match(text, start - 1) and not text.endswith((" -p", "\\n"), 0, start):
            start -= 1
        pieces += [line.span() for line in re.compile(r"\S(?:[^\n]*\S)?").finditer(text, start, end)]
    return without_spans(text, pieces) if pieces else text


def hidden(shown: str, real: str) -> list[Span]:
    """Where the `real` line has what each mask of the `shown` one stands for."""
    first, *others = MASKS.split(shown)
    spans = []
    start = len(first)
    for number, piece in enumerate(others, 1):
        end = len(real) - len(piece) if number == len(others) else real.find(piece, start + 1)
        spans.append((start, end))
        start = end + len(piece)
    return spans


def hidden_values(shown: str, real: str) -> list[str]:
    return [real[start:end] for start, end in hidden(shown, real)]


def count_masks(code: str) -> int:
    """Where the code has a variable called `masked`, a list of that alone is none."""
    return len((_QUOTED_MASK if _VARIABLE.search(code) else MASKS).findall(code)) if MASK in code else 0
