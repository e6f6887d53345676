"""A real JupyterHub on loopback, with its proxy. Each user has a home folder, and all share one account."""

import secrets
import socket
import subprocess
import urllib.request
from contextlib import ExitStack
from types import SimpleNamespace
from urllib.parse import quote

import psutil
from playwright.sync_api import expect

from tests.support.environments import hub_proxy, python_of
from tests.support.jupyter import FRONT_END_ARGUMENTS, Lab, decline_news, wait_for


class Hub:
    def __init__(self, scratch, arguments, environment):
        self.log, self._scratch, self._password = scratch / "hub.log", scratch, secrets.token_hex(8)
        with ExitStack() as stack:
            probes = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(3)]
            public, own, proxy = (f"http://127.0.0.1:{probe.getsockname()[1]}" for probe in probes)
        self.url, self._python = f"{public}/class/", python_of("hub")
        config = {
            "JupyterHub.bind_url": self.url,
            "JupyterHub.hub_bind_url": own,
            "JupyterHub.authenticator_class": "shared-password",
            "JupyterHub.spawner_class": "simple",
            "ConfigurableHTTPProxy.api_url": proxy,
            "ConfigurableHTTPProxy.command": [str(hub_proxy())],
            "Authenticator.allow_all": True,
            "SharedPasswordAuthenticator.user_password": self._password,
            "SimpleLocalProcessSpawner.home_dir_template": str(self.home("{username}")),
            "Spawner.cmd": [str(self._python), "-P", "-m", "jupyterhub.singleuser"],
            "Spawner.args": ["--allow-root", *FRONT_END_ARGUMENTS["jupyterlab"], *arguments],
            "Spawner.environment": environment,
            "Spawner.http_timeout": 120,
        }
        (scratch / "jupyterhub_config.py").write_text("".join(f"c.{k} = {v!r}\n" for k, v in config.items()))

    def __enter__(self):
        with self.log.open("ab") as log:
            self._process = subprocess.Popen(
                [self._python, "-m", "jupyterhub"], cwd=self._scratch, stdout=log, stderr=log
            )
        try:
            wait_for(self._is_up, 120)
        except BaseException:
            self.__exit__()
            raise
        return self

    def _is_up(self):
        assert self._process.poll() is None, self.log.read_text()
        try:
            with urllib.request.urlopen(f"{self.url}hub/health"):
                return True
        except OSError:
            return False

    def __exit__(self, *_):
        family = []
        if self._process.poll() is None:
            family = psutil.Process(self._process.pid).children(recursive=True)
        self._process.terminate()
        for left in psutil.wait_procs(family, 20)[1]:
            left.kill()
        self._process.kill()
        self._process.wait()

    def home(self, user):
        return self._scratch / "homes" / user

    def server_of(self, user):
        return f"{self.url}user/{quote(user, safe='@')}/"

    def log_in(self, context, user, notebook):
        decline_news(self.home(user) / ".jupyter")
        page = context.new_page()
        page.goto(f"{self.url}hub/user-redirect/lab/tree/{notebook}")
        page.get_by_label("Username").fill(user)
        page.get_by_label("Password").fill(self._password)
        page.get_by_label("Password").press("Enter")
        lab = Lab(page, SimpleNamespace(url=self.server_of(user)))
        expect(lab.cells.first).to_be_visible(timeout=150_000)
        page.evaluate("jupyterapp.shell.currentWidget.sessionContext.ready")
        return lab
