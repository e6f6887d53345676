"""The ledger's rows as people read them."""

from pathlib import PurePath
from typing import TYPE_CHECKING, Any

from jupyter_wes.tokens.usage import dollars
from jupyter_wes.wording import plural

if TYPE_CHECKING:
    from jupyter_wes.agent.reports import Report

_LABEL_WIDTH = 40


def ledger_cells(row: dict[str, Any]) -> list[str]:
    """A label, its details, all input, the cached share, the output and the cost."""
    label = row.get("day") or row.get("title") or row.get("model") or f"Conversation {row['conversation']}"
    details = [
        row.get("at", "")[:16],
        PurePath(row.get("workspace", "")).name,
        f"turn {row['turn']}" if "turn" in row else "",
        f"{row['purpose']}, {row['model']}" if "purpose" in row else plural(row["requests"], "request"),
        f"{row['incomplete']} incomplete" if row["incomplete"] else "",
    ]
    prompt = row["input"] + row["cache_read"] + row["cache_write"]
    cached = f"{row['cache_read'] / prompt:.0%}" if prompt else "–"
    return [label, " · ".join(filter(None, details)), f"{prompt:,}", cached, f"{row['output']:,}", dollars(row["cost"])]


def ledger_lines(report: "Report") -> list[str]:
    from rich.cells import cell_len, set_cell_size

    if not report.rows:
        return ["No request has been sent."]
    rows = [[report.by.capitalize(), "", "In", "Cached", "Out", "Cost"], *map(ledger_cells, report.rows)]
    width = min(max(cell_len(row[0]) for row in rows), _LABEL_WIDTH)
    return [
        f"{set_cell_size(label, width)} {prompt:>11} {cached:>6} {output:>9} {cost:>9}  {details}".rstrip()
        for label, details, prompt, cached, output, cost in rows
    ]
