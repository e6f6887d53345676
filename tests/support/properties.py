"""Property tests: their settings, and strategies for notebooks, valid and damaged.

`WES_TEST_EXAMPLES=50` runs fifty times as many examples, and other ones each time.
"""

import copy
import json
import os

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

from tests.editing.documents import WRITERS


def examples(count):
    times = int(os.environ.get("WES_TEST_EXAMPLES", 1))
    return settings(
        max_examples=count * times,
        derandomize=times == 1,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )


AWKWARD = ["a", "b", " ", "    ", "\t", "\n", "\n", "\r\n", "\r", '"', "\\", "\\n", '", "', "茶", "😀", "\u2028", "\f"]
texts = st.lists(st.sampled_from(AWKWARD) | st.characters(codec="utf-8"), max_size=12).map("".join)
any_texts = st.text(st.characters() | st.sampled_from("\ud83d\udc00\0"), max_size=6)
keys = st.sampled_from(["cells", "worksheets", "cell_type", "source"]) | any_texts
any_json = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | any_texts,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=3),
    max_leaves=6,
)
# The pieces of a list need not be lines.
sources = texts | texts.map(lambda text: text.splitlines(True)) | st.lists(texts, max_size=3)


def having(optional=None, **fields):
    required = {key: value if isinstance(value, st.SearchStrategy) else st.just(value) for key, value in fields.items()}
    return st.fixed_dictionaries(required, optional=optional)


bundles = having({"text/plain": sources, "image/png": st.just("aGk="), "application/json": st.just({"a": [1]})})
outputs = st.one_of(
    having(output_type="stream", name="stdout", text=sources),
    having(output_type="display_data", data=bundles, metadata={}),
    having(output_type="execute_result", data=bundles, metadata={}, execution_count=1),
    having(output_type="error", ename=texts, evalue=texts, traceback=st.lists(texts, max_size=2)),
)
cells = st.one_of(
    having(cell_type="code", source=sources, metadata={}, execution_count=None, outputs=st.lists(outputs, max_size=2)),
    having(cell_type=st.sampled_from(["markdown", "raw"]), source=sources, metadata={"source": "no"}),
)
languages = st.sampled_from(["python", "R"])
metadata = having(
    {"kernelspec": having(name="k", display_name="k", language=languages), "language_info": having(name=languages)}
)


@st.composite
def notebooks(draw, least=0):
    minor, own = draw(st.integers(0, 5)), draw(st.lists(cells, min_size=least, max_size=4))
    own = [cell | ({"id": f"c{number}"} if minor == 5 else {}) for number, cell in enumerate(own)]
    return copy.deepcopy({"cells": own, "metadata": draw(metadata), "nbformat": 4, "nbformat_minor": minor})


writers = st.sampled_from(sorted(WRITERS)).map(WRITERS.get)


def _places(value):
    for key in list(value) if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from _places(value[key])


@st.composite
def with_a_wrong_value(draw):
    notebook = draw(notebooks(least=1))
    holder, key = draw(st.sampled_from(list(_places(notebook))))
    if draw(st.integers(0, 3)):
        holder[key] = draw(any_json)
    else:
        del holder[key]
    return json.dumps(notebook).encode()


@st.composite
def with_wrong_bytes(draw):
    data = draw(writers)(draw(notebooks()))
    start = draw(st.integers(0, len(data)))
    return data[:start] + draw(st.binary(max_size=3)) + data[start + draw(st.sampled_from([0, 1, 20, len(data)])) :]


damaged = st.one_of(with_a_wrong_value(), with_wrong_bytes(), any_json.map(lambda value: json.dumps(value).encode()))
