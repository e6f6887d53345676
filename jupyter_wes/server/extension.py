"""Sets the extension up."""

import asyncio
import os
from pathlib import Path
from typing import Any

from jupyter_server.utils import url_path_join

from jupyter_wes.conversation.store import follow_deletion, follow_move, now
from jupyter_wes.kernel.places import SERVER_ROOT_VARIABLE, SERVER_STARTED_VARIABLE
from jupyter_wes.server.configuration import publish_policy
from jupyter_wes.server.handlers import HelperKernelHandler, SettingsHandler, StatusHandler
from jupyter_wes.server.helper_kernel import HelperKernel
from jupyter_wes.server.indexes import Indexes


def _load_jupyter_server_extension(app: Any) -> None:
    publish_policy(app)
    root = Path(app.root_dir)
    os.environ[SERVER_ROOT_VARIABLE] = str(root)
    os.environ[SERVER_STARTED_VARIABLE] = now()
    if os.environ.get("WES_HOME"):  # Kernels start in other folders, where a relative one would differ.
        os.environ["WES_HOME"] = str(Path(os.environ["WES_HOME"]).expanduser().absolute())
    api = url_path_join(app.base_url, "wes/api")
    app.web_app.add_handlers(
        ".*$",
        [
            (url_path_join(api, "status"), StatusHandler, {"root": root, "indexes": Indexes()}),
            (url_path_join(api, "helper-kernel"), HelperKernelHandler, {"helper": HelperKernel(app.kernel_manager)}),
            (url_path_join(api, "settings"), SettingsHandler),
        ],
    )

    async def on_contents_event(logger: Any, schema_id: str, data: dict[str, Any]) -> None:
        if data["action"] == "delete":
            await asyncio.to_thread(follow_deletion, root / data["path"].lstrip("/"))
        elif data["action"] == "rename":
            await asyncio.to_thread(
                follow_move, root / data["source_path"].lstrip("/"), root / data["path"].lstrip("/")
            )

    app.event_logger.add_listener(schema_id=app.contents_manager.event_schema_id, listener=on_contents_event)
