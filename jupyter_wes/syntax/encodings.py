"""The encoding of bytes that are not UTF-8, and do not say what they are."""

import re
from contextlib import suppress

# Given every encoding there is, the library misreads short samples. The weights say which are more likely.
_LATIN = {"cp1252": 1.4, "cp1250": 1, "cp1254": 1, "cp1257": 0.9, "iso8859_2": 0.8, "cp850": 0.7, "mac_roman": 0.8}
_ALPHABETS = ("cp1251", "koi8_r", "cp866", "iso8859_5", "cp1253", "cp1255", "cp1256", "cp874")
_EAST_ASIAN = ("cp932", "euc_jis_2004", "cp949", "gb18030", "big5hkscs")
_NOISE = 0.003  # A confidence below this tells nothing.
_WORD = re.compile(rb"[\x40-\xff]+")  # The second byte of a character may be an ASCII letter.
_WESTERN_SIGNS = "£€°µ²³’‘“”–—…§©®™±×·«»½¼\xa0".encode("cp1252")
_MOST_WORDS = 2000
_CLEAR_LEAD = 1.5


def likely_encodings(data: bytes) -> list[str]:
    """The best first. Several if it cannot be told, and they then differ in what they make of the bytes."""
    import chardet

    # Among a table's digits or a program's ASCII, the few words that tell would go unnoticed.
    lines = (line for line in data.splitlines() if not line.isascii())
    words = dict.fromkeys(word for line in lines for word in _WORD.findall(line) if not word.isascii())
    sample = b" ".join([*list(words)[:_MOST_WORDS], b""])
    if sample.translate(None, _WESTERN_SIGNS).isascii() and not re.search(rb"[\x80-\xff]{2}", sample):
        return ["cp1252"]
    is_among_latin = 2 * len(re.findall(rb"[A-Za-z]", sample)) > len(sample)
    weights = _LATIN | dict.fromkeys(_ALPHABETS, 0.1 if is_among_latin else 1) | dict.fromkeys(_EAST_ASIAN, 1)
    scores = {"cp1252": 0.0, "latin_1": 0.0}
    for guess in chardet.detect_all(sample, ignore_threshold=True, include_encodings=weights, compat_names=False):
        if name := (guess["encoding"] or "").replace("-", "_"):
            scores[name] = (guess["confidence"] + _NOISE) * weights.get(name, 1)
    readings: dict[str, str] = {}
    for name in sorted(scores, key=lambda name: -scores[name]):
        with suppress(UnicodeDecodeError):
            readings.setdefault(b" ".join(words).decode(name), name)
    names = list(readings.values())
    is_scant = names[0] in _ALPHABETS and len(re.findall(rb"[\x80-\xff]", sample)) < 4  # Not even a word.
    likely = [name for name in names if is_scant or scores[name] * _CLEAR_LEAD >= scores[names[0]]]
    return [_better_known(name, data) for name in likely[:3]]


def _better_known(name: str, data: bytes) -> str:
    """The library names the largest of a family, and the first of several that agree."""
    usual = {"big5hkscs": "cp950", "euc_jis_2004": "euc_jp", "gb18030": "gbk"}.get(name, "cp1252")
    with suppress(UnicodeDecodeError):
        if data.decode(usual) == data.decode(name):
            return usual
    return name
