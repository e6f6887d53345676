import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from jupyter_wes.cli import main
from jupyter_wes.cli.doctor import AREAS
from tests.support.asking import set_settings
from tests.support.environments import python_of


@pytest.fixture
def doctor(shop, monkeypatch):
    """The checks of one area that are not ok."""
    monkeypatch.chdir(shop)

    def run(area):
        monkeypatch.setattr("jupyter_wes.cli.doctor.AREAS", {area: AREAS[area]})
        result = CliRunner().invoke(main, ["doctor", "--json"], catch_exceptions=False)
        checks = json.loads(result.stdout)
        assert checks and result.exit_code == any(check["status"] == "failed" for check in checks)
        return [f"{c['status']}: {c['text']} {c['remedy']}" for c in checks if c["status"] != "ok"]

    return run


def add_kernel(name, program, language="python", **more):
    folder = Path(os.environ["JUPYTER_DATA_DIR"], "kernels", name)
    folder.mkdir(parents=True)
    spec = {"argv": [str(program), "-m", "ipykernel_launcher"], "display_name": name, "language": language, **more}
    (folder / "kernel.json").write_text(json.dumps(spec))


@pytest.mark.spawns
def test_a_healthy_install_passes_and_nothing_is_billed(shop, wes, model, monkeypatch):
    monkeypatch.chdir(shop)
    (shop / "ipykernel.py").write_text("open(__file__ + '.ran', 'w')")
    result = CliRunner().invoke(main, ["doctor"], catch_exceptions=False)
    assert result.exit_code == 0, result.stdout
    headings = [line for line in result.stdout.splitlines() if not line.startswith(" ")]
    assert headings == ["Install", "Kernels", "State", "Index", "Model"]
    assert "python3 has jupyter_wes" in result.stdout and "answers and serves claude-sonnet-5-6" in result.stdout
    assert (model.requests, wes.cost().requests, list(shop.glob("*.ran"))) == ([], 0, [])
    assert model.api_key not in result.output


@pytest.mark.spawns
def test_extensions_that_are_off_and_their_remedies(doctor, monkeypatch):
    monkeypatch.setenv("JUPYTER_PREFER_ENV_PATH", "0")
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent))
    config = Path(os.environ["JUPYTER_CONFIG_DIR"], "jupyter_server_config.json")
    config.parent.mkdir()
    config.write_text('{"ServerApp": {"jpserver_extensions": {"jupyter_wes": false}}}')
    subprocess.run([sys.executable, "-m", "jupyter", "labextension", "disable", "--level=user", "jupyter-wes"])
    server, lab = doctor("install")
    assert server.startswith(f"failed: The server extension is disabled in {config.parent}")
    assert lab.startswith(f"failed: The lab extension is disabled in {config.parent}")
    monkeypatch.setenv("JUPYTER_PREFER_ENV_PATH", "1")
    assert server in doctor("install")
    config.write_text(config.read_text().replace("false", "true"))
    page = config.parent / "labconfig/page_config.json"
    page.write_text(page.read_text().replace("true", "false"))
    assert doctor("install") == []


def test_a_stale_extension_a_wrong_package_and_another_jupyter(doctor, tmp_path, monkeypatch):
    stale = tmp_path / "old/labextensions/jupyter-wes"
    stale.mkdir(parents=True)
    (stale / "package.json").write_text('{"version": "0.0.1"}')
    (tmp_path / "old/filelock-1.0.dist-info").mkdir()
    (tmp_path / "old/filelock-1.0.dist-info/METADATA").write_text("Name: filelock\nVersion: 1.0\n")
    (tmp_path / "old/jupyter").touch(0o755)
    for variable in ("JUPYTER_PATH", "PATH"):
        monkeypatch.setenv(variable, str(tmp_path / "old"))
    monkeypatch.syspath_prepend(tmp_path / "old")
    package, extension, command = doctor("install")
    assert "and 1.0 is installed" in package and "-m pip install 'filelock>=" in package
    assert f"{stale} is version 0.0.1" in extension
    assert command.startswith("note: `jupyter` is") and "-m jupyterlab" in command


@pytest.mark.spawns
def test_each_kind_of_kernel(doctor, tmp_path):
    (tmp_path / "broken/jupyter_wes").mkdir(parents=True)
    (tmp_path / "broken/jupyter_wes/__init__.py").write_text("import gone")
    add_kernel("a", sys.executable, env={"PYTHONPATH": str(tmp_path / "broken")})
    add_kernel("b", python_of("plain"))
    add_kernel("c", python_of("ipykernel6"))
    add_kernel("d", tmp_path / "deleted/python")
    add_kernel("e", "submit-job")
    add_kernel("f", "R", "R")
    broken, plain, old, gone, wrapped = [check for check in doctor("kernels") if check.split()[1] in "abcdef"]
    assert broken.startswith("failed: a has a jupyter_wes that does not load") and "gone" in broken
    assert "helper kernel" in plain and f"{python_of('plain')} -m pip install" in plain
    assert "the chat waits" in old and "'ipykernel>=7'" in old
    assert "jupyter kernelspec remove d" in gone
    assert "was not tried" in wrapped


@pytest.mark.spawns
def test_faulty_state(doctor, wes, workspace):
    wes.cost()
    set_settings("\nbudgt = 1")
    (workspace.home / "ledger.db").write_bytes(b"no database" * 500)
    for path in (workspace.home, workspace.home / "ledger.db"):
        path.chmod(0o755)
    exposed, settings, ledger = doctor("state")
    assert "line 2" in settings and "ledger.db" in ledger
    assert doctor("model") == ["note: Not checked, since the settings do not open. "]
    subprocess.run(shlex.split(exposed[exposed.index("chmod") :]), check=True)
    assert len(doctor("state")) == 2


def test_the_index_names_what_it_skips_and_ignores(doctor, shop):
    assert doctor("index") == []
    (shop / "bad.ipynb").write_text("{")
    (shop / ".wes.toml").write_text('exclude = []\nmodel = "theirs"')
    ignored, skipped = doctor("index")
    assert "line 2: model is ignored" in ignored and "bad.ipynb" in skipped
    for marker in (".wes.toml", "pyproject.toml"):
        (shop / marker).unlink()
    assert "No project is marked" in doctor("index")[0]


def test_each_fault_of_a_model(doctor, model, monkeypatch):
    monkeypatch.setenv("WES_CONTEXT_WINDOW", str(model.window * 2))
    assert f"the server has {model.window:,}" in doctor("model")[0]
    monkeypatch.delenv("WES_CONTEXT_WINDOW")
    monkeypatch.setenv("WES_MODEL", "claude-sonet")
    missing, price = doctor("model")
    assert "has no model claude-sonet" in missing and price.startswith("note: Its price is unknown")
    monkeypatch.delenv("WES_MODEL")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-ant-wrong-0123456789")
    (refused,) = doctor("model")
    assert refused.startswith("failed") and "ANTHROPIC_API_KEY wins over" in refused and "wrong-0123" not in refused
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    assert "has no key" in doctor("model")[0]
