"""Turns and meters as HTML, for the sidebar and for a cell's output.

Text stays text: the templates escape all of it, a model's own HTML is not parsed, and an image in its Markdown becomes
a link, so that nothing is fetched.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, lru_cache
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
from jupyter_wes.conversation.events import (
    AnswerCut,
    Compacted,
    Noticed,
    Outcome,
    ProposalKind,
    Purpose,
    Settled,
    SettledEarlier,
    StepStarted,
)
from jupyter_wes.conversation.transcript import Turn
from jupyter_wes.graph.model import place
from jupyter_wes.llm.messages import Text, ToolCall
from jupyter_wes.llm.usage import dollars
from jupyter_wes.memory.entries import LAYERS
from jupyter_wes.widgets import text
from jupyter_wes.widgets.memory_view import SettlementView
from jupyter_wes.widgets.meter import Breakdown, Meter, prompt_segments, rest_segments, usage_segments
from jupyter_wes.widgets.work_view import ALWAYS, PROPOSING_TOOLS, WorkView, total_counts
from jupyter_wes.workspace.root import Workspace

_MAX_HIGHLIGHTED = 20_000
# The first match wins; turn.css gives each class the colour that the editor has for it.
_TOKEN_CLASSES = (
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
_ASIDES = {
    Purpose.EXPLORE: "Exploring…",
    Purpose.SUMMARY: "Compacting…",
    Purpose.SETTLEMENT: "Noting what should last…",
}
# The templates know these by their names.
_FILTERS: tuple[Callable[..., object], ...] = (
    call_line,
    dollars,
    plural,
    prompt_segments,
    rest_segments,
    usage_segments,
    text.cache_line,
    text.conversation_line,
    text.cost_label,
    text.estimate_line,
    text.ledger_cells,
    text.notices,
    text.omitted_line,
    text.request_text,
    text.usage_line,
)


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
    steps = [*turn.steps, Text(turn.draft)] if turn.draft else turn.steps
    for index, step in enumerate(steps):
        match step:
            case Text() | AnswerCut():
                block = _answer(step.text)
            case Noticed():
                block = render("turn", "notice", step.text)
            case StepStarted():
                block = render("turn", "step", step, interactive, step.number != turn.unsent_step)
            case Compacted():
                block = render("memory", "compaction", step)
            case Settled():
                block = _settlement(workspace, step, interactive) if step.batch else ""
            case SettledEarlier(settled, is_own):  # The sidebar shows a conversation's own where it took place.
                origin = "" if is_own else " from an earlier chat"
                block = "" if is_own and interactive else _settlement(workspace, settled, interactive, origin)
            case _:
                block = _tool_call(turn, step, running, interactive, with_buttons)
        if block:
            parts[f"step-{index}"] = block
    if turn.plan and turn.plan.steps:
        parts["plan"] = render("turn", "plan", turn.plan)
    if running:
        parts["state"] = render("turn", "working", _waiting_for(turn))
    elif turn.end is None or turn.end.outcome != Outcome.ANSWERED:
        parts["state"] = render("turn", "ending", turn.end, interactive and is_last and turn.can_retry, interactive)
    if turn.changes and not running:
        parts["changed"] = render("work", "changed", turn, total_counts(turn.changes), interactive)
    if turn.chosen is not None:
        parts["context"] = render("turn", "context", turn.chosen, interactive, turn.was_sent, turn.preview is not None)
    if turn.preview and turn.prompt:
        breakdown = Breakdown.of(turn.prompt, turn.preview.window)
        parts["preview"] = render("preview", "request", turn.preview, breakdown, interactive)
    if turn.requests and not running:
        parts["meter"] = render("meter", "turn_meter", Meter.of([turn]), interactive)
    return parts


@lru_cache(maxsize=512)
def _answer(markdown: str) -> str:
    """A long turn is drawn many times a second, and only its last text changes."""
    return render("turn", "answer", markdown)


def _settlement(workspace: Workspace, step: Settled, interactive: bool, origin: str = "") -> str:
    try:
        return render("memory", "settlement", SettlementView.of(workspace, step), interactive, origin)
    except WesError as error:  # The rest of the transcript needs no memory.
        return render("turn", "notice", str(error))


def _tool_call(turn: Turn, call: ToolCall, running: bool, interactive: bool, with_buttons: bool) -> str:
    result = turn.results.get(call.id)
    if call.id in turn.work:
        view = WorkView.of(turn, turn.work[call.id], result, running)
        return render("work", "block", view if interactive else view.for_saving(), interactive, with_buttons)
    if call.id in turn.shared:
        return ""  # A later call's proposal covers it.
    if running and turn.work and result is None and call.meant.name in PROPOSING_TOOLS:
        return ""  # Its proposal is yet to come.
    if call.meant.name == "plan" and not (result and result.is_error):
        return ""  # The plan has a block of its own.
    if call.meant.name == "finish":
        return ""  # Its message is the answer, or else was written for results that did not come about.
    # Once a private file is approved, any later result may quote it, and a cell's output is saved.
    if result and not interactive and any(work.proposal.kind == ProposalKind.PRIVATE for work in turn.work.values()):
        result = replace(result, text=_NOT_SAVED)
    return render("turn", "tool", call, result)


def _waiting_for(turn: Turn) -> str:
    if turn.awaited:
        return "Waiting for your approval…"
    last = turn.requests[-1] if turn.requests else None
    if last and not last.complete and last.purpose in _ASIDES:
        return _ASIDES[last.purpose]
    return "Answering…" if turn.chosen else "Gathering code and memory…"


def cell_output(body: str, notebook: str = "") -> str:
    """Stands on its own in a saved notebook. MathJax must not read two prices as a formula."""
    css = static_text("turn.css")
    if "wes-work" in body:
        css += static_text("work.css")
    style = " ".join(css.split())
    root = "../" * notebook.count("/") or "."  # The workspace, from the notebook's folder.
    opening = f'<div class="wes-turn tex2jax_ignore mathjax_ignore" data-root="{root}">'
    return f"<style>{style}</style>\n{opening}\n{body}\n</div>"


def static_text(name: str) -> str:
    return (files("jupyter_wes.widgets") / "static" / name).read_text("utf-8")


def render(template: str, macro: str, *arguments: Any) -> str:
    """Call a macro of a file in templates/."""
    return str(getattr(_templates().get_template(f"{template}.html").module, macro)(*arguments)).strip()


@cache
def _templates() -> Environment:
    environment = Environment(
        loader=PackageLoader("jupyter_wes.widgets"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=StrictUndefined,
        auto_reload=False,
    )
    environment.globals.update(LAYERS=LAYERS, ALWAYS=ALWAYS, place=place)
    environment.filters.update(
        {function.__name__: function for function in _FILTERS},
        number="{:,}".format,
        percent="{:.0%}".format,
        markdown=render_markdown,
        inline=_render_inline,
        numbered=lambda values: list(enumerate(values, 1)),
        all_tokens=lambda usage: usage.prompt + usage.output,
    )
    return environment


@lru_cache(maxsize=64)
def render_markdown(source: str) -> Markup:
    return Markup(_markdown().render(source))


def _render_inline(source: str) -> Markup:
    return Markup(_markdown().renderInline(source))


@cache
def _markdown() -> MarkdownIt:
    parser = MarkdownIt("js-default", {"html": False, "highlight": _highlight})
    parser.add_render_rule("link_open", _link_open)
    parser.add_render_rule("image", _image)
    return parser


@lru_cache(maxsize=256)
def _highlight(code: str, language: str, _attributes: str) -> str:
    try:
        lexer = get_lexer_by_name(language if len(code) <= _MAX_HIGHLIGHTED else "text", stripnl=False)
    except ClassNotFound:
        return escape(code)
    pieces = []
    for kind, piece in lexer.get_tokens(code):
        name = next((name for parent, name in _TOKEN_CLASSES if is_token_subtype(kind, parent)), None)
        pieces.append(f'<span class="wes-{name}">{escape(piece)}</span>' if name else escape(piece))
    return "".join(pieces)


def _link_open(_renderer: Any, tokens: Sequence[Token], index: int, *_: Any) -> str:
    return _link(tokens[index].attrGet("href"))


def _image(_renderer: Any, tokens: Sequence[Token], index: int, *_: Any) -> str:
    return f"{_link(tokens[index].attrGet('src'))}[image: {escape(tokens[index].content)}]</a>"


def _link(url: object) -> str:
    """Only a web address is a link. Any other would lead into the Jupyter server."""
    if str(url).lower().startswith(("http://", "https://")):
        return f'<a href="{escape(str(url))}" target="_blank" rel="noopener noreferrer">'
    return "<a>"
