"""`wes doctor`."""

from dataclasses import asdict
from pathlib import Path

import click

from jupyter_wes.base.errors import WesError
from jupyter_wes.base.text import plural
from jupyter_wes.cli.printing import json_option, print_json, say
from jupyter_wes.doctor.examination import examine
from jupyter_wes.workspace.root import Workspace


@click.command()
@json_option
def doctor(as_json: bool) -> None:
    """Check the install, the kernels, the index and the model, and say how to mend each. Nothing is billed."""
    found: list[dict[str, str]] = []
    for area, check in examine(Workspace.find(Path())):
        if not as_json:
            if not found or found[-1]["area"] != area:
                say(area.capitalize())
            say(f"  {check.status:<6}  {check.text}" + f"\n{'':10}To mend: {check.remedy}" * bool(check.remedy))
        found.append({"area": area, **asdict(check)})
    if as_json:
        print_json(found)
    if failed := sum(check["status"] == "failed" for check in found):
        raise WesError(f"{plural(failed, 'check')} failed.")
