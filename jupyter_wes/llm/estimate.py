"""Estimates o200k_base token counts without the vocabulary.

The tokenizer cuts text into pieces (a word, up to three digits, a run of punctuation or of white space)
and spends one token on a familiar piece and several on a strange one. So the estimate counts pieces, adds
for signs of strangeness, and prices other scripts by the character. Each character is first reduced to
a byte that names its class, which lets `bytes.count` do the counting instead of a Python loop.

The fractional costs are a least-squares fit of relative error on third-party Python, JavaScript, C, manuals,
licences, quotations, Debian's translations and generated data. `benchmarks/token_estimate.py` measures
them on other texts. Having no dictionary, the estimate runs low on unusual words such as names and verse.
"""

import re
import string
from collections.abc import Iterator

# Tokens for each piece.
WORD = 1.01  # Each hump of camelCase is a word.
DIGIT_GROUP = 1.0  # The vocabulary has every group of one to three digits.
GAP = 1.0  # Line breaks, indentation, or a space that cannot join the digit after it.
REPEAT = 1.0  # A ruled line, or up to eight of one letter.
PUNCTUATION_RUN = 1.01
# Extra tokens for signs that a piece is not in the vocabulary whole.
PUNCTUATION_TRIPLE = 0.48
CONSONANT_TRIPLE = 0.64
CAPITAL_PAIR = 0.11
SCRAMBLE = 0.75  # Two capitals beside a lower-case letter: the look of base64.
# Tokens for each character outside ASCII.
ACCENTED = 0.4  # Also pays for the rest of a word that is not English.
CYRILLIC = 0.28
OTHER_LETTER = 0.41  # Greek, Hebrew, Arabic, Thai and the scripts of India.
KANA = 0.53
HANGUL = 0.73
COMMON_HAN = 0.62  # The 3,755 everyday characters that GB 2312 lists first.
RARE_HAN = 1.32
HAN_RUN = 0.75  # For each run: the space or mark before it seldom joins it.
SYMBOL = 1.06  # Arrows, box drawing, typographic and full-width marks.
ASTRAL = 2.0  # Mostly emoji.

_LOWER = string.ascii_lowercase.encode()
_UPPER = string.ascii_uppercase.encode()
# Ruled lines, then letters, then box drawing.
_REPEATS = re.compile(rb"([-=*#_.~/])\1\1\1{1,61}|([A-Za-z])\2\2\2{1,5}|(\xe2[\x94\x95].)\3{3,7}")
_HAN_RUNS = re.compile("[\u4000-\u9fff]+")
# White space costs another token for about this much of it.
_MANY_SPACES = b" " * 64
_MANY_BREAKS = b"\n" * 16


def _table(default: str, classes: dict[str, bytes]) -> bytes:
    """For `bytes.translate`: turns each byte into the name of its class."""
    table = bytearray(default.encode() * 256)
    for name, members in classes.items():
        for member in members:
            table[member] = ord(name)
    return bytes(table)


def _span(first: int, last: int) -> bytes:
    return bytes(range(first, last + 1))


_CONTINUATION_BYTES = _span(0x80, 0xBF)
_ACCENTED_LEADS = _span(0xC3, 0xC6) + b"\xe1"
# Later classes win, so an accented letter stays part of its word.
_SHAPES = _table(
    ".",
    {
        "u": _span(0x80, 0xFF),
        "a": _LOWER + _ACCENTED_LEADS,
        "A": _UPPER,
        "0": string.digits.encode(),
        " ": b" \t",
        "\n": b"\r\n",
    },
)
_CONSONANTS = _table(" ", {"c": (_LOWER + _UPPER).translate(None, b"aeiouyAEIOUY")})
# These read a shape, and keep one class of it.
_LETTERS = _table(" ", {"x": b"aA"})
_MARKS = _table(" ", {"x": b"."})
# The first byte of a character's UTF-8 form is enough to tell its script.
_SCRIPTS = _table(
    " ",
    {
        "l": _ACCENTED_LEADS,
        "c": _span(0xD0, 0xD3),
        "o": _span(0xC7, 0xCF) + _span(0xD4, 0xE0),
        "s": b"\xc2\xe2\xee\xef",
        "k": b"\xe3",
        "h": _span(0xEA, 0xED),
        "e": _span(0xF0, 0xF4),
    },
)
_COMMON_HAN_ROWS = _table(" ", {"x": _span(0xB0, 0xD7)})


def estimate_tokens(text: str) -> int:
    """About how many tokens `text` has, in linear time."""
    if not text:
        return 0
    return max(1, round(sum(cost * times for cost, times in _charges(text))))


def _charges(text: str) -> Iterator[tuple[float, int]]:
    """Each cost, with the number of times that it applies."""
    # The added line break gives the first piece something to follow.
    data = b"\n" + text.encode("utf-8", "surrogatepass")
    # UTF-8 never uses 0xFF, so it keeps a repeat's neighbours apart and costs nothing itself.
    data, repeats = _REPEATS.subn(b"\xff", data)
    yield REPEAT, repeats
    shape = data.translate(_SHAPES, _CONTINUATION_BYTES)

    yield WORD, shape.translate(_LETTERS).count(b" x") + shape.count(b"aA")
    yield DIGIT_GROUP, shape.replace(b"000", b"#").replace(b"00", b"#").replace(b"0", b"#").count(b"#")
    yield GAP, _gaps(shape)
    # A lone mark between words, as in `a.b` or `a_b`, joins the second.
    joined = sum(map(shape.count, (b"a.a", b"a.A", b"A.a", b"A.A")))
    yield PUNCTUATION_RUN, shape.translate(_MARKS).count(b" x") - joined

    yield PUNCTUATION_TRIPLE, shape.count(b"...")
    yield CONSONANT_TRIPLE, data.translate(_CONSONANTS).count(b"ccc")
    yield CAPITAL_PAIR, shape.count(b"AA")
    yield SCRAMBLE, shape.count(b"AAa") + shape.count(b"aAA")

    if not text.isascii():
        yield from _script_charges(text, data)


def _gaps(shape: bytes) -> int:
    # A line break joins the punctuation before it, and a single space joins the word after it.
    breaks = sum(map(shape.count, (b"a\n", b"A\n", b"0\n", b"u\n")))
    padding = sum(map(shape.count, (b"  a", b"  A", b"  0", b"  .", b"  u")))
    long_runs = shape.count(_MANY_SPACES) + shape.count(_MANY_BREAKS)
    return breaks + padding + long_runs + shape.count(b" 0")


def _script_charges(text: str, data: bytes) -> Iterator[tuple[float, int]]:
    scripts = data.translate(_SCRIPTS)
    yield ACCENTED, scripts.count(b"l")
    yield CYRILLIC, scripts.count(b"c")
    yield OTHER_LETTER, scripts.count(b"o")
    yield KANA, scripts.count(b"k")
    yield HANGUL, scripts.count(b"h")
    yield SYMBOL, scripts.count(b"s")
    yield ASTRAL, scripts.count(b"e")

    runs = _HAN_RUNS.findall(text)
    han = "".join(runs)
    common = han.encode("gb2312", "ignore")[::2].translate(_COMMON_HAN_ROWS).count(b"x")
    yield COMMON_HAN, common
    yield RARE_HAN, len(han) - common
    yield HAN_RUN, len(runs)
