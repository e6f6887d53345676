import json
import shutil

import pytest
from click.testing import CliRunner

from jupyter_wes.cli import main
from jupyter_wes.memory.store import Memories
from tests.support.state import KEY, lesson


@pytest.fixture
def run(shop, monkeypatch):
    monkeypatch.chdir(shop / "shop")
    return lambda *arguments: CliRunner().invoke(main, ["memory", *arguments], catch_exceptions=False)


def as_json(result):
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)


def test_an_entrys_life(run):
    assert "Nothing is remembered" in run().stdout
    assert run("add", "Use pandas").stdout == "Remembered as 1 in conventions.\n"
    assert run("add", "use pandas.").stdout == "Already remembered as 1 in conventions.\n"
    assert "It supersedes 1: use pandas." in run("add", "Never use pandas", "--layer", "decisions", "--pin").stdout
    assert run().stdout.startswith("decisions\n  2  Never use pandas  (user, pinned; ")
    assert "superseded by 2" in run("list", "--history").stdout
    assert as_json(run("unpin", "2", "--json"))["pinned"] is False
    assert as_json(run("--json", "pin", "2"))["pinned"] is True
    assert as_json(run("edit", "2", "金额不用 pandas", "--json"))["layer"] == "decisions"
    run("edit", "2", "--layer", "about_me")
    (row,) = as_json(run("list", "--search", "金额", "--layer", "about_me", "--json"))
    assert (row["id"], row["text"], row["source"]) == (2, "金额不用 pandas", "user")
    assert row["tokens"] > 10
    assert as_json(run("forget", "2", "--json")) == {"forgotten": [1, 2]}
    assert as_json(run("--json")) == []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["add", f"Use {KEY}"], "credential"),
        (["add", ""], "empty"),
        (["add", "Use ruff", "--layer", "environment"], "written by code"),
        (["add", "Use ruff", "--layer", "rules"], "conventions"),
        (["forget", "7"], "no memory 7"),
        (["edit", "7"], "Give the new TEXT"),
        (["import", "missing.json"], "No such file"),
        (["import", "payments.py"], "not a memory export"),
        (["export", "missing/out.json"], "Cannot write"),
        (["adopt", "missing"], "No memory was left"),
    ],
    ids=range(10),
)
def test_errors(run, arguments, message):
    result = run(*arguments)
    assert (result.exit_code != 0, result.stdout) == (True, "")
    assert message in result.stderr
    assert KEY not in result.stderr


def test_listing_compares_lessons_with_the_code(run, shop, workspace):
    Memories(workspace).add(lesson("It is not idempotent", "shop/payments.py::Card.charge"))
    (shop / "shop/payments.py").write_text("")
    assert "about shop/payments.py::Card.charge, stale" in run("list").stdout


def test_export_import_and_adopt(run, shop, monkeypatch, tmp_path):
    run("add", "金额用 Decimal")
    file = tmp_path / "out.json"
    run("export", str(file))
    assert run("export").stdout_bytes == file.read_bytes()
    assert run("import", str(file)).stdout == "0 added, 1 already known, 0 superseded, 0 refused.\n"
    monkeypatch.chdir(tmp_path)
    monkeypatch.chdir(shop.rename(tmp_path / "renamed"))
    assert as_json(run("adopt", "--json")) == []
    assert as_json(run("adopt", "../project", "--json"))["merged"] == [1]  # It has come by itself.
    (tmp_path / "other").mkdir()
    monkeypatch.chdir(tmp_path / "other")
    shutil.rmtree(tmp_path / "renamed")
    assert as_json(run("adopt", "--json")) == [{"root": str(tmp_path / "renamed"), "entries": 1}]
    assert as_json(run("adopt", "../renamed", "--json"))["added"] == [1]
    assert "金额用 Decimal" in run().stdout
