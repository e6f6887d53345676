"""From a question to its slice: finding the candidates, steering and packing them, and leaving out what was sent."""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import groupby
from typing import NamedTuple

from jupyter_wes.base.errors import WesError
from jupyter_wes.context.dropping import Dropped
from jupyter_wes.context.items import Item, Mode, Omitted, Slice, Steering
from jupyter_wes.context.packing import STALE, Packer, laid_out, without_middle
from jupyter_wes.context.retrieval import wording
from jupyter_wes.context.retrieval.calls import Calls
from jupyter_wes.context.retrieval.candidates import (
    CURRENT,
    DEFINITIONS,
    EARLIER_CODE,
    KEPT,
    NOT_SOURCE,
    NOTE,
    OUTLINE,
    VALUES,
    Candidate,
    Form,
    cell_symbol,
    span,
)
from jupyter_wes.context.retrieval.companions import companions
from jupyter_wes.context.retrieval.kernel_state import KernelState
from jupyter_wes.context.retrieval.mentions import cause_of
from jupyter_wes.context.retrieval.neighbours import around
from jupyter_wes.context.retrieval.seeds import Seeds
from jupyter_wes.context.retrieval.tracebacks import Frame, frame_begun_by, is_marked
from jupyter_wes.context.retrieval.wording import Cue, Intent
from jupyter_wes.context.sent import Sent
from jupyter_wes.graph.model import Symbol
from jupyter_wes.graph.queries import Graph
from jupyter_wes.graph.sources import Sources
from jupyter_wes.llm.tokens import Count
from jupyter_wes.notebook.live import NotebookView
from jupyter_wes.privacy.known import output_redactor
from jupyter_wes.privacy.redactor import WITHHELD, Consent, Redactor
from jupyter_wes.syntax.document import Document, is_notebook

ALREADY_SENT = "already in the conversation"
_DROPPED = "dropped by the user"
_MOST_FOLLOWED = 2
_MATCHES_KEPT = 2
_TRACEBACK_SHARE = 0.35
_READ_CHARACTERS = 200_000
_TRACEBACK_CHARACTERS = 2400
_MESSAGE_CHARACTERS = 1000
_PRINTED_CHARACTERS = 400
_LINE_CHARACTERS = 200
_CHAINED = re.compile(r"(\n(?:The above exception was the direct cause|During handling of the above exception).*\n+)")
_TRACEBACK_HEAD = re.compile(r"(?m)^(?:-+\n)?(?:[\w.]+ +)?Traceback \(most recent call last\)")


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
    rules: str = "",
    dropped: Dropped | None = None,
) -> Slice:
    """`earlier` is the last turn's seeds, or None in a first turn. `sent` is what the model has, oldest first.

    `rules` are the user's standing instructions, which may ask for tests with every change. What `steering` drops is
    added to `dropped`.
    """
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

    @cache
    def redactor(path: str) -> Redactor:
        documents = [notebook.document] if notebook else []
        documents += [sources.document(path)] if is_notebook(path) else []
        return output_redactor(graph.workspace, [part.text for each in documents for part in each.parts])

    calls = Calls(graph, sources, list(open_documents), with_guesses=steering.mode == Mode.RELATED)
    targets = [_disclosed(c, consent, redactor) for c in seeds.targets]
    others = [_disclosed(c, consent, redactor) for c in _beside_targets(seeds, calls, steering.mode, rules)]
    if notebook and notebook.kernel and not is_small_talk and (staleness := notebook.kernel.assess(notebook.document)):
        state = KernelState(staleness, notebook, graph.workspace)
        subjects = [*seeds.targets, *seeds.matches, *(c for c in seeds.support if c.reason == CURRENT)]
        targets = [*state.about(subjects, seeds.prose, sent), *map(state.dated, targets)]
        others = [state.dated(candidate) for candidate in others]
    pinned = _pinned(seeds, steering, [*targets, *others])
    has = Sent(sources, sent)
    dropped = Dropped() if dropped is None else dropped
    dropped.add(_dropped(seeds, steering, [*targets, *others]), sources)
    targets = [c for c in targets if not _is_of_dropped_cell(c, dropped)]
    packer = Packer(sources, count, budget, has.has_other_text, dropped)
    packer.add_in_turn(_steered(pinned, steering, ()))
    packer.add(_steered(targets, steering, steering.pinned), _steered(others, steering, steering.pinned))
    chosen = packer.packed()
    if steering.mode == Mode.FILES:
        packer = Packer(sources, count, budget, has.has_other_text, dropped)
        packer.add_in_turn(_steered(_whole_files(chosen, sources, [*pinned, *targets]), steering, ()))
        whole = packer.packed()
        gone = (each for each in chosen.omitted if each.key in steering.dropped)
        chosen = replace(whole, omitted=tuple({o.key: o for o in (*gone, *whole.omitted)}.values()))
    keys = tuple(earlier or ()) if is_small_talk else _keys_to_keep(seeds, steering)
    return _against_sent(Slice(chosen.items, (*seeds.omitted, *chosen.omitted), keys), has, count)


def _beside_targets(seeds: Seeds, calls: Calls, mode: Mode, rules: str) -> list[Candidate]:
    """All but the targets, the confirmed ones first."""
    is_about_cell = any(target.reason == CURRENT for target in seeds.targets)
    # A variable that a cell merely involves is not what the question is about.
    is_about_variable = seeds.intent.is_about_uses or not (is_about_cell or seeds.intent == Intent.ADD)
    kinds = (*DEFINITIONS, "variable") if is_about_variable else DEFINITIONS
    named = [c for c in seeds.targets if not c.passed_over and c.symbol.id > 0 and c.symbol.kind in kinds]
    wants_family = Cue.FAMILY.is_in(seeds.prose)
    # What the last turn needed around its symbols has been sent.
    wants_more = seeds.intent.is_about_uses or wants_family or Cue.CALLEES.is_in(seeds.prose)
    followed = list(dict.fromkeys(c.symbol for c in named if wants_more or c.reason != KEPT))
    found = list(seeds.support)
    first = list(dict.fromkeys(symbol.full_name for symbol in followed))[:_MOST_FOLLOWED]
    # A variable has a symbol in each cell that binds or changes it.
    subjects: dict[Symbol | str, list[Symbol]] = {}
    for symbol in followed:
        if wants_more or symbol.full_name in first:
            subjects.setdefault(symbol.full_name if symbol.kind == "variable" else symbol, []).append(symbol)
    for symbols in subjects.values():
        found += around(calls, symbols, seeds.intent, wants_family)
    found += seeds.matches
    found += companions(calls.graph, calls.sources, seeds, [c.symbol for c in named], rules)
    if mode == Mode.GRAPH:
        found = [c for c in found if c.confirmed or (c.passed_over and c not in seeds.matches)]
    return sorted(found, key=lambda candidate: not candidate.confirmed)


def _pinned(seeds: Seeds, steering: Steering, candidates: list[Candidate]) -> list[Candidate]:
    found = []
    for key in dict.fromkeys(steering.pinned):
        if known := {c.symbol: c for c in reversed(candidates) if c.key == key}.values():
            found += [_in_full(candidate) for candidate in known]
            continue
        try:
            found += [Candidate(symbol, "pinned", Form.VERBATIM) for symbol in seeds.mentions.keyed(key)]
        except WesError as error:
            path, _, name = key.partition("::")
            seeds.omitted.append(Omitted(name, path, f"{cause_of(error)}; pinned"))
    return found


def _dropped(seeds: Seeds, steering: Steering, candidates: list[Candidate]) -> list[Candidate]:
    """Also those that the question, as it now reads, would not bring."""
    found = [candidate for candidate in candidates if candidate.key in steering.dropped]
    for key in set(steering.dropped) - {candidate.key for candidate in found}:
        with suppress(WesError):
            found += (Candidate(symbol, _DROPPED) for symbol in seeds.mentions.keyed(key))
    return found


def _is_of_dropped_cell(candidate: Candidate, dropped: Dropped) -> bool:
    """A dropped cell's earlier versions go with it."""
    symbol = candidate.symbol
    return symbol.name.startswith(EARLIER_CODE) and dropped.touches(symbol.path, symbol.cell)


def _in_full(candidate: Candidate) -> Candidate:
    reason = candidate.reason.removesuffix("; signature only")
    form = candidate.form if candidate.symbol.kind in ("module", "constant") else Form.VERBATIM
    return replace(candidate, form=form, passed_over="", reason=f"{reason}; pinned")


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
            found.append(Candidate(symbol, "the whole file", Form.VERBATIM))
    return found


def _keys_to_keep(seeds: Seeds, steering: Steering) -> tuple[str, ...]:
    """What a follow-up starts from. A cell's name is its position, which may be another cell's by then."""
    targets = [c for c in seeds.targets if not c.passed_over and c.text is None]
    named = [c for c in targets if not c.symbol.name.startswith("<")]
    matches = [c for c in seeds.matches if c.symbol.kind in DEFINITIONS and not c.passed_over][:_MATCHES_KEPT]
    return tuple(dict.fromkeys(c.key for c in named or matches if c.key not in steering.dropped))


def _against_sent(chosen: Slice, sent: Sent, count: Count) -> Slice:
    """Last, so that what is held back frees no room for lesser items."""
    items = [item for item in chosen.items if not sent.holds(item)]
    omitted: dict[str, Omitted] = {}
    for item, is_there in sent.stale(items):
        fate = "not sent again" if is_there else "no longer there"
        omitted[item.key] = Omitted(item.name, item.path, f"{STALE}; {fate}")
    keys = {item.key for item in items}
    for item in chosen.items:
        if item.key not in keys and not item.name.startswith(NOTE):
            omitted.setdefault(item.key, Omitted(item.name, item.path, f"{ALREADY_SENT}; {item.reason}"))
    rest = (o for o in chosen.omitted if o.key not in omitted or o.reason.startswith(_DROPPED))
    return Slice(tuple(laid_out(items, count)), (*omitted.values(), *rest), chosen.seeds)


# Outputs of cells


class _Block(NamedTuple):
    """A frame's lines, or the text between frames."""

    frame: Frame | None
    lines: list[str]

    @property
    def is_library(self) -> bool:
        return self.frame is not None and self.frame.is_library


def _disclosed(output: Candidate, consent: Consent, redactor: Callable[[str], Redactor]) -> Candidate:
    """A cell's output as it is sent: withheld, or capped. A long traceback loses its libraries' frames first."""
    if output.symbol.name.startswith(VALUES):
        return replace(output, text=redactor(output.symbol.path).output(output.text or ""))
    if output.symbol.kind != "output":
        return output
    if not consent.to_outputs:
        return replace(output, text=WITHHELD, reason=f"{output.reason}; withheld by send_outputs")
    text = redactor(output.symbol.path).output(without_middle(output.text or "", _READ_CHARACTERS))
    is_long = len(text) > _TRACEBACK_CHARACTERS
    text = _without_repeated_causes(text)
    blocks = _blocks(text)
    if not any(block.frame for block in blocks):
        return replace(output, text=text)
    if is_long:
        text = _condensed(blocks, keeps_surroundings=True)
    if len(text) > _TRACEBACK_CHARACTERS:
        text = _condensed(blocks, keeps_surroundings=False)
    return replace(output, text=text, share=_TRACEBACK_SHARE)


def _without_repeated_causes(text: str) -> str:
    """An exception that a library caught, only to raise one with the same words, says nothing."""
    pieces = _CHAINED.split(text)
    kept = []
    for cause, link, effect in zip(pieces[::2], pieces[1::2], pieces[2::2], strict=False):
        heads = list(_TRACEBACK_HEAD.finditer(cause))
        blocks = _blocks(cause[heads[-1].start() :]) if heads else []
        frames = [block for block in blocks if block.frame]
        is_repeated = bool(frames) and effect.rstrip().endswith("\n" + "\n".join(blocks[-1].lines).strip())
        if is_repeated and all(block.is_library for block in frames):
            kept.append(cause[: heads[-1].start()])  # What the cell printed before.
        else:
            kept += [cause, link]
    return "".join([*kept, pieces[-1]])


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
