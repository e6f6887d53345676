"""Turns, costs and the ledger as plain text. Every `wes` command loads this module, so it imports little."""

import json
from collections import Counter
from datetime import datetime
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

from jupyter_wes.base.text import plural
from jupyter_wes.llm.usage import Spending, Usage, dollars

if TYPE_CHECKING:
    from jupyter_wes.context.items import Item, Slice
    from jupyter_wes.context.window import Plan
    from jupyter_wes.conversation.events import Previewed
    from jupyter_wes.conversation.reports import Report
    from jupyter_wes.conversation.store import ConversationInfo
    from jupyter_wes.conversation.transcript import Turn
    from jupyter_wes.graph.model import IndexSummary

_LABEL_WIDTH = 40


def index_line(summary: "IndexSummary") -> str:
    return ", ".join([plural(summary.files, "file"), plural(summary.symbols, "symbol"), plural(summary.edges, "edge")])


def cost_label(spending: Spending) -> str:
    if spending.cost is not None:
        return dollars(spending.cost)
    return f"cost unknown ({dollars(spending.priced)} of it is priced)" if spending.priced else "cost unknown"


def usage_line(usage: Usage) -> str:
    thinking = f" ({usage.thinking:,} thinking)" if usage.thinking else ""
    return (
        f"{usage.input:,} uncached input, {usage.cache_read:,} cache read, {usage.cache_write:,} cache write, "
        f"{usage.output:,} output{thinking}"
    )


def cache_line(turn: "Turn") -> str:
    misses = [request.cache_miss for request in turn.requests if request.cache_miss]
    times = f" {len(misses)} times, first" if len(misses) > 1 else ""
    return f"The cache missed{times}: {misses[0]}." if misses else ""


def spending_line(spending: Spending) -> str:
    usage = spending.usage
    parts = [cost_label(spending), usage_line(usage)]
    if usage.cache_hit_rate is not None:
        parts.append(f"{usage.cache_hit_rate:.0%} cached")
    incomplete = f", {spending.incomplete} incomplete" if spending.incomplete else ""
    parts.append(plural(spending.requests, "request") + incomplete)
    return " · ".join(parts)


def turn_line(turn: "Turn") -> str:
    line = spending_line(turn.spending)
    if turn.end and turn.end.first_token_seconds is not None:
        line += f" · first token {turn.end.first_token_seconds:.1f} s, {turn.end.seconds:.1f} s in all"
    return "\n".join(filter(None, [line, cache_line(turn)]))


def estimate_line(preview: "Previewed") -> str:
    cost = "its cost is unknown" if preview.cost is None else f"an estimated {dollars(preview.cost)} before the answer"
    cached = f" ({preview.cached:,} cached)" if preview.cached else ""
    return f"Not sent: about {preview.window.used:,} tokens{cached} to {preview.model}, {cost}."


def omitted_line(chosen: "Slice") -> str:
    reasons = Counter(omitted.reason.partition(";")[0] for omitted in chosen.omitted)
    return f"Left out: {', '.join(f'{reason} ({n})' for reason, n in reasons.items())}." if reasons else ""


def slice_size(chosen: "Slice") -> str:
    return f"{plural(len(chosen.items), 'item')}, {chosen.tokens:,} tokens. {omitted_line(chosen)}".rstrip()


def item_line(item: "Item") -> str:
    return f"{item.name}  {item.place}  ({item.reason}; {item.tokens:,} tokens)"


def request_text(preview: "Previewed") -> str:
    return json.dumps(preview.body, indent=2, ensure_ascii=False)


def preview_text(turn: "Turn") -> str:
    if not (turn.preview and turn.chosen):
        return ""
    lines = [f"The request:\n{request_text(turn.preview)}\n", f"Code: {slice_size(turn.chosen)}"]
    lines += [f"  {item_line(item)}" for item in turn.chosen.items]
    return "\n".join([*lines, estimate_line(turn.preview)])


def plan_lines(plan: "Plan") -> list[str]:
    return [f"[{' ' if step.outcome is None else 'x'}] {step.text}" for step in plan.steps]


def conversation_line(conversation: "ConversationInfo") -> str:
    active = datetime.fromisoformat(conversation.active).astimezone().strftime("%Y-%m-%d %H:%M")
    facts = [active, conversation.notebook, plural(conversation.turns, "turn")]
    if conversation.unsettled:
        facts.append("unsettled")
    return " · ".join(filter(None, facts))


def notices(turn: "Turn") -> list[str]:
    from jupyter_wes.conversation.events import Noticed

    return [step.text for step in turn.steps if isinstance(step, Noticed)]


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
