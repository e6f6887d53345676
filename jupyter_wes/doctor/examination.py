"""Runs every check, whatever an earlier one found."""

from collections.abc import Iterator
from importlib import import_module

from jupyter_wes.base.errors import WesError
from jupyter_wes.doctor.checks import Check
from jupyter_wes.workspace.root import Workspace

AREAS = ("install", "kernels", "state", "index", "model")


def examine(workspace: Workspace) -> Iterator[tuple[str, Check]]:
    """Each area's module loads only now, since a missing package is among the things to report."""
    for area in AREAS:
        try:
            for check in import_module(f"{__package__}.{area}").checks(workspace):
                yield area, check
        except WesError as error:  # Its message says what to do.
            yield area, Check("failed", str(error))
        except Exception as error:
            yield area, Check("failed", f"This could not be checked: {error!r}", "Mend any fault above first.")
