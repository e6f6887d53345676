"""`wes lessons`."""

from dataclasses import asdict
from importlib.util import find_spec
from pathlib import Path

import click

from jupyter_wes.base.text import plural
from jupyter_wes.cli.printing import json_option, print_json, say


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@click.option("--solutions", is_flag=True, help="Copy the solutions too.")
@json_option
def lessons(folder: Path, solutions: bool, as_json: bool) -> None:
    """Copy the course on context budgets into DIR. No file is overwritten."""
    from jupyter_wes.lessons.copying import copy_course

    result = copy_course(folder.expanduser(), solutions)
    if find_spec("matplotlib") is None:
        say("The lessons draw with matplotlib, which is missing here: pip install matplotlib", err=True)
    if as_json:
        return print_json(asdict(result))
    for name in result.kept:
        say(f"Kept your own {name}.", err=True)
    return say(f"Copied {plural(len(result.copied), 'file')}. Open {folder / 'README.md'} in JupyterLab to begin.")
