"""What a tool is, and how the arguments of a call are checked."""

import json
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from typing import Annotated, Any, ClassVar, Self, TypeVar, get_type_hints

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic_core import ErrorDetails

from jupyter_wes.agent.tools.context import Edit, ToolContext
from jupyter_wes.base.errors import WesError
from jupyter_wes.context.items import Item
from jupyter_wes.llm.messages import Image, ToolCall, ToolSpec

_SCHEMA_KEYS = ("type", "enum", "anyOf", "items", "properties", "required", "description")
_LARGEST_COUNT = 10**9
_UNLISTED = ("skip", "run")  # A result tells of the first, and a tool that can run is deferred only without a kernel.

Whole = Annotated[int, Field(ge=0, le=_LARGEST_COUNT)]  # A position, a count or a time.


class Arguments(BaseModel):
    """The base of each tool's arguments. The model is sent their names, their types and any `description`."""

    model_config = ConfigDict(strict=True, extra="forbid", frozen=True, defer_build=True)
    may_be_empty: ClassVar[tuple[str, ...]] = ()  # The arguments for which "" is a value.

    @classmethod
    def checked(cls, given: dict[str, Any]) -> Self:
        """Many models fill in what they do not need with null or "", so those count as left out."""
        given = {
            name: value
            for name, value in given.items()
            if value is not None and (value != "" or name in cls.may_be_empty)
        }
        try:
            # As JSON, since strict validation of Python's values takes no string for an enum.
            arguments = cls.model_validate_json(json.dumps(given))
        except ValidationError as error:
            first = min(error.errors(), key=lambda problem: problem["type"] != "missing")
            raise WesError(_complaint(first, cls.compact_schema())) from None
        for name, value in given.items():
            if any(isinstance(text, str) and "\0" in text for text in (value if isinstance(value, list) else [value])):
                subject = f"Each item of {name}" if isinstance(value, list) else f"The argument {name}"
                raise WesError(f"{subject} must be free of NUL characters. In code, write one as an escape.")
        return arguments

    @classmethod
    def compact_schema(cls) -> dict[str, Any]:
        """Every request carries it, so it has no titles, defaults, bounds or nulls."""
        schema = cls.model_json_schema()
        definitions = schema.get("$defs", {})
        for described in (schema, *definitions.values()):
            described.pop("description", None)  # A class's docstring is for people.
        return _compact(schema, definitions)


@dataclass(frozen=True)
class ToolOutput:
    """A tool's result with images, or with code, which a later slice then need not send."""

    text: str
    items: tuple[Item, ...] = ()
    images: tuple[Image, ...] = ()


_A = TypeVar("_A", bound=Arguments)
_Result = str | ToolOutput | list[Edit]
ToolFunction = Callable[[ToolContext, ToolCall, _A], _Result | Awaitable[_Result]]
Drafts = Callable[[dict[str, Any]], bool]  # Whether a call with these arguments gives edits.


class Offer(Enum):
    """How the model hears of a tool. Every request pays for that, whether or not the tool is used."""

    ALWAYS = auto()  # By its whole schema.
    WITH_KERNEL = auto()
    DEFERRED = auto()  # By one line of the system prompt.
    DEFERRED_WITHOUT_KERNEL = auto()
    ELSEWHERE = auto()  # By the part of the prompt that gives cause to call it.


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    arguments: type[Arguments]
    run: ToolFunction[Any]
    offer: Offer
    acts: bool
    drafts: Drafts

    @cached_property
    def spec(self) -> ToolSpec:
        return ToolSpec(self.name, self.description, self.arguments.compact_schema())

    @property
    def line(self) -> str:
        """What stands for it while it is deferred: its arguments, and its description's first sentence."""
        properties = self.spec.schema.get("properties", {})
        names = (
            f"{name}[]" if "items" in schema else name for name, schema in properties.items() if name not in _UNLISTED
        )
        return f"{self.name}({', '.join(names)}) {self.description.partition('. ')[0]}".rstrip(". ")

    def checked(self, given: dict[str, Any]) -> Arguments:
        """The model has not seen a deferred tool's schema, so a mistake is answered with it."""
        try:
            return self.arguments.checked(given)
        except WesError as error:
            if self.offer == Offer.ALWAYS:
                raise
            raise WesError(f"{error}\n{self.description} Arguments: {json.dumps(self.spec.schema)}") from None


def tool(
    description: str, offer: Offer = Offer.ALWAYS, *, acts: bool = False, drafts: Drafts | None = None
) -> Callable[[ToolFunction[_A]], Tool]:
    """Makes a tool of a function of `context`, `call` and `arguments`. To offer it, list it in registry.py.

    The function gives the tool its name, and raises `WesError` for the model to read. A plain one runs on a thread of
    its own, and a coroutine in the loop. One that `acts` changes or runs something, so it is not called after another
    such call of its reply has failed. One that returns `list[Edit]` only drafts: its edits are made together with
    those of the calls next to it. One that does so only for some arguments says which by `drafts`.
    """

    def define(run: ToolFunction[_A]) -> Tool:
        hints = get_type_hints(run)
        always = hints.get("return") == list[Edit]
        return Tool(run.__name__, description, hints["arguments"], run, offer, acts, drafts or (lambda given: always))

    return define


def _complaint(problem: ErrorDetails, schema: dict[str, Any]) -> str:
    """In the schema's terms, which are all that the model knows. pydantic's own are Python's."""
    kind, message = problem["type"], problem["msg"]
    name, *within = problem["loc"] or ("",)
    if name not in schema["properties"]:
        return f"There is no argument {name}. There are: {', '.join(schema['properties'])}."
    subject = f"The argument {name}"
    expected = schema["properties"][name]
    if "anyOf" in expected:
        return f"{subject} must fit one of: {json.dumps(expected['anyOf'])}."
    if len(within) == 1 and "items" in expected:
        subject = f"Each item of {name}"
        expected = expected["items"]
    elif within:
        return f"{subject} is wrong at {'.'.join(map(str, within))}: {message}."
    if kind == "missing":
        return f"{subject} is missing."
    is_choice = kind in ("enum", "literal_error")
    if is_choice and isinstance(problem["input"], str):
        return f"{subject} must be one of: {', '.join(map(str, expected['enum']))}."
    if kind in ("greater_than_equal", "less_than_equal") and expected["type"] == "integer":
        return f"{subject} must be from 0 to {_LARGEST_COUNT}."
    if is_choice or kind.endswith("_type"):
        return f"{subject} must be of type {expected['type']}."
    return f"{subject} is wrong: {message}."


def _compact(schema: dict[str, Any], definitions: dict[str, Any]) -> dict[str, Any]:
    schema = dict(schema)
    if reference := schema.pop("$ref", None):
        schema = definitions[reference.rpartition("/")[2]] | schema
    if choices := schema.pop("anyOf", None):
        choices = [_compact(choice, definitions) for choice in choices if choice.get("type") != "null"]
        schema = (choices[0] if len(choices) == 1 else {"anyOf": choices}) | schema
    if "items" in schema:
        schema["items"] = _compact(schema["items"], definitions)
    if "properties" in schema:
        schema["properties"] = {name: _compact(inner, definitions) for name, inner in schema["properties"].items()}
    return {key: schema[key] for key in _SCHEMA_KEYS if key in schema}
