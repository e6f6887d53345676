"""Keeps a widget that dies with its kernel out of a saved notebook, where it would reopen as an error."""

from contextlib import suppress
from typing import Any

LIVE_ONLY = "wes_live_only"  # In an output's metadata, the types of its data that are not to be saved.


def drop_live_views(model: dict[str, Any], **_: Any) -> None:
    """A contents manager's pre-save hook. The output's other data, such as a picture, stays."""
    with suppress(AttributeError, KeyError, TypeError):  # The manager says what is wrong with a malformed notebook.
        for cell in model["content"]["cells"] if model["type"] == "notebook" else ():
            for output in cell.get("outputs", ()):
                for kind in output.get("metadata", {}).pop(LIVE_ONLY, ()):
                    output["data"].pop(kind, None)
