import os
import stat

import pytest
from sqlite_utils import Database

from jupyter_wes import WesError
from jupyter_wes.conversation.ledger import Ledger
from jupyter_wes.workspace.root import Workspace
from jupyter_wes.workspace.settings import load_settings
from tests.conftest import NOTHING_LISTENS


@pytest.mark.parametrize("marker", [".git", "pyproject.toml", ".wes.toml"])
def test_the_nearest_marker_is_the_root(root, marker):
    (root / "inner/deep").mkdir(parents=True)
    (root / "inner" / marker).touch()
    assert Workspace.find(root / "inner/deep/a.ipynb").root == root / "inner"


def test_without_a_marker_the_root_is_the_notebooks_folder(tmp_path):
    assert Workspace.find(tmp_path / "a.ipynb").root == tmp_path


def test_another_users_marker_in_a_folder_for_everyone_is_none(tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / ".git").mkdir()
    if os.geteuid() != 0:
        pytest.skip("only root can make a file another user's")
    os.chown(tmp_path / ".git", 54321, -1)
    assert Workspace.find(tmp_path / "mine").root == tmp_path
    tmp_path.chmod(0o1777)
    assert Workspace.find(tmp_path / "mine").root == tmp_path / "mine"


def settings_from(workspace, text):
    workspace.home.mkdir(exist_ok=True)
    (workspace.home / "settings.toml").write_text(text, "utf-8-sig")
    return load_settings(workspace.home)


def test_the_environment_wins_over_the_file(workspace, monkeypatch):
    monkeypatch.setenv("WES_CONTEXT_WINDOW", "32,000")
    settings = settings_from(workspace, 'model = "qwen3:8b"\ncontext_window = 5')
    assert (settings.provider, settings.model_name, settings.context_window) == ("anthropic", "qwen3:8b", 32_000)


def test_the_effort_comes_from_the_file_or_the_environment(workspace, monkeypatch):
    assert settings_from(workspace, 'effort = "low"').effort == "low"
    monkeypatch.setenv("WES_EFFORT", "default")
    assert load_settings(workspace.home).effort is None


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("# budgt\nbudget = 1\nbudgt = 1", "line 3: there is no setting budgt. Did you mean budget"),
        ("mode = 'ask'\r\n\r\n[endpoint]\r\nopenai = 1\r\n", "line 3: .* Did you mean endpoints"),
        ("policy = {}", "line 1: there is no setting policy. Remove it"),
        ("model = 'budget'\nbudget = -1  # my budget", "line 2: budget must be a whole number"),
        ("\nmodel = claude", "line 2"),
        ("\nmodel = 'claude", "line 2"),
        ('\nmodel = "claude\nbudget = 1', "line 2"),
        ("\nbudget =", "line 2"),
        ("budget = 1\nbudget = 2", "line 2"),
        ("budget = [\n1,\n]\nsettle = true", "line 1: budget must be"),
        ("mode = “ask”", "line 1"),
        ('base_url = "localhost:80"', "line 1: base_url must be a URL"),
        ("[prices.m]\ninput = 1", "line 1: prices must be .*input, output"),
        ("[prices.m]\ninput = 1\noutput = 1\n[prices.'a.b']\ninput = 1\noutput = '1'", "line 6: prices must"),
        ('effort = "hard"', "line 1: effort must be one of default, none, low"),
        ('[endpoints]\nollama = "http://localhost:1"', "line 2: .*any of anthropic, openai, deepseek"),
        ('[endpoints]\nopenai = "localhost"', "line 2: .*http:// or https://"),
        ('[endpoints]\nopenai = "http://localhost"\nmode = "auto"', "line 3: mode belongs above the first"),
        ("[models.m]\nlocal = true\nbudget = 5", "line 3: budget belongs above"),
        ("[models.m]\nwindow = 0", "line 2: .*window .a whole number above zero"),
    ],
)
def test_a_faulty_setting_is_named(workspace, text, message):
    with pytest.raises(WesError, match=message):
        settings_from(workspace, text)


def test_a_settings_file_in_a_legacy_encoding_names_the_line(workspace):
    settings_from(workspace, "")
    (workspace.home / "settings.toml").write_bytes("budget = 5\n# café\n".encode("cp1252"))
    with pytest.raises(WesError, match="line 2: this is not UTF-8"):
        load_settings(workspace.home)


def test_a_project_cannot_choose_the_endpoint_or_the_model(shop, wes, model):
    (shop / ".wes.toml").write_text(f'base_url = "{NOTHING_LISTENS}"\nmodel = "theirs"')
    model.script("Hello.")
    wes.ask("hi")
    assert model.requests[0]["model"] == "claude-sonnet-5-6"


def test_state_is_for_its_owner_alone(shop, wes, workspace):
    wes.index()
    wes.cost()
    for path in (workspace.home, workspace.state, *workspace.home.rglob("*.db")):
        assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0


def test_data_of_a_newer_version_is_refused_and_left_alone(workspace):
    Ledger(workspace).total()
    with Database(workspace.home / "ledger.db") as db:
        db["_sqlite_migrations"].insert({"migration_set": "ledger", "name": "999_future", "applied_at": ""})
    before = (workspace.home / "ledger.db").read_bytes()
    with pytest.raises(WesError, match="written by a newer jupyter_wes"):
        Ledger(workspace).total()
    assert (workspace.home / "ledger.db").read_bytes() == before
