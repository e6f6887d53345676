"""Runs the product against the test suite's stand-in, which counts four bytes as a token and bills by cache rules."""

import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

from jupyter_wes import Usage

sys.path.append(str(Path(__file__).resolve().parent.parent))

from tests.standin import Fail, Reply, StandIn
from tests.support.asking import SETTLEMENT, SUMMARY

__all__ = ["SETTLEMENT", "SUMMARY", "Fail", "Reply", "connected", "pointed_at", "usage_of"]


@contextmanager
def connected(settings: str = "", window: int = 1_000_000) -> Iterator[tuple[Any, Path]]:
    """The stand-in and a scratch folder."""
    with StandIn(window=window) as model, pointed_at(model, f"context_window = {window}\n{settings}") as scratch:
        yield model, scratch


@contextmanager
def pointed_at(model: Any, settings: str = "") -> Iterator[Path]:
    """A scratch folder, which is Wes's home meanwhile, with none of the user's keys."""
    kept = {k: v for k, v in os.environ.items() if not k.startswith(("ANTHROPIC_", "OPENAI_", "DEEPSEEK_", "WES_"))}
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "settings.toml").write_text(f"day_limit = inf\n{settings}")
        own = {"HOME": scratch, "WES_HOME": scratch, "WES_OFFLINE": "1", "WES_BASE_URL": model.url}
        with patch.dict(os.environ, {**kept, **own, "ANTHROPIC_API_KEY": model.api_key}, clear=True):
            yield Path(scratch)
        if model.rejections:
            raise SystemExit(f"The stand-in refused a request: {model.rejections[0]}")


def usage_of(reported: dict[str, Any]) -> Usage:
    """The input side alone."""
    return Usage(reported["input_tokens"], reported["cache_read_input_tokens"], reported["cache_creation_input_tokens"])
