"""A kernel of the server's own environment, for notebooks whose kernel cannot run Wes."""

import asyncio
import sys
from typing import Any

from jupyter_client.kernelspec import KernelSpec, KernelSpecManager
from jupyter_core.utils import ensure_async

from jupyter_wes.kernel.places import HELPER_VARIABLE
from jupyter_wes.workspace.root import private_folder, wes_home

_NAME = "wes-helper"


class _HelperSpec(KernelSpecManager):
    """An installed `python3` may be any environment, and a spec of ours would clutter the launcher."""

    def get_kernel_spec(self, kernel_name: str) -> KernelSpec:
        argv = [sys.executable, "-P", "-m", "ipykernel_launcher", "-f", "{connection_file}"]
        return KernelSpec(argv=argv, display_name="Wes helper", language="python", env={HELPER_VARIABLE: "1"})


class HelperKernel:
    def __init__(self, kernel_manager: Any) -> None:
        self._kernels = kernel_manager
        self._id: str | None = None
        self._lock = asyncio.Lock()

    async def ensure_started(self) -> dict[str, str]:
        async with self._lock:
            if self._id is None or self._id not in self._kernels:
                self._id = await self._start()
            return {"id": self._id, "name": _NAME}

    async def _start(self) -> str:
        usual = self._kernels.kernel_manager_factory

        def factory(*args: Any, **options: Any) -> Any:
            if options.get("kernel_name") == _NAME:
                options["kernel_spec_manager"] = _HelperSpec()
            return usual(*args, **options)

        self._kernels.kernel_manager_factory = factory
        try:
            # Outside every project, whose files would otherwise be importable.
            folder = str(private_folder(wes_home()))
            return str(await ensure_async(self._kernels.start_kernel(kernel_name=_NAME, cwd=folder)))
        finally:
            self._kernels.kernel_manager_factory = usual
