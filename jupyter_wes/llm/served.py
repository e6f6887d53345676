"""What a model's own server says of it. It is asked before a turn, since many users only set variables."""

import json
import time
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from jupyter_wes.base.errors import WesError
from jupyter_wes.llm.endpoints import Endpoint
from jupyter_wes.llm.probing import ServedModel, describe
from jupyter_wes.workspace.config_files import write_private
from jupyter_wes.workspace.settings import Settings

_FRESH_SECONDS = 3600


def served_model(home: Path, endpoint: Endpoint, name: str, *, may_ask: bool) -> ServedModel:
    """Blocks if it asks. A local server is asked each time: it may have been started again with another window."""
    file = home / "served-models.json"
    label = f"{endpoint.fingerprint} {name}"
    known, asked = ServedModel(name), 0.0
    with suppress(KeyError, TypeError, ValueError):
        entry = _read(file)[label]
        known, asked = ServedModel(**entry["model"]), float(entry["asked"])
    if may_ask and (known.is_local or time.time() - asked > _FRESH_SECONDS):
        with suppress(WesError):  # The request itself tells of a fault of the endpoint or the disk.
            known = describe(endpoint, name)
            entries = _read(file) | {label: {"model": asdict(known), "asked": time.time()}}
            write_private(file, json.dumps(entries, indent=2) + "\n")
    return known


def knowing(settings: Settings, served: ServedModel) -> Settings:
    """The settings come first, but none can widen a local server's window: Ollama would silently cut the prompt."""
    said = {"window": served.window, "local": served.is_local, "max_output": served.max_output}
    facts = {name: value for name, value in said.items() if value} | settings.model_facts
    context_window = settings.context_window
    if served.is_local and served.window and not served.window_is_assumed:
        facts["window"] = served.window
        context_window = context_window and min(context_window, served.window)
    return replace(settings, models=settings.models | {settings.prefixed_model: facts}, context_window=context_window)


def _read(file: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(file.read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}
