"""A model's Markdown as HTML. Its own HTML stays text, and an image becomes a link: nothing is fetched."""

from collections.abc import Sequence
from functools import lru_cache
from html import escape
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup
from pygments import token as kinds
from pygments.lexers import get_lexer_by_name
from pygments.token import is_token_subtype
from pygments.util import ClassNotFound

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


@lru_cache(maxsize=256)
def _highlight(code: str, language: str, _attributes: str) -> str:
    try:
        lexer = get_lexer_by_name(language if len(code) <= _MAX_HIGHLIGHTED else "text", stripnl=False)
    except ClassNotFound:
        return escape(code)
    pieces = []
    for kind, text in lexer.get_tokens(code):
        name = next((name for parent, name in _CLASSES if is_token_subtype(kind, parent)), None)
        pieces.append(f'<span class="wes-{name}">{escape(text)}</span>' if name else escape(text))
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
