"""surface.txt pins what the user docs and the lessons' notebooks show, and nothing else."""

import json
from pathlib import Path

import pytest

from jupyter_wes.cli import doctor
from tests.compatibility import surface
from tests.compatibility.views import as_json, wes
from tests.standin import Reply
from tests.support.asking import SETTLEMENT, edit, notes

PINNED = set(Path(__file__).with_name("surface.txt").read_text().splitlines())
QUESTION = "Never use floats in `total`."
WITH_JSON = {
    "index": [],
    "callers": ["total"],
    "callees": ["checkout"],
    "impact": ["total"],
    "context": ["explain checkout", "--budget", "60"],
    "connect": [],
    "ask": [QUESTION, "--conversation", "c", "--yes"],
    "conversations": [],
    "settle": ["c"],
    "undo": [],
    "cost": ["--by", "request"],
    "memory add": ["Use polars"],
    "memory list": [],
    "lessons": ["course"],
    "doctor": [],
}


@pytest.fixture
def names(shop):
    """The docs list all of these."""
    parts = (surface.python_api(), surface.commands(), surface.magics(), surface.configuration(), surface.routes(shop))
    return {line for part in parts for line in part}


@pytest.fixture
def json_fields(shop, model, monkeypatch):
    monkeypatch.setattr(doctor, "AREAS", {"index": doctor.AREAS["index"]})
    (shop / "bad.ipynb").write_text("{")
    model.script(Reply(tools=[edit("shop/orders.py", "sum(", "max(")]), "Done.")
    model.whenever(SETTLEMENT, notes(("conventions", QUESTION, QUESTION)))
    fields = set(surface.json_fields("graph export", json.loads(wes(shop, "graph", "export").splitlines()[0])))
    for command, arguments in WITH_JSON.items():
        fields.update(surface.json_fields(command, as_json(shop, *command.split(), *arguments)))
    return fields


def test_nothing_pinned_is_gone(names, json_fields):
    gone = PINNED.difference(names, json_fields, surface.python_members(), surface.lessons())
    assert not gone, "Programs rely on these:\n" + "\n".join(sorted(gone))


def test_every_command_option_setting_and_name_in_a_notebook_is_pinned(names):
    """A JSON field or a member of a class is pinned only once the docs show it."""
    new = "\n".join(sorted(names.union(surface.used_by_notebooks()) - PINNED))
    assert not new, f"If these are meant to last, and none is newly required, add them to surface.txt:\n{new}"
