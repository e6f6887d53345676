"""The ledger as a table, and its exports."""

import csv
import io
import os
import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from html import escape
from pathlib import Path
from typing import Any

from jupyter_wes.base.errors import WesError
from jupyter_wes.base.imports import guarded
from jupyter_wes.conversation.ledger import Group, Ledger
from jupyter_wes.conversation.store import ConversationStore
from jupyter_wes.workspace.root import Workspace

_TURN = ["workspace", "conversation", "turn"]
GROUPINGS = {
    "request": ["request", *_TURN, "purpose", "model"],
    "turn": _TURN,
    "conversation": _TURN[:2],
    "model": ["model"],
    "day": ["day"],
}
_FIGURES = ["requests", "incomplete", "input", "cache_read", "cache_write", "output", "thinking", "cost"]
# What a spreadsheet would read as a formula or a number.
_NOT_TEXT = re.compile(r"""\s*[-=+@#＝＋－＠]|[\t\r\n']|[\d\s.,/:%eE$€£¥()+-]+$|(?i:true|false)$""")
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]")  # The export may be printed at a terminal.
_TIMES = ("at", "day")
_SHOWN_ROWS = 60

Row = dict[str, Any]


@dataclass(frozen=True)
class Report:
    """Rows of the ledger, oldest first. `cost` is US dollars, or None where a price is unknown."""

    by: str
    columns: tuple[str, ...]
    rows: tuple[Row, ...]

    @guarded()
    def to_dataframe(self) -> Any:
        try:
            import pandas
        except ImportError as error:
            raise WesError("A DataFrame needs pandas: pip install pandas. to_csv works without it.") from error
        return pandas.DataFrame(list(self.rows), columns=list(self.columns)).astype({"cost": float})

    def to_csv(self, path: str | os.PathLike[str] | None = None) -> str:
        """Text that a spreadsheet would evaluate starts with an apostrophe. A file gets a BOM, which Excel needs."""
        out = io.StringIO()
        csv.writer(out).writerows([self.columns, *([_cell(c, row[c]) for c in self.columns] for row in self.rows)])
        if path is not None:
            try:
                Path(path).write_text(out.getvalue(), "utf-8-sig", newline="")
            except OSError as error:
                raise WesError(f"Cannot write {os.fspath(path)}: {error.strerror}.") from error
        return out.getvalue()

    def _repr_html_(self) -> str:
        rows = [self.columns, *([_plain(row[c]) for c in self.columns] for row in self.rows[-_SHOWN_ROWS:])]
        cells = ("".join(f"<{'td' if n else 'th'}>{escape(v)}" for v in row) for n, row in enumerate(rows))
        caption = f"<caption>The last {_SHOWN_ROWS} of {len(self.rows):,}</caption>" * (len(self.rows) > _SHOWN_ROWS)
        return f'<table class="tex2jax_ignore mathjax_ignore">{caption}{"".join(f"<tr>{row}" for row in cells)}</table>'


def ledger_report(workspace: Workspace, by: str, this_workspace: bool) -> Report:
    if by not in GROUPINGS:
        raise WesError(f"The ledger has no view by {by}. There are: {', '.join(GROUPINGS)}.")
    ledger = Ledger(workspace)
    keys = GROUPINGS[by]
    groups = ledger.grouped(keys, this_workspace)
    if "conversation" not in keys:
        return Report(by, (*keys, *_FIGURES), tuple({**group.key, **_figures(group)} for group in groups))
    # The ledger holds none of the user's words, so that a deleted conversation leaves none behind.
    titles: dict[tuple[Any, Any], str] = {}
    places = ledger.places()
    for key in {str(group.key["workspace"]) for group in groups}:
        with suppress(WesError):
            titles |= ConversationStore(Workspace(Path(places[key]), workspace.home, key)).titles()
    rows = tuple(
        {
            "at": datetime.fromisoformat(group.at).astimezone().isoformat(" ", "seconds")[:19],
            **group.key,
            "workspace": places[str(group.key["workspace"])],
            "title": titles.get((group.key["conversation"], group.key.get("turn")), ""),
            **_figures(group),
        }
        for group in groups
    )
    return Report(by, ("at", *keys, "title", *_FIGURES), rows)


def _figures(group: Group) -> Row:
    spending = group.spending
    return {name: getattr(spending if hasattr(spending, name) else spending.usage, name) for name in _FIGURES}


def _plain(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.10f}".rstrip("0").rstrip(".")
    return "unknown" if value is None else str(value)


def _cell(column: str, value: object) -> str:
    is_at_risk = isinstance(value, str) and column not in _TIMES and _NOT_TEXT.match(value)
    return _CONTROL.sub("\ufffd", f"'{value}" if is_at_risk else _plain(value))
