"""Checks what a model proposes to remember against what the user really said and the code that really exists."""

import re
import unicodedata
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from jupyter_wes.agent.turns import Turn
from jupyter_wes.context.compacting.sentences import Sentence, Weight, sentences_of, topics_of
from jupyter_wes.errors import SymbolError, WesError
from jupyter_wes.graph.queries import Graph
from jupyter_wes.memory.entries import RULE_LAYERS, Draft, Memory
from jupyter_wes.syntax.document import clean_text

_SHORTEST_QUOTE = 8  # Bytes. A shorter one must be a whole sentence.
_LONGEST_EVIDENCE = 1000
_LEAST_SUPPORT = 0.6
_STEM = 5
_FRAMING = topics_of("user prefers wants likes asked decided chose chosen rejected reason 用户 希望 决定 原因 因为")
# An address, a path, an option or a command: what an instruction planted in a file would need.
_POTENT = re.compile(r"`([^`]+)`|(\w+://[!-~]+|[\w.-]*[A-Za-z]/[\w./-]+|[\w.+-]+@[\w.-]+|(?<!\w)--[a-z][\w-]+)", re.A)
_ACCEPTS = re.compile(
    r"(?i)\W*(?:yes|yep|ok|okay|agreed|sure|sounds good|(?:let['’]s )?(?:go with|do (?:that|it)|go ahead))\b"
    r"|\W*(?:好|行|就用|就这样|同意|可以)"
)
_NEGATION = re.compile(
    r"(?i)\b(?:not|no|never|avoid\w*|stop|reject\w*|ruled? out|ban\w*|forbid\w*|drop\w*|off|without|instead of"
    r"|rather than|over|out of the question)\b|n['’]t|[不别没勿]|禁止|放弃|避免|排除|否决|算了"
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

    def verified(self, proposal: Any) -> tuple[tuple[int, int], Draft]:
        """Where the user said it, and the entry. Raises `WesError` with the reason if the evidence does not hold."""
        fields = proposal if isinstance(proposal, dict) else {}
        layer, text, quote, place = (
            clean_text(value).strip() if isinstance(value := fields.get(name), str) else ""
            for name in ("layer", "text", "quote", "symbol")
        )
        if layer not in (*RULE_LAYERS, "experience") or not text:
            raise WesError("it has no text, or no layer that a settlement may write")
        symbols, named = self._symbols(place) if place else (), self._named(fields.get("replaces"))
        if layer == "experience":
            if not symbols:
                raise WesError("its place is not in the code")
            replaced = tuple(m.id for m in named if m.layer == layer and set(m.symbols) & set(symbols))
            return (0, 0), Draft(text, layer, "settlement", symbols[0], self.conversation, symbols, replaced)
        quoted = self._quoted(quote)
        turn, first = self.turns[quoted[0].turn], quoted[0]
        words = turn.question[first.start : quoted[-1].end][:_LONGEST_EVIDENCE]
        if not self._is_borne_out(text, layer, first.turn, words):
            if max(sentence.weight for sentence in quoted) < Weight.DIRECTIVE:
                raise WesError("it says more than the user did")
            text = words  # The model has the right sentence, and the user's own wording cannot be wrong.
        # Nothing of another subject is replaced, and a pinned entry only by name.
        replaced = tuple(
            memory.id
            for memory in named
            if _stems(memory.text) & _stems(f"{text} {words}") or (first.reverses and not memory.pinned)
        )
        draft = Draft(text, layer, "settlement", words, self.conversation, symbols, replaced, said=turn.asked)
        return (first.turn, first.start), draft

    def _named(self, ids: Any) -> list[Memory]:
        numbers = (str(number) for number in (ids if isinstance(ids, list) else [ids]))
        return [self.known[int(n)] for n in numbers if n.isdecimal() and int(n) in self.known]

    def _quoted(self, quote: str) -> list[Sentence]:
        """The user's sentences that the quote lies in: the latest, if it was said twice."""
        wanted = _plain(quote).strip(" .,!\"'。，！")
        for number in (n for n in reversed(list(self.turns)) if n > self.since and wanted):
            own = [s for s in sentences_of(number, self.turns[number].question) if s.weight > Weight.PASTED]
            for length in range(1, 5):
                for run in (own[at : at + length] for at in reversed(range(len(own) - length + 1))):
                    said = _plain(self.turns[number].question[run[0].start : run[-1].end])
                    is_long = len(wanted.encode()) >= _SHORTEST_QUOTE and "```" not in said
                    if wanted in said and (is_long or wanted == said.strip(" .!。！")):
                        return run
        raise WesError("its quote is not the user's")

    def _is_borne_out(self, text: str, layer: str, number: int, words: str) -> bool:
        """By the user's sentences, with the same polarity; or by the proposal that they accept."""
        proposal = self.turns.get(number - 1)
        if layer == "decisions" and proposal and _ACCEPTS.match(words) and not re.search(r"[?？]", words):
            return _keeps_to(text, f"{words} {proposal.answer}")
        is_question = all(s.weight == Weight.QUESTION for s in sentences_of(number, words))
        is_flipped = bool(_NEGATION.search(text)) != bool(_NEGATION.search(words))
        return not is_question and not is_flipped and _keeps_to(text, words)

    def _symbols(self, place: str) -> tuple[str, ...]:
        if at := _PLACE.fullmatch(place):
            around = [s for s in self.graph.in_file(at[1]) if s.start_line <= int(at[2]) <= s.end_line]
            inner = min(around, key=lambda s: s.end_line - s.start_line, default=None)
            return (inner.full_name,) if inner and inner.kind != "module" and inner.cell is None else ()
        with suppress(SymbolError):
            return (self.graph.find(place)[0].full_name,)
        return ()


def _plain(text: str) -> str:
    text = re.sub(r"[*“”\"]|(?<!`)`(?!`)", "", unicodedata.normalize("NFKC", text))
    return " ".join(re.sub(r"[’‘]", "'", text).casefold().split())


def _stems(text: str) -> set[str]:
    pieces = (text[at : at + 150] for at in range(0, len(text), 100))  # `topics_of` keeps only so many of a long text.
    return {topic[:_STEM] for piece in (pieces if len(text) > 150 else [text]) for topic in topics_of(piece) - _FRAMING}


def _keeps_to(text: str, grounds: str) -> bool:
    plain, stems = _plain(grounds), _stems(text)
    if any(_plain(code or other).rstrip(".,") not in plain for code, other in _POTENT.findall(text)):
        return False
    return bool(stems) and sum(stem in plain for stem in stems) >= _LEAST_SUPPORT * len(stems)
