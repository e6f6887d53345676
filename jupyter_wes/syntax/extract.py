"""The entry point of extraction: which files are indexed, and by which language."""

from jupyter_wes.syntax.document import Document, UnreadableError
from jupyter_wes.syntax.facts import FileFacts

SUFFIXES = (".py", ".ipynb")


def is_indexed(path: str) -> bool:
    return path.lower().endswith(SUFFIXES)


def extract(document: Document) -> FileFacts:
    """A pure function of the document. Broken code gives partial facts."""
    from jupyter_wes.syntax.python.statements import extract_python

    if document.language != "python":
        raise UnreadableError(f"{document.language} notebooks are not indexed")
    try:
        return extract_python(document)
    except RecursionError as error:
        raise UnreadableError("nested too deeply") from error
