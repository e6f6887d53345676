"""Turns and meters as HTML, for the sidebar and for a cell's output. The templates escape all text."""

from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from jupyter_wes.agent.events import AnswerCut, Noticed
from jupyter_wes.agent.transcript import Turn
from jupyter_wes.providers.messages import Text
from jupyter_wes.tokens.usage import dollars
from jupyter_wes.widgets import text
from jupyter_wes.widgets.markdown import render_markdown
from jupyter_wes.widgets.meter import Meter, prompt_segments, rest_segments

_environment = Environment(
    loader=PackageLoader("jupyter_wes.widgets"),
    autoescape=True,
    trim_blocks=True,
    lstrip_blocks=True,
    undefined=StrictUndefined,
    auto_reload=False,
)
_environment.filters.update(
    number="{:,}".format,
    percent="{:.0%}".format,
    markdown=render_markdown,
    **{f.__name__: f for f in (dollars, prompt_segments, rest_segments, text.plural, text.cost_label, text.call_line)},
    **{f.__name__: f for f in (text.omitted_line, text.estimate_line, text.request_text)},
)


def static_text(name: str) -> str:
    return (files("jupyter_wes.widgets") / "static" / name).read_text("utf-8")


def render(template: str, macro: str, *arguments: Any) -> str:
    return str(getattr(_environment.get_template(f"{template}.html").module, macro)(*arguments)).strip()


def turn_parts(turn: Turn, *, running: bool, interactive: bool, is_last: bool = True) -> dict[str, str]:
    """A turn's blocks in order, by keys that stay the same while it grows."""
    parts = {"question": render("turn", "question", turn.question)} if interactive else {}
    for index, step in enumerate([*turn.steps, *([Text(turn.draft)] if turn.draft else [])]):
        if isinstance(step, Text | AnswerCut):
            parts[f"step-{index}"] = render("turn", "answer", step.text)
        elif isinstance(step, Noticed):
            parts[f"step-{index}"] = render("turn", "notice", step.text)
        else:
            parts[f"step-{index}"] = render("turn", "tool", step, turn.results.get(step.id))
    if running:
        parts["state"] = render("turn", "working", turn.chosen is not None)
    elif turn.end is None or turn.end.outcome != "answered":
        parts["state"] = render("turn", "ending", turn.end, interactive and is_last and turn.can_retry, interactive)
    if turn.chosen is not None:
        parts["context"] = render("turn", "context", turn.chosen, interactive, turn.preview is not None)
    if turn.preview:
        parts["preview"] = render("turn", "preview", turn.preview)
    if turn.requests and not running:
        parts["meter"] = render("meter", "meter", Meter.of([turn]), "This turn")
    return parts


def cell_output(body: str) -> str:
    """Stands on its own in a saved notebook. MathJax must not read two prices as a formula."""
    style = " ".join(static_text("turn.css").split())
    return f'<style>{style}</style>\n<div class="wes-turn tex2jax_ignore mathjax_ignore">\n{body}\n</div>'
