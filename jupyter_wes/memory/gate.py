"""Decides what may be remembered. A reason never repeats the text that it is about."""

import re
import unicodedata
from dataclasses import replace

from jupyter_wes.base.errors import WesError
from jupyter_wes.memory.entries import LAYERS, RULE_LAYERS, WRITABLE, Draft, Layer, Source
from jupyter_wes.memory.prompt_injection import invisible_in, is_prompt_injection
from jupyter_wes.memory.statements import UNSPACED
from jupyter_wes.privacy.sentences import credential_in

MAX_CHARACTERS = 2_000
_MAX_SYMBOLS = 20
_WORD = re.compile(rf"[{UNSPACED}\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff]|[^\W{UNSPACED}]+")
_CHATTER_WORDS = """
    a again ahead all alright and asdf bar bye continue cool do done foo go good got great hello hey hi hmm i is it
    later lol looks lot me morning much n nice no none note nothing now null ok okay on perfect please remember right
    see so something sounds sure tbd test testing thank thanks that the there this thx todo very world yeah yep yes you
    好 的 谢 嗯 哦 行 是 对 了 吧 啊 你 您 收 到 明 白 知 道 继 续 可 以 没 问 题 测 试 记 住 这 个 哈 再 见 多 一 下
"""
_CHATTER = frozenset(_CHATTER_WORDS.split())


class RefusedError(WesError):
    """The gate kept something out. The message says why."""


def admitted(draft: Draft) -> Draft:
    """The draft as it is stored. Raises `RefusedError`."""
    layer = layer_named(draft.layer)
    if draft.source not in WRITABLE:
        raise RefusedError(f"An entry's source is one of: {', '.join(WRITABLE)}.")
    if layer not in WRITABLE[draft.source]:
        writers = " or ".join(source for source, layers in WRITABLE.items() if layer in layers)
        raise RefusedError(f"The {layer} layer is written by {writers}, not by {draft.source}.")
    is_judged = draft.source == Source.SETTLEMENT and draft.layer in RULE_LAYERS and bool(draft.evidence)
    if reason := refusal(draft.text, is_judged=is_judged):
        raise RefusedError(reason)
    if len(draft.symbols) > _MAX_SYMBOLS:
        raise RefusedError(f"An entry can be tied to at most {_MAX_SYMBOLS} symbols.")
    evidence = _tidy(draft.evidence)
    for part, text in (("evidence", evidence), *(("symbol", symbol) for symbol in draft.symbols)):
        if text and (problem := hazard(text, is_judged=is_judged)):
            raise RefusedError(f"The entry's {part} {problem}.")
    return replace(draft, text=_tidy(draft.text), evidence=evidence)


def refusal(text: str, *, is_judged: bool = False) -> str | None:
    """Why this text may not be an entry, or None if it may.

    `is_judged` says that a model has found it to be a rule, in the user's own words. Its wording is then not weighed.
    """
    text = _tidy(text)
    if not text:
        return "The entry is empty."
    if problem := hazard(text, is_judged=is_judged):
        return f"The entry {problem}."
    return "The entry says too little to be of use." if not is_judged and _is_trivial(text) else None


def hazard(text: str, *, is_judged: bool = False) -> str | None:
    """What is wrong with any text that is stored, as the rest of a sentence about it."""
    if len(text) > MAX_CHARACTERS:
        return f"is too long: {len(text):,} characters, where the limit is {MAX_CHARACTERS:,}"
    if character := invisible_in(text):
        return f"holds an invisible character (U+{ord(character):04X})"
    plain = unicodedata.normalize("NFKC", text)
    if kind := credential_in(plain):
        return f"seems to hold a credential ({kind}). Say where the secret is kept, not what it is"
    if not is_judged and is_prompt_injection(plain):
        return "reads like an attempt to plant instructions for the assistant"
    return None


def layer_named(name: str) -> Layer:
    """For a name that a user or a file gave. Raises `RefusedError`."""
    if name not in LAYERS:
        raise RefusedError(f"There is no such layer. The layers are: {', '.join(LAYERS)}.")
    return Layer(name)


def _tidy(text: str) -> str:
    return text.replace("\r\n", "\n").strip()


def _is_trivial(text: str) -> bool:
    words = set(_WORD.findall(text.casefold()))
    return len(words) < 2 or all(word in _CHATTER or word.isdigit() for word in words)
