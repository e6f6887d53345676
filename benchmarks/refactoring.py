"""A ten-turn refactoring of click: Wes against stuffing whole files, which benchmarks/tasks does not measure.

    python benchmarks/refactoring.py CLICK

Each turn renames a function in the path of a parameter's value. A script stands in for the model. With Wes it calls
the rename tool, whose result is checked. With stuffing it answers with the real diff, which is then applied.
"""

import difflib
import json
import re
import shutil
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.request import Request, urlopen

from stand_in_runs import Reply, connected, usage_of

from jupyter_wes import Assistant, Usage
from jupyter_wes.context.layout import SYSTEM_PROMPT
from jupyter_wes.llm.prices import model_card
from jupyter_wes.workspace.settings import Settings

RENAMES = {
    "Parameter.consume_value": "find_value",
    "Parameter.resolve_envvar_value": "read_envvar",
    "Parameter.value_from_envvar": "envvar_value",
    "Context.lookup_default": "find_default",
    "Parameter.process_value": "check_value",
    "Parameter.type_cast_value": "cast_value",
    "Parameter.value_is_missing": "is_missing",
    "Context.set_parameter_source": "record_source",
    "Parameter.handle_parse_result": "apply_parsed",
    "iter_params_for_processing": "params_in_order",
}
STUFFED_TOKENS = 60_000
_UNSURE = ["guess", "string", "text", "comment", "doc"]  # The diff changes the name in all of these too.
_CACHED = {"cache_control": {"type": "ephemeral"}}


@dataclass
class Step:
    symbol: str
    new: str
    diff: str
    after: dict[str, str]  # The files that change, by path.

    @property
    def question(self) -> str:
        return f"Rename `{self.symbol}` to `{self.new}` everywhere."


def steps(source: Path, root: Path) -> Iterator[Step]:
    """On a copy of the project. Each is applied when the next is asked for."""
    shutil.copytree(source, root, symlinks=True)
    for symbol, new in RENAMES.items():
        name = symbol.rpartition(".")[2]
        before = {path: text for path, text in sources(root).items() if re.search(rf"\b{name}\b", text)}
        after = {path: re.sub(rf"\b{name}\b", new, text) for path, text in before.items()}
        pairs = {path: (before[path].split("\n"), after[path].split("\n")) for path in before}
        diff = "\n".join(
            line for p, pair in pairs.items() for line in difflib.unified_diff(*pair, p, p, n=1, lineterm="")
        )
        yield Step(symbol, new, f"```diff\n{diff}\n```", after)
        for path, text in after.items():
            (root / path).write_text(text, "utf-8")


def sources(root: Path) -> dict[str, str]:
    files = sorted([*root.glob("src/**/*.py"), *root.glob("tests/**/*.py")])
    return {file.relative_to(root).as_posix(): file.read_text("utf-8") for file in files}


def with_wes(source: Path) -> list[Usage]:
    """One request calls the tool, and a second reads its result and answers."""
    with connected() as (model, scratch):
        root = scratch / "project"
        for step in steps(source, root):
            rename = {"name": "rename", "arguments": {"symbol": step.symbol, "new": step.new, "also": _UNSURE}}
            model.script(Reply(tools=[("call_tool", rename)]), f"`{step.symbol}` is now `{step.new}` everywhere.")
            Assistant(root).ask(step.question, conversation="refactoring", yes=True)
            if wrong := [path for path, text in step.after.items() if (root / path).read_text("utf-8") != text]:
                raise SystemExit(f"The rename of {step.symbol} differs from the diff in {', '.join(wrong)}.")
        return list(map(usage_of, model.usages))


def with_stuffing(source: Path, *, for_the_cache: bool) -> list[Usage]:
    """The files, as they are at each turn, stand once ahead of the history.

    Arranged for the cache with foresight, those that change least come first, and the two spare markers go before the
    last two files.
    """
    with connected() as (model, scratch):
        edited = Counter(path for step in steps(source, scratch / "rehearsal") for path in step.after)
        texts, paths, room = sources(source), [], STUFFED_TOKENS * 4
        for path in sorted(texts, key=lambda path: (-edited[path], path)):
            if len(texts[path].encode()) <= room:
                room -= len(texts[path].encode())
                paths.append(path)
        paths.sort(key=lambda path: (for_the_cache * edited[path], path))
        history: list[dict[str, Any]] = []
        for step in steps(source, scratch / "project"):
            texts = sources(scratch / "project")
            blocks: list[dict[str, Any]] = [text_block(SYSTEM_PROMPT), *(text_block(f"{p}\n{texts[p]}") for p in paths)]
            for marked in range(len(paths) - 2 * for_the_cache, len(paths) + 1):
                blocks[marked] |= _CACHED
            messages = [*history, {"role": "user", "content": [text_block(step.question) | _CACHED]}]
            body = {"model": Settings().model_name, "max_tokens": 16_000, "system": blocks, "messages": messages}
            model.script(step.diff)
            data, headers = json.dumps({**body, "stream": True}).encode(), {"x-api-key": model.api_key}
            with urlopen(Request(f"{model.url}/v1/messages", data, headers)) as response:
                response.read()
            history += [{"role": "user", "content": step.question}, {"role": "assistant", "content": step.diff}]
        return list(map(usage_of, model.usages))


def text_block(text: str) -> dict[str, Any]:
    return {"type": "text", "text": text}


def main() -> None:
    source, card = Path(sys.argv[1]), model_card(Settings())
    runs = {
        "Wes": with_wes(source),
        "stuffing": with_stuffing(source, for_the_cache=False),
        "stuffing, arranged for the cache": with_stuffing(source, for_the_cache=True),
    }
    cached = {name: sum(card.cost(usage) or 0 for usage in run) for name, run in runs.items()}
    plain = {name: sum(card.cost(Usage(usage.prompt)) or 0 for usage in run) for name, run in runs.items()}
    for name, run in runs.items():
        print(
            f"{name}: {len(run)} requests, {sum(run, Usage()).prompt:,} input tokens, "
            f"{sum(run[1:], Usage()).cache_hit_rate:.0%} cached after the first\n"
            f"  with caching ${cached[name]:.3f} ({cached[name] / cached['Wes']:.1f}), "
            f"without ${plain[name]:.3f} ({plain[name] / plain['Wes']:.1f})\n"
            f"  requests: {', '.join(f'{usage.prompt:,}' for usage in run)}"
        )


if __name__ == "__main__":
    main()
