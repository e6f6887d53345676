"""Sets the extension up, and serves the routes under `wes/api/`."""

import asyncio
import json
import os
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, TypeVar

from jupyter_server.auth.decorator import authorized
from jupyter_server.base.handlers import APIHandler
from jupyter_server.services.contents.filemanager import FileContentsManager
from jupyter_server.utils import url_path_join
from tornado import web

from jupyter_wes import __version__
from jupyter_wes.base.errors import WesError
from jupyter_wes.base.imports import spare_data_frames
from jupyter_wes.kernel.places import SERVER_ROOT_VARIABLE, SERVER_STARTED_VARIABLE
from jupyter_wes.notebook.saving import drop_live_views
from jupyter_wes.server.configuration import publish_policy, read_form, save_form
from jupyter_wes.server.helper_kernel import HelperKernel
from jupyter_wes.server.indexes import Indexes, IndexState, NotServedError, served_workspace, without_places
from jupyter_wes.workspace.database import timestamp
from jupyter_wes.workspace.root import wes_home

_UNWATCHED = "This folder is behind a link out of the one that Jupyter serves. It is indexed each time you ask."
_MOST_STALE_BYTES = 50_000_000
_Method = TypeVar("_Method", bound=Callable[..., Any])


def _load_jupyter_server_extension(app: Any) -> None:
    spare_data_frames()
    publish_policy(app)
    # A contents manager may serve another folder than the server's. One that keeps no local files has none.
    contents = app.contents_manager
    root = Path(contents.root_dir if isinstance(contents, FileContentsManager) else app.root_dir).absolute()
    os.environ[SERVER_ROOT_VARIABLE] = str(root)
    os.environ[SERVER_STARTED_VARIABLE] = timestamp(datetime.now(UTC))
    if os.environ.get("WES_HOME"):  # Kernels start in other folders, where a relative one would differ.
        os.environ["WES_HOME"] = str(Path(os.environ["WES_HOME"]).expanduser().absolute())
    api = url_path_join(app.base_url, "wes/api")
    app.web_app.add_handlers(
        ".*$",
        [
            (url_path_join(api, "status"), StatusHandler, {"root": root, "indexes": Indexes()}),
            (url_path_join(api, "helper-kernel"), HelperKernelHandler, {"helper": HelperKernel(app.kernel_manager)}),
            (url_path_join(api, "settings"), SettingsHandler),
            (url_path_join(api, "stale"), StaleHandler),
        ],
    )

    async def on_contents_event(logger: Any, schema_id: str, data: dict[str, Any]) -> None:
        if data["action"] in ("delete", "rename"):
            await asyncio.to_thread(_follow, root, data)

    app.contents_manager.register_pre_save_hook(drop_live_views)
    app.event_logger.add_listener(schema_id=app.contents_manager.event_schema_id, listener=on_contents_event)


def _follow(root: Path, event: dict[str, Any]) -> None:
    """A conversation follows its notebook."""
    from jupyter_wes.conversation.moves import follow_deletion, follow_move  # Only now does the server need a database.

    if event["action"] == "delete":
        follow_deletion(root / event["path"].lstrip("/"))
    else:
        follow_move(root / event["source_path"].lstrip("/"), root / event["path"].lstrip("/"))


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
            return {"workspace": "", "state": IndexState.UNWATCHED, "message": _UNWATCHED}
        status = {"workspace": workspace.name, **self._indexes.status(workspace)}
        if "message" in status:
            status["message"] = without_places(status["message"], workspace)
        return status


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


class StaleHandler(APIHandler):
    auth_resource = "kernels"

    @web.authenticated
    @_needs("execute", "kernels")  # It changes nothing, and serves only someone who runs cells.
    async def post(self) -> None:
        try:
            self.finish(await asyncio.to_thread(self._answer))
        except WesError as error:
            self.set_status(400)
            self.finish({"message": str(error)})

    def _answer(self) -> str:
        from jupyter_wes.server.stale import answer  # Only now does the server need a parser.

        if len(self.request.body) > _MOST_STALE_BYTES:
            raise WesError(f"The question is larger than {_MOST_STALE_BYTES // 1_000_000} MB.")
        try:
            body = json.loads(self.request.body)
        except (ValueError, RecursionError):
            raise WesError("The body is not valid JSON.") from None
        return json.dumps({"result": answer(body)})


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
        if isinstance(changes, dict) and "mode" in changes:
            await self._save_with_mode(changes)
        else:
            await self._save(changes)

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
