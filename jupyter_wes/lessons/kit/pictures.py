"""Pictures, with or without sliders. A saved notebook keeps each as a PNG, which GitHub shows."""

import base64
import io
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from jupyter_wes.base.errors import WesError
from jupyter_wes.lessons.kit.tables import Remark

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Okabe and Ito's palette, as on the meter.
BLUE, ORANGE, GREEN, RED, PURPLE, SKY, GREY = (
    "#0072b2",
    "#e69f00",
    "#009e73",
    "#d55e00",
    "#cc79a7",
    "#56b4e9",
    "#8a8a8a",
)
WIDGET_VIEW = "application/vnd.jupyter.widget-view+json"
_DOTS_PER_INCH, _SCREEN_DOTS_PER_INCH = 132, 88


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
    """`draw` takes a keyword for each slider. Without a kernel, the picture for their starting values stands in."""

    def __init__(self, draw: Callable[..., Picture], **sliders: Slider) -> None:
        import ipywidgets

        self._draw = draw
        self.controls: Mapping[str, Any] = {name: _control(slider) for name, slider in sliders.items()}
        self._image, self._caption = ipywidgets.Image(format="png"), ipywidgets.HTML()
        self._box = ipywidgets.VBox([*self.controls.values(), self._image, self._caption])
        self.picture = self._redraw()
        for control in self.controls.values():
            control.observe(lambda change: self._redraw(), "value")

    def _redraw(self) -> Picture:
        self.picture = self._draw(**{name: control.value for name, control in self.controls.items()})
        self._image.value, self._image.width = self.picture.png, str(self.picture.width)
        self._caption.value = Remark(self.picture.description)._repr_html_()
        return self.picture

    def _repr_mimebundle_(self, **_: Any) -> tuple[dict[str, Any], dict[str, Any]]:
        data, metadata = self.picture._repr_mimebundle_()
        return {**data, WIDGET_VIEW: self._box._repr_mimebundle_()[WIDGET_VIEW]}, metadata


def _control(slider: Slider) -> Any:
    import ipywidgets

    return ipywidgets.SelectionSlider(
        description=slider.label,
        options=[(f"{value:,}" if type(value) is int else str(value), value) for value in slider.values],
        value=slider.start,
        continuous_update=False,
        style={"description_width": "14em"},
        layout={"width": "44em", "max_width": "95%"},
    )
