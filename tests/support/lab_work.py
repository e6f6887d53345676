"""Approving in a real page, and reading its documents."""

import json
from contextlib import suppress

from playwright.sync_api import expect

from tests.support.jupyter import wait_for


def saved_cells(file):
    def whole():
        with suppress(ValueError):  # Jupyter saves in place, so the file may be half written.
            return json.loads(file.read_bytes())

    return wait_for(whole)["cells"]


def saved(file):
    return ["".join(cell["source"]) for cell in saved_cells(file)]


def live(lab, path):
    return lab.page.evaluate(
        """path => {
          const { context } = [...jupyterapp.shell.widgets('main')].find(w => w.context?.path === path);
          const model = context.model.sharedModel;
          return model.cells?.map(cell => cell.getSource()) ?? model.getSource();
        }""",
        path,
    )


def proposal(place, title):
    waiting = place.locator(".wes-waiting", has_text=title)
    expect(waiting).to_be_visible()
    return waiting


def accept(place, title, button="Accept"):
    proposal(place, title).get_by_role("button", name=button, exact=True).click()
