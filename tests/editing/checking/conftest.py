import pytest

from jupyter_wes.editing.checking.checker import Checker
from jupyter_wes.syntax.document import read_document
from jupyter_wes.workspace.root import Workspace


class Turn:
    """Edits files as the tools do, with a check around each edit."""

    def __init__(self, root):
        self.root, self.checker, self.unsaved = root, Checker(Workspace.find(root)), {}

    def write(self, path, text):
        """A text of None deletes the file."""
        file = self.root / path
        before = {path: read_document(file) if file.exists() else None}
        file.unlink() if text is None else file.write_text(text, "utf-8")
        return self.checker.check(before, {path: None if text is None else read_document(file)}, self.unsaved)

    def edit(self, path, old, new):
        text = (self.root / path).read_text("utf-8")
        assert old in text
        return self.write(path, text.replace(old, new, 1))


@pytest.fixture
def turn(root):
    return Turn(root)
