"""The routes under `wes/api/`."""

import asyncio
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from jupyter_server.auth.decorator import authorized
from jupyter_server.base.handlers import APIHandler
from tornado import web

from jupyter_wes import __version__
from jupyter_wes.base.errors import WesError
from jupyter_wes.server.helper_kernel import HelperKernel
from jupyter_wes.server.indexes import Indexes
from jupyter_wes.server.served import NotServedError, served_workspace, without_places
from jupyter_wes.server.settings_form import read_form, save_form
from jupyter_wes.workspace.root import wes_home

_UNWATCHED = "This folder is behind a link out of the one that Jupyter serves. It is indexed each time you ask."
_Method = TypeVar("_Method", bound=Callable[..., Any])


def _needs(action: str, resource: str) -> Callable[[_Method], _Method]:
    """A right beyond the one that the request's method implies."""
    decorator: Callable[[_Method], _Method] = authorized(action=action, resource=resource)
    return decorator


class StatusHandler(APIHandler):
    auth_resource = "contents"

    def initialize(self, root: Path, indexes: Indexes) -> None:
        self._root = root
        self._indexes = indexes

    @web.authenticated
    @authorized
    async def get(self) -> None:
        """The index of the workspace around `path`. Asking starts it, and keeps it following changes."""
        try:
            status = await asyncio.to_thread(self._status, self.get_argument("path", "", strip=False))
        except NotServedError as error:
            raise web.HTTPError(404, str(error)) from error
        self.finish({"version": __version__, **status})

    def _status(self, path: str) -> dict[str, object]:
        workspace = served_workspace(self._root, path, self.contents_manager.allow_hidden)
        if workspace is None:
            return {"workspace": "", "state": "unwatched", "message": _UNWATCHED}
        status = {"workspace": workspace.name, **self._indexes.status(workspace)}
        return status | ({"message": without_places(status["message"], workspace)} if "message" in status else {})


class HelperKernelHandler(APIHandler):
    auth_resource = "kernels"

    def initialize(self, helper: HelperKernel) -> None:
        self._helper = helper

    @web.authenticated
    @authorized
    @_needs("execute", "kernels")  # It serves only to run code, and no list of allowed kernels holds it back.
    async def post(self) -> None:
        try:
            self.finish(await self._helper.ensure_started())
        except WesError as error:
            self.set_status(500)
            self.finish({"message": str(error).replace(str(wes_home()), "WES_HOME")})


class SettingsHandler(APIHandler):
    auth_resource = "config"

    @web.authenticated
    @authorized
    async def get(self) -> None:
        await self._reply(lambda: read_form(wes_home()))

    @web.authenticated
    @authorized
    @_needs("execute", "kernels")  # They say what the owner's kernels may send and spend.
    async def put(self) -> None:
        """Changes the settings that the body names, and leaves the others."""
        changes = self.get_json_body()
        await (self._save_with_mode if isinstance(changes, dict) and "mode" in changes else self._save)(changes)

    @_needs("write", "contents")  # A mode can let edits through unasked.
    async def _save_with_mode(self, changes: object) -> None:
        await self._save(changes)

    async def _save(self, changes: object) -> None:
        await self._reply(lambda: save_form(wes_home(), changes))

    async def _reply(self, form: Callable[[], dict[str, object]]) -> None:
        try:
            self.finish(await asyncio.to_thread(form))
        except WesError as error:
            self.set_status(400)
            self.finish({"message": str(error)})
