"""Checks what a model proposes to remember against what the user really said and the code that really exists."""

import re
import unicodedata
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from jupyter_wes.agent.turns import Turn
from jupyter_wes.context.compacting.sentences import own_words, topics_of
from jupyter_wes.errors import SymbolError, WesError
from jupyter_wes.graph.queries import Graph
from jupyter_wes.memory.entries import Draft, Memory
from jupyter_wes.syntax.document import clean_text

_PREFERENCES = ("conventions", "about_me")
_LAYERS = (*_PREFERENCES, "decisions", "experience")
_SHORTEST_QUOTE = 8  # Bytes, so three Chinese characters will do.
_LONGEST_QUOTE = 500
_LEAST_SUPPORT = 0.5
_STEM = 5
_FRAMING = topics_of(
    "user users prefers wants likes asked decided chose chosen rejected reason 用户 希望 决定 原因 因为"
)
# An address, a path, an option or a command: what an instruction planted in a file would need.
_POTENT = re.compile(
    r"`([^`]+)`|(\w+://[!-~]+|[\w.-]*[A-Za-z]/[\w./-]+|[\w.+-]+@[\w.-]+|(?<!\w)--[a-z][\w-]+)", re.ASCII
)
_AGREES = re.compile(
    r"(?i)\b(?:yes|ok|okay|agreed?|go with|let['’]s|sounds good|do (?:that|it)|no|not)\b|好|就用|同意|可以|不"
)
_PLACE = re.compile(r"(.+?):(\d+)(?:-\d+)?")


@dataclass(frozen=True)
class Witness:
    """`turns` are those being settled, by number, with the one before them. `known` are the entries the model saw."""

    turns: Mapping[int, Turn]
    since: int
    graph: Graph
    known: Mapping[int, Memory]
    conversation: str

    def verified(self, proposal: Any) -> Draft:
        """Raises `WesError` with the reason if the evidence does not hold."""
        fields = proposal if isinstance(proposal, dict) else {}
        layer, text, quote, place = (
            clean_text(value).strip() if isinstance(value := fields.get(name), str) else ""
            for name in ("layer", "text", "quote", "symbol")
        )
        if layer not in _LAYERS or not text:
            raise WesError("it has no text, or no layer that a settlement may write")
        symbols = self._symbols(place) if place else ()
        number = self._turn_of(quote)
        if layer == "experience":
            if not symbols:
                raise WesError("its place is not in the code")
        elif number is None:
            raise WesError("its quote is not the user's")
        elif not _is_supported(text, self._grounds(layer, quote, number)):
            raise WesError("it says more than the user did")
        listed = fields.get("replaces")
        named = (
            self.known.get(int(str(n)))
            for n in (listed if isinstance(listed, list) else [listed])
            if str(n).isdecimal()
        )
        # A lesson drawn from code never overrules the user.
        replaced = tuple(m.id for m in named if m and (m.layer == "experience") == (layer == "experience"))
        evidence = symbols[0] if layer == "experience" else quote[:_LONGEST_QUOTE]
        return Draft(text, layer, "settlement", evidence, self.conversation, symbols, replaced)

    def _turn_of(self, quote: str) -> int | None:
        wanted = _plain(quote).strip(" .,!\"'。，！")
        if len(wanted.encode()) < _SHORTEST_QUOTE:
            return None
        said = (n for n in reversed(list(self.turns)) if n > self.since)
        return next((n for n in said if wanted in _plain(own_words(self.turns[n].question))), None)

    def _grounds(self, layer: str, quote: str, number: int) -> str:
        """The user's message; for a decision that answers a proposal, that proposal too."""
        grounds, proposal = own_words(self.turns[number].question), self.turns.get(number - 1)
        return (
            f"{grounds} {proposal.answer}" if layer == "decisions" and proposal and _AGREES.search(quote) else grounds
        )

    def _symbols(self, place: str) -> tuple[str, ...]:
        if at := _PLACE.fullmatch(place):
            around = [s for s in self.graph.in_file(at[1]) if s.start_line <= int(at[2]) <= s.end_line]
            inner = min(around, key=lambda s: s.end_line - s.start_line, default=None)
            return (inner.full_name,) if inner and inner.kind != "module" and inner.cell is None else ()
        with suppress(SymbolError):
            return (self.graph.find(place)[0].full_name,)
        return ()


def _plain(text: str) -> str:
    return " ".join(
        re.sub(r"[’‘]", "'", re.sub(r"[`*“”\"]", "", unicodedata.normalize("NFKC", text))).casefold().split()
    )


def _stems(text: str) -> set[str]:
    pieces = (text[at : at + 150] for at in range(0, len(text), 100))  # `topics_of` keeps only so many of a long text.
    return {topic[:_STEM] for piece in (pieces if len(text) > 150 else [text]) for topic in topics_of(piece) - _FRAMING}


def _is_supported(text: str, grounds: str) -> bool:
    plain, stems = _plain(grounds), _stems(text)
    if any(_plain(code or other).rstrip(".,") not in plain for code, other in _POTENT.findall(text)):
        return False
    return sum(stem in plain for stem in stems) >= _LEAST_SUPPORT * len(stems)
