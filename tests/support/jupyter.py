"""A real JupyterLab server, a real kernel and a page on them, driven as a user would."""

import json
import os
import secrets
import shutil
import socket
import subprocess
import sys
import time
import urllib.error
import urllib.parse
import urllib.request
from contextlib import contextmanager
from pathlib import Path

from jupyter_client.kernelspec import KernelSpec, KernelSpecManager
from jupyter_client.manager import KernelManager
from playwright.sync_api import expect

expect.set_options(timeout=30_000)

VIEWPORT = {"width": 1400, "height": 900}


def wait_for(condition, seconds=45):
    deadline = time.monotonic() + seconds
    pause = 0.002
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(pause)
        pause = min(pause * 2, 0.05)
    return result


_NO_LANGUAGE_SERVERS = "--LanguageServerManager.autodetect=False"  # The search for them starts other programs.
FRONT_END_ARGUMENTS = {
    "jupyterlab": (
        "--LabApp.expose_app_in_browser=True",
        "--LabApp.news_url=None",
        "--LabApp.extension_manager=readonly",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        _NO_LANGUAGE_SERVERS,
    ),
    "notebook": ("--JupyterNotebookApp.expose_app_in_browser=True", _NO_LANGUAGE_SERVERS),
}


def decline_news(config):
    """Or the question covers the composer."""
    notices = config / "lab/user-settings/@jupyterlab/apputils-extension"
    notices.mkdir(parents=True, exist_ok=True)
    (notices / "notification.jupyterlab-settings").write_text('{"fetchNews": "false"}')


class Server:
    def __init__(self, root, scratch, base_url="/", arguments=(), python=sys.executable, front_end="jupyterlab"):
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port = probe.getsockname()[1]
        self.token = f"t{secrets.token_hex(8)}"
        self.url = f"http://127.0.0.1:{port}{base_url}"
        self.log = scratch / "server.log"
        self._root = root
        self._variables = {}  # Beyond those of the test.
        self._command = [
            *(python, "-P", "-m", front_end, "--no-browser", "--allow-root", "--ip=127.0.0.1", f"--port={port}"),
            *(f"--IdentityProvider.token={self.token}", f"--ServerApp.base_url={base_url}"),
            "--ServerApp.port_retries=0",
            *FRONT_END_ARGUMENTS[front_end],
            *arguments,
        ]

    def __enter__(self):
        environment = os.environ | self._variables
        decline_news(Path(environment["JUPYTER_CONFIG_DIR"]))
        with self.log.open("ab") as log:
            self._process = subprocess.Popen(self._command, cwd=self._root, env=environment, stdout=log, stderr=log)

        def is_up():
            assert self._process.poll() is None, self.log.read_text()
            try:
                return self.request("api/status")[0] == 200
            except OSError:
                return False

        try:
            wait_for(is_up)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self._process.terminate()
        try:
            self._process.wait(20)
        except subprocess.TimeoutExpired:
            self._process.kill()

    @property
    def pid(self):
        return self._process.pid

    def request(self, route, method="GET", body=None, token=True):
        headers = {"Authorization": f"token {self.token}"} if token else {}
        data = None if body is None else json.dumps(body).encode()
        try:
            response = urllib.request.urlopen(urllib.request.Request(self.url + route, data, headers, method=method))
        except urllib.error.HTTPError as error:
            response = error
        with response:
            text = response.read()
        return response.status, json.loads(text) if text.startswith((b"{", b"[")) else None

    def index_status(self, path=""):
        return self.request(f"wes/api/status?path={urllib.parse.quote(path)}")[1]


class SharedServer(Server):
    """Serves one test after another, with the help of the extension in `next_test.py`."""

    def __init__(self, root, scratch, **options):
        super().__init__(root, scratch, **options)
        self._config = scratch / "config"
        self._variables = {
            "JUPYTER_CONFIG_DIR": str(self._config),
            "JUPYTER_DATA_DIR": str(scratch / "data"),
            "PYTHONPATH": str(Path(__file__).parents[2]),
        }
        extensions = self._config / "jupyter_server_config.d"
        extensions.mkdir(parents=True)
        enabled = {"ServerApp": {"jpserver_extensions": {"tests.support.next_test": True}}}
        (extensions / "next_test.json").write_text(json.dumps(enabled))

    @contextmanager
    def for_one_test(self):
        self._reset()  # Also now: the last test's page may have asked for a kernel as it closed.
        shutil.rmtree(self._config / "lab")  # The layout and the user's settings.
        decline_news(self._config)
        try:
            yield self
        finally:
            self._reset()

    def _reset(self):
        assert self.request("next-test", "POST", dict(os.environ))[0] == 200, self.log.read_text()


class Lab:
    """One browser tab."""

    def __init__(self, page, server):
        self.page = page
        self.server = server
        self.sidebar = page.locator("#wes-sidebar")
        self.composer = self.sidebar.locator(".wes-composer textarea")
        self.turns = self.sidebar.locator(".wes-transcript > div.wes-turn")
        self.cells = page.locator(".jp-NotebookPanel:not(.lm-mod-hidden) .jp-Cell")
        self.options = self.sidebar.get_by_role("listbox").locator(".wes-option-label")
        self.announced = page.locator(".wes-live-region")
        self.status = page.locator(".wes-index-status")

    def open(self, path=""):
        place = f"lab/tree/{urllib.parse.quote(path)}" if path else "lab"
        self.page.goto(f"{self.server.url}{place}?token={self.server.token}&reset")
        self.page.wait_for_function("window.jupyterapp !== undefined")
        self.page.evaluate("jupyterapp.restored")
        if path:
            expect(self.cells.first).to_be_visible()
            self.page.evaluate("jupyterapp.shell.currentWidget.sessionContext.ready")
        return self

    def open_sidebar(self):
        self.page.locator('.lm-TabBar-tab[data-id="wes-sidebar"]').click()
        expect(self.composer).to_be_visible()
        return self

    def button(self, name):
        return self.sidebar.get_by_role("button", name=name, exact=True)

    def ask(self, text):
        expect(self.sidebar.get_by_role("button", name="Send")).to_be_enabled()
        self.composer.fill(text)
        self.composer.press("Enter")

    def command(self, name, **arguments):
        self.page.evaluate("([name, args]) => void jupyterapp.commands.execute(name, args)", [name, arguments])

    def choose_in_menu(self, target, label):
        target.click(button="right")
        self.page.get_by_role("menuitem", name=label, exact=True).click()

    def sources(self):
        return self.page.evaluate("jupyterapp.shell.currentWidget.model.sharedModel.cells.map(cell => cell.source)")

    def save(self):
        self.page.evaluate("jupyterapp.shell.currentWidget.context.save()")

    def record_actions(self):
        """The list that will hold what the chat sends to its kernel. Call this before `open`."""
        actions = []

        def note(frame):
            start = frame.find(b'{"comm_id"') if isinstance(frame, bytes) else -1
            if start >= 0 and (data := json.loads(frame[start:])["data"]).get("type") == "widget":
                actions.append(data["content"])

        self.page.on("websocket", lambda websocket: websocket.on("framesent", note))
        return actions

    def type_cell(self, position, source):
        self.cells.nth(position - 1).locator(".cm-content").fill(source)

    def run_cell(self, position):
        self.cells.nth(position - 1).locator(".cm-content").press("Control+Enter")

    def output(self, position):
        return self.cells.nth(position - 1).locator(".jp-OutputArea")


class NotebookTab(Lab):
    """One browser tab of Notebook 7."""

    def __init__(self, page, server):
        super().__init__(page, server)
        self.sidebar_button = page.locator("#wes-sidebar-button")

    def open(self, path="", kind="notebooks"):
        self.page.goto(f"{self.server.url}{kind}/{urllib.parse.quote(path)}?token={self.server.token}")
        return self.loaded()

    def loaded(self):
        self.page.wait_for_function("window.jupyterapp !== undefined")
        self.page.evaluate("jupyterapp.restored")
        self.page.evaluate("jupyterapp.shell.currentWidget.context?.ready")
        if "/notebooks/" in self.page.url:
            self.page.evaluate("jupyterapp.shell.currentWidget.sessionContext.ready")
        return self

    def open_sidebar(self):
        self.sidebar_button.click()
        expect(self.composer).to_be_visible()
        return self

    def tab_opened_by(self, act):
        with self.page.context.expect_page() as opened:
            act()
        return NotebookTab(opened.value, self.server).loaded()


class _OwnSpec(KernelSpecManager):
    def get_kernel_spec(self, kernel_name):
        return KernelSpec(argv=[sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"])


class Kernel:
    def __init__(self, manager, client):
        self.manager = manager
        self.client = client

    def run(self, code, on_message=lambda message: None):
        """The cell's outputs as a saved notebook would hold them."""
        outputs = []

        def collect(message):
            kind, content = message["msg_type"], message["content"]
            if kind == "update_display_data":
                shown = next((o for o in outputs if o.get("transient") == content["transient"]), {})  # Or another's.
                shown.update(content)
            elif kind in ("stream", "display_data", "execute_result", "error"):
                outputs.append(dict(content))
            on_message(message)

        self.client.execute_interactive(code, output_hook=collect, timeout=90)
        return outputs

    def text(self, code):
        return "".join(
            o.get("text") or o.get("evalue") or o.get("data", {}).get("text/plain", "") for o in self.run(code)
        )


@contextmanager
def start_kernel(folder, notebook=None):
    manager = KernelManager(kernel_spec_manager=_OwnSpec())
    manager.start_kernel(
        cwd=str(folder), env={**os.environ, "JPY_SESSION_NAME": str(folder / notebook) if notebook else ""}
    )
    client = manager.client()
    client.start_channels()
    try:
        client.wait_for_ready(60)
        yield Kernel(manager, client)
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
