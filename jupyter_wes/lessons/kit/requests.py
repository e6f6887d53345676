"""A request that Wes built and did not send: taken apart, altered, and laid out for a provider."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from random import Random
from typing import Any, NamedTuple

from jupyter_wes import Usage
from jupyter_wes.agent.budget import TokenBudget, why_missed
from jupyter_wes.context import accounting
from jupyter_wes.context.window import Prompt, Section
from jupyter_wes.conversation.events import RequestReported
from jupyter_wes.conversation.transcript import Billed
from jupyter_wes.lessons.kit.counting import Count
from jupyter_wes.llm import messages
from jupyter_wes.llm.endpoints import Endpoint
from jupyter_wes.llm.prices import ModelCard, model_card
from jupyter_wes.llm.providers import provider_at
from jupyter_wes.widgets.meter import COLOURS
from jupyter_wes.workspace.providers import PROVIDERS
from jupyter_wes.workspace.settings import Settings


class Category(NamedTuple):
    """As the meter shows it. A fixed one is the same in every request."""

    label: str
    colour: str
    is_fixed: bool


# What is fixed, then what came with the question, then what piles up.
_CATEGORIES = {
    name: Category(accounting.CATEGORIES[name], COLOURS[name], is_fixed=name in ("system", "tools"))
    for name in ("system", "tools", "memory", "code", "other", "messages", "tool_results")
}


class Part(NamedTuple):
    """One file, tool or message of a request."""

    label: str
    category: Category
    tokens: int
    is_fixed: bool


@dataclass(frozen=True)
class Request:
    _prompt: Prompt = field(repr=False)
    count: Count

    @property
    def tokens(self) -> int:
        return sum(self.by_category().values())

    def by_category(self) -> dict[Category, int]:
        """Tokens, in the order in which they are stacked."""
        tokens = accounting.count_categories(self._prompt, self.count)
        return {category: tokens[name] for name, category in _CATEGORIES.items()}

    def parts(self) -> list[Part]:
        pieces = accounting.itemize(self._prompt, self.count)
        return [Part(piece.label, _CATEGORIES[piece.category], piece.tokens, piece.is_fixed) for piece in pieces]

    def tool_results(self) -> list[str]:
        blocks = (block for entry in self._prompt.entries for block in entry.message.blocks)
        return [block.text for block in blocks if isinstance(block, messages.ToolResult)]

    def body(self, model: str) -> dict[str, Any]:
        """The JSON that Wes would send to `model`, which is `provider:name`."""
        settings = Settings(model)
        preamble = self._prompt.preamble
        history = tuple(entry.message for entry in self._prompt.entries)
        max_output = TokenBudget(settings, model_card(settings), len).max_output
        request = messages.Request(settings.model_name, preamble.system, preamble.tools, history, max_output)
        return _keyless_provider(settings).body(request)

    def with_first_section(self, label: str, text: str) -> "Request":
        """At the start of the system prompt."""
        return self._with_preamble(sections=(Section(label, text), *self._prompt.preamble.sections))

    def with_shuffled_tools(self, seed: int) -> "Request":
        tools = self._prompt.preamble.tools
        return self._with_preamble(tools=tuple(Random(seed).sample(tools, len(tools))))

    def with_result_prefixed(self, number: int, prefix: str) -> "Request":
        """`number` counts a rehearsal's calls from 1."""
        index = 2 * number  # After the question, calls and results alternate.
        entries = list(self._prompt.entries)
        entries[index] = entries[index].with_blocks(
            replace(block, text=prefix + block.text) if isinstance(block, messages.ToolResult) else block
            for block in entries[index].message.blocks
        )
        return replace(self, _prompt=replace(self._prompt, entries=tuple(entries)))

    def _with_preamble(self, **changes: Any) -> "Request":
        return replace(self, _prompt=replace(self._prompt, preamble=replace(self._prompt.preamble, **changes)))


@dataclass(frozen=True)
class Round:
    """`at` is in seconds from the start. `rewrite` names what changed the history just before it."""

    request: Request
    at: float
    rewrite: str = ""


def reserved_for_answer(window: int, max_output: int) -> int:
    """The tokens of `max_output` that Wes grants in a window of that size."""
    return TokenBudget(Settings(max_output=max_output), ModelCard("", window, False, None), len).max_output


def cache_misses(rounds: Sequence[Round], usages: Sequence[Usage], lifetime: float | None) -> dict[int, str]:
    """What Wes's meter would say, by round from 1, had a provider reported `usages`."""
    reasons = {}
    last = None
    for number, (each, usage) in enumerate(zip(rounds, usages, strict=True), 1):
        prompt = each.request._prompt
        report = RequestReported(prompt.preamble.model, usage, None, True, accounting.WindowUse({}, 0, 0), each.at)
        if why := why_missed(last, prompt, report, lifetime, each.rewrite):
            reasons[number] = why
        last = Billed(prompt, report)
    return reasons


def _keyless_provider(settings: Settings) -> messages.Provider:
    """For laying out bodies only."""
    return provider_at(Endpoint(settings.provider, PROVIDERS[settings.provider].url), settings.model_name)
