"""Scratch code: what the model runs in the user's kernel without a cell.

It runs in the user's own namespace, so that their functions, magics and pickling work as they do in a cell, and the
names are put back afterwards. That is before `post_run_cell`, so the journal sees only what has changed in place.
"""

import ast
import sys
import threading
import traceback
from collections.abc import Awaitable, Iterator
from typing import Any

from jupyter_wes.kernel.journal.modules import RELOAD_CODE

ID_PREFIX = "code:"  # In the place of a cell's id. `labextension/src/editor/runs.ts` sends it too.


def is_scratch(cell_id: str | None) -> bool:
    return isinstance(cell_id, str) and cell_id.startswith(ID_PREFIX)


def keep_scratch_apart(shell: Any) -> None:
    usual = shell.run_ast_nodes

    def run_ast_nodes(nodes: list[ast.stmt], *arguments: Any, result: Any = None, **options: Any) -> Any:
        running = usual(nodes, *arguments, result=result, **options)
        info = getattr(result, "info", None)
        if info is None or not is_scratch(info.cell_id) or info.raw_cell == RELOAD_CODE:
            return running  # A reload is there to bind names anew.
        return _apart(shell, nodes, info.raw_cell, running)

    shell.run_ast_nodes = run_ast_nodes


async def _apart(shell: Any, nodes: list[ast.stmt], code: str, running: Awaitable[bool]) -> bool:
    from IPython.display import display

    def show(value: object) -> None:
        """IPython's own hook would keep the value in `_` and `Out`."""
        if value is not None and not shell.displayhook.semicolon_at_end_of_expression(code):
            display(value)  # type: ignore[no-untyped-call]

    namespace = shell.user_ns
    before = namespace.copy()
    # What a thread of the user's assigns meanwhile must stay.
    own = set(_bound_names(nodes)) if _is_used_by_a_thread(namespace) else None
    usual_hook, sys.displayhook = sys.displayhook, show
    try:
        return await running
    finally:
        sys.displayhook = usual_hook
        for name in before.keys() | namespace.copy().keys() if own is None else own:
            if name in before:
                namespace[name] = before[name]
            else:
                namespace.pop(name, None)


def _is_used_by_a_thread(namespace: dict[str, Any]) -> bool:
    tops = (frame for thread, frame in sys._current_frames().items() if thread != threading.get_ident())
    return any(frame.f_globals is namespace for top in tops for frame, _ in traceback.walk_stack(top))


def _bound_names(nodes: list[ast.stmt]) -> Iterator[str]:
    for node in (inner for outer in nodes for inner in ast.walk(outer)):
        match node:
            case ast.Name(id=name, ctx=ast.Store() | ast.Del()):
                yield name
            case ast.alias(name=name, asname=alias):
                yield alias or name.partition(".")[0]
            case _ if isinstance(named := getattr(node, "name", None), str):  # A definition, an error or a capture.
                yield named
