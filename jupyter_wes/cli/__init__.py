"""The `wes` command."""

from jupyter_wes.cli.commands import wes as main
from jupyter_wes.imports import spare_data_frames

__all__ = ["main", "run"]


def run() -> None:
    spare_data_frames()
    main()
