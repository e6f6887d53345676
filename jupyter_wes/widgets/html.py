"""Turns and meters as HTML, for the sidebar and for a cell's output. The templates escape all text."""
# MERGED markdown: A model's Markdown as HTML. Its own HTML stays text, and an image becomes a link: nothing is fetched.

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from html import escape
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup
from pygments import token as kinds
from pygments.lexers import get_lexer_by_name
from pygments.token import is_token_subtype
from pygments.util import ClassNotFound

from jupyter_wes.base.errors import WesError
from jupyter_wes.base.text import plural
from jupyter_wes.context.accounting import call_line
from jupyter_wes.conversation.events import AnswerCut, Compacted, Noticed, Settled, StepStarted
from jupyter_wes.conversation.transcript import Turn
from jupyter_wes.graph.model import place
from jupyter_wes.llm.messages import Text, ToolCall, ToolResult
from jupyter_wes.llm.usage import dollars
from jupyter_wes.memory.entries import LAYERS
from jupyter_wes.widgets import text
from jupyter_wes.widgets.memory_view import SettlementView
from jupyter_wes.widgets.meter import Breakdown, Meter, prompt_segments, rest_segments, usage_segments
from jupyter_wes.widgets.text import ledger_cells
from jupyter_wes.widgets.work_view import ALWAYS, WorkView, total_counts
from jupyter_wes.workspace.root import Workspace

_MAX_HIGHLIGHTED = 20_000
# The first match wins; turn.css gives each class the colour that the editor has for it.
_CLASSES = (
    (kinds.Comment, "comment"),
    (kinds.String, "string"),
    (kinds.Number, "number"),
    (kinds.Keyword, "keyword"),
    (kinds.Operator.Word, "keyword"),
    (kinds.Name.Function, "def"),
    (kinds.Name.Class, "def"),
    (kinds.Name.Builtin, "builtin"),
    (kinds.Name.Decorator, "meta"),
    (kinds.Generic.Inserted, "inserted"),
    (kinds.Generic.Deleted, "deleted"),
)
_NOT_SAVED = "Not shown here, since this turn met a private file."
_PROPOSING = ("edit", "insert_cells", "run", "shell")
_environment = Environment(
    loader=PackageLoader("jupyter_wes.widgets"),
    autoescape=True,
    trim_blocks=True,
    lstrip_blocks=True,
    undefined=StrictUndefined,
    auto_reload=False,
)


@lru_cache(maxsize=256)
def _highlight(code: str, language: str, _attributes: str) -> str:
    try:
        lexer = get_lexer_by_name(language if len(code) <= _MAX_HIGHLIGHTED else "text", stripnl=False)
    except ClassNotFound:
        return escape(code)
    pieces = []
    for kind, piece in lexer.get_tokens(code):
        name = next((name for parent, name in _CLASSES if is_token_subtype(kind, parent)), None)
        pieces.append(f'<span class="wes-{name}">{escape(piece)}</span>' if name else escape(piece))
    return "".join(pieces)


def _link(url: object) -> str:
    """Only a web address is a link. Any other would lead into the Jupyter server."""
    if str(url).lower().startswith(("http://", "https://")):
        return f'<a href="{escape(str(url))}" target="_blank" rel="noopener noreferrer">'
    return "<a>"


def _link_open(_renderer: Any, tokens: Sequence[Token], index: int, *_: Any) -> str:
    return _link(tokens[index].attrGet("href"))


def _image(_renderer: Any, tokens: Sequence[Token], index: int, *_: Any) -> str:
    return f"{_link(tokens[index].attrGet('src'))}[image: {escape(tokens[index].content)}]</a>"


_parser = MarkdownIt("js-default", {"html": False, "highlight": _highlight})


_parser.add_render_rule("link_open", _link_open)


_parser.add_render_rule("image", _image)


@lru_cache(maxsize=64)
def render_markdown(text: str) -> Markup:
    return Markup(_parser.render(text))


def render_inline(text: str) -> Markup:
    return Markup(_parser.renderInline(text))


_environment.filters.update(
    number="{:,}".format,
    percent="{:.0%}".format,
    markdown=render_markdown,
    inline=render_inline,
    numbered=lambda values: list(enumerate(values, 1)),
    all_tokens=lambda usage: usage.prompt + usage.output,
    **{f.__name__: f for f in (dollars, call_line, ledger_cells, prompt_segments, rest_segments, usage_segments)},
    **{f.__name__: f for f in (plural, text.cost_label, text.usage_line, text.cache_line, text.notices)},
    **{f.__name__: f for f in (text.omitted_line, text.estimate_line, text.request_text, text.conversation_line)},
)


_environment.globals.update(LAYERS=LAYERS, ALWAYS=ALWAYS, place=place)


def static_text(name: str) -> str:
    return (files("jupyter_wes.widgets") / "static" / name).read_text("utf-8")


def render(template: str, macro: str, *arguments: Any) -> str:
    return str(getattr(_environment.get_template(f"{template}.html").module, macro)(*arguments)).strip()


@lru_cache(maxsize=512)
def _answer(markdown: str) -> str:
    """A long turn is drawn many times a second, and only its last text changes."""
    return render("turn", "answer", markdown)


def turn_parts(
    turn: Turn,
    workspace: Workspace,
    *,
    running: bool,
    interactive: bool,
    is_last: bool = True,
    with_buttons: bool = True,
) -> dict[str, str]:
    """A turn's blocks in order, by keys that stay the same while it grows. `with_buttons` is about approvals."""
    parts = {"question": render("turn", "question", turn.question)} if interactive else {}
    for index, step in enumerate([*turn.steps, *([Text(turn.draft)] if turn.draft else [])]):
        if isinstance(step, Text | AnswerCut):
            parts[f"step-{index}"] = _answer(step.text)
        elif isinstance(step, Noticed):
            parts[f"step-{index}"] = render("turn", "notice", step.text)
        elif isinstance(step, StepStarted):
            parts[f"step-{index}"] = render("turn", "step", step, interactive)
        elif isinstance(step, Compacted):
            parts[f"step-{index}"] = render("memory", "compaction", step)
        elif isinstance(step, Settled):
            if step.batch:
                parts[f"step-{index}"] = _settlement(workspace, step, interactive)
        elif step.id in turn.work:
            view = WorkView.of(turn, turn.work[step.id], turn.results.get(step.id), running)
            parts[f"step-{index}"] = render(
                "work", "block", view if interactive else view.for_saving(), interactive, with_buttons
            )
        elif running and turn.work and step.id not in turn.results and step.name in _PROPOSING:
            continue  # Its proposal is yet to come.
        elif step.name != "plan" or (step.id in turn.results and turn.results[step.id].is_error):
            parts[f"step-{index}"] = render("turn", "tool", step, _result(turn, step, interactive))
    if turn.plan and turn.plan.steps:
        parts["plan"] = render("turn", "plan", turn.plan)
    if running:
        parts["state"] = render("turn", "working", text.doing(turn))
    elif turn.end is None or turn.end.outcome != "answered":
        parts["state"] = render("turn", "ending", turn.end, interactive and is_last and turn.can_retry, interactive)
    if turn.changes and not running:
        parts["changed"] = render("work", "changed", turn, total_counts(turn.changes), interactive)
    if turn.chosen is not None:
        parts["context"] = render("turn", "context", turn.chosen, interactive, turn.preview is not None)
    if turn.preview and turn.prompt:
        breakdown = Breakdown.of(turn.prompt, turn.preview.window)
        parts["preview"] = render("preview", "request", turn.preview, breakdown, interactive)
    if turn.requests and not running:
        parts["meter"] = render("meter", "turn_meter", Meter.of([turn]), interactive)
    return parts


def _settlement(workspace: Workspace, step: Settled, interactive: bool) -> str:
    try:
        return render("memory", "settlement", SettlementView.of(workspace, step), interactive)
    except WesError as error:  # The rest of the transcript needs no memory.
        return render("turn", "notice", str(error))


def _result(turn: Turn, call: ToolCall, interactive: bool) -> ToolResult | None:
    """Once a private file is approved, any later result may quote it, and a cell's output is saved."""
    result = turn.results.get(call.id)
    has_private = any(work.proposal.kind == "private" for work in turn.work.values())
    return replace(result, text=_NOT_SAVED) if result and has_private and not interactive else result


def cell_output(body: str, notebook: str = "") -> str:
    """Stands on its own in a saved notebook. MathJax must not read two prices as a formula."""
    style = " ".join((static_text("turn.css") + static_text("work.css") * ("wes-work" in body)).split())
    root = "../" * notebook.count("/") or "."  # The workspace, from the notebook's folder.
    opening = f'<div class="wes-turn tex2jax_ignore mathjax_ignore" data-root="{root}">'
    return f"<style>{style}</style>\n{opening}\n{body}\n</div>"
