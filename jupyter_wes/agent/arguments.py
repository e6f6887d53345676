"""Holds a call's arguments against its tool's schema."""

from typing import Any

from jupyter_wes.errors import WesError

_JSON_TYPES = {"string": str, "integer": int, "boolean": bool, "array": list, "object": dict}
_LARGEST_INTEGER = 10**9  # Each one is a position, a count or a time.


def checked_arguments(schema: dict[str, Any], arguments: dict[str, Any]) -> dict[str, Any]:
    """Many models fill in what they do not need with null or "", so those count as left out."""
    given = {name: value for name, value in arguments.items() if value is not None and value != ""}
    for name in schema.get("required", ()):
        if name not in given:
            raise WesError(f"The argument {name} is missing.")
    for name, value in given.items():
        if (expected := schema["properties"].get(name)) is None:
            raise WesError(f"There is no argument {name}. There are: {', '.join(schema['properties'])}.")
        _check(f"The argument {name}", value, expected)
        for item in value if "items" in expected else ():
            _check(f"Each item of {name}", item, expected["items"])
    return given


def _check(subject: str, value: Any, expected: dict[str, Any]) -> None:
    if type(value) is not _JSON_TYPES[expected["type"]]:
        raise WesError(f"{subject} must be of type {expected['type']}.")
    if value not in expected.get("enum", [value]):
        raise WesError(f"{subject} must be one of: {', '.join(expected['enum'])}.")
    if type(value) is int and not 0 <= value <= _LARGEST_INTEGER:
        raise WesError(f"{subject} must be from 0 to {_LARGEST_INTEGER}.")
    if type(value) is str and "\0" in value:
        raise WesError(f"{subject} must be free of NUL characters. In code, write one as an escape.")
