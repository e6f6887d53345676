"""The kinds of argument that a new tool may take, beyond those of today's tools."""

from enum import StrEnum

import pytest
from pydantic import Field

from jupyter_wes import WesError
from jupyter_wes.agent.tools import registry
from jupyter_wes.agent.tools.base import Arguments, tool
from tests.standin import Reply
from tests.support.asking import ask


class Shape(StrEnum):
    """For those who read the code."""

    LINE = "line"
    BARS = "bars"


class Axis(Arguments):
    """For those who read the code."""

    label: str
    top: float | None = Field(None, description="the largest value")
    shape: Shape = Shape.LINE


class PlotArguments(Arguments):
    scale: float = 1.0
    column: int | str = 0
    shape: Shape = Field(Shape.LINE, description="of the plot")
    fallback: Shape | None = None
    axis: Axis | None = None
    others: list[Axis] = Field(default_factory=list)


@tool("Plot a column.")
def plot(context, call, arguments: PlotArguments):
    return f"{arguments.shape.name} of {arguments.column!r} at {arguments.scale}, up to {arguments.axis.top}"


def test_the_schema_is_whole_and_has_only_what_a_model_needs():
    shape = {"type": "string", "enum": ["line", "bars"]}
    top = {"type": "number", "description": "the largest value"}
    axis = {"type": "object", "properties": {"label": {"type": "string"}, "top": top, "shape": shape}}
    axis["required"] = ["label"]
    assert plot.spec.schema["properties"] == {
        "scale": {"type": "number"},
        "column": {"anyOf": [{"type": "integer"}, {"type": "string"}]},
        "shape": shape | {"description": "of the plot"},
        "fallback": shape,
        "axis": axis,
        "others": {"type": "array", "items": axis},
    }


@pytest.mark.parametrize(
    ("name", "given", "expected"),
    [
        ("scale", 0.5, 0.5),
        ("scale", 2, 2.0),
        ("scale", None, 1.0),
        ("column", 3, 3),
        ("column", "3", "3"),
        ("shape", "bars", Shape.BARS),
        ("fallback", "bars", Shape.BARS),
        ("axis", {"label": "x", "top": 2, "shape": "bars"}, Axis(label="x", top=2.0, shape=Shape.BARS)),
        ("others", [{"label": "y"}], [Axis(label="y")]),
    ],
)
def test_json_becomes_the_declared_type(name, given, expected):
    value = getattr(PlotArguments.checked({name: given}), name)
    assert (value, type(value)) == (expected, type(expected))


@pytest.mark.parametrize(
    ("given", "complaint"),
    [
        ({"scale": "2"}, "The argument scale must be of type number."),
        ({"scale": True}, "The argument scale must be of type number."),
        ({"column": 1.5}, 'The argument column must fit one of: [{"type": "integer"}, {"type": "string"}].'),
        ({"shape": "pie"}, "The argument shape must be one of: line, bars."),
        ({"shape": 1}, "The argument shape must be of type string."),
        ({"fallback": "pie"}, "The argument fallback must be one of: line, bars."),
        ({"axis": "x"}, "The argument axis must be of type object."),
        ({"axis": {}}, "The argument axis is wrong at label: Field required."),
        ({"axis": {"label": "x", "low": 0}}, "The argument axis is wrong at low: Extra inputs are not permitted."),
        ({"others": ["x"]}, "Each item of others must be of type object."),
        ({"others": [{"label": 1}]}, "The argument others is wrong at 0.label: Input should be a valid string."),
    ],
)
def test_a_wrong_value_is_named_in_the_schemas_terms(given, complaint):
    with pytest.raises(WesError) as caught:
        PlotArguments.checked(given)
    assert str(caught.value) == complaint


@pytest.mark.parametrize("name", ["anthropic:claude-sonnet-5-6", "openai:gpt-5.4"])
def test_such_a_tool_is_offered_and_called_in_both_protocols(session, model, use_model, monkeypatch, name):
    use_model(name)
    monkeypatch.setitem(registry.TOOLS, "plot", plot)
    arguments = {"scale": 0.5, "column": "price", "shape": "bars", "axis": {"label": "x", "top": 9}}
    model.script(Reply(tools=[("plot", arguments)]), "Drawn.")
    (result,) = ask(session, "Plot the prices.").results.values()
    assert result.text == "BARS of 'price' at 0.5, up to 9.0"
    assert "Plot a column." in str(model.requests[0]["tools"])
