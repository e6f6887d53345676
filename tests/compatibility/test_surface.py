"""Pins the public API, the commands and their JSON, the magic, the routes and the settings."""

import json
from pathlib import Path

from jupyter_wes.cli import doctor
from tests.compatibility import surface
from tests.compatibility.views import as_json, wes
from tests.standin import Reply
from tests.support.asking import SETTLEMENT, edit, notes

PINNED = Path(__file__).with_name("surface.txt")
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


def test_nothing_released_is_gone_and_nothing_new_is_unpinned(shop, model, monkeypatch):
    monkeypatch.setattr(doctor, "AREAS", {"index": doctor.AREAS["index"]})
    (shop / "bad.ipynb").write_text("{")
    model.script(Reply(tools=[edit("shop/orders.py", "sum(", "max(")]), "Done.")
    model.whenever(SETTLEMENT, notes(("conventions", QUESTION, QUESTION)))
    now = {*surface.json_fields("graph export", json.loads(wes(shop, "graph", "export").splitlines()[0]))}
    for command, arguments in WITH_JSON.items():
        now |= {*surface.json_fields(command, as_json(shop, *command.split(), *arguments))}
    for part in (surface.python_api, surface.lessons, surface.commands, surface.magics, surface.configuration):
        now |= {*part()}
    now |= {*surface.routes(shop)}

    pinned = set(PINNED.read_text().splitlines())
    assert not pinned - now, "Programs rely on these:\n" + "\n".join(sorted(pinned - now))
    new = "\n".join(sorted(now - pinned))
    assert not new, f"If these are meant to last, and none is newly required, add them to {PINNED.name}:\n{new}"
