import json

import nbformat
import pytest
from click.testing import CliRunner

from jupyter_wes.cli import main
from notebooks.refresh import offline_kernel


def lessons(*arguments):
    return CliRunner().invoke(main, ["lessons", *map(str, arguments)], catch_exceptions=False)


def test_solutions_come_on_request_and_a_students_work_is_kept(tmp_path):
    folder = tmp_path / "课程 one"
    copied = json.loads(lessons(folder, "--json").stdout)["copied"]
    assert [name[0] for name in copied if name[0].isdigit()] == list("123456")
    assert {"README.md", "shop/.wes.toml", "shop/tour.ipynb"} <= set(copied)
    assert not [name for name in copied if "solutions" in name or name == "refresh.py"]
    (folder / "5-turn-30.ipynb").write_text("mine")
    again = json.loads(lessons(folder, "--solutions", "--json").stdout)
    assert [name.partition("/")[0] for name in again["copied"]] == ["solutions"] * 6
    assert (again["kept"], (folder / "5-turn-30.ipynb").read_text()) == (["5-turn-30.ipynb"], "mine")
    assert "a file is where a folder must be" in lessons(folder / "README.md/below").stderr


@pytest.mark.spawns
def test_the_tour_runs_without_a_key(tmp_path):
    lessons(tmp_path / "course")
    tour = tmp_path / "course/shop/tour.ipynb"
    notebook = nbformat.read(tour, 4)
    with offline_kernel(tour.parent) as execute:
        execute(notebook)
    shown = json.dumps([cell.get("outputs") for cell in notebook.cells])
    assert all(
        text in shown for text in ("renew_subscriptions", "GiftCard.pay", "basket: dict, 2 items", "Conversation")
    )
