"""What a lesson shows: tables, remarks, and pictures with or without sliders.

Text reads the same in JupyterLab, on GitHub and in a terminal, and needs no style sheet. A saved notebook keeps each
picture as a PNG, which GitHub shows.
"""

import base64
import io
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from html import escape
from numbers import Integral
from typing import TYPE_CHECKING, Any

from jupyter_wes import WesError
from jupyter_wes.notebook.saving import LIVE_ONLY

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Okabe and Ito's palette, as on the meter.
BLUE = "#0072b2"
ORANGE = "#e69f00"
GREEN = "#009e73"
RED = "#d55e00"
PURPLE = "#cc79a7"
SKY = "#56b4e9"
GREY = "#8a8a8a"
WIDGET_VIEW = "application/vnd.jupyter.widget-view+json"
_DOTS_PER_INCH = 132
_SCREEN_DOTS_PER_INCH = 88


@dataclass(frozen=True)
class Table:
    """Whole numbers get separators. Format any other number beforehand."""

    columns: Sequence[str]
    rows: Sequence[Sequence[object]]
    caption: str = ""

    def _repr_html_(self) -> str:
        sides = [self._side(column) for column in range(len(self.columns))]

        def line(tag: str, cells: Sequence[object]) -> str:
            html = "".join(
                f'<{tag} align="{side}" style="text-align: {side}">{escape(_text(cell))}</{tag}>'
                for cell, side in zip(cells, sides, strict=True)
            )
            return f"<tr>{html}</tr>"

        head = f'<table style="margin-left: 0"><thead>{line("th", self.columns)}</thead>'
        body = "\n".join(line("td", row) for row in self.rows)
        return _without_formulas(f"{head}<tbody>\n{body}\n</tbody></table>{_caption(self.caption)}")

    def __repr__(self) -> str:
        lines = [list(map(_text, row)) for row in (self.columns, *self.rows)]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        rows = ("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)
        return "\n".join(filter(None, [*rows, self.caption]))

    def _side(self, column: int) -> str:
        return "right" if column and all(_is_figure(_text(row[column])) for row in self.rows) else "left"


@dataclass(frozen=True)
class Remark:
    """A sentence with computed figures in it. Markdown cells state none."""

    text: str

    def _repr_html_(self) -> str:
        return _without_formulas("".join(f"<p>{escape(paragraph)}</p>" for paragraph in self.text.split("\n\n")))

    def __repr__(self) -> str:
        return self.text


@dataclass(frozen=True)
class Passages:
    """Texts under their headings, with their line breaks."""

    texts: dict[str, str]
    caption: str = ""

    def _repr_html_(self) -> str:
        quotes = {heading: "<br>".join(map(escape, text.strip().split("\n"))) for heading, text in self.texts.items()}
        parts = [f"<p><b>{escape(heading)}</b></p><blockquote>{html}</blockquote>" for heading, html in quotes.items()]
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}{_caption(self.caption)}</div>'

    def __repr__(self) -> str:
        return "\n\n".join([*(f"{heading}\n{text}" for heading, text in self.texts.items()), self.caption]).strip()


class Summarized(ABC):
    """A result that a cell shows as its summary. A dataclass that inherits this needs `repr=False`."""

    @abstractmethod
    def summary(self) -> Remark | Table: ...

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()

    def __repr__(self) -> str:
        return repr(self.summary())


def figure(panels: int = 1, *, width: float = 8, height: float = 3.2, **options: Any) -> tuple["Figure", Any]:
    """A figure in the course's style, and its axes. It is not pyplot's, so it changes no state of the student's."""
    try:
        from matplotlib.figure import Figure
    except ModuleNotFoundError:
        raise WesError(
            "The lessons draw with matplotlib. Run %pip install matplotlib, and restart the kernel."
        ) from None
    drawing = Figure((width, height), layout="constrained", facecolor="white")
    axes = drawing.subplots(1, panels, **options)
    for one in drawing.axes:
        one.spines[["top", "right"]].set_visible(False)
        one.set_prop_cycle(color=[BLUE, ORANGE, GREEN, RED, PURPLE, SKY, GREY])
        one.set_axisbelow(True)
    return drawing, axes


def footnote(drawing: "Figure", text: str) -> None:
    drawing.supxlabel(text, x=0.01, ha="left", fontsize=8.5, color="#555555", parse_math=False)


@dataclass(frozen=True)
class Picture:
    """`description` is for those who cannot see it, and says what it shows."""

    png: bytes
    width: int
    description: str

    @classmethod
    def of(cls, drawing: "Figure", description: str) -> "Picture":
        data = io.BytesIO()
        drawing.savefig(data, format="png", dpi=_DOTS_PER_INCH, metadata={"Software": None})
        return cls(data.getvalue(), round(drawing.get_figwidth() * _SCREEN_DOTS_PER_INCH), description)

    def _repr_mimebundle_(self, **_: Any) -> tuple[dict[str, Any], dict[str, Any]]:
        data = {"image/png": base64.b64encode(self.png).decode(), "text/plain": self.description}
        return data, {"image/png": {"width": self.width, "alt": self.description}}


@dataclass(frozen=True)
class Slider:
    label: str
    values: Sequence[Any]
    start: Any


class Sliders:
    """`draw` takes a keyword for each slider. A saved notebook keeps only the picture for their starting values."""

    def __init__(self, draw: Callable[..., Picture], **sliders: Slider) -> None:
        import ipywidgets

        self._draw = draw
        self.controls: Mapping[str, Any] = {name: _control(slider) for name, slider in sliders.items()}
        self._image = ipywidgets.Image(format="png")
        self._caption = ipywidgets.HTML()
        self._box = ipywidgets.VBox([*self.controls.values(), self._image, self._caption])
        self.picture = self._redraw()
        for control in self.controls.values():
            control.observe(lambda change: self._redraw(), "value")

    def _redraw(self) -> Picture:
        self.picture = self._draw(**{name: control.value for name, control in self.controls.items()})
        self._image.value = self.picture.png
        self._image.width = str(self.picture.width)
        self._caption.value = Remark(self.picture.description)._repr_html_()
        return self.picture

    def _repr_mimebundle_(self, **_: Any) -> tuple[dict[str, Any], dict[str, Any]]:
        data, metadata = self.picture._repr_mimebundle_()
        return {**data, WIDGET_VIEW: self._box._repr_mimebundle_()[WIDGET_VIEW]}, {**metadata, LIVE_ONLY: [WIDGET_VIEW]}


def _control(slider: Slider) -> Any:
    import ipywidgets

    return ipywidgets.SelectionSlider(
        description=slider.label,
        options=[(_text(value), value) for value in slider.values],
        value=slider.start,
        continuous_update=False,
        style={"description_width": "14em"},
        layout={"width": "44em", "max_width": "95%"},
    )


def _text(value: object) -> str:
    if value is None:
        return ""
    return f"{value:,}" if isinstance(value, Integral) and not isinstance(value, bool) else str(value)


def _is_figure(text: str) -> bool:
    return len(text) < 20 and (not text or text == "unknown" or text.lstrip("$<+−-")[:1].isdigit())


def _caption(text: str) -> str:
    return f"<p><small>{escape(text)}</small></p>" if text else ""


def _without_formulas(html: str) -> str:
    """Two prices are no formula. A dollar sign in an element of its own is safe on GitHub too."""
    return f'<div class="tex2jax_ignore mathjax_ignore">{html.replace("$", "<span>$</span>")}</div>'
