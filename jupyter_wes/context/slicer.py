"""From a question to its slice: finding the candidates, steering and packing them, and leaving out what was sent."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

from jupyter_wes.base.errors import WesError
from jupyter_wes.context.items import Item, Mode, Omitted, Slice, Steering
from jupyter_wes.context.packing import OVER_BUDGET, Packer, counted, cut_to_fit, without_middle
from jupyter_wes.context.retrieval import related, wording
from jupyter_wes.context.retrieval.candidates import NOT_SOURCE, OUTLINE, WARNING, Candidate, cell_symbol, span
from jupyter_wes.context.retrieval.mentions import cause_of
from jupyter_wes.context.retrieval.neighbours import Neighbours
from jupyter_wes.context.retrieval.seeds import Seeds
from jupyter_wes.context.retrieval.tracebacks import Frame, frame_begun_by, is_marked
from jupyter_wes.context.sent import Sent
from jupyter_wes.graph.queries import Graph
from jupyter_wes.graph.sources import Sources
from jupyter_wes.llm.tokens import Count
from jupyter_wes.notebook.live import NotebookView
from jupyter_wes.notebook.staleness import Stale, Staleness
from jupyter_wes.privacy.redactor import WITHHELD, Consent, Redactor
from jupyter_wes.syntax.document import Document

ALREADY_SENT = "already in the conversation"
STALE = "changed since it was sent"
_DROPPED = "dropped by the user"
_MANY_CALLERS = 10
_MATCHES_KEPT = 2
_WARNING_SHARE = 0.1
_TRACEBACK_SHARE = 0.35
_READ_CHARACTERS = 200_000
_TRACEBACK_CHARACTERS = 2400
_MESSAGE_CHARACTERS = 1000
_PRINTED_CHARACTERS = 400
_LINE_CHARACTERS = 200


def build_slice(
    graph: Graph,
    question: str,
    budget: int,
    count: Count,
    notebook: NotebookView | None = None,
    *,
    steering: Steering | None = None,
    earlier: Sequence[str] | None = None,
    sent: Sequence[Item] = (),
    unsaved: Mapping[str, Document] | None = None,
) -> Slice:
    """`earlier` is the last turn's seeds, or None in a first turn. `sent` is what the model has, oldest first."""
    steering = steering or Steering()
    open_documents = dict(unsaved or {})
    if notebook:
        open_documents[notebook.path] = notebook.document
    sources = Sources(graph, open_documents)
    seeds = Seeds(graph, sources, notebook, question)
    is_small_talk = wording.is_small_talk(question)
    if not is_small_talk:
        seeds.find(steering.selection, earlier)
    consent = Consent(graph.workspace.home)
    redactor = Redactor(graph.workspace.home)
    seeds.targets = [_disclosed(t, consent, redactor) if t.symbol.kind == "output" else t for t in seeds.targets]
    # Where nothing is named, the files to compare with are those that the search finds.
    with_related = steering.mode == Mode.RELATED or (steering.mode == Mode.FILES and bool(seeds.matches))
    confirmed, others = _candidates(graph, sources, seeds, with_related)
    if notebook and seeds.inspection:
        reached = {c.symbol.path for c in confirmed if c.role in ("target", "callee")} | seeds.inspection.paths
        staleness = Staleness(seeds.inspection.kernel, notebook, seeds.cells, graph.workspace)
        stale = staleness.of([subject.symbol for subject in seeds.subjects], reached)
        confirmed = [*map(_warning, stale), *confirmed]
    pinned = _pinned(seeds, steering, [*confirmed, *others])
    packer = Packer(sources, count, budget)
    packer.add_whole(_steered(pinned, steering, ()))
    packer.add_confirmed(_steered(confirmed, steering, steering.pinned))
    packer.add_related(_steered(others, steering, steering.pinned))
    chosen = packer.packed()
    if steering.mode == Mode.FILES:
        packer = Packer(sources, count, budget)
        packer.add_whole(_steered(_whole_files(chosen, sources, [*pinned, *confirmed]), steering, ()))
        chosen = packer.packed()
    keys = tuple(earlier or ()) if is_small_talk else _keys_to_keep(seeds, steering)
    chosen = Slice(chosen.items, (*seeds.omitted, *chosen.omitted), keys)
    return _against_sent(chosen, Sent(sources, sent), count, budget)


def _candidates(
    graph: Graph, sources: Sources, seeds: Seeds, with_related: bool
) -> tuple[list[Candidate], list[Candidate]]:
    """The confirmed ones and the others, each best first."""
    near = Neighbours.of(graph, seeds.around)
    ties = related.Related(graph, sources, seeds.around, near, seeds.terms, with_related)
    needs_little = seeds.is_only_a_cell or wording.only_asks(seeds.prose)
    around = near.confirmed(graph, ties.relevance, wording.asked_roles(seeds.prose), needs_little)
    confirmed = _once([*(_with_count(target, near) for target in seeds.targets), *around])
    known = {candidate.key for candidate in confirmed}
    guessed = [guess for guess in near.guessed(ties.relevance, with_related) if guess.key not in known]
    if not with_related:
        return confirmed, guessed
    tied = ties.candidates(related.ENOUGH_FOR_A_QUESTION if needs_little else related.ENOUGH_FOR_A_CHANGE)
    targets = {target.key for target in seeds.targets}
    return confirmed, [c for c in (*_once(seeds.matches), *guessed, *tied) if c.key not in targets]


def _once(candidates: list[Candidate]) -> list[Candidate]:
    """Each symbol for its first reason, unless that one keeps it out."""
    unique: dict[tuple[str, int | None, int], Candidate] = {}
    for candidate in candidates:
        place = (candidate.key, candidate.symbol.cell, candidate.symbol.line)
        if place not in unique or (unique[place].passed_over and not candidate.passed_over):
            unique.pop(place, None)
            unique[place] = candidate
    return list(unique.values())


def _with_count(target: Candidate, near: Neighbours) -> Candidate:
    """The model must know that the callers it sees may not be all."""
    callers = near.caller_counts.get(target.symbol.id, 0)
    return replace(target, reason=f"{target.reason}; has {callers:,} callers") if callers > _MANY_CALLERS else target


def _warning(stale: Stale) -> Candidate:
    """As an item, it is sent and shown only once."""
    symbol = span(stale.path, f"{WARNING}{stale.name}>", "warning", stale.cell, 1, 1)
    return Candidate(symbol, "target", "the kernel's state when this was asked", text=stale.text, share=_WARNING_SHARE)


def _pinned(seeds: Seeds, steering: Steering, candidates: list[Candidate]) -> list[Candidate]:
    found = []
    for key in dict.fromkeys(steering.pinned):
        known = _once([candidate for candidate in candidates if candidate.key == key])
        if known:
            found += [replace(c, passed_over="", reason=f"{c.reason}; pinned") for c in known]
            continue
        try:
            found += [Candidate(symbol, "target", "pinned") for symbol in seeds.mentions.keyed(key)]
        except WesError as error:
            path, _, name = key.partition("::")
            seeds.omitted.append(Omitted(name, path, f"{cause_of(error)}; pinned"))
    return found


def _steered(candidates: list[Candidate], steering: Steering, placed: Sequence[str]) -> list[Candidate]:
    return [
        replace(c, passed_over=_DROPPED) if c.key in steering.dropped else c for c in candidates if c.key not in placed
    ]


def _whole_files(chosen: Slice, sources: Sources, candidates: list[Candidate]) -> list[Candidate]:
    keys = {item.key for item in chosen.items}
    found = [c for c in candidates if c.text is not None and c.key in keys and not c.symbol.name.startswith(OUTLINE)]
    paths = (item.path for item in chosen.items if not item.name.startswith(NOT_SOURCE))
    for path in dict.fromkeys(paths):
        for part in sources.document(path).parts:
            symbol = cell_symbol(path, part) if part.cell else span(path, path, "file", None, 1, 1)
            found.append(Candidate(symbol, "target", "the whole file"))
    return found


def _keys_to_keep(seeds: Seeds, steering: Steering) -> tuple[str, ...]:
    """What a follow-up starts from. A cell's name is its position, which may be another cell's by then."""
    targets = [c for c in seeds.targets if not c.passed_over and c.text is None and c.role == "target"]
    named = [c for c in targets if not c.symbol.name.startswith("<")]
    matches = [c for c in seeds.matches if c.symbol.kind in ("function", "method", "class")][:_MATCHES_KEPT]
    return tuple(dict.fromkeys(c.key for c in named or matches if c.key not in steering.dropped))


def _against_sent(chosen: Slice, sent: Sent, count: Count, budget: int) -> Slice:
    """Last, so that what is held back frees no room for lesser items."""
    items = []
    held = []
    crowded_out = []
    for item in chosen.items:
        if sent.holds(item):
            held.append(item)
        else:
            is_changed = sent.has_other_text(item)
            items.append(counted(replace(item, reason=f"{item.reason}; {STALE}"), count) if is_changed else item)
    while (excess := sum(item.tokens for item in items) - budget) > 0:  # The marks take room too.
        last = items.pop()
        crowded_out.append(last)
        if not last.name.startswith(NOT_SOURCE) and (shorter := cut_to_fit(last, last.tokens - excess, count)):
            items.append(shorter)
    omitted: dict[str, Omitted] = {}
    for item, is_there in sent.stale(items):
        fate = "not sent again" if is_there else "no longer there"
        omitted[item.key] = Omitted(item.name, item.path, f"{STALE}; {fate}")
    keys = {item.key for item in items}
    for why, some in ((ALREADY_SENT, held), (OVER_BUDGET, crowded_out)):
        for item in some:
            if item.key not in keys:
                omitted.setdefault(item.key, Omitted(item.name, item.path, f"{why}; {item.reason}"))
    rest = (o for o in chosen.omitted if o.key not in omitted or o.reason.startswith(_DROPPED))
    return Slice(tuple(items), (*omitted.values(), *rest), chosen.seeds)


# Outputs of cells


class _Block(NamedTuple):
    """A frame's lines, or the text between frames."""

    frame: Frame | None
    lines: list[str]

    @property
    def is_library(self) -> bool:
        return self.frame is not None and self.frame.is_library


def _disclosed(output: Candidate, consent: Consent, redactor: Redactor) -> Candidate:
    """A cell's output as it is sent: withheld, or capped. A long traceback loses its libraries' frames first."""
    if not consent.to_outputs:
        return replace(output, text=WITHHELD, reason=f"{output.reason}; withheld by send_outputs")
    text = redactor.output(without_middle(output.text or "", _READ_CHARACTERS))
    blocks = _blocks(text)
    if not any(block.frame for block in blocks):
        return replace(output, text=text)
    for keeps_surroundings in (True, False):
        if len(text) > _TRACEBACK_CHARACTERS:
            text = _condensed(blocks, keeps_surroundings)
    return replace(output, text=text, share=_TRACEBACK_SHARE)


def _blocks(text: str) -> list[_Block]:
    blocks = [_Block(None, [])]
    for line in text.split("\n"):
        if frame := frame_begun_by(line):
            blocks.append(_Block(frame, []))
        elif blocks[-1].frame and line[:1].strip() and not (is_marked(line) or line[0].isdigit()):
            blocks.append(_Block(None, []))
        blocks[-1].lines.append(line)
    return [block for block in blocks if block.lines]


def _condensed(blocks: list[_Block], keeps_surroundings: bool) -> str:
    """Of each run of library frames, the one that the project called stays."""
    last_frame = max(n for n, block in enumerate(blocks) if block.frame)
    ending = [line for block in blocks[last_frame + 1 :] for line in block.lines]
    pieces: list[str] = []
    for is_library, group in groupby(blocks[: last_frame + 1], lambda block: block.is_library):
        run = list(group)
        if is_library:
            if keeps_surroundings:
                pieces.append(_marked_line(run.pop(0)))
            if run:
                frames = "frames" if len(run) > 1 else "frame"
                pieces.append(f"[{len(run)} library {frames} left out]")
            continue
        for block in run:
            text = "\n".join(block.lines).strip("\n")
            if block.frame is None:
                pieces.append(without_middle(text, _PRINTED_CHARACTERS))
                continue
            shown = text if keeps_surroundings else _marked_line(block)
            if shown not in pieces[-4:]:  # Recursion.
                pieces.append(shown)
    return "\n".join([*pieces, without_middle("\n".join(ending), _MESSAGE_CHARACTERS)])


def _marked_line(block: _Block) -> str:
    head, *body = block.lines
    marked = [line for line in body if is_marked(line)] or body
    return "\n".join(line[:_LINE_CHARACTERS] for line in (head, *marked[:1]))
