"""What the loop needs from its surroundings."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from jupyter_wes.context.items import NotebookView
from jupyter_wes.providers.messages import ToolSpec


class NotebookHost(Protocol):
    def view(self) -> NotebookView | None:
        """The notebook that the question is about. May block briefly; called off the event loop."""


@dataclass(frozen=True)
class Tool:
    """`run` takes the checked arguments as keywords, and raises `WesError` for the model to read."""

    spec: ToolSpec
    run: Callable[..., str]
