"""Short ways to look at a slice."""

from jupyter_wes.notebook.live import NotebookView
from jupyter_wes.syntax.document import Document, Part


def names(chosen):
    return list(dict.fromkeys(item.name for item in chosen.items))


def text(chosen):
    return "".join(item.block for item in chosen.items)


def why_out(chosen):
    return {omitted.name: omitted.reason.partition(";")[0] for omitted in chosen.omitted}


def view(*cells, active=None, output=""):
    """An unsaved notebook. A cell that begins with `# ` or `## ` is Markdown; `output` is the active one's."""
    parts = (
        Part(source, n, "markdown" if source.startswith(("# ", "## ")) else "code", output=output * (n == active))
        for n, source in enumerate(cells, 1)
    )
    return NotebookView("open.ipynb", Document(tuple(parts)), active)
