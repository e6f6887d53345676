"""The `wes` command."""

from jupyter_wes.cli.commands import wes as main

__all__ = ["main"]
