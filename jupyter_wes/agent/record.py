"""The record that stands in for the earlier conversation. Code makes it afresh from the log, so it never drifts."""

from collections.abc import Iterator
from dataclasses import dataclass

from jupyter_wes.context.accounting import call_line
from jupyter_wes.context.pinned import Pinned, Sentence, UsersWords, sentences_of
from jupyter_wes.context.retrieval.candidates import NOT_SOURCE, OUTPUT
from jupyter_wes.context.window import Preamble
from jupyter_wes.conversation.events import RunState, Verdict
from jupyter_wes.conversation.transcript import Transcript, Turn
from jupyter_wes.llm.messages import ToolCall
from jupyter_wes.llm.tokens import Count, first_lines, shortened
from jupyter_wes.memory.store import Memories

_ERRORS = 4
_ERROR_TOKENS = 50
_NAMES_PER_TURN = 4
_DIGEST_TOKENS = 40


@dataclass(frozen=True)
class Bounds:
    """In tokens."""

    pinned: int
    summary: int
    evidence: int

    @classmethod
    def within(cls, threshold: int) -> "Bounds":
        return cls(min(threshold // 6, 4000), min(threshold // 25, 1200), min(threshold // 40, 600))


@dataclass(frozen=True)
class Record:
    text: str
    pinned: Pinned


def questions(transcript: Transcript, up_to: int, since: int = 0) -> dict[int, str]:
    return {n: turn.question for n, turn in enumerate(transcript.turns[:up_to], 1) if n > since and turn.counts}


def users_words(transcript: Transcript, up_to: int, memories: Memories, preamble: Preamble) -> UsersWords:
    """Without the rules that a settlement found and that no longer hold. Those that `preamble` lacks go first."""
    messages = questions(transcript, up_to)
    quotes = [*transcript.settled_quotes, *transcript.revoked_quotes]
    holding = memories.quoting(quotes)
    unsent = [memory.evidence for memory in holding if memory.block not in preamble.system]
    settled = [s for turn, text in messages.items() if turn <= transcript.settled for s in sentences_of(turn, text)]
    ended = _among(settled, quotes) - _among(settled, [memory.evidence for memory in holding])
    return UsersWords(messages, _among(settled, unsent), ended)


def _among(sentences: list[Sentence], quotes: list[str]) -> set[Sentence]:
    quoted = {sentence.text for quote in quotes for sentence in sentences_of(0, quote)}
    return {sentence for sentence in sentences if sentence.text in quoted}


def make_record(
    transcript: Transcript, up_to: int, words: UsersWords, summary: str, bounds: Bounds, count: Count
) -> Record:
    """Of the first `up_to` turns. The evidence also covers those that follow."""
    pinned = words.pinned(bounds.pinned, count)
    every_turn = list(enumerate(transcript.turns, 1))
    turns = [(number, turn) for number, turn in every_turn if not turn.was_replaced]
    unfinished = [str(number) for number, turn in every_turn[:up_to] if turn.counts and not turn.is_complete]
    status = f"The requests of turns 1 to {up_to} are finished: do not do them again."
    if unfinished:
        status += f" Cut off, and to be taken up only if asked: turn {', '.join(unfinished[-10:])}."
    if transcript.plan.current and transcript.plan.turn <= up_to:
        status += f" The plan of turn {transcript.plan.turn} is still open."
    parts = {
        "user_words note='verbatim and in order; a later sentence overrides an earlier one'": pinned.text,
        "summary": f"{summary}\n{status}".strip() if up_to else summary,
        "edits": "\n".join(first_lines(_edits(every_turn), bounds.evidence, count)),
        "errors": "\n".join(first_lines(_errors(turns), bounds.evidence // 3, count)),
        "removed note='the deferred tool recall(turn, text) gives the originals'": _pointers(
            turns, bounds.evidence, count
        ),
    }
    body = "".join(f"<{tag}>\n{text}\n</{tag.split()[0]}>\n" for tag, text in parts.items() if text)
    return Record(f"<record note='stands for the conversation so far'>\n{body}</record>\n", pinned)


def digest(transcript: Transcript, up_to: int, room: int, count: Count) -> str:
    """In place of a summary: the last one, and how each answer since then began."""
    since = [(n, turn) for n, turn in transcript.answered_since(transcript.summarised) if n <= up_to]
    earlier = shortened(transcript.summary, room // 2 if since else room, count) if transcript.summary else ""
    room -= count(earlier)
    lines = [
        f"Your answer in turn {number}: {shortened(_one_line(turn.answer), max(room >> age, _DIGEST_TOKENS), count)}"
        for age, (number, turn) in enumerate(reversed(since[-room // _DIGEST_TOKENS :]), 1)
    ]
    return "\n".join(filter(None, [earlier, *reversed(first_lines(lines, room, count))]))


def _calls(turn: Turn) -> list[ToolCall]:
    return [step for step in turn.steps if isinstance(step, ToolCall) and step.id in turn.results]


def _unrefused(turn: Turn) -> list[ToolCall]:
    """A proposal's outcome is among the edits, or is a run's."""
    calls = (call for call in _calls(turn) if call.id not in turn.shared)
    return [call for call in calls if call.id not in turn.work or turn.work[call.id].changes]


def _edits(turns: list[tuple[int, Turn]]) -> list[str]:
    """The latest first. A rejection is a decision of the user's, with its reason."""
    lines = []
    for number, turn in reversed(turns):
        facts = []
        if turn.changes:
            undone = ", which the user undid" if turn.is_undone else ""
            if turn.undone and not turn.undone.is_whole:
                undone += " in part"
            facts.append(f"changed {', '.join(turn.changed_paths)}{undone}")
        for work in turn.work.values():
            reason = f" ({_one_line(work.comment)[:200]})" if work.comment else ""
            if work.verdict == Verdict.REJECTED and turn.counts:
                facts.append(f"rejected: {work.proposal.title}{reason}")
            elif work.dropped and turn.counts:
                places = dict.fromkeys(work.proposal.part(number)[0].place for number in work.dropped)
                facts.append(f"the user dropped edits to {', '.join(places)}{reason}")
        if facts:
            lines.append(f"Turn {number}: {'; '.join(facts)}"[:600])
    return lines


def _errors(turns: list[tuple[int, Turn]]) -> list[str]:
    """The latest first. One that the same call or cell later got past is no longer failing."""
    latest: dict[str, str] = {}
    for number, turn in turns:
        for what, error in _outcomes(turn):
            latest.pop(what, None)
            if error:
                latest[what] = f"Turn {number}, {what[:80]}: {_one_line(error)[: _ERROR_TOKENS * 4]}"
    return list(reversed(latest.values()))[:_ERRORS]


def _outcomes(turn: Turn) -> Iterator[tuple[str, str]]:
    """Each call, run and cell with its error, which is empty if it went well."""
    for call in _unrefused(turn):
        result = turn.results[call.id]
        yield call_line(call), result.text if result.is_error else ""
    for call in _calls(turn):
        if (work := turn.work.get(call.id)) and work.run_state:
            has_failed = work.run_state == RunState.FAILED
            yield call_line(call), _last_line(turn.results[call.id].text) if has_failed else ""
    for item in turn.chosen.items if turn.chosen else ():
        if item.name.startswith(OUTPUT):
            yield item.name, _last_line(item.text) if "Traceback" in item.text else ""


def _last_line(text: str) -> str:
    return text.rstrip().rpartition("\n")[2]


def _pointers(turns: list[tuple[int, Turn]], room: int, count: Count) -> str:
    """The files touched, and for the latest turns what was shown."""
    files = dict.fromkeys(item.path for _, turn in reversed(turns) for item in turn.items)
    lines = [shortened(f"Files seen: {', '.join(files)}", room // 4, count)] if files else []
    for number, turn in reversed(turns[-room // 10 :]):
        names = [
            item.name for item in (turn.chosen.items if turn.chosen else ()) if not item.name.startswith(NOT_SOURCE)
        ]
        calls = [call_line(call)[:60] for call in _calls(turn) if call.meant.name not in ("plan", "finish")]
        if shown := [*list(dict.fromkeys(names))[:_NAMES_PER_TURN], *calls[-_NAMES_PER_TURN:]]:
            lines.append(f"Turn {number}: {'; '.join(shown)}")
    return "\n".join(first_lines(lines, room * 2 // 3, count))


def _one_line(text: str) -> str:
    return " ".join(text[:4000].split())
