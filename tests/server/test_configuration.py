import pytest

from tests.support.asking import set_settings
from tests.support.jupyter import Server

ROUTE = "wes/api/settings"


@pytest.mark.spawns
def test_only_the_listed_settings_are_read_and_changed(shop, tmp_path, workspace, monkeypatch):
    monkeypatch.setenv("WES_MODE", "read-only")
    before = 'budget = 3000  # Mine.\n\n[endpoints]\nopenai = "http://127.0.0.1:9"\n'
    set_settings(before)
    file = workspace.home / "settings.toml"
    with Server(shop, tmp_path, base_url="/user/a%40b/") as server:
        assert server.request(ROUTE, token=False)[0] == 403
        assert server.request(ROUTE, "PUT", {"mode": "auto"}, token=False)[0] == 403
        for body in ({"model": "x"}, {"budget": 1, "mode": "wild"}, {"budget": None}, {"day_limit": -1}, [], None):
            assert server.request(ROUTE, "PUT", body)[0] == 400
        assert file.read_text() == before

        status, form = server.request(ROUTE, "PUT", {"budget": 500, "turn_limit": None})
        assert (status, form["overridden"]) == (200, {"mode": "WES_MODE"})
        assert form["values"] == {
            **{"mode": "read-only", "send_outputs": True, "send_values": False},
            **{"budget": 500, "turn_limit": None, "day_limit": 20},
        }
        assert file.read_text() == before.replace("3000  # Mine.\n", "500  # Mine.\nturn_limit = inf\n")

        set_settings("budget = ")
        status, reply = server.request(ROUTE)
        assert (status, str(file) in reply["message"]) == (400, True)
