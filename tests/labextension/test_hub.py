"""Two users of one hub, in real Chromium, under an administrator's policy."""

import sqlite3
import stat
from contextlib import closing

from playwright.sync_api import expect

from tests.conftest import NOTHING_LISTENS
from tests.standin import Reply
from tests.support.asking import edit, everything
from tests.support.hub import Hub
from tests.support.projects import SHOP, write_files, write_notebook

FIRST, SECOND = "a@b.example", "茶-2"
CHEAP = "claude-haiku-4-5-20251001"
ROUTES = (("GET", "status"), ("GET", "settings"), ("PUT", "settings"), ("POST", "helper-kernel"))


def state_of(hub, user):
    return hub.home(user) / ".local/share/jupyter/wes"


def requests_of(hub, user):
    with closing(sqlite3.connect(state_of(hub, user) / "ledger.db")) as db:
        return db.execute("SELECT workspace, count(*) FROM requests GROUP BY 1").fetchall()


def status(lab, server, method, route):
    """With all that this browser has: its cookies, and its own server's token."""
    token = lab.page.evaluate("jupyterapp.serviceManager.serverSettings.token")
    how = {"method": method, "headers": {"Authorization": f"token {token}"}, "data": None if method == "GET" else "{}"}
    return lab.page.request.fetch(f"{server}wes/api/{route}", max_redirects=0, **how).status


def test_two_users_have_their_own_index_memory_and_ledger(browser, model, tmp_path):
    policy = [f"--Wes.base_url={model.url}", f"--Wes.models={CHEAP}", "--Wes.mode=ask", "--Wes.day_limit=0.015"]
    environment = {"ANTHROPIC_API_KEY": model.api_key, "WES_OFFLINE": "1", "WES_BASE_URL": NOTHING_LISTENS}
    hub = Hub(tmp_path, policy, environment)
    for user, only in ((FIRST, "brew"), (SECOND, "steep")):
        write_files(hub.home(user) / "work", SHOP)
        (hub.home(user) / "work/own.py").write_text(f"def {only}():\n    return 1\n")
        write_notebook(hub.home(user) / "work/a.ipynb", "x = 1", "%wes --mode auto")
    with hub, browser.new_context() as one, browser.new_context() as other:
        first = hub.log_in(one, FIRST, "work/a.ipynb").open_sidebar()
        expect(first.status).to_contain_text("ready")
        expect(first.sidebar.locator('[name="mode"] option')).to_have_count(2)
        first.ask("/remember We weigh tea in grams.")
        expect(first.sidebar).to_contain_text("grams")
        model.script(Reply(tools=[edit("a.ipynb", "x = 1", "x = 2"), ("run", {"cell": 1})]), "Done.")
        first.ask("see brew and steep, and set x")
        first.button("Accept").click()
        first.button("Run").click()
        expect(first.turns.first).to_contain_text("Done.")
        assert first.sources()[0] == "x = 2"
        first.button("Undo").click()
        expect(first.cells.first).to_contain_text("x = 1")
        first.run_cell(2)
        expect(first.output(2)).to_contain_text("Your administrator allows only the mode read-only or ask")

        second = hub.log_in(other, SECOND, "work/a.ipynb").open_sidebar()
        model.script("word " * 3500)
        second.ask("see brew and steep")
        expect(second.turns.first.locator(".wes-meter")).to_be_visible()
        second.ask("more")
        expect(second.turns.nth(1)).to_contain_text("which your administrator has set")
        expect(second.button("Continue")).to_have_count(0)
        model.script("Still here.")
        first.ask("and me?")
        expect(first.turns.nth(1)).to_contain_text("Still here.")

        for lab, user, expected in ((first, FIRST, 200), (first, SECOND, 403), (second, FIRST, 403)):
            assert {status(lab, hub.server_of(user), *route) for route in ROUTES} == {expected}
        assert status(second, hub.server_of(SECOND), "GET", f"status?path=../{FIRST}/work") == 404

    mine, _, theirs, _ = map(everything, model.requests)
    assert [word in mine for word in ("def brew", "grams", "def steep")] == [True, True, False]
    assert [word in theirs for word in ("def brew", "grams", "def steep")] == [False, False, True]
    assert {request["model"] for request in model.requests} == {CHEAP}
    for user, count in ((FIRST, 3), (SECOND, 1)):
        assert requests_of(hub, user) == [(str(hub.home(user) / "work"), count)]
        stored = [state_of(hub, user), *state_of(hub, user).rglob("*")]
        assert [path for path in stored if stat.S_IMODE(path.stat().st_mode) & 0o077] == []
    assert model.api_key not in hub.log.read_text()
