"""Gathers what a turn works with: the model, the rules, the tools and the way to a slice."""

from collections.abc import Sequence
from dataclasses import dataclass
from posixpath import dirname

from jupyter_wes.agent.composer import Composer
from jupyter_wes.agent.ledger import Ledger
from jupyter_wes.agent.model import Emit, Model
from jupyter_wes.agent.protocols import NotebookHost, Tool
from jupyter_wes.agent.transcript import Transcript
from jupyter_wes.context.items import Item, Slice, Steering
from jupyter_wes.context.prompt import SYSTEM_PROMPT
from jupyter_wes.context.rules import RULE_TOKENS, load_rules
from jupyter_wes.context.skills import SKILL_TOKENS, find_skills, skill_sections
from jupyter_wes.context.slicer import build_slice
from jupyter_wes.context.surroundings import describe_surroundings
from jupyter_wes.context.window import Preamble, Section
from jupyter_wes.graph.freshness import refresh_briefly
from jupyter_wes.graph.queries import open_graph
from jupyter_wes.providers.choose import choose_provider
from jupyter_wes.tokens.counter import token_counter
from jupyter_wes.tokens.prices import model_card
from jupyter_wes.tools.deferred import deferred_section
from jupyter_wes.tools.registry import all_tools
from jupyter_wes.tools.toolbox import RESULT_TOKENS, Toolbox
from jupyter_wes.workspace.root import Workspace
from jupyter_wes.workspace.settings import load_settings

WHOLE_FILE_TOKENS = 100_000


@dataclass(frozen=True)
class Briefing:
    composer: Composer
    tools: dict[str, Tool]


def conversation_model(workspace: Workspace, conversation: str, transcript: Transcript, emit: Emit) -> Model:
    home, choice = workspace.home, transcript.choice
    settings = load_settings(home).choosing(choice.model, choice.effort)
    provider, card, count = choose_provider(settings, home), model_card(settings), token_counter(home).count
    return Model(settings, provider, card, count, Ledger(workspace), conversation, transcript, emit)


def brief(workspace: Workspace, model: Model, host: NotebookHost | None) -> Briefing:
    """Blocks for a moment: it reads files, and waits briefly for the index."""
    notebook, count = host.view() if host else None, model.count
    warning = refresh_briefly(workspace)

    def slicer(text: str, steering: Steering, earlier: Sequence[str] | None, sent: Sequence[Item]) -> Slice:
        budget = WHOLE_FILE_TOKENS if steering.mode == "files" else steering.budget or model.settings.budget
        with open_graph(workspace) as graph:
            room = model.share(budget)
            return build_slice(graph, text, room, count, notebook, steering=steering, earlier=earlier, sent=sent)

    rules = load_rules(workspace, dirname(notebook.path) if notebook else "", model.share(2 * RULE_TOKENS) // 2, count)
    skills = find_skills(workspace)
    tools = all_tools(Toolbox(workspace, count, notebook, model.share(RESULT_TOKENS)), model, slicer, skills)
    sections = (
        Section("Instructions", SYSTEM_PROMPT),
        deferred_section(tools),
        *skill_sections(skills, model.share(4 * SKILL_TOKENS) // 4, count),
        *rules.sections,
    )
    specs = tuple(tools[name].spec for name in sorted(tools) if not tools[name].is_deferred)
    surroundings = describe_surroundings(workspace.root, host.last_command() if host else None)
    preamble = Preamble(model.name, sections, specs)
    return Briefing(Composer(model, preamble, rules, slicer, notebook, surroundings, warning), tools)
