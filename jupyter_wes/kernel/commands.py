"""The last `!command` of this kernel, read from IPython's history."""

import ast
import re
from typing import Any

from IPython.core.getipython import get_ipython

from jupyter_wes.context.surroundings import Command

_SYSTEM_CALL = re.compile(r"""^\s*get_ipython\(\)\.system\(('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")\)$""", re.MULTILINE)
_CELLS_BACK = 20


def last_command() -> Command | None:
    """As it was typed, so `$name` is not expanded."""
    shell: Any = get_ipython()
    if shell is None or not isinstance(exit_code := shell.user_ns.get("_exit_code"), int):
        return None
    cells = list(enumerate(shell.history_manager.input_hist_parsed))[-_CELLS_BACK:]
    for number, source in reversed(cells):
        if commands := _SYSTEM_CALL.findall(source):
            # A cell that failed may not have reached its command, and the exit code would be another's.
            has_failed = number in getattr(shell.history_manager, "exceptions", ())
            return None if has_failed else Command(ast.literal_eval(commands[-1]), exit_code)
    return None
