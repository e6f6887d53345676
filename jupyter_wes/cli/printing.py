"""What the commands print: results for people and for programs, and the progress of indexing."""

import json
import sys
import time
from typing import TYPE_CHECKING, Self

import click

from jupyter_wes.base.text import printable
from jupyter_wes.graph.model import Reference, place
from jupyter_wes.llm.usage import Spending
from jupyter_wes.widgets.text import item_line, slice_size

if TYPE_CHECKING:
    from rich.progress import Progress

    from jupyter_wes.context.items import Slice

_QUIET_SECONDS = 0.5
_SECONDS_BETWEEN_LINES = 5
_PLACE_WIDTH = 50

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def say(text: str, *, err: bool = False) -> None:
    click.echo(printable(text), err=err)


def print_json(value: object) -> None:
    click.echo(json.dumps(value, indent=2))


def print_result(text: str, fields: object, as_json: bool) -> None:
    if as_json:
        print_json(fields)
    else:
        say(text)


def spending_json(spending: Spending) -> dict[str, object]:
    return {
        "cost": spending.cost,
        "usage": spending.usage.to_json(),
        "requests": spending.requests,
        "incomplete": spending.incomplete,
    }


def print_references(references: list[Reference]) -> None:
    places = [place(r.path, r.cell, r.line) for r in references]
    width = min(max(map(len, places)), _PLACE_WIDTH)
    for where, reference in zip(places, references, strict=True):
        say(f"{where:<{width}}  {reference.confidence:<8}  {reference.name}: {reference.reason}")


def print_slice(chosen: "Slice") -> None:
    for item in chosen.items:
        say(f"# {item_line(item)}\n{item.text}\n{item.notes}")
    if not chosen.items and not chosen.omitted:
        say("Nothing in this project matches the question.")
    else:
        say(slice_size(chosen))


class IndexProgress:
    """A bar on standard error, shown only once the work has turned out to be long."""

    def __init__(self) -> None:
        self._next_report = time.monotonic() + _QUIET_SECONDS
        self._bar: Progress | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar:
            self._bar.stop()

    def update(self, done: int, total: int) -> None:
        if time.monotonic() < self._next_report:
            return
        if not sys.stderr.isatty():
            print(f"Indexing: {done / total:.0%}", file=sys.stderr)
            self._next_report = time.monotonic() + _SECONDS_BETWEEN_LINES
            return
        if self._bar is None:
            from rich.console import Console
            from rich.progress import Progress

            self._bar = Progress(console=Console(stderr=True), transient=True)
            self._bar.add_task("Indexing")
            self._bar.start()
        self._bar.update(self._bar.task_ids[0], completed=done, total=total)
