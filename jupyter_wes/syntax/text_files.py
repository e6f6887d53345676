"""Which files are documents, SQL or configuration."""

import re
from posixpath import splitext

_ENDINGS = {
    "markdown": ".md .markdown .mdx .qmd .rmd",
    "prose": ".rst .txt .adoc",
    "sql": ".sql",
    "tables": ".toml .ini .cfg .conf .properties",
    "yaml": ".yaml .yml",
    "make": ".mk",
    "plain": ".dockerfile",
}
_FORMATS = {ending: name for name, endings in _ENDINGS.items() for ending in endings.split()}
_STEMS = {"readme": "prose", "makefile": "make", "gnumakefile": "make", "justfile": "make", "snakefile": "make"}
_STEMS |= dict.fromkeys(("dockerfile", "containerfile", "procfile"), "plain")
_NOT_WORTH_READING = re.compile(r"(?:^|[.-])lock\.|^(?:licen[cs]e|copying|notice|authors)\b|^\.wes\.toml$")
_DOCUMENT_FOLDERS = frozenset({"doc", "docs", "documentation", "notes", "manual", "requirements"})
_DATA_FOLDERS = frozenset({"data", "dataset", "datasets", "fixtures", "testdata", "cassettes", "mlruns", "wandb"})
_DOCUMENT_NAMES = ("readme", "requirements", "changes", "changelog", "notes", "todo", "install", "cmakelists")
_ALL_ENDINGS, _ALL_STEMS = tuple(_FORMATS), tuple(_STEMS)


def text_format(path: str) -> str | None:
    """By the file's name alone."""
    name = path.rpartition("/")[2].lower()
    if not (name.endswith(_ALL_ENDINGS) or name.startswith(_ALL_STEMS)):  # A scan asks this of every file.
        return None
    stem, ending = splitext(name)
    if ending in _FORMATS:
        return _FORMATS[ending]
    return _STEMS.get(stem) if not ending or (stem == "dockerfile" and ending not in (".py", ".js", ".ts")) else None


def is_searched(path: str) -> bool:
    """Whether this is a document, SQL or configuration, as opposed to data."""
    kind = text_format(path)
    *folders, name = path.lower().split("/")
    if kind is None or _NOT_WORTH_READING.search(name) or any(f.endswith(".egg-info") for f in folders):
        return False
    if name.endswith(".txt") and not name.startswith(_DOCUMENT_NAMES):
        return not folders or not _DOCUMENT_FOLDERS.isdisjoint(folders)
    return kind != "yaml" or _DATA_FOLDERS.isdisjoint(folders)
