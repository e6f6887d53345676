"""A ten-turn refactoring of click: slices against stuffing whole files, and against search with ranged reads.

    python benchmarks/refactoring.py CLICK

Each turn renames a function in the path of a parameter's value. The scripted answer is the real diff, which is applied
before the next turn. A script stands in for the model: it reads whatever line the diff needs and it has not seen.
"""

import difflib
import json
import re
import shutil
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.request import Request, urlopen

from stand_in_runs import SETTLEMENT, SUMMARY, Reply, connected, usage_of

from jupyter_wes import Assistant, Usage
from jupyter_wes.agent.session import Session
from jupyter_wes.context.layout import SYSTEM_PROMPT
from jupyter_wes.llm.prices import model_card
from jupyter_wes.workspace.root import Workspace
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
_LINES_AROUND = 20
_CACHED = {"cache_control": {"type": "ephemeral"}}


@dataclass
class Step:
    name: str
    question: str
    answer: str
    lines: dict[str, list[int]]  # Those that change, by path.


@dataclass
class Run:
    usages: list[Usage] = field(default_factory=list)
    needed: int = 0
    given: int = 0  # Of the needed lines, those that the model had without asking.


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
        lines = {p: [n for n, (a, b) in enumerate(zip(*pair, strict=True), 1) if a != b] for p, pair in pairs.items()}
        yield Step(name, f"Rename `{symbol}` to `{new}` everywhere.", f"```diff\n{diff}\n```", lines)
        for path, text in after.items():
            (root / path).write_text(text, "utf-8")


def sources(root: Path) -> dict[str, str]:
    files = sorted([*root.glob("src/**/*.py"), *root.glob("tests/**/*.py")])
    return {file.relative_to(root).as_posix(): file.read_text("utf-8") for file in files}


def reads(lines: dict[str, list[int]]) -> list[tuple[str, dict[str, Any]]]:
    ranges: list[dict[str, Any]] = []
    for path, numbers in lines.items():
        for number in numbers:
            if not (ranges and ranges[-1]["path"] == path and number - _LINES_AROUND <= ranges[-1]["end_line"]):
                ranges.append({"path": path, "start_line": max(number - _LINES_AROUND, 1)})
            ranges[-1]["end_line"] = number + _LINES_AROUND
    return [("read", arguments) for arguments in ranges]


def with_wes(source: Path, *, slices: bool) -> Run:
    """Without slices it is the same agent, which searches for the name and reads around each place that changes."""
    run = Run()
    with connected("" if slices else "budget = 1") as (model, scratch):
        root = scratch / "project"
        model.whenever(SUMMARY, "Several functions were renamed, and each of those requests is finished. " * 20)
        model.whenever(SETTLEMENT, '{"entries": []}')
        for step in steps(source, root):
            Assistant(root).index()
            session, texts = Session.named(Workspace.find(root), "refactoring"), sources(root)
            prompt = session.preview(step.question).prompt
            items = [item for entry in prompt.entries for item in entry.items] if prompt and slices else []
            seen = {(item.path, line) for item in items for line in item.text.split("\n")}
            unseen = {
                path: [n for n in numbers if (path, texts[path].split("\n")[n - 1]) not in seen]
                for path, numbers in step.lines.items()
            }
            run.needed += sum(map(len, step.lines.values()))
            run.given += sum(map(len, step.lines.values())) - sum(map(len, unseen.values()))
            if any(unseen.values()):
                model.script(Reply(tools=[("search", {"text": step.name})]), Reply(tools=reads(unseen)))
            model.script(step.answer)
            if session.finish(session.ask(step.question)).answer != step.answer:
                raise SystemExit(f"The turn failed: {session.transcript.turns[-1].end}")
        run.usages = list(map(usage_of, model.usages))
    return run


def with_stuffing(source: Path, *, for_the_cache: bool) -> Run:
    """The files, as they are at each turn, stand once ahead of the history.

    Arranged for the cache with foresight, those that change least come first, and the two spare markers go before the
    last two files.
    """
    run = Run()
    with connected() as (model, scratch):
        edited = Counter(path for step in steps(source, scratch / "rehearsal") for path in step.lines)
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
            model.script(step.answer)
            data, headers = json.dumps({**body, "stream": True}).encode(), {"x-api-key": model.api_key}
            with urlopen(Request(f"{model.url}/v1/messages", data, headers)) as response:
                response.read()
            history += [{"role": "user", "content": step.question}, {"role": "assistant", "content": step.answer}]
            run.needed += sum(map(len, step.lines.values()))
            run.given += sum(len(numbers) for path, numbers in step.lines.items() if path in paths)
        run.usages = list(map(usage_of, model.usages))
    return run


def text_block(text: str) -> dict[str, Any]:
    return {"type": "text", "text": text}


def main() -> None:
    source, card = Path(sys.argv[1]), model_card(Settings())
    runs = {
        "Wes": with_wes(source, slices=True),
        "search and ranged reads": with_wes(source, slices=False),
        "stuffing": with_stuffing(source, for_the_cache=False),
        "stuffing, arranged for the cache": with_stuffing(source, for_the_cache=True),
    }
    cached = {name: sum(card.cost(usage) or 0 for usage in run.usages) for name, run in runs.items()}
    plain = {name: sum(card.cost(Usage(usage.prompt)) or 0 for usage in run.usages) for name, run in runs.items()}
    for name, run in runs.items():
        print(
            f"{name}: {len(run.usages)} requests, {sum(run.usages, Usage()).prompt:,} input tokens, "
            f"{sum(run.usages[1:], Usage()).cache_hit_rate:.0%} cached after the first\n"
            f"  with caching ${cached[name]:.3f} ({cached[name] / cached['Wes']:.1f}), "
            f"without ${plain[name]:.3f} ({plain[name] / plain['Wes']:.1f})\n"
            f"  lines to change that it had without a tool: {run.given} of {run.needed}\n"
            f"  requests: {', '.join(f'{usage.prompt:,}' for usage in run.usages)}"
        )


if __name__ == "__main__":
    main()
