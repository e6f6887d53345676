"""Run with a small disk of its own as the argument. It works there with a little more room each time."""

import json
import os
import sys
from pathlib import Path

from click.testing import CliRunner

from jupyter_wes.cli import main
from tests.support.projects import SHOP, write_files


def run(*arguments):
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    return {"code": result.exit_code, "out": result.stdout, "err": result.stderr}


def texts(folder):
    return {str(file): file.read_text() for file in folder.rglob("*") if file.is_file()}


def sweep(disk, step):
    filler, project = disk / "filler", disk / "project"
    write_files(project, SHOP)
    os.chdir(project)
    before = texts(project)
    for room in range(0, 400 * 1024, step):
        name, space = f"with {room}", os.statvfs(disk)
        filler.write_bytes(bytes(space.f_bavail * space.f_frsize - room))
        tight = [run("ask", "Add a currency.", "--yes", "--conversation", name), run("settle", name)]
        filler.unlink()
        roomy = [run("ask", "Go on.", "--conversation", name), run("settle", name)]
        run("undo", name)
        yield {"tight": tight, "roomy": roomy, "is_undone": texts(project) == before}


if __name__ == "__main__":
    rounds = list(sweep(Path(sys.argv[1]), int(sys.argv[2])))
    print(json.dumps({"rounds": rounds, "cost": json.loads(run("cost", "--json")["out"])}))
