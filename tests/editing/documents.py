"""Documents and files to edit."""

import json

from jupyter_wes.editing.applying import applied
from jupyter_wes.editing.disk import prepare
from jupyter_wes.editing.proposing import propose_edit
from jupyter_wes.editing.reversing import reversal
from jupyter_wes.syntax.document import Document, Part, read_document

NB = "n.ipynb"


def text(content):
    return Document((Part(content),))


def cells(*sources):
    """A source is its text, or "id=text"."""
    split = [source.rpartition("=") for source in sources]
    return Document(tuple(Part(source, n, id=name or None) for n, (name, _, source) in enumerate(split, 1)))


def texts(document):
    return [part.text for part in document.parts]


def edited(content, old, new, path="m.py"):
    return applied(text(content), propose_edit(path, text(content), old, new)).parts[0].text


def on_disk(file):
    return read_document(file) if file.exists() else None


def make(file, *changes):
    prepared = prepare(file, changes)
    prepared.write()
    return list(prepared.changes)


def edit(file, old, new, cell=None):
    return make(file, propose_edit(file.name, on_disk(file), old, new, cell))


def undo(file, changes):
    for change in reversed(changes):
        make(file, reversal(on_disk(file), change))


def notebook(sources=("import os\n总额 = 1\nprint(总额)", "x = 2", ""), minor=5, as_list=True):
    output = {"output_type": "stream", "name": "stdout", "text": ['"source": ["é\\n"]\n']}
    made = [
        {
            "cell_type": "code",
            **({"id": f"c{n}"} if minor >= 5 else {}),
            "source": source.splitlines(True) if as_list else source,
            "metadata": {"tags": ["keep"], "source": 1.50},
            "outputs": [output],
            "execution_count": n,
        }
        for n, source in enumerate(sources)
    ]
    return {"metadata": {"cells": []}, "nbformat": 4, "cells": made, "nbformat_minor": minor}


def jupyter(content):
    return (json.dumps(content, indent=1, sort_keys=True, ensure_ascii=False) + "\n").encode()


WRITERS = {
    "jupyter": jupyter,
    "windows": lambda content: jupyter(content).replace(b"\n", b"\r\n"),
    "marked": lambda content: b"\xef\xbb\xbf" + jupyter(content),
    "utf-16": lambda content: jupyter(content).decode().encode("utf-16"),
    "colab": lambda content: json.dumps(content, indent=2, ensure_ascii=False).encode(),
    "escaped": lambda content: json.dumps(content, indent=4).encode(),
    "tabs": lambda content: json.dumps(content, indent="\t", ensure_ascii=False).encode(),
    "one line": lambda content: json.dumps(content, ensure_ascii=False).encode(),
    "compact": lambda content: json.dumps(content, separators=(",", ":")).encode(),
}
