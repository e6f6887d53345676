"""What the prompt cache should serve, and why it did not."""

from jupyter_wes.agent.events import RequestReported
from jupyter_wes.agent.transcript import Billed
from jupyter_wes.context.window import Prompt

_TOLERANCE = 256  # Tokens. Automatic caches store whole blocks, and so lose a prompt's tail.
_LARGEST_MINIMUM = 4096  # No provider is known to need a longer prompt before it caches.


def expected_cached(last: Billed | None, prompt: Prompt, now: RequestReported, lifetime: float | None) -> int:
    """The tokens of `prompt` that the cache should hold."""
    if last is None or _change(last, prompt, now, "") or _has_expired(last, now, lifetime):
        return 0
    usage = last.request.usage
    return min(usage.prompt, now.window.used) if usage.cache_read or usage.cache_write else 0


def why_missed(
    last: Billed | None, prompt: Prompt, now: RequestReported, lifetime: float | None, replaced_by: str
) -> str:
    """Empty if the cache served the last request's prompt."""
    if last is None or not now.usage.prompt:
        return ""
    before, read = last.request.usage, now.usage.cache_read
    change = _change(last, prompt, now, replaced_by)
    if read and read >= before.prompt - (0 if change else _TOLERANCE):
        return ""
    if _has_expired(last, now, lifetime):
        minutes = (now.at - last.request.at) / 60
        return f"it expired: {minutes:,.0f} minutes had passed, and it lasts about {(lifetime or 0) / 60:,.0f}"
    if change:
        return change
    if not (before.cache_read or before.cache_write or read):
        short = "the prompt may be too short for it, or " if before.prompt < _LARGEST_MINIMUM else ""
        return f"{short}the provider reports no caching"
    return "nothing changed, so it expired or the provider dropped it"


def _has_expired(last: Billed, now: RequestReported, lifetime: float | None) -> bool:
    return lifetime is not None and now.at - last.request.at > lifetime


def _change(last: Billed, prompt: Prompt, now: RequestReported, replaced_by: str) -> str:
    """The first part that differs, in the order in which a provider reads them."""
    old, new = last.prompt.preamble, prompt.preamble
    if old.model != new.model:
        return f"the model changed from {last.request.model}"
    if old.tools != new.tools:
        return "the tool definitions changed"
    if old.sections != new.sections:
        labels = sorted({section.label for section in set(old.sections) ^ set(new.sections)})
        return f"the system prompt changed ({', '.join(labels[:3])})"
    if replaced_by:
        return f"{replaced_by} replaced the history"
    if not prompt.extends(last.prompt):
        return "a question that got no reply left the history"
    return "the effort changed" if last.request.effort != now.effort else ""
