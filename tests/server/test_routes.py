"""Every route of a running server, against Jupyter's authentication and authorization and the server's root."""

import json
import os
import shutil
from contextlib import suppress
from pathlib import Path

import httpx2
import psutil
import pytest

from jupyter_wes.server.indexes import NotServedError, served_workspace
from tests.support.asking import set_settings
from tests.support.jupyter import Server, wait_for
from tests.support.projects import write_files

# A new route fails the test until its rights are listed here.
RIGHTS = {
    ("GET", "wes/api/status"): {"read:contents"},
    ("POST", "wes/api/helper-kernel"): {"write:kernels", "execute:kernels"},
    ("POST", "wes/api/stale"): {"execute:kernels"},
    ("GET", "wes/api/settings"): {"read:config"},
    ("PUT", "wes/api/settings"): {"write:config", "execute:kernels", "write:contents"},
}
ABOUT_CELLS = {
    "language": "R",
    "cells": [{"position": 1, "id": "a", "code": "x <- 2"}],
    "runs": [{"number": 1, "cell_id": "a", "code": "x <- 1"}],
    "question": {"ask": "marks"},
}
PROBE = (
    "--ServerApp.authorizer_class=probe.DenyingAuthorizer",
    "--ServerApp.jpserver_extensions=probe=True",
    "--ServerApp.reraise_server_extension_failures=True",
)


def started_by(server):
    """The watchers and kernels. JupyterLab has children of its own."""
    commands = []
    for child in psutil.Process(server.pid).children():
        with suppress(psutil.NoSuchProcess):
            commands.append(child.cmdline())
    return [command for command in commands if {"jupyter_wes.server.watcher", "ipykernel_launcher"} & set(command)]


@pytest.mark.spawns
def test_every_route_refuses_a_stranger_a_forged_request_and_a_missing_right(shop, tmp_path, workspace, monkeypatch):
    (tmp_path / "importable").mkdir()
    shutil.copy(Path(__file__).with_name("probe.py"), tmp_path / "importable")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "importable"), prepend=os.pathsep)
    shutil.rmtree(workspace.home)  # A refused request must not make it.
    with Server(shop, tmp_path, arguments=PROBE) as server, httpx2.Client(trust_env=False, timeout=90) as browser:

        def send(client, method, route, headers):
            fields = ABOUT_CELLS if route.endswith("stale") else {"mode": "auto"}
            body = {"content": json.dumps(fields)} if method != "GET" else {}
            return client.request(method, server.url + route, headers=headers, **body)

        def status_as_stranger(method, route, headers):
            with httpx2.Client(trust_env=False, timeout=90) as stranger:
                return send(stranger, method, route, headers).status_code

        token = {"Authorization": f"token {server.token}"}
        assert {tuple(route) for route in server.request("probe/routes")[1]["routes"]} == RIGHTS.keys()
        browser.get(f"{server.url}lab?token={server.token}")
        xsrf = {"X-XSRFToken": browser.cookies["_xsrf"]}
        for (method, route), rights in RIGHTS.items():
            refused = [{}, {"Authorization": "token wrong"}, {**xsrf, "Cookie": f"_xsrf={xsrf['X-XSRFToken']}"}]
            refused += [{**token, "X-Deny": right} for right in ("all", *rights)]
            assert [status_as_stranger(method, route, headers) for headers in refused] == [403] * len(refused), route
            assert send(browser, method, route, {**xsrf, "Origin": "http://127.0.0.1:9"}).status_code in (403, 404)
            if method != "GET":
                assert send(browser, method, route, {}).status_code == 403
        assert not started_by(server)
        assert not workspace.home.exists()

        assert [send(browser, *route, xsrf).status_code for route in RIGHTS] == [200] * len(RIGHTS)
        (mark,) = send(browser, "POST", "wes/api/stale", xsrf).json()["result"]
        assert (mark["id"], mark["causes"]) == ("a", ["edited since it ran"])
        broken = browser.post(f"{server.url}wes/api/stale", content="{", headers=xsrf)
        assert (broken.status_code, broken.json()) == (400, {"message": "The body is not valid JSON."})
        lower = browser.put(
            f"{server.url}wes/api/settings", json={"budget": 9}, headers={**xsrf, "X-Deny": "write:contents"}
        )
        assert lower.json()["values"]["budget"] == 9


@pytest.mark.spawns
def test_the_status_of_a_server_inside_a_repository(shop, tmp_path, workspace):
    served = shop / "shop"
    write_files(tmp_path, "# --- elsewhere/a.py\ndef far(): ...\n")
    write_files(served, "# --- .hidden/a.py\n# --- broken/.wes.toml\nexclude = 1\n")
    (served / "shared").symlink_to(tmp_path / "elsewhere")
    with Server(served, tmp_path) as server:
        behind = [server.index_status(path) for path in ("shared", "shared/a.py", "shared/missing.py")]
        assert behind == [behind[0]] * 3
        assert (behind[0]["state"], behind[0]["workspace"]) == ("unwatched", "")
        assert [server.request(f"wes/api/status?path={path}")[0] for path in (".hidden", "../tests")] == [404] * 2
        assert not started_by(server)

        wait_for(lambda: server.index_status("orders.py")["state"] == "ready")
        assert (server.index_status()["workspace"], len(started_by(server))) == (shop.name, 1)
        message = wait_for(lambda: server.index_status("broken").get("message"))
        assert message.startswith("broken/.wes.toml, line 1: exclude must be")

        for damaged in ('api_key = "sk-PRIVATE"', "model = sk-PRIVATE", 'base_url = "ftp://me:PRIVATE@host"'):
            set_settings(damaged)
            for reply in (server.request("wes/api/settings"), server.request("wes/api/settings", "PUT", {"budget": 1})):
                assert (reply[0], "PRIVATE" in reply[1]["message"]) == (400, False)


@pytest.fixture
def served(shop, tmp_path):
    """A root that is itself reached through a link, as home folders often are."""
    write_files(tmp_path, "# --- elsewhere/a.py\n# --- project/.hidden/inner/a.py\n")
    for name, target in {
        "out": "../elsewhere",
        "far.py": "../elsewhere/a.py",
        "plain": ".hidden",
        "loop": "loop",
    }.items():
        (shop / name).symlink_to(target)
    (tmp_path / "home").symlink_to(shop)
    return tmp_path / "home"


@pytest.mark.parametrize(
    "path",
    [
        "..",
        "../project",
        "out/..",
        "shop/../..",
        "{root}",
        "{root}/shop",
        "a\0",
        "x" * 5000,
        "loop",
        "loop/a",
        "missing",
    ],
    ids=lambda path: repr(path[:12]),
)
def test_a_path_that_is_not_the_servers(served, shop, path):
    with pytest.raises(NotServedError):
        served_workspace(served, path.format(root=shop), allow_hidden=True)


@pytest.mark.parametrize("path", [".hidden", ".hidden/inner/a.py", "plain/inner", ".wes.toml"])
def test_hidden_files_follow_the_servers_choice(served, workspace, path):
    assert served_workspace(served, path, allow_hidden=True) == workspace
    with pytest.raises(NotServedError):
        served_workspace(served, path, allow_hidden=False)


def test_a_link_to_a_file_is_where_it_lies_and_one_to_a_folder_is_not_followed(served, workspace):
    assert [served_workspace(served, path, False) for path in ("", "/shop/", "far.py")] == [workspace] * 3
    assert [served_workspace(served, path, False) for path in ("out", "out/a.py")] == [None] * 2
