"""A Jupyter assistant that sends the right code, not whole files, and shows what each turn cost.

The names in `__all__` are the public API. They load on first use, so that importing the package
costs a kernel next to nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from jupyter_wes.base.errors import BusyError, LimitError, NoModelError, SymbolError, WesError
from jupyter_wes.base.imports import guarded as _guarded

if TYPE_CHECKING:
    from IPython.core.interactiveshell import InteractiveShell

    from jupyter_wes.assistant import Answer, Assistant
    from jupyter_wes.context.items import Item, Omitted, Slice
    from jupyter_wes.conversation.reports import Report
    from jupyter_wes.graph.model import Edge, IndexSummary, Reference, Skipped
    from jupyter_wes.llm.usage import Spending, Usage

__version__ = "0.2.0"
__all__ = [
    "Answer",
    "Assistant",
    "BusyError",
    "Edge",
    "IndexSummary",
    "Item",
    "LimitError",
    "NoModelError",
    "Omitted",
    "Reference",
    "Report",
    "Skipped",
    "Slice",
    "Spending",
    "SymbolError",
    "Usage",
    "WesError",
]

_MODULES = {
    "assistant": ("Answer", "Assistant"),
    "context.items": ("Item", "Omitted", "Slice"),
    "conversation.reports": ("Report",),
    "graph.model": ("Edge", "IndexSummary", "Reference", "Skipped"),
    "llm.usage": ("Spending", "Usage"),
}


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            with _guarded():
                return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__


def load_ipython_extension(shell: "InteractiveShell") -> None:
    with _guarded():
        import_module(f"{__name__}.kernel.magic").register(shell)


def _jupyter_server_extension_points() -> list[dict[str, str]]:
    return [{"module": f"{__name__}.server.extension"}]
