from html.parser import HTMLParser

import pytest

from jupyter_wes.agent.session import Session
from jupyter_wes.widgets.html import render_markdown, turn_parts
from tests.standin import Reply

MARKUP = '<img src=x onerror="alert(1)">'


def tags(html):
    found = []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: found.append((tag, dict(attributes)))
    parser.feed(html)
    return found


@pytest.mark.parametrize(
    "text",
    [
        MARKUP,
        f"```html\n{MARKUP}\n```",
        f'```"><img src=x>\n{MARKUP}\n```',
        "![logo](http://127.0.0.1:9/a.png) ![r][ref]\n\n[ref]: http://127.0.0.1:9/b.png",
        "[a](javascript:alert(1)) [b](/api/shutdown) [c](data:image/png;base64,AA)",
    ],
)
def test_an_answer_can_neither_run_nor_fetch(text):
    for tag, attributes in tags(render_markdown(text)):
        assert tag in ("p", "pre", "code", "span", "a")
        assert set(attributes) <= {"class", "href", "target", "rel"}
        assert attributes.get("href", "http://").startswith("http://")


def test_markdown_is_rendered_and_code_highlighted():
    html = render_markdown("**b**\n\n|a|\n|-|\n|1|\n\n```python\ndef f(): ...\n```")
    assert {"strong", "table"} <= {tag for tag, _ in tags(html)}
    assert '<span class="wes-keyword">def</span>' in html


def test_markup_in_a_question_a_file_name_or_a_tool_result_stays_text(root, workspace, model):
    (root / f"{MARKUP}.py").write_text(f"def odd():\n    return '{MARKUP}'\n")
    model.script(Reply(tools=[("search", {"text": MARKUP})]), "Done.")
    session = Session.named(workspace, None)
    turn = session.finish(session.ask(f"`odd` {MARKUP}"))
    found = tags("".join(turn_parts(turn, workspace, running=False, interactive=True).values()))
    assert "img" not in {tag for tag, _ in found}
    assert {a["data-path"] for _, a in found if "data-path" in a} == {f"{MARKUP}.py"}
