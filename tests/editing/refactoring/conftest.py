import pytest

from jupyter_wes.editing.documents import after_all
from jupyter_wes.graph.queries import open_graph
from tests.editing.documents import on_disk
from tests.support.projects import write_files, write_notebook

CELL = "\n# cell\n"


@pytest.fixture
def refactor(root, wes, workspace):
    """Write a project, and plan a refactoring. Gives the plan, and each file's text after it.

    A line `# cell` parts the cells of a notebook.
    """

    def plan(project, planner, *arguments, unsaved=None):
        texts = write_files(root, project)
        for path in [path for path in texts if path.endswith(".ipynb")]:
            write_notebook(root / path, *texts[path].removesuffix("\n").split(CELL))
        wes.index()
        with open_graph(workspace) as graph:
            planned = planner(graph, unsaved or {}, *arguments)
        for path in {change.path for change in planned.changes}:
            before = (unsaved or {}).get(path) or on_disk(root / path)
            after = after_all(before, [change for change in planned.changes if change.path == path])
            texts[path] = CELL.join(part.text for part in after.parts) + ("\n" if path.endswith(".ipynb") else "")
        return planned, texts

    return plan
