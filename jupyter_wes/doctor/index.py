"""The workspace and its graph."""

from collections.abc import Iterator

from jupyter_wes.doctor.checks import Check
from jupyter_wes.graph.indexer import Index
from jupyter_wes.widgets.text import index_line
from jupyter_wes.workspace.config_files import place_of, read_toml
from jupyter_wes.workspace.root import MARKERS, Workspace

_SKIPPED_SHOWN = 3


def checks(workspace: Workspace) -> Iterator[Check]:
    root, summary = workspace.root, Index(workspace).update()
    yield Check("ok", f"{root}: {index_line(summary)}")
    if not any((root / marker).exists() for marker in MARKERS):
        text = "No project is marked here, so each subfolder's notebooks have an index and a memory of their own."
        yield Check("note", text, "Put an empty .wes.toml in your project's top folder.")
    elif not summary.files:
        yield Check("note", "Nothing is indexed.", "If there is code here, see .gitignore and .wes.toml.")
    own = root / ".wes.toml"
    for key in sorted(set() if own.is_symlink() else read_toml(own).keys() - {"exclude"})[:_SKIPPED_SHOWN]:
        text = f"{place_of(own, key)}: {key} is ignored, since a project sets only exclude."
        yield Check("note", text, f"Your own settings go in {workspace.home / 'settings.toml'}.")
    if summary.skipped:
        named = "; ".join(f"{each.path} ({each.reason})" for each in summary.skipped[:_SKIPPED_SHOWN])
        remedy = "`wes index` lists them all. Mend them, or name them under exclude in .wes.toml."
        yield Check("note", f"Skipped {len(summary.skipped):,}, such as {named}.", remedy)
