"""How much of the model's window a prompt takes, and how much of it the cache should serve."""

from dataclasses import dataclass, replace

from jupyter_wes.context.accounting import WindowUse, count_categories
from jupyter_wes.context.window import Prompt
from jupyter_wes.conversation.events import RequestReported
from jupyter_wes.conversation.transcript import Billed, Transcript
from jupyter_wes.llm.prices import ModelCard
from jupyter_wes.llm.tokens import Count
from jupyter_wes.workspace.settings import Settings

_OWN_PROMPT_TOKENS = 2000
_CORRECTIONS = (0.8, 2.0)  # How far a tokenizer may differ from ours. A smaller report is of a prompt that was cut.
_TOLERANCE = 256  # Tokens. Automatic caches store whole blocks, and so lose a prompt's tail.
_LARGEST_MINIMUM = 4096  # No provider is known to need a longer prompt before it caches.


@dataclass(frozen=True)
class TokenBudget:
    settings: Settings
    card: ModelCard
    count: Count

    def share(self, tokens: int) -> int:
        """`tokens`, but in a small window no one part gets more than a quarter of what our own prompt leaves."""
        window = self.card.window
        return min(tokens, max((window - _OWN_PROMPT_TOKENS) // 4, window // 8, 1))

    @property
    def max_output(self) -> int:
        """Thinking comes out of it, so a low one can buy a reply with no answer in it."""
        return self.share(self.settings.max_output or self.card.max_output)

    def compact_at(self, transcript: Transcript) -> int:
        usable = self.card.window - self.max_output
        limit = self.settings.compact_at
        return min(usable * 3 // 4, limit, transcript.ceilings.get(self.settings.prefixed_model, limit))

    def measure(self, prompt: Prompt, transcript: Transcript) -> WindowUse:
        """What the provider counted of the transcript's last prompt, and an estimate for the rest."""
        last = transcript.last_billed
        if last and last.prompt.preamble.model == self.settings.prefixed_model:
            tokens = self._anchored(prompt, last.prompt, last.request.usage.prompt)
        else:
            tokens = count_categories(prompt, self.count)
        compact_at = self.compact_at(transcript)
        return WindowUse(tokens, self.max_output, self.card.window, self.card.window_is_assumed, compact_at=compact_at)

    def as_billed(self, prompt: Prompt, estimate: WindowUse, billed: int) -> WindowUse:
        """Its parts add up to exactly `billed`, if the provider has said."""
        if not billed:
            return estimate
        return replace(estimate, tokens=self._anchored(prompt, prompt, billed)).scaled_to(billed)

    def _anchored(self, prompt: Prompt, known: Prompt, billed: int) -> dict[str, int]:
        """`prompt` by category, given that `known` was counted as `billed` tokens."""
        text, thinking = self._parts(known)
        ratio = min(max((billed - thinking) / sum(text.values()), _CORRECTIONS[0]), _CORRECTIONS[1])
        unexplained = max(billed - thinking - round(ratio * sum(text.values())), 0) if prompt.extends(known) else 0
        if prompt is not known:
            text, thinking = self._parts(prompt)
        if not known.thoughts:
            ratio += unexplained / sum(text.values())
        tokens = {category: round(estimate * ratio) for category, estimate in text.items()}
        tokens["other"] += thinking + (unexplained if known.thoughts else 0)
        return tokens

    def _parts(self, prompt: Prompt) -> tuple[dict[str, int], int]:
        """What is estimated, by category, and the thinking whose size the provider gave."""
        tokens = count_categories(prompt, self.count)
        thinking = sum(block.tokens for block in prompt.thoughts)
        return tokens | {"other": tokens["other"] - thinking}, thinking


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
