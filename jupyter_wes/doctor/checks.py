"""What a check found."""

import os
import shlex
import subprocess
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Check:
    """With a `note`, Wes works but could work better."""

    status: Literal["ok", "note", "failed"]
    text: str
    remedy: str = ""


def pip_install(python: str, *arguments: str) -> str:
    """Names the interpreter, since a bare `pip` may belong to another."""
    return command(python, "-m", "pip", "install", *arguments)


def command(*words: str) -> str:
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)
