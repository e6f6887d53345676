"""Results for people and for programs."""

import json
from typing import TYPE_CHECKING

import click

from jupyter_wes.base.text import plural, printable
from jupyter_wes.graph.model import Reference, place
from jupyter_wes.llm.usage import Spending
from jupyter_wes.widgets.text import omitted_line

if TYPE_CHECKING:
    from jupyter_wes.context.items import Slice

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def say(text: str, *, err: bool = False) -> None:
    click.echo(printable(text), err=err)


def print_json(value: object) -> None:
    click.echo(json.dumps(value, indent=2))


def spending_json(spending: Spending) -> dict[str, object]:
    return {
        "cost": spending.cost,
        "usage": spending.usage.to_json(),
        "requests": spending.requests,
        "incomplete": spending.incomplete,
    }


def print_references(references: list[Reference]) -> None:
    places = [place(r.path, r.cell, r.line) for r in references]
    width = min(max(map(len, places)), 50)
    for where, reference in zip(places, references, strict=True):
        say(f"{where:<{width}}  {reference.confidence:<8}  {reference.name}: {reference.reason}")


def print_slice(chosen: "Slice") -> None:
    for item in chosen.items:
        say(f"# {item.name}  {item.place}  ({item.reason}; {item.tokens:,} tokens)\n{item.text}\n")
    if not chosen.items and not chosen.omitted:
        say("Nothing in this project matches the question.")
    else:
        say(f"{plural(len(chosen.items), 'item')}, {chosen.tokens:,} tokens. {omitted_line(chosen)}".rstrip())
