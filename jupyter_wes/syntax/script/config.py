"""What tsconfig.json and package.json say about imports."""

import json
import marshal
import re
from typing import Any

from jupyter_wes.syntax.document import UnreadableError
from jupyter_wes.syntax.facts import MODULE, Definition, FileFacts

_STRING = r'("(?:[^"\\]|\\.)*")'
_COMMENT = re.compile(rf"{_STRING}|//[^\n]*|/\*.*?\*/", re.DOTALL)
_TRAILING_COMMA = re.compile(rf"{_STRING}|,(?=\s*[}}\]])")


def config_facts(text: str) -> FileFacts:
    for allowed_by_typescript in (_COMMENT, _TRAILING_COMMA):
        text = allowed_by_typescript.sub(lambda match: match[1] or "", text)
    try:
        config = _table(json.loads(text.strip() or "{}"))
    except (ValueError, RecursionError) as error:
        raise UnreadableError(f"not valid JSON ({error})") from error
    options = _table(config.get("compilerOptions"))
    references = [_table(reference).get("path") for reference in _list(config.get("references"))]
    settings: dict[str, Any] = {
        "name": next(iter(_strings(config.get("name"))), None),
        "entries": _strings([config.get(key) for key in ("source", "module", "main", "types")]),
        # A root that only refers to tsconfig.app.json has its paths there.
        "extends": [path for path in _strings(references) if path.endswith(".json")] + _strings(config.get("extends")),
    }
    if isinstance(options.get("baseUrl"), str):
        settings["baseUrl"] = options["baseUrl"]
    if "paths" in options:
        settings["paths"] = {pattern: _strings(targets) for pattern, targets in _table(options["paths"]).items()}
    module = Definition(MODULE, "<module>", "module", -1, None, 1, 1, 1, 1)
    return FileFacts("config", {MODULE: module}, (), settings, marshal.dumps({}))


def _table(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _list(value: object) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _strings(value: object) -> list[str]:
    return [item for item in _list(value) if isinstance(item, str) and item.isprintable()]
