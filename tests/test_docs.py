"""Every relative link in the manual leads to a file that exists, and to a heading that it has."""

import re
from collections import Counter
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", ROOT / "notebooks/README.md", *sorted(ROOT.glob("docs/**/*.md"))]


def parse(page):
    return MarkdownIt().enable("table").parse(page.read_text("utf-8"))


def links(page):
    for block in parse(page):
        for token in block.children or ():
            if token.type == "link_open":
                yield token.attrs["href"]
            elif token.type == "image":
                yield token.attrs["src"]


def anchors(page):
    """The names that GitHub gives the page's headings."""
    tokens = parse(page)
    seen = Counter()
    for position, token in enumerate(tokens):
        if token.type == "heading_open":
            title = "".join(child.content for child in tokens[position + 1].children)
            name = re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-")
            yield f"{name}-{seen[name]}" if seen[name] else name
            seen[name] += 1


def resolves(page, link):
    url = urlsplit(link)
    target = page.parent / unquote(url.path) if url.path else page
    if not target.exists():
        return False
    if url.fragment and target.suffix == ".md":
        return unquote(url.fragment) in anchors(target)
    return True


def broken_links(page):
    return [link for link in links(page) if not urlsplit(link).scheme and not resolves(page, link)]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_links_resolve(page):
    assert broken_links(page) == []


def test_broken_links_are_found(tmp_path):
    (tmp_path / "other.md").write_text("# The `%wes` magic\n## Again\n## Again\n```sh\n# comment\n```\n")
    page = tmp_path / "page.md"
    page.write_text(
        "# Top\n"
        "[a](#top) [b](other.md#the-wes-magic) [c](other.md#again-1) [d](https://example.org/x) `[e](code.md)`\n\n"
        "[f](gone.md) [g](#bottom) ![h](gone.png)\n\n"
        "| Table |\n|---|\n| [i](other.md#comment) |\n"
    )
    assert broken_links(page) == ["gone.md", "#bottom", "gone.png", "other.md#comment"]
