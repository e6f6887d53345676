"""Runs a cell from within another, and collects its outputs in nbformat's form."""

import asyncio
import base64
import io
import sys
from collections import defaultdict
from collections.abc import Callable, Coroutine, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple, Protocol, TextIO

from jupyter_wes.base.imports import unguarded
from jupyter_wes.kernel import last_outputs
from jupyter_wes.kernel.scratch import is_scratch
from jupyter_wes.syntax.document import Outputs


class Text(Protocol):
    @property
    def text(self) -> str: ...

    def add(self, text: str) -> None: ...


class _WholeText(list[str]):
    @property
    def text(self) -> str:
        return "".join(self)

    def add(self, text: str) -> None:
        self.append(text)


class _Printed(NamedTuple):
    stream: str
    content: Text

    @property
    def output(self) -> dict[str, Any]:
        return {"output_type": "stream", "name": self.stream, "text": self.content.text}


class CapturedRun:
    """It keeps up to `most` outputs, and what is printed in a `new_text()`. Any thread may read `outputs`."""

    def __init__(
        self, code: str, cell_id: str | None, most: int = sys.maxsize, new_text: Callable[[], Text] = _WholeText
    ) -> None:
        self.code = code
        self.cell_id = cell_id
        self.is_over = False
        self._most = most
        self._new_text = new_text
        self._pieces: list[_Printed | dict[str, Any]] = []
        self._displays: dict[str | None, dict[str, Any]] = {}

    @property
    def outputs(self) -> Outputs:
        return [piece.output if isinstance(piece, _Printed) else piece for piece in list(self._pieces)]

    def run(self, shell: Any) -> Any:
        """On the main thread. Gives IPython's `ExecutionResult`."""
        try:
            with self._capturing(shell), unguarded():
                return shell.run_cell(self.code, store_history=False, cell_id=self.cell_id)
        finally:
            self.is_over = True
            last_outputs.keep(self.code, [] if is_scratch(self.cell_id) else self.outputs)

    def print(self, stream: str, text: str) -> None:
        pieces = self._pieces
        last = pieces[-1] if pieces else None
        if not (isinstance(last, _Printed) and (last.stream == stream or len(pieces) >= self._most)):
            last = _Printed(stream, self._new_text())
            pieces.append(last)
        last.content.add(text)

    def _add(self, output: dict[str, Any]) -> None:
        if len(self._pieces) < self._most or "ename" in output:
            self._pieces.append(output)

    def _publish(
        self,
        data: dict[str, Any],
        metadata: Any = None,
        *_: Any,
        transient: Any = None,
        update: bool = False,
        **__: Any,
    ) -> None:
        output = {"output_type": "display_data", **_bundle(data, metadata)}
        display_id = (transient or {}).get("display_id")
        if update:
            self._displays.get(display_id, {}).update(output)
        else:
            self._displays[display_id] = output
            self._add(output)

    @contextmanager
    def _capturing(self, shell: Any) -> Iterator[None]:
        def show_result(value: object) -> None:
            if value is not None and not shell.displayhook.semicolon_at_end_of_expression(self.code):
                data, metadata = shell.display_formatter.format(value)
                if data:  # Or else it has displayed itself.
                    self._add({"output_type": "execute_result", "execution_count": None, **_bundle(data, metadata)})

        def show_traceback(kind: type, error: BaseException, lines: list[str]) -> None:
            self._add({"output_type": "error", "ename": kind.__name__, "evalue": str(error), "traceback": lines})

        replaced = [
            (sys, "stdout", _Stream("stdout", self)),
            (sys, "stderr", _Stream("stderr", self)),
            (sys, "displayhook", show_result),
            (shell, "_showtraceback", show_traceback),
            (shell, "loop_runner", _on_own_loop),
            (shell.display_pub, "publish", self._publish),
            (shell.display_pub, "clear_output", lambda wait=False: self._pieces.clear()),
        ]
        if hasattr(shell.history_manager, "outputs"):  # IPython 9 would file them under another cell's count.
            replaced.append((shell.history_manager, "outputs", defaultdict(list)))
        with ExitStack() as stack:
            for owner, name, stand_in in replaced:
                stack.callback(setattr, owner, name, getattr(owner, name))
                setattr(owner, name, stand_in)
            yield


class _Stream(io.TextIOBase):
    """Stands in for a stream. What is printed and what is displayed stay in order."""

    encoding = "utf-8"

    def __init__(self, name: str, run: CapturedRun) -> None:
        self._name = name
        self._run = run
        self._stream: TextIO = getattr(sys, name)

    def write(self, text: str) -> int:
        if self._run.is_over:  # A logging handler may have kept hold of us.
            return self._stream.write(text)
        self._run.print(self._name, text)
        return len(text)

    def writable(self) -> bool:
        return True


def _bundle(data: dict[str, Any], metadata: Any) -> dict[str, Any]:
    from jupyter_client.jsonutil import json_clean

    plain = {kind: base64.b64encode(each).decode() if isinstance(each, bytes) else each for kind, each in data.items()}
    return {"data": json_clean(plain), "metadata": json_clean(metadata or {})}


def _on_own_loop(cell: Coroutine[None, None, Any]) -> Any:
    """For a top-level `await`: this thread's loop is the kernel's, and is waiting for `%wes`."""
    loop = asyncio.new_event_loop()
    task = loop.create_task(cell)
    with ThreadPoolExecutor(1) as pool:
        try:
            return pool.submit(loop.run_until_complete, task).result()
        finally:
            loop.call_soon_threadsafe(task.cancel)
            pool.submit(loop.close)
