"""Malformed calls, made from the tools' schemas, so that a new tool is covered."""

import json

import pytest

from jupyter_wes.agent.tools import calls
from jupyter_wes.agent.tools.base import Offer
from jupyter_wes.agent.tools.registry import TOOLS
from jupyter_wes.memory.store import Memories
from tests.standin import Reply
from tests.support.asking import SUMMARY, ask, edit
from tests.support.projects import write_notebook

SAMPLES = {"string": "shop/orders.py", "integer": 1, "boolean": True, "array": ["x = 1"], "object": {}}
BAD_VALUES = {
    "string": [("a\0b", "NUL"), ("\ud83d", "surrogate")],
    "integer": [(1.5, "integer"), (-1, "from 0 to"), (10**30, "from 0 to")],
    "array": [([1], "Each item"), ([None], "Each item"), (["a\0b"], "NUL"), (["\udc00"], "surrogate")],
}
BAD_TEXTS = [
    ('{"path": "shop/orders.py", "old": "def', "not valid JSON"),
    ("{'path': 'a'}", "not valid JSON"),
    ('{"cell": NaN}', "not valid JSON"),
    ('{"cell": 1e999}', "not valid JSON"),
    ("[]", "must be a JSON object"),
    ('"{}"', "must be a JSON object"),
]
ODD_STRINGS = [" ", ".", "\n", "*", "[", "::", "\\", '"', "shop/orders.py/x", "n" * 300 + ".csv"]


def sample(field):
    return field.get("enum", [SAMPLES[field["type"]]])[0]


def required(schema):
    return {name: sample(schema["properties"][name]) for name in schema.get("required", ())}


def malformed(schema):
    """Arguments, each with words that its error must have."""
    good = required(schema)
    yield good | {"colour": "red"}, "no argument colour"
    for name in good:
        yield {other: value for other, value in good.items() if other != name}, f"{name} is missing"
        yield good | {name: None}, f"{name} is missing"
    for name, field in schema["properties"].items():
        for kind in sorted(SAMPLES.keys() - {field["type"]}):
            yield good | {name: SAMPLES[kind]}, f"{name} must be of type {field['type']}"
        for value, words in [("other", "must be one of")] if "enum" in field else BAD_VALUES.get(field["type"], ()):
            items = field.get("items", {"type": "string"})
            if items.get("type") == "string" or ("type" in items and value == [None]):
                yield good | {name: value}, words


def files(root):
    return {file: file.read_bytes() for file in root.rglob("*") if file.is_file()}


@pytest.fixture
def tools(session, workspace, model, monkeypatch):
    monkeypatch.setenv("WES_MODE", "auto")
    monkeypatch.setenv("WES_COMPACT_AT", "500000")  # A compaction would take a scripted reply.
    monkeypatch.setattr(calls, "_has_one_failed", lambda *_: False)  # Each call is a case of its own.
    write_notebook(workspace.root / "n.ipynb", "x = 1")
    return TOOLS


@pytest.fixture
def results_of(session, model):
    """Each call's result, from one turn that then goes on to its answer."""

    def run(calls, **options):
        model.whenever(SUMMARY, "A summary.")
        model.script(*(Reply(tools=calls[at : at + 60], **options) for at in range(0, len(calls), 60)), "Done.")
        turn = ask(session, "go")
        assert (turn.end.outcome, turn.answer, len(turn.results)) == ("answered", "Done.", len(calls))
        return list(turn.results.values())

    return run


@pytest.mark.parametrize("name", ["anthropic:claude-sonnet-5-6", "openai:gpt-5.4"])
def test_each_malformed_call_gets_one_error_and_changes_nothing(
    session, workspace, tools, results_of, use_model, monkeypatch, name
):
    use_model(name)
    cases = [(tool, *case) for tool in tools for case in (*BAD_TEXTS, *malformed(tools[tool].spec.schema))]
    cases += [
        ("call_tool", {"name": tool, "arguments": arguments}, words)
        for tool, arguments, words in cases
        if tools[tool].offer != Offer.ALWAYS and isinstance(arguments, dict)
    ]
    cases += [(tool, {}, "There is no tool named") for tool in ("write", "", "读", "a b" * 50)]
    cases += [("read", '{"path": ' + "[" * depth + "]" * depth + "}", "nested") for depth in (400, 1100)]
    cases += [("read", '{"cell": ' + "9" * 5000 + "}", "not valid JSON")]
    before = files(workspace.root)
    results = results_of([case[:2] for case in cases])
    pairs = zip(cases, results, strict=True)
    assert [(case, result.text) for case, result in pairs if not (result.is_error and case[2] in result.text)] == []
    assert files(workspace.root) == before
    assert not session.transcript.turns[-1].work
    assert not [memory for memory in Memories(workspace).entries() if memory.layer != "environment"]


def test_no_odd_value_of_the_right_type_breaks_a_tool(tools, results_of):
    calls = []
    for name in sorted(tools.keys() - {"explore", "shell"}):  # These two take any text.
        schema = tools[name].spec.schema
        for key, field in schema["properties"].items():
            for path in ["shop/orders.py", "n.ipynb"] if field["type"] == "integer" else ["shop/routes.py"]:
                base = required(schema) | ({"path": path} if "path" in schema["properties"] else {})
                values = {"string": ODD_STRINGS, "integer": [0, 10**9], "array": [[], [""]]}.get(field["type"], ())
                calls += [(name, base | {key: value}) for value in values]
    pairs = zip(calls, results_of(calls), strict=True)
    assert [(call, result.text) for call, result in pairs if result.text.startswith("The tool failed")] == []


def test_an_error_does_not_repeat_a_long_argument(tools, results_of):
    (result,) = results_of([("read", {"n" * 20_000: 1})])
    assert len(result.text) < 7000
    assert result.text.endswith("end_cell, skip.")


@pytest.mark.parametrize("name", ["anthropic:claude-sonnet-5-6", "openai:gpt-5.4"])
@pytest.mark.parametrize("call_id", ["", "call_000000"])
def test_calls_without_ids_of_their_own_are_each_run_and_undone(session, shop, model, tools, use_model, name, call_id):
    use_model(name)
    before = files(shop)
    # A plan's step takes the earlier calls out of the request, but they are still the turn's.
    first = [edit("a.py", "", "a = 1"), edit("b.py", "", "b = 1"), ("plan", json.dumps({"steps": ["Make c."]}))]
    model.script(Reply(tools=first, call_id=call_id), Reply(tools=[edit("c.py", "", "c = 1")], call_id=call_id), "Ok.")
    turn = ask(session, "go")
    assert (len(turn.results), turn.changed_paths) == (4, ("a.py", "b.py", "c.py"))
    session.finish(session.undo())
    assert files(shop) == before
