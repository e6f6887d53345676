"""What the lesson's sections share: long text as it was sent, and the check of a number that a student gave."""

from dataclasses import dataclass
from html import escape

from jupyter_wes.base.errors import WesError

ESTIMATED = "Token counts are estimates."


@dataclass(frozen=True)
class Passages:
    """Texts under their headings, with their line breaks."""

    texts: dict[str, str]
    caption: str = ""

    def _repr_html_(self) -> str:
        quotes = {heading: "<br>".join(map(escape, text.strip().split("\n"))) for heading, text in self.texts.items()}
        parts = [f"<p><b>{escape(heading)}</b></p><blockquote>{html}</blockquote>" for heading, html in quotes.items()]
        caption = f"<p><small>{escape(self.caption)}</small></p>" if self.caption else ""
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}{caption}</div>'

    def __repr__(self) -> str:
        return "\n\n".join([*(f"{heading}\n{text}" for heading, text in self.texts.items()), self.caption]).strip()


def within(name: str, value: object, least: int, most: int) -> int:
    if type(value) is not int or not least <= value <= most:
        raise WesError(f"{name} must be a whole number from {least:,} to {most:,}.")
    return value
