"""Gathers what a turn works with: the model, the rules, the tools and the way to a slice."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from posixpath import dirname

from jupyter_wes.agent.catalogue import Catalogue
from jupyter_wes.agent.composer import Composer
from jupyter_wes.agent.events import Noticed
from jupyter_wes.agent.hands import Hands
from jupyter_wes.agent.ledger import Ledger
from jupyter_wes.agent.model import Emit, Model
from jupyter_wes.agent.openings import Openings
from jupyter_wes.agent.protocols import NotebookHost, Tool
from jupyter_wes.agent.recollection import Recollection
from jupyter_wes.agent.settlement import settle
from jupyter_wes.agent.transcript import Transcript
from jupyter_wes.context.instructions import SYSTEM_PROMPT
from jupyter_wes.context.items import Item, Slice, Steering
from jupyter_wes.context.redaction import own_keys_masked
from jupyter_wes.context.rules import RULE_TOKENS, load_rules
from jupyter_wes.context.skills import SKILL_TOKENS, find_skills, skill_sections
from jupyter_wes.context.slicer import build_slice
from jupyter_wes.context.surroundings import KERNEL_FACT, describe_surroundings
from jupyter_wes.context.window import Preamble, Section
from jupyter_wes.errors import LimitError, WesError
from jupyter_wes.graph.freshness import refresh_briefly
from jupyter_wes.graph.queries import open_graph
from jupyter_wes.memory.entries import STANDING_TOKENS
from jupyter_wes.memory.environment import refresh_environment
from jupyter_wes.memory.staleness import refresh_stale
from jupyter_wes.memory.store import Memories
from jupyter_wes.providers.choose import choose_provider
from jupyter_wes.providers.messages import Text
from jupyter_wes.tokens.counter import token_counter
from jupyter_wes.tokens.prices import model_card
from jupyter_wes.tools.deferred import deferred_section
from jupyter_wes.tools.registry import all_tools
from jupyter_wes.tools.toolbox import RESULT_TOKENS, Toolbox
from jupyter_wes.tools.workbench import Workbench
from jupyter_wes.workspace.root import Workspace
from jupyter_wes.workspace.settings import load_settings

WHOLE_FILE_TOKENS = 100_000


@dataclass(frozen=True)
class Briefing:
    composer: Composer
    tools: dict[str, Tool]


def conversation_model(workspace: Workspace, conversation: str, transcript: Transcript, emit: Emit) -> Model:
    home, choice = workspace.home, transcript.choice
    settings = load_settings(home).resuming(choice.model, choice.effort, choice.mode)
    provider, card, count = choose_provider(settings, home), model_card(settings), token_counter(home).count
    return Model(
        settings, provider, card, count, Ledger(workspace), conversation, transcript, emit, own_keys_masked(home)
    )


def brief(workspace: Workspace, model: Model, host: NotebookHost | None, hands: Hands) -> Briefing:
    """Blocks for a moment: it reads files, and waits briefly for the index."""
    notebook, count = host.view() if host else None, model.count
    warning = refresh_briefly(workspace)
    if hands.yes and (freest := model.settings.policy.capped("auto")) != "auto":
        model.emit(Noticed(f"--yes goes no further than the mode {freest}, the freest that your administrator allows."))
    box = Toolbox(workspace, count, notebook, model.share(RESULT_TOKENS), hands.desk)

    def slicer(text: str, steering: Steering, earlier: Sequence[str] | None, sent: Sequence[Item]) -> Slice:
        budget = WHOLE_FILE_TOKENS if steering.mode == "files" else steering.budget or model.settings.budget
        room, view = model.share(budget), box.notebook_now()
        unsaved = {path: document for path, document in box.unsaved.items() if not box.why_private(path)}
        with open_graph(workspace) as graph:
            chosen = build_slice(
                graph, text, room, count, view, steering=steering, earlier=earlier, sent=sent, unsaved=unsaved
            )
        return replace(chosen, items=tuple(replace(i, text=model.without_keys(i.text)) for i in chosen.items))

    rules = load_rules(workspace, dirname(notebook.path) if notebook else "", model.share(2 * RULE_TOKENS) // 2, count)
    skills = find_skills(workspace)
    tools = all_tools(Workbench(box, model, hands, is_in_kernel=host is not None and host.runs_here), slicer, skills)
    sections = (
        Section("Instructions", SYSTEM_PROMPT),
        deferred_section(tools),
        *skill_sections(skills, model.share(4 * SKILL_TOKENS) // 4, count),
        *rules.sections,
    )
    specs = tuple(tools[name].spec for name in sorted(tools) if not tools[name].is_deferred)
    surroundings = _surroundings(workspace, model, host, hands)
    preamble = Preamble(model.name, sections, specs)
    recollection = Recollection(_fresh_memories(workspace, model, host), model.share(2 * STANDING_TOKENS) // 2, count)
    openings = Openings(model, slicer, recollection, rules.sections, notebook, surroundings, warning)
    before_compaction = partial(_settle_before_compaction, workspace, model)
    return Briefing(Composer(model, preamble, openings, recollection, rules.warnings, before_compaction), tools)


def _surroundings(workspace: Workspace, model: Model, host: NotebookHost | None, hands: Hands) -> str:
    if host is None:
        return describe_surroundings(workspace.root, None, model.settings.mode)
    foreign = host.view() if hands.runner and not host.runs_here else None
    said = (block for entry in model.transcript.history for block in entry.message.blocks if isinstance(block, Text))
    was_foreign = host.runs_here and any(block.category == "other" and KERNEL_FACT in block.text for block in said)
    return describe_surroundings(workspace.root, host.last_command(), model.settings.mode, foreign, was_foreign)


def _fresh_memories(workspace: Workspace, model: Model, host: NotebookHost | None) -> Memories:
    memories = Memories(workspace)
    with open_graph(workspace) as graph:
        refresh_stale(memories, graph)
        if not model.transcript.history:
            refresh_environment(memories, graph, in_kernel=host is not None and host.runs_here)
    return memories


async def _settle_before_compaction(workspace: Workspace, model: Model, alone: bool) -> None:
    """A failure costs nothing but the try: the turns stay unsettled."""
    if model.settings.settle and not Catalogue(workspace).is_one_off(model.conversation):
        try:
            if settled := await settle(workspace, model, is_mid_turn=not model.transcript.turns[-1].end, alone=alone):
                model.emit(settled)
        except LimitError:
            raise
        except WesError as error:
            model.emit(Noticed(f"Nothing could be remembered yet; that is tried again later. {error}"))
