"""A server extension whose one route makes a shared server forget a test, and take on the next one's environment."""

import os
from contextlib import suppress

import psutil
from jupyter_core.paths import jupyter_path
from jupyter_server.base.handlers import APIHandler
from jupyter_server.utils import url_path_join
from nbformat.sign import NotebookNotary
from tornado import web


class NextTestHandler(APIHandler):
    @web.authenticated
    async def post(self):
        await self.kernel_manager.shutdown_all(now=True)
        await self.session_manager.list_sessions()  # It drops those whose kernel is gone.
        for indexer in psutil.Process().children():
            with suppress(psutil.NoSuchProcess):
                indexer.kill()

        # Kernels and indexers inherit the environment, and the server finds WES_HOME there.
        published = {name: value for name, value in os.environ.items() if name.startswith("WES_SERVER_")}
        os.environ.clear()
        os.environ.update(self.get_json_body() | published)
        self.kernel_spec_manager.kernel_dirs = jupyter_path("kernels")
        self.contents_manager.notary = NotebookNotary()  # Which notebooks are trusted.
        self.finish()


def _load_jupyter_server_extension(app):
    app.web_app.add_handlers(".*$", [(url_path_join(app.base_url, "next-test"), NextTestHandler)])
