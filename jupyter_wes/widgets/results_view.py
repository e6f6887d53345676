"""A diff of results as HTML that carries its own style.

Every Python kernel may load this, so it does without the templates. All text is escaped, no output's own HTML gets
here, and a picture is a raster's data URL, which `notebook/comparison/outputs.py` has encoded anew.
"""

from collections.abc import Iterator
from functools import cache
from html import escape
from importlib.resources import files

from jupyter_wes.base.text import printable
from jupyter_wes.notebook.comparison.differences import Move
from jupyter_wes.notebook.comparison.results import Change, ResultsDiff

_MOST_PICTURES = 6_000_000  # Characters in all.


def results_html(diff: ResultsDiff) -> str:
    """An output's item has `data-cell`, its cell's position, for a page that goes there on a click."""
    state = "changed" if diff.has_changes else "same" if diff.is_same else "unsure"
    notes = "".join(f'<p class="wes-results-note">{_words(note)}</p>' for note in diff.notes)
    return (
        f'<div class="wes-results wes-results-{state} tex2jax_ignore mathjax_ignore"><style>{_style()}</style>'
        f'<p class="wes-results-headline">{_words(diff.headline)}</p>{"".join(_items(diff))}{notes}</div>'
    )


@cache
def _style() -> str:
    return (files("jupyter_wes.widgets") / "static" / "results.css").read_text(encoding="utf-8")


def _text(text: str) -> str:
    return escape(printable(text))


def _words(text: str) -> str:
    """Names are between backticks."""
    pieces = _text(text).split("`")
    return "".join(f"<code>{piece}</code>" if at % 2 else piece for at, piece in enumerate(pieces))


def _items(diff: ResultsDiff) -> Iterator[str]:
    room = _MOST_PICTURES
    for change in diff.listed:
        room -= sum(len(picture) for picture in change.pictures)
        place = f' data-cell="{change.cell:d}"' if change.cell else ""
        yield (
            f'<div class="wes-results-item"><p><b{place}>{_words(change.title)}</b>: {_words(change.summary)}</p>'
            f"{_moves(change)}{_pictures(change) if room >= 0 else ''}</div>"
        )


def _moves(change: Change) -> str:
    more = f"<li>and {change.more_moves:,} more</li>" if change.more_moves else ""
    return f"<ul>{''.join(_move(move) for move in change.moves)}{more}</ul>" if change.moves else ""


def _move(move: Move) -> str:
    sides = [f"<{tag}>{_text(text)}</{tag}>" for tag, text in (("del", move.old), ("ins", move.new)) if text]
    label = f"{_text(move.label)}: " if move.label else ""
    return f"<li>{label}{' → '.join(sides)}</li>"


def _pictures(change: Change) -> str:
    figures = [
        f'<figure><figcaption>{when}</figcaption><img src="{escape(url)}" alt="{when}: {_text(change.title)}"></figure>'
        for when, url in zip(("Before", "After"), change.pictures, strict=True)
        if url
    ]
    return f'<div class="wes-results-plots">{"".join(figures)}</div>' if figures else ""
