"""Every lesson runs offline as a student gets it, and then its checks run again after its solutions."""

import copy
import json
import re
from pathlib import Path

import nbformat
import pytest

from jupyter_wes.lessons.kit.display import WIDGET_VIEW
from jupyter_wes.lessons.kit.exercises import RIGHT, UNTRIED
from notebooks.refresh import LESSONS, offline_kernel

each_lesson = pytest.mark.parametrize("file", LESSONS, ids=lambda file: file.stem)


@pytest.fixture(scope="module")
def execute(tmp_path_factory):
    """One kernel for all lessons, so that the imports and click's index are paid for once."""
    with pytest.MonkeyPatch.context() as patch:  # This runs before `isolated` hides the user's own kernels.
        for name in ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR"):
            patch.setenv(name, str(tmp_path_factory.mktemp("jupyter")))
        with offline_kernel(tmp_path_factory.mktemp("course")) as execute:
            yield execute


def tagged(notebook, tag):
    return [cell for cell in notebook.cells if tag in cell.metadata.get("tags", ())]


def shown(cell):
    return "".join(output.get("data", {}).get("text/plain", "") for output in cell.outputs)


@pytest.mark.spawns
@each_lesson
def test_it_runs_and_only_the_solutions_pass_the_checks(file, execute):
    notebook = nbformat.read(file, 4)
    written = (file.parent / "solutions" / f"{file.stem}.md").read_text("utf-8")
    solutions = re.findall(r"(?ms)^```python\n(.*?)^```", written)
    checks = tagged(notebook, "check")
    assert len(solutions) == len(checks) == len(tagged(notebook, "exercise")) >= 2
    for solution, check in zip(solutions, checks, strict=True):
        notebook.cells += [nbformat.v4.new_code_cell(solution), copy.deepcopy(check) | {"id": f"again-{check.id}"}]
    notebook.cells.insert(0, nbformat.v4.new_code_cell("%reset -f"))  # No lesson may lean on another's variables.
    notebook = nbformat.from_dict(notebook)
    execute(notebook)
    verdicts = list(map(shown, tagged(notebook, "check")))
    assert all(verdict.startswith(UNTRIED) for verdict in verdicts[: len(checks)]), verdicts
    assert all(verdict.startswith(RIGHT) for verdict in verdicts[len(checks) :]), verdicts
    assert not [o.text for cell in notebook.cells for o in cell.get("outputs", ()) if o.get("name") == "stderr"]


@each_lesson
def test_it_is_saved_with_outputs_that_need_no_kernel(file):
    notebook = nbformat.read(file, 4)
    text = file.read_text("utf-8")
    nbformat.validate(notebook)
    counts = [cell.execution_count for cell in notebook.cells if cell.cell_type == "code"]
    assert counts == list(range(1, len(counts) + 1))
    assert "image/png" in text and WIDGET_VIEW not in text
    prose = re.sub(r'"image/png": "[^"]+"', "", json.dumps(notebook))
    assert not re.search(rf"/tmp/|/home/|/root/|wes-lesson-|{re.escape(str(Path(__file__).parents[2]))}", prose)
