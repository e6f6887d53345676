"""Where o200k_base cuts a text: live if the vocabulary is on disk, else from a recording."""

from functools import cache
from itertools import accumulate, pairwise
from pathlib import Path
from typing import TYPE_CHECKING

from jupyter_wes.base.errors import WesError
from jupyter_wes.base.text import clean_text
from jupyter_wes.lessons.kit.pictures import BLUE, GREY, Picture, figure
from jupyter_wes.lessons.kit.recordings import Recording
from jupyter_wes.lessons.kit.scratch import counter
from jupyter_wes.lessons.kit.tables import Remark, Table
from jupyter_wes.lessons.window.samples import MYSTERY, TEXTS
from jupyter_wes.llm import vocabulary
from jupyter_wes.llm.tokens import encoding_of, estimate_tokens
from jupyter_wes.workspace.root import wes_home

if TYPE_CHECKING:
    import tiktoken

RECORDING = "token-boundaries"
_CHARACTERS_PER_TOKEN = 4  # The usual rule of thumb.
_SHOWN_CHARACTERS = 400
_VISIBLE = str.maketrans({" ": "·", "\n": "↵", "\t": "→"})


def live_encoding() -> "tiktoken.Encoding | None":
    path = vocabulary.find(wes_home())
    return _encoding_at(path) if path else None


@cache
def _encoding_at(path: Path) -> "tiktoken.Encoding | None":
    data = vocabulary.read(path)
    return encoding_of(data) if data else None


def tokens_in(text: str) -> list[bytes]:
    """Without the vocabulary, `text` must be one of the lesson's samples."""
    if encoding := live_encoding():
        return encoding.decode_tokens_bytes(encoding.encode_ordinary(text))
    lengths = map(int, Recording.load(RECORDING).data[text].split())
    return [text.encode()[start:end] for start, end in pairwise([0, *accumulate(lengths)])]


def source() -> str:
    return f"Counted just now with {vocabulary.NAME}." if live_encoding() else Recording.load(RECORDING).label


def token_boundaries() -> Table:
    rows = [(name, _cut(text)) for name, text in TEXTS.items()]
    key = "A bar separates two tokens, · is a space, and ↵ a new line."
    return Table(("Text", "Its tokens"), rows, f"{key} {source()}")


def token_counts() -> Table:
    rows = [
        (name, len(text), len(tokens_in(text)), estimate_tokens(text), round(len(text) / _CHARACTERS_PER_TOKEN))
        for name, text in TEXTS.items()
    ]
    columns = ("Text", "Characters", "Tokens, exact", "Wes's estimate", "Characters ÷ 4")
    return Table(columns, rows, source())


def density() -> Picture:
    rates = {name: 100 * len(tokens_in(text)) / len(text) for name, text in TEXTS.items()}
    drawing, axes = figure(height=2.3)
    axes.bar_label(
        axes.barh(list(rates), list(rates.values()), 0.6, color=BLUE), fmt="%.0f", label_type="center", c="w"
    )
    axes.axvline(rule := 100 / _CHARACTERS_PER_TOKEN, color=GREY, linestyle="--", zorder=0)
    axes.text(rule, 1.02, "four characters a token", transform=axes.get_xaxis_transform(), ha="center", color=GREY)
    axes.invert_yaxis()
    axes.set_xlabel(f"Tokens in 100 characters ({vocabulary.NAME}, from the table above)")
    return Picture.of(drawing, "Tokens in 100 characters: " + ", ".join(f"{n} {r:.0f}" for n, r in rates.items()))


def count(text: str) -> Remark:
    """Any text, with whatever this machine can count with."""
    if not isinstance(text, str):
        raise WesError(f"Give the text as a string, not as {type(text).__name__}.")
    text = clean_text(text)
    size, estimate = f"{len(text):,} characters", estimate_tokens(text)
    if not counter().exact:
        return Remark(
            f"{size} make about {estimate:,} tokens, by Wes's estimate. "
            "To count exactly and see the cuts, run `wes tokenizer fetch` once in a terminal."
        )
    exact = f"{size} make {counter().count(text):,} tokens of {vocabulary.NAME}; Wes's estimate is {estimate:,}."
    return Remark(f"{exact}\n\n{_cut(text[:_SHOWN_CHARACTERS])}{' …' * (len(text) > _SHOWN_CHARACTERS)}")


def mystery_texts() -> Table:
    rows = [(name, len(text), text.translate(_VISIBLE)) for name, text in MYSTERY.items()]
    return Table(("Name", "Characters", "Text"), rows)


def _cut(text: str) -> str:
    """A character that is split between tokens shows as its bytes."""
    return " | ".join(token.decode(errors="backslashreplace").translate(_VISIBLE) for token in tokens_in(text))
