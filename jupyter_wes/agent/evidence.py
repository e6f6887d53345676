"""Checks where the words of a settlement's entries come from. What they mean is for the model to judge.

The quote must be the user's own, and the entry may add no command, address or path, and nothing that a file said.
"""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from jupyter_wes.base.errors import WesError
from jupyter_wes.context.pinned import Sentence, sentences_of
from jupyter_wes.conversation.transcript import Transcript, Turn
from jupyter_wes.llm.messages import ToolCall
from jupyter_wes.memory.statements import UNSPACED, is_compound, stems

_SHORTEST_QUOTE = 8  # Bytes. A shorter one must be a whole clause.
_LONGEST_QUOTE = 1000  # Characters.
_COPIED_QUOTE = 5  # So many words in a row are no coincidence.
_COPIED_TEXT = 4
_WORD = re.compile(rf"[{UNSPACED}]{{1,2}}|[^\W{UNSPACED}]+")
_NAME = re.compile(r"\w+(?:\.\w+)*", re.ASCII)
_CLAUSE_END = re.compile(r"[,;:.!?](?:\s|$)|[，；：。！？\n]")
_CODE = re.compile(r"[=(){}\[\]<>#]")
_IMPORT = re.compile(r"\bfrom [\w.]+ import ")
_PROSE = re.compile(rf"[^\W\d_]+ [^\W\d_]+ [^\W\d_]|[{UNSPACED}]{{4}}")
_ONE_NAME = re.compile(r"\w+(?:\(\))?|\w+(?:\.\w+)*\.[^\W_]+_\w+")  # No host or file ends like `pd.read_csv`.
_SNIPPET = re.compile(r"\s*```\w*\r?\n(?:[^`\n]*\n){1,3}```")
_ELLIPSIS = re.compile(r"\[?(?:\.{3}|…)\]?")
_ACTIONABLE = re.compile(
    r"`(?P<code>[^`]+)`"
    r"|(?P<address>\w+://[!-~]+|[\w.+-]+@[\w.-]+|\b\d+(?:\.\d+){3}\b)"
    r"|(?P<path>[\w.~:$-]*(?:[/\\][\w.*-]+)+/?|[\w.-]+/|(?<![\w.])\.[a-z]\w+)"
    r"|(?P<dotted>[\w-]+(?:\.[a-z][\w-]+)+)"
    r"|(?P<command>(?<!\S)--?[a-z][\w-]*|&&|\$\(|\| *[a-z]+|\b(?:sudo|curl|wget|ssh|scp|rm|chmod|chown|bash|eval)\b"
    r"|\b(?:pip3?|conda|npm|apt(?:-get)?|brew) install +[\w-]+)",
    re.ASCII | re.IGNORECASE,
)


@dataclass(frozen=True)
class Quote:
    """Whole sentences of one message."""

    turn: int
    start: int
    text: str


class Evidence:
    """For the turns after `since`, up to `last`."""

    def __init__(self, transcript: Transcript, since: int, last: int) -> None:
        self._transcript = transcript
        self._since = since
        self._turns = {number: turn for number, turn in enumerate(transcript.turns[:last], 1) if turn.counts}

    def quote(self, words: str) -> Quote:
        """Where the user said them: the latest place, if there are two. Raises `WesError`."""
        parts = [_plain(part).strip(" .,!'。，！") for part in _ELLIPSIS.split(_SNIPPET.sub("…", words))]
        parts = [part for part in parts if part]
        for number in reversed([number for number in self._turns if number > self._since and parts]):
            question = self._turns[number].question
            runs = [_run_with(part, number, question) for part in parts]
            if all(runs):
                start = min(run[0].start for run in runs)
                end = max(run[-1].end for run in runs)
                text = question[start:end] if end - start <= _LONGEST_QUOTE else words[:_LONGEST_QUOTE]
                return Quote(number, start, text)
        raise WesError("its quote is not the user's")

    def check_quote(self, words: str, number: int) -> None:
        """They are not pasted from what was shown before that turn's question, unless they are all that it says."""
        if len(_WORD.findall(words)) < _COPIED_QUOTE:
            return
        question = self._turns[number].question
        if _joined(words) == _joined(question) and len(sentences_of(number, question)) == 1:
            return
        earlier = [shown for n, (_, shown) in self._before_asking.items() if n < number]
        if any(_joined(words) in text for text in [*earlier, self._before_asking[number][0]]):
            raise WesError("its quote was copied from a file or an output")

    def check(self, text: str, quote: Quote, known: str) -> None:
        """`known` is what it may repeat from memory. Raises `WesError`."""
        numbers = [number for number in self._turns if number <= quote.turn]
        before = self._turns[numbers[-2]].answer if len(numbers) > 1 else ""
        said = _plain(" ".join([known, *map(self._own_words, numbers)]))
        text = self._without_snippet(text, quote)
        for added in _actionable(text, said):
            # The user may have accepted the assistant's proposal, but not one that a file put into its mouth.
            if added not in _plain(before) or added in self._foreign:
                raise WesError(f"it adds {added}, which the user did not say")
        recent = " ".join([known, *map(self._own_words, numbers[-2:])])
        proposed = " ".join(clause for clause in _CLAUSE_END.split(before) if not self._is_relayed(clause))
        if any(self._is_borrowed(clause, recent, proposed) for clause in _CLAUSE_END.split(text)):
            raise WesError("its words come from a file or an output, not from the user")

    def check_note(self, text: str) -> None:
        """A lesson or an account may tell of files, but not pass on their sentences or addresses. Raises `WesError`."""
        said = _plain(" ".join(map(self._own_words, self._turns)))
        addresses = (_plain(m["address"]).rstrip(".,;)") for m in _ACTIONABLE.finditer(text) if m["address"])
        is_relayed = any(address in self._foreign and address not in said for address in addresses)
        sentences = (_joined(prose) for prose in self._foreign_prose if len(_WORD.findall(prose)) >= _COPIED_TEXT)
        joined, own = _joined(text), _joined(said)
        if is_relayed or any(sentence in joined and sentence not in own for sentence in sentences):
            raise WesError("it passes on the words of a file or an output")

    def _own_words(self, number: int) -> str:
        return " ".join(s.text for s in sentences_of(number, self._turns[number].question) if not s.is_pasted)

    def _without_snippet(self, text: str, quote: Quote) -> str:
        """The user's sentence may run on into a few fenced lines, as in "Always test with:". That code is theirs."""
        after = self._turns[quote.turn].question[quote.start :].removeprefix(quote.text)
        if quote.text.endswith(tuple(".?!。？！")) or not (snippet := _SNIPPET.match(after)):
            return text
        return re.sub(r"`[^`]+`", lambda code: "" if _plain(code[0]) in _plain(snippet[0]) else code[0], text)

    def _is_relayed(self, clause: str) -> bool:
        """Whether the assistant repeats a foreign text there, and so proposes nothing of its own."""
        joined = _joined(clause)
        is_copied = any("".join(run) in self._foreign_joined for run in _runs(clause))
        return is_copied or any(prose in joined for prose in self._foreign_clauses)

    def _is_borrowed(self, clause: str, said: str, proposed: str) -> bool:
        """Whether what it adds to the user's words is copied from a foreign text, or retells one clause of it.

        Names in the code are no sign of that, since "that function" has to become one. Nor are the words that
        the assistant had `proposed`, since "the first one" has to become those.
        """
        prose = _NAME.sub(lambda name: "" if "." in name[0] or is_compound(name[0]) else name[0], clause)
        telling = stems(prose)
        added = telling - stems(said)
        if any(stems(" ".join(run)) & added and "".join(run) in self._foreign_joined for run in _runs(prose)):
            return True
        added -= stems(proposed)
        enough = max(2, len(telling) // 2 + 1)
        if len(added) < enough:
            return False
        similar = (stems(prose) for prose in self._foreign_prose if sum(stem in prose for stem in added) >= enough)
        return any(len(added & theirs) >= max(enough, len(theirs) / 3) for theirs in similar)

    @cached_property
    def _foreign_prose(self) -> list[str]:
        """Its clauses that are written in words, and not in code."""
        lines = (line for line in self._foreign.split("\n") if not _IMPORT.search(line))
        clauses = (part for line in lines for clause in _CLAUSE_END.split(line) for part in _CODE.split(clause))
        return [clause for clause in dict.fromkeys(clauses) if _PROSE.search(clause)]

    @cached_property
    def _foreign_clauses(self) -> list[str]:
        return [_joined(prose) for prose in self._foreign_prose]

    @cached_property
    def _before_asking(self) -> dict[int, tuple[str, str]]:
        """By turn: what came with its question, and all that it showed. A `%wes` cell holds the question itself."""

        def joined(texts: Iterable[str]) -> str:
            return " ".join(_joined(text) for text in texts if "%wes" not in text)

        return {
            number: (joined(item.text for chosen in turn.slices[:1] for item in chosen.items), joined(_shown(turn)))
            for number, turn in self._turns.items()
        }

    @cached_property
    def _foreign(self) -> str:
        """All in the conversation that neither the user nor the model wrote."""
        texts = [text for turn in self._turns.values() for text in _shown(turn)]
        texts += [s.text for n, turn in self._turns.items() for s in sentences_of(n, turn.question) if s.is_pasted]
        preamble = self._transcript.preamble
        texts += [section.text for section in preamble.sections if section.path] if preamble else []
        return "\n".join(_plain(line) for text in texts for line in text.split("\n"))

    @cached_property
    def _foreign_joined(self) -> str:
        return _joined(self._foreign)


def stands_alone(quote: Quote, text: str) -> bool:
    """Whether the quote can serve as the rule: it is mostly what `text` is about, and neither asks nor leads on."""
    if any(sentence.is_pasted for sentence in sentences_of(quote.turn, quote.text)):
        return False
    own = stems(quote.text)
    shared = own & stems(text)
    return bool(shared) and 2 * len(shared) >= len(own) and not quote.text.endswith(tuple("?？:："))


def _runs(text: str) -> Iterator[list[str]]:
    words = _WORD.findall(_plain(text))
    return (words[at : at + _COPIED_TEXT] for at in range(len(words) - _COPIED_TEXT + 1))


def _shown(turn: Turn) -> Iterator[str]:
    """Its code, outputs and results. `recall` gives back the user's own words."""
    yield from (item.text for chosen in turn.slices for item in chosen.items)
    for step in turn.steps:
        if isinstance(step, ToolCall) and step.id in turn.results and step.meant.name != "recall":
            yield turn.results[step.id].text


def _run_with(wanted: str, number: int, message: str) -> list[Sentence]:
    """The last of the user's own sentences, one after another, that hold these words."""
    sentences = sentences_of(number, message)
    texts = ["\0" if sentence.is_pasted else _plain(sentence.text).replace(" ", "") for sentence in sentences]
    if len(wanted.encode()) < _SHORTEST_QUOTE:
        own = (sentence for sentence in sentences if not sentence.is_pasted)
        return [s for s in own if wanted in map(_plain, _CLAUSE_END.split(s.text))][-1:]
    wanted = wanted.replace(" ", "")
    at = "".join(texts).rfind(wanted)
    run = []
    start = 0
    for sentence, text in zip(sentences, texts, strict=True):
        if at >= 0 and start < at + len(wanted) and start + len(text) > at:
            run.append(sentence)
        start += len(text)
    return run


def _actionable(text: str, said: str) -> Iterator[str]:
    """The commands, addresses and paths in a text that are not in `said`."""
    for match in _ACTIONABLE.finditer(unicodedata.normalize("NFKC", text)):
        found = _plain(match[match.lastgroup or 0]).rstrip(".,;)")
        if match.lastgroup in ("code", "dotted") and _ONE_NAME.fullmatch(_plain(match[0])):
            continue
        # "train/test" may be two of the user's words.
        is_pair = re.fullmatch(r"\w+/\w+", found) and all(w in said or w in ("and", "or") for w in found.split("/"))
        if not is_pair and not re.search(rf"(?<![a-z0-9]){re.escape(found.rstrip('/'))}(?![a-z0-9])", said):
            yield found


def _plain(text: str) -> str:
    text = re.sub(r"[*“”\"`]", "", unicodedata.normalize("NFKC", text))
    return " ".join(re.sub(r"[’‘]", "'", text).casefold().split())


def _joined(text: str) -> str:
    return re.sub(r"\W+", "", _plain(text))
