import json

import nbformat
from hypothesis import example, given
from hypothesis import strategies as st

from jupyter_wes.syntax.document import UnreadableError, parse_document, source_digest
from tests.support.properties import any_json, damaged, examples, notebooks, writers


def one_cell(language="python", **fields):
    cell = {"cell_type": "code", "source": "x", **fields}
    return json.dumps({"cells": [cell], "metadata": {"kernelspec": {"language": language}}}).encode()


@examples(100)
@given(notebooks(), writers)
def test_a_valid_notebook_reads_as_nbformat_reads_it(notebook, write):
    theirs = nbformat.reads(json.dumps(notebook), as_version=4)
    nbformat.validate(theirs)
    ours = parse_document("n.ipynb", write(notebook))
    assert [(part.cell, part.kind, part.id, part.text, part.has_failed) for part in ours.parts] == [
        (
            number,
            cell.cell_type,
            cell.get("id"),
            cell.source.replace("\r\n", "\n").replace("\r", "\n"),
            any(output.output_type == "error" for output in cell.get("outputs", ())),
        )
        for number, cell in enumerate(theirs.cells, 1)
    ]


@examples(300)
@given(damaged)
@example(one_cell(language="\ud83d"))
@example(one_cell(cell_type="\ud83d", id="\ud83d"))
@example(one_cell(id=[1]))
def test_any_file_gives_usable_cells_or_a_reason(data):
    try:
        document = parse_document("n.ipynb", data)
    except UnreadableError as error:
        assert str(error).startswith(("not valid notebook JSON (", "not a notebook: ", "binary"))
        return
    assert source_digest(document)
    for number, part in enumerate(document.parts, 1):
        assert (part.cell, part.kind in ("code", "markdown", "raw")) == (number, True)
        assert "\r" not in part.text
        shown = part.text + part.output + (part.id or "")
        assert shown == shown.encode(errors="replace").decode()


@examples(100)
@given(notebooks(least=1), any_json, st.sampled_from(["outputs", "id", "metadata"]))
def test_damage_beside_the_source_does_not_hide_it(notebook, value, key):
    intact = parse_document("n.ipynb", json.dumps(notebook).encode())
    (notebook if key == "metadata" else notebook["cells"][0])[key] = value
    parts = parse_document("n.ipynb", json.dumps(notebook).encode()).parts
    assert [part.text for part in parts] == [part.text for part in intact.parts]
