"""The tool as the model calls it, then Undo. `tests/editing/test_round_trips.py` has long chains of whole rewrites."""

import codecs
import json
from contextlib import suppress

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from jupyter_wes.agent.undo import undo
from jupyter_wes.editing.documents import Documents
from jupyter_wes.syntax.document import UnreadableError, parse_document
from tests.support.asking import call_tool, tool_context
from tests.support.properties import AWKWARD, damaged, examples, notebooks, writers

ENCODINGS = [(b"", "utf-8"), (codecs.BOM_UTF8, "utf-8"), (codecs.BOM_UTF16_LE, "utf-16-le")]
pieces = st.lists(st.sampled_from([piece for piece in AWKWARD if "\r" not in piece]), max_size=10).map("".join)
margins, trails = st.sampled_from(["", "  ", "    "]), st.sampled_from(["", " ", "\t"])


def unix(source):
    return "".join(source).replace("\r\n", "\n").replace("\r", "\n")


def quotes(text):
    """A piece of `text` that is no call on the rules for whitespace."""
    ends = st.tuples(st.integers(0, len(text)), st.integers(1, 12))
    return ends.map(lambda at: text[at[0] : sum(at)].lstrip(" \t"))


def count(text, old):
    return sum(text.startswith(old, at) for at in range(len(text)))


@pytest.fixture
def edit(root, workspace, monkeypatch):
    """Gives the bytes after the edit, or None for a refusal. Checks that a refusal or Undo leaves the first ones."""
    monkeypatch.setenv("WES_MODE", "auto")

    def run(path, data, old, new):
        file = root / path
        file.write_bytes(data)
        context = tool_context(workspace)
        result = call_tool(context, "edit", path=path, old=old, new=new)
        after = file.read_bytes()
        assert not result.text.startswith("The tool failed")
        if not result.is_error:
            assert after != data
            undo(context.conversation.transcript, Documents(workspace, None), None)
        assert file.read_bytes() == data
        assert sorted(each.name for each in root.iterdir()) == [".wes.toml", path]
        return None if result.is_error else after

    return run


@examples(100)
@given(st.data(), pieces, pieces, st.sampled_from(["\n", "\r\n", "\r"]), st.sampled_from(ENCODINGS))
def test_in_a_file_the_one_match_changes_and_no_other_byte(edit, data, body, new, end, encoding):
    def stored(text):
        return encoding[0] + text.replace("\n", end).encode(encoding[1])

    text = f"top\n{body}"
    old = data.draw(quotes(body)) or "top"
    is_clear = count(text, old) == 1 and old != new
    assert edit("f.txt", stored(text), old, new) == (stored(text.replace(old, new)) if is_clear else None)


@examples(100)
@given(st.data(), notebooks(least=1), writers, pieces)
def test_in_a_notebook_the_one_match_changes_and_no_byte_outside_its_source_and_outputs(
    edit, data, notebook, write, new
):
    texts, before = [unix(cell["source"]) for cell in notebook["cells"]], write(notebook)
    index = data.draw(st.integers(0, len(texts) - 1))
    old = data.draw(quotes(texts[index]))
    assume(old and "\0" not in old)
    after = edit("n.ipynb", before, old, new)
    assert (after is not None) == (sum(count(text, old) for text in texts) == 1 and old != new)
    if after:
        assert unix(json.loads(after)["cells"][index]["source"]) == texts[index].replace(old, new)
        notebook["cells"][index]["source"] = "@HERE@"
        if "outputs" in notebook["cells"][index]:
            notebook["cells"][index].update(outputs=[], execution_count=None)
        encoding = json.detect_encoding(before)
        head, tail = write(notebook).decode(encoding).split('"@HERE@"')
        between = after.decode(encoding).removeprefix(head).removesuffix(tail)
        assert json.loads(between) == json.loads(after)["cells"][index]["source"]


@examples(40)
@given(st.lists(st.tuples(margins, trails), min_size=1, max_size=3), margins, margins, trails)
def test_a_quote_with_other_whitespace_keeps_the_files_indentation(edit, block, real, quoted, trail):
    lines = [f"{real}{margin}old{number};{end}" for number, (margin, end) in enumerate(block)]
    old = "\n".join(f"{quoted}{margin}old{number};{trail}" for number, (margin, _) in enumerate(block))
    after = edit("f.txt", "\n".join(["top ", *lines, " end "]).encode(), old, old.replace("old", "new"))
    top, *middle, end = after.decode().split("\n")
    assert (top, end) == ("top ", " end ")
    assert [line.rstrip() for line in middle] == [line.rstrip().replace("old", "new") for line in lines]


@examples(100)
@given(st.data(), damaged)
def test_a_damaged_notebook_is_refused_or_edited_and_restored(edit, data, content):
    texts = ["a"]
    with suppress(UnreadableError):
        texts = [part.text for part in parse_document("n.ipynb", content).parts if part.text] or texts
    if after := edit("n.ipynb", content, data.draw(st.sampled_from(texts)), "changed"):
        assert any("changed" in part.text for part in parse_document("n.ipynb", after).parts)
