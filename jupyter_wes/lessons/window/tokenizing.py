"""Where o200k_base cuts a text: live if the vocabulary is on disk, else from a recording."""

import hashlib
from itertools import accumulate, pairwise
from typing import Any

from jupyter_wes import WesError
from jupyter_wes.lessons.kit.counting import VOCABULARY, Tokenizer, as_sent, estimate, split_into_tokens
from jupyter_wes.lessons.kit.display import BLUE, GREY, Picture, Remark, Table, figure
from jupyter_wes.lessons.kit.exercises import checked, expect
from jupyter_wes.lessons.kit.recordings import Recording

# These were written for the lesson. After a change to them, run record.py again.
TEXTS = {
    "English": "The shop adds up each order, takes off the customer's discount, and refuses a negative total. "
    "Nothing is charged until the warehouse has confirmed.",
    "Chinese": "商店把每笔订单加起来，减去顾客的折扣，并拒绝负数的总额。在仓库确认之前，不会收取任何费用。",
    "Python": "def order_total(order, discount=0.0):\n"
    "    subtotal = sum(line.unit_price * line.quantity for line in order.lines)\n"
    "    return round(subtotal * (1 - discount), 2)",
    "Numbers": "2026-03-14,10482,3,19.99,0.15\n2026-03-14,10483,12,4.25,0.00\n2026-03-15,10484,1,249.50,0.05",
}
MYSTERY = {
    "sentence": "Please remember that international customers usually prefer a written confirmation of everything.",
    "checksum": hashlib.sha256(b"order").hexdigest(),
    "chinese": "请记住，海外的顾客通常希望每一笔订单都有书面确认，并附上发票。",
    "indented": " " * 48 + "return total\n" + " " * 48 + "pass",
}
RECORDING = "token-boundaries"
_CHARACTERS_PER_TOKEN = 4  # The usual rule of thumb.
_SHOWN_CHARACTERS = 400
_VISIBLE = str.maketrans({" ": "·", "\n": "↵", "\t": "→"})


def token_boundaries() -> Table:
    rows = [(name, _cut(text)) for name, text in TEXTS.items()]
    key = "A bar separates two tokens, · is a space, and ↵ a new line."
    return Table(("Text", "Its tokens"), rows, f"{key} {_source()}")


def token_counts() -> Table:
    rows = [
        (name, len(text), len(tokens_in(text)), estimate(text), round(len(text) / _CHARACTERS_PER_TOKEN))
        for name, text in TEXTS.items()
    ]
    columns = ("Text", "Characters", "Tokens, exact", "Wes's estimate", "Characters ÷ 4")
    return Table(columns, rows, _source())


def density() -> Picture:
    rates = {name: 100 * len(tokens_in(text)) / len(text) for name, text in TEXTS.items()}
    drawing, axes = figure(height=2.3)
    bars = axes.barh(list(rates), list(rates.values()), 0.6, color=BLUE)
    axes.bar_label(bars, fmt="%.0f", label_type="center", c="w")
    rule = 100 / _CHARACTERS_PER_TOKEN
    axes.axvline(rule, color=GREY, linestyle="--", zorder=0)
    axes.text(rule, 1.02, "four characters a token", transform=axes.get_xaxis_transform(), ha="center", color=GREY)
    axes.invert_yaxis()
    axes.set_xlabel(f"Tokens in 100 characters ({VOCABULARY}, from the table above)")
    return Picture.of(drawing, "Tokens in 100 characters: " + ", ".join(f"{n} {r:.0f}" for n, r in rates.items()))


def count(text: str) -> Remark:
    """Any text, with whatever this machine can count with."""
    if not isinstance(text, str):
        raise WesError(f"Give the text as a string, not as {type(text).__name__}.")
    text = as_sent(text)
    size = f"{len(text):,} characters"
    tokenizer = Tokenizer.at_hand()
    if not tokenizer.is_exact:
        return Remark(
            f"{size} make about {estimate(text):,} tokens, by Wes's estimate. "
            "To count exactly and see the cuts, run `wes tokenizer fetch` once in a terminal."
        )
    exact = f"{size} make {tokenizer.count(text):,} {tokenizer.unit}; Wes's estimate is {estimate(text):,}."
    more = " …" if len(text) > _SHOWN_CHARACTERS else ""
    return Remark(f"{exact}\n\n{_cut(text[:_SHOWN_CHARACTERS])}{more}")


def mystery_texts() -> Table:
    rows = [(name, len(text), text.translate(_VISIBLE)) for name, text in MYSTERY.items()]
    return Table(("Name", "Characters", "Text"), rows)


def check_ranking(answer: Any) -> Remark:
    def test(names: Any) -> str:
        is_complete = isinstance(names, list | tuple) and sorted(map(str, names)) == sorted(MYSTERY)
        expect(is_complete, f"Give a list with each of these once: {', '.join(MYSTERY)}.")
        tokens = {name: len(tokens_in(MYSTERY[name])) for name in names}
        for first, second in pairwise(names):
            hint = "Length in characters is a poor guide: ask how often a tokenizer has met such text."
            expect(tokens[first] <= tokens[second], f"Look again at {first} and {second}. {hint}")
        return f"In tokens: {', '.join(f'{name} {size}' for name, size in tokens.items())}. {_source()}"

    return checked(answer, test)


def tokens_in(text: str) -> list[bytes]:
    """Without the vocabulary, `text` must be one of the lesson's samples."""
    tokens = split_into_tokens(text)
    if tokens is not None:
        return tokens
    lengths = map(int, Recording.load(RECORDING).data[text].split())
    return [text.encode()[start:end] for start, end in pairwise([0, *accumulate(lengths)])]


def _source() -> str:
    return f"Counted just now with {VOCABULARY}." if Tokenizer.at_hand().is_exact else Recording.load(RECORDING).label


def _cut(text: str) -> str:
    """A character that is split between tokens shows as its bytes."""
    return " | ".join(token.decode(errors="backslashreplace").translate(_VISIBLE) for token in tokens_in(text))
